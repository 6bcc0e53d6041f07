"""A client's options: defaults, environment variables and checks."""

import logging
import os
import re
import ssl
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Literal, TypedDict
from urllib.parse import quote, urlsplit, urlunsplit

from ..errors import ConfigurationError
from ..limits import LONG_CONTEXT, Limits, require_number
from ..version import __version__
from ..wire.envelopes import ENVELOPES
from .admission.pacing import RateLimit
from .admission.retry import RetryPolicy
from .cache import Cache
from .events import Event, logger

_SERVICE_HOST = "api.typesafe.ai"
_SERVICE_URL = f"https://{_SERVICE_HOST}"
_DEFAULT_TIMEOUT = 120.0
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[ -~]*")
_HOST = re.compile(r"[\w.:\[\]-]+")
_KEPT_IN_URLS = "%/:@&=+,;?"
_LOG_LEVELS = {"DEBUG": 10, "INFO": 20, "WARN": 30, "WARNING": 30, "ERROR": 40, "OFF": 100}


class ClientOptions(TypedDict, total=False):
    """The keywords that both clients take."""

    api_key: str | None
    """Default: `TYPESAFE_API_KEY`. Pass `""` for a local server that needs none."""
    base_url: str | None
    """Default: `TYPESAFE_BASE_URL`, or else the service."""
    model: str | None
    """Default: `TYPESAFE_DEFAULT_MODEL`, or else `jev-latest`."""
    timeout: float | None
    """Seconds for a whole call: queueing, attempts, waits and body. In a batch, for each item.
    Default: 120 for each request, so that a split of any size can finish."""
    retry: RetryPolicy | None
    max_concurrency: int | None
    """Requests under way at once. Default: 64, growing to 256 while they succeed, and 32 for one batch."""
    headers: Mapping[str, str] | None
    rate_limit: RateLimit | None
    cache: Cache | str | os.PathLike[str] | None
    budget: float | None
    """Dollars that this client may spend."""
    limits: Limits | None
    """What `ask_split` packs to."""
    long_context: bool
    """Ask the service for its experimental limit of 262k tokens."""
    compression: Literal["gzip"] | None
    """Compress request bodies of 1 kB or more."""
    envelope: Literal["typesafe", "cloudflare"]
    verify: ssl.SSLContext | str | os.PathLike[str] | None
    """A file of trusted certificates, or a context. Default: the system's and certifi's."""
    on_event: Callable[[Event], object] | None


class Settings:
    def __init__(self, options: ClientOptions) -> None:
        if unknown := options.keys() - ClientOptions.__annotations__.keys():
            raise TypeError(f"The client takes no keyword {min(unknown)!r}.")
        for name, kind in (("retry", RetryPolicy), ("rate_limit", RateLimit), ("limits", Limits)):
            if not isinstance(options.get(name), kind | None):
                raise ConfigurationError(f"{name} must be a {kind.__name__}.")
        self.model = options.get("model") or _variable("TYPESAFE_DEFAULT_MODEL") or "jev-latest"
        self.retry = options.get("retry") or RetryPolicy()
        self.rate_limit, self.on_event = options.get("rate_limit"), options.get("on_event")
        self.long_context, self.verify = options.get("long_context", False), options.get("verify")
        self.limits = options.get("limits") or (LONG_CONTEXT if self.long_context else Limits())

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
        envelope = options.get("envelope", "typesafe")
        if envelope not in ENVELOPES:
            raise ConfigurationError(f'envelope is "typesafe" or "cloudflare", not {envelope!r}.')
        self.envelope = ENVELOPES[envelope]

        base_url = options.get("base_url")
        base_url = _variable("TYPESAFE_BASE_URL") or _SERVICE_URL if base_url is None else str(base_url)
        self.host, self.ask_url, self.models_url = _routes(base_url, envelope)
        key = _api_key(options.get("api_key"), required=self.host == _SERVICE_HOST)
        extra = _checked_headers(options.get("headers") or {})
        # Short values such as "true" are no secret, and hiding them would garble messages.
        self.secrets = [
            secret for secret in (key, *(v for v in extra.values() if len(v) >= 12)) if len(secret) > 3
        ]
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
        _apply_log_level()

    def seconds(self, timeout: float | None) -> float:
        """The time for one request, given the call's own `timeout`."""
        if timeout is not None:
            require_number("timeout", timeout)
        return min(timeout or self.timeout or _DEFAULT_TIMEOUT, 1e6)  # Timers overflow on far more.


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _api_key(given: str | None, *, required: bool) -> str:
    key = _variable("TYPESAFE_API_KEY") if given is None else given.strip()
    if not key and (required or given is None):
        raise ConfigurationError(
            "There is no API key. Set TYPESAFE_API_KEY, or run offline under `jev-mock run`."
        )
    if " " in key or not _HEADER_VALUE.fullmatch(key):
        raise ConfigurationError("The API key holds a space or a character that no key has. Copy it again.")
    return key


def _checked_headers(headers: Mapping[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not (
            _HEADER_NAME.fullmatch(name) and isinstance(value, str) and _HEADER_VALUE.fullmatch(value.strip())
        ):
            raise ConfigurationError(
                f"Header {name!r} must have a plain name and one line of ASCII as its value."
            )
    return {name.lower(): value.strip() for name, value in headers.items()}


@lru_cache(maxsize=16)
def _routes(base_url: str, envelope: str) -> tuple[str, str, str | None]:
    """The Host header, and the URLs for asking and for listing models."""
    # The messages leave the URL out, since it may hold a password.
    try:
        url = urlsplit(base_url.strip())
        if "@" in url.netloc:
            raise ConfigurationError("The base URL must not hold credentials. Pass api_key or headers.")
        host = url.netloc.lower().encode("idna").decode()
        if (
            url.scheme not in ("http", "https")
            or not url.hostname
            or url.port == 0
            or not _HOST.fullmatch(host)
        ):
            raise ValueError
        paths = ENVELOPES[envelope].routes(quote(url.path, _KEPT_IN_URLS).rstrip("/"))
        ask, models = (
            path and urlunsplit((url.scheme, host, path, quote(url.query, _KEPT_IN_URLS), ""))
            for path in paths
        )
    except ValueError:
        raise ConfigurationError(
            "The base URL must be a valid URL that starts with http:// or https://."
        ) from None
    return host, str(ask), models


def _apply_log_level() -> None:
    if name := _variable("TYPESAFE_LOG_LEVEL").upper():
        if name not in _LOG_LEVELS:
            raise ConfigurationError("TYPESAFE_LOG_LEVEL must be debug, info, warning, error or off.")
        logger.setLevel(_LOG_LEVELS[name])
        if len(logger.handlers) == 1 and not logging.getLogger().handlers:
            logger.addHandler(logging.StreamHandler())
