"""What no command that gathers files ever sends: well-known files of credentials and state, and private keys.

A file is known by its path, or by text that only such a file holds. Source code that is merely about secrets,
such as `secrets.py`, is ordinary code. Each command names what it held back, and does not count it as judged.
"""

import re
from collections.abc import Iterable
from dataclasses import replace

from ..split.diff import Diff
from ..split.hunks import DiffFile
from ..split.protocol import Skipped

SECRET = "it may hold secrets, and is never sent"

_DATA = r"(?:ya?ml|json|toml|ini|cfg|conf|properties|xml|txt|csv|plist)"
# Each is a regex for the end of a path in lower case, from the start of a file's or a folder's name.
_SECRET_PATHS = (
    # Environment variables.
    r"\.env(?:rc|[._-][^/]*)?|[^/]*\.env|\.flaskenv|\.dev\.vars(?:\.[^/]+)?|\.renviron",
    # Keys, key stores and password databases.
    r"[^/]*\.(?:pem|key|ppk|p8|pk8|p12|pfx|pkcs12|jks|jceks|keystore|keytab|kdbx?|keychain(?:-db)?|ovpn)",
    r"id_(?:rsa|dsa|ecdsa|ed25519)(?:[_-][^/.]*)?|ssh_host_\w+_key|secring\.gpg",
    r"\.(?:ssh|gnupg|password-store|secrets)/.+",
    # Logins for hosts, databases and package registries.
    r"[._]netrc|\.(?:pypirc|npmrc|pgpass|git-credentials|htpasswd|htdigest|dockercfg|dockerconfigjson)",
    r"\.(?:my|mylogin)\.cnf|pgpass\.conf|\.pg_service\.conf|\.authinfo|\.?composer/auth\.json|^auth\.json",
    r"\.docker/config\.json|\.m2/settings(?:-security)?\.xml|\.gradle/gradle\.properties|gh/hosts\.yml",
    r"\.vault[-_](?:token|pass(?:word)?)(?:\.txt)?|\.?sentryclirc|(?:key|keystore|signing)\.properties",
    r"etc/g?shadow|wp-config\.php|\.streamlit/secrets\.toml|kaggle\.json|huggingface/(?:stored_)?tokens?",
    # Clouds and clusters.
    r"\.aws/(?:config|(?:sso|cli)/cache/.+)|\.azure/.+\.(?:json|bin)|\.config/gcloud/.+|\.oci/config",
    r"\.(?:s3cfg|boto|databrickscfg)|rclone\.conf|local\.settings\.json|[^/]*\.publishsettings",
    rf"\.kube/config|(?:[^/]*\.)?kubeconfig(?:\.{_DATA})?|[^/]*accesskeys\.csv",
    r"[^/]*(?:service[-_]?account|firebase-adminsdk|client_secret)[^/]*\.json|token\.(?:json|pickle)",
    # The state of infrastructure tools, which holds every password that they made or were given.
    r"[^/]*\.tfstate(?:\.[^/]+)?|[^/]*\.(?:tfvars(?:\.json)?|tfplan)|\.terraformrc|terraform\.rc|\.pulumi/.+",
    # What was typed into a shell or a database's prompt.
    r"\.(?:bash|zsh|psql|mysql|python|node_repl|rediscli)_history",
    # Data named for what it holds, such as `secrets.prod.yaml`, `db-credentials.json` or `secrets/db`.
    rf"(?:[^/]*[._-])?(?:secrets?|credentials?|passwords)(?:\.[^/]+)?\.{_DATA}",
    rf"\.?(?:secrets|credentials)|[^/]*\.secrets?|(?:secrets|credentials)/[^/.]+(?:\.{_DATA})?",
)
# An editor or a person leaves copies such as `credentials.bak`, which hold the same secrets.
_COPY = r"(?:\.(?:bak|backup|old|orig|save|swp|local)|~)?"
_SECRET_PATH = re.compile(rf"(?:^|/)(?:{'|'.join(_SECRET_PATHS)}){_COPY}\Z")
# These fit a pattern above, and hold no secret: `workflows/scan-secrets.yml`, or `secrets/README`.
_ORDINARY_PATH = re.compile(
    r"(?:^|/)(?:\.github/workflows|locales?|i18n)/[^.]+\.(?:ya?ml|json)\Z"
    r"|(?:\.pub|\.schema\.json|/(?:readme|license|makefile|dockerfile|build|package\.json|cargo\.toml))\Z"
)
_TEMPLATE = re.compile(r"[._-](?:example|sample|template|dist)(?:\.\w+)?\Z")

# A header alone is no key, as code that reads keys names it too. A hunk may show only one end of a key.
_SECRET_TEXT = re.compile(
    r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY.{5,200}?[A-Za-z0-9+/]{40}"
    r"|AGE-SECRET-KEY-1[A-Z0-9]{50}"
    r"|Private-Lines: \d+\s+[A-Za-z0-9+/]{40}"  # PuTTY.
    r"|(?:client-key-data|\.key)\"?: \"?LS0tLS1CRUdJT"  # Kubernetes encodes a key's PEM once more.
    r"|\"terraform_version\": ?\"[\d.]+\",\s*\"serial\"",
    re.DOTALL,
)
# Each of those has one of these words, and looking for them first is many times faster.
_WORDS_IN_SECRETS = ("PRIVATE KEY", "AGE-SECRET", "Private-Lines", "LS0tLS1CRUdJT", "terraform_version")
_END_OF_KEY = re.compile(r"-----END [A-Z0-9 ]{0,20}PRIVATE KEY")
_BASE64_LINE = re.compile(r"[A-Za-z0-9+/]{60}")
# The last full line of a key lies within this many characters of its footer.
_LAST_LINES = 200


def is_secret_file(path: str) -> bool:
    path = path.replace("\\", "/").lower()
    return bool(_SECRET_PATH.search(path)) and not _ORDINARY_PATH.search(path)


def is_template(path: str) -> bool:
    """True for a name such as `.env.example`. Such a file is meant to list names, and not their values."""
    return is_secret_file(path) and bool(_TEMPLATE.search(path.lower()))


def holds_secret(text: str) -> bool:
    """True if the text has a private key, or is Terraform's state."""
    if any(word in text for word in _WORDS_IN_SECRETS) and _SECRET_TEXT.search(text):
        return True
    for footer in _END_OF_KEY.finditer(text):
        if _BASE64_LINE.search(text, max(0, footer.start() - _LAST_LINES), footer.start()):
            return True
    return False


def has_secret_name(entries: Iterable[DiffFile]) -> bool:
    """Both names of a renamed or copied file count, since its lines are the same under either."""
    return any(is_secret_file(file.path) or is_secret_file(file.old_path or "") for file in entries)


def without_secrets(diff: Diff) -> tuple[Diff, list[str]]:
    """The diff with its files of secrets moved to `skipped`, and the paths of those files."""
    held_back: dict[str, Skipped] = {}
    for file in diff.files:
        # Removed and unchanged lines would be sent too, so every line counts.
        text = "\n".join(line.text for line in Diff((file,)).lines)
        if has_secret_name([file]) or holds_secret(text):
            held_back[file.path] = Skipped(file.path, SECRET)
    kept = tuple(file for file in diff.files if file.path not in held_back)
    left_out = (*diff._left_out, *held_back.values())
    return replace(diff, files=kept, _left_out=left_out), list(held_back)
