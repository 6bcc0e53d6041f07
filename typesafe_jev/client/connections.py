"""A client's connections.

httpx's own pool rescans every connection for every queued request, which collapses under a burst. This one
is a stack of transports with one connection each: the last one returned, and so the warmest, goes out first.
"""

import os
import ssl
import urllib.request
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any, Generic, TypeVar

import httpx

from ..errors import ConfigurationError
from .gate import Gate
from .settings import Settings
from .steps import Signal

Transport = TypeVar("Transport")

_ONE_CONNECTION = httpx.Limits(max_connections=1, max_keepalive_connections=1, keepalive_expiry=30)


class Link(Generic[Transport]):
    """What belongs to one process, or one event loop: the connections and the queues for them."""

    def __init__(
        self,
        settings: Settings,
        given: Transport | None,
        connect: Callable[..., Transport],
        new_signal: Callable[[], Signal],
    ) -> None:
        self.pid = os.getpid()
        self.slots = Gate(new_signal, settings.first_width, settings.most_width)
        self.turnstile = Gate(new_signal)
        self.opened: list[Transport] = []
        self._idle: list[Transport] = []
        self._settings, self._given, self._connect = settings, given, connect

    def take(self) -> Transport:
        if self._given is not None:
            return self._given
        try:
            return self._idle.pop()
        except IndexError:
            pass
        try:
            transport = self._connect(**self._options)
        except (ValueError, ImportError, httpx.InvalidURL):  # Its text would hold the proxy's password.
            raise ConfigurationError(
                "The proxy variable is not a usable URL. A SOCKS proxy needs the httpx[socks] package."
            ) from None
        self.opened.append(transport)
        return transport

    def give_back(self, transport: Transport) -> None:
        if transport is not self._given:
            self._idle.append(transport)

    @cached_property
    def _options(self) -> dict[str, Any]:
        url, verify = self._settings.ask_url, self._settings.verify
        if not isinstance(verify, ssl.SSLContext):
            trusted = (
                os.fspath(verify or ""),
                os.environ.get("SSL_CERT_FILE"),
                os.environ.get("SSL_CERT_DIR"),
            )
            # Loading certificates takes tens of milliseconds, and plain HTTP needs none.
            verify = _context(*trusted) if url.scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        return {"verify": verify, "proxy": _proxy_for(url), "limits": _ONE_CONNECTION}


@lru_cache(maxsize=8)
def _context(file: str, *_environment: str | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=file) if file else httpx.create_ssl_context()
    except OSError as error:
        raise ConfigurationError(
            f"The certificates in verify or SSL_CERT_FILE cannot be loaded: {error}."
        ) from None


def _proxy_for(url: httpx.URL) -> str | None:
    proxies = urllib.request.getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or urllib.request.proxy_bypass(url.netloc.decode()):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
