"""The contract: a list of checks that any server which claims to be the Jev service should pass.

A *probe* is one request. An *expectation* is a function that reads the probe's reply, and raises `Mismatch`
if the reply is wrong. A *check* pairs the two under a name.

The expected values are written out here, and not imported from the mock. So they test the mock too.
"""

import base64
import gzip
import json
import re
import struct
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import httpx

from typesafe_jev.answers import choice_confidence, score_confidence
from typesafe_jev.images import image_tokens
from typesafe_jev.tokens.request import Counter
from typesafe_jev.wire.reply import read_answers
from typesafe_jev.wire.request import EncodedQuestions

from ..service.messages import compact, shortened

Expectation = Callable[[httpx.Response, "Probe"], None]

_PICTURE = "<picture>"


class Mismatch(Exception):
    """A reply is not as the contract expects."""


@dataclass(frozen=True)
class Probe:
    """One request. Several checks may read its reply."""

    document: Any = None
    is_valid: bool = False
    """Whether the server should answer this request, and so bill it."""
    method: str = "POST"
    path: str = "/v1/systemone"
    headers: dict[str, str] = field(default_factory=dict)
    key: str | None = None
    """The key to send. None stands for the user's own key, and an empty text sends no key."""
    raw: bytes | None = None
    """Bytes to send in place of a document."""

    @property
    def body(self) -> bytes:
        if self.raw is not None:
            return self.raw
        if self.document is None:
            return b""
        data = json.dumps(self.document).encode()
        return gzip.compress(data) if self.headers.get("content-encoding") == "gzip" else data

    @property
    def tokens(self) -> int:
        """How many tokens are billed if the server accepts the request."""
        try:
            counter = Counter({_PICTURE: image_tokens(280, 280)})
            return counter.request(self.document["state"], self.document["questions"].values()).total
        except (TypeError, KeyError):  # The probe has no state or no questions to count.
            return 0


@dataclass(frozen=True)
class Check:
    name: str
    probe: Probe
    expect: Expectation


def _require_equal(what: str, actual: object, expected: object) -> None:
    if actual != expected:
        raise Mismatch(f"{what} is {shortened(compact(actual), 80)}, not {shortened(compact(expected), 80)}")


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise Mismatch(problem)


def _successful_body(reply: httpx.Response) -> Any:
    _require_equal("the status", reply.status_code, 200)
    return reply.json()


def _answered(reply: httpx.Response, probe: Probe) -> None:
    answers = _successful_body(reply)["answers"]
    questions = probe.document["questions"]
    _require_equal("the list of answers", sorted(answers), sorted(questions))
    read_answers(answers, EncodedQuestions(questions))  # This raises if the SDK's client would refuse them.


def _envelope(reply: httpx.Response, probe: Probe) -> None:
    _require_equal("the list of fields", sorted(_successful_body(reply)), ["answers", "model", "usage"])
    _require_equal(
        "the content type", reply.headers.get("content-type", "").partition(";")[0], "application/json"
    )


def _version(reply: httpx.Response, probe: Probe) -> None:
    model = _successful_body(reply)["model"]
    _require(re.search(r"\d+[.-]\d+", model), f"the model is {shortened(model, 60)}, which names no version")


def _request_id(reply: httpx.Response, probe: Probe) -> None:
    request_id = reply.headers.get("x-typesafe-request-id", "")
    _require(
        re.fullmatch(r"req_[0-9a-f]{32}", request_id), "x-typesafe-request-id is not req_ and 32 hex digits"
    )


def _rounded(reply: httpx.Response, probe: Probe) -> None:
    for answer in _successful_body(reply)["answers"].values():
        probabilities = list(answer.get("probabilities", {}).values())
        other_numbers = [answer[name] for name in ("noul", "score", "confidence") if name in answer]
        values = probabilities + other_numbers
        _require(all(round(value, 2) == value for value in values), "a number has more than two decimals")
        _require(
            not probabilities or round(sum(probabilities), 2) in (0.99, 1),
            "probabilities sum to neither 0.99 nor 1",
        )


def _confidence(kind: str, formula: Callable[[list[float]], float]) -> Expectation:
    def expect(reply: httpx.Response, probe: Probe) -> None:
        answer = _successful_body(reply)["answers"][kind]
        probabilities = [probability for _, probability in sorted(answer["probabilities"].items())]
        # The formula depends on which outcome is the likeliest, and rounding can hide that when two are
        # close. So the distribution is also tried with each outcome in turn raised by a little over 0.01.
        candidates = [probabilities]
        for index in range(len(probabilities)):
            raised = list(probabilities)
            raised[index] += 0.011
            candidates.append(raised)
        gap = min(abs(formula(candidate) - answer["confidence"]) for candidate in candidates)
        _require(
            gap <= 0.035,
            f"confidence is {answer['confidence']}, where the formula gives {formula(probabilities):.2f}",
        )

    return expect


def _legend(reply: httpx.Response, probe: Probe) -> None:
    levels = probe.document["questions"]["score"]["criteria"]
    expected = {str(number): level for number, level in enumerate(levels)}
    _require_equal("the legend", _successful_body(reply)["answers"]["score"]["legend"], expected)


def _input_tokens(reply: httpx.Response, probe: Probe) -> None:
    _require_equal(
        "usage.input_tokens, against our count,",
        _successful_body(reply)["usage"]["input_tokens"],
        probe.tokens,
    )


def _output_tokens(reply: httpx.Response, probe: Probe) -> None:
    document = _successful_body(reply)
    _require_equal(
        "usage.output_tokens, against our count,",
        document["usage"]["output_tokens"],
        Counter().output(document["answers"]),
    )


def _models(reply: httpx.Response, probe: Probe) -> None:
    models = _successful_body(reply)["models"]
    _require(models, "the list is empty")
    for model in models:
        _require_equal("a model's list of fields", sorted(model), ["description", "name", "release_date"])


def _refused(status: int, detail: str | None = None, **fields: object) -> Expectation:
    """Expect an error whose `detail` is this text, or has these fields. A 422 has them in its first entry."""

    def expect(reply: httpx.Response, probe: Probe) -> None:
        _require_equal("the status", reply.status_code, status)
        actual = reply.json()["detail"]
        if detail is not None:
            _require_equal("detail", actual, detail)
        for name, value in fields.items():
            entry = actual[0] if status == 422 else actual
            _require_equal(f"detail's {name}", entry[name], value)

    return expect


def _usage_error(message: str, status: int = 400) -> Expectation:
    return _refused(status, error_type="api_usage_error", message=message)


def _png_assets(side: int) -> dict[str, Any]:
    """A request's `assets`, holding one black square."""

    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">2I5B", side, side, 8, 0, 0, 0, 0))  # The pixels are 8-bit grey.
    pixels = chunk(b"IDAT", zlib.compress(bytes(side * (side + 1))))  # Each row starts with one extra byte.
    data = b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b"")
    return {_PICTURE: {"type": "image", "format": "png", "data_base64": base64.b64encode(data).decode()}}


def _nested(levels: int) -> Any:
    return json.loads("[" * levels + '"deep"' + "]" * levels)


def contract(model: str) -> list[Check]:
    noul = {"type": "noul", "instructions": "Is the parcel late?"}

    def request(state: object = "The parcel came on time.", question: object = noul, **more: object) -> Any:
        return {"model": model, "state": state, "questions": {"q": question}, **more}

    # This one request, with a question of each type, serves all the checks of a successful reply.
    mixed = Probe(
        request(
            {"note": "The parcel is 3 days late, café order №7.", "tries": [1, 2.5, None], "paid": True},
            questions={
                "noul": {**noul, "criteria": {"true": "It missed its date.", "false": "It did not."}},
                "choice": {
                    "type": "choice",
                    "instructions": "Who acts?",
                    "criteria": {"courier": "Delivery", "shop": None, "buyer": None},
                },
                "score": {
                    "type": "score",
                    "instructions": "How late?",
                    "criteria": ["On time", {"days": "1 to 5"}, "Longer"],
                },
            },
        ),
        is_valid=True,
    )
    images = {"typesafe-danger-zone-images": "true"}
    too_large = _refused(400, error_type="max_tokens_exceeded")
    long_question = {"type": "noul", "instructions": "7" * 25_000}  # Each digit is one token.
    # Each of these has one outcome more than the service allows.
    options = {"type": "choice", "criteria": dict.fromkeys(f"o{number}" for number in range(256))}
    levels = {"type": "score", "criteria": [f"level {number}" for number in range(11)]}
    box = {"type": "box", "instructions": "the darkest area"}
    rows: list[tuple[str, Probe, Expectation]] = [
        ("models.list", Probe(method="GET", path="/v1/models"), _models),
        ("reply.envelope", mixed, _envelope),
        ("reply.version", mixed, _version),
        ("reply.request_id", mixed, _request_id),
        ("reply.answers", mixed, _answered),
        ("reply.rounding", mixed, _rounded),
        ("reply.choice_confidence", mixed, _confidence("choice", choice_confidence)),
        ("reply.score_confidence", mixed, _confidence("score", score_confidence)),
        ("reply.legend", mixed, _legend),
        ("usage.input_tokens", mixed, _input_tokens),
        ("usage.output_tokens", mixed, _output_tokens),
        (
            "request.odd_ids",
            Probe(request("", questions={" ": noul, "a.b/ü": noul}), is_valid=True),
            _answered,
        ),
        ("request.gzip", Probe(request(), is_valid=True, headers={"content-encoding": "gzip"}), _answered),
        ("request.depth_64", Probe(request(_nested(64)), is_valid=True), _answered),
        (
            "images.box",
            Probe(request(_PICTURE, box, assets=_png_assets(280)), is_valid=True, headers=images),
            _answered,
        ),
        (
            "images.opt_in",
            Probe(request(_PICTURE, assets=_png_assets(280))),
            _usage_error(
                "Images are experimental. Send the header TypeSafe-Danger-Zone-Images: true to use them."
            ),
        ),
        (
            "images.too_small",
            Probe(request(_PICTURE, assets=_png_assets(100)), headers=images),
            _usage_error("Invalid image dimensions."),
        ),
        ("auth.no_key", Probe(request(), key=""), _refused(403, error_type="authentication_error")),
        (
            "auth.wrong_key",
            Probe(request(), key="not-a-real-key"),
            _refused(401, error_type="authentication_error"),
        ),
        ("errors.unknown_path", Probe(method="GET", path="/v1/absent"), _refused(404, "Not Found")),
        ("errors.wrong_method", Probe(method="GET"), _refused(405, "Method Not Allowed")),
        (
            "errors.unknown_model",
            Probe(request(model="jev-absent")),
            _usage_error("Unknown model: jev-absent"),
        ),
        ("errors.unknown_field", Probe(request(temperature=0)), _usage_error("Invalid request.")),
        ("errors.unknown_type", Probe(request(question={"type": "essay"})), _usage_error("Invalid request.")),
        (
            "errors.empty_id",
            Probe(request(questions={"": noul})),
            _refused(400, "Question key cannot be empty."),
        ),
        (
            "errors.empty_noul",
            Probe(request(question={"type": "noul"})),
            _refused(400, "Noul question must have criteria or instructions: q"),
        ),
        ("errors.no_questions", Probe(request(questions={})), _refused(422, type="too_short", input="{}")),
        ("errors.null_state", Probe(request(None)), _refused(422, type="missing", loc=["body", "state"])),
        ("errors.broken_json", Probe(raw=b"{"), _refused(422, type="json_invalid")),
        (
            "errors.surrogate",
            Probe(request("\ud800")),
            _usage_error("Request contains invalid Unicode text."),
        ),
        (
            "errors.encoding",
            Probe(request(), headers={"content-encoding": "br"}),
            _refused(415, error_type="api_usage_error"),
        ),
        ("limits.options", Probe(request(question=options)), _refused(422, type="too_long")),
        ("limits.levels", Probe(request(question=levels)), _refused(422, type="too_long")),
        (
            "limits.depth",
            Probe(request(_nested(65))),
            _usage_error("Request JSON nesting exceeds the maximum depth of 64."),
        ),
        ("limits.state_fits", Probe(request("7" * 32_390), is_valid=True), _answered),
        ("limits.state", Probe(request("7" * 34_000)), too_large),
        ("limits.total", Probe(request(questions=dict.fromkeys("abc", long_question))), too_large),
    ]
    return [Check(*row) for row in rows]
