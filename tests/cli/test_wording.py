import pytest

from typesafe_jev import Usage
from typesafe_jev.cli.shared.stops import usage_line
from typesafe_jev.support.wording import counted, dollars, legible, listed, quoted, visible


def test_counts_and_lists():
    assert [counted(n, "row") for n in (0, 1, 1200)] == ["0 rows", "1 row", "1,200 rows"]
    assert counted(2, "entry", "entries") == "2 entries"
    assert [listed("abc"), listed("abcde")] == ["a, b, c", "a, b, c and 2 more"]
    assert [quoted("a\nb"), quoted("abcdef", 3)] == ["'a\\nb'", "'abc...'"]


def test_a_small_cost_does_not_look_like_none():
    assert [dollars(n) for n in (0, 0.0000126, 1.5)] == ["$0.0000", "$0.000013", "$1.5000"]


@pytest.mark.parametrize(
    ("usage", "ending"),
    [
        (Usage(requests=2, input_tokens=600, cost=0.5), "tokens: 600. Cost: $0.5000."),
        (Usage(requests=2, unreported=2), "tokens: unknown. Cost: unknown."),
        (Usage(requests=2, unreported=1, input_tokens=9, cost=0.5), "at least 9. Cost: at least $0.5000."),
    ],
)
def test_an_unknown_cost_is_not_shown_as_zero(usage, ending):
    assert usage_line(usage).endswith(ending)


@pytest.mark.parametrize("escape", [visible, legible])
def test_nothing_can_move_the_cursor_or_reorder_text(escape):
    assert escape("é\x1b[2J\u202e\n\ud800") == "é\\x1b[2J\\u202e\\n\\ud800"


def test_a_page_keeps_the_spaces_and_joiners_of_every_script():
    text = "Urgent\u00a0? می\u200cشود 👩\u200d💻\u3000"
    assert legible(text) == text
    assert visible("Urgent\u00a0?") == "Urgent ?"
