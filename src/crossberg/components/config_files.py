"""Read and write the configuration formats of JVM services."""

from pathlib import Path
from xml.etree import ElementTree

import javaproperties


def read_settings(path: Path) -> dict[str, str]:
    """Read `key=value` lines literally, without escape processing. Comment lines are skipped."""
    lines = (line.strip() for line in path.read_text(encoding="utf-8").splitlines())
    pairs = (line.partition("=") for line in lines if line and not line.startswith("#"))
    return {key: value for key, _, value in pairs}


def format_java_properties(settings: dict[str, str]) -> str:
    """Format `settings` for `Properties.load`, which decodes Latin-1, so non-ASCII characters are escaped."""
    return javaproperties.dumps(settings, timestamp=False, ensure_ascii=True)


def format_hadoop_xml(settings: dict[str, str]) -> str:
    root = ElementTree.Element("configuration")
    for key, value in settings.items():
        entry = ElementTree.SubElement(root, "property")
        ElementTree.SubElement(entry, "name").text = key
        ElementTree.SubElement(entry, "value").text = value
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode")
