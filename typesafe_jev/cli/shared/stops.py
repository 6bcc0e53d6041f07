"""What an error means for a run, and how a command ends.

Every subcommand adds each answer or error to a `Tally`, and so they all behave in the same way:

| What happened | Output | Exit code |
|---|---|---|
| A mistake in the set-up, such as a wrong key or model, before any answer | Untouched | 2 |
| Any error after an answer; or an outage or a spent budget at any time | What arrived is reported | 3 |
| Everything was judged, or there was nothing to judge | Written | The subcommand's own |

This module is imported to print `--help`, so it loads nothing heavy.
"""

from __future__ import annotations

import io
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING, Any

from ...errors import BudgetError, CreditError, DiffError, InvalidRequestError, JevError
from ...support.failures import OF_THE_INPUT, InputError, NotSaved, is_outage
from ...support.wording import counted, dollars, listed, visible
from .advice import with_flags
from .signals import Terminated, discard_writes_to, signals_as_interrupts

if TYPE_CHECKING:
    from ...answers import Response, Usage
    from ...split.results import SplitResult

# A missing module is one that an extra installs if its name begins with one of these.
_EXTRA_MODULES = ("click", "matplotlib", "numpy", "rich", "scipy", "ast_grep_py")


class ExitCode(IntEnum):
    PASSED = 0
    FINDING = 1
    """A finding, or a regression."""
    MISTAKE = 2
    """A mistake in the input or the set-up."""
    NOT_JUDGED = 3
    # These two are what a shell reports for SIGINT and SIGPIPE.
    INTERRUPTED = 130
    READER_LEFT = 141


def _is_temporary(error: JevError) -> bool:
    """True if the same command may succeed later, or with a larger budget."""
    return is_outage(error) or isinstance(error, BudgetError)


def is_setup_mistake(error: JevError) -> bool:
    """True if every request would meet this error until the user changes something, such as the key."""
    return error.fatal and not _is_temporary(error)


def is_mistake(error: JevError) -> bool:
    """True if the input or the set-up is at fault, and false if the service failed or the budget ran out."""
    return is_setup_mistake(error) or isinstance(error, InvalidRequestError | DiffError)


@dataclass
class _Cause:
    """The failures that have one class of error: the first of them, where it was, and how many there are."""

    first: JevError
    where: str
    count: int = 0


class Tally:
    """What became of the things that a run was to judge.

    Args:
        noun: What one of them is called, such as "row".
    """

    def __init__(self, noun: str) -> None:
        self._noun = noun
        self.judged = 0
        self.cached = 0
        self.failed = 0
        self.cut_short = False
        """True if a failure was not caused by the item itself, so another run could do better."""
        self._mistake: JevError | None = None
        self._causes: dict[str, _Cause] = {}
        self._models = Counter[str]()

    def add(self, outcome: Response[Any] | JevError, where: str = "") -> None:
        """Count an answer or an error. `where` names its item for the user, such as `line 7`."""
        if not isinstance(outcome, JevError):
            self.judged += 1
            if outcome.cached:
                self.cached += 1
            self._models[outcome.model] += 1
            return
        self.failed += 1
        cause = self._causes.setdefault(type(outcome).__name__, _Cause(outcome, where))
        cause.count += 1
        if outcome.fatal or not isinstance(outcome, OF_THE_INPUT):
            self.cut_short = True
        if self._mistake is None and is_setup_mistake(outcome):
            self._mistake = outcome

    def add_split(self, result: SplitResult[Any, Any]) -> None:
        """Count each part of an `ask_split(..., allow_partial=True)`."""
        self.judged += len(result.parts)
        self._models.update(result.models)
        for missed in result.unjudged:
            self.add(missed.error)

    def stop_if_mistaken(self, *, more_may_be_cached: bool = False) -> None:
        """If the set-up has a mistake and nothing was answered, raise that error.

        Call this before writing any output.

        Args:
            more_may_be_cached: True if the run has a cache, and rows left to look up in it. An account with
                no credit does not end such a run yet, because the cache may still answer those rows.
        """
        if self._mistake is None or self.judged:
            return
        if not (more_may_be_cached and isinstance(self._mistake, CreditError)):
            raise self._mistake from None

    def print_summary(self, usage: Usage) -> None:
        """Print on standard error how many were judged and at what cost, and then any problems."""
        line = f"{self._noun.capitalize()}s judged: {self.judged:,} of {self.judged + self.failed:,}"
        if self.cached:
            line += f", {self.cached:,} from the cache"
        print_note(f"{line}. {usage_line(usage)}")
        self.print_problems()

    def print_problems(self) -> None:
        """Print on standard error a line for each cause of failure, and one if several models answered."""
        commonest_first = sorted(self._causes.items(), key=lambda item: -item[1].count)
        for name, cause in commonest_first:
            first = f", first at {cause.where}" if cause.where else ""
            message = with_flags(cause.first)
            print_note(f"Not judged: {counted(cause.count, self._noun)}{first}. {name}: {message}")
        if len(self._models) > 1:
            print_note(
                f"The readings come from {len(self._models)} models: {listed(sorted(self._models))}. "
                "A threshold for one does not hold for another. Name one version with --model."
            )

    def exit_code(self, if_all_judged: ExitCode = ExitCode.PASSED) -> ExitCode:
        return ExitCode.NOT_JUDGED if self.failed else if_all_judged


def usage_line(usage: Usage) -> str:
    """A line that says what was paid for. If replies gave no token count, it says "unknown" and not zero."""
    tokens = f"{usage.input_tokens:,}"
    cost = dollars(usage.cost)
    if usage.unreported:
        tokens = f"at least {tokens}" if usage.input_tokens else "unknown"
        cost = f"at least {cost}" if usage.cost else "unknown"
    return f"Requests: {usage.requests:,}. Input tokens: {tokens}. Cost: {cost}."


def exit_code_of(command: Callable[[], int | None], *, extra: str = "cli") -> int:
    """Run a command, and return its exit code.

    An expected error is printed as one line on standard error. Any other error is a bug, and is raised.

    Args:
        command: Runs the command, and returns its exit code. None stands for 0.
        extra: The extra that the user is told to install if the command lacks a package.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):  # A pipe may not be UTF-8.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with signals_as_interrupts():
            code = command()
        sys.stdout.flush()
        return code or ExitCode.PASSED
    except BrokenPipeError:
        # The reader has left, as `head` does. Python flushes once more as it exits, which would fail again.
        discard_writes_to(sys.stdout.fileno())
        return ExitCode.READER_LEFT
    except NotSaved as error:  # The answers were paid for, so this is no mistake in the set-up.
        print_error(str(error))
        return ExitCode.NOT_JUDGED
    except JevError as error:
        print_error(with_flags(error))
        if _is_temporary(error):
            return ExitCode.NOT_JUDGED
    except (InputError, OSError) as error:
        print_error(str(error))
    except ImportError as error:
        missing = _missing_from_extra(error)
        if missing is None:
            raise
        print_error(f'This needs {missing}. Install it with: pip install "typesafe-jev[{extra}]"')
    except Terminated as stop:
        return stop.exit_code
    except KeyboardInterrupt:
        return ExitCode.INTERRUPTED
    return ExitCode.MISTAKE


def _missing_from_extra(error: BaseException | None) -> str | None:
    """The name of the package whose absence caused this error, if one of our extras installs it."""
    while isinstance(error, ImportError):
        if error.name and error.name.startswith(_EXTRA_MODULES):
            return error.name.partition(".")[0]
        error = error.__context__
    return None


def print_error(message: str) -> None:
    print_note(f"error: {message}")


def print_note(message: str) -> None:
    """Print one line on standard error, where it stays out of the results."""
    with suppress(OSError):  # A note that nobody can read is no reason to lose a run.
        sys.stderr.write(visible(message) + "\n")  # One write, so that two threads cannot mix their lines.
