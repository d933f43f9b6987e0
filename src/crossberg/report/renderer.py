"""Render the HTML templates."""

import re
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from crossberg.report import formatting, rules

_CODE_SPAN = re.compile(r"`([^`]+)`")


def render_template(template: str, **values: object) -> str:
    return _create_environment().get_template(template).render(**values)


@cache
def _create_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("crossberg.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_escape_output_value,
    )
    environment.globals.update(formatting=formatting, rules=rules)
    environment.filters["prose"] = _render_prose
    environment.tests["http_url"] = lambda link: bool(re.match(r"https?://", link))
    return environment


def _render_prose(text: str) -> Markup:
    """Escape `text`, and render each span in backticks as code."""
    return Markup(_CODE_SPAN.sub(r"<code>\1</code>", escape(formatting.escape_control_characters(text))))


def _escape_output_value(value: object) -> object:
    return (
        formatting.escape_control_characters(value)
        if isinstance(value, str) and not isinstance(value, Markup)
        else value
    )
