"""Find the deleted rows of a data file, following "Scan Planning" in the Iceberg spec."""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence

from pyroaring import BitMap64

from crossberg.inspector.errors import UnreadableError
from crossberg.inspector.formats.files import parse_file
from crossberg.inspector.manifests import EQUALITY_DELETES, POSITION_DELETES, ManifestEntry
from crossberg.inspector.metadata import TableMetadata
from crossberg.inspector.projection import project_file_rows
from crossberg.inspector.scanner import scan_rows
from crossberg.inspector.store import Store
from crossberg.plan.types import LONG, STRING, Field, Struct, find_field
from crossberg.plan.values import get_identity_key, get_value_at

_POSITION_DELETE_SCHEMA = Struct((Field("file_path", STRING, id=2147483546), Field("pos", LONG, id=2147483545)))
_VECTOR_MAGIC = bytes.fromhex("d1d33964")


class DeleteIndex:
    """The delete files of one snapshot. Each is decoded once, however many data files it applies to."""

    def __init__(self, deletes: Sequence[ManifestEntry], metadata: TableMetadata) -> None:
        self._deletes, self._metadata = deletes, metadata
        self._positions: dict[str, dict[str, set[int]]] = {}  # by the locations of the delete file and the data file
        self._keys: dict[str, set[str]] = {}  # by the location of the delete file

    def find_deleted_positions(self, data: ManifestEntry) -> set[int]:
        positions = self._find_by_position(data)
        key_sets = defaultdict[tuple[int, ...], list[set[str]]](list)
        for delete in self._deletes:
            in_scope = delete.scope == data.scope or not delete.partition
            if delete.content == EQUALITY_DELETES and data.sequence < delete.sequence and in_scope:
                ids = tuple(delete.data_file["equality_ids"])
                if delete.location not in self._keys:
                    self._keys[delete.location] = set(_read_equality_keys(delete, ids, self._metadata))
                key_sets[ids].append(self._keys[delete.location])
        for ids, sets in key_sets.items():
            keys = enumerate(_read_equality_keys(data, ids, self._metadata))
            positions.update(position for position, key in keys if any(key in deleted for deleted in sets))
        return positions

    def _find_by_position(self, data: ManifestEntry) -> set[int]:
        deletes = [d for d in self._deletes if d.content == POSITION_DELETES and data.sequence <= d.sequence]
        vectors = [d for d in deletes if d.is_vector and d.data_file["referenced_data_file"] == data.location]
        if len(vectors) > 1:
            raise UnreadableError(f"a data file has {len(vectors)} deletion vectors; the spec allows one")
        positions: set[int] = set()
        for delete in vectors or [d for d in deletes if not d.is_vector]:
            if delete.is_vector:
                deleted_positions = _read_deletion_vector(delete, self._metadata.store)
            else:
                deleted_positions = self._read_positions(delete).get(data.location, set())
            if deleted_positions and delete.scope != data.scope:
                # By the spec it does not apply, but Iceberg's Java library matches on the path alone.
                raise UnreadableError("a position delete file references a data file in another partition")
            positions |= deleted_positions
        return positions

    def _read_positions(self, delete: ManifestEntry) -> dict[str, set[int]]:
        if delete.location not in self._positions:
            by_path = defaultdict[str, set[int]](set)
            for path, position in project_file_rows(
                self._metadata.store.read_file(delete.location, parse_file), _POSITION_DELETE_SCHEMA
            ):
                by_path[path].add(position)
            self._positions[delete.location] = by_path
        return self._positions[delete.location]


def find_deleted_positions(data: ManifestEntry, deletes: Sequence[ManifestEntry], metadata: TableMetadata) -> set[int]:
    """Return the deleted row positions of a single data file."""
    return DeleteIndex(deletes, metadata).find_deleted_positions(data)


def _read_deletion_vector(delete: ManifestEntry, store: Store) -> set[int]:
    """Decode a Puffin `deletion-vector-v1` blob: length, magic, portable Roaring bitmap and checksum."""
    start, size = delete.data_file["content_offset"], delete.data_file["content_size_in_bytes"]
    blob = store.read_file(delete.location, bytes)[start : start + size]
    body = blob[4:-4]
    if not body.startswith(_VECTOR_MAGIC) or zlib.crc32(body) != int.from_bytes(blob[-4:]):
        raise UnreadableError(
            f"deletion vector in {delete.location} is damaged: wrong magic or checksum", is_sensitive=True
        )
    return set(BitMap64.deserialize(body.removeprefix(_VECTOR_MAGIC)))


def _read_equality_keys(entry: ManifestEntry, field_ids: Sequence[int], metadata: TableMetadata) -> Iterator[str]:
    """Yield each row's key on `field_ids`. A dropped column still applies to the deletes that were written on it."""
    fields = [metadata.find_latest_field(field_id) for field_id in field_ids]
    columns = [Struct((find_field(schema, path[:1]),)) for schema, path in fields]
    for rows in zip(*(scan_rows(entry, column, metadata) for column in columns), strict=True):
        yield get_identity_key(
            [get_value_at(row, column, path) for row, column, (_, path) in zip(rows, columns, fields, strict=True)]
        )
