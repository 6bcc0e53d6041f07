"""Telling the user of settings in the project that this subcommand does not read."""

import argparse

from ...support.failures import InputError
from ...support.project import find_settings
from ...support.wording import listed
from .stops import print_note


def note_unused_settings(args: argparse.Namespace) -> None:
    """Print a note if the project sets a provider, a model or a budget that this subcommand will ignore.

    Only the gates read those settings, but a user may well think that they apply to every subcommand.
    """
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
