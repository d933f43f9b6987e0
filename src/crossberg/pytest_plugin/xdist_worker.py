"""The worker side of pytest-xdist, which starts no stack and receives its cells from the controller."""

from typing import Any

import msgspec
import pytest

from crossberg.errors import CrossbergError
from crossberg.pytest_plugin.items import CellItem
from crossberg.pytest_plugin.selection import CellSelection
from crossberg.results.records import Cell, Run


class XdistWorker:
    def __init__(self, session: pytest.Session, channel: Any) -> None:
        self.selection = CellSelection(session.config)
        self._session, self._channel = session, channel
        self._run: Run | None = None

    def get_cell_and_run(self, cell_id: str) -> tuple[Cell, Run]:
        try:
            self._run = self._run or msgspec.json.decode(self._channel.receive(), type=Run)
            while (cell := msgspec.json.decode(self._channel.receive(), type=Cell)).id != cell_id:
                pass  # a cell for another worker
        except EOFError:
            self._session.shouldstop = "the run was stopped"
            pytest.skip("the run was stopped")
        return cell, self._run

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        self.selection.reorder_items(items)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        cells = {item.nodeid: item.cell_id for item in session.items if isinstance(item, CellItem)}
        try:
            self.selection.deselect_other_shards(session.items, self.selection.create_selected_jobs(cells.values()))
        except CrossbergError as error:  # the controller reports it once for all workers
            self._channel.send({"error": (f"crossberg: {error}", error.exit_code)})
        else:
            self._channel.send({"files": list(map(str, self.selection.files)), "cells": cells})
