import json
import tomllib

import pytest
from hypothesis import given, strategies as st

from tests.gates.project import Project
from typesafe_jev.gates.review import policy
from typesafe_jev.gates.review.config import Config
from typesafe_jev.gates.review.places import find_places

UNITS = """\
spec = "spec.md"
[[unit]]
name = "Doubling"
implementation = ["double.py"]
tests = ["checks.py"]
behaviours = [
    "2 gives 4",
    "0 gives 0",
]
"""


@pytest.fixture
def project(jev_url, tmp_path, capsys, monkeypatch):
    project = Project(tmp_path, capsys, monkeypatch)
    project.write("spec.md", "double(n) gives twice n.")
    project.write("double.py", "def double(n): return 2 * n")
    project.write("checks.py", "assert double(2) == 4")
    project.write("jev-review.toml", UNITS)
    return project


def all_else_is_well(mock, *, contradiction=0.1, coverage=0.9, thoroughness=2.5):
    mock.when(question="contradiction").answer(contradiction)
    mock.when(type="noul").answer(coverage)
    mock.when(type="score").answer(thoroughness)
    mock.when(type="choice").answer("none")


def statuses(done):
    return {one["name"]: one["status"] for one in done.json["units"][0]["checks"] if one["status"] != "ok"}


def check(name, reading, note):
    return policy.check(name, reading, note, policy.CheckThresholds())


@pytest.mark.parametrize(
    ("name", "passes", "fails"),
    [
        ("A behaviour", 0.6, 0.59),
        ("contradiction", 0.4, 0.41),
        ("thoroughness", 2.0, 1.99),
        ("weakest_area", 0.8, 0.81),
    ],
)
def test_flags_and_acceptances(name, passes, fails):
    statuses = [check(name, reading, note).status for note in (None, "Known.") for reading in (passes, fails)]
    assert statuses == ["ok", "FLAGGED", "stale acceptance", "accepted"]


def test_noise():
    assert [check("A behaviour", p, None).within_noise for p in (0.51, 0.52, 0.68, 0.69)] == [
        False,
        True,
        True,
        False,
    ]


def test_an_oversized_unit_is_split_and_nothing_is_left_out(project, jev_mock, tmp_path):
    texts = {name: "".join(f"{name}_{n} = {'7' * 60}\n" for n in range(700)) for name in ("code", "tests")}
    for name, text in {**texts, "own.md": "# Other\nNo.\n# unit\nYes.\n"}.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "c.toml").write_text(
        'spec = "absent.md"\n[[unit]]\nname = "U"\nspec = "own.md"\nsection = "Unit"\n'
        'implementation = ["code"]\ntests = ["tests"]\nbehaviours = ["It works"]\n'
        '[[unit.accept]]\nfinding = "contradiction"\nnote = "Was so once."'
    )
    jev_mock.when(text="It works", state="tests_699").answer(0.9)
    jev_mock.when(question="thoroughness").answer(3)
    jev_mock.when(question="weakest").answer("none")
    jev_mock.when(type="noul").answer(0.1)
    planned = project.jev("review", "c.toml", "--json", "--dry-run").json
    done = project.jev("review", "c.toml", "--json")
    assert (planned["requests"], planned["tokens"]) == (
        jev_mock.request_count,
        done.json["units"][0]["tokens"],
    )
    (unit,) = done.json["units"]
    assert (done.code, [one["status"] for one in unit["checks"]]) == (
        0,
        ["ok", "stale acceptance", "ok", "ok"],
    )
    assert unit["parts"] == jev_mock.request_count > 2
    for role, name in (("implementation", "code"), ("tests", "tests")):
        sent = "".join(one.state.get(role, {}).get(name, "") for one in jev_mock.requests)
        assert sorted(sent.splitlines()) == sorted(texts[name].splitlines())
    assert {one.state["spec"] for one in jev_mock.requests} == {"# unit\nYes.\n"}


@pytest.mark.parametrize(
    ("key", "strict", "lenient", "flagged"),
    [
        ("min_coverage", 0.91, 0.9, ["2 gives 4", "0 gives 0"]),
        ("max_contradiction", 0, 0.1, ["contradiction"]),
        ("min_thorough", 2.6, 0, ["thoroughness"]),
    ],
)
def test_a_threshold_comes_from_the_settings_and_a_flag_wins(
    project, jev_mock, key, strict, lenient, flagged
):
    all_else_is_well(jev_mock)
    project.write("pyproject.toml", f"[tool.jev.review]\n{key} = {strict}")
    done = project.jev("review", "--json")
    assert (done.code, list(statuses(done))) == (1, flagged)
    assert project.jev("review", f"--{key.replace('_', '-')}", lenient).code == 0


def test_the_settings_name_the_units_file_from_any_folder(project, jev_mock, monkeypatch):
    all_else_is_well(jev_mock)
    (project.folder / "jev-review.toml").rename("units.toml")
    assert "There is no" in project.jev("review").err
    project.write("jev.toml", 'model = "jev-1.13.0"\n[review]\nconfig = "units.toml"')
    (project.folder / "deep").mkdir()
    monkeypatch.chdir("deep")
    assert (project.jev("review").code, jev_mock.requests[0].model) == (0, "jev-1.13.0")


@pytest.mark.parametrize("flags", [["--min-coverage", "60"], ["--min-thorough", "nan"], ["--base", "absent"]])
def test_a_bad_flag_gets_one_line_and_costs_nothing(project, jev_mock, flags):
    done = project.jev("review", *flags)
    assert (done.code, done.err.count("\n"), jev_mock.request_count) == (2, 1, 0)


def test_a_confident_weakest_area_flags_and_can_be_accepted(project, jev_mock):
    jev_mock.when(question="weakest").answer([0, 0, 1, 0, 0, 0, 0])
    all_else_is_well(jev_mock, contradiction=0.9)
    assert statuses(project.jev("review", "--json")) == {
        "contradiction": "FLAGGED",
        "weakest_area": "FLAGGED",
    }
    assert list(statuses(project.jev("review", "--json", "--max-weakest", 1))) == ["contradiction"]
    accept = '[[unit.accept]]\nfinding = "{}"\nnote = "Known."\n'.format
    project.write("jev-review.toml", UNITS + accept("weakest_area") + accept("contradicts_spec"))
    done = project.jev("review", "--json")
    assert (done.code, statuses(done)) == (0, {"contradiction": "accepted", "weakest_area": "accepted"})


def test_a_flag_points_at_its_line_and_keeps_its_fingerprint(project, jev_mock):
    jev_mock.when(text="0 gives 0").answer(0.1, 0.2)
    all_else_is_well(jev_mock, thoroughness=1)

    def results():
        found = project.jev("review", "--format", "sarif").json["runs"][0]["results"]
        lines = {
            one["ruleId"]: one["locations"][0]["physicalLocation"]["region"]["startLine"] for one in found
        }
        return lines, [one["partialFingerprints"] for one in found]

    lines, fingerprints = results()
    assert lines == {"coverage": 8, "thoroughness": 3}
    project.write("jev-review.toml", '# "0 gives 0"\n' + UNITS)
    assert results() == ({"coverage": 9, "thoroughness": 4}, fingerprints)
    assert project.jev("review", "--format", "github").out.startswith("::error file=jev-review.toml,line=9,")


def test_waivers_of_each_kind_are_counted_and_shown_as_new_or_stale(project, jev_mock):
    all_else_is_well(jev_mock, contradiction=0.5, coverage=0.5, thoroughness=1)
    project.edit("jev-review.toml", '4",', '4",  # jev review: ignore[coverage] Old.')
    project.commit()
    project.edit("jev-review.toml", '0",\n]\n', '0",  # jev review: ignore[coverage] New.\n]\n')
    project.edit(
        "jev-review.toml", "\n]\n", '\n]\naccept = [{finding = "contradicts_spec", note = "Newer."}]'
    )
    assert list(statuses(project.jev("review", "--json")).values()) == ["accepted"] * 3 + ["FLAGGED"]
    project.jev("review", "--update-baseline", "Newest.")
    project.commit()
    done = project.jev("review", "--json", "--base", "HEAD~1")
    waivers = done.json["waivers"]
    assert (done.code, done.json["flags"], waivers["on_lines"], waivers["in_baseline"]) == (0, 0, 3, 1)
    assert [one["reason"] for one in waivers["used"] if one["added"]] == ["New.", "Newer.", "Newest."]

    jev_mock.reset()
    all_else_is_well(jev_mock)
    done = project.jev("review")
    assert (done.code, done.out.count("Stale waiver")) == (0, 4)
    project.write("other.toml", UNITS)
    assert project.jev("review", "other.toml", "--json").json["waivers"]["stale"] == []


def test_a_unit_that_was_not_judged_is_no_pass_and_the_others_are_kept(project, jev_mock):
    project.write(
        "jev-review.toml", UNITS + UNITS.partition("\n")[2].replace("Doubling", "B").replace("2 g", "9 g")
    )
    project.write("other.py", "assert blocked")
    project.edit(
        "jev-review.toml", '"checks.py"]\nbehaviours = [\n    "2', '"other.py"]\nbehaviours = [\n    "2'
    )
    jev_mock.when(state="blocked").fail("firewall")
    all_else_is_well(jev_mock)
    done = project.jev("review", "--json", "--update-baseline", "All of it.")
    assert (done.code, [unit["name"] for unit in done.json["units"]]) == (3, ["B"])
    assert done.json["unjudged"][0].startswith("Doubling was not judged")
    assert "Units not judged: 2" in project.jev("review", "--budget", 0).out


def test_a_second_run_with_a_cache_is_free(project, jev_mock):
    all_else_is_well(jev_mock)
    assert [project.jev("review", "--cache", "cache.sqlite").code for _ in range(2)] == [0, 0]
    assert jev_mock.request_count == 1


@given(
    st.lists(st.lists(st.text("a#'\"\\=[ é\n", max_size=6), min_size=1, max_size=3, unique=True), min_size=1)
)
def test_each_behaviour_is_found_on_its_own_line(units):
    lines, expected = [], []
    for behaviours in units:
        quoted = [json.dumps(behaviour) for behaviour in behaviours]
        lines += ["[[unit]] # it's", f"name = {quoted[0]}", "tests = ['a']", 'implementation = ["""a"""]']
        lines.append(f"behaviours = [ # {quoted[-1]}")
        expected.append((len(lines) - 3, {one: len(lines) + n for n, one in enumerate(behaviours, 1)}))
        lines += [*(f"{one}," for one in quoted), "]"]
    text = "\n".join(lines)
    assert [one[:2] for one in find_places(text, Config(**tomllib.loads(text)))] == expected
