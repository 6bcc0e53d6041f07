"""A place to send requests to. `Host` is what the user gives, and `HostSettings` has the defaults applied."""

import hashlib
import os
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypedDict, Unpack, cast
from urllib.parse import urlsplit

from ..errors import Advice, ConfigurationError, advised
from ..limits import LONG_CONTEXT, Limits, require_number
from ..version import __version__
from ..wire.envelopes import encode_extra_body
from ..wire.providers import ProviderName
from .admission.pacing import RateLimit
from .destination import SERVICE_HOST, find_destination, is_loopback, variable
from .secrets import Secret

if TYPE_CHECKING:
    from ssl import SSLContext

    from httpx import AsyncBaseTransport, BaseTransport
else:
    SSLContext = AsyncBaseTransport = BaseTransport = Any  # Slow to import, but annotations must resolve.

MOCK_INSTANCE_KEY_PREFIX = "jev-mock-instance-"
"""The start of an API key that selects one instance of a served mock."""

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[ -~]*")
_CREDENTIAL = re.compile(r"auth|key|token|secret|cookie")  # In the name of a header.


class HostOptions(TypedDict, total=False):
    """The keywords about a destination, which a `Host` takes too."""

    provider: ProviderName | None
    """A host's preset: its URL, key variable, model ids and limits. Any other keyword overrides it.
    Default: `TYPESAFE_PROVIDER`, or else `typesafe`."""
    api_key: str | None
    """Default: `TYPESAFE_API_KEY`, or the provider's variable. Pass `""` for a server that needs none.
    It is not sent to a gateway that only the environment names."""
    base_url: str | None
    """Default: `TYPESAFE_BASE_URL` or else the service, or the provider's URL."""
    endpoint: str | None
    """The exact URL to post to, in place of `base_url`. Default: `TYPESAFE_ENDPOINT`."""
    model: str | None
    """Default: `TYPESAFE_DEFAULT_MODEL`, or else `jev-latest`."""
    headers: Mapping[str, str] | None
    """Added to every request."""
    extra_body: Mapping[str, Any] | None
    """A gateway's own options, added to the top level of every request. The service refuses any."""
    max_concurrency: int | None
    """Requests under way at once. Default: 64, growing to 256 while they succeed, and 32 for one batch."""
    rate_limit: RateLimit | None
    """Limits that you know in advance. Others are learned from the server."""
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


class Host:
    """A fallback that needs more than a provider's name.

    It takes the client's keywords about a destination, and inherits only `long_context` and `transport`. With
    a URL and no `provider` it gets no key but `api_key`. With `model` it answers with that model, whichever
    was asked for. With `limits` it is never sent a request that is over them.

    Example:
        `JevClient(fallback=[Host(base_url="https://jev.example.com", api_key=key)])`
    """

    def __init__(
        self, *, transport: BaseTransport | AsyncBaseTransport | None = None, **options: Unpack[HostOptions]
    ) -> None:
        self._options, self._transport = Secret(options), transport
        del options
        if unknown := self._options.reveal().keys() - HostOptions.__annotations__.keys():
            raise TypeError(f"Host takes no keyword {min(unknown)!r}.")

    def __repr__(self) -> str:
        return f"Host({', '.join(f'{name}=...' for name in self._options.reveal())})"

    def _has_own_address(self) -> bool:
        """True if the program gave it a URL or a transport, so that the environment has no say in either."""
        given = self._options.reveal()
        return any(one is not None for one in (self._transport, given.get("base_url"), given.get("endpoint")))


class MockTransport(Protocol):
    def jev_cache_scope(self) -> str:
        """A digest of all that decides the mock's answers."""


class HostSettings:
    """A `Host` with its preset, the environment and the defaults applied. Position 0 is the first host."""

    def __init__(self, host: Host, position: int, transport: object, long_context: bool = False) -> None:
        options = host._options.reveal()
        for name, kind in (("rate_limit", RateLimit), ("limits", Limits)):
            if not isinstance(options.get(name), kind | None):
                raise ConfigurationError(f"{name} must be a {kind.__name__}.")
        destination = find_destination(
            options.get("provider"),
            options.get("base_url"),
            options.get("endpoint"),
            options.get("api_key"),
            options.get("envelope"),
            is_fallback=position > 0,
        )
        self.provider = destination.provider
        self.name = destination.name
        self.authority = destination.authority
        self.ask_url = destination.ask_url
        self.models_url = destination.models_url
        key = destination.key
        self.position = position
        self.transport: Any = transport if host._transport is None else host._transport
        self.model = options.get("model")
        self.rate_limit, self.verify = options.get("rate_limit"), options.get("verify")
        self.long_context = options.get("long_context", long_context)
        self.given_limits = options.get("limits")
        self.extra_body = encode_extra_body(options.get("extra_body"))

        self.width = options.get("max_concurrency")
        if self.width is not None:
            require_number("max_concurrency", self.width, whole=True)
        self.compression = options.get("compression") or None
        if self.compression not in (None, "gzip"):
            raise ConfigurationError(f'compression is "gzip" or None, not {self.compression!r}.')
        # The service charges its list price. Any other host may charge more, which its first reply shows.
        self.may_charge_more = self.authority != SERVICE_HOST and self.provider.price > 0

        own_headers = _checked_headers(options.get("headers") or {})
        if not destination.takes_programs_credentials:
            own_headers = {name: value for name, value in own_headers.items() if not _CREDENTIAL.search(name)}
        self.secrets = Secret(_secrets_to_redact(key, own_headers))
        self.headers = Secret(self._standard_headers(key) | own_headers)
        self._served_scope = _cache_scope(self.ask_url)
        self._mock_instance = _mock_instance(key)

    def _standard_headers(self, key: str) -> dict[str, str]:
        headers = {
            "host": self.authority,
            "accept-encoding": "identity",
            "accept": "application/json",
            "user-agent": f"typesafe-jev/{__version__}",
        }
        if key:
            headers["authorization"] = f"Bearer {key}"
        if self.long_context:
            headers["typesafe-danger-zone-long-context"] = "true"
        return headers

    def model_id(self, model: str | None) -> str:
        """A model's name as this host knows it. With none, the host's default."""
        if not (model := model or self.provider.latest):
            error = ConfigurationError(f"{self.provider.name} has no default model.")
            raise advised(error, Advice("model", "Pass model."))
        return self.provider.model_id(model)

    def same_model(self, first: "HostSettings", model: str) -> str | None:
        """This host's id for the model that the first host calls `model`, or None if it lacks that model."""
        name = first.provider.service_name(model)
        if name is None:  # Not Jev, so only another server of the same kind can have it.
            return model if self.provider.name == first.provider.name else None
        # Each provider moves its aliases when it likes, so only a number is the same version on both hosts.
        if self.provider.aliases != first.provider.aliases:
            name = first.provider.aliases.get(name, name)
        return self.provider.model_id(name) if self.provider.serves(name) else None

    def limits(self, model: str | None) -> Limits:
        if self.given_limits:
            return self.given_limits
        if self.long_context:
            return LONG_CONTEXT
        return self.provider.serving(model or self.provider.latest or "").limits or Limits()

    @property
    def is_mock(self) -> bool:
        """Whether requests are known to go to a mock or its recorder. `Response.mock` says who answered."""
        return bool(self._served_scope) or hasattr(self.transport, "jev_cache_scope")

    def cache_endpoint(self, url: str) -> str:
        """Whose answers these are, as a cache files them: a real host's URL, or a mock's scope.

        The scope keeps a mock's answers from being taken for a real host's or another mock's.
        """
        if hasattr(self.transport, "jev_cache_scope"):
            return f"{cast(MockTransport, self.transport).jev_cache_scope()} {url}{self._mock_instance}"
        if self._served_scope:  # The scope replaces the origin, since a mock's port changes at each run.
            return f"{self._served_scope} {urlsplit(url).path}{self._mock_instance}"
        return url + self._mock_instance


def _secrets_to_redact(key: str, headers: Mapping[str, str]) -> list[str]:
    """Return the values that must not show in an error, even if a server repeats them.

    A short value such as "true" is no secret, and hiding it would garble messages.
    """
    secrets = [key] if len(key) >= 4 else []
    for name, value in headers.items():
        if len(value) >= 12:
            secrets.append(value)
        token = value.rpartition(" ")[2]  # A server may repeat a token without the "Bearer" before it.
        if _CREDENTIAL.search(name) and len(token) >= 8:
            secrets.append(token)
    return secrets


def _mock_instance(key: str) -> str:
    """The key of a mock's instance picks who answers, so a cache must tell such keys apart. No other does."""
    if not key.startswith(MOCK_INSTANCE_KEY_PREFIX):
        return ""
    return " " + hashlib.sha256(key.encode()).hexdigest()


def _cache_scope(url: str) -> str:
    """`TYPESAFE_CACHE_SCOPE` is the origins at which a mock answers, and then its scope.

    `*` is every origin but loopback, where a sealed run lets requests through to the user's own servers.
    """
    *origins, scope = variable("TYPESAFE_CACHE_SCOPE").split() or [""]
    if "*" in origins and not is_loopback(url):
        return scope
    return scope if any(url.startswith(f"{origin}/") for origin in origins) else ""


def _checked_headers(headers: Mapping[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        is_one_line = isinstance(value, str) and _HEADER_VALUE.fullmatch(value.strip())
        if not (_HEADER_NAME.fullmatch(name) and is_one_line):
            raise ConfigurationError(
                f"Header {name!r} must have a plain name and one line of ASCII as its value."
            )
    return {name.lower(): value.strip() for name, value in headers.items()}
