"""The two promises. The files under data/ are what earlier releases exposed and stored: add, never edit."""

import inspect
import json
import re
import shutil
import subprocess
import sys

import httpx
import pytest

import mockserver
import typesafe_jev
import typesafe_jev.evaluate
from mockserver import MockJev
from mockserver.cli import main
from tests.support import DATA, ROOT
from typesafe_jev import Box, BudgetError, Cache, Choice, Image, JevClient, Noul, NoulCriteria, Score

FORMATS = DATA / "formats"
STATE = {
    "note": "Café №7 is late.",
    "rows": [1, 2.5, None, True],
    "photo": Image((FORMATS / "photo.png").read_bytes()),
}
QUESTIONS = {
    "late": Noul("Is it late?", NoulCriteria("It missed its date.")),
    ("team", 1): Choice("Who acts?", {"courier": "Delivery", "shop": None, "buyer": {"why": "Address"}}),
    "risk": Score("How bad?", ["low", "mid", "high", "dire"]),
    "parcel": Box("the parcel"),
}


def signature(function):
    marks = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}
    return (
        "("
        + ", ".join(
            marks.get(one.kind, "") + one.name + ("" if one.default is one.empty else "=")
            for one in inspect.signature(function).parameters.values()
            if one.name not in ("self", "cls") and not one.name.startswith("_")
        )
        + ")"
    )


MANUAL = "\n".join(page.read_text("utf-8") for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")])


def shown_members(path, cls):
    """The members of a class that its entry in the reference lists, or that another page names."""
    options = re.search(rf"^::: {re.escape(path)}$\n?(.*)", MANUAL, re.MULTILINE)[1]
    ours = [base for base in cls.__mro__ if base.__module__.startswith(("typesafe_jev", "mockserver"))]
    for base in ours[:1] if issubclass(cls, Exception) else ours:
        is_listed = base is cls or "inherited_members" in options
        for member in (*vars(base), *inspect.get_annotations(base)):
            if member == "__init__":
                is_built_by_users = re.search(rf"(?<![\w.]){cls.__name__}\(", MANUAL)
                if "merge_init_into_class" in options or is_built_by_users:
                    yield member
            elif member.startswith(("_", "model_config", "model_post_init")):
                continue
            elif is_listed or re.search(rf"[.`]{member}\b", MANUAL):
                yield member


def public_api():
    """The names that the manual shows, with their arguments."""
    for package in (typesafe_jev, typesafe_jev.evaluate, mockserver):
        for name in package.__all__:
            value = getattr(package, name)
            path = f"{package.__name__}.{name}"
            yield path + (signature(value) if inspect.isfunction(value) else "")
            if not inspect.isclass(value):
                continue
            if issubclass(value, Exception):
                yield f"{path} < {value.__base__.__name__}"
            for member in set(shown_members(path, value)):
                attribute = inspect.getattr_static(value, member, None)
                attribute = getattr(attribute, "__func__", attribute)
                yield f"{path}.{member}" + (signature(attribute) if inspect.isfunction(attribute) else "")


def test_the_public_names_and_arguments():
    assert sorted(public_api()) == (DATA / "public-api.txt").read_text().splitlines()


def test_the_keywords_of_methods(jev_mock_client):
    common = {"model": "jev-1.14.0", "timeout": 60, "progress": print}
    assert jev_mock_client.ask_many([STATE], QUESTIONS, return_errors=False, **common)
    assert jev_mock_client.ask_split(
        STATE, QUESTIONS, state=None, merge="max", allow_partial=False, **common
    ).complete


SERVING = """--api-key --scenario --replay --seed --strict --drift --model-drift --provider
    --token-factor --requests-per-second --tokens-per-second"""


@pytest.mark.parametrize(
    ("action", "flags"),
    [
        ("serve", f"{SERVING} --host --port"),
        ("run", f"{SERVING} --sealed --intercept --allow"),
        ("record", "--upstream --host --port"),
        ("check", "--api-key --model --skip --json --junit --dry-run"),
    ],
)
def test_the_commands_flags(capsys, action, flags):
    with pytest.raises(SystemExit):
        main([action, "--help"])
    assert set(flags.split()) <= set(capsys.readouterr().out.split())


ASKING = (
    "--provider --model --endpoint --fallback --give-up-after --cache --budget --dry-run --concurrency --rate"
)
GENERAL = f"{ASKING} --questions --noul --output"
TABLES = "--state --key --split --header-line --delimiter --quoting --encoding"
GATES = f"{ASKING} --format --json --base --baseline --update-baseline --output --settings-from --on-outage"
RULES = f"{GATES} --brief --config --exclude --goal --pr --staged --untracked --history --rule"
TARGETS = f"{TABLES} --json --target --positive --save-policy"


@pytest.mark.parametrize(
    ("subcommand", "flags"),
    [
        ("ask", f"{GENERAL} --json --split"),
        ("batch", f"{GENERAL} {TABLES} --format --probabilities --policy"),
        ("diff", f"{GENERAL} --json --per --base --staged --untracked --exclude"),
        ("eval", f"{GENERAL} {TARGETS} --label --precision --recall --accuracy --report --escalate-to"),
        ("label", f"{ASKING} {TARGETS} --questions --noul --labels --sheet --rows --readings --where"),
        ("audit", f"{ASKING} {TABLES} --json --labels --sheet --rows --save-policy --escalate-to"),
        ("compare", "--json --output --threshold --policy"),
        ("check", RULES),
        ("slopcheck", RULES),
        ("review", f"{GATES} --min-coverage --max-contradiction --min-thorough --max-weakest"),
        ("triage", f"{GATES} --config --sonar --show-dropped --print-skill --install-skill"),
    ],
)
def test_the_flags_of_jev(subcommand, flags):
    command = [sys.executable, "-m", "typesafe_jev", subcommand, "--help"]
    assert set(flags.split()) <= set(re.findall(r"--[a-z-]+", subprocess.check_output(command, text=True)))


def readings(response):
    return [answer.model_dump(mode="json") for answer in response.answers.values()]


DEFAULTS = json.loads((FORMATS / "default-answers.json").read_text())


@pytest.mark.parametrize("seed", DEFAULTS)
def test_default_answers(seed):
    assert readings(MockJev(int(seed)).client().ask(STATE, QUESTIONS)) == DEFAULTS[seed]


def test_a_recording_of_format_1():
    assert (
        readings(MockJev(replay=FORMATS / "recording-1.jsonl").client().ask(STATE, QUESTIONS))
        == DEFAULTS["7"]
    )


def test_a_cache_of_format_1(tmp_path):
    cache = shutil.copy(FORMATS / "cache-1.sqlite", tmp_path)
    nobody = httpx.MockTransport(lambda _: httpx.Response(404))
    client = JevClient(transport=nobody, api_key="k", cache=cache, base_url="http://127.0.0.1")
    response = client.ask(STATE, QUESTIONS, model="jev-1.14.0")
    assert (response.cached, readings(response)) == (True, DEFAULTS["7"])


def test_a_cache_of_format_2(tmp_path, monkeypatch):
    """It has a real host's answer, a mock's, and one from before `jev-latest` moved."""
    cache = Cache(shutil.copy(FORMATS / "cache-2.sqlite", tmp_path), alias_ttl=1e12)
    options = {"api_key": "k", "cache": cache, "base_url": "http://127.0.0.1", "budget": 0}
    options["transport"] = httpx.MockTransport(lambda _: httpx.Response(404))
    real = JevClient(**options).ask(STATE, QUESTIONS, model="jev-1.14.0")
    assert (real.cached, real.mock, readings(real)) == (True, False, DEFAULTS["7"])
    with pytest.raises(BudgetError):
        JevClient(**options).ask(STATE, QUESTIONS)
    monkeypatch.setenv("TYPESAFE_CACHE_SCOPE", "http://127.0.0.1 sample")
    mocked = JevClient(**options).ask(STATE, QUESTIONS, model="jev-1.14.0")
    assert (mocked.cached, mocked.mock, readings(mocked)) == (True, True, DEFAULTS["7"])


def test_a_scenario_of_format_1():
    mock = MockJev(scenario=FORMATS / "scenario-1.toml")
    late, team, risk, parcel = mock.client().ask(STATE, QUESTIONS).answers.values()
    assert (late.noul, team.choice, risk.label, parcel.box.right) == (0.25, "shop", "dire", 0.5)
    assert [one.faults for one in mock.requests] == [("rate_limited", "latency"), ("latency",)]
