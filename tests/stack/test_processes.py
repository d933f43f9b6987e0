"""The stack as real processes. Most tests need only the metastore, which starts in seconds."""

import fcntl
import re
from contextlib import closing
from dataclasses import replace

import psutil
import pytest
import trino
from pyhive import hive
from pyiceberg.catalog.hive import HiveCatalog

from crossberg.connection.engine import EngineConnection
from crossberg.engines.dialect import Command
from crossberg.errors import StackError, UsageError
from crossberg.stack import managed
from crossberg.stack.config.resolver import resolve_stack_spec
from crossberg.stack.config.spec import StackSpec
from crossberg.stack.lifecycle import find_shared_stack, open_stack, start_shared_stack, stop_shared_stack
from crossberg.stack.runtime import directory_lock
from crossberg.stack.runtime.state import StackState, read_stack_state

pytestmark = pytest.mark.engines

METASTORE_ONLY = StackSpec(())


def get_jvm_processes(stack_state: StackState) -> list[psutil.Process]:
    return [psutil.Process(int(server.pid_file.read_text())) for server in stack_state.servers.values()]


def has_exited(process: psutil.Process) -> bool:
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def execute_query(endpoint, sql: str) -> list:
    login = {"user": "test", "extra_credential": [("crossberg", endpoint.secret)]}
    with trino.dbapi.connect(endpoint.host, endpoint.port, catalog=endpoint.catalog, **login) as connection:
        return connection.cursor().execute(sql).fetchall()


def test_full_stack_shares_tables_binds_loopback_and_leaves_only_logs(tmp_path):
    stack_spec = resolve_stack_spec()
    second_trino = replace(
        resolve_stack_spec(["trino"]).instances[0], name="second", settings={"query.max-run-time": "7h"}
    )
    stack_spec = replace(stack_spec, instances=(*stack_spec.instances, second_trino))
    with open_stack(stack_spec, tmp_path / "logs") as stack:
        endpoints = {instance.name: stack.get_endpoint(instance.name) for instance in stack_spec.instances}
        assert [stack.get_health_error(name) for name in endpoints] == [None] * len(endpoints)

        execute_query(endpoints["trino"], "CREATE SCHEMA shared")
        execute_query(endpoints["trino"], "CREATE TABLE shared.t AS SELECT 'é' AS c")
        assert execute_query(endpoints["second"], "SELECT * FROM shared.t") == [["é"]]
        assert execute_query(endpoints["second"], "SHOW SESSION LIKE 'query_max_run_time'")[0][1] == "7.00h"
        assert HiveCatalog("test", uri=stack.catalog_config.properties["uri"]).list_tables("shared") == [
            ("shared", "t")
        ]
        assert list((stack.state.directory / "warehouse").glob("shared.db/*/data/*.parquet"))

        processes = get_jvm_processes(stack.state)
        sockets = [socket for process in processes for socket in process.net_connections()]
        assert {socket.laddr.ip for socket in sockets if socket.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    assert all(map(has_exited, processes))
    assert list(directory_lock.get_stacks_directory().iterdir()) == []
    assert {log.stem for log in (tmp_path / "logs").iterdir()} >= {"metastore", *endpoints}


@pytest.mark.slow
def test_waiting_for_statement_lock_is_not_reported_as_hive_timeout(tmp_path):
    with (
        open_stack(resolve_stack_spec(["hive"]), tmp_path) as stack,
        closing(EngineConnection(stack, "hive", 1)) as connection,
    ):
        connection.get_version()
        with stack.get_endpoint("hive").log.open() as log:
            fcntl.flock(log, fcntl.LOCK_EX)
            failure = connection.execute_command(Command("SELECT 1"))
    assert failure.reason == "infrastructure" and "was not sent" in failure.message


@pytest.mark.slow
def test_hive_logs_cause_of_failed_job(tmp_path):
    with open_stack(resolve_stack_spec(["hive"]), tmp_path) as stack:
        endpoint = stack.get_endpoint("hive")
        with hive.connect(
            endpoint.host, endpoint.port, auth="CUSTOM", username="me", password=endpoint.secret
        ) as connection:
            cursor = connection.cursor()
            cursor.execute("CREATE TABLE t (a int)")
            with pytest.raises(hive.OperationalError, match="return code 2"):
                cursor.execute("INSERT INTO t SELECT cast(assert_true(rand() < 0) AS int)")
        assert re.search(r"(?s)LocalJobRunner: job_local.*Caused by: [^\n]*ASSERT_TRUE", endpoint.log.read_text())


def test_killed_run_is_cleaned_up_without_affecting_other_stack(start_other_run, wait_until, tmp_path):
    with open_stack(METASTORE_ONLY, tmp_path / "logs") as stack:
        run, directory = start_other_run()
        (metastore,) = get_jvm_processes(read_stack_state(directory))
        metastore.suspend()  # a suspended server cannot detect the closed pipe
        run.kill()
        wait_until(lambda: has_exited(metastore) and not directory.exists())
        assert HiveCatalog("test", uri=stack.catalog_config.properties["uri"]).list_namespaces() == [("default",)]


@pytest.mark.slow
def test_servers_exit_when_supervisor_is_killed(start_other_run, wait_until):
    _, directory = start_other_run()
    (metastore,) = get_jvm_processes(read_stack_state(directory))
    metastore.parent().kill()
    wait_until(lambda: has_exited(metastore) and not directory_lock.is_locked(directory))
    directory_lock.remove_stale_stacks()
    assert not directory.exists()


@pytest.mark.slow
def test_shared_stack_is_reused_until_stopped(tmp_path):
    shared_stack = start_shared_stack(METASTORE_ONLY)
    (metastore,) = get_jvm_processes(shared_stack.state)
    with pytest.raises(UsageError, match="already up"):
        start_shared_stack(METASTORE_ONLY)
    with open_stack(METASTORE_ONLY, tmp_path / "logs") as stack:
        assert stack.catalog_config.properties["uri"] == shared_stack.catalog_config.properties["uri"]
        with shared_stack.state.servers["metastore"].log.open("a") as log:
            log.write("during the run\n")
    assert "during the run\n" in (tmp_path / "logs/metastore.log").read_text()
    assert find_shared_stack().get_health_error("metastore") is None
    assert stop_shared_stack()
    assert has_exited(metastore)
    assert find_shared_stack() is None
    assert not stop_shared_stack()


@pytest.mark.slow
def test_health_error_reports_suspended_unresponsive_and_exited_server(tmp_path, wait_until, monkeypatch):
    with open_stack(METASTORE_ONLY, tmp_path / "logs") as stack:
        stack.get_endpoint("metastore")
        (metastore,) = get_jvm_processes(stack.state)
        metastore.suspend()
        wait_until(lambda: metastore.status() == psutil.STATUS_STOPPED)
        assert stack.get_health_error("metastore") == "metastore is stopped by a signal"

        stack.state.servers["metastore"].pid_file.unlink()  # simulates a container, which has no pid file
        monkeypatch.setattr(managed, "PING_TIMEOUT_SECONDS", 0.2)
        assert stack.get_health_error("metastore").startswith("metastore does not respond")

        metastore.kill()
        wait_until(lambda: stack.get_health_error("metastore") == "metastore exited with status -9")


@pytest.mark.slow
def test_startup_failure_includes_log_and_stops_stack():
    stack_spec = resolve_stack_spec(["trino"])
    invalid_spec = replace(stack_spec, instances=(replace(stack_spec.instances[0], settings={"no.such.setting": "1"}),))
    with pytest.raises(StackError, match=r"(?s)trino did not start: it exited.*'no\.such\.setting' was not used"):
        start_shared_stack(invalid_spec)
    assert list(directory_lock.get_stacks_directory().iterdir()) == []
