"""Downloads from a mirror on the loopback interface."""

import errno
import hashlib
import os
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from crossberg.artifacts import cache, jdks, maven_cache, maven_resolver
from crossberg.artifacts.lockfile import Artifact, Coordinate, LockFile
from crossberg.doctor import machine_checks
from crossberg.errors import StackError, UsageError
from crossberg.redaction import encode_basic_auth
from crossberg.stack import provisioner
from crossberg.stack.config.resolver import resolve_stack_spec
from crossberg.stack.lifecycle import open_stack

CONTENT = b"a jar" * 1000
JAR = Artifact(Coordinate("org.example", "thing", "1.0"), len(CONTENT), hashlib.sha256(CONTENT).hexdigest())


@pytest.fixture
def mirror(monkeypatch, empty_cache):
    mirror_state = SimpleNamespace(status=200, body=CONTENT, requested_paths=[], logins=set(), rate_limits=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            mirror_state.requested_paths.append(self.path)
            mirror_state.logins.add(self.headers["Authorization"])
            if mirror_state.rate_limits:  # each is the headers of one 429 response
                self.send_response(429)
                for header in mirror_state.rate_limits.pop(0).items():
                    self.send_header(*header)
            elif not self.headers["Authorization"]:
                self.send_response(401)
                self.send_header("WWW-Authenticate", 'Basic realm="mirror"')
            else:
                self.send_response(mirror_state.status)
            self.send_header("Content-Length", str(len(CONTENT)))
            self.end_headers()
            self.wfile.write(mirror_state.body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("CROSSBERG_MAVEN_MIRROR", f"http://me:secret@127.0.0.1:{server.server_port}/maven/")
        yield mirror_state
        server.shutdown()


def fetch_jar(_=None) -> None:
    maven_cache.fetch_artifact(JAR, report_progress=lambda _: None)


def list_cached_files(directory: Path) -> list[str]:
    return [path.name for path in directory.rglob("*") if path.is_file() and path.suffix != ".lock"]


def test_concurrent_fetches_download_jar_once(mirror):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(fetch_jar, range(8)))
    assert mirror.requested_paths == ["/maven/org/example/thing/1.0/thing-1.0.jar"]
    assert maven_cache.get_usable_path(JAR).read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("status", "body", "message"),
    [
        (200, CONTENT.upper(), "download of org.example:thing:1.0 is corrupt"),
        (200, CONTENT[:100], "cannot download org.example:thing:1.0"),
        (404, CONTENT, "the repository does not have it"),
    ],
    ids=["altered", "truncated", "absent"],
)
def test_failed_download_is_reported_and_discarded(mirror, empty_cache, status, body, message):
    mirror.status, mirror.body = status, body
    with pytest.raises(StackError, match=message) as raised:
        fetch_jar()
    assert "secret" not in str(raised.value)
    assert list_cached_files(empty_cache) == []


def test_rate_limit_is_retried_with_backoff_and_retry_after(mirror, monkeypatch):
    delays = []
    monkeypatch.setattr("urllib3.util.retry.time", SimpleNamespace(sleep=delays.append))
    mirror.rate_limits = [{"Retry-After": "45"}, {}, {}, {}, {}]
    fetch_jar()
    assert [int(delay) for delay in delays] == [45, 2, 4, 8, 16]
    assert maven_cache.get_usable_path(JAR).read_bytes() == CONTENT
    assert mirror.logins == {f"Basic {encode_basic_auth('me', 'secret')}"}


def test_persistent_rate_limit_is_reported(mirror, monkeypatch):
    monkeypatch.setattr("urllib3.util.retry.time", SimpleNamespace(sleep=lambda _: None))
    mirror.status = 429
    with pytest.raises(StackError, match="returned HTTP 429"):
        fetch_jar()
    assert len(mirror.requested_paths) == 8


@pytest.mark.parametrize(
    "url",
    [
        "htps://me:hunter2@127.0.0.1",
        "https//me:hunter2@127.0.0.1",
        "me:hunter2@127.0.0.1",
        "http://me:hunter2@127.0.0.1:port",
        "http://127.0.0.1:1/hunter2@127.0.0.1",
        "http://me:hunter2@[127.0.0.1",
    ],
)
@pytest.mark.parametrize(("variable", "download"), [("MAVEN", fetch_jar), ("CONDA", lambda: jdks.fetch_jdk(17))])
def test_malformed_mirror_is_refused_without_its_password(url, variable, download, monkeypatch, empty_cache):
    monkeypatch.setenv(f"CROSSBERG_{variable}_MIRROR", url)
    with pytest.raises(UsageError, match=f"CROSSBERG_{variable}_MIRROR must have the form") as raised:
        download()
    assert "hunter2" not in str(raised.value)


@pytest.mark.skipif(not shutil.which("mvn"), reason="needs Maven")
def test_mvn_uses_the_mirror_and_its_login(mirror, monkeypatch, tmp_path):
    monkeypatch.setenv("MAVEN_OPTS", f"-Dmaven.repo.local={tmp_path / 'repository'}")
    mirror.status = 404
    with pytest.raises(StackError, match="maven-dependency-plugin") as raised:
        maven_resolver.resolve_artifacts(LockFile(("org.example:thing:1.0",), ()))
    assert any(path.startswith("/maven/org/apache/maven/plugins/") for path in mirror.requested_paths)
    assert f"Basic {encode_basic_auth('me', 'secret')}" in mirror.logins
    assert "secret" not in str(raised.value)


def test_maven_error_names_the_missing_artifact(monkeypatch):
    output = """[ERROR] Failed to execute goal on project lock: Could not resolve dependencies for project
[ERROR] dependency: org.example:missing:jar:1.0 (compile)
[ERROR] -> [Help 1]
[ERROR] To see the full stack trace of the errors, re-run Maven with the -e switch.
"""
    monkeypatch.setattr(shutil, "which", lambda _: "mvn")
    monkeypatch.setattr(subprocess, "run", lambda command, **_: subprocess.CompletedProcess(command, 1, output, ""))
    with pytest.raises(StackError, match=r"dependency: org.example:missing:jar:1.0 \(compile\)$"):
        maven_resolver.resolve_artifacts(LockFile(("org.example:thing:1.0",), ()))


def test_modified_cached_jar_is_fetched_again(mirror):
    fetch_jar()
    maven_cache.get_artifact_path(JAR).write_bytes(CONTENT.upper())
    fetch_jar()
    assert maven_cache.get_usable_path(JAR).read_bytes() == CONTENT


def test_doctor_detects_corruption_with_unchanged_size_and_mtime(mirror, monkeypatch):
    monkeypatch.setattr(machine_checks, "load_lock", lambda *_: (JAR,))
    fetch_jar()
    path = maven_cache.get_artifact_path(JAR)
    original_stat = path.stat()
    path.write_bytes(CONTENT.upper())
    os.utime(path, ns=(original_stat.st_atime_ns, original_stat.st_mtime_ns))
    assert "removed the corrupt thing-1.0.jar" in next(machine_checks.check_machine(resolve_stack_spec())).text
    assert not path.exists()


def test_doctor_reports_remedy_for_broken_jdk(empty_cache):
    jdks.get_jdk_home(25).mkdir(parents=True)
    problems = [
        diagnostic.text
        for diagnostic in machine_checks.check_machine(resolve_stack_spec(["trino"]))
        if diagnostic.state == "problem"
    ]
    assert problems == [f"JDK 25 does not run. Delete {jdks.get_jdk_home(25)}, and the next run fetches it again"]


def test_only_selected_engines_are_fetched(empty_cache):
    missing = provisioner.find_missing_artifacts(resolve_stack_spec(["trino"]))
    assert set(missing.jars.values()) == {"metastore", "trino"}
    assert missing.jdks == {17, 25}


def test_full_disk_is_reported_before_fetching(mirror, monkeypatch, tmp_path):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=200 << 20))
    with pytest.raises(StackError, match="is full: 200 MB are free"), open_stack(resolve_stack_spec(), tmp_path):
        pass
    assert mirror.requested_paths == []


def test_write_error_leaves_no_partial_cache_entry(tmp_path):
    def build_entry(staging_directory: Path) -> Path:
        (staging_directory / "half").write_text("...")
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(OSError, match="No space"):
        cache.ensure_entry(tmp_path / "cache" / "entry", build_entry)
    assert list_cached_files(tmp_path / "cache") == []
