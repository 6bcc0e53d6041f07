"""Which paths and texts the screen takes for secrets. `rules/test_secrets.py` shows that commands obey it."""

import base64
import random

import pytest

from tests.support import new_file
from typesafe_jev import Diff
from typesafe_jev.gates.secrets import (
    has_secret_name,
    holds_secret,
    is_secret_file,
    is_template,
    without_secrets,
)

SECRET_PATHS = {
    "environment": """
        .env .envrc .env.production .env-local prod.env .flaskenv .dev.vars .dev.vars.staging .Renviron
    """,
    "keys": """
        server.pem server.KEY a.ppk a.p8 a.pk8 a.p12 a.pfx a.pkcs12 a.jks a.jceks a.keystore a.keytab a.kdb
        a.kdbx login.keychain login.keychain-db office.ovpn id_rsa id_dsa id_ecdsa id_ed25519_deploy
        ssh_host_rsa_key secring.gpg .ssh/work .gnupg/private-keys/a .password-store/mail.gpg .secrets/db.md
    """,
    "logins": """
        .netrc _netrc .pypirc .npmrc .pgpass .git-credentials .htpasswd .htdigest .dockercfg .dockerconfigjson
        .my.cnf .mylogin.cnf pgpass.conf .pg_service.conf .authinfo .composer/auth.json composer/auth.json
        .docker/config.json .m2/settings.xml .m2/settings-security.xml .gradle/gradle.properties gh/hosts.yml
        .vault-token .vault_pass.txt .vault-password .sentryclirc key.properties keystore.properties
        signing.properties etc/shadow etc/gshadow wp-config.php .streamlit/secrets.toml kaggle.json
        huggingface/token huggingface/stored_tokens
    """,
    "clouds": """
        .aws/config .aws/credentials .aws/sso/cache/a.json .aws/cli/cache/a.json .azure/tokens.json
        .azure/cache.bin .config/gcloud/access.db .oci/config .s3cfg .boto .databrickscfg rclone.conf
        local.settings.json site.publishsettings .kube/config kubeconfig staging.kubeconfig kubeconfig.yaml
        ci_accessKeys.csv my-service-account.json app-firebase-adminsdk-1.json client_secret_12.json
        token.json token.pickle
    """,
    "state": """
        terraform.tfstate terraform.tfstate.1700000000 prod.tfvars prod.tfvars.json out.tfplan .terraformrc
        terraform.rc .pulumi/stacks/dev.json
    """,
    "history": """
        .bash_history .zsh_history .psql_history .mysql_history .python_history .node_repl_history
        .rediscli_history
    """,
    "named for what they hold": """
        secret.yml secrets.prod.yaml db-credentials.json credential.toml passwords.csv app_secrets.ini
        secrets.cfg secrets.conf secrets.properties secrets.xml secrets.txt secrets.plist secrets .credentials
        db.secret db.secrets secrets/db credentials/db.yaml
    """,
    "backups": ".netrc.bak .netrc.backup .netrc.old .netrc.orig .netrc.save .netrc.swp .netrc.local .netrc~",
}
ORDINARY_PATHS = """
    secrets.py app/credentials.go src/secrets/store.ts docs/secrets.md secretary.json topsecrets.json env.py
    environment.yml keys.rs monkey main.tf .kube/config.md my.kube/config src/auth.json .env.d/load.sh
    id_rsa.pub .ssh/work.pub secrets.schema.json secrets/README secrets/LICENSE secrets/Makefile
    secrets/Dockerfile secrets/BUILD secrets/package.json secrets/Cargo.toml
    .github/workflows/scan-secrets.yml
    locales/en/passwords.json app/locale/passwords.yaml i18n/secrets.json
""".split()  # noqa: SIM905

HEADER = "-----BEGIN RSA PRIVATE KEY-----\n"
FOOTER = "-----END RSA PRIVATE KEY-----\n"
FULL_LINE = "Qk" * 32 + "\n"
KEY = HEADER + FULL_LINE * 5 + FOOTER
KEY_IN_BASE64 = base64.b64encode(KEY.encode()).decode()


@pytest.mark.parametrize("kind", SECRET_PATHS)
@pytest.mark.parametrize("folder", ["", "home/user/"])
def test_a_well_known_file_is_secret_in_any_folder(kind, folder):
    paths = [folder + name for name in SECRET_PATHS[kind].split()]
    assert [path for path in paths if not is_secret_file(path)] == []


def test_a_file_that_only_resembles_one_is_ordinary():
    assert [path for path in ORDINARY_PATHS if is_secret_file(path)] == []


def test_auth_json_is_a_login_only_at_the_root():
    assert is_secret_file("auth.json")
    assert not is_secret_file("schemas/auth.json")


def test_a_windows_path_is_screened_too():
    assert is_secret_file("Users\\Ada\\.kube\\config")


def test_a_template_is_a_file_of_secrets_that_is_named_as_an_example():
    templates = [".env.example", ".env.SAMPLE", ".env-template", ".env.dist", "secrets.example.yaml"]
    assert [path for path in templates if not is_template(path)] == []
    others = [".env", ".env.production", "config.example.yaml", "app.example/.env"]
    assert [path for path in others if is_template(path)] == []


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(f'KEY = """{KEY}"""', id="whole key"),
        pytest.param(HEADER + FULL_LINE, id="start of a key"),
        pytest.param(FULL_LINE + FOOTER, id="end of a key"),
        pytest.param("x = 1\n" * 99 + FULL_LINE + "Qk==\n" + FOOTER, id="end of a key, far down"),
        pytest.param("Qk" * 30 + "\n" + FOOTER, id="end of a key with lines of 60"),
        pytest.param(FOOTER + "x = 1\n" * 99 + FULL_LINE + FOOTER, id="second footer"),
        pytest.param(f"    {FULL_LINE}    {'Q' * 56}\n    {FOOTER}", id="indented end"),
        pytest.param((HEADER + FULL_LINE).replace("\n", "\\n"), id="in JSON"),
        pytest.param(f"{HEADER}Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC\n\n{FULL_LINE}", id="encrypted"),
        pytest.param("AGE-SECRET-KEY-1" + "Q7" * 29, id="age"),
        pytest.param(f"Private-Lines: 14\n{FULL_LINE}", id="PuTTY"),
        pytest.param(f"client-key-data: {KEY_IN_BASE64}", id="kubeconfig"),
        pytest.param(f'"tls.key": "{KEY_IN_BASE64}"', id="Kubernetes secret"),
        pytest.param('{\n "terraform_version": "1.9.0",\n "serial": 3\n}', id="Terraform state"),
    ],
)
def test_text_that_holds_a_secret(text):
    assert holds_secret(text)


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("", id="nothing"),
        pytest.param(f"if text.startswith({HEADER!r}) and text.endswith({FOOTER!r}):", id="code about keys"),
        pytest.param(KEY.replace("RSA PRIVATE KEY", "CERTIFICATE"), id="certificate"),
        pytest.param(KEY.replace("PRIVATE", "PUBLIC"), id="public key"),
        pytest.param(FULL_LINE + "x = 1\n" * 40 + FOOTER, id="base64 far above a footer"),
        pytest.param(FOOTER + FULL_LINE, id="base64 below a footer"),
        pytest.param(f"certificate-authority-data: {KEY_IN_BASE64}", id="Kubernetes certificate"),
        pytest.param("prefix = 'AGE-SECRET-KEY-1'", id="code about age"),
        pytest.param('{"terraform_version": "1.9.0", "providers": {}}', id="Terraform's version"),
    ],
)
def test_text_that_only_resembles_a_secret(text):
    assert not holds_secret(text)


def renamed(old, new):
    return f"diff --git a/{old} b/{new}\nsimilarity index 100%\nrename from {old}\nrename to {new}\n"


def test_either_name_of_a_renamed_file_counts():
    def is_secret(patch):
        return has_secret_name(Diff.parse(new_file("a.py", ["x = 1"]) + patch).files)

    assert is_secret(renamed(".env", "setup.sh"))
    assert is_secret(renamed("setup.sh", ".env"))
    assert not is_secret(renamed("setup.sh", "install.sh"))
    assert not is_secret("")


def test_a_diff_loses_its_secrets_and_names_them_beside_what_was_excluded():
    patch = new_file("a.py", ["x = 1"]) + new_file(".env", ["A=1"]) + new_file("vendor.py", ["y = 1"])
    patch += new_file("signer.py", KEY.splitlines()) + new_file("b.py", ["z = 1"])
    diff, held_back = without_secrets(Diff.parse(patch).exclude("vendor.py"))
    assert held_back == [".env", "signer.py"]
    assert [file.path for file in diff.files] == ["a.py", "b.py"]
    reasons = {skipped.path: skipped.reason for skipped in diff.skipped}
    assert set(reasons) == {"vendor.py", ".env", "signer.py"}
    assert reasons[".env"] == reasons["signer.py"] == "it may hold secrets, and is never sent"


def test_a_key_that_a_diff_removes_is_held_back_too():
    removed = "".join(f"-{line}\n" for line in KEY.splitlines())
    diff, held_back = without_secrets(
        Diff.parse(f"--- a/b.py\n+++ b/b.py\n@@ -1,7 +1 @@\n{removed}+load()\n")
    )
    assert (diff.files, held_back) == ((), ["b.py"])


@pytest.mark.parametrize(
    "heading",
    [
        "func TestAnExpiredTokenIsRefusedEvenWhenTheClockRunsBackwards(t *testing.T) {",
        "public void parsesADocumentInUtf16WithoutAByteOrderMark() {",
    ],
)
def test_a_long_name_in_a_hunks_heading_is_kept(heading):
    patch = f"--- a/b.py\n+++ b/b.py\n@@ -20 +20 @@ {heading}\n-x = 1\n+x = 2\n"
    assert without_secrets(Diff.parse(patch))[0].text == patch


def test_no_line_of_a_random_key_is_taken_for_a_name():
    generator = random.Random(0)
    for _ in range(500):
        line = base64.b64encode(generator.randbytes(48)).decode()
        patch = f'--- a/b.py\n+++ b/b.py\n@@ -20 +20 @@ KEY = "{line}"\n-x = 1\n+x = 2\n'
        assert line not in without_secrets(Diff.parse(patch))[0].text


@pytest.mark.parametrize(
    "lines",
    [
        pytest.param(["Private-Lines: 14", FULL_LINE.strip()], id="PuTTY"),
        pytest.param(["{", ' "terraform_version": "1.9.0",', ' "serial": 3', "}"], id="Terraform state"),
    ],
)
def test_a_secret_is_found_across_the_lines_of_a_diff(lines):
    assert without_secrets(Diff.parse(new_file("notes.md", lines)))[1] == ["notes.md"]


def test_short_lines_of_a_diff_are_not_run_together_into_a_key():
    lines = ["Q" * 30, "Q" * 30, "Q" * 30, FOOTER.strip()]
    assert without_secrets(Diff.parse(new_file("a.txt", lines)))[1] == []


@pytest.mark.parametrize(
    "heading",
    [
        FULL_LINE.strip(),
        "Qk+/" * 5 + "Qk==",
        "Qk+/" * 5 + "Qk==\r",
        f'KEY = "{"Qk" * 30}',
        'KEY = "-----BEGIN PRIVATE KEY-----\\nMC4CAQAwBQYDK2Vw',
        'identity_of_the_backup_server = "AGE-SECRET-KEY-1Q7Q7Q7Q7',
    ],
)
def test_a_hunks_heading_is_dropped_only_if_it_may_be_a_line_of_a_key(heading):
    def patch(first_heading):
        text = f"--- a/b.py\n+++ b/b.py\n@@ -20 +20 @@{first_heading}\n-x = 1\n+x = 2\n"
        text += "@@ -40 +40 @@ def loadTheSigningKeyFromDisk(path):\n-y = 1\n+y = 2\n"
        return text + "--- a/c.py\n+++ b/c.py\n@@ -9 +9 @@ class Signer:\n-z = 1\n+z = 2\n"

    diff, held_back = without_secrets(Diff.parse(patch(f" {heading}")))
    assert (diff.text, held_back) == (patch(""), [])
