"""Recovery from failures of a real stack."""

import os
import signal
import socket
import subprocess
import sys
import time

import psutil
import pytest

from crossberg.judge.signatures import CRASH_SIGNATURE
from crossberg.results import runfile
from crossberg.session.options import RunOptions
from crossberg.session.run_session import RunSession
from crossberg.stack.config.resolver import resolve_stack_spec
from crossberg.stack.runtime import launch_config

pytestmark = [pytest.mark.engines, pytest.mark.slow]

CRASH_SCENARIOS = """
from crossberg import scenario

@scenario("user/crash", feature="select", filters=0)
def crash_engine(t):
    t.create("id int")
    t.insert((1,))
    t.check()
    t.query("exit", "SELECT reflect('java.lang.System', 'exit', 7) FROM {t}")

@scenario("user/unaffected", feature="select")
def insert_rows(t):
    t.create("id int")
    t.insert((1,), (2,))
"""


@pytest.fixture
def run_launcher(tmp_path, monkeypatch):
    """A function that starts a run with an unusual working directory name, time zone and locale."""
    directory = tmp_path / "é x"
    directory.mkdir()
    monkeypatch.chdir(directory)
    monkeypatch.setenv("CROSSBERG_STATE", str(directory / "state"))
    started = []

    def start_run(*arguments):
        command = [sys.executable, "-m", "crossberg", "run", "--engines", "spark", "--out", "out", *arguments]
        environment = os.environ | {"TZ": "Pacific/Chatham", "LC_ALL": "tr_TR.ISO-8859-9"}
        started.append(psutil.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT))
        return started[-1]

    yield start_run
    for process in started:
        process.poll() is None and process.kill()


def wait_for_more_cells(run, directory):
    file = directory / "é x/out/run.jsonl"
    before = len(file.read_bytes().splitlines()) if file.exists() else 1
    while not (file.exists() and len(file.read_bytes().splitlines()) > before):
        assert run.poll() is None, run.stdout.read()
        time.sleep(0.02)


def find_server_process(run, name):
    return next(p for p in run.children(recursive=True) if p.name() == "java" and p.cwd().endswith(name))


def test_run_survives_suspended_metastore_killed_engine_and_sigkill(run_launcher, tmp_path):
    run = run_launcher("types", "partitioning")
    for name, signal_number in ("metastore", signal.SIGSTOP), ("spark", signal.SIGKILL):
        wait_for_more_cells(run, tmp_path)
        (server_process := find_server_process(run, name)).send_signal(signal_number)
        server_process.wait(120)
        time.sleep(1)
    wait_for_more_cells(run, tmp_path)
    descendants = run.children(recursive=True)
    run.kill()
    psutil.wait_procs(descendants, 60)
    assert not [p for p in descendants if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]
    assert run.communicate()[0].count(b"Starting it again") == 2
    assert runfile.read(tmp_path / "é x/out").incomplete

    resumed = run_launcher("types", "partitioning", "--resume")
    output = resumed.communicate()[0]
    # Findings are strict, so exit code 0 means that every verdict equals that of an uninterrupted run.
    assert resumed.returncode == 0, output


def test_statement_that_crashes_engine_twice_is_error(run_launcher, tmp_path):
    (tmp_path / "é x/crash.py").write_text(CRASH_SCENARIOS)
    run = run_launcher("crash.py")
    output = run.communicate()[0]
    cells = runfile.read(tmp_path / "é x/out").cells
    failing = {
        cell.id: [(failure.verdict, failure.signature) for failure in cell.failures] for cell in cells if cell.failures
    }
    assert (run.returncode, failing) == (1, {"user/crash:spark:spark": [("error", CRASH_SIGNATURE)]}), output


def test_hive_runs_in_state_directory_with_special_characters(run_launcher):
    run = run_launcher("core/insert", "--engines", "spark,hive")
    output, _ = run.communicate()
    assert run.returncode == 0, output


def test_port_taken_during_startup_is_replaced(run_launcher, tmp_path, monkeypatch):
    find_free_ports, port_choices = launch_config.find_free_ports, []

    def find_and_occupy_ports(count):
        port_choices.append(find_free_ports(count))
        if len(port_choices) == 1:
            conflicting_socket.bind(("127.0.0.1", port_choices[0][0]))
            conflicting_socket.listen()
        return port_choices[-1]

    monkeypatch.setattr(launch_config, "find_free_ports", find_and_occupy_ports)
    options = RunOptions(resolve_stack_spec(["spark"]), tmp_path)
    with socket.socket() as conflicting_socket, RunSession(options, lock_output=False) as session:
        executor = session.open_executor()
        assert len(port_choices) == 2 and executor.reported_versions["spark"].startswith("Spark")
