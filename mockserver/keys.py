"""Where the recorder and `jev-mock check` may send a key. The rule is the client's.

A provider's own domain is reached only over HTTPS, and it is never sent another provider's key. Nothing says
whose any other host is, so such a host gets whichever key the user gave.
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
    """The host at a URL that keys will be sent to. Making one refuses a URL that is unsafe for any key.

    Args:
        service_keys: Keys that were read from `TYPESAFE_API_KEY` before a placeholder took their place.
    """

    def __init__(self, url: httpx.URL, service_keys: Iterable[SecretStr] = ()) -> None:
        self.owner = provider_at(url.raw_host.decode("ascii").lower())
        if self.owner and url.scheme == "http":
            raise MockError(
                f"The URL for {self.owner.name} starts with http://, which would send the key unencrypted. "
                "Use https://."
            )
        # For each provider's name, its keys and the variables that hold them.
        self._keys = {name: _keys_of(provider) for name, provider in PROVIDERS.items()}
        self._keys[_SERVICE.name] |= dict.fromkeys(service_keys, _SERVICE.key_variables[0])

    def default_key(self) -> str:
        """The key that the environment has for this host. A host with no owner gets the service's."""
        own_keys = self._keys[(self.owner or _SERVICE).name]
        if own_keys:
            return next(iter(own_keys)).get_secret_value()
        if self.owner:
            variable = self.owner.key_variables[0]
            raise MockError(f"There is no key for {self.owner.name}. Set {variable}, or pass --api-key.")
        return DUMMY_KEY

    def refuse_anothers_key(self, key: str) -> None:
        secret = SecretStr(key)
        if self.owner is None or secret in self._keys[self.owner.name]:
            return
        for keys in self._keys.values():
            if secret in keys:
                raise MockError(
                    f"The key in {keys[secret]} is not sent to {self.owner.name}. Use the key that "
                    f"{self.owner.name} gave you, and set {self.owner.key_variables[0]} to it."
                )


def _keys_of(provider: Provider) -> dict[SecretStr, str]:
    keys = {}
    for variable in provider.key_variables:
        key = os.environ.get(variable, "").strip()
        if key and key != DUMMY_KEY:
            keys[SecretStr(key)] = variable
    return keys
