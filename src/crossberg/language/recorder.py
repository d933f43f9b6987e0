"""Record the steps of one scenario variant, and validate each against the model."""

import traceback
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from crossberg.components.registry import get_engine_names
from crossberg.language.conditions import SIMPLE_CONDITION_RULE
from crossberg.language.placeholders import validate_text
from crossberg.language.validation import measure_literals, validate_row_count, validate_schema
from crossberg.model.answers import compute_expected_result
from crossberg.model.replay import apply_step
from crossberg.model.state import MAIN, CatalogState
from crossberg.plan import steps
from crossberg.plan.limits import MAX_STEPS, MAX_TOTAL_LITERAL_LENGTH, check_limit
from crossberg.plan.reads import Aggregate, Interface, Metadata, Point, Query, Read, ReferenceQuery, Select, Source
from crossberg.plan.sources import SourceLocation
from crossberg.plan.steps import LIBRARY, MAIN_TABLE, SETUP, WRITER, Action, Step
from crossberg.plan.types import InvalidPlanError


@dataclass(frozen=True)
class StepOptions:
    """The options that the enclosing `with` blocks set on a step."""

    by: str = WRITER
    session: str | None = None
    rejected: bool = False
    custom_statement: tuple[str, Interface] | None = None


def validate_engine_name(name: str) -> str:
    if name not in get_engine_names():
        raise InvalidPlanError(f"unknown engine {name!r}; the engines are {', '.join(get_engine_names())}")
    return name


def validate_actor(by: str) -> str:
    return by if by in {WRITER, SETUP, LIBRARY} else validate_engine_name(by)


def _validate_library_action(action: Action) -> None:
    if not isinstance(action, steps.Create | steps.EqualityDelete | steps.PlantOrphan):
        raise InvalidPlanError("by=LIBRARY supports only t.create(), t.equality_delete() and t.plant_orphan()")
    if isinstance(action, steps.Create):
        supported = steps.Create(
            action.schema, action.format, action.version, action.spec, properties=action.properties
        )
        if action != supported or any(f.default is not None or f.doc for f in action.schema.fields):
            raise InvalidPlanError(
                "t.create(by=LIBRARY) supports only columns, partition, properties, format and version, "
                "without defaults or comments"
            )


class StepRecorder:
    def __init__(self, varied_axes: frozenset[str] = frozenset(), scenario_file: Path | None = None) -> None:
        self.scenario_file = scenario_file  # the Python file whose lines are recorded as the steps' locations
        self.varied_axes = varied_axes  # the scenario's axes that have several values
        self.steps: list[Step] = []
        self.catalog_state = CatalogState()
        self.options = StepOptions()
        self.concurrent_steps: list[Step] | None = None
        self.pending_raw_table: str | None = None  # the table whose rows are undefined after t.sql(), until t.expect()
        self.has_unchecked_changes = False
        self.snapshot_count = 0
        self._change_count = 0
        self._literal_length = 0
        self._unentered_blocks: dict[object, str] = {}  # the `Table` method that returned each

    @cached_property
    def _display_path(self) -> str:
        file = Path(self.scenario_file or "")
        return str(file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file)

    def _find_location(self) -> SourceLocation | None:
        """Return the innermost line of the scenario's file that is running."""
        if self.scenario_file:
            file_name = str(self.scenario_file)
            for frame, line in traceback.walk_stack(None):
                if frame.f_code.co_filename == file_name:
                    return SourceLocation(self._display_path, line)
        return None

    def create_block(self, method: str, **changes: Any) -> AbstractContextManager[None]:
        """Return the context manager of `t.<method>()`, which applies `changes` to the options of the steps inside."""
        self._unentered_blocks[token := object()] = method
        return self._enter_block(token, changes)

    @contextmanager
    def _enter_block(self, token: object, changes: dict[str, Any]) -> Iterator[None]:
        method = self._unentered_blocks.pop(token)
        outer, earlier_count = self.options, self._change_count
        self.options = replace(outer, **changes)
        if method == "parallel":
            with self._collect_parallel_steps():
                yield
        else:
            yield
        self.options = outer
        step_count = self._change_count - earlier_count
        if method == "spelled" and step_count != 1:
            raise InvalidPlanError(f"t.spelled() must enclose exactly one step that changes a table, not {step_count}")
        if method in {"rejects", "parallel"} and not step_count:
            raise InvalidPlanError(f"t.{method}() must enclose at least one step that changes a table")

    @contextmanager
    def _collect_parallel_steps(self) -> Iterator[None]:
        if self.concurrent_steps is not None:
            raise InvalidPlanError("t.parallel() blocks cannot be nested")
        concurrent_steps: list[Step] = []
        self.concurrent_steps = concurrent_steps
        yield
        self.concurrent_steps = None
        if concurrent_steps:
            first = concurrent_steps[0]
            self._append_step(Step(steps.Parallel(tuple(concurrent_steps)), first.table, location=first.location))

    def record_action(self, table: str, action: Action, by: str | None = None) -> None:
        step_options = self.options
        by = validate_actor(step_options.by if by is None else by)
        if by == LIBRARY:
            _validate_library_action(action)
        if isinstance(action, steps.Raw):
            if step_options.custom_statement:
                raise InvalidPlanError("t.sql() has its own text, so it cannot be inside t.spelled()")
            validate_text(action.text, action.interface, table, self.catalog_state)
        if isinstance(action, steps.ReferenceWrite) and (
            step_options.rejected or step_options.custom_statement or self.concurrent_steps is not None
        ):
            raise InvalidPlanError(f"inside t.rejects(), t.spelled() and t.parallel(), {SIMPLE_CONDITION_RULE}")
        if isinstance(action, steps.Create) and not step_options.rejected:
            validate_schema(action.schema)
        is_plain_insert = (
            isinstance(action, steps.Insert) and not step_options.rejected and self.concurrent_steps is None
        )
        self._add_literals(action, can_split=is_plain_insert or by == LIBRARY or bool(step_options.custom_statement))
        if step_options.custom_statement:
            if by == LIBRARY:
                raise InvalidPlanError("a step with by=LIBRARY sends no statement, so it cannot be inside t.spelled()")
            validate_text(*step_options.custom_statement, table, self.catalog_state)
            action = steps.Spelled(action, *step_options.custom_statement)
        step = Step(action, table, by, step_options.session, step_options.rejected, self._find_location())
        self._change_count += 1
        if self.concurrent_steps is None:
            self._append_step(step)
        else:
            check_limit(len(self.steps) + len(self.concurrent_steps) + 1, MAX_STEPS, "the number of steps")
            self.concurrent_steps.append(step)

    def record_observation(self, table: str, action: steps.Check | steps.Prove | steps.Mark) -> None:
        if self.concurrent_steps is not None:
            raise InvalidPlanError("t.parallel() can enclose only steps that change rows")
        if isinstance(action, steps.Check):
            for at in (*[None] * action.derive, *action.history):
                self._validate_read(Select(Source(table, at)))
            for read in action.reads:
                self._validate_read(read)
            self._add_literals(action, can_split=False)
        else:
            self.catalog_state.get_table(table)
        self.snapshot_count += isinstance(action, steps.Mark)
        self._append_step(Step(action, table, session=self.options.session, location=self._find_location()))

    def _validate_read(self, read: Read) -> None:
        if isinstance(read, Query):
            validate_text(read.text, read.interface, read.source.table, self.catalog_state)
        if isinstance(read, ReferenceQuery):
            for source in read.text.sources:
                self.catalog_state.get_table(source.table)
        elif isinstance(read, Metadata):
            self.catalog_state.get_table(read.source.table)
        elif isinstance(read, Select) and len(read.where) < 2:
            # It is valid for any rows. A row count validates its source in constant time, which keeps loading linear.
            compute_expected_result(Aggregate(read.source), self.catalog_state, {})
        else:
            compute_expected_result(read, self.catalog_state, {})

    def _add_literals(self, action: Action, can_split: bool) -> None:
        self._literal_length += measure_literals(action, can_split)
        check_limit(self._literal_length, MAX_TOTAL_LITERAL_LENGTH, "the length of all values as SQL text")

    def set_raw_rows(self, table: str, rows: steps.Rows) -> None:
        """Set the resulting `rows` of the last step, which must be a raw statement."""
        raw = self.steps.pop()
        assert isinstance(raw.action, steps.Raw)
        self.pending_raw_table = None
        self._append_step(replace(raw, table=table, action=replace(raw.action, rows=rows.rows)))

    def _append_step(self, step: Step) -> None:
        self._require_declared_rows()
        check_limit(len(self.steps) + 1, MAX_STEPS, "the number of steps")
        self.catalog_state = apply_step(self.catalog_state, step)
        self.steps.append(step)
        if not steps.is_observation(step):
            for change in step.action.steps if isinstance(step.action, steps.Parallel) else (step,):
                self._validate_table(change)
            self.has_unchecked_changes = (
                True  # a step on another table can affect this one: through a view, or as raw text
            )
        elif step.table == MAIN_TABLE and isinstance(step.action, steps.Check) and step.action.derive:
            self.has_unchecked_changes = False

    def _validate_table(self, step: Step) -> None:
        """Validate the table as `step` left it."""
        table, action = self.catalog_state.tables.get(step.table), steps.unwrap_action(step.action)
        if table is None or step.rejected:
            return
        if isinstance(action, steps.SchemaChange):
            validate_schema(table.schema, action if isinstance(action, steps.AddColumn) else None)
        name = action.branch if isinstance(action, steps.Insert) else None
        if (branch := Point("branch", name) if name else MAIN) in table.points:
            validate_row_count(table.count_rows(branch), table.schema, "the table")

    def _require_declared_rows(self) -> None:
        if self.pending_raw_table:
            raise InvalidPlanError(
                "after t.sql(...), state the table's rows with t.expect(...), or pass changes_rows=False"
            )

    def finish_plan(self) -> tuple[Step, ...]:
        for method in self._unentered_blocks.values():
            raise InvalidPlanError(
                f"t.{method}() has no effect outside a `with` statement; write `with t.{method}(...):`"
            )
        if self.options != StepOptions() or self.concurrent_steps is not None:
            raise InvalidPlanError("a `with` block did not finish; do not catch an exception that is raised inside one")
        self._require_declared_rows()
        has_main_table = MAIN_TABLE in self.catalog_state.tables or MAIN_TABLE in self.catalog_state.dropped
        if self.has_unchecked_changes and has_main_table:
            self.record_observation(MAIN_TABLE, steps.Check())
        if not any(isinstance(step.action, steps.Check) for step in self.steps):
            raise InvalidPlanError("the scenario leaves nothing to read: create its table with t.create(...)")
        return tuple(self.steps)
