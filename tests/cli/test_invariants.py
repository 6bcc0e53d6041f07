"""Four things that hold for every subcommand.

1. A mistake in the set-up stops the run at once, and touches no output.
2. A good file is never replaced by a worse one, and keeps its mode.
3. What was paid for is reported, whatever stopped the run, and cached answers are still used.
4. A run never waits in silence or for ever, and its advice names flags.
"""

import csv
import itertools
import json
import os
import re
import shlex
import stat
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.policies import policy_text
from tests.support import new_file
from typesafe_jev.cli.main import SUBCOMMANDS

ITEMS = 6
WAIVE = "--baseline out.json --update-baseline Known"
# Each sends one request or more for each item, and writes one file whose name starts with `out`.
COMMANDS = {
    "ask": "note.txt --noul urgent -o out.txt",
    "batch": "rows.csv --noul urgent --state text -o out.csv",
    "diff": "change.diff --noul urgent --per file -o out.txt",
    "eval": "rows.csv --noul urgent --key id --label urgent=truth -o out.jsonl",
    "label": "rows.csv --noul urgent --key id --state text --target precision=0.1 --rows 1 --labels out.csv",
    "audit": "policy.toml rows.csv --key id --rows 1 --labels out.csv",
    "compare": "run.jsonl run.jsonl -o out.txt",
    "check": f"change.diff {WAIVE}",
    "slopcheck": f"change.diff {WAIVE}",
    "review": f"review.toml {WAIVE}",
    "triage": f"findings.json {WAIVE}",
}
CALLERS = [name for name in SUBCOMMANDS if name != "compare"]
WITH_MANY_REQUESTS = [name for name in CALLERS if name != "ask"]
WITH_A_SHEET = ("label", "audit")
UNIT = """
[[unit]]
name = "{0}"
spec = "spec.md"
section = "{0}"
implementation = ["{0}.py"]
tests = ["{0}.py"]
behaviours = ["It prints"]
"""
PYTHON_ADVICE = re.compile(
    r"api_key|base_url|ask_split|rate_limit|attempt_timeout|give_up_after|max_retries|on the client"
    r"|(Raise|Pass|Set|set|longer) (budget|timeout|model|verify|limits)\b"
)


def write_inputs(count):
    """Item 0 is `item_0`, and so on. The newest comes first, as in many exports."""
    items = [f"item_{number}" for number in reversed(range(count))]
    Path("note.txt").write_text(items[0])
    rows = [f"{one},About {one},{int(one[-1]) % 2}\n" for one in items]
    Path("rows.csv").write_text("id,text,truth\n" + "".join(rows))
    Path("policy.toml").write_text(policy_text(urgent={"precision": (0.5, 0.9)}))
    Path("change.diff").write_text("".join(new_file(f"{one}.py", [f"print({one})"]) for one in items))
    Path("jev.toml").write_text('[rules.prints]\nask = "Does this line print?"\n')
    claim = {"failure_scenario": "It charges twice.", "hunk": "+x = 1", "line": 1}
    claims = [{"claim": f"{one} is wrong.", "file": f"{one}.py", **claim} for one in items]
    Path("findings.json").write_text(json.dumps(claims))
    Path("spec.md").write_text("".join(f"# {one}\n\n- {one} is printed.\n\n" for one in items))
    units = []
    for one in items:
        Path(f"{one}.py").write_text(f"def test_it():\n    assert {one}\n")
        units.append(UNIT.format(one))
    Path("review.toml").write_text("".join(units))


@pytest.fixture
def run(jev, jev_mock, name):
    write_inputs(ITEMS)
    jev_mock.when(type="noul").answer(0.95)
    if name == "compare":
        jev("eval", *shlex.split(COMMANDS["eval"].replace("out.jsonl", "run.jsonl")))

    def run(*flags):
        Path(".out.csv.cache").unlink(missing_ok=True)  # A sheet's own cache would answer every row.
        return jev(name, *shlex.split(COMMANDS[name]), *flags)

    return run


@pytest.fixture
def good(run, name):
    """What a run on a good day wrote."""
    run()
    if name in WITH_A_SHEET:  # They add a row only when the one before has its label.
        sheet = Path("out.csv")
        rows = list(csv.DictReader(sheet.read_text("utf-8-sig").splitlines()))
        sheet.write_text(",".join(rows[0]) + "\n" + ",".join((rows[0] | {"urgent": "yes"}).values()) + "\n")
    written = outputs()
    assert len(written) == 1
    return written


def outputs():
    return {path: path.read_bytes() for path in Path().glob("out.*") if path.suffix != ".partial"}


def said(done):
    reports = [path.read_text("utf-8") for path in Path().glob("out.txt*")]
    return " ".join(" ".join([done.out, done.err, *reports]).split())


@contextmanager
def full_disk():
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


# 1. A mistake in the set-up


@pytest.mark.parametrize("name", CALLERS)
@pytest.mark.parametrize("mistake", ["model", "bad_key", "out_of_credit"])
def test_a_mistake_stops_the_run_and_touches_no_output(run, good, jev_mock, mistake):
    write_inputs(100)
    earlier = jev_mock.request_count
    if mistake == "model":
        assert "jev-1.14" in run("--model", "jev-1.14").refusal
    else:
        jev_mock.when().fail(mistake)
        assert "HTTP 40" in run().refusal
    assert jev_mock.request_count - earlier < 100
    assert outputs() == good
    assert not list(Path().glob("*.partial"))


@pytest.mark.parametrize("name", SUBCOMMANDS)
def test_an_output_that_cannot_be_written_costs_nothing(run, jev, jev_mock, name):
    earlier = jev_mock.request_count
    assert "Cannot write" in jev(name, *shlex.split(COMMANDS[name].replace("out.", "note.txt/out."))).refusal
    assert jev_mock.request_count == earlier


# 2. A good file


@pytest.mark.parametrize("name", CALLERS)
@pytest.mark.parametrize("trouble", ["outage", "one failure", "budget"])
def test_a_bad_day_leaves_a_good_file_alone(run, good, jev_mock, trouble):
    if trouble == "outage":
        jev_mock.when().fail("bad_gateway")
    elif trouble == "one failure":
        jev_mock.when(state=f"item_{ITEMS - 1}").fail("server_error")
    assert run(*["--budget", "0"] * (trouble == "budget")).code == 3
    assert outputs() == good


@pytest.mark.parametrize("name", WITH_MANY_REQUESTS)
def test_unusable_replies_leave_a_good_file_alone(run, good, reply_changes):
    numbers = itertools.count()
    reply_changes.append(lambda reply: {"notice": "Back soon."} if next(numbers) else reply)
    assert run().code == 3
    assert outputs() == good


@pytest.mark.parametrize("name", ["batch", "diff", "eval"])
def test_an_incomplete_run_keeps_what_an_earlier_run_left(run, good, jev_mock):
    (path,) = good
    partial = path.rename(f"{path}.partial")
    jev_mock.when().fail("out_of_credit", after=2)
    assert run().code == 3
    assert partial.read_bytes() == good[path]


@pytest.mark.parametrize("name", SUBCOMMANDS)
def test_a_full_disk_leaves_a_good_file_alone(run, good, jev_mock, name):
    write_inputs(ITEMS + 1)
    earlier = jev_mock.request_count
    with full_disk():
        done = run()
    assert outputs() == good
    if name in WITH_A_SHEET:  # They find out first, as they make their cache.
        assert "cache" in done.refusal
        assert jev_mock.request_count == earlier
    else:
        assert (done.code, "Cannot write" in done.err) == (3, True)
        assert name == "compare" or "$0.0" in done.out + done.err


@pytest.mark.skipif(os.name != "posix", reason="modes are POSIX's")
@pytest.mark.parametrize("name", SUBCOMMANDS)
def test_a_file_is_replaced_whole_and_keeps_its_mode(run, good):
    (path,) = good
    path.chmod(0o600)
    earlier = path.stat()
    write_inputs(ITEMS + 1)
    run()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert path.stat().st_ino != earlier.st_ino  # So no reader or second run can meet half of it.


# 3. What was paid for


@pytest.mark.parametrize("name", WITH_MANY_REQUESTS)
def test_answers_are_reported_when_the_credit_runs_out(run, jev_mock):
    jev_mock.when().fail("out_of_credit", after=2)
    done = run()
    assert done.code == 3
    assert re.search(r"Requests: 2\.|2 requests", said(done))
    assert re.search(r"Not judged: \d+ \w+.*CreditError: The account has no credit", done.err)


@pytest.mark.parametrize("name", WITH_MANY_REQUESTS)
def test_failures_are_counted_by_cause(run, jev_mock):
    jev_mock.when(state="item_1").fail("firewall")
    jev_mock.when(state="item_2").fail("server_error")
    causes = re.findall(r"^Not judged: \d+ .*?(\w+Error):", run().err, re.M)
    assert sorted(causes) == ["FirewallError", "ServerError"]


@pytest.mark.parametrize("name", WITH_MANY_REQUESTS)
def test_cached_answers_are_used_after_a_stop(run, jev_mock):
    cache = ["--cache", "answers.sqlite", "--model", "jev-1.14.0"]
    run(*cache)
    write_inputs(ITEMS + 100)
    jev_mock.when().fail("out_of_credit")
    done = run(*cache)
    assert done.code == 3
    assert "Not judged: 100 " in done.err


@pytest.mark.parametrize("name", CALLERS)
def test_an_unknown_cost_is_shown_as_unknown(run, reply_changes):
    reply_changes.append(lambda reply: reply | {"usage": {}})
    shown = said(run())
    assert "unknown" in shown
    assert "$0.0000" not in shown


# 4. Waiting


@pytest.mark.parametrize("name", CALLERS)
def test_a_run_says_why_it_waits_and_then_gives_up(run, jev_mock, monkeypatch):
    monkeypatch.setattr("typesafe_jev.cli.shared.waits._SECONDS_BEFORE_SPEAKING", 0.01)
    monkeypatch.setattr("typesafe_jev.cli.shared.waits._SECONDS_BETWEEN_LOOKS", 0.01)
    jev_mock.when().fail("stall")
    done = run("--give-up-after", "0.4")
    assert done.code == 3
    assert "Waiting: no answer for" in done.err
    assert "No answer came for 0.4 s" in done.err
    assert not PYTHON_ADVICE.search(said(done))


@pytest.mark.parametrize("name", CALLERS)
@pytest.mark.parametrize("fault", ["bad_key", "too_large", "rate_limited", "budget"])
def test_advice_names_flags(run, jev_mock, fault):
    if fault != "budget":
        jev_mock.when().fail(fault, retry_after=3600 if fault == "rate_limited" else None)
    done = run("--give-up-after", "0.2", *["--budget", "0"] * (fault == "budget"))
    assert done.code in (2, 3)
    assert not PYTHON_ADVICE.search(said(done) + repr(outputs()))
