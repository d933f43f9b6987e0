"""Parse the statements under the label `-- library`, which crossberg performs itself on the table's files."""

import re

from crossberg.judge.stored import FACTS
from crossberg.language.properties import parse_properties
from crossberg.language.sql.cursor import Cursor
from crossberg.language.sql.expectations import parse_expected_rows
from crossberg.language.sql.literals import read_literal
from crossberg.language.sql.repros.values import convert_untyped_value
from crossberg.model.state import CatalogState
from crossberg.plan import steps
from crossberg.plan.parser import parse_columns, parse_spec
from crossberg.plan.repro_format import NAMESPACE, TABLE_PREFIX
from crossberg.plan.steps import LIBRARY, Step
from crossberg.plan.types import InvalidPlanError, Row, Struct, find_field

_TABLE = rf"{NAMESPACE}\.{TABLE_PREFIX}_(?P<name>[a-z][a-z0-9_]*)"
_FORMS = {
    "create": rf"CREATE TABLE {_TABLE} \((?P<columns>.*?)\)(?: PARTITIONED BY \((?P<spec>.*?)\))?"
    r"(?: TBLPROPERTIES (?P<properties>\(.*\)))?",
    "delete": rf"DELETE FROM {_TABLE} WHERE \((?P<columns>.*?)\) IN \((?P<rows>.*)\)",
    "orphan": rf"CALL plant_orphan\('{_TABLE}'\)",
    "proof": rf"SELECT has_fact\('{_TABLE}', '(?P<fact>.*)'\)",
}


def parse_library_step(text: str, expected_rows: tuple[Row, ...] | None, catalog_state: CatalogState) -> Step:
    matches = ((form, re.fullmatch(f"(?si){pattern}".replace(" ", r"\s+"), text)) for form, pattern in _FORMS.items())
    form, match = next((pair for pair in matches if pair[1]), ("", None))
    if not match:
        raise InvalidPlanError(
            f"the library can only create a table {NAMESPACE}.{TABLE_PREFIX}_NAME, write equality deletes, "
            "call plant_orphan and select has_fact; see docs/repros.md for their syntax"
        )
    name = match["name"].lower()
    key = next((key for key, table in catalog_state.tables.items() if table.name == name), name)
    if form == "create":
        return Step(_parse_create(match), key, LIBRARY)
    schema = catalog_state.get_table(key).schema
    if form == "delete":
        return Step(steps.EqualityDelete(_parse_deleted_rows(match, schema)), key, LIBRARY)
    if form == "orphan":
        return Step(steps.PlantOrphan(), key, LIBRARY)
    if match["fact"] not in FACTS:
        raise InvalidPlanError(f"unknown fact {match['fact']!r}; the facts are {', '.join(FACTS)}")
    if expected_rows not in {((True,),), ((False,),)}:
        raise InvalidPlanError("has_fact must be followed by `-- @expect (true)` or `-- @expect (false)`")
    return Step(steps.Prove(match["fact"], expected_rows == ((True,),)), key)


def _parse_create(match: re.Match[str]) -> steps.Create:
    cursor = Cursor(match["properties"] or "()", "")

    def read_property() -> tuple[str, str]:
        name = read_literal(cursor)
        cursor.expect("=")
        return str(name), str(read_literal(cursor))

    parsed = parse_properties(dict(cursor.read_bracketed_list(read_property)))
    return steps.Create(
        parse_columns(match["columns"]),
        parsed.format or steps.Create.format,
        parsed.version or steps.Create.version,
        parse_spec(match["spec"] or ""),
        properties=parsed.ordinary,
    )


def _parse_deleted_rows(match: re.Match[str], schema: Struct) -> steps.Rows:
    columns = Struct(tuple(find_field(schema, field.sources[0][:1]) for field in parse_spec(match["columns"])))
    rows = parse_expected_rows(match["rows"])
    if not rows or len(rows[0]) != len(columns.fields):
        raise InvalidPlanError(f"an equality delete needs rows with a value for each of {list(columns.names)}")
    return steps.Rows(columns, tuple(convert_untyped_value(row, columns) for row in rows))
