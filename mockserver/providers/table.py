"""The mock's table of providers, and which of them a request is for."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import lru_cache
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
HOSTS = tuple(host for provider in PROVIDERS.values() for host in provider.hosts)
_OTHER = OtherGateway()
# A request under /as/NAME is for that provider, whatever the mock's own setting.
_AS = "/as/"
ANY_GATEWAY = _AS + _OTHER.provider


class Route(NamedTuple):
    dialect: Dialect
    purpose: Purpose | None
    """None where the host has no such route."""
    incoming: Incoming
    """With the path that the host itself would see."""


def root_for(provider: str) -> str:
    """The path under which any mock is this provider."""
    return _AS + provider


def find_route(
    incoming: Incoming, provider: str | None, intercepted: Iterable[str], model: Callable[[], str | None]
) -> Route:
    """Choose the provider by the path's /as/ prefix, or else the mock's setting, the Host or the route."""
    path, host = incoming.path, incoming.headers.get("host", "").lower()
    name = path.split("/")[2] if path.startswith(_AS) else ""
    if name in PROVIDERS:
        return _as_provider(name, replace(incoming, path=path.removeprefix(_AS + name)))
    if path.startswith(f"{ANY_GATEWAY}/"):
        return _first([_OTHER], incoming)
    if provider:
        return _as_provider(provider, incoming)
    if owner := _owner(host):
        return _first(PROVIDERS[owner].dialects, incoming)
    is_intercepted = any(fnmatchcase(host.partition(":")[0], pattern) for pattern in intercepted)
    if purpose := SERVICE.purpose(path):
        return Route(_OTHER if is_intercepted else SERVICE, purpose, incoming)
    # Vercel and LiteLLM have the same paths, and only their model names tell them apart.
    is_vercel = path == f"/typesafe{ASK}" and (model() or "").startswith(vercel.MODEL_PREFIX)
    names = [
        "typesafe",
        "vercel" if is_vercel else "litellm",
        "openrouter",
        "vercel",
        "cloudflare",
        "databricks",
    ]
    dialects = [dialect for name in names for dialect in PROVIDERS[name].dialects]
    if is_intercepted or path.endswith("/decisions"):
        dialects.append(_OTHER)
    return _first(dialects, incoming)


@lru_cache(maxsize=64)
def _owner(host: str) -> str | None:
    for name, provider in PROVIDERS.items():
        if any(fnmatchcase(host.partition(":")[0], pattern) for pattern in provider.hosts):
            return name
    return None


def _first(dialects: Iterable[Dialect], incoming: Incoming) -> Route:
    routes = [Route(dialect, dialect.purpose(incoming.path), incoming) for dialect in dialects]
    return next((route for route in routes if route.purpose), routes[0])


def _as_provider(name: str, incoming: Incoming) -> Route:
    """A client that was given only the mock's URL leaves out the provider's base path."""
    provider = PROVIDERS[name]
    route = _first(provider.dialects, incoming)
    if not route.purpose and incoming.path in (ASK, MODELS):
        return _first(provider.dialects, replace(incoming, path=provider.base_path + incoming.path))
    return route
