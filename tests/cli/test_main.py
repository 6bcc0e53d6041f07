import subprocess
import sys

import pytest

from tests.support import ROOT
from typesafe_jev import __version__
from typesafe_jev.cli.main import SUBCOMMANDS, main

CALL_THE_SERVICE = [name for name in SUBCOMMANDS if name != "compare"]

ONLY_THE_STANDARD_LIBRARY = """
import contextlib, sys
before = set(sys.modules)
from typesafe_jev.cli.main import SUBCOMMANDS, main
for arguments in [["--help"], *([name, "--help"] for name in SUBCOMMANDS)]:
    with contextlib.suppress(SystemExit):
        main(arguments)
loaded = {name.partition(".")[0] for name in set(sys.modules) - before}
assert loaded - sys.stdlib_module_names == {"typesafe_jev"}, loaded - sys.stdlib_module_names
"""


def help_of(capsys, *arguments):
    with pytest.raises(SystemExit) as stopped:
        main([*arguments, "--help"])
    assert stopped.value.code == 0
    return capsys.readouterr().out


def test_help_loads_only_the_standard_library():
    subprocess.run(
        [sys.executable, "-c", ONLY_THE_STANDARD_LIBRARY], cwd=ROOT, check=True, capture_output=True
    )


@pytest.mark.parametrize("name", SUBCOMMANDS)
def test_help_lists_each_subcommand_and_shows_its_example(capsys, name):
    assert f"\n  {name} " in help_of(capsys)
    assert f"jev {name}" in help_of(capsys, name).lower().partition("example")[2]


@pytest.mark.parametrize("name", CALL_THE_SERVICE)
def test_the_shared_flags(capsys, name):
    shown = help_of(capsys, name)
    flags = "--provider --model --endpoint --fallback --give-up-after --cache --budget --dry-run"
    assert all(flag in shown for flag in flags.split())


def test_python_dash_m_is_the_same_command():
    done = subprocess.run([sys.executable, "-m", "typesafe_jev", "--version"], cwd=ROOT, capture_output=True)
    assert (done.returncode, done.stdout.decode().split()) == (0, ["typesafe-jev", __version__])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "required: subcommand"),
        (["asks"], "invalid choice"),
        (["ask", "--colour"], "unrecognized arguments: --colour"),
        (["ask", "--budget", "nan"], "give dollars"),
        (["ask", "--budget=-1"], "give dollars"),
        (["ask"], "There are no questions"),
        (["ask", "--noul", "Urgent?"], "There is no API key"),
        (["ask", "--noul", "Urgent?", "--dry-run", "--provider", "nobody"], "not 'nobody'"),
        (["ask", "--noul", "Urgent?", "\x1b[2J.txt"], "\\x1b[2J.txt"),
    ],
)
def test_a_mistake_is_one_line_and_code_2(offline, monkeypatch, arguments, cause):
    monkeypatch.setenv("TYPESAFE_BASE_URL", "http://127.0.0.1:1")
    assert cause in offline(*arguments, stdin=b"text").refusal


def test_a_gate_names_the_smaller_extra(jev, monkeypatch):
    monkeypatch.delitem(sys.modules, "typesafe_jev.cli.triage.report", raising=False)
    monkeypatch.setitem(sys.modules, "rich.text", None)
    assert 'pip install "typesafe-jev[gates]"' in jev("triage", "findings.json").refusal


def test_a_missing_extra_says_what_to_install_before_any_request(jev, jev_mock, monkeypatch):
    for name in ("terminal", "results"):
        monkeypatch.delitem(sys.modules, f"typesafe_jev.cli.shared.{name}", raising=False)
    monkeypatch.setitem(sys.modules, "rich", None)
    assert 'pip install "typesafe-jev[cli]"' in jev("ask", "-q", "q.toml", stdin=b"text").refusal
    assert not jev_mock.requests


@pytest.mark.parametrize(("file", "table"), [("jev.toml", ""), ("pyproject.toml", "[tool.jev]")])
def test_a_subcommand_that_is_no_gate_says_which_settings_it_passes_over(jev, tmp_path, file, table):
    (tmp_path / file).write_text(f'{table}\nmodel = "jev-1.13.0"\nbudget = 0')
    done = jev("ask", "-q", "q.toml", "--model", "jev-1.14.0", stdin=b"text")
    assert done.code == 0
    assert done.err.endswith(f"{file} sets budget for the gates only. For this subcommand, give --budget.\n")
    (tmp_path / file).write_text("[broken")
    assert jev("ask", "-q", "q.toml", stdin=b"text").err == ""


def test_the_endpoint_is_used_as_given(offline, jev_mock, jev_url):
    done = offline("ask", "-q", "q.toml", "--endpoint", f"{jev_url}/elsewhere", stdin=b"text")
    assert "HTTP 404" in done.refusal


@pytest.mark.parametrize("fault", ["overloaded", "out_of_credit"])
def test_a_fallback_takes_over_and_the_run_says_why(jev, jev_mock, tmp_path, fault):
    (tmp_path / "rows.csv").write_text("text\n" + "".join(f"Ticket {n}\n" for n in range(40)))
    jev_mock.when(provider="typesafe").fail(fault)
    done = jev("batch", "rows.csv", "--noul", "urgent", "--fallback", "openrouter")
    assert done.code == 0
    assert fault == "overloaded" or "is down. The account has no credit" in done.err


def test_a_dry_run_needs_no_key_for_a_fallback(offline, monkeypatch):
    monkeypatch.setenv("TYPESAFE_FALLBACK", "openrouter")
    assert offline("ask", "-q", "q.toml", "--dry-run", stdin=b"text").code == 0
