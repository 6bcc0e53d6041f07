"""The official SDK's `Image`, in a program that is halfway through moving to this one."""

from typing import Any

import pytest
from pydantic import BaseModel

from tests.support import ONE, Script, png, reply
from typesafe_jev import Image, InvalidRequestError

typesafe_sdk = pytest.importorskip("typesafe_sdk")


def test_it_is_sent_as_our_own_image_would_be(connect, tmp_path):
    path = tmp_path / "private.png"
    path.write_bytes(png())
    script = Script(reply())
    client = connect(script)
    for image in Image(path), typesafe_sdk.Image(path), typesafe_sdk.Image(bytearray(png())):
        client.ask({"photos": [image]}, ONE)
    assert len({request.content for request in script.requests}) == 1
    assert b"private.png" not in script.requests[0].content


class Claim(BaseModel):
    evidence: list[Any]


def test_one_that_cannot_be_sent_is_refused_by_name(connect, tmp_path):
    script = Script(reply())
    for value in (
        Claim(evidence=[{"photo": typesafe_sdk.Image(png())}]),
        typesafe_sdk.Image(tmp_path / "missing.png"),
        typesafe_sdk.Image(b"not a picture"),
    ):
        with pytest.raises(InvalidRequestError, match=r'state\["claim"\] .* typesafe_sdk.Image'):
            connect(script).ask({"claim": value}, ONE)
    assert not script.requests
