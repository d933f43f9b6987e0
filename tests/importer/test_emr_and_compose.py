"""`import` on AWS CLI commands, EMR's Glue client factory, and Compose files."""

import json
import tomllib

import pytest

FACTORY = {
    "hive.metastore.client.factory.class": "com.amazonaws.glue.catalog.metastore.AWSGlueDataCatalogHiveClientFactory"
}
SESSION_CATALOG = {
    "spark.sql.catalog.spark_catalog": "org.apache.iceberg.spark.SparkSessionCatalog",
    "spark.sql.catalog.spark_catalog.type": "hive",
}
SETTINGS = {
    "spark.sql.catalog.lake": "org.apache.iceberg.spark.SparkCatalog",
    "spark.sql.catalog.lake.type": "glue",
    "spark.sql.catalog.lake.warehouse": "s3://${BUCKET}/warehouse",
    "spark.sql.ansi.enabled": "false",
    "spark.sql.caseSensitive": "true",
}
ARGUMENTS = [word for key, value in SETTINGS.items() for word in ("--conf", f"{key}={value}")]
COMMA_SEPARATED, SPACE_SEPARATED = ",".join(ARGUMENTS), " ".join(ARGUMENTS)
CONFIGURATIONS = json.dumps([{"Classification": "spark-defaults", "Properties": SETTINGS}])
JOB_DRIVER = json.dumps({"sparkSubmit": {"sparkSubmitParameters": SPACE_SEPARATED}})
CREATE_CLUSTER = '#!/bin/bash\naws emr create-cluster --name "Our cluster" \\\n  --applications Name=Spark \\\n  '


def import_text(workspace, text, name="input.txt"):
    (workspace.directory / name).write_text(text)
    exit_code, output = workspace.run_cli("import", name)
    assert exit_code == 0, output
    return tomllib.loads((workspace.directory / "stack.toml").read_text()), output


@pytest.mark.parametrize(
    "script",
    [
        f'{CREATE_CLUSTER}--steps Type=Spark,Name="A job",Args=[{COMMA_SEPARATED},s3://b/job.py] --auto-terminate',
        f"{CREATE_CLUSTER}--steps Type=Spark,Args=[" + ",\\\n    ".join(ARGUMENTS) + "],ActionOnFailure=CONTINUE",
        f"{CREATE_CLUSTER}--steps 'Type=Spark,Args={json.dumps(ARGUMENTS)}' Type=Hive,Args=[-f,s3://b/a.sql]",
        f"{CREATE_CLUSTER}--steps '{json.dumps([{'Args': ['spark-submit', *ARGUMENTS]}], indent=2)}'",
        f"{CREATE_CLUSTER}--steps 'Jar=command-runner.jar,Args=[bash,-c,\"spark-sql {SPACE_SEPARATED}\"]'",
        f"{CREATE_CLUSTER}--configurations '{CONFIGURATIONS}'",
        f"{CREATE_CLUSTER}--configurations Classification=spark-defaults,Properties={{{','.join(ARGUMENTS[1::2])}}}",
        f"ID=$(date)\naws --region us-east-1 emr add-steps --steps=Type=Spark,Args=[{COMMA_SEPARATED}]",
        f"aws emr-serverless start-job-run --job-driver '{JOB_DRIVER}'",
        f"ssh hadoop@primary 'spark-sql {SPACE_SEPARATED}'",
    ],
    ids=[
        "shorthand",
        "wrapped",
        "quoted",
        "json",
        "bash",
        "json-config",
        "shorthand-config",
        "add-steps",
        "serverless",
        "ssh",
    ],
)
def test_settings_inside_another_command_are_read(workspace, script):
    document, _ = import_text(workspace, script)
    assert document["catalog"] == {"type": "glue", "storage": "s3"}
    expected = {"spark.sql.ansi.enabled": "false", "spark.sql.caseSensitive": "true"}
    assert document["engines"]["spark"]["settings"] == expected


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        (f"{CREATE_CLUSTER}--configurations file://emr.json", "--configurations: its value is in another file"),
        (f"{CREATE_CLUSTER}--steps Type=Spark,Args=[--conf,a=b", "invalid JSON or AWS CLI shorthand syntax"),
        ("services:\n  trino:\n    image: trinodb/trino\n", "`compose =`"),
        ("name: lake\nservices:\n  spark:\n    command: spark-sql --conf spark.sql.ansi.enabled=true\n", "`compose =`"),
    ],
)
def test_rejected_input_names_the_remedy(workspace, text, expected_message):
    (workspace.directory / "input.txt").write_text(text)
    exit_code, output = workspace.run_cli("import", "input.txt")
    assert exit_code == 2 and expected_message in " ".join(output.split())
    assert not (workspace.directory / "stack.toml").exists()


@pytest.mark.parametrize(
    ("classifications", "expected_type"),
    [
        ({"spark-hive-site": FACTORY}, "glue"),
        ({"hive-site": FACTORY}, "glue"),
        ({"spark-hive-site": FACTORY, "spark-defaults": SESSION_CATALOG}, "glue"),
        ({"spark-hive-site": FACTORY | {"hive.metastore.glue.catalogid": "123456789012"}}, "glue-id"),
        ({"spark-hive-site": FACTORY, "spark-defaults": {"spark.sql.catalog.lake.type": "rest"}}, "rest"),
        ({"spark-hive-site": FACTORY, "spark-defaults": {"spark.sql.catalog.lake.uri": "thrift://hms:9083"}}, "hive"),
    ],
)
def test_glue_client_factory_decides_the_catalog_type(workspace, classifications, expected_type):
    text = json.dumps(
        [{"Classification": name, "Properties": properties} for name, properties in classifications.items()]
    )
    assert import_text(workspace, text)[0]["catalog"]["type"] == expected_type
