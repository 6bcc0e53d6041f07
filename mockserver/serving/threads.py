"""Answering from async code on a thread, so that a slow answer holds up no other request."""

import anyio
import anyio.to_thread
from anyio.lowlevel import RunVar

from ..core import Core
from ..service.messages import Incoming, Outgoing
from .dispatch import dispatch

# These threads mostly wait, so the limit is set by how many requests a client may send at once.
_MAX_THREADS = 1024
_limiter: RunVar[anyio.CapacityLimiter] = RunVar("jev-mock threads")


async def dispatch_on_thread(core: Core, incoming: Incoming) -> Outgoing:
    limiter = _limiter.get(None)  # A limiter belongs to one event loop, and a `RunVar` keeps one for each.
    if limiter is None:
        limiter = anyio.CapacityLimiter(_MAX_THREADS)
        _limiter.set(limiter)
    return await anyio.to_thread.run_sync(dispatch, core, incoming, abandon_on_cancel=True, limiter=limiter)
