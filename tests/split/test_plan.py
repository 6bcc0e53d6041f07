import hashlib
from dataclasses import dataclass

import pytest
from hypothesis import given, settings, strategies as st

from mockserver import MockJev
from tests.split.samples import changes, random_diff
from tests.support import ONE, SAVED_AS, files, new_file, png
from typesafe_jev import (
    Choice,
    ConfigurationError,
    Diff,
    Image,
    InvalidRequestError,
    Limits,
    Noul,
    Records,
    Splittable,
    Text,
    TooLargeError,
    count_text,
    count_tokens,
    plan,
)

SMALL = Limits(longest=400, total=1200)


def per_line(part):
    return {
        line[:4]: Noul(f"Is line {line.new_number} a leftover?")
        for line in part.lines
        if line.kind == "added"
    }


@settings(max_examples=50)
@given(st.integers(), st.integers(150, 1500), st.booleans())
def test_plans_lose_nothing_and_fit(seed, longest, by_line):
    diff, limits = random_diff(seed), Limits(longest=longest, total=longest + 500)
    options = {"state": lambda part: {"goal": "Tidy.", "diff": part.numbered}, "limits": limits}
    planned = plan(diff, per_line if by_line else ONE, **options)
    assert planned == plan(diff, per_line if by_line else ONE, **options)

    assert {place: sorted(text) for place, text in changes(*planned.parts).items()} == {
        place: sorted(text) for place, text in changes(diff).items()
    }
    original = set(diff.lines)
    for part in planned.parts:
        assert Diff.parse(part.text).lines == part.lines
        assert all(line in original for line in part.lines if line.kind == "context")
    for request in planned.requests:
        count = count_tokens(request.state, request.questions)
        assert (count.total, count.longest) == (request.tokens, request.longest)
        assert count.total <= limits.total
        assert count.longest <= limits.longest
    asked = {key for request in planned.requests for key in request.questions}
    assert asked == (per_line(diff) if by_line else ONE).keys()


@pytest.mark.parametrize(
    "lines",
    [
        ["".join(map(chr, range(0x4E00 + n, 0x4E64 + n))) for n in range(400)],
        [f'"sha256": "{hashlib.sha256(bytes(n)).hexdigest()}",' for n in range(1500)],
        [f"value_{n} = load({n})" for n in range(9000)],
        ["".join(f"var a{n}=b({n});" for n in range(12_000))],
    ],
    ids=["chinese", "digests", "9000 lines", "minified"],
)
def test_real_sizes_are_accepted_whole_in_few_requests(lines):
    diff, mock = Diff.parse(new_file("big", lines)), MockJev()
    result = mock.client().ask_split(diff, ONE)
    assert {one.status for one in mock.requests} == {200}
    assert changes(*(one.part for one in result.parts)) == changes(diff)
    assert result.usage.input_tokens == plan(diff, ONE).tokens
    assert 1 < mock.request_count <= count_text(diff.text) * 1.05 // 32_400 + 1


def test_questions_are_spread_when_they_alone_overflow(jev_mock, jev_mock_client):
    questions = {n: Noul(f"Is line {n} of the file a debug print that was left behind?") for n in range(4000)}
    for source in (Diff.parse(files(1)), {"a plain": "state"}):
        result = jev_mock_client.ask_split(source, questions)
        assert list(result.answers) == list(questions)
        assert [(part.part, len(part.responses)) for part in result.parts] == [(source, 2)]
        assert not result.combined
    assert {one.status for one in jev_mock.requests} == {200}


def paths(planned):
    return [[file.path for file in part.files] for part in planned.parts]


def test_files_stay_whole_and_fill_gaps():
    sizes = {"a": 200, "b": 200, "c": 100, "d": 100}
    diff = Diff.parse("".join(new_file(name, ["7" * size]) for name, size in sizes.items()))
    assert paths(plan(diff, ONE, limits=SMALL)) == [["a", "c"], ["b", "d"]]
    assert paths(plan(diff.keep_together(["a", "d"]), ONE, limits=SMALL)) == [["a", "d"], ["b", "c"]]
    by_key = diff.keep_together(lambda path: 0 if path in "bc" else None)
    assert paths(plan(by_key, ONE, limits=SMALL)) == [["a", "d"], ["b", "c"]]
    assert paths(plan(diff.keep_together(["*"]), ONE, limits=SMALL)) == [["a", "c"], ["b", "d"]]


def test_hunks_stay_whole_when_they_fit():
    hunks = "".join(f"@@ -{n}0 +{n}0 @@\n-{'7' * 70}\n+{'8' * 70}\n" for n in range(1, 6))
    parts = plan(Diff.parse("--- a/x\n+++ b/x\n" + hunks), ONE, limits=SMALL).parts
    assert [[hunk.old_start for hunk in part.files[0].hunks] for part in parts] == [[10, 20], [30, 40], [50]]


def test_a_choice_over_lines_gets_parts_of_at_most_255():
    def pick(part):
        return {"which": Choice("Which line?", [str(number) for number in part.lines])}

    assert [n for part in plan(Text("x\n" * 600), pick).parts for n in part.lines] == list(range(1, 601))


@pytest.mark.parametrize(
    ("source", "questions", "state", "words"),
    [
        (Diff.parse(files(3)), ONE, lambda part: ["7" * 500, part.text], "fixed state"),
        (Diff.parse(files(3)), {"long": Noul("7" * 500)}, None, "Question 'long'"),
        (Records(["a", "7" * 500]), ONE, None, r"Records\(1 to 1\) cannot be cut"),
        ("7" * 500, ONE, None, "plain state"),
    ],
)
def test_what_cannot_fit_is_named_before_any_request(connect, jev_mock, source, questions, state, words):
    with pytest.raises(TooLargeError, match=words):
        connect(jev_mock, limits=SMALL).ask_split(source, questions, state=state)
    assert not jev_mock.requests


@given(
    st.lists(
        st.sampled_from(["# Title\n", "## Sub\n", "\n", "\n\n", "One thing. ", "7" * 90, "語。", "```\n"]),
        max_size=120,
    ),
    st.sampled_from([0, 25]),
)
def test_text_is_covered_in_order_with_its_line_numbers(words, overlap):
    text = "Start\n" + "".join(words)
    parts = plan(Text(text, overlap=overlap), ONE, limits=Limits(longest=120)).parts
    assert overlap or "".join(part.text for part in parts) == text
    assert sum(len(part.text) for part in parts) - len(text) in range(overlap * len(parts) + 1)
    for part in parts:
        assert count_tokens(part.text, ONE).longest <= 120
        assert (min(part.lines), max(part.lines)) == (part.first_line, part.last_line)
        assert all(line in text.split("\n")[number - 1] for number, line in part.lines.items())


@pytest.mark.parametrize(
    "pieces",
    [
        ["# One\n\nN\n\n## Sub\n```\n# not a heading\n```\n", "Two\n===\n\nN\n"],
        ["N\nmore\n\n", "less\nN"],
        ["N. More.\n", "Less. N"],
        ["N and more. ", "Less and N"],
    ],
    ids=["headings", "paragraphs", "lines", "sentences"],
)
def test_text_is_cut_at_its_largest_boundary(pieces):
    pieces = [piece.replace("N", "7" * 250) for piece in pieces]
    assert [part.text for part in plan(Text("".join(pieces)), ONE, limits=SMALL).parts] == pieces


def test_overlap_repeats_whole_words():
    _, second = plan(Text(f"{'7' * 300} ends like this.\n{'8' * 300}", overlap=13), ONE, limits=SMALL).parts
    assert second.numbered == f"1 like this.\n2 {'8' * 300}\n"


@pytest.mark.parametrize("how", ["crlf", "bom", "utf16"])
def test_text_however_it_was_saved(tmp_path, how):
    (tmp_path / "a.md").write_bytes(SAVED_AS[how]("# Café\n\nText\n"))
    assert Text.read(tmp_path / "a.md") == Text("# Café\n\nText\n") == Text("# Café\r\rText\r")


def test_records_keep_their_indexes():
    rows = [{"id": n, "note": "late " * (n % 7)} for n in range(300)]
    planned = plan(Records(iter(rows)), ONE, limits=SMALL)
    assert [pair for part in planned.parts for pair in part.numbered.items()] == list(enumerate(rows))
    assert [row for request in planned.requests for row in request.state] == rows
    with pytest.raises(InvalidRequestError, match=r'records\[1\]\["x"\]'):
        Records([{}, {"x": float("nan")}])


def test_images_count_towards_a_part():
    assert len(plan(Records([Image(png(280 + n)) for n in range(4)]), ONE, limits=SMALL).parts) == 4


def test_a_users_own_type(jev_mock):
    @dataclass
    class Chat:
        turns: list

        @property
        def text(self):
            return "\n".join(self.turns)

        def split(self):
            return [Chat([turn]) for turn in self.turns] if len(self.turns) > 1 else []

        def join(self, pieces):
            return Chat([turn for piece in pieces for turn in piece.turns])

    result = jev_mock.client(limits=SMALL).ask_split(Chat(["7" * 150] * 5), ONE)
    assert [len(one.part.turns) for one in result.parts] == [2, 2, 1]
    assert all(isinstance(one, Splittable) for one in (Chat([]), Text(""), Records([]), Diff.parse("")))


def test_sections_and_sentences():
    text = Text("Intro\n# One\nA b. C\nd!\n## C# ##\n```\n# not one\n```\n\nTwo\n===\nEnd")
    assert [(title, part.first_line, part.last_line) for title, part in text.sections] == [
        ("One", 2, 9),
        ("C#", 5, 9),
        ("Two", 10, 12),
    ]
    assert Text("It costs 2.50. Really\nso?\n\nA title\n\n好。行").sentences == [
        "It costs 2.50.",
        "Really so?",
        "A title",
        "好。",
        "行",
    ]


@pytest.mark.parametrize(("count", "sizes"), [(3, [3]), (4, [3, 1]), (7, [3, 3, 1])])
def test_questions_are_spread_over_a_limit_on_their_number(count, sizes):
    questions = {n: Noul(f"Is pump {n} broken?") for n in range(count)}
    requests = plan("A state.", questions, limits=Limits(questions=3)).requests
    assert [len(one.questions) for one in requests] == sizes
    assert [key for one in requests for key in one.questions] == list(questions)


@pytest.mark.parametrize("questions", [0, -1, 1.5, True, "64"])
def test_a_limit_on_questions_is_a_whole_number(questions):
    with pytest.raises(ConfigurationError, match="questions must be a whole number above 0"):
        Limits(questions=questions)
