"""A mistake in a scenario, or a size over a limit, is a usage error at load."""

import inspect
from contextlib import suppress
from functools import partial
from itertools import combinations

import pytest

from crossberg import LIBRARY, Table, col, edge_rows, scenario
from crossberg.errors import UsageError
from crossberg.language.scenario import EXHAUSTIVE
from crossberg.plan import limits, steps
from crossberg.plan.types import InvalidPlanError

COLUMNS = "id int, note string, s struct<k: int>, l list<int>, m map<string, int>"
ROW = (1, "a", (1,), [1], {"a": 1})


def build_plan(function, **options):
    return scenario("a/b", feature="f", **options)(function).expand_variants()[0].plan


def build_plan_after_insert(step):
    def record_steps(t):
        t.create(COLUMNS)
        t.insert(ROW)
        step(t)

    return build_plan(record_steps)


def run_in_block(block, *calls):
    with block:
        for call in calls:
            call()


def read_view_of_dropped_column(t):
    view = t.other("view")
    view.create_view(t)
    t.drop_column("note")
    view.check()


def join_on_nan(t):
    t.add_column("d double")
    t.update({"d": float("nan")})
    t.join(t, "d")


def catch_error_in_block(t):
    with suppress(KeyError), t.rejects():
        t.truncate()
        raise KeyError


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"versions": []}, "versions must be one or more distinct values"),
        ({"versions": [2, 2]}, "versions must be"),
        ({"versions": [4]}, "versions must be"),
        ({"versions": 2}, "versions must be a tuple or list"),
        ({"formats": ["ocr"]}, "formats must be one or more"),
        ({"formats": "orc"}, "formats must be a tuple or list"),
        ({"formats": ["orc", "avro"], "always": ["ocr"]}, "always names 'ocr'.*'orc', 'avro'"),
        ({"formats": ["orc", "avro"], "tags": ["smoke.ocr"]}, "'smoke.ocr' matches no variant"),
        ({"formats": ["orc", "avro"], "tags": ["smoke.orc.avro"]}, "matches no variant"),
        ({"tags": ["smoke, core"]}, "must be one name"),
        ({"params": {"version": [1, 3]}}, "pass versions="),
        ({"params": {"format": ["orc"]}}, "pass formats="),
        ({"params": {"n": []}}, "n must have at least one value"),
        ({"params": {"n": "abc"}}, "params must be a dict"),
        ({"params": {"n": {1: 1}}}, "params must be a dict"),
        ({"params": {"n": [1]}}, r"must take the arguments \(t, n\)"),
        ({"params": {"a": range(10**4), "b": range(10**4)}}, "variants is 100,000,000.*limit of 10,000"),
        ({"feature": None}, "feature must be a string, not None"),
        ({"feature": ["a"]}, "feature must be a string"),
        ({"feature": " "}, "feature must not be empty"),
        ({"cover": "2"}, "cover must be an integer"),
        ({"cover": None}, "cover must be an integer"),
        ({"cover": -1}, "cover must be 0 or more"),
        ({"filters": True}, "filters must be an integer"),
        ({"filters": -1}, "filters must be 0 or more"),
        ({"always": None}, "always must be a tuple or list"),
        ({"writers": ["sprak"]}, "unknown engine 'sprak'"),
        ({"zone": "Europe/Pari"}, "unknown time zone"),
        ({"format": "orc"}, "unexpected keyword argument 'format'"),
    ],
)
def test_invalid_scenario_argument_is_rejected(options, message):
    with pytest.raises(InvalidPlanError, match=message):
        scenario("a/b", **{"feature": "f", **options})(lambda t: None)


@pytest.mark.parametrize("function", [partial(print), dict, lambda t: (yield)])
def test_scenario_must_be_a_plain_function(function):
    with pytest.raises(InvalidPlanError, match=r"must be a function|must not be async or a generator"):
        scenario("a/b", feature="f")(function)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda t: t.delete(1), r"t.delete\(\): where must be a condition, such as col.*not 1"),
        (lambda t: t.insert(1, "a"), "each of rows must be a tuple or list or a dict"),
        (lambda t: t.insert((1,), columns="id"), "columns must be a tuple or list"),
        (lambda t: t.insert((1, 1), columns=["id", "id"]), "distinct column names"),
        (lambda t: t.insert({"di": 1}), "there is no field 'di'"),
        (lambda t: t.insert(ROW, by=""), "unknown engine ''"),
        (lambda t: t.insert(ROW, branch=t.tag("v")), r"must be the result of t.branch\(\)"),
        (lambda t: t.drop_ref(t.snapshot()), r"must be the result of t.tag\(\)"),
        (lambda t: t.maintain("compaction"), "task must be one of 'compact'"),
        (lambda t: t.update({}), "one or more distinct column names"),
        (lambda t: t.update({"s.k": 1}), "'s.k' is a nested field"),
        (lambda t: t.equality_delete((1,), columns=["s.k"]), "'s.k' is a nested field"),
        (lambda t: t.given("sprak"), "unknown engine 'sprak'"),
        (lambda t: t.query("q", "SELECT 1", reader="sprak"), "unknown engine 'sprak'"),
        (lambda t: t.query("q", "SELECT 1", rows=[], among=True), "any result would pass"),
        (lambda t: t.rejects(), r"t.rejects\(\) has no effect outside a `with`"),
        (lambda t: t.given(), r"t.given\(\) has no effect"),
        (lambda t: t.session("a"), r"t.session\(\) has no effect"),
        (lambda t: t.parallel(), r"t.parallel\(\) has no effect"),
        (lambda t: t.spelled("TRUNCATE TABLE {t}"), r"t.spelled\(\) has no effect"),
        (read_view_of_dropped_column, "has no defined result"),
        (join_on_nan, "a join on 'd' cannot match them"),
        (catch_error_in_block, "block did not finish"),
        (lambda t: run_in_block(t.spelled("TRUNCATE TABLE {t}")), "exactly one step.*not 0"),
        (lambda t: run_in_block(t.spelled("TRUNCATE TABLE {t}"), t.truncate, t.truncate), "exactly one step.*not 2"),
        (lambda t: run_in_block(t.spelled(" "), t.truncate), "must not be empty"),
        (lambda t: run_in_block(t.spelled("x"), t.plant_orphan), "by=LIBRARY sends no statement"),
        (lambda t: run_in_block(t.rejects(), t.check), "at least one step"),
        (lambda t: run_in_block(t.parallel()), "at least one step"),
        (lambda t: t.select(), "needs at least one"),
        (lambda t: t.filter(), "needs at least one"),
        (lambda t: t.join(t), "needs at least one"),
        (lambda t: t.metadata(), "needs at least one"),
        (lambda t: t.select("nope"), "no column 'nope'"),
        (lambda t: t.select("l.element"), "inside a list or map"),
        (lambda t: t.aggregate("m"), "cannot compare"),
        (lambda t: t.join(t, "nope"), "no column 'nope'"),
        (lambda t: t.filter(col("m") == {"a": 1}), "cannot compare"),
        (lambda t: t.filter(col("id").starts_with("1")), "needs a string column"),
        (lambda t: t.filter((col("id") == 1) | (col("id") == 2)), r"cannot be joined with \|"),
        (lambda t: t.filter((col("id") == 1) & col("note")), r"right side is col\('note'\)"),
        (lambda t: col(1), r"col\(\): name must be a string"),
        (lambda t: edge_rows("id int"), "at least one other column"),
        (lambda t: t.sql("DELETE FROM {table}"), r"unknown placeholder \{table\}; the placeholders are \{t\}"),
        (lambda t: t.sql("CALL f('{t.loction}')"), r"unknown placeholder \{t.loction\}"),
        (lambda t: t.sql("CALL f({first.id})"), r"unknown placeholder \{first.id\}"),
        (lambda t: t.query("q", 'spark.table("{table}")', interface="python"), "unknown placeholder"),
        (lambda t: t.query("q", 'spark.table("{t}"', interface="python"), "syntax error"),
        (lambda t: t.other("u").create("d decimal(50,2)"), "precision must be from 1 to 38"),
        (lambda t: t.other("u").create("l list<decimal(2,3)>"), "scale at most the precision"),
        (lambda t: t.other("u").create("id int, ID int"), "'id' and 'ID' have the same name"),
        (lambda t: t.other("u").create("id int", version=0), "format versions 1, 2 and 3"),
        (lambda t: t.add_column("f fixed(0)"), "length must be at least 1"),
        (lambda t: t.add_column("s.K int"), "'s.k' and 's.K' have the same name"),
        (lambda t: t.rename_column("note", "ID"), "have the same name"),
        (lambda t: t.rename_column("note", ""), "must not be empty"),
        (lambda t: t.set_properties({}), "at least one property"),
        (lambda t: t.set_properties({"format-version": "1"}), "cannot be upgraded to 1"),
        (lambda t: t.set_properties({"format-version": "two"}), "must be 1, 2 or 3"),
        (lambda t: t.set_properties({"write.format.default": "ocr"}), "must name one format"),
        (lambda t: t.set_properties({"sort-order": "id ASC"}), "is reserved; pass order="),
        (lambda t: t.other("u").create("id int", format="avro", properties={"format": "orc"}), "contradicts"),
    ],
)
def test_invalid_step_is_rejected(step, message):
    with pytest.raises(UsageError, match=rf"test_validation\.py:\d+: a/b: .*{message}"):
        build_plan_after_insert(step)


def test_every_table_method_names_an_argument_of_the_wrong_type():
    methods = {name: inspect.signature(member) for name, member in vars(Table).items() if not name.startswith("_")}
    checked = set()
    for name, signature in methods.items():
        parameters = list(signature.parameters.values())[1:]
        required = {p.name: object() for p in parameters[1:] if p.default is p.empty and p.kind != p.VAR_POSITIONAL}
        if parameters:
            first = parameters[0]
            args, kwargs = ((), {first.name: object()}) if first.kind == first.KEYWORD_ONLY else ((object(),), {})
            with pytest.raises(InvalidPlanError, match=rf"t\.{name}\(\): (each of )?{first.name} must be"):
                getattr(Table, name)(None, *args, **kwargs, **required)
            checked.add(name)
    assert set(methods) - checked == {"rejects", "parallel", "truncate", "plant_orphan"}


@pytest.mark.parametrize(
    ("text", "interface"),
    [
        (r"SELECT * FROM {t} WHERE regexp_like(note, '\d{3}{a}') AND id = ${var} -- {b}", "sql"),
        ("for n in {1}: print(f'{n}', '{a}'.format(a=1))\nspark.table('{t}')", "python"),
    ],
)
def test_braces_that_are_not_placeholders_are_accepted(text, interface):
    plan = build_plan_after_insert(lambda t: t.query("q", text, interface=interface))
    assert str(plan.steps[2].action.reads[0].text) in {text, text.replace("FROM {t}", "FROM t")}


def test_invalid_schema_is_allowed_where_it_must_be_rejected():
    plan = build_plan_after_insert(lambda t: run_in_block(t.rejects(), lambda: t.add_column("ID decimal(50,2)")))
    assert plan.steps[2].rejected


def insert_into_other_table_first(t):
    other = t.other("other")
    other.create("id int")
    t.check()
    run_in_block(t.parallel(), lambda: other.insert((1,)), lambda: t.insert(ROW))


def change_through_other_table(t):
    t.check()
    t.other("other").sql("ALTER TABLE {t} EXECUTE optimize", changes_rows=False)


@pytest.mark.parametrize(
    "step",
    [
        lambda t: t.query("q", "SELECT * FROM {t}", reader="spark"),
        insert_into_other_table_first,
        change_through_other_table,
    ],
)
def test_all_readers_check_the_table_after_the_last_change(step):
    assert build_plan_after_insert(step).steps[-1] == steps.Step(steps.Check())


def test_pasted_properties_set_the_format_and_version():
    pasted = {"write.format.default": "ORC", "format": "iceberg/orc", "format-version": "1", "comment": "text"}
    pasted |= {"current-snapshot-id": "42", "owner": "someone", "gc.enabled": True}

    def record_steps(t):
        t.create("id int", properties=pasted)
        t.set_properties({"format-version": 1})
        t.set_properties({"format-version": "2", "write.format.default": "avro", "team": "a"})

    create, *changes, _ = (step.action for step in build_plan(record_steps).steps)
    assert (create.format, create.version, create.comment) == ("orc", 1, "text")
    assert create.properties == (("gc.enabled", "true"),)
    assert changes == [steps.Upgrade(2), steps.SetFormat("avro"), steps.SetProperties((("team", "a"),))]


def test_property_cannot_override_the_format_of_a_variant():
    with pytest.raises(UsageError, match="this variant would not test 'avro'"):
        build_plan(lambda t: t.create("id int", properties={"write.format.default": "orc"}), formats=["avro", "orc"])


def declare_columns(column_count):
    return ", ".join(f"c{index} int" for index in range(column_count))


@pytest.mark.parametrize(
    ("columns", "rows"),
    [
        ("id int, note string", [(index, "text") for index in range(10_000)]),
        (declare_columns(1_000), [tuple(range(1_000))]),
        ("id int, note string", [(1, "x" * 600_000), (2, "é" * 300_000)]),
        ("id int, data binary", [(1, b"x" * 600_000)]),
    ],
    ids=["rows", "columns", "string", "binary"],
)
def test_documented_sizes_load(columns, rows):
    plan = build_plan(lambda t: (t.create(columns), t.insert(*rows)))
    assert plan.steps[1].action.values.rows == tuple(rows)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda t: t.insert(*[ROW] * 50_001), "row count of the step is 50,001, which exceeds the limit of 50,000"),
        (lambda t: t.insert((1, "x" * 10**6), columns=["id", "note"]), "length of a row.*limit of 900,000"),
        (lambda t: t.merge(*[(n, "x" * 600_000, None, None, None) for n in (1, 2)]), "must be a single statement"),
        (lambda t: t.filter(col("note") == "x" * 10**6), "length of a row or filter"),
        (lambda t: t.sql("x" * 10**6), "length of the statement"),
        (lambda t: t.other("u").create(declare_columns(2_001), by=LIBRARY), "columns.* is 2,001.*limit of 2,000"),
        (lambda t: [t.check() for _ in range(limits.MAX_STEPS)], "number of steps is 5,001"),
    ],
)
def test_size_over_a_limit_is_rejected(step, message):
    with pytest.raises(UsageError, match=message):
        build_plan_after_insert(step)


def test_row_limit_applies_to_the_whole_table(monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 7)
    with pytest.raises(UsageError, match="row count of the table is 8"):
        build_plan_after_insert(lambda t: [t.insert_from(t) for _ in range(40)])


def test_default_variants_of_a_large_scenario_cover_every_pair():
    declared = scenario("a/b", feature="f", params={"a": range(12), "b": range(10), "c": range(8)})
    variants = declared(lambda t, a, b, c: None).expand_variants()
    default = [variant for variant in variants if EXHAUSTIVE not in variant.tags]

    def get_pairs(selected):
        return {pair for variant in selected for pair in combinations(variant.choice, 2)}

    assert get_pairs(default) == get_pairs(variants)
    assert len(default) < 2 * 12 * 10
