"""The pytest collector for a scenario file."""

from collections.abc import Iterator

import pytest

from crossberg.pytest_plugin.controller import RunController
from crossberg.pytest_plugin.items import CellItem
from crossberg.pytest_plugin.xdist_controller import CHANNEL_KEY
from crossberg.pytest_plugin.xdist_worker import XdistWorker

_SOURCE_PLUGIN_NAME = "crossberg-source"


class ScenarioFile(pytest.File):
    def collect(self) -> Iterator[CellItem]:
        source = _get_cell_source(self.session)
        for job, reader in source.selection.collect_cells(self.path):
            yield CellItem.from_parent(self, job=job, reader=reader, get_cell_and_run=source.get_cell_and_run)


def _get_cell_source(session: pytest.Session) -> RunController | XdistWorker:
    config = session.config
    source: RunController | XdistWorker | None = config.pluginmanager.get_plugin(_SOURCE_PLUGIN_NAME)
    if source is None:
        source = (
            XdistWorker(session, config.workerinput[CHANNEL_KEY])
            if hasattr(config, "workerinput")
            else RunController(config)
        )
        config.pluginmanager.register(source, _SOURCE_PLUGIN_NAME)
    return source
