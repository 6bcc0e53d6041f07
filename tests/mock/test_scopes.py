"""The mock at pytest's wider scopes."""

import os

import pytest


@pytest.mark.parametrize("scope", ["class", "module", "session"])
@pytest.mark.parametrize("made", ["jev_mock_{0}.client()", "JevClient(base_url=jev_url_{0})"])
def test_each_test_starts_from_what_the_wide_fixture_scripted(run, scope, made):
    result = run(f"""
        @pytest.fixture(scope="{scope}")
        def jev(jev_mock_{scope}, jev_url_{scope}):
            jev_mock_{scope}.configure(strict=True)
            jev_mock_{scope}.when(state="turns").answer(0.1, 0.2)
            jev_mock_{scope}.when(state="day").fail("bad_key", after=1)
            jev_mock_{scope}.when(state="day").answer(0.3)
            with {made.format(scope)} as jev:
                assert ask(jev, "turns") == 0.1
                yield jev
                assert jev_mock_{scope}.request_count == 1

        class TestAll:
            @pytest.mark.parametrize("p", [0.4, 0.5])
            def test_reset(self, jev, jev_mock, jev_mock_{scope}, p):
                assert not jev_mock.requests and len(jev_mock.rules) == 3
                states = ["turns", "turns", "day", "day"]
                assert [ask(jev, state) for state in states] == [0.1, 0.2, 0.3, None]
                assert ask(jev) is None and jev_mock_{scope}.errors
                jev_mock_{scope}.when().answer(p)
                assert ask(jev) == p and jev_mock.request_count == 6

            def test_its_own_rule_wins(self, jev, jev_mock):
                jev_mock.when(state="turns").answer(0.9)
                assert ask(jev, "turns") == 0.9

            @pytest.mark.jev_mock(strict=False)
            def test_its_own_marker_wins(self, jev):
                assert ask(jev) is not None and ask(jev, "turns") == 0.1

            def test_unrelated(self, jev_mock):
                assert not jev_mock.rules
    """)
    result.assert_outcomes(passed=5, warnings=0)
    assert "TYPESAFE_BASE_URL" not in os.environ


def test_a_cassette_or_a_seal_covers_a_wide_client(run):
    result = run("""
        @pytest.fixture(scope="module")
        def jev(jev_mock_module):
            return jev_mock_module.client()

        @pytest.mark.jev_mock(cassette=True)
        def test_cassette(jev):
            ask(jev)

        @pytest.mark.jev_mock(sealed=True, strict=True)
        def test_seal(jev):
            ask(jev)
    """)
    result.assert_outcomes(failed=2)
    result.stdout.fnmatch_lines(["*No recording matches*", "*No rule answers*"])


def test_a_cache_does_not_carry_answers_between_tests(run):
    result = run("""
        @pytest.mark.parametrize("p", [0.1, 0.9])
        def test_it(jev_url_module, jev_mock, p):
            jev_mock.when().answer(p)
            with JevClient(base_url=jev_url_module, cache="c.sqlite") as jev:
                assert ask(jev) == p
    """)
    result.assert_outcomes(passed=2)


def test_a_sessions_url_may_begin_within_a_modules(run, pytester):
    pytester.makepyfile(
        test_z="""
        import os, pytest

        @pytest.fixture(scope="module")
        def seen():
            return os.environ["TYPESAFE_BASE_URL"]

        def test_later(seen, jev_url_session):
            assert seen == jev_url_session
        """
    )
    run("def test_a(jev_url_module): pass\ndef test_b(jev_url_session): pass").assert_outcomes(passed=3)
    assert "TYPESAFE_BASE_URL" not in os.environ
