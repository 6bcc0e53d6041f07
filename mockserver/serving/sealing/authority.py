"""A certificate authority for one run.

Its key exists only in this process's memory. Clients trust it through variables that name files in a private
folder, which hold no key and are removed with the run. No system store is touched.
"""

import os
import ssl
import threading
from pathlib import Path

import certifi

from ...errors import MockError
from . import java

try:
    import trustme
except ImportError as error:
    raise MockError(
        f"A sealed run needs {error.name}. Install the server extra: pip install 'typesafe-jev[server]'"
    ) from None

# These replace a client's trusted roots, so each file must also hold the roots that allowed hosts need.
_REPLACING = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_ADDING = ("NODE_EXTRA_CA_CERTS", "DENO_CERT")


class Authority:
    def __init__(self, folder: Path) -> None:
        self._authority = trustme.CA(organization_name="jev-mock, for one sealed run", path_length=0)
        self._folder = folder
        self._contexts: dict[str, ssl.SSLContext] = {}
        self._lock = threading.Lock()
        self.variables = {name: self._trust_file(name) for name in (*_REPLACING, *_ADDING)}
        self.certificate = folder / "authority.pem"
        self.certificate.write_bytes(self._authority.cert_pem.bytes())
        self.java_trust_store = folder / "trusted.jks"
        self.java_trust_store.write_bytes(
            java.trust_store(Path(self.variables["SSL_CERT_FILE"]).read_bytes())
        )

    def _trust_file(self, variable: str) -> str:
        """Write a file for `variable` to name: this run's certificate, then those already trusted."""
        certificates = self._authority.cert_pem.bytes()
        users_file = os.environ.get(variable, "")
        if os.path.isfile(users_file):
            certificates += Path(users_file).read_bytes()
        elif variable in _REPLACING:
            certificates += Path(ssl.get_default_verify_paths().cafile or certifi.where()).read_bytes()
        path = self._folder / f"{variable.lower()}.pem"
        path.write_bytes(certificates)
        return str(path)

    def context_for(self, host: str) -> ssl.SSLContext:
        with self._lock:
            if host not in self._contexts:
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                context.set_alpn_protocols(["http/1.1"])
                # `ssl` loads a key only from a file. This one is good for one host, and is gone at once.
                pem = self._authority.issue_cert(host).private_key_and_cert_chain_pem
                with pem.tempfile(str(self._folder)) as path:
                    context.load_cert_chain(path)
                self._contexts[host] = context
            return self._contexts[host]
