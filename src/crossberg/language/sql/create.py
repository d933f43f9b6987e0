"""Translate the statements that create and drop tables and views."""

from dataclasses import dataclass, field, replace

from crossberg.language.sql.columns import (
    read_column_definition,
    read_partition_field,
    read_sort_field,
    read_sort_order,
    requires_version_3,
    resolve_partition_field,
    resolve_sort_order,
    skip_constraint_options,
)
from crossberg.language.sql.mapper import StatementMapper
from crossberg.language.sql.names import Relation
from crossberg.language.sql.properties import TableSettings, map_table_location, read_property
from crossberg.language.sql.queries import map_query
from crossberg.plan import steps
from crossberg.plan.layout import ALL_FORMATS, PartitionField
from crossberg.plan.sources import Source
from crossberg.plan.template import NameSlot, Placeholder, TableSlot, Template
from crossberg.plan.types import Field, Struct

_ICEBERG_HANDLERS = frozenset({"iceberg", "org.apache.iceberg.mr.hive.hiveicebergstoragehandler"})
_ICEBERG_SERDE = "org.apache.iceberg.mr.hive.hiveicebergserde"
_QUERY_STARTS = ("SELECT", "WITH", "VALUES", "TABLE", "FROM")
_DELIMITERS = (
    *("FIELDS TERMINATED BY", "COLLECTION ITEMS TERMINATED BY", "MAP KEYS TERMINATED BY", "LINES TERMINATED BY"),
    *("ESCAPED BY", "NULL DEFINED AS"),
)


@dataclass
class _TableDefinition:
    settings: TableSettings = field(default_factory=TableSettings)
    fields: list[Field] = field(default_factory=list)
    column_names: list[str] = field(default_factory=list)  # of CREATE TABLE AS SELECT
    provider: str = ""  # "iceberg", a file format, or empty
    is_stored_as: bool = False  # it has Hive's clauses for a file format
    is_like: bool = False
    query: Template | None = None


def _read_new_name(mapper: StatementMapper, may_exist: bool, is_temporary: bool = False) -> tuple[Relation, bool]:
    """Read and map the name after CREATE. Return its relation, and whether that exists already."""
    start, name = mapper.index, mapper.read_path()
    if mapper.is_at("(") and name[-1].lower() == "identifier" and mapper.peek_token(1).kind == "string":
        raise mapper.create_error("IDENTIFIER() could reach any table", start)
    if any("/" in part for part in name):
        raise mapper.create_error(f"{'.'.join(name)} is a path, and not the name of a table", start)
    existing = mapper.find_relation(name, is_schema_exact=True)
    if existing and bool(existing.temporary_engine) != is_temporary:
        existing = None
    if existing and not may_exist:
        raise mapper.create_error(f"{existing} already exists", start)
    relation = existing or mapper.builder.names.add_relation(name, mapper.engine, is_temporary)
    mapper.replace_tokens(start, TableSlot(Source(relation.key)))
    return relation, existing is not None


def translate_create_table(mapper: StatementMapper) -> None:
    is_replace = "REPLACE" in (token.keyword for token in mapper.tokens[: mapper.index])
    is_conditional, name_start = bool(mapper.accept("IF NOT EXISTS")), mapper.index
    relation, exists = _read_new_name(mapper, is_replace or is_conditional)
    name_end, key, definition = mapper.index, relation.key, _TableDefinition()
    if mapper.is_at("(") and mapper.peek_keyword(1) not in _QUERY_STARTS:
        mapper.read_bracketed_list(lambda: _read_table_element(mapper, definition))
    while not mapper.is_at_end:
        _read_table_clause(mapper, key, definition)
    if not (definition.fields or definition.query or definition.is_like):
        raise mapper.create_error("a table without columns would take them from a real table or its files", name_start)
    is_plain = _is_plain_table(mapper, relation, definition)
    if is_plain and mapper.engine == "spark":
        parts = "spark_catalog.", Placeholder("namespace"), ".", NameSlot(key)
        mapper.replace_tokens(name_start, *parts, end=name_end)
    if is_plain and (definition.query or definition.is_like or not mapper.is_exact):
        raise mapper.create_error("a table that is not an Iceberg table needs a plain list of columns", name_start)
    text = mapper.create_template()
    if exists and not is_replace:
        mapper.builder.add_write(mapper.statement, key, steps.Spelled(steps.Combined(()), text))
        return
    definition.settings.is_located &= not exists
    action = _create_table_action(mapper, definition, text, is_replace, is_plain)
    mapper.builder.add_write(mapper.statement, key, action, writes_rows=definition.query is not None)


def _is_plain_table(mapper: StatementMapper, relation: Relation, definition: _TableDefinition) -> bool:
    """Return whether the statement creates a Hive table. Spark's Iceberg catalog creates only Iceberg tables."""
    if definition.provider == "iceberg" or not mapper.is_hive_family:
        return False
    is_in_session_catalog = relation.catalogs.get("spark", "spark_catalog") == "spark_catalog"
    return mapper.engine == "hive" or (is_in_session_catalog and bool(definition.provider or definition.is_stored_as))


def _create_table_action(
    mapper: StatementMapper, definition: _TableDefinition, text: Template, is_replace: bool, is_plain: bool
) -> steps.Action:
    settings, schema = definition.settings, Struct(tuple(definition.fields))
    create = steps.Create(
        schema,
        settings.format,
        steps.Create.version if is_plain else settings.version,  # a Hive table gets this version when it is migrated
        settings.spec or (),
        settings.order or (),
        () if is_plain else tuple(settings.properties.items()),
        settings.comment,
        settings.is_located,
        is_replace,
        plain=is_plain,
    )
    if definition.is_like or (definition.query and definition.fields):
        return steps.Opaque(text, keeps_rows=False)
    if definition.query:
        column_names = tuple(definition.column_names)
        return steps.CreateAs(text, definition.query, column_names, create if mapper.is_exact else None)
    if not mapper.is_exact or (settings.version != 3 and requires_version_3(schema.fields)):
        return steps.Opaque(text, keeps_rows=False)
    spec = tuple(resolve_partition_field(schema, partition_field) for partition_field in create.spec)
    return steps.Spelled(replace(create, spec=spec, order=resolve_sort_order(schema, create.order)), text)


def _read_table_element(mapper: StatementMapper, definition: _TableDefinition) -> None:
    if mapper.is_at("LIKE") and mapper.is_at_name(1):
        _read_like_clause(mapper, definition)
    elif mapper.is_at("PRIMARY KEY") or (mapper.is_at("CONSTRAINT") and mapper.peek_keyword(2) == "PRIMARY"):
        if mapper.accept("CONSTRAINT"):
            mapper.read_name()
        mapper.expect("PRIMARY KEY")
        mapper.read_bracketed_list(mapper.read_name)
        skip_constraint_options(mapper)
        mapper.is_exact = False
    elif mapper.peek_keyword(1) in {",", ")"}:
        definition.column_names.append(mapper.read_name())
    else:
        column = read_column_definition(mapper)
        mapper.is_exact &= not column.parent and not column.has_position
        definition.fields.append(column.field)


def _read_like_clause(mapper: StatementMapper, definition: _TableDefinition) -> None:
    mapper.expect("LIKE")
    source = mapper.read_table()
    mapper.accept("INCLUDING PROPERTIES", "EXCLUDING PROPERTIES")
    definition.is_like = True
    if mapper.get_table(source).is_iceberg:
        definition.provider = definition.provider or "iceberg"


def _read_table_clause(mapper: StatementMapper, key: str, definition: _TableDefinition) -> None:
    settings = definition.settings
    if mapper.is_at("LIKE"):
        _read_like_clause(mapper, definition)
    elif mapper.accept("USING", "STORED BY"):
        _read_provider(mapper, definition)
    elif mapper.accept("STORED AS"):
        format_name = mapper.expect(*map(str.upper, ALL_FORMATS), "TEXTFILE").lower()
        settings.format, definition.is_stored_as = (
            format_name if format_name in ALL_FORMATS else steps.DEFAULT_FORMAT,
            True,
        )
    elif mapper.accept("ROW FORMAT DELIMITED"):
        definition.is_stored_as = True
        while mapper.accept(*_DELIMITERS):
            mapper.read_token()
    elif mapper.accept("ROW FORMAT SERDE"):
        if mapper.read_string().lower() != _ICEBERG_SERDE:
            raise mapper.create_error(
                "a SerDe other than Iceberg's could reach data outside the scenario", mapper.index - 1
            )
    elif mapper.accept("PARTITIONED BY SPEC", "PARTITIONED BY"):
        settings.spec = tuple(mapper.read_bracketed_list(lambda: _read_partition_element(mapper, definition)))
    elif mapper.accept("CLUSTERED BY"):
        _read_bucket_clause(mapper)
    elif mapper.accept("WRITE LOCALLY ORDERED BY", "WRITE ORDERED BY"):
        settings.order = read_sort_order(mapper)
    elif mapper.accept("COMMENT"):
        settings.comment = mapper.read_string() or None
    elif mapper.accept("LOCATION"):
        map_table_location(mapper, key)
        settings.is_located = True
    elif mapper.accept("TBLPROPERTIES") or (not mapper.is_hive_family and mapper.accept("WITH")):
        mapper.read_bracketed_list(lambda: read_property(mapper, key, settings))
    elif mapper.accept("OPTIONS", "WITH SERDEPROPERTIES"):
        options = TableSettings()
        mapper.read_bracketed_list(lambda: read_property(mapper, key, options))
    elif mapper.accept("AS") or mapper.is_at("SELECT", "WITH", "("):
        definition.query = map_query(mapper)
        _read_data_clause(mapper, definition)
    else:
        raise mapper.create_syntax_error("a clause of CREATE TABLE")


def _read_provider(mapper: StatementMapper, definition: _TableDefinition) -> None:
    written = mapper.read_string() if mapper.peek_token().kind == "string" else ".".join(mapper.read_path())
    if written.lower() in _ICEBERG_HANDLERS:
        definition.provider = "iceberg"
    elif written.lower() in ALL_FORMATS:
        definition.provider = definition.settings.format = written.lower()
    else:
        raise mapper.create_error(f"a table of type {written} could reach data outside the scenario", mapper.index - 1)


def _read_partition_element(mapper: StatementMapper, definition: _TableDefinition) -> PartitionField:
    """Read a partition field, or in Hive's style, a further column that is partitioned by identity."""
    if not mapper.is_at_name(1):
        return read_partition_field(mapper)
    definition.fields.append(column := read_column_definition(mapper).field)
    return PartitionField("identity", ((column.name,),))


def _read_bucket_clause(mapper: StatementMapper) -> None:
    mapper.read_bracketed_list(mapper.read_name)
    if mapper.accept("SORTED BY"):
        mapper.read_bracketed_list(lambda: read_sort_field(mapper))
    mapper.expect("INTO")
    mapper.read_integer()
    mapper.expect("BUCKETS")
    mapper.is_exact = False


def _read_data_clause(mapper: StatementMapper, definition: _TableDefinition) -> None:
    """Separate Trino's `WITH [NO] DATA` from the query, which has been read with it."""
    assert definition.query
    keywords = [token.keyword for token in mapper.tokens[-3:]]
    if keywords == ["WITH", "NO", "DATA"]:
        definition.is_like = True
    elif keywords[1:] == ["WITH", "DATA"]:
        *parts, last = definition.query.parts
        assert isinstance(last, str)
        definition.query = Template((*parts, last[: mapper.tokens[-2].start - len(mapper.text)]))


def translate_create_view(mapper: StatementMapper) -> None:
    keywords = {token.keyword for token in mapper.tokens[: mapper.index]}
    is_temporary, is_conditional = bool(keywords & {"TEMP", "TEMPORARY"}), bool(mapper.accept("IF NOT EXISTS"))
    name_start = mapper.index
    mapper.read_path()

    def read_column() -> str:
        name = mapper.read_name()
        if mapper.accept("COMMENT"):
            mapper.read_string()
        return name

    column_names = tuple(mapper.read_bracketed_list(read_column)) if mapper.is_at("(") else ()
    while clause := mapper.accept("COMMENT", "TBLPROPERTIES", "WITH", "SECURITY DEFINER", "SECURITY INVOKER"):
        if clause == "COMMENT":
            mapper.read_string()
        elif clause == "WITH" and mapper.accept("SCHEMA"):
            mapper.expect("BINDING", "COMPENSATION")  # a view that evolves with its tables is not modelled
        elif clause in {"TBLPROPERTIES", "WITH"}:
            mapper.read_bracketed_list(lambda: read_property(mapper, "view", TableSettings()))
    mapper.expect("AS")
    query = map_query(mapper)  # before the view exists, since it may shadow a table that it reads
    mapper.index = name_start
    relation, exists = _read_new_name(mapper, "REPLACE" in keywords or is_conditional, is_temporary)
    if exists and not mapper.get_table(relation).view_definition:
        raise mapper.create_error(f"{relation} is a table, and not a view", name_start)
    text = mapper.create_template()
    action = steps.DefineView(text, query, column_names, is_temporary)
    mapper.builder.add_view(
        mapper.statement, relation.key, steps.SessionCommand(text) if exists and is_conditional else action
    )


def translate_drop(mapper: StatementMapper) -> None:
    is_conditional, start = bool(mapper.accept("IF EXISTS")), mapper.index
    name = mapper.read_path()
    mapper.accept("PURGE")
    mapper.expect_end()
    if is_conditional and not mapper.find_relation(name):
        return  # not sent, since the name is not one of the scenario's
    mapper.index = start
    relation = mapper.read_table()
    is_key_reusable = mapper.get_table(relation).name == relation.key
    mapper.builder.add_write(mapper.statement, relation.key, steps.Spelled(steps.DropTable(), mapper.create_template()))
    mapper.builder.names.remove_relation(relation, is_key_reusable)
    mapper.builder.forget_history(relation.key)
