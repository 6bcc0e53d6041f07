import pytest

from tests.policies import policy_text
from typesafe_jev import Policy


@pytest.fixture
def policy_with(tmp_path):
    def load(**contents):
        path = tmp_path / "made.toml"
        path.write_text(policy_text(**contents))
        return Policy.load(path)

    return load
