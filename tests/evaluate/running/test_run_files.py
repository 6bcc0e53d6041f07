import pickle
import uuid
from datetime import date
from pathlib import PurePosixPath

import numpy as np
import pytest

from mockserver import MockJev
from tests.evaluate.samples import Team, knowing_mock, run_on, tickets
from tests.support import DATA, SAVED_AS, png
from typesafe_jev import Box, Image, Noul
from typesafe_jev.evaluate import EvaluationError, LabelError, Mistake, Run, compare
from typesafe_jev.evaluate.running import runfile

SAMPLE = DATA / "formats" / "run-1.jsonl"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.jsonl"


@pytest.fixture
def edited(path):
    def load(old, new):
        text = SAMPLE.read_text("utf-8")
        assert old in text
        path.write_text(text.replace(old, new, 1), "utf-8")
        return Run.load(path)

    return load


def test_version_1_opens_and_is_what_is_written(path):
    run = Run.load(SAMPLE)
    assert (run.model, run.repeats, run.usage.requests, run.failed) == ("jev-1.14.0", 2, 6, ["T-2"])
    assert [case.key for case in run.cases] == ["T-0", 7, "T-2", ("é", 3)]
    assert (run.cases[2].errors, run.questions["urgent"]) == (
        ("FirewallError (HTTP 403)",) * 2,
        Noul("Is it urgent?"),
    )
    assert run["urgent"].mistakes == [Mistake(("é", 3), False, True, 0.8)]
    assert (list(run["team"].confusion), run.cases[0].answers[0]["mood"].legend[2]) == (
        ["billing", "tech support"],
        "furious",
    )
    run.save(path)
    assert path.read_bytes() == SAMPLE.read_bytes()


def test_a_loaded_run_scores_the_same_and_the_file_holds_no_state(path):
    run = run_on(knowing_mock(drift=0.1), tickets(), repeats=2, save=path)
    loaded = Run.load(path)
    assert str(loaded) == str(run) == str(pickle.loads(pickle.dumps(run)))
    assert compare(run, loaded).passed
    assert "secret" not in path.read_text("utf-8")
    assert [one.name for one in path.parent.iterdir()] == ["run.jsonl"]


def test_an_error_that_quotes_the_state_stays_out_of_the_file(path):
    cases = [*tickets(), tickets(7)[6] | {"text": {"secret": b"bytes"}}]
    run = run_on(MockJev(), cases, save=path)
    assert "secret" in str(run.errors["T-6"])
    assert "secret" not in path.read_text("utf-8")


def test_boxes_and_questions_with_images_are_kept(path):
    questions = {"": Noul({"like": Image(png())}), "where": Box("the fire")}
    state = {"photo": Image(png(300))}
    run = run_on(
        MockJev(), tickets(), questions, labels=lambda one: {"": one["urgent"]}, state=lambda _: state
    )
    run.save(path)
    assert (run.complete, Run.load(path).cases) == (True, run.cases)


def test_keys_of_every_kind_pair_with_their_saved_selves(path):
    keys = ["a\u2028b\n", "\ud800", np.int64(1), "1", 2.5, ("a", (1, 2)), uuid.UUID(int=1), date(2026, 1, 2)]
    keys += [Team.TECH, PurePosixPath("a/b")]
    cases = [ticket | {"id": key} for ticket, key in zip(tickets(10), keys, strict=True)]
    run = run_on(MockJev(), cases, save=path)
    assert [case.key for case in Run.load(path).cases] == [case.key for case in run.cases]


def test_a_save_that_fails_leaves_the_old_file(path, monkeypatch):
    run = Run.load(SAMPLE)
    path.write_text("old")
    monkeypatch.setattr(runfile, "answer_as_json", lambda answer, legend: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run.save(path)
    assert [one.read_text() for one in path.parent.iterdir()] == ["old"]


@pytest.mark.parametrize("how", SAVED_AS)
def test_however_it_was_saved(path, how):
    path.write_bytes(SAVED_AS[how](SAMPLE.read_text("utf-8")))
    assert Run.load(path) == Run.load(SAMPLE)


def test_a_label_corrected_in_the_file(edited):
    assert edited('"urgent": false', '"urgent": "Yes"').cases[0].labels["urgent"] is True
    with pytest.raises(LabelError, match="Every 'urgent' label is 'no'"):
        edited('"urgent": true', '"urgent": 0')["urgent"]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version": 1', '"version": 2', "line 1: this release reads version 1 of the format, not 2"),
        ("typesafe-jev-run", "other", "line 1: this is not a run file"),
        ('"cases": 4', '"cases": 5', "has 4 cases, but its first line says 5"),
        ('"repeats": 2', '"repeats": 0', "line 1: 'repeats'"),
        ('"type": "noul"', '"type": "guess"', "line 1: Question 'urgent' is not a Noul"),
        ('"key": 7', '"key": "T-0"', "line 3: the key 'T-0' is on an earlier line too"),
        ('"key": 7', '"key": null', "line 3: its key is missing"),
        ('"key": 7', '"Key": 7', "line 3: 'key': Field required"),
        ('"key": 7', '"key": 7,', "line 3: it is not one whole JSON value"),
        pytest.param('"key": 7', f'"key": {"[" * 100_000}', "line 3: it nests too deeply", id="deep"),
        ('"noul": 0.8', '"noul": 8', "line 3: .*'urgent' has a noul that is not a number from 0 to 1"),
        ('"urgent": {"type": "noul", "noul": 0.2}, ', "", "line 2: .*'urgent' is unanswered"),
        ('"urgent": true', '"urgent": "maybe"', "line 3: case 7: the 'urgent' label 'maybe' is neither"),
        ('"urgent": true, ', "", "line 3: case 7: the 'urgent' label is missing"),
        ('"urgent": true', '"urgent": null', "line 3: case 7: the 'urgent' label is missing"),
        ('"urgent": false, ', "", "line 3: case 7 has a label for 'urgent', which the first case lacks"),
        ('"urgent": false', '"late": false', "line 2: there is a label for 'late'"),
    ],
)
def test_a_damaged_file_is_refused_with_its_line(edited, old, new, cause):
    with pytest.raises(EvaluationError, match=f"run.jsonl.*{cause}"):
        edited(old, new)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "is empty"), (b"\xe9", "not UTF-8"), (b"[]", "not a run file"), (b"id,text", "not a run file")],
)
def test_some_other_file(path, content, cause):
    with pytest.raises(EvaluationError, match="Cannot read"):
        Run.load(path)
    path.write_bytes(content)
    with pytest.raises(EvaluationError, match=cause):
        Run.load(path)


def test_a_file_over_the_limit(monkeypatch):
    monkeypatch.setattr(runfile, "MAX_RUN_BYTES", 100)
    with pytest.raises(EvaluationError, match="over the limit"):
        Run.load(SAMPLE)


@pytest.mark.parametrize(
    "as_stored",
    [
        pytest.param(str.encode, id="as written"),
        pytest.param(lambda text: text.replace("\n", "\r\n").encode("utf-16"), id="UTF-16"),
        pytest.param(lambda text: text[:-50].encode(), id="cut short"),
        pytest.param(lambda text: text.replace('"version": 1', '"version": 9').encode(), id="newer"),
    ],
)
def test_a_mock_run_is_not_saved_over_a_real_one(as_stored, tmp_path):
    path = tmp_path / "run.jsonl"
    real = as_stored((DATA / "formats" / "run-1.jsonl").read_text("utf-8"))
    path.write_bytes(real)
    with pytest.raises(EvaluationError, match="holds a run of real answers") as refusal:
        run_on(knowing_mock(), tickets(), save=path)
    with pytest.raises(EvaluationError, match="holds a run of real answers"):
        refusal.value.run.save(path)
    assert path.read_bytes() == real


def test_a_real_run_is_saved_over_a_mock_one(tmp_path):
    path = tmp_path / "run.jsonl"
    path.write_text("Not a run")
    run_on(knowing_mock(), tickets(), save=path)
    real = Run.load(DATA / "formats" / "run-1.jsonl")
    real.save(path)
    assert Run.load(path) == real


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_lines_and_characters_that_span_several_reads(encoding, tmp_path):
    cases = [ticket | {"id": ticket["id"] + "\N{FIRE}é\N{LINE SEPARATOR}" * 20_000} for ticket in tickets()]
    run = run_on(knowing_mock(), cases, save=tmp_path / "run.jsonl")
    (tmp_path / "saved.jsonl").write_text((tmp_path / "run.jsonl").read_text("utf-8").rstrip(), encoding)
    assert [case.key for case in Run.load(tmp_path / "saved.jsonl").cases] == [case.key for case in run.cases]
