"""Collect the cells of a pytest session, and create the jobs that the selected cells need."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import pytest

from crossberg.errors import CrossbergError, UsageError
from crossberg.language.scenario import Variant
from crossberg.language.selection import ScenarioFileSkippedError, filter_by_tags, load_scenarios, select_variants
from crossberg.pytest_plugin.items import CellItem, FindingsItem, format_name_prefix
from crossberg.pytest_plugin.options import create_run_options
from crossberg.results.finding_index import FindingIndex
from crossberg.results.records import Omission, format_cell_id
from crossberg.scheduler import Job, create_jobs, get_job_priority, select_shard
from crossberg.session import (
    NO_WRITER_ERROR,
    RunOptions,
    find_finding_problems,
    find_unmatched_filters,
    find_unplanned_work,
    load_run_findings,
)


class CellSelection:
    """The collected cells. `create_selected_jobs` raises any input error, so it is reported once and not per file."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._tags: list[str] = config.option.crossberg_tag
        self._selectors: list[str] = []
        self._input_error: CrossbergError | None = None
        self._cells: dict[str, tuple[Job, str | None]] = {}
        self._variants: list[Variant] = []
        self.files: list[Path] = []

    @cached_property
    def options(self) -> RunOptions:
        return create_run_options(self._config)

    @cached_property
    def finding_index(self) -> FindingIndex:
        return load_run_findings(self.options)

    def collect_cells(self, file: Path) -> list[tuple[Job, str | None]]:
        """Return a `(job, reader)` pair for each cell of `file`. The reader of a write cell is None."""
        try:
            variants = load_scenarios(file)
            requested_ids = [
                variant.id
                for variant in variants
                if any(f"::{format_name_prefix(variant)}" in argument for argument in self._config.args)
            ]
            self._selectors += [f"{file}::{pattern}" for pattern in ("*", *requested_ids) if variants]
            variants = filter_by_tags(variants, self._tags, requested_ids)
            self._variants += variants
            jobs = create_jobs(variants, self.options.stack_spec.instances)
        except ScenarioFileSkippedError as error:
            pytest.skip(str(error))
        except CrossbergError as error:
            self._input_error = self._input_error or error
            return []
        self.files.append(file)
        cells = {
            format_cell_id(job.variant.id, job.writer, reader): (job, reader)
            for job in jobs
            for reader in (None, *job.readers)
        }
        self._cells |= cells
        return list(cells.values())

    def reorder_items(self, items: list[pytest.Item]) -> None:
        """Sort the cell items in the scheduler's order. Ordinary tests keep their indexes."""
        cells = sorted(
            (item for item in items if isinstance(item, CellItem)), key=lambda item: get_job_priority(item.job)
        )
        sorted_cells = iter(cells)
        items[:] = [next(sorted_cells) if isinstance(item, CellItem) else item for item in items]
        try:
            if cells and not self._input_error and (problems := find_finding_problems(self.finding_index)):
                assert cells[-1].parent
                items.append(FindingsItem.from_parent(cells[-1].parent, problems=problems))
        except CrossbergError as error:
            self._input_error = error

    def create_selected_jobs(self, selected: Iterable[str]) -> list[Job]:
        """Create the jobs of all shards, with only the tables and readers that the `selected` cell ids need."""
        if self._input_error:
            raise self._input_error
        if self._selectors:
            select_variants(self._selectors, self._tags)  # raises for a duplicate id or an unused tag
        if self._variants and not self._cells and not self._has_test_filter():
            raise UsageError(NO_WRITER_ERROR)
        readers: dict[Job, list[str | None]] = {}
        for job, reader in map(self._cells.__getitem__, selected):
            readers.setdefault(job, []).append(reader)
        return [
            replace(job, readers=tuple(reader for reader in job.readers if reader in selected_readers))
            for job, selected_readers in readers.items()
        ]

    def find_omissions(self, jobs: list[Job]) -> list[Omission]:
        """Find the requested scenarios that no test covers, given the selected `jobs`."""
        instances = self.options.stack_spec.instances
        if self._has_test_filter():  # pytest reports what they deselect
            return find_unplanned_work(list({job.variant.id: job.variant for job in jobs}.values()), jobs, instances)
        paths = [path for argument in self._config.args if self._has_scenarios(path := self._resolve_path(argument))]
        collected_jobs = [job for job, _ in self._cells.values()]
        return [
            *find_unmatched_filters(list(map(str, paths)), self._tags, self._variants),
            *find_unplanned_work(self._variants, collected_jobs, instances),
        ]

    def _resolve_path(self, argument: str) -> Path:
        return (self._config.invocation_params.dir / argument).resolve()

    def _has_scenarios(self, path: Path) -> bool:
        return any(file.resolve().is_relative_to(path) and load_scenarios(file) for file in self.files)

    def _has_test_filter(self) -> bool:
        option = self._config.option
        return bool(option.keyword or option.markexpr or any("::" in argument for argument in self._config.args))

    def select_shard_jobs(self, jobs: list[Job]) -> list[Job]:
        return select_shard(jobs, self.options.shard) if jobs else []

    def deselect_other_shards(self, items: list[pytest.Item], jobs: list[Job]) -> None:
        variants = {job.variant.id for job in self.select_shard_jobs(jobs)}
        if deselected := {item for item in items if isinstance(item, CellItem) and item.job.variant.id not in variants}:
            self._config.hook.pytest_deselected(items=[item for item in items if item in deselected])
            items[:] = [item for item in items if item not in deselected]
