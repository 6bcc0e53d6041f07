import pytest

from tests.policy.samples import TARGETS, Triage, evaluated, scripted
from typesafe_jev import Policy


@pytest.fixture(scope="session")
def triage_run():
    return evaluated()


@pytest.fixture(scope="session")
def policy_file(triage_run, tmp_path_factory):
    path = tmp_path_factory.mktemp("policy") / "policy.toml"
    triage_run.policy(TARGETS).save(path)
    return path


@pytest.fixture
def policy(policy_file):
    return Policy.load(policy_file, Triage)


@pytest.fixture
def mock():
    return scripted()
