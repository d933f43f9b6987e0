"""The catalogs and extensions that scenarios require of a Spark with the user's configuration."""

import re

import pytest

from crossberg.engines.client import EngineError, Result
from crossberg.engines.scene import Unaskable
from crossberg.engines.spark.session_requirements import SessionRequirements

LAKE = {
    "spark.sql.catalog.lake": "org.apache.iceberg.spark.SparkCatalog",
    "spark.sql.catalog.lake.uri": "thrift://metastore:9083",
    "spark.sql.catalog.lake.cache-enabled": "false",
}
SYNTAX_ERROR = EngineError("[PARSE_SYNTAX_ERROR] Syntax error at or near 'TAG'.")


class FakeSpark:
    def __init__(self, settings, namespaces=("crossberg_1",)):
        self.settings, self.namespaces, self.statements = dict(settings), namespaces, []
        self.requirements = SessionRequirements(self.execute_sql, "lake")

    def execute_sql(self, text):
        self.statements.append(text)
        match text.replace("`", "").split():
            case ["SET"]:
                return Result(rows=list(self.settings.items()))
            case ["SET", key]:
                return Result(rows=[[key, self.settings.get(key, "<undefined>")]])
            case ["SET", key, "=", value]:
                self.settings[key] = re.sub(r"\$\{(.*)\}", lambda match: self.settings[match[1]], value)
            case ["RESET", key]:
                del self.settings[key]
            case ["SHOW", "NAMESPACES", *_]:
                return Result(rows=[[name] for name in self.namespaces])
        return Result()


def test_missing_catalog_is_copied():
    spark = FakeSpark(LAKE)
    spark.requirements.prepare_catalogs("SELECT * FROM cached.crossberg_1.t")
    assert spark.settings == LAKE | {
        "spark.sql.catalog.cached": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.cached.uri": "thrift://metastore:9083",
        "spark.sql.catalog.cached.cache.expiration-interval-ms": "-1",
    }


@pytest.mark.parametrize(("option", "value"), [("credential", "id:hunter2"), ("uri", "*********(redacted)")])
def test_secret_option_is_not_copied_by_a_statement(option, value):
    spark = FakeSpark(settings := LAKE | {f"spark.sql.catalog.lake.{option}": value})
    with pytest.raises(Unaskable, match=f"`settings` need spark.sql.catalog.cached.{option}$"):
        spark.requirements.prepare_catalogs("SELECT * FROM cached.crossberg_1.t")
    assert spark.settings == settings


def test_session_settings_override_copied_options():
    overrides = {"spark.sql.catalog.cached.token": "mine", "spark.sql.catalog.cached.cache.expiration-interval-ms": "5"}
    spark = FakeSpark(LAKE | {"spark.sql.catalog.lake.token": "hunter2"} | overrides)
    spark.requirements.prepare_catalogs("SELECT * FROM cached.crossberg_1.t")
    assert spark.settings.items() >= overrides.items()
    assert "spark.sql.catalog.cached" in spark.settings


def test_rejected_set_is_not_reported_as_the_error_of_the_statement():
    def reject_statement(text):
        raise EngineError("SET is not allowed")

    requirements = SessionRequirements(reject_statement, "lake")
    with pytest.raises(Unaskable, match="SET is not allowed"):
        requirements.prepare_catalogs("SELECT * FROM cached.crossberg_1.t")
    assert requirements.check_extensions("ALTER TABLE t CREATE TAG a", SYNTAX_ERROR) is None


def test_other_session_catalog_is_kept_and_named():
    settings = LAKE | {"spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog"}
    spark = FakeSpark(settings)
    with pytest.raises(Unaskable, match=r"spark\.sql\.catalog\.spark_catalog is .*DeltaCatalog"):
        spark.requirements.prepare_catalogs("SELECT * FROM spark_catalog.crossberg_1.t")
    assert spark.settings == settings


def test_session_catalog_on_another_metastore_is_reset():
    spark = FakeSpark(LAKE, namespaces=())
    with pytest.raises(Unaskable, match=r"spark\.sql\.catalogImplementation"):
        spark.requirements.prepare_catalogs("SELECT * FROM spark_catalog.crossberg_1.t")
    assert "spark.sql.catalog.spark_catalog" not in spark.settings


@pytest.mark.parametrize("clause", ["CREATE TAG a", "ADD PARTITION FIELD a", "WRITE ORDERED BY a"])
def test_statement_of_missing_extensions_is_blocked(clause):
    with pytest.raises(Unaskable, match=r"spark\.sql\.extensions"):
        FakeSpark(LAKE).requirements.check_extensions(f"ALTER TABLE t {clause}", SYNTAX_ERROR)


@pytest.mark.parametrize(
    ("extensions", "text", "error"),
    [
        ("a.IcebergSparkSessionExtensions", "ALTER TABLE t CREATE TAG", SYNTAX_ERROR),
        ("", "SELECT tag FROM", SYNTAX_ERROR),
        ("", "CALL lake.system.migrate('t')", EngineError("IllegalStateException: failed")),
    ],
)
def test_error_with_another_cause_is_not_blocked(extensions, text, error):
    requirements = FakeSpark({"spark.sql.extensions": extensions}).requirements
    assert requirements.check_extensions(text, error) is None
