import io
import json
import sys
import tomllib
from pathlib import Path

import pytest

from crossberg.stack.config.resolver import resolve_stack_spec

SAMPLES = Path(__file__).parent / "samples"
SECRET = "Hunter2Hunter2"
EXTENSIONS = {"spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions"}
ANSI = "spark.sql.ansi.enabled"


@pytest.fixture
def run_import(workspace):
    """A function that runs `crossberg import`, and returns the parsed stack file and the terminal output."""

    def run_import(*arguments, text=None, name="input.txt"):
        if text is not None:
            (workspace.directory / name).write_bytes(text.encode())
        exit_code, output = workspace.run_cli("import", *[name] * (text is not None), *arguments, "--force")
        assert exit_code == 0, output
        written = (workspace.directory / "stack.toml").read_text()
        assert SECRET not in written + output
        return tomllib.loads(written), output

    return run_import


def get_settings(document):
    return {name: table["settings"] for name, table in document["engines"].items() if "settings" in table}


@pytest.mark.parametrize(
    ("sample", "catalog", "expected_settings", "expected_skipped"),
    [
        (
            "spark-sql.sh",
            {"type": "rest", "storage": "s3"},
            {"spark": {**EXTENSIONS, ANSI: "false", "catalog/table-default.comment": 'owned by "data" #1'}},
            ["--master", "io.delta:delta-spark_2.12:3.2.0", "DeltaSparkSessionExtension", "prod.credential"],
        ),
        (
            "spark-defaults.conf",
            {"type": "hive"},
            {"spark": {**EXTENSIONS, ANSI: "false", "catalog/table-default.write.parquet.compression-codec": "gzip"}},
            ["spark.master", "spark.sql.warehouse.dir", "write.data.path", "fs.s3a.secret.key", "shuffle.partitions"],
        ),
        ("livy-cell.txt", {"type": "hive"}, {"spark": {"spark.sql.caseSensitive": "true"}}, ["executorMemory"]),
        (
            "glue-cell.txt",
            {"type": "glue", "storage": "s3"},
            {"spark": {**EXTENSIONS, "spark.sql.iceberg.vectorization.enabled": "false"}},
            ["lake.warehouse"],
        ),
        (
            "configurations.json",
            {"type": "glue", "storage": "s3"},
            {
                "spark": {"spark.sql.storeAssignmentPolicy": "STRICT"},
                "trino": {"optimizer.join-reordering-strategy": "NONE", "catalog/iceberg.file-format": "ORC"},
                "presto": {"catalog/iceberg.compression-codec": "ZSTD"},
                "hive": {"hive.vectorized.execution.enabled": "true"},
            },
            ["iceberg-defaults", "spark-env", "hive.execution.engine", "trino's catalog hive", "query.max-memory"],
        ),
        (
            "lake.properties",
            {"type": "hive"},
            {
                "trino": {
                    "catalog/iceberg.unique-table-location": "false",
                    "catalog/iceberg.max-partitions-per-writer": "7",
                }
            },
            ["hive.metastore.uri", "iceberg.security"],
        ),
    ],
)
def test_each_format_yields_a_stack_without_production_locations(
    workspace, run_import, sample, catalog, expected_settings, expected_skipped
):
    document, output = run_import(SAMPLES / sample)
    assert (document["catalog"], get_settings(document)) == (catalog, expected_settings)
    assert [name for name in expected_skipped if name not in output.partition("Not imported")[2]] == []
    assert "production" not in str(document)
    stack_spec = resolve_stack_spec(stack=workspace.directory / "stack.toml")
    assert (stack_spec.catalog_config, {i.name: i.settings for i in stack_spec.instances if i.settings}) == (
        None,
        expected_settings,
    )
    assert [instance.name for instance in stack_spec.instances if instance.is_tuned] == []
    windows_text = "\ufeff" + (SAMPLES / sample).read_text().replace("\n", " \r\n")
    assert run_import(text=windows_text)[0] == document


@pytest.mark.parametrize(
    "text",
    [
        f"--conf {ANSI}=false",
        f"$ /opt/spark/bin/spark-submit --verbose \\\n> -c {ANSI}=false app.py --conf {ANSI}=true",
        f"```sh\npyspark --name 'a --conf b' \\\n\n  \u2013conf “{ANSI}=false”  # it's off\n```",
        f"spark-shell --master yarn\n  --conf {ANSI}=false\n  # --conf {ANSI}=true",
        f"spark-sql --master yarn \\\n# --conf {ANSI}=true \\\n --conf {ANSI}=false | tee log",
        f'export OFF=false; A="--conf {ANSI}=$OFF"\ndocker exec -it spark spark-sql $A',
        f"spark-sql --conf {ANSI}=true --conf {ANSI}=false",
        f"{ANSI} \\\n   false\nspark.driver.extraJavaOptions -Dx=1 --conf y",
        f"%%configure -f {{'conf': {{'{ANSI}': false, /* off */ }},}}",
        f'[{{"Type": "spark", "Args": ["--conf", "{ANSI}=false", "s3://code/job.py"]}}]',
        f'{{"jobDriver": {{"sparkSubmit": {{"sparkSubmitParameters": "--conf {ANSI}=false"}}}}}}',
        f'{{"configurations": [{{"classification": "spark-defaults", "properties": {{"{ANSI}": "false"}}}}]}}',
    ],
)
def test_pasted_settings_are_parsed(run_import, text):
    assert get_settings(run_import(text=text)[0]) == {"spark": {ANSI: "false"}}


def test_standard_input_overrides_an_earlier_notebook(workspace, run_import):
    cell = {"cell_type": "code", "source": (SAMPLES / "livy-cell.txt").read_text().splitlines(keepends=True)}
    workspace.monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"--conf spark.sql.caseSensitive=false")))
    document, output = run_import("-", text=json.dumps({"cells": [cell]}), name="etl.ipynb")
    assert document["engines"]["spark"] == {
        "tuning": False,
        "catalog": "spark_catalog",
        "unset": ["spark.sql.extensions"],
        "settings": {"spark.sql.caseSensitive": "false"},
    }
    assert "spark.sql.caseSensitive is given more than once" in output


@pytest.mark.parametrize("value", ["", 'a"b\\c', "\u00e9\U0001f600", "a\nb\tc", "a\x00\x7f\x1bb", "a\\e\\\x1bb"])
def test_stack_file_round_trips_special_characters(run_import, value):
    document, _ = run_import(text=json.dumps({"conf": {"spark.sql.a": value}}, ensure_ascii=False))
    assert get_settings(document) == {"spark": {"spark.sql.a": value}}


def test_stack_file_starts_with_the_report_as_a_comment(workspace, run_import):
    _, output = run_import(SAMPLES / "spark-sql.sh")
    comment = (workspace.directory / "stack.toml").read_text().partition("\n\n[catalog]\n")[0]
    assert comment.splitlines() == [f"# {line}".rstrip() for line in output.partition("\n\nWrote")[0].splitlines()]


def test_runtime_jar_selects_the_versions(run_import):
    document, output = run_import(SAMPLES / "spark-sql.sh")
    assert document["engines"]["spark"]["versions"] == {"spark": "3.5.7", "spark-iceberg": "1.10.0"}
    assert "nearest" not in output
    document, output = run_import(text="--packages org.apache.iceberg:iceberg-spark-runtime-3.5_2.12:1.9.0")
    assert document["engines"]["spark"]["versions"] == {"spark": "3.5.7", "spark-iceberg": "1.9.0"}
    assert "nearest" not in output
    document, output = run_import(text=f"--jars https://me:{SECRET}@host/iceberg-spark-runtime-3.4_2.12-1.4.3.jar")
    assert document["engines"]["spark"]["versions"]["spark"] == "3.5.7"
    assert "cannot launch Spark 3.4 with Iceberg 1.4.3; the nearest is spark=3.5.7" in output


def test_one_of_several_catalogs_is_selected(run_import):
    text = "".join(
        f"spark.sql.catalog.{name} org.apache.iceberg.spark.SparkCatalog\nspark.sql.catalog.{name}.type {type_}\n"
        for name, type_ in {"spark_catalog": "hive", "a": "hadoop", "b": "rest", "c": "nessie"}.items()
    )
    document, output = run_import(text=text)
    assert (document["catalog"], "spark's catalog b" in output) == ({"type": "hadoop"}, True)
    text += "spark.sql.defaultCatalog b"
    assert run_import(text=text)[0]["catalog"] == {"type": "rest"}
    document, output = run_import("--catalog-name=c", text=text)
    assert (document["catalog"], "type nessie, which crossberg cannot launch" in output) == ({}, True)


def test_secrets_are_replaced_with_environment_variables(run_import):
    script = f"""
        export DB_PASSWORD={SECRET}
        spark-sql --conf spark.sql.a.password='${SECRET}' --conf spark.sql.b=$DB_PASSWORD --conf spark.sql.c=x{SECRET}
          --conf 'spark.sql.d=user=me;password={SECRET}' --conf spark.sql.e=$(cat {SECRET}) --conf spark.sql.f=a$B \\
          --conf spark.hadoop.fs.s3a.secret.key=first {SECRET} -{SECRET} --password={SECRET}
    """
    document, output = run_import(text=script)
    names = {key: value["env"] for key, value in get_settings(document)["spark"].items()}
    assert names == {
        "spark.sql.a.password": "CROSSBERG_SPARK_SQL_A_PASSWORD",
        "spark.sql.b": "DB_PASSWORD",
        "spark.sql.c": "CROSSBERG_SPARK_SQL_C",
        "spark.sql.d": "CROSSBERG_SPARK_SQL_D",
    }
    assert "DB_PASSWORD, for spark.sql.b" in output
    assert "use a literal value\n    spark.sql.e\n    spark.sql.f" in output
    run_import(text=f"spark.hadoop.fs.gs.auth.private.key -----BEGIN\n{SECRET}\neyJhb.{SECRET}")


def test_warehouse_option_uses_the_external_catalog(workspace, run_import):
    trino = f"""
        connector.name=iceberg
        iceberg.catalog.type=rest
        iceberg.rest-catalog.uri=https://catalog.example.com/api
        iceberg.rest-catalog.security=OAUTH2
        iceberg.rest-catalog.oauth2.credential=client:${SECRET}
        iceberg.rest-catalog.oauth2.scope=lake
        iceberg.rest-catalog.vended-credentials-enabled=true
        s3.aws-secret-key=${{ENV:S3_KEY}}
    """
    _, output = run_import(SAMPLES / "spark-sql.sh", "--warehouse=s3://scratch/crossberg", text=trino)
    assert "YOUR rest catalog" in output
    workspace.monkeypatch.setenv("CROSSBERG_CREDENTIAL", "from the environment")
    workspace.monkeypatch.setenv("S3_KEY", "also")
    stack_spec = resolve_stack_spec(["trino"], stack=workspace.directory / "stack.toml")
    expected = {
        "uri": "https://catalog.example.com/api",
        "credential": "from the environment",
        "scope": "lake",
        "header.X-Iceberg-Access-Delegation": "vended-credentials",
        "s3.secret-access-key": "also",
    }
    assert (stack_spec.catalog_config.warehouse, stack_spec.storage) == ("s3://scratch/crossberg", "s3")
    assert expected.items() <= stack_spec.catalog_config.properties.items()
    assert stack_spec.instances[0].settings["catalog/iceberg.rest-catalog.security"] == "OAUTH2"


def test_catalog_file_engine_is_detected_or_set_by_option(run_import):
    text = "connector.name=iceberg\niceberg.file-format=ORC\n"
    assert list(get_settings(run_import(text=text + "iceberg.catalog.type=HIVE")[0])) == ["presto"]
    assert list(get_settings(run_import(text=text, name="trino-lake.properties")[0])) == ["trino"]
    assert list(get_settings(run_import("--engine=presto", text=text, name="trino-lake.properties")[0])) == ["presto"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", [], "input has an unrecognized format"),
        ("iceberg.file-format=ORC", ["--engine=trino"], "lacks the line `connector.name=iceberg`"),
        ("connector.name=iceberg", [], "add --engine presto or --engine trino"),
        ("connector.name=postgresql", [], "input: its connector.name is not iceberg"),
        ("[]", [], "have no Spark, Hive, Presto or Trino settings"),
        (f'%%configure\n{{"conf":\n {SECRET}}}', [], "input:3: invalid JSON"),
        ('{"Classification": "hive-site", "Properties": ["a"]}', [], "must be an object"),
        (f"--conf 'spark.a={SECRET}", [], "unterminated ' quote"),
        (f"--conf spark.a = {SECRET}", [], "not followed by KEY=VALUE"),
        ("spark.sql.catalog.a.type hive", ["--catalog-name=b"], "no Iceberg catalog b"),
        ("spark.sql.catalog.a.type hive", ["--warehouse=s3://a/b"], "requires the URI of your hive catalog"),
        ("spark.sql.a 1", ["--out=input", "--force"], "would overwrite an input"),
        ("spark.sql.a 1", ["--out=scenarios.py"], "scenarios.py exists"),
        ("spark.sql.a 1", ["missing"], "cannot read missing"),
    ],
)
def test_invalid_input_is_reported_and_nothing_is_written(workspace, text, options, message):
    workspace.write_file("input", text)
    before = {path: path.read_bytes() for path in workspace.directory.iterdir()}
    exit_code, output = workspace.run_cli("import", "input", *options)
    assert (exit_code, message in output, SECRET in output) == (2, True, False), output
    assert {path: path.read_bytes() for path in workspace.directory.iterdir()} == before
