"""`Pool` a label at a time, and what it reports. The targets are low, so that few rows are needed."""

import numpy as np
import pytest

from tests.evaluate.samples import choice, score
from typesafe_jev import FirewallError, NoulAnswer, ServerError
from typesafe_jev.evaluate import EvaluationError, LabelError, NoThresholdError, find_threshold
from typesafe_jev.evaluate.choosing.pool import Pool, outcome_of
from typesafe_jev.evaluate.choosing.search import CANNOT_TELL, UNLABELLED
from typesafe_jev.evaluate.scoring.scale import Scale


def rows(*groups):
    """From groups of (how many, answer): the answers by key."""
    return dict(enumerate(answer for count, answer in groups for _ in range(count)))


SPLIT = rows((60, 0.9), (60, 0.1))


def is_likely(key):
    return key < 60


def labelled(pool, label, most=1000):
    for _ in range(most):
        if not (keys := pool.wanted(1)):
            break
        pool.set_labels({keys[0]: outcome_of(label(keys[0]), pool.scale)})
    return pool


def test_a_threshold_has_its_evidence_and_its_share_of_the_pool():
    found = find_threshold(SPLIT, is_likely, precision=0.7, positive=False, confidence=0.9)
    assert (found.value, found.positive, found.confidence) == (0.9, False, 0.9)
    assert find_threshold(SPLIT, is_likely, precision=0.7).confidence == 0.95
    assert (found.right, found.tried, found.precision.value, found.coverage.value) == (10, 10, 1, 0.5)


def test_the_order_of_labels_follows_the_seed_and_the_keys_alone():
    """A session that is resumed by a later release must ask for the same rows."""

    def asked(answers, **options):
        keys = []
        find_threshold(answers, lambda key: keys.append(key) or True, recall=0.5, **options)
        return keys[:3]

    assert asked(SPLIT) == asked(dict(reversed(SPLIT.items())), seed=np.int64(0)) == [28, 48, 44]
    assert asked(SPLIT, seed=1) != asked(SPLIT)
    assert Pool({"\udc80": 0.5}, 0, recall=0.5).labels == 0  # A key need not be valid text.


@pytest.mark.parametrize(("options", "labels"), [({}, 300), ({"budget": 3}, 3), ({"budget": 0}, 0)])
def test_no_more_labels_are_asked_for_than_the_budget(options, labels):
    with pytest.raises(NoThresholdError, match=rf"^{labels} labels so far, in a pool of 400 rows\. No thr"):
        find_threshold(rows((400, 0.1)), lambda key: False, recall=0.5, **options)


def test_none_stops_the_labelling_and_a_label_that_is_no_outcome_names_its_row():
    asked = []
    with pytest.raises(NoThresholdError, match=r"^0 labels"):
        find_threshold(SPLIT, asked.append, accuracy=0.5)
    with pytest.raises(LabelError, match=f"^Case {asked[0]}: the label 'maybe'"):
        find_threshold(SPLIT, lambda key: "maybe", accuracy=0.5)
    assert len(asked) == 1


def test_a_question_mark_is_cannot_tell_unless_it_is_an_option():
    assert outcome_of(" ? ", Scale("noul")) == CANNOT_TELL
    assert outcome_of("?", Scale.of_answer(choice(**{"a": 1, "?": 0}))) == 1


@pytest.mark.parametrize(
    ("answer", "target", "good", "bad"),
    [
        (0.1, {"accuracy": 0.5}, [False], [True, "?"]),
        (NoulAnswer(noul=0.9), {"precision": 0.5}, [True], [False, "?"]),
        (choice(a=0.1, b=0.8, c=0.1), {"precision": 0.5, "positive": "b"}, ["b"], ["a", "c"]),
        (score(0.1, 0.2, 0.7), {"precision": 0.5, "positive": 1}, [1, 2], [0, "?"]),
    ],
)
def test_which_labels_speak_for_a_cut(answer, target, good, bad):
    for label in good + bad:
        pool = labelled(Pool(rows((20, answer)), 0, **target), lambda key, label=label: label)
        assert bool(pool.thresholds()) is (label in good)


def test_a_scale_that_is_given_sets_the_order_of_the_outcomes():
    scale = Scale.of_answer(choice(b=1, a=0))
    assert Pool(rows((5, choice(a=1, b=0))), 0, scale, accuracy=0.5).scale == scale


def test_a_label_that_is_changed_or_taken_back_undoes_what_rested_on_it():
    pool = Pool(rows((20, 0.9)), 0, precision=0.5)
    (first,) = pool.wanted(1)
    labelled(pool, is_likely)
    for outcome, labels, found in (1, 7, 1), (0, 7, 0), (UNLABELLED, 6, 0), (1, 7, 1):
        pool.set_labels({first: outcome})
        assert (pool.labels, len(pool.thresholds())) == (labels, found)


def test_two_targets_take_turns_and_the_recall_cut_stays_at_that_of_precision_or_under():
    answers = rows((60, 0.9), (30, 0.4))
    pool = Pool(answers, 0, precision=0.5, recall=0.5)
    alone = [Pool(answers, 0, **{metric: 0.5}).wanted(2) for metric in ("precision", "recall")]
    assert pool.wanted(3) == [alone[0][0], alone[1][0], alone[0][1]]
    pool.set_labels({key: int(is_likely(key) or key % 5 > 0) for key in answers})
    assert [(one.metric, one.value) for one in pool.thresholds()] == [("precision", 0.4), ("recall", 0.4)]
    assert [" is 0.40 or more" in line or "every answer" in line for line in pool.report()[1::2]] == [
        True
    ] * 2


def test_labels_go_to_the_target_that_lacks_a_cut_and_stop_if_it_can_get_none():
    pool = Pool(SPLIT, 0, precision=0.5, recall=0.5)
    for_precision, for_recall = (Pool(SPLIT, 0, **{metric: 0.5}) for metric in ("precision", "recall"))
    pool.set_labels(dict.fromkeys(for_precision.wanted(12), 1))
    assert (pool.thresholds(), pool.wanted(3)) == ([], for_recall.wanted(3))
    assert pool.report()[1].startswith("Accept when the probability of yes is 0.90 or more")
    pool.set_labels(dict.fromkeys(for_precision.wanted(12), 0))
    assert pool.wanted(3) == []


def test_the_report_says_what_has_been_shown_and_what_more_labels_could_gain():
    pool = Pool(SPLIT, 0, precision=0.5)
    assert labelled(pool, is_likely, 1).report() == [
        "1 label so far, in a pool of 120 rows.",
        "No threshold has shown precision 0.50 with 95% confidence.",
        "More labels could help: a first threshold takes at least 6 more labels.",
    ]
    assert labelled(pool, is_likely, 6).report()[1:] == [
        "Accept when the probability of yes is 0.90 or more: precision is at least 0.50, with 95% "
        "confidence, for new rows like these.",
        "With at least 7 more labels, the threshold could move to 0.10, and accept 120 rows in place of 60.",
    ]
    assert Pool(SPLIT, 0, recall=0.5).report()[2].endswith("at least 7 more positive rows.")
    done = labelled(Pool(rows((20, 0.9)), 0, precision=0.5), is_likely)
    assert done.report()[2] == "More labels could gain nothing, as there is no further threshold to test."


NONE_RIGHT = "0 of 10 tested rows went right, which is under the target."


@pytest.mark.parametrize(
    ("answers", "metric", "label", "outlook"),
    [
        (
            rows((5, 0.9)),
            "precision",
            True,
            "0.00: it takes 7 more rows, and too few are left. Judge a larger pool.",
        ),
        (
            rows((99, 0.9)),
            "precision",
            False,
            f"0.90: {NONE_RIGHT} A larger pool may have the rows to test a stricter threshold.",
        ),
        (
            {key: 0.99 - key // 20 / 100 for key in range(200)},
            "accuracy",
            False,
            f"0.95: {NONE_RIGHT} Improve the question, or check the labels.",
        ),
        (rows((99, FirewallError()), (1, 0.9)), "recall", True, f"0.00: {NONE_RIGHT}"),
        (rows((99, 0.9)), "recall", True, "0.91: 0 of 10 tested rows went right, which is under the target."),
    ],
)
def test_the_report_says_why_more_labels_would_not_help(answers, metric, label, outlook):
    pool = labelled(Pool(answers, 0, **{metric: 0.5}), lambda key: label)
    assert pool.report()[2] == f"More labels would not help at the threshold {outlook}"


@pytest.mark.parametrize(
    ("answers", "options", "message"),
    [
        ([0.5], {}, "answers is a mapping from key to answer, not a list."),
        (
            SPLIT,
            {"recall": 0.5},
            "A threshold promises one thing: give one of precision, recall and accuracy.",
        ),
        (SPLIT, {"seed": -1}, "seed is a whole number from 0, not -1."),
        (SPLIT, {"budget": 1.5}, "budget is a whole number from 0, not 1.5."),
        ({"a": None, "b": FirewallError()}, {}, "No row of the pool has an answer."),
        (
            rows((50, 0.9), (25, None), (25, ServerError())),
            {},
            "50 rows in one part of the pool had no answer, so the others may not be like your traffic. "
            "Get their answers first.",
        ),
    ],
)
def test_a_pool_that_cannot_be_used_is_refused_with_the_cause(answers, options, message):
    with pytest.raises(EvaluationError) as caught:
        find_threshold(answers, is_likely, precision=0.5, **options)
    assert str(caught.value) == message


@pytest.mark.parametrize("reading", [-0.1, 1.1, "0.5"])
def test_one_reading_that_is_no_probability_is_named(reading):
    with pytest.raises(EvaluationError, match="'bad'"):
        find_threshold({"good": 0.5, "bad": reading}, is_likely, precision=0.5)


def test_a_mistake_on_a_row_with_many_copies_withholds_the_threshold():
    weights = dict.fromkeys(SPLIT, 1) | {7: 100}
    pool = Pool(SPLIT, seed=0, weights=weights, precision=0.7)
    assert pool.readings.weights.sum() == 219
    labelled(pool, lambda key: is_likely(key) and key != 7)
    assert pool.thresholds() == []
    assert pool.report()[-1] == (
        "More labels would not help at the threshold 0.90: some rows that go wrong have so many copies that "
        "the rate over all rows is under the target."
    )


def test_replacing_the_labels_takes_back_a_threshold_that_rested_on_the_old_ones():
    pool = labelled(Pool(SPLIT, seed=0, precision=0.7), is_likely)
    assert pool.thresholds()
    yes = outcome_of(True, pool.scale)
    pool.replace_labels({7: yes, "not in the pool": yes})
    assert (pool.labels, pool.thresholds()) == (1, [])
