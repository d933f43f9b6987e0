"""The xdist controller owns the fixtures' stack, because it outlives every worker. Its imports are lazy."""

from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Any

import pytest

from crossberg.pytest_plugin.fixture_names import STACK_CHANNEL_KEY

if TYPE_CHECKING:
    from crossberg.pytest_plugin.demand import Demand


class XdistStackOwner:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._waiting_channels: list[Any] = []  # of the workers that have not received the stack
        self._node_ids: frozenset[str] = frozenset()
        self._instance_names: list[str] = []
        self._message: bytes | None = None
        self._cleanup = ExitStack()
        config.add_cleanup(self._cleanup.close)

    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[STACK_CHANNEL_KEY] = channel = node.gateway.newchannel()
        channel.setcallback(self._store_demand)
        self._waiting_channels.append(channel)

    def _store_demand(self, demand: Demand) -> None:
        self._node_ids, self._instance_names = frozenset(demand["node_ids"]), demand["instance_names"]

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logstart(self, nodeid: str) -> None:
        if nodeid not in self._node_ids:
            return
        from crossberg.pytest_plugin.fixture_stack import serialize_stack

        self._message = self._message or serialize_stack(self._config, self._instance_names, self._cleanup)
        while self._waiting_channels:
            with suppress(OSError):  # its worker has finished or crashed
                self._waiting_channels.pop().send(self._message)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        for channel in self._waiting_channels:
            with suppress(OSError):
                channel.close()
