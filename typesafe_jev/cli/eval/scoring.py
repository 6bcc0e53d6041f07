"""The run of `jev eval`: judging the rows, printing what they show, and then saving it."""

import argparse
import sys
from functools import partial
from pathlib import Path

from ...errors import JevError
from ...evaluate import EvaluationError, LabelError, NoThresholdError, Run, StoppedError, Threshold, evaluate
from ...evaluate.report.overview import copies_note
from ...evaluate.run import contents_of_run, policy_from_thresholds, save_run_report
from ...evaluate.running.runfile import holds_real_answers, lines_of_run, refuse_mock_over_real
from ...evaluate.scorecard import thresholds_for_policy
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
    if args.output:
        # Only the replies say whether they are from the mock, so this cannot be checked any sooner.
        refuse_mock_over_real(args.output, contents_of_run(run))
    tally.print_summary(run.usage)
    if not tally.judged:
        return ExitCode.NOT_JUDGED

    try:
        thresholds, refusals = _find_thresholds(run, labelled)
        _print(run, thresholds, refusals, as_json=args.json)
    finally:
        # The answers were paid for, so they are saved even if a label is wrong or the printing fails.
        _save_run(run, args.output, tally)

    if args.report and tally.cut_short and has_content(args.report):
        print_note(f"{args.report} is left as it was, because this run is incomplete.")
    elif args.report:
        try:
            save_run_report(run, args.report, thresholds, refusals)
        except EvaluationError as error:
            raise NotSaved(str(error)) from None

    if args.save_policy and (refusals or tally.cut_short):
        cause = "this run is incomplete" if tally.cut_short else "a target was not met"
        print_note(f"No policy was written to {args.save_policy}, because {cause}.")
    elif args.save_policy:
        save_policy(policy_from_thresholds(run, thresholds), args.save_policy, questions)
    return tally.exit_code(ExitCode.FINDING if refusals else ExitCode.PASSED)


def _judge(labelled: LabelledRows, questions: QuestionsByName, args: argparse.Namespace, tally: Tally) -> Run:
    """Judge the rows, and count the outcomes in `tally`.

    If an error such as an outage stops the evaluation, the incomplete run is returned. After Ctrl-C, the
    incomplete run is saved and the interrupt is raised again.
    """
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
            run = stopped.run
            stop = stopped.error
        except BaseException as error:
            # `evaluate` attaches the run so far to whatever interrupts it.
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


def _find_thresholds(run: Run, labelled: LabelledRows) -> tuple[dict[str, list[Threshold]], dict[str, str]]:
    """Return the thresholds of each question that has some, and the reason why each other one has none.

    A question with targets for both precision and recall has two thresholds, in that order.
    """
    thresholds = {}
    refusals = {}
    for name, target in labelled.targets.items():
        try:
            thresholds[name] = thresholds_for_policy(run[name], **target)
        except (NoThresholdError, LabelError) as refusal:
            refusals[name] = str(refusal)
    return thresholds, refusals


def _print(
    run: Run, thresholds_by_name: dict[str, list[Threshold]], refusals: dict[str, str], *, as_json: bool
) -> None:
    if as_json:
        contents = contents_of_run(run)
        if contents.copies:
            print_note(copies_note(contents))
        first_thresholds = {}
        recall_thresholds = {}
        for name, thresholds in thresholds_by_name.items():
            first_thresholds[name] = thresholds[0]
            if len(thresholds) > 1:
                recall_thresholds[name] = thresholds[1]
        document = {
            "questions": {name: fields_of(scorecard, _FIGURES) for name, scorecard in run.items()},
            "thresholds": first_thresholds,
            "recall_thresholds": recall_thresholds,
            "no_threshold": refusals,
        }
        print_json(document | fields_of(run, ("complete", "failed", "models", "mock", "usage")))
        return
    print(run)
    for name, thresholds in thresholds_by_name.items():
        print(f"\nThreshold for {visible(name)}", *thresholds, sep="\n")
        if thresholds[0].value > thresholds[-1].value:
            print("A reading between the two is unsure.")
    for name, reason in refusals.items():
        print(f"\nNo threshold for {visible(name)}\n{reason}")


def _save_run(run: Run, path: Path | None, tally: Tally) -> None:
    has_answers = bool(run.models)
    if path is None or not has_answers:
        return
    # `score_table` refuses this case with an error, but a run that was interrupted never reaches that check.
    if run.mock and holds_real_answers(path):
        print_note(f"{path} is left as it was, because it holds real answers and these are the mock's.")
        return
    with open_output(path, tally, partial(_count_cases, new_run_is_mock=run.mock)) as stream:
        stream.writelines(lines_of_run(contents_of_run(run)))


def _count_cases(run_file: Path, *, new_run_is_mock: bool) -> Counts | None:
    """Count the answers in an earlier run file, so that `open_output` can keep the better of two runs.

    Real answers always outweigh the mock's. So an earlier real run counts as endlessly many answers against a
    new mock run, and an earlier mock run counts as none against a new real run.
    """
    if new_run_is_mock and holds_real_answers(run_file):
        return Counts(judged=sys.maxsize, failed=0)
    try:
        earlier = Run.load(run_file)
    except EvaluationError:
        return None
    if earlier.mock and not new_run_is_mock:
        return Counts(judged=0, failed=len(earlier.cases))
    return Counts(judged=len(earlier.cases) - len(earlier.failed), failed=len(earlier.failed))


def save_policy(policy: Policy, path: Path, questions: QuestionsByName) -> None:
    """Save the policy, and tell the user what the file holds now."""
    try:
        policy.save(path)
    except PolicyError as error:
        raise NotSaved(str(error)) from None
    mock = " It was made from mock readings, which mean nothing." if policy.mock else ""
    print_note(f"The policy for {policy.model} is in {path}.{mock}")
    try:
        saved = read_policy(path, questions)
    except PolicyError as problem:
        # The file keeps the thresholds of its other questions, and one of those has been reworded since.
        print_note(f"It cannot be used with these questions yet. {problem}")
        return
    kept = [rule.name for rule in saved.rules if rule.name not in policy.names]
    if kept:
        print_note(f"It keeps its thresholds for {listed(kept, 10)}.")


def fields_of(source: object, names: tuple[str, ...]) -> dict[str, object]:
    """The named attributes of an object, as a dictionary for JSON."""
    return {name: getattr(source, name) for name in names}
