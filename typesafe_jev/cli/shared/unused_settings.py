"""Telling the user of settings in the project that this subcommand does not read."""

import argparse

from ...support.failures import InputError
from ...support.project import find_settings
from ...support.wording import listed
from .stops import print_note


def note_unused_settings(args: argparse.Namespace) -> None:
    """For a subcommand that is no gate, whose user may think that the project's budget or model holds."""
    try:
        file, settings = find_settings()
    except (InputError, OSError):  # Settings that this subcommand does not use must not stop it.
        return
    if not isinstance(settings, dict):
        return
    unused = [key for key in ("provider", "model", "budget") if key in settings and vars(args)[key] is None]
    if unused:
        flags = listed(f"--{key}" for key in unused)
        print_note(f"{file} sets {listed(unused)} for the gates only. For this subcommand, give {flags}.")
