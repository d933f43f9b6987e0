"""Audits one table over connections that the caller owns, as the assertion of the pytest fixtures does."""

from collections.abc import Mapping

from crossberg.audit.auditor import Auditor
from crossberg.audit.matches import AuditMatcher
from crossberg.audit.options import parse_audit_options
from crossberg.audit.summary import format_table_result
from crossberg.audit.tables import validate_namespace_depth
from crossberg.connection import EngineConnection
from crossberg.inspector import Catalog
from crossberg.results.finding_index import FindingIndex
from crossberg.results.records import Run
from crossberg.session import RunOptions

_MAX_BYTES = "10GB"


def compare_table(
    name: str,
    catalog: Catalog,
    connections: Mapping[str, EngineConnection],
    run_options: RunOptions,
    run: Run,
    finding_index: FindingIndex,
) -> str | None:
    """Audit the table `name`, showing its values. Return None only if the audit is complete and found no difference."""
    options = parse_audit_options([name], _MAX_BYTES, None, None, show_values=True, write_replicas=False)
    validate_namespace_depth(options.tables, run_options.stack_spec.catalog)
    matcher = AuditMatcher(run, finding_index)
    result = Auditor(catalog, connections, options, run_options, matcher).audit_table(options.tables[0])
    if any(cell.unexpected for cell in result.cells):
        return f"The engines do not read the table alike:{format_table_result(result, run)}"
    if result.is_incomplete or not result.is_audited:
        return f"The table was not compared in full:{format_table_result(result, run)}"
    return None
