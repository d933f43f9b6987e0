from .command import run_upgrade_check as run_upgrade_check
from .options import ProgressCallbacks as ProgressCallbacks
from .options import UpgradeOptions as UpgradeOptions
