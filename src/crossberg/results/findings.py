"""Read findings.toml, in which each entry is one root cause and the outcomes that it may cover."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from crossberg.errors import UsageError
from crossberg.model.traits import expand_trait_pattern
from crossberg.plan.types import InvalidPlanError
from crossberg.results.capabilities import CAPABILITIES
from crossberg.results.records import Exposure, FindingKind, FindingNote, Impact, Outcome
from crossberg.toml_files import convert_table, format_suggestion, read_toml

FINDINGS_FILE = "findings.toml"
Globs = str | list[str]
_Id = Annotated[str, msgspec.Meta(pattern=r"^[a-z0-9][a-z0-9.-]*$")]
_IMPACTS_BY_VERDICT: dict[str, tuple[Impact, ...]] = {
    "wrong": ("data-loss", "wrong-result", "ignored-setting"),
    "error": ("data-loss", "error", "unsupported"),  # a failed statement can still have changed the table
    "refused": ("error", "unsupported"),
}


@dataclass(frozen=True)
class CellKey:
    """Identifies a cell by engine names instead of instance names."""

    scenario: str
    writer: str
    reader: str | None


class FindingMatcher(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    scenario: Globs = "*"
    probe: Globs = "*"
    signature: str = ""  # a regular expression
    writer: Globs = "*"
    reader: Globs | None = None  # the engine at fault wrote the table, and these engines read it
    role: Literal["writer", "reader", "setup"] | None = None  # by default, writer and reader

    def matches_outcome(self, engine: str, cell_key: CellKey, outcome: Outcome, setup_engine: str | None) -> bool:
        if self.role == "setup":
            is_attributed = engine == setup_engine and _matches_any_glob(cell_key.reader or "", self.reader or "?*")
        elif self.reader is not None:
            is_attributed = engine == cell_key.writer and _matches_any_glob(cell_key.reader or "", self.reader)
        elif not cell_key.reader:
            is_attributed = engine == cell_key.writer and self.role != "reader"
        elif outcome.blame == "writer":
            is_attributed = engine == cell_key.writer and self.role == "writer"
        else:
            is_attributed = engine == cell_key.reader and self.role != "writer"
        return is_attributed and self.matches_patterns(cell_key, outcome)

    def names_error(self, signature: str) -> bool:
        return bool(self.signature and re.search(self.signature, signature))

    def matches_patterns(self, cell_key: CellKey, outcome: Outcome) -> bool:
        return (
            _matches_any_glob(cell_key.scenario, self.scenario)
            and _matches_any_glob(cell_key.writer, self.writer)
            and _matches_any_glob(outcome.probe, self.probe)
            and bool(re.search(self.signature, outcome.signature))
        )


def _matches_any_glob(text: str, globs: Globs) -> bool:
    return any(fnmatchcase(text, glob) for glob in ([globs] if isinstance(globs, str) else globs))


def _is_in_range(version: str | None, listed: list[str]) -> bool:
    """Return whether `version` is one of the `listed` versions, or is a release between two of them."""
    if version is None or version in listed:
        return version is not None
    release, releases = _parse_release(version), list(filter(None, map(_parse_release, listed)))
    return bool(release and releases) and min(releases) <= release <= max(releases)


@cache
def _parse_release(version: str) -> tuple[int, ...]:
    """Return the numbers of `version`, or nothing for a user's jar or a vendor's build."""
    return tuple(map(int, version.split("."))) if re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,9})*", version) else ()


class Finding(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    id: _Id
    versions: Annotated[dict[str, list[str]], msgspec.Meta(min_length=1)]  # by `--use` name; the first is the engine
    verdict: Literal["wrong", "refused", "error"]
    kind: FindingKind
    reason: str
    covers: Annotated[list[FindingMatcher], msgspec.Meta(min_length=1)]
    workaround: str | None = None
    link: Annotated[str, msgspec.Meta(pattern=r"^https?://\S+$")] | None = None
    catalogs: Globs = "*"
    stores: Globs = "*"
    when: list[str] = []  # trait patterns of the affected tables
    impact: Impact | None = None
    exposure: Exposure | None = None
    defect: _Id | None = None
    fixed_in: str | None = None
    capabilities: list[str] = []
    trigger: str | None = None
    consequence: str | None = None
    owner: str | None = None
    expires: date | None = None  # the last day on which it holds, in UTC
    intermittent: bool = False

    @property
    def engine(self) -> str:
        return next(iter(self.versions))

    def is_missing_feature(self, outcome: Outcome) -> bool:
        """Return whether the failed `outcome` only shows that the engine lacks or declines a feature."""
        if self.verdict == "error":  # unlike a refusal, an error can have any cause, unless `covers` names it
            return self.kind == "missing feature" and any(
                matcher.names_error(outcome.signature) and _matches_any_glob(outcome.probe, matcher.probe)
                for matcher in self.covers
            )
        return self.verdict == "refused" and self.kind in {"missing feature", "by design"}

    def names_scenario(self, variant_id: str) -> bool:
        return any(_matches_any_glob(variant_id, matcher.scenario) for matcher in self.covers)

    def applies_to(self, versions: Mapping[str, str], catalog: str, storage: str) -> bool:
        has_version = all(_is_in_range(versions.get(name), listed) for name, listed in self.versions.items())
        return has_version and self.allows_backends(catalog, storage)

    def allows_backends(self, catalog: str, storage: str) -> bool:
        return _matches_any_glob(catalog, self.catalogs) and _matches_any_glob(storage, self.stores)

    def may_cover(self, cell_key: CellKey, outcome: Outcome, setup_engine: str | None) -> bool:
        return outcome.verdict == self.verdict and any(
            matcher.matches_outcome(self.engine, cell_key, outcome, setup_engine) for matcher in self.covers
        )

    def to_note(self) -> FindingNote:
        note = msgspec.convert({"engine": self.engine, **msgspec.to_builtins(self)}, FindingNote)
        texts = {name: getattr(note, name) or "" for name in ("reason", "workaround", "trigger", "consequence")}
        return msgspec.structs.replace(note, **{name: " ".join(text.split()) or None for name, text in texts.items()})


def get_today() -> date:
    return datetime.now(UTC).date()


def read_findings(path: Path) -> list[Finding]:
    document, text = read_toml(path)
    entries = document.pop("finding", [])
    if document or not isinstance(entries, list):
        raise UsageError(f"{path}:1: each entry must start with [[finding]], not {next(iter(document), '[finding]')!r}")
    start_lines = [n for n, line in enumerate(text.splitlines(), 1) if re.match(r"\s*\[\[\s*finding\s*\]\]", line)]
    return [
        _parse_finding(entry, f"{path}:{start_lines[n] if n < len(start_lines) else 1}")
        for n, entry in enumerate(entries)
    ]


def _parse_finding(entry: object, location: str) -> Finding:
    finding = convert_table(entry, Finding, location)
    try:
        for matcher in finding.covers:
            re.compile(matcher.signature)
        for pattern in " ".join(finding.when).split():
            expand_trait_pattern(pattern)
    except InvalidPlanError as error:
        raise UsageError(f"{location}: {error}") from None
    except re.error as error:
        raise UsageError(f"{location}: a signature is not a regular expression: {error}") from None
    if not finding.reason.strip():
        raise UsageError(f"{location}: finding {finding.id} is still a draft: give it a reason")
    if problem := _find_label_problem(finding) or _find_intermittent_problem(finding):
        raise UsageError(f"{location}: finding {finding.id} {problem}")
    return finding


def _find_label_problem(finding: Finding) -> str | None:
    impacts = _IMPACTS_BY_VERDICT[finding.verdict]
    if finding.impact and finding.impact not in impacts:
        return f"has impact `{finding.impact}`, but verdict `{finding.verdict}` allows only {', '.join(impacts)}"
    for name in finding.capabilities:
        if name not in CAPABILITIES:
            return f"names the unknown capability `{name}`{format_suggestion(name, CAPABILITIES)}"
    return None


def _find_intermittent_problem(finding: Finding) -> str | None:
    if finding.intermittent and finding.verdict == "refused":
        return "is intermittent, but a refusal does not depend on timing. Only a race may fail intermittently."
    if finding.intermittent and any(matcher.scenario in ("*", ["*"]) for matcher in finding.covers):
        return "is intermittent, so each entry of `covers` must name a `scenario` that has a race"
    return None
