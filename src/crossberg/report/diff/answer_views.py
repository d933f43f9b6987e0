"""Render the answer of an upgrade check as text or Markdown."""

import re

from crossberg.report import markdown
from crossberg.report.diff.answer import Item, UpgradeAnswer
from crossberg.report.formatting import escape_control_characters, format_single_line

_MAX_TEXT_LENGTH = 2000


def render_answer_text(answer: UpgradeAnswer) -> str:
    facts = {"Can roll back": answer.rollback, **answer.facts}
    lines = [answer.headline, *answer.notices, "", *(f"{label}: {value}" for label, value in facts.items())]
    lines += [f"Command: {command}" for command in answer.commands]
    for heading, items in answer.sections.items():
        lines += ["", heading]
        for item in items:
            lines.append(f"- {format_single_line(item.text, _MAX_TEXT_LENGTH)}")
            lines += [f"  {format_single_line(item.explanation, _MAX_TEXT_LENGTH)}"] * bool(item.explanation)
    return escape_control_characters("\n".join(lines)) + "\n"


def render_answer_markdown(answer: UpgradeAnswer) -> str:
    facts = {"Can roll back": answer.rollback, **answer.facts}
    commands = escape_control_characters("\n".join(answer.commands))
    blocks = [
        "# Upgrade check",
        f"**{_escape_text(answer.headline)}**",
        *map(markdown.format_note, answer.notices),
        "\n".join(f"- **{label}:** {_escape_text(value)}" for label, value in facts.items()),
        "Command:",
        re.sub("(?m)^", "    ", commands),
    ]
    for heading, items in answer.sections.items():
        blocks += [f"## {heading}", "\n".join(f"- {_format_item(item)}" for item in items)]
    return markdown.join_blocks(blocks)


def _escape_text(text: str) -> str:
    return markdown.escape_text(text, _MAX_TEXT_LENGTH)


def _format_item(item: Item) -> str:
    if not item.explanation:
        return _escape_text(item.text)
    text = item.explanation
    explanation = markdown.format_prose(text) if item.is_prose else markdown.format_code(text, _MAX_TEXT_LENGTH)
    return f"{_escape_text(item.text.removesuffix(':'))}: {explanation}"
