"""What `jev check` and `jev slopcheck` do with their flags. The engine is in `gates/rules/`."""

import argparse
import sys
from functools import partial
from pathlib import Path

from ...gates.rules.inspection import Inspection
from ...gates.rules.policy import RuleSettings
from ...gates.rules.pull_requests import from_pull_request
from ...gates.rules.rulebook import Rulebook
from ...gates.rules.scope import Scope
from ...gates.rules.widening import widened
from ...gates.settings import GateSettings
from ...gates.sources import ChangeSet, from_git, tracked_files
from ...split.diff import Diff
from ...support.failures import InputError
from ..gates.run import run_gate
from ..shared.service import planning_limits
from ..shared.stops import ExitCode, print_note
from .report import show


def run_rules(settings: GateSettings[RuleSettings], args: argparse.Namespace) -> ExitCode:
    rulebook = Rulebook(settings, args.goal)
    scope = Scope(settings, rulebook, args.exclude)
    if args.history:
        from .history import run_history

        return run_history(scope, args)
    if args.rule:
        raise InputError("--rule needs --history. To switch a rule off, list it under `off` in the settings.")
    source = _source(args, settings.root)
    unjudged, caveats = widened(scope, source, args.exclude)
    # Outside a repository there is only a patch, which says nothing of the files that it leaves alone.
    if rulebook.has_paths and (tracked := tracked_files(settings.root)):
        caveats += rulebook.check_paths({*tracked, *source.paths})
    inspection = Inspection(
        scope, source, planning_limits(args), patch=args.patch, unjudged=unjudged, caveats=caveats
    )
    return run_gate(inspection, settings, args, partial(show, brief=args.brief))


def _source(args: argparse.Namespace, root: Path) -> ChangeSet:
    if args.patch is not None:
        return ChangeSet(Diff.read(sys.stdin.buffer if args.patch == "-" else args.patch))
    if args.pr is not None:
        return from_pull_request(args.pr, warn=print_note)
    return from_git(root, staged=args.staged, base=args.base, untracked=args.untracked)
