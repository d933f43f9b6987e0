"""Runs a write on plain copies of the tables that it names, and reads the result."""

from dataclasses import dataclass, replace

from crossberg.connection import EngineConnection
from crossberg.engines.dialect import Command
from crossberg.engines.scene import Scene, Substitute, Unaskable
from crossberg.executor.context import ExecutionContext
from crossberg.executor.plain_copies import PlainCopies, RowOrder, generate_copy_key
from crossberg.executor.statement_checks import raise_reference_failure
from crossberg.judge.determinism import SqlText
from crossberg.judge.observations import Failed
from crossberg.judge.result_sets import ResultSet
from crossberg.model.dependencies import Dependencies, NoReferenceError
from crossberg.plan import steps
from crossberg.plan.reads import Point, Source
from crossberg.plan.template import Template
from crossberg.plan.types import Struct


@dataclass
class WriteReference:
    context: ExecutionContext
    connection: EngineConnection
    key: str
    action: steps.ReferenceWrite | steps.CreateAs
    session: str | None
    dependencies: Dependencies
    copies: PlainCopies
    keeps_layout: bool = False  # the target's copy has the table's partition spec and write modes

    @property
    def target(self) -> Source:
        branch = self.action.branch if isinstance(self.action, steps.ReferenceWrite) else None
        return Source(self.key, Point("branch", branch) if branch else None)

    def execute(self, order: RowOrder = RowOrder.ORIGINAL) -> ResultSet | Failed:
        """Return the schema and rows of the target's copy afterwards, or the statement's failure.

        Raises:
            NoReferenceError: If the copies cannot be created or read.
        """
        try:
            return self._execute_on_copies(order)
        except Unaskable as error:
            raise NoReferenceError(str(error)) from None

    def _execute_on_copies(self, order: RowOrder) -> ResultSet | Failed:
        dialect, action = self.connection.dialect, self.action
        is_create = isinstance(action, steps.CreateAs)
        if not is_create and self.target not in self.dependencies.sources:
            raise NoReferenceError(f"its text does not name the target {self.key}")
        target_key = generate_copy_key() if is_create else self._copy_target(order)
        keys = {
            source: self.copies.get_read_only_copy(source, order)
            for source in self.dependencies.sources
            if is_create or source != self.target
        }
        keys = keys if is_create else {self.target: target_key, **keys}
        scene = self.copies.resolve_copies(self.connection, list(keys.values()))
        substitutes = {source: Substitute(scene.get_table_name(key)) for source, key in keys.items()}
        for key, view in self.dependencies.views.items():
            substitutes[Source(key)] = Substitute(scene.add_prefix(generate_copy_key()), not view.temporary)
            self._prepare(Command(self._render_text(view.text, replace(scene, substitutes=substitutes), order)))
        scene = replace(scene, substitutes=substitutes)
        if isinstance(action, steps.CreateAs):
            version = max(action.definition.version if action.definition else 0, 2)
            text = dialect.render_create_as(target_key, version, self._render_text(action.query, scene, order), scene)
        else:
            text = self._render_text(action.text, scene, order)
        result = self.context.send_command(self.connection, Command(text), self.session)
        return result if isinstance(result, Failed) else self._rename_columns(self.copies.read_copy(target_key))

    def _copy_target(self, order: RowOrder) -> str:
        key = self.copies.create_copy(self.target, order)
        if not self.keeps_layout:
            return key
        replica_key = self.copies.create_empty_replica(self.target)
        scene = self.copies.resolve_copies(self.connection, [key, replica_key])
        for command in self.connection.dialect.commands(steps.InsertFrom(key), replica_key, scene):
            self._prepare(command)
        return replica_key

    def _prepare(self, command: Command) -> None:
        if isinstance(result := self.context.send_command(self.connection, command, self.session), Failed):
            raise_reference_failure(self.context, result, "the set-up of its plain copies")

    def _render_text(self, template: Template, scene: Scene, order: RowOrder) -> str:
        dialect = self.connection.dialect
        text = SqlText(dialect.render_template(template, self.key, scene), dialect.BACKSLASH_ESCAPES)
        return text.text if order is RowOrder.ORIGINAL else text.break_ties(order.value)

    def _rename_columns(self, result: ResultSet) -> ResultSet:
        if not isinstance(self.action, steps.CreateAs) or not self.action.column_names:
            return result
        pairs = zip(result.columns.fields, self.action.column_names, strict=False)
        return replace(result, columns=Struct(tuple(replace(column, name=name) for column, name in pairs)))
