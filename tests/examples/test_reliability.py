import hashlib
import json
from collections import Counter

import numpy as np
import pytest

from examples.reliability import analysis, model, report
from examples.reliability.readings import Cell, Reading, Sample
from examples.reliability.scatter import Scatter
from examples.reliability.study import Study

HEAD = 'model = "jev-1.13.0"\nquestion = "Late?"\n'


def test_a_spread_and_its_interval():
    assert analysis.standard_deviation(Scatter(0.02, 2)) is None
    found = analysis.standard_deviation(Scatter(0.04, 3))
    assert (found.value, found.low, found.high) == pytest.approx((0.1155, 0.0654, 0.4305), abs=1e-4)


def test_thresholds():
    assert [analysis.share_too_close(np.array([[0], [gap]]), 0.1) for gap in (0.277, 0.278)] == [1, 0]
    cases = [(0.8, 0.5), (0.79, 0.5), (0.8, 0.51), (1, None)]
    assert [analysis.overconfident(*case) for case in cases] == [True, False, False, False]
    cases = [(0.5, 0.8), (0.51, 0.8), (0.5, 0.79), (0, None)]
    assert [analysis.hesitant(*case) for case in cases] == [True, False, False, False]


@pytest.mark.parametrize("drift", [0, 0.08])
def test_it_recovers_the_drift_that_the_mock_was_given(example, jev_mock, tmp_path, drift):
    jev_mock.configure(drift=drift)
    jev_mock.when().answer(0.5)
    (tmp_path / "s.toml").write_text(
        HEAD + f"repeats = 10\nparaphrases = {list('ABCD')}\ntexts = {list('abcdefghij')}"
    )
    done = example("reliability", "s.toml", "--json")
    for spread in done.json["figures"]["spreads"].values():
        assert spread["value"] == pytest.approx(drift, rel=0.3)
    repeat = done.json["figures"]["spreads"]["repeat"]
    assert repeat["low"] <= drift <= repeat["high"]
    (fit,) = done.json["figures"]["fits"]
    assert fit["variances"]["call"]["value"] ** 0.5 == pytest.approx(drift, rel=0.15, abs=0.001)
    assert done.code == int(drift > 0)
    assert {one.model for one in jev_mock.requests} == {"jev-1.13.0"}


@pytest.mark.parametrize("kind", ["", 'options = ["a", "b"]', 'levels = ["a", "b", "c"]'])
def test_the_kinds_of_change_are_told_apart(example, jev_mock, tmp_path, kind):
    low, high = ("b", "a") if "options" in kind else (0, 2 if kind else 1)
    jev_mock.when(text="B").answer(low)
    jev_mock.when().answer(high)
    (tmp_path / "s.toml").write_text(HEAD + f"{kind}\nparaphrases = {list('ABCD')}\ntexts = ['x']")
    figures = example("reliability", "s.toml", "--json").json["figures"]
    assert [spread["value"] > 0 for spread in figures["spreads"].values()] == [False, False, True]
    assert list(figures["flip_rates"].values()) == [0, 0, 0.25]


def test_too_little_data_gives_no_figure(example, jev_mock, tmp_path):
    jev_mock.when().answer(0.9)
    (tmp_path / "s.toml").write_text(HEAD + "repeats = 2\ntexts = ['x']")
    done = example("reliability", "s.toml")
    page = (tmp_path / "reliability.html").read_text("utf-8")
    assert (done.code, done.out.count("too little data"), page.count("too little data")) == (3, 9, 9)
    assert (page.count("<circle"), "http" in page.replace("http-equiv", "")) == (8, False)


def test_every_option_counts_and_an_idle_one_dilutes_nothing(example, jev_mock, tmp_path):
    jev_mock.when(text="Who").answer([0, 0.9, 0.1, 0])
    jev_mock.when(state={"text": "z"}).answer([0, 0, 0, 1])
    jev_mock.when().answer([0, 0.9, 0.1, 0])
    study = f"options = {list('abcd')}\nparaphrases = ['Who?']\ntexts = {list('xyz')}\nrepeats = 2"
    (tmp_path / "s.toml").write_text(HEAD + study)
    figures = example("reliability", "s.toml", "--json").json["figures"]
    moved = (0.9**2 + 0.1**2 + 1) / 2
    assert figures["spreads"]["paraphrase"]["value"] == pytest.approx((moved / 2 / 3) ** 0.5)
    assert (figures["ties"], figures["tied_blocks"]) == (1, [["x", "y"]])
    assert figures["texts"][2]["options"]["d"]["paraphrase"] == [0, 0]


def test_close_pairs_of_a_choice_are_close_on_every_option():
    texts = [[0, 0.9, 0.1], [0, 0.89, 0.11], [0, 0.1, 0.9]]
    centres = np.array([analysis.scatter.centre([Reading(values, "", 1, None)]) for values in texts])
    assert analysis.share_too_close(centres, 0.01) == pytest.approx(1 / 3)


def test_what_is_sent_and_what_is_said_of_each_text(example, jev_mock, tmp_path):
    jev_mock.when(question="answerable").answer(0.9)
    jev_mock.when().answer(0.6)
    study = "texts = ['é']\nrepeats = 3\nparaphrases = ['Overdue?']\nanswerability = 'Any date?'"
    (tmp_path / "s.toml").write_text(HEAD + study, "utf-8")
    (text,) = example("reliability", "s.toml", "--json").json["figures"]["texts"]
    bodies = [{"state": one.state, "questions": one.questions} for one in jev_mock.requests]
    assert all(list(body["questions"]["answerable"]["criteria"]) == ["true", "false"] for body in bodies)
    sent = Counter(
        hashlib.sha256(json.dumps(body, separators=(",", ":"), ensure_ascii=False).encode()).hexdigest()
        for body in bodies
    )
    assert [sent[digest] for digest in text["sha256"].values()] == [3, 2, 2, 2, 2]
    assert text["hesitant"]
    assert 'Answerable, but of low confidence: "é"' in example("reliability", "s.toml").out


def test_distinct_answers_and_the_range_of_confidence(example, jev_mock, tmp_path):
    jev_mock.when().answer(0.9, 0.4)
    (tmp_path / "s.toml").write_text(HEAD + "texts = ['x']\nrepeats = 2")
    (text,) = example("reliability", "s.toml", "--json").json["figures"]["texts"]
    assert (text["distinct_answers"], text["confidence_range"]) == (2, [0.2, 0.8])
    assert text["decisions"] == {"yes": 1, "no": 1}


TRUTH = {"call": 0.02, "layout": 0.01, "wording": 0.03, "text": 0.15}


def simulated(texts=30, **first_text):
    """Readings drawn from the model itself. The first text may have spreads of its own."""
    random = np.random.default_rng(3)

    def sample(name, spreads):
        level = random.normal(0.5, spreads["text"])
        wordings, layouts = random.normal(0, spreads["wording"], 6), random.normal(0, spreads["layout"], 4)
        ways = [("repeat", wordings[0] + layouts[0], 5)]
        ways += [("irrelevant change", wordings[0] + layout, 2) for layout in layouts[1:]]
        ways += [("paraphrase", wording + layouts[0], 2) for wording in wordings[1:]]
        cells = []
        for kind, shift, calls in ways:
            values = random.normal(level + shift, spreads["call"], calls).round(2)
            cells.append(Cell(kind, "", "", [Reading((value,), "yes", 1, None) for value in values]))
        return Sample(name, cells)

    return [sample(f"t{number}", TRUTH if number else TRUTH | first_text) for number in range(texts)]


def test_the_model_recovers_each_variance():
    (fit,) = model.fit_all(simulated())
    assert fit.matches_the_data
    for source, variance in fit.variances.items():
        assert TRUTH[source] ** 2 / 5 < variance.low < TRUTH[source] ** 2 < variance.high, source
        assert variance.high < TRUTH[source] ** 2 * 5


@pytest.mark.parametrize("source", ["wording", "call"])
def test_a_far_more_sensitive_text_brings_a_second_fit_that_names_it(source):
    normal, heavy = model.fit_all(simulated(12, **{source: 0.3}))
    assert (normal.converged, normal.matches_the_data, heavy.matches_the_data) == (True, False, True)
    assert [(one.text, one.source) for one in heavy.sensitive] == [("t0", source)]
    assert heavy.variances[source].low < TRUTH[source] ** 2 < normal.variances[source].low


def test_a_fit_that_has_not_converged_gives_no_figures(monkeypatch):
    monkeypatch.setattr(model, "STEPS", 12)
    figures = analysis.analyse(simulated(), Study(model="jev-1.14.0", question="?", texts=["t"]))
    assert [(fit.converged, fit.variances, fit.sensitive) for fit in figures.fits] == [(False, {}, [])] * 2
    for section in report.sections(figures)[1:3]:
        assert (section.tables, section.remarks[0][:16]) == ([], "Did not converge")
