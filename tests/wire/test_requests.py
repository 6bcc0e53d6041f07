import gzip
import json
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

import pytest
from hypothesis import given, strategies as st
from pydantic import BaseModel

from mockserver import MockJev
from tests.support import KEY, ONE, Script, png, reply
from typesafe_jev import Box, ConfigurationError, Image, InvalidRequestError, Score, count_tokens


class Colour(Enum):
    RED = "red"


@dataclass
class Point:
    y: Any
    x: Any = 0


class Order(BaseModel):
    when: date = date(2026, 1, 2)
    value: Any = None


def nested(levels):
    return json.loads("[" * levels + "]" * levels)


def test_richer_values_go_as_their_usual_json(connect):
    script = Script(reply())
    state = [
        datetime(2026, 1, 2, 3, 4, tzinfo=UTC),
        Decimal("1.10"),
        UUID(int=1),
        Colour.RED,
        Point((1, 2)),
        Order(),
        {7: 1},
    ]
    connect(script).ask(state, ONE)
    assert script.sent["state"] == [
        "2026-01-02T03:04:00Z",
        "1.10",
        "00000000-0000-0000-0000-000000000001",
        "red",
        {"y": [1, 2], "x": 0},
        {"when": "2026-01-02", "value": None},
        {"7": 1},
    ]


@given(
    st.recursive(
        st.none()
        | st.booleans()
        | st.integers()
        | st.floats(allow_nan=False, allow_infinity=False)
        | st.text(),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
        max_leaves=20,
    )
)
def test_json_arrives_as_written_and_is_billed_as_counted(value):
    mock = MockJev()
    assert mock.client().ask([value], ONE).usage.input_tokens == count_tokens([value], ONE).total
    assert json.dumps(mock.requests[0].state) == json.dumps([value])


@pytest.mark.parametrize(
    "bad",
    [float("nan"), float("-inf"), Decimal("NaN"), "a\ud800", b"raw", bytearray(), object(), {1, 2}, iter([])],
)
@pytest.mark.parametrize(("wrap", "path"), [(lambda v: v, ""), (Point, '["y"]')])
def test_what_json_would_change_is_refused_with_its_path(jev_mock, jev_mock_client, bad, wrap, path):
    with pytest.raises(InvalidRequestError) as caught:
        jev_mock_client.ask({"rows": [0, 1, 2, wrap(bad)]}, ONE)
    assert str(caught.value).startswith(f'state["rows"][3]{path} ')
    assert not jev_mock.requests


@pytest.mark.parametrize("bad", [float("nan"), "a\ud800", b"raw", object()])
def test_a_pydantic_model_hides_nothing(jev_mock_client, bad):
    with pytest.raises(InvalidRequestError, match=r'^state\["order"\]'):
        jev_mock_client.ask({"order": Order(value=bad)}, ONE)


def test_other_unsendable_states(jev_mock_client):
    cycle = []
    cycle.append(cycle)
    for state, message in [
        (None, "must be text"),
        (7, "must be text"),
        (cycle, "64 levels"),
        (nested(65), "64 levels"),
        ({1: "a", "1": "b"}, "repeats a key"),
        ({(1, 2): "a"}, "key of type tuple"),
        ({"\ud800": 1}, "surrogate"),
        ("x" * 2**25, "over the limit of 33,554,432"),
    ]:
        with pytest.raises(InvalidRequestError, match=message):
            jev_mock_client.ask(state, ONE)
    assert jev_mock_client.ask(nested(64), ONE).answers


@pytest.mark.parametrize(
    ("base_url", "target"),
    [
        ("http://127.0.0.1", "/v1/systemone"),
        ("http://127.0.0.1/", "/v1/systemone"),
        ("http://127.0.0.1/v1", "/v1/systemone"),
        (" http://127.0.0.1/a%20b/api/v1/\n", "/a%20b/api/v1/systemone"),
        ("http://127.0.0.1/typesafe/v1/systemone?team=1", "/typesafe/v1/systemone?team=1"),
    ],
)
def test_base_urls(connect, base_url, target):
    script = Script(reply())
    connect(script, base_url=base_url).ask("x", ONE)
    assert script.requests[0].url.raw_path.decode() == target


def test_the_environment_gives_defaults(connect, monkeypatch):
    monkeypatch.setenv("TYPESAFE_API_KEY", KEY + "\n")
    monkeypatch.setenv("TYPESAFE_BASE_URL", "http://127.0.0.1:9/x")
    monkeypatch.setenv("TYPESAFE_DEFAULT_MODEL", "jev-1.13.0")
    script = Script(reply())
    client = connect(script, api_key=None, base_url=None, headers={"X-Team": "a"})
    client.ask("x", ONE)
    request = script.requests[0]
    assert (str(request.url), script.sent["model"]) == ("http://127.0.0.1:9/x/v1/systemone", "jev-1.13.0")
    assert (request.headers["authorization"], request.headers["x-team"]) == (f"Bearer {KEY}", "a")
    client.ask("x", ONE, model="jev-preview")
    assert script.sent["model"] == "jev-preview"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"api_key": None}, "TYPESAFE_API_KEY"),
        ({"api_key": f"{KEY}\nx: y"}, "no key has"),
        ({"api_key": f"{KEY}é"}, "no key has"),
        ({"base_url": "127.0.0.1:8000"}, "http://"),
        ({"base_url": ""}, "http://"),
        ({"base_url": f"http://user:{KEY}@127.0.0.1"}, "credentials"),
        ({"headers": {"x-key": f"{KEY}\r\nx: y"}}, "one line"),
        ({"timeout": 0}, "timeout"),
        ({"timeout": float("nan")}, "timeout"),
        ({"max_concurrency": 1.5}, "whole"),
        ({"budget": -1}, "budget"),
        ({"retry": 3}, "RetryPolicy"),
        ({"compression": "br"}, "gzip"),
    ],
)
def test_bad_settings(connect, options, message):
    with pytest.raises(ConfigurationError, match=message) as caught:
        connect(Script(), **options)
    assert KEY not in str(caught.value)


def test_opt_in_headers_go_only_when_used(connect, jev_mock):
    image, client = Image(png()), connect(jev_mock)
    client.ask("x", ONE)
    client.ask({"photo": Order(value=image)}, ONE)
    client.ask("x", {"q": Score("?", [image, "other"])})
    box = client.ask("x", {"q": Box("the cat")}).boxes["q"].box
    connect(jev_mock, long_context=True).ask("7" * 100_000, ONE)
    opted = [
        [name.rpartition("zone-")[2] for name in one.headers if "danger" in name] for one in jev_mock.requests
    ]
    assert opted == [[], ["images"], ["images"], ["images"], ["long-context"]]
    assert box.top < box.bottom


def test_images_from_a_path_or_bytes(tmp_path):
    (tmp_path / "a.png").write_bytes(png(300, 280))
    assert Image(tmp_path / "a.png") == Image(str(tmp_path / "a.png")) == Image(png(300, 280))
    jpeg = Image(
        b"\xff\xd8\xff\xe0\0\x10JFIF\0\1\1\0\0\1\0\1\0\0\xff\xc0\0\x0b\x08\x01\x20\x01\x40\1\1\x11\0\xff\xd9"
    )
    assert (jpeg.format, jpeg.width, jpeg.height) == ("jpeg", 320, 288)
    for source, message in [
        (png(279), "280 to 1568"),
        (png(1569), "280 to 1568"),
        (png(extra=b"acTL"), "still PNG"),
        (png()[:12], "still PNG"),
        (b"GIF89a", "still PNG"),
        (png() + bytes(2**24), "16 MiB"),
        (tmp_path / "absent.png", "Cannot read"),
    ]:
        with pytest.raises(InvalidRequestError, match=message):
            Image(source)


def test_compression_is_optional_and_skips_small_bodies(connect):
    script = Script(reply())
    connect(script).ask("x" * 5000, ONE)
    connect(script, compression="gzip").ask("x", ONE)
    connect(script, compression="gzip").ask("x" * 5000, ONE)
    assert [one.headers.get("content-encoding") for one in script.requests] == [None, None, "gzip"]
    assert gzip.decompress(script.requests[2].content) == script.requests[0].content
