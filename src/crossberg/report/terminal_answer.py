"""Render the answer and the capability matrix for a terminal."""

import textwrap
from collections.abc import Iterator
from itertools import groupby

from rich import box
from rich.table import Table
from rich.text import Text

from crossberg.report.answer import ORDINARY_RULES_HEADING, Answer, group_by_limits, group_by_workaround
from crossberg.report.formatting import IMPACT_MARKS, SUPPORT_MARKS, escape_control_characters, format_name_list
from crossberg.report.hazards import Hazard
from crossberg.report.matrix import CapabilityMatrix, Square
from crossberg.report.rules import IMPACT_NAMES, Rule, describe_omitted_rules, limit_rules
from crossberg.results.capabilities import CAPABILITIES

_LABEL_WIDTH = len("Consequence: ")
_RULE_INDENT = " " * 4


def wrap_text(text: str, width: int, style: str = "", prefix: str = "", indent: str | None = None) -> Text:
    """Wrap `text` at spaces, so that ids and links stay whole. Later lines start with `indent`, or under the text."""
    wrapped = textwrap.fill(
        escape_control_characters(text),
        width,
        initial_indent=prefix,
        subsequent_indent=" " * len(prefix) if indent is None else indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return Text(wrapped, style)


def render_ordinary_rules(answer: Answer, width: int) -> Iterator[Text]:
    if answer.ordinary_rules:
        yield Text(f"\n{ORDINARY_RULES_HEADING}", "bold")
    for number, rule in enumerate(answer.ordinary_rules, 1):
        yield _render_title(rule, number, width)
        yield from _render_fields(rule, width)


def render_data_loss_reminder(answer: Answer, width: int) -> Iterator[Text]:
    """Render only the trigger of each rule against data loss in ordinary use."""
    for rule in answer.ordinary_rules:
        if (rule.impact, rule.exposure) == ("data-loss", "common"):
            text = f"Loses data: {' '.join(field.text for field in rule.list_fields() if field.label == 'Trigger')}"
            text += f" ({format_name_list(rule.engines)})"
            yield wrap_text(text, width, "red", prefix="  ", indent=_RULE_INDENT)


def render_sharing(answer: Answer, width: int) -> Iterator[Text]:
    """Render what works, what works for some engines, and what does not."""
    for heading, group in answer.group_sharing().items():
        yield Text(f"{heading} ({len(group)})", "bold")
        for condition, names in group_by_limits(group).items():
            yield wrap_text(", ".join(names) + f": {condition}" * bool(condition), width, prefix="  ", indent=" " * 4)
    if workarounds := group_by_workaround(answer.sharing):
        yield Text("Needs a workaround", "bold")
        for workaround, names in workarounds.items():
            yield wrap_text(f"{', '.join(names)}: {workaround}", width, prefix="  ", indent=" " * 4)


def render_rules(answer: Answer, width: int, limit: int | None) -> Iterator[Text]:
    """Render the major rules, and others up to `limit` in all. New failures are left to the list of those."""
    rules = [rule for rule in answer.rules if answer.has_core_results or not rule.is_new]
    shown, omitted = limit_rules(rules, limit)
    if shown:
        scope = " for the known failures" * (len(rules) < len(answer.rules))
        yield Text(f"\nRules{scope}, worst first", "bold")
    for number, rule in enumerate(shown, 1):
        yield _render_title(rule, number, width)
        if answer.has_core_results and rule.is_ordinary:
            yield Text(f'{_RULE_INDENT}See "{ORDINARY_RULES_HEADING}" above.', "dim")
        elif rule.is_new:
            text = f'New, in {rule.hazards[0].cells[0].id}. See "Unexpected" below.'
            yield wrap_text(text, width, prefix=_RULE_INDENT)
        else:
            yield from _render_fields(rule, width)
    if omitted:
        yield wrap_text(f"{describe_omitted_rules(omitted)} To see them: crossberg show RUN --all", width, "dim")


def _render_title(rule: Rule, number: int, width: int) -> Text:
    prefix = f"{number}. ".ljust(len(_RULE_INDENT))
    label = f"{IMPACT_MARKS[rule.impact].symbol} {rule.label}"
    names = f" ({', '.join(rule.finding_ids)})" if rule.finding_ids else ""
    title = wrap_text(f"{label}: {format_name_list(rule.engines)}{names}", width, prefix=prefix)
    title.stylize(_get_hazard_style(rule.hazards[0]), len(prefix), len(prefix) + len(label))
    return title


def _render_fields(rule: Rule, width: int) -> Iterator[Text]:
    for field in rule.list_fields():
        yield wrap_text(field.text, width, prefix=_RULE_INDENT + f"{field.label}:".ljust(_LABEL_WIDTH))


def create_matrix_table(matrix: CapabilityMatrix) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=0)  # six engines must fit 80 columns
    table.add_column("capability", no_wrap=True)
    for name in map(escape_control_characters, matrix.engines):
        table.add_column(Text(name), width=max(len(name), 7), overflow="fold")
    for heading, capabilities in groupby(CAPABILITIES.values(), lambda capability: capability.heading):
        table.add_row(Text(heading, "bold"))
        for capability in capabilities:
            table.add_row(f" {capability.name}", *map(_format_square, matrix.get_row(capability.name)))
    return table


def render_legend(width: int) -> Iterator[Text]:
    support = ", ".join(f"{mark.symbol} {name}" for name, mark in SUPPORT_MARKS.items())
    impacts = ", ".join(f"{mark.symbol} {IMPACT_NAMES[impact]}" for impact, mark in IMPACT_MARKS.items())
    yield wrap_text(support, width, prefix="Support: ")
    yield wrap_text(f"{impacts}; in parentheses unless it is common", width, prefix="Worst hazard: ")


def _format_square(square: Square) -> Text:
    mark = SUPPORT_MARKS[square.support]
    text = Text.assemble((mark.symbol, mark.colour))
    if hazard := square.worst_hazard:
        symbol = IMPACT_MARKS[hazard.impact].symbol
        text += Text.assemble(" ", (f" {symbol} " if hazard.is_common else f"({symbol})", _get_hazard_style(hazard)))
    return text


def _get_hazard_style(hazard: Hazard) -> str:
    """Reserve the loudest style for the common hazards."""
    return "red" if hazard.impact == "data-loss" and not hazard.is_common else IMPACT_MARKS[hazard.impact].colour
