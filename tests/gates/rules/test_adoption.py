"""The hook, and what the docs give a team to copy."""

import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

from tests.support import ROOT
from typesafe_jev.gates.rules.patterns import PATTERNS, SlopcheckSettings

SWALLOWS = "try:\n    load()\nexcept OSError:\n    pass\n"
(HOOK,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text("utf-8"))


def page(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def snippets(name, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page(name), re.M | re.S)


def test_the_hook_judges_what_is_staged_with_the_docs_settings(slopcheck, repository, sees):
    sees("swallowed_error:line")
    listed, _ = yaml.safe_load(snippets("pull-requests.md", "yaml")[0])["repos"][0]["hooks"]
    command = shlex.split(HOOK["entry"])
    assert (listed["id"], command[:2]) == (HOOK["id"], ["jev", "slopcheck"])
    repository.commit({"pyproject.toml": snippets("pull-requests.md", "toml")[0], "a.py": ""})
    repository.write({"a.py": SWALLOWS, "uv.lock": "x\n"})
    codes = []
    for name in ("uv.lock", "a.py"):
        repository.git("add", name)
        codes.append(slopcheck(*command[2:], *listed["args"]).code)
    assert codes == [0, 1]


def test_the_hook_installs_the_versions_that_the_extra_does():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]
    assert HOOK["additional_dependencies"] == extras["gates"]


@pytest.mark.skipif(sys.platform == "win32", reason="the workflow's step is for bash")
def test_the_workflow_annotates_a_pull_request(slopcheck, repository, sees, jev_mock, tmp_path_factory):
    sees("swallowed_error:line")
    steps = yaml.safe_load(snippets("pull-requests.md", "yaml")[1])["jobs"]["slopcheck"]["steps"]
    (script,) = [step["run"] for step in steps if step.get("name") == "Judge the change"]
    repository.git("update-ref", "refs/remotes/origin/main", repository.commit({"a.py": ""}))
    repository.commit({"a.py": SWALLOWS})
    title = '--help "$(exit 9)"'
    given = {"BASE": "main", "TITLE": title, "RUNNER_TEMP": str(tmp_path_factory.mktemp("runner"))}
    done = subprocess.run(
        ["bash", "-ec", f'jev() {{ {shlex.quote(sys.executable)} -m typesafe_jev "$@"; }}\n{script}'],
        env=os.environ | given | {"PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout.partition(",title")[0]) == (1, "::error file=a.py,line=3")
    assert jev_mock.requests[0].state["goal"] == title


@pytest.mark.skipif(sys.platform == "win32", reason="the job's script is for bash")
def test_the_gitlab_job_judges_the_merge_request(slopcheck, repository, sees):
    sees("swallowed_error:line")
    job = yaml.safe_load(snippets("pull-requests.md", "yaml")[2])["slopcheck"]
    given = {
        "CI_MERGE_REQUEST_DIFF_BASE_SHA": repository.commit({"a.py": ""}),
        "CI_MERGE_REQUEST_TITLE": "Load",
    }
    repository.commit({"a.py": SWALLOWS})
    printed = subprocess.check_output(
        ["bash", "-ec", f'jev() {{ printf "%s\\n" "$@"; }}\n{job["script"][0]}'],
        env=os.environ | given,
        text=True,
    )
    assert slopcheck(*printed.splitlines()[1:]).code == 1
    assert "swallowed_error" in Path(job["artifacts"]["reports"]["codequality"]).read_text("utf-8")


def test_the_docs_baseline_waives_the_samples_finding(slopcheck, sees):
    sees("swallowed_error:line")
    Path("jev.toml").write_text(snippets("gates.md", "toml")[0])
    Path("jev-baseline.json").write_text(snippets("gates.md", "json")[0])
    done = slopcheck(ROOT / "examples" / "slopcheck" / "sample.diff", "--json")
    assert (done.code, done.json["waivers"]["in_baseline"], Path(".jev-cache.sqlite").exists()) == (
        0,
        1,
        True,
    )


def test_the_docs_list_every_pattern_and_setting():
    settings, _, patterns = page("cookbook/slopcheck.md").partition("| Blocking |")
    blocking, _, polish = patterns.partition("| Polish |")
    assert all(f"`{name}`" in (blocking if one.blocking else polish) for name, one in PATTERNS.items())
    assert all(f"| `{name}` |" in settings for name in SlopcheckSettings.model_fields)


def test_the_docs_own_rule_runs_as_a_hook(jev, repository, sees):
    sees("pii_in_logs")
    _, listed = yaml.safe_load(snippets("pull-requests.md", "yaml")[0])["repos"][0]["hooks"]
    repository.commit({"pyproject.toml": snippets("pull-requests.md", "toml")[0]})
    repository.write({"a.rb": "logger.info(user.email)\n"})
    repository.git("add", "a.rb")
    assert (listed["id"], jev(*shlex.split(listed["entry"])[1:]).code) == (HOOK["id"], 1)
