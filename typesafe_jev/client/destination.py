"""Where requests go, and with which key. `find_destination` answers three questions in turn.

1. Which provider's preset applies? It is the provider that the program names. Failing that, it is the one in
   `TYPESAFE_PROVIDER`, and failing that, TypeSafe's own service.
2. What is the URL? `_find_address` tries the program's keywords, a running mock, the environment and the
   preset, in that order.
3. Whose key belongs at that URL? `_key_owner` decides, and only that provider's variables are read. A key
   that the program passes is sent only if the program meant it for that provider.

"The program" means the keywords that the user's code passes, as opposed to environment variables. Error
messages leave URLs out, since a URL may hold a password.
"""

import os
import re
from dataclasses import replace
from functools import lru_cache
from typing import Literal, NamedTuple
from urllib.parse import SplitResult, quote, urlsplit

from ..errors import Advice, ConfigurationError, advised
from ..wire.envelopes import ENVELOPES, Envelope
from ..wire.providers import PROVIDERS, Provider, provider_at

SERVICE_HOST = "api.typesafe.ai"
_SERVICE = PROVIDERS["typesafe"]
_OR_BASE_URL = Advice("base_url", "Or pass base_url.")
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
    takes_programs_credentials: bool
    """False if the environment has sent the program to another provider than it was written for.

    The key and the credential headers that the program passes are then withheld.
    """


class _Address(NamedTuple):
    url: SplitResult
    source: Literal["program", "mock", "environment", "preset"]
    is_endpoint: bool = False
    """True for the exact URL to post to, and False for a base URL."""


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
    """Work out where one host's requests go.

    The arguments are the program's keywords. `name` is the keyword `provider`.
    """
    # TYPESAFE_PROVIDER and TYPESAFE_ENDPOINT describe the first host, unless the program names a provider.
    follows_environment = name is None and not is_fallback
    chosen_name = variable("TYPESAFE_PROVIDER") if follows_environment else name
    provider = _provider(chosen_name or _SERVICE.name, envelope)

    address = _find_address(provider, base_url, endpoint, follows_environment)
    _refuse_unsafe_address(provider, address)
    if is_fallback and api_key is None:
        _refuse_endpoints_key(provider, address)

    owner = _key_owner(provider, address, is_named=name is not None, is_fallback=is_fallback)
    # A program that names no provider and no URL was written for the service, and so was its key.
    programs_provider = _SERVICE if follows_environment else provider
    takes_programs_credentials = address.source in ("program", "mock") or _is_same(owner, programs_provider)
    key = _find_key(api_key, takes_programs_credentials, owner, provider, address)

    authority = address.url.netloc
    if address.is_endpoint:
        ask_url = address.url.geturl()
        models_url = None
        # Some models have a path of their own. An endpoint is the exact URL, so those paths are dropped.
        own_models = {model: replace(preset, path="") for model, preset in provider.own_models.items()}
        provider = replace(provider, own_models=own_models)
    else:
        ask_url, models_url = _routes(address.url, provider.envelope, provider.models_query)
    shown_name = provider.name if chosen_name or authority == SERVICE_HOST else authority
    return Destination(provider, shown_name, authority, ask_url, models_url, key, takes_programs_credentials)


# The provider


def _provider(name: str, envelope: str | None) -> Provider:
    provider = PROVIDERS.get(str(name).strip().lower())
    if provider is None:
        raise ConfigurationError(f"provider is one of {', '.join(PROVIDERS)}, not {name!r}.")
    if envelope is None:
        return provider
    if envelope not in ("typesafe", "cloudflare"):
        raise ConfigurationError(f'envelope is "typesafe" or "cloudflare", not {envelope!r}.')
    return replace(provider, envelope=ENVELOPES[envelope])


def _is_same(provider: Provider | None, other: Provider) -> bool:
    return provider is not None and provider.name == other.name


# The key


def _key_owner(
    provider: Provider, address: _Address, *, is_named: bool, is_fallback: bool
) -> Provider | None:
    """Return the provider whose key belongs at this address, or None if no key from the environment does.

    `is_named` is True if the program named a provider.
    """
    if address.source == "mock":
        return _SERVICE  # A run of the mock puts its own key in the service's variable.
    host_owner = provider_at(address.url.hostname)
    if address.source == "program" and not is_named:
        if is_fallback and host_owner is not _SERVICE:
            return None  # A fallback that is given only as a URL must be given its key too.
        if host_owner is None and not is_loopback(address.url.geturl()):
            # The program chose this URL itself, so the provider in TYPESAFE_PROVIDER has no claim to it.
            return _SERVICE
    return host_owner or provider


def _find_key(
    api_key: str | None,
    takes_programs_credentials: bool,
    owner: Provider | None,
    provider: Provider,
    address: _Address,
) -> str:
    """Return the key to send: the program's `api_key` if it may go there, or else the owner's variable."""
    host_owner = provider_at(address.url.hostname)
    is_withheld = bool(api_key) and not takes_programs_credentials
    if api_key is not None and not is_withheld:
        key = api_key.strip()
        needs_key = host_owner is _SERVICE  # Anywhere else, an empty key means that none is wanted.
        if key and owner:
            _refuse_anothers_key(key, owner, address)
    elif owner is None:
        return ""
    else:
        key = _key_in_variables(owner)
        needs_key = (host_owner or provider).needs_key

    if owner and needs_key and not key:
        if is_withheld:
            raise ConfigurationError(
                f"The environment leads to {owner.name}, which the program's api_key may not be for. "
                f'Set {owner.key_variables[0]}, or pass provider="{owner.name}" with the key.'
            )
        raise ConfigurationError(
            f"There is no API key. Set {owner.key_variables[0]}, or run offline under `jev-mock run`."
        )
    if not _KEY.fullmatch(key):
        raise ConfigurationError("The API key holds a space or a character that no key has. Copy it again.")
    return key


def _key_in_variables(provider: Provider) -> str:
    for name in provider.key_variables:
        if key := variable(name):
            return key
    return ""


def _refuse_anothers_key(key: str, owner: Provider, address: _Address) -> None:
    """Refuse a key that the program passes, if the environment shows that it is another provider's."""
    if variable("TYPESAFE_MOCK_URL") or is_loopback(address.url.geturl()):
        return  # In a test, one placeholder often stands for every provider's key.
    if owner.name == _SERVICE.name and provider_at(address.url.hostname) is None:
        return  # Nothing says whose host this is. It may be a proxy in front of any provider.
    if key in map(variable, owner.key_variables):
        return
    for other in PROVIDERS.values():
        for name in other.key_variables:
            if key == variable(name):
                raise ConfigurationError(
                    f"api_key is the key in {name}, so it is not sent to {owner.name}. "
                    f"Pass the key that {owner.name} gave you, or name the provider that this one is for."
                )


def _refuse_endpoints_key(fallback: Provider, address: _Address) -> None:
    """Refuse a fallback to the service, if the key that it would read is meant for `TYPESAFE_ENDPOINT`."""
    if _is_same(fallback, _SERVICE) and address.source == "preset" and _endpoint_in_variable():
        raise ConfigurationError(
            "TYPESAFE_API_KEY is for TYPESAFE_ENDPOINT, so a fallback to TypeSafe needs its own api_key."
        )


# The URL


def _find_address(
    provider: Provider, base_url: str | None, endpoint: str | None, follows_environment: bool
) -> _Address:
    if base_url is not None and endpoint is not None:
        raise ConfigurationError("Pass base_url or endpoint, not both.")
    if endpoint is not None:
        return _Address(_checked(str(endpoint)), "program", is_endpoint=True)
    if base_url is not None:
        return _Address(_checked(str(base_url)), "program")

    mock_url = variable("TYPESAFE_MOCK_URL")
    if mock_url and not _is_same(provider, _SERVICE):
        path = urlsplit(provider.url.format(_stand_in(provider))).path
        return _Address(_checked(f"{mock_url}/as/{provider.name}{path}"), "mock")

    if follows_environment:
        base_url = variable("TYPESAFE_BASE_URL")
        endpoint = _endpoint_in_variable()
        if base_url and endpoint:
            raise ConfigurationError("Set TYPESAFE_BASE_URL or TYPESAFE_ENDPOINT, not both.")
        if base_url or endpoint:
            return _Address(_checked(base_url or endpoint), "environment", is_endpoint=bool(endpoint))

    if _is_same(provider, _SERVICE) and not mock_url:
        _refuse_gateways_base_url()
    return _Address(_checked(_preset_url(provider)), "preset")


def _endpoint_in_variable() -> str:
    """Return `TYPESAFE_ENDPOINT`. Under the mock it is ignored, so that no request escapes to a real host."""
    return "" if variable("TYPESAFE_MOCK_URL") else variable("TYPESAFE_ENDPOINT")


def _refuse_gateways_base_url() -> None:
    """Refuse to use `TYPESAFE_BASE_URL` for the service, if `TYPESAFE_PROVIDER` names a gateway.

    The URL is then that gateway's, and TypeSafe's key must not be sent to it.
    """
    named = variable("TYPESAFE_PROVIDER").lower()
    if named not in ("", _SERVICE.name) and variable("TYPESAFE_BASE_URL"):
        error = ConfigurationError(
            f"TYPESAFE_BASE_URL is for {named}, which TYPESAFE_PROVIDER names, so TypeSafe's key is not sent "
            "there. Unset it."
        )
        raise advised(error, _OR_BASE_URL)


def _refuse_unsafe_address(provider: Provider, address: _Address) -> None:
    host_owner = provider_at(address.url.hostname)
    if host_owner is _SERVICE and not _is_same(provider, _SERVICE):
        raise ConfigurationError(f"The provider is {provider.name}, but the URL is TypeSafe's own. Drop one.")
    if host_owner and address.url.scheme == "http":
        raise ConfigurationError(
            f"The URL for {host_owner.name} starts with http://, which would send the key unencrypted. "
            "Use https://."
        )


def _stand_in(provider: Provider) -> str:
    """Return a dummy value for the `{}` in the provider's URL, for when only the URL's path is wanted."""
    if provider.url_default:
        return provider.url_default
    return "https://host" if provider.url.startswith("{}") else "account"


def _preset_url(provider: Provider) -> str:
    """Return the provider's base URL. A `{}` in it is filled from the provider's `url_variable`."""
    if provider.url_variable is None:
        return provider.url
    value = variable(provider.url_variable) or provider.url_default
    if not value:
        error = ConfigurationError(f"{provider.name} needs {provider.url_variable}. Set it.")
        raise advised(error, _OR_BASE_URL)
    if provider.name == _SERVICE.name:
        return value
    if not provider.url.startswith("{}"):  # The variable is one piece of the path, such as an account id.
        return provider.url.format(quote(value, safe=""))

    # The variable is the server's address. The providers' own tools accept it without a scheme, and Ollama's
    # accept it without a port too.
    default = urlsplit(provider.url_default or "https://")
    if value.startswith(":") and default.hostname:  # OLLAMA_HOST is also an address to listen on.
        value = default.hostname + value
    url = _checked(value if "://" in value else f"{default.scheme}://{value}")
    if "://" not in value and default.port and not url.port:
        url = url._replace(netloc=f"{url.netloc}:{default.port}")
    suffix = provider.url.removeprefix("{}")
    # The user may have included the API's path in the variable already.
    root = url.path.rstrip("/").removesuffix("/v1").removesuffix(suffix)
    return url._replace(path=root + suffix).geturl()


@lru_cache(maxsize=16)
def _routes(base_url: SplitResult, envelope: Envelope, models_query: str) -> tuple[str, str | None]:
    """The URLs for asking and for listing models."""
    ask_path, models_path = envelope.routes(base_url.path.rstrip("/"))
    ask_url = base_url._replace(path=ask_path).geturl()
    if models_path is None:
        return ask_url, None
    query = "&".join(filter(None, (base_url.query, models_query)))
    return ask_url, base_url._replace(path=models_path, query=query).geturl()


@lru_cache(maxsize=16)
def _checked(text: str) -> SplitResult:
    """Parse a URL and put it in the form that is sent. Raise `ConfigurationError` if it cannot be used."""
    try:
        url = urlsplit(text.strip())
        if "@" in url.netloc:
            error = ConfigurationError("The base URL must not hold credentials.")
            raise advised(error, Advice("headers", "Pass api_key or headers."))
        host = url.netloc.lower().encode("idna").decode()
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and _HOST.fullmatch(host):
            path = quote(url.path, _KEPT_IN_URLS)
            query = quote(url.query, _KEPT_IN_URLS)
            return SplitResult(url.scheme, host, path, query, fragment="")
    except ValueError:
        pass
    raise ConfigurationError("The base URL must be a valid URL that starts with http:// or https://.")
