"""Versions without a shipped lock, and a user's own jar."""

import zipfile

import pytest

from crossberg.artifacts import load_lock, maven, maven_cache
from crossberg.components.versions import select_build
from crossberg.errors import StackError, UsageError
from crossberg.session.run_session import load_finding_index


def write_jar(path, *names):
    with zipfile.ZipFile(path, "w") as archive:
        for name in names:
            archive.writestr(name, "")
    return str(path)


def test_version_override_updates_locks_and_client():
    build = select_build("spark", {"spark": "3.5.5", "spark-iceberg": "1.8.1"})
    assert build.locks == {"connect": "connect-3.5.5", "iceberg": "iceberg-3.5-1.8.1"}
    assert "pyspark==3.5.5" in build.client
    assert select_build("spark", build.versions) == build


def test_each_spark_version_has_its_own_pyspark():
    assert select_build("spark", {"spark": "4.1.1"}).client[0] == "pyspark==4.1.1"
    assert select_build("spark", {"spark-iceberg": "1.11.0"}).client == ("pyspark==4.1.4",)


@pytest.mark.parametrize("version", ["4.0.1", "3.1.3/../x", "3.1.*", "latest"])
def test_unsupported_version_is_rejected_with_reason(version):
    with pytest.raises(UsageError, match="Hive 4 has its own Iceberg handler"):
        select_build("hive", {"hive": version})


def test_finding_applies_only_within_range_of_its_versions():
    def list_findings(version):
        findings = load_finding_index(()).get_applicable_findings([{"trino": version}], "hive", "file")
        return {finding.id for finding in findings}

    assert list_findings("482") == list_findings("476") & list_findings("483") != set()
    assert list_findings("475") == list_findings("484") == list_findings("480-amzn-1") == set()


def test_single_jar_lock_is_generated_once_without_maven(empty_cache, monkeypatch):
    downloaded = []
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(
        maven, "download_artifact", lambda name, file, _: (downloaded.append(str(name)), file.write_text("jar"))
    )
    (first,), (second,) = (load_lock("spark", "iceberg-3.5-1.8.0") for _ in range(2))
    assert downloaded == ["org.apache.iceberg:iceberg-spark-runtime-3.5_2.12:1.8.0"]
    assert first == second
    assert maven_cache.get_usable_path(first).read_text() == "jar"
    with pytest.raises(StackError, match=r"io\.trino:trino-main:482.*needs Maven"):
        load_lock("trino", "trino-482")


def test_rebuilt_jar_has_different_version(empty_cache, tmp_path):
    path, table = tmp_path / "my build-1.jar", "org/apache/iceberg/Table.class"
    first = select_build("spark", {"spark-iceberg": write_jar(path, table)})
    assert select_build("spark", first.versions) == first
    second = select_build("spark", {"spark-iceberg": write_jar(path, table, "Fix.class")})
    assert second.versions != first.versions
    (artifact,) = load_lock("spark", second.locks["iceberg"])
    assert maven_cache.get_usable_path(artifact).read_bytes() == path.read_bytes()


def test_invalid_runtime_jar_is_rejected(tmp_path):
    with pytest.raises(UsageError, match="not an Iceberg runtime jar"):
        select_build("spark", {"spark-iceberg": write_jar(tmp_path / "thin.jar", "Other.class")})
    (tmp_path / "page.jar").write_text("<html>")
    with pytest.raises(UsageError, match="not a zip file"):
        select_build("spark", {"spark-iceberg": str(tmp_path / "page.jar")})


def test_versions_without_shipped_signatures_are_detected():
    finding_index = load_finding_index(())
    assert finding_index.lacks_shipped_records("trino", {"trino": "482"})
    assert not finding_index.lacks_shipped_records("trino", {"trino": "483"})
    assert not finding_index.lacks_shipped_records("metastore", {"metastore": "3.1.2"})  # it has no findings
