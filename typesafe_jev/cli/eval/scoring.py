"""The run of `jev eval`: judging the rows, printing what they show, and then saving it."""

import argparse
import sys
from functools import partial
from pathlib import Path

from ...errors import JevError
from ...evaluate import EvaluationError, LabelError, NoThresholdError, Run, StoppedError, Threshold, evaluate
from ...evaluate.report.overview import copies_note
from ...evaluate.running.runfile import holds_real_answers, lines_of_run, refuse_mock_over_real
from ...policy import Policy, PolicyError
from ...policy.file import read_policy
from ...support.failures import NotSaved
from ...support.wording import listed, visible
from ..shared.files import Counts, has_content, open_output
from ..shared.json_output import print_json
from ..shared.questions import QuestionsByName
from ..shared.service import make_client
from ..shared.stops import ExitCode, Tally, print_note
from ..shared.terminal import progress_bar
from .labels import LabelledRows

_FIGURES = ("accuracy", "brier", "ece", "rps", "mistakes")


def score_table(labelled: LabelledRows, questions: QuestionsByName, args: argparse.Namespace) -> ExitCode:
    tally = Tally("row")
    run = _judge(labelled, questions, args, tally)
    tally.stop_if_mistaken()
    if args.output:  # Only the replies say whether they are the mock's, so this cannot be known any sooner.
        refuse_mock_over_real(args.output, run._contents)
    tally.print_summary(run.usage)
    if not tally.judged:
        return ExitCode.NOT_JUDGED
    try:
        found, refused = _thresholds(run, labelled)
        _print(run, found, refused, as_json=args.json)
    finally:  # The answers were paid for, even if a label or the reader of the output is at fault.
        _save_run(run, args.output, tally)
    if args.report and tally.cut_short and has_content(args.report):
        print_note(f"{args.report} is left as it was, because this run is incomplete.")
    elif args.report:
        try:
            run._save_report(args.report, found, refused)
        except EvaluationError as error:
            raise NotSaved(str(error)) from None
    if args.save_policy and (refused or tally.cut_short):
        cause = "this run is incomplete" if tally.cut_short else "a target was not met"
        print_note(f"No policy was written to {args.save_policy}, because {cause}.")
    elif args.save_policy:
        save_policy(run._policy_of(found), args.save_policy, questions)
    return tally.exit_code(ExitCode.FINDING if refused else ExitCode.PASSED)


def _judge(labelled: LabelledRows, questions: QuestionsByName, args: argparse.Namespace, tally: Tally) -> Run:
    """The run, which is incomplete if an error stopped it. After Ctrl-C it is saved, and not reported."""
    stop: JevError | None = None
    with make_client(args) as jev, progress_bar("Judging") as progress:
        try:
            run = evaluate(
                jev,
                labelled.rows.table,
                questions,
                state=labelled.state,
                labels=labelled.labels_of,
                key=labelled.key,
                progress=progress,
                split=args.split,
            )
        except StoppedError as stopped:
            run, stop = stopped.run, stopped.error
        except BaseException as error:
            if hasattr(error, "run"):
                tally.judged = len(error.run.cases) - len(error.run.failed)
                tally.cut_short = True
                _save_run(error.run, args.output, tally)
            raise
    failed = run.failed
    tally.judged = len(run.cases) - len(failed)
    for key in failed:
        cause = run.errors.get(key, stop)
        assert cause is not None  # Only a stop leaves a case with neither an answer nor an error.
        tally.add(cause, f"row {key}")
    return run


def _thresholds(run: Run, labelled: LabelledRows) -> tuple[dict[str, list[Threshold]], dict[str, str]]:
    """By question, its thresholds or why there are none."""
    found, refused = {}, {}
    for name, target in labelled.targets.items():
        try:
            found[name] = run[name]._for_policy(**target)
        except (NoThresholdError, LabelError) as refusal:
            refused[name] = str(refusal)
    return found, refused


def _print(run: Run, found: dict[str, list[Threshold]], refused: dict[str, str], *, as_json: bool) -> None:
    if as_json:
        if run._contents.copies:
            print_note(copies_note(run._contents))
        document = {
            "questions": {name: fields_of(card, _FIGURES) for name, card in run.items()},
            "thresholds": {name: thresholds[0] for name, thresholds in found.items()},
            "recall_thresholds": {name: both[1] for name, both in found.items() if len(both) > 1},
            "no_threshold": refused,
        }
        print_json(document | fields_of(run, ("complete", "failed", "models", "mock", "usage")))
        return
    print(run)
    for name, thresholds in found.items():
        print(f"\nThreshold for {visible(name)}", *thresholds, sep="\n")
        if thresholds[0].value > thresholds[-1].value:
            print("A reading between the two is unsure.")
    for name, reason in refused.items():
        print(f"\nNo threshold for {visible(name)}\n{reason}")


def _save_run(run: Run, path: Path | None, tally: Tally) -> None:
    if path is None or not run.models:
        return
    if run.mock and holds_real_answers(path):  # A run that was interrupted comes here unrefused.
        print_note(f"{path} is left as it was, because it holds real answers and these are the mock's.")
        return
    with open_output(path, tally, partial(_count_cases, beside_mock=run.mock)) as stream:
        stream.writelines(lines_of_run(run._contents))


def _count_cases(run_file: Path, *, beside_mock: bool) -> Counts | None:
    """What an earlier run is worth beside this one. No number of mock answers makes up for a real one."""
    if beside_mock and holds_real_answers(run_file):
        return Counts(judged=sys.maxsize, failed=0)
    try:
        earlier = Run.load(run_file)
    except EvaluationError:
        return None
    if earlier.mock and not beside_mock:
        return Counts(judged=0, failed=len(earlier.cases))
    return Counts(judged=len(earlier.cases) - len(earlier.failed), failed=len(earlier.failed))


def save_policy(policy: Policy, path: Path, questions: QuestionsByName) -> None:
    try:
        policy.save(path)
    except PolicyError as error:
        raise NotSaved(str(error)) from None
    mock = " It was made from mock readings, which mean nothing." if policy.mock else ""
    print_note(f"The policy for {policy.model} is in {path}.{mock}")
    try:
        saved = read_policy(path, questions)
    except PolicyError as problem:  # A threshold that was kept is for a question that has changed.
        print_note(f"It cannot be used with these questions yet. {problem}")
        return
    if kept := [rule.name for rule in saved.rules if rule.name not in policy.names]:
        print_note(f"It keeps its thresholds for {listed(kept, 10)}.")


def fields_of(source: object, names: tuple[str, ...]) -> dict[str, object]:
    return {name: getattr(source, name) for name in names}
