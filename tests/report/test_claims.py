import pytest

from crossberg import shipped
from crossberg.errors import UsageError
from crossberg.report.claims.checker import check_claims, get_exit_code
from crossberg.report.claims.parser import read_claims
from crossberg.report.claims.views import render_markdown, render_text

EXPECTED = {
    ("spark: create-table", "yes"),
    ("spark: insert", "yes"),
    ("hive: create-table", "yes"),
    ("hive: insert", "no"),
}
SPARK_TABLE = "|Engine|Create|\n|-|-|\n|Spark|yes|\n\n"


@pytest.fixture
def write_claims(tmp_path):
    def write_file(text, name="claims.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write_file


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "Engine,Create,Insert\nSpark,✓,✓\nHive,✓,\n"),
        ("a.csv", "Engine,Create,Insert\nSpark,✓,✓\nHive,✓\n"),
        (
            "A.CSV",
            "\ufeffOur table;;\r\n;;\r\n;CREATE ; insert\r\nApache Spark;TRUE;Yes\r\nhive;y;no\r\nSource: us;;\r\n",
        ),
        ("a.csv", "Support table,as of 2024\n\nEngine,Create,Insert\nSpark,✓,✓\nHive,✓,\n"),
        ("a.csv", ",Engine,Create,Insert,Notes\n,Spark,✔️,✅ Yes,fine\n,Hive,yes (v1),x,\n"),
        ("a.csv", "Hive,,Feature,Spark\n✓,,create,✓\n,,insert,✓\n"),
        ("a.csv", "#,Engine,Create,Insert\n1,Spark,✓,✓\n#2,Hive,✓,\n"),
        ("a.csv", '# Our table\nEngine,Create,Insert,Notes\nSpark,✓,✓,"two, short\nlines"\nHive,✓,,5" disk\n'),
        ("a.md", "|#|Engine|Create|Insert|\n|-|-|-|-|\n|1|Spark|✓|✓|\n|2|Hive|✓||\n\nKey|Meaning\n-|-\n✓|supported\n"),
        ("a.tsv", "Feature\tSpark\tHive\nCreate table\tyes\tyes\nwrite-insert\tyes\t-\n"),
        ("a.csv", "engine,feature,claim\nspark,create,1\nspark,insert,1\nhive,create,1\nhive,insert,0\n"),
        ("a.md", "a|b\n-|-\n1|2\n\n| |`create`|Insert|\n|-|-|-|\n|**Spark**|&check;|✓|\n|[Hive](h)|✓[^1]||\n"),
        ("a.toml", '[spark]\ncreate = true\ninsert = "yes"\n[Hive]\ncreate = true\ninsert = false\nselect = "n/a"\n'),
    ],
)
def test_equivalent_tables_parse_to_same_claims(write_claims, name, text):
    assert {(str(claim), claim.stance) for claim in read_claims(write_claims(text, name))} == EXPECTED


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("Schema evolution", "schema-evolution"),
        ("Schema evolution (read)", "schema-evolution (read)"),
        ("write time_travel", "time-travel (write)"),
        ("merge-on-read", "merge-on-read"),
        ("copy-on-write read", "copy-on-write (read)"),
        ("read-support", "select"),
        ("Read tag", "read-tag"),
        ("ADD COLUMN", "add-column"),
        ("Compact data files", "compact"),
        ("MERGE INTO", "merge"),
    ],
)
def test_feature_label_is_normalized(write_claims, label, expected):
    assert [str(claim) for claim in read_claims(write_claims(f"engine,{label}\nspark,yes"))] == [f"spark: {expected}"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "Engine,Create\nSpark,yes\nHive,maybe", r"a.csv:3: 'maybe' for Hive, Create is not yes"),
        ("a.csv", "Engine,Create,Insert\nSpark,x,", "a.csv:2: 'x' could be a tick or a cross"),
        ("a.csv", "Engine,Create\nSpark,?", "unless it saves as UTF-8"),
        ("a.csv", "Engine,Create\nSpark,✓".encode("utf-16"), "not UTF-8"),
        ("a.csv", "Engine,Create\nSpark,yes,yes", "a.csv:2: 'yes' has no feature"),
        ("a.csv", "Engine,Create\nSpark,yes\n,yes", "a.csv:3: 'yes' has no engine"),
        ("a.csv", 'Engine,Create,Notes\nSpark,yes,"open\nHive,yes,\n', "a.csv:2: a quote in this row is not closed"),
        ("a.csv", 'Engine;Create;Notes\nSpark;yes;"open\nHive;yes;"b"\n', "a.csv:2: a quote in this row is not"),
        ("a.csv", 'Engine,Create,Notes\nSpark,yes,"open\nHive,yes,5"\n', "a.csv:2: .* contains a later row"),
        ("a.csv", "# Engine,Create\nSpark,yes\nHive,yes", "a.csv:2: this row has marks, and no header"),
        ("a.csv", "Spark,yes,\nEngine,Create,Insert\nHive,yes,yes", "a.csv:1: this row has marks, and no header"),
        ("a.csv", "Engine,Create,Engine,Create\nSpark,yes,Hive,no", "two columns are named 'engine'"),
        ("a.csv", "engine,writer,reader,select\nhive,spark,trino,yes", "a.csv:2: this row has both"),
        ("a.md", f"{SPARK_TABLE}| |Create|\n|-|-|\n|Hvie|yes|", "a.md:5: this table has marks, but names none of"),
        ("a.md", f"{SPARK_TABLE}<table><tr><td>Hive</td></tr></table>", "a.md:5: an HTML table cannot be read"),
        ("a.md", f"{SPARK_TABLE}Hive | yes", "a.md:5: this row is in no table"),
        ("a.md", f"{SPARK_TABLE}More:\n|Hive|yes|", "a.md:6: this row is in no table"),
        ("a.md", "|Engine|Create|\n|-|-|\n|Spark|yes|no|", "a.md:3: this row has more cells than its header"),
        ("a.csv", "", "makes no claim"),
        ("a.md", "|Engine|Create|\n|-|-|\n|Spark|![](tick.png)|", "a.md:3: 'image'"),
        ("a.md", "|Engine|Create|\n|-|-|\n|Spark|yes|\n\n|Hive|yes|", "a.md:5: this row is in no table"),
        ("a.toml", "[spark\n", "line 1"),
        ("a.toml", "[[require]]\npair = ['spark -> trino']", "unknown field `pair`"),
        ("a.toml", "[[require]]\nfeatures = ['select']", "needs `engines` or `pairs`"),
        ("a.toml", "spark = true", "must be a table of features"),
        ("a.xlsx", b"PK\xff", "must end in"),
    ],
)
def test_invalid_table_error_names_cause(write_claims, name, text, message):
    with pytest.raises(UsageError, match=message):
        read_claims(write_claims(text, name))


@pytest.mark.parametrize(
    ("verdicts", "yes", "partial", "no"),
    [
        (["pass"], "confirmed", "contradicted", "contradicted"),
        (["pass", "refused"], "contradicted", "confirmed", "contradicted"),
        (["refused"], "contradicted", "contradicted", "confirmed"),
        (["wrong"], "contradicted", "contradicted", "confirmed"),
        (["blocked"], "untested", "untested", "untested"),
        (["pass", "blocked"], "untested", "untested", "contradicted"),
    ],
)
def test_strict_status_depends_on_stance_and_verdicts(factory, write_claims, verdicts, yes, partial, no):
    results = factory.create_results(
        *(factory.create_cell(f"s/{n}:spark:hive", factory.create_outcome("scan", v)) for n, v in enumerate(verdicts))
    )
    claims = read_claims(write_claims("engine,select\nhive,yes\nhive,partial\nhive,no"))
    assert [claim_result.status for claim_result in check_claims(claims, results, strict=True)] == [yes, partial, no]


@pytest.mark.parametrize(
    ("row", "status", "code"),
    [
        ("Hive 3,select,yes", "confirmed", 0),
        ('"Hive (2.x, 3.1.x)",select,yes', "confirmed", 0),
        ("Hive 3.1.2,select,yes", "untested", 1),
        ("Trino 48,select,no", "untested", 3),  # no claim was checked
        ("Hive3,select,yes", "confirmed", 0),
        ("Hive-4,select,yes", "untested", 1),
        ("Flink,select,yes", "untested", 1),
        ("Hive,read-suport,yes", "untested", 1),
        ("Hive,select,no", "contradicted", 1),
        ("spark -> hive,select,yes", "confirmed", 0),
        ("spark → hive,all,yes", "confirmed", 0),
        ("hive -> spark,select,yes", "untested", 1),
        ("trino -> hive,select,yes", "contradicted", 1),  # the writer is at fault, which still fails the pair
        ("presto -> hive,select,yes", "contradicted", 1),  # the table could not be built
    ],
)
def test_strict_claim_determines_status_and_exit_code(factory, write_claims, row, status, code):
    results = factory.create_results(
        factory.create_cell("s/a:spark"),
        factory.create_cell("s/a:spark:hive"),
        factory.create_cell("s/a:trino"),
        factory.create_cell("s/a:trino:hive", factory.create_outcome("scan", "wrong", blame="writer")),
        factory.create_cell("s/a:presto", factory.create_outcome("write", "refused")),
        factory.create_blocked_cell("s/a:presto:hive"),
    )
    claim_results = check_claims(read_claims(write_claims(f"engine,feature,claim\n{row}")), results, strict=True)
    assert ([claim_result.status for claim_result in claim_results], get_exit_code(claim_results, results)) == (
        [status],
        code,
    )


@pytest.mark.parametrize("table", ["| |Create|\n|-|-|\n|Hive3|yes|", "|Feature|Hive3|\n|-|-|\n|Create|yes|"])
@pytest.mark.parametrize(("instances", "expected_subject"), [((), "hive 3"), (("hive3",), "hive3")])
def test_second_table_with_a_version_in_the_engine_name_is_read(write_claims, table, instances, expected_subject):
    claims = read_claims(write_claims(SPARK_TABLE + table, "a.md"), instances)
    assert [str(claim.engines[0]) for claim in claims] == ["spark", expected_subject]


def test_list_with_a_column_for_each_side_makes_two_claims(write_claims):
    claims = read_claims(write_claims("engine,feature,read,write\nhive,time-travel,yes,yes"))
    assert list(map(str, claims)) == ["hive: time-travel (read)", "hive: time-travel (write)"]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        (
            "a.csv",
            "Our table,\nEngine,Create\nSpark,yes\n# Hive,yes\nFlink,\n",
            ["line 4, a comment", "line 1, a title", "line 5, a heading or a footnote"],
        ),
        (
            "a.md",
            f"{SPARK_TABLE}|Engine|Feature|\n|-|-|\n|Hive|Create|\n\n```\n|Hive|yes|\n```\n",
            ["line 5, a table without marks", "line 9, a code or HTML block"],
        ),
        ("a.toml", "[spark]\ncreate = true\n[hive]\n", ["[hive], which is empty"]),
    ],
)
def test_everything_not_read_as_claims_is_listed(factory, write_claims, name, text, expected):
    skipped = []
    claim_results = check_claims(
        read_claims(write_claims(text, name), on_skip=skipped.append), results := factory.create_mixed_results()
    )
    assert skipped == expected
    assert "Not read as claims\n  " + "\n  ".join(expected) in render_text(claim_results, results, skipped)
    assert render_markdown(claim_results, results, skipped).count("\n- ") == len(expected)


def test_command_lists_claims_by_status(factory, cli):
    result = cli(
        "claims", shipped.FIXTURES / "claims/dataproc.md", factory.write_run(factory.create_mixed_results()), "--strict"
    )
    assert result.code == 1
    assert "Confirmed (1)\n  hive: write-insert (write): claimed no\n    hive write: unsupported" in result.out
    assert result.out.endswith("2 contradicted, 6 untested, 1 confirmed.\n")
    gate = cli(
        "claims",
        shipped.FIXTURES / "claims/sign-off.toml",
        factory.write_run(factory.create_mixed_results()),
        "--strict",
        "--format",
        "md",
    )
    assert "| spark -\\> trino: time-travel | yes | the run has no scenario of this feature |" in gate.out


def test_incomplete_run_fails_claims_check(factory, cli, write_claims):
    run = factory.write_run(factory.create_results(factory.create_cell("s/a:spark:hive"), ended=False))
    result = cli("claims", write_claims("engine,select\nhive,yes"), run)
    assert (result.code, "is incomplete" in result.out) == (3, True)


@pytest.mark.parametrize(
    ("blame", "expected"), [("reader", "contradicted"), ("scenario", "untested"), ("dialect", "untested")]
)
def test_failure_of_no_engine_contradicts_no_claim(factory, write_claims, blame, expected):
    cell = factory.create_cell("s/a:spark:hive", factory.create_outcome("scan", "wrong", blame=blame), feature="ours")
    claims = read_claims(write_claims("engine,feature,claim\nhive,ours read,yes"))
    assert [result.status for result in check_claims(claims, factory.create_results(cell))] == [expected]
