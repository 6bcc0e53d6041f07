"""The screen for secrets: which files the gates and `jev diff` must never send.

A file is recognised in one of two ways:

- by its path, such as `.env`, `id_rsa` or `terraform.tfstate` (`is_secret_file`);
- by text that only a secret has, such as a private key's PEM block (`holds_secret`).

Source code that is merely about secrets, such as `secrets.py`, is ordinary code and is sent. So is a password
in an ordinary file, because nothing can tell it from other text.

A command that holds a file back names the file, and does not count it as judged.
"""

import re
from collections.abc import Iterable
from dataclasses import replace

from ..split.diff import Diff, left_out_of
from ..split.hunks import DiffFile
from ..split.protocol import Skipped

SECRET = "it may hold secrets, and is never sent"
"""The reason that a report gives for skipping such a file."""

_DATA_EXTENSION = r"(?:ya?ml|json|toml|ini|cfg|conf|properties|xml|txt|csv|plist)"
# Each regex is matched against a path in lower case. It must match whole names at the end of the path, so
# `\.kube/config` matches `home/.kube/config`, and matches neither `my.kube/config` nor `.kube/config.md`.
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
    rf"\.kube/config|(?:[^/]*\.)?kubeconfig(?:\.{_DATA_EXTENSION})?|[^/]*accesskeys\.csv",
    r"[^/]*(?:service[-_]?account|firebase-adminsdk|client_secret)[^/]*\.json|token\.(?:json|pickle)",
    # The state of infrastructure tools, which holds every password that they made or were given.
    r"[^/]*\.tfstate(?:\.[^/]+)?|[^/]*\.(?:tfvars(?:\.json)?|tfplan)|\.terraformrc|terraform\.rc|\.pulumi/.+",
    # What was typed into a shell or a database's prompt.
    r"\.(?:bash|zsh|psql|mysql|python|node_repl|rediscli)_history",
    # Data named for what it holds, such as `secrets.prod.yaml`, `db-credentials.json` or `secrets/db`.
    rf"(?:[^/]*[._-])?(?:secrets?|credentials?|passwords)(?:\.[^/]+)?\.{_DATA_EXTENSION}",
    rf"\.?(?:secrets|credentials)|[^/]*\.secrets?|(?:secrets|credentials)/[^/.]+(?:\.{_DATA_EXTENSION})?",
)
# Editors and people leave backups such as `credentials.bak`, which hold the same secrets.
_BACKUP_SUFFIX = r"(?:\.(?:bak|backup|old|orig|save|swp|local)|~)?"
_SECRET_PATH = re.compile(rf"(?:^|/)(?:{'|'.join(_SECRET_PATHS)}){_BACKUP_SUFFIX}\Z")
# Some paths match a pattern above but hold no secret. Examples are `.github/workflows/scan-secrets.yml`,
# the translations in `locales/en/passwords.json`, the public key `.ssh/work.pub`, and `secrets/README`.
_ORDINARY_PATH = re.compile(
    r"(?:^|/)(?:\.github/workflows|locales?|i18n)/[^.]+\.(?:ya?ml|json)\Z"
    r"|(?:\.pub|\.schema\.json|/(?:readme|license|makefile|dockerfile|build|package\.json|cargo\.toml))\Z"
)
_TEMPLATE = re.compile(r"[._-](?:example|sample|template|dist)(?:\.\w+)?\Z")

_SECRET_TEXT = re.compile(
    # A PEM header counts only if base64 follows it, because code that reads keys contains the header too.
    r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY.{5,200}?[A-Za-z0-9+/]{40}"
    # A key of the encryption tool age.
    r"|AGE-SECRET-KEY-1[A-Z0-9]{50}"
    # A key in PuTTY's format.
    r"|Private-Lines: \d+\s+[A-Za-z0-9+/]{40}"
    # Kubernetes stores a whole PEM file as base64, in which "-----BEGIN" starts with "LS0tLS1CRUdJT".
    r"|(?:client-key-data|\.key)\"?: \"?LS0tLS1CRUdJT"
    # The start of Terraform's state.
    r"|\"terraform_version\": ?\"[\d.]+\",\s*\"serial\"",
    re.DOTALL,
)
# Every match of `_SECRET_TEXT` contains one of these words. Looking for them first is many times faster.
_WORDS_IN_SECRETS = ("PRIVATE KEY", "AGE-SECRET", "Private-Lines", "LS0tLS1CRUdJT", "terraform_version")

# A hunk of a diff may show only the end of a key. That is a PEM footer with a line of base64 just before it.
_END_OF_KEY = re.compile(r"-----END [A-Z0-9 ]{0,20}PRIVATE KEY")
_BASE64_LINE = re.compile(r"[A-Za-z0-9+/]{60}")
_CHARACTERS_BEFORE_FOOTER = 200

# One line that may be from a key: it is nothing but base64, or it has a key's header.
_LINE_OF_A_KEY = re.compile(r"\A[A-Za-z0-9+/]{16,}={0,2}\Z|PRIVATE KEY-----|AGE-SECRET-KEY")
# A run of these characters inside a line is either base64 or a long name, such as that of a test.
# About 40% of base64 is lower-case letters, and about 80% of a name is.
_LONG_RUN = re.compile(r"[A-Za-z0-9+/]{40,}")
_LOWER_CASE_SHARE_OF_A_NAME = 0.7


def is_secret_file(path: str) -> bool:
    """True if the path is that of a well-known file of secrets. The file itself is not read."""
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
        search_from = max(0, footer.start() - _CHARACTERS_BEFORE_FOOTER)
        if _BASE64_LINE.search(text, search_from, footer.start()):
            return True
    return False


def has_secret_name(entries: Iterable[DiffFile]) -> bool:
    """True if any of these entries of a diff is for a file of secrets."""
    for file in entries:
        if is_secret_file(file.path):
            return True
        # A file that was renamed or copied still holds the lines that it had under its old name.
        if file.old_path is not None and is_secret_file(file.old_path):
            return True
    return False


def without_keys_in_headings(diff: Diff) -> Diff:
    """Return the diff without any hunk's heading that may be a line of a private key.

    Git ends a hunk's `@@` line with a heading, which is meant to name the enclosing function. It is simply
    the last line above the hunk that starts with a letter, so it can be a line of a key that lies far above.
    One line cannot be told from other base64, so the heading is dropped and the file is still judged.
    """
    if not any(map(_has_key_in_heading, diff.files)):
        return diff
    files = []
    for file in diff.files:
        hunks = []
        for hunk in file.hunks:
            heading = "" if _may_be_from_a_key(hunk.heading) else hunk.heading
            hunks.append(replace(hunk, heading=heading))
        files.append(replace(file, hunks=tuple(hunks)))
    return replace(diff, files=tuple(files))


def _has_key_in_heading(file: DiffFile) -> bool:
    return any(_may_be_from_a_key(hunk.heading) for hunk in file.hunks)


def _may_be_from_a_key(line: str) -> bool:
    if _LINE_OF_A_KEY.search(line):
        return True
    for run in _LONG_RUN.findall(line):
        lower_case_letters = sum(map(str.islower, run))
        if lower_case_letters / len(run) < _LOWER_CASE_SHARE_OF_A_NAME:
            return True
    return False


def without_secrets(diff: Diff) -> tuple[Diff, list[str]]:
    """Return the diff with its files of secrets moved to `skipped`, and the paths of those files."""
    diff = without_keys_in_headings(diff)
    held_back: dict[str, Skipped] = {}
    for file in diff.files:
        # Removed and unchanged lines would be sent too, so every line counts.
        text = "\n".join(line.text for line in Diff((file,)).lines)
        if has_secret_name([file]) or holds_secret(text):
            held_back[file.path] = Skipped(file.path, SECRET)
    kept = tuple(file for file in diff.files if file.path not in held_back)
    left_out = (*left_out_of(diff), *held_back.values())
    return replace(diff, files=kept, _left_out=left_out), list(held_back)
