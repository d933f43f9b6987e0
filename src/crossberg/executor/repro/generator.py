"""Generates the repro of a failure from the steps of its plan."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from crossberg.engines.dialect import Command, Dialect
from crossberg.engines.repro_scene import create_repro_scene
from crossberg.engines.scene import Scene
from crossberg.engines.splitting import render_within_limit
from crossberg.executor.repro.library import render_library_step
from crossberg.executor.repro.literals import format_expectation
from crossberg.executor.repro.script import ReproStatement, format_script
from crossberg.executor.writer import list_tables_to_resolve
from crossberg.model.answers import ExpectedResult, compute_expected_result
from crossberg.model.replay import apply_step
from crossberg.model.state import CatalogState
from crossberg.plan import steps
from crossberg.plan.reads import Join, Query, Read, ReferenceQuery, Select, Source
from crossberg.plan.repro_format import LIBRARY_LABEL, LabelOptions, format_option_value
from crossberg.plan.steps import LIBRARY, WRITER, Plan, Step
from crossberg.plan.types import Struct


class Actor(NamedTuple):
    """An instance that executes steps or reads."""

    engine: str
    dialect: Dialect
    aliased_tables: Collection[str] = ()  # the keys of the tables that it accessed through a workaround alias


@dataclass
class ReproGenerator:
    """Renders the steps of one execution of `plan` again, with names and snapshots that belong to no run."""

    plan: Plan
    actors: Mapping[str, Actor]  # by role, and by engine name
    # The model's state before each step, by index. A state that is absent is computed from the previous one.
    states: dict[int, CatalogState] = field(default_factory=dict)
    checkpoint_step_count: int = 0  # the number of steps that an earlier stack executed
    _rendered_steps: dict[int, list[ReproStatement]] = field(default_factory=dict)

    def generate_for_write(self, step_index: int, comment: str = "", has_failed: bool = False) -> str:
        """Return a repro that executes the steps up to `step_index`, and then reads the table of that step.

        If the step `has_failed`, the recorded state lacks its effect, which the final query must expect.
        """
        step = self.plan.steps[step_index]
        statements = list(self._list_statements(step_index + 1, None))
        if isinstance(step.action, steps.Prove):
            text = render_library_step(step, create_repro_scene(self._get_state(step_index)))
            expectation = f"-- @expect ({str(step.action.holds).lower()})"
            statements.append(ReproStatement(LIBRARY_LABEL, text, expectation=expectation, comment=comment))
        else:
            actor = self.actors.get(step.by) or self.actors[WRITER]
            check = Step(steps.Check(), step.table, session=step.session)
            state = self._apply_step(step_index) if has_failed else self._get_state(step_index + 1)
            *preamble, query = _render_read(actor, check, state, Select(Source(step.table)))
            statements += [*preamble, replace(query, comment=comment)]
        return self._format_statements(statements)

    def generate_for_read(
        self,
        step_index: int,
        reader: Actor,
        read: Read,
        expected: ExpectedResult | None = None,
        comment: str = "",
        checks_columns: bool = False,
    ) -> str:
        """Return a repro that ends in `read` of the check at `step_index`. By default the model gives `expected`."""
        *preamble, query = _render_read(
            reader, self.plan.steps[step_index], self._get_state(step_index), read, expected
        )
        query = replace(query, options=replace(query.options, checks_columns=checks_columns), comment=comment)
        return self._format_statements([*self._list_statements(step_index, reader), *preamble, query])

    def _get_state(self, step_index: int) -> CatalogState:
        self.states.setdefault(0, CatalogState())
        start_index = next(index for index in range(step_index, -1, -1) if index in self.states)
        for index in range(start_index, step_index):
            self.states[index + 1] = self._apply_step(index)
        return self.states[step_index]

    def _apply_step(self, step_index: int) -> CatalogState:
        return apply_step(self._get_state(step_index), self._resolve_step(step_index))

    def _resolve_step(self, step_index: int) -> Step:
        step = self.plan.steps[step_index]
        if isinstance(step.action, steps.Deferred):
            return replace(step, action=step.action.resolve(self._get_state(step_index).get_table(step.table).schema))
        return step

    def _list_statements(self, step_count: int, reader: Actor | None) -> Iterator[ReproStatement]:
        """Yield the writes of the first steps, and the reads of `reader` that fill the caches of a named session."""
        for index, step in enumerate(self.plan.steps[:step_count]):
            if not steps.is_observation(step):
                if index not in self._rendered_steps:
                    self._rendered_steps[index] = self._render_step(index)
                yield from self._rendered_steps[index]
            elif reader and step.session and steps.is_check_for_engine(step, reader.engine):
                check = step.action
                assert isinstance(check, steps.Check)
                for read in (*[Select(Source(step.table))] * check.derive, *check.reads):
                    yield from _render_read(reader, step, self._get_state(index), read)

    def _render_step(self, step_index: int) -> list[ReproStatement]:
        step, scene = self._resolve_step(step_index), create_repro_scene(self._get_state(step_index))
        if not isinstance(step.action, steps.Parallel):
            return self._render_write(step, scene)
        race = str(sum(isinstance(other.action, steps.Parallel) for other in self.plan.steps[: step_index + 1]))
        return [statement for member in step.action.steps for statement in self._render_write(member, scene, race)]

    def _render_write(self, step: Step, scene: Scene, race: str | None = None) -> list[ReproStatement]:
        if step.by == LIBRARY:
            return [ReproStatement(LIBRARY_LABEL, render_library_step(step, scene))]
        actor, action = self.actors[step.by], step.action
        keys = list_tables_to_resolve(step, actor.dialect.endpoint.lake.type == "hive")
        scene, statements = _resolve_aliases(actor, scene, keys)
        if step.rejected or race:
            commands = actor.dialect.commands(action, step.table, scene)
        else:
            commands = render_within_limit(actor.dialect, action, step.table, scene)
        for command in commands:
            options = _create_options(step, command, isinstance(action, steps.Raw))
            if options.is_verbatim and not (isinstance(action, steps.Raw) and action.rows is None):
                options = replace(options, changes=scene.get_table_name(step.table))
            statements.append(ReproStatement(actor.engine, command.text, options))
        *earlier, last = statements
        is_partial = isinstance(action, steps.Overwrite) and (action.dynamic or bool(action.where))
        options = replace(last.options, must_fail=step.rejected, race=race, replaces_partitions=is_partial)
        return [*earlier, replace(last, options=options)]

    def _format_statements(self, statements: list[ReproStatement]) -> str:
        """Set each engine's time zone before its first statement, and create each alias only once."""
        dialects = {actor.engine: actor.dialect for actor in self.actors.values()}
        script: list[ReproStatement] = []
        seen_engines, seen_aliases = {LIBRARY_LABEL}, set()
        for statement in statements:
            if isinstance(statement, _AliasStatement):
                if statement in seen_aliases:
                    continue
                seen_aliases.add(statement)
            if self.plan.zone != "UTC" and statement.engine not in seen_engines:
                seen_engines.add(statement.engine)
                text = dialects[statement.engine].render_set_zone(self.plan.zone)
                if text.startswith("--"):  # the engine has no such statement
                    statement = replace(statement, options=replace(statement.options, zone=self.plan.zone))
                else:
                    script.append(ReproStatement(statement.engine, text, LabelOptions(zone=self.plan.zone)))
            script.append(statement)
        if self.checkpoint_step_count:
            count = sum(1 for s in self._list_statements(self.checkpoint_step_count, None) if type(s) is ReproStatement)
            comment = f"In the run, the first {count} write statements were sent to the stack from before the upgrade."
            script[0] = replace(script[0], comment=comment)
        return format_script(script)


class _AliasStatement(ReproStatement):
    """Creates a workaround alias, such as Hive's overlay table."""


def _render_read(
    actor: Actor, step: Step, state: CatalogState, read: Read, expected: ExpectedResult | None = None
) -> list[ReproStatement]:
    """Render `read` of the check `step`, after the statements that create its aliases."""
    check, key = step.action, read.source.table
    assert isinstance(check, steps.Check)
    keys = [] if check.direct else _list_read_tables(read)
    scene, statements = _resolve_aliases(actor, replace(create_repro_scene(state), cached=check.cached), keys)
    if isinstance(read, Select) and key not in {*state.tables, *state.dropped}:
        text = f"SELECT * FROM {actor.dialect.render_table(key, scene)}"
        return [ReproStatement(actor.engine, text, LabelOptions(must_fail=True))]
    table = state.tables.get(key)
    is_unknown = isinstance(read, Select) and table and (table.view_definition or not table.are_rows_known)
    if expected is None and (is_unknown or isinstance(read, ReferenceQuery)):  # the replay runs the reference query
        command = actor.dialect.read(read, Struct(()), scene)
        return [*statements, ReproStatement(actor.engine, command.text, _create_options(step, command, False))]
    expected = expected or compute_expected_result(read, state, {n: s.id for n, s in scene.bindings.items()})
    command = actor.dialect.read(read, expected.columns, scene)
    options = replace(
        _create_options(step, command, isinstance(read, Query)),
        must_fail=expected.absent,
        direct=check.direct,
        cached=check.cached,
        among=expected.among,
    )
    expectation = "" if expected.absent else format_expectation(expected.rows, expected.columns)
    return [*statements, ReproStatement(actor.engine, command.text, options, expectation)]


def _list_read_tables(read: Read) -> list[str]:
    if isinstance(read, ReferenceQuery):
        return [source.table for source in read.text.sources]
    return [read.source.table, *([read.other.table] if isinstance(read, Join) else [])]


def _create_options(step: Step, command: Command, is_raw: bool) -> LabelOptions:
    session = step.session and format_option_value(step.session)
    return LabelOptions(command.interface, verbatim=is_raw and command.interface == "sql", session=session)


def _resolve_aliases(actor: Actor, scene: Scene, keys: list[str]) -> tuple[Scene, list[ReproStatement]]:
    detours = {
        key: detour for key in keys if key in actor.aliased_tables and (detour := actor.dialect.detour(key, scene))
    }
    statements: list[ReproStatement] = [
        _AliasStatement(actor.engine, detour.text)
        for key, detour in detours.items()
        if detour.alias != scene.get_table_name(key)
    ]
    return replace(scene, aliases={key: detour.alias for key, detour in detours.items()}), statements
