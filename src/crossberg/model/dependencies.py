"""Find the tables and views that the user's SQL reads."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from crossberg.model.history import is_readable
from crossberg.model.state import CatalogState
from crossberg.plan.reads import Source
from crossberg.plan.steps import DefineView
from crossberg.plan.template import Template
from crossberg.plan.types import InvalidPlanError


class NoReferenceError(Exception):
    """No reference can be computed for a statement. The message completes the sentence "..., because"."""


class MissingSourceError(NoReferenceError):
    """The statement reads a table or snapshot that does not exist, so it must fail."""


@dataclass(frozen=True)
class Dependencies:
    sources: list[Source] = field(default_factory=list)  # those whose rows the model has
    views: dict[str, DefineView] = field(default_factory=dict)  # by key; each follows the views that it reads


def find_dependencies(template: Template, catalog_state: CatalogState, snapshot_ids: Mapping[int, int]) -> Dependencies:
    """Return what `template` reads, directly or through views.

    Raises:
        NoReferenceError: If the model does not have the rows of all of it.
    """
    dependencies = Dependencies()

    def visit_template(text: Template, open_views: tuple[str, ...]) -> None:
        for slot in text.table_slots:
            key = slot.source.table
            if key not in catalog_state.tables or key in open_views:
                raise MissingSourceError(f"table {key} does not exist")
            if slot.metadata_table:
                raise NoReferenceError(f"it reads the metadata table {slot.metadata_table}")
            if slot.clause and not slot.source.at:
                raise NoReferenceError(f"the snapshot of {key} that it reads is not known")
            if view := catalog_state.tables[key].view_definition:
                if key not in dependencies.views:
                    visit_template(view.query, (*open_views, key))
                    dependencies.views[key] = view
            elif slot.source not in dependencies.sources:
                _validate_source(slot.source, catalog_state, snapshot_ids)
                dependencies.sources.append(slot.source)

    visit_template(template, ())
    return dependencies


def _validate_source(source: Source, catalog_state: CatalogState, snapshot_ids: Mapping[int, int]) -> None:
    try:
        catalog_state.get_contents(source)
        if source.at and not is_readable(catalog_state.get_table(source.table), source.at, snapshot_ids):
            raise InvalidPlanError(f"{source.at} has expired")
    except InvalidPlanError as error:
        raise MissingSourceError(f"{source.table} cannot be read: {error}") from None
