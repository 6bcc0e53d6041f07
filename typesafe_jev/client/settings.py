"""A client's options: defaults, environment variables and checks."""

import logging
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, cast

from ..errors import Advice, ConfigurationError, advised, quoting
from ..limits import Limits, require_number
from ..support.official import official_class_problem
from ..wire.providers import Provider, ProviderName
from .admission.retry import RetryPolicy
from .cache import Cache, CacheStore
from .destination import is_loopback, variable
from .events import CallRecord, Event, logger
from .hosts import Host, HostOptions, HostSettings, has_own_address
from .redirection import Redirection
from .secrets import without_frames

if TYPE_CHECKING:
    from opentelemetry.trace import Tracer
else:
    Tracer = Any  # It is optional, but annotations must resolve.

_DEFAULT_TIMEOUT = 120.0
_LONGEST_TIMEOUT = 1e6  # The system's timers overflow on very large values.
_DEFAULT_BATCH_WIDTH = 32
_LOG_LEVELS = {"DEBUG": 10, "INFO": 20, "WARN": 30, "WARNING": 30, "ERROR": 40, "OFF": 100}


class ClientOptions(HostOptions, total=False):
    """The keywords that both clients take."""

    timeout: float | None
    """The seconds allowed for a whole call, including its queueing, retries and fallbacks.

    In a batch, each item has this long, and time in the client's own queues does not count. By default each
    request has 120 seconds, so that a split of any size can finish.
    """
    retry: RetryPolicy | None
    """How often to try again, and after how long."""
    fallback: Sequence[ProviderName | Host] | ProviderName | Host | None
    """The hosts to try, in order, when the first host fails or stalls.

    Each is a `Host`, or the name of a provider, which brings that provider's preset and key. The default is
    the names in `TYPESAFE_FALLBACK`.
    """
    hedge: bool
    """Pass True to send a slow request a second time, and take whichever answer comes first.

    The hedged request goes to the next host, if there is one.
    """
    cache: Cache | str | os.PathLike[str] | None
    """A `Cache`, or the path of one, so that an answer is paid for once."""
    budget: float | None
    """The dollars that this client may spend, on all hosts together."""
    on_call: Callable[[CallRecord], object] | None
    """A function that is given a `CallRecord` for each call, however the call ends.

    If the function raises, the error is logged and the call goes on.
    """
    on_event: Callable[[Event], object] | None
    """A function that is given an `Event` for each attempt, response, retry and split.

    If the function raises, the error is logged and the call goes on.
    """
    tracer: Tracer | None
    """An OpenTelemetry tracer. Each call then gets a span, with a child span for each request."""


class Settings:
    """A client's options, checked, and with the environment and the defaults applied."""

    def __init__(self, options: ClientOptions, transport: object = None) -> None:
        if unknown := options.keys() - ClientOptions.__annotations__.keys():
            raise TypeError(f"The client takes no keyword {min(unknown)!r}.")
        self.retry = options.get("retry") or RetryPolicy()
        if not isinstance(options.get("retry"), RetryPolicy | None):
            if problem := official_class_problem(options.get("retry"), ["RetryPolicy"]):
                raise ConfigurationError(f"retry {problem}")
            raise ConfigurationError("retry must be a RetryPolicy.")
        self.hedge = options.get("hedge") or False
        if not isinstance(self.hedge, bool):
            raise ConfigurationError("hedge is True or False. Its delay follows the host's recent latency.")
        self.timeout = options.get("timeout")
        self.budget = options.get("budget")
        if self.timeout is not None:
            require_number("timeout", self.timeout)
        if self.budget is not None:
            require_number("budget", self.budget, zero=True)
        self.on_call = options.get("on_call")
        self.on_event = options.get("on_event")
        if not (self.on_call is None or callable(self.on_call)):
            raise ConfigurationError("on_call must be a function of one CallRecord.")
        self.tracer = options.get("tracer")
        if self.tracer is not None and not hasattr(self.tracer, "start_span"):
            raise ConfigurationError('tracer must be an OpenTelemetry tracer, as from `get_tracer("app")`.')

        self._transport = transport
        self._model = options.get("model") or variable("TYPESAFE_DEFAULT_MODEL")
        host_options = {name: value for name, value in options.items() if name in HostOptions.__annotations__}
        self._given_hosts = [Host(**cast(HostOptions, host_options))]
        """Each host as the user described it, in case a test has it worked out again."""
        self.hosts = [HostSettings(self._given_hosts[0], 0, transport)]
        """The first host, and then the fallbacks."""
        for fallback in _fallbacks(options.get("fallback"), self.hosts[0]):
            self._add_fallback(fallback)
        # Counting tokens takes time, so it is done only for a budget or a limit on tokens.
        rates = [host.rate_limit for host in self.hosts if host.rate_limit]
        self.counts_tokens = self.budget is not None or any(rate.tokens_per_second for rate in rates)
        self.batch_width = self.hosts[0].max_concurrency or _DEFAULT_BATCH_WIDTH
        """How many requests a batch or a split keeps under way."""

        cache = options.get("cache")
        if cache is not None and not isinstance(cache, Cache):
            cache = Cache(cache)
        self.cache = None if cache is None else CacheStore(cache)
        _apply_log_level()

    def _add_fallback(self, described: Host) -> None:
        first = self.hosts[0]
        try:
            host = HostSettings(described, len(self.hosts), self._transport, first.long_context)
        except ConfigurationError as error:
            raise quoting(ConfigurationError(f"Fallback {len(self.hosts)}:"), error) from None
        if self.model and not host.model and not host.same_model(first, self.model_id(None)):
            name = first.provider.service_name(self.model_id(None)) or self.model
            version = first.provider.aliases.get(name, name)
            mismatch = ConfigurationError(
                f"The fallback {host.name} is not known to serve {version}, and thresholds do not carry "
                "over to another model."
            )
            sentence = (
                "Choose a model that both serve, or name the fallback's own, as in "
                "Host(provider=..., model=...)."
            )
            raise advised(mismatch, Advice("fallback", sentence))
        self._given_hosts.append(described)
        self.hosts.append(host)

    def redirected_hosts(self, redirection: Redirection) -> list[HostSettings]:
        """Return the hosts to use while a test redirects the client. See `redirection.py`.

        A host that was given its own transport or a loopback URL stays as it is.
        """
        hosts = list(self.hosts)
        for position, described in enumerate(self._given_hosts):
            host = hosts[position]
            if host.transport is not None:
                continue
            long_context = hosts[0].long_context
            try:
                if not has_own_address(described):
                    host = HostSettings(described, position, redirection.transport, long_context)
                if redirection.intercept and host.transport is None and not is_loopback(host.ask_url):
                    transport = redirection.intercept(host.authority.partition(":")[0])
                    host = HostSettings(described, position, transport, long_context)
            except ConfigurationError as error:
                raise without_frames(error) from None
            hosts[position] = host
        return hosts

    @property
    def provider(self) -> Provider:
        return self.hosts[0].provider

    @property
    def model(self) -> str | None:
        return self._model or self.provider.latest

    def model_id(self, model: str | None, first: HostSettings | None = None) -> str:
        """The model of a call, as the first host names it."""
        if first is None or first is self.hosts[0]:
            return self.hosts[0].model_id(model or self._model)
        # A test has redirected the host. `self._model` may have come from the variable, and so may name a
        # model of the original host. The variable is therefore read again.
        return first.model_id(model or first.model or variable("TYPESAFE_DEFAULT_MODEL"))

    def limits(self, model: str | None = None) -> Limits:
        return self.hosts[0].limits(model or self._model)

    def seconds(self, timeout: float | None) -> float:
        """Return the seconds allowed for one request, given the call's own `timeout`."""
        if timeout is not None:
            require_number("timeout", timeout)
        return min(timeout or self.timeout or _DEFAULT_TIMEOUT, _LONGEST_TIMEOUT)


def _fallbacks(given: object, first: HostSettings) -> list[Host]:
    if given is None:
        # One variable may serve several programs, so it may list the host that this one asks first.
        names = variable("TYPESAFE_FALLBACK").lower().replace(",", " ").split()
        given = [name for name in names if name != first.name]
    entries = [given] if isinstance(given, str | Host) else given
    if not (isinstance(entries, Sequence) and all(isinstance(entry, str | Host) for entry in entries)):
        raise ConfigurationError(
            "fallback is a list of providers' names and Hosts, in the order to try them."
        )
    hosts = []
    for entry in entries:
        hosts.append(Host(provider=cast(ProviderName, entry)) if isinstance(entry, str) else entry)
    return hosts


def _apply_log_level() -> None:
    if name := variable("TYPESAFE_LOG_LEVEL").upper():
        if name not in _LOG_LEVELS:
            raise ConfigurationError("TYPESAFE_LOG_LEVEL must be debug, info, warning, error or off.")
        logger.setLevel(_LOG_LEVELS[name])
        # The one handler is the `NullHandler`. If the program has set up no logging, log to standard error.
        if len(logger.handlers) == 1 and not logging.getLogger().handlers:
            logger.addHandler(logging.StreamHandler())
