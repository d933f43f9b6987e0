"""The controller side of pytest-xdist, which executes the run and sends each cell to the workers.

Everything happens on the controller's main thread when a worker reports that a test starts, so Ctrl-C stops the stack
as it does without workers. This module loads in every project that uses pytest-xdist, so its imports are lazy.
"""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from crossberg.pytest_plugin.controller import RunController

CHANNEL_KEY = "crossberg-channel"  # the channel's key in `workerinput`


class XdistController:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._new_channels: list[Any] = []  # channels that have not received the run header
        self._channels: list[Any] = []
        self._collections: list[dict[str, Any]] = []  # one per worker that collected a scenario file
        self._cell_ids: dict[str, str] = {}  # cell ids by pytest node id
        self._run_controller: RunController | None = None

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session

    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[CHANNEL_KEY] = channel = node.gateway.newchannel()
        channel.setcallback(self._collections.append)
        self._new_channels.append(channel)

    def pytest_xdist_node_collection_finished(self) -> None:
        """Plan the jobs from the first worker's collection. xdist stops if the collections differ."""
        if self._collections and not self._run_controller:
            collection = self._collections[0]
            if "error" in collection:
                pytest.exit(*collection["error"])
            from crossberg.pytest_plugin.controller import RunController

            self._run_controller = RunController(self._config)
            self._config.pluginmanager.register(self._run_controller)
            self._cell_ids = collection["cells"]
            for file in collection["files"]:
                self._run_controller.selection.collect_cells(Path(file))
            self._run_controller.plan_jobs(self._cell_ids.values())

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logstart(self, nodeid: str) -> None:
        """Send the test's cell to all workers, because xdist does not report which of them runs the test."""
        if not self._run_controller or not (cell_id := self._cell_ids.get(nodeid)):
            return
        if self._session.shouldfail:  # -x does not wait for the engines
            self._close_channels()
            return
        cell, run = self._run_controller.get_cell_and_run(cell_id)
        _send_record(self._new_channels, run)
        self._channels += self._new_channels
        self._new_channels.clear()
        _send_record(self._channels, cell)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self._close_channels()

    def _close_channels(self) -> None:
        for channel in (*self._channels, *self._new_channels):
            with suppress(OSError):
                channel.close()


def _send_record(channels: list[Any], record: object) -> None:
    import msgspec

    for channel in channels:
        with suppress(OSError):  # its worker has finished or crashed
            channel.send(msgspec.json.encode(record))
