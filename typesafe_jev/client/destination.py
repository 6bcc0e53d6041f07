"""Where requests go, and with which key.

A key and a URL travel as a pair. A gateway's key is read only when that provider is named, and goes only to
the provider's own URL or to one given with it: both as keywords, or both as `TYPESAFE_*` variables. It
may also go to a loopback URL given as a keyword. A fallback that is only a URL gets no key from the
environment. The service's key never goes to a gateway's own URL.

Messages leave URLs out, since one may hold a password.
"""

import os
import re
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import SplitResult, quote, urlsplit

from ..errors import ConfigurationError
from ..wire.envelopes import ENVELOPES, Envelope
from ..wire.providers import PROVIDERS, Provider

SERVICE_HOST = "api.typesafe.ai"
_SERVICE = PROVIDERS["typesafe"]
_HOST = re.compile(r"[\w.:\[\]-]+")
_KEY = re.compile(r"[!-~]*")
_KEPT_IN_URLS = "%/:@&=+,;?"


class Destination(NamedTuple):
    provider: Provider
    name: str
    """The provider's name if one was chosen, or else the authority."""
    authority: str
    """The URL's host and port."""
    ask_url: str
    models_url: str | None
    key: str


def variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    return host in ("localhost", "::1") or bool(re.fullmatch(r"127(\.\d+){3}", host))


def find_destination(
    name: str | None,
    base_url: str | None,
    endpoint: str | None,
    api_key: str | None,
    envelope: str | None,
    *,
    is_fallback: bool = False,
) -> Destination:
    if base_url is not None and endpoint is not None:
        raise ConfigurationError("Pass base_url or endpoint, not both.")
    chosen = name or (None if is_fallback else variable("TYPESAFE_PROVIDER"))
    provider = _provider(chosen or _SERVICE.name, envelope)
    is_service = provider.name == _SERVICE.name
    named_by_variable = name is None and not is_service
    key_variables = provider.key_variables
    given_url = base_url if endpoint is None else endpoint
    if given_url is not None:
        url = _checked(str(given_url))
        if named_by_variable and not is_loopback(url.geturl()):
            # The program chose this host without knowing of the gateway, so it must not get that key.
            key_variables = _SERVICE.key_variables
        elif is_fallback and name is None and url.netloc != SERVICE_HOST:
            provider, key_variables = replace(provider, needs_key=False), ()
    elif not is_service and (mock := variable("TYPESAFE_MOCK_URL")):
        path = urlsplit(provider.url.format(_stand_in(provider))).path
        base_url = f"{mock}/as/{provider.name}{path}"  # Where the mock plays that provider.
        key_variables = _SERVICE.key_variables
    elif name is None and not is_fallback:
        base_url, endpoint = _urls_in_variables()
        if named_by_variable and (base_url or endpoint):
            key_variables += _SERVICE.key_variables
    elif is_fallback and is_service and api_key is None and _urls_in_variables()[1]:
        raise ConfigurationError(
            "TYPESAFE_API_KEY is for TYPESAFE_ENDPOINT, so a fallback to TypeSafe needs its own api_key."
        )

    if endpoint is None:
        base_url = _preset_url(provider) if base_url is None else str(base_url)
        authority, ask_url, models_url = _routes(base_url, provider.envelope, provider.models_query)
    else:
        url = _checked(str(endpoint))
        authority, ask_url, models_url = url.netloc, url.geturl(), None
        own_models = {model: replace(own, path="") for model, own in provider.own_models.items()}
        provider = replace(provider, own_models=own_models)
    if authority == SERVICE_HOST and not is_service:
        raise ConfigurationError(f"The provider is {provider.name}, but the URL is TypeSafe's own. Drop one.")
    key = _key(api_key, provider, key_variables, authority)
    shown = provider.name if chosen or authority == SERVICE_HOST else authority
    return Destination(provider, shown, authority, ask_url, models_url, key)


def _urls_in_variables() -> tuple[str | None, str | None]:
    """The base URL and the endpoint. Under the mock, a real endpoint left in the shell is ignored."""
    base_url = variable("TYPESAFE_BASE_URL") or None
    endpoint = None if variable("TYPESAFE_MOCK_URL") else variable("TYPESAFE_ENDPOINT") or None
    if base_url and endpoint:
        raise ConfigurationError("Set TYPESAFE_BASE_URL or TYPESAFE_ENDPOINT, not both.")
    return base_url, endpoint


def _provider(name: str, envelope: str | None) -> Provider:
    if (provider := PROVIDERS.get(str(name).strip().lower())) is None:
        raise ConfigurationError(f"provider is one of {', '.join(PROVIDERS)}, not {name!r}.")
    if envelope is None:
        return provider
    if envelope not in ("typesafe", "cloudflare"):
        raise ConfigurationError(f'envelope is "typesafe" or "cloudflare", not {envelope!r}.')
    return replace(provider, envelope=ENVELOPES[envelope])


def _stand_in(provider: Provider) -> str:
    """What fills the provider's URL when only its path is wanted."""
    if provider.url_default:
        return provider.url_default
    return "https://host" if provider.url.startswith("{}") else "account"


def _preset_url(provider: Provider) -> str:
    if provider.url_variable is None:
        return provider.url
    if not (value := variable(provider.url_variable) or provider.url_default):
        raise ConfigurationError(f"{provider.name} needs {provider.url_variable}. Set it, or pass base_url.")
    if provider.name == _SERVICE.name:
        return value
    if not provider.url.startswith("{}"):
        return provider.url.format(quote(value, safe=""))
    # The hosts' own tools take these variables without a scheme, and Ollama's without a port too.
    default = urlsplit(provider.url_default or "https://")
    if value.startswith(":") and default.hostname:  # OLLAMA_HOST is also an address to listen on.
        value = default.hostname + value
    url = _checked(value if "://" in value else f"{default.scheme}://{value}")
    if "://" not in value and default.port and not url.port:
        url = url._replace(netloc=f"{url.netloc}:{default.port}")
    suffix = provider.url.removeprefix("{}")
    return url._replace(path=url.path.rstrip("/").removesuffix("/v1").removesuffix(suffix) + suffix).geturl()


def _key(given: str | None, provider: Provider, variables: tuple[str, ...], host: str) -> str:
    key = next(filter(None, map(variable, variables)), "") if given is None else given.strip()
    if not key and (host == SERVICE_HOST or (given is None and provider.needs_key)):
        raise ConfigurationError(
            f"There is no API key. Set {variables[0]}, or run offline under `jev-mock run`."
        )
    if not _KEY.fullmatch(key):
        raise ConfigurationError("The API key holds a space or a character that no key has. Copy it again.")
    return key


@lru_cache(maxsize=16)
def _routes(base_url: str, envelope: Envelope, models_query: str) -> tuple[str, str, str | None]:
    """The Host header, and the URLs for asking and for listing models."""
    url = _checked(base_url)
    ask, models = envelope.routes(url.path.rstrip("/"))
    query = "&".join(filter(None, (url.query, models_query)))
    return (
        url.netloc,
        url._replace(path=ask).geturl(),
        models and url._replace(path=models, query=query).geturl(),
    )


def _checked(text: str) -> SplitResult:
    try:
        url = urlsplit(text.strip())
        if "@" in url.netloc:
            raise ConfigurationError("The base URL must not hold credentials. Pass api_key or headers.")
        host = url.netloc.lower().encode("idna").decode()
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and _HOST.fullmatch(host):
            return SplitResult(
                url.scheme, host, quote(url.path, _KEPT_IN_URLS), quote(url.query, _KEPT_IN_URLS), ""
            )
    except ValueError:
        pass
    raise ConfigurationError("The base URL must be a valid URL that starts with http:// or https://.")
