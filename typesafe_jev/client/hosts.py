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
_CREDENTIAL = re.compile(r"auth|key|token|secret|cookie")  # A header with such a name holds a credential.


class HostOptions(TypedDict, total=False):
    """The keywords that describe one host. Both clients take them, and so does `Host`."""

    provider: ProviderName | None
    """The name of a provider, whose preset gives the URL, the key's variable, the model ids and the limits.

    Any other keyword overrides the preset. The default is `TYPESAFE_PROVIDER`, or else `typesafe`.
    """
    api_key: str | None
    """The API key. Pass `""` for a server that needs none.

    The default is `TYPESAFE_API_KEY`, or the provider's own variable. A key that you pass is not sent to a
    gateway that only the environment names.
    """
    base_url: str | None
    """The URL that the API's paths are added to. The default is `TYPESAFE_BASE_URL`, or the provider's URL.
    """
    endpoint: str | None
    """The exact URL to post to, in place of `base_url`. Default: `TYPESAFE_ENDPOINT`."""
    model: str | None
    """The model to ask. The default is `TYPESAFE_DEFAULT_MODEL`, or else `jev-latest`."""
    headers: Mapping[str, str] | None
    """Headers to add to every request."""
    extra_body: Mapping[str, Any] | None
    """A gateway's own options, to add at the top level of every request. TypeSafe's service accepts none."""
    max_concurrency: int | None
    """The most requests to have under way at once.

    By default the client starts with 64 and grows to 256 while they succeed, and one batch uses 32.
    """
    rate_limit: RateLimit | None
    """Rate limits that you know in advance. The client learns any others from the server's refusals."""
    limits: Limits | None
    """The size that `ask_split` keeps each request within."""
    long_context: bool
    """Ask the service for its experimental limit of 262k tokens."""
    compression: Literal["gzip"] | None
    """Pass `"gzip"` to compress request bodies of 1 kB or more."""
    envelope: Literal["typesafe", "cloudflare"]
    """The JSON that the host wraps around a request and a reply. The default is the provider's."""
    verify: SSLContext | str | os.PathLike[str] | None
    """A file of trusted certificates, or an `SSLContext`. The default trusts the system's and certifi's."""


class Host:
    """A fallback that needs more than a provider's name.

    It takes the same keywords as the client does for its first host. It inherits only `long_context` and
    `transport` from the client. Three keywords have a special meaning here:

    - If you give a URL and no `provider`, no key is read from the environment. Pass `api_key`.
    - If you give `model`, this host answers with that model, whichever model the call asked for.
    - If you give `limits`, this host is never sent a request that is over them.

    Example:
        `JevClient(fallback=[Host(base_url="https://jev.example.com", api_key=key)])`
    """

    def __init__(
        self, *, transport: BaseTransport | AsyncBaseTransport | None = None, **options: Unpack[HostOptions]
    ) -> None:
        self._options = Secret(options)
        self._transport = transport
        del options  # An error tracker would find the key in this variable, if the next line raises.
        if unknown := self._options.reveal().keys() - HostOptions.__annotations__.keys():
            raise TypeError(f"Host takes no keyword {min(unknown)!r}.")

    def __repr__(self) -> str:
        keywords = ", ".join(f"{name}=..." for name in self._options.reveal())
        return f"Host({keywords})"


def options_of(host: Host) -> HostOptions:
    """Return the keywords that the host was given. They may include its key."""
    return host._options.reveal()


def has_own_address(host: Host) -> bool:
    """Return True if the program gave the host a URL or a transport, which the environment cannot change."""
    if host._transport is not None:
        return True
    options = options_of(host)
    return options.get("base_url") is not None or options.get("endpoint") is not None


class MockTransport(Protocol):
    def jev_cache_scope(self) -> str:
        """A digest of all that decides the mock's answers."""


class HostSettings:
    """A `Host` with its preset, the environment and the defaults applied. Position 0 is the first host."""

    def __init__(self, host: Host, position: int, transport: object, long_context: bool = False) -> None:
        options = options_of(host)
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
        self.rate_limit = options.get("rate_limit")
        self.verify = options.get("verify")
        self.long_context = options.get("long_context", long_context)
        self.given_limits = options.get("limits")
        self.extra_body = encode_extra_body(options.get("extra_body"))

        self.max_concurrency = options.get("max_concurrency")
        if self.max_concurrency is not None:
            require_number("max_concurrency", self.max_concurrency, whole=True)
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
        """The cache scope of the mock that answers at this host's URL, or "" if no mock is known to."""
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
        """Return the name by which this host knows a model. For None, return the host's default model."""
        model = model or self.provider.latest
        if not model:
            error = ConfigurationError(f"{self.provider.name} has no default model.")
            raise advised(error, Advice("model", "Pass model."))
        return self.provider.model_id(model)

    def same_model(self, first: "HostSettings", model: str) -> str | None:
        """This host's id for the model that the first host calls `model`, or None if it lacks that model."""
        name = first.provider.service_name(model)
        if name is None:  # The model is not Jev, so only another server of the same provider can have it.
            return model if self.provider.name == first.provider.name else None
        # Each provider moves its aliases when it likes, so `jev-latest` may differ between the two hosts. Ask
        # for the version that the alias is documented to mean at the first host.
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
        """True if requests are known in advance to go to a mock or its recorder.

        `Response.mock` says whether a mock really answered.
        """
        return bool(self._served_scope) or hasattr(self.transport, "jev_cache_scope")

    def cache_endpoint(self, url: str) -> str:
        """Return the name under which the cache stores this host's answers.

        For a real host, that is its URL. For a mock, it includes the mock's *scope*: a digest of all that
        decides the mock's answers. So those answers are never taken for a real host's, or another mock's.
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
    """Return what an API key adds to the cache's name for a host.

    An ordinary key adds nothing. The key of a mock's instance selects which instance answers, so the cache
    must tell such keys apart.
    """
    if not key.startswith(MOCK_INSTANCE_KEY_PREFIX):
        return ""
    return " " + hashlib.sha256(key.encode()).hexdigest()


def _cache_scope(url: str) -> str:
    """Return the scope of the mock that answers at this URL, or "" if no mock is known to.

    `TYPESAFE_CACHE_SCOPE` lists the origins at which a mock answers, and ends with the mock's scope. The
    origin `*` means every origin but loopback, where a sealed run lets requests through to the user's own
    servers.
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
