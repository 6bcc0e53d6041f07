"""Keeping keys away from error trackers, which record the variables of every frame in a traceback."""

from typing import Generic, NoReturn, TypeVar

T = TypeVar("T")
E = TypeVar("E", bound=BaseException)


class Secret(Generic[T]):
    """Hides a value from error trackers and from pickle.

    A subclass of dict or list with its own `repr` would not be enough, since trackers look inside those.
    """

    __slots__ = ("_value",)

    def __init__(self, value: T) -> None:
        self._value = value

    def reveal(self) -> T:
        """Return the value. Never keep it in a variable of a function that may raise."""
        return self._value

    def __repr__(self) -> str:
        return "[redacted]"

    def __reduce__(self) -> NoReturn:
        raise TypeError("This holds a key, so it is never pickled or copied. Make one in each worker.")


def without_frames(error: E) -> E:
    """Drop the error's traceback and its chained errors. Their frames may hold a key."""
    error.__cause__ = error.__context__ = None
    return error.with_traceback(None)
