"""The presets for hosts with habits of their own, each against the mock's copy of that host."""

import pytest

from mockserver import MockJev
from tests.support import ONE, png
from typesafe_jev import Choice, Image, Noul, Text, TooLargeError

LOG = "The pump runs as it should.\n" * 4000


def test_clef_answers_under_the_callers_own_keys_and_so_does_the_cache(tmp_path):
    readings = {"is late?": 0.1, "is_late_": 0.2, ("app.py", 3): 0.3, "遅い": 0.4, "x" * 200: 0.5}
    mock = MockJev(provider="cloudflare")
    for p in readings.values():
        mock.when(text=f"Is it {p}?").answer(p)
    questions = {key: Noul(f"Is it {p}?") for key, p in readings.items()}
    with mock.client(model="clef", cache=tmp_path / "cache") as jev:
        for _ in range(2):
            assert {key: one.noul for key, one in jev.ask("x", questions).answers.items()} == readings
    assert mock.request_count == 1


def test_a_state_that_clef_cut_is_refused_and_a_split_stays_inside_the_window():
    with MockJev(provider="cloudflare").client(model="clef-flash") as jev:
        with pytest.raises(TooLargeError, match="window of 24,576") as caught:
            jev.ask(LOG, ONE)
        result = jev.ask_split(Text(LOG), ONE)
    assert caught.value.usage.input_tokens == 24_576
    assert result.usage.requests == len(result.parts) == 2


@pytest.mark.parametrize(("model", "dollars"), [("clef", 0.24), ("clef-flash", 0.038), ("clef-omni", 0.15)])
def test_each_clef_model_has_its_own_price(model, dollars):
    usage = MockJev(provider="cloudflare").client(model=model).ask("x", ONE).usage
    assert usage.cost == pytest.approx(usage.input_tokens * dollars / 1e6)


def test_jev_on_cloudflare_gets_an_image_and_a_question_without_instructions():
    jev = MockJev(provider="cloudflare").client()
    assert jev.ask(Image(png()), {"q": Choice(criteria=["a", "b"])}).answers["q"].choice in "ab"


def test_litellm_is_never_sent_a_compressed_body():
    assert MockJev(provider="litellm").client(compression="gzip").ask("word " * 1000, ONE).answers


def test_a_split_for_nimble_leaves_room_for_all_its_questions():
    mock = MockJev(provider="ollama")
    questions = {f"q{n}": Noul(f"Did pump {n} stop? " + "Look closely. " * 20) for n in range(12)}
    assert mock.client(model="nimble").ask_split(Text(LOG[:12_000]), questions).complete
    assert {request.status for request in mock.requests} == {200}
