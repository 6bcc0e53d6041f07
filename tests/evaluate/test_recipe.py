import pytest

from examples.recipes import threshold_and_upgrade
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
def test_the_recipe_ends_as_the_readings_demand(jev_mock, jev_url, capsys, spoilt_model, code, shows):
    if spoilt_model:
        jev_mock.when(model=spoilt_model).answer(0.9)
    jev_mock.load(SCENARIO)
    assert threshold_and_upgrade.main() == code
    assert shows in capsys.readouterr().out
