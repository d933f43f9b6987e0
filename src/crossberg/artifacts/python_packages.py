"""Install Python packages into isolated directories, for Python services and for the clients of engines."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

from crossberg import directories
from crossberg.artifacts import cache
from crossberg.errors import StackError

# pip keeps the user's index and proxy. These settings describe the user's environment, which may pin another version.
_PIP_OVERRIDES = {
    "PIP_CONSTRAINT": os.devnull,
    "PIP_REQUIRE_HASHES": "0",
    "PIP_REQUIRE_VIRTUALENV": "0",
    "PIP_USER": "0",
}


def get_packages_path(requirements: tuple[str, ...]) -> Path:
    digest = hashlib.sha256(repr((sys.implementation.cache_tag, requirements)).encode()).hexdigest()[:16]
    return directories.get_cache_directory() / "clients" / digest


def fetch_python_packages(requirements: tuple[str, ...]) -> None:
    def install_packages(staging_directory: Path) -> Path:
        target = staging_directory / "packages"
        pip = subprocess.run(
            [sys.executable, "-Pm", "pip", "install", "--quiet", "--no-compile", f"--target={target}", *requirements],
            env=os.environ | _PIP_OVERRIDES,
            capture_output=True,
            text=True,
        )
        if pip.returncode:
            raise StackError(f"cannot install {' '.join(requirements)}:\n{pip.stderr.strip()}")
        return target

    cache.ensure_entry(get_packages_path(requirements), install_packages)
