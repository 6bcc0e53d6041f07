"""Lets the pytest plugin point a client at the mock, even if the client was made before the test began.

A client reads the environment when it is made. Inside a `redirected` block, the client reads it once more,
for each host whose address came from the environment or from a default. A host may still not be on loopback
after that, as when its URL is written in the code. Its requests are then intercepted.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(eq=False)
class Redirection:
    transport: object | None
    """An httpx transport for the redirected hosts, in place of sockets."""
    is_last_resort: bool = False
    """If True, this redirection applies only while the environment points at no mock."""
    intercept: Callable[[str], object] | None = None
    """Takes the name of a host that would still be reached over the network, and gives a transport for it."""


_active: list[Redirection] = []


def current_redirection() -> Redirection | None:
    for redirection in reversed(_active):
        if not (redirection.is_last_resort and os.environ.get("TYPESAFE_MOCK_URL")):
            return redirection
    return None


@contextmanager
def redirected(
    transport: object | None = None,
    *,
    is_last_resort: bool = False,
    intercept: Callable[[str], object] | None = None,
) -> Iterator[None]:
    """Redirect the clients of every thread. If several blocks are active, the latest applies."""
    redirection = Redirection(transport, is_last_resort, intercept)
    _active.append(redirection)
    try:
        yield
    finally:
        _active.remove(redirection)
