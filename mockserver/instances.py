"""Instances: private mocks inside a served one, so that tests which run at the same time do not meet.

An instance is a `Core` of its own, which starts from the server's rules and settings. A request finds it by
the id in its URL, or by its key. What would fail a run is kept when the instance is deleted.
"""

import secrets
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from .errors import MockError
from .problems import KEPT_PROBLEMS

if TYPE_CHECKING:
    from .core import Core

MAX_INSTANCES = 2_000
PATH = "/_mock/instances/"
"""An instance's base URL has this path, and then its id."""
KEY_PREFIX = "jev-mock-instance-"
"""By this, the key of an instance that is gone can be told from a key for the shared mock."""


@dataclass(frozen=True)
class Instance:
    id: str
    key: str = field(repr=False)
    makers_key: str = field(repr=False)
    """The key that the instance was made with. Its own key stands for this one, even to an upstream."""
    core: "Core"


class Instances:
    """The instances of one server."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._by_id: dict[str, Instance] = {}
        self._by_key: dict[str, Instance] = {}
        self._wider: list[Instances] = []
        # What deleted instances left, without repeats. The first includes the misses that a test read.
        self._all_problems: dict[str, None] = {}
        self._unread_problems: dict[str, None] = {}

    def also_serve(self, wider: "Instances") -> None:
        """In pytest, a wider fixture's URL leads to each test's mock, and its instances must still work."""
        self._wider.append(wider)

    def _own_and_wider(self) -> Iterator["Instances"]:
        yield self
        yield from self._wider

    def create(self, server: "Core", makers_key: str) -> Instance:
        instance = Instance(
            id=secrets.token_hex(8),
            key=KEY_PREFIX + secrets.token_hex(16),
            makers_key=makers_key,
            core=server.new_instance(),
        )
        with self._lock:
            if len(self._by_id) >= MAX_INSTANCES:
                raise MockError(
                    f"A mock holds at most {MAX_INSTANCES:,} instances. Delete each one when its test ends."
                )
            self._by_id[instance.id] = instance
            self._by_key[instance.key] = instance
        return instance

    def with_id(self, instance_id: str) -> Instance | None:
        for holder in self._own_and_wider():
            if instance := holder._by_id.get(instance_id):
                return instance
        return None

    def with_key(self, key: str) -> Instance | None:
        for holder in self._own_and_wider():
            if instance := holder._by_key.get(key):
                return instance
        return None

    def delete(self, instance_id: str) -> list[str] | None:
        """Gives what should fail the instance's test, or None if there is no such instance."""
        for holder in self._own_and_wider():
            with holder._lock:
                if instance := holder._by_id.pop(instance_id, None):
                    del holder._by_key[instance.key]
                    return self._keep_problems_of(instance)
        return None

    def _keep_problems_of(self, instance: Instance) -> list[str]:
        found = instance.core.take_own_problems()
        _keep(found.all, self._all_problems)
        _keep(found.unread, self._unread_problems)
        return found.unread

    def take_problems(self, *, even_if_read: bool) -> list[str]:
        """Each problem in any instance, open or deleted, since the last call."""
        with self._lock:
            for instance in self._by_id.values():
                self._keep_problems_of(instance)
            problems = list(self._all_problems if even_if_read else self._unread_problems)
            self._all_problems.clear()
            self._unread_problems.clear()
        return problems


def _keep(problems: list[str], kept: dict[str, None]) -> None:
    for problem in problems:
        if len(kept) < KEPT_PROBLEMS:
            kept[problem] = None
