"""Instances: private mocks inside a served mock, so that tests which run in parallel do not share rules.

An instance has a `Core` of its own, which starts from the server's rules and settings. A request reaches an
instance by the id in its URL, or by the instance's key.

Deleting an instance does not lose its problems. They are kept, so that they still fail the whole run.
"""

import secrets
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from typesafe_jev.client.hosts import MOCK_INSTANCE_KEY_PREFIX

from .errors import MockError
from .problems import KEPT_PROBLEMS

if TYPE_CHECKING:
    from .core import Core

MAX_INSTANCES = 2_000
PATH = "/_mock/instances/"
"""An instance's base URL has this path, and then its id."""


@dataclass(frozen=True)
class Instance:
    id: str
    key: str = field(repr=False)
    creator_key: str = field(repr=False)
    """The key of the request that created the instance.

    It replaces `key` in each request, so that the check of the key passes and an upstream gets a real key.
    """
    core: "Core"


class Instances:
    """The instances of one server."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._by_id: dict[str, Instance] = {}
        self._by_key: dict[str, Instance] = {}
        self._wider: list[Instances] = []
        # The problems that have been collected from instances. These dicts serve as ordered sets.
        self._all_problems: dict[str, None] = {}
        self._unread_problems: dict[str, None] = {}

    def also_serve(self, wider: "Instances") -> None:
        """Also find the instances of a wider pytest scope's mock, whose URL leads here during a test."""
        self._wider.append(wider)

    def _own_and_wider(self) -> Iterator["Instances"]:
        yield self
        yield from self._wider

    def create(self, server: "Core", creator_key: str) -> Instance:
        instance = Instance(
            id=secrets.token_hex(8),
            # The prefix keeps a deleted instance's key from being taken for an ordinary key.
            key=MOCK_INSTANCE_KEY_PREFIX + secrets.token_hex(16),
            creator_key=creator_key,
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
        for registry in self._own_and_wider():
            if instance := registry._by_id.get(instance_id):
                return instance
        return None

    def with_key(self, key: str) -> Instance | None:
        for registry in self._own_and_wider():
            if instance := registry._by_key.get(key):
                return instance
        return None

    def delete(self, instance_id: str) -> list[str] | None:
        """Delete an instance, and return the problems that should fail its test.

        Returns None if there is no such instance.
        """
        for registry in self._own_and_wider():
            with registry._lock:
                if instance := registry._by_id.pop(instance_id, None):
                    del registry._by_key[instance.key]
                    return self._keep_problems_of(instance)
        return None

    def _keep_problems_of(self, instance: Instance) -> list[str]:
        report = instance.core.take_own_problems()
        _keep(report.all, self._all_problems)
        _keep(report.unread, self._unread_problems)
        return report.unread

    def take_problems(self, *, even_if_read: bool) -> list[str]:
        """The problems since the last call, in the instances that exist and in those that were deleted."""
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
