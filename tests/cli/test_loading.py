from typing import Annotated

import pytest
from pydantic import Field

from typesafe_jev.support.failures import InputError
from typesafe_jev.support.loading import Strict, checked


class Settings(Strict):
    exclude: tuple[str, ...] = ()
    rules: dict[Annotated[str, Field(pattern="^[a-z]+$")], int] = Field(default_factory=dict)


@pytest.mark.parametrize(
    ("document", "words"),
    [
        ({"exclude": "a.js"}, "jev.toml: exclude: give a list"),
        ({"rules": {"NoPrint": 1}}, "jev.toml: rules.NoPrint: String should match"),
    ],
)
def test_a_mistake_is_told_in_the_terms_of_the_file(document, words):
    with pytest.raises(InputError, match=words):
        checked(document, Settings, "jev.toml")
