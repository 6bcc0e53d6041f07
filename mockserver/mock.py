"""`MockJev`: the mock as Python code uses it."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from typing import Any, Unpack

from typesafe_jev import AsyncJevClient, ClientOptions, JevClient, RetryPolicy

from .core import Core
from .errors import MockError
from .log import LoggedRequest
from .recordings.recorder import Recorder
from .recordings.replay import Replay
from .rules.conditions import Asked, Match
from .rules.rule import Rule
from .rules.scenario import read_scenario
from .serving.transport import MockTransport
from .settings import Settings

DUMMY_KEY = "jev-mock-dummy-key"
_QUICK_RETRIES = RetryPolicy(backoff_initial=0.01, backoff_max=0.05)


class MockJev:
    """A stand-in for the service. Its readings are repeatable and carry no meaning.

    Args:
        api_key: The only key to accept. By default any Bearer key passes.
        scenario: A TOML file of settings and rules. Keywords given here override its settings.
        replay: A recording to answer from.
        settings: See `configure`.
    """

    def __init__(
        self,
        seed: int | None = None,
        *,
        api_key: str | None = None,
        scenario: str | os.PathLike[str] | None = None,
        replay: str | os.PathLike[str] | None = None,
        **settings: float | None,
    ) -> None:
        if api_key is not None and not api_key.strip():
            raise MockError("The API key to require is empty.")
        self._core = Core(Settings(), api_key and api_key.strip())
        if replay is not None:
            self.replay(replay)
        if scenario is not None:
            self.load(scenario)
        self.configure(**settings, **({} if seed is None else {"seed": seed}))

    def configure(self, **settings: float | None) -> None:
        """Change settings.

        Keyword Args:
            seed (int): Picks the default answers, the drift and the faults given by rate.
            strict (bool): Refuse a question that no rule answers.
            drift (float): The standard deviation between repeats of a reading of 0.5.
            token_factor (float): Count this many tokens for each one that the client counts.
            requests_per_second (float): Answer 429 above this rate.
            tokens_per_second (float): Likewise.
        """
        self._core.configure(self._core.settings.changed(settings))

    def when(
        self,
        *,
        question: Match | None = None,
        text: Match | None = None,
        type: Match | None = None,
        state: Match | Mapping[str, Any] | None = None,
        model: Match | None = None,
        where: Callable[[Asked], object] | None = None,
    ) -> Rule:
        """Start a rule; finish it with `answer` or `fail`. Each condition may also be a regex or a function.

        Args:
            question: The question's id.
            text: A substring of its instructions.
            type: `"noul"`, `"choice"`, `"score"` or `"box"`.
            state: A substring of the state, or a mapping from dotted field paths to their values.
            model: The model as the request named it.
            where: A function of the whole question.
        """
        conditions = {
            "question": question,
            "type": type,
            "model": model,
            "text": text,
            "state": state,
            "where": where,
        }
        return Rule(conditions, self._core.add)

    def load(self, scenario: str | os.PathLike[str]) -> None:
        """Take the settings of a scenario file, and add its rules."""
        settings, rules = read_scenario(scenario, self._core.settings)
        self._core.add(*rules)
        self._core.configure(settings)

    def replay(self, recording: str | os.PathLike[str]) -> None:
        """Answer from a recording. A request that it lacks is an error."""
        self._require_no_answers()
        self._core.replay = Replay(recording)

    @contextmanager
    def record(self, upstream: str, recording: str | os.PathLike[str]) -> Iterator[None]:
        """Within the block, pass requests on to `upstream` and append its replies to a recording."""
        self._require_no_answers()
        with closing(Recorder(upstream, recording)) as self._core.recorder:
            try:
                yield
            finally:
                self._core.recorder = None

    def _require_no_answers(self) -> None:
        if any(rule._values for rule in self.rules):
            raise MockError("A mock that has answer rules cannot record or replay.")

    def reset(self) -> None:
        """Forget the rules, the requests and how often each was repeated. Settings stay."""
        self._core.reset()

    @property
    def requests(self) -> list[LoggedRequest]:
        """What arrived, oldest first: the latest 10,000 requests, or 64 MiB of them."""
        with self._core.lock:
            return list(self._core.log.entries)

    @property
    def request_count(self) -> int:
        """How many requests arrived, including those that `requests` no longer holds."""
        return self._core.log.count

    @property
    def rules(self) -> list[Rule]:
        """The rules, in the order that they are tried."""
        return list(self._core.script.rules)

    @property
    def unused_rules(self) -> list[Rule]:
        """The rules that have never applied."""
        return [rule for rule in self.rules if not rule.hits]

    @property
    def errors(self) -> list[str]:
        """The latest strict-mode misses, replay misses and rules that did not fit their question."""
        return list(self._core.errors)

    @property
    def transport(self) -> MockTransport:
        """An httpx transport, sync and async, that reaches this mock in process."""
        return MockTransport(self._core)

    def client(self, **options: Unpack[ClientOptions]) -> JevClient:
        """A client that reaches this mock in process. Its retries wait only milliseconds by default."""
        return JevClient(transport=self.transport, **self._client_options(options))

    def async_client(self, **options: Unpack[ClientOptions]) -> AsyncJevClient:
        """The async twin of `client`."""
        return AsyncJevClient(transport=self.transport, **self._client_options(options))

    def _client_options(self, options: ClientOptions) -> ClientOptions:
        # Nothing is left to the environment. The URL is this mock's own, so a shared cache never
        # takes its readings for the service's.
        return {
            "api_key": self._core.api_key or DUMMY_KEY,
            "base_url": f"http://seed{self._core.settings.seed}.jev-mock.localhost",
            "model": "jev-latest",
            "retry": _QUICK_RETRIES,
            **options,
        }

    def serve(self, *, host: str = "127.0.0.1", port: int = 0) -> AbstractContextManager[str]:
        """Serve over HTTP within a block, on a free loopback port by default. Gives the base URL."""
        from .serving.server import serving

        return serving(self._core, host, port)

    def environment(self, url: str) -> dict[str, str]:
        """The variables that point unmodified code at this mock, served at `url`."""
        direct = ",".join(
            filter(None, (os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), "127.0.0.1"))
        )
        direct = "*" if direct.startswith("*,") else direct
        return {
            "TYPESAFE_BASE_URL": url,
            "TYPESAFE_API_KEY": self._core.api_key or DUMMY_KEY,
            "NO_PROXY": direct,
            "no_proxy": direct,
        }
