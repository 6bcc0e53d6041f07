"""The runs, scorecards and comparisons that a release pickled still open, and work whole.

Each was printed and reported before it was stored, so its cached attributes are filled. The sample also holds
what that release printed.
"""

import dataclasses
import pickle
import re

import pytest

from tests.support import DATA
from typesafe_jev import NoulAnswer
from typesafe_jev.evaluate import NoThresholdError, Run, compare

NAMES = ["run", "scorecard", "threshold", "comparison", "run_comparison", "stopped"]


def figures_in(report):
    """The wording of a report may change, but its numbers may not."""
    return re.findall(r"\d+(?:\.\d+)?", str(report))


@pytest.fixture
def stored():
    return pickle.loads((DATA / "formats" / "evaluation-1.pickle").read_bytes())


@pytest.mark.parametrize("name", NAMES)
def test_each_prints_the_same_figures_and_can_be_stored_again(stored, name):
    assert figures_in(stored[name]) == figures_in(stored["printed"][name])
    assert str(pickle.loads(pickle.dumps(stored[name]))) == str(stored[name])


@pytest.mark.parametrize("name", NAMES)
def test_every_attribute_of_today_is_there(stored, name):
    value = stored[name]
    assert [
        attribute for attribute in dir(value) if attribute[:2] != "__" and not hasattr(value, attribute)
    ] == []


def test_a_run_gives_thresholds_policies_comparisons_and_its_file(stored, tmp_path):
    run = stored["run"]
    assert run["urgent"].threshold(recall=0.8) == stored["threshold"]
    assert run.policy({"urgent": {"recall": 0.8}}).names == ["urgent"]
    run.save(tmp_path / "run.jsonl")
    loaded = Run.load(tmp_path / "run.jsonl")
    assert loaded.cases == run.cases
    assert compare(run, loaded).passed


def test_a_run_with_copies_that_it_cannot_name_gives_no_threshold(stored):
    run = stored["run"]
    run._contents = dataclasses.replace(run._contents, copies=20)
    with pytest.raises(NoThresholdError, match="20 of these cases are copies"):
        run["urgent"].threshold(recall=0.8)


def test_a_scorecard_is_compared_and_reported(stored, tmp_path):
    card = stored["scorecard"]
    assert (card.failed, card.mistakes[0].key) == (["d"], "c")
    assert compare(card, card).paired == 3
    with pytest.raises(NoThresholdError, match="These 4 cases"):
        card.threshold(precision=0.9)
    card.save_report(tmp_path / "page.html", stored["threshold"])
    assert "at the threshold of 0.90" in (tmp_path / "page.html").read_text("utf-8")


def test_a_threshold_and_the_comparisons_still_judge(stored):
    assert stored["threshold"].accepts(NoulAnswer(noul=0.9))
    assert not stored["threshold"].accepts(NoulAnswer(noul=0.89))
    for change in (stored["comparison"], stored["run_comparison"]["urgent"]):
        assert (change.broken, change.promise_broken) == ([1, 11, 13, 15, 17, 19], True)
    with pytest.raises(AssertionError, match="the promise is broken"):
        stored["run_comparison"].assert_no_worse()


def test_a_stop_keeps_its_answers(stored):
    run = stored["stopped"].run
    assert (len(run.failed), run.complete) == (17, False)
    assert figures_in(run) == figures_in(stored["printed"]["stopped_run"])
