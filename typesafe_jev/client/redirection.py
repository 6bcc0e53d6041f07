"""Lets the pytest plugin point a client at the mock, even if the client was made before the test began.

A client reads the environment when it is made. Inside `redirected`, each host whose address came from the
environment or a default is worked out again, once, from the environment as it then is.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(eq=False)
class Redirection:
    transport: object | None
    """An httpx transport for the redirected hosts, in place of sockets."""
    is_last_resort: bool = False
    """If so, it counts only while the environment points at no mock."""


_open: list[Redirection] = []


def current_redirection() -> Redirection | None:
    for redirection in reversed(_open):
        if not (redirection.is_last_resort and os.environ.get("TYPESAFE_MOCK_URL")):
            return redirection
    return None


@contextmanager
def redirected(transport: object | None = None, *, is_last_resort: bool = False) -> Iterator[None]:
    """Redirect the clients of every thread. Where several blocks are open, the latest counts."""
    redirection = Redirection(transport, is_last_resort)
    _open.append(redirection)
    try:
        yield
    finally:
        _open.remove(redirection)
