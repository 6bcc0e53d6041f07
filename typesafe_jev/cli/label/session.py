"""One run of `jev label`: check, judge, take the labels so far, get more, and report."""

import argparse
import json
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from ...evaluate import EvaluationError, Threshold
from ...evaluate.choosing.policies import only_model, policy_of
from ...evaluate.choosing.pool import Pool
from ...evaluate.scoring.scale import Scale
from ...questions import Noul, Question
from ...support.failures import InputError
from ...support.wording import counted, listed, visible
from ...wire.model_names import is_alias_of_jev
from ..eval.labels import check_target
from ..eval.scoring import save_policy
from ..eval.targets import METRICS, named_targets
from ..shared.files import require_writable
from ..shared.flags import replace_flags
from ..shared.json_output import print_json
from ..shared.marks import short_hash
from ..shared.questions import QuestionsByName, questions_from
from ..shared.rows import plan_rows
from ..shared.service import named_model, report_dry_run
from ..shared.stops import ExitCode, print_note
from .judging import PoolRows, cache_path, judge_pool, read_pool
from .keyboard import label_rows
from .pinning import read_pin
from .prompts import meanings
from .sheet import Sheet

_SEED = 0  # No flag changes it, since trying several would void the promise.


def label_table(args: argparse.Namespace) -> ExitCode:
    questions = _questions(args)
    name, target = _only_target(args, questions)
    _check_files(args)
    rows = read_pool(args, name)
    question = questions[name]
    sheet = Sheet(args.labels, args.key, {name: question}, rows.states, _purpose(question, target))
    if copies := rows.drop_copies(sheet.copies, _SEED):
        print_note(f"Left out: {counted(copies, 'row')} with the same text as another. Copies count once.")
    scale = Scale.of_question(question)
    assert scale is not None  # A Box was refused a target.
    if args.dry_run:
        _report_dry_run(rows, questions, args)
        return ExitCode.PASSED
    if not args.readings:
        if judge_pool(rows, questions, name, args).cut_short:
            print_note(
                f"Labelling needs the whole pool. Run this again: the answers are kept in {cache_path(args)}."
            )
            return ExitCode.NOT_JUDGED
        if args.save_policy or len(rows.models) > 1:
            only_model(list(rows.models))
    try:
        pool = Pool(rows.answers, _SEED, scale, rows.weights, **target)
    except EvaluationError as problem:
        print_note(str(problem))
        return ExitCode.NOT_JUDGED
    wanted = _get_labels(pool, sheet, rows, name, question, args)
    _print_cautions(sheet)
    found = pool.thresholds()
    _print_result(pool, found, wanted, name, question, args)
    if found and args.save_policy:
        policy = policy_of(
            {name: found},
            questions,
            list(rows.models),
            {name: pool.readings},
            state_fields=tuple(rows.fields),
            mock=rows.mock,
        )
        save_policy(policy, args.save_policy, questions)
    if found:
        return ExitCode.PASSED
    return ExitCode.NOT_JUDGED if pool.wanted(1) else ExitCode.FINDING


def _questions(args: argparse.Namespace) -> QuestionsByName:
    if not args.readings:
        return questions_from(args)
    if args.questions or args.noul or args.save_policy:
        raise InputError(
            "--readings takes no questions and gives no policy, as it knows no model or wording."
        )
    return {"label": Noul("Is the right answer for this row yes?")}


def _only_target(args: argparse.Namespace, questions: QuestionsByName) -> tuple[str, dict[str, Any]]:
    if args.key is None:
        raise InputError("Name the column of ids with --key. The sheet shows each row's id.")
    targets = named_targets(args, questions) if args.target else {}
    if len(targets) != 1:
        example = f"{next(iter(questions))}:precision=0.9"
        raise InputError(
            f"Give one question a target, as in --target {example}. Another needs its own --labels."
        )
    ((name, target),) = targets.items()
    check_target(name, questions, target)
    return name, target


def _check_files(args: argparse.Namespace) -> None:
    if args.labels.suffix.lower() not in (".csv", ".tsv"):
        raise InputError(f"--labels is a sheet, so end its name in .csv or .tsv, not {args.labels}.")
    inputs = [args.table, args.questions, args.cache]
    require_writable(args.labels, inputs=inputs)
    require_writable(args.save_policy, inputs=[*inputs, args.labels])


def _report_dry_run(rows: PoolRows, questions: QuestionsByName, args: argparse.Namespace) -> None:
    """Price what a real run would send, which is to the pinned version and past the sheet's cache."""
    flags = replace_flags(args, cache=cache_path(args))
    pin = read_pin(args.labels)
    if pin is not None and is_alias_of_jev(named_model(args) or ""):
        flags = replace_flags(flags, model=pin.model)
    plans = [] if args.readings else plan_rows(rows.states.values(), questions, flags)
    report_dry_run(plans, flags, as_json=args.json)


def _purpose(question: Question[Any], target: Mapping[str, Any]) -> str:
    rates = " ".join(f"{metric} {target[metric] * 100:g}%" for metric in METRICS if metric in target)
    wording = json.dumps([question._encoded.fields, target.get("positive")])
    return f"{rates} wording {short_hash(wording, 8)}"


def _get_labels(
    pool: Pool, sheet: Sheet, rows: PoolRows, name: str, question: Question[Any], args: argparse.Namespace
) -> list[str]:
    """Ask on the terminal, or else add rows to the sheet. It gives the keys that wait there for a label."""
    if sys.stdin.isatty() and sys.stdout.isatty() and not (args.sheet or args.json):
        label_rows(pool, sheet, rows.states, name, question)
        print()
        return []
    pool.replace_labels(sheet.outcomes(name))
    wanted = list(map(str, pool.wanted(args.rows)))
    sheet.add_blank(wanted)
    return wanted


def _print_cautions(sheet: Sheet) -> None:
    if sheet.has_other_purposes():
        print_note(
            f"{sheet.path} has rows that were chosen for another target or wording. Their labels are used, "
            "but each one that you try adds its own 5% chance of a false promise."
        )
    unused = sheet.unused_labels()
    reasons = {
        "for rows outside this pool, or whose text has changed": unused["other text"],
        "from when the question had other options or descriptions": unused["other options"],
    }
    for reason, count in reasons.items():
        if count:
            print_note(f"{sheet.path} has {counted(count, 'label')} {reason}: kept, not used.")


def _print_result(
    pool: Pool,
    found: Sequence[Threshold],
    wanted: Sequence[str],
    name: str,
    question: Question[Any],
    args: argparse.Namespace,
) -> None:
    if args.json:
        print_json({"thresholds": found, "labels": pool.labels, "to_label": wanted, "report": pool.report()})
        return
    print(*map(visible, pool.report()), sep="\n")
    if wanted:
        outcomes = listed(pool.scale.spellings_to_store, 12)
        step = (
            f"{'For that, fill' if found else 'Fill'} in the column {name!r} of {args.labels} for "
            f"{counted(len(wanted), 'row')} ({outcomes}, or ? if you cannot tell), and run this again. "
            f"A blank row holds back those after it: the first is {wanted[0]}."
        )
        print(visible(step))
        for outcome, meaning in meanings(question).items():
            print(visible(f"  {outcome}: {meaning}"))
