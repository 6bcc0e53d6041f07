"""No command sends a file of secrets, and none passes a change from which it held one back."""

import json
from pathlib import Path

import pytest

from tests.support import new_file

PASSWORD = "correct-horse-battery"
BODY = f"{'Qk' * 32}\n" * 30
KEY = f"-----BEGIN EC PRIVATE KEY-----\n{BODY}-----END EC PRIVATE KEY-----\n"
RULE = "[rules.any]\nask = 'Is it wrong?'\n"
COMMANDS = {"check": ["check"], "slopcheck": ["slopcheck"], "diff": ["diff", "--noul", "Is it wrong?"]}
SECRET_FILES = """
    .env deploy/.env.production prod.env .envrc .dev.vars home/.aws/credentials .aws/credentials.bak
    .kube/config staging.kubeconfig .docker/config.json .ssh/work id_ed25519_deploy tls/server.KEY store.jks
    infra/terraform.tfstate terraform.tfstate.backup prod.auto.tfvars secrets.yaml config/secrets.prod.yml
    db-credentials.json secrets/db_password .streamlit/secrets.toml client_secret_12.json auth.json _netrc
    .m2/settings.xml .vault-token wp-config.php .bash_history local.settings.json .cargo/credentials.toml
""".split()  # noqa: SIM905
ORDINARY_FILES = """
    secrets.py app/credentials.go src/secrets/store.ts docs/secrets.md env.py environment.yml keys.rs main.tf
    id_rsa.pub .github/workflows/scan-secrets.yml locales/en/auth.json secretary.json secrets/Makefile
""".split()  # noqa: SIM905


@pytest.fixture(autouse=True)
def _start(repository, sees):
    repository.commit({"jev.toml": RULE, "a.py": ""})
    sees()


@pytest.fixture
def sent(jev_mock):
    return lambda: json.dumps([[request.state, request.questions] for request in jev_mock.requests])


@pytest.mark.parametrize("command", COMMANDS)
def test_well_known_files_stay_and_ordinary_source_goes(jev, sent, command):
    patch = "".join(new_file(name, [f"value = '{PASSWORD}'"]) for name in SECRET_FILES)
    patch += "".join(new_file(name, ["value = 1"]) for name in ORDINARY_FILES)
    done = jev(*COMMANDS[command], "--json", patch=patch)
    assert (done.code, PASSWORD in sent()) == (3, False)
    named = {file.get("path") for file in done.json["skipped"] + done.json["unjudged"]}
    assert set(SECRET_FILES) <= named
    if command != "slopcheck":  # It has no rule for prose.
        assert named == set(SECRET_FILES)
        assert [name for name in ORDINARY_FILES if name not in sent()] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_excluding_a_file_of_secrets_lets_the_rest_pass(jev, command):
    patch = new_file("a.py", ["x = 1"]) + new_file(".env", [f"A={PASSWORD}"])
    assert jev(*COMMANDS[command], patch=patch).code == 3
    assert jev(*COMMANDS[command], "--exclude", ".env", patch=patch).code == 0


@pytest.mark.parametrize("command", COMMANDS)
def test_a_deleted_or_renamed_file_and_a_removed_key_stay_too(jev, repository, sent, command):
    lines = "".join(f"NAME_{number}={PASSWORD}\n" for number in range(9))
    repository.commit({".env": lines, "secrets.toml": f"a = '{PASSWORD}'\n", "b.py": f'KEY = """{KEY}"""\n'})
    repository.git("mv", ".env", "setup.sh")
    repository.git("rm", "-q", "secrets.toml")
    repository.write({"setup.sh": f"{lines}run\n", "b.py": "KEY = load()\n", "a.py": "run(NAME_1)\n"})
    assert jev(*COMMANDS[command]).code == 3
    assert ("run(NAME_1)" in sent(), PASSWORD in sent(), "QkQk" in sent()) == (True, False, False)


def test_the_end_of_a_key_is_not_sent_as_context(jev, repository, sent):
    repository.commit({"b.py": f'KEY = """\n{KEY}"""\n'})
    repository.write({"b.py": f'KEY = """\n{KEY}"""\nx = 1\n'})
    assert (jev(*COMMANDS["diff"]).code, "QkQk" in sent()) == (3, False)


def test_past_commits_are_screened(check, repository, sent):
    repository.commit({"terraform.tfstate": PASSWORD, "a.py": "x = 1\n"})
    assert (check("--history", 1).code, "x = 1" in sent(), PASSWORD in sent()) == (3, True, False)


@pytest.mark.parametrize("name", [".env", "signer.py", "link.py"])
def test_review_leaves_out_the_unit_that_lists_a_secret(jev, repository, sent, name):
    unit = "[[unit]]\nname = '{0}'\nimplementation = ['{0}']\ntests = ['t.py']\nbehaviours = ['It adds']\n"
    files = {".env": PASSWORD, "signer.py": KEY, "a.py": "add()", "t.py": "check()", "spec.md": "It adds."}
    repository.write(
        files | {"jev-review.toml": f"spec = 'spec.md'\n{unit.format(name)}{unit.format('a.py')}"}
    )
    if name == "link.py":
        try:
            Path(name).symlink_to(".env")
        except OSError:
            pytest.skip("this user cannot make links")
    done = jev("review")
    assert (done.code, f"out of the unit: {name}" in done.out) == (3, True)
    assert ("add()" in sent(), PASSWORD in sent(), "QkQk" in sent()) == (True, False, False)


@pytest.mark.parametrize("fields", [{"file": "infra/prod.tfvars"}, {"failure_scenario": KEY}, {"claim": KEY}])
def test_triage_escalates_a_finding_that_quotes_a_secret(jev, repository, jev_mock, fields):
    finding = {"claim": "It leaks.", "hunk": f"+{PASSWORD}", "file": "a.py", "line": 1} | fields
    repository.write({"findings.json": json.dumps([finding])})
    assert (jev("triage", "findings.json").code, jev_mock.request_count) == (3, 0)


def test_the_json_of_a_diff_is_not_complete_when_a_file_was_held_back(jev):
    Path("change.diff").write_text(new_file("a.py", ["x = 1"]) + new_file(".env", [PASSWORD]), "utf-8")
    held_back = jev(*COMMANDS["diff"], "change.diff", "--json")
    assert (held_back.code, held_back.json["complete"], held_back.json["mock"]) == (3, False, True)
    excluded = jev(*COMMANDS["diff"], "change.diff", "--json", "--exclude", ".env")
    assert (excluded.code, excluded.json["complete"]) == (0, True)


@pytest.mark.parametrize("source", ["working tree", "patch"])
@pytest.mark.parametrize("command", COMMANDS)
def test_a_key_is_not_sent_in_the_header_of_a_hunk_far_below_it(jev, repository, sent, command, source):
    """Git ends a hunk's header with the last line above the hunk that starts with a letter."""
    code = f'def sign():\n    key = """\n{KEY}"""\n' + "".join(f"    step_{n} = 1\n" for n in range(20))
    repository.commit({"b.py": code})
    repository.write({"b.py": code.replace("step_15 = 1", "step_15 = load()"), "a.py": "run()\n"})
    patch = repository.git("diff") + "\n"
    assert "@@ QkQk" in patch
    if source == "patch":
        repository.git("checkout", "-q", ".")
    jev(*COMMANDS[command], patch=patch if source == "patch" else None)
    assert ("run()" in sent(), "QkQk" in sent()) == (True, False)
