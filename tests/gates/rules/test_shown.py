"""A question is sent with all the code that it is about, or else its file is not judged."""

from pathlib import Path

import pytest

from tests.support import new_file

TIMERS = '[rules.timer]\nask = "Is a timer left running?"\non = "function"\nmatching = "start_timer"\n'


def function(name, steps):
    """A function whose timer is far from its first line, and at the end of a long line."""
    body = "".join(f"    record(order, step={number})\n" for number in range(steps))
    return f"def {name}(order):\n    begin(1)\n{body}    wait('{'long ' * 60}', start_timer('{name}'))\n"


def states_asked(jev_mock, question):
    return [
        sent.state for sent in jev_mock.requests if any(key.startswith(question) for key in sent.questions)
    ]


def lines_shown(state):
    """The state's diff without its line numbers and markers."""
    return "".join(line.partition(" ")[2][1:] for line in state["diff"].splitlines(keepends=True))


def test_an_edit_is_sent_with_its_whole_function(check, repository, sees, jev_mock):
    sees()
    source = function("watch", 600)
    repository.commit({"jev.toml": TIMERS, "a.py": source})
    repository.write({"a.py": source.replace("begin(1)", "begin(2)")})
    assert check().code == 0
    (state,) = states_asked(jev_mock, "timer:line")
    assert source.replace("begin(1)\n", "begin(1)\n    begin(2)\n") in lines_shown(state)


@pytest.mark.parametrize("refuses", [False, True])
def test_each_part_of_a_large_file_has_its_functions_whole(check, sees, jev_mock, refuses):
    sees()
    if refuses:
        jev_mock.when(where=lambda question: len(question.state["diff"]) > 30_000).fail("too_large")
    Path("jev.toml").write_text(TIMERS)
    functions = {f"job_{number}": function(f"job_{number}", 350) for number in range(9)}
    done = check("--json", patch=new_file("a.py", "".join(functions.values()).splitlines()))
    assert (done.code, len(done.json["readings"])) == (0, 9)
    assert jev_mock.request_count > 1
    for sent in jev_mock.requests:
        for key in sent.questions:
            (name,) = [name for name in functions if f"def {name}(" in key]
            assert functions[name] in lines_shown(sent.state)


def test_a_function_that_the_server_refuses_is_not_asked_about_in_pieces(check, sees, jev_mock):
    sees()
    jev_mock.when(state="start_timer").fail("too_large")
    Path("jev.toml").write_text(TIMERS)
    done = check("--json", patch=new_file("a.py", function("watch", 300).splitlines()))
    assert (done.code, done.json["readings"]) == (3, [])


def test_a_function_too_large_for_a_request_is_named_and_its_neighbours_are_judged(check, sees):
    sees("timer:line")
    Path("jev.toml").write_text(TIMERS)
    patch = new_file("a.py", (function("small", 1) + function("huge", 4000)).splitlines())
    done = check("--json", patch=patch)
    assert (done.code, [reading["line"] for reading in done.json["readings"]]) == (3, [1])
    assert "line 5 is too large for one request, so timer" in done.json["unjudged"][0]["reason"]
    assert "Would not be judged: a.py" in check("--dry-run", patch=patch).err


def test_a_class_too_large_for_a_request_is_asked_only_how_it_is_used(check, slopcheck, sees, jev_mock):
    sees()
    Path("jev.toml").write_text(TIMERS.replace('"function"', '"class"'))
    patch = new_file("a.py", ["class Shop:", *[f"    size = {'7' * 1000}"] * 25, "    timer = start_timer()"])
    assert (check(patch=patch).code, slopcheck(patch=patch).code) == (3, 0)
    assert states_asked(jev_mock, "speculative_abstraction:line")


def test_what_is_too_large_depends_on_the_provider(check):
    Path("jev.toml").write_text(TIMERS)
    patch = new_file("a.py", function("watch", 300).splitlines())
    assert "too large" not in check("--dry-run", patch=patch).err
    assert "too large" in check("--dry-run", "--provider", "ollama", patch=patch).err


STEPS = "".join(f"    step({number})\n" for number in range(8))
METHOD = "class Shop:\n    def watch(self):\n" + f"{STEPS}    begin(1)\n{STEPS}".replace("    ", " " * 8)
LATER = "\n\ndef later():\n    pass\n\n\nsize = 1\n"


@pytest.mark.parametrize(
    ("path", "source", "is_whole"),
    [
        ("a.py", f"def watch():\n    begin(1)\n{STEPS}    start_timer()\n{LATER}", False),
        ("a.py", f"def watch():\n    start_timer()\n{STEPS}    begin(1)\n{LATER}", False),
        ("a.py", f"{METHOD}        start_timer()\n", False),
        ("a.ts", f"function watch() {{\n    begin(1)\n{STEPS}    start_timer()\n}}\n", False),
        ("a.py", f"def watch():\n    start_timer()\n    begin(1)\n{LATER}", True),
        ("a.py", f"{LATER}def watch():\n    begin(1)\n    start_timer()\n", True),
        ("a.ts", "function watch() {\n  begin(1)\n  a()\n  start_timer()\n}\n\nb()\n", True),
    ],
)
def test_a_patch_is_judged_only_where_it_or_the_checkout_holds_the_whole_function(
    check, repository, sees, path, source, is_whole
):
    sees()
    repository.commit({"jev.toml": TIMERS, path: source})
    repository.write({path: source.replace("begin(1)", "begin(2)")})
    patch = repository.git("diff") + "\n"
    assert len(check("--json").json["readings"]) == 1
    in_its_checkout = check("--json", patch=patch)
    assert (in_its_checkout.code, len(in_its_checkout.json["readings"])) == (0, 1)

    # The hunks still fit this file, but its hash is no longer the one in the patch.
    repository.write({path: source.replace("begin(1)", "begin(2)") + "\n"})
    done = check("--json", patch=patch)
    assert (done.code, len(done.json["readings"])) == ((0, 1) if is_whole else (3, 0))
    assert is_whole or "shows only a part" in done.json["unjudged"][0]["reason"]


def test_a_rule_about_lines_can_be_judged_from_any_patch(check, repository, sees):
    sees()
    repository.commit({"jev.toml": '[rules.any]\nask = "Is it wrong?"', "a.py": METHOD})
    repository.write({"a.py": METHOD.replace("begin(1)", "begin(2)")})
    assert check(patch=repository.git("diff") + "\n").code == 0


PRICE = "def price(order):\n    return order.cents\n"
HANDLER = "    try:\n        return price(order)\n    except KeyError:\n        return 0\n"
GUARDED = f"def total(order):\n{STEPS * 8}{HANDLER}"


@pytest.mark.parametrize("rule", ["impossible_guard", "symptom_patch"])
def test_a_guard_is_sent_with_its_function_and_what_it_calls(slopcheck, repository, sees, jev_mock, rule):
    sees()
    repository.commit({"a.py": GUARDED, "b.py": PRICE})
    repository.write({"a.py": GUARDED.replace("return 0", "return 1"), "b.py": f"{PRICE}{STEPS}{LATER}"})
    slopcheck()
    (state,) = states_asked(jev_mock, f"{rule}:line:a.py")
    assert "def total(order):\n" + STEPS * 8 in lines_shown(state)
    assert "@@ b.py\n def price(order):\n     return order.cents\n+    step(0)" in state["references"]
    assert "step(7)" in state["references"]


@pytest.mark.parametrize("rule", ["impossible_guard", "symptom_patch"])
def test_a_guard_around_unseen_code_is_named_and_not_asked_about(slopcheck, repository, sees, jev_mock, rule):
    sees()
    repository.commit({"a.py": GUARDED, "b.py": PRICE})
    repository.write({"a.py": GUARDED.replace("return 0", "return 1")})
    done = slopcheck()
    assert (done.code, states_asked(jev_mock, rule)) == (0, [])
    assert f"Not asked: {rule}, where it needs code that is in no changed file: a.py:" in done.out


def test_a_special_case_is_sent_with_the_caller_that_gives_it_its_value(slopcheck, repository, jev_mock):
    source = f"def label(name):\n    return name\n{LATER}\n\ndef page():\n{STEPS}    return label(None)\n"
    repository.commit({"a.py": source})
    repository.write({"a.py": source.replace("return name", "return name or 'Guest'")})
    slopcheck()
    (state,) = states_asked(jev_mock, "symptom_patch:line")
    assert " def page():\n" in state["references"]
    assert "label(None)" in state["references"]
