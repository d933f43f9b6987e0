"""Signatures: the text that identifies a failure across runs.

Signature files store these texts, literally or inside a digest. Changing one stops recorded findings from matching,
so they are frozen, and are kept apart from the messages that users read. Three other sources are frozen for the same
reason: `judge.stored.FACTS`, the placeholders of `executor.normalization`, and `plan.values.format_value`.
"""

import hashlib
import re
from collections.abc import Iterable

# Statements
TIMEOUT_SIGNATURE = "no answer within the deadline"
CRASH_SIGNATURE = "the engine crashed on this statement, twice"
NOT_CONFIRMED = "not confirmed"
INVALID_STATEMENT_ACCEPTED = "it accepted what it must reject"
FAILED_STATEMENT_CHANGED_TABLE = "it failed, yet changed the table: {signature}"
ALL_COMMITS_CONFLICTED = "every racer lost to another"

# Results
ROWS_DIFFER = "{missing} missing, {unexpected} unexpected"
DROPPED_DATA_READ = "read what no longer exists"
ENGINES_DIFFER = "the engines differ"
DECLARED_ROWS_INVALID = "the expected rows do not fit the result"
COLUMNS_DIFFER = "other columns"
COLUMN_LINE = "{ordinal}: {name} {type}"

# Catalog entries and table definitions. The `_LINE` and `_SUFFIX` texts reach signatures through a digest.
TABLE_MISSING = "the table is not in the catalog"
TABLE_NOT_DROPPED = "the table is still in the catalog"
TABLE_NOT_ICEBERG = "the table is not an Iceberg table"
STORED_COLUMNS_DIFFER = "other stored columns"
REQUIRED_SUFFIX = " required"
COMMENT_SUFFIX = " comment {comment!r}"
DEFAULT_SUFFIX = " default {value}"
SETTINGS_DIFFER = "other table settings"
FORMAT_VERSION_LINE = "format version {version}"
PARTITION_SPEC_LINE = "partitioned by {fields}"
SORT_ORDER_LINE = "sorted by {fields}"
NO_FIELDS = "nothing"
PROPERTY_LINE = "{name} = {value}"
FILE_FORMAT_LINE = "default format {format}"
WRONG_LOCATION_LINE = "at another location than was asked"

# Snapshots
SNAPSHOT_NOT_CREATED = "a change to the rows made no snapshot"
WRONG_OPERATION = "the snapshot's operation is {actual}, not {expected}"
SNAPSHOT_MISSING = "a snapshot was lost"
SNAPSHOT_NOT_EXPIRED = "a snapshot was not expired"
WRONG_REFERENCE = "reference {name} is not where it should be"

# Data files and manifests
FILE_MISSING = "a file that the table lists is gone"
WRONG_FILE_FORMAT = "a data file is {actual}, not {expected}"
WRONG_FILE_SPEC = "a data file follows another partition spec than the table's"
FILE_NOT_SORTED = "a data file is not in the table's sort order"
WRONG_RECORD_COUNT = "a manifest's record count is not its file's"
WRONG_PARTITION = "partition {field} is {actual} for a row of {expected}"
NAN_BOUND = "a bound of {column} is NaN"
WRONG_LOWER_BOUND = "the lower bound of {column} is {actual}, above {expected}"
WRONG_UPPER_BOUND = "the upper bound of {column} is {actual}, below {expected}"
WRONG_NULL_COUNT = "the NULL count of {column} is {actual}, not {expected}"
WRONG_NAN_COUNT = "the NaN count of {column} is {actual}, not {expected}"
FACT_ABSENT = "it is not so that {fact}"
FACT_PRESENT = "it should not be so that {fact}"

# Audits
ENTRY_DIFFERS = "the entry is not the metadata's"
STALE_SNAPSHOT = "stale"
AUDIT_RESULT_DIFFERS = "{kind} differs"

_NORMALIZATIONS = (
    (re.compile(r"\b[a-z]+:/[^\s,'\"\])]*|(?<![\w>])/[\w.-]+/[^\s,'\"\])]*"), "<path>"),
    (re.compile(r"\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|@[0-9a-f]{4,}\b|0x[0-9a-f]+"), "<id>"),
    (re.compile(r"\beyJ[\w+/=]+"), "<json>"),  # Base64-encoded JSON, such as a view definition
    (re.compile(r"\brepro_\w+"), "<table>"),
    (re.compile(r"\w+(\$_\$_\$\w+)+"), "<field>"),  # a nested field in Presto, which reports an arbitrary one
    (re.compile(r"-?\d+"), "N"),
    (re.compile(r"\s+"), " "),
)
_QUOTED_NAME = re.compile(r"""(['"`])([^'"`]*)\1""")
_JAVA_ADDRESS = re.compile(r"(?<=\[B)@[0-9a-f]+")  # an engine can print a byte array's address instead of its value
_MAX_SIGNATURE_LENGTH = 200
_DIGEST_SEPARATOR = " #"


def create_error_signature(message: str, names: Iterable[str] = ()) -> str:
    """Return the first line of `message`, with placeholders for paths, ids, numbers and the quoted column `names`."""
    column_names = {name.lower() for name in names}
    first_line = message.strip().partition("\n")[0]
    text = _QUOTED_NAME.sub(lambda match: "<name>" if match[2].lower() in column_names else match[0], first_line)
    for pattern, replacement in _NORMALIZATIONS:
        text = pattern.sub(replacement, text)
    return text[:_MAX_SIGNATURE_LENGTH].strip()


def compute_digest(*parts: object) -> str:
    return hashlib.sha256(_JAVA_ADDRESS.sub("", repr(parts)).encode()).hexdigest()[:8]


def append_digest(code: str, *details: object) -> str:
    """Return the signature that consists of `code` and the digest of `details`."""
    return f"{code}{_DIGEST_SEPARATOR}{compute_digest(*details)}"


def remove_digest(signature: str) -> str:
    return signature.partition(_DIGEST_SEPARATOR)[0]
