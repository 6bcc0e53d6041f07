"""`per="file"`, `per="hunk"` and `by_file`."""

import pickle

import pytest
from hypothesis import given, settings, strategies as st

from mockserver import MockJev
from tests.split.samples import changes, random_diff
from tests.support import DATA, ONE, files, new_file
from typesafe_jev import (
    Diff,
    IncompleteError,
    InvalidRequestError,
    Limits,
    NotJudgedError,
    Noul,
    QuestionSet,
    Records,
    Text,
    Usage,
    count_tokens,
    plan,
)

SMALL = Limits(longest=400, total=1200)
TWO_HUNKS = "--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+first\n@@ -9 +9 @@\n-b\n+second\n"
BINARY = "diff --git a/x b/x\nindex 1a2b3c4..5d6e7f8 100644\nBinary files a/x and b/x differ\n"
# At SMALL, `large` takes two requests.
SMALL_AND_LARGE = Diff.parse(new_file("small", ["one"]) + new_file("large", ["7" * 300, "8" * 300]))


class Review(QuestionSet):
    leaks = Noul("Does an added line contain a real secret?")
    tested = Noul("Is a function tested?")


def test_each_file_has_its_own_answers_beside_the_merged_ones(connect, jev_mock):
    for marker, reading in {"one": 0.5, "777": 0.2, "888": 0.9}.items():
        jev_mock.when(state=marker).answer(reading)
    result = connect(jev_mock, limits=SMALL).ask_split(
        SMALL_AND_LARGE, Review, per="file", merge={"tested": "min"}
    )
    small, large = result.by_file.values()
    assert list(result.by_file) == [small.path, large.path] == ["small", "large"]
    assert {type(one.answers) for one in (small, large, result)} == {Review}
    readings = [(one.answers.leaks.noul, one.answers.tested.noul) for one in (small, large, result)]
    assert readings == [(0.5, 0.5), (0.9, 0.2), (0.9, 0.2)]
    assert (small.parts, large.parts) == (result.parts[:1], result.parts[1:])
    assert large.decided_by == {"leaks": result.parts[2], "tested": result.parts[1]}
    assert (small.combined, large.combined) == (set(), {"leaks", "tested"})
    assert (large.usage.requests, small.usage + large.usage) == (2, result.usage)
    assert pickle.loads(pickle.dumps(result)).by_file == result.by_file


def test_by_hunk_a_files_hunks_are_merged(jev_mock, jev_mock_client):
    jev_mock.when(state="second").answer(0.9)
    jev_mock.when().answer(0.1)
    file = jev_mock_client.ask_split(Diff.parse(TWO_HUNKS), ONE, per="hunk").by_file["x"]
    assert [one.answers["q"].noul for one in (*file.parts, file)] == [0.1, 0.9, 0.9]
    assert file.decided_by["q"].part.files[0].hunks[0].new_start == 9


@pytest.mark.parametrize("per", ["file", "hunk"])
def test_a_change_without_hunks_is_judged_and_a_skipped_file_has_no_entry(jev_mock_client, per):
    diff = Diff.read(DATA / "diffs" / "mixed.diff").exclude("keep.*").keep_together(["*"])
    result = jev_mock_client.ask_split(diff, ONE, per=per)
    assert list(result.by_file) == ["empty.txt", "fresh.txt", "gone.txt", "new.txt", "run.sh"]
    assert [one.path for one in result.skipped] == ["logo.png", "keep.txt"]
    assert {len(one.part.files) for one in result.parts} == {1}


def test_a_type_change_is_two_hunks():
    removal = "diff --git a/x b/x\ndeleted file mode 120000\n--- a/x\n+++ /dev/null\n@@ -1 +0,0 @@\n-target\n"
    halves = [removal, new_file("x", ["some", "text"])]
    assert [part.text for part in plan(Diff.parse("".join(halves)), ONE, per="hunk").parts] == halves


def test_a_path_in_several_commits_has_one_entry(jev_mock, jev_mock_client):
    jev_mock.when(state="secret").answer(0.9)
    jev_mock.when().answer(0.1)
    diff = Diff.parse(new_file("x", ["secret"]) + new_file("y", ["b"]) + "diff --git a/x b/x\n" + TWO_HUNKS)
    by_file = jev_mock_client.ask_split(diff, ONE, per="file").by_file
    assert {path: (len(one.parts), one.answers["q"].noul) for path, one in by_file.items()} == {
        "x": (2, 0.9),
        "y": (1, 0.1),
    }


def test_a_path_that_is_binary_in_one_commit_has_no_entry(jev_mock_client):
    diff = Diff.parse(new_file("x", ["a"]) + new_file("y", ["b"]) + BINARY)
    assert list(jev_mock_client.ask_split(diff, ONE, per="file").by_file) == ["y"]


def test_a_file_that_failed_in_part_has_no_entry(connect, jev_mock):
    jev_mock.when(state="888").fail("firewall")
    client = connect(jev_mock, limits=SMALL)
    with pytest.raises(IncompleteError) as caught:
        client.ask_split(SMALL_AND_LARGE, ONE, per="file")
    for result in caught.value.result, client.ask_split(SMALL_AND_LARGE, ONE, per="file", allow_partial=True):
        assert list(result.by_file) == ["small"]
        assert [one.part.files[0].path for one in (*result.parts, *result.unjudged)] == ["small"] + [
            "large"
        ] * 2


def test_a_file_that_lost_one_question_has_no_entry(jev_mock):
    jev_mock.when(state="f1.py", question="tested").fail("firewall")
    client = jev_mock.client(limits=Limits(questions=1))
    assert list(client.ask_split(Diff.parse(files(2)), Review, per="file", allow_partial=True).by_file) == [
        "f0.py"
    ]


def test_a_file_that_was_asked_nothing_has_no_entry(jev_mock_client):
    result = jev_mock_client.ask_split(
        Diff.parse(files(2)), lambda part: Review if "f1" in part.text else {}, per="file"
    )
    assert {path: type(one.answers) for path, one in result.by_file.items()} == {"f1.py": Review}


def test_an_empty_diff_has_no_files(jev_mock_client):
    result = jev_mock_client.ask_split(Diff.parse(""), ONE, per="file")
    assert (result.by_file, result.complete, result.usage) == ({}, False, Usage())


def test_without_per_there_are_no_answers_by_file(jev_mock_client):
    stored = pickle.loads((DATA / "formats" / "objects-1.pickle").read_bytes())["diff"]
    for result in jev_mock_client.ask_split(Diff.parse(files(1)), ONE), stored:
        with pytest.raises(NotJudgedError, match='per="file"'):
            _ = result.by_file


@pytest.mark.parametrize(
    ("source", "per", "words"),
    [
        (Text("a"), "file", "needs a Diff, not Text"),
        (Records([]), "hunk", "needs a Diff, not Records"),
        (files(1), "file", "needs a Diff, not str"),
        (Diff.parse(""), "files", "not 'files'"),
        (Diff.parse(files(1)), "", "not ''"),
    ],
)
def test_per_takes_a_diff_and_one_of_two_words(jev_mock, jev_mock_client, source, per, words):
    for call in plan, jev_mock_client.ask_split:
        with pytest.raises(InvalidRequestError, match=words):
            call(source, ONE, per=per)
    assert not jev_mock.requests


@settings(max_examples=20)
@given(st.integers(), st.integers(150, 1500), st.sampled_from(["file", "hunk"]))
def test_a_files_requests_depend_on_that_file_alone(seed, longest, per):
    diff, options = random_diff(seed), {"limits": Limits(longest=longest), "per": per}
    planned = plan(diff, ONE, **options)
    alone = [one for file in diff.files for one in plan(Diff.parse(file.text), ONE, **options).requests]
    assert [one.state for one in planned.requests] == [one.state for one in alone]
    assert changes(*planned.parts) == changes(diff)
    assert max(one.longest for one in planned.requests) <= longest
    for part in planned.parts:
        (file,) = part.files
        if per == "hunk":
            (whole,) = (one for one in diff.files if one.path == file.path)
            starts = [hunk.new_start for hunk in whole.hunks]
            added = [line.new_number for line in part.lines if line.kind == "added"]
            assert len({sum(start <= number for start in starts) for number in added}) <= 1


@pytest.mark.parametrize("token_factor", [1, 100], ids=["accepted", "cut after refusals"])
def test_a_rerun_pays_only_for_the_files_that_changed(tmp_path, token_factor):
    contents = {f"f{n}.py": [f"value_{row} = load({n})" for row in range(5 + n * 3)] for n in range(12)}
    mock = MockJev()
    mock.configure(token_factor=token_factor)

    def paid(paths, **options):
        diff = Diff.parse("".join(new_file(path, contents[path]) for path in paths))
        with mock.client(**options) as jev:
            return jev.ask_split(diff, ONE, per="file").usage.input_tokens

    paid(contents, cache=tmp_path / "cache")
    assert (400 in {one.status for one in mock.requests}) is (token_factor > 1)
    contents = {"added.py": ["x", "y"], **contents, "f3.py": ["longer = 1", *contents["f3.py"]]}
    del contents["f5.py"]
    assert paid(contents, cache=tmp_path / "cache") == paid(["added.py", "f3.py"])
    assert paid(["added.py"]) == count_tokens(new_file("added.py", ["x", "y"]), ONE).total * token_factor
