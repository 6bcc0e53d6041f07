"""Where the recorder and `jev-mock check` may send a key. They follow the same rules as the SDK's client.

A provider's own domain is reached only over HTTPS, and it is never sent another provider's key. There is no
way to tell who runs any other host, so such a host is sent whichever key the user gave.
"""

import os
from collections.abc import Iterable

import httpx
from pydantic import SecretStr

from typesafe_jev.wire.providers import PROVIDERS, Provider, provider_at

from .environment import DUMMY_KEY
from .errors import MockError

_SERVICE = PROVIDERS["typesafe"]


class Recipient:
    """A host that keys will be sent to.

    Args:
        url: The host's URL. It is refused if it would send a key to a provider unencrypted.
        service_keys: Keys that were read from `TYPESAFE_API_KEY` before a placeholder took their place.
    """

    def __init__(self, url: httpx.URL, service_keys: Iterable[SecretStr] = ()) -> None:
        self.owner = provider_at(url.raw_host.decode("ascii").lower())
        """The provider whose domain this is, or None for any other host."""
        if self.owner and url.scheme == "http":
            raise MockError(
                f"The URL for {self.owner.name} starts with http://, which would send the key unencrypted. "
                "Use https://."
            )
        self._keys_by_provider = {name: _keys_of(provider) for name, provider in PROVIDERS.items()}
        self._keys_by_provider[_SERVICE.name] |= dict.fromkeys(service_keys, _SERVICE.key_variables[0])

    def default_key(self) -> str:
        """The key that the environment has for this host. A host with no owner gets the service's."""
        provider = self.owner or _SERVICE
        own_keys = self._keys_by_provider[provider.name]
        if own_keys:
            return next(iter(own_keys)).get_secret_value()
        if self.owner:
            variable = self.owner.key_variables[0]
            raise MockError(f"There is no key for {self.owner.name}. Set {variable}, or pass --api-key.")
        return DUMMY_KEY

    def refuse_other_providers_key(self, key: str) -> None:
        """Raise MockError if the environment shows that this key belongs to a different provider."""
        secret = SecretStr(key)
        if self.owner is None or secret in self._keys_by_provider[self.owner.name]:
            return
        for keys in self._keys_by_provider.values():
            if secret in keys:
                raise MockError(
                    f"The key in {keys[secret]} is not sent to {self.owner.name}. Use the key that "
                    f"{self.owner.name} gave you, and set {self.owner.key_variables[0]} to it."
                )


def _keys_of(provider: Provider) -> dict[SecretStr, str]:
    """Each of a provider's keys in the environment, with the name of the variable that holds it."""
    keys = {}
    for variable in provider.key_variables:
        key = os.environ.get(variable, "").strip()
        if key and key != DUMMY_KEY:
            keys[SecretStr(key)] = variable
    return keys
