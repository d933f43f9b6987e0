"""Installed from a wheel or a git URL, crossberg runs in an empty directory."""

import json
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[1]


def run_command(*command: object, cwd: Path | None = None) -> str:
    process = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def install_package(source: object, directory: Path) -> Path:
    """Install into a new environment and return its bin directory. The large dependencies are shared via .pth."""
    venv.create(directory, symlinks=True)
    run_command(sys.executable, "-m", "pip", "--python", directory / "bin/python", "install", "--no-deps", source)
    (packages,) = directory.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return directory / "bin"


@pytest.fixture(scope="module")
def wheel_installation(tmp_path_factory) -> Path:
    directory = tmp_path_factory.mktemp("wheel")
    run_command(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", directory, PROJECT)
    (wheel,) = directory.glob("*.whl")
    return install_package(wheel, directory / "environment")


@pytest.fixture(scope="module")
def git_installation(tmp_path_factory) -> Path:
    return install_package(f"git+{PROJECT.as_uri()}", tmp_path_factory.mktemp("git"))


@pytest.mark.parametrize("source", ["wheel_installation", "git_installation"])
def test_installed_package_lists_shipped_suites(source, request, tmp_path):
    bin_directory = request.getfixturevalue(source)
    content = run_command(
        bin_directory / "python", "-c", "from crossberg import shipped; print(shipped.ROOT)", cwd=tmp_path
    )
    assert Path(content.strip()).is_relative_to(bin_directory.parent.resolve())
    assert "evolution/" in run_command(bin_directory / "crossberg", "list", cwd=tmp_path)


@pytest.mark.engines
@pytest.mark.slow
def test_installed_package_runs_scenarios(wheel_installation, tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("CROSSBERG_STATE", str(tmp_path_factory.mktemp("state")))
    run_command(
        wheel_installation / "crossberg", "run", "--tag", "smoke", "--engines", "spark", "--out", "out", cwd=tmp_path
    )
    records = [json.loads(line) for line in (tmp_path / "out/run.jsonl").read_text().splitlines()]
    assert "pass" in {record["verdict"] for record in records if record["record"] == "cell"}
    assert records[-1]["record"] == "end"
