"""How a command ends: its exit code, and one line for an error. Light enough to load for `--help`."""

import io
import os
import sys
from collections.abc import Callable
from enum import IntEnum

from ...errors import BudgetError, DiffError, InvalidRequestError, JevError
from ...wording import visible

# What the `cli` extra installs, by how its modules' names begin.
_EXTRA_MODULES = ("clevercsv", "matplotlib", "numpy", "rich", "scipy", "sklearn", "tree_sitter")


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


class InputError(Exception):
    """A mistake in what the user gave."""


def is_mistake(error: JevError) -> bool:
    """True if the input or the set-up is at fault, and false if the service failed or the budget ran out."""
    if isinstance(error, BudgetError):
        return False
    return error.fatal or isinstance(error, InvalidRequestError | DiffError)


def exit_code_of(command: Callable[[], int | None]) -> int:
    """Run a command. An error that the user can mend becomes one line on standard error, and code 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A pipe may not be UTF-8.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        code = command()
        sys.stdout.flush()
        return code or ExitCode.PASSED
    except BrokenPipeError:  # As after `| head`. Python's last flush would meet it again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return ExitCode.READER_LEFT
    except (InputError, JevError, OSError) as error:
        print_error(str(error))
    except ImportError as error:
        if not (missing := _missing_from_extra(error)):
            raise
        print_error(f'This needs {missing}. Install it with: pip install "typesafe-jev[cli]"')
    except KeyboardInterrupt:
        return ExitCode.INTERRUPTED
    return ExitCode.MISTAKE


def _missing_from_extra(error: BaseException | None) -> str | None:
    while isinstance(error, ImportError):
        if error.name and error.name.startswith(_EXTRA_MODULES):
            return error.name.partition(".")[0]
        error = error.__context__
    return None


def print_error(message: str) -> None:
    print_note(f"error: {message}")


def print_note(message: str) -> None:
    """One line on standard error, where it stays out of the results."""
    print(visible(message), file=sys.stderr)
