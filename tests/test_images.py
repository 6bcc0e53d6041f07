"""Images inside text, and the size that an image is taken to have."""

import copy
import pickle
import struct
import subprocess
import sys

import pytest
from pydantic import BaseModel

from tests.support import ONE, Script, png, reply
from typesafe_jev import Choice, Image, InvalidRequestError, Noul, Text, count_tokens

PHOTO = Image(png())


class Claim(BaseModel):
    words: str


@pytest.fixture
def sent(connect):
    def send(state, questions=ONE):
        script = Script(reply(usage=None))
        connect(script).ask(state, questions)
        return script.sent

    return send


@pytest.mark.parametrize("wrap", [str, lambda text: {"a": [text]}, lambda text: Claim(words=text)])
def test_an_image_formatted_into_text_is_sent_in_that_place(sent, wrap):
    alone = sent(PHOTO)
    request = sent(wrap(f"Voilà {PHOTO}, again " + str(PHOTO)))
    assert f"Voilà {alone['state']}, again {alone['state']}" in str(request["state"])
    assert request["assets"] == alone["assets"]


def test_equal_images_in_text_give_equal_requests_and_are_counted(sent):
    twin = Image(png())
    assert sent(f"See {twin}.") == sent(f"See {PHOTO}.")
    assert count_tokens(f"{PHOTO}", ONE) == count_tokens(PHOTO, ONE)


def test_a_split_sends_an_image_that_its_text_mentions(connect):
    script = Script(reply(usage=None))
    connect(script).ask_split(Text(f"See {PHOTO}."), ONE)
    assert len(script.sent["assets"]) == 1


def test_a_question_keeps_the_image_in_its_text_through_copies_and_pickles(sent):
    photo = Image(png())
    question = Noul(f"Is it like {photo}?")
    del photo
    assert sent("x", {"q": copy.deepcopy(question)})["assets"] == sent(PHOTO)["assets"]
    echo = "import pickle, sys; pickle.dump(pickle.load(sys.stdin.buffer), sys.stdout.buffer)"
    child = subprocess.run([sys.executable, "-c", echo], input=pickle.dumps(question), capture_output=True)
    assert pickle.loads(child.stdout) == question


def test_text_whose_image_is_gone_is_refused(sent):
    with pytest.raises(InvalidRequestError, match=r'state\["a"\] mentions an Image that no longer exists'):
        sent({"a": f"See {Image(png())}."})


def test_an_image_in_a_name_is_refused(sent):
    with pytest.raises(InvalidRequestError, match="image in its key"):
        sent({f"{PHOTO}": "x"})
    with pytest.raises(InvalidRequestError, match="cannot hold an image"):
        Choice("Which?", [f"{PHOTO}", "neither"])


def test_text_from_outside_cannot_pull_in_an_image(sent):
    text = sent(f"{PHOTO}")["state"] + " <jev-image:photo>"
    request = sent(text)
    assert (request["state"], "assets" in request) == (text, False)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photos_sides_are_as_stored_whatever_its_rotation(orientation):
    exif = b"Exif\0\0MM\0*" + struct.pack(">IHHHIHHI", 8, 1, 0x0112, 3, 1, orientation, 0, 0)
    frame = struct.pack(">HBHHB", 11, 8, 300, 600, 1) + b"\x01\x11\x00"
    data = b"\xff\xd8\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif + b"\xff\xc0" + frame + b"\xff\xd9"
    photo = Image(data)
    assert (photo.width, photo.height, photo.data) == (600, 300, data)
