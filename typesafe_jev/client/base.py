"""What the two clients have in common, apart from their flows."""

import sys
from typing import Any, NoReturn, cast

from ..answers import Usage
from ..errors import ConfigurationError, JevError
from ..limits import Limits
from ..support.locks import IMPORT_LOCK
from .admission.stopping import Stop
from .flows.state import ClientState
from .secrets import without_frames
from .settings import ClientOptions, Settings


class BaseClient:
    def __init__(self, options: ClientOptions, transport: object, method: str) -> None:
        """`method` names the method that a transport must have, to work with this kind of client."""
        try:
            with IMPORT_LOCK:  # Checking a host's name and opening a cache both import modules.
                settings = Settings(options, transport)
        except (JevError, TypeError) as error:
            raise without_frames(error) from None
        finally:
            cast(dict[str, object], options).clear()  # Error trackers would find the key in it.
        self.__client_state__ = ClientState(settings)
        for given in transports_of(self):
            _check_transport(given, method)

    @property
    def usage(self) -> Usage:
        """Everything that has been billed so far, including hedged requests and rejected answers."""
        return self.__client_state__.ledger.usage

    @property
    def limits(self) -> Limits:
        """The size that `ask_split` keeps each request within. Pass it to `plan` to get the same parts."""
        return self.__client_state__.settings.limits()

    def __repr__(self) -> str:
        # An error tracker may look at a client that could not be made.
        if not hasattr(self, "__client_state__"):
            return super().__repr__()
        settings = self.__client_state__.settings
        return f"<{type(self).__name__} {settings.hosts[0].authority} {settings.model}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("A client holds a key, so it is never pickled or copied. Make one in each worker.")


def settings_of(client: BaseClient) -> Settings:
    return client.__client_state__.settings


def transports_of(client: BaseClient) -> list[Any]:
    """Return the transports that the caller gave, each once."""
    by_identity = {}
    for host in settings_of(client).hosts:
        if host.transport is not None:
            by_identity[id(host.transport)] = host.transport
    return list(by_identity.values())


def finish_from_cache(client: BaseClient) -> None:
    """Make a fatal error end all of the client's calls. This suits a command, where a client is one run.

    After a fatal error, or after giving up, no call sends anything more. A batch with `return_errors` and a
    split with `allow_partial` still run to their end, so that they return whatever is in the cache.
    """
    client.__client_state__.lasting_stop = Stop(settings_of(client).retry.give_up_after)


def _check_transport(transport: object, method: str) -> None:
    libraries = {kind.__module__.partition(".")[0] for kind in type(transport).__mro__}
    # After `httpx2.alias_httpx()` the two names are one module, and our requests are httpx2's too.
    is_aliased = sys.modules.get("httpx2") is sys.modules.get("httpx", False)
    if "httpx2" in libraries and "httpx" not in libraries and not is_aliased:
        raise ConfigurationError("transport is from httpx2, whose requests differ. Pass one from httpx.")
    if not hasattr(transport, method):
        raise ConfigurationError(f"This client needs an httpx transport that has {method}.")
