"""Each language's kinds of candidate. In a sample, ` @@ kinds` after a line names what is found on it."""

import difflib
import json
import random
import textwrap
from pathlib import Path

import pytest

from typesafe_jev import Diff
from typesafe_jev.gates.rules.candidates import Wanted, survey_file
from typesafe_jev.gates.rules.changes import Change

SAMPLES = {
    "a.rs": """
        use std::io::Read; @@ import
        /// Keeps things. @@ comment
        pub trait Store { @@ class name
            fn get(&self) -> u32;
        }
        struct Row; @@ name
        impl Store for Row {
            fn get(&self) -> u32 { @@ function
                let Some(size) = self.size() else { return 0 };
                let port = env::var("PORT"); @@ config
                let _ = save(size); @@ handler
                match load() {
                    Ok(size) => dbg!(size), @@ debug
                    Err(_) => 0, @@ handler
                }
            }
        }
        fn total(sizes: &[u32]) { @@ function name
            for size in sizes { @@ loop
                unsafe { transmute::<u32, f32>(size) }; @@ cast
            }
        }
        #[tokio::test]
        #[ignore] @@ skip
        async fn handles_zero() { @@ test
            assert_eq!(total(0), 0); @@ assertion
        }
    """,
    "A.java": """
        import java.util.List; @@ import
        /** Keeps things. */ @@ comment
        class Store { @@ class name
            Store() {} @@ function
            @Override
            public String toString() { @@ function
                return (String) System.getenv("NAME"); @@ cast config
            }
            void load(List<String> names) { @@ function name
                for (String name : names) { @@ loop
                    try { read(name); }
                    catch (IOException error) { @@ handler
                        error.printStackTrace(); @@ debug
                    }
                }
            }
            @Test
            @Disabled @@ skip
            void loadsNothing() { @@ test
                assertThat(load()).isEmpty(); @@ assertion
            }
        }
    """,
    "A.cs": """
        using System.Linq; @@ import
        namespace Shop {
            /// <summary>
            /// Keeps things. @@ comment
            /// </summary>
            class Store { @@ class name
                public override string ToString() => name!; @@ function cast
                void Load() { @@ function name
                    var port = Environment.GetEnvironmentVariable("PORT"); @@ config
                    foreach (var name in names) { @@ loop
                        try { Console.WriteLine(name); } @@ debug
                        catch { } @@ handler
                    }
                }
                [Fact(Skip = "Flaky")] @@ skip
                public void LoadsNothing() { @@ test
                    Assert.Empty(Load()); @@ assertion
                    Load().Should().BeEmpty(); @@ assertion
                }
                [TestCaseSource(nameof(Names))]
                public void LoadsEach(string name) { @@ test
                }
            }
        }
    """,
    "A.kt": """
        import java.io.File @@ import
        data class Row(val size: Int) @@ name
        // Keeps things. @@ comment
        class Store { @@ class name
            override fun toString() = name!! @@ function cast
            fun load() { @@ function name
                val port = System.getenv("PORT") @@ config
                for (name in names) { @@ loop
                    try {
                        println(name) @@ debug
                    } catch (error: IOException) { @@ handler
                    }
                }
            }
            @Ignore @@ skip
            @Test fun `loads nothing`() { @@ test
                assertEquals(0, load()) @@ assertion
            }
        }
    """,
    "a.rb": """
        # frozen_string_literal: true
        require "json" @@ import
        # Keeps things. @@ comment
        class Store @@ class name
          def initialize @@ function
            @port = ENV["PORT"] @@ config
          end
          def load_all @@ function name
            names.each do |name| @@ loop
              puts name @@ debug
            end
          rescue IOError @@ handler
            nil
          end
          def test_empty @@ test
            skip @@ skip
            assert_equal 0, size @@ assertion
          end
        end
        it "loads nothing" do @@ test
          skip "Flaky" @@ skip
          expect(load_all).to be_empty @@ assertion
        end
    """,
    "a.php": """
        <?php
        use Shop\\Row; @@ import
        // Keeps things. @@ comment
        class Store { @@ class name
            public function __construct() { @@ function
                $this->port = getenv('PORT'); @@ config
            }
            public function load() { @@ function name
                foreach ($names as $name) { @@ loop
                    try { var_dump($name); } @@ debug
                    catch (Exception $error) { } @@ handler
                }
                return @file_get_contents($path); @@ handler
            }
            #[Test]
            public function loadsNothing() { @@ test
                $this->markTestSkipped(); @@ skip
                $this->assertEmpty($this->load()); @@ assertion
            }
        }
    """,
    "a.c": """
        #include <stdio.h> @@ import
        struct row { int size; }; @@ name
        int declared_only(void);
        /* Keeps things. */ @@ comment
        static char *
        load(int size) { @@ function name
            char *port = getenv("PORT"); @@ config
            while (size--) { @@ loop
                printf("%d", size); @@ debug
            }
            if (errno == EINTR) { @@ handler
                (void) close(size); @@ handler
            }
        }
        void test_load(void) { @@ test
            assert(load(0) == NULL); @@ assertion
        }
    """,
    "a.cc": """
        namespace shop {
        class Store { @@ class name
            ~Store() {} @@ function
            Row& first() { return rows[0]; } @@ function name
        };
        void Store::Load() { @@ function name
            for (auto& row : rows) { @@ loop
                try { std::cout << row; } @@ debug
                catch (...) { } @@ handler
            }
            reinterpret_cast<char*>(this); @@ cast
        }
        TEST(Store, LoadsNothing) { @@ test
            GTEST_SKIP(); @@ skip
            EXPECT_EQ(Load(), 0); @@ assertion
        }
        TEST_CASE("loads nothing") { @@ test
            REQUIRE(Load() == 0); @@ assertion
        }
        }
    """,
    "a.py": '''
        class First: @@ class name
            """Keeps things.""" @@ comment
            @property
            def size(self): @@ function name
                print(1) @@ debug
                return 1
            def test_size(self): @@ test
                assert self.size @@ assertion
        def between(): @@ function name
            print(1) @@ debug
        class Second: @@ class name
            def size(self): @@ function name
                print(1) @@ debug
                return 1
            def test_size(self): @@ test
                assert self.size @@ assertion
    ''',
}


def lines_of(path):
    return [line.partition(" @@ ")[0] for line in textwrap.dedent(SAMPLES[path]).strip("\n").split("\n")]


def surveyed(path, before, after, ending=()):
    patch = "\n".join(difflib.unified_diff(before, after, f"a/{path}", f"b/{path}", lineterm=""))
    return survey_file(
        Change.of(Diff.parse(patch + "\n").files, "\n".join([*after, *ending]) + "\n"), Wanted()
    )


def found(path, before, after):
    return sorted(
        (candidate.line.text, candidate.kind) for candidate in surveyed(path, before, after).candidates
    )


@pytest.mark.parametrize("path", SAMPLES)
def test_the_kinds_of_candidate(path):
    rows = [line.partition(" @@ ") for line in SAMPLES[path].split("\n")]
    expected = sorted((code.strip(), kind) for code, _, kinds in rows for kind in kinds.split())
    # An assertion is a candidate when it is removed, and anything else when it is added.
    removed = [pair for pair in found(path, lines_of(path), [""]) if pair[1] == "assertion"]
    assert sorted(found(path, [], lines_of(path)) + removed) == expected


@pytest.mark.parametrize("path", SAMPLES)
def test_reading_near_a_change_gives_the_same_as_reading_everything(path):
    chance = random.Random(0)
    mark = "#" if path.endswith((".py", ".rb")) else "//"
    # A file that has a waiver is read whole.
    waiver = ["", f"{mark} jev check: ignore[other] It is for another rule."]
    before = lines_of(path)
    for number, line in enumerate(before):
        after = list(before)
        after[number : number + 1] = (
            chance.choice([[line + " + 1"], [line, line], []]) if "(" in line else [line]
        )
        if after != before and line.count("{") == line.count("}"):
            near = surveyed(path, before, after).candidates
            everything = surveyed(path, before, after, ending=waiver).candidates
            assert [(each.kind, each.anchor) for each in near] == [
                (each.kind, each.anchor) for each in everything
            ]


@pytest.mark.parametrize(
    ("old", "new", "is_swallowed"),
    [
        (["return n, err"], ["return n, nil"], True),
        (['return fmt.Errorf("load: %w", err)'], ["return nil"], True),
        (["return n, err"], ["if n < 0 { g() }", "return n + 1, err"], False),
        (["return n, nil"], ["return n + 1, nil"], False),
    ],
)
def test_in_go_returning_nil_in_place_of_an_error_is_a_candidate(old, new, is_swallowed):
    before, after = (
        ["package a", "func f() (int, error) {", "n, err := g()", *end, "}"] for end in (old, new)
    )
    assert ((new[-1], "error_check") in found("a.go", before, after)) == is_swallowed


MANIFEST = json.dumps(
    {"name": "shop", "scripts": {"test": "jest"}, "devDependencies": {"jest": "^29.0.0"}}, indent=2
)


@pytest.mark.parametrize(
    ("old", "new", "rules"),
    [
        ("^29.0.0", "^30.0.0", set()),
        ('"name": "shop"', '"name": "shop", "sideEffects": false', set()),
        ('"test": "jest"', '"test": "jest || true"', {"skipped_test"}),
        ('"test": "jest"', '"test": "echo ok"', {"skipped_test"}),
    ],
)
def test_a_manifest_is_asked_only_about_how_its_tests_run(slopcheck, repository, sees, old, new, rules):
    sees()
    repository.commit({"package.json": MANIFEST, "web/package.json": MANIFEST})
    repository.write(dict.fromkeys(["package.json", "web/package.json"], MANIFEST.replace(old, new)))
    done = slopcheck("--json")
    assert (done.code, {reading["pattern"] for reading in done.json["whole"]}) == (0, rules)


def test_a_fingerprint_does_not_depend_on_the_grammar(check, repository, sees):
    """Without a grammar, a first line that wraps is not seen as a function's, so it gives no scope."""
    sees("rule")
    repository.commit({"jev.toml": "[rules.rule]\nask = 'Bad?'\nmatching = 'sleep'\n"})
    repository.write({"a.c": "static int\nload(void) {\n  sleep(1);\n}\n"})
    check("--untracked", "--update-baseline", "Old")
    assert '"anchor": "sleep(1);"' in Path("jev-baseline.json").read_text()


@pytest.mark.parametrize("tail", [[], ["def rest():", "    raise"]])
def test_a_function_that_loses_its_end_after_a_blank_line_is_a_candidate(tail):
    head = ["import a", "def load():", "    read()", ""]
    after = [*head, *tail, "last = 1"]
    assert ("def load():", "function") in found("a.py", [*head, "    raise", "last = 1"], after)
