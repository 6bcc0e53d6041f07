"""An error tracker records each frame's variables, and looks inside mappings and sequences."""

import asyncio
import traceback
from collections.abc import Mapping

import httpx
import pytest

from tests.support import KEY, ONE, Script, socket_server
from typesafe_jev import AsyncJevClient, BatchError, ConfigurationError, Host, JevClient, JevError


def recorded(value, depth=6):
    if depth and isinstance(value, Mapping):
        return [recorded(one, depth - 1) for one in value.values()]
    if depth and isinstance(value, tuple | list | set):
        return [recorded(one, depth - 1) for one in value]
    return repr(value)


def leaks(error):
    """The variables that hold the key, in every chained error, outside the tests' own frames."""
    found = set()
    while error:
        for frame, _ in traceback.walk_tb(error.__traceback__):
            if not frame.f_globals["__name__"].startswith(("tests.", "test_", "conftest")):
                names = [name for name, value in frame.f_locals.items() if KEY in str(recorded(value))]
                found |= {f"{frame.f_code.co_name}: {name}" for name in names}
        error = error.__cause__ or error.__context__
    return found


@pytest.mark.parametrize("hedge", [False, True])
@pytest.mark.parametrize(
    "failure",
    [
        httpx.Response(401, json={"detail": f"{KEY} is not a key."}),
        httpx.Response(500),
        httpx.Response(200, json={"answers": {}}),
        httpx.ReadError("broken"),
    ],
)
def test_a_failed_call_leaves_no_key_in_any_frame(connect, failure, hedge):
    client = connect(
        Script(failure), hedge=hedge, fallback=[Host(base_url="http://127.0.0.1:2", api_key=KEY)]
    )
    with pytest.raises(JevError) as single:
        client.ask("x", ONE)
    with pytest.raises(BatchError) as batch:
        client.ask_many(["x"], ONE)
    assert leaks(single.value) == leaks(batch.value) == set()


@pytest.mark.parametrize("kind", [JevClient, AsyncJevClient])
@pytest.mark.parametrize(
    "options",
    [
        {"api_key": KEY, "timeout": -1},
        {"api_key": KEY, "compression": "zstd"},
        {"api_key": KEY, "timeuot": 1},
        {"api_key": f"{KEY} x"},
        {"headers": {"x-key": f"{KEY}\n\nx"}},
        {"base_url": f"http://me:{KEY}@127.0.0.1"},
        {"transport": object(), "api_key": KEY},
        {"compression": "zstd"},
    ],
)
def test_a_client_that_cannot_be_made_leaves_none(monkeypatch, kind, options):
    monkeypatch.setenv("TYPESAFE_API_KEY", KEY)
    with pytest.raises((ConfigurationError, TypeError)) as caught:
        kind(**{"base_url": "http://127.0.0.1"} | options)
    assert leaks(caught.value) == set()


def test_a_call_that_is_cancelled_leaves_none():
    async def ask(url):
        async with AsyncJevClient(base_url=url, api_key=KEY) as client, asyncio.timeout(None) as limit:
            loop = asyncio.get_running_loop()
            arrived.append(lambda: loop.call_soon_threadsafe(limit.reschedule, 0))
            await client.ask("x", ONE)

    def stall(handler):
        arrived[0]()
        handler.rfile.read(1)

    arrived = []
    with socket_server(stall) as server, pytest.raises(TimeoutError) as caught:
        asyncio.run(ask(server.url))
    assert leaks(caught.value) == set()
