from tests.support import ROOT, files, new_file


def test_each_answer_names_the_file_behind_it(example, jev_mock):
    for path, question, value in [
        ("f2.py", "secret", 0.97),
        ("f4.py", "risk", 2),
        ("big.py", "kind", "docs"),
    ]:
        jev_mock.when(state=path, question=question).answer(value)
    for question, value in {"secret": 0.01, "risk": 0, "kind": "fix"}.items():
        jev_mock.when(question=question).answer(value)
    done = example("split_diff", stdin=(files(7, 2) + new_file("big.py", ["x = 1"] * 900)).encode())
    lines = done.out.splitlines()
    assert (done.code, lines[0], jev_mock.request_count) == (0, "8 files in 8 parts", 8)
    assert [line.split()[-1] for line in lines if "decided by" in line] == ["'f2.py'", "'big.py'", "'f4.py'"]
    riskiest = [line.split()[1:] for line in lines[-7:-2]]
    assert riskiest[0] == ["0.01", "fix", "'f4.py'"]
    assert ["0.97", "fix", "'f2.py'"] in riskiest


def test_a_path_cannot_write_to_the_terminal(example):
    patch = '--- /dev/null\n+++ "b/\\033[2Jx.py"\n@@ -0,0 +1 @@\n+x\n'
    out = example("split_diff", stdin=patch.encode()).out
    assert "\\x1b[2Jx.py" in out
    assert "\x1b" not in out


def test_the_demo_finds_what_was_planted_and_not_the_files_that_describe_it(example, jev_mock):
    folder = ROOT / "examples" / "demo"
    jev_mock.load(folder / "scenario.toml")
    tree = "".join(new_file(path.name, path.read_text().splitlines()) for path in sorted(folder.iterdir()))
    lines = example(
        "split_diff", stdin=(tree + (folder / "planted.diff").read_text()).encode()
    ).out.splitlines()
    secret, _, risk = (line.split()[-1] for line in lines if "decided by" in line)
    assert (secret, risk) == ("'deploy/settings.py'", "'migrations/0042_tidy.sql'")
