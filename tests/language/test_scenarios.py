from itertools import combinations
from pathlib import Path

import pytest

from crossberg import LIBRARY
from crossberg.errors import UsageError
from crossberg.language.conditions import col
from crossberg.language.scenario import EXHAUSTIVE, scenario
from crossberg.language.selection import select_variants
from crossberg.plan import steps


def build_plan(record_steps):
    return scenario("a/b", feature="f")(record_steps).expand_variants()[0].plan


def test_default_variants_cover_every_pair_of_values():
    declared = scenario(
        "a/b", feature="f", formats=["parquet", "orc", "avro"], versions=[1, 2], params={"n": [1, 2, 3]}
    )
    variants = declared(lambda t, n: None).expand_variants()
    default = [variant for variant in variants if EXHAUSTIVE not in variant.tags]

    def get_pairs(selected):
        return {pair for variant in selected for pair in combinations(variant.choice, 2)}

    assert len(default) < len({variant.id for variant in variants}) == 18
    assert get_pairs(default) == get_pairs(variants)


def test_one_tag_may_be_given_for_several_labels():
    declared = scenario("a/b", feature="f", formats=["parquet", "orc", "avro"], tags=["quick.orc", "quick.avro"])
    assert [v.id for v in declared(lambda t: None).expand_variants() if "quick" in v.tags] == ["a/b.orc", "a/b.avro"]


def test_steps_record_actor_and_plan_ends_with_check():
    def record_steps(t):
        with t.given():
            t.create("id int")
        t.insert((1,))

    assert [(type(s.action), s.by) for s in build_plan(record_steps).steps[:2]] == [
        (steps.Create, steps.SETUP),
        (steps.Insert, steps.WRITER),
    ]
    assert build_plan(record_steps).steps[2].action == steps.Check()


@pytest.mark.parametrize(
    ("step", "problem"),
    [
        (lambda t: t.expect((2, 1.0)), "the model disagrees"),
        (lambda t: t.insert((1,)), "1 values for 2 fields"),
        (lambda t: t.insert((2**31, 0.0)), "is not a value of int"),
        (lambda t: t.insert((None, 0.0)), "is required"),
        (lambda t: t.drop_column("nope"), "no column 'nope'"),
        (lambda t: t.widen("d", "float"), "cannot be widened"),
        (lambda t: t.delete(col("d") > 0), "legitimately differ"),
        (lambda t: t.delete(col("id") > 0 and col("id") < 5), "join conditions with &"),
        (lambda t: t.sql("DELETE FROM {t}"), "state the table's rows"),
        (lambda t: t.insert((2, 0.0), by="nope"), "unknown engine 'nope'"),
        (lambda t: t.row_ids((1, 0)), "need format version 3"),
        (lambda t: t.set_format("ORC"), "the formats are parquet, orc, avro"),
        (lambda t: t.select("bucket(2, id)"), "expected names of columns"),
        (lambda t: t.other("u").create("id int", order="id", by=LIBRARY), "supports only columns"),
        (lambda t: t.other("u").create("id int", defaults={"id": 0}, version=3, by=LIBRARY), "supports only columns"),
        (lambda t: t.other("u").create(t, by=LIBRARY), "supports only columns"),
    ],
)
def test_invalid_step_is_detected_without_engine(step, problem):
    def record_steps(t):
        t.create("id int not null, d double")
        t.insert((1, float("nan")))
        step(t)

    with pytest.raises(UsageError, match=rf"test_scenarios\.py:\d+: a/b: .*{problem}"):
        build_plan(record_steps)


def test_time_travel_query_rows_use_snapshot_schema():
    def record_steps(t):
        t.create("id int, gone string")
        t.insert((1, "a"))
        snapshot = t.snapshot()
        t.drop_column("gone")
        t.query("old", "SELECT 1, 'a'", at=snapshot, rows=[(1, "a")])

    (query,) = build_plan(record_steps).steps[4].action.reads
    assert query.rows == ((1, "a"),)


def test_duplicate_function_name_keeps_both_scenarios(workspace):
    workspace.write_file(
        "copied.py", (workspace.directory / "scenarios.py").read_text().replace("def delete", "def rows")
    )
    assert [variant.id for variant in select_variants(["copied.py"])] == ["mini/rows", "mini/delete"]


def test_discovery_ignores_non_files_with_py_suffix(workspace):
    Path("package.py").mkdir()
    Path(".#scenarios.py").symlink_to("someone@somewhere.1234")  # an editor's lock
    assert [variant.id for variant in select_variants(["."])] == ["mini/rows", "mini/delete"]


def test_variants_are_selected_by_directory_glob_and_tag(workspace):
    workspace.write_file("unrelated.py", "raise RuntimeError('not to be run')")
    assert [variant.id for variant in select_variants(["."])] == ["mini/rows", "mini/delete"]
    assert [variant.id for variant in select_variants(["scenarios.py::*/del*"])] == ["mini/delete"]
    assert [variant.id for variant in select_variants(["scenarios.py", "."], ["quick"])] == ["mini/rows"]
