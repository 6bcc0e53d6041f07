"""A client's options: defaults, environment variables and checks."""

import hashlib
import logging
import os
import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypedDict, cast
from urllib.parse import urlsplit

from ..errors import ConfigurationError
from ..limits import LONG_CONTEXT, Limits, require_number
from ..version import __version__
from ..wire.providers import ProviderName
from .admission.pacing import RateLimit
from .admission.retry import RetryPolicy
from .cache import Cache
from .destination import SERVICE_HOST, find_destination, is_loopback, variable
from .events import Event, logger

if TYPE_CHECKING:
    from ssl import SSLContext

    from opentelemetry.trace import Tracer
else:
    SSLContext = Tracer = Any  # One is slow to import and one optional, but annotations must resolve.

_DEFAULT_TIMEOUT = 120.0
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[ -~]*")
_LOG_LEVELS = {"DEBUG": 10, "INFO": 20, "WARN": 30, "WARNING": 30, "ERROR": 40, "OFF": 100}


class ClientOptions(TypedDict, total=False):
    """The keywords that both clients take."""

    provider: ProviderName | None
    """A host's preset: its URL, key variable, model ids and limits. Any other keyword overrides it.
    Default: `TYPESAFE_PROVIDER`, or else `typesafe`."""
    api_key: str | None
    """Default: `TYPESAFE_API_KEY`, or the provider's variable. Pass `""` for a server that needs none."""
    base_url: str | None
    """Default: `TYPESAFE_BASE_URL` or else the service, or the provider's URL."""
    endpoint: str | None
    """The exact URL to post to, in place of `base_url`."""
    model: str | None
    """Default: `TYPESAFE_DEFAULT_MODEL`, or else `jev-latest`."""
    timeout: float | None
    """Seconds for a whole call: queueing, attempts, waits and body. In a batch, for each item, less
    its wait in the client's own queues. Default: 120 for each request, so that a split of any size can
    finish."""
    retry: RetryPolicy | None
    """How often to try again, and after how long."""
    max_concurrency: int | None
    """Requests under way at once. Default: 64, growing to 256 while they succeed, and 32 for one batch."""
    headers: Mapping[str, str] | None
    """Added to every request."""
    rate_limit: RateLimit | None
    """Limits that you know in advance. Others are learned from the server."""
    cache: Cache | str | os.PathLike[str] | None
    """A `Cache`, or the path of one, so that an answer is paid for once."""
    budget: float | None
    """Dollars that this client may spend."""
    limits: Limits | None
    """What `ask_split` packs to."""
    long_context: bool
    """Ask the service for its experimental limit of 262k tokens."""
    compression: Literal["gzip"] | None
    """Compress request bodies of 1 kB or more."""
    envelope: Literal["typesafe", "cloudflare"]
    """What is wrapped around a request and a reply. Default: the provider's."""
    verify: SSLContext | str | os.PathLike[str] | None
    """A file of trusted certificates, or a context. Default: the system's and certifi's."""
    on_event: Callable[[Event], object] | None
    """Called for each attempt, response, retry and split. Its errors are logged and go no further."""
    tracer: Tracer | None
    """An OpenTelemetry tracer, for a span for each call and a child for each request."""


class MockTransport(Protocol):
    def jev_cache_scope(self) -> str:
        """A digest of all that decides the mock's answers."""

    def jev_is_unscripted(self) -> bool:
        """True if it has no answers of its own to insist on, so that a cache's will do."""


class Secrets(list[str]):
    def __repr__(self) -> str:
        return "[redacted]"  # For tools that print a traceback's variables.


class SecretHeaders(dict[str, str]):
    def __repr__(self) -> str:
        return f"Headers({', '.join(self)})"


class Settings:
    def __init__(self, options: ClientOptions, transport: object = None) -> None:
        if unknown := options.keys() - ClientOptions.__annotations__.keys():
            raise TypeError(f"The client takes no keyword {min(unknown)!r}.")
        for name, kind in (("retry", RetryPolicy), ("rate_limit", RateLimit), ("limits", Limits)):
            if not isinstance(options.get(name), kind | None):
                raise ConfigurationError(f"{name} must be a {kind.__name__}.")
        destination = find_destination(
            options.get("provider"),
            options.get("base_url"),
            options.get("endpoint"),
            options.get("api_key"),
            options.get("envelope"),
        )
        self.provider, self.host, self.ask_url, self.models_url, key = destination
        self.model = options.get("model") or variable("TYPESAFE_DEFAULT_MODEL") or self.provider.latest
        self.tracer = options.get("tracer")
        if self.tracer is not None and not hasattr(self.tracer, "start_span"):
            raise ConfigurationError('tracer must be an OpenTelemetry tracer, as from `get_tracer("app")`.')
        self.retry = options.get("retry") or RetryPolicy()
        self.rate_limit, self.on_event = options.get("rate_limit"), options.get("on_event")
        self.long_context, self.verify = options.get("long_context", False), options.get("verify")
        self._limits = options.get("limits") or (LONG_CONTEXT if self.long_context else None)

        self.timeout, self.budget, width = (
            options.get("timeout"),
            options.get("budget"),
            options.get("max_concurrency"),
        )
        for name, value in (("timeout", self.timeout), ("budget", self.budget), ("max_concurrency", width)):
            if value is not None:
                require_number(name, value, zero=name == "budget", whole=name == "max_concurrency")
        self.first_width, self.most_width, self.batch_width = (width,) * 3 if width else (64, 256, 32)

        self.compression = options.get("compression") or None
        if self.compression not in (None, "gzip"):
            raise ConfigurationError(f'compression is "gzip" or None, not {self.compression!r}.')
        # The service charges its list price. Any other host may charge more, which its first reply shows.
        self.learns_price = self.budget is not None and self.host != SERVICE_HOST and self.provider.price > 0

        extra = _checked_headers(options.get("headers") or {})
        # Short values such as "true" are no secret, and hiding them would garble messages.
        self.secrets = Secrets(
            secret for secret in (key, *(v for v in extra.values() if len(v) >= 12)) if len(secret) > 3
        )
        self.headers = {
            "host": self.host,
            "accept-encoding": "identity",
            "accept": "application/json",
            "user-agent": f"typesafe-jev/{__version__}",
            **({"authorization": f"Bearer {key}"} if key else {}),
            **({"typesafe-danger-zone-long-context": "true"} if self.long_context else {}),
            **extra,
        }
        cache = options.get("cache")
        self.cache = cache if cache is None or isinstance(cache, Cache) else Cache(cache)
        self._mock = cast(MockTransport, transport) if hasattr(transport, "jev_cache_scope") else None
        self._served_scope = _cache_scope(self.ask_url)
        _apply_log_level()

    def model_id(self, model: str | None) -> str:
        """The model of a call, as the provider names it."""
        if not (model := model or self.model):
            raise ConfigurationError(f"{self.provider.name} has no default model. Pass model.")
        return self.provider.model_id(model)

    def limits(self, model: str | None = None) -> Limits:
        return self._limits or self.provider.serving(model or self.model or "").limits or Limits()

    def cache_keys(self, url: str, body: bytes) -> list[bytes]:
        """The key to store an answer under, and then any other at which one may be found.

        A mock gives a scope, so that its answers are never taken for a real server's or another mock's.
        """
        endpoints = [url]
        if self._mock:
            endpoints = [f"{self._mock.jev_cache_scope()} {url}"]
            if self._mock.jev_is_unscripted():
                endpoints.append(url)
        elif self._served_scope:  # It stands in for the host, since the port changes from run to run.
            endpoints = [f"{self._served_scope} {urlsplit(url).path}"]
        return [hashlib.sha256(b"%b\n%b" % (endpoint.encode(), body)).digest() for endpoint in endpoints]

    def seconds(self, timeout: float | None) -> float:
        """The time for one request, given the call's own `timeout`."""
        if timeout is not None:
            require_number("timeout", timeout)
        return min(timeout or self.timeout or _DEFAULT_TIMEOUT, 1e6)  # Timers overflow on far more.


def _cache_scope(url: str) -> str:
    """`TYPESAFE_CACHE_SCOPE` is the origins at which a mock answers, and then its scope.

    `*` is every origin but loopback, where a sealed run lets requests through to the user's own servers.
    """
    *origins, scope = variable("TYPESAFE_CACHE_SCOPE").split() or [""]
    remote = not is_loopback(url)
    return scope if any(remote if one == "*" else url.startswith(f"{one}/") for one in origins) else ""


def _checked_headers(headers: Mapping[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not (
            _HEADER_NAME.fullmatch(name) and isinstance(value, str) and _HEADER_VALUE.fullmatch(value.strip())
        ):
            raise ConfigurationError(
                f"Header {name!r} must have a plain name and one line of ASCII as its value."
            )
    return {name.lower(): value.strip() for name, value in headers.items()}


def _apply_log_level() -> None:
    if name := variable("TYPESAFE_LOG_LEVEL").upper():
        if name not in _LOG_LEVELS:
            raise ConfigurationError("TYPESAFE_LOG_LEVEL must be debug, info, warning, error or off.")
        logger.setLevel(_LOG_LEVELS[name])
        if len(logger.handlers) == 1 and not logging.getLogger().handlers:
            logger.addHandler(logging.StreamHandler())
