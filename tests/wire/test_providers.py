"""The presets. Every client here has a canned transport, so no request leaves the process."""

import json
import threading

import httpx
import pytest

from tests.support import ONE, Script, png, reply
from typesafe_jev import (
    AuthenticationError,
    BatchError,
    ConfigurationError,
    CreditError,
    Host,
    Image,
    InvalidRequestError,
    InvalidResponseError,
    JevClient,
    JevError,
    Limits,
    RetryPolicy,
    Text,
    TooLargeError,
    count_tokens,
)
from typesafe_jev.cli.main import main

KEYS = ["TYPESAFE_API_KEY", "OPENROUTER_API_KEY", "AI_GATEWAY_API_KEY", "CLOUDFLARE_API_TOKEN"]
KEYS += ["LITELLM_PROXY_API_KEY", "DATABRICKS_TOKEN", "OLLAMA_API_KEY"]
CLOUDFLARE = "https://api.cloudflare.com/client/v4/accounts/7/ai/run"


@pytest.fixture(autouse=True)
def _variables(monkeypatch):
    for name in KEYS:
        monkeypatch.setenv(name, name)
    monkeypatch.setenv("CLOUDFLARE_ACCOUNT_ID", "7")
    monkeypatch.setenv("DATABRICKS_HOST", "work.example")


def client_of(*responses, **options):
    script = Script(*responses or [reply(result=reply().json())])
    client = JevClient(transport=httpx.MockTransport(script), retry=RetryPolicy(max_retries=0), **options)
    return client, script


def sent_by(**options):
    """The URL, key and model of a request."""
    client, script = client_of(**options)
    client.ask("x", ONE)
    request = script.requests[0]
    return str(request.url), request.headers.get("authorization", " ").split(" ")[1], script.sent["model"]


@pytest.mark.parametrize(
    ("provider", "url", "key", "default", "pinned"),
    [
        ("typesafe", "https://api.typesafe.ai", KEYS[0], "jev-latest", "jev-1.14.0"),
        ("OpenRouter", "https://openrouter.ai/api", KEYS[1], "~typesafe/jev-latest", "typesafe/jev-1.14"),
        (
            "vercel",
            "https://ai-gateway.vercel.sh/typesafe",
            KEYS[2],
            "typesafe-ai/jev",
            "typesafe-ai/jev-1.14.0",
        ),
        ("cloudflare", CLOUDFLARE, KEYS[3], "typesafe/jev-1.14.0", "typesafe/jev-1.14.0"),
        ("litellm", "http://localhost:4000/typesafe", KEYS[4], "jev-latest", "jev-1.14.0"),
        (
            "databricks",
            "https://work.example/ai-gateway/typesafe",
            KEYS[5],
            *["system.ai.typesafeai-jev-1-14-0"] * 2,
        ),
        ("llamacpp", "http://127.0.0.1:8080", "", "local", "jev-1.14.0"),
    ],
)
def test_a_preset(monkeypatch, provider, url, key, default, pinned):
    url += "" if provider == "cloudflare" else "/v1/systemone"
    assert sent_by(provider=provider) == (url, key, default)
    monkeypatch.setenv("TYPESAFE_PROVIDER", provider)
    assert sent_by(model="jev-1.14.0") == (url, key, pinned)
    assert sent_by(endpoint="http://127.0.0.1/d?v=1", api_key="own", model="m") == (
        "http://127.0.0.1/d?v=1",
        "own",
        "m",
    )


@pytest.mark.parametrize(
    ("provider", "name", "value", "url"),
    [
        ("ollama", "OLLAMA_HOST", "", "http://localhost:11434"),
        ("ollama", "OLLAMA_HOST", ":9", "http://localhost:9"),
        ("ollama", "OLLAMA_HOST", "box", "http://box:11434"),
        ("ollama", "OLLAMA_HOST", "box/path", "http://box:11434/path"),
        ("ollama", "OLLAMA_HOST", "box:9", "http://box:9"),
        ("openrouter", "OPENROUTER_BASE_URL", "http://box/api/v1/", "http://box/api"),
        ("litellm", "LITELLM_PROXY_API_BASE", "http://box/typesafe", "http://box/typesafe"),
        ("litellm", "LITELLM_PROXY_API_BASE", "http://box/v1", "http://box/typesafe"),
    ],
)
def test_a_hosts_own_url_variable(monkeypatch, provider, name, value, url):
    monkeypatch.setenv(name, value)
    assert sent_by(provider=provider, model="m")[0] == f"{url}/v1/systemone"


def test_a_key_goes_only_with_its_own_url(monkeypatch):
    monkeypatch.setenv("TYPESAFE_BASE_URL", "http://127.0.0.1")
    assert sent_by(provider="openrouter")[:2] == ("https://openrouter.ai/api/v1/systemone", KEYS[1])
    assert sent_by(base_url="https://openrouter.ai/api")[1] == KEYS[1]
    monkeypatch.setenv("TYPESAFE_PROVIDER", "openrouter")
    assert sent_by()[:2] == ("http://127.0.0.1/v1/systemone", KEYS[1])
    assert sent_by(base_url="https://other.example")[1] == KEYS[0]
    assert sent_by(base_url="https://other.example", provider="openrouter")[1] == KEYS[1]
    with pytest.raises(ConfigurationError, match="TypeSafe's own"):
        client_of(base_url="https://api.typesafe.ai")
    monkeypatch.delenv("OPENROUTER_API_KEY")
    with pytest.raises(ConfigurationError, match="Set OPENROUTER_API_KEY"):
        client_of(provider="openrouter")


@pytest.mark.parametrize(
    "variables",
    [
        {"TYPESAFE_PROVIDER": "openrouter"},
        {"TYPESAFE_PROVIDER": "openrouter", "OPENROUTER_BASE_URL": "http://127.0.0.1"},
        {"TYPESAFE_PROVIDER": "openrouter", "TYPESAFE_BASE_URL": "https://relay.example"},
        {"TYPESAFE_BASE_URL": "https://OpenRouter.ai.:443/api"},
        {"TYPESAFE_ENDPOINT": "https://eu.openrouter.ai/api/alpha/decisions"},
    ],
)
def test_the_services_key_stays_behind_when_variables_move_a_program_to_a_gateway(monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    headers = {"Authorization": "Bearer from-a-vault", "X-Api-Key": "from-a-vault", "X-Title": "Desk"}
    client, script = client_of(api_key="from-a-vault", headers=headers)
    client.ask("x", ONE)
    sent = script.requests[0].headers
    assert (sent["authorization"], sent["x-title"]) == ("Bearer OPENROUTER_API_KEY", "Desk")
    assert "from-a-vault" not in str(sent.raw)

    monkeypatch.delenv("OPENROUTER_API_KEY")
    for options in {}, {"api_key": "from-a-vault"}:
        with pytest.raises(ConfigurationError, match="Set OPENROUTER_API_KEY"):
            client_of(**options)
    assert sent_by(provider="openrouter", api_key="its-own")[1] == "its-own"


def test_a_local_server_that_a_variable_names_gets_no_key_of_the_services(monkeypatch):
    monkeypatch.setenv("TYPESAFE_PROVIDER", "llamacpp")
    monkeypatch.setenv("TYPESAFE_BASE_URL", "http://box:8080")
    assert sent_by()[1] == sent_by(api_key="from-a-vault")[1] == ""


def test_a_gateways_key_does_not_go_to_another_gateways_host():
    assert sent_by(provider="vercel", base_url="https://openrouter.ai/api")[1] == "OPENROUTER_API_KEY"
    assert sent_by(provider="vercel", base_url="https://notopenrouter.ai")[1] == "AI_GATEWAY_API_KEY"


@pytest.mark.parametrize("url", ["https://api.typesafe.ai:443", "https://API.typesafe.ai."])
def test_a_gateways_key_does_not_go_to_the_service_however_its_url_is_spelt(url):
    with pytest.raises(ConfigurationError, match="TypeSafe's own"):
        client_of(provider="openrouter", base_url=url)


def test_a_passed_key_that_is_known_to_be_another_providers_is_refused(monkeypatch):
    for options in (
        {"api_key": "OPENROUTER_API_KEY"},
        {"api_key": "TYPESAFE_API_KEY", "provider": "vercel"},
        {"api_key": "TYPESAFE_API_KEY", "base_url": "https://openrouter.ai/api"},
        {"fallback": Host(provider="openrouter", api_key="TYPESAFE_API_KEY")},
    ):
        with pytest.raises(ConfigurationError, match="so it is not sent to"):
            client_of(**options)
    assert sent_by(api_key="OPENROUTER_API_KEY", base_url="https://relay.example")[1] == "OPENROUTER_API_KEY"
    monkeypatch.setenv("OPENROUTER_API_KEY", "TYPESAFE_API_KEY")
    assert sent_by(api_key="TYPESAFE_API_KEY", provider="openrouter")[1] == "TYPESAFE_API_KEY"


def test_a_fallback_to_the_service_does_not_take_its_key_to_the_gateways_url(monkeypatch):
    monkeypatch.setenv("TYPESAFE_PROVIDER", "openrouter")
    monkeypatch.setenv("TYPESAFE_BASE_URL", "https://relay.example")
    for options in {"fallback": "typesafe"}, {"provider": "typesafe"}:
        with pytest.raises(ConfigurationError, match="TYPESAFE_BASE_URL is for openrouter"):
            client_of(**options)


@pytest.mark.parametrize(
    "url", ["http://api.typesafe.ai", "HTTP://API.TYPESAFE.AI.:443/v1", "http://openrouter.ai/api"]
)
def test_no_key_goes_to_a_provider_over_plain_http(monkeypatch, url):
    for options in {"base_url": url}, {"endpoint": url}, {"fallback": Host(base_url=url, api_key="own")}:
        with pytest.raises(ConfigurationError, match="unencrypted"):
            client_of(**options)
    monkeypatch.setenv("TYPESAFE_BASE_URL", url)
    with pytest.raises(ConfigurationError, match="unencrypted"):
        client_of()


@pytest.mark.parametrize("status", [404, 405])
def test_a_missing_route_is_named_without_the_secrets_in_its_url(status):
    path = "/hooks/Zq81xLw0abc/v2/decisions"
    refusal = httpx.Response(status, text=f"Cannot POST {path}?code=Pp07rrT5aa")
    client, _ = client_of(refusal, endpoint=f"http://127.0.0.1{path}?code=Pp07rrT5aa")
    with pytest.raises(ConfigurationError, match=r" at /hooks/\[redacted\]/v2/decisions ") as caught:
        client.ask("x", ONE)
    assert "Zq81" not in str(caught.value)
    assert "Pp07" not in str(caught.value)


@pytest.mark.parametrize(
    ("provider", "path"),
    [
        ("vercel", "/typesafe/v1/systemone"),
        ("cloudflare", "/client/v4/accounts/account/ai/run"),
        ("databricks", "/ai-gateway/typesafe/v1/systemone"),
    ],
)
def test_a_mocks_variable_moves_a_preset_and_keeps_the_real_key_back(monkeypatch, provider, path):
    monkeypatch.setenv("TYPESAFE_MOCK_URL", "http://127.0.0.1:9")
    assert sent_by(provider=provider)[:2] == (f"http://127.0.0.1:9/as/{provider}{path}", KEYS[0])


def test_what_is_missing_is_named(monkeypatch):
    monkeypatch.delenv("DATABRICKS_HOST")
    for options, message in [
        ({"provider": "databricks"}, "needs DATABRICKS_HOST"),
        ({"provider": "ollama"}, "no default model"),
        ({"provider": "open-router"}, "one of typesafe, openrouter"),
        ({"base_url": "http://a", "endpoint": "http://b"}, "not both"),
    ]:
        with pytest.raises(ConfigurationError, match=message):
            sent_by(**options)
    with pytest.raises(AuthenticationError, match="AI_GATEWAY_API_KEY"):
        client_of(httpx.Response(401), provider="vercel")[0].ask("x", ONE)


def test_cloudflares_own_model_has_its_own_route_body_price_and_limits():
    flat = httpx.Response(200, json={"result": reply().json()}, headers={"cf-ray": "ray"})
    client, script = client_of(flat, provider="cloudflare", model="clef")
    response = client.ask("x", ONE)
    assert (script.requests[0].url, script.sent["state"]) == (f"{CLOUDFLARE}/@cf/cloudflare/clef", "x")
    assert (response.usage.cost, response.request_id, client.limits.questions) == (0.000072, "ray", 64)


def test_an_endpoint_is_exact_for_that_model_too():
    assert (
        sent_by(provider="cloudflare", model="clef", endpoint="http://127.0.0.1/e")[0] == "http://127.0.0.1/e"
    )


def test_openrouter_lists_decision_models_only_when_asked():
    client, script = client_of(httpx.Response(200, json={"data": []}), provider="openrouter")
    client.models()
    assert script.requests[0].url == "https://openrouter.ai/api/v1/models?output_modalities=decisions"


def test_a_local_server_is_free_and_its_limits_can_be_replaced():
    client, _ = client_of(provider="llamacpp", budget=0, limits=Limits())
    assert (client.ask("x", ONE).usage.cost, client.limits) == (0, Limits())


def vercel(credential, success=True, **more):
    attempts = [{"providerAttempts": [{"credentialType": credential, "success": success}]}]
    gateway = {"cost": "1", "marketCost": "2", "generationId": "id", "routing": {"modelAttempts": attempts}}
    return reply(headers={}, provider_metadata={"gateway": gateway | more})


UPSTREAM = {"input_tokens": 1_000_000, "cost": 1, "cost_details": {"upstream_inference_cost": 2}}


@pytest.mark.parametrize(
    ("response", "cost"),
    [
        (reply(headers={}, id="id", usage=UPSTREAM), 1),
        (reply(headers={}, id="id", usage=UPSTREAM | {"is_byok": True}), 3),
        (reply(headers={}, id="id", usage=UPSTREAM | {"is_byok": True, "cost_details": None}), 1.042),
        (vercel("system"), 1),
        (vercel("byok", success=False), 1),
        (vercel("byok"), 3),
        (vercel("system", surchargeCost="0.5", gatewayCost="1.5"), 1.5),
        (vercel("byok", surchargeCost="0.5", gatewayCost="1.5"), 3.5),
        (reply(headers={"x-litellm-response-cost": "5", "x-litellm-call-id": "id"}, usage=UPSTREAM), 5),
    ],
)
def test_cost_and_request_id_are_found_without_a_preset(response, cost):
    result = client_of(response, base_url="http://127.0.0.1")[0].ask("x", ONE)
    assert (result.usage.cost, result.request_id) == (cost, "id")


def test_a_dearer_gateway_is_learned_before_a_burst_can_pass_the_budget(connect):
    cost = count_tokens("x", ONE).cost

    def dear(_):
        threading.Event().wait(0.01)
        return reply(usage={"input_tokens": 1, "cost": cost * 10})

    client = connect(dear, budget=cost * 35)
    with pytest.raises(BatchError):
        client.ask_many(["x"] * 30, ONE)
    assert client.usage.requests == 3


@pytest.mark.parametrize(
    ("status", "body", "error"),
    [
        (400, {"error": "prompt 3 has 2100 tokens; expected 1\u20132048"}, TooLargeError),
        (400, {"message": "The input is longer than the model's context length."}, TooLargeError),
        (400, {"error": {"message": "x", "code": "context_length_exceeded"}}, TooLargeError),
        (400, {"errors": [{"code": 5021, "message": "x"}]}, TooLargeError),
        (400, {"error": "criteria must contain 2\u201326 candidates"}, InvalidRequestError),
        (429, {"error": {"message": "x", "type": "budget_exceeded"}}, CreditError),
        (422, {"error": {"message": "Budget has been exceeded! Current cost: 5", "type": None}}, CreditError),
        (413, {"error": {"message": "This request requires more credits.", "code": 413}}, CreditError),
        (429, {"errors": [{"code": 4006, "message": "x"}]}, CreditError),
        (
            422,
            {"detail": [{"loc": ["state"], "msg": "bad", "input": "insufficient funds"}]},
            InvalidRequestError,
        ),
    ],
)
def test_too_large_and_out_of_credit_in_any_wording(status, body, error):
    with pytest.raises(JevError) as caught:
        client_of(httpx.Response(status, json=body), base_url="http://127.0.0.1")[0].ask("x", ONE)
    assert type(caught.value) is error


@pytest.mark.parametrize("sign", [{"truncated": True}, {"state_tokens_dropped": 5}])
def test_an_answer_about_a_cut_state_is_billed_and_refused_and_a_split_cuts_again(connect, sign):
    client = connect(
        lambda request: reply(usage={"input_tokens": 9} | (sign if len(request.content) > 900 else {}))
    )
    with pytest.raises(TooLargeError, match="cut the state") as caught:
        client.ask("It is late. " * 200, ONE)
    assert caught.value.usage == client.usage
    result = client.ask_split(Text("It is late. " * 200), ONE)
    assert result.complete
    assert result.usage.requests == client.usage.requests - 1 > len(result.parts) > 2


@pytest.mark.parametrize(
    ("provider", "model"),
    [
        ("ollama", "m"),
        ("llamacpp", "m"),
        ("vercel", "m"),
        ("cloudflare", "clef"),
        ("cloudflare", "jev-1.13.0"),
    ],
)
def test_an_image_is_not_sent_where_it_may_be_ignored(provider, model):
    client, script = client_of(provider=provider, model=model, base_url="http://127.0.0.1")
    with pytest.raises(InvalidRequestError, match="images"):
        client.ask(Image(png()), ONE)
    assert not script.requests


@pytest.mark.parametrize(
    ("response", "provider", "trusted"),
    [
        (reply(model="typesafe/jev-1.14-20261014"), "openrouter", True),
        (reply(model="backend-7"), "databricks", True),
        (reply(model="openjev-qwen35-4b"), "litellm", False),
        (reply(usage={"input_tokens": 40}), "litellm", False),
    ],
)
def test_an_answer_that_cannot_have_seen_its_image_is_refused(response, provider, trusted):
    client, _ = client_of(response, provider=provider)
    if trusted:
        assert client.ask(Image(png()), ONE).answers
    else:
        with pytest.raises(InvalidResponseError, match="images"):
            client.ask(Image(png()), ONE)


def test_ollaya_needs_a_model_and_is_free(monkeypatch):
    assert sent_by(provider="ollaya", model="laya") == ("http://localhost:11435/v1/systemone", "", "laya")
    monkeypatch.setenv("OLLAYA_API_KEY", "local-key")
    assert sent_by(provider="ollaya", model="laya")[1] == "local-key"
    client, _ = client_of(provider="ollaya")
    assert client.ask("x", ONE, model="laya").usage.cost == 0
    with pytest.raises(ConfigurationError, match="no default model"):
        client.ask("x", ONE)


def test_ollayas_codes_are_understood():
    cut = {"error": "state: too long", "code": "STATE_TRUNCATED", "detail": [{"type": "state_truncated"}]}
    client, _ = client_of(httpx.Response(422, json=cut), model="laya")
    with pytest.raises(TooLargeError, match="state: too long"):
        client.ask("x", ONE)
    client, _ = client_of(httpx.Response(404, json={"error": "Pull it.", "code": "MODEL_NOT_FOUND"}))
    with pytest.raises(JevError, match="no such model"):
        client.ask("x", ONE)


@pytest.mark.parametrize(
    ("provider", "model", "dollars_a_million"),
    [
        ("vercel", "jev-1.16.0", 0.042),
        ("vercel", "typesafe-ai/jev-1.16.0", 0.042),
        ("cloudflare", "clef", 0.24),
        ("cloudflare", "@cf/cloudflare/clef", 0.24),
        ("cloudflare", "@cf/cloudflare/clef-flash", 0.038),
    ],
)
def test_a_model_has_one_price_under_each_of_its_names(provider, model, dollars_a_million):
    client, _ = client_of(provider=provider, model=model)
    usage = client.ask("x", ONE).usage
    assert usage.cost == pytest.approx(usage.input_tokens * dollars_a_million / 1e6)


def test_clef_is_asked_by_its_short_name_whichever_was_given():
    url, _, model = sent_by(provider="cloudflare", model="@cf/cloudflare/clef-flash")
    assert (url, model) == (f"{CLOUDFLARE}/@cf/cloudflare/clef-flash", "clef-flash")
    assert client_of(provider="cloudflare", model="@cf/cloudflare/clef-flash")[0].limits.total == 24_000


@pytest.mark.parametrize("model", ["clef", "@cf/cloudflare/clef"])
def test_a_dry_run_prices_a_model_under_each_of_its_names(model, tmp_path, capsys):
    note = tmp_path / "note.txt"
    note.write_text("The pump is hot.")
    flags = ["--provider", "cloudflare", "--model", model, "--dry-run", "--json"]
    assert main(["ask", str(note), "--noul", "Is it urgent?", *flags]) == 0
    plan = json.loads(capsys.readouterr().out)
    assert plan["cost"] == pytest.approx(plan["tokens"] * 0.24 / 1e6)
