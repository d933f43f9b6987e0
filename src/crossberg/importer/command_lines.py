"""Reads the flags of spark-submit, spark-sql, spark-shell and pyspark."""

import re
from collections.abc import Sequence

from crossberg.errors import UsageError
from crossberg.importer.rules import CLUSTER_REASON
from crossberg.importer.settings import ImportedConfig, mask_invalid_key
from crossberg.importer.shell import split_commands

_LAUNCHER = re.compile(r"(.*[/\\])?(spark3?-(submit|sql|shell)|pyspark3?|start-(thriftserver|connect-server)\.sh)")
_QUOTED_COMMAND = re.compile(r"\b(spark3?-(submit|sql|shell)|pyspark3?)\s+-")
_APPLICATION = re.compile(r"[^=]*\.(py|jar|[rR])")
_PREFIXES = {"--conf": "", "-c": "", "--hiveconf": "spark.hadoop."}
_SWITCHES = {"--verbose", "-v", "--supervise", "--load-spark-defaults", "--silent", "-S"}


def read_script(script: str, source_name: str, config: ImportedConfig) -> None:
    for words in split_commands(script, source_name):
        read_command(words, source_name, config)


def read_command(words: Sequence[str], source_name: str, config: ImportedConfig) -> None:
    """Read a Spark command, also as the argument of `ssh` or `bash -c`, or bare flags. Ignore other commands."""
    scripts = [word for word in words if "--conf" in word and _QUOTED_COMMAND.search(word)]
    launchers = [index for index, word in enumerate(words) if _LAUNCHER.fullmatch(word)]
    if words and words[0].startswith("-"):
        read_flags(words, source_name, config)
    elif launchers:
        read_flags(words[launchers[0] + 1 :], source_name, config)
    elif "--conf" in words:
        read_flags(words[words.index("--conf") :], source_name, config)
    elif len(words) > 1:
        for script in scripts:
            read_script(script, source_name, config)


def read_flags(words: Sequence[str], source_name: str, config: ImportedConfig) -> None:
    remaining_words = iter(words)
    for word in remaining_words:
        if _APPLICATION.fullmatch(word):
            if any(remaining_words):
                config.record_skipped(
                    "the arguments after the application file", "Spark passes them to the application"
                )
            return
        if not word.startswith("-"):
            if word.strip() and not _LAUNCHER.fullmatch(word):
                config.record_skipped("an argument without a flag", "a value with spaces in it needs quotes")
            continue
        flag, has_value, value = word.partition("=")
        if not has_value and flag not in _SWITCHES:
            value = next(remaining_words, "")
        match flag:
            case "--conf" | "-c" | "--hiveconf":
                key, is_pair, value = value.partition("=")
                if not is_pair or key.startswith("-"):
                    raise UsageError(
                        f"{source_name}: {flag} is not followed by KEY=VALUE; remove any space around the ="
                    )
                config.add_setting("spark", _PREFIXES[flag] + key.strip(), value)
            case "--packages" | "--jars":
                config.add_jars([value])
            case "--properties-file":
                config.record_skipped(flag, "pass that file too, before this one")
            case _:
                config.record_skipped(mask_invalid_key(flag), CLUSTER_REASON)
