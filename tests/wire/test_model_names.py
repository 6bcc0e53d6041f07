import pytest

from typesafe_jev.wire.model_names import is_alias_of_jev, may_change_model, version_named_in
from typesafe_jev.wire.providers import service_name_of


@pytest.mark.parametrize(
    ("name", "version", "at_the_service", "is_alias", "may_change"),
    [
        ("jev-1.14.0", "jev-1.14.0", "jev-1.14.0", False, False),
        ("typesafe/jev-1.14-20261014", "jev-1.14.0", "jev-1.14.0", False, False),
        ("typesafe/jev-1.14", "jev-1.14.0", "jev-1.14.0", False, True),
        ("typesafe/jev", None, "jev-1.13.0", False, True),
        ("~typesafe/jev-latest", None, "jev-latest", True, True),
        ("jev-preview", None, "jev-preview", True, True),
        ("nimble:latest", None, "nimble:latest", False, True),
    ],
)
def test_what_a_name_says(name, version, at_the_service, is_alias, may_change):
    assert version_named_in(name) == version
    assert service_name_of(name) == at_the_service
    assert is_alias_of_jev(name) == is_alias
    assert may_change_model(name) == may_change
