"""Translate text that is sent without analysis: Python, and SQL that a scenario's author wrote.

Its names and paths are replaced by pattern, which cannot confine it. So it runs only on a launched stack.
"""

import re
from decimal import Decimal

from crossberg.language.sql.repros.recognizer import TABLE_NAME
from crossberg.language.sql.repros.values import convert_untyped_value
from crossberg.model.state import CatalogState
from crossberg.plan import steps
from crossberg.plan.reads import Query, Source
from crossberg.plan.repro_format import (
    DIRECTORY,
    NAMESPACE,
    SNAPSHOT_EPOCH_SECONDS,
    SNAPSHOT_ID_BASE,
    TABLE_PREFIX,
    LabelOptions,
)
from crossberg.plan.steps import MAIN_TABLE, Action
from crossberg.plan.template import parse_template
from crossberg.plan.types import (
    BOOLEAN,
    LONG,
    STRING,
    Field,
    InvalidPlanError,
    Primitive,
    Row,
    Struct,
    Type,
    walk_addressable_fields,
)

_LITERAL_TYPES: dict[type, Type] = {
    **{bool: BOOLEAN, int: LONG, str: STRING, bytes: Primitive("binary")},
    **dict.fromkeys((float, Decimal), Primitive("double")),
}


def create_verbatim_action(text: str, options: LabelOptions, state: CatalogState) -> tuple[str, Action]:
    """Return the table key and the action of a statement that is not a query."""
    key = _find_table_key(options.changes or text, state)
    text = _insert_placeholders(text, key, state)
    if options.changes or options.must_fail:
        template = parse_template(text, {key, *state.tables, *state.dropped})
        return key, steps.Opaque(template, keeps_rows=False, interface=options.interface)
    return key, steps.Raw(text, options.interface)


def create_verbatim_query(text: str, options: LabelOptions, rows: tuple[Row, ...], state: CatalogState) -> Query:
    """Type `rows` by a schema of the table, by the columns that `text` names, or else by their literals."""
    key = _find_table_key(text, state)
    table = state.tables.get(key)
    schemas = [table.schema, *(commit.schema for commit in reversed([*table.commits.values()]))] if table else []
    fields = [f for path, f in walk_addressable_fields(table.schema) if repr(".".join(path)) in text] if table else []
    projections = [tuple(fields), *((Field("count", LONG), field, field) for field in fields)]
    for columns in (*schemas, *map(Struct, filter(None, projections)), _infer_columns(rows)):
        try:
            typed_rows = tuple(convert_untyped_value(row, columns) for row in rows)
        except InvalidPlanError, ValueError:
            continue
        text = _insert_placeholders(text, key, state)
        return Query(Source(key), "verbatim", text, options.interface, columns, typed_rows, options.among)
    raise InvalidPlanError("the expected rows must have the table's columns, or only numbers, strings and booleans")


def _infer_columns(rows: tuple[Row, ...]) -> Struct:
    samples = (next((value for value in column if value is not None), "") for column in zip(*rows, strict=True))
    return Struct(tuple(Field(f"c{n}", _LITERAL_TYPES.get(type(v), STRING)) for n, v in enumerate(samples, 1)))


def _find_table_key(text: str, state: CatalogState) -> str:
    name = next(iter(TABLE_NAME.findall(text)), MAIN_TABLE).removesuffix("_elsewhere")
    return next((key for key, table in state.tables.items() if table.name == name), name)


def _insert_placeholders(text: str, key: str, state: CatalogState) -> str:
    """Replace the repro's names, paths and snapshots with the placeholders of `t.sql`."""
    names = {key: key} | {table.name: k for k, table in (*state.dropped.items(), *state.tables.items())}
    replacements = {"thrift://localhost:9083": "{metastore}", DIRECTORY: "{folder}"}
    for name, table_key in names.items():
        replacements[f"{TABLE_PREFIX}_{name}"] = f"{{{table_key}.name}}"
        replacements[f"{TABLE_PREFIX}_{name}_elsewhere"] = f"{{{table_key}.name}}_elsewhere"
        if table_key in state.tables and not state.tables[table_key].located:
            replacements[f"{DIRECTORY}/{TABLE_PREFIX}_{name}"] = f"{{{table_key}.location}}"
    for number in range(1, state.commit_count + 1):
        replacements[str(SNAPSHOT_ID_BASE + number)] = f"{{s{number}.id}}"
        replacements[str((SNAPSHOT_EPOCH_SECONDS + number) * 1000)] = f"{{s{number}.millis}}"
    text = re.sub(rf"\b{NAMESPACE}\b(?=\.{TABLE_PREFIX}_|', '{TABLE_PREFIX}_)", "{namespace}", text)
    pattern = "|".join(map(re.escape, sorted(replacements, key=len, reverse=True)))
    return re.sub(rf"(?<!\w)(?:{pattern})\b", lambda match: replacements[match[0]], text)
