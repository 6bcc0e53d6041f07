"""The environment variables that point other people's tools at a served mock.

A set of `Changes` maps each variable's name to its new value. A value of None removes the variable.
"""

import os
from collections.abc import Mapping
from typing import TypeAlias

from pydantic import SecretStr

from .providers.table import ACCOUNT_ID, ANY_GATEWAY, PROVIDERS, root_for

Changes: TypeAlias = Mapping[str, str | None]

DUMMY_KEY = "jev-mock-dummy-key"
CACHE_SCOPE = "TYPESAFE_CACHE_SCOPE"
# A run removes these two. The user's values could name a gateway, which a client would then call, or a model
# that the mock refuses.
PROVIDER_AND_MODEL = ("TYPESAFE_PROVIDER", "TYPESAFE_DEFAULT_MODEL")

# Each URL variable, with the path that its readers expect after the host. These variables are used for
# nothing but Jev, so every run sets them.
_JEV_URLS = {
    "TYPESAFE_BASE_URL": "",
    "TYPESAFE_MOCK_URL": "",
    "TYPESAFE_API_BASE": "",
    "TYPESAFE_AI_BASE_URL": "/v1",
    "JEV_URL": "/v1/systemone",
}
JEV_KEYS = ("TYPESAFE_API_KEY", "TYPESAFE_AI_API_KEY")
# A program also reaches other models through these variables. So they are set only in a sealed run, or
# when the mock imitates that provider.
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
    """The variables that every run sets.

    Args:
        url: The mock's base URL.
        key: The key that clients should send.
        provider: The only provider that the mock imitates, if any. Its own variables are set too.
        cache_scope: The name under which a client's cache may keep this mock's answers.
    """
    # The cache's variable lists the URLs at which a mock answers, and then the scope. If this run is inside
    # another, the outer mock's URLs stay in the list, so that its answers are not cached as real ones.
    outer_urls = os.environ.get(CACHE_SCOPE, "").split()[:-1]
    no_proxy = _no_proxy_with_loopback()
    variables = {
        **{name: url + path for name, path in _JEV_URLS.items()},
        **dict.fromkeys(JEV_KEYS, key),
        CACHE_SCOPE: " ".join([url, *outer_urls, cache_scope]),
        "NO_PROXY": no_proxy,
        "no_proxy": no_proxy,
    }
    if provider and provider != "typesafe":
        preset = PROVIDERS[provider]
        variables |= _shared_urls(url, provider)
        variables["TYPESAFE_BASE_URL"] = url + preset.base_path
        variables["TYPESAFE_PROVIDER"] = provider
        variables["TYPESAFE_DEFAULT_MODEL"] = preset.model
        # A key is left alone if the program may still need it to reach other models on the real host.
        if provider in _SHARED_URLS or not preset.hosts:
            variables |= dict.fromkeys(preset.key_variables, key)
    return variables


def _no_proxy_with_loopback() -> str:
    """The user's NO_PROXY with the mock's address added, so that no proxy comes between them."""
    users_value = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    if not users_value:
        return "127.0.0.1"
    if users_value == "*" or users_value.startswith("*,"):  # The wildcard works only by itself.
        return "*"
    return f"{users_value},127.0.0.1"


def for_every_provider(url: str, key: str) -> dict[str, str]:
    """The variables that a seal adds: each provider's URL, and a placeholder for each provider's key."""
    variables = dict.fromkeys([*JEV_KEYS, *_OTHER_KEYS, *_KEY_ALIASES], key)
    for provider in PROVIDERS.values():
        variables |= dict.fromkeys(provider.key_variables, key)
    secret_names = {*variables, *_OPTIONAL_SECRETS}
    # Some readers, such as pydantic-settings, ignore the case of a name.
    variables |= {name: key for name in os.environ if name.upper() in secret_names}
    for name in PROVIDERS:
        variables |= _shared_urls(url, name)
    return variables | {
        # A seal sets every gateway's key, so a tool that reads these two may pick any gateway's model name.
        "JEV_URL": f"{url}{ANY_GATEWAY}/v1/systemone",
        "SYSTEM_ONE_BASE_URL": url + ANY_GATEWAY,
        "CLOUDFLARE_ACCOUNT_ID": ACCOUNT_ID,
        "LITELLM_OFFLINE_MODE": "true",  # Or else LiteLLM fetches a price list when it is imported.
        "npm_config_update_notifier": "false",  # Or else `npm test` asks the registry for a newer npm.
    }


def _shared_urls(url: str, provider: str) -> dict[str, str]:
    return {name: url + path for name, path in _SHARED_URLS.get(provider, {}).items()}


def proxy_variables() -> list[str]:
    """The names of the proxy variables that are set. A tool's own, such as `npm_config_proxy`, count too."""
    return [name for name in os.environ if name.lower().endswith(_PROXY_ENDINGS)]


def real_key() -> SecretStr:
    """The service's key, in a wrapper that tracebacks do not show. The placeholder counts as no key."""
    key = os.environ.get("TYPESAFE_API_KEY", "").strip()
    return SecretStr("" if key == DUMMY_KEY else key)


def changed(changes: Changes) -> dict[str, str]:
    """A copy of this process's environment with the changes made, to give to a child."""
    if os.name == "nt":  # Windows ignores the case of names, and its os.environ holds them in capitals.
        changes = {name.upper(): value for name, value in changes.items()}
    variables = {**os.environ, **changes}
    return {name: value for name, value in variables.items() if value is not None}
