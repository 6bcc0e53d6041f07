"""`--concurrency`, `--rate`, and the lines of progress in a log."""

import itertools
import sys
import threading
from pathlib import Path

import pytest

from typesafe_jev import RateLimit
from typesafe_jev.cli.shared import progress_lines, service

BATCH = ["batch", "rows.csv", "--noul", "Is it late?"]


@pytest.fixture(autouse=True)
def _table(offline):
    Path("rows.csv").write_text("text\n" + "".join(f"Parcel {number}\n" for number in range(12)))


@pytest.fixture
def slow_clock(monkeypatch):
    """Six seconds pass for each row."""
    monkeypatch.setattr(progress_lines, "monotonic", itertools.count(0, 6).__next__)


def progress_in(finished):
    return [line for line in finished.err.splitlines() if " done " in line]


@pytest.mark.parametrize("force_color", ["", "1"])
def test_a_long_run_reports_now_and_then_in_a_log(jev, slow_clock, monkeypatch, force_color):
    monkeypatch.setenv("FORCE_COLOR", force_color)
    finished = jev(*BATCH)
    assert progress_in(finished) == [
        "Judging: 2 of 12 done (16%) after 12 s.",
        "Judging: 7 of 12 done (58%) after 42 s.",
        "Judging: 12 of 12 done (100%) after 1 min 12 s.",
    ]
    assert "\x1b" not in finished.err
    assert len(finished.rows) == 12


def test_a_short_run_reports_no_progress(jev, monkeypatch):
    monkeypatch.setattr(progress_lines, "monotonic", itertools.count(0, 0.5).__next__)
    finished = jev(*BATCH)
    assert (finished.code, progress_in(finished)) == (0, [])


def test_a_terminal_gets_a_bar_and_no_lines(jev, slow_clock, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    finished = jev(*BATCH)
    assert "Judging" in finished.err
    assert progress_in(finished) == []


def test_concurrency_is_how_many_requests_are_under_way(jev, reply_changes):
    three_at_once = threading.Barrier(3, timeout=30)
    under_way = []
    most = []

    def hold(reply):
        under_way.append(None)
        three_at_once.wait()
        most.append(len(under_way))
        under_way.pop()
        return reply

    reply_changes.append(hold)
    assert jev(*BATCH, "--concurrency", "3").code == 0
    assert max(most) == 3


@pytest.mark.parametrize("rate", ["500", "500/s", "30000/min"])
def test_the_rate_is_the_clients_limit(jev, monkeypatch, rate):
    make_client = service.JevClient
    limits = []

    def watched(**options):
        limits.append(options["rate_limit"])
        return make_client(**options)

    monkeypatch.setattr(service, "JevClient", watched)
    assert jev(*BATCH, "--rate", rate).code == 0
    assert limits == [RateLimit(requests_per_second=500)]


@pytest.mark.parametrize(
    ("flag", "value"),
    [
        ("--concurrency", "0"),
        ("--concurrency", "257"),
        ("--concurrency", "2.5"),
        ("--rate", "0"),
        ("--rate", "inf"),
        ("--rate", "fast"),
        ("--rate", "20/fortnight"),
    ],
)
def test_a_pace_that_makes_no_sense_is_refused(offline, flag, value):
    assert f"argument {flag}: give" in offline(*BATCH, flag, value).refusal
