"""What Jev is shown, and what a cache saves."""

import pytest

from tests.support import new_file


def states_asked(jev_mock, question):
    return [one.state for one in jev_mock.requests if any(key.startswith(question) for key in one.questions)]


def test_a_second_caller_in_another_file_clears_a_class(slopcheck, jev_mock):
    jev_mock.when(where=lambda q: q.id.startswith("speculative_abstraction:line")).answer(0.95)
    jev_mock.when(where=lambda q: ":excuse:" in q.id, state="Disk(Store)").answer(0.9)
    jev_mock.when().answer(0)
    declared = new_file("a.py", ["class Store: ..."])
    assert slopcheck(patch=declared).code == 1
    done = slopcheck("--json", patch=declared + new_file("b.py", ["", "", "", "x = Disk(Store)"]))
    (reading,) = [one for one in done.json["readings"] if one["pattern"] == "speculative_abstraction"]
    assert (done.code, reading["arithmetic"]) == (0, "min(0.95, 1 - 0.9)")
    assert not any("Disk" in str(state) for state in states_asked(jev_mock, "generic_name:line:a.py"))


@pytest.mark.parametrize(
    ("path", "line", "question", "other"),
    [
        ("a.py", 'WAIT = os.getenv("SHOP_WAIT")', "dead_config:line", "sleep(WAIT)"),
        ("a.py", 'parser.add_argument("--dry-run")', "dead_config:line", "if args.dry_run: stop()"),
        ("a.yaml", "retry_limit: 3", "dead_config:whole", 'tries = c["retry_limit"]'),
        ("a.py", "def test_tax(): assert tax(1)", "mock_only_test:line", "def tax(n): return n"),
        ("a.py", "def round_up(n): return n", "scope_creep:line", "tax = round_up(1)"),
    ],
)
def test_a_question_that_needs_another_file_sees_it(slopcheck, jev_mock, path, line, question, other):
    slopcheck(
        "--goal", "Add tax", patch=new_file(path, [line]) + new_file("b.py", [other, "", "", "far = 1"])
    )
    (state,) = [one for one in states_asked(jev_mock, question) if f"b/{path}" in one["diff"]]
    assert state["references"].startswith(f"@@ b.py\n+{other}\n")
    assert "far" not in state["references"]


def test_an_import_is_seen_to_be_used_in_a_later_part(slopcheck, jev_mock):
    slopcheck(patch=new_file("a.py", ["import shutil", *["7" * 1000] * 40, "shutil.move(a, b)"]))
    (state,) = states_asked(jev_mock, "unused_import:line")
    assert ("shutil.move" in state["diff"], "shutil.move" in state["references"]) == (False, True)


def test_with_a_cache_a_push_pays_for_the_file_that_it_changed(slopcheck, jev_mock):
    def change(top):
        users = [new_file(f"f{n}.py", [f"def load_{n}():", "    return Store()"]) for n in range(8)]
        return "".join(users) + new_file("store.py", [*top, "class Store: ..."])

    slopcheck("--cache", "answers.db", patch=change([]))
    before = jev_mock.request_count
    slopcheck("--cache", "answers.db", patch=change(["size = 1"]) + new_file("new.py", ["x = 1"]))
    paid = [one.state["diff"].split()[2] for one in jev_mock.requests[before:]]
    assert (before, sorted(paid)) == (10, ["a/new.py", "a/store.py", "a/store.py"])


@pytest.mark.parametrize("path", ["tests/stubs.py", "src/test_a.py", "src/contest.py", "latest/a.py"])
def test_a_test_files_stubs_are_not_taken_for_unfinished_work(slopcheck, jev_mock, path):
    slopcheck(patch=new_file(path, ["def fetch(): return 1"]))
    assert bool(states_asked(jev_mock, "fake_implementation:line")) == (
        path in ("src/contest.py", "latest/a.py")
    )
