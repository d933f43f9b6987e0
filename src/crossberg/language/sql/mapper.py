"""Replace the names and locations in one statement, and leave the rest of its text as written."""

import re
from dataclasses import dataclass

from crossberg.language.sql.builder import PlanBuilder, Translate
from crossberg.language.sql.cursor import Cursor
from crossberg.language.sql.names import Name, Relation
from crossberg.language.sql.script import Statement
from crossberg.language.sql.tokens import StatementError
from crossberg.model.state import MAIN, TableState
from crossberg.plan import steps
from crossberg.plan.limits import MAX_LITERAL_LENGTH, check_limit
from crossberg.plan.sources import Point, Source
from crossberg.plan.template import Part, Placeholder, TableSlot, Template
from crossberg.plan.types import InvalidPlanError

_METADATA_TABLES = frozenset(
    {
        *("snapshots", "history", "refs", "partitions", "properties", "metadata_log_entries", "position_deletes"),
        *("files", "data_files", "delete_files", "entries", "manifests"),
        *("all_files", "all_data_files", "all_delete_files", "all_entries", "all_manifests"),
    }
)
_VERSION_CLAUSES = ("FOR VERSION AS OF", "FOR SYSTEM_VERSION AS OF", "VERSION AS OF", "SYSTEM_VERSION AS OF")
_TIME_CLAUSES = ("FOR TIMESTAMP AS OF", "FOR SYSTEM_TIME AS OF", "TIMESTAMP AS OF", "SYSTEM_TIME AS OF")
_REF_SUFFIX = re.compile(r"(branch|tag)_(.+)", re.IGNORECASE)


@dataclass(frozen=True)
class TableReference:
    relation: Relation
    slot: TableSlot


class StatementMapper(Cursor):
    """A cursor that records a replacement for each table name and location that it reads."""

    def __init__(self, builder: PlanBuilder, statement: Statement, engine: str) -> None:
        check_limit(len(statement.location.text), MAX_LITERAL_LENGTH, "the length of the statement")
        super().__init__(statement.location.text, engine)
        self.builder, self.statement = builder, statement
        self._replacements: dict[int, tuple[int, tuple[Part, ...]]] = {}  # by first token: end index, and new parts
        self._validate_symbols()

    def _validate_symbols(self) -> None:
        """Reject text that the engine, or a tool before it, would expand or split differently."""
        if self.is_hive_family and (offset := self.text.find("${")) >= 0:
            raise StatementError(
                f"{self.engine} substitutes ${{...}} even in strings and comments, so it could name any table; "
                "substitute the variable first",
                offset,
            )
        if self.engine == "spark" and (match := re.search(r"(?m)^(?=.*\\\n).*--", self.text)):
            raise StatementError("in spark, a comment that ends in \\ continues on the next line", match.start())
        previous_end = pattern_end = 0
        for index, token in enumerate((*self.tokens, self._end_token)):
            gap = self.text[previous_end : token.start]
            if not gap.isascii() and gap.isspace() and self.engine != "spark":
                raise self.create_error(f"{self.engine} does not accept the non-ASCII space in {gap!a}", index)
            if token.keyword == "PATTERN" and not self.is_hive_family:  # of MATCH_RECOGNIZE, which has quantifiers
                pattern_end = self.closers.get(index + 1, pattern_end)
            # The tokenizer skips Jinja's {# comments #}, which engines do not.
            if (token.keyword in {"{", "}", "$", "#", "?"} and index >= pattern_end) or "{#" in gap:
                raise self.create_error("the statement has a template or a parameter; render it first", index)
            if token.keyword in {"`", ";", "\\"}:
                raise self.create_error(f"{token.text} is not valid here in {self.engine}'s SQL", index)
            previous_end = token.end

    def replace_tokens(self, start: int, *parts: Part, end: int | None = None) -> None:
        """Replace the tokens from `start` up to `end`, which defaults to the cursor."""
        self._replacements[start] = self.index if end is None else end, parts

    def create_template(self, start: int = 0) -> Template:
        """Return the statement from token `start` on, with its replacements."""
        parts: list[Part] = []
        position = self.tokens[start].start
        for first, (end, replacement) in sorted(self._replacements.items()):
            if first >= start:
                before, position = self.text[position : self.tokens[first].start], self.tokens[end - 1].end
                # A quoted name needs no space around it, but its replacement does.
                parts += [before + " " * before[-1:].isalnum(), *replacement]
                parts.append(" " * self.text[position : position + 1].isalnum())
        return Template(tuple(part for part in (*parts, self.text[position:]) if part))

    def get_table(self, relation: Relation) -> TableState:
        return self.builder.catalog_state.get_table(relation.key)

    def find_relation(self, name: Name, is_schema_exact: bool = False) -> Relation | None:
        try:
            return self.builder.names.find_relation(name, self.engine, is_schema_exact)
        except InvalidPlanError as error:
            raise self.create_error(str(error), self.index - 1) from None

    def resolve_name(self, name: Name) -> Relation:
        """Resolve `name`, which the cursor has just passed."""
        if relation := self.find_relation(name):
            return relation
        raise self.create_error(self.builder.names.describe_unknown_name(name), self.index - 1)

    def read_table(self) -> Relation:
        """Read and map the plain name of an existing table or view."""
        start = self.index
        relation = self.resolve_name(self.read_path())
        self.replace_tokens(start, TableSlot(Source(relation.key)))
        return relation

    def read_table_reference(self) -> TableReference:
        """Read and map a table name, with any metadata table, branch or time travel clause."""
        start = self.index
        name = self.read_path()
        relation = self.find_relation(name) if len(name) <= 3 else None
        relation, slot = (relation, TableSlot(Source(relation.key))) if relation else self._resolve_suffix(name)
        if slot == TableSlot(Source(relation.key)):
            slot = self._read_time_travel(relation) or slot
        if self.is_at("FOR", "@", *_VERSION_CLAUSES, *_TIME_CLAUSES):
            raise self.create_syntax_error("an alias or the next clause")
        self.replace_tokens(start, slot)
        return TableReference(relation, slot)

    def _resolve_suffix(self, name: Name) -> tuple[Relation, TableSlot]:
        if self.is_hive_family:
            base, suffix = name[:-1], name[-1]
        else:
            table, _, suffix = name[-1].rpartition("$")
            base = (*name[:-1], table) if table else ()
        ref = _REF_SUFFIX.fullmatch(suffix) if self.is_hive_family else None
        if not base or not (ref or suffix.lower() in _METADATA_TABLES):
            raise self.create_error(self.builder.names.describe_unknown_name(name), self.index - 1)
        relation = self.resolve_name(base)
        if ref:
            written = self.text[self.peek_token(-1).start : self.peek_token(-1).end]
            return relation, TableSlot(Source(relation.key, self.resolve_ref(relation, ref[2])), f".{written}")
        return relation, TableSlot(Source(relation.key), metadata_table=suffix.lower())

    def _read_time_travel(self, relation: Relation) -> TableSlot | None:
        clause_start = self.peek_token().start
        if self.is_at(*_TIME_CLAUSES):
            raise self.create_error("the scenario's table has no history at a fixed time; read a tag instead")
        if self.accept("@"):
            point = self.resolve_ref(relation, self.read_name())
        elif not self.accept(*_VERSION_CLAUSES):
            return None
        elif self.peek_token().kind == "string":
            point = self.resolve_ref(relation, self.read_string())
        else:
            return TableSlot(Source(relation.key, self.read_snapshot_id(relation, is_replaced=False)))
        return TableSlot(Source(relation.key, point), " " + self.text[clause_start : self.peek_token(-1).end])

    def resolve_ref(self, relation: Relation, name: str) -> Point:
        """Return the branch or tag `name`, which the cursor has just passed."""
        for point in (Point("tag", name), Point("branch", name)):
            if point == MAIN or point in self.get_table(relation).points or (relation.key, point) in self.builder.refs:
                return point
        raise self.create_error(f"{relation} has no tag or branch {name!r}", self.index - 1)

    def read_snapshot_id(self, relation: Relation, is_replaced: bool = True) -> Point:
        """Read a snapshot id. The id N stands for the snapshot of the table's Nth write of rows."""
        start = self.index
        number = self.read_integer()
        try:
            point = self.builder.mark_snapshot(relation.key, number)
        except InvalidPlanError as error:
            raise self.create_error(str(error), start) from None
        if is_replaced:
            self.replace_tokens(start, Placeholder(f"{point.name}.id"))
        return point

    def add_definition_change(
        self, relation: Relation, translate: Translate, is_strict: bool = False, keeps_rows: bool = True
    ) -> None:
        """Finish a statement that changes `relation`. If it is not exact, the stored definition is accepted."""
        self.expect_end()
        fallback = steps.Opaque(self.create_template(), keeps_rows)
        if self.is_exact:
            self.builder.add_translated_write(self.statement, relation.key, translate, fallback, is_strict)
        else:
            self.builder.add_write(self.statement, relation.key, fallback)
