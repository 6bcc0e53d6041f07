import os
import random
import re
import select
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.cli.sheets import filled, read, tickets, write
from tests.support import DATA, ROOT
from typesafe_jev import Policy, load_questions

TARGET = ("--target", "urgent:precision=0.8")  # Without a mistake, that takes 20 rows.
FROM_READINGS = ("label", "rows.csv", "--readings", "reading", "--key", "id", "--labels", "labels.csv")


def write_readings(rows=None):
    write(
        "rows.csv", [row | {"reading": 0.87 if "Fire" in row["text"] else 0.13} for row in rows or tickets()]
    )


@pytest.fixture
def label(jev, jev_mock):
    jev_mock.when(question="urgent", state="Fire").answer(0.87)
    jev_mock.when(question="urgent").answer(0.13)
    jev_mock.when(question="team").answer("billing")
    write("rows.csv", tickets())
    return lambda *flags: jev(
        "label", "rows.csv", "-q", "q.toml", "--key", "id", "--labels", "labels.csv", *flags
    )


@pytest.fixture
def from_readings(offline):
    write_readings()
    return lambda *flags: offline(*FROM_READINGS, "--target", "precision=0.8", *flags)


def test_from_rows_to_a_policy_through_a_sheet(label, jev, jev_mock):
    first = label(*TARGET, "--save-policy", "p.toml", "--rows", "30")
    assert (first.code, "More labels could help" in first.out, Path("p.toml").exists()) == (3, True, False)
    rows = read()
    assert (list(rows[0]), len(rows)) == (["id", "text", "urgent", "jev.chosen"], 30)
    assert all(row["text"].startswith("'=Fire") and not row["urgent"] for row in rows)
    assert "0.87" not in Path("labels.csv").read_text("utf-8")

    write("labels.csv", filled(rows))
    second = label(*TARGET, "--save-policy", "p.toml")
    assert second.code == 0
    assert (
        "0.87 or more: precision is at least 0.80, with 95% confidence, for new rows like these" in second.out
    )
    assert "the threshold could move to 0.13" in second.out
    assert len(jev_mock.requests) == 162  # Each run asked for the version. The second read its cache.
    policy = Policy.load("p.toml", load_questions("q.toml"))
    assert (policy.state_fields, policy.mock) == (("text",), True)

    refusal = jev("eval", "labels.csv", "-q", "q.toml", "--key", "id", "--label", "urgent=urgent").refusal
    assert "no random sample" in refusal


def test_a_second_question_joins_the_policy_and_a_random_sample_can_be_scored(label, jev, jev_mock):
    flags = ("--target", "urgent:recall=0.8", "--save-policy", "p.toml", "--rows", "70")
    label(*flags)
    write("labels.csv", filled(read()))
    assert label(*flags, "--rows", "1").code == 0
    write("labels.csv", filled(read()))
    assert jev("eval", "labels.csv", "-q", "q.toml", "--key", "id", "--label", "urgent=urgent").code == 0
    assert all(request.state in [{"text": row["text"]} for row in tickets()] for request in jev_mock.requests)

    flags = ("--target", "team:accuracy=0.8", "--save-policy", "p.toml", "--labels", "teams.tsv")
    label(*flags)
    write(
        "teams.tsv", [row | {"team": "Billing"} for row in read("teams.tsv", delimiter="\t")], delimiter="\t"
    )
    assert label(*flags).code == 0
    assert Policy.load("p.toml", load_questions("q.toml")).names == ["urgent", "team"]


def test_the_sheet_survives_a_spreadsheet_and_a_new_order_of_the_table(from_readings):
    from_readings()
    rows = filled(read(), "label")
    random.Random(0).shuffle(rows)
    saved = [{"Notes": "déjà vu"} | {name.upper(): cell for name, cell in row.items()} for row in rows]
    write("labels.csv", [row | {"ID": int(row["ID"])} for row in saved], "utf-8-sig", delimiter=";")
    write_readings(tickets()[::-1])
    done = from_readings("--json")
    assert (done.code, done.json["labels"], done.json["thresholds"][0]["value"]) == (0, 50, 0.87)
    kept = read(delimiter=";")[:50]
    assert [(row["id"], row["label"], row["Notes"]) for row in kept] == [
        (row["id"], "Yes", "déjà vu") for row in rows
    ]


def test_a_sheet_in_another_encoding_is_refused_and_left_as_it_is(from_readings):
    from_readings()
    write("labels.csv", filled(read(), "label"), "cp1252")
    saved = Path("labels.csv").read_bytes()
    done = from_readings()
    assert done.code == 2
    assert "labels.csv is not UTF-8 text, on line 2. Save it as UTF-8." in done.err
    assert Path("labels.csv").read_bytes() == saved


def test_a_blank_row_holds_back_those_after_it_and_cannot_tell_counts_against(from_readings):
    from_readings()
    rows = filled(read(), "label")
    needed = rows[10]
    needed["label"] = ""
    write("labels.csv", rows[:25])
    done = from_readings("--rows", "5")
    assert (done.code, f"Start at row {needed['id']}" in done.out) == (3, True)
    needed["label"] = "?"
    write("labels.csv", rows[:25])
    assert from_readings().code == 3
    needed["label"] = "y"
    write("labels.csv", rows[:25])
    assert from_readings().code == 0


def test_no_threshold_is_to_be_had(from_readings):
    from_readings()
    write("labels.csv", [row | {"label": "no"} for row in read()])
    done = from_readings()
    assert (done.code, "which is under the target" in done.out, len(read())) == (1, True, 50)
    write_readings(tickets(12))
    done = from_readings("--labels", "other.csv")
    assert (done.code, "Judge a larger pool" in done.out, Path("other.csv").exists()) == (1, True, False)


def test_the_stored_sample_opens_and_its_labels_outlast_a_change_of_pool_and_target(from_readings, offline):
    shutil.copy(DATA / "formats" / "labels-1.csv", "labels.csv")
    labels = [row["label"] for row in read()]
    done = from_readings()
    assert (done.code, done.err) == (0, "")
    write_readings(tickets(400)[100:])
    done = offline(*FROM_READINGS, "--target", "precision=0.7")
    assert "another target or wording" in done.err
    assert "for rows outside this pool" in done.err
    assert [row["label"] for row in read()][: len(labels)] == labels


def test_the_sample_of_format_2_opens(from_readings):
    shutil.copy(DATA / "formats" / "labels-2.csv", "labels.csv")
    done = from_readings("--json")
    assert (done.code, done.err, done.json["labels"]) == (0, "", 25)


def test_labels_of_format_1_do_not_vouch_for_other_text_under_the_same_keys(from_readings):
    shutil.copy(DATA / "formats" / "labels-1.csv", "labels.csv")
    stored = read()
    write_readings([row | {"text": row["text"] + " again"} for row in tickets()])
    done = from_readings("--json")
    assert (done.code, done.json["labels"]) == (3, 0)
    assert read()[: len(stored)] == stored


def test_a_label_follows_its_text_and_not_its_key(from_readings):
    from_readings()
    write("labels.csv", filled(read(), "label"))
    write_readings([row | {"text": row["text"] + " again"} for row in tickets()])
    done = from_readings("--json")
    assert (done.code, done.json["labels"], "50 labels for rows outside" in done.err) == (3, 0, True)
    write_readings([row | {"id": f"new-{row['id']}"} for row in tickets()])
    assert from_readings("--json").json["labels"] == 50


def test_a_label_that_was_typed_in_with_only_its_key_is_tied_to_its_text(from_readings):
    write("labels.csv", [{"id": "0001", "label": "yes"}])
    assert from_readings("--json").json["labels"] == 1
    write_readings([row | {"text": row["text"] + " again"} for row in tickets()])
    assert from_readings("--json").json["labels"] == 0


def test_labels_are_for_the_options_that_the_person_was_shown(label, jev):
    def with_options(options):
        Path("q.toml").write_text(
            f'version = 1\n[questions.team]\ntype = "choice"\ninstructions = "Who?"\ncriteria = {{{options}}}'
        )
        return label("--target", "accuracy=0.8")

    assert "  billing: Money\n  post: Mail" in with_options('billing = "Money", post = "Mail"').out
    write("labels.csv", [row | {"team": "billing"} for row in read()])
    assert with_options('post = "Mail", billing = "Money"').code == 0
    done = with_options('billing = "Money", fraud = "Theft", post = "Mail"')
    assert (done.code, "50 labels from when the question had other options" in done.err) == (3, True)
    scored = jev("eval", "labels.csv", "-q", "q.toml", "--label", "team=team")
    assert "line 2: this row was labelled when the question had other options" in scored.refusal
    write("labels.csv", [row | {"team": "billing"} for row in read()])
    assert with_options('billing = "Money", fraud = "Theft", post = "Mail"').code == 0


def test_copies_of_a_row_are_labelled_once_and_count_once(from_readings):
    write_readings([row | {"id": f"{row['id']}-{copy}"} for row in tickets(24) for copy in range(10)])
    from_readings()
    assert len({row["text"] for row in read()}) == len(read())
    write("labels.csv", filled(read(), "label"))
    done = from_readings()
    assert (done.code, "a pool of 24 rows" in done.out, "Left out: 216 rows" in done.err) == (1, True, True)


@pytest.mark.parametrize(
    ("metric", "text", "label", "best"),
    [
        ("precision", "Fire drill", "yes", 0.87),
        ("precision", "Fire drill", "no", None),
        ("accuracy", "Fire drill", "no", None),
        ("recall", "Smoke", "no", 0.87),
        ("recall", "Smoke", "yes", 0.13),
    ],
)
def test_a_frequent_text_is_labelled_and_counts_in_full(offline, metric, text, label, best):
    write_readings(tickets() + [{"id": f"copy-{n}", "text": text} for n in range(100)])
    command = (*FROM_READINGS, "--target", f"{metric}=0.8", "--json", "--rows", "70")
    for _ in range(2):
        offline(*command)
        rows = filled(read(), "label")
        write("labels.csv", [row | {"label": label} if row["text"] == text else row for row in rows])
    result = offline(*command).json
    assert [row["text"] for row in read()].count(text) == 1
    assert [threshold["value"] for threshold in result["thresholds"]] == ([best] if best else [])
    assert best or "so many copies" in result["report"][-1]


def test_the_version_that_answered_first_is_asked_days_later(label, jev_mock, monkeypatch):
    label(*TARGET)
    first, *others = jev_mock.requests
    (version,) = {request.model for request in others}
    assert (first.model, bool(re.fullmatch(r"jev-[\d.]+", version))) == ("jev-latest", True)
    write("labels.csv", filled(read()))
    later = time.time() + 3 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    done = label(*TARGET)
    assert (done.code, f"Asking {version}" in done.err) == (0, True)
    assert len(jev_mock.requests) == 162  # It asked only whether the mock still answers.


def test_guidance_above_the_header_and_a_nul_in_a_row_survive(from_readings):
    write_readings([row | {"text": row["text"] + "\0"} for row in tickets()])
    from_readings("--rows", "10")
    write("labels.csv", filled(read(), "label"))
    guidance = '"Say yes, if it burns",,,\n\n'
    Path("labels.csv").write_text(guidance + Path("labels.csv").read_text("utf-8"), "utf-8")
    assert from_readings("--json").json["labels"] == 10
    text = Path("labels.csv").read_text("utf-8-sig")
    assert (text.startswith(guidance + "id,"), "\0" in text, text.count("\n") > 13) == (True, False, True)


def test_a_stored_sheet_with_a_nul_opens(from_readings):
    write_readings([row | {"text": row["text"] + "\0"} for row in tickets()])
    shutil.copy(DATA / "formats" / "labels-1.csv", "labels.csv")
    write("labels.csv", [row | {"text": row["text"] + "\0"} for row in read()])
    assert from_readings().code == 0


def test_the_manuals_command_ends_in_a_policy(jev, jev_mock):
    (command,) = re.findall(
        r"```bash\njev (.*?)```", (ROOT / "docs" / "thresholds.md").read_text("utf-8"), re.S
    )
    arguments = shlex.split(command.replace("\\\n", ""))
    Path("questions.toml").write_text('version = 1\n[questions.urgent]\ntype = "noul"\ninstructions = "Now?"')
    write("export.csv", tickets(240))
    jev_mock.when(state="Fire").answer(0.9)
    jev_mock.when().answer(0.1)
    assert jev(*arguments, "--rows", "60").code == 3
    write("labels.csv", filled(read()))
    assert (jev(*arguments).code, Path("policy.toml").exists()) == (0, True)


def test_where_picks_one_rules_rows(from_readings):
    write_readings([row | {"rule": "ab"[n % 3 == 0]} for n, row in enumerate(tickets(300))])
    assert "a pool of 200 rows" in from_readings("--where", "rule=a").out
    assert {row["rule"] for row in read()} == {"a"}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rows: [rows[0] | {"urgent": "maybe"}], "the label 'maybe' is neither yes nor no"),
        (lambda rows: [rows[0] | {"urgent": one} for one in "yn"], "twice, with different labels"),
        (lambda rows: [{"id": "0001", "other": "y"}], "no column 'urgent'"),
        (lambda rows: [rows[0] | {"jev.chosen": rows[0]["jev.chosen"].replace("v2", "v3")}], "newer release"),
    ],
)
def test_a_sheet_that_cannot_be_read_is_left_alone_and_costs_nothing(label, jev_mock, change, cause):
    label(*TARGET)
    write("labels.csv", change(read()))
    earlier = Path("labels.csv").read_bytes(), len(jev_mock.requests)
    assert cause in label(*TARGET, "--cache", "new.sqlite").refusal
    assert (Path("labels.csv").read_bytes(), len(jev_mock.requests)) == earlier


@pytest.mark.parametrize(
    ("flags", "rows", "cause"),
    [
        ([], None, "Give one question a target"),
        ([*TARGET, "--target", "team:accuracy=0.9"], None, "Give one question a target"),
        (["--target", "precision=0.9"], None, "needs its question"),
        ([*TARGET, "--labels", "rows.csv"], None, "already in use"),
        ([*TARGET, "--labels", "labels.xlsx"], None, ".csv or .tsv"),
        ([*TARGET, "--readings", "text"], None, "takes no questions"),
        ([*TARGET, "--where", "text=none"], None, "fits --where"),
        (TARGET, [{"id": 1, "text": "a"}] * 2, "line 3: the key '1' is on an earlier line"),
        (TARGET, [{"id": " ", "text": "a"}], "the key is missing"),
        (TARGET, [{"id": 1, "text": "a", "Urgent": "y"}], "Name the other columns with --state"),
    ],
)
def test_a_mistake_is_refused_before_any_request(label, jev_mock, flags, rows, cause):
    if rows:
        write("rows.csv", rows)
    assert cause in label(*flags).refusal
    assert not jev_mock.requests


def test_the_column_mock_gives_the_origin_of_the_readings_and_is_not_shown(from_readings):
    write_readings([row | {"Mock": "TRUE"} for row in tickets()])
    assert "The readings are the mock's" in from_readings().out
    assert list(read()[0]) == ["id", "text", "label", "jev.chosen"]
    write("labels.csv", filled(read(), "label"))
    assert from_readings("--json").json["mock"] is True

    write_readings([row | {"Mock": "false"} for row in tickets()])
    real = from_readings("--json")
    assert (real.code, real.json["mock"], "mock" in " ".join(real.json["report"])) == (0, False, False)

    write_readings([row | {"Mock": n < 60} for n, row in enumerate(tickets())])
    mixed = from_readings()
    assert ("a pool of 100 rows" in mixed.out, "Left out: 60 rows from the mock" in mixed.err) == (True, True)


def test_a_column_mock_of_the_users_own_has_to_be_named(from_readings):
    write_readings([row | {"mock": "MagicMock()"} for row in tickets()])
    assert "line 2: the column 'mock' says whether" in from_readings().refusal
    from_readings("--state", "text", "--state", "mock")
    assert read()[0]["mock"] == "MagicMock()"


def test_a_reading_must_be_a_probability(from_readings):
    write("rows.csv", [{"id": n, "text": "a", "reading": one} for n, one in enumerate(["0,5", "", "87"])])
    assert "line 4: the reading '87'" in from_readings().refusal


def test_a_pool_that_was_not_all_judged_gives_no_sheet_but_a_blocked_row_does_no_harm(label, jev_mock):
    assert (label(*TARGET, "--budget", "0.0005").code, Path("labels.csv").exists()) == (3, False)
    assert label(*TARGET, "--dry-run").out.startswith("Dry run:")
    jev_mock.when(state="à 15").fail("firewall")
    assert "More labels could help" in label(*TARGET).out


@pytest.mark.skipif(os.name != "posix", reason="it needs a pseudo-terminal")
def test_on_a_terminal_each_key_is_kept_through_an_undo_and_a_kill(offline):
    import pty
    import termios

    write_readings([row | {"text": row["text"] + "\x1b]0;owned\x07 [red]"} for row in tickets()])
    ours, theirs = pty.openpty()

    settings = termios.tcgetattr(theirs)

    def start():
        termios.tcsetattr(theirs, termios.TCSANOW, settings)  # A kill leaves the terminal raw.
        command = [sys.executable, "-m", "typesafe_jev", *FROM_READINGS, "--target", "precision=0.8"]
        return subprocess.Popen(
            command, stdin=theirs, stdout=theirs, stderr=theirs, env=os.environ | {"NO_COLOR": "1"}
        )

    def type_key(key):
        while termios.tcgetattr(theirs)[3] & termios.ICANON:  # Until it listens, a key would be dropped.
            assert process.poll() is None
            time.sleep(0.005)
        os.write(ours, key)

    def press(key, until):
        if key:
            type_key(key)
        seen = b""
        while until not in seen or not seen.rstrip().endswith(b"[q] stop"):
            assert select.select([ours], [], [], 60)[0], seen
            seen += os.read(ours, 65536)
        return seen

    with start() as process:
        try:
            screen = press(b"", b"0 labels so far")
            assert b"\\x1b]0;owned\\x07 [red]" in screen
            assert b"0.87" not in screen
            press(b"y", b"1 label so far")
            press(b"Y", b"2 labels so far")
            press(b"n", b"3 labels so far")
            press(b"u", b"2 labels so far")
        finally:
            process.kill()
    assert [row["label"] for row in read()] == ["yes", "yes", ""]
    with start() as process:
        try:
            press(b"", b"2 labels so far")
            for count in range(3, 33):
                press(b"y", b"%d labels so far" % count)
            process.terminate()  # This ends it as q does, with the threshold so far.
            assert process.wait(60) == 0
        finally:
            process.kill()
    os.close(ours), os.close(theirs)
