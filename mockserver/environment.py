"""The environment variables that point other people's tools at a served mock.

Changes are a mapping in which None means that the variable is removed.
"""

import os
from collections.abc import Mapping
from typing import TypeAlias

from pydantic import SecretStr

from .providers.table import ACCOUNT_ID, ANY_GATEWAY, PROVIDERS, root_for

Changes: TypeAlias = Mapping[str, str | None]

DUMMY_KEY = "jev-mock-dummy-key"
CACHE_SCOPE = "TYPESAFE_CACHE_SCOPE"
# The user's values would name a gateway, which a client would then call, or a model that the mock refuses.
OUTSIDE_CHOICES = ("TYPESAFE_PROVIDER", "TYPESAFE_DEFAULT_MODEL")

# Each variable, and what its readers expect after the host. These serve Jev alone, so they are always set.
_JEV_URLS = {
    "TYPESAFE_BASE_URL": "",
    "TYPESAFE_MOCK_URL": "",
    "TYPESAFE_API_BASE": "",
    "TYPESAFE_AI_BASE_URL": "/v1",
    "JEV_URL": "/v1/systemone",
}
JEV_KEYS = ("TYPESAFE_API_KEY", "TYPESAFE_AI_API_KEY")
# These also carry a program's calls to other models, so they are set only when asked for.
_SHARED_URLS = {
    "openrouter": {"OPENROUTER_BASE_URL": "/api/v1"},
    "litellm": {"LITELLM_PROXY_API_BASE": root_for("litellm")},
    "databricks": {"DATABRICKS_HOST": ""},
    "ollama": {"OLLAMA_HOST": root_for("ollama")},
}
# The tools that read these have no URL variable, so only a sealed run can keep them from a real host.
_OTHER_KEYS = ("JEV_API_KEY", "JEV_GATEWAY_API_KEY", "LAYA_API_KEY", "SYSTEM_ONE_API_KEY")
# Other names under which LiteLLM and the providers' own tools look for a provider's key.
_KEY_ALIASES = ("DATABRICKS_API_KEY", "VERCEL_AI_GATEWAY_API_KEY", "OR_API_KEY", "CLOUDFLARE_AUTH_TOKEN")
# Setting one of these changes how a tool signs in, so each is replaced only where it was set.
_OPTIONAL_SECRETS = ("DATABRICKS_CLIENT_SECRET", "LITELLM_MASTER_KEY")
_PROXY_ENDINGS = ("http_proxy", "https_proxy", "all_proxy", "no_proxy", "_config_proxy", "_config_noproxy")


def pointing_at(url: str, key: str, provider: str | None, cache_scope: str) -> dict[str, str]:
    """What every run sets. With a provider, that one's own variables too."""
    direct = ",".join(filter(None, (os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), "127.0.0.1")))
    if direct.startswith("*,"):  # The wildcard works only by itself.
        direct = "*"
    # If this run is inside another, the outer mock's answers must still be kept apart from real ones.
    outer_origins = os.environ.get(CACHE_SCOPE, "").split()[:-1]
    variables = {
        **{name: url + path for name, path in _JEV_URLS.items()},
        **dict.fromkeys(JEV_KEYS, key),
        CACHE_SCOPE: " ".join([url, *outer_origins, cache_scope]),
        "NO_PROXY": direct,
        "no_proxy": direct,
    }
    if provider and provider != "typesafe":
        known = PROVIDERS[provider]
        variables |= _shared_urls(url, provider) | {
            "TYPESAFE_BASE_URL": url + known.base_path,
            "TYPESAFE_PROVIDER": provider,
            "TYPESAFE_DEFAULT_MODEL": known.model,
        }
        if provider in _SHARED_URLS or not known.hosts:
            variables |= dict.fromkeys(known.key_variables, key)
    return variables


def for_every_provider(url: str, key: str) -> dict[str, str]:
    """What a seal adds: each provider's URL, and a placeholder for each key, whether or not it was set."""
    variables = dict.fromkeys([*JEV_KEYS, *_OTHER_KEYS, *_KEY_ALIASES], key)
    for provider in PROVIDERS.values():
        variables |= dict.fromkeys(provider.key_variables, key)
    secrets = {*variables, *_OPTIONAL_SECRETS}
    # Some readers, such as pydantic-settings, ignore the case of a name.
    variables |= {name: key for name in os.environ if name.upper() in secrets}
    for name in PROVIDERS:
        variables |= _shared_urls(url, name)
    return variables | {
        # Tools that read these two may use any gateway's model name, as a seal sets every gateway's key.
        "JEV_URL": f"{url}{ANY_GATEWAY}/v1/systemone",
        "SYSTEM_ONE_BASE_URL": url + ANY_GATEWAY,
        "CLOUDFLARE_ACCOUNT_ID": ACCOUNT_ID,
        "LITELLM_OFFLINE_MODE": "true",  # Or else it fetches a price list when it is imported.
        "npm_config_update_notifier": "false",  # Or else `npm test` asks the registry for a newer npm.
    }


def _shared_urls(url: str, provider: str) -> dict[str, str]:
    return {name: url + path for name, path in _SHARED_URLS.get(provider, {}).items()}


def proxy_variables() -> list[str]:
    """The proxy variables that are set, including tools' own, which override the usual ones."""
    return [name for name in os.environ if name.lower().endswith(_PROXY_ENDINGS)]


def real_key() -> SecretStr:
    """The service's key, unless it is absent or is the placeholder. A traceback does not show it."""
    key = os.environ.get("TYPESAFE_API_KEY", "").strip()
    return SecretStr("" if key == DUMMY_KEY else key)


def changed(changes: Changes) -> dict[str, str]:
    """This process's environment with the changes, for a child."""
    # Windows ignores the case of names, and its os.environ holds them in capitals.
    changes = {name.upper(): value for name, value in changes.items()} if os.name == "nt" else changes
    return {name: value for name, value in {**os.environ, **changes}.items() if value is not None}
