"""Runs hand-written labelled plans, as SQL scenarios produce them, on the miniature engines."""

from contextlib import contextmanager
from dataclasses import dataclass, field

import pytest

from crossberg.plan import steps
from crossberg.plan.parser import parse_columns
from crossberg.plan.reads import ReferenceQuery, Source
from crossberg.plan.sources import SourceLocation
from crossberg.plan.template import parse_template
from crossberg.session import run_session
from crossberg.stack import resolve_stack_spec

KEYS = ("orders", "other", "summary", "recent")
ROWS = ((1, "a", 0.1), (2, "b", 0.2), (3, "b", 0.3), (4, "c", 1e9), (5, None, None))


@dataclass
class Script:
    """Builds a labelled plan. The line of each step is its number."""

    open_executor: object
    steps: list = field(default_factory=list)

    def add(self, action, by="honest", table="orders"):
        self.steps.append(steps.Step(action, table, by, location=SourceLocation("gate.sql", len(self.steps) + 1)))
        return self

    def create(self, by="honest", table="orders", rows=ROWS):
        schema = parse_columns("id int, note string, size double")
        self.add(steps.Create(schema), by, table)
        return self.add(steps.Insert(steps.Rows(schema, rows)), by, table) if rows else self

    def parse(self, text):
        return parse_template(text, KEYS)

    def write(self, text, by="honest", table="orders"):
        return self.add(steps.ReferenceWrite(self.parse(text), text.split()[0].lower()), by, table)

    def query(self, text, expected_rows=None, engines=()):
        read = ReferenceQuery(Source("orders"), "q", self.parse(text), expected_rows, engines)
        return self.add(steps.Check(derive=False, reads=(read,)), steps.WRITER)

    def check(self, table="orders"):
        return self.add(steps.Check(), steps.WRITER, table)

    @property
    def plan(self):
        return steps.Plan(tuple(self.steps), labelled=True)

    def run(self, *readers):
        """Return the probe results that did not pass, by cell: `write ENGINE` or the reader."""
        writer, *other_writers = dict.fromkeys(s.by for s in self.steps if not steps.is_observation(s))
        with self.open_executor(dict.fromkeys((writer, *other_writers, *readers))) as executor:
            self.context = executor.create_context(self.plan)
            results = executor.execute_steps(self.context, 0, writer, readers, other_writers=other_writers)
        write_result = results.pop(None)
        results |= {f"write {name}": cell for name, cell in {writer: write_result, **write_result.other_writes}.items()}
        assert all(cell.probe_results for cell in results.values())
        problems = {name: [r for r in c.probe_results if r.judgement.verdict != "pass"] for name, c in results.items()}
        return {name: found for name, found in problems.items() if found}


@pytest.fixture
def script(workspace):
    @contextmanager
    def open_executor(engines):
        with (
            run_session.open_stack(resolve_stack_spec(engines=list(engines)), None) as stack,
            run_session.open_executor(stack, list(engines), 30) as executor,
        ):
            yield executor

    return Script(open_executor)
