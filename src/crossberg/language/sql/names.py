"""Resolve the table names that a scenario's files use to the keys of the plan's tables."""

import re
from dataclasses import dataclass, field
from itertools import count

from crossberg.plan.repro_format import TABLE_PREFIX
from crossberg.plan.types import InvalidPlanError

type Name = tuple[str, ...]  # one to three parts

_MAX_KEY_LENGTH = 48
_MAX_LISTED_NAMES = 10
_RESERVED_KEY = re.compile(r"catalog|namespace|folder|metastore|copy\d.*|[\d_].*|.*_(overlay|elsewhere)|")


@dataclass(eq=False)
class Relation:
    """A table or a view that the scenario has created."""

    key: str
    schema: str | None = None
    name: str = ""
    catalogs: dict[str, str] = field(default_factory=dict)  # by engine, since each has its own name for one catalog
    temporary_engine: str | None = None  # the engine whose session holds a temporary view

    def __str__(self) -> str:
        return ".".join(filter(None, (next(iter(self.catalogs.values()), None), self.schema, self.name)))


@dataclass
class NameResolver:
    _relations: list[Relation] = field(default_factory=list)
    _used_keys: set[str] = field(default_factory=set)
    _defaults: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)  # catalog and schema, by engine
    _dropped_keys: dict[tuple[str | None, str], str] = field(default_factory=dict)  # by schema and name

    def set_default_namespace(self, name: Name, engine: str, is_catalog: bool = False) -> None:
        """Apply `USE name`. A single part is a schema, unless a table is in a catalog of that name."""
        *catalog, last = (part.lower() for part in name)
        if len(catalog) > 1:
            raise InvalidPlanError(f"the namespace {'.'.join(name)} has more than two parts")
        if catalog:
            self._defaults[engine] = catalog[0], last
        elif is_catalog or any(
            relation.catalogs.get(engine) == last != relation.schema for relation in self._relations
        ):
            self._defaults[engine] = last, None
        else:
            self._defaults[engine] = self._defaults.get(engine, (None, None))[0], last

    def _qualify_name(self, name: Name, engine: str) -> tuple[str | None, str | None, str]:
        if len(name) > 3:
            raise InvalidPlanError(f"the name {'.'.join(name)} has more than three parts")
        defaults = self._defaults.get(engine, (None, None))
        catalog, schema = [*defaults[: 3 - len(name)], *(part.lower() for part in name)][:2]
        return catalog, schema, name[-1].lower()

    def find_relation(self, name: Name, engine: str, is_schema_exact: bool = False) -> Relation | None:
        """Find the relation that `name` refers to. A part that either side omits matches any."""
        catalog, schema, table = self._qualify_name(name, engine)
        candidates = [relation for relation in self._relations if relation.name == table]
        temporary_views = [relation for relation in candidates if relation.temporary_engine == engine]
        if temporary_views and len(name) == 1:
            return temporary_views[0]
        candidates = [relation for relation in candidates if not relation.temporary_engine]
        candidates = [relation for relation in candidates if relation.schema == schema] or [
            relation for relation in candidates if None in {relation.schema, schema} and not is_schema_exact
        ]
        if catalog:
            candidates = [relation for relation in candidates if catalog in relation.catalogs.values()] or [
                relation for relation in candidates if engine not in relation.catalogs
            ]
        if len(candidates) > 1:
            raise InvalidPlanError(f"the name {'.'.join(name)} may be {' or '.join(map(str, candidates))}; qualify it")
        if candidates and catalog:
            candidates[0].catalogs.setdefault(engine, catalog)
        return next(iter(candidates), None)

    def describe_unknown_name(self, name: Name) -> str:
        for relation in self._relations:
            if relation.temporary_engine and (relation.name,) == tuple(map(str.lower, name)):
                return f"{relation.name} is a temporary view, which exists only in {relation.temporary_engine}"
        known = ", ".join(map(str, self._relations[:_MAX_LISTED_NAMES]))
        known += ", ..." * (len(self._relations) > _MAX_LISTED_NAMES)
        return (
            f"{'.'.join(name)} is not a table that the scenario has created, so the statement could reach a real one; "
            + (f"the tables at this point are {known}" if known else "include its CREATE TABLE first")
        )

    def add_relation(self, name: Name, engine: str, is_temporary: bool = False) -> Relation:
        """Register a new relation. It reuses the key of a dropped one of the same name, which views may refer to."""
        _, schema, table = self._qualify_name(name, engine)
        key = None if is_temporary else self._dropped_keys.pop((schema, table), None)
        relation = Relation(key or self.reserve_key(table), temporary_engine=engine if is_temporary else None)
        self._relations.append(relation)
        self._set_name(relation, name, engine)
        return relation

    def reserve_key(self, table: str) -> str:
        """Return an unused key that resembles the name `table`, and needs no quotes in any engine."""
        stem = re.sub(r"[^a-z0-9_]+", "_", table.lower().removeprefix(f"{TABLE_PREFIX}_"))[:_MAX_KEY_LENGTH]
        stem = f"t_{stem}_" if _RESERVED_KEY.fullmatch(stem) else stem
        candidates = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
        self._used_keys.add(key := next(key for key in candidates if key not in self._used_keys))
        return key

    def rename_relation(self, relation: Relation, name: Name, engine: str) -> None:
        """A new name keeps the schema and the catalog that it omits."""
        if len(name) == 1 and relation.schema:
            name = (relation.schema, *name)
        if (existing := self.find_relation(name, engine, is_schema_exact=True)) and existing is not relation:
            raise InvalidPlanError(f"cannot rename {relation} to {existing}, which already exists")
        self._set_name(relation, name, engine)

    def _set_name(self, relation: Relation, name: Name, engine: str) -> None:
        catalog, relation.schema, relation.name = self._qualify_name(name, engine)
        if catalog:
            relation.catalogs[engine] = catalog

    def remove_relation(self, relation: Relation, is_key_reusable: bool) -> None:
        self._relations.remove(relation)
        if is_key_reusable and not relation.temporary_engine:
            self._dropped_keys[relation.schema, relation.name] = relation.key
