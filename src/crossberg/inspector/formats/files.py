"""Read a data or delete file, detecting its format from its magic bytes."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from crossberg.inspector.errors import UnreadableError, describe_error
from crossberg.inspector.formats import avro, orc, parquet
from crossberg.inspector.formats.contents import Contents

_FORMATS = {b"PAR": "parquet", b"ORC": "orc", b"Obj": "avro"}
_READERS = {"parquet": parquet, "orc": orc, "avro": avro}


@dataclass(frozen=True)
class File:
    format: str
    facts: frozenset[str]
    contents: Contents | UnreadableError  # the error if the rows cannot be decoded


def read_in_batches(source: Any, ids: Collection[int]) -> Iterator[File]:
    """Read an open file in batches, with at least the top-level columns whose field ids are in `ids`."""
    name = _detect_format(source.read(3))
    source.seek(0)
    return (File(name, frozenset(), batch) for batch in _READERS[name].read_batches(source, ids))


def _detect_format(data: bytes) -> str:
    if data[:3] not in _FORMATS:
        raise UnreadableError("unknown file format: the magic bytes are not those of Parquet, ORC or Avro")
    return _FORMATS[data[:3]]


def parse_file(data: bytes) -> File:
    name = _detect_format(data)
    facts = frozenset(_READERS[name].read_facts(data))
    try:
        return File(name, facts, _READERS[name].read_contents(data))
    except Exception as error:  # the facts from the footer are still valid
        is_sensitive = not isinstance(error, UnreadableError) or error.is_sensitive
        return File(name, facts, UnreadableError(describe_error(error), is_sensitive))
