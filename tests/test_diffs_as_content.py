"""A diff, or a piece of one, stands for its text wherever content goes."""

import json
from typing import Any

import pytest
from pydantic import create_model

from mockserver import MockJev
from tests.support import ONE
from typesafe_jev import Diff, InvalidRequestError, Noul

PATCH = "".join(
    f"diff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}\n@@ -1 +1 @@\n-old\n+new\n"
    for path in ("app.py", "secret/plan.md")
)
DIFF = Diff.parse(PATCH).exclude("secret/")
PIECES = [DIFF, DIFF.files[0], DIFF.files[0].hunks[0]]


@pytest.mark.parametrize("piece", PIECES, ids=["diff", "file", "hunk"])
def test_it_is_sent_as_its_text(piece):
    mock = MockJev()
    with mock.client() as jev:
        jev.ask(piece, ONE)
        jev.ask_many([{"change": [piece]}], ONE)
    assert [request.state for request in mock.requests] == [piece.text, {"change": [piece.text]}]
    assert Noul({"like": piece}) == Noul({"like": piece.text})


@pytest.mark.parametrize("typed", [True, False])
@pytest.mark.parametrize("piece", PIECES, ids=["diff", "file", "hunk"])
def test_inside_a_pydantic_model_it_is_refused(piece, typed):
    model = create_model("Review", change=(type(piece) if typed else Any, ...))
    with pytest.raises(InvalidRequestError, match=r'state\["change"\] is a diff'):
        MockJev().client().ask(model(change=piece), ONE)


def test_the_parts_of_a_result_are_sent_without_private_fields():
    mock = MockJev()
    with mock.client() as jev:
        jev.ask(jev.ask_split(DIFF, ONE, per="file").parts, ONE)
    state = mock.requests[-1].state
    assert state[0]["part"] == DIFF.text
    assert '"_' not in json.dumps(state)
