"""How to reach the server: certificates and proxy, worked out once for a client's connections."""

import os
import ssl
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any
from urllib.parse import unquote, urlsplit

import httpcore

from ...errors import ConfigurationError
from ...wire.failures import Reply
from ..flows.steps import ExchangeFailed, Send
from ..settings import Settings

_KEEP_ALIVE = 30.0
# Writes under this size wait for the next read, so that a request's head and body leave as one packet.
SMALL_WRITE = 2**16


class Route:
    def __init__(self, settings: Settings) -> None:
        url, verify = settings.ask_url, settings.verify
        self._url = httpcore.URL(url)
        self._proxy = _proxy_for(url)
        if not isinstance(verify, ssl.SSLContext) and url.startswith("https:"):
            verify = _context(
                os.fspath(verify or ""), *map(os.environ.get, ("SSL_CERT_FILE", "SSL_CERT_DIR"))
            )
        self._tls = verify if isinstance(verify, ssl.SSLContext) else None

    def open(self, backend: Any, direct: Any, pool: Any) -> Any:
        """An httpcore object that connects on first use. Only its pools know how to use a proxy."""
        options = {"ssl_context": self._tls, "keepalive_expiry": _KEEP_ALIVE, "network_backend": backend}
        return (
            pool(proxy=self._proxy, max_connections=1, **options)
            if self._proxy
            else direct(self._url.origin, **options)
        )

    def reusable(self, opened: Any) -> bool:
        return opened is not None and bool(
            self._proxy or (opened.is_available() and not opened.has_expired())
        )


_parsed = lru_cache(maxsize=32)(httpcore.URL)


def core_request(send: Send) -> httpcore.Request:
    return httpcore.Request(
        send.method, _parsed(send.url), headers=list(send.headers.items()), content=send.body
    )


def core_reply(response: httpcore.Response, body: bytearray) -> Reply:
    headers = {name.decode("latin-1").lower(): value.decode("latin-1") for name, value in response.headers}
    return Reply(response.status, headers, bytes(body))


@contextmanager
def core_errors() -> Iterator[None]:
    try:
        yield
    except (
        httpcore.TimeoutException,
        httpcore.NetworkError,
        httpcore.ProtocolError,
        httpcore.ProxyError,
        OSError,
    ) as error:
        raise ExchangeFailed(
            error,
            timed_out=isinstance(error, httpcore.TimeoutException | TimeoutError),
            unsent=isinstance(error, httpcore.ConnectError | httpcore.ConnectTimeout | httpcore.ProxyError),
        ) from None


@lru_cache(maxsize=8)
def _context(file: str, *_environment: str | None) -> ssl.SSLContext:
    """Shared between clients, because loading certificates takes tens of milliseconds."""
    try:
        return ssl.create_default_context(cafile=file) if file else httpcore.default_ssl_context()
    except OSError as error:
        raise ConfigurationError(f"The certificates in verify cannot be loaded: {error}.") from None


def _proxy_for(url: str) -> httpcore.Proxy | None:
    target, proxies = urlsplit(url), urllib.request.getproxies()
    named = proxies.get(target.scheme) or proxies.get("all")
    if not named or urllib.request.proxy_bypass(target.netloc):
        return None
    try:
        proxy = urlsplit(named if "://" in named else f"http://{named}")
        if proxy.scheme in ("http", "https") and proxy.hostname and proxy.port != 0:
            auth = (
                (unquote(proxy.username).encode(), unquote(proxy.password or "").encode())
                if proxy.username
                else None
            )
            return httpcore.Proxy(f"{proxy.scheme}://{proxy.netloc.rpartition('@')[2]}", auth=auth)
    except (ValueError, TypeError):
        pass
    # The value is left out, since it may hold a password.
    raise ConfigurationError(
        "The proxy variable is not an HTTP or HTTPS URL. For SOCKS, pass an httpx transport."
    )
