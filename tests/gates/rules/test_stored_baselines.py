"""Entries keep matching if they were made from the diff as git wrote it, or from a patch's hunks alone."""

import json

import pytest

RULES = '[rules.hunks]\nask = "Risky?"\non = "hunk"\n[rules.logs]\nask = "Secret?"\nmatching = "log"\n'
STEPS = "".join(f"        step_{number}()\n" for number in range(8))
OLD = f"class Cart:\n    def pay():\n{STEPS}        total = add(1,2)\n        save(total)\n"
# One line is only reformatted, and one is new.
NEW = OLD.replace("add(1,2)", "add(1, 2)") + "        log(total)\n"

# Entries as an earlier release wrote them: the rule, the anchor and the fingerprint.
HUNK = ("hunks", "hunk 48e323651a5f", "adce2f5bc5dc49da0ec301ef35ab9157")
LINE_FROM_GIT = ("logs", "pay: log(total)", "a2e00ee11f9f8cafb9fd4971d1da5303")
LINE_FROM_A_PATCH = ("logs", "Cart: log(total)", "191c7a1fca1b8472756de1bbd64ef29d")
GAP = ("dead_config", "coverage gap in change 48e323651a5f", "8d36014859ac2863405fe7680ffb253d")
HALVES = [
    ("hunks", "hunk 6208f8396c17", "11729537625816efb53a9bc832ebc412"),
    ("hunks", "hunk 5d9dad25d50a", "a5138cf9d3ce600792ef77ccc0e78760"),
]


@pytest.fixture
def start(repository):
    def commit_then_edit(gate, *entries, old=OLD, new=NEW):
        shared = {"gate": gate, "path": "a.py", "reason": "Old"}
        waivers = [
            shared | {"rule": rule, "anchor": anchor, "fingerprint": fingerprint}
            for rule, anchor, fingerprint in entries
        ]
        baseline = json.dumps({"version": 1, "waivers": waivers})
        repository.commit({"jev.toml": RULES, "a.py": old, "jev-baseline.json": baseline})
        repository.write({"a.py": new})

    return commit_then_edit


def test_a_hunk_with_a_reformatted_line_stays_waived_until_it_changes(check, repository, sees, start):
    sees(".")
    start("check", HUNK, LINE_FROM_GIT)
    assert check().code == 0
    repository.write({"a.py": NEW + "        charge(total)\n"})
    assert check().code == 1


def test_a_coverage_gap_in_a_file_with_a_reformatted_line_stays_waived(slopcheck, sees, start):
    sees("dead_config:whole")
    start("slopcheck", GAP)
    done = slopcheck()
    assert (done.code, "1 in the baseline" in done.out) == (0, True)


def test_an_entry_made_from_hunks_alone_matches_only_when_a_patch_is_read(check, repository, sees, start):
    sees(".")
    start("check", HUNK, LINE_FROM_A_PATCH)
    assert check(patch=repository.git("diff") + "\n").code == 0
    assert check().code == 1


@pytest.mark.parametrize(("entries", "code"), [(HALVES, 0), (HALVES[:1], 1), (HALVES[1:], 1)])
def test_a_hunk_is_waived_only_if_every_stored_hunk_in_it_is(check, sees, start, entries, code):
    """As git wrote it, this change is too long for one hunk. Without its reformatted lines, it is one."""
    sees("hunks")
    old = "".join(f"a{number} = add(1,2)\nkeep()\n" for number in range(14))
    start("check", *entries, old=old, new=old.replace("1,2)\n", "1, 2)\nsend()\n"))
    done = check("--json")
    assert (len(done.json["readings"]), done.code) == (1, code)
