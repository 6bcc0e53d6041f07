"""Pointing a test's code at its mock, and the one seal that a pytest session's sealed tests share.

Each sealed test puts its own mock behind the seal. Between tests a spare mock answers, and if
`jev_mock_sealed` is set, the environment stays sealed too. Problems are kept when the mock changes, so that
none goes unreported.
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
from .mock import MockJev
from .serving.sealing.hosts import Hosts
from .serving.sealing.preload import jev_mock_guard as guard

# A wider fixture may add to these, so they stay when a seal is lifted. Without a seal, the guards do nothing.
_SEARCH_PATHS = ("PATH", "PYTHONPATH", "NODE_OPTIONS")
_TOO_EARLY = (
    "A fixture of a wider scope asked Jev before this test's mock existed. "
    "Give that fixture a mock of its own scope, such as jev_mock_module."
)


def apply(patch: pytest.MonkeyPatch, changes: Changes) -> None:
    for name in (name for name, value in changes.items() if value is None):
        patch.delenv(name, raising=False)
    for name, value in changes.items():
        if value is not None:
            patch.setenv(name, value)


@contextmanager
def changed_environment(
    changes: Changes, transport: object | None = None, mock: MockJev | None = None
) -> Iterator[None]:
    """Change the environment, also for SDK clients that already exist.

    They use `transport`, if given. `mock` answers for any remote host that they would still call.
    """
    with pytest.MonkeyPatch.context() as patch:
        apply(patch, changes)
        # `urlopen` keeps an opener with the proxies that it first saw.
        patch.setattr(urllib.request, "_opener", None, raising=False)
        with redirected(transport, intercept=partial(_intercept, mock) if mock else None):
            yield


def _intercept(mock: MockJev, host: str) -> object:
    mock._core.intercepted += (host,)
    return mock.transport


def pointed_at(mock: MockJev, url: str, transport: object | None = None) -> AbstractContextManager[None]:
    return changed_environment(dict.fromkeys(PROVIDER_AND_MODEL) | mock.environment(url), transport, mock)


@contextmanager
def guarding_setup() -> Iterator[list[str]]:
    """Stop our clients from calling a real host before a test's mock exists. The list says if one tried.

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
    """The variables guard only the processes that start later, so this one is given its guard directly."""
    with changed_environment(variables), _guarded_by(guard.Seal(variables[guard.SEAL_VARIABLE] or "")):
        yield


class SealedSession:
    def __init__(self, config: pytest.Config) -> None:
        from .serving.sealing.seal import sealing

        self._intercept, self._allow = config.getini("jev_mock_intercept"), config.getini("jev_mock_allow")
        self._spare = MockJev()._core, Hosts(self._intercept, self._allow)
        self._stack = ExitStack()
        config.add_cleanup(self._stack.close)
        self._seal = self._stack.enter_context(sealing(*self._spare))
        self._unsealed: Changes = {}
        self._problems: list[str] = []
        self.url = self._seal.url

    def variables(self) -> Changes:
        # A test adds its rules after this is set, so no digest of them could be right.
        return dict.fromkeys(PROVIDER_AND_MODEL) | self._seal.variables(cache_scope=os.urandom(16).hex())

    def seal_between_tests(self) -> None:
        variables = self.variables()
        self._unsealed = {name: os.environ.get(name) for name in variables if name not in _SEARCH_PATHS}
        self._stack.enter_context(_sealed_process(variables))

    @contextmanager
    def lifted(self) -> Iterator[None]:
        """The environment as it was before `jev_mock_sealed` sealed it."""
        with ExitStack() as stack:
            if self._unsealed:
                stack.enter_context(changed_environment(self._unsealed))
                stack.enter_context(_guarded_by(None))
            yield

    @contextmanager
    def sealing(
        self, mock: MockJev, intercept: str | Iterable[str], allow: str | Iterable[str]
    ) -> Iterator[None]:
        hosts = Hosts(_joined(self._intercept, intercept), _joined(self._allow, allow))
        self._problems += self._seal.take_problems()
        self._seal.answer_with(mock._core, hosts)
        try:
            with _sealed_process(self.variables()), pytest.MonkeyPatch.context() as patch:
                if recorder := mock._core.recorder:  # It runs in this process, and must reach its upstream.
                    patch.setattr(recorder._client, "send", guard.exempt(recorder._client.send))
                yield
        finally:
            self._problems += self._seal.take_problems()
            self._seal.answer_with(*self._spare)

    def take_problems(self) -> list[str]:
        problems, self._problems = self._problems + self._seal.take_problems(), []
        return problems


def _joined(setting: list[str], marked: str | Iterable[str]) -> list[str]:
    return [*setting, *([marked] if isinstance(marked, str) else marked)]
