"""The manual's service that routes with a policy."""

import re
import sys
from types import ModuleType

from fastapi.testclient import TestClient

from tests.policy.samples import TARGETS, scripted, ticket
from tests.support import ROOT


def test_it_routes_on_the_fallback_too(triage_run, jev_mock, jev_url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    triage_run.policy({name: TARGETS[name] for name in ("urgent", "team")}).save("policy.toml")
    service = ModuleType("service")
    monkeypatch.setitem(sys.modules, "service", service)
    page = (ROOT / "docs" / "fastapi.md").read_text("utf-8")
    exec("".join(re.findall(r"^```python\n(.*?)^```", page, re.M | re.S)), vars(service))

    scripted(jev_mock).when(provider="typesafe").fail("out_of_credit", after=1)
    with TestClient(service.deciding_app) as client:
        queues = [client.post("/tickets", json=ticket(kind)).json() for kind in ("outage", "slow", "thanks")]
    assert queues == ["on call", "a person", "billing"]
