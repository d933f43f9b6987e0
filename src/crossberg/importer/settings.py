"""The settings read from the input files, independent of their formats."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

CATALOG_CLASS_KEY = ""  # the key of a Spark catalog's class among its properties
_CATALOG_PREFIXES = {"spark": "spark.sql.catalog.", "hive": "iceberg.catalog."}
_VALID_KEY = re.compile(r"-{0,2}[a-z][a-z0-9_-]*(\.[\w<>/*-]{1,60})+|--[A-Za-z-]{1,40}|-[A-Za-z]")

Settings = dict[str, str]


@dataclass
class ImportedConfig:
    """The settings read so far. A reference to an environment variable has Trino's syntax, ${ENV:NAME}."""

    settings: defaultdict[str, Settings] = field(default_factory=lambda: defaultdict(dict))  # by engine
    # By engine, then by catalog name.
    catalogs: defaultdict[str, dict[str, Settings]] = field(default_factory=lambda: defaultdict(dict))
    skipped: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # names, by reason
    notes: list[str] = field(default_factory=list)
    release_labels: list[tuple[str, str]] = field(default_factory=list)  # the option or key, and the release's name

    def add_setting(self, engine: str, key: str, value: str) -> None:
        """Add a setting. As in the engines, a later value overrides an earlier one."""
        settings, name = self.settings[engine], key
        if (prefix := _CATALOG_PREFIXES.get(engine)) and key.startswith(prefix):
            catalog, _, name = key.removeprefix(prefix).partition(".")
            settings = self.catalogs[engine].setdefault(catalog, {})
        value = re.sub(r"\$\{env:", "${ENV:", value.strip())
        if name in settings and settings[name] != value:
            self.notes.append(f"{mask_invalid_key(key)} is given more than once; the last value is used.")
        settings[name] = value

    def add_jars(self, jars: list[str]) -> None:
        """Add Maven coordinates or jar locations to `spark.jars`."""
        spark = self.settings["spark"]
        spark["spark.jars"] = ",".join(filter(None, [spark.get("spark.jars"), *jars]))

    def record_skipped(self, name: str, reason: str) -> None:
        if name not in self.skipped[reason]:
            self.skipped[reason].append(name)


def mask_invalid_key(key: str) -> str:
    """Mask `key` unless it looks like a setting name, since it may be part of a secret after a stray line break."""
    return key if _VALID_KEY.fullmatch(key) else "(a name that is not shown)"


def format_catalog_key(engine: str, catalog: str, key: str) -> str:
    """Return the full key of a catalog property, as it appears in the input."""
    return f"{_CATALOG_PREFIXES[engine]}{catalog}.{key}".rstrip(".") if engine in _CATALOG_PREFIXES else key
