"""Sealing Java, which reads neither the proxy variables nor a PEM file, but takes options from variables."""

import base64
import hashlib
import os
import re
import struct
from pathlib import Path
from urllib.parse import urlsplit

# Java reads these in this order, with its command line before the last. The last value of a property counts.
_ALWAYS_SET = "JAVA_TOOL_OPTIONS"
_OUTRANKING = ("JDK_JAVA_OPTIONS", "_JAVA_OPTIONS")
_PASSWORD = "changeit"
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----([A-Za-z0-9+/=\s]+)-----END CERTIFICATE-----")


def variables(proxy_url: str, trust_store: Path) -> dict[str, str]:
    """In each of Java's variables that is in use, the user's own options and then the seal's."""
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
    names = [_ALWAYS_SET, *(name for name in _OUTRANKING if os.environ.get(name))]
    return {name: " ".join([os.environ.get(name, ""), *options]).strip() for name in names}


def trust_store(pem: bytes) -> bytes:
    """The certificates as a JKS file of version 2, under Java's default password. It holds no secret."""
    certificates = [base64.b64decode(text) for text in _CERTIFICATE.findall(pem)]
    store = struct.pack(">III", 0xFEEDFEED, 2, len(certificates))
    for number, certificate in enumerate(certificates):
        store += struct.pack(">I", 2)  # A trusted certificate, then its alias, date, type and bytes.
        store += _text(str(number)) + struct.pack(">Q", 0) + _text("X.509")
        store += struct.pack(">I", len(certificate)) + certificate
    signed = _PASSWORD.encode("utf-16-be") + b"Mighty Aphrodite" + store  # The format fixes this salt.
    return store + hashlib.sha1(signed, usedforsecurity=False).digest()


def _text(text: str) -> bytes:
    return struct.pack(">H", len(text)) + text.encode()
