"""Resolve the transitive dependencies of a lock's roots with `mvn`."""

import logging
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from xml.sax.saxutils import escape

from crossberg.artifacts.lockfile import Coordinate, LockFile
from crossberg.artifacts.mirrors import Mirror, get_maven_mirror
from crossberg.errors import StackError

_LIST_GOAL = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:list"
_DEPENDENCY_LINE = re.compile(
    r"^ +([^:]+):([^:]+):([^:]+):(?:([^:]+):)?([^:]+):(?:compile|runtime):(.+?)(?: -- .*)?$", re.M
)
_ERROR_LINE = re.compile(r"^\[ERROR\][ \t]+(\S.*)", re.M)
_HELP_FOOTER = "-> [Help"  # followed only by generic Maven usage hints
_logger = logging.getLogger(__name__)


def resolve_artifacts(lock: LockFile) -> dict[Coordinate, Path]:
    """Return the dependencies of `lock` in class path order, each with its file in Maven's local repository."""
    roots = ", ".join(lock.roots)
    if not shutil.which("mvn"):
        raise StackError(f"no lock is shipped for {roots}, and generating one needs Maven. Add `mvn` to PATH")
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "pom.xml").write_text(_render_pom(lock))
        options = ["-DincludeScope=runtime", "-DoutputAbsoluteArtifactFilename", "-DoutputFile=dependencies.txt"]
        if mirror := get_maven_mirror():
            Path(directory, "settings.xml").write_text(_render_settings(mirror), encoding="utf-8")
            options += ["--settings", "settings.xml"]
            if (user_settings := Path.home() / ".m2/settings.xml").is_file():  # for its proxies and local repository
                options += ["--global-settings", str(user_settings)]
        command = ["mvn", "--batch-mode", "--quiet", _LIST_GOAL, *options]
        process = subprocess.run(command, cwd=directory, capture_output=True, text=True)
        _logger.debug(
            "mvn exited with status %d for %s\n%s", process.returncode, roots, process.stdout + process.stderr
        )
        if process.returncode:
            errors = "\n".join(dict.fromkeys(_ERROR_LINE.findall(process.stdout.partition(_HELP_FOOTER)[0])))
            raise StackError(f"Maven cannot resolve {roots}: {errors.strip() or process.stderr.strip()}")
        dependencies = _DEPENDENCY_LINE.findall(Path(directory, "dependencies.txt").read_text())
    return {
        Coordinate(group, name, version, packaging, classifier): Path(file)
        for group, name, packaging, classifier, version, file in dependencies
        if packaging != "pom"
    }


def _render_settings(mirror: Mirror) -> str:
    """Render settings.xml. Maven prefers a mirror of a named repository to a wildcard, so `central` has an entry."""
    mirrors = servers = ""
    for mirror_id, repositories in ("crossberg-central", "central"), ("crossberg", "*"):
        mirrors += (
            f"<mirror><id>{mirror_id}</id><mirrorOf>{repositories}</mirrorOf><url>{escape(mirror.url)}</url></mirror>"
        )
        if mirror.login:
            user, password = map(escape, mirror.login)
            servers += (
                f"<server><id>{mirror_id}</id><username>{user}</username><password>{password}</password></server>"
            )
    return f"<settings><mirrors>{mirrors}</mirrors><servers>{servers}</servers></settings>"


def _render_pom(lock: LockFile) -> str:
    exclusions = "".join(
        "<exclusion><groupId>{}</groupId><artifactId>{}</artifactId></exclusion>".format(*pattern.split(":"))
        for pattern in lock.exclude
    )
    dependencies = "".join(
        f"<dependency><groupId>{root.group}</groupId><artifactId>{root.name}</artifactId>"
        f"<version>{root.version}</version><type>{root.packaging}</type><classifier>{root.classifier}</classifier>"
        f"<exclusions>{exclusions}</exclusions></dependency>"
        for root in (Coordinate(*text.split(":")) for text in lock.roots)
    )
    return (
        "<project><modelVersion>4.0.0</modelVersion><groupId>crossberg</groupId><artifactId>lock</artifactId>"
        f"<version>1</version><dependencies>{dependencies}</dependencies></project>"
    )
