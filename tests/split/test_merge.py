"""The merge rules and the checks on them, directly."""

import pytest

from typesafe_jev import (
    Box,
    BoxAnswer,
    Choice,
    ChoiceAnswer,
    Each,
    InvalidRequestError,
    Noul,
    NoulAnswer,
    Score,
    ScoreAnswer,
)
from typesafe_jev.split.merge import MergeCheck, combine, deviation, for_members, mean, rule_for
from typesafe_jev.wire.request import collect

LEGEND = {0: "low", 1: "mid", 2: "high"}
Q = Noul("Is it?")


def nouls(*readings):
    return [NoulAnswer(noul=reading) for reading in readings]


def choice(confidence, **probabilities):
    chosen = max(probabilities, key=probabilities.get)
    return ChoiceAnswer(choice=chosen, confidence=confidence, probabilities=probabilities)


def score(confidence, *probabilities):
    levels = dict(enumerate(probabilities))
    expected = sum(level * p for level, p in levels.items())
    return ScoreAnswer(score=expected, confidence=confidence, legend=LEGEND, probabilities=levels)


def box(confidence, top=0.1, bottom=0.5, left=0.2, right=0.6):
    return BoxAnswer(box={"top": top, "bottom": bottom, "left": left, "right": right}, confidence=confidence)


@pytest.mark.parametrize(
    ("merge", "kind", "rule"),
    [
        (None, "noul", "max"),
        (None, "score", "max"),
        (None, "box", "max"),
        (None, "choice", "mean"),
        ("min", "choice", "min"),
        ({"q": "min"}, "noul", "min"),
        ({"q": None}, "choice", "mean"),
        ({"other": "min"}, "noul", "max"),
        ({"q": len}, "noul", len),
    ],
)
def test_which_rule_applies(merge, kind, rule):
    assert rule_for(merge, "q", kind) == rule


@pytest.mark.parametrize(
    ("answers", "highest", "lowest"),
    [
        (nouls(0.5, 0.9, 0.0, 0.9, 0.0), 1, 2),
        ([score(0.9, 0, 1, 0), score(1.0, 1, 0, 0), score(0.1, 0.2, 0.3, 0.5)], 2, 1),
        ([choice(0.5, a=1.0), choice(0.2, a=1.0), choice(0.8, b=0.6, a=0.4)], 2, 1),
        ([box(0.3), box(None), box(0.7)], 2, 1),
    ],
    ids=["noul, earliest on a tie", "score", "choice by confidence", "box by confidence"],
)
def test_max_and_min_pick_one_answer_whatever_its_weight(answers, highest, lowest):
    for rule, index in ("max", highest), ("min", lowest):
        merged, decider = combine(rule, answers, [1000] + [1] * (len(answers) - 1))
        assert (merged is answers[index], decider) == (True, index)


def test_the_mean_of_one_answer_is_that_answer():
    only = choice(0.123, a=0.6, b=0.39)
    assert combine("mean", [only], [5]) == (only, 0)


def test_the_mean_of_nouls_is_weighted_and_free_of_float_dust():
    assert mean(nouls(0.2, 0.6), [3, 1]) == NoulAnswer(noul=0.3)
    assert mean(nouls(0.1, 0.2), [1, 1]).noul == 0.15
    assert mean(nouls(1, 0), [1, 2]).noul == 0.333333333333


def test_the_mean_of_scores_averages_the_levels_and_derives_its_confidence():
    reworded = score(0.25, 0, 0.5, 0.5).model_copy(update={"legend": dict(enumerate("abc"))})
    merged = mean([score(1, 1, 0, 0), reworded], [3, 1])
    assert (merged.score, merged.legend) == (0.375, LEGEND)
    assert merged.probabilities == {0: 0.75, 1: 0.125, 2: 0.125}
    assert merged.confidence == 0.4375


def test_the_mean_of_choices_gives_nothing_to_an_option_where_it_was_not_offered():
    merged = mean([choice(0.2, a=0.6, b=0.4), choice(0.6, c=0.2, b=0.8)], [1, 3])
    assert list(merged.probabilities.items()) == [("a", 0.15), ("b", 0.7), ("c", 0.15)]
    assert (merged.choice, merged.confidence) == ("b", pytest.approx(0.55))


def test_the_first_option_wins_a_tie():
    assert mean([choice(1, z=1, a=0), choice(1, z=0, a=1)], [1, 1]).choice == "z"


def test_the_mean_of_boxes_has_a_confidence_only_if_all_do():
    one, other = box(0.2), box(0.6, top=0.5, bottom=0.9, left=0.6, right=1.0)
    assert mean([one, other], [3, 1]) == box(0.3, top=0.2, bottom=0.6, left=0.3, right=0.7)
    assert mean([one, box(None)], [1, 1]) == box(None)


@pytest.mark.parametrize(
    ("answers", "weights", "decider"),
    [
        (nouls(0.9, 0.5), [1, 2], 1),
        (nouls(0.2, 0.9), [3, 1], 1),
        (nouls(0.9, 0.1), [2, 3], 0),
        (nouls(0.5, 0.5), [1, 1], 0),
        ([choice(1, a=1), choice(0, b=0.6, c=0.4), choice(0, b=0.9, c=0.1)], [4, 4, 4], 2),
    ],
)
def test_a_mean_is_decided_by_the_part_that_adds_most_to_it(answers, weights, decider):
    assert combine("mean", answers, iter(weights)) == (mean(answers, weights), decider)


def test_a_function_is_decided_by_the_answer_that_it_picks_even_among_equals():
    shared = NoulAnswer(noul=0.5)
    assert combine(lambda answers: answers[-1], [shared] * 3, []) == (shared, 2)


@pytest.mark.parametrize(("made", "nearest"), [(0.45, 1), (0.55, 1), (0.0, 2), (1.0, 0)])
def test_a_function_that_makes_an_answer_is_decided_by_the_nearest(made, nearest):
    merged = NoulAnswer(noul=made)
    assert combine(lambda answers: merged, nouls(0.9, 0.5, 0.1), []) == (merged, nearest)


@pytest.mark.parametrize("returned", [0.5, None, box(1)])
def test_a_function_must_return_the_same_type_of_answer(returned):
    with pytest.raises(TypeError, match=r"^A merge function must return a NoulAnswer\.$"):
        combine(lambda answers: returned, nouls(0.5), [])


@pytest.mark.parametrize(
    "answers",
    [
        nouls(0.3, 0.5, 0.7),
        [score(1, 1 - p, p, 0) for p in (0.3, 0.5, 0.7)],
        [choice(1, a=p, b=1 - p) for p in (0.5, 0.7, 0.9)],
        [box(1, left=left, top=left / 2) for left in (0.1, 0.3, 0.5)],
    ],
    ids=["noul", "score", "the mean choice", "the least steady edge"],
)
def test_deviation_is_the_sample_standard_deviation(answers):
    assert deviation(answers, mean(answers, [1, 1, 1])) == pytest.approx(0.2)


def refusal(merge, *calls, fixed=None):
    """The message that the check refuses with, or None. Each call is a list of the parts' questions."""
    try:
        check = MergeCheck(merge, fixed or {})
        for parts in calls:
            check.require_mergeable(iter(parts))
    except InvalidRequestError as error:
        return str(error)
    return None


@pytest.mark.parametrize("rule", [None, "max", "min", "mean", len])
def test_rules_that_exist(rule):
    assert refusal(rule, [{"q": Q}] * 2) is None
    assert refusal({"q": rule}, [{"q": Q}] * 2, fixed={"q": Q, "other": Q}) is None


@pytest.mark.parametrize("rule", ["median", "MAX", "", 0, ["max"]])
def test_rules_that_do_not(rule):
    message = f'A merge rule is "max", "min", "mean" or a function, not {rule!r}.'
    assert refusal(rule) == refusal({"a": "min", "b": rule}) == message


def test_fixed_questions_have_every_key_that_merge_names():
    message = "merge names 'b', which is not one of the questions."
    assert refusal({"a": "min", "b": "min"}, fixed={"a": Q}) == message


@pytest.mark.parametrize(
    ("one", "other", "mergeable"),
    [
        (Q, Noul("Worded otherwise?"), True),
        (Choice("?", ["a", "b"]), Choice("?", ["a", "c", "d"]), True),
        (Score("?", ["a", "b"]), Score("?", ["c", "d"]), True),
        (Score("?", ["a", "b"]), Score("?", ["a", "b", "c"]), False),
        (Q, Box("?"), False),
        (Score("?", ["a", "b"]), Choice("?", ["a", "b"]), False),
    ],
)
def test_a_key_keeps_its_type_and_scale(one, other, mergeable):
    expected = None if mergeable else "Question 'q' has another type or scale in another part."
    assert refusal(None, [{"q": one}, {"r": other}, {"q": other}]) == expected
    assert refusal(None, [{"q": one}], [{"q": other}]) == expected


def test_a_key_that_no_part_asks_is_refused_where_a_default_would_merge():
    parts = [{"ruled": Q, "once": Q, "bug": Q}, {"ruled": Q, "bug": Q}]
    assert refusal({"ruled": "min", "stray": "min", "next": "min"}, parts) == (
        "merge names 'stray', which no part asks, and has no rule for 'bug'. "
        "Correct the name or, if it is meant for other inputs, give 'bug' a rule too."
    )


def test_a_near_miss_is_refused_even_for_one_part():
    assert refusal(
        {7: "min", "far": "min", "all_tesed": "min"}, [{3: Q, "all_rested": Q, "all_tested": Q}]
    ) == (
        "merge names 'all_tesed', which no part asks. Did you mean 'all_tested'? "
        "If not, give 'all_tested' a rule too."
    )


@pytest.mark.parametrize(
    ("merge", "parts"),
    [
        ({"tested": "min"}, [{"typo": Q}, {"tested": Q}, {"typo": Q}]),
        ({"tested": "min"}, []),
        ({"tested": "min"}, [{"text": Q}, {"other": Q}]),
        ({"tested": "min", "tester": "max"}, [{"tester": Q}] * 2),
    ],
    ids=["some parts ask it", "nothing is asked", "nothing is merged", "every question has a rule"],
)
def test_a_key_that_cannot_mislead_is_let_through(merge, parts):
    assert refusal(merge, parts) is None


def test_the_pieces_of_a_part_need_not_ask_what_the_plan_asks_elsewhere():
    merge, pieces = {"tested": "min"}, [{"typo": Q}] * 2
    assert refusal(merge, [{"tested": Q}, {"typo": Q}], pieces) is None
    assert refusal(merge, [{"typo": Q}], [*pieces, {"tested": Q}]) is None
    assert "'tested'" in refusal(merge, [{"typo": Q}], pieces)


def test_a_groups_rule_goes_to_each_member_that_has_none_of_its_own():
    plain, shape = collect({"topics": Each("About this?", ["billing", "delivery"]), "urgent": Noul("?")})
    billing, delivery, _ = plain
    merge = {"topics": "max", delivery: "min", "urgent": "mean"}
    assert for_members(merge, [None, shape]) == {billing: "max", delivery: "min", "urgent": "mean"}
    assert for_members("max", [shape]) == "max"


def test_a_question_about_all_needs_a_rule_once_two_parts_ask_it():
    about_all = Noul("Is every line polite?")
    assert refusal(None, [{"q": about_all}, {"other": about_all}]) is None
    assert "is asked of 2 parts" in refusal(None, [{"q": about_all}, {"q": about_all}])
    # The key's first wording is harmless, and so is the question before it.
    assert "is asked of 2 parts" in refusal(None, [{"q": Q}, {"first": Q, "q": about_all}])


def test_questions_that_have_a_rule_do_not_excuse_one_that_has_none():
    part = dict.fromkeys(["a", "b", "c"], Noul("Is every line polite?"))
    assert refusal({"a": "min", "b": "min"}, [part, part]).startswith("Question 'c'")


def test_a_choice_about_all_needs_no_rule_since_its_default_is_the_mean():
    part = {"q": Choice("Is every line polite?", ["yes", "no"])}
    assert refusal(None, [part, part]) is None
