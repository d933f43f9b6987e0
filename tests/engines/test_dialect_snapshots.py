"""Compare what each dialect renders with its file in snapshots/.

After an intended change, regenerate the files and review the diff:

    UPDATE_SNAPSHOTS=1 pytest tests/engines/test_dialect_snapshots.py
"""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import get_args

import pytest

from crossberg.components import registry
from crossberg.components.backends import HIVE_METASTORE, CatalogConfig
from crossberg.components.instance import Endpoint, Instance
from crossberg.engines.scene import Scene, Unaskable
from crossberg.judge.stored import CatalogEntry, Snapshot
from crossberg.model.answers import compute_expected_result
from crossberg.model.replay import replay_plan
from crossberg.plan import reads, steps
from crossberg.plan.parser import parse_columns, parse_order, parse_spec, parse_type
from crossberg.plan.predicates import Condition, Operator
from crossberg.plan.reads import Point, Source
from crossberg.plan.template import TableSlot, Template, parse_template
from crossberg.plan.types import INT, LONG, STRING, Field
from crossberg.plan.values import coerce_value

SNAPSHOT_DIRECTORY = Path(__file__).parent / "snapshots"
# (version, catalog) pairs. A snapshot has every case for the first pair. For each other pair, it has the cases that
# differ from the most similar earlier pair.
CONFIGURATIONS = {
    "spark": [(version, "hive") for version in ("4.1.4", "4.0.2", "3.5.7", "3.4.4")],
    "hive": [
        *(("3.1.3", catalog) for catalog in ("hive", "rest", "hadoop")),
        *((version, "hive") for version in ("4.0.1", "4.1.0", "4.2.1", "2.3.10")),
        ("4.0.1", "rest"),
    ],
    "presto": [(f"0.{minor}", "hive") for minor in range(287, 301)],
    "trino": [(str(version), "hive") for version in (476, 483, 484, 470, 469, 426)],
    "duckdb": [("1.5.0", "rest"), ("1.5.0", "hive")],
    "pyiceberg": [("0.12.0", "hive"), ("0.12.0", "hadoop")],
}
UNRENDERED_ACTIONS = {steps.Check, steps.Mark, steps.Parallel, steps.Prove, steps.EqualityDelete, steps.PlantOrphan}
UNRENDERED_ACTIONS |= {steps.Combined, steps.Deferred}

DOUBLE = parse_type("double")
SCHEMA = parse_columns("id int, note string, price double")
NESTED = parse_columns("id int, s struct<a: int, b: binary>, l list<int>, m map<int, struct<a: int>>, u uuid")
ROWS = steps.Rows(SCHEMA, ((1, "a", 0.5), (2, None, None)))
ID_IS_1, NOTE_IS_A = Condition(("id",), INT, "=", (1,)), Condition(("note",), STRING, "=", ("a",))
SNAPSHOT, TAG, BRANCH = Point("snapshot", "first"), Point("tag", "v1"), Point("branch", "dev")
CREATE = steps.Create(SCHEMA, spec=parse_spec("note"))
(BUCKET,) = parse_spec("bucket(4, id)")
PROPERTIES = (
    ("commit.retry.num-retries", "9"),
    ("write.delete.mode", "merge-on-read"),
    ("write.parquet.compression-codec", "uncompressed"),
    ("write.parquet.bloom-filter-enabled.column.id", "true"),
    ("write.orc.bloom.filter.columns", "id,note"),
)
TYPED_PROPERTIES = (("gc.enabled", "false"), ("write.metadata.previous-versions-max", "5"))
PLACEHOLDERS = "{t} {t.name} {t.location} {namespace} {catalog} {folder} {first.id} {first.millis} {unknown}"
CATALOG_STATE = replay_plan(
    steps.Plan(
        (
            *map(steps.Step, (CREATE, steps.Insert(ROWS), steps.Mark("first"))),
            *map(steps.Step, (steps.CreateRef(TAG), steps.CreateRef(BRANCH))),
            steps.Step(steps.Create(NESTED), "nested"),
            steps.Step(steps.Create(parse_columns("id int, v variant, g geometry"), version=3), "v3"),
            steps.Step(steps.Create(SCHEMA, plain=True), "plain"),
            steps.Step(steps.CreateView("t"), "view"),
        )
    )
)
STORED_SNAPSHOTS = {1000: Snapshot(1000, None, 0, "append"), 1001: Snapshot(1001, 1000, 1_700_000_000_123, "append")}
SCENE = Scene(
    CATALOG_STATE,
    "ns",
    "x",
    "file:/ns",
    {
        key: CatalogEntry(f"file:/ns/{key}", f"file:/ns/{key}/metadata/1.json", snapshots=STORED_SNAPSHOTS)
        for key in ("t", "nested", "v3")
    },
    {1: STORED_SNAPSHOTS[1001]},
)

SELECT = parse_template("SELECT {t.name}.id FROM {t} WHERE note <> '{unknown}'", ["t"])
CREATE_PREFIX = ("CREATE TABLE ", TableSlot(Source("new")), " AS ")
HISTORY_QUERY = Template(
    (
        *("SELECT '{t}' FROM ", TableSlot(Source("t", SNAPSHOT))),
        *(", ", TableSlot(Source("t", TAG), " AS WRITTEN 'v1'")),
        *(", ", TableSlot(Source("t"), metadata_table="files")),
    )
)

# Actions by table key, then by case name.
ACTIONS = {
    "new": {
        "create": steps.Create(SCHEMA),
        "create with nested types": steps.Create(NESTED, "orc", 1),
        "create with constraints": steps.Create(
            replace(SCHEMA, fields=(Field("id", INT, True, "key"), Field("Odd name", STRING, default="x"))), version=3
        ),
        "create with identity partition": CREATE,
        "create with last column as partition": steps.Create(SCHEMA, spec=parse_spec("price")),
        "create with transforms": steps.Create(
            parse_columns("id int, a date, b date, c date, D timestamp"),
            spec=parse_spec("bucket(4, id), truncate(2, id), year(a), month(b), day(c), hour(D)"),
        ),
        "create with multi-column transform": steps.Create(SCHEMA, spec=parse_spec("bucket(4, id, note)")),
        "create with sort order": steps.Create(SCHEMA, order=parse_order("id, note desc")),
        "create with options": steps.Create(SCHEMA, properties=PROPERTIES, comment="it's", located=True),
        "create with typed properties": steps.Create(SCHEMA, properties=TYPED_PROPERTIES),
        "create or replace": steps.Create(SCHEMA, replace=True),
        "create as select": replace(CREATE, select_from="t"),
        "create plain table": steps.Create(SCHEMA, plain=True),
        "create view": steps.CreateView("t"),
        "register": steps.Register("t"),
        "create as, custom": steps.CreateAs(Template((*CREATE_PREFIX, *SELECT.parts)), SELECT),
        "temporary view": steps.DefineView(
            Template(("CREATE TEMPORARY VIEW ", TableSlot(Source("new")), " AS ", *SELECT.parts)), SELECT, (), True
        ),
    },
    "t": {
        "create existing table": CREATE,
        "rename table": steps.RenameTable("renamed"),
        "drop table": steps.DropTable(),
        "set properties": steps.SetProperties(PROPERTIES),
        "set format": steps.SetFormat("avro"),
        "upgrade": steps.Upgrade(3),
        "set sort order": steps.SetOrder(parse_order("id, note desc")),
        "clear sort order": steps.SetOrder(()),
        "add partition field": steps.ChangeSpec(add=BUCKET),
        "drop partition field": steps.ChangeSpec(drop=CREATE.spec[0]),
        "replace partition field": steps.ChangeSpec(CREATE.spec[0], BUCKET),
        "add column": steps.AddColumn((), Field("extra", LONG)),
        "add column with constraints": steps.AddColumn((), Field("extra", LONG, True, "doc", 7)),
        "drop column": steps.DropColumn(("price",)),
        "rename column": steps.RenameColumn(("price",), "cost"),
        "move column first": steps.MoveColumn(("price",), None),
        "move column after": steps.MoveColumn(("price",), "id"),
        "widen": steps.Widen(("id",), LONG),
        "make optional": steps.MakeOptional(("id",)),
        "comment on column": steps.CommentColumn(("id",), "it's"),
        "insert": steps.Insert(ROWS),
        "insert with column list": steps.Insert(steps.Rows(parse_columns("id int"), ((1,),)), named=True),
        "insert into branch": steps.Insert(ROWS, branch="dev"),
        "insert from table": steps.InsertFrom("t", (ID_IS_1,)),
        "overwrite": steps.Overwrite(ROWS),
        "overwrite static partition": steps.Overwrite(ROWS, (NOTE_IS_A,)),
        "overwrite dynamic partitions": steps.Overwrite(ROWS, dynamic=True),
        "delete": steps.Delete((ID_IS_1, NOTE_IS_A)),
        "delete from branch": steps.Delete((), "dev"),
        "truncate": steps.Truncate(),
        "update": steps.Update(steps.Rows(parse_columns("price double"), ((1.5,),)), (ID_IS_1,)),
        "merge with update": steps.Merge(ROWS),
        "merge with delete": steps.Merge(ROWS, "delete"),
        "create tag": steps.CreateRef(TAG),
        "create branch": steps.CreateRef(BRANCH),
        "create branch at snapshot": steps.CreateRef(BRANCH, SNAPSHOT),
        "drop tag": steps.DropRef(TAG),
        "drop branch": steps.DropRef(BRANCH),
        "roll back to snapshot": steps.Rollback(SNAPSHOT),
        "roll back to time": steps.Rollback(SNAPSHOT.time),
        "fast-forward": steps.FastForward("dev"),
        **{task: steps.Maintain(task) for task in get_args(steps.Task) if task != "migrate"},
        "raw SQL": steps.Raw(PLACEHOLDERS),
        "raw Python": steps.Raw("connect('{metastore}')", "python"),
        "spelled": steps.Spelled(steps.Truncate(), "DELETE FROM {t}"),
        "reference write": steps.ReferenceWrite(parse_template("DELETE FROM {t} WHERE id % 2 = 0", ["t"]), "delete"),
        "opaque": steps.Opaque(parse_template("CALL {catalog}.system.run('{namespace}.{t.name}')", ["t"])),
        "session command": steps.SessionCommand(Template(("SET x = 1",))),
    },
    "nested": {
        "insert nested values": steps.Insert(
            steps.Rows(NESTED, ((1, (1, b"a"), (1, None), ((1, (2,)),), None), (2, None, None, None, None)))
        ),
        "add struct field": steps.AddColumn(("s",), Field("c", INT)),
        "add field in map": steps.AddColumn(("m", "value"), Field("c", INT)),
        "drop struct field": steps.DropColumn(("s", "b")),
        "rename struct field": steps.RenameColumn(("s", "b"), "c"),
        "move struct field": steps.MoveColumn(("s", "b"), None),
        "widen list element": steps.Widen(("l", "element"), LONG),
    },
    "v3": {"set default": steps.SetDefault(("id",), 7), "drop default": steps.SetDefault(("id",), None)},
    "plain": {"migrate": steps.Maintain("migrate")},
}

TABLE = Source("t")
OPERANDS = {"IN": ("a", "b"), "NOT IN": ("a", "b"), "IS NULL": (), "IS NOT NULL": ()}
READS = {
    **{f"scan {key}": reads.Select(Source(key)) for key in CATALOG_STATE.tables},
    **{f"scan at {point}": reads.Select(Source("t", point)) for point in (SNAPSHOT, SNAPSHOT.time, TAG, BRANCH)},
    "select columns": reads.Select(TABLE, (("note",), ("id",))),
    "select struct field": reads.Select(Source("nested"), (("s", "a"),)),
    **{
        f"filter {operator}": reads.Select(
            TABLE, (("id",),), (Condition(("note",), STRING, operator, OPERANDS.get(operator, ("a",))),)
        )
        for operator in get_args(Operator.__value__)
    },
    "filter on NaN": reads.Select(TABLE, (("id",),), (Condition(("price",), DOUBLE, "=", (float("nan"),)),)),
    "row count": reads.Aggregate(TABLE),
    "aggregate": reads.Aggregate(TABLE, (("id",),)),
    "aggregate struct field and UUID": reads.Aggregate(Source("nested"), (("s", "a"), ("u",))),
    "join": reads.Join(TABLE, Source("nested"), ("id",)),
    **{f"metadata table {name}": reads.Metadata(TABLE, name) for name in get_args(reads.MetadataTable)},
    "unpartitioned metadata table partitions": reads.Metadata(Source("nested"), "partitions"),
    "lineage": reads.Lineage(Source("v3"), ()),
    "query": reads.Query(TABLE, "query", "SELECT * FROM {t}"),
    "reference query": reads.ReferenceQuery(TABLE, "query", SELECT),
    "reference query on history": reads.ReferenceQuery(TABLE, "query", HISTORY_QUERY),
}
REFERENCES = {
    "filter": reads.LiteralFilter(Condition(("price",), DOUBLE, "<", (0.0,)), (-0.0, float("nan"), None)),
    "extremes": reads.LiteralExtremes(DOUBLE, ((0.0, -0.0), (-0.0, 0.0))),
}
TIMESTAMP = "1969-12-31 23:59:59.000001"
LITERALS = {
    "boolean": [True],
    "int": [-1, -(2**31)],
    "long": [1, -(2**63)],
    "float": [0.5, float("nan")],
    "double": [-0.0, float("-inf")],
    "decimal(9,2)": ["-0.05"],
    "date": ["0001-01-01"],
    "time": ["12:30:00", "00:00:00.000001"],
    "timestamp": [TIMESTAMP],
    "timestamptz": [f"{TIMESTAMP}+00:00"],
    "timestamp_ns": [f"{TIMESTAMP}001"],
    "timestamptz_ns": [f"{TIMESTAMP}001+00:00"],
    "string": ["", "it's; \\ ${x} é", "a\n\\\0"],
    "uuid": ["f79c3e09-677c-4bbd-a479-3f349cb785e7"],
    "fixed(2)": [b"\0\xff"],
    "binary": [b"", b"\xff"],
    "variant": ['{"a":1}'],
    "geometry": [bytes.fromhex("0101000000" + "00" * 16)],
    "unknown": [],
    "struct<a: int, `b c`: timestamptz>": [(1, None)],
    "list<fixed(2)>": [[], [b"ab", None]],
    "map<string, binary>": [{}, {"k": b"v"}],
}


def create_dialect(engine, version, catalog):
    config = CatalogConfig(catalog, "file", "file:/", {"uri": "thrift://catalog", HIVE_METASTORE: "thrift://metastore"})
    endpoint = Endpoint(Instance(engine, engine, {engine: version}), "127.0.0.1", 0, "iceberg", config)
    return registry.import_component_module(engine, "dialect").DIALECT(endpoint)


def format_command(command):
    return command.text if command.interface == "sql" else f"[{command.interface}] {command.text}"


def get_columns(read):
    if isinstance(read, reads.ReferenceQuery):
        return SCHEMA
    return compute_expected_result(read, CATALOG_STATE, {1: 1001}).columns


def render_action(dialect, action, key):
    yield from map(format_command, dialect.commands(action, key, SCENE))
    if workaround := dialect.get_workaround(action, key, SCENE):
        yield f"[workaround{' for readers' * workaround.for_readers}] {workaround.note}"


def render_read(dialect, read, scene=SCENE):
    yield format_command(dialect.read(read, get_columns(read), scene))
    is_scan = read == reads.Select(read.source)
    if is_scan and (describe := dialect.render_describe(read.source, get_columns(read), scene)):
        yield f"[schema] {describe}"


def render_table_workaround(dialect):
    if workaround := dialect.detour("t", SCENE):
        yield from (f"[workaround] {workaround.note}", workaround.text)
        scene = replace(SCENE, aliases={"t": workaround.alias})
        for name in ("scan t", f"scan at {SNAPSHOT}", f"scan at {SNAPSHOT.time}", "metadata table files"):
            yield from render_read(dialect, READS[name], scene)


def render_batches(dialect):
    probes = [READS[name] for name in ("filter =", "select columns", "row count", "aggregate")]
    for batch in dialect.batches([(read, get_columns(read)) for read in probes], SCENE):
        yield f"[probes {batch.members}] {batch.text}"


def render_type(dialect, type_, values):
    yield f"[name] {dialect.type_name(type_)}"
    yield f"[projection] {dialect.lossless('c', type_)}"
    for value in values:
        yield dialect.literal(coerce_value(value, type_), type_)


def collect_lines(render):
    lines = []
    try:
        for line in render():
            lines.append(line)
    except Unaskable:
        lines.append("[not sent]")
    return "\n".join(lines) or "[none]"


def render_cases(dialect):
    cases = {
        **{
            f"step: {name}": partial(render_action, dialect, action, key)
            for key, actions in ACTIONS.items()
            for name, action in actions.items()
        },
        **{f"read: {name}": partial(render_read, dialect, read) for name, read in READS.items()},
        "read: cached": partial(render_read, dialect, READS["scan t"], replace(SCENE, cached=True)),
        "read: user's table": partial(render_read, dialect, READS["scan t"], replace(SCENE, foreign=True)),
        "table workaround": partial(render_table_workaround, dialect),
        "batches": partial(render_batches, dialect),
        **{f"reference: {name}": lambda r=reference: [dialect.reference(r)] for name, reference in REFERENCES.items()},
        **{f"type: {text}": partial(render_type, dialect, parse_type(text), v) for text, v in LITERALS.items()},
        "literal table": lambda: [dialect.render_literal_table(ROWS)],
        "empty literal table": lambda: [dialect.render_literal_table(steps.Rows(NESTED, ()))],
        "session time zone": lambda: [dialect.render_set_zone("Asia/Tokyo")],
    }
    return {name: collect_lines(render) for name, render in cases.items()}


def render_snapshot(engine):
    sections, rendered = [], {}
    for version, catalog in CONFIGURATIONS[engine]:
        cases = render_cases(create_dialect(engine, version, catalog))
        # Of the closest pairs, `min` takes the last.
        base = min(reversed(rendered), key=lambda pair: len(cases.items() - rendered[pair].items()), default=None)
        comparison = f": cases that differ from {base[0]}, {base[1]} catalog" if base else ""
        sections.append(f"# {engine} {version}, {catalog} catalog{comparison}")
        sections += [f"## {name}\n{text}" for name, text in cases.items() if not base or text != rendered[base][name]]
        rendered[version, catalog] = cases
    return "\n\n".join(sections) + "\n"


def list_classes(union):
    members = get_args(getattr(union, "__value__", union))
    return {class_ for member in members for class_ in list_classes(member)} or {union}


@pytest.mark.parametrize("engine", CONFIGURATIONS)
def test_dialect_matches_snapshot(engine):
    path, actual = SNAPSHOT_DIRECTORY / f"{engine}.txt", render_snapshot(engine)
    if os.environ.get("UPDATE_SNAPSHOTS") == "1":
        path.write_text(actual, encoding="utf-8")
    assert actual.split("\n\n") == path.read_text(encoding="utf-8").split("\n\n")


def test_every_action_class_has_a_case():
    covered = {type(action) for actions in ACTIONS.values() for action in actions.values()}
    assert covered == list_classes(steps.Action) - UNRENDERED_ACTIONS


def test_every_read_and_reference_class_has_a_case():
    assert set(map(type, READS.values())) == list_classes(reads.Read)
    assert set(map(type, REFERENCES.values())) == list_classes(reads.Reference)
