import pytest

from examples.reliability import analysis

HEAD = 'model = "jev-1.13.0"\nquestion = "Late?"\n'


def test_a_spread_and_its_interval():
    assert analysis.spread([[0.1, 0.2, 0.3]]) is None
    found = analysis.spread([[0.4, 0.4, 0.6, 0.6]])
    assert (found.value, found.low, found.high) == pytest.approx((0.1155, 0.0654, 0.4305), abs=1e-4)


def test_thresholds():
    assert [analysis.too_close(0, gap, 0.1) for gap in (0.277, 0.278)] == [True, False]
    cases = [(0.8, 0.5), (0.79, 0.5), (0.8, 0.51), (1, None)]
    assert [analysis.overconfident(*case) for case in cases] == [True, False, False, False]


@pytest.mark.parametrize("drift", [0, 0.03, 0.08])
def test_it_recovers_the_drift_that_the_mock_was_given(example, jev_mock, tmp_path, drift):
    jev_mock.configure(drift=drift)
    jev_mock.when().answer(0.5)
    (tmp_path / "s.toml").write_text(
        HEAD + f"repeats = 20\nparaphrases = {list('ABCD')}\ntexts = {list('abcdefghij')}"
    )
    done = example("reliability", "s.toml", "--json")
    for spread in done.json["figures"]["spreads"].values():
        assert spread["value"] == pytest.approx(drift, rel=0.3)
    repeat = done.json["figures"]["spreads"]["repeat"]
    assert repeat["low"] <= drift <= repeat["high"]
    assert done.code == int(drift > 0)
    assert {one.model for one in jev_mock.requests} == {"jev-1.13.0"}


@pytest.mark.parametrize("kind", ["", 'options = ["a", "b"]', 'levels = ["a", "b", "c"]'])
def test_the_kinds_of_change_are_told_apart(example, jev_mock, tmp_path, kind):
    low, high = ("b", "a") if "options" in kind else (0, 2 if kind else 1)
    jev_mock.when(text="B").answer(low)
    jev_mock.when().answer(high)
    (tmp_path / "s.toml").write_text(HEAD + f"{kind}\nparaphrases = {list('ABCD')}\ntexts = ['x']")
    figures = example("reliability", "s.toml", "--json").json["figures"]
    assert [spread["value"] > 0 for spread in figures["spreads"].values()] == [False, False, True]
    assert list(figures["flip_rates"].values()) == [0, 0, 0.25]


def test_too_little_data_gives_no_figure(example, jev_mock, tmp_path):
    jev_mock.when().answer(0.9)
    (tmp_path / "s.toml").write_text(HEAD + "repeats = 2\ntexts = ['x']")
    done = example("reliability", "s.toml")
    page = (tmp_path / "reliability.html").read_text("utf-8")
    assert (done.code, done.out.count("too little data"), page.count("too little data")) == (3, 8, 8)
    assert (page.count("<circle"), "http" in page.replace("http-equiv", "")) == (5, False)
