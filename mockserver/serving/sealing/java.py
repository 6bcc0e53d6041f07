"""Sealing Java, which reads neither the proxy variables nor a PEM file, but takes options from a variable."""

import base64
import hashlib
import os
import re
import struct
from pathlib import Path
from urllib.parse import urlsplit

OPTIONS = "JAVA_TOOL_OPTIONS"
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----([A-Za-z0-9+/=\s]+)-----END CERTIFICATE-----")


def options(proxy_url: str, trust_store: Path) -> str:
    """The user's own options, then those that outrank them."""
    proxy = urlsplit(proxy_url)
    words = [os.environ.get(OPTIONS, "")]
    for scheme in ("http", "https"):
        words += [f"-D{scheme}.proxyHost={proxy.hostname}", f"-D{scheme}.proxyPort={proxy.port}"]
    words.append("-Dhttp.nonProxyHosts=localhost|127.*|[::1]")
    words.append(f'-Djavax.net.ssl.trustStore="{trust_store}"')
    return " ".join(words).strip()


def trust_store(pem: bytes) -> bytes:
    """The certificates as a JKS file of version 2, under Java's default password. It holds no secret."""
    certificates = [base64.b64decode(text) for text in _CERTIFICATE.findall(pem)]
    store = struct.pack(">III", 0xFEEDFEED, 2, len(certificates))
    for number, certificate in enumerate(certificates):
        store += struct.pack(">I", 2)  # A trusted certificate, then its alias, date, type and bytes.
        store += _text(str(number)) + struct.pack(">Q", 0) + _text("X.509")
        store += struct.pack(">I", len(certificate)) + certificate
    signed = "changeit".encode("utf-16-be") + b"Mighty Aphrodite" + store  # The format fixes this salt.
    return store + hashlib.sha1(signed, usedforsecurity=False).digest()


def _text(text: str) -> bytes:
    return struct.pack(">H", len(text)) + text.encode()
