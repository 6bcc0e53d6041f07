"""The mock's table of providers, and which of them a request is for."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from ..service.checks import ASK, MODELS
from ..service.messages import Incoming
from . import cloudflare, vercel
from .dialect import Dialect, Purpose, Service
from .local import LlamaCpp, Ollama, Ollaya
from .openrouter import OpenRouter
from .relays import Databricks, LiteLlm, OtherGateway

ACCOUNT_ID = "0" * 32


class Provider(NamedTuple):
    dialects: tuple[Dialect, ...]
    base_path: str
    """What follows the host in a client's base URL."""
    model: str
    """The name of a model that it serves."""
    key_variables: tuple[str, ...]
    hosts: tuple[str, ...] = ()
    """The provider's public host names, as patterns. A server that users run themselves has none."""


SERVICE = Service()
PROVIDERS = {
    "typesafe": Provider((SERVICE,), "", "jev-latest", ("TYPESAFE_API_KEY",), ("api.typesafe.ai",)),
    "openrouter": Provider(
        (OpenRouter(),), "/api", "~typesafe/jev-latest", ("OPENROUTER_API_KEY",), ("openrouter.ai",)
    ),
    "vercel": Provider(
        (vercel.PassThrough(), vercel.AiSdk()),
        "/typesafe",
        "typesafe-ai/jev",
        ("AI_GATEWAY_API_KEY", "VERCEL_OIDC_TOKEN"),
        ("ai-gateway.vercel.sh",),
    ),
    "cloudflare": Provider(
        (cloudflare.Jev(), cloudflare.Clef()),
        f"/client/v4/accounts/{ACCOUNT_ID}/ai/run",
        "typesafe/jev-1.14.0",
        ("CLOUDFLARE_API_TOKEN", "CLOUDFLARE_API_KEY"),
        ("api.cloudflare.com",),
    ),
    "litellm": Provider(
        (LiteLlm(),), "/typesafe", "jev-latest", ("LITELLM_PROXY_API_KEY", "LITELLM_API_KEY")
    ),
    "databricks": Provider(
        (Databricks(),),
        "/ai-gateway/typesafe",
        "system.ai.typesafeai-jev-1-14-0",
        ("DATABRICKS_TOKEN",),
        ("*.databricks.com", "*.azuredatabricks.net"),
    ),
    "ollama": Provider((Ollama(),), "", "nimble", ("OLLAMA_API_KEY",)),
    "ollaya": Provider((Ollaya(),), "", "laya", ("OLLAYA_API_KEY",)),
    "llamacpp": Provider((LlamaCpp(),), "", "local", ("LLAMA_API_KEY",)),
}
HOSTS = tuple(chain.from_iterable(provider.hosts for provider in PROVIDERS.values()))
_OTHER = OtherGateway()
# A request under /as/NAME is for that provider, whatever the mock's own setting.
_AS = "/as/"
ANY_GATEWAY = _AS + _OTHER.provider


class Route(NamedTuple):
    dialect: Dialect
    purpose: Purpose | None
    """This is None if the provider has no such route."""
    incoming: Incoming
    """The request, with the path that the provider itself would see."""


def root_for(provider: str) -> str:
    """The path under which every mock answers as this provider."""
    return _AS + provider


def find_route(
    incoming: Incoming, provider: str | None, intercepted: Collection[str], model: Callable[[], str | None]
) -> Route:
    """Decide which provider a request is for.

    The first of these that names a provider decides: a path that starts with `/as/NAME`, the mock's own
    setting, the Host header, and last the rest of the path.

    Args:
        incoming: The request.
        provider: The mock's `provider` setting.
        intercepted: Patterns for the other hosts that the mock answers for, as a gateway with no preset.
            An entry may also be an exact host with its port.
        model: Returns the model that the request names. It parses the body, so it is called only if needed.
    """
    path = incoming.path
    host = incoming.headers.get("host", "").lower()
    name = path.split("/")[2] if path.startswith(_AS) else ""
    if name in PROVIDERS:
        return _route_as_provider(name, replace(incoming, path=path.removeprefix(_AS + name)))
    if path.startswith(f"{ANY_GATEWAY}/"):
        return _first_matching_route([_OTHER], incoming)
    if provider:
        return _route_as_provider(provider, incoming)
    if owner := _provider_of_host(host):
        return _first_matching_route(PROVIDERS[owner].dialects, incoming)
    host_name = host.partition(":")[0]
    is_intercepted = host in intercepted or any(fnmatchcase(host_name, pattern) for pattern in intercepted)
    if purpose := SERVICE.purpose(path):
        return Route(_OTHER if is_intercepted else SERVICE, purpose, incoming)
    # Vercel and LiteLLM have the same paths, and only their model names tell them apart.
    is_vercel = path == f"/typesafe{ASK}" and (model() or "").startswith(vercel.MODEL_PREFIX)
    preferred = "vercel" if is_vercel else "litellm"
    # The service comes first, so that a path which no provider has gets the service's 404.
    dialects: list[Dialect] = []
    for name in ("typesafe", preferred, "openrouter", "vercel", "cloudflare", "databricks"):
        dialects += PROVIDERS[name].dialects
    if is_intercepted or path.endswith("/decisions"):
        dialects.append(_OTHER)
    return _first_matching_route(dialects, incoming)


@lru_cache(maxsize=64)
def _provider_of_host(host: str) -> str | None:
    for name, provider in PROVIDERS.items():
        if any(fnmatchcase(host.partition(":")[0], pattern) for pattern in provider.hosts):
            return name
    return None


def _first_matching_route(dialects: Sequence[Dialect], incoming: Incoming) -> Route:
    """The route of the first dialect that has this path. If none has, the first dialect gives the 404."""
    for dialect in dialects:
        if purpose := dialect.purpose(incoming.path):
            return Route(dialect, purpose, incoming)
    return Route(dialects[0], None, incoming)


def _route_as_provider(name: str, incoming: Incoming) -> Route:
    provider = PROVIDERS[name]
    route = _first_matching_route(provider.dialects, incoming)
    if not route.purpose and incoming.path in (ASK, MODELS):
        # A client that was given only the mock's URL leaves out the provider's base path.
        return _first_matching_route(
            provider.dialects, replace(incoming, path=provider.base_path + incoming.path)
        )
    return route
