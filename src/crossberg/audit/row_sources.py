"""The two sources of a table's rows: an engine, and the data files themselves."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from crossberg.audit.tables import AuditedTable, LiveFile
from crossberg.connection import EngineConnection
from crossberg.engines.checksums import Digests
from crossberg.engines.client import Result
from crossberg.engines.dialect import Command
from crossberg.inspector import find_deleted_positions, scan_rows
from crossberg.judge.observations import NON_RETRYABLE_REASONS, Failed
from crossberg.model.checksums import ColumnProjection, compute_checksum, join_checksums, serialize_value
from crossberg.model.predicates import is_ambiguous_row, matches_predicate
from crossberg.plan.predicates import Condition, Predicate
from crossberg.plan.types import Row, Struct
from crossberg.plan.values import get_value_at

type Projections = Sequence[ColumnProjection]
type SerializedRow = tuple[str | None, ...]  # one value for each projection
type BucketTotal = tuple[int, int]  # the row count, and the sum of the row checksums


@dataclass(frozen=True)
class BucketFilter:
    """Selects the rows whose checksum modulo `modulus` is in `remainders`. The default selects all rows."""

    modulus: int = 1
    remainders: tuple[int, ...] = (0,)

    def render_condition(self, column: str) -> str:
        return f"{column} % {self.modulus} IN ({', '.join(map(str, self.remainders))})"


class RowSource(Protocol):
    def compute_bucket_totals(
        self, where: Predicate, projections: Projections, buckets: BucketFilter, modulus: int
    ) -> dict[int, BucketTotal]:
        """Return the totals of the rows in `buckets`, grouped by their checksum modulo `modulus`."""

    def fetch_rows(self, where: Predicate, projections: Projections, buckets: BucketFilter) -> Counter[SerializedRow]:
        """Return the rows in `buckets` as a multiset."""


class QueryFailedError(Exception):
    def __init__(self, failed: Failed, statement: str) -> None:
        self.failed, self.statement = failed, statement

    @property
    def is_statement_specific(self) -> bool:
        """Whether the engine rejected this statement without a timeout or crash, so that another one can succeed."""
        return self.failed.reason not in {*NON_RETRYABLE_REASONS, "infrastructure"}


@dataclass(frozen=True)
class EngineRowSource:
    connection: EngineConnection
    relation: str  # the FROM clause, without the keyword
    can_show_values: Callable[[Condition], bool] = lambda _: True  # if not, a condition's values are masked

    @property
    def digests(self) -> Digests:
        assert self.connection.dialect.DIGESTS
        return self.connection.dialect.DIGESTS

    def render_condition(self, condition: Condition) -> str:
        column = self.connection.dialect.render_path(condition.path)
        if self.can_show_values(condition) or not condition.values:
            return self.connection.dialect.render_condition(condition, column)
        return f"{column} {condition.operator} {'(<values>)' if condition.operator.endswith('IN') else '<value>'}"

    def render_projection(self, projection: ColumnProjection) -> str:
        dialect = self.connection.dialect
        return self.digests.render_serialized_value(
            dialect.render_path(projection.path), projection.type, dialect.quote_identifier, projection.shallow
        )

    def render_checksum(self, projections: Projections) -> str:
        values = list(map(self.render_projection, projections))
        return self.digests.render_checksum(
            values[0] if len(values) == 1 else self.digests.render_joined_checksums(values)
        )

    def render_match_indicator(self, condition: Condition) -> str:
        """Render an expression whose sum counts the matching rows in a form that no engine pushes down."""
        return f"CASE WHEN {self.render_condition(condition)} THEN 1 ELSE 0 END"

    def render_count(self, where: Predicate) -> str:
        return self.render_select(["count(*)"], where)

    def render_select(self, outputs: Sequence[str], where: Predicate) -> str:
        conditions = " AND ".join(map(self.render_condition, where))
        return f"SELECT {', '.join(outputs)} FROM {self.relation}{conditions and ' WHERE '}{conditions}"

    def render_schema_query(self) -> str:
        return f"{self.render_select(['*'], ())} LIMIT 0"

    def render_existence_query(self, where: Predicate) -> str:
        return f"{self.render_select(['1'], where)} LIMIT 1"

    def execute_query(self, statement: str) -> Result:
        """Execute a read-only statement, raising QueryFailedError on failure."""
        assert statement.startswith(("SELECT", "DESCRIBE"))
        result = self.connection.execute_command(Command(statement))
        if isinstance(result, Failed):
            raise QueryFailedError(result, statement)
        return result

    def fetch_integers(self, statement: str) -> list[int]:
        """Return the values of an aggregation. NULL, the sum over no rows, becomes 0."""
        return [int(value or 0) for row in self.execute_query(statement).rows for value in row]

    def compute_bucket_totals(
        self, where: Predicate, projections: Projections, buckets: BucketFilter, modulus: int
    ) -> dict[int, BucketTotal]:
        subquery = self.render_select([f"{self.render_checksum(projections)} AS c"], where)
        key, condition = f"c % {modulus}", buckets.render_condition("c")
        result = self.execute_query(
            f"SELECT {key}, count(*), sum(c) FROM ({subquery}) r WHERE {condition} GROUP BY {key}"
        )
        return {int(remainder): (int(row_count), int(total)) for remainder, row_count, total in result.rows}

    def fetch_rows(self, where: Predicate, projections: Projections, buckets: BucketFilter) -> Counter[SerializedRow]:
        outputs = [f"{self.render_projection(projection)} AS t{index}" for index, projection in enumerate(projections)]
        subquery = self.render_select([*outputs, f"{self.render_checksum(projections)} AS c"], where)
        keys, condition = ", ".join(f"t{index}" for index in range(len(projections))), buckets.render_condition("c")
        result = self.execute_query(f"SELECT {keys}, count(*) FROM ({subquery}) r WHERE {condition} GROUP BY {keys}")
        return Counter({tuple(values): int(row_count) for *values, row_count in result.rows})


@dataclass
class FileRowSource:
    """Reads every data file in `scope`, so that the filter being checked prunes none of them."""

    table: AuditedTable
    scope: Predicate
    nan_matches: bool = False  # whether NaN satisfies a condition, which is engine-specific
    row_locations: dict[SerializedRow, tuple[LiveFile, int]] = field(default_factory=dict)  # set by `fetch_rows`

    def compute_total(self, where: Predicate, projections: Projections) -> BucketTotal:
        return self.compute_bucket_totals(where, projections, BucketFilter(), 1).get(0, (0, 0))

    def compute_bucket_totals(
        self, where: Predicate, projections: Projections, buckets: BucketFilter, modulus: int
    ) -> dict[int, BucketTotal]:
        totals: dict[int, BucketTotal] = {}
        for _, checksum, _, _ in self._scan_files(where, projections, buckets):
            row_count, total = totals.get(key := checksum % modulus, (0, 0))
            totals[key] = row_count + 1, total + checksum
        return totals

    def fetch_rows(self, where: Predicate, projections: Projections, buckets: BucketFilter) -> Counter[SerializedRow]:
        rows: Counter[SerializedRow] = Counter()
        for row, _, file, position in self._scan_files(where, projections, buckets):
            rows[row] += 1
            self.row_locations[row] = file, position
        return rows

    def _scan_files(
        self, where: Predicate, projections: Projections, buckets: BucketFilter
    ) -> Iterator[tuple[SerializedRow, int, LiveFile, int]]:
        """Yield each selected row with its checksum, its file and its position in that file."""
        table, remainders = self.table, set(buckets.remainders)
        names = {projection.path[0] for projection in projections} | {condition.path[0] for condition in where}
        columns = Struct(tuple(column for column in table.schema.fields if column.name in names))
        for file in table.select_files(self.scope):
            deleted_positions = find_deleted_positions(file.entry, table.delete_files, table.metadata)
            for position, row in enumerate(scan_rows(file.entry, columns, table.metadata)):
                if position in deleted_positions or not all(self._matches_condition(c, row, columns) for c in where):
                    continue
                values = tuple(
                    serialize_value(get_value_at(row, columns, projection.path), projection.type, projection.shallow)
                    for projection in projections
                )
                checksum = compute_checksum(values[0] if len(values) == 1 else join_checksums(values))
                if checksum % buckets.modulus in remainders:
                    yield values, checksum, file, position

    def _matches_condition(self, condition: Condition, row: Row, columns: Struct) -> bool:
        if is_ambiguous_row((condition,), row, columns):
            return self.nan_matches
        return matches_predicate((condition,), row, columns)
