"""Shares checks among xdist's workers: each machine runs them all, and its workers split them by group."""

from collections import deque
from collections.abc import Sequence
from typing import Any, TypeAlias

Node: TypeAlias = Any

_LOOK_AHEAD = 2
"""A worker starts an item only when it knows the next one, or that there is none."""


def machine_of(node: Node) -> str:
    """The `--tx` that made a worker. Workers that were made alike see the same devices."""
    parts = str(node.gateway.spec).split("//")
    return "//".join(part for part in parts if not part.startswith(("id=", "execmodel=")))


class Scheduler:
    """xdist's `Scheduling`. Machines may have different operations installed, and so different items."""

    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._ids: dict[Node, Sequence[str]] = {}
        self._pending: dict[Node, list[int]] = {}
        self._groups: dict[str, deque[list[int]]] = {}

    @property
    def nodes(self) -> list[Node]:
        return list(self._pending)

    @property
    def collection_is_completed(self) -> bool:
        return len(self._ids) >= self._workers

    @property
    def tests_finished(self) -> bool:
        return self.collection_is_completed and not any(self._groups.values())

    @property
    def has_pending(self) -> bool:
        return any(self._groups.values()) or any(self._pending.values())

    def add_node(self, node: Node) -> None:
        self._pending[node] = []

    def add_node_collection(self, node: Node, collection: Sequence[str], *_: object) -> None:
        self._ids[node] = collection
        groups: dict[str, list[int]] = {}
        for index, nodeid in enumerate(collection):
            groups.setdefault(nodeid.partition("::")[0], []).append(index)
        # Longest first, so that no worker is left alone with a long one at the end.
        self._groups.setdefault(machine_of(node), deque(sorted(groups.values(), key=len, reverse=True)))

    def schedule(self) -> None:
        for node in self.nodes:
            self._supply(node)

    def mark_test_complete(self, node: Node, item_index: int, duration: float = 0) -> None:
        self._pending[node].remove(item_index)
        self._supply(node)

    def remove_node(self, node: Node) -> str | None:
        """The item that a lost worker was running."""
        pending = self._pending.pop(node)
        return self._ids[node][pending[0]] if pending else None

    def _supply(self, node: Node) -> None:
        groups = self._groups[machine_of(node)]
        while len(self._pending[node]) < _LOOK_AHEAD and not node.shutting_down:
            if groups:
                self._pending[node] += groups[0]
                node.send_runtest_some(groups.popleft())
            else:
                node.shutdown()
