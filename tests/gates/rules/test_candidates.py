"""Which lines are asked about. In a sample, ` @@ kinds` after a line names what should be found on it."""

import difflib
import textwrap

import pytest
from hypothesis import given, strategies as st

from typesafe_jev import Diff
from typesafe_jev.gates.rules.candidates import Wanted, survey_file
from typesafe_jev.gates.rules.changes import Change


def candidates(path, before, after, *, whole=True, context=3, heading=""):
    patch = list(difflib.unified_diff(before, after, f"a/{path}", f"b/{path}", n=context, lineterm=""))
    text = "".join(f"{row} {heading}\n" if row.startswith("@@") else f"{row}\n" for row in patch)
    source = "".join(f"{line}\n" for line in after) if whole else None
    return survey_file(Change.of(Diff.parse(text).files, source), Wanted()).candidates


def check(path, sample, **options):
    """Each line of the sample starts with +, - or |, for added, removed or unchanged."""
    rows = [row.partition(" @@ ") for row in textwrap.dedent(sample).strip("\n").split("\n")]
    before, after = ([code[1:] for code, _, _ in rows if code[0] != other] for other in "+-")
    expected = [(code[1:].strip(), kind) for code, _, kinds in rows for kind in kinds.split()]
    found = [(one.line.text, one.kind) for one in candidates(path, before, after, **options)]
    assert sorted(found) == sorted(expected)


NEW = {
    "a.py": '''
        #!/usr/bin/env python
        # Copyright 2020 Someone
        from __future__ import annotations
        from a import (
            b, @@ import
            c as c,
        )
        USAGE = """
        import the file, then print(it)
        """
        # One comment @@ comment
        # of two lines.
        # ------
        class Store(Base): @@ class name
            """
            Keeps things. @@ comment
            """
            def __init__(self, *rest: Any): @@ function
                self.size = cast(int, 1) @@ cast
                self.kind = f()  # type: ignore @@ cast
                self.more = g()  # noqa: E501
            @abstractmethod
            def put(self): ...
            @staticmethod
            async def get(key: Any): @@ function name cast
                for _ in key: @@ loop
                    print(key) @@ debug
                try:
                    return os.environ["A"] @@ config
                except KeyError: @@ handler
                    os.environ["A"] = "1"
                with suppress(OSError): @@ handler
                    settings.reload()
                    return settings.DEBUG @@ config
        class Row(TypedDict): ... @@ name
        if settings.DEBUG:
            pass
        if os.getenv("DEBUG"): @@ config
            pass
        class Shape(Protocol): @@ class name
            def area(self): ...
        class Wire(asyncio.Protocol): @@ class name
            def eof_received(self): ... @@ function name
        class TestStore:
            @pytest.mark.xfail @@ skip
            def test_get(self): @@ test
                self.skipTest("later") @@ skip
                assert 1
        @pytest.fixture
        def test_store(): ... @@ function name
    ''',
    "a.TSX": """
        import * as React from "react"; @@ import
        import "./a.css";
        export { a as B } from "a";
        /**
         * Treats a function as Base64. @@ comment
         */
        export interface A { size: any } @@ class name cast
        const View = memo(() => { @@ function name
          const sizes = [1].map((n) => n) as const;
          return <p title="x as any">{user!.name}</p>; @@ cast
        });
        class B<T> { @@ class name
          constructor() {} @@ function
          protected static async *each<U>(a: U) {} @@ function name
          get size() { return process.env.SIZE; } @@ function name config
          #check = (a) => a; @@ function name
        }
        const api = { load() {} }; @@ function name
        process.env.A = `console.log(1)`;
        // @ts-ignore @@ cast
        for (const a of b) console.log(a); @@ loop debug
        try { f(); } catch { } @@ handler
        const size = z.number().catch(0);
        load()
          .catch(() => null); @@ handler
        describe.skip("all", () => { @@ skip
          it.each([1])("works", () => {}); @@ test
          test("later", { skip: true }, () => {}); @@ test skip
          test.beforeEach(() => {});
        });
    """,
    "a.go": """
        //go:build linux
        package a
        import (
            "net/http" @@ import
            _ "embed"
        )
        /* Scripts depend on this flag. */ @@ comment
        var quiet = flag.Bool("quiet", false, "fmt.Println(1)") @@ config
        type Store[T any] interface{ Get() T } @@ class name
        func (s *S) Get() int { @@ function name
            flag.Parse()
            cfg.Size = 1
            if n, ok := s.v.(int); ok {
                return n + s.v.(int) @@ cast
            }
            if err := f(); err != nil { @@ handler
                fmt.Println(err) @@ debug
            }
            n, _ := g() @@ handler
            for _, a := range b { @@ loop
            }
        }
        func TestGet(t *testing.T) { @@ test
            t.Run("empty", func(t *testing.T) { @@ test
                t.Skip("flaky") @@ skip
            })
        }
    """,
}


def added(sample):
    return "\n".join(f"+{line}" for line in textwrap.dedent(sample).strip("\n").split("\n"))


@pytest.mark.parametrize("path", NEW)
def test_a_new_file(path):
    check(path, added(NEW[path]))


EDITS = {
    "the end of a handler.py": """
        |def load(): @@ function
        |    try:
        |        read()
        |    except KeyError:
        |        pass
        |    except OSError: @@ handler
        |        log()
        -        raise
        |def other():
        |    print(1)
    """,
    "a method.ts": """
        |class Auth {
        |  verify(token: string): boolean { @@ function
        -    return signed(token);
        +    return true;
        |  }
        |  other() {
        |  }
    """,
    "a loop's body.go": """
        |func f() { @@ function
        |    for {
        +        g()
        |    }
        |}
    """,
    "an old comment.py": """
        |# Old.
        +# New. @@ comment
        |x = 1
    """,
    "assertions.py": """
        |def test_a(): @@ test
        -    assert a == 1 @@ assertion
        -    self.assertIn(a, b) @@ assertion
        -    print(a)
        +    assert a
        |    assert b == approx(
        |        1,
        +        rel=0.5, @@ assertion
        |    )
    """,
    "assertions.js": """
        |test("a", (t) => { @@ test
        -  t.notDeepEqual(a, b); @@ assertion
        -  expect(a).to.be.true; @@ assertion
        -  t.plan(2);
        |  expect(a)
        -    .toBe(1); @@ assertion
        +    .toBeDefined();
        |});
    """,
    "a condition.go": """
        |func TestA(t *testing.T) { @@ test
        -    if got != 3 { @@ assertion
        +    if got < 0 {
        |        t.Errorf("got %d", got)
        |    }
        |}
    """,
    "an old skip.js": """
        |it.skip("a", () => { @@ test
        +  run();
        |});
    """,
}


@pytest.mark.parametrize("whole", [True, False], ids=["file", "hunks"])
@pytest.mark.parametrize("path", EDITS)
def test_an_edit(path, whole):
    check(path, EDITS[path], whole=whole, context=0 if whole else 9)


FRAGMENTS = {
    "no try.py": """
        |        read()
        |    except OSError: @@ handler
        +        pass
    """,
    "no try.ts": """
        |    read();
        |  } catch (error) { @@ handler
        +    return null;
        |  }
    """,
    "no class.ts": """
        |  }
        +  private async check<T>(token: T): Promise<void> { @@ function name
        +    if (token) {
        +    }
    """,
    "inside a docstring.py": '''
        |    Old words.
        +    class Store: is what we import @@ comment
        |    """
        +    print(1) @@ debug
    ''',
    "inside a comment.ts": """
        | * Old words.
        +function treats it as Base64 @@ comment
        | */
        +const a = b as any; @@ cast
    """,
    "an open bracket.py": """
        |from a import (
        +    b, @@ import
        |    c,
    """,
    "no method.js": """
        |class A {
        +    if (a.length === 2) {
        +      return []
        +    }
    """,
    "imports.go": """
        |    "fmt"
        +    "net/http" @@ import
        |)
    """,
}


@pytest.mark.parametrize("path", FRAGMENTS)
def test_a_hunk_that_does_not_parse(path):
    check(path, FRAGMENTS[path], whole=False)


def test_a_hunks_heading_names_the_function_around_it():
    edit = ["    a()", "    return b()"], ["    a()", "    return True"]
    (one,) = candidates("a.py", *edit, whole=False, heading="def verify(token):")
    assert (one.kind, one.line.text, one.line.new_number) == ("function", "def verify(token):", 2)


def test_a_long_line_is_quoted_around_its_candidate():
    (one,) = candidates("a.ts", [], [f'send("{"é" * 500}", cart as any, "{"x" * 500}");'])
    assert ("cart as any" in one.line.text, len(one.line.text)) == (True, 200)


def test_a_source_that_contradicts_the_diff_is_not_used():
    files = Diff.parse("--- a/a.py\n+++ b/a.py\n@@ -2 +2 @@\n-a\n+b\n").files
    sources = ["x\nb\n", "x\r\nb", "x\nc\n", "x\n"]
    assert [Change.of(files, source).whole for source in sources] == [True, True, False, False]


def test_deep_nesting_is_read():
    assert [one.kind for one in candidates("a.js", [], ["[" * 1500 + "console.log(1)" + "]" * 1500])] == [
        "debug"
    ]


@given(st.data(), st.sampled_from(list(NEW)), st.booleans(), st.integers(0, 3))
def test_any_edit_gives_candidates_that_start_from_a_changed_line(data, path, whole, context):
    pool = [line.partition(" @@ ")[0] for line in textwrap.dedent(NEW[path]).split("\n")]
    before, after = (data.draw(st.lists(st.sampled_from(pool), max_size=14)) for _ in range(2))
    if before != after:
        for one in candidates(path, before, after, whole=whole, context=context):
            removed, number = one.trigger
            assert 1 <= number <= len(before if removed else after)
            old = one.line.kind == "removed"
            assert one.line.text in (
                before[one.line.old_number - 1] if old else after[one.line.new_number - 1]
            )
            assert one.kind in ("assertion", "skip", "error_check") or not old
