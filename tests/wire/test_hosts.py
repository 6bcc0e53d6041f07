"""What a client asks of the providers' table and of an envelope, to add options or to choose a fallback."""

import json

import pytest

from tests.support import ONE, png
from typesafe_jev import ConfigurationError, Image
from typesafe_jev.wire.envelopes import ENVELOPES, encode_extra_body
from typesafe_jev.wire.providers import PROVIDERS
from typesafe_jev.wire.request import EncodedQuestions, encode


@pytest.mark.parametrize("name", ENVELOPES)
def test_extra_options_go_at_the_top_level_of_any_envelope(name):
    wrap, members = ENVELOPES[name].wrap, encode("x", EncodedQuestions(ONE)).members
    options = {"session_id": 'a"é', "provider": {"only": ["typesafe"], "zdr": True}, "user": None}
    plain = wrap("m", members)
    assert json.loads(wrap("m", members, encode_extra_body(options))) == json.loads(plain) | options
    assert wrap("m", members, encode_extra_body({})) == wrap("m", members, encode_extra_body(None)) == plain


@pytest.mark.parametrize(
    "options",
    [
        *({key: "x"} for key in ("model", "state", "questions", "assets", "input")),
        *({"trace": value} for value in (float("nan"), b"x", {1}, object(), Image(png()))),
        [("user", "x")],
        '{"user": "x"}',
    ],
)
def test_extra_options_that_are_not_json_or_would_replace_the_request_are_refused(options):
    with pytest.raises(ConfigurationError, match="extra_body"):
        encode_extra_body(options)


@pytest.mark.parametrize(
    ("provider", "model", "name"),
    [
        ("typesafe", "jev-preview", "jev-preview"),
        ("typesafe", "my-model", None),
        ("openrouter", "typesafe/jev-1.14", "jev-1.14.0"),
        ("openrouter", "typesafe/jev-1.14-20261014", "jev-1.14.0"),
        ("openrouter", "~typesafe/jev-latest", "jev-latest"),
        ("openrouter", "someone/openjev-1.14", None),
        ("vercel", "typesafe-ai/jev", "jev-latest"),
        ("vercel", "typesafe-ai/jev-1.16.0", "jev-1.16.0"),
        ("cloudflare", "typesafe/jev", "jev-1.13.0"),
        ("cloudflare", "typesafe/jev-1.14.0", "jev-1.14.0"),
        ("cloudflare", "clef", None),
        ("databricks", "system.ai.typesafeai-jev-1-16-0", "jev-1.16.0"),
        ("databricks", "system.ai.openjev-qwen35-4b", None),
        ("llamacpp", "local", None),
        ("llamacpp", "jev-1.14.0", None),
    ],
)
def test_a_hosts_id_is_turned_back_into_the_services_name(provider, model, name):
    assert PROVIDERS[provider].service_name(model) == name


@pytest.mark.parametrize(
    ("name", "hosts"),
    [
        ("jev-latest", "openrouter vercel cloudflare databricks"),
        ("jev-preview", ""),
        ("jev-1.13.0", "openrouter vercel cloudflare"),
        ("jev-1.14.0", "openrouter vercel cloudflare databricks"),
        ("jev-1.16.0", "openrouter vercel databricks"),
        ("jev-2.0.0", "openrouter vercel cloudflare databricks"),
    ],
)
def test_which_hosts_serve_a_version(name, hosts):
    serving = {provider.name for provider in PROVIDERS.values() if provider.serves(name)}
    assert serving == {"typesafe", "litellm", *hosts.split()}
