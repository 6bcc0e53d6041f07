import pytest

from tests.support import ROOT

SCENARIO = ROOT / "examples" / "recipes" / "scenarios" / "threshold_and_upgrade.toml"


@pytest.mark.parametrize(
    ("spoilt_model", "code", "shows"),
    [
        (None, 0, "Nothing speaks against jev-1.14.0"),
        ("jev-1.14.0", 1, "Stay on jev-1.13.0"),
        ("jev-1.13.0", 1, "cannot support precision 0.90"),
    ],
)
def test_the_recipe_ends_as_the_readings_demand(example, jev_mock, spoilt_model, code, shows):
    if spoilt_model:
        jev_mock.when(model=spoilt_model).answer(0.9)
    jev_mock.load(SCENARIO)
    # It is run and not imported, because runpy warns when a later test runs a module that is already loaded.
    done = example("recipes.threshold_and_upgrade")
    assert done.code == code
    assert shows in done.out
