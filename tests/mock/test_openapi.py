"""The served mock is held to its OpenAPI documents. `examples/typescript` compiles types made from them."""

import httpx
import pytest
from hypothesis import Phase, given, settings, strategies as st

from mockserver import MockJev
from mockserver.control.routes import ROUTES
from tests.support import KEY, png
from typesafe_jev import Box, Choice, Image, Noul, Score

schemathesis = pytest.importorskip("schemathesis", reason="it is in the dev extra")

OPERATIONS = [
    ("/openapi.json", "POST", "/v1/systemone"),
    ("/openapi.json", "GET", "/v1/models"),
    *(("/_mock/openapi.json", route.method, route.path) for route in ROUTES),
]
AUTHORIZATION = {"authorization": f"Bearer {KEY}"}
CHECKS = [
    schemathesis.checks.not_a_server_error,
    schemathesis.checks.status_code_conformance,
    schemathesis.checks.content_type_conformance,
    schemathesis.checks.response_schema_conformance,
    schemathesis.checks.negative_data_rejection,
]


@pytest.fixture(scope="module")
def url():
    mock = MockJev()
    mock.when(question="urgent").answer(0.9)  # So that the lists of rules and of requests are not empty.
    with mock.serve() as served, mock.client() as jev:
        jev.ask("x", {"urgent": Noul("Is it urgent?")})
        yield served


def operation_at(url, document, method, path):
    return schemathesis.openapi.from_url(url + document)[path][method]


@pytest.mark.parametrize(("document", "method", "path"), OPERATIONS)
def test_generated_requests_get_the_documented_replies(url, document, method, path):
    # An instance, so that the generated rules and settings reach no other test.
    if path == "/_mock/rules" or path.endswith(("settings", "reset")):
        url = httpx.post(f"{url}/_mock/instances").json()["url"]
    operation = operation_at(url, document, method, path)
    modes = [operation.as_strategy(mode) for mode in schemathesis.GenerationMode]
    has_inputs = "requestBody" in operation.definition.raw or operation.definition.raw["parameters"]

    @settings(max_examples=20 if has_inputs else 1, phases=[Phase.generate])
    @given(st.one_of(modes) if has_inputs else modes[0])
    def check(case):
        case.call_and_validate(base_url=url, headers=AUTHORIZATION, checks=CHECKS)

    check()


def test_each_kind_of_answer_fits_the_document(url):
    """Generated requests seldom name a real model, so they are seldom answered."""
    mock = MockJev()
    questions = {
        "noul": Noul("Late?"),
        "choice": Choice("Who?", ["a", "b"]),
        "score": Score("How bad?", ["low", "high"]),
        "box": Box("The desk"),
    }
    with mock.client() as jev:
        jev.ask({"photo": Image(png())}, questions)
    body = mock.requests[0].response
    assert len(body["answers"]) == 4
    operation = operation_at(url, *OPERATIONS[0])

    def fits(document):
        request = httpx.Request("POST", f"{url}/v1/systemone")
        response = httpx.Response(200, json=document, request=request)
        response.elapsed = httpx.get(f"{url}/_mock/health").elapsed
        return operation.is_valid_response(response)

    assert fits(body)
    body["answers"]["noul"]["noul"] = 1.5
    assert not fits(body)


def test_the_replies_about_an_id_fit_the_document(url):
    """A generated id never names anything."""
    instance = httpx.post(f"{url}/_mock/instances").json()
    (rule_id,) = httpx.post(f"{instance['url']}/_mock/rules", json={"answer": 1}).json()["ids"]
    for path, known_id in (("/_mock/rules/{id}", rule_id), ("/_mock/instances/{id}", instance["id"])):
        case = operation_at(url, "/_mock/openapi.json", "DELETE", path).Case(path_parameters={"id": known_id})
        assert case.call_and_validate(base_url=instance["url"], checks=CHECKS).status_code == 200
