"""Opening the mock's port, and serving on it only if someone connects.

Most tests never use their mock's URL. They should not wait for the web server to be imported and started, so
this module does not import it.
"""

import selectors
import socket
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib.util import find_spec

from ..core import Core
from ..errors import MockError

_NOWHERE = "http://127.0.0.1:1"  # Nothing is expected to listen here, so a request fails at once.


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        raise MockError(f"Cannot listen on {host} port {port}: {error}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket, host: str) -> str:
    url_host = f"[{host}]" if ":" in host else host
    return f"http://{url_host}:{listener.getsockname()[1]}"


@contextmanager
def serving_on_demand(core: Callable[[], Core]) -> Iterator[str]:
    """Yield a loopback URL for the mock, and start the server when the first connection arrives.

    If the server extra is not installed, or if no port can be opened, the URL leads nowhere. A client that
    uses it then fails, and does not call a real host.
    """
    with ExitStack() as stack:
        listener = _listen_if_possible()
        if listener is None:
            yield _NOWHERE
            return
        stack.enter_context(listener)
        # Writing to this pair of sockets wakes the waiting thread when the block ends.
        stop_reader, stop_writer = socket.socketpair()
        stack.enter_context(stop_reader)
        stack.enter_context(stop_writer)

        def serve_at_first_connection() -> None:
            with selectors.DefaultSelector() as selector:
                selector.register(listener, selectors.EVENT_READ)
                selector.register(stop_reader, selectors.EVENT_READ)
                ready = [key.fileobj for key, _ in selector.select()]
            if stop_reader not in ready:
                from .server import serving_on

                stack.enter_context(serving_on(listener, core))

        waiter = threading.Thread(target=serve_at_first_connection, name="jev-mock port", daemon=True)
        waiter.start()
        try:
            yield url_of(listener, "127.0.0.1")
        finally:
            stop_writer.send(b"\0")
            waiter.join()


@cache
def _has_server_extra() -> bool:
    return bool(find_spec("uvicorn") and find_spec("fastapi"))


def _listen_if_possible() -> socket.socket | None:
    try:
        if not _has_server_extra():
            return None
        with warnings.catch_warnings(action="ignore"):  # pytest-socket warns as well as raises.
            return listen("127.0.0.1", 0)
    except Exception:  # Each sandbox and plugin that forbids sockets has an error of its own.
        return None
