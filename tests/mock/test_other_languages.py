"""The manual's page for other languages shows the example that CI runs, and the routes that exist."""

import re

from mockserver.control import api
from mockserver.control.routes import ROUTES
from mockserver.instances import MAX_INSTANCES
from tests.support import ROOT

PAGE = (ROOT / "docs" / "other-languages.md").read_text("utf-8")
TESTS = ROOT / "examples" / "typescript" / "test"


def test_the_helper_and_the_test_are_the_examples():
    helper, first_test = re.findall(r"^```ts\n(.*?)^```", PAGE, re.M | re.S)
    assert helper == (TESTS / "mock.ts").read_text("utf-8")
    assert (TESTS / "urgency.test.ts").read_text("utf-8").startswith(first_test)


def test_the_routes_and_the_limit():
    routes = {(route.method, route.path.replace("{id}", "ID")) for route in ROUTES}
    documents = {("GET", api.SERVICE_DOCUMENT), ("GET", api.CONTROL_DOCUMENT)}
    assert set(re.findall(r"^\| `(\w+) (\S+)` \|", PAGE, re.M)) == routes | documents
    assert f"up to {MAX_INSTANCES:,} instances" in PAGE
