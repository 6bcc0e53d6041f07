"""The policy for errors that every subcommand shares, without a command or a client."""

import io
import os
import sys
from types import SimpleNamespace

import pytest

from typesafe_jev import Response, Usage, errors
from typesafe_jev.cli.shared import stops
from typesafe_jev.cli.shared.signals import Terminated
from typesafe_jev.cli.shared.stops import ExitCode, Tally, exit_code_of
from typesafe_jev.support.failures import InputError, NotSaved

NO_SUCH_MODEL = errors.detailed(errors.InvalidRequestError("No such model."), fatal=True)
NO_MODEL = errors.advised(errors.ConfigurationError("None is set."), errors.Advice("model", "Pass model."))


def answer(model="jev-1.14.0", cached=False):
    return Response(answers={}, usage=Usage(), model=model, cached=cached)


def tally_of(*outcomes):
    tally = Tally("row")
    for outcome in outcomes:
        tally.add(outcome)
    return tally


def raising(error):
    def command():
        raise error

    return command


@pytest.mark.parametrize(
    ("error", "fault", "cuts_short"),
    [
        (errors.DeadlineError(), "outage", True),
        (errors.NetworkError(), "outage", True),
        (errors.RateLimitError(), "outage", True),
        (errors.detailed(errors.ServerError(), fatal=True), "outage", True),
        (errors.AuthenticationError(), "set-up", True),
        (NO_SUCH_MODEL, "set-up", True),
        (errors.TooLargeError(), "input", False),
        (errors.DiffError(), "input", False),
        (errors.BudgetError(), "nobody's", True),
        (errors.InvalidResponseError(), "outage", True),
        (errors.FirewallError(), "nobody's", False),
        (errors.RefusalError(), "nobody's", False),
    ],
)
def test_whose_fault_an_error_is_and_whether_another_run_could_do_better(error, fault, cuts_short):
    assert stops.is_outage(error) is (fault == "outage")
    assert stops.is_setup_mistake(error) is (fault == "set-up")
    assert stops.is_mistake(error) is (fault in ("set-up", "input"))
    assert tally_of(error).cut_short is cuts_short


def test_the_first_mistake_in_the_set_up_ends_a_run_only_if_nothing_was_answered():
    outcomes = [errors.ServerError(), errors.AuthenticationError(), NO_SUCH_MODEL]
    with pytest.raises(errors.AuthenticationError):
        tally_of(*outcomes).stop_if_mistaken(more_may_be_cached=True)
    for tally in tally_of(*outcomes, answer()), tally_of(errors.ServerError()):
        tally.stop_if_mistaken()
        assert tally.exit_code(ExitCode.FINDING) == 3


def test_having_no_credit_waits_for_what_the_cache_may_hold():
    tally = tally_of(errors.CreditError())
    tally.stop_if_mistaken(more_may_be_cached=True)
    with pytest.raises(errors.CreditError):
        tally.stop_if_mistaken()


def test_a_run_that_judged_everything_has_the_subcommands_own_code():
    assert (tally_of().exit_code(), tally_of(answer()).exit_code(ExitCode.FINDING)) == (0, 1)


def test_the_summary_has_a_line_for_each_cause_with_the_commonest_first(capsys):
    tally = tally_of(answer(cached=True), answer(cached=True), answer())
    tally.add(errors.advised(errors.BudgetError("Spent."), errors.Advice("budget", "Raise budget.")))
    tally.add(errors.FirewallError("Blocked."), "line 7")
    tally.add(errors.FirewallError("Blocked too."), "line 8")
    tally.print_summary(Usage(input_tokens=1200, cost=0.5, requests=1))
    assert capsys.readouterr().err.splitlines() == [
        "Rows judged: 3 of 6, 2 from the cache. Requests: 1. Input tokens: 1,200. Cost: $0.5000.",
        "Not judged: 2 rows, first at line 7. FirewallError: Blocked.",
        "Not judged: 1 row. BudgetError: Spent. Raise --budget to go on.",
    ]


def test_a_splits_parts_are_counted_and_a_mix_of_models_is_pointed_out(capsys):
    tally, missed = tally_of(answer("b")), SimpleNamespace(error=errors.ServerError("Down."))
    tally.add_split(SimpleNamespace(parts=["one", "two"], models=["a"], unjudged=[missed]))
    tally.print_problems()
    assert (tally.judged, tally.failed) == (3, 1)
    cause, mix = capsys.readouterr().err.splitlines()
    assert cause == "Not judged: 1 row. ServerError: Down."
    assert mix.startswith("The readings come from 2 models: a, b. A threshold for one does not hold")


@pytest.mark.parametrize(
    ("usage", "figures"),
    [
        (Usage(requests=2, unreported=2), "unknown. Cost: unknown."),
        (Usage(input_tokens=9, cost=0.5, requests=2, unreported=1), "at least 9. Cost: at least $0.5000."),
    ],
)
def test_what_a_host_did_not_report_is_never_shown_as_free(usage, figures):
    assert stops.usage_line(usage) == f"Requests: 2. Input tokens: {figures}"


@pytest.mark.parametrize(
    ("error", "code", "message"),
    [
        (InputError("No \x1b[2J column."), 2, r"No \x1b[2J column."),
        (PermissionError("Not yours."), 2, "Not yours."),
        (NO_MODEL, 2, "None is set. Give --model."),
        (errors.ServerError("Down."), 3, "Down."),
        (errors.BudgetError("Spent."), 3, "Spent."),
        (NotSaved("The disk is full."), 3, "The disk is full."),
    ],
)
def test_an_error_that_is_no_bug_is_one_line_and_a_code(capsys, error, code, message):
    assert exit_code_of(raising(error)) == code
    assert capsys.readouterr() == ("", f"error: {message}\n")


def test_a_command_that_returns_or_is_interrupted_prints_no_error(capsys):
    commands = [lambda: None, lambda: 1, raising(KeyboardInterrupt()), raising(Terminated(15))]
    assert [exit_code_of(command) for command in commands] == [0, 1, 130, 143]
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("package", ["matplotlib", "numpy", "rich", "scipy", "ast_grep_py"])
def test_a_package_of_the_extra_is_named_even_behind_another_import_error(capsys, package):
    error = ImportError("Evaluating needs more.")
    error.__context__ = ImportError(name=f"{package}.inner.part")
    assert exit_code_of(raising(error)) == 2
    advice = 'Install it with: pip install "typesafe-jev[cli]"'
    assert capsys.readouterr().err == f"error: This needs {package}. {advice}\n"


@pytest.mark.parametrize("bug", [ImportError(name="httpx"), KeyError("text")])
def test_a_bug_keeps_its_traceback(bug):
    with pytest.raises(type(bug)):
        exit_code_of(raising(bug))


def test_output_that_a_pipe_cannot_encode_is_escaped_and_flushed(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(pipe := io.BytesIO(), "ascii"))
    assert exit_code_of(lambda: print("café", end="")) == 0
    assert pipe.getvalue() == rb"caf\xe9"


@pytest.mark.skipif(sys.platform == "win32", reason="A closed pipe gives another error there.")
def test_a_reader_that_left_ends_the_command_quietly(monkeypatch):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w", encoding="utf-8") as pipe:  # Closing it flushes again, as Python's exit does.
        monkeypatch.setattr(sys, "stdout", pipe)
        assert exit_code_of(lambda: print("row")) == 141


def test_a_note_that_cannot_be_written_does_not_end_the_command(monkeypatch):
    def write_to_a_full_disk(text):
        raise OSError("No space left on device")

    monkeypatch.setattr(sys, "stderr", SimpleNamespace(write=write_to_a_full_disk, flush=lambda: None))
    assert exit_code_of(lambda: stops.print_note("Nearly done.")) == 0
