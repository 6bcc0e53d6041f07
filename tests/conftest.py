import ipaddress
import os
import sys
from contextlib import ExitStack

import anyio.from_thread

# pytester unloads any module that is first imported during one of its runs. httpx would then go on
# expecting the exception classes of the unloaded httpcore, and would not translate the new ones.
import httpcore  # noqa: F401
import httpx
import pytest
from hypothesis import HealthCheck, settings

from mockserver import MockJev
from tests.support import KEY, Blocking
from typesafe_jev import AsyncJevClient, JevClient, RetryPolicy

pytest_plugins = ["pytester"]
PROVIDER_PREFIXES = (
    "TYPESAFE_",
    "OPENROUTER_",
    "AI_GATEWAY_",
    "VERCEL_",
    "CLOUDFLARE_",
    "LITELLM_",
    "DATABRICKS_",
    "OLLAMA_",
    "OLLAYA_",
)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=80,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def _loopback_only(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] not in (None, "localhost", b"localhost"):
        assert ipaddress.ip_address(os.fsdecode(arguments[0])).is_loopback


sys.addaudithook(_loopback_only)


@pytest.fixture(autouse=True)
def _clean_environment(monkeypatch):
    for name in list(os.environ):
        if name.startswith(PROVIDER_PREFIXES) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.fixture(params=["sync", "asyncio", "trio"])
def connect(request):
    """Makes a client of each kind for a `MockJev`, a loopback URL or an httpx handler."""
    with ExitStack() as stack:
        if request.param != "sync":
            portal = stack.enter_context(anyio.from_thread.start_blocking_portal(request.param))

        def make(target, **options):
            defaults = {
                "api_key": KEY,
                "retry": RetryPolicy(backoff_initial=0.001),
                "base_url": "http://127.0.0.1",
            }
            if isinstance(target, str):
                defaults["base_url"] = target
            else:
                defaults["transport"] = (
                    target.transport if isinstance(target, MockJev) else httpx.MockTransport(target)
                )
            options = defaults | options
            client = (
                JevClient(**options)
                if request.param == "sync"
                else Blocking(portal, AsyncJevClient(**options))
            )
            stack.callback(client.close)
            return client

        yield make
