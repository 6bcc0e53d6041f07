"""How to reach a host: certificates and proxy, worked out once for all the connections to it."""

import os
import ssl
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

import httpcore

from ...errors import ConfigurationError
from ...support.locks import IMPORT_LOCK
from ..hosts import HostSettings
from .proxies import proxy_for

_KEEP_ALIVE = 30.0


class Route:
    def __init__(self, host: HostSettings) -> None:
        url = host.ask_url
        verify = host.verify
        self._origin = httpcore.URL(url).origin
        self._tls = _trusting(verify, beside_defaults=False) if url.startswith("https:") else None
        self._proxy = proxy_for(url)
        if self._proxy and self._proxy.url.scheme == b"https":
            # The certificates in `verify` may be meant only for the server, while the proxy has a public one.
            self._proxy.ssl_context = _trusting(verify, beside_defaults=True)

    def open(self, backend: object, direct: Any, pool: Any) -> Any:
        """Return an httpcore connection, which connects on first use.

        `direct` and `pool` are httpcore's connection and pool classes, both sync or both async.
        """
        options = {"ssl_context": self._tls, "keepalive_expiry": _KEEP_ALIVE, "network_backend": backend}
        if self._proxy:  # Only httpcore's pools know how to use a proxy.
            return pool(proxy=self._proxy, max_connections=1, **options)
        return direct(self._origin, **options)

    def reusable(self, opened: Any) -> bool:
        return bool(self._proxy or (opened.is_available() and not opened.has_expired()))


_routes: WeakKeyDictionary[HostSettings, Route] = WeakKeyDictionary()


def route_to(host: HostSettings) -> Route:
    route = _routes.get(host)
    if route is None:
        with IMPORT_LOCK:  # Certificates and proxies are loaded by modules that are imported on first use.
            route = _routes.setdefault(host, Route(host))
    return route


def _trusting(
    verify: ssl.SSLContext | str | os.PathLike[str] | None, *, beside_defaults: bool
) -> ssl.SSLContext:
    """Return a TLS context for `verify`. With `beside_defaults`, it trusts the usual certificates too."""
    if isinstance(verify, ssl.SSLContext):
        return verify
    environment = map(os.environ.get, ("SSL_CERT_FILE", "SSL_CERT_DIR"))
    file = "" if isinstance(verify, bool | None) else os.fspath(verify)
    return _context(file, beside_defaults, *environment)


@lru_cache(maxsize=8)
def _context(file: str, beside_defaults: bool, *_environment: str | None) -> ssl.SSLContext:
    """Return a TLS context. It is shared between clients, because loading one takes tens of milliseconds.

    `_environment` is only part of the cache's key, so that a change of those variables makes a new context.
    """
    try:
        if file and not beside_defaults:
            return ssl.create_default_context(cafile=file)
        context = httpcore.default_ssl_context()
        if file:
            context.load_verify_locations(file)
        return context
    except OSError as error:
        raise ConfigurationError(f"The certificates in verify cannot be loaded: {error}.") from None
