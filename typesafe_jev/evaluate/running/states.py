"""What a run records about the states that were sent. The states themselves are not kept."""

import hashlib
import json
from collections import Counter
from collections.abc import Hashable

from ...errors import JevError
from ...support.content import as_json_value


class StatesSeen:
    """Notes which fields the states have, and which states are repeated."""

    def __init__(self) -> None:
        self.copy_of: dict[Hashable, Hashable] = {}
        """For each case whose state was seen before, the key of the first case with that state."""
        self._first_by_digest: dict[bytes, Hashable] = {}
        self._states_by_field = Counter[str]()
        self._states_with_fields = 0
        self._plain_states = 0

    def add(self, key: Hashable, state: object) -> None:
        sent = _as_sent(state)
        if sent is None:
            return
        if isinstance(sent, dict):
            self._states_with_fields += 1
            self._states_by_field.update(sent.keys())
        else:
            self._plain_states += 1
        first_key = self._first_by_digest.setdefault(_digest(sent), key)
        if first_key != key:
            self.copy_of[key] = first_key

    @property
    def fields(self) -> tuple[str, ...] | None:
        """The fields as they were sent, if every state had some."""
        if self._plain_states:
            return None
        return tuple(self._states_by_field) or None

    @property
    def optional_fields(self) -> tuple[str, ...]:
        """The names in `fields` that were missing from some states."""
        counts = self._states_by_field
        return tuple(name for name in self.fields or () if counts[name] < self._states_with_fields)

    @property
    def are_plain(self) -> bool:
        """True if every state was a text or a list."""
        return self._plain_states > 0 and not self._states_with_fields


def state_digest(state: object) -> bytes | None:
    """A hash of the state as it is sent, images included. None if the state cannot be sent."""
    sent = _as_sent(state)
    return None if sent is None else _digest(sent)


def _as_sent(state: object) -> object:
    try:
        return as_json_value(state, "state", {})
    except JevError:  # The request fails in the same way, and reports it.
        return None


def _digest(sent: object) -> bytes:
    return hashlib.blake2b(json.dumps(sent, sort_keys=True).encode(), digest_size=16).digest()
