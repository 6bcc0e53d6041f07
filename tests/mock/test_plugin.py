import subprocess
import sys

DOWNSTREAM = """
import os
import pytest
from typesafe_jev import JevClient, Noul

Q = {"q": Noul("Late?")}

@pytest.mark.parametrize("n", range(4))
def test_isolated(jev_mock, jev_url, n):
    assert not jev_mock.rules and not jev_mock.requests
    jev_mock.when().answer(n / 10)
    assert os.environ["TYPESAFE_BASE_URL"] == jev_url
    with JevClient() as jev:
        assert jev.ask("x", Q).answers["q"].noul == n / 10

def test_environment_is_restored():
    assert "TYPESAFE_BASE_URL" not in os.environ

@pytest.mark.asyncio
async def test_asyncio(jev_async_client, jev_mock):
    await jev_async_client.ask("x", Q)
    assert jev_mock.request_count == 1

@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])
async def test_anyio(jev_async_client, anyio_backend):
    assert len(await jev_async_client.ask_many(["x", "y"], Q)) == 2

def test_failing(jev_client):
    assert jev_client.ask("a lost " + "parcel", Q).answers["q"].noul > 1
"""


def test_a_downstream_project_under_xdist(pytester):
    pytester.makepyfile(DOWNSTREAM)
    result = pytester.runpytest_subprocess("-n", "2", "--strict-markers")
    result.assert_outcomes(passed=8, failed=1)
    result.stdout.fnmatch_lines(
        ["*Requests to the Jev mock*", "POST /v1/systemone -> 200", '*state: "a lost parcel"']
    )


def test_the_plugin_imports_nothing_heavy():
    program = "import sys, mockserver.pytest_plugin; print({'pydantic', 'typesafe_jev'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
