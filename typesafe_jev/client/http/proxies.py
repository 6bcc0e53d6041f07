"""Which proxy the environment names for a URL."""

import ipaddress
import urllib.request
from contextlib import suppress
from importlib.util import find_spec
from urllib.parse import SplitResult, unquote, urlsplit

import httpcore

from ...errors import ConfigurationError

_SOCKS = ("socks5", "socks5h")


def proxy_for(url: str) -> httpcore.Proxy | None:
    target = urlsplit(url)
    proxies = urllib.request.getproxies()
    named = proxies.get(target.scheme) or proxies.get("all")
    if not named:
        return None
    exemptions = proxies.get("no", "").lower().replace(",", " ").split()
    if any(_exempts(entry, target) for entry in exemptions):
        return None
    if urllib.request.proxy_bypass(target.netloc):  # This adds the system's exemptions on Windows and macOS.
        return None

    with suppress(ValueError, TypeError):
        proxy = urlsplit(named if "://" in named else f"http://{named}")
        if proxy.scheme in ("http", "https", *_SOCKS) and proxy.hostname and proxy.port != 0:
            if proxy.scheme in _SOCKS:
                _require_socks()
            auth = None
            if proxy.username:
                auth = unquote(proxy.username).encode(), unquote(proxy.password or "").encode()
            host_and_port = proxy.netloc.rpartition("@")[2]
            return httpcore.Proxy(f"{proxy.scheme}://{host_and_port}", auth=auth)
    # The value is left out, since it may hold a password.
    raise ConfigurationError("The proxy variable is not an http, https, socks5 or socks5h URL.")


def _require_socks() -> None:
    if find_spec("socksio") is None:
        raise ConfigurationError(
            'The proxy variable names a SOCKS proxy. For that, run: pip install "typesafe-jev[socks]"'
        )


def _exempts(entry: str, target: SplitResult) -> bool:
    """Return True if an entry of NO_PROXY covers the target.

    An entry is `*`, an IP address, a range of addresses or a domain. A domain may have a port.
    """
    host = target.hostname or ""
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip("[]"), strict=False)
    domain = "." + entry.removeprefix("*.").lstrip(".")
    port = target.port or (443 if target.scheme == "https" else 80)
    with_port = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    return entry == "*" or f".{host}".endswith(domain) or f".{with_port}".endswith(domain)
