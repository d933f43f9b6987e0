"""Check that this machine meets the requirements of a stack."""

import os
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import psutil

from crossberg import directories
from crossberg.artifacts import discard_if_corrupt, get_jdk_home, load_lock
from crossberg.components.instance import Instance
from crossberg.components.versions import format_versions
from crossberg.stack import (
    IncompatibleStackError,
    StackSpec,
    find_missing_artifacts,
    find_shared_stack,
    get_build,
    get_container_engine_error,
    get_members,
    validate_stack_spec,
)

_MEMORY_PER_SERVICE = 1 << 30


@dataclass(frozen=True)
class Diagnostic:
    state: Literal["ok", "note", "problem"]  # only "problem" prevents a run
    text: str


def check_machine(stack_spec: StackSpec) -> Iterator[Diagnostic]:
    validate_stack_spec(stack_spec)
    instances = get_members(stack_spec)
    for instance in instances:
        yield _check_downloads(instance, stack_spec)
    for major_version in sorted({jdk for instance in instances if (jdk := get_build(instance, stack_spec).jdk)}):
        yield _check_jdk(major_version)
    yield _check_directory(
        directories.get_cache_directory(), "CROSSBERG_CACHE", find_missing_artifacts(stack_spec).required_bytes
    )
    yield _check_directory(directories.get_state_directory(), "CROSSBERG_STATE", 0)
    yield _check_memory(len(instances))
    if health_error := get_container_engine_error():
        yield Diagnostic(
            "problem" if stack_spec.containers else "note", f"{health_error}. Only --containers needs them"
        )
    else:
        yield Diagnostic("ok", "Docker Compose reaches a container engine")
    yield from _check_shared_stack()


def _check_downloads(instance: Instance, stack_spec: StackSpec) -> Diagnostic:
    locks = get_build(instance, stack_spec).locks.values()
    corrupt_jars = [jar for lock in locks for jar in load_lock(instance.engine, lock) if discard_if_corrupt(jar)]
    missing, name = find_missing_artifacts(stack_spec, [instance]), format_versions(instance.versions)
    if corrupt_jars:
        files = ", ".join(jar.coordinate.file_name for jar in corrupt_jars)
        return Diagnostic("note", f"{name}: removed the corrupt {files}; the next run fetches it again")
    if missing.jars or missing.clients:
        jars = f"{sum(jar.size for jar in missing.jars) / 1e6:.0f} MB of jars"
        downloads = " and ".join([jars] * bool(missing.jars) + ["its Python packages"] * bool(missing.clients))
        return Diagnostic("note", f"{name}: the next run fetches {downloads}, and needs the network for that")
    return Diagnostic("ok", f"{name}: all jars match their locks" if locks else f"{name}: nothing to fetch")


def _check_jdk(major_version: int) -> Diagnostic:
    home = get_jdk_home(major_version)
    if not home.exists():
        return Diagnostic("note", f"JDK {major_version}: the next run fetches it, and needs the network for that")
    try:
        subprocess.run([home / "bin/java", "-version"], capture_output=True, check=True)
    except OSError, subprocess.CalledProcessError:
        return Diagnostic(
            "problem", f"JDK {major_version} does not run. Delete {home}, and the next run fetches it again"
        )
    return Diagnostic("ok", f"JDK {major_version} runs")


def _check_directory(directory: Path, variable: str, required_bytes: int) -> Diagnostic:
    if not os.access(directories.find_existing_ancestor(directory), os.W_OK):
        return Diagnostic("problem", f"cannot write to {directory}. Set {variable} to a writable directory")
    if health_error := directories.get_disk_space_error(directory, required_bytes):
        return Diagnostic("problem", f"{health_error}. Free disk space, or set {variable} to another disk")
    return Diagnostic("ok", f"{directory} has {directories.get_free_bytes(directory) / 1e9:.0f} GB free")


def _check_memory(service_count: int) -> Diagnostic:
    total_bytes, required_bytes = psutil.virtual_memory().total, service_count * _MEMORY_PER_SERVICE
    if total_bytes < required_bytes:
        return Diagnostic(
            "problem",
            f"{service_count} services need about {required_bytes >> 30} GB of memory. Select fewer with --engines",
        )
    return Diagnostic("ok", f"{total_bytes >> 30} GB of memory")


def _check_shared_stack() -> Iterator[Diagnostic]:
    try:
        stack = find_shared_stack()
    except IncompatibleStackError as error:
        yield Diagnostic("note", f"{error}; until then, each run starts its own stack")
        return
    if stack is None:
        yield Diagnostic("ok", "no stack is up; each run starts its own")
        return
    health_errors = dict.fromkeys(filter(None, map(stack.get_health_error, stack.state.servers)))
    for health_error in health_errors:
        yield Diagnostic(
            "problem",
            f"on the stack that is up, {health_error}. Run `crossberg down`; logs: {stack.state.log_directory}",
        )
    if not health_errors:
        yield Diagnostic("ok", f"a stack is up, and these servers respond: {', '.join(stack.state.servers)}")
