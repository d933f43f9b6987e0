from .builder import create_draft as create_draft
from .output import format_report as format_report
from .output import format_stack_file as format_stack_file
from .sources import read_sources as read_sources
