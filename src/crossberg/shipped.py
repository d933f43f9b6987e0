"""Paths of the shipped suites, fixtures, engine directories and Compose files."""

from pathlib import Path

_PACKAGE_DIRECTORY = Path(__file__).resolve().parent
_WHEEL_CONTENT_DIRECTORY = _PACKAGE_DIRECTORY / "content"
ROOT = _WHEEL_CONTENT_DIRECTORY if _WHEEL_CONTENT_DIRECTORY.is_dir() else _PACKAGE_DIRECTORY.parents[1]

COMPOSE = ROOT / "compose"
ENGINES = ROOT / "engines"
FIXTURES = ROOT / "fixtures"
SUITES = ROOT / "suites"
