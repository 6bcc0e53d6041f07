"""The engine of `jev check` and `jev slopcheck`: rules in plain words, asked about a change.

Our code finds the places that are worth a question, which are called candidates. Jev gives a probability for
each, called a reading, and our code turns the readings into a verdict. A `Pattern` is a rule as the engine
runs it, whether it is built in or a team's own. The modules, in the order that they run:

| Module | Job |
|---|---|
| `rules`, `rulebook` | What a rule is, and which rules apply where |
| `scope`, `generated` | Which rules a file comes under, by its path and by the marks of a generated file |
| `pull_requests`, `merges`, `notebooks`, `screening` | The files to judge, and those that are skipped |
| `widening` | The files that an edit of the settings brings under a rule |
| `reformatting`, `revived` | Changed lines that are not new, and unchanged lines that are |
| `sorts`, `syntax` | What is written where in a file, for each language |
| `changes`, `candidates`, `shortcuts` | Which of those things the change touched |
| `questions`, `references` | What is asked about each file, and what Jev is shown |
| `readings`, `waived`, `policy`, `review` | From answers to findings, waivers and verdicts |
| `inspection` | Those steps in order, for one change |
| `report`, `history` | The text report, and the table for many commits |
"""

import argparse
import sys
from pathlib import Path

from ...gates.rules.inspection import Inspection
from ...gates.rules.policy import RuleSettings
from ...gates.rules.pull_requests import from_pull_request
from ...gates.rules.rulebook import Rulebook
from ...gates.rules.scope import Scope
from ...gates.rules.widening import widened
from ...gates.settings import GateSettings
from ...gates.sources import Source, from_git, tracked_files
from ...split.diff import Diff
from ..gates.run import run_gate
from ..shared.stops import ExitCode, InputError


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
    return run_gate(Inspection(scope, source, args, unjudged=unjudged, caveats=caveats), settings, args)


def _source(args: argparse.Namespace, root: Path) -> Source:
    if args.patch is not None:
        return Source(Diff.read(sys.stdin.buffer if args.patch == "-" else args.patch))
    if args.pr is not None:
        return from_pull_request(args.pr)
    return from_git(root, staged=args.staged, base=args.base, untracked=args.untracked)
