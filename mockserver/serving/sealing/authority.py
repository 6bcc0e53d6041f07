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

# A file that one of these names replaces a client's trusted roots. So it must also hold the usual roots, or
# the client could not reach an allowed host.
_REPLACING_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
# A file that one of these names is trusted in addition to the usual roots.
_ADDING_VARIABLES = ("NODE_EXTRA_CA_CERTS", "DENO_CERT")


class Authority:
    def __init__(self, folder: Path) -> None:
        self._authority = trustme.CA(organization_name="jev-mock, for one sealed run", path_length=0)
        self._folder = folder
        self._contexts: dict[str, ssl.SSLContext] = {}
        self._lock = threading.Lock()
        self.variables = {
            name: self._write_trust_file(name) for name in (*_REPLACING_VARIABLES, *_ADDING_VARIABLES)
        }
        self.certificate = folder / "authority.pem"
        self.certificate.write_bytes(self._authority.cert_pem.bytes())
        self.java_trust_store = folder / "trusted.jks"
        trusted_certificates = Path(self.variables["SSL_CERT_FILE"]).read_bytes()
        self.java_trust_store.write_bytes(java.trust_store(trusted_certificates))

    def _write_trust_file(self, variable: str) -> str:
        """Write a file for `variable` to name: this run's certificate, then those already trusted."""
        certificates = self._authority.cert_pem.bytes()
        users_file = os.environ.get(variable, "")
        if os.path.isfile(users_file):
            certificates += Path(users_file).read_bytes()
        elif variable in _REPLACING_VARIABLES:
            certificates += Path(ssl.get_default_verify_paths().cafile or certifi.where()).read_bytes()
        path = self._folder / f"{variable.lower()}.pem"
        path.write_bytes(certificates)
        return str(path)

    def context_for(self, host: str) -> ssl.SSLContext:
        """A server's TLS context, with a certificate for this host."""
        with self._lock:
            if host not in self._contexts:
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                context.set_alpn_protocols(["http/1.1"])
                # `ssl` can load a key only from a file. This key is good for only one host, and its file is
                # deleted as soon as it has been read.
                pem = self._authority.issue_cert(host).private_key_and_cert_chain_pem
                with pem.tempfile(str(self._folder)) as path:
                    context.load_cert_chain(path)
                self._contexts[host] = context
            return self._contexts[host]
