"""The default packing sends the bytes that the first release sent: caches and recordings match on them.

Every digest here was computed by running this file against commit 6137ca7. Never update one from newer code.
"""

import difflib
import hashlib
import json

import httpx
import pytest

from typesafe_jev import Choice, Diff, JevClient, Limits, Noul, Records, Score, Text

SMALL = Limits(longest=400, total=1200)
WORDS = ["cart", "total", "the", "order", "ships", "when", "tax", "is", "added", "café", "語", "42"]
REVIEW = {
    "bug": Noul("Is there a bug?"),
    "kind": Choice("Which kind?", ["fix", "feature"]),
    "risk": Score("How risky?", ["low", "mid", "high"]),
}


def numbers(*seed):
    """32 numbers below 256. Unlike `random`, a digest is the same in every Python."""
    return hashlib.sha256(repr(seed).encode()).digest()


def words(*seed):
    count, *picks = numbers(*seed)
    return " ".join(WORDS[pick % len(WORDS)] for pick in picks[: 2 + count % 14])


def diff(count):
    """New and edited files of many sizes, a rename, a binary file and one very long line."""
    texts = []
    for n in range(count):
        new = [f"{words(n, row)}\n" for row in range([3, 12, 40, 260][numbers(n)[0] % 4])]
        old = [f"was {line}" if numbers(n, line)[0] < 30 else line for line in new[1:]] if n % 3 else []
        texts += [f"diff --git a/src/f{n}.py b/src/f{n}.py\nindex 1a2b3c4..5d6e7f8 100644\n"]
        texts += difflib.unified_diff(old, new, f"a/src/f{n}.py", f"b/src/f{n}.py")
    long_line = " ".join(words("long", n) for n in range(120))
    return Diff.parse(
        "".join(texts)
        + "diff --git a/old.py b/new.py\nsimilarity index 100%\nrename from old.py\nrename to new.py\n"
        + "diff --git a/x.png b/x.png\nindex 1a2b3c4..5d6e7f8\nBinary files a/x.png and b/x.png differ\n"
        + f"diff --git a/min.js b/min.js\n--- a/min.js\n+++ b/min.js\n@@ -1 +1 @@\n-x\n+{long_line}\n"
    )


def prose(count, **options):
    """Headings of two ranks, a fence, wrapped paragraphs, and paragraphs of many sentences on one line."""
    blocks = []
    for n in range(count):
        sentences = [f"The {words(n, at)} holds." for at in range([1, 4, 9, 70][numbers(n)[1] % 4])]
        blocks += [f"{'##' if n % 9 else '#'} Section {n}"] * (n % 3 == 0)
        blocks += ["```\n# not a heading\n```"] * (n % 11 == 0)
        blocks.append(("\n" if n % 2 else " ").join(sentences))
    return Text("\n\n".join(blocks) + "\n", **options)


def records(count):
    return Records({"id": n, "note": words(n), "paid": n % 3 == 0, "sum": n / 4} for n in range(count))


def numbered(part):
    return {"goal": "Tidy up.", "content": part.numbered}


def each_added_line(part):
    added = (line for line in part.lines if line.kind == "added")
    return {(one.path, one.new_number): Noul(f"Is line {one.new_number} a leftover?") for one in added}


def answered(source, questions, state=None, *, max_state_bytes=None, **options):
    """How many requests were answered, and a digest of their bodies."""
    bodies = []

    def serve(request):
        sent = json.loads(request.content)
        if max_state_bytes and len(sent["state"].encode()) > max_state_bytes:
            return httpx.Response(400, json={"detail": {"error_type": "max_tokens_exceeded"}})
        bodies.append(request.content)
        answers = {name: answer_to(question) for name, question in sent["questions"].items()}
        return httpx.Response(200, json={"model": "jev-1.14.0", "answers": answers})

    options |= {"base_url": "http://127.0.0.1", "transport": httpx.MockTransport(serve)}
    with JevClient(api_key="k", model="jev-1.14.0", **options) as jev:
        assert jev.ask_split(source, questions, state=state).complete
    return len(bodies), hashlib.sha256(b"\n".join(sorted(bodies))).hexdigest()[:16]


def answer_to(question):
    if question["type"] == "noul":
        return {"type": "noul", "noul": 0.5}
    if question["type"] == "choice":
        return {"type": "choice", "choice": "fix", "confidence": 1, "probabilities": {"fix": 1, "feature": 0}}
    legend = dict(enumerate(question["criteria"]))
    probabilities = {0: 1, 1: 0, 2: 0}
    return {"type": "score", "score": 0, "confidence": 1, "legend": legend, "probabilities": probabilities}


CALLS = {
    "diff": lambda: answered(diff(110), REVIEW),
    "diff, small limits": lambda: answered(diff(12), REVIEW, numbered, limits=SMALL),
    "diff, a question for each line": lambda: answered(diff(8), each_added_line, numbered, limits=SMALL),
    "diff, grouped and excluded": lambda: answered(
        diff(30).exclude("f2*.py").keep_together(["src/f1*.py"]), REVIEW, limits=Limits(longest=6000)
    ),
    "diff, refused once": lambda: answered(diff(60), REVIEW, max_state_bytes=100_000),
    "diff, refused many times": lambda: answered(diff(30), REVIEW, max_state_bytes=7000),
    "prose": lambda: answered(prose(300), REVIEW),
    "prose, small limits": lambda: answered(prose(30), REVIEW, limits=SMALL),
    "prose, overlapping": lambda: answered(prose(30, overlap=40), REVIEW, numbered, limits=SMALL),
    "records": lambda: answered(records(2000), REVIEW),
    "records, small limits": lambda: answered(records(150), REVIEW, numbered, limits=SMALL),
}
RELEASED = {
    "diff": (3, "be3aa2d5433663c6"),
    "diff, small limits": (36, "bdb7e07dd1d10bd0"),
    "diff, a question for each line": (14, "bb3eadddd4c64b55"),
    "diff, grouped and excluded": (3, "e7bf37a70ae1f526"),
    "diff, refused once": (2, "245e005922cd6e3d"),
    "diff, refused many times": (20, "018ec4fdebd2a6b2"),
    "prose": (3, "348801d604ca7f63"),
    "prose, small limits": (30, "2a6e20a6675ac709"),
    "prose, overlapping": (39, "080e8192acbd84a8"),
    "records": (3, "ca639499f9a8066d"),
    "records, small limits": (23, "aa2dc26bdd119283"),
}


@pytest.mark.parametrize("name", CALLS)
def test_the_default_packing_sends_what_the_first_release_sent(name):
    assert CALLS[name]() == RELEASED[name]
