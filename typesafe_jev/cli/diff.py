"""Ask questions about a patch of any size. By default it reads the changes in the working tree.

examples:
  jev diff --base main --noul "Does this log a secret?" --per file
  git show | jev diff - -q questions.toml --json

Exit codes:
  0  the questions were answered, or there are no changes
  2  there is a mistake in the input or the set-up
  3  something was not judged
"""

import argparse
import sys

from ..support.failures import InputError
from ..support.wording import listed
from .shared.flags import add_json_flag, add_output_flag, add_question_flags, add_service_flags
from .shared.stops import ExitCode, print_note


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument("patch", nargs="?", metavar="PATCH", help="a patch file, or - for standard input")
    source.add_argument("--staged", action="store_true", help="read the staged changes")
    source.add_argument(
        "--untracked", action="store_true", help="read the working tree's changes, and untracked files too"
    )
    source.add_argument("--base", metavar="REF", help="read what this branch has committed since it left REF")
    parser.add_argument("--per", choices=["file", "hunk"], help="ask about each file or hunk by itself")
    parser.add_argument(
        "--exclude",
        action="append",
        default=[],
        metavar="GLOB",
        help="leave out the files that match; may be repeated",
    )
    add_json_flag(parser)
    add_output_flag(parser)
    add_question_flags(parser)
    add_service_flags(parser)


def run(args: argparse.Namespace) -> ExitCode:
    from ..gates.secrets import without_secrets
    from ..split.diff import Diff
    from ..split.diff.globs import Globs
    from ..split.hunks import is_garbled
    from .shared.files import require_writable
    from .shared.questions import questions_from
    from .shared.splitting import judge_in_parts

    questions = questions_from(args)
    require_writable(args.output, inputs=[args.patch, args.questions, args.cache])
    if args.patch is None:
        diff = Diff.from_git(staged=args.staged, base=args.base, untracked=args.untracked)
    else:
        diff = Diff.read(sys.stdin.buffer if args.patch == "-" else args.patch)
    diff = diff.exclude(*args.exclude)
    diff, held_back = without_secrets(diff)
    garbled = [file.path for file in diff.files if is_garbled(file)]
    if garbled:
        raise InputError(
            f"The lines added to {listed(garbled)} are not UTF-8 text. Save them as UTF-8, or give --exclude."
        )
    code = judge_in_parts(args, diff, questions, args.per)
    if held_back:
        print_note(
            f"Not judged, as files that may hold secrets are never sent: {listed(held_back)}. "
            "If that is intended, give --exclude."
        )
        return code if args.dry_run else ExitCode.NOT_JUDGED
    # An empty diff passes, and so does one whose files the user has all excluded. A diff of only binary or
    # untracked files does not, since it has changes that nobody judged.
    excluded = Globs(args.exclude)
    has_nothing_to_judge = not diff.files and all(excluded.match(skipped.path) for skipped in diff.skipped)
    return ExitCode.PASSED if has_nothing_to_judge else code
