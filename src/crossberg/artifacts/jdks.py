"""Fetch JDKs from conda-forge into the cache, and compile launchers with them."""

import asyncio
import functools
import hashlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from crossberg import directories
from crossberg.artifacts import cache
from crossberg.artifacts.mirrors import get_conda_channel
from crossberg.errors import StackError
from crossberg.redaction import redact_secrets

# The JDK's other dependencies provide only fonts, audio and GUI support.
_HEADLESS_PACKAGES = {"openjdk", "libzlib", "libgcc", "libstdcxx", "libcxx"}
_QUERY_TIMEOUT_SECONDS = 30


def get_jdk_home(major_version: int) -> Path:
    return directories.get_cache_directory() / "jdk" / str(major_version)


def is_jdk_available(major_version: int) -> bool:
    """Return False only if the JDK is not cached, and the channel answers that it has none for this platform."""
    return get_jdk_home(major_version).exists() or _is_jdk_in_channel(major_version, get_conda_channel()[0])


@functools.cache
def _is_jdk_in_channel(major_version: int, channel: str) -> bool:
    marker = get_jdk_home(major_version).with_suffix(".unavailable")  # the last answer, for runs that are offline
    # rattler's exceptions have no common base class. `fetch_jdk` reports a channel that cannot be reached.
    with suppress(Exception), tempfile.TemporaryDirectory() as index_directory:
        query = _query_jdk(major_version, channel, Path(index_directory))
        if asyncio.run(asyncio.wait_for(query, _QUERY_TIMEOUT_SECONDS)):
            marker.unlink(missing_ok=True)
        else:
            marker.parent.mkdir(parents=True, exist_ok=True)
            marker.touch()
    return not marker.exists()


async def _query_jdk(major_version: int, channel: str, index_directory: Path) -> bool:
    import rattler

    client = rattler.Client.from_config(rattler.Config.load_from_default_locations("crossberg"))
    gateway = rattler.Gateway(cache_dir=index_directory, client=client)
    platforms = [rattler.Subdir.current(), rattler.Subdir("noarch")]  # without the second, it is not a channel
    return any(await gateway.query([channel], platforms, [f"openjdk {major_version}.*"], recursive=False))


def fetch_jdk(major_version: int) -> None:
    channel, secrets = get_conda_channel()
    try:
        cache.ensure_entry(
            get_jdk_home(major_version),
            lambda staging_directory: asyncio.run(_install_jdk(major_version, channel, staging_directory)),
        )
    except Exception as error:  # rattler's exceptions have no common base class
        raise StackError(
            redact_secrets(f"cannot install JDK {major_version} from {channel}: {error}", secrets)
        ) from None


async def _install_jdk(major_version: int, channel: str, staging_directory: Path) -> Path:
    import rattler

    client = rattler.Client.from_config(rattler.Config.load_from_default_locations("crossberg"))
    records = await rattler.solve(
        [channel],
        [f"openjdk {major_version}.*"],
        gateway=rattler.Gateway(cache_dir=staging_directory / "index", client=client),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        [record for record in records if record.name.normalized in _HEADLESS_PACKAGES],
        staging_directory / "jdk",
        cache_dir=staging_directory / "packages",
        alternative_target_prefix=get_jdk_home(major_version),
        client=client,
        show_progress=False,
    )
    return staging_directory / "jdk"


def compile_sources(major_version: int, sources: Sequence[Path], class_path: Sequence[Path]) -> Path:
    """Compile `sources` against `class_path`, and return the cached jar."""
    cache_key = repr((major_version, [source.read_bytes() for source in sources], [jar.name for jar in class_path]))

    def compile_jar(staging_directory: Path) -> Path:
        class_directory = staging_directory / "classes"
        class_directory.mkdir()
        javac = subprocess.run(
            [
                get_jdk_home(major_version) / "bin/javac",
                "-J-XX:TieredStopAtLevel=1",
                "-proc:none",
                "-nowarn",
                "-d",
                class_directory,
                *sources,
            ],
            env=os.environ | {"CLASSPATH": os.pathsep.join(map(str, class_path)), "LC_ALL": "C.UTF-8"},
            capture_output=True,
            text=True,
        )
        if javac.returncode:
            raise StackError(
                f"JDK {major_version} in {get_jdk_home(major_version)} failed to compile the launcher:\n{javac.stderr}"
            )
        return Path(shutil.make_archive(str(class_directory), "zip", class_directory))

    digest = hashlib.sha256(cache_key.encode()).hexdigest()[:16]
    return cache.ensure_entry(directories.get_cache_directory() / "launchers" / f"{digest}.jar", compile_jar)
