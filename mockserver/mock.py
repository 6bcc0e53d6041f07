"""`MockJev`: the mock as Python code uses it."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from typing import Any, Unpack, cast

from typesafe_jev import AsyncJevClient, ClientOptions, Host, JevClient, RetryPolicy
from typesafe_jev.wire.providers import ProviderName

from .core import Core
from .environment import DUMMY_KEY, pointing_at, real_key
from .errors import MockError
from .log import LoggedRequest
from .providers.table import PROVIDERS, root_for
from .recordings.recorder import Recorder
from .recordings.replay import Replay
from .rules.conditions import Asked, Match
from .rules.rule import Rule
from .rules.scenario import read_scenario
from .serving.transport import MockTransport
from .settings import Settings

_logger = logging.getLogger("mockserver")
_QUICK_RETRIES = RetryPolicy(backoff_initial=0.01, backoff_max=0.05)


class MockJev:
    """A stand-in for the service. Its readings are repeatable and carry no meaning.

    Args:
        api_key: The only key to accept. By default any Bearer key passes.
        scenario: A TOML file of settings and rules. Keywords given here override its settings.
        replay: A recording to answer from.
        settings: See `configure`.

    Example:
        ```python
        mock = MockJev(provider="openrouter")
        mock.when(question="urgent").answer(0.93)
        with mock.client() as jev:
            assert jev.ask("Help!", {"urgent": Noul("Is it urgent?")}).answers["urgent"].noul == 0.93
        ```
    """

    def __init__(
        self,
        seed: int | None = None,
        *,
        api_key: str | None = None,
        scenario: str | os.PathLike[str] | None = None,
        replay: str | os.PathLike[str] | None = None,
        **settings: float | str | None,
    ) -> None:
        if api_key is not None and not api_key.strip():
            raise MockError("The API key to require is empty.")
        self._core = Core(Settings(), api_key and api_key.strip())
        self._own_cache_scope = os.urandom(16).hex()
        self._real_key = real_key()  # For `record`: by then, the variable may hold the placeholder.
        if replay is not None:
            self.replay(replay)
        if scenario is not None:
            self.load(scenario)
        if seed is not None:
            settings["seed"] = seed
        self.configure(**settings)

    def configure(self, **settings: float | str | None) -> None:
        """Change settings.

        Keyword Args:
            seed (int): Picks the default answers, the drift and the faults given by rate.
            strict (bool): Refuse a question that no rule answers.
            provider (str): Imitate only this provider, such as `"ollama"`, with its limits and errors.
            drift (float): The standard deviation between repeats of a reading of 0.5.
            model_drift (float): Likewise between the current version of the model and any other.
            token_factor (float): Count this many tokens for each one that the client counts.
            requests_per_second (float): Answer 429 above this rate.
            tokens_per_second (float): Answer 429 above this rate.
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
        provider: Match | None = None,
    ) -> Rule:
        """Start a rule; finish it with `answer` or `fail`. Each condition may also be a regex or a function.

        Args:
            question: The question's id.
            text: A substring of its instructions.
            type: `"noul"`, `"choice"`, `"score"` or `"box"`.
            state: A substring of the state, or a mapping from dotted field paths to their values.
            model: The model as the request named it.
            where: A function of the whole question.
            provider: Whose route the request came by, such as `"typesafe"` or `"openrouter"`.
        """
        conditions = {
            "question": question,
            "type": type,
            "model": model,
            "text": text,
            "state": state,
            "where": where,
            "provider": provider,
        }
        return Rule(conditions, self._core.add_written)

    def load(self, scenario: str | os.PathLike[str]) -> None:
        """Take the settings of a scenario file, and add its rules."""
        settings, rules = read_scenario(scenario, self._core.settings)
        self._core.add(*rules)
        self._core.configure(settings)

    def replay(self, recording: str | os.PathLike[str]) -> None:
        """Answer from a recording. A request that it lacks is an error.

        A warning is logged if an alias such as `jev-latest` has moved to a newer version since.
        """
        self._require_no_answers()
        self._core.replay = Replay(recording)
        for notice in self._core.replay.notices:
            _logger.warning("jev-mock: %s", notice)

    @contextmanager
    def record(self, upstream: str, recording: str | os.PathLike[str]) -> Iterator[None]:
        """Within the block, pass requests on to `upstream` and append its replies to a recording.

        For a request that the recording already holds, a replay then gives the new replies.
        The mock's placeholder key is replaced by `TYPESAFE_API_KEY`. Any other key is sent as it is.
        """
        self._require_no_answers()
        key = real_key() or self._real_key
        with closing(Recorder(upstream, recording, {DUMMY_KEY: key} if key else {})) as self._core.recorder:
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
        """The rules that have never applied, here or in an instance.

        A test that has read this is not failed for them.
        """
        unused = [rule for rule in self.rules if not rule.hits and not rule._was_used]
        self._core.problems.excuse(unused)
        return unused

    @property
    def errors(self) -> list[str]:
        """The latest strict-mode misses, replay misses and rules that did not fit their question.

        A test that has read them is not failed for them, unless it is sealed or has a cassette.
        """
        return self._core.read_errors()

    @property
    def transport(self) -> MockTransport:
        """An httpx transport, sync and async, that reaches this mock in process."""
        return MockTransport(lambda: self._core)

    def client(self, **options: Unpack[ClientOptions]) -> JevClient:
        """A client that reaches this mock in process. So does a fallback that names a provider.

        Its retries wait only milliseconds by default.
        """
        return JevClient(transport=self.transport, **self._client_options(options))

    def async_client(self, **options: Unpack[ClientOptions]) -> AsyncJevClient:
        """Like `client`, but async."""
        return AsyncJevClient(transport=self.transport, **self._client_options(options))

    def _client_options(self, options: ClientOptions) -> ClientOptions:
        # Every option that a client would read from the environment is given here.
        own = self._core.settings.provider
        name = str(options.get("provider") or own or "typesafe").strip().lower()
        provider = PROVIDERS.get(name, PROVIDERS["typesafe"])  # The client says what is wrong with a name.
        root = "" if own or name == "typesafe" else root_for(name)
        return {
            "api_key": self._core.api_key or DUMMY_KEY,
            "base_url": None if options.get("endpoint") else f"{self._origin}{root}{provider.base_path}",
            "model": (PROVIDERS[own] if own else provider).model,
            "retry": _QUICK_RETRIES,
            **options,
            "provider": cast(ProviderName, name),
            "fallback": self._fallbacks(options.get("fallback") or []),
        }

    def _fallbacks(self, given: Any) -> Any:
        """Point each fallback that names a provider at this mock. The client reports any invalid value."""
        if isinstance(given, str | Host):
            given = [given]
        if not isinstance(given, Sequence):
            return given
        hosts = [Host(provider=cast(ProviderName, one)) if isinstance(one, str) else one for one in given]
        return [self._led_here(host) if isinstance(host, Host) else host for host in hosts]

    def _led_here(self, host: Host) -> Host:
        options = host._options.reveal()
        name = str(options.get("provider") or "typesafe").strip().lower()
        if host._has_own_address() or name not in PROVIDERS:
            return host
        key = self._core.api_key or DUMMY_KEY
        url = self._origin + root_for(name) + PROVIDERS[name].base_path
        return Host(**cast(Any, {"api_key": key, **options, "base_url": url}))

    @property
    def _origin(self) -> str:
        return f"http://seed{self._core.settings.seed}.jev-mock.localhost"  # Stored cache keys depend on it.

    def serve(self, *, host: str = "127.0.0.1", port: int = 0) -> AbstractContextManager[str]:
        """Serve over HTTP within a block, on a free loopback port by default. Gives the base URL."""
        from .serving.server import serving

        return serving(lambda: self._core, host, port)

    def environment(self, url: str) -> dict[str, str]:
        """The variables that point unmodified code at this mock, served at `url`."""
        # Rules may be added after the variables are set, so a cache is shared only with this very mock.
        key = self._core.api_key or DUMMY_KEY
        return pointing_at(url, key, self._core.settings.provider, self._own_cache_scope)


def core_of(mock: MockJev) -> Core:
    """The working part of a mock, for the command and the pytest plugin."""
    return mock._core
