"""The JVM options common to all services."""

import sys

from crossberg.components.instance import Instance
from crossberg.components.versions import get_builds
from crossberg.engines.description import Launch

_BASE_OPTIONS = (
    "-Duser.timezone=UTC",
    "-Dfile.encoding=UTF-8",
    "-Duser.language=en",
    "-Duser.country=US",
    "-Djava.net.preferIPv4Stack=true",  # one wildcard address for Launcher.java to replace, rather than two
    "-XX:+ExitOnOutOfMemoryError",  # an exit is detected; errors of a degraded JVM would be blamed on the engine
    "-XX:-UsePerfData",  # a killed JVM would leave its file in /tmp
)
_TUNING_OPTIONS = (
    # Statements are small and rarely repeat, so the optimizing compiler costs more time than it saves.
    "-XX:TieredStopAtLevel=1",
    "-XX:ReservedCodeCacheSize=256m",  # the default size for that mode fills up, which disables compilation
    "-XX:+UseSerialGC",
    "-XX:MetaspaceSize=256m",  # no full collections while classes load
    "-Xms256m",
    "-Xmn128m",
    *["-XX:+UseTransparentHugePages"] * (sys.platform == "linux"),  # TLB misses are expensive in a VM
)
# Each server would verify tens of thousands of classes.
_NO_VERIFICATION_OPTIONS = ("-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote")
_JDK_8_TUNING_OPTIONS = ("-XX:-UseBiasedLocking",)  # each revocation of a bias stops all threads

_OPENED_PACKAGES = (
    *("java.io", "java.lang", "java.lang.invoke", "java.lang.ref", "java.lang.reflect", "java.net", "java.nio"),
    *("java.security", "java.text", "java.util", "java.util.concurrent", "java.util.concurrent.atomic"),
    *("java.util.regex", "jdk.internal.loader", "jdk.internal.ref", "sun.nio.ch", "sun.nio.cs", "sun.util.calendar"),
)


def get_jvm_options(jdk: int, launch: Launch, instance: Instance, tuned: bool) -> tuple[str, ...]:
    opens = (f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in _OPENED_PACKAGES if jdk > 8)
    tuning = (
        *_TUNING_OPTIONS,
        *_JDK_8_TUNING_OPTIONS * (jdk == 8),
        *_NO_VERIFICATION_OPTIONS * _uses_shipped_build(instance),
        f"-Xmx{launch.heap_mb}m",
        *launch.tuning,
    )
    return (*_BASE_OPTIONS, *opens, *tuning * tuned)


def _uses_shipped_build(instance: Instance) -> bool:
    """Return whether `instance` is a tuned, shipped build. Elsewhere a VerifyError may be the result to report."""
    return instance.is_tuned and any(build.versions == instance.versions for build in get_builds(instance.engine))
