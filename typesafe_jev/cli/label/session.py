"""One run of `jev label`: check, judge, take the labels so far, get more, and report."""

import argparse
import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ...evaluate import EvaluationError, Threshold
from ...evaluate.policies import only_model, policy_of
from ...evaluate.pool import Pool, outcome_of
from ...evaluate.report.contents import copies_warning
from ...evaluate.scale import Scale
from ...policy import Policy, PolicyError
from ...questions import Noul, Question
from ...wording import counted, listed, visible
from ..eval.labels import check_target
from ..eval.scoring import save_policy
from ..eval.targets import METRICS, named_targets
from ..shared.files import has_content, require_writable
from ..shared.loading import print_json
from ..shared.questions import QuestionsByName, questions_from
from ..shared.rows import plan_rows
from ..shared.service import report_dry_run
from ..shared.stops import ExitCode, InputError, print_note
from .judging import PoolRows, judge_pool, read_pool
from .keyboard import label_rows
from .sheet import Sheet, short_hash

_SEED = 0  # No flag changes it, since trying several would void the promise.


def label_table(args: argparse.Namespace) -> ExitCode:
    questions = _questions(args)
    name, target = _only_target(args, questions)
    _check_files(args)
    rows = read_pool(args, name)
    sheet = Sheet(args.labels, args.key, name, rows.states, _purpose(questions[name], target))
    scale = Scale.of_question(questions[name])
    assert scale is not None  # A Box was refused a target.
    outcomes = sheet.outcomes(lambda label: outcome_of(label, scale))
    # Readings vary between requests. Without a cache, each run would need other rows labelled.
    args.cache = args.cache or args.labels.with_name(f".{args.labels.name}.cache")
    if args.dry_run:
        plans = [] if args.readings else plan_rows(rows.states.values(), questions, args)
        report_dry_run(plans, args, as_json=args.json)
        return ExitCode.PASSED
    if not args.readings:
        if judge_pool(rows, questions, name, args).cut_short:
            print_note(
                f"Labelling needs the whole pool. Run this again: the answers are kept in {args.cache}."
            )
            return ExitCode.NOT_JUDGED
        if args.save_policy or len(rows.models) > 1:
            only_model(list(rows.models))
    try:
        pool = Pool(rows.answers, _SEED, scale, **target)
    except EvaluationError as problem:
        print_note(str(problem))
        return ExitCode.NOT_JUDGED
    pool.set_labels(outcomes)
    wanted = _get_labels(pool, sheet, rows, questions[name], args)
    _print_cautions(sheet, rows)
    found = pool.thresholds()
    _print_result(pool, found, wanted, name, args)
    if found and args.save_policy:
        _save(name, found, questions, rows, args)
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
        raise InputError("Name the column of ids with --key. The labels are kept by it.")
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


def _purpose(question: Question[Any], target: Mapping[str, Any]) -> str:
    rates = " ".join(f"{metric} {target[metric] * 100:g}%" for metric in METRICS if metric in target)
    wording = json.dumps([question._encoded.fields, target.get("positive")])
    return f"{rates} wording {short_hash(wording, 8)}"


def _get_labels(
    pool: Pool, sheet: Sheet, rows: PoolRows, question: Question[Any], args: argparse.Namespace
) -> list[str]:
    """Ask on the terminal, or else add rows to the sheet. It gives the keys that wait there for a label."""
    if sys.stdin.isatty() and sys.stdout.isatty() and not (args.sheet or args.json):
        fields = question._encoded.fields
        parts = [fields.get("instructions"), fields.get("criteria") if fields["type"] == "noul" else None]
        asked = [one if isinstance(one, str) else json.dumps(one, ensure_ascii=False) for one in parts if one]
        label_rows(pool, sheet, rows.states, " ".join(asked))
        print()
        return []
    wanted = list(map(str, pool.wanted(args.rows)))
    sheet.add_blank(wanted)
    return wanted


def _print_cautions(sheet: Sheet, rows: PoolRows) -> None:
    if sheet.other_purposes:
        print_note(
            f"{sheet.path} has rows that were chosen for another target or wording. Their labels are used, "
            "but each one that you try adds its own 5% chance of a false promise."
        )
    if sheet.strays:
        print_note(
            f"{sheet.path} has {counted(sheet.strays, 'label')} for rows outside this pool: kept, not used."
        )
    if rows.seen.copies:
        print_note(copies_warning(rows.seen.copies, len(rows.states)))


def _print_result(
    pool: Pool, found: Sequence[Threshold], wanted: Sequence[str], name: str, args: argparse.Namespace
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


def _save(
    name: str,
    found: Sequence[Threshold],
    questions: QuestionsByName,
    rows: PoolRows,
    args: argparse.Namespace,
) -> None:
    """Each question is labelled by itself, so the file keeps the others' cuts if they still hold."""
    policy = policy_of(
        {name: found}, questions, list(rows.models), state_fields=rows.seen.fields, mock=rows.mock
    )
    if has_content(args.save_policy):
        try:
            earlier = Policy.load(args.save_policy, questions)._contents
        except PolicyError as problem:
            print_note(f"Replacing {problem}")
        else:
            rules = {rule.name: rule for rule in (*earlier.rules, *policy._contents.rules)}
            if replace(earlier, rules=()) == replace(policy._contents, rules=()):
                policy = Policy(replace(earlier, rules=tuple(rules.values())))
            elif len(rules) > 1:
                print_note(f"The other cuts in {args.save_policy} were for other readings, and are dropped.")
    save_policy(policy, args.save_policy)
