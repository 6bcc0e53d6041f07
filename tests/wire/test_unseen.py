"""The checks that the model saw all of its input, called directly."""

import pytest

from tests.support import ONE, png
from typesafe_jev import Image, InvalidRequestError, InvalidResponseError, TooLargeError
from typesafe_jev.wire.providers import PROVIDERS
from typesafe_jev.wire.request import EncodedQuestions, encode
from typesafe_jev.wire.unseen import refuse_unseen_images, require_all_was_read

TEXT = encode("It is late.", EncodedQuestions(ONE))
# 202 and 402 tokens.
IMAGES = encode([Image(png(280, 280)), Image(png(280, 560))], EncodedQuestions(ONE))


def is_trusted(payload, usage, model="jev-1.14.0"):
    try:
        require_all_was_read(payload, {"usage": usage}, model)
    except InvalidResponseError as error:
        return "images" not in str(error)
    return True


def test_only_images_are_kept_from_a_provider_that_may_drop_them():
    refuse_unseen_images(TEXT, PROVIDERS["ollama"])
    refuse_unseen_images(IMAGES, PROVIDERS["typesafe"])
    with pytest.raises(InvalidRequestError, match="ollama"):
        refuse_unseen_images(IMAGES, PROVIDERS["ollama"])


@pytest.mark.parametrize("sign", [{"truncated": True}, {"state_tokens_dropped": 1}])
def test_either_sign_of_a_cut_state_is_enough(sign):
    whole = {"truncated": False, "state_tokens_dropped": 0}
    assert is_trusted(TEXT, whole)
    with pytest.raises(TooLargeError, match="ask_split"):
        require_all_was_read(TEXT, {"usage": whole | sign}, "jev-1.14.0")


def test_on_a_host_that_cuts_without_saying_so_a_bill_that_nearly_fills_the_window_is_the_sign():
    for billed in 989, None:
        require_all_was_read(TEXT, {"usage": {"input_tokens": billed}}, "other", cuts_at=1000)
    with pytest.raises(TooLargeError, match="filled the model's window of 1,000 tokens"):
        require_all_was_read(TEXT, {"usage": {"input_tokens": 990}}, "other", cuts_at=1000)


@pytest.mark.parametrize(("billed", "trusted"), [(1, False), (301, False), (302, True), (5000, True)])
def test_images_must_be_billed_at_half_their_tokens_or_more(billed, trusted):
    assert is_trusted(IMAGES, {"input_tokens": billed}) is trusted
    assert is_trusted(TEXT, {"input_tokens": billed})


@pytest.mark.parametrize("usage", [None, [], {}, {"input_tokens": 0}, {"input_tokens": "5"}])
def test_a_reply_that_counts_no_tokens_is_judged_by_its_model_alone(usage):
    assert (is_trusted(IMAGES, usage), is_trusted(IMAGES, usage, "other")) == (True, False)


@pytest.mark.parametrize(
    ("model", "trusted"),
    [("jev", True), ("TypeSafe/JEV-1.14", True), ("openjev-4b", False), ("jevons", False), ("", False)],
)
def test_only_jev_is_trusted_with_images(model, trusted):
    assert is_trusted(IMAGES, {"input_tokens": 900}, model) is trusted
    assert is_trusted(TEXT, {"input_tokens": 900}, model)
