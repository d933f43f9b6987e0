"""Conditions as SQL text, and queries without stated rows."""

import pytest

from crossberg import col, scenario
from crossberg.errors import UsageError
from crossberg.plan import reads, steps


def record_action(record_step):
    """Return the action of `record_step`, on a table with one row."""

    def record_steps(t):
        t.create("id int, Note string, day date, size double, s struct<ok: boolean>", partition="id")
        t.insert((1, "a", "2024-01-01", 1.5, (True,)))
        record_step(t)

    return scenario("a/b", feature="f")(record_steps).expand_variants()[0].plan.steps[2].action


@pytest.mark.parametrize(
    ("text", "where"),
    [
        ("ID = -1", col("id") == -1),
        ("note IN ('it''s', '') AND size > 1.5", col("Note").is_in("it's", "") & (col("size") > 1.5)),
        ("day BETWEEN DATE '2024-01-01' AND '2024-02-01'", (col("day") >= "2024-01-01") & (col("day") <= "2024-02-01")),
        ("(`s`.ok <> true) and id is not null", (col("s.ok") != True) & col("id").is_not_null()),  # noqa: E712
    ],
)
@pytest.mark.parametrize(
    "record_step",
    [
        lambda t, where: t.delete(where),
        lambda t, where: t.update({"Note": "b"}, where),
        lambda t, where: t.insert_from(t, where),
        lambda t, where: t.filter(where),
    ],
)
def test_simple_condition_text_equals_col_expression(record_step, text, where):
    assert record_action(lambda t: record_step(t, text)) == record_action(lambda t: record_step(t, where))


def test_other_condition_text_is_judged_by_reference():
    delete = record_action(lambda t: t.delete("id % 2 = 0 OR id IN (SELECT max(id) FROM {t})"))
    assert isinstance(delete, steps.ReferenceWrite)
    assert str(delete.text) == "DELETE FROM t WHERE id % 2 = 0 OR id IN (SELECT max(id) FROM t)"
    assert len(delete.text.table_slots) == 2
    (read,) = record_action(lambda t: t.filter("note LIKE '%a'", columns="id")).reads
    assert isinstance(read, reads.ReferenceQuery)
    assert str(read.text) == "SELECT id FROM t WHERE note LIKE '%a'"


@pytest.mark.parametrize(
    ("record_step", "message"),
    [
        (lambda t: t.delete("id ="), "is not one SQL condition"),
        (lambda t: t.delete(""), "is not one SQL condition"),
        (lambda t: t.delete("id = 1; id = 2"), "is not one SQL condition"),
        (lambda t: t.delete("idd = 1"), "no column 'idd'"),
        (lambda t: t.delete("idd % 2 = 1"), "no column 'idd'"),
        (lambda t: t.delete("day = 'tomorrow'"), "'tomorrow' is not a value of date"),
        (lambda t: t.update({"id": 2}, "id % 2 = 1"), r"in t.update\(\), a condition can only compare"),
        (lambda t: (t.delete("id % 2 = 1"), t.expect()), "cannot check t.expect"),
    ],
)
def test_invalid_condition_text_is_rejected(record_step, message):
    with pytest.raises(UsageError, match=message):
        record_action(record_step)


@pytest.mark.parametrize(
    ("text", "read_type"),
    [
        ("SELECT note, count(*) FROM {t} GROUP BY note;", reads.ReferenceQuery),
        ("SELECT * FROM {t} WHERE id > 1", reads.ReferenceQuery),
        ("SELECT * FROM {t} ORDER BY id", reads.Query),
        ("SELECT * FROM {t} LIMIT 1", reads.Query),
        ("SELECT * FROM {t} LIMIT 0", reads.ReferenceQuery),
        ("SELECT * FROM {t} FOR VERSION AS OF 'main'", reads.Query),
        ("SELECT * FROM {catalog}.{namespace}.{t.name}", reads.Query),
    ],
)
def test_query_without_rows_uses_reference_query_where_literals_can_replace_table(text, read_type):
    (read,) = record_action(lambda t: t.query("q", text)).reads
    assert type(read) is read_type
