"""Parse exceptions from Java and from Iceberg's Java library."""

import re

CONFLICT = (
    r"CommitFailedException|Cannot commit, (found new|missing data files)|Found (new )?conflicting"
    r"|Missing required files to delete|is not same as .*metadata location|stale table metadata"
)
# Errors that a setting of the Hive metastore causes in any engine, each with an explanation that names it.
METASTORE_LIMITS = {
    r"columns have types incompatible with the existing columns": (
        "the metastore needs hive.metastore.disallow.incompatible.col.type.changes=false"
    )
}


def get_root_cause(trace: str) -> str:
    """Return the innermost exception in `trace`, with its message."""
    causes = re.findall(r"^Caused by: (.*)", trace, re.MULTILINE)
    return str(causes[-1]) if causes else trace.strip().partition("\n")[0]
