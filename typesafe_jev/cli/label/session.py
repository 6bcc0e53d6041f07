"""One run of `jev label`.

The run checks its input, judges every row, and reads the labels that the sheet already has. It then asks for
more labels, on the terminal or through the sheet, and reports the threshold if there is one yet.
"""

import argparse
import json
from collections.abc import Mapping, Sequence
from typing import Any

from ...evaluate import EvaluationError, Threshold
from ...evaluate.choosing.policies import only_model, policy_of
from ...evaluate.choosing.pool import Pool
from ...questions import Noul, Question, encoded_of
from ...support.failures import InputError
from ...support.wording import counted, visible
from ...wire.model_names import is_alias_of_jev
from ..eval.labels import check_target
from ..eval.scoring import save_policy
from ..eval.targets import METRICS, named_targets
from ..shared.flags import replace_flags
from ..shared.json_output import print_json
from ..shared.marks import is_audit, short_hash
from ..shared.questions import QuestionsByName, questions_from
from ..shared.rows import RowsToJudge, plan_rows
from ..shared.service import named_model, report_dry_run
from ..shared.stops import ExitCode, print_note
from .flags import check_sheet_flags
from .judging import cache_path, judge_pool, print_unfinished
from .keyboard import label_rows, uses_keyboard
from .pinning import read_pin
from .prompts import question_lines, scale_for_labels
from .readings import read_judged_pool
from .rows import SEED, PoolRows, read_pool
from .sheet import Sheet


def label_table(args: argparse.Namespace) -> ExitCode:
    questions = _questions(args)
    name, target = _only_target(args, questions)
    check_sheet_flags(args, inputs=[args.table, args.questions, args.cache])
    if args.readings:
        rows = read_judged_pool(args, name)
    else:
        rows = read_pool(RowsToJudge(args, questions=[name]), where=args.where)
    rows.require_free_columns([name], args.labels)
    question = questions[name]
    sheet = Sheet(args.labels, args.key, {name: question}, rows.states, _purpose(question, target))
    if any(map(is_audit, sheet.purposes())):
        raise InputError(
            f"{sheet.path} is the sheet of an audit, whose labels must not choose a threshold. "
            "Name another with --labels."
        )
    rows.drop_copies(sheet.copies)
    if args.dry_run:
        _report_dry_run(rows, questions, args)
        return ExitCode.PASSED

    if not args.readings:
        tally = judge_pool(rows, questions, name, args)
        if tally.cut_short:
            print_unfinished(args)
            return ExitCode.NOT_JUDGED
        if args.save_policy or len(rows.models) > 1:
            only_model(list(rows.models))  # This raises an error unless one version gave every answer.
    try:
        pool = Pool(rows.answers, SEED, scale_for_labels(question), rows.weights, **target)
    except EvaluationError as problem:
        print_note(str(problem))
        return ExitCode.NOT_JUDGED

    wanted = _get_labels(pool, sheet, name, args)
    _print_cautions(sheet)
    thresholds = pool.thresholds()
    _print_result(pool, thresholds, wanted, name, question, args, mock=rows.mock)
    if thresholds and args.save_policy:
        policy = policy_of(
            {name: thresholds},
            questions,
            list(rows.models),
            {name: pool.readings},
            state_fields=rows.fields,
            optional_fields=rows.optional_fields,
            mock=rows.mock,
        )
        save_policy(policy, args.save_policy, questions)
    if thresholds:
        return ExitCode.PASSED
    more_labels_could_help = bool(pool.wanted(1))
    return ExitCode.NOT_JUDGED if more_labels_could_help else ExitCode.FINDING


def _questions(args: argparse.Namespace) -> QuestionsByName:
    if not args.readings:
        return questions_from(args)
    if args.questions or args.noul or args.save_policy:
        raise InputError(
            "--readings takes no questions and gives no policy, as it knows no model or wording."
        )
    # This question is never sent. It names the sheet's column of labels, and is shown to the person.
    return {"label": Noul("Is the right answer for this row yes?")}


def _only_target(args: argparse.Namespace, questions: QuestionsByName) -> tuple[str, dict[str, Any]]:
    """The name of the one question that has a target, and that target."""
    targets = named_targets(args, questions) if args.target else {}
    if len(targets) != 1:
        example = f"{next(iter(questions))}:precision=0.9"
        raise InputError(
            f"Give one question a target, as in --target {example}. Another needs its own --labels."
        )
    ((name, target),) = targets.items()
    check_target(name, questions, target)
    return name, target


def _report_dry_run(rows: PoolRows, questions: QuestionsByName, args: argparse.Namespace) -> None:
    """Price what a real run would send. Such a run asks the pinned version, and uses the sheet's cache."""
    flags = replace_flags(args, cache=cache_path(args))
    pin = read_pin(args.labels)
    if pin is not None and is_alias_of_jev(named_model(args) or ""):
        flags = replace_flags(flags, model=pin.model)
    plans = [] if args.readings else plan_rows(rows.states.values(), questions, flags)
    report_dry_run(plans, flags, as_json=args.json)


def _purpose(question: Question[Any], target: Mapping[str, Any]) -> str:
    """What each row's mark records about why it was chosen, such as `precision 90% wording 5d41402a`."""
    rates = " ".join(f"{metric} {target[metric] * 100:g}%" for metric in METRICS if metric in target)
    wording = json.dumps([encoded_of(question).fields, target.get("positive")])
    return f"{rates} wording {short_hash(wording, 8)}"


def _get_labels(pool: Pool, sheet: Sheet, name: str, args: argparse.Namespace) -> list[str]:
    """Ask for labels on the terminal, or else add blank rows to the sheet.

    Returns the keys of the rows that wait in the sheet for a label.
    """

    def next_question(_last_key: str | None) -> tuple[str, str] | None:
        pool.replace_labels(sheet.outcomes(name))
        keys = pool.wanted(1)
        return (str(keys[0]), name) if keys else None

    if uses_keyboard(args):
        label_rows(sheet, next_question, pool.report)
        pool.replace_labels(sheet.outcomes(name))
        return []
    pool.replace_labels(sheet.outcomes(name))
    wanted = list(map(str, pool.wanted(args.rows)))
    sheet.add_blank(wanted)
    return wanted


def _print_cautions(sheet: Sheet) -> None:
    if sheet.has_other_purposes():
        print_note(
            f"{sheet.path} has rows that were chosen for another target or wording. Their labels are used, "
            "but each target or wording that you try adds its own 5% chance of a false promise."
        )
    sheet.print_unused_labels()


def _print_result(
    pool: Pool,
    thresholds: Sequence[Threshold],
    wanted: Sequence[str],
    name: str,
    question: Question[Any],
    args: argparse.Namespace,
    *,
    mock: bool,
) -> None:
    lines = pool.report()
    if mock:
        lines.insert(1, "The readings are the mock's, so a threshold from them means nothing.")
    if args.json:
        print_json(
            {
                "thresholds": thresholds,
                "labels": pool.labels,
                "to_label": wanted,
                "mock": mock,
                "report": lines,
            }
        )
        return
    if wanted:
        # If there is a threshold already, the report has just said what more labels could gain.
        opening = "For that, fill" if thresholds else "Fill"
        lines.append(
            f"{opening} in the column {name!r} of {args.labels} for "
            f"{counted(len(wanted), 'row')}, and run this again. "
            f"Start at row {wanted[0]}: labels after a blank row are not counted yet."
        )
        lines += question_lines(name, question)
    print(*map(visible, lines), sep="\n")
