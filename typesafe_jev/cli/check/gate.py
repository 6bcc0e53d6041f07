"""What `jev check` and `jev slopcheck` do with their flags. The engine is in `gates/rules/`."""

import argparse
import sys
from collections.abc import Sequence
from functools import partial
from itertools import chain
from pathlib import Path

from ...gates.rules.combined import RulesGate
from ...gates.rules.packages import Packages
from ...gates.rules.policy import RuleSettings
from ...gates.rules.pull_requests import from_pull_request
from ...gates.rules.syntax import language_of
from ...gates.settings import GateSettings
from ...gates.sources import ChangeSet, from_git, from_patch
from ...split.diff import Diff
from ...support.failures import InputError
from ..gates.run import run_gate
from ..shared.files import require_unused
from ..shared.service import planning_limits
from ..shared.stops import ExitCode, print_note
from .report import show


def run_rules(settings: GateSettings[RuleSettings], args: argparse.Namespace) -> ExitCode:
    # With --history every rule is asked, as it would have been, and --rule only chooses the table's rows.
    only = () if args.history else args.rule
    packages = Packages(settings, args.goal, args.exclude, only)
    _check_flags(args)
    _check_rules(packages, only, is_test=args.test)
    if args.output:
        require_unused(args.output, packages.files_in_use())
    # Each of these is imported only when it is used, to keep a pre-commit hook quick.
    if args.history:
        from .history import run_history

        return run_history(packages, args)
    if args.test:
        from .examples import run_examples

        return run_examples(packages, args)
    if args.explain:
        from .explain import run_explain

        return run_explain(packages, args)
    if args.all is not None:
        from .sweep import run_sweep

        return run_sweep(packages, args)
    gate = RulesGate(packages, _source(args, settings.root), planning_limits(args), patch=args.patch)
    return run_gate(gate, settings, args, partial(show, brief=args.brief))


def _check_flags(args: argparse.Namespace) -> None:
    if args.rule and not (args.history or args.test or args.explain or args.all is not None):
        raise InputError(
            "--rule needs --history, --all, --test or --explain. "
            "To switch a rule off, list it under `off` in the settings."
        )
    if (args.test or args.explain) and (args.update_baseline or args.format not in ("text", "json")):
        flag = "--test" if args.test else "--explain"
        raise InputError(f"{flag} cannot be used with --update-baseline. Its --format is text or json.")


def _check_rules(packages: Packages, only: Sequence[str], *, is_test: bool) -> None:
    """Refuse a run that has nothing to ask, since it would pass whatever it read."""
    root = packages.root
    if root.rulebook.asked and set(only) <= root.rulebook.rules.keys():
        return
    rulebooks = [scope.rulebook for scope in packages.all_scopes()]
    if packages.problems(packages.settings_files) and not only:
        # A package whose settings are broken may well have rules. It is reported if the change reaches it.
        return
    names = list(dict.fromkeys(chain.from_iterable(rulebook.rules for rulebook in rulebooks)))
    if not names:
        where = f" in {root.settings.ref}" if root.settings.ref else ""
        raise InputError(f"There are no rules{where}. Write one in jev.toml or pyproject.toml. See --help.")
    if unknown := [name for name in only if name not in names]:
        raise InputError(f"--rule: there is no rule {unknown[0]!r}. The rules are {', '.join(names)}.")
    # An example can bring its own goal, so --test makes this check for itself.
    if not is_test and not any(rulebook.asked for rulebook in rulebooks):
        which = "Every rule that --rule names is off or needs --goal" if only else "Every rule is off"
        raise InputError(f"{which}, so there is nothing to ask.")


def _source(args: argparse.Namespace, root: Path) -> ChangeSet:
    if args.patch is not None:
        diff = Diff.read(sys.stdin.buffer if args.patch == "-" else args.patch)
        return from_patch(root, diff, is_code=language_of)
    if args.pr is not None:
        return from_pull_request(args.pr, warn=print_note)
    return from_git(root, staged=args.staged, base=args.base, untracked=args.untracked)
