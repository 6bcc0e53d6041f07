"""A team's rule with `language`, `pattern`, `inside` or `not_inside`."""

import json
import textwrap
from pathlib import Path

import pytest


@pytest.fixture
def run(check, repository, sees):
    """Commits `before`, writes `after`, and runs one rule to which Jev always says yes."""

    def run_rule(keys, path, after, before="", arguments=()):
        sees("rule")
        settings = "[rules.rule]\nask = 'Is it bad?'\n"
        settings += "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
        repository.commit({"jev.toml": settings, path: textwrap.dedent(before)})
        repository.write({path: textwrap.dedent(after)})
        return check("--json", *arguments)

    return run_rule


def quoted(done):
    return [reading["code"] for reading in done.json["readings"]]


@pytest.mark.parametrize(
    ("language", "path", "pattern", "around", "line"),
    [
        ("python", "a.py", "eval($A)", "def f():\n%s", "    return eval(text)"),
        ("python", "a.py", "except $E: $$$", "try:\n    f()\n%s", "except OSError: pass"),
        ("javascript", "a.js", "JSON.parse($A)", "%s", "const a = JSON.parse(text);"),
        ("typescript", "a.ts", "$A as any", "%s", "const a = b as any;"),
        ("typescript", "a.tsx", "<img $$$ />", "%s", "const a = <img src={b} />;"),
        ("go", "a.go", "fmt.Println($A)", "package a\nfunc f() {\n%s\n}", "fmt.Println(a)"),
        ("rust", "a.rs", "$V.unwrap()", "fn f() {\n%s\n}", "let a = b.unwrap();"),
        ("rust", "a.rs", "$V.unwrap()", "fn f() {\n%s\n}", 'println!("{}", b.unwrap());'),
        ("rust", "a.rs", "unsafe { $$$ }", "fn f() {\n%s\n}", "let a = unsafe { g() };"),
        ("java", "A.java", "Thread.sleep($A)", "class A { void f() {\n%s\n} }", "Thread.sleep(10);"),
        (
            "java",
            "A.java",
            "catch ($T $E) { $$$ }",
            "class A { void f() { try {}\n%s\n} }",
            "catch (E e) { }",
        ),
        ("csharp", "A.cs", "$TASK.Result", "class A { void F() {\n%s\n} }", "var a = Load().Result;"),
        ("csharp", "A.cs", "throw $E;", "class A { void F() {\n%s\n} }", "throw error;"),
        ("java", "A.java", "return null", "class A { A f() {\n%s\n} }", "return null;"),
        ("kotlin", "A.kt", "$A!!", "fun f() {\n%s\n}", "val a = b!!"),
        ("ruby", "a.rb", "$A.html_safe", "def f\n%s\nend", "name.html_safe"),
        ("php", "a.php", "unserialize($A)", "<?php\n%s", "$a = unserialize($text);"),
        ("php", "a.php", "$_GET[$KEY]", "<?php\n%s", "$a = $_GET['a'];"),
        ("c", "a.c", "free($A)", "void f() {\n%s\n}", "free(buffer);"),
        ("c", "a.h", "free($A)", "void f() {\n%s\n}", "free(buffer);"),
        ("cpp", "a.cc", "delete $A", "void f() {\n%s\n}", "delete buffer;"),
    ],
)
def test_a_pattern_finds_code_and_not_a_comment(run, language, path, pattern, around, line):
    mark = "#" if language in ("python", "ruby") else "//"
    done = run({"language": language, "pattern": pattern}, path, around % f"{line}\n{mark} {line}" + "\n")
    assert (done.code, quoted(done)) == (1, [line.strip()])


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"language": "rust", "pattern": "$V.unwrap("}, "does not parse as rust"),
        ({"language": "python", "pattern": "def $F("}, "does not parse as python"),
        ({"language": "java", "pattern": "a(); b();"}, "does not parse as java"),
        ({"language": "go", "pattern": "if $A {"}, "does not parse as go"),
        ({"language": ["ruby", "c"], "pattern": "$A.each do $$$ end"}, "does not parse as c"),
        ({"language": "rust", "not_inside": "fn $F( {"}, "does not parse as rust"),
        ({"language": "csharp", "pattern": "lock ($A) { $$$ }"}, "does not parse as csharp"),
        ({"pattern": "f($A)"}, "needs a `language`"),
        ({"language": "cobol"}, "no language 'cobol'"),
        ({"not_inside": ["tests"]}, "'tests' is no kind"),
        ({"language": "c", "pattern": "f($A)", "on": "line"}, "only one of them"),
    ],
)
def test_a_rule_that_could_never_match_is_refused_before_any_request(run, jev_mock, keys, complaint):
    done = run(keys, "a.rs", "fn f() {}\n")
    assert (done.code, jev_mock.request_count) == (2, 0)
    assert complaint in " ".join(done.err.split())


RUST = """
    fn serve() {
        let a = first.unwrap(); // Not zeroth.unwrap().
        // Nor second.unwrap().
        let b = Regex::new("b").unwrap();
        for c in all {
            third.unwrap();
        }
        log(); // Nor last.unwrap().
    }
    #[cfg(test)]
    mod tests {
        fn helper() { fourth.unwrap(); }
        #[tokio::test]
        async fn serves() {
            fifth.unwrap();
        }
    }
"""
UNWRAP = {"language": "rust", "pattern": "$V.unwrap()"}


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (UNWRAP, "first Regex third fourth fifth"),
        (UNWRAP | {"not_inside": ["test"]}, "first Regex third"),
        (UNWRAP | {"not_inside": ["test", "Regex::new($_).unwrap()"]}, "first third"),
        (UNWRAP | {"inside": "loop"}, "third"),
        (UNWRAP | {"inside": "for $A in $B { $$$ }"}, "third"),
        (UNWRAP | {"matching": "fif"}, "fifth"),
        ({"matching": "unwrap", "not_inside": ["test", "comment"]}, "first Regex third"),
        ({"matching": "unwrap", "inside": "comment"}, "zeroth second last"),
        ({"on": "function", "not_inside": "test"}, "serve"),
        ({"language": "go", "matching": "unwrap"}, ""),
    ],
)
def test_inside_and_not_inside(run, keys, words):
    lines = quoted(run(keys, "a.rs", RUST))
    assert len(lines) == len(words.split())
    assert all(any(word in line for line in lines) for word in words.split())


def test_a_match_is_asked_about_only_if_the_change_touches_it(run):
    before = "fn f() {\n    old.unwrap();\n    load(\n        1,\n    ).unwrap();\n}\n"
    assert quoted(run(UNWRAP, "a.rs", before.replace("1,", "2,"), before)) == ["load("]


def test_code_that_does_not_parse_is_asked_about_as_a_hunk(run):
    done = run(UNWRAP, "a.rs", "fn f() {}\nimpl ) a.unwrap( {{ <\n", "fn f() {}\n")
    assert (done.code, quoted(done)) == (1, ["impl ) a.unwrap( {{ <"])


def test_a_line_is_asked_about_if_a_patch_does_not_show_what_it_is_inside(check, sees, tmp_path):
    sees("rule")
    (tmp_path / "jev.toml").write_text("[rules.rule]\nask = 'Bad?'\nmatching = 'sleep'\ninside = 'loop'\n")
    patch = "--- a/a.py\n+++ b/a.py\n@@ -20,1 +20,2 @@\n         poll()\n+        sleep(1)\n"
    assert quoted(check("--json", patch=patch)) == ["sleep(1)"]


def test_a_match_can_be_waived_and_put_in_the_baseline(run, check):
    source = "fn f() {\n    a.unwrap(); // jev check: ignore[rule] It is a constant.\n    b.unwrap();\n}\n"
    assert run(UNWRAP, "a.rs", source, arguments=["--update-baseline", "Old"]).code == 0
    waivers = check("--json").json["waivers"]
    assert (waivers["on_lines"], waivers["in_baseline"]) == (1, 1)


@pytest.mark.parametrize("keys", [UNWRAP, {"matching": "unwrap", "not_inside": "comment"}])
def test_an_entry_far_from_the_change_stays_in_the_baseline(run, check, repository, keys):
    source = "fn f() {\n    loop { a.unwrap(); }\n}\nfn g() {}\nfn h() {\n    first();\n}\n"
    run(keys | {"inside": "loop"}, "a.rs", source, arguments=["--update-baseline", "Old"])
    # A run that asks nothing drops the entries that the mock made, so this one stands for a real run's.
    baseline = json.loads(Path("jev-baseline.json").read_text())
    del baseline["waivers"][0]["mock"]
    repository.commit({"jev-baseline.json": json.dumps(baseline)})
    repository.write({"a.rs": source.replace("first", "second")})
    check("--update-baseline", "New")
    entries = json.loads(Path("jev-baseline.json").read_text())["waivers"]
    assert [entry["reason"] for entry in entries] == ["Old"]


def test_a_rules_words_may_be_in_any_letter_case(run):
    keys = {"language": ["C#", "PHP"], "on": "Handler", "not_inside": "TEST", "level": "Warn"}
    done = run(keys, "A.cs", "class A { void F() {\ntry { G(); }\ncatch (IOException) { }\n} }\n")
    assert quoted(done) == ["catch (IOException) { }"]
    assert done.json["verdict"] == "POLISH THEN MERGE"
