"""Match the failures of an audit to findings, by the table's traits and the failing column's statistics."""

import dataclasses
from collections.abc import Iterator

from msgspec.structs import replace

from crossberg.audit.outcomes import AuditOutcomes
from crossberg.audit.replicas import find_applicable_findings
from crossberg.audit.tables import AuditedTable
from crossberg.judge.verdicts import FAULTS
from crossberg.model.traits import TYPES, Traits, get_row_traits
from crossberg.plan.steps import Plan, Rows
from crossberg.plan.types import Field, Path, Struct, get_type_name, walk_fields
from crossberg.results.finding_index import CellEnvironment, FindingIndex
from crossberg.results.findings import Finding
from crossberg.results.known_faults import KnownFaultMatcher
from crossberg.results.records import Cell, Failure, Outcome, Run
from crossberg.results.trait_matcher import TraitMatcher


class AuditMatcher:
    """Finds the findings that concern an audited table. None of them makes a failure expected."""

    def __init__(self, run: Run, finding_index: FindingIndex) -> None:
        self.run = run
        self._trait_matcher = TraitMatcher([finding_index.findings[note.id] for note in run.findings], finding_index)
        self._fault_matcher = KnownFaultMatcher(finding_index)

    def find_applicable_findings(self, table: AuditedTable, replica: Plan) -> list[Finding]:
        return find_applicable_findings(self._trait_matcher, table, replica)

    def add_matches(self, cell: Cell, table: AuditedTable, table_traits: Traits, outcomes: AuditOutcomes) -> Cell:
        """Return `cell` with a `match` on each failure whose probes all resemble one finding."""
        if cell.reader is None or not cell.failures:
            return cell
        reader = cell.reader
        # Which engine wrote the table is unknown.
        environment = CellEnvironment.from_run(self.run, cell.scenario, reader, reader)
        environment = dataclasses.replace(environment, key=dataclasses.replace(environment.key, writer=cell.writer))
        outcomes_by_probe = {outcome.probe: outcome for outcome in cell.outcomes}

        def find_match_id(outcome: Outcome) -> str | None:
            path = outcomes.probe_columns.get(outcome.probe)
            if path is None and outcome.verdict == "wrong":
                traits = _narrow_traits(table, table_traits, [])
            else:
                traits = _narrow_traits(
                    table, table_traits, [path] if path else [(name,) for name in table.schema.names]
                )
            signature = outcomes.unmasked_signatures.get((reader, outcome.probe), outcome.signature)
            traits |= {f"read:{outcome.kind}"}
            finding = self._fault_matcher.find_match(environment, replace(outcome, signature=signature), traits)
            return finding.id if finding else None

        def add_match(failure: Failure) -> Failure:
            if failure.verdict not in FAULTS:
                return failure
            finding_ids = {find_match_id(outcomes_by_probe[probe]) for probe in failure.probes}
            return replace(failure, match=finding_ids.pop() if len(finding_ids) == 1 else None)

        return replace(cell, failures=list(map(add_match, cell.failures)))


def _narrow_traits(table: AuditedTable, table_traits: Traits, paths: list[Path]) -> Traits:
    """Return `table_traits` with only the types, transforms and values of the fields at, above or below `paths`."""
    fields = {
        path: field
        for path, field in walk_fields(table.schema)
        if any(path[: len(other)] == other[: len(path)] for other in paths)
    }
    type_names = {get_type_name(field.type) for field in fields.values()}
    sources = {source for file in table.data_files for part in file.data_file.spec or () for source in part.sources}
    source_type_names = {get_type_name(field.type) for path, field in fields.items() if path in sources}

    def is_relevant(trait: str) -> bool:
        prefix, _, name = trait.rpartition(":")
        if name in TYPES:
            return name in (source_type_names if prefix else type_names)
        return prefix != "value" and (not trait.endswith("-field") or "struct" in type_names)

    value_traits = (trait for path, field in fields.items() for trait in _list_value_traits(table, path, field))
    return frozenset((*filter(is_relevant, table_traits), *value_traits))


def _list_value_traits(table: AuditedTable, path: Path, field: Field) -> Iterator[str]:
    """Yield the `value:` traits that the manifests show for one field."""
    statistics = [file.data_file.statistics[path] for file in table.data_files if path in file.data_file.statistics]
    bounds = {(bound,) for entry in statistics for bound in (entry.lower, entry.upper) if bound is not None}
    yield from get_row_traits(Rows(Struct((field,)), tuple(bounds)))
    if any(entry.nulls != 0 for entry in statistics):
        yield "value:null"
    if any(entry.nans for entry in statistics):
        yield "value:nan"
    if len(path) > 1:  # some writers leave a NULL struct out of the NULL counts of its fields
        yield "value:null-struct"
