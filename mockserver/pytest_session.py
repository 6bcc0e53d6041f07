"""Pointing a test's code at its mock, and the one seal that a pytest session's sealed tests share.

Clients remember their proxy, so a session has only one seal, and each sealed test puts its own mock behind
it. Between tests, a spare mock answers. If the setting `jev_mock_sealed` is on, the environment stays sealed
between tests too.

Before the mock behind the seal is changed, its problems are collected, so that none goes unreported.
"""

import os
import urllib.request
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial

import pytest

from typesafe_jev.client.redirection import redirected

from .environment import PROVIDER_AND_MODEL, Changes
from .errors import MockError
from .mock import MockJev, core_of
from .serving.sealing.hosts import Hosts
from .serving.sealing.preload import jev_mock_guard as guard

# These variables are not restored when a seal is lifted, because a wider fixture may have added to them. They
# still load the guards, but without a seal the guards do nothing.
_SEARCH_PATHS = ("PATH", "PYTHONPATH", "NODE_OPTIONS")
_TOO_EARLY = (
    "A fixture of a wider scope asked Jev before this test's mock existed. "
    "Give that fixture a mock of its own scope, such as jev_mock_module."
)


def _apply_changes(patch: pytest.MonkeyPatch, changes: Changes) -> None:
    # Removals come first. On Windows, removing `no_proxy` afterwards would also remove a new `NO_PROXY`.
    for name, value in changes.items():
        if value is None:
            patch.delenv(name, raising=False)
    for name, value in changes.items():
        if value is not None:
            patch.setenv(name, value)


@contextmanager
def changed_environment(
    changes: Changes, transport: object | None = None, mock: MockJev | None = None
) -> Iterator[None]:
    """Change the environment within the block. The SDK's clients follow it, even those that already exist.

    Args:
        changes: The variables to set or remove.
        transport: A transport for the SDK's clients to use in place of a socket.
        mock: A mock to answer for any remote host that the SDK's clients would still call, such as a URL
            that is written in the code.
    """
    intercept = partial(_intercept, mock) if mock else None
    with pytest.MonkeyPatch.context() as patch:
        _apply_changes(patch, changes)
        # `urlopen` keeps an opener with the proxies that it first saw, so it is made to build a new one.
        patch.setattr(urllib.request, "_opener", None, raising=False)
        with redirected(transport, intercept=intercept):
            yield


def _intercept(mock: MockJev, host: str) -> object:
    """Make the mock answer for a host, and return the transport that leads to it."""
    core_of(mock).intercepted += (host,)
    return mock.transport


def pointed_at(mock: MockJev, url: str, transport: object | None = None) -> AbstractContextManager[None]:
    """Within the block, send the requests of the code under test to this mock."""
    changes = dict.fromkeys(PROVIDER_AND_MODEL) | mock.environment(url)
    return changed_environment(changes, transport, mock)


@contextmanager
def guarding_setup() -> Iterator[list[str]]:
    """Stop the SDK's clients from calling a real host while a test's mock does not exist yet.

    This yields a list, to which a problem is added if a client tries.

    The environment is left alone, since the wider fixtures that run here may change it for later tests.
    """
    problems: list[str] = []

    def refuse(_: object) -> None:
        problems[:] = [_TOO_EARLY]
        raise MockError(_TOO_EARLY)

    refusing = MockJev()
    refusing.when().answer(refuse)
    with redirected(refusing.transport, is_last_resort=True, intercept=partial(_intercept, refusing)):
        yield problems


@contextmanager
def _guarded_by(seal: guard.Seal | None) -> Iterator[None]:
    earlier = guard.switch_to(seal)
    try:
        yield
    finally:
        guard.switch_to(earlier)


@contextmanager
def _sealed_process(variables: Changes) -> Iterator[None]:
    """Seal this process. The variables load a guard only into new processes, so it is switched on here."""
    seal = guard.Seal(variables[guard.SEAL_VARIABLE] or "")
    with changed_environment(variables), _guarded_by(seal):
        yield


class SealedSession:
    def __init__(self, config: pytest.Config) -> None:
        from .serving.sealing.seal import sealing

        self._intercept = config.getini("jev_mock_intercept")
        self._allow = config.getini("jev_mock_allow")
        self._spare_core = core_of(MockJev())
        self._default_hosts = Hosts(self._intercept, self._allow)
        self._stack = ExitStack()
        config.add_cleanup(self._stack.close)
        self._seal = self._stack.enter_context(sealing(self._spare_core, self._default_hosts))
        self._unsealed_variables: Changes = {}
        """The values that `seal_between_tests` replaced. It is empty if that was never called."""
        self._problems: list[str] = []
        self.url = self._seal.url

    def variables(self) -> Changes:
        # The cache's scope is random. It cannot be a digest of the rules, which the test has yet to add.
        return dict.fromkeys(PROVIDER_AND_MODEL) | self._seal.variables(cache_scope=os.urandom(16).hex())

    def seal_between_tests(self) -> None:
        variables = self.variables()
        self._unsealed_variables = {
            name: os.environ.get(name) for name in variables if name not in _SEARCH_PATHS
        }
        self._stack.enter_context(_sealed_process(variables))

    @contextmanager
    def lifted(self) -> Iterator[None]:
        """Within the block, undo the seal that the setting `jev_mock_sealed` put on the whole session."""
        with ExitStack() as stack:
            if self._unsealed_variables:
                stack.enter_context(changed_environment(self._unsealed_variables))
                stack.enter_context(_guarded_by(None))
            yield

    @contextmanager
    def sealing(
        self, mock: MockJev, intercept: str | Iterable[str], allow: str | Iterable[str]
    ) -> Iterator[None]:
        """Within the block, seal this process, with a test's mock and hosts behind the seal."""
        hosts = Hosts(_joined(self._intercept, intercept), _joined(self._allow, allow))
        self._problems += self._seal.take_problems()
        self._seal.answer_with(core_of(mock), hosts)
        try:
            with _sealed_process(self.variables()), pytest.MonkeyPatch.context() as patch:
                # A recorder runs in this process too, and the guard must let it reach its upstream.
                if recorder := core_of(mock).recorder:
                    patch.setattr(recorder.client, "send", guard.exempt(recorder.client.send))
                yield
        finally:
            self._problems += self._seal.take_problems()
            self._seal.answer_with(self._spare_core, self._default_hosts)

    def take_problems(self) -> list[str]:
        problems = self._problems + self._seal.take_problems()
        self._problems = []
        return problems


def _joined(from_setting: list[str], from_marker: str | Iterable[str]) -> list[str]:
    if isinstance(from_marker, str):
        return [*from_setting, from_marker]
    return [*from_setting, *from_marker]
