"""Load an SQL scenario as a plan."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from crossberg.language.samples.loader import load_file
from crossberg.language.scenario import Scenario, Variant
from crossberg.language.sql.builder import PlanBuilder, get_writer
from crossberg.language.sql.comments import parse_comment
from crossberg.language.sql.expectations import parse_expected_rows
from crossberg.language.sql.files import find_files, read_sql_file
from crossberg.language.sql.mapper import StatementMapper
from crossberg.language.sql.repros.translator import ReproTranslator
from crossberg.language.sql.script import Statement, format_path, locate_errors, read_script
from crossberg.plan import steps
from crossberg.plan.sources import SourceLocation
from crossberg.plan.steps import Plan
from crossberg.plan.types import InvalidPlanError, Row, Struct

FEATURE = "sql"
_LOAD_ARGUMENTS = re.compile(r"""((?:`[^`]*`|"[^"]*"|\S)+)\s+(.+)""")


@dataclass(frozen=True, eq=False)
class SqlVariant(Variant):
    """The only variant of an SQL scenario."""

    @cached_property
    def plan(self) -> Plan:
        return load_plan(self.scenario.file)


def load_sql_variant(file: Path) -> Variant:
    """Return the scenario in `file`, whose id is `sql/` and the file's name."""
    scenario_id = f"sql/{re.sub(r'[^\w-]+', '-', file.stem.lower())}"
    with locate_errors(SourceLocation(format_path(file), 1)):
        title = _find_title(read_sql_file(file)) or file.name
    return SqlVariant(scenario_id, Scenario(scenario_id, title, FEATURE, file), (), frozenset())


def _find_title(text: str) -> str | None:
    """Return the first line, if it is an ordinary comment."""
    match = re.match(r"\s*--(.*)", text)
    return match[1].strip(" -\t") if match and not parse_comment(match[1]) else None


def load_plan(file: Path) -> Plan:
    """Translate `file` and the files that it includes.

    Raises:
        UsageError: With the file and line, for anything that is invalid or cannot be mapped.
    """
    builder, statements = PlanBuilder(), _attach_expected_rows(read_script(file))
    translator = ReproTranslator(builder, [statement for statement, _ in statements])
    for statement, expected_rows in statements:
        with locate_errors(statement.location):
            if statement.directive:
                _load_sample_data(builder, statement, statement.directive.argument)
            else:
                translator.translate(statement, None if expected_rows is None else tuple(expected_rows))
    with locate_errors(SourceLocation(format_path(file), 1)):
        return builder.finish_plan()


def _attach_expected_rows(script: Iterable[Statement]) -> list[tuple[Statement, list[Row] | None]]:
    """Pair each statement and `@load` with the rows of the `@expect` directives that follow it, if there are any."""
    statements: list[tuple[Statement, list[Row] | None]] = []
    for statement in script:
        if not statement.directive or statement.directive.name != "expect":
            statements.append((statement, None))
            continue
        with locate_errors(statement.location):
            if not statements or statements[-1][0].directive:
                raise InvalidPlanError("@expect must follow the query whose rows it states")
            query, rows = statements[-1][0], statements[-1][1] or []
            rows += parse_expected_rows(statement.directive.argument)
            if rows and len(rows[0]) != len(rows[-1]):
                raise InvalidPlanError(f"the expected rows have {len(rows[0])} and {len(rows[-1])} values")
            statements[-1] = query, rows
    return statements


def _load_sample_data(builder: PlanBuilder, statement: Statement, argument: str) -> None:
    if not (match := _LOAD_ARGUMENTS.fullmatch(argument)):
        raise InvalidPlanError("@load needs a table and a file, as in `-- @load sales.orders data/orders.csv`")
    name = replace(statement, location=replace(statement.location, text=match[1]))
    mapper = StatementMapper(builder, name, get_writer(statement))
    relation = mapper.read_table()
    mapper.expect_end()
    for file in find_files(match[2], statement.file.parent):
        create_insert = partial(_create_insert, Path(format_path(file)))
        if (table := mapper.get_table(relation)).view_definition:
            raise InvalidPlanError(f"{relation} is a view, so it cannot be loaded")
        action = (
            create_insert(table.schema) if table.is_schema_known else steps.Deferred(_hash_file(file), create_insert)
        )
        builder.add_write(statement, relation.key, action, writes_rows=True)


def _create_insert(file: Path, schema: Struct) -> steps.Action:
    return steps.Insert(load_file(file, schema))


def _hash_file(file: Path) -> str:
    try:
        with file.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError as error:
        raise InvalidPlanError(f"cannot read {file}: {error.strerror}") from None
