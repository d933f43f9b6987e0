"""Collect the steps of an SQL scenario, and validate each against the model."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from crossberg.language.sql.names import NameResolver
from crossberg.language.sql.script import Statement
from crossberg.language.validation import measure_literals, validate_row_count, validate_schema
from crossberg.model.replay import apply_step
from crossberg.model.state import MAIN, CatalogState, TableState
from crossberg.plan import steps
from crossberg.plan.limits import MAX_STEPS, MAX_TOTAL_LITERAL_LENGTH, check_limit
from crossberg.plan.reads import ReferenceQuery
from crossberg.plan.repro_format import SNAPSHOT_ID_BASE
from crossberg.plan.sources import Point, Source, SourceLocation
from crossberg.plan.steps import MAIN_TABLE, Action, Plan, Step
from crossberg.plan.template import Template
from crossberg.plan.types import InvalidPlanError, Row, Struct

# Returns the model's actions for a statement on the given table, or raises `InexactError`.
type Translate = Callable[[TableState], Sequence[Action]]

_DIGEST_LENGTH = 6


class InexactError(Exception):
    """The model cannot replay the statement exactly."""


def get_writer(statement: Statement) -> str:
    """Return the one engine that executes the write `statement`."""
    match statement.label.engines:
        case (engine,):
            return engine
        case ():
            raise InvalidPlanError("the write has no engine; put a label such as `-- spark` before it")
    engines = statement.label.engines
    raise InvalidPlanError(
        f"a write runs once, but its label names {', '.join(engines)}; put a label such as `-- {engines[0]}` before it"
    )


def _defer_row_change(action: Action) -> Action:
    """Leave the rows after a DELETE or UPDATE unknown until run time, so that loading does not scan them each time."""
    match action:
        case steps.Spelled(steps.Delete(branch=branch), Template() as text):
            return steps.ReferenceWrite(text, "delete", branch)
        case steps.Spelled(steps.Update(), Template() as text):
            return steps.ReferenceWrite(text, "update")
    return action


class PlanBuilder:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.catalog_state = CatalogState()
        self.names = NameResolver()
        self.zone = Plan.zone
        self.refs: set[tuple[str, Point]] = set()  # by table key; the model may learn of them only at run time
        self._row_writes = defaultdict[str, list[tuple[Step, int]]](list)  # by table: each step, and its commit
        self._stale_views: set[str] = set()
        self._query_counts = Counter[str]()
        self.query_count = 0
        self.verbatim_location: SourceLocation | None = None
        self._literal_length = 0

    def set_zone(self, zone: str) -> None:
        """Set the time zone of every engine's session, so that their results can be compared."""
        if zone != self.zone and (self.catalog_state.commit_count or self.zone != Plan.zone):
            raise InvalidPlanError(
                f"a scenario has one time zone, which is {self.zone} here; "
                f"put SET TIME ZONE '{zone}' before its first write of rows"
            )
        self.zone = zone

    def add_step(self, step: Step) -> None:
        check_limit(len(self.steps) + 1, MAX_STEPS, "the number of steps")
        if isinstance(step.action, steps.Insert):
            self._literal_length += measure_literals(step.action, can_split=True)
            check_limit(self._literal_length, MAX_TOTAL_LITERAL_LENGTH, "the length of all values as SQL text")
        catalog_state = apply_step(self.catalog_state, replace(step, action=_defer_row_change(step.action)))
        action, table = steps.unwrap_action(step.action), catalog_state.tables.get(step.table)
        if table and not step.rejected and isinstance(action, steps.Create | steps.SchemaChange | steps.Combined):
            validate_schema(table.schema)
        if table and isinstance(action, steps.Insert):
            validate_row_count(table.count_rows(), table.schema, "the table")
        self.catalog_state = catalog_state
        self.steps.append(step)

    def add_write(self, statement: Statement, key: str, action: Action, writes_rows: bool = False) -> None:
        """Add `action`. With `writes_rows`, it makes a snapshot of the main branch that a snapshot id can name."""
        self.add_step(Step(action, key, get_writer(statement), location=statement.location))
        if writes_rows and (commit_number := self.catalog_state.get_table(key).points.get(MAIN)):
            self._row_writes[key].append((self.steps[-1], commit_number))

    def add_translated_write(
        self,
        statement: Statement,
        key: str,
        translate: Translate,
        fallback: steps.Opaque | steps.ReferenceWrite,
        is_strict: bool = False,
    ) -> None:
        """Add the statement as the model's own actions if `translate` finds them, and as `fallback` otherwise.

        Args:
            is_strict: Whether actions that the model rejects are an error, and not a reason for `fallback`.
        """

        def create_action(table: TableState) -> Action:
            try:
                actions = translate(table)
            except InexactError:
                return fallback
            return steps.Spelled(actions[0] if len(actions) == 1 else steps.Combined(tuple(actions)), fallback.text)

        def resolve_action(schema: Struct) -> Action:
            return create_action(replace(table, schema=schema))

        table = self.catalog_state.get_table(key)
        writes_rows = isinstance(fallback, steps.ReferenceWrite) and not fallback.branch
        if not table.is_schema_known:
            self.add_write(statement, key, steps.Deferred(str(fallback.text), resolve_action), writes_rows)
            return
        try:
            self.add_write(statement, key, create_action(table), writes_rows)
        except InvalidPlanError:
            if is_strict:
                raise
            self.add_write(statement, key, fallback, writes_rows)

    def add_view(self, statement: Statement, key: str, action: steps.DefineView | steps.SessionCommand) -> None:
        if isinstance(action, steps.DefineView):
            if key in self._list_view_sources(action):
                raise InvalidPlanError("a view cannot read itself")
            self._stale_views.discard(key)
        self.add_write(statement, key, action)

    def _list_view_sources(self, view: steps.DefineView) -> set[str]:
        """Return the keys of the tables and views that `view` reads, directly or through other views."""
        keys: set[str] = set()
        pending = [view]
        while pending:
            for key in {source.table for source in pending.pop().query.sources} - keys:
                keys.add(key)
                if (table := self.catalog_state.tables.get(key)) and table.view_definition:
                    pending.append(table.view_definition)
        return keys

    def invalidate_views(self, renamed_key: str) -> None:
        """Record that the views on a renamed table now refer to whichever table takes its name."""
        for key, table in self.catalog_state.tables.items():
            if table.view_definition and renamed_key in {s.table for s in table.view_definition.query.sources}:
                self._stale_views.add(key)

    def validate_view(self, key: str) -> None:
        """Raise `InvalidPlanError` if `key` is a view on a table that has been renamed or dropped."""
        if view := self.catalog_state.get_table(key).view_definition:
            sources = self._list_view_sources(view)
            if self._stale_views & {key, *sources} or not sources <= self.catalog_state.tables.keys():
                raise InvalidPlanError(f"a table of the view {key} was renamed or dropped; create the view again first")

    def add_query(self, statement: Statement, text: Template, fingerprint: str) -> None:
        """Add a query. Its name has its file and a digest of `fingerprint`, so that moving it does not rename it."""
        name = f"{statement.file.name} {hashlib.sha256(fingerprint.encode()).hexdigest()[:_DIGEST_LENGTH]}"
        self._query_counts[name] += 1
        name += f" ({self._query_counts[name]})" * (self._query_counts[name] > 1)
        key = text.sources[0].table if text.sources else next(iter(self.catalog_state.tables), MAIN_TABLE)
        query = ReferenceQuery(Source(key), name, text, engines=statement.label.engines, location=statement.location)
        self.query_count += 1
        check_limit(self.query_count, MAX_STEPS, "the number of queries")
        if (
            self.steps
            and isinstance(check := self.steps[-1].action, steps.Check)
            and not (check.derive or check.reader)
        ):
            query = replace(query, source=Source(self.steps[-1].table))
            self.steps[-1] = replace(self.steps[-1], action=replace(check, reads=(*check.reads, query)))
        else:
            self.add_step(Step(steps.Check(derive=False, reads=(query,)), key, location=statement.location))

    def add_expected_rows(self, rows: tuple[Row, ...]) -> None:
        """Set the expected result of the last query."""
        check = self.steps[-1].action
        assert isinstance(check, steps.Check)
        *others, query = check.reads
        assert isinstance(query, ReferenceQuery)
        reads = (*others, replace(query, expected_rows=rows))
        self.steps[-1] = replace(self.steps[-1], action=replace(check, reads=reads))

    def mark_snapshot(self, key: str, number: int) -> Point:
        """Return the snapshot of the write `number` to table `key`, and mark it after that write's step."""
        writes, table = self._row_writes[key], self.catalog_state.get_table(key)
        if (point := Point("snapshot", f"s{number - SNAPSHOT_ID_BASE}")) in table.points:  # the notation of repros
            return point
        if not 1 <= number <= len(writes):
            raise InvalidPlanError(
                f"the scenario's table has no snapshot {number}; use a tag, or the id N for its Nth write of rows, "
                f"of which there are {len(writes)} so far"
            )
        point, (write, commit_number) = Point("snapshot", f"{key}_s{number}"), writes[number - 1]
        if point not in table.points:
            index = next(index for index, step in enumerate(self.steps) if step is write)
            self.steps.insert(index + 1, Step(steps.Mark(point.name), key))
            table = replace(table, points={**table.points, point: commit_number})
            self.catalog_state = replace(self.catalog_state, tables={**self.catalog_state.tables, key: table})
        return point

    def forget_history(self, key: str) -> None:
        self._row_writes.pop(key, None)
        self.refs = {ref for ref in self.refs if ref[0] != key}

    def finish_plan(self) -> Plan:
        """Return the plan, which ends in the derived probes on every Iceberg table."""
        for key, table in self.catalog_state.tables.items():
            if table.is_iceberg:
                self.add_step(Step(steps.Check(), key))
        if not any(isinstance(step.action, steps.Check) or step.rejected for step in self.steps):
            raise InvalidPlanError("the scenario leaves nothing to read: it needs an Iceberg table or a query")
        return Plan(tuple(self.steps), self.zone, labelled=True, verbatim_location=self.verbatim_location)
