"""`MockJev`: the mock as Python code uses it."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from typing import Any, Unpack, cast

from typesafe_jev import AsyncJevClient, ClientOptions, Host, JevClient, RetryPolicy
from typesafe_jev.client.hosts import has_own_address, options_of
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
    """A stand-in for the Jev service, for tests.

    It validates requests and counts tokens as the service does. Use `when` to script the answers that a test
    depends on. Any other question gets a seeded reading, which is made up from the seed, the state and the
    question. A seeded reading is the same in every run, but it says nothing about the state.

    Reach the mock in this process with `client`, `async_client` or `transport`, or over HTTP with `serve`.

    Args:
        seed: Picks the seeded readings, the drift, and the requests that a fault with a `rate` affects. The
            default is 0.
        api_key: The only API key to accept. By default the mock accepts any key, but a request needs one.
        scenario: The path of a TOML file of settings and rules. A setting that is given here as a keyword
            overrides the same setting in the file.
        replay: The path of a recording to answer from, in place of rules and seeded readings.
        settings: Any of the keywords that `configure` takes: `strict`, `provider`, `drift`, `model_drift`,
            `token_factor`, `requests_per_second` and `tokens_per_second`.

    Raises:
        MockError: A setting is invalid, or the scenario or the recording cannot be read.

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
        if api_key is not None:
            api_key = api_key.strip()
            if not api_key:
                raise MockError("The API key to require is empty.")
        self._core = Core(Settings(), api_key)
        self._own_cache_scope = os.urandom(16).hex()
        # `record` needs the real key, and by then a fixture may have replaced it with the placeholder.
        self._real_key = real_key()
        if replay is not None:
            self.replay(replay)
        if scenario is not None:
            self.load(scenario)
        if seed is not None:
            settings["seed"] = seed
        self.configure(**settings)

    def configure(self, **settings: float | str | None) -> None:
        """Change the settings that are named, and keep the others.

        Keyword Args:
            seed (int): Picks the seeded readings, the drift, and the requests that a fault with a `rate`
                affects. The default is 0.
            strict (bool): If true, a question that no rule answers makes its request fail with status 400.
                By default such a question gets a seeded reading.
            provider (str): The only provider to imitate, such as `"ollama"`, with its limits and errors. By
                default the mock serves the routes of the service and of every gateway.
            drift (float): Makes an answer vary each time that it is asked for. The value, from 0 to 0.5, is
                the standard deviation of a probability of 0.5. Probabilities nearer to 0 or 1 vary less.
                The default is 0.
            model_drift (float): Makes each other version of the model answer differently from the version
                behind `jev-latest`, by the same amount each time. It has the same scale as `drift`.
            token_factor (float): Multiplies each request's count of input tokens, for its usage and for the
                limits on its size. Use it to imitate a host that counts differently. The default is 1.
            requests_per_second (float): The mock replies with status 429 when requests arrive faster than
                this. By default there is no limit.
            tokens_per_second (float): The mock replies with status 429 when input tokens arrive faster than
                this. By default there is no limit.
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
        """Start a rule by giving its conditions. It does nothing until you call its `answer` or `fail`.

        A question must meet all the conditions that you give, so `when()` matches every question. Rules are
        tried in the order that they were added, and the first that matches gives the answer.

        In place of a text, a condition may be a compiled regex, which is searched for. It may also be a
        function, which gets the value and returns whether it matches. Functions may be called on several
        threads at once.

        Args:
            question: The question's whole id, which is its key in the request's questions.
            text: A text that the question's instructions must contain.
            type: The question's type: `"noul"`, `"choice"`, `"score"` or `"box"`.
            state: A text that the state must contain. For a structured state, it may also be a mapping from
                the paths of fields to the values that they must have, such as `{"ticket.tags.0": "vip"}`.
            model: The model's whole name, as the request gave it, such as `"jev-latest"`.
            where: A function that takes an `Asked` and returns whether it matches. Use it for a condition
                that the other arguments cannot express.
            provider: The provider whose route the request used, such as `"typesafe"` or `"openrouter"`. A
                gateway that has no preset is `"other"`.

        Example:
            ```python
            mock.when(question="urgent", state="refund").answer(0.93)
            mock.when(text=re.compile("which team", re.IGNORECASE)).answer("billing")
            mock.when(provider="typesafe").fail("overloaded", times=2)
            ```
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
        """Apply the settings of a scenario, and add its rules.

        Args:
            scenario: The path of the TOML file. If it has a mistake, the mock stays as it was.
        """
        settings, rules = read_scenario(scenario, self._core.settings)
        self._core.add(*rules)
        self._core.configure(settings)

    def replay(self, recording: str | os.PathLike[str]) -> None:
        """Answer from a recording. A request that the recording lacks fails with status 400.

        Fault rules still apply, but the mock cannot have answer rules. A warning is logged if an alias such
        as `jev-latest` has moved to a newer version since the recording was made.

        Args:
            recording: The path of a file that `record` or `jev-mock record` made.
        """
        self._core.require_no_answer_rules()
        self._core.replay = Replay(recording)
        for notice in self._core.replay.notices:
            _logger.warning("jev-mock: %s", notice)

    @contextmanager
    def record(self, upstream: str, recording: str | os.PathLike[str]) -> Iterator[None]:
        """Within a `with` block, forward each request to a real server, and record its reply.

        A request that has the mock's placeholder key is forwarded with the key in `TYPESAFE_API_KEY`. Any
        other key is forwarded as it is. No key is recorded.

        Args:
            upstream: The base URL of the real server.
            recording: The path of the file to create or add to. If the file already has a request, a replay
                gives the new reply to it.
        """
        self._core.require_no_answer_rules()
        key = real_key() or self._real_key
        real_keys = {DUMMY_KEY: key} if key else {}
        with closing(Recorder(upstream, recording, real_keys)) as recorder:
            self._core.recorder = recorder
            try:
                yield
            finally:
                self._core.recorder = None

    def reset(self) -> None:
        """Forget every rule and every request, as if none had arrived. The settings stay."""
        self._core.reset()

    @property
    def requests(self) -> list[LoggedRequest]:
        """The requests that arrived, oldest first. Only the latest 10,000 are kept, up to 64 MiB in all."""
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
        """The rules that have never applied to a request, in this mock or in any of its instances.

        The pytest plugin fails a test that has a misspelt rule. Reading this property tells the plugin that
        the test expects these rules to be unused.
        """
        unused = [rule for rule in self._core.script.rules if not rule.hits and not rule.was_used]
        self._core.problems.excuse(unused)
        return list(unused)

    @property
    def errors(self) -> list[str]:
        """The messages for the latest 100 requests that the mock could not answer.

        That happens when no rule answers in strict mode, when a recording lacks the request, and when a
        rule's answer does not fit its question.

        The pytest plugin fails a test that has such an error. Reading this property tells the plugin that the
        test expects the errors so far. A test that is sealed or has a cassette fails all the same.
        """
        return self._core.read_errors()

    @property
    def transport(self) -> MockTransport:
        """An httpx transport that reaches this mock with no socket. It suits sync and async clients."""
        return MockTransport(lambda: self._core)

    def client(self, **options: Unpack[ClientOptions]) -> JevClient:
        """Make a client that reaches this mock with no socket.

        Args:
            options: Any keywords of `JevClient`. A fallback that names a provider reaches this mock too.
                Unless you give `retry`, the client waits only milliseconds before each retry.
        """
        return JevClient(transport=self.transport, **self._client_options(options))

    def async_client(self, **options: Unpack[ClientOptions]) -> AsyncJevClient:
        """Make an async client that reaches this mock with no socket.

        Args:
            options: Any keywords of `AsyncJevClient`. They work as they do for `client`.
        """
        return AsyncJevClient(transport=self.transport, **self._client_options(options))

    def _client_options(self, options: ClientOptions) -> ClientOptions:
        """The user's options, with a default for each one that a client would read from the environment."""
        imitated = self._core.settings.provider
        name = str(options.get("provider") or imitated or "typesafe").strip().lower()
        # An unknown name is passed on to the client, which says what is wrong with it.
        provider = PROVIDERS.get(name, PROVIDERS["typesafe"])
        # A mock that imitates one provider is that provider at its root. Any other has a path for each.
        root = "" if imitated or name == "typesafe" else root_for(name)
        base_url = None if options.get("endpoint") else f"{self._origin}{root}{provider.base_path}"
        model = PROVIDERS[imitated].model if imitated else provider.model
        return {
            "api_key": self._core.client_key,
            "base_url": base_url,
            "model": model,
            "retry": _QUICK_RETRIES,
            **options,
            "provider": cast(ProviderName, name),
            "fallback": self._redirect_fallbacks(options.get("fallback") or []),
        }

    def _redirect_fallbacks(self, fallbacks: Any) -> Any:
        """Point each fallback that names a provider at this mock. The client reports any invalid value."""
        if isinstance(fallbacks, str | Host):
            fallbacks = [fallbacks]
        if not isinstance(fallbacks, Sequence):
            return fallbacks
        redirected = []
        for fallback in fallbacks:
            if isinstance(fallback, str):
                redirected.append(self._redirect_host(Host(provider=cast(ProviderName, fallback))))
            elif isinstance(fallback, Host):
                redirected.append(self._redirect_host(fallback))
            else:
                redirected.append(fallback)
        return redirected

    def _redirect_host(self, host: Host) -> Host:
        options = options_of(host)
        name = str(options.get("provider") or "typesafe").strip().lower()
        if has_own_address(host) or name not in PROVIDERS:
            return host
        url = self._origin + root_for(name) + PROVIDERS[name].base_path
        return Host(**cast(Any, {"api_key": self._core.client_key, **options, "base_url": url}))

    @property
    def _origin(self) -> str:
        # No connection is made to this name. It must not change, because the keys in users' caches hold it.
        return f"http://seed{self._core.settings.seed}.jev-mock.localhost"

    def serve(self, *, host: str = "127.0.0.1", port: int = 0) -> AbstractContextManager[str]:
        """Serve the mock over HTTP within a `with` block. It needs the `server` extra.

        Args:
            host: The address to listen on.
            port: The port to listen on. The default, 0, picks a free port.

        Returns:
            A context manager that gives the mock's base URL.
        """
        from .serving.server import serving

        return serving(lambda: self._core, host, port)

    def environment(self, url: str) -> dict[str, str]:
        """The environment variables that make other programs and libraries use this mock.

        Args:
            url: The base URL that `serve` gave.
        """
        # The cache's scope is usually a digest of the rules, but here rules may be added after the variables
        # are set. So the scope is a random value that no other mock shares.
        return pointing_at(url, self._core.client_key, self._core.settings.provider, self._own_cache_scope)


def core_of(mock: MockJev) -> Core:
    """The working part of a mock, for the command and the pytest plugin."""
    return mock._core


def replace_core(mock: MockJev, core: Core) -> None:
    """Make a mock answer from another core. Its existing transports and servers follow."""
    mock._core = core
