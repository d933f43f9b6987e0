"""Convert an Arrow table to the built-in values of a `Result`."""

from typing import Any

import pyarrow as pa

_NANOS_PER_UNIT = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


def rows_of(table: pa.Table) -> list[list[Any]]:
    """Return the rows of `table` as lists of built-in values."""
    return [list(row) for row in zip(*(map(convert_scalar, column) for column in table.columns), strict=True)]


def convert_scalar(scalar: pa.Scalar) -> Any:
    """Convert `scalar` to a built-in value. Temporal values become integers, as `datetime` has a narrower range."""
    match scalar:
        case _ if not scalar.is_valid:
            return None
        case pa.StructScalar():
            return [convert_scalar(scalar[n]) for n in range(scalar.type.num_fields)]
        case pa.ListScalar():  # a map is a list of structs
            return [convert_scalar(item) for item in scalar.values]
        case pa.TimestampScalar() | pa.Time64Scalar():
            return scalar.value * _NANOS_PER_UNIT[scalar.type.unit]
        case pa.Date32Scalar():
            return scalar.value
        case pa.UuidScalar():
            return str(scalar.as_py())
    return scalar.as_py()
