"""The official SDK's questions and `RetryPolicy`, in a program that is halfway through moving to this one."""

import pytest

from tests.support import Script, reply
from typesafe_jev import ConfigurationError, InvalidRequestError, Noul, QuestionSet

typesafe_sdk = pytest.importorskip("typesafe_sdk")


@pytest.mark.parametrize(
    ("name", "criteria"), [("Noul", None), ("Choice", {"a": None, "b": None}), ("Score", ["low", "high"])]
)
def test_a_question_is_refused_with_the_import_to_use(connect, name, criteria):
    question = getattr(typesafe_sdk, name)(instructions="Which?", criteria=criteria)
    message = f"Question 'q' is the official SDK's {name}. Import {name} from typesafe_jev"
    script = Script(reply())
    with pytest.raises(InvalidRequestError, match=message):
        connect(script).ask("x", {"q": question})
    assert not script.requests


@pytest.mark.parametrize("is_in_a_list", [False, True])
def test_a_question_in_a_question_set_is_not_silently_left_unasked(is_in_a_list):
    question = typesafe_sdk.Noul(instructions="Is it late?")
    with pytest.raises(InvalidRequestError, match=r"Triage\.late is the official SDK's Noul"):

        class Triage(QuestionSet):
            urgent = Noul("Is it urgent?")
            late = [question] if is_in_a_list else question


def test_a_retry_policy_is_refused_with_the_import_to_use(connect):
    with pytest.raises(ConfigurationError, match=r"official SDK's RetryPolicy\. Import RetryPolicy from"):
        connect(Script(reply()), retry=typesafe_sdk.RetryPolicy())
