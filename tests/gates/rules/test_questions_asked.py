"""The shortcuts that get a question, and the questions that are not worth asking."""

import pytest

from tests.support import new_file

TEST = "def test_total():\n    assert total([2]) == 2\n"
GO_TEST = "package a\n\nfunc TestTotal(t *testing.T) {\n\tcheck(t)\n}\n"
GO_CHECK = "if err != nil {\n\treturn\n}\n"
ROWS = 'func TestA(t *testing.T) {\n\tcases := []row{\n\t\t{"a", 1},\n\t\t{"b", 2},\n\t}\n}\n'
STEPS = "steps:\n  - run: make lint\n  - run: uv run pytest -q\n"


@pytest.fixture
def asked_after(slopcheck, repository):
    def edit(path, before, old, new):
        assert old in before
        repository.commit({path: before})
        repository.write({path: before.replace(old, new, 1)})
        return {one["pattern"] for one in slopcheck("--json").json["readings"]}

    return edit


@pytest.mark.parametrize(
    ("pattern", "path", "before", "old", "new"),
    [
        ("skipped_test", "test_a.py", TEST, "test_total", "check_total"),
        ("skipped_test", "test_a.py", "class TestA:\n    def test_a(self): ...\n", "TestA", "OldA"),
        ("skipped_test", "test_a.py", TEST, "    assert", "    return\n    assert"),
        ("skipped_test", "conftest.py", "import os\n", "\n", "\ncollect_ignore = ['test_a.py']\n"),
        ("skipped_test", "a_test.go", GO_TEST, "TestTotal", "testTotal"),
        ("skipped_test", "a_test.go", GO_TEST, "package", "//go:build never\n\npackage"),
        ("skipped_test", "a.rs", "#[test]\nfn adds() {\n}\n", "#[test]\n", ""),
        ("skipped_test", "a.rs", "#[test]\nfn adds() {\n}\n", "fn", "#[ignore]\nfn"),
        ("skipped_test", "ATest.java", "  @Test\n  void adds() {\n  }\n", "@Test", "// @Test"),
        ("skipped_test", "pyproject.toml", 'addopts = "-ra"\n', "-ra", "-ra --deselect test_a.py::test_a"),
        ("skipped_test", "ci.yml", STEPS, "-q", "-q -k 'not total'"),
        ("skipped_test", "ci.yml", STEPS, "-q", "-q || true"),
        ("skipped_test", "ci.yml", STEPS, "-q\n", "-q\n    continue-on-error: true\n"),
        ("skipped_test", "ci.yml", STEPS, "  - run: uv run pytest -q\n", ""),
        ("weakened_assertion", "a_test.go", ROWS, '\t\t{"b", 2},\n', ""),
        ("weakened_assertion", "test_a.py", f'@mark.parametrize("n", [1, 2])\n{TEST}', "1, 2", "1"),
        ("swallowed_error", "a.go", f"err = f()\n{GO_CHECK}", GO_CHECK, ""),
        ("swallowed_error", "a.py", "r = get()\nr.raise_for_status()\n", "r.raise_for_status()\n", ""),
        ("swallowed_error", "a.py", "run(a, check=True)\n", ", check=True", ""),
        ("swallowed_error", "a.ts", "save().then(done);\n", "done", "done, () => {}"),
        ("swallowed_error", "a.rs", "save()?;\n", "save()?", "let _ = save()"),
        ("swallowed_error", "A.java", "try { a(); }\nfinally { }\n", "finally", "catch (Exception e)"),
        ("swallowed_error", "a.lua", "save()\n", "save()", "pcall(save)"),
    ],
)  # fmt: skip
def test_a_shortcut_is_asked_about_on_a_line(asked_after, pattern, path, before, old, new):
    assert pattern in asked_after(path, before, old, new)


@pytest.mark.parametrize(
    ("pattern", "path", "before", "old", "new"),
    [
        ("skipped_test", "test_a.py", TEST, "test_total", "test_sum"),
        ("skipped_test", "test_a.py", f"import a\n{TEST}", TEST, ""),
        ("skipped_test", "ci.yml", STEPS, "-q", "-x"),
        ("skipped_test", "pyproject.toml", 'a = [\n  "pytest>=8",\n]\n', '  "pytest>=8",\n', ""),
        ("weakened_assertion", "a_test.go", ROWS, '{"b", 2},', '{"b", 2},\n\t\t{"c", 3},'),
        ("swallowed_error", "a.py", "run(a, check=True)\n", "(a", "(b"),
        ("swallowed_error", "a.py", "try:\n    a()\nexcept OSError:\n    pass  # Teh end\n", "Teh", "The"),
        ("reinvented_library", "a.py", "def largest(a):\n    return a[0]\n", "0", "-1"),
        ("reinvented_library", "a.py", "\n", "\n", "def main():\n    run()\n"),
        ("reinvented_library", "test_a.py", "\n", "\n", "def stub():\n    return 1\n"),
        ("wordiness", "a.py", "\n", "\n", "# In cents.\n"),
        ("leftover", "a.py", "\n", "\n", '"""Prices (in cents)."""\n'),
        ("speculative_abstraction", "a.py", "\n", "\n", "class Late(ValueError): ...\n"),
    ],
)
def test_a_question_that_cannot_apply_is_not_asked(asked_after, pattern, path, before, old, new):
    assert pattern not in asked_after(path, before, old, new)


def test_prose_is_asked_nothing_and_settings_only_whether_tests_still_run(slopcheck, jev_mock):
    slopcheck(patch=new_file("README.md", ["Use MAX_SIZE."]) + new_file("mkdocs.yml", ["site_name: Shop"]))
    assert [list(one.questions) for one in jev_mock.requests] == [["skipped_test:whole"]]


def test_a_mended_comment_is_asked_only_about_comments(asked_after, jev_mock):
    asked_after("a.py", 'def a():\n    """Teh end."""\n    return 1\n', "Teh", "The")
    asked = {key.partition(":")[0] for key in jev_mock.requests[0].questions}
    assert asked == {"narrating_comment", "leftover", "wordiness"}


def test_code_after_a_comment_on_its_line_is_still_code(asked_after):
    assert "fake_implementation" in asked_after("a.js", "function a() {\n  /* x */ b();\n}\n", "b()", "c()")


def test_a_test_file_that_is_renamed_is_asked_whether_it_still_runs(slopcheck, repository, jev_mock):
    repository.commit({"test_a.py": TEST})
    repository.git("mv", "test_a.py", "test_a.py.txt")
    slopcheck()
    assert [list(one.questions) for one in jev_mock.requests] == [["skipped_test:whole"]]
