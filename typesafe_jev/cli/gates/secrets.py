"""What no gate ever sends: files of secrets, and private keys."""

import re
from pathlib import PurePosixPath

SECRET = "it may hold secrets, and is never sent"

_SECRET_FILE = re.compile(
    r"^\.env(?:rc|[.-].*)?$|\.(?:env|pem|key|ppk|p8|p12|pfx|jks|keystore)$"
    r"|^id_(?:rsa|dsa|ecdsa|ed25519)(?:_sk)?$|^\.(?:netrc|pypirc|npmrc|pgpass|git-credentials)$"
)
# The header alone is no key: code that reads keys names it too.
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY.{5,200}?[A-Za-z0-9+/]{40}", re.DOTALL)


def is_secret_file(path: str) -> bool:
    return bool(_SECRET_FILE.search(PurePosixPath(path).name.lower()))


def holds_private_key(text: str) -> bool:
    return bool(_PRIVATE_KEY.search(text))
