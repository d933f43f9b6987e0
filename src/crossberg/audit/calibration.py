"""Verifies each engine's checksum of a type on literals, before it is used on a table."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import zip_longest

from crossberg.audit.metrics import Metric, render_scan
from crossberg.audit.row_sources import EngineRowSource, QueryFailedError
from crossberg.connection import EngineConnection
from crossberg.engines.scene import Unaskable
from crossberg.language.edge_values import get_edge_values
from crossberg.model.checksums import ColumnProjection, compute_checksum, serialize_value
from crossberg.plan.steps import Rows
from crossberg.plan.types import (
    FLOATING,
    INT,
    Field,
    InvalidPlanError,
    Primitive,
    Struct,
    Type,
    Value,
    get_type_name,
    walk_fields,
)
from crossberg.plan.values import coerce_value


@dataclass
class ChecksumCalibration:
    _reasons: dict[tuple[str, Type], str | None] = field(default_factory=dict)  # by engine name and type

    def verify_in_batch(self, connection: EngineConnection, projections: Iterable[ColumnProjection]) -> None:
        """Verify the primitive types of `projections` in one statement. Any that does not pass is left unverified."""
        types = [
            type_
            for type_ in dict.fromkeys(map(_get_checksum_type, projections))
            if isinstance(type_, Primitive) and (connection.name, type_) not in self._reasons
        ]
        if len(types) > 1:
            with suppress(Unaskable, InvalidPlanError, QueryFailedError):
                self._reasons |= {(connection.name, type_): None for type_ in _find_exact_types(connection, types)}

    def get_unsupported_reason(self, connection: EngineConnection, projection: ColumnProjection) -> str | None:
        """Return why the engine's checksum of `projection` is unusable, or None if it is exact.

        Raises:
            QueryFailedError: On a harness error or a timeout.
        """
        type_ = _get_checksum_type(projection)
        if (connection.name, type_) not in self._reasons:
            self._reasons[connection.name, type_] = _verify_checksum(connection, type_)
        return self._reasons[connection.name, type_]


def _get_checksum_type(projection: ColumnProjection) -> Type:
    return INT if projection.shallow else projection.type


def _find_exact_types(connection: EngineConnection, types: Sequence[Type]) -> list[Type]:
    """Return those of `types` whose sample values have the same checksum in the engine as in the model."""
    columns = Struct(tuple(Field(f"v{index}", type_) for index, type_ in enumerate(types)))
    samples = list(map(_create_sample_values, types))
    rows = tuple((number, *row) for number, row in enumerate(zip_longest(*samples)))  # the checksum of NULL is 0
    relation = connection.dialect.render_inline_table(Rows(Struct((Field("n", INT), *columns.fields)), rows), "r")
    source = EngineRowSource(connection, relation)
    metrics = [Metric(column.name, (ColumnProjection((column.name,), column.type),)) for column in columns.fields]
    actual = source.fetch_integers(render_scan(metrics, source, ()))
    return [
        type_
        for type_, values, checksum in zip(types, samples, actual, strict=True)
        if checksum == sum(compute_checksum(serialize_value(value, type_)) for value in values)
    ]


def _verify_checksum(connection: EngineConnection, type_: Type) -> str | None:
    try:
        is_exact = bool(_find_exact_types(connection, [type_]))
    except (Unaskable, InvalidPlanError) as error:
        return str(error)
    except QueryFailedError as error:
        # A server that denies a function looks like a harness error, but it only limits the supported types.
        assert connection.dialect.DIGESTS
        can_be_denied = connection.dialect.DIGESTS.has_restricted_float_functions and _contains_float(type_)
        if error.failed.reason in {"infrastructure", "timeout"} and not can_be_denied:
            raise
        return f"the engine cannot compute the checksum of {get_type_name(type_)} values"
    return None if is_exact else f"the engine's checksum of {get_type_name(type_)} values is not exact"


def _contains_float(type_: Type) -> bool:
    types = [type_, *(nested_field.type for _, nested_field in walk_fields(type_))]
    return any(get_type_name(candidate) in FLOATING for candidate in types)


def _create_sample_values(type_: Type) -> list[Value]:
    groups = ("limits", "plain", *("special", "boundaries") * (get_type_name(type_) in FLOATING))
    return [*(coerce_value(value, type_) for group in groups for value in get_edge_values(type_, group)), None]
