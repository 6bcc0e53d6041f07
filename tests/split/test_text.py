import pickle
import random
import subprocess
import sys

import pytest
from markdown_it import MarkdownIt

from tests.support import ONE, ROOT
from typesafe_jev import Limits, Text, count_tokens, plan
from typesafe_jev.split.text.markdown import outline


def titles(markdown):
    return [title for title, _ in Text(markdown).sections]


def parts(text, longest):
    found = [part.text for part in plan(Text(text), ONE, limits=Limits(longest=longest)).parts]
    assert "".join(found) == text
    return found


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("---\n# note\ntitle: A\nlist:\n- x\n\nlast: 1\n---\n# One\n", ["One"]),
        ("+++\n# note\ntitle = 'A'\n+++\n# One\n", ["One"]),
        ("---\nOne\n---\n", ["One"]),
        ("---\n# One\nNote: this\nand more\n\n---\n", ["One"]),
        ("---\n\n# One\n\nNote: two\n---\n", ["One", "Note: two"]),
        ("1. ~~~\n   # no\n   ~~~\n# One\n", ["One"]),
        ("<!--\n\n# no\n\n-->\n<doc>\n# One\n</doc>\n", ["One"]),
        ("> ```\n" + "> # no\n" * 99 + "> ```\n# One\n", ["One"]),
        ("> # no\n\n- item\n---\n\n1. One\n---\n", ["1. One"]),
    ],
)
def test_headings(markdown, expected):
    assert titles(markdown) == expected


def test_headings_are_where_commonmark_finds_them_in_the_whole_text():
    pool = ["", "", "", "words", "# h", "## h", "===", "---", "```", "~~~", "- ```", "  ```", "- item", "> q"]
    pool += ["    code", "  more", "<!--", "-->", "<pre>", "x </pre>"]
    parser = MarkdownIt()
    for seed in range(500):
        text = "\n".join(["start", *random.Random(seed).choices(pool, k=25)]) + "\n"
        last_lines = [
            token.map[1] - (token.markup in "=-")
            for token in parser.parse(text)
            if token.type == "heading_open"
        ]
        assert [section.first_line for _, section in Text(text).sections] == last_lines, text


@pytest.mark.parametrize(
    "sentences",
    [
        ["Ask Prof. J. Lee (e.g. by mail).", "See fig. 2 on p. 4.", "He said no.", "5 left."],
        ["J. R. R. Tolkien left at 5 p.m. on Jan. 3.", "Pick plan B.", "It is made in the U.S.", "Buy it."],
        ["Acme Inc. sells pens, ink, etc. by post.", "So does Bolt Inc.", "It is true."],
        ["1. Open x?y=1 now.", "2. Pay 2.50.", "It was 42.", "Done!"],
        ["「行く。」", "はい！", "यह ठीक है।", "ሰላም ነው።", "Բարև։", "كيف حالك؟", "Fine."],  # noqa: RUF001
    ],
)
def test_sentences(sentences):
    assert Text(" ".join(sentences)).sentences == sentences


@pytest.mark.parametrize(
    "sentence", ["Ask Dr. Rao about the right dose today. ", "आज बहुत तेज़ बारिश हो रही है। "]
)
def test_a_long_line_is_cut_between_sentences(sentence):
    for longest in range(100, 200, 9):
        found = parts(sentence * (longest // 3), longest)
        assert len(found) > 1
        assert all(part.endswith(sentence) for part in found)


def code_block(chance, number):
    rows = (f"step({number}, {row})" + "\n" * chance.randint(1, 2) for row in range(chance.randint(1, 30)))
    return f"```py\n{''.join(rows)}```\n"


def page(chance):
    """Paragraphs and code blocks, and the blocks alone."""
    pieces = [
        code_block(chance, n)
        if chance.random() < 0.4
        else f"Point {n} {'says more ' * chance.randint(1, 20)}\n"
        for n in range(30)
    ]
    text = "".join(piece + chance.choice(["\n", "\n", ""]) for piece in pieces)
    return text, [piece for piece in pieces if piece.startswith("`")]


def test_code_is_cut_only_if_it_cannot_fit():
    for seed in range(25):
        text, blocks = page(chance := random.Random(seed))
        found = parts(text, longest := chance.randint(150, 500))
        for block in blocks:
            assert any(block in part for part in found) or count_tokens(block + "\n", ONE).longest > longest


@pytest.mark.parametrize("mark", ["~~~", "~~~~", "```"])
@pytest.mark.parametrize("lead", ["Run this:", "Or:", "Then run this", "It prints this.", "## Use"])
def test_code_right_under_a_line_of_prose_is_kept_whole(mark, lead):
    blocks = [
        f"{mark}\n" + "".join(f"step({n}, {row})\n" for row in range(12)) + f"{mark}\n" for n in range(12)
    ]
    text = "".join(f"{'It says more. ' * n}So.\n{lead}\n{block}" for n, block in enumerate(blocks))
    for longest in 200, 330:
        found = parts(text, longest)
        assert all(any(block in part for part in found) for block in blocks)


@pytest.mark.parametrize(
    "title", ["FAQ\n~~~", "Usage:\n~~~~~~", "A longer title\n~~~~~~~~", "\nOptions\n~~~"]
)
def test_tildes_that_underline_a_title_are_no_fence(title):
    text = (f"{title}\n" + "It says a little more\n" * 9) * 20
    assert outline(text) == ([], [])


def test_a_fence_moves_no_cut_that_lay_outside_it():
    compared = 0
    for seed in range(60):
        text, _ = page(chance := random.Random(seed))
        longest = chance.randint(900, 1500)
        unmarked = parts(text.replace("```", "%%%"), longest)
        if all(part.count("%%%") % 2 == 0 for part in unmarked):
            assert [len(part) for part in parts(text, longest)] == list(map(len, unmarked))
            compared += len(unmarked) > 1
    assert compared > 5


def test_a_block_too_large_for_a_part_is_cut_where_unmarked_text_is():
    rows = "".join(f"step({row})\n\n" for row in range(3000))
    text = f"{'Some words. ' * 100}\n\n```\n{rows}```\n\nThe end.\n"
    unmarked = parts(text.replace("```", "%%%"), 3000)
    assert [len(part) for part in parts(text, 3000)] == list(map(len, unmarked))


def test_a_pickled_part_keeps_its_place_in_the_markdown():
    _, (_, section) = Text("# One\n\n# Two\n```\n# no\n```\n## Three\n").sections[:2]
    assert [title for title, _ in pickle.loads(pickle.dumps(section)).sections] == ["Two", "Three"]


def test_the_markdown_parser_is_loaded_only_for_markdown():
    code = (
        "import sys; from typesafe_jev import Diff, Text\n"
        "Diff.parse(''), Text('# One').text, Text('Plain. Prose.').split()\n"
        "assert 'markdown_it' not in sys.modules and 'pathspec' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT)
