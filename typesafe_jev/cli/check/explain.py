"""`--explain FILE:LINE`: print why each rule does or does not ask about a line. Nothing is sent."""

import argparse
import json
from typing import Any

from rich.console import Console

from ...gates.rules.explaining import Explanation, explain
from ...gates.rules.packages import Packages
from ...questions import Noul, Question, Score
from ...split.results import PlannedRequest
from ..gates.run import check_outputs
from ..shared.files import printing_to
from ..shared.json_output import print_json
from ..shared.service import planning_limits
from ..shared.stops import ExitCode
from ..shared.terminal import ASK, GOOD, QUIET, say, styled


def run_explain(packages: Packages, args: argparse.Namespace) -> ExitCode:
    name, line = args.explain
    check_outputs(args, packages.root.settings, [name])
    explanation = explain(packages, name, line, planning_limits(args))
    if args.rule:
        explanation.rules[:] = [rule for rule in explanation.rules if rule.rule in args.rule]
    with printing_to(args.output):
        if args.format == "json":
            requests = [_as_json(request) for request in explanation.requests]
            print_json({**vars(explanation), "requests": requests})
        else:
            _show(explanation, brief=args.brief)
    return ExitCode.PASSED


def _as_json(request: PlannedRequest[Any]) -> dict[str, object]:
    questions = [{"rule": key.rule, **_as_sent(question)} for key, question in request.questions.items()]
    return {"state": request.state, "questions": questions, "tokens": request.tokens}


def _as_sent(question: Question[Any]) -> dict[str, object]:
    assert isinstance(question, Noul | Score)
    return question.model_dump(mode="json", exclude_none=True)


def _show(explanation: Explanation, *, brief: bool) -> None:
    say(f"If a change added {explanation.path}:{explanation.line}", "bold")
    has_packages = len({rule.settings for rule in explanation.rules}) > 1
    for rule in sorted(explanation.rules, key=lambda rule: (not rule.asks, not rule.lines)):
        name = f"{rule.rule} ({rule.settings})" if has_packages and rule.settings else rule.rule
        if rule.asks:
            say(f"  {name} asks {rule.reason}.", GOOD)
        else:
            say(f"  {name} does not ask: {rule.reason}.", QUIET)
    for sentence in explanation.not_judged:
        say(sentence, ASK)

    console = Console()
    requests = [] if brief else explanation.requests
    for number, request in enumerate(requests, 1):
        say()
        say(f"Request {number}, of {request.tokens:,} tokens", "bold")
        lines = []
        for field, text in request.state.items():
            lines.append(f"  {field}:")
            lines += [f"    {line}" for line in text.removesuffix("\n").split("\n")]
        for key, question in request.questions.items():
            lines.append(f"  question of {key.rule}:")
            lines.append(f"    {json.dumps(_as_sent(question), ensure_ascii=False)}")
        for line in lines:
            console.print(styled(line), soft_wrap=True)
    say()
    say("Nothing was sent.", QUIET)
