"""The metrics that an audit compares between engines. Each evaluates to an integer."""

from collections.abc import Sequence
from dataclasses import dataclass

from crossberg.audit.row_sources import EngineRowSource
from crossberg.judge.verdicts import ProbeKind
from crossberg.model.checksums import ColumnProjection
from crossberg.plan.predicates import Condition, Predicate
from crossberg.plan.types import FLOATING, get_type_name


@dataclass(frozen=True)
class Metric:
    """The checksum of `projections`, the count of rows that match `condition`, or with neither the row count."""

    probe: str
    projections: tuple[ColumnProjection, ...] = ()
    condition: Condition | None = None

    @property
    def kind(self) -> ProbeKind:
        return "filter" if self.condition else "scan" if self.projections else "aggregate"

    @property
    def is_row_checksum(self) -> bool:
        return len(self.projections) > 1

    @property
    def is_engine_specific(self) -> bool:
        """Whether the value depends on how an engine compares NaN."""
        return bool(self.condition and self.condition.values and get_type_name(self.condition.type) in FLOATING)

    def render_statements(self, source: EngineRowSource, where: Predicate) -> list[str]:
        """Render the queries for this metric. A filter has two: with pushdown, then without."""
        with_pushdown = [source.render_count((*where, self.condition))] if self.condition else []
        return [*with_pushdown, render_scan([self], source, where)]


ROW_COUNT = Metric("count")


def render_scan(metrics: Sequence[Metric], source: EngineRowSource, where: Predicate) -> str:
    """Render one query for all `metrics`, without pushdown of their conditions. `ROW_COUNT` must be the only one.

    A subquery computes each value's checksum once, for both its column's checksum and its row's. Spark also needs the
    subquery, because it allows a Java method call only outside an aggregate.
    """
    if list(metrics) == [ROW_COUNT]:
        return source.render_count(where)
    aliases: dict[str, str] = {}  # by expression

    def add_output(expression: str) -> str:
        return aliases.setdefault(expression, f"c{len(aliases)}")

    def render_term(metric: Metric) -> str:
        if metric.condition:
            return add_output(source.render_match_indicator(metric.condition))
        checksums = [add_output(source.render_checksum([projection])) for projection in metric.projections]
        if not metric.is_row_checksum:
            return checksums[0]
        return source.digests.render_checksum(source.digests.render_joined_integers(checksums))

    sums = ", ".join(f"sum({render_term(metric)})" for metric in metrics)
    subquery = source.render_select([f"{expression} AS {alias}" for expression, alias in aliases.items()], where)
    return f"SELECT {sums} FROM ({subquery}) r"
