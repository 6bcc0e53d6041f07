"""Asking about labelled cases, with each kind of client."""

import contextlib
import itertools
import pickle

import anyio
import pandas as pd
import polars as pl
import pytest

from mockserver import MockJev
from tests.evaluate.samples import HOW, Team, Triage, knowing_mock, run_on, tickets
from typesafe_jev import BatchError, Box, ConfigurationError, CreditError, FirewallError, Noul
from typesafe_jev.evaluate import EvaluationError, LabelError, Run, StoppedError, check_labels, evaluate

URGENT = {"urgent": Noul("Is it urgent?")}
ONLY_URGENT = {"questions": URGENT, "labels": lambda ticket: ticket["urgent"]}


@pytest.fixture(params=["sync", "asyncio", "trio"])
def evaluated(request):
    def call(mock, cases, questions=Triage, client=None, **options):
        client, options = client or {}, HOW | options
        if request.param == "sync":
            with mock.client(**client) as jev:
                return evaluate(jev, cases, questions, **options)

        async def main():
            async with mock.async_client(**client) as jev:
                return await evaluate(jev, cases, questions, **options)

        return anyio.run(main, backend=request.param)

    return call


def answered(run):
    return [case.key for case in run.cases if case.answers]


def test_a_run(evaluated):
    mock, seen = knowing_mock(), []
    run = evaluated(mock, iter(tickets()), model="jev-1.13.0", progress=lambda *step: seen.append(step))
    assert (list(run), run.model, run.complete, run.failed) == (
        ["urgent", "team", "mood"],
        "jev-1.13.0",
        True,
        [],
    )
    assert (run["urgent"].accuracy.value, run["team"].total, run.usage.requests) == (1, 6, 6)
    assert (run.cases[3].key, run.cases[3].labels) == (
        "T-3",
        {"urgent": True, "team": "tech support", "mood": 0},
    )
    assert run.cases[3].answers[0]["team"].choice in Team
    assert seen[-1] == (6, 6)
    assert sorted(one.state for one in mock.requests) == [ticket["text"] for ticket in tickets()]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_frame(frame):
    assert run_on(knowing_mock(), frame(tickets())) == run_on(knowing_mock(), tickets())
    with pytest.raises(LabelError, match="Case 'T-6': the 'urgent' label is missing"):
        run_on(MockJev(), frame([*tickets(), tickets(7)[6] | {"urgent": None}]))


def test_an_async_iterable():
    async def arriving():
        for ticket in tickets():
            yield ticket

    run = anyio.run(lambda: evaluate(knowing_mock().async_client(), arriving(), Triage, **HOW))
    assert run == run_on(knowing_mock(), tickets())
    with pytest.raises(EvaluationError, match="need an AsyncJevClient"):
        run_on(MockJev(), arriving())


def test_plain_texts_need_no_state_or_key_and_one_question_no_mapping():
    labels = {"on fire": True, "quiet": False}
    run = run_on(knowing_mock(), list(labels), URGENT, state=None, key=None, labels=labels.get)
    assert (answered(run), run["urgent"].accuracy.value) == ([0, 1], 1)


def test_a_question_without_labels_is_asked_but_not_scored():
    run = run_on(MockJev(), tickets(), labels=lambda ticket: {"mood": ticket["mood"]})
    assert (list(run), "team" in run, list(run.cases[0].answers[0])) == (["mood"], False, list(run.questions))
    with pytest.raises(KeyError, match="'team' is not among the labelled questions"):
        run["team"]


def test_questions_under_keys_that_are_not_text():
    questions = {Team.BILLING: Noul("Billing?"), ("is", 1): Noul("One?")}
    run = run_on(MockJev(), tickets(), questions, labels=lambda one: dict.fromkeys(questions, one["urgent"]))
    assert (list(run), run["is", 1].total, run[Team.BILLING]) == (["billing", "is:1"], 6, run["billing"])


def spoilt(**fields):
    return [*tickets(4), tickets(5)[4] | fields]


@pytest.mark.parametrize(
    ("cases", "options", "cause"),
    [
        ([], {}, "There are no cases"),
        ("tickets.csv", {}, "not a str"),
        (spoilt(team="sales"), {}, "Case 'T-4': the 'team' label 'sales' fits no option"),
        (spoilt(mood=" "), {}, "Case 'T-4': the 'mood' label is missing"),
        (
            [*tickets(), {"id": "T-9", "text": "?"}],
            {},
            "Case 'T-9': a label is missing, as the case has no 'urgent'",
        ),
        (tickets()[::2], {}, "Every 'urgent' label is 'no'"),
        (spoilt(id="T-1"), {}, "positions 1 and 4 both have the key 'T-1'"),
        (spoilt(id=""), {}, "position 4: its key is missing"),
        (spoilt(id=pd.NA), {}, "position 4: its key is missing"),
        (spoilt(id=object()), {}, "position 4: its key is a object"),
        (tickets(), {"key": lambda one: one["ID"]}, "position 0 has no 'ID' for its key"),
        (tickets(), {"labels": lambda one: {"Urgent": 1}}, "a label for 'Urgent', but the questions are"),
        (tickets(), {"labels": lambda one: one["urgent"]}, "must give a mapping"),
        (tickets(), {"labels": lambda one: {}}, "Case 'T-0' has no labels"),
        (
            tickets(),
            {"labels": lambda one: {} if one["id"] == "T-0" else {"mood": 1}},
            "'T-0': .* is missing",
        ),
        (tickets(), ONLY_URGENT | {"questions": {"at": Box("it")}}, "'at' is a Box"),
        (tickets(), {"questions": {1: Noul("A?"), "1": Noul("B?")}}, "same key once it is written as text"),
    ],
)
def test_bad_cases_cost_nothing_and_are_found_without_a_client(cases, options, cause):
    mock = MockJev()
    with pytest.raises(EvaluationError, match=cause):
        run_on(mock, cases, **options)
    assert mock.request_count == 0
    with pytest.raises(EvaluationError, match=cause):
        check_labels(cases, **{"questions": Triage, "labels": HOW["labels"], "key": HOW["key"]} | options)


def test_good_labels_are_counted():
    assert check_labels(pd.DataFrame(tickets()), Triage, labels=HOW["labels"]) == 6


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"state": None}, "Case 'T-0' is a dict, and sending it whole could show the model its label"),
        ({"save": "absent/run.jsonl"}, "Cannot write 'absent/run.jsonl'"),
        ({"save": "."}, "not a regular file"),
        ({"repeats": 0}, "repeats must be a whole number above 0"),
        ({"repeats": 10**7}, "over the limit of 5,000,000"),
    ],
)
def test_bad_options_cost_nothing(options, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mock = MockJev()
    with pytest.raises((EvaluationError, ConfigurationError), match=cause):
        run_on(mock, tickets(), **options)
    assert (mock.request_count, list(tmp_path.iterdir())) == (0, [])


def test_endless_cases_are_refused():
    with pytest.raises(EvaluationError, match="limit of 1,000,000"):
        run_on(MockJev(), itertools.repeat("again"))


def test_a_second_run_comes_from_the_cache_but_repeats_never_do(evaluated, tmp_path):
    mock, client = knowing_mock(drift=0.2), {"cache": tmp_path / "cache.sqlite"}
    first, second = (evaluated(mock, tickets(), client=client, **ONLY_URGENT) for _ in range(2))
    assert (mock.request_count, second.cases, second.usage.cost) == (6, first.cases, 0)

    run = evaluated(mock, tickets(), client=client, repeats=3, cached=True, **ONLY_URGENT)
    readings = [[one["urgent"].noul for one in case.answers] for case in run.cases]
    assert (mock.request_count, run.repeats, run["urgent"].total) == (24, 3, 6)
    assert all(len(three) == 3 and len(set(three)) > 1 for three in readings)
    assert run["urgent"].brier == pytest.approx(
        sum((sum(p) / 3 - n % 2) ** 2 for n, p in enumerate(readings)) / 6
    )


def test_a_failed_case_is_counted_and_listed(evaluated):
    mock = knowing_mock()
    mock.when(state="ticket 3").fail("firewall")
    run = evaluated(mock, [*tickets(), tickets(7)[6] | {"text": None}])
    assert (run.failed, run["urgent"].failed, run.complete) == (["T-3", "T-6"], ["T-3", "T-6"], False)
    assert (run["urgent"].total, run["urgent"].accuracy.value) == (7, 5 / 7)
    assert (type(run.errors["T-3"]), run.cases[3].errors) == (FirewallError, ("FirewallError (HTTP 403)",))
    assert "2 cases failed" in str(run)


def test_a_failed_repeat_leaves_the_others():
    mock = knowing_mock()
    mock.when(state="ticket 3").fail("firewall", times=1)
    run = run_on(mock, tickets(), repeats=2)
    assert (run.failed, run.complete, run["urgent"].accuracy.value) == ([], False, 1)
    assert "1 case had only some repeats answered" in str(run)


def test_a_run_in_which_everything_failed_scores_nothing(tmp_path):
    mock = MockJev()
    mock.when().fail("firewall")
    run = run_on(mock, tickets())
    assert all(
        card.accuracy.value == 0 and not card.brier <= 2 and not card.ece <= 1 for card in run.values()
    )
    assert str(run).count("nothing to score") == 3
    run.save_report(tmp_path / "report.html")


def test_a_fatal_error_keeps_and_saves_what_was_paid_for(evaluated, tmp_path):
    mock, path = knowing_mock(), tmp_path / "run.jsonl"
    mock.when(state="ticket 3").fail("out_of_credit")
    with pytest.raises(StoppedError, match="stopped at case 'T-3', with 3 of 6 requests answered") as caught:
        evaluated(mock, tickets(), client={"max_concurrency": 1}, save=path)
    error = pickle.loads(pickle.dumps(caught.value))
    assert (isinstance(error, BatchError), type(error.error), error.run.usage.requests) == (
        True,
        CreditError,
        3,
    )
    for run in (error.run, Run.load(path)):
        assert (answered(run), run["urgent"].accuracy.value) == (["T-0", "T-1", "T-2"], 0.5)
        assert [case.errors for case in run.cases[3:5]] == [
            ("CreditError (HTTP 402)",),
            ("Unanswered when the run stopped",),
        ]


def test_the_budget_stops_a_run():
    with knowing_mock().client(budget=5e-5, max_concurrency=1) as jev, pytest.raises(StoppedError) as caught:
        evaluate(jev, tickets(20), Triage, **HOW)
    assert 0 < len(answered(caught.value.run)) == jev.usage.requests < 20


@pytest.mark.parametrize("stop", [ZeroDivisionError, KeyboardInterrupt])
def test_the_callers_own_error_and_ctrl_c_keep_what_was_paid_for(stop, tmp_path):
    def state(ticket):
        if ticket["id"] == "T-4":
            raise stop
        return ticket["text"]

    with knowing_mock().client(max_concurrency=1) as jev, pytest.raises(stop) as caught:
        evaluate(jev, tickets(), Triage, **HOW | {"state": state}, save=tmp_path / "run.jsonl")
    assert len(answered(caught.value.run)) == len(answered(Run.load(tmp_path / "run.jsonl"))) == 4


@pytest.mark.parametrize("backend", ["asyncio", "trio"])
def test_a_cancelled_run_is_saved(backend, tmp_path):
    mock, path = knowing_mock(), tmp_path / "run.jsonl"
    mock.when(state="ticket 0").fail("stall")

    async def main():
        with anyio.CancelScope() as scope:
            async with mock.async_client() as jev:
                await evaluate(
                    jev, tickets(), Triage, **HOW, save=path, progress=lambda n, _: n == 5 and scope.cancel()
                )

    anyio.run(main, backend=backend)
    assert Run.load(path).failed == ["T-0"]


def test_a_run_without_answers_does_not_replace_an_earlier_one(tmp_path):
    path = tmp_path / "run.jsonl"
    earlier = run_on(MockJev(), tickets(), save=path, **ONLY_URGENT)
    for fault in ("bad_key", "firewall"):
        mock = MockJev()
        mock.when().fail(fault)
        with contextlib.suppress(StoppedError):
            run_on(mock, tickets(), save=path, **ONLY_URGENT)
        assert Run.load(path) == earlier


def test_answers_survive_a_file_that_cannot_be_written_at_the_end(tmp_path):
    path = tmp_path / "run.jsonl"
    with pytest.raises(EvaluationError, match="Cannot write") as caught:
        run_on(MockJev(), tickets(), save=path, progress=lambda *_: path.mkdir(exist_ok=True))
    assert caught.value.run.complete
