import base64
import importlib
import re
import sys
from html.parser import HTMLParser

import pytest

from mockserver import MockJev
from tests.evaluate.samples import card_of, choice, run_on, score, tickets
from tests.support import DATA
from typesafe_jev import Choice, Each
from typesafe_jev.evaluate import EvaluationError, Run, Scorecard, compare, evaluate

MARKUP = '</td><script>"$\\frac$\x1b[2J'
SHOWN = '</td><script>"$\\frac$\\x1b[2J'


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text, self.links = set(), "", []
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += f"{data.strip()}|" if data.strip() else ""

    @property
    def charts(self):
        assert all(link.startswith("data:image/svg+xml;base64,") for link in self.links)
        return [base64.b64decode(link.partition(",")[2]).decode() for link in self.links]


@pytest.fixture
def page_of(tmp_path):
    def page(reported, *thresholds):
        reported.save_report(tmp_path / "report.html", *thresholds)
        return Page((tmp_path / "report.html").read_text("utf-8"))

    return page


def test_the_short_report():
    card = Scorecard([0.9, 0.1, 0.8, 0.3, None], [1, 0, 0, 1, 1], ["a", "b", "請求", "d", "e"])
    assert str(card).splitlines() == [
        "5 cases.",
        "1 failed, counting against accuracy and recall: e.",
        "",
        "yes is above 0.5  value    95% interval",
        "accuracy          0.400  0.118 to 0.769",
        "precision of yes  0.500  0.095 to 0.905",
        "recall of yes     0.333  0.061 to 0.792",
        "F1 of yes         0.400  0.087 to 0.823",
        "",
        f"Brier 0.288. AUC 0.750. ECE 0.425, where perfect calibration would show {card.ece_floor:.3f}.",
        "",
        "Confusion",
        "label \\ answer  no  yes  (failed)",
        "no               1    1         0",
        "yes              1    1         1",
        "",
        "2 mistakes, most confident first",
        "case  label  answer  its probability",
        "請求  no     yes                0.80",
        "d     yes    no                 0.70",
    ]


def test_it_stays_short_however_many_options_mistakes_and_failures():
    options = [f"option {n} {'x' * 200}" for n in range(50)]
    answers = [choice(**dict.fromkeys(options, 0) | {options[n % 7]: 1}) for n in range(500)]
    lines = str(Scorecard(answers + [None] * 50, options * 11)).splitlines()
    assert len(lines) < 30
    assert max(map(len, lines)) < 110
    assert "Most confused" in lines


def test_long_options_are_numbered_across_the_confusion_table():
    first, second = "a" * 26, "b" * 26
    card = Scorecard([choice(**{first: 1, second: 0})] * 2, [first, second])
    assert f"  (1)  (2)\n(1) {first}    1    0\n(2) {second}    1    0" in str(card)


def test_the_page_has_both_charts_the_threshold_and_every_mistake(page_of):
    card = card_of((60, 0.9, True), (25, 0.56, False), (60, 0.1, False))
    page = page_of(card, card.threshold(precision=0.9))
    curve, reliability = page.charts
    assert all(words in curve for words in ("Precision and recall", "threshold 0.57"))
    assert "Reliability" in reliability
    assert "0.57 or more: precision is at least 0.90" in page.text
    assert "label \\ answer|no|yes|no|60|25|yes|0|60|" in page.text
    assert page.text.count("|no|yes|0.56|") == 25
    assert "Show 5 more" in page.text


def test_a_score_gets_accuracy_against_coverage(page_of):
    card = card_of((40, score(0.9, 0.1, 0), 0), (10, score(0, 0.4, 0.6), 1))
    page = page_of(card, card.threshold(accuracy=0.9))
    assert all(words in page.charts[0] for words in ("Accuracy and coverage", "threshold 0.61"))
    assert "RPS 0.040" in page.text


def test_a_runs_report_names_its_model_and_its_failures():
    text = str(Run.load(DATA / "formats" / "run-1.jsonl"))
    assert text.startswith("4 cases, each the mean of 2 repeats. Model: jev-1.14.0.")
    assert "T-2   FirewallError (HTTP 403)    0 of 2" in text


def test_a_run_that_mixes_models_says_so(tmp_path):
    text = (DATA / "formats" / "run-1.jsonl").read_text("utf-8")
    (tmp_path / "run").write_text(text.replace('["jev-1.14.0"]', '["jev-1.13.0", "jev-1.14.0"]'), "utf-8")
    assert "jev-1.13.0, jev-1.14.0. Cost: $0.0001.\nMore than one model" in str(Run.load(tmp_path / "run"))


def test_a_threshold_for_no_question_is_refused(tmp_path):
    gate = card_of((40, 0.9, 1), (9, 0.1, 0)).threshold(precision=0.9)
    with pytest.raises(EvaluationError, match="threshold for 'late'"):
        Run.load(DATA / "formats" / "run-1.jsonl").save_report(tmp_path / "report.html", {"late": gate})


def test_the_page_shows_figures_at_the_threshold_and_yes_and_no_apart(tmp_path):
    card = card_of((60, 0.9, True), (20, 0.6, False), (10, 0.1, True), (60, 0.1, False))
    card.save_report(tmp_path / "page.html", card.threshold(precision=0.9))
    words = " ".join(re.sub(r"<[^>]+>", " ", (tmp_path / "page.html").read_text("utf-8")).split())
    assert "at the threshold of 0.61 cases value 95% interval precision 60 of 60 1.000" in words
    assert "yes, 0.9 to 1.0 60 0.900 1.000" in words
    assert "no, 0.9 to 1.0 70 0.900 0.857" in words


def run_of_tags(count):
    """Each tag has 20 cases. The question misses every one of the last tag's, and is otherwise right."""
    tags = [f"tag{number}" for number in range(count)]
    mock = MockJev()
    for tag in tags[:-1]:
        mock.when(question=f"topics.{tag}", state=f"{tag}:").answer(0.9)
    mock.when().answer(0.1)
    cases = [f"{tag}:{number}" for tag in tags for number in range(20)]
    with mock.client() as jev:
        questions = {"topics": Each("Is it about this?", tags)}
        return evaluate(jev, cases, questions, labels=lambda text: text.partition(":")[0])


def test_a_large_each_has_one_table_and_charts_for_its_weakest_options(page_of, tmp_path):
    run = run_of_tags(8)
    page = page_of(run, {"topics.tag6": run["topics.tag6"].threshold(recall=0.8)})
    assert "option|cases|precision|recall|F1|AUC|tag7|20|0.000 (0.000 to 1.000)|" in page.text
    assert all(f"|tag{number}|20|1.000 (0.839 to 1.000)|" in page.text for number in range(7))
    assert "|tag6|Accept when the probability of yes is 0.90 or more" in page.text
    assert len(page.charts) == 10
    assert "|topics.tag7|" in page.text
    assert "|topics.tag6|" not in page.text

    assert re.search(r"tag7 +20 +0.000 +0.000 +0.000 +0.500\ntag0", str(run))
    assert "Confusion" not in str(run)
    run.save(tmp_path / "run.jsonl")
    assert str(Run.load(tmp_path / "run.jsonl")) == str(run)


def test_a_small_each_has_a_section_for_every_option():
    assert str(run_of_tags(5)).count("Confusion") == 5


def test_users_text_stays_text(page_of):
    questions = {MARKUP: Choice(MARKUP, [MARKUP, "b"])}
    cases = [ticket | {"id": f"{MARKUP}{ticket['id'][-1]}"} for ticket in tickets()]

    def labels(ticket):
        return MARKUP if ticket["urgent"] == "no" else "b"

    before, after = (run_on(MockJev(seed=seed), cases, questions, labels=labels) for seed in (1, 2))
    levels = Scorecard([score(1, 0, legend=[MARKUP, "b"])] * 2, [0, 1])
    reports = [before, before[MARKUP], compare(before, after), levels]
    for page in (page_of(before), *(Page(report._repr_html_()) for report in reports)):
        assert ("script" in page.tags, SHOWN in page.text, "\x1b" in page.text) == (False, True, False)
    for text in map(str, reports):
        assert (SHOWN in text, "\x1b" in text) == (True, False)


@pytest.mark.parametrize("library", ["numpy", "scipy.special"])
def test_a_missing_extra_says_what_to_install(library, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("typesafe_jev.evaluate")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, library, None)
    try:
        with pytest.raises(ImportError, match=r"^Evaluating needs .* pip install 'typesafe-jev\[eval\]'$"):
            importlib.import_module("typesafe_jev.evaluate")
    finally:
        for name in [name for name in sys.modules if name.startswith("typesafe_jev.evaluate")]:
            del sys.modules[name]
