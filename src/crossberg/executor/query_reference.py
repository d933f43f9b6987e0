"""Runs a query on the model's rows: as literals, or in plain copies where literals cannot work."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from crossberg.connection import EngineConnection
from crossberg.engines.dialect import Command
from crossberg.engines.result_decoder import decode_result, decode_rows
from crossberg.engines.scene import Scene, Substitute, Unaskable
from crossberg.executor.context import ExecutionContext
from crossberg.executor.plain_copies import PlainCopies, RowOrder
from crossberg.judge.determinism import SqlText
from crossberg.judge.observations import Failed
from crossberg.judge.reads import judge_rows
from crossberg.judge.result_sets import ResultSet, is_sortable
from crossberg.judge.verdicts import PASS
from crossberg.model.answers import ExpectedResult
from crossberg.model.dependencies import Dependencies, NoReferenceError
from crossberg.plan import steps
from crossberg.plan.reads import ReferenceQuery, Source
from crossberg.plan.template import NameSlot, Template

# Beyond these, an engine takes longer to plan the literals than to read a copy.
_MAX_LITERAL_VALUES = 2_000
_MAX_LITERAL_LENGTH = 50_000


@dataclass
class QueryReference:
    context: ExecutionContext
    connection: EngineConnection
    query: ReferenceQuery
    session: str | None
    dependencies: Dependencies
    copies: PlainCopies
    uses_copies: bool = field(init=False)

    def __post_init__(self) -> None:
        contents = map(self.context.catalog_state.get_contents, self.dependencies.sources)
        try:
            self.uses_copies = (
                sum(len(schema.fields) * len(rows) for schema, rows in contents) > _MAX_LITERAL_VALUES
                or sum(map(len, self._render_literal_tables(RowOrder.ORIGINAL))) > _MAX_LITERAL_LENGTH
            )
        except Unaskable:  # the engine has no literal for some value
            self.uses_copies = True

    @property
    def description(self) -> str:
        return "plain copies" if self.uses_copies else "literal rows"

    @property
    def replaces_all_tables(self) -> bool:
        """Whether the reference reads only the model's rows. Otherwise the query is compared with itself."""
        keys = {source.table for source in self._with_names}
        named_keys = {part.table for part in self.query.text.parts if isinstance(part, NameSlot)}
        return bool(self.dependencies.sources) and named_keys <= keys

    def execute(self, order: RowOrder = RowOrder.ORIGINAL, like: ResultSet | None = None) -> ResultSet | Failed:
        """Run the query on rows in `order`. With an earlier result `like`, also break the ties of each limit."""
        return self._execute_variant(order, like, is_limited=True)

    def execute_without_limit(self) -> ResultSet | Failed:
        return self._execute_variant(RowOrder.ORIGINAL, None, is_limited=False)

    def are_literals_exact(self) -> bool:
        """Return whether the engine reads each literal table as the model's rows."""
        dialect = self.connection.dialect
        for source, definition in zip(
            self.dependencies.sources, self._render_literal_tables(RowOrder.ORIGINAL), strict=True
        ):
            schema, rows = self.context.catalog_state.get_contents(source)
            outputs = ", ".join(dialect.lossless(dialect.quote_identifier(f.name), f.type) for f in schema.fields)
            text = f"WITH {definition}\nSELECT {outputs} FROM {self._with_names[source].name}"
            result = self.context.send_command(self.connection, Command(text), self.session)
            actual = decode_rows(dialect, result, schema)
            if isinstance(actual, Failed) or judge_rows(ExpectedResult(schema, rows), actual.rows) != PASS:
                return False
        return True

    @cached_property
    def _with_names(self) -> Mapping[Source, Substitute]:
        sources = [*self.dependencies.sources, *map(Source, self.dependencies.views)]
        return {
            source: Substitute(f"crossberg_rows_{index}", is_qualified=False) for index, source in enumerate(sources)
        }

    def _render_literal_tables(self, order: RowOrder) -> list[str]:
        definitions = []
        for source in self.dependencies.sources:
            schema, rows = self.context.catalog_state.get_contents(source)
            text = self.connection.dialect.render_literal_table(steps.Rows(schema, order.arrange_rows(rows)))
            definitions.append(f"{self._with_names[source].name} AS ({text})")
        return definitions

    def _create_scene(self, order: RowOrder) -> Scene:
        if not self.uses_copies:
            return replace(self.context.scene, substitutes=self._with_names)
        keys = {source: self.copies.get_read_only_copy(source, order) for source in self.dependencies.sources}
        scene = self.copies.resolve_copies(self.connection, list(keys.values()))
        substitutes = {source: Substitute(scene.get_table_name(key)) for source, key in keys.items()}
        return replace(scene, substitutes={**self._with_names, **substitutes})

    def _execute_variant(self, order: RowOrder, like: ResultSet | None, is_limited: bool) -> ResultSet | Failed:
        dialect, scene = self.connection.dialect, self._create_scene(order)

        def render_text(template: Template, ordinals: tuple[int, ...] = (1,)) -> SqlText:
            text = SqlText(dialect.render_template(template, self.query.source.table, scene), dialect.BACKSLASH_ESCAPES)
            return replace(text, text=text.break_ties(order.value, ordinals)) if like else text

        definitions = [] if self.uses_copies else self._render_literal_tables(order)
        for key, view in self.dependencies.views.items():
            columns = f" ({', '.join(map(dialect.quote_identifier, view.column_names))})" if view.column_names else ""
            definitions.append(f"{self._with_names[Source(key)].name}{columns} AS ({render_text(view.query).text}\n)")
        body = render_text(self.query.text, _list_sortable_ordinals(like) if like else ())
        if not is_limited and (limit := body.find_final_limit()):
            body = replace(body, text=body.text[: limit.start_index])
        try:
            result = self.context.send_command(
                self.connection, Command(body.prepend_with_queries(definitions)), self.session
            )
        except Unaskable as error:
            if self.uses_copies:
                raise NoReferenceError(str(error)) from None
            return Failed("unsupported", str(error))
        return result if isinstance(result, Failed) else decode_result(dialect, result)


def _list_sortable_ordinals(result: ResultSet) -> tuple[int, ...]:
    return tuple(ordinal for ordinal, type_ in enumerate(result.column_types, 1) if is_sortable(type_)) or (1,)
