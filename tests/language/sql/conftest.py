"""Loads SQL scenarios from text, without an engine."""

from dataclasses import dataclass
from pathlib import Path

import pytest

from crossberg.errors import UsageError
from crossberg.language.sql.loader import load_plan
from crossberg.plan import steps
from crossberg.plan.template import NameSlot, Placeholder, TableSlot

# Three lines, so that a further label is on line 4, and its statement on line 5.
TABLES = """\
-- spark
CREATE TABLE prod.sales.orders (id bigint, region string, amount decimal(9,2), ts timestamp, d double) USING iceberg;
CREATE TABLE prod.sales.items (id int); INSERT INTO items VALUES (1); ALTER TABLE items CREATE BRANCH b;
"""
_SETUP_STEP_COUNT = 4


def format_template(template):
    """Format `template` with each mapped part in angle brackets."""

    def format_part(part):
        match part:
            case TableSlot(source, clause, metadata_table):
                at = f"@{source.at.name}" if source.at and not clause else ""
                return f"<{source.table}{at}{f'${metadata_table}' if metadata_table else ''}>{clause}"
            case NameSlot(table):
                return f"<{table}.name>"
            case Placeholder(name):
                return f"<{name}>"
        return part

    return "".join(map(format_part, template.parts))


@dataclass
class Loader:
    directory: Path

    def write_file(self, name, text):
        (file := self.directory / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text if isinstance(text, bytes) else text.encode())
        return file

    def load_plan(self, text):
        return load_plan(self.write_file("gate.sql", text))

    def load_actions(self, engine, text):
        """Return the writes and queries of `text`, which runs on `engine` after `TABLES`."""
        plan = self.load_plan(f"{TABLES}-- {engine}\n{text}")
        actions = [step.action for step in plan.steps if not isinstance(step.action, steps.Mark)][_SETUP_STEP_COUNT:]
        return [item for action in actions for item in (action.reads if isinstance(action, steps.Check) else [action])]

    def load_texts(self, engine, text):
        return [format_template(action.text) for action in self.load_actions(engine, text)]

    def list_texts(self, text):
        """Return the engines and the text of each statement of the whole scenario `text`."""
        texts = []
        for step in self.load_plan(text).steps:
            if isinstance(step.action, steps.Check):
                texts += [(",".join(read.engines), format_template(read.text)) for read in step.action.reads]
            elif hasattr(step.action, "text"):
                texts.append((step.by, format_template(step.action.text)))
        return texts

    def get_error(self, text):
        with pytest.raises(UsageError) as error:
            self.load_plan(text)
        return str(error.value)

    def get_statement_error(self, engine, text):
        return self.get_error(f"{TABLES}-- {engine}\n{text}")


@pytest.fixture
def loader(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Loader(tmp_path)
