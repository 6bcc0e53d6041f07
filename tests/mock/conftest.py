import importlib
import sys
import textwrap

import pytest

# pytester forgets the modules imported after it is set up, and cryptography cannot be imported twice.
importlib.import_module("mockserver.serving.sealing.seal")


@pytest.fixture
def run(pytester, monkeypatch):
    """Runs tests in this process, with only our plugin."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")

    # Older pytests warn about a plugin that is already imported.
    monkeypatch.delitem(sys.modules, "typesafe_jev.mock_entry.plugin", raising=False)

    def start(tests, *flags):
        pytester.makepyfile(test_tool=PRELUDE + textwrap.dedent(tests))
        return pytester.runpytest("-p", "typesafe_jev.mock_entry.plugin", "-rA", "--strict-markers", *flags)

    return start


PRELUDE = """
import contextlib, os, httpx, pytest
from typesafe_jev import JevClient, JevError, Noul

def ask(jev, state="x"):
    with contextlib.suppress(JevError):
        return jev.ask(state, {"q": Noul("Late?")}).answers["q"].noul

def fetch(url):
    with contextlib.suppress(httpx.HTTPError):
        headers = {"authorization": "Bearer k"}
        return httpx.get(url, proxy=os.environ["HTTP_PROXY"], verify=False, headers=headers)
"""
