from .auditor import run_audit as run_audit
from .options import parse_audit_options as parse_audit_options
from .single_table import compare_table as compare_table
from .summary import format_conclusion as format_conclusion
