"""Requests fitted to hosts that are stricter than the service."""

import json
import re

import pytest
from hypothesis import given, strategies as st

from tests.support import ONE
from typesafe_jev import Choice, Noul
from typesafe_jev.wire.fitting import fit_to_host
from typesafe_jev.wire.providers import PROVIDERS
from typesafe_jev.wire.request import EncodedQuestions, encode

CLOUDFLARE = PROVIDERS["cloudflare"]
PLAIN = re.compile(r"[A-Za-z0-9_.-]{1,100}")
IDS = st.text("a_-1 :é", min_size=1, max_size=4) | st.integers(79, 102).map("a".__mul__)


def body(questions, model):
    payload = fit_to_host(encode("x", EncodedQuestions(questions)), CLOUDFLARE.serving(model))
    return b"{%b}" % b"".join(payload.members)


@given(st.lists(IDS, min_size=1, max_size=30, unique=True))
def test_clef_gets_distinct_plain_ids_and_those_that_were_plain_stay(keys):
    sent = json.loads(body({key: Noul(f"About {key}?") for key in keys}, "clef"))["questions"]
    for key, (name, question) in zip(keys, sent.items(), strict=True):
        assert PLAIN.fullmatch(name)
        assert name == key or not PLAIN.fullmatch(key)
        assert question["instructions"] == f"About {key}?"


@pytest.mark.parametrize("model", ["clef", "typesafe/jev-1.14.0"])
def test_a_request_that_the_host_takes_keeps_its_bytes(model):
    assert body(ONE, model) == b'{"state":"x","questions":{%b}}' % EncodedQuestions(ONE).json


@pytest.mark.parametrize(("model", "has_key"), [("typesafe/jev-1.14.0", True), ("typesafe/jev", False)])
def test_missing_instructions_are_null_where_the_key_is_required(model, has_key):
    assert (b'"instructions":null' in body({"q": Choice(criteria=["a", "b"])}, model)) == has_key


def test_fitting_leaves_the_payload_as_it_was_for_other_hosts():
    payload = encode("x", EncodedQuestions({"a b": Noul("?")}))
    before = b"".join(payload.members), payload.encoded_questions.json
    fit_to_host(payload, CLOUDFLARE.serving("clef"))
    assert (b"".join(payload.members), payload.encoded_questions.json) == before
    assert payload.encoded_questions.ids == ["a b"]
