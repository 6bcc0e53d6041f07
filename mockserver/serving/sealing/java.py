"""Sealing Java programs.

Java reads neither the proxy variables nor a file of PEM certificates. But it does take command-line options
from some variables, and those options can name a proxy, and a trust store in Java's own format.
"""

import base64
import hashlib
import os
import re
import struct
from pathlib import Path
from urllib.parse import urlsplit

# Java reads JAVA_TOOL_OPTIONS, JDK_JAVA_OPTIONS, its command line and _JAVA_OPTIONS, in that order, and the
# last value of a property wins. So if the user has set a later variable, the seal's options go there too.
_ALWAYS_SET = "JAVA_TOOL_OPTIONS"
_OVERRIDING = ("JDK_JAVA_OPTIONS", "_JAVA_OPTIONS")
_PASSWORD = "changeit"
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----([A-Za-z0-9+/=\s]+)-----END CERTIFICATE-----")


def variables(proxy_url: str, trust_store: Path) -> dict[str, str]:
    """The new values of Java's variables. Each has the user's own options, and then the seal's."""
    proxy = urlsplit(proxy_url)
    options = []
    for scheme in ("http", "https"):
        options += [f"-D{scheme}.proxyHost={proxy.hostname}", f"-D{scheme}.proxyPort={proxy.port}"]
    options += [
        "-Dhttp.nonProxyHosts=localhost|127.*|[::1]",
        f'-Djavax.net.ssl.trustStore="{trust_store}"',
        # The user's values for these describe the user's own store, and would not open this one.
        "-Djavax.net.ssl.trustStoreType=JKS",
        "-Djavax.net.ssl.trustStoreProvider=SUN",
        f"-Djavax.net.ssl.trustStorePassword={_PASSWORD}",
    ]
    # Java prints a line for each variable that it finds, so no more are set than needed.
    names = [_ALWAYS_SET]
    names += [name for name in _OVERRIDING if os.environ.get(name)]
    return {name: " ".join([os.environ.get(name, ""), *options]).strip() for name in names}


def trust_store(pem: bytes) -> bytes:
    """The certificates as a JKS file of version 2, under Java's default password. It holds no secret."""
    certificates = [base64.b64decode(text) for text in _CERTIFICATE.findall(pem)]
    store = struct.pack(">III", 0xFEEDFEED, 2, len(certificates))  # The magic number, version and count.
    for number, certificate in enumerate(certificates):
        store += struct.pack(">I", 2)  # This tag marks a trusted certificate.
        store += _with_length(str(number))  # Its alias.
        store += struct.pack(">Q", 0)  # Its date.
        store += _with_length("X.509")
        store += struct.pack(">I", len(certificate)) + certificate
    signed = _PASSWORD.encode("utf-16-be") + b"Mighty Aphrodite" + store  # The format fixes this salt.
    return store + hashlib.sha1(signed, usedforsecurity=False).digest()


def _with_length(text: str) -> bytes:
    return struct.pack(">H", len(text)) + text.encode()
