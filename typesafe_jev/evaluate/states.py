"""What a promise needs to know about the states that were sent, without keeping them."""

from collections.abc import Mapping

from pydantic import BaseModel


class StatesSeen:
    def __init__(self) -> None:
        self.copies = 0
        """How many states were the same as an earlier one."""
        self._hashes: set[int] = set()
        self._fields: dict[str, None] = {}
        self._all_have_fields = True

    def add(self, state: object) -> None:
        if isinstance(state, BaseModel):
            state = dict(state)
        if isinstance(state, Mapping):
            self._fields.update(dict.fromkeys(map(str, state)))
        else:
            self._all_have_fields = False
        values = state.values() if isinstance(state, Mapping) else [state]
        # The repr of anything else, such as an image, may be the same for two different states.
        if all(isinstance(value, str | int | float | None) for value in values):
            digest = hash(repr(state))
            self.copies += digest in self._hashes
            self._hashes.add(digest)

    @property
    def fields(self) -> tuple[str, ...] | None:
        return tuple(self._fields) if self._all_have_fields and self._fields else None
