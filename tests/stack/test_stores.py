"""The stores' services as real processes, and the inspector's access to them."""

import subprocess
import sys
import time
import uuid
from datetime import timedelta
from pathlib import Path

import psutil
import pytest

from crossberg.engines.scene import Unaskable
from crossberg.errors import StackError, UsageError
from crossberg.inspector.errors import MissingFileError, UnreadableError
from crossberg.inspector.store import Store
from crossberg.stack.runtime.state import read_stack_state

_OPEN_STORE_SCRIPT = """
import sys
from pathlib import Path
from crossberg.stack.config.spec import StackSpec
from crossberg.stack.lifecycle import open_stack

with open_stack(StackSpec((), catalog="hadoop", storage=sys.argv[2]), Path(sys.argv[1])) as stack:
    stack.catalog_config
    print(stack.state.directory, flush=True)
    input()
"""


def get_age_days(files, path: str) -> int:
    modified = files.get_file_info(path).mtime  # which Arrow does not get from WebHDFS
    seconds = modified.timestamp() if modified else files.handler.fs.info(path)["modificationTime"] / 1000
    return round((time.time() - seconds) / 86400)


def assert_file_operations(warehouse: str, properties: dict[str, str]) -> None:
    store = Store(warehouse, properties)
    directory, sibling_file = f"{warehouse}/n.db", store.write_file(f"{warehouse}/n.db2/kept", b"kept")
    assert (store.list_directory(directory), store.exists(directory)) == ([], False)
    special_file = store.write_file(f"{directory}/t/p=a%2Fb é+/{uuid.uuid4()}.gz", b"\r\n\0\xff\r")
    assert store.read_file(special_file, bytes) == b"\r\n\0\xff\r"
    hint = f"{directory}/t/version-hint.text"
    assert [store.read_file(store.write_file(hint, number), int) for number in (b"1", b"2")] == [1, 2]
    assert store.list_directory(f"{directory}/t") == ["p=a%2Fb é+", "version-hint.text"]

    store.backdate_files(directory, timedelta(days=30))
    with store._resolve_path(hint) as (files, backdated_path), store._resolve_path(sibling_file) as (_, recent_path):
        assert [get_age_days(files, path) for path in (backdated_path, recent_path)] == [30, 0]

    for _ in range(2):
        store.remove_file(special_file)
    with pytest.raises(MissingFileError):
        store.read_file(special_file, bytes)
    for _ in range(2):
        store.remove_directory(directory)
    assert not store.exists(hint)
    assert not store.exists(directory)
    assert store.read_file(sibling_file, bytes) == b"kept"


def test_local_store_supports_file_operations(tmp_path):
    assert_file_operations(f"file://{tmp_path}/a b", {})


def test_location_on_other_store_is_rejected():
    with pytest.raises(UnreadableError, match="not on the warehouse's store"):
        Store("file:/", {}).read_file("s3://crossberg/file", bytes)
    with pytest.raises(UsageError, match="its scheme must be"):
        Store("ftp://localhost/warehouse", {}).exists("ftp://localhost/warehouse")


def test_write_failure_is_stack_error(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StackError, match="cannot use the warehouse"):
        Store("file:/", {}).write_file(f"{tmp_path}/file/below", b"")


@pytest.mark.engines
@pytest.mark.slow
@pytest.mark.parametrize(("storage", "killed"), [("s3", "supervisor"), ("hdfs", "run"), ("gcs", "run")])
def test_store_keeps_files_binds_loopback_and_exits_after_kill(storage, killed, tmp_path, wait_until):
    command = [sys.executable, "-c", _OPEN_STORE_SCRIPT, str(tmp_path / "logs"), storage]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as run:
        stack_state = read_stack_state(Path(run.stdout.readline().strip()))
        warehouse, properties = stack_state.catalog_config.warehouse, stack_state.catalog_config.properties
        assert_file_operations(warehouse, properties)
        if properties.pop("emulator.backdate-uri", None):
            with pytest.raises(Unaskable):
                Store(warehouse, properties).backdate_files(warehouse, timedelta(days=1))

        (server,) = stack_state.servers.values()
        process = psutil.Process(int(server.pid_file.read_text()))
        listening = [
            connection
            for connection in process.net_connections()
            if connection.status in {psutil.CONN_LISTEN, psutil.CONN_NONE}
        ]
        assert {socket.laddr.ip for socket in listening} == {"127.0.0.1"}

        (run if killed == "run" else process.parent()).kill()
        wait_until(lambda: not psutil.pid_exists(process.pid) or process.status() == psutil.STATUS_ZOMBIE)
