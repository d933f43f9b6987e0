"""Match findings to arbitrary tables by their traits."""

from collections.abc import Iterator, Mapping, Sequence

from crossberg.judge.verdicts import Judgement
from crossberg.model.traits import ANY_ENGINE, Traits, matches_traits
from crossberg.results.finding_index import FindingIndex
from crossberg.results.findings import Finding

_ANY_READ = frozenset({"read:scan", "read:filter", "read:aggregate"})


class TraitMatcher:
    def __init__(self, findings: Sequence[Finding], finding_index: FindingIndex) -> None:
        self._descriptions = [(finding, when) for finding in findings for when in finding.when]
        ids = {finding.id for finding in findings if finding.verdict == "error"}
        self._errors: Mapping[tuple[str, str], str] = {
            (cell_key.reader or cell_key.writer, signature): record.finding
            for cell_key, records in finding_index.signature_records.items()
            for record in records
            for signature in record.signatures.values()
            if record.finding in ids
        }

    def find_engine_findings(self, engine: str, traits: Traits) -> Iterator[Finding]:
        for finding, when in self._descriptions:
            if (finding.engine == engine or ANY_ENGINE in when) and matches_traits(when, traits):
                yield finding

    def get_read_finding_ids(self, engine: str, traits: Traits) -> set[str]:
        """Return the ids of the findings that any read of a table with `traits` would reproduce."""
        return {finding.id for finding in self.find_engine_findings(engine, traits | _ANY_READ)}

    def find_applicable_findings(self, traits: Traits) -> list[Finding]:
        """Return the findings that can affect a table with `traits`, regardless of its values and of the operation."""
        applicable = {}
        for finding, when in self._descriptions:
            table_patterns = [pattern for pattern in when.split() if not pattern.startswith(("value:", "do:", "read:"))]
            if table_patterns and "do:create" not in when.split() and matches_traits(" ".join(table_patterns), traits):
                applicable[finding.id] = finding
        return list(applicable.values())

    def find_explaining_finding_id(self, engine: str, traits: Traits, judgement: Judgement) -> str | None:
        if finding := self._errors.get((engine, judgement.signature)):
            return finding
        return next((f.id for f in self.find_engine_findings(engine, traits) if f.verdict == judgement.verdict), None)
