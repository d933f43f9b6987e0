"""Paths with special characters, native libraries for Arm, and platforms without JDK 8."""

import json
import os
import re
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from packaging.version import Version

from crossberg.artifacts import get_usable_path, is_cached, load_lock
from crossberg.components import registry
from crossberg.errors import StackError, UsageError
from crossberg.stack.config.resolver import resolve_stack_spec
from crossberg.stack.runtime import path_links

# The native libraries that have no fallback in Java, each with its first release for both Linux and macOS on Arm.
FIRST_ARM_RELEASES = {"snappy-java": "1.1.8.2", "zstd-jni": "1.4.9", "lz4-java": "1.8.0", "sqlite-jdbc": "3.32.3.3"}
REQUIRED_LIBRARY = re.compile(r"lib(snappyjava|zstd|lz4|sqlitejdbc|hadoop)\b[^/]*\.(so|dylib|jnilib)$")


def list_locked_artifacts():
    return {
        artifact
        for service in registry.get_service_names()
        for path in (registry.get_content_directory(service) / "locks").glob("*.toml")
        for artifact in load_lock(service, path.stem)
    }


def test_locks_have_releases_with_arm_libraries():
    coordinates = [a.coordinate for a in list_locked_artifacts() if a.coordinate.name in FIRST_ARM_RELEASES]
    assert coordinates
    assert [c for c in coordinates if Version(c.version.partition("-")[0]) < Version(FIRST_ARM_RELEASES[c.name])] == []


@pytest.mark.engines
def test_cached_jars_have_arm_libraries_for_linux_and_macos():
    """Open the jars, since some bundle these libraries under another name."""
    paths = [get_usable_path(artifact) for artifact in list_locked_artifacts() if is_cached(artifact)]
    systems_by_library = {}
    for jar in (jar for path in paths for jar in (path.rglob("*.jar") if path.is_dir() else [path])):
        with zipfile.ZipFile(jar) as archive:
            for match in filter(None, map(REQUIRED_LIBRARY.search, archive.namelist())):
                systems = systems_by_library.setdefault((jar.name, match[1]), set())
                if re.search("aarch_?64|arm64", match.string):
                    systems.add("linux" if match[2] == "so" else "macos")
    if not systems_by_library:
        pytest.skip("the cache has no jar with a native library")
    assert {key: systems for key, systems in systems_by_library.items() if systems != {"linux", "macos"}} == {}


@pytest.fixture
def link_root(tmp_path_factory, monkeypatch):
    monkeypatch.setattr(path_links, "_LINK_ROOT", root := tmp_path_factory.mktemp("links"))
    return root


def test_plain_path_needs_no_link(link_root, tmp_path):
    assert path_links.create_plain_path(tmp_path) == tmp_path
    assert not list(link_root.iterdir())


@pytest.mark.parametrize("name", ["Library/Application Support/crossberg/stacks/up", "a b/c#d", "100%"])
def test_special_characters_are_hidden_by_a_stable_link(link_root, tmp_path, name):
    (directory := tmp_path / name).mkdir(parents=True)
    plain_path = path_links.create_plain_path(directory)
    assert not re.search("[ #%]", str(plain_path))
    assert (plain_path.resolve(), path_links.create_plain_path(directory)) == (directory, plain_path)


def test_link_to_deleted_directory_is_removed(link_root, tmp_path):
    for name in "a b", "c d":
        (tmp_path / name).mkdir()
    stale_link = path_links.create_plain_path(tmp_path / "a b")
    (tmp_path / "a b").rmdir()
    link = path_links.create_plain_path(tmp_path / "c d")
    assert list(stale_link.parent.iterdir()) == [link]


def test_link_directory_that_others_can_write_to_is_refused(link_root, tmp_path):
    (directory := tmp_path / "a b").mkdir()
    path_links.create_plain_path(directory).parent.chmod(0o777)
    with pytest.raises(StackError, match="only you can write to"):
        path_links.create_plain_path(directory)


@pytest.fixture
def serve_jdks(empty_cache, tmp_path, monkeypatch):
    """A function that serves a conda channel whose index has the given JDK versions."""
    import rattler

    def write_index(versions):
        for subdir, names in (str(rattler.Subdir.current()), versions), ("noarch", ()):
            record = {"name": "openjdk", "build": "0", "build_number": 0, "depends": [], "subdir": subdir}
            packages = {f"openjdk-{version}-0.tar.bz2": record | {"version": version} for version in names}
            (tmp_path / "channel" / subdir).mkdir(parents=True)
            (tmp_path / "channel" / subdir / "repodata.json").write_text(json.dumps({"packages": packages}))

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("CROSSBERG_CONDA_MIRROR", f"http://127.0.0.1:{server.server_port}/channel")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield write_index
        server.shutdown()


def test_engine_without_its_jdk_is_left_out_by_name(serve_jdks):
    serve_jdks(["17.0.1"])
    stack_spec = resolve_stack_spec(["spark", "hive"])
    assert [instance.name for instance in stack_spec.instances] == ["spark"]
    assert "needs JDK 8" in stack_spec.absent["hive"]
    with pytest.raises(UsageError, match=r"hive cannot run.*needs JDK 8"):
        resolve_stack_spec(["hive"])


def test_platform_without_jdk_8_uses_the_default_metastore_and_says_so(serve_jdks):
    serve_jdks(["17.0.1"])
    stack_spec = resolve_stack_spec(platform="emr-7.12.0")
    assert (stack_spec.services, "hive" in stack_spec.absent) == ({"metastore": "4.0.0"}, True)
    assert "metastore 3.1.3 of emr-7.12.0 is replaced by 4.0.0, since JDK 8 is not available." in stack_spec.notices


def test_engine_stays_left_out_when_the_channel_is_unreachable(serve_jdks, monkeypatch):
    serve_jdks(["17.0.1"])
    absent = resolve_stack_spec(["spark", "hive"]).absent
    monkeypatch.setenv("CROSSBERG_CONDA_MIRROR", os.environ["CROSSBERG_CONDA_MIRROR"] + "-removed")
    assert resolve_stack_spec(["spark", "hive"]).absent == absent != {}


def test_engine_is_kept_if_the_channel_has_its_jdk(serve_jdks):
    serve_jdks(["8.0.412", "17.0.1"])
    assert resolve_stack_spec(["spark", "hive"]).absent == {}


def test_engine_is_kept_if_the_channel_does_not_exist(serve_jdks):
    assert resolve_stack_spec(["spark", "hive"]).absent == {}
