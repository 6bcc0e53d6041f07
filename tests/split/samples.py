"""Random diffs for the planner's property tests."""

import difflib
import random

from typesafe_jev import Diff

WORDS = ["def", " ", "load_rows", "(", "語", "7", "é", "--", "\t", "\r", "@@"]


def changes(*diffs):
    """Each changed line's text, with the pieces of a cut line put back together."""
    found = {}
    for line in (line for diff in diffs for line in diff.lines if line.kind != "context"):
        found[line[:4]] = found.get(line[:4], "") + line.text
    return found


def random_diff(seed):
    chance, texts = random.Random(seed), []

    def line():
        return "".join(chance.choices(WORDS, k=chance.choice([0, 3, 9, 9, 9, 9, 30] * 9 + [900]))) + "\n"

    for n in range(chance.randint(1, 6)):
        old = [line() for _ in range(chance.choice([0, 5, 120]))]
        new = [
            one for kept in old for one in chance.choice([[kept]] * 6 + [[], [line()], [kept, line()]])
        ] + [line()]
        texts += difflib.unified_diff(old, new, f"a/f{n}", f"b/f{n}", n=chance.choice([0, 3, 200]))
        texts += ["\\ No newline at end of file\n"] * chance.randrange(2)
    return Diff.parse("".join(texts))
