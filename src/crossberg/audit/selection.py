"""Resolves the names on the command line to tables, and rejects input that leaves nothing to audit."""

from collections.abc import Iterator, Sequence

from crossberg.audit.tables import TableName, expand_pattern
from crossberg.audit.where import bind_where
from crossberg.errors import StackError, UsageError
from crossberg.inspector import Catalog, UnreadableError, read_metadata
from crossberg.language.conditions import Where
from crossberg.plan.types import InvalidPlanError, Struct


def select_tables(names: Sequence[TableName], where: Where, catalog: Catalog) -> list[TableName]:
    """Return the tables to audit. A pattern that matches no Iceberg table is included, to be reported as missing.

    Raises:
        StackError: If none of `names` is or matches an Iceberg table.
        UsageError: If `where` is invalid for every table.
    """
    tables: dict[str, TableName] = {}
    has_iceberg_table = False
    for name in names:
        matches = expand_pattern(name, catalog)
        is_found = any(True for _ in _read_schemas(matches, catalog))
        has_iceberg_table |= is_found
        for table in matches if is_found else [*matches, name]:
            if (
                str(table) not in tables or not table.is_from_pattern
            ):  # a table named explicitly must be an Iceberg table
                tables[str(table)] = table
    if not has_iceberg_table:
        raise StackError(f"nothing was audited: the catalog has no Iceberg table {' or '.join(map(str, names))}")
    _validate_where(where, list(tables.values()), catalog)
    return list(tables.values())


def _validate_where(where: Where, tables: Sequence[TableName], catalog: Catalog) -> None:
    problems = []
    for table, schema in _read_schemas(tables, catalog):
        try:
            if schema is not None:
                bind_where(where, schema)
        except InvalidPlanError as error:
            problems.append(f"{table}: {error}")
        else:
            return
    raise UsageError(f"--where is invalid for every table: {'; '.join(problems[:3])}")


def _read_schemas(tables: Sequence[TableName], catalog: Catalog) -> Iterator[tuple[TableName, Struct | None]]:
    """Yield each Iceberg table with its schema, or with None if it is unreadable, which its audit will report."""
    for table in tables:
        try:
            catalog_entry = None if table.is_glob else catalog.load_entry(table.namespace, table.table)
            if catalog_entry and catalog_entry.metadata_location:
                yield table, read_metadata(catalog_entry.metadata_location, catalog.store).schema
        except StackError, UnreadableError, InvalidPlanError:
            yield table, None
