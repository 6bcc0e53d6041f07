"""The mock against what is known of the service, in process and over HTTP."""

import base64
import gzip
import json
import re
import sys
import uuid

import httpx
import pytest
from hypothesis import given, strategies as st

from mockserver import MockJev
from tests.support import KEY, png

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

NOUL = {"type": "noul", "instructions": "Late?"}
IMAGES = {"TypeSafe-Danger-Zone-Images": "true"}
AUTH = {"authorization": f"Bearer {KEY}"}


@pytest.fixture(scope="module", params=["in process", "served"])
def http(request):
    mock = MockJev(api_key=KEY)
    with mock.serve() as url:
        transport = mock.transport if request.param == "in process" else None
        with httpx.Client(
            base_url=url, headers=AUTH, transport=transport, timeout=60, trust_env=False
        ) as client:
            yield client


def body(state="x", q=NOUL, **more):
    return {"model": "jev-latest", "state": state, "questions": {"q": q}, **more}


def post(http, sent, headers=None):
    return http.post(
        "/v1/systemone", content=json.dumps(sent) if isinstance(sent, dict | list) else sent, headers=headers
    )


def nested(levels):
    return json.loads("[" * levels + "]" * levels)


def asset(data=None, **fields):
    return {"REF": {"format": "png", "data_base64": base64.b64encode(data or png()).decode(), **fields}}


def usage(message):
    return {"error_type": "api_usage_error", "message": message}


TOO_DEEP = usage("Request JSON nesting exceeds the maximum depth of 64.")
TOO_MANY = {"error_type": "max_tokens_exceeded"}
BAD_IMAGE, UNPARSABLE = usage("Invalid image request."), "There was an error parsing the body"
REFUSED = {
    "model case": (body(model="JEV-LATEST"), {}, 400, usage("Unknown model: JEV-LATEST")),
    "empty model": (body(model=""), {}, 400, usage("Unknown model: ")),
    "extra field": (body(top_k=1), {}, 400, usage("Invalid request.")),
    "type case": (body(q={**NOUL, "type": "Noul"}), {}, 400, usage("Invalid request.")),
    "empty id": (body(questions={"": NOUL}), {}, 400, "Question key cannot be empty."),
    "null sides": (
        body(q={"type": "noul", "criteria": {"true": None, "x": "y"}}),
        {},
        400,
        "Noul question must have criteria or instructions: q",
    ),
    "longest": (body("7" * 32_736, {**NOUL, "instructions": "7"}), {}, 400, TOO_MANY),
    "total": (body(questions={str(n): NOUL for n in range(8000)}), {}, 400, TOO_MANY),
    "long context": (body("7" * 262_144), {"TypeSafe-Danger-Zone-Long-Context": "true"}, 400, TOO_MANY),
    "far over": (body("abcdefg" * 4_000_000), {}, 400, TOO_MANY),
    "many values": (body([[]] * 300_000), {}, 400, TOO_MANY),
    "deep state": (body(nested(65)), {}, 400, TOO_DEEP),
    "deep level": (body(q={"type": "score", "criteria": [nested(65)]}), {}, 400, TOO_DEEP),
    "very deep": (b"[" * 1_000_000, {}, 400, TOO_DEEP),
    "surrogate key": (body({"\udc00": 1}), {}, 400, usage("Request contains invalid Unicode text.")),
    "not utf-8": (b'{"state": "\xff"}', {}, 400, UNPARSABLE),
    "bom": (json.dumps(body()).encode("utf-8-sig"), {}, 400, usage("Request contains invalid JSON.")),
    "infinite": (b'{"state": [1e400]}', {}, 400, usage("Request contains invalid JSON.")),
    "bad gzip": (gzip.compress(b"{}")[:-4], {"content-encoding": "gzip"}, 400, UNPARSABLE),
    "bad zstd": (b"{}", {"content-encoding": "zstd"}, 400, UNPARSABLE),
    "two layers": (
        b"{}",
        {"content-encoding": "gzip, gzip"},
        415,
        usage("Unsupported Content-Encoding 'gzip, gzip'; supported: gzip, zstd."),
    ),
    "box unasked": (
        body(q={"type": "box"}),
        {},
        400,
        usage("Images are experimental. Send the header TypeSafe-Danger-Zone-Images: true to use them."),
    ),
    "box on 1.13": (body(q={"type": "box"}, model="jev-1.13.0"), IMAGES, 400, usage("Invalid request.")),
    "reference in a key": (body({"REF": 1}, assets=asset()), IMAGES, 400, BAD_IMAGE),
    "data url": (body("REF", assets=asset(data_base64="data:image/png;base64,AAAA")), IMAGES, 400, BAD_IMAGE),
    "not an image": (body("REF", assets=asset(b"words")), IMAGES, 400, BAD_IMAGE),
    "missing part": (body("REF", assets=asset(part="p")), IMAGES, 400, BAD_IMAGE),
    "too wide": (body("REF", assets=asset(png(1569))), IMAGES, 400, usage("Invalid image dimensions.")),
    "heavy image": (
        body("REF", assets=asset(png() + bytes(2**24))),
        IMAGES,
        413,
        usage("Request exceeds size limits."),
    ),
    "broken multipart": (b"--b\r\n", {"content-type": "multipart/form-data; boundary=b"}, 400, UNPARSABLE),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refusals(http, case):
    sent, headers, status, detail = REFUSED[case]
    reply = post(http, sent, headers)
    assert (reply.status_code, reply.json()) == (status, {"detail": detail})
    assert uuid.UUID(re.fullmatch("req_(.{32})", reply.headers["x-typesafe-request-id"])[1]).version == 7


@pytest.mark.parametrize(
    ("sent", "entries"),
    [
        ([], ["model_attributes_type body"]),
        (b"", ["missing body"]),
        (b'{"a" 1}', ["json_invalid body.5"]),
        (body(None), ["missing body.state"]),
        (body(model=1), ["string_type body.model"]),
        (
            body(True),
            [
                "string_type body.state.str",
                "dict_type body.state.dict[any,any]",
                "list_type body.state.list[any]",
            ],
        ),
        (body(questions=[]), ["dict_type body.questions"]),
        (body(q={}), ["union_tag_not_found body.questions.q"]),
        (body(q=3), ["model_attributes_type body.questions.q"]),
        (body(q={"type": "score", "criteria": []}), ["too_short body.questions.q.score.criteria"]),
        (body(q={"type": "choice", "criteria": ["a"]}), ["dict_type body.questions.q.choice.criteria"]),
    ],
)
def test_schema_violations(http, sent, entries):
    reply = post(http, sent)
    assert reply.status_code == 422
    assert [f"{one['type']} {'.'.join(map(str, one['loc']))}" for one in reply.json()["detail"]] == entries


def test_a_whole_422_entry(http):
    options = dict.fromkeys(map(str, range(256)))
    assert post(http, body(q={"type": "choice", "criteria": options})).json()["detail"] == [
        {
            "type": "too_long",
            "loc": ["body", "questions", "q", "choice", "criteria"],
            "msg": "Dictionary should have at most 255 items after validation, not 256",
            "input": json.dumps(options, separators=(",", ":")),
            "ctx": {"field_type": "Dictionary", "max_length": 255, "actual_length": 256},
        }
    ]


def test_the_order_of_checks(http):
    none, wrong = {"authorization": f"Basic {KEY}"}, {"authorization": "Bearer other"}
    replies = [
        http.get("/v1/other", headers=none),
        http.get("/v1/systemone", headers=none),
        http.delete("/v1/models", headers=none),
        post(http, b"{", none),
        post(http, b"{", wrong),
        post(http, b"{"),
    ]
    assert [reply.status_code for reply in replies] == [404, 405, 405, 403, 401, 422]


ACCEPTED = {
    "empty state": (body({}), {}),
    "at the limit": (body("7" * 32_735, {**NOUL, "instructions": "7"}), {}),
    "long context": (body("7" * 100_000), {"TypeSafe-Danger-Zone-Long-Context": "true"}),
    "64 deep": (
        body(nested(64), {"type": "score", "instructions": nested(64), "criteria": [nested(64)]}),
        {},
    ),
    "nul and emoji": (body("\0😀"), {}),
    "nameless option": (body(q={"type": "choice", "criteria": {"": None}, "stray": 1}), {}),
    "gzip": (gzip.compress(json.dumps(body()).encode()), {"content-encoding": "x-gzip"}),
    "zstd": (zstd.compress(json.dumps(body()).encode()), {"content-encoding": "zstd"}),
    "wrong format": (body("see REF", assets=asset(format="jpg")), IMAGES),
    "bare box": (body(q={"type": "box", "criteria": 7}), IMAGES),
}


@pytest.mark.parametrize("case", ACCEPTED)
def test_accepted(http, case):
    document = post(http, *ACCEPTED[case]).json()
    assert (list(document), list(document["answers"])) == (["model", "answers", "usage"], ["q"])


def test_aliases_resolve(http):
    models = [
        post(http, body(model=name)).json()["model"] for name in ("jev-latest", "jev-preview", "jev-1.13.0")
    ]
    assert models == ["jev-1.14.0", "jev-1.16.0", "jev-1.13.0"]


def test_multipart_images(http):
    request = (
        "request",
        (None, json.dumps(body("OTHER", assets={"OTHER": {"part": "p"}})), "application/json"),
    )
    part = ("p", ("p.png", png(), "image/png"))

    def send(*parts):
        return http.post("/v1/systemone", files=list(parts), headers=IMAGES).json()

    assert send(request, part)["answers"] == post(http, body("REF", assets=asset()), IMAGES).json()["answers"]
    for parts in (
        [part, request],
        [request],
        [request, part, part],
        [request, part, ("q", png())],
        [request, ("p", ("p", png(), "text/plain"))],
    ):
        assert send(*parts) == {"detail": BAD_IMAGE}


@pytest.mark.parametrize(("encoding", "compress"), [("gzip", gzip.compress), ("zstd", zstd.compress)])
def test_a_compression_bomb_is_refused(http, encoding, compress):
    reply = post(http, compress(bytes(2**24)) * 500, {"content-encoding": encoding})
    assert reply.status_code == 413
    assert "at least 33554433 bytes" in reply.text


def test_an_upload_over_the_limit_is_refused(jev_url):
    sent = []

    def endless():
        while len(sent) < 20_000:
            sent.append(1)
            yield bytes(2**20)

    for content, size in [(bytes(2**25 + 9), 2**25 + 9), (endless(), 2**25 + 1)]:
        reply = httpx.post(f"{jev_url}/v1/systemone", content=content, headers=AUTH)
        assert (reply.status_code, f"at least {size} bytes" in reply.text) == (413, True)
    assert len(sent) < 20_000


WORDS = st.sampled_from(
    [
        "type",
        "noul",
        "choice",
        "score",
        "box",
        "instructions",
        "criteria",
        "true",
        "part",
        "format",
        "png",
        "data_base64",
        "REF",
        "",
    ]
)
JUNK = st.recursive(
    WORDS | st.none() | st.integers() | st.floats(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=6,
)


@given(JUNK, WORDS, JUNK, JUNK, st.none() | st.dictionaries(WORDS, JUNK))
def test_no_request_gives_a_server_error(state, kind, instructions, criteria, assets):
    mock = MockJev()
    with httpx.Client(base_url="http://127.0.0.1", transport=mock.transport, headers=AUTH) as client:
        for question in (
            {"type": kind, "instructions": instructions, "criteria": criteria},
            {"type": criteria},
            NOUL,
        ):
            assert post(client, body(state, question, assets=assets), IMAGES).status_code in (200, 400, 422)
        assert client.get("/_mock/requests").json()["count"] == 3
