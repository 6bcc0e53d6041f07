"""What the two clients have in common, apart from their flows."""

from functools import cached_property
from typing import TYPE_CHECKING, NoReturn

from ..answers import Usage
from ..errors import ConfigurationError
from ..limits import Limits
from .flows.state import ClientState
from .settings import ClientOptions, Settings

if TYPE_CHECKING:
    from .http.route import Route


class BaseClient:
    def __init__(self, options: ClientOptions, transport: object, method: str) -> None:
        if transport is not None:
            _check_transport(transport, method)
        self._state = ClientState(Settings(options, transport))

    @property
    def usage(self) -> Usage:
        """Everything billed so far, including calls whose answers were rejected."""
        return self._state.ledger.usage

    @property
    def limits(self) -> Limits:
        """What `ask_split` packs to. Pass it to `plan` for the same parts."""
        return self._state.settings.limits()

    @cached_property
    def _route(self) -> "Route":
        from .http.route import Route

        return Route(self._state.settings)

    def __repr__(self) -> str:
        settings = self._state.settings
        return f"<{type(self).__name__} {settings.host} {settings.model}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("A client holds a key, so it is never pickled or copied. Make one in each worker.")


def _check_transport(transport: object, method: str) -> None:
    libraries = {kind.__module__.partition(".")[0] for kind in type(transport).__mro__}
    if "httpx2" in libraries and "httpx" not in libraries:
        raise ConfigurationError("transport is from httpx2, whose requests differ. Pass its twin from httpx.")
    if not hasattr(transport, method):
        raise ConfigurationError(f"This client needs an httpx transport that has {method}.")
