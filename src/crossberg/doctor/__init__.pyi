from .attached_checks import check_attached_engines as check_attached_engines
from .catalog_checks import check_catalog_login as check_catalog_login
from .machine_checks import check_machine as check_machine
