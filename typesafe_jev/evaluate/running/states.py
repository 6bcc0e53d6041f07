"""What a promise needs to know about the states that were sent, without keeping them."""

import hashlib
import json
from collections.abc import Hashable, Mapping

from pydantic import BaseModel

from ...errors import JevError
from ...support.content import as_json_value


class StatesSeen:
    def __init__(self) -> None:
        self.copy_of: dict[Hashable, Hashable] = {}
        """For each case whose state was seen before, the key of the first case with that state."""
        self._first_by_digest: dict[bytes, Hashable] = {}
        self._fields: dict[str, None] = {}
        self._all_have_fields = True

    def add(self, key: Hashable, state: object) -> None:
        if isinstance(state, BaseModel | Mapping):
            self._fields.update(dict.fromkeys(map(str, dict(state))))
        else:
            self._all_have_fields = False
        digest = state_digest(state)
        if digest is None:
            return
        first = self._first_by_digest.setdefault(digest, key)
        if first != key:
            self.copy_of[key] = first

    @property
    def fields(self) -> tuple[str, ...] | None:
        return tuple(self._fields) if self._all_have_fields and self._fields else None


def state_digest(state: object) -> bytes | None:
    """A hash of the state as it is sent, in which an image stands as the hash of its bytes."""
    try:
        sent = as_json_value(state, "state", {})
    except JevError:  # The request fails in the same way, and reports it.
        return None
    return hashlib.blake2b(json.dumps(sent, sort_keys=True).encode(), digest_size=16).digest()
