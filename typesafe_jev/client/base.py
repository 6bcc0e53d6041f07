"""What the two clients have in common, apart from their flows."""

from functools import cached_property
from typing import TYPE_CHECKING, NoReturn

from ..answers import Usage
from ..limits import Limits
from .flows.state import ClientState
from .settings import ClientOptions, Settings

if TYPE_CHECKING:
    from .http.route import Route


class BaseClient:
    def __init__(self, options: ClientOptions) -> None:
        self._state = ClientState(Settings(options))

    @property
    def usage(self) -> Usage:
        """Everything billed so far, including calls whose answers were rejected."""
        return self._state.ledger.usage

    @property
    def limits(self) -> Limits:
        """What `ask_split` packs to. Pass it to `plan` for the same parts."""
        return self._state.settings.limits

    @cached_property
    def _route(self) -> "Route":
        from .http.route import Route

        return Route(self._state.settings)

    def __repr__(self) -> str:
        settings = self._state.settings
        return f"<{type(self).__name__} {settings.host} {settings.model}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("A client holds a key, so it is never pickled or copied. Make one in each worker.")
