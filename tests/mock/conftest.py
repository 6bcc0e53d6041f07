import importlib
import sys
import textwrap

import httpx
import pytest

from mockserver import MockJev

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


class Caller(httpx.Client):
    """What a test in another language has: a base URL, a key, and nothing but HTTP."""

    def __init__(self, mock, url="http://127.0.0.1:8765", key="any-key"):
        super().__init__(transport=mock.transport, base_url=url, headers={"authorization": f"Bearer {key}"})
        self.mock = mock

    def ask(self, state="x", question="q", model="jev-latest", path="/v1/systemone", **options):
        questions = {question: {"type": "noul", "instructions": "Is it late?"}}
        return self.post(path, json={"model": model, "state": state, "questions": questions}, **options)

    def reading(self, state="x", question="q"):
        return self.ask(state, question).raise_for_status().json()["answers"][question]["noul"]

    def control(self, method, name, document=None):
        return self.request(method, f"/_mock/{name}", json=document).raise_for_status().json()

    def add(self, **rule):
        (rule_id,) = self.control("POST", "rules", rule)["ids"]
        return rule_id

    def instance(self):
        """A caller that reaches a new instance by its URL alone."""
        made = self.control("POST", "instances")
        caller = Caller(self.mock, made["url"])
        caller.id = made["id"]
        caller.url = made["url"]
        caller.key = made["api_key"]
        return caller

    def with_key(self, key):
        return Caller(self.mock, self.base_url, key)


@pytest.fixture
def caller(tmp_path):
    """Makes a mock from a scenario's text and keywords, and gives a `Caller` for it."""

    def make(scenario="", **keywords):
        path = tmp_path / "scenario.toml"
        path.write_text(textwrap.dedent(scenario), "utf-8")
        return Caller(MockJev(scenario=path, **keywords), key=keywords.get("api_key", "any-key"))

    return make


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
