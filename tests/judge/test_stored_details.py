"""The judgement of each detail of a stored table, and the stability of its signature."""

from dataclasses import replace

import pytest

from crossberg.judge import reads, writes
from crossberg.judge.observations import Answer, Failed
from crossberg.judge.signatures import compute_digest, create_error_signature
from crossberg.judge.stored import CatalogEntry, DataFile, InspectedTable, Snapshot, Statistics
from crossberg.judge.verdicts import PASS, Judgement, RowDifference
from crossberg.model.answers import ExpectedResult, evaluate_read
from crossberg.model.state import MAIN, Commit, TableState
from crossberg.plan.parser import parse_columns, parse_order, parse_spec
from crossberg.plan.predicates import Condition
from crossberg.plan.reads import Aggregate, LiteralExtremes, Point, Select, Source
from crossberg.plan.steps import Prove
from crossberg.plan.types import INT, Struct

NAN = float("nan")
SCHEMA = parse_columns("id int, d double, s struct<a: int>")
DOUBLE = SCHEMA.fields[1].type
TABLE = TableState("t", SCHEMA)
CATALOG_ENTRY = CatalogEntry("/w/t", "/w/t/1.json")


def create_inspected_table(*files, rows=(), **changes):
    return replace(InspectedTable(CATALOG_ENTRY, 2, SCHEMA, (), (), {}, files, rows), **changes)


def create_data_file(rows, statistics=(), spec="", partition=(), added_by=1, format_="parquet"):
    return DataFile(format_, added_by, parse_spec(spec), partition, len(rows), dict(statistics), tuple(rows))


def create_commit(number, *operations, **changes):
    return replace(Commit(number, number - 1 or None, SCHEMA, (), frozenset(operations), "parquet", (), ()), **changes)


def create_signature(text):
    return f"{create_error_signature(text)} #{compute_digest([text])}"


def replace_first_column(**changes):
    return Struct((replace(SCHEMA.fields[0], **changes), *SCHEMA.fields[1:]))


@pytest.mark.parametrize(
    ("schema", "unexpected"),
    [
        (replace_first_column(name="ID"), ()),
        (replace_first_column(required=True), ("1: id int required",)),
        (replace_first_column(doc="x"), ("1: id int comment 'x'",)),
        (replace_first_column(default=0), ("1: id int default 0",)),
        (parse_columns("id decimal(9,2), d double, s struct<a: int>"), ("1: id decimal(9,2)",)),
        (parse_columns("id int, d double, s list<int>"), ("3: s list", "4: s.element int")),
    ],
)
def test_stored_schema_compares_every_column_attribute(schema, unexpected):
    assert writes.judge_stored_schema(TABLE, create_inspected_table(schema=schema)).unexpected == unexpected


@pytest.mark.parametrize(
    ("table_changes", "actual", "missing", "unexpected"),
    [
        ({"comment": "c"}, {"properties": {"comment": "c"}}, (), ()),
        ({"comment": "c"}, {}, ("comment = c",), ("comment = none",)),
        ({}, {"properties": {"comment": "extra"}}, (), ()),
        (
            {"spec": parse_spec("id")},
            {"spec": parse_spec("d")},
            ("partitioned by identity(id)",),
            ("partitioned by identity(d)",),
        ),
        ({"order": parse_order("id")}, {"order": parse_order("id desc")}, ("sorted by id",), ("sorted by id desc",)),
        ({"located": True}, {}, (), ("at another location than was asked",)),
        ({"located": True}, {"catalog_entry": CatalogEntry("file:/w/t_elsewhere/", "")}, (), ()),
    ],
)
def test_definition_compares_every_setting(table_changes, actual, missing, unexpected):
    judgement = writes.judge_definition(
        replace(TABLE, **table_changes), create_inspected_table(**actual), "file:///w/t_elsewhere"
    )
    assert (judgement.missing, judgement.unexpected) == (missing, unexpected)
    assert (judgement == PASS) == (not unexpected)


def get_history_code(operations, second, bound=(10, 12), refs=(), **changes):
    """Judge the linear history 10, 11, 12, with the model's two commits bound to the snapshot ids in `bound`."""
    snapshots = {10 + n: Snapshot(10 + n, 9 + n if n else None, 0, operation) for n, operation in enumerate(operations)}
    commits = {1: create_commit(1, "append"), 2: second} | changes.pop("commits", {})
    table = replace(TABLE, commits=commits, points={MAIN: 2} | changes.pop("points", {}))
    catalog_entry = replace(CATALOG_ENTRY, snapshots=snapshots, refs={"main": ("branch", bound[1]), **dict(refs)})
    return writes.judge_history(table, catalog_entry, {1: snapshots[bound[0]], 2: snapshots[bound[1]]}, [second]).code


def test_commit_may_span_snapshots_after_its_parent():
    deletion = create_commit(2, "delete")
    assert get_history_code(["append", "delete", "append"], deletion) == ""
    assert (
        get_history_code(["delete", "append", "append"], deletion) == "the snapshot's operation is append, not delete"
    )
    assert get_history_code(["append", "delete", "append"], deletion, (11, 12)) != ""
    assert (
        get_history_code(["append", "delete", "append"], deletion, (11, 11)) == "a change to the rows made no snapshot"
    )
    assert get_history_code(["append"], create_commit(2, "replace"), (10, 10)) == ""


def test_history_checks_expiry_and_references():
    appends, second, tag = ["append"] * 3, create_commit(2, "append"), {Point("tag", "v"): 1}
    assert (
        get_history_code(appends, second, commits={1: create_commit(1, expired=True)}) == "a snapshot was not expired"
    )
    assert get_history_code(appends, second, points={Point("snapshot", "marked"): 1}) == ""
    assert get_history_code(appends, second, points=tag, refs={"v": ("tag", 10)}) == ""
    for refs in {}, {"v": ("tag", 11)}, {"v": ("branch", 10)}:
        assert get_history_code(appends, second, points=tag, refs=refs) == "reference v is not where it should be"


def test_layout_uses_spec_of_adding_commit():
    bindings = dict.fromkeys((1, 2), Snapshot(1, None, 0, "append")) | {3: Snapshot(3, 1, 0, "append")}
    idle, bucketed = create_commit(2, format="orc"), create_commit(3, "append", spec=parse_spec("bucket(4, id)"))
    assert writes.judge_layout(create_inspected_table(create_data_file([])), bindings, [idle, create_commit(9)]) == PASS
    judgement = writes.judge_layout(
        create_inspected_table(create_data_file([], spec="bucket(8, id)", added_by=3)), bindings, [idle, bucketed]
    )
    assert judgement.code == "a data file follows another partition spec than the table's"


@pytest.mark.parametrize(
    ("order", "values", "is_sorted"),
    [
        ("d", [None, 1.0, 1.0, 2.0, NAN, NAN], True),
        ("d desc", [NAN, 2.0, None], True),
        ("d", [NAN, 1.0], False),
        ("d", [1.0, None], False),
        ("d, id desc", [1.0, 1.0], False),
    ],
)
def test_sort_order_has_null_lowest_and_nan_highest(order, values, is_sorted):
    order, rows = parse_order(order), [(n, value, None) for n, value in enumerate(values)]
    judgement = writes.judge_layout(
        create_inspected_table(create_data_file(rows), order=order),
        {1: Snapshot(1, None, 0, "")},
        [create_commit(1, order=order)],
    )
    assert (judgement == PASS) == is_sorted


ROWS = [(1, NAN, None), (2, 1.0, (5,)), (3, 2.0, (5,))]


@pytest.mark.parametrize(
    ("statistics", "text"),
    [
        (Statistics(1.0, 2.0, 0, 1), None),
        (Statistics(NAN, 2.0), "a bound of d is NaN"),
        (Statistics(1.0, NAN), "a bound of d is NaN"),
        (Statistics(1.5, 2.0), "the lower bound of d is 1.5, above 1.0"),
        (Statistics(1.0, 1.5), "the upper bound of d is 1.5, below 2.0"),
        (Statistics(nans=0), "the NaN count of d is 0, not 1"),
    ],
)
def test_statistics_are_compared_with_rows(statistics, text):
    actual = writes.judge_manifests(create_inspected_table(create_data_file(ROWS, {("d",): statistics})))
    signatures = {path: judgement.signature for path, judgement in actual.items()}
    assert signatures == ({("d",): create_signature(text)} if text else {})


def test_evidence_lists_columns_with_wrong_manifests():
    statistics = {("s", "a"): Statistics(nulls=0), ("d",): Statistics(upper=0.0, nulls=0)}
    evidence = writes.collect_evidence(
        TABLE, create_inspected_table(create_data_file(ROWS, statistics, "id", (2,)), rows=tuple(ROWS))
    )
    assert evidence == reads.Evidence(SCHEMA, tuple(ROWS), {("id",), ("d",)}, {("s", "a")}, {("id",)})
    evidence = writes.collect_evidence(
        TABLE, create_inspected_table(create_data_file(ROWS, {("s", "a"): Statistics(nulls=1)}, "bucket(2, id)", (7,)))
    )
    assert (evidence.wrong_manifest_paths, evidence.ambiguous_null_paths, evidence.wrong_partition_paths) == (
        {("id",)},
        set(),
        set(),
    )
    assert writes.collect_evidence(TABLE, create_inspected_table(rows=None)) is None
    (judgement,) = writes.judge_manifests(create_inspected_table(create_data_file(ROWS[:1], (), "id", (2,)))).values()
    assert judgement.signature == create_signature("partition identity(id) is 2 for a row of 1")
    assert judgement.message == "Partition identity(id) is 2, but a row in the data file requires 1"


def test_judge_by_column_falls_back_to_whole_rows():
    expected = ((1, 1.0, None), (2, 2.0, None))
    by_column = writes.judge_by_column(SCHEMA, expected, ((1, 9.0, None), (2, 2.0, (1,))))
    assert {name: judgement.unexpected for name, judgement in by_column.items()} == {
        "d": ("(1, 9.0)",),
        "s": ("(2, (1))",),
    }
    assert list(writes.judge_by_column(SCHEMA, expected, expected[:1])) == [""]


def test_statement_signature_masks_column_names():
    failed = Failed("failed", "no 'price' in 'files'\nat somewhere")
    assert writes.judge_statement(failed, False, True, ["Price"]) == Judgement(
        "error", failed.message, "no <name> in 'files'", reason="failed"
    )
    message = f"The statement failed but modified the table: {failed.message}"
    changed = Judgement("error", message, "it failed, yet changed the table: no 'price' in 'files'", reason="failed")
    assert writes.judge_statement(failed, True, False) == changed
    assert writes.judge_statement(None, True, True).blame == "writer"
    assert writes.blame_writer(changed) == changed
    assert reads.judge_harness_error("gone 7") == Judgement("unknown", "gone 7", "gone N", reason="infrastructure")
    assert reads.judge_read(ExpectedResult(SCHEMA, ()), Failed("failed", "bad 'a'")).signature == "bad <name>"


def test_different_failures_have_different_signatures():
    judgements = [
        reads.judge_lines("other columns", "", *pair) for pair in ((["a"], []), (["b"], []), ([], ["a"]), ([], ["b"]))
    ]
    judgements += [
        writes.judge_proof(Prove("one-file", holds), create_inspected_table(facts={"one-file"} - {"one-file" * holds}))
        for holds in (True, False)
    ]
    judgements += [
        writes.judge_manifests(create_inspected_table(create_data_file(ROWS, {("id",): Statistics(lower)})))[("id",)]
        for lower in (2, 3)
    ]
    assert len({judgement.signature for judgement in judgements}) == len(judgements)


def test_schema_difference_lists_column_names():
    judgement = reads.judge_schema(parse_columns("a int"), parse_columns("B int"), {})
    assert (judgement.missing, judgement.unexpected) == (("1: a int",), ("1: b int",))


def test_rows_read_from_dropped_table_are_reported():
    judgement = reads.judge_read(ExpectedResult(parse_columns("a int"), (), absent=True), Answer(((1,),)))
    assert (judgement.signature, judgement.unexpected) == ("read what no longer exists", ("(1)",))


@pytest.mark.parametrize(
    ("actual", "resolved"),
    [
        ([(2, 1.0, NAN)], "(2, 1.0, nan)"),
        ([(2, 1.0, 1.0)], "(2, 1.0, 1.0)"),
        ([(2, NAN, 7.0)], "(2, 1.0, 1.0)"),
        ([], "(2, 1.0, 1.0)"),
    ],
)
def test_extreme_may_match_any_ordering_of_literals(actual, resolved):
    expected = ExpectedResult(
        parse_columns("n long, a double, b double"), ((2, 0.0, 0.0),), LiteralExtremes(DOUBLE, ())
    )
    assert repr(reads.resolve_ambiguous_rows(expected, Answer(((1.0, 1.0), (1.0, NAN))), actual).rows[0]) == resolved


@pytest.mark.parametrize(
    ("read", "evidence", "blame"),
    [
        (Aggregate(Source("t"), (("id",),)), {"wrong_manifest_paths": {("id",)}}, "writer"),
        (Aggregate(Source("t"), (("id",),)), {"wrong_manifest_paths": {("d",)}}, "reader"),
        (Select(Source("t"), (("id",),)), {"wrong_partition_paths": {("id",)}}, "writer"),
        (Select(Source("t"), (("id",),)), {"wrong_partition_paths": {("d",)}}, "reader"),
        (
            Select(Source("t"), (("id",),), (Condition(("s", "a"), INT, "IS NULL"),)),
            {"ambiguous_null_paths": {("s", "a")}},
            "undetermined",
        ),
    ],
)
def test_writer_is_blamed_only_for_columns_in_probe(read, evidence, blame):
    expected = evaluate_read(read, SCHEMA, tuple(ROWS))
    evidence = replace(reads.Evidence(SCHEMA, tuple(ROWS), frozenset()), **evidence)
    assert reads.assign_blame(reads.judge_rows(expected, ()), read, expected, (), evidence).blame == blame


@pytest.mark.parametrize(
    ("rows", "is_sorted"),
    [(((-0.0, 5), (0.0, 1)), True), (((0.0, 1), (-0.0, 5)), True), (((0.0, 5), (-0.0, 1)), False)],
)
def test_signed_zeros_may_sort_as_in_spec_or_as_equal(rows, is_sorted):
    assert writes._is_sorted(rows, parse_columns("x double, n int"), parse_order("x, n")) == is_sorted


def test_wrong_rows_are_reported_as_typed_values():
    columns = parse_columns("a int, b string")
    judgement = reads.judge_rows(ExpectedResult(columns, ((1, "x, y"), (2, None))), [(2, None), (3, "z")])
    assert judgement.rows == RowDifference(columns, ((1, "x, y"),), ((3, "z"),))
    assert judgement.code == "1 missing, 1 unexpected"


@pytest.mark.parametrize(
    ("table", "catalog_entry", "signature"),
    [
        (TABLE, CATALOG_ENTRY, ""),
        (None, None, ""),
        (TABLE, None, "the table is not in the catalog"),
        (None, CATALOG_ENTRY, "the table is still in the catalog"),
        (TABLE, CatalogEntry("/w/t", None), "the table is not an Iceberg table"),
    ],
)
def test_catalog_entry_must_exist_exactly_when_table_does(table, catalog_entry, signature):
    judgement = writes.judge_table_existence(table, catalog_entry)
    assert (judgement.verdict, judgement.signature) == ("wrong" if signature else "pass", signature)
