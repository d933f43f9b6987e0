"""The state of one running plan: its table names, catalog entries, sessions and statements."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import NamedTuple, Protocol

from crossberg.connection import ClientSession, EngineConnection
from crossberg.engines.client import Result
from crossberg.engines.dialect import Command, Detour
from crossberg.engines.scene import Scene, Unaskable
from crossberg.executor.normalization import normalize_repro_text
from crossberg.judge.observations import Failed
from crossberg.judge.reads import Evidence
from crossberg.judge.signatures import CRASH_SIGNATURE
from crossberg.judge.stored import CatalogEntry, InspectedTable, InspectionSkipped, Snapshot
from crossberg.model.answers import ExpectedResult
from crossberg.model.replay import apply_step
from crossberg.model.resolution import Resolution
from crossberg.model.state import CatalogState
from crossberg.plan import steps
from crossberg.plan.reads import Query, Read, Source
from crossberg.plan.steps import Plan
from crossberg.results.records import Statement


class Inspector(Protocol):
    """Accesses the catalog and the stored files without an engine. Each method may raise StackError."""

    def create_namespace(self, name: str) -> str:
        """Create the namespace and return its location."""

    def drop_namespace(self, name: str) -> None: ...

    def load_entry(self, namespace: str, table: str) -> CatalogEntry | None: ...

    def inspect_table(self, catalog_entry: CatalogEntry) -> InspectedTable | InspectionSkipped: ...

    def save_table(self, namespace: str, table: str) -> Callable[[], bool] | None:
        """Return a function that tries to restore the table's current state, or None if that is never possible."""

    def perform_action(self, action: steps.Action, namespace: str, table: str) -> None:
        """Perform an action whose actor is `LIBRARY`."""

    def close(self) -> None: ...


class SentStatement(NamedTuple):
    """Identifies a statement across repeated executions of its plan."""

    instance: str
    write_count: int  # the number of write statements recorded when it was sent
    text: str


class TableWrite(NamedTuple):
    step: steps.Step
    instance: str | None  # set only in a labelled plan, for a step on this stack


@dataclass
class ExecutionContext:
    plan: Plan
    inspector: Inspector
    namespace: str
    namespace_location: str
    prefix: str
    reused_step_count: int = 0  # the leading steps that were executed for an earlier writer
    is_trivial: bool = False  # the plan only reads an empty table
    catalog_state: CatalogState = field(default_factory=CatalogState)
    catalog_entries: dict[str, CatalogEntry | None] = field(default_factory=dict)
    bindings: dict[int, Snapshot] = field(default_factory=dict)
    evidence: dict[tuple[str, int | None], Evidence] = field(
        default_factory=dict
    )  # by table and commit (None: current)
    statements: list[Statement] = field(default_factory=list)
    # Statements that have crashed their engine twice, and are not sent again.
    crashing_statements: set[SentStatement] = field(default_factory=set)
    # By instance, the first statement that ended in a harness error.
    interrupted_statements: dict[str, SentStatement] = field(default_factory=dict)
    reader_workarounds: dict[str, tuple[str, str]] = field(default_factory=dict)  # by table: writing engine, and note
    resolutions: dict[int, Resolution] = field(default_factory=dict)  # by step index
    last_writes: dict[str, TableWrite] = field(default_factory=dict)  # by table; for a damaged table, the one at fault
    damaged_tables: set[str] = field(default_factory=set)  # their stored rows or manifests are wrong
    last_judged_commits: dict[str, int] = field(default_factory=dict)  # by table
    sent_steps: set[tuple[str, int]] = field(default_factory=set)  # instance and step index
    # What repros need beyond the plan. `states` has the model's state before each step.
    states: dict[int, CatalogState] = field(default_factory=dict)
    aliased_tables: set[tuple[str, str]] = field(default_factory=set)  # instance and table
    # The expected results that reference queries gave, by instance, step index and read.
    reference_results: dict[tuple[str, int, Read], ExpectedResult] = field(default_factory=dict)
    _alias_failures: dict[tuple[str, str], Failed | None] = field(default_factory=dict)
    _sessions: dict[tuple[EngineConnection, str | None], ClientSession] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)
    _alias_locks: dict[str, threading.Lock] = field(default_factory=dict)  # by instance

    @property
    def scene(self) -> Scene:
        return Scene(
            self.catalog_state,
            self.namespace,
            self.prefix,
            self.namespace_location,
            self.catalog_entries,
            self.bindings,
        )

    @property
    def snapshot_ids(self) -> dict[int, int]:
        return {number: snapshot.id for number, snapshot in self.bindings.items()}

    @property
    def has_raw_text(self) -> bool:
        return any(map(_has_raw_text, self.plan.flatten_steps()))

    def copy_state(self, reused_step_count: int) -> ExecutionContext:
        """Return an independent context on the same tables, without this one's sessions and aliases."""
        values = {f.name: getattr(self, f.name) for f in fields(self) if not f.name.startswith("_")}
        for name, value in values.items():
            if isinstance(value, dict | list | set):
                values[name] = value.copy()
        return replace(ExecutionContext(**values), reused_step_count=reused_step_count)

    def apply_step(self, step: steps.Step, step_index: int, instance: str | None = None) -> None:
        """Apply a write that has succeeded to the model, with its resolution if it has one."""
        self.catalog_state = apply_step(self.catalog_state, step, self.resolutions.get(step_index))
        is_write = not (step.rejected or steps.is_observation(step) or isinstance(step.action, steps.SessionCommand))
        if is_write and step.table not in self.damaged_tables:
            self.last_writes[step.table] = TableWrite(step, instance if self.plan.labelled else None)

    def get_evidence(self, source: Source) -> Evidence | None:
        """Return what the inspector read of `source`, if it did so with the schema that `source` has."""
        if source.table not in self.catalog_state.tables:
            return None
        commit_number = self.catalog_state.get_table(source.table).get_commit(source.at).number if source.at else None
        evidence = self.evidence.get((source.table, commit_number))
        return evidence if evidence and evidence.schema == self.catalog_state.get_contents(source)[0] else None

    def refresh_entry(self, key: str) -> CatalogEntry | None:
        """Reload the table's catalog entry, and bind the model's new commits to their snapshots."""
        catalog_entry = self.catalog_entries[key] = self.inspector.load_entry(
            self.namespace, self.scene.get_table_name(key)
        )
        table = self.catalog_state.tables.get(key)
        if catalog_entry and table:
            for point, number in table.points.items():
                if point.kind == "branch" and number not in self.bindings and point.name in catalog_entry.refs:
                    self.bindings[number] = catalog_entry.snapshots[catalog_entry.refs[point.name][1]]
        return catalog_entry

    def send_command(
        self, connection: EngineConnection, command: Command, session: str | None = None, isolated: bool = False
    ) -> Result | Failed:
        """Send `command` on a shared session, or on a dedicated one if it may change session settings.

        A session is dedicated to this plan if `session` names one, `isolated` is set, or the plan has raw text.

        Raises:
            Unaskable: If a setting or size limit of the server rejects the statement.
        """
        if self.crashing_statements and self._identify_statement(connection, command) in self.crashing_statements:
            return Failed("crash", CRASH_SIGNATURE)
        dedicated_session = None
        if session or isolated or self.has_raw_text:
            with self._lock:
                if (connection, session) not in self._sessions:
                    self._sessions[connection, session] = connection.open_session(self.plan.zone)
                dedicated_session = self._sessions[connection, session]
        result = connection.execute_command(command, self.plan.zone, dedicated_session, self.is_trivial)
        if isinstance(result, Failed):
            if limit := connection.dialect.find_server_limit(result.message):
                raise Unaskable(f"{limit} ({self.normalize_text(result.message).splitlines()[0]})")
            if result.reason == "infrastructure":
                with self._lock:
                    self.interrupted_statements.setdefault(
                        connection.name, self._identify_statement(connection, command)
                    )
        return result

    def _identify_statement(self, connection: EngineConnection, command: Command) -> SentStatement:
        return SentStatement(connection.name, len(self.statements), self.normalize_text(command.text))

    def resolve_tables(
        self, connection: EngineConnection, keys: list[str], scene: Scene | None = None
    ) -> tuple[Scene | Failed, str | None, list[Statement]]:
        """Return the scene in which the engine can access the tables, and any workaround's note and statements."""
        scene, aliases, note, statements = scene or self.scene, {}, None, []
        for key in keys:
            if workaround := connection.dialect.detour(key, scene):
                statements.append(Statement(connection.name, workaround.text))
                self.aliased_tables.add((connection.name, key))
                if failed := self._create_alias_once(connection, workaround):
                    return failed, note, statements
                aliases[key], note = workaround.alias, workaround.note
        return replace(scene, aliases=aliases), note, statements

    def _create_alias_once(self, connection: EngineConnection, workaround: Detour) -> Failed | None:
        """Create the alias once per instance. Concurrent steps wait, since a second CREATE would fail."""
        with self._lock:
            instance_lock = self._alias_locks.setdefault(connection.name, threading.Lock())
        with instance_lock:
            if (connection.name, workaround.alias) not in self._alias_failures:
                outcome = self.send_command(connection, Command(workaround.text))
                self._alias_failures[connection.name, workaround.alias] = (
                    outcome if isinstance(outcome, Failed) else None
                )
            return self._alias_failures[connection.name, workaround.alias]

    def normalize_text(self, text: str) -> str:
        """Remove run-specific names, ids and addresses from `text`."""
        return normalize_repro_text(text, self.scene)

    def normalize_failure(self, failed: Failed) -> Failed:
        return replace(failed, message=self.normalize_text(failed.message))

    def close(self) -> None:
        for (connection, _), session in self._sessions.items():
            connection.close_session(session)


def _has_raw_text(step: steps.Step) -> bool:
    if isinstance(step.action, steps.Check):
        return any(isinstance(read, Query) for read in step.action.reads)
    return isinstance(step.action, steps.Raw | steps.Spelled) and not steps.get_template(step.action)
