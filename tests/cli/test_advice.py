"""An error names the setting that it is about, and the command advises in its own words."""

import pickle
from pathlib import Path
from typing import get_args

import pytest

from typesafe_jev import errors
from typesafe_jev.cli.shared.advice import with_flags


@pytest.mark.parametrize("setting", get_args(errors.Setting))
def test_every_setting_has_the_commands_advice_even_in_an_error_that_quotes_another(setting):
    inner = errors.advised(errors.ServerError("It failed."), errors.Advice(setting, "Pass a keyword."))
    quoted = errors.quoting(errors.DeadlineError("Too late:"), inner)
    caused = errors.BatchError(f"Too late: {inner}")
    caused.__cause__ = inner
    for error in pickle.loads(pickle.dumps(quoted)), caused:
        assert str(error) == "Too late: It failed. Pass a keyword."
        assert with_flags(error).startswith("Too late: It failed. ")
        assert "keyword" not in with_flags(error)


def test_a_message_that_names_no_setting_is_left_alone():
    assert with_flags(errors.ServerError("The host said: Pass model.")) == "The host said: Pass model."


def test_a_wrong_key_is_named_by_its_providers_variable(jev, jev_mock):
    Path("note.txt").write_text("Hello")
    jev_mock.when().fail("bad_key")
    assert jev("ask", "note.txt", "--noul", "Urgent?").refusal.endswith("). Check TYPESAFE_API_KEY.")
    advice = errors.Advice("api_key", "Check api_key.", "OTHER_KEY")
    assert with_flags(errors.advised(errors.AuthenticationError("No."), advice)) == "No. Check OTHER_KEY."
