"""Group hazards into rules, one for each defect."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from crossberg.report.causes import is_new_failure
from crossberg.report.formatting import format_count, format_name_list, format_single_line
from crossberg.report.hazards import Hazard
from crossberg.results.records import Exposure, Impact

IMPACT_NAMES: dict[Impact, str] = {
    "data-loss": "data loss",
    "wrong-result": "wrong result",
    "error": "error",
    "ignored-setting": "ignored setting",
    "unsupported": "unsupported",
}
EXPOSURE_NAMES: dict[Exposure, str] = {"common": "common", "uncommon": "uncommon", "boundary-values": "boundary values"}
_FIELD_LABELS = ("Match", "Trigger", "Consequence", "Workaround", "Fixed in", "Link")
_DISRUPTIVE_IMPACTS = frozenset({"data-loss", "wrong-result", "error"})
_UNLABELLED_WRONG = "wrong data"


@dataclass(frozen=True)
class Advice:
    """What a rule says about `engines`. In its texts, backticks mark code only if `is_prose`."""

    engines: tuple[str, ...]
    trigger: str
    consequence: str | None
    workaround: str | None
    fixed_in: str | None
    link: str | None
    is_prose: bool  # written in a finding; otherwise it quotes the failure
    is_match: bool  # the failures resemble the finding, but are not recorded under it

    def list_fields(self) -> dict[str, str]:
        """Return the texts to display, by label."""
        texts = (
            "The failures resemble this finding, but are not recorded under it." if self.is_match else None,
            self.trigger,
            self.consequence,
            self.workaround or ("None is known. Avoid the trigger." if self.is_prose else None),
            self.fixed_in,
            self.link,
        )
        return {label: text for label, text in zip(_FIELD_LABELS, texts, strict=True) if text}


class Field(NamedTuple):
    """One labelled text of a rule. Backticks mark code only if `is_prose`."""

    label: str
    text: str
    is_prose: bool


@dataclass(frozen=True)
class Rule:
    defect: str
    hazards: list[Hazard]  # worst first; the first gives the rule its rank
    advice: list[Advice]  # one for each distinct text

    @property
    def impact(self) -> Impact:
        return self.hazards[0].impact

    @property
    def exposure(self) -> Exposure:
        return self.hazards[0].exposure

    @property
    def engines(self) -> list[str]:
        return list(dict.fromkeys(engine for advice in self.advice for engine in advice.engines))

    @property
    def label(self) -> str:
        return describe_severity(self.hazards[0])

    @property
    def finding_ids(self) -> list[str]:
        return list(dict.fromkeys(hazard.id for hazard in self.hazards if hazard.note))

    @property
    def is_major(self) -> bool:
        """Whether it can lose data, or is known to break ordinary use. No view may omit such a rule."""
        return self.impact == "data-loss" or self.is_ordinary or self.hazards[0].is_dialect_difference

    @property
    def is_ordinary(self) -> bool:
        """Whether its labels say that ordinary use loses data, gets a wrong result or fails."""
        return any(
            hazard.note and hazard.note.impact in _DISRUPTIVE_IMPACTS and hazard.is_common for hazard in self.hazards
        )

    @property
    def is_new(self) -> bool:
        """Whether neither a finding nor the baseline accounts for any of its failures."""
        return all(is_new_failure(fault.cell, fault.failure) for hazard in self.hazards for fault in hazard.faults)

    def list_fields(self) -> list[Field]:
        """List the texts to display. A text that is not true of every engine of the rule names its engines."""
        by_trigger: dict[tuple[str, str | None], list[Advice]] = {}
        for advice in self.advice:
            by_trigger.setdefault((advice.trigger, advice.consequence), []).append(advice)
        fields = []
        for group in by_trigger.values():
            engines_by_field: dict[Field, dict[str, None]] = {}
            for advice in group:
                for label, text in advice.list_fields().items():
                    field = Field(label, text, advice.is_prose)
                    engines_by_field.setdefault(field, {}).update(dict.fromkeys(advice.engines))
            for field in sorted(engines_by_field, key=lambda field: _FIELD_LABELS.index(field.label)):
                engines = list(engines_by_field[field])
                is_general = len(engines) == len(self.engines) or field.label == "Link"
                prefix = "" if is_general else f"On {format_name_list(engines)}: "
                fields.append(field._replace(text=prefix + field.text))
        return fields


def group_rules(hazards: Iterable[Hazard]) -> list[Rule]:
    """Return one rule for each defect, worst first."""
    by_defect: dict[str, list[Hazard]] = {}
    for hazard in sorted(hazards, key=lambda hazard: hazard.rank):
        by_defect.setdefault(hazard.defect, []).append(hazard)
    return [Rule(defect, group, _merge_advice(group)) for defect, group in by_defect.items()]


def limit_rules(rules: list[Rule], limit: int | None) -> tuple[list[Rule], list[Rule]]:
    """Split `rules` into those to show and the rest. All major rules are shown, and others up to `limit` in all."""
    minor_rules = [rule for rule in rules if not rule.is_major]
    omitted = [] if limit is None else minor_rules[max(0, limit - len(rules) + len(minor_rules)) :]
    omitted_defects = {rule.defect for rule in omitted}
    return [rule for rule in rules if rule.defect not in omitted_defects], omitted


def describe_omitted_rules(rules: list[Rule]) -> str:
    counts = Counter(describe_impact(rule.hazards[0]) for rule in rules)
    by_impact = ", ".join(f"{name}: {count:,}" for name, count in counts.items())
    return f"Not shown: {format_count(len(rules), 'lesser rule')}, none about data loss ({by_impact})."


def describe_impact(hazard: Hazard) -> str:
    """Name the impact. An unlabelled wrong result ranks as data loss, but is not known to be one."""
    if hazard.is_dialect_difference:
        return "dialect difference"
    return IMPACT_NAMES[hazard.impact] if hazard.is_labelled or hazard.verdict != "wrong" else _UNLABELLED_WRONG


def describe_severity(hazard: Hazard) -> str:
    if hazard.is_dialect_difference:
        return describe_impact(hazard)
    has_exposure = hazard.note and hazard.note.exposure
    return f"{describe_impact(hazard)}, {EXPOSURE_NAMES[hazard.exposure] if has_exposure else 'not labelled'}"


def describe_rule_counts(rules: list[Rule]) -> str:
    """Count the rules about silent faults, as a suffix such as ` (2 about data loss)`. It is empty without any."""
    counts = Counter(describe_impact(rule.hazards[0]) for rule in rules)
    topics = {"data loss": "data loss", _UNLABELLED_WRONG: _UNLABELLED_WRONG, "wrong result": "wrong results"}
    parts = [f"{counts[name]:,} about {topic}" for name, topic in topics.items() if counts[name]]
    return f" ({', '.join(parts)})" if parts else ""


def _merge_advice(hazards: list[Hazard]) -> list[Advice]:
    engines_by_text: dict[tuple[str, str | None, str | None, str | None, str | None, bool, bool], list[str]] = {}
    for hazard in hazards:
        if note := hazard.note:
            texts = note.trigger or note.reason, note.consequence, note.workaround, note.fixed_in, note.link
        else:
            texts = _describe_trigger(hazard), format_single_line(hazard.example.message, 400), None, None, None
        engines_by_text.setdefault((*texts, bool(note), hazard.is_match), []).append(hazard.engine)
    return [Advice(tuple(dict.fromkeys(engines)), *texts) for texts, engines in engines_by_text.items()]


def _describe_trigger(hazard: Hazard) -> str:
    """Describe where a failure without a finding occurred."""
    cell, failure = hazard.cells[0], hazard.example
    action = failure.statement.text if failure.statement else ", ".join(failure.probes[:1])
    subject = cell.scenario if hazard.is_dialect_difference else cell.id
    context = f"In {subject}" + (f" ({failure.location})" if failure.location else "")
    if hazard.is_blame_undetermined and cell.reader not in {None, cell.writer}:
        context += f", where {format_name_list([cell.writer, hazard.engine], 'or')} is at fault"
    return f"{context}: {format_single_line(action, 400)}" if action else context
