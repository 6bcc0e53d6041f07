"""Keeping keys away from error trackers, which record the variables of every frame in a traceback."""

from typing import Generic, NoReturn, TypeVar

T = TypeVar("T")
E = TypeVar("E", bound=BaseException)


class Secret(Generic[T]):
    """Hides a value. A dict or a list with its own `repr` would not, since trackers look inside those."""

    __slots__ = ("_value",)

    def __init__(self, value: T) -> None:
        self._value = value

    def reveal(self) -> T:
        """Pass the result straight on, and bind it to no variable in a frame that may raise."""
        return self._value

    def __repr__(self) -> str:
        return "[redacted]"

    def __reduce__(self) -> NoReturn:
        raise TypeError("This holds a key, so it is never pickled or copied. Make one in each worker.")


def without_frames(error: E) -> E:
    """The error, less the frames that it came through. Those may hold a key, or a reply that repeats one."""
    error.__cause__ = error.__context__ = None
    return error.with_traceback(None)
