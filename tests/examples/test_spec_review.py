import pytest

from examples.spec_review.policy import check


@pytest.mark.parametrize(
    ("name", "passes", "fails"),
    [("A behaviour", 0.6, 0.59), ("contradiction", 0.4, 0.41), ("thoroughness", 2.0, 1.99)],
)
def test_flags_and_acceptances(name, passes, fails):
    statuses = [check(name, reading, note).status for note in (None, "Known.") for reading in (passes, fails)]
    assert statuses == ["ok", "FLAGGED", "stale acceptance", "accepted"]


def test_noise():
    assert [check("A behaviour", p, None).within_noise for p in (0.54, 0.55, 0.65, 0.66)] == [
        False,
        True,
        True,
        False,
    ]


def test_an_oversized_unit_is_split_and_nothing_is_left_out(example, jev_mock, tmp_path):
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
    jev_mock.when(type="noul").answer(0.1)
    done = example("spec_review", "c.toml", "--json")
    (unit,) = done.json["units"]
    assert (done.code, [one["status"] for one in unit["checks"]]) == (0, ["ok", "stale acceptance", "ok"])
    assert unit["parts"] == jev_mock.request_count > 2
    for role, name in (("implementation", "code"), ("tests", "tests")):
        sent = "".join(one.state.get(role, {}).get(name, "") for one in jev_mock.requests)
        assert sorted(sent.splitlines()) == sorted(texts[name].splitlines())
    assert {one.state["spec"] for one in jev_mock.requests} == {"# unit\nYes.\n"}
