"""The checks on a reply's answers, called directly, on both sides of every bound."""

import copy
import itertools
import math
import pickle
import random
from enum import IntEnum

import pytest

from mockserver.service.readings import wire_answer
from typesafe_jev import (
    Box,
    BoxAnswer,
    BoxCoordinates,
    Choice,
    ChoiceAnswer,
    InvalidResponseError,
    Noul,
    NoulAnswer,
    RefusalError,
    Score,
    ScoreAnswer,
)
from typesafe_jev.wire.reply import read_answers
from typesafe_jev.wire.request import EncodedQuestions
from typesafe_jev.wire.rounding import score_is_possible, sum_is_possible

Size = IntEnum("Size", ["SMALL", "LARGE"])
NOT_NUMBERS = ["0.5", True, False, [0.5], {}, math.nan, math.inf, 10**400]
EDGES = {"top": 0.1, "bottom": 0.2, "left": 0.3, "right": 0.4}
REFUSAL = {"type": "refusal"}


def noul(p):
    return Noul("?"), {"type": "noul", "noul": p}


def choice(shown, chosen=0, **fields):
    probabilities = {f"o{n}": p for n, p in enumerate(shown)}
    answer = {"type": "choice", "choice": f"o{chosen}", "confidence": 0.5, "probabilities": probabilities}
    return Choice("?", list(probabilities)), answer | fields


def score(shown, value, **fields):
    probabilities = {str(n): p for n, p in enumerate(shown)}
    answer = {"type": "score", "score": value, "confidence": 0.5, "probabilities": probabilities}
    return Score("?", [f"level {n}" for n in probabilities]), answer | fields


def box(confidence=0.5, **edges):
    return Box("?"), {"type": "box", "box": EDGES | edges, "confidence": confidence}


def read(case, **options):
    question, answer = case
    return read_answers({"q": answer}, EncodedQuestions({"q": question}), **options)["q"]


def flaw(case, kind=InvalidResponseError, **options):
    with pytest.raises(InvalidResponseError) as caught:
        read(case, **options)
    assert type(caught.value) is kind
    return str(caught.value).removeprefix("The reply cannot be used: 'q' ").removesuffix(".")


# What an answer holds


def test_each_kind_is_built_whole():
    for case, expected in [
        (noul(0.25), NoulAnswer(noul=0.25)),
        (noul(0.2501), NoulAnswer(noul=0.2501)),
        (
            choice([0.2, 0.8], 1, extra=1),
            ChoiceAnswer(choice="o1", confidence=0.5, probabilities={"o0": 0.2, "o1": 0.8}),
        ),
        (
            score([0.2, 0.8], 0.8, legend={"0": "the server's"}),
            ScoreAnswer(
                score=0.8, confidence=0.5, legend={0: "level 0", 1: "level 1"}, probabilities={0: 0.2, 1: 0.8}
            ),
        ),
        (box(), BoxAnswer(box=BoxCoordinates(**EDGES), confidence=0.5)),
        (box(None), BoxAnswer(box=BoxCoordinates(**EDGES), confidence=None)),
    ]:
        answer = read(case)
        assert (answer, repr(answer)) == (expected, repr(expected))
        assert answer.model_dump_json() == expected.model_dump_json()
        assert answer.model_copy(deep=True) == pickle.loads(pickle.dumps(answer)) == expected
        assert answer.model_fields_set >= expected.model_fields_set


@pytest.mark.parametrize("steps", [100, 101])
def test_every_noul_is_itself_whether_it_has_two_decimals_or_more(steps):
    for step in range(steps + 1):
        assert read(noul(step / steps)).noul == step / steps


def test_equal_two_decimal_nouls_take_no_memory_of_their_own():
    assert read(noul(0.25)) is read(noul(0.25))


def test_outcomes_come_back_as_given_and_in_the_order_asked():
    _, answer = choice([1], choice="LARGE", probabilities={"LARGE": 0.7, "SMALL": 0.3})
    found = read((Choice("?", Size), answer))
    assert found.choice is Size.LARGE
    assert list(found.probabilities.items()) == [(Size.SMALL, 0.3), (Size.LARGE, 0.7)]
    assert list(read(score([0, 0], 0.7, probabilities={"1": 0.7, "0": 0.3})).probabilities) == [0, 1]


def test_changing_a_legend_does_not_reach_the_next_answer():
    case = score([0, 1], 1)
    read(case).legend.clear()
    assert read(case).label == "level 1"


def test_a_missing_confidence_is_worked_out_by_the_formula_of_its_kind():
    assert read(choice([0.7, 0.1, 0.2], confidence=None)).confidence == pytest.approx(0.55)
    assert read(score([0.7, 0.1, 0.2], 0.5, confidence=None)).confidence == pytest.approx(0.25)


def test_the_reply_is_left_alone_unless_it_is_to_be_consumed():
    question, answer = choice([1, 0])
    raw, asked = {"q": answer}, EncodedQuestions({"q": question})
    before = copy.deepcopy(raw)
    first = read_answers(raw, asked)
    assert repr(raw) == repr(before)
    assert (read_answers(raw, asked, consume=True), raw) == (first, {})
    with pytest.raises(InvalidResponseError, match="unanswered"):
        read_answers(raw, asked, consume=True)


# Ranges

NUMBERS = {
    "noul": (noul, lambda answer: answer.noul),
    "probability": (
        lambda p: choice([p, 1], 1) if p == 0 else choice([p, 0]),
        lambda answer: answer.probabilities["o0"],
    ),
    "confidence": (box, lambda answer: answer.confidence),
    "top": (lambda p: box(top=p, bottom=1), lambda answer: answer.box.top),
    "bottom": (lambda p: box(top=0, bottom=p), lambda answer: answer.box.bottom),
    "left": (lambda p: box(left=p, right=1), lambda answer: answer.box.left),
    "right": (lambda p: box(left=0, right=p), lambda answer: answer.box.right),
}


@pytest.mark.parametrize("name", NUMBERS)
def test_a_reading_is_a_number_from_0_to_1(name):
    make, get = NUMBERS[name]
    for good in (0, 0.0, 1, 1.0):
        assert repr(get(read(make(good)))) == repr(float(good))
    for bad in (-1e-12, 1 + 1e-12, -1, 2, 1.01, 100.0, *NOT_NUMBERS):
        assert flaw(make(bad)) == f"has a {name} that is not a number from 0 to 1"


@pytest.mark.parametrize(
    ("make", "name", "top"),
    [
        (lambda value, _: choice([1, 0], confidence=value), "confidence", 1),
        (lambda value, _: score([1, 0], 0, confidence=value), "confidence", 1),
        (lambda value, high: score([0, 0, 1] if high else [1, 0, 0], value), "score", 2),
    ],
)
def test_a_derived_number_may_overshoot_only_as_single_precision_does(make, name, top):
    for high, values in enumerate([(0, 0.0, -1e-5), (top, float(top), top + 1e-5)]):
        for value in values:
            assert repr(getattr(read(make(value, high)), name)) == repr(float(top * high))
    for bad in (-1.1e-5, top + 1.1e-5, -1, top + 1, *NOT_NUMBERS):
        assert flaw(make(bad, True)) == f"has a {name} that is not a number from 0 to {top}"


def test_a_number_that_is_needed_cannot_be_null():
    assert "a noul that" in flaw(noul(None))
    assert "a probability that" in flaw(choice([1, None]))
    assert "a score that is not" in flaw(score([1, 0], None))
    assert "a left that" in flaw(box(left=None))


def test_the_edges_of_a_box_may_meet_but_not_cross():
    assert read(box(top=0.2, left=0.4)).box == BoxCoordinates(top=0.2, bottom=0.2, left=0.4, right=0.4)
    assert flaw(box(top=0.2001)) == flaw(box(left=0.4001)) == "has a box whose edges cross"
    for bad in (None, [0.1, 0.2, 0.3, 0.4]):
        assert flaw((Box("?"), {"type": "box", "box": bad})) == "has no box"


# Outcomes


@pytest.mark.parametrize(
    "probabilities",
    [None, [1, 0], "ab", {"o0": 1}, {"o0": 1, "o2": 0}, {"o0": 1, "o1": 0, "o2": 0}, {"O0": 1, "o1": 0}],
)
def test_probabilities_are_for_exactly_the_outcomes_asked(probabilities):
    for case in choice([1, 0], probabilities=probabilities), score([1, 0], 0, probabilities=probabilities):
        assert flaw(case) == "has probabilities for other outcomes than were asked"


@pytest.mark.parametrize("chosen", ["o2", "O0", "", None, 0, ["o0"]])
def test_the_choice_is_one_of_the_options(chosen):
    assert flaw(choice([1, 0], choice=chosen)) == "chose something that is not one of its options"


# Rounding


@pytest.mark.parametrize(
    ("possible", "impossible"),
    [
        ([0.5, 0.48], [0.5, 0.479999]),
        ([0.52, 0.5], [0.520001, 0.5]),
        ([0.95] + [0] * 9, [0.949999] + [0] * 9),
        ([0.96] + [0.01] * 9, [0.960001] + [0.01] * 9),
        ([0.5] + [0] * 99, [0.499999] + [0] * 99),
        ([0.51] + [0.01] * 99, [0.510001] + [0.01] * 99),
        # Zeros, and what is below half a step, were not rounded up by half a step.
        ([0.52, 0.5] + [0] * 98, [0.520001, 0.5] + [0] * 98),
        ([0.96] + [0.01] * 9 + [0.001] * 90, [0.960001] + [0.01] * 9 + [0.001] * 90),
        ([0] * 200, [0] * 199),
        ([1, 0], [1, 1]),
    ],
)
def test_the_sum(possible, impossible):
    assert (sum_is_possible(possible), sum_is_possible(impossible)) == (True, False)
    assert list(read(choice(possible)).probabilities.values()) == possible
    assert flaw(choice(impossible)) == f"has probabilities that sum to {sum(impossible):.2f}"


def test_a_score_has_its_sum_checked_too():
    assert read(score([0.98, 0], 0)).score == 0
    assert flaw(score([0.97, 0], 0)) == "has probabilities that sum to 0.97"


@pytest.mark.parametrize(
    ("possible", "impossible"),
    [
        ([0.49, 0.51], [0.49, 0.510001]),
        ([0.3, 0.32, 0.19, 0.19], [0.3, 0.19, 0.19, 0.320001]),
        ([0, 0.02] + [0.01] * 98, [0, 0.03] + [0.01] * 97),
    ],
)
def test_the_choice_may_trail_the_likeliest_by_two_steps(possible, impossible):
    assert read(choice(possible)).choice == "o0"
    assert flaw(choice(impossible)) == "chose an option that is not the likeliest"


@pytest.mark.parametrize(
    ("shown", "lowest", "highest"),
    [
        ([0.5, 0.5], 0.485, 0.515),
        ([0, 1, 0], 0.985, 1.015),
        ([0.2, 0.3, 0.5], 1.275, 1.325),
        ([0.1] * 10, 4.245, 4.755),
        ([0] * 4 + [1] + [0] * 5, 3.955, 4.055),
        ([0] * 9 + [1], 8.905, None),
        ([1] + [0] * 9, None, 0.095),
        ([0, 0, 0.5, 0.49, 0], 2.445, 2.525),
        # A server that works from the rounded probabilities gets 2.45 or 2.55 here.
        ([0, 0, 0.49, 0.49], 2.44, 2.505),
        ([0, 0, 0.51, 0.51], 2.495, 2.56),
    ],
)
def test_the_score(shown, lowest, highest):
    for bound, beyond in (lowest, -1e-6), (highest, 1e-6):
        if bound is not None:
            assert score_is_possible(bound, shown)
            assert read(score(shown, bound)).score == bound
            assert flaw(score(shown, bound + beyond)) == "has a score that its probabilities contradict"


def test_a_score_of_another_level_is_refused():
    for likeliest, claimed in itertools.permutations(range(3), 2):
        shown = [float(level == likeliest) for level in range(3)]
        assert "contradict" in flaw(score(shown, float(claimed)))


def true_distributions(counts):
    """From flat to nearly certain."""
    chance = random.Random(0)
    for count in counts:
        for sharpness in (0.1, 1, 3, 10, 40):
            for _ in range(8):
                weights = [chance.random() ** sharpness for _ in range(count)]
                total = sum(weights)
                yield [weight / total for weight in weights]


@pytest.mark.parametrize("decimals", [2, 3, 4, 17])
def test_whatever_rounding_each_number_gives_is_accepted(decimals):
    for true in true_distributions([1, 2, 3, 5, 10, 26, 100, 255]):
        shown = [round(p, decimals) for p in true]
        assert list(read(choice(shown, true.index(max(true)))).probabilities.values()) == shown
        if 2 <= len(true) <= 10:
            value = round(sum(level * p for level, p in enumerate(true)), decimals)
            assert read(score(shown, value)).score == pytest.approx(value)


def test_whatever_rounding_that_keeps_the_sum_gives_is_accepted():
    for true in true_distributions([*range(2, 11), 100, 255]):
        for question, _ in [choice(true), *([score(true, 0)] if len(true) <= 10 else [])]:
            answer = wire_answer(question.model_dump(), true)
            assert getattr(read((question, answer)), question.type) == answer[question.type]


def test_a_stored_answer_need_not_agree_with_itself_but_keeps_its_shape():
    """The first release accepted, and so cached, the first two of these."""
    for case in (
        score([0] * 9 + [1], 8.55),
        choice([0.6, 0.6] + [0] * 98),
        choice([0.1, 0.9]),
        score([0, 0], 0),
    ):
        assert flaw(case)
        assert list(read(case, stored=True).probabilities.values()) == list(case[1]["probabilities"].values())
    assert "not a number" in flaw(choice([2, 0]), stored=True)
    assert "other outcomes" in flaw(choice([1, 0], probabilities={"o0": 1}), stored=True)


# The error


def test_an_answer_must_be_there_and_of_its_questions_type():
    for answer in (None, 0.5, "noul", [{"type": "noul", "noul": 0.5}]):
        assert flaw((Noul("?"), answer)) == "is unanswered"
    for answer in ({}, {"noul": 0.5}, {"type": "Noul", "noul": 0.5}, choice([1])[1]):
        assert flaw((Noul("?"), answer)) == "is a noul but got an answer of another type"
    for raw in (None, [], "q"):
        with pytest.raises(InvalidResponseError, match="'q' is unanswered"):
            read_answers(raw, EncodedQuestions({"q": Noul("?")}))


def test_only_refusals_alone_make_a_refusal_error():
    assert flaw((Noul("?"), REFUSAL), RefusalError) == "was refused by the gateway's model"
    assert flaw(choice([1, 0], probabilities={}), RefusalError) == (
        "has an empty distribution, which a gateway sends when it does not know"
    )
    asked = EncodedQuestions({f"q{n}": Noul("?") for n in range(7)})
    for last, kind in (REFUSAL, RefusalError), (noul(0.5)[1], RefusalError), (None, InvalidResponseError):
        with pytest.raises(InvalidResponseError) as caught:
            read_answers(dict.fromkeys(asked.ids, REFUSAL) | {"q6": last}, asked)
        assert type(caught.value) is kind


@pytest.mark.parametrize(("count", "ending"), [(1, ""), (5, ""), (6, "; and 1 more"), (9, "; and 4 more")])
def test_the_first_five_flaws_are_named(count, ending):
    with pytest.raises(InvalidResponseError) as caught:
        read_answers({}, EncodedQuestions({("a", n): Noul("?") for n in range(count)}))
    named = "; ".join(f"('a', {n}) is unanswered" for n in range(min(count, 5)))
    assert str(caught.value) == f"The reply cannot be used: {named}{ending}."


def test_a_long_key_is_cut():
    with pytest.raises(InvalidResponseError, match=r": 'k{59} is unanswered"):
        read_answers({}, EncodedQuestions({"k" * 500: Noul("?")}))
