"""Translate the statements of a scenario, with the forms that repros use before those of a team's SQL."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from crossberg.engines.repro_scene import create_repro_scene
from crossberg.language.scenario import validate_time_zone
from crossberg.language.sql.builder import PlanBuilder, get_writer
from crossberg.language.sql.repros.library import parse_library_step
from crossberg.language.sql.repros.recognizer import TABLE_NAME, Recognizer
from crossberg.language.sql.repros.values import convert_untyped_value
from crossberg.language.sql.repros.verbatim import create_verbatim_action, create_verbatim_query
from crossberg.language.sql.script import Statement
from crossberg.language.sql.statements import translate_statement
from crossberg.model.answers import ExpectedResult
from crossberg.model.state import MAIN, CatalogState
from crossberg.plan import steps
from crossberg.plan.reads import Lineage, LiteralExtremes, Read
from crossberg.plan.repro_format import LIBRARY_LABEL, NAMESPACE, SNAPSHOT_REFERENCE, TABLE_PREFIX
from crossberg.plan.steps import LIBRARY, Step
from crossberg.plan.types import InvalidPlanError, Row
from crossberg.plan.values import get_identity_key


class ReproTranslator:
    """Adds the steps of each statement to `builder`. `statements` are all those of the scenario."""

    def __init__(self, builder: PlanBuilder, statements: Sequence[Statement]) -> None:
        self._builder = builder
        self._marks_snapshots = any(SNAPSHOT_REFERENCE.search(statement.location.text) for statement in statements)
        self._aliases: dict[str, str] = {}  # the table name of each workaround alias
        self._previous_text = ""
        self._race: tuple[str, CatalogState] | None = None  # of the last step, with the state before it

    def translate(self, statement: Statement, expected_rows: tuple[Row, ...] | None) -> None:
        """Translate `statement`. `expected_rows` are those of the `@expect` directives after it, if any."""
        builder, options = self._builder, statement.label.options
        step_count, state = len(builder.steps), builder.catalog_state
        if options.zone:
            builder.set_zone(validate_time_zone(options.zone))
        text = statement.location.text
        for alias, name in self._aliases.items():  # the executor creates an alias wherever an engine needs one
            text = re.sub(rf"(?<={NAMESPACE}\.){alias}\b(?! STORED BY)", name, text)
        if not self._translate_repro_form(statement, text, expected_rows):
            query_count = builder.query_count
            translate_statement(builder, replace(statement, location=replace(statement.location, text=text)))
            if expected_rows is not None:
                if builder.query_count == query_count:
                    raise InvalidPlanError("@expect must follow the query whose rows it states")
                builder.add_expected_rows(expected_rows)
        self._previous_text = text
        for name in set(TABLE_NAME.findall(text)):  # Spark reaches one table through several catalogs
            if relation := builder.names.find_relation((NAMESPACE, f"{TABLE_PREFIX}_{name}"), "", is_schema_exact=True):
                relation.catalogs.clear()
        if options.session:
            builder.steps[step_count:] = [replace(step, session=options.session) for step in builder.steps[step_count:]]
        if len(builder.steps) > step_count:
            self._finish_step(options.race, state)

    def _translate_repro_form(self, statement: Statement, text: str, expected_rows: tuple[Row, ...] | None) -> bool:
        """Translate `statement` and return True, unless it is ordinary SQL."""
        state, options = self._builder.catalog_state, statement.label.options
        if statement.label.engines == (LIBRARY_LABEL,):
            self._add_step(statement, parse_library_step(text, expected_rows, state), expected_rows)
            return True
        is_recognizable = not options.is_verbatim and len(statement.label.engines) == 1 and TABLE_NAME.search(text)
        if is_recognizable and self._translate_recognized(statement, text, expected_rows):
            return True
        if not (options.is_verbatim or options.must_fail):
            if options.direct or options.cached or options.among or options.changes or options.checks_columns:
                raise InvalidPlanError(f"the options ({options}) apply only to a statement as crossberg wrote it")
            return False
        self._builder.verbatim_location = self._builder.verbatim_location or statement.location
        if expected_rows is None:
            key, action = create_verbatim_action(text, options, state)
            self._add_step(statement, Step(action, key, get_writer(statement), rejected=options.must_fail), None)
        else:
            self._add_read(statement, create_verbatim_query(text, options, expected_rows, state))
        return True

    def _translate_recognized(self, statement: Statement, text: str, expected_rows: tuple[Row, ...] | None) -> bool:
        builder, options, engine = self._builder, statement.label.options, get_writer(statement)
        recognizer = Recognizer(text, engine, replace(create_repro_scene(builder.catalog_state), cached=options.cached))
        if text.startswith("SELECT"):
            read, expected = recognizer.find_read() or (None, None)
            if read is None or expected is None or expected.absent != options.must_fail:
                return False
            if read := _apply_expected_rows(read, expected, expected_rows, builder.catalog_state):
                self._add_read(statement, read)
            return read is not None
        if alias := recognizer.find_alias():
            self._aliases[alias[0]] = alias[1]
            return True
        if not (write := recognizer.find_write(self._previous_text)):
            return False
        key, action = write
        if isinstance(action, steps.Overwrite) and options.replaces_partitions and not action.where:
            action = replace(action, dynamic=True)
        self._add_step(statement, Step(action, key, engine, rejected=options.must_fail), expected_rows)
        return True

    def _add_step(self, statement: Statement, step: Step, expected_rows: tuple[Row, ...] | None) -> None:
        if expected_rows is not None and not isinstance(step.action, steps.Prove):
            raise InvalidPlanError("@expect must follow the query whose rows it states")
        builder = self._builder
        is_new = step.table not in builder.catalog_state.tables
        if isinstance(step.action, steps.RowChange) and step.by != LIBRARY and not step.rejected:
            builder.add_write(statement, step.table, step.action, writes_rows=not getattr(step.action, "branch", None))
        else:
            builder.add_step(replace(step, location=statement.location))
        table, name = builder.catalog_state.tables.get(step.table), (NAMESPACE, f"{TABLE_PREFIX}_{step.table}")
        if table and is_new and builder.names.add_relation(name, step.by).key != step.table:
            raise InvalidPlanError(f"the name {'.'.join(name)} is reserved or in use; choose another")

    def _add_read(self, statement: Statement, read: Read) -> None:
        options, at = statement.label.options, read.source.at
        check = steps.Check(False, (), (read,), get_writer(statement), options.direct, options.cached)
        if options.checks_columns:  # only a derived scan compares the schema
            check = replace(check, derive=at is None, history=(at,) if at else (), reads=())
        self._builder.add_step(Step(check, read.source.table, location=statement.location))

    def _finish_step(self, race: str | None, previous_state: CatalogState) -> None:
        """Move the last step into its race, if it has one, and mark the snapshots that later statements may name."""
        builder = self._builder
        if race:
            members = [builder.steps.pop()]
            if self._race and self._race[0] == race:
                previous_state = self._race[1]
                while not isinstance(parallel := builder.steps.pop().action, steps.Parallel):
                    continue  # a mark
                members = [*parallel.steps, *members]
            builder.catalog_state = previous_state
            builder.add_step(replace(members[0], action=steps.Parallel(tuple(members))))
        self._race = (race, previous_state) if race else None
        state = builder.catalog_state
        if self._marks_snapshots and state.commit_count > previous_state.commit_count:
            for key, table in state.tables.items():
                if table.is_iceberg and table.points.get(MAIN) == state.commit_count:
                    with suppress(InvalidPlanError):  # the snapshot may not exist, so it cannot be named
                        builder.add_step(Step(steps.Mark(f"s{state.commit_count}"), key))


def _apply_expected_rows(
    read: Read, expected: ExpectedResult, rows: tuple[Row, ...] | None, catalog_state: CatalogState
) -> Read | None:
    """Return `read` if the model agrees with the `rows` of its `@expect`. Otherwise the reference query must decide."""
    if not all(table.are_rows_known for table in catalog_state.tables.values()):
        return None
    if rows is None:
        return None if isinstance(read, Lineage) else read
    try:
        typed_rows = tuple(convert_untyped_value(row, expected.columns) for row in rows)
    except InvalidPlanError, ValueError:
        return None
    if isinstance(read, Lineage):
        return replace(read, rows=typed_rows)
    if isinstance(expected.reference, LiteralExtremes):  # the engine's own order of NaN decides the min and max
        return read if [row[0] for row in typed_rows] == [row[0] for row in expected.rows] else None
    declared, certain, ambiguous = (
        Counter(map(get_identity_key, part)) for part in (typed_rows, expected.rows, expected.ambiguous_rows)
    )
    return read if certain <= declared <= certain + ambiguous else None
