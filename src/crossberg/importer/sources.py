"""Detects each input file's format from its content, and reads properties files."""

import json
import re
import sys
from collections.abc import Sequence
from pathlib import Path

import javaproperties

from crossberg.errors import UsageError
from crossberg.importer.aws_cli import AWS_COMMAND, read_aws_command
from crossberg.importer.command_lines import read_command
from crossberg.importer.documents import read_document
from crossberg.importer.releases import find_release_labels
from crossberg.importer.settings import ImportedConfig, Settings
from crossberg.importer.shell import split_commands
from crossberg.platforms.releases import find_platform, get_platform, is_release_label

_CODE_FENCE = re.compile(r"^[ \t]*```\w*[ \t]*$", re.MULTILINE)
_CONFIGURE_MAGIC = re.compile(r"^[ \t]*%%configure\b[^\n{]*", re.MULTILINE)
_JSON_START = re.compile(r"(\s*//.*\n)*\s*[\[{]")
_SPARK_FLAG = re.compile(
    r"^(?![ \t]*(#|spark\.)).*?(?<![\w-])((--|\u2013|—)(conf|packages|jars)\b|-c ['\"]?spark\.)", re.M
)
_GCLOUD_CLUSTER_COMMAND = re.compile(r"^[ \t$]*gcloud (\w+ )?dataproc clusters create\b", re.MULTILINE)
_COMPOSE_SERVICES = re.compile(r"""^["']?services["']?:[ \t]*(#.*)?$""", re.MULTILINE)
# Settings that only one of the two engines has.
_ENGINE_SPECIFIC_SETTINGS = {
    "trino": re.compile(r"(fs|s3|gcs|azure|iceberg\.rest-catalog)\.|iceberg\.catalog\.type=(hive_metastore|glue)$"),
    "presto": re.compile(r"iceberg\.(catalog\.warehouse|rest\.)|iceberg\.catalog\.type=(hive|hadoop)$"),
}


def read_sources(paths: Sequence[Path], engine: str | None) -> ImportedConfig:
    """Read `paths` in order. `engine` is the engine that catalog files belong to.

    `-` is standard input. A path that does not exist can be the name of a release.
    """
    config = ImportedConfig()
    for path in paths:
        label = str(path)
        if (find_platform(label) or (is_release_label(label) and label[-1].isdigit())) and not path.exists():
            config.release_labels.append(("", get_platform(label).name))
        else:
            _read_source(path, engine, config)
    return config


def _read_source(path: Path, engine: str | None, config: ImportedConfig) -> None:
    text, source_name = _read_text(path), str(path)
    config.release_labels += find_release_labels(text)
    if path.suffix == ".ipynb":
        text = _extract_configure_cell(text, source_name)
    if cell := _CONFIGURE_MAGIC.search(text):
        read_document("\n" * text.count("\n", 0, cell.end()) + text[cell.end() :], source_name, config)
    elif _JSON_START.match(text):
        read_document(text, source_name, config)
    elif _COMPOSE_SERVICES.search(text) and path.suffix != ".sh":
        raise UsageError(
            f"{path} is a Compose file, which needs no import: name it in a stack file with `compose =`, "
            "as docs/own-stacks.md shows"
        )
    elif _GCLOUD_CLUSTER_COMMAND.search(text):
        config.record_skipped(path.name, "only --image-version is read from a gcloud command that creates a cluster")
    elif _SPARK_FLAG.search(text) or AWS_COMMAND.search(re.sub(r"(?m)^[ \t]*#.*|\\\n", "", text)):
        for words in split_commands(text, source_name):
            is_aws_command = AWS_COMMAND.search(" ".join(words)) and "--conf" not in words
            (read_aws_command if is_aws_command else read_command)(words, source_name, config)
    else:
        _read_properties(text, path, engine, config)


def _read_text(path: Path) -> str:
    try:
        text = (sys.stdin.buffer.read() if path == Path("-") else path.read_bytes()).decode("utf-8-sig")
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    return _CODE_FENCE.sub("", re.sub(r"\r\n?", "\n", text))


def _extract_configure_cell(notebook: str, source_name: str) -> str:
    """Return the last %%configure cell, since each starts a new session."""
    try:
        sources = ["".join(cell["source"]) for cell in json.loads(notebook)["cells"] if cell["cell_type"] == "code"]
        return [source for source in sources if _CONFIGURE_MAGIC.search(source)][-1]
    except ValueError, LookupError, TypeError:
        raise UsageError(f"{source_name} is not a notebook with a %%configure cell") from None


def _read_properties(text: str, path: Path, engine: str | None, config: ImportedConfig) -> None:
    try:
        pairs = javaproperties.loads(text.replace("\xa0", " "), object_pairs_hook=list)
    except javaproperties.InvalidUEscapeError:
        raise UsageError(f"{path} has an invalid \\u escape; write a backslash as \\\\") from None
    settings = {key: value.strip() for key, value in pairs}
    if "connector.name" in settings:
        if settings["connector.name"] != "iceberg":
            config.record_skipped(path.name, "its connector.name is not iceberg")
            return
        catalogs = config.catalogs[engine or _detect_engine(settings, path, config)]
        if catalogs.setdefault(path.stem, settings) != settings:
            raise UsageError(f"{path} defines catalog {path.stem} a second time; import only one of the files")
    elif any(key.startswith("spark.") for key in settings):
        for key, value in pairs:
            config.add_setting("spark", key, value)
    elif any(key.startswith("iceberg.") for key in settings):
        raise UsageError(f"{path} has catalog settings, but lacks the line `connector.name=iceberg`")
    elif engine and any("." in key for key in settings):  # the engine's config.properties
        for key, value in pairs:
            config.add_setting(engine, key, value)
    elif find_release_labels(text):
        config.record_skipped(path.name, "only the release label is read from a file of this format")
    else:
        raise UsageError(
            f"{path} has an unrecognized format; expected a Spark or AWS CLI command, spark-defaults.conf, "
            "a %%configure cell, EMR's configurations.json, or a Presto or Trino catalog file with `connector.name`"
        )


def _detect_engine(settings: Settings, path: Path, config: ImportedConfig) -> str:
    lines = [f"{key}={value}".lower() for key, value in settings.items()]
    by_settings = [engine for engine, pattern in _ENGINE_SPECIFIC_SETTINGS.items() if any(map(pattern.match, lines))]
    by_path = [engine for engine in _ENGINE_SPECIFIC_SETTINGS if engine in str(path).lower()]
    for engines, evidence in (by_settings, "settings"), (by_path, "path"):
        if len(engines) == 1:
            note = f"{path.name} was read as a {engines[0]} catalog, based on its {evidence}; --engine overrides this."
            config.notes.append(note)
            return engines[0]
    raise UsageError(f"cannot detect the engine of {path}; add --engine presto or --engine trino")
