"""Each provider's routes, names, envelopes and errors, as raw HTTP and through the SDK's presets."""

import base64
import gzip
import json
import os

import httpx
import pytest
from hypothesis import given, settings, strategies as st

from mockserver import MockError, MockJev
from tests.support import KEY, ONE, png
from typesafe_jev import (
    AuthenticationError,
    Choice,
    CreditError,
    InvalidResponseError,
    JevClient,
    JevError,
    RateLimitError,
    RefusalError,
    RetryPolicy,
    Score,
    Text,
    TooLargeError,
)

PROVIDERS = [
    "typesafe",
    "openrouter",
    "vercel",
    "cloudflare",
    "litellm",
    "databricks",
    "ollama",
    "ollaya",
    "llamacpp",
]
NO_RETRY = RetryPolicy(max_retries=0)
NOUL = {"type": "noul", "instructions": "Is it late?"}
CHOICE = {"type": "choice", "instructions": "Who?", "criteria": {"a": "One", "b": "Other"}}
CLOUDFLARE = "/client/v4/accounts/1/ai/run"
CLEF = f"{CLOUDFLARE}/@cf/cloudflare/clef"
AI_SDK = "/v4/ai/decision-model"
AI_HEADERS = {
    "ai-model-id": "typesafe-ai/jev",
    "ai-decision-model-specification-version": "4",
    "ai-gateway-protocol-version": "0.0.1",
}
PICTURE = base64.b64encode(png()).decode()


def body(model, state="x", q=NOUL, **more):
    return {"model": model, "state": state, "questions": {"q": q}, **more}


def parts(*state, q=None):
    return {"stateParts": list(state), "questions": {"q": q or {**NOUL, "type": "boolean"}}}


def send(mock, path, document=None, **headers):
    with httpx.Client(transport=mock.transport, base_url="http://127.0.0.1") as http:
        headers = {"authorization": "Bearer k", **(AI_HEADERS if path == AI_SDK else {}), **headers}
        return http.request("GET" if document is None else "POST", path, json=document, headers=headers)


ROUTES = {
    "/v1/systemone": ("typesafe", body("jev-1.16.0")),
    "/api/v1/systemone": ("openrouter", body("~typesafe/jev-latest", user="me")),
    "/api/alpha/decisions": ("openrouter", body("jev-1.13.0")),
    "/typesafe/v1/systemone": ("vercel", body("typesafe-ai/jev", providerOptions={})),
    "/as/litellm/v1/systemone": ("litellm", body("typesafe/jev-1.14.0")),
    AI_SDK: ("vercel", parts({"type": "text", "text": "x"})),
    CLOUDFLARE: ("cloudflare", {"model": "typesafe/jev", "input": {"state": "x", "questions": {"q": NOUL}}}),
    CLEF: ("cloudflare", body("clef")),
    "/ai-gateway/typesafe/v1/systemone": ("databricks", body("system.ai.typesafeai-jev-1-16-0")),
    "/as/ollama/v1/systemone": ("ollama", body("nimble")),
    "/as/ollaya/v1/systemone": ("ollaya", body("laya")),
    "/as/llamacpp/v1/systemone": ("llamacpp", body("anything")),
    "/as/other/v1/systemone": ("other", body("typesafe/jev-1.13")),
    "/v1/decisions": ("other", body("typesafe:jev@1.14")),
}


@pytest.mark.parametrize("path", ROUTES)
def test_every_route_has_the_same_rules_faults_and_log(path):
    mock, (provider, document) = MockJev(strict=True), ROUTES[path]
    model = document.get("model", "typesafe-ai/jev")
    mock.when().fail("overloaded", times=1)
    mock.when(question="q", type="noul", state="x", model=model).answer(0.37)
    refused, answered = (send(mock, path, document) for _ in range(2))
    assert (refused.status_code // 100, answered.status_code, "0.37" in answered.text) == (5, 200, True)
    assert "x-jev-mock" in refused.headers.keys() & answered.headers.keys()
    assert [(one.provider, one.model, one.state, one.questions) for one in mock.requests] == [
        (provider, model, "x", {"q": NOUL})
    ] * 2


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["", "x", "noul", "boolean", "text", "file"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["q", "type", "criteria", "data", "state"]), inner, max_size=3)
    ),
    max_leaves=5,
)


@settings(max_examples=40)
@given(
    st.sampled_from(["", "model", "state", "stateParts", "questions", "input", "images", "q", "criteria"]),
    JSON,
)
def test_no_body_crashes_a_route(field, value):
    mock = MockJev()
    for path, (_, document) in ROUTES.items():
        inner = {"q": value if field == "q" else {**CHOICE, "criteria": value}}
        changed = {"questions": inner} if field in ("q", "criteria") else {field: value}
        reply = send(mock, path, document | changed if field else [value])
        assert reply.status_code in (200, 400, 404, 422)


def answer_to(path, mock=None):
    mock = mock or MockJev()
    mock.when().answer(1)
    return send(mock, path, ROUTES[path][1])


def test_openrouters_reply():
    reply = answer_to("/api/v1/systemone")
    document = reply.json()
    assert '"noul":1}' in reply.text
    assert (document["model"], document["id"][:8]) == ("typesafe/jev-1.16-20261216", "gen-dec-")
    assert document["usage"]["cost"] == pytest.approx(document["usage"]["input_tokens"] * 0.042e-6)
    assert "x-typesafe-request-id" not in reply.headers


def test_openrouter_opts_in_by_itself_and_hides_its_models():
    mock = MockJev()
    assert (
        send(mock, "/api/v1/systemone", body("jev-latest", "7" * 70_000, {"type": "box"})).status_code == 200
    )
    hidden, shown = (send(mock, f"/api/v1/models{query}") for query in ("", "?output_modalities=decisions"))
    assert (hidden.json()["data"], len(shown.json()["data"])) == ([], 4)


def test_vercel_and_litellm_share_a_path():
    vercel = answer_to("/typesafe/v1/systemone").json()
    litellm = send(MockJev(), "/typesafe/v1/systemone", body("jev-latest"))
    assert (vercel["model"], litellm.json()["model"]) == ("typesafe-ai/jev", "jev-1.14.0")
    cost = vercel["provider_metadata"]["gateway"]["cost"]
    assert cost.startswith("0.0000")
    assert float(cost) == float(litellm.headers["x-litellm-response-cost"])


def test_cloudflare_nests_jev_and_not_clef():
    assert answer_to(CLOUDFLARE).json()["result"]["result"]["model"] == "jev-1.13.0"
    assert answer_to(CLEF).json()["result"]["model"] == "clef"


def test_the_ai_sdks_protocol():
    mock = MockJev()
    mock.when(type="choice", state={"tier": "vip"}).answer("b")
    document = send(mock, AI_SDK, parts({"type": "json", "value": {"tier": "vip"}}, q=CHOICE)).json()
    assert document["answers"] == {
        "q": {"type": "choice", "choice": "b", "probabilities": {"a": 0.1, "b": 0.9}}
    }
    assert document["providerMetadata"]["typesafe"]["confidence"] == {"q": 0.8}
    assert answer_to(AI_SDK).json()["answers"] == {"q": {"type": "boolean", "probability": 1}}

    text = {"type": "text", "text": "x"}
    image = {"type": "file", "mediaType": "image/png", "data": {"type": "data", "data": PICTURE}}
    plain, pictured = (send(mock, AI_SDK, parts(*state)).json() for state in ([text], [text, image]))
    assert pictured["usage"]["inputTokens"] > plain["usage"]["inputTokens"] + 200
    assert plain["answers"]["q"]["probability"] == mock.client().ask("x", ONE).answers["q"].noul


def test_the_ai_sdks_earlier_route():
    headers = AI_HEADERS | {"ai-evaluation-model-specification-version": "4"}
    document = {"state": "x", "questions": {"q": CHOICE}}
    assert send(MockJev(), "/v4/ai/evaluation-model", document, **headers).status_code == 200


def test_databricks_takes_basic_auth():
    path = "/ai-gateway/typesafe/v1/systemone"
    statuses = [
        send(
            MockJev(api_key=KEY),
            path,
            ROUTES[path][1],
            authorization=f"Basic {base64.b64encode(f'token:{key}'.encode()).decode()}",
        ).status_code
        for key in (KEY, "another")
    ]
    assert statuses == [200, 401]


OLLAMA, LLAMACPP = "/as/ollama/v1/systemone", "/as/llamacpp/v1/systemone"
WIDE = {**CHOICE, "criteria": dict.fromkeys(map(str, range(27)))}
MANY = {str(n): NOUL for n in range(65)}
LONG = {**NOUL, "instructions": "7" * 800}


def inside(question, **more):
    return {"model": "typesafe/jev-1.14.0", "input": {"state": "x", "questions": {"q": question}, **more}}


REFUSED = [
    ("/v1/systemone", body("typesafe/jev-1.14"), 400, "Unknown model"),
    ("/api/v1/systemone", body("typesafe/jev-9"), 400, '{"error":{"message":"Model typesafe/jev-9 does not'),
    ("/api/v1/systemone", body("jev-latest", q={**NOUL, "type": "boolean"}), 400, "invalid_union"),
    ("/as/litellm/v1/systemone", body("typesafe/jev-9"), 400, "Invalid model name"),
    (CLOUDFLARE, inside({"type": "choice", "criteria": {"a": None}}), 400, "instructions is required"),
    (CLOUDFLARE, inside({**NOUL, "weight": 1}), 400, "unknown field: weight"),
    (CLOUDFLARE, inside({**NOUL, "type": "score", "criteria": ["a"]}), 400, "2 levels"),
    ("/api/v1/systemone", body("jev-latest", "7" * 270_000), 400, r"HTTP 400: {\"detail\":{\"error_type"),
    ("/typesafe/v1/systemone", body("typesafe-ai/jev-9"), 404, "model_not_found"),
    ("/typesafe/v1/systemone", body("typesafe-ai/jev", "7" * 40_000), 400, '{"detail":{"error_type":"max_'),
    (AI_SDK, parts({"type": "text", "text": "x"}, q=NOUL), 400, "invalid_request_error"),
    (AI_SDK, parts({"type": "audio"}), 400, "invalid_request_error"),
    (CLOUDFLARE, body("typesafe/jev"), 400, '"success":false'),
    (CLOUDFLARE, {"model": "jev-latest", "input": {}}, 404, '"code":7003'),
    (CLEF, body("clef", assets={}), 422, '"code":5012'),
    (CLEF, body("clef", questions=MANY), 422, '"code":5012'),
    (CLEF, body("clef", "7" * 530_000), 413, '"code":5021'),
    (CLEF, body("clef", questions={"a:b": NOUL}), 422, "question id 'a:b'"),
    (CLEF, body("clef", questions={"a" * 101: NOUL}), 422, "question id 'aaa"),
    (CLEF, body("clef", q={**CHOICE, "instructions": ""}), 422, "instructions must not be empty"),
    (CLEF, body("clef", audio=[]), 422, "unknown field: audio"),
    (OLLAMA, body("nimble", questions=dict.fromkeys("abc", LONG)), 400, "never truncated"),
    (OLLAMA, body("jev-latest"), 404, '{"error":"model \'jev-latest\' not found"}'),
    (OLLAMA, body("nimble", questions=MANY), 400, "64 fields"),
    (OLLAMA, body("nimble", q=WIDE), 400, "26 candidates"),
    (OLLAMA, body("nimble", q={**CHOICE, "criteria": {"a": ["x"], "b": "y"}}), 400, "must be strings"),
    (OLLAMA, body("nimble", ""), 400, "state must not be empty"),
    (OLLAMA, body("nimble", "7" * 3000), 400, "input is never truncated"),
    (OLLAMA, body("nimble", "7" * 66_000), 413, "64 KiB"),
    (OLLAMA, body("nimble", images=[PICTURE]), 400, "does not support images"),
    (OLLAMA, body("clef", images=[f"data:image/png;base64,{PICTURE}"]), 400, "bare base64"),
    (LLAMACPP, body("local", images=[PICTURE]), 400, "data URL"),
    (LLAMACPP, body("local", q={"type": "box"}), 400, "invalid_request_error"),
    (LLAMACPP, body("local", q={"type": "score", "criteria": ["a", "b"]}), 400, "instructions"),
    (LLAMACPP, body("local", "7" * 600), 500, "too large to process"),
]


@pytest.mark.parametrize(("path", "document", "status", "words"), REFUSED, ids=[case[3] for case in REFUSED])
def test_each_host_refuses_in_its_own_words(path, document, status, words):
    reply = send(MockJev(), path, document)
    assert (reply.status_code, words in reply.text) == (status, True), reply.text


@pytest.mark.parametrize(
    ("path", "document"),
    [
        ("/api/v1/systemone", body("jev-latest", q={"type": "noul", "criteria": {"true": "It is late."}})),
        (CLOUDFLARE, inside({**CHOICE, "instructions": None})),
        (CLOUDFLARE, inside(NOUL, state="REF", assets={"REF": {"format": "png", "data_base64": PICTURE}})),
        (CLOUDFLARE, inside({"type": "choice", "criteria": {"a": None}}) | {"model": "typesafe/jev"}),
        (f"{CLEF}-omni", body("clef-omni", audio=[], questions={"A_b.c-1": NOUL})),
        (OLLAMA, body("tev1", questions=dict.fromkeys("abc", LONG))),
    ],
)
def test_each_host_takes_what_its_documents_allow(path, document):
    reply = send(MockJev(), path, document)
    assert reply.status_code == 200, reply.text


@pytest.mark.parametrize(
    ("model", "window"), [("clef", 65_536), ("clef-flash", 24_576), ("clef-omni", 64_000)]
)
def test_clef_answers_about_a_state_beyond_its_window_and_bills_the_window(model, window):
    reply = send(MockJev(), f"{CLOUDFLARE}/@cf/cloudflare/{model}", body(model, "7" * 70_000))
    assert reply.json()["result"]["usage"]["input_tokens"] == window


@pytest.mark.parametrize(("path", "status"), [("/typesafe/v1/systemone", 500), ("/v1/systemone", 400)])
def test_litellm_cannot_read_a_compressed_body(path, status):
    content = gzip.compress(json.dumps(body("jev-latest")).encode())
    headers = {"authorization": "Bearer k", "content-type": "application/json", "content-encoding": "gzip"}
    with httpx.Client(transport=MockJev(provider="litellm").transport, base_url="http://127.0.0.1") as http:
        assert http.post(path, content=content, headers=headers).status_code == status


def test_ollama_needs_no_key_reads_images_and_drops_assets():
    def answer(**fields):
        return send(MockJev(), OLLAMA, body("clef", "REF", **fields), authorization="").json()["answers"]["q"]

    assert answer() == answer(assets={"REF": {"format": "png", "data_base64": PICTURE}})
    assert answer() != answer(images=[PICTURE])
    assert answer()["noul"] != round(answer()["noul"], 4)


def test_a_real_hosts_name_or_the_setting_leaves_only_its_own_routes():
    path, document = "/api/v1/systemone", body("jev-latest")
    assert send(MockJev(), path, document, host="openrouter.ai").status_code == 200
    assert send(MockJev(), path, document, host="api.typesafe.ai").status_code == 404
    assert send(MockJev(), "/v1/systemone", document, host="openrouter.ai").status_code == 404
    assert send(MockJev(provider="Ollama"), path, document).status_code == 404
    assert send(MockJev(provider="openrouter"), "/v1/systemone", document).json()["provider"] == "TypeSafe"
    with pytest.raises(MockError, match=r"provider.*one of typesafe, openrouter"):
        MockJev(provider="olama")


@pytest.fixture(params=[*PROVIDERS, "clef"])
def host(request):
    """A mock of one provider, and the SDK's preset for it. Each one's table checks the other's."""
    options = {"model": "clef"} if request.param == "clef" else {}
    mock = MockJev(provider="cloudflare" if options else request.param, api_key=KEY)
    return mock, lambda **more: mock.client(retry=NO_RETRY, **options, **more)


def test_the_sdks_preset_is_answered(host):
    mock, client = host
    mock.when(question="q").answer(0.37)
    questions = {
        **ONE,
        "team": Choice("Who?", ["a", "b", "c"]),
        "risk": Score("Risk?", ["low", "mid", "high"]),
    }
    response = client().ask("x", questions)
    assert response.answers["q"].noul == 0.37
    assert response.answers["team"].choice == MockJev().client().ask("x", questions).answers["team"].choice
    answered_by = mock.requests[0].provider
    assert bool(response.request_id) == (answered_by not in ("ollama", "llamacpp"))
    assert (response.usage.cost == 0) == (answered_by in ("ollama", "ollaya", "llamacpp"))


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        ("out_of_credit", CreditError),
        ("too_large", TooLargeError),
        ("rate_limited", RateLimitError),
        ("refusal", RefusalError),
        ("missing_answer", InvalidResponseError),
        ("web_page", InvalidResponseError),
    ],
)
def test_a_fault_is_the_same_error_on_every_host(host, fault, error):
    mock, client = host
    mock.when().fail(fault)
    with pytest.raises(JevError) as caught:
        client().ask("x", ONE)
    assert type(caught.value) is error


@pytest.mark.parametrize("provider", [name for name in PROVIDERS if name != "llamacpp"])
def test_an_unknown_model_is_fatal_on_every_host(provider):
    with pytest.raises(JevError, match="no such model") as caught:
        MockJev(provider=provider).client(model="jev-9.0.0").ask("x", ONE)
    assert caught.value.fatal


def test_a_wrong_key_and_a_miss_on_every_host(host):
    mock, client = host
    with pytest.raises(AuthenticationError):
        client(api_key="another").ask("x", ONE)
    mock.configure(strict=True)
    with pytest.raises(JevError, match="No rule answers"):
        client().ask("x", ONE)


@pytest.mark.parametrize("provider", ["ollama", "llamacpp"])
def test_a_split_fits_a_local_server(provider):
    mock = MockJev(provider=provider)
    assert mock.client().ask_split(Text("The pump runs as it should.\n" * 600), ONE).complete
    assert (mock.request_count > 2, {one.status for one in mock.requests}) == (True, {200})


@pytest.mark.parametrize("provider", PROVIDERS)
def test_one_mock_is_whichever_provider_a_client_names(jev_mock, jev_url, provider):
    jev_mock.client(provider=provider).ask("x", ONE)
    assert os.environ["TYPESAFE_MOCK_URL"] == jev_url
    with JevClient(
        provider=provider, model={"ollama": "nimble", "ollaya": "laya"}.get(provider)
    ) as unmodified:
        unmodified.ask("x", ONE)
    assert [one.provider for one in jev_mock.requests] == [provider] * 2


@pytest.mark.parametrize("provider", PROVIDERS)
def test_the_environment_gives_unmodified_code_the_mocks_provider(provider, monkeypatch):
    mock = MockJev(provider=provider)
    with mock.serve() as url:
        for name, value in mock.environment(url).items():
            monkeypatch.setenv(name, value)
        with JevClient() as jev:
            jev.ask("x", ONE)
            assert provider in ("cloudflare", "databricks") or jev.models()
    assert {(one.provider, one.status) for one in mock.requests} == {(provider, 200)}


@pytest.mark.parametrize("path", ["/api/alpha/decisions", AI_SDK, CLOUDFLARE])
def test_a_gateways_route_records_and_replays_in_the_services_form(path, tmp_path):
    upstream, mock, recording = MockJev(), MockJev(), tmp_path / "r.jsonl"
    upstream.when().answer(0.37)
    with upstream.serve() as url, mock.record(url, recording):
        assert "0.37" in send(mock, path, ROUTES[path][1]).text
    model = json.loads(recording.read_text().splitlines()[1])["request"]["model"]
    replay = MockJev(replay=recording)
    assert (upstream.requests[0].provider, "0.37" in send(replay, path, ROUTES[path][1]).text) == (
        "typesafe",
        True,
    )
    assert replay.client(model=model).ask("x", ONE).answers["q"].noul == 0.37


@pytest.mark.parametrize(
    ("asked", "answered"),
    [
        ("typesafe/jev-1.16", "typesafe/jev-1.16-20261216"),
        ("jev-1.16", "typesafe/jev-1.16-20261216"),
        ("jev-latest", "typesafe/jev-1.14-20261014"),
        ("typesafe/jev-1.13", "typesafe/jev-1.13-20260917"),
    ],
)
def test_openrouter_names_the_version_that_answered(asked, answered):
    assert send(MockJev(), "/api/v1/systemone", body(asked)).json()["model"] == answered


def test_vercel_bills_every_version_at_the_list_price():
    with MockJev().client(provider="vercel", model="jev-1.16.0") as jev:
        usage = jev.ask("x", ONE).usage
    assert usage.cost == pytest.approx(usage.input_tokens * 0.042e-6)


def test_ollaya_routes_to_a_model_and_reads_a_bare_question_as_its_id():
    reply = send(MockJev(provider="ollaya"), "/v1/systemone", body("laya", q={"type": "noul"}))
    reading = reply.json()["answers"]["q"]["noul"]
    assert reply.json()["model"] == "laya:en"
    assert reading == round(reading, 4)
    assert reply.headers["x-typesafe-request-id"]


@pytest.mark.parametrize(
    ("document", "status", "code"),
    [
        (body("laya", "word " * 600), 422, "STATE_TRUNCATED"),
        (body("nimble"), 404, "MODEL_NOT_FOUND"),
        (body("laya", q=CHOICE | {"criteria": dict.fromkeys(map(str, range(256)))}), 422, "TOO_MANY_OPTIONS"),
    ],
)
def test_ollaya_refuses_with_its_own_codes(document, status, code):
    reply = send(MockJev(provider="ollaya"), "/v1/systemone", document)
    assert (reply.status_code, reply.json()["code"]) == (status, code)
