"""One run of `jev audit`.

The run checks its input, gets the policy's decision about every row, and reads the labels that the sheet
already has. It then asks for more labels, on the terminal or through the sheet, and reports the verdict.
"""

import argparse
import json
from collections.abc import Hashable, Mapping
from itertools import chain

from ...evaluate.auditing.auditor import Auditor
from ...evaluate.auditing.judged import JudgedRow, names_with_second_judge, on_trial, questions_of
from ...policy import Policy, contents_of
from ...policy.file import read_policy
from ...questions import encoded_of
from ...support.failures import InputError
from ...support.wording import counted, listed, quoted, visible
from ..batch.policy import columns_to_send
from ..eval.scoring import save_policy
from ..eval.targets import by_question
from ..label.flags import check_sheet_flags
from ..label.judging import print_unfinished
from ..label.keyboard import label_rows, uses_keyboard
from ..label.prompts import question_lines
from ..label.rows import PoolRows, read_pool
from ..label.sheet import Sheet
from ..shared.files import require_writable
from ..shared.flags import replace_flags
from ..shared.json_output import print_json
from ..shared.marks import AUDIT, MARK_COLUMN, is_audit, short_hash
from ..shared.rows import RowsToJudge
from ..shared.stops import ExitCode, print_note
from ..tables.reading import Row
from .judging import decide_pool, report_cost

_EXIT_CODES = {"holds": ExitCode.PASSED, "broken": ExitCode.FINDING, "open": ExitCode.NOT_JUDGED}


def audit_table(args: argparse.Namespace) -> ExitCode:
    # `Policy.load` would log a warning about a policy from the mock. The report gives that warning itself.
    stored_policy = Policy(read_policy(args.policy, None))
    policy = on_trial(stored_policy, args.model)
    args = replace_flags(args, model=args.model or policy.model, state=columns_to_send(policy, args))
    check_sheet_flags(args, inputs=[args.table, args.cache])
    require_writable(args.labels, inputs=[args.policy])
    pool, second_answers = _read_rows(policy, args)
    sheet = _open_sheet(policy, pool, args)
    pool.drop_copies(sheet.copies)
    if args.dry_run:
        report_cost(policy, pool, args)
        return ExitCode.PASSED

    decisions = decide_pool(policy, pool, args)
    if decisions is None:
        print_unfinished(args)
        return ExitCode.NOT_JUDGED
    rows = (
        JudgedRow(key, sheet.text_of(key), decided, pool.weights[key], second_answers[key])
        for key, decided in decisions.items()
    )
    auditor = Auditor(policy, rows)
    wanted = _get_labels(auditor, sheet, args)
    sheet.print_unused_labels()
    _print_result(auditor, wanted, sheet, args)

    if args.save_policy and auditor.verdict == "holds":
        save_policy(auditor.renewed_policy(), args.save_policy, questions_of(policy))
    elif args.save_policy:
        print_note(f"{args.save_policy} was not written, as that needs every promise to hold.")
    return _EXIT_CODES[auditor.verdict]


def _read_rows(policy: Policy, args: argparse.Namespace) -> tuple[PoolRows, dict[str, dict[str, object]]]:
    """Read the pool. Also return the second judge's answers, by the row's key and then by question."""
    with_second_judge = names_with_second_judge(policy)
    if args.escalate_to and not with_second_judge:
        raise InputError(f"{args.policy} has no second judge. Leave out --escalate-to.")
    second_columns = by_question("--escalate-to", args.escalate_to, with_second_judge)
    for name in with_second_judge:
        if name not in second_columns:
            raise InputError(
                f"The promise for {name!r} is about Jev and a second judge together. "
                f"Name the column of that judge's answers with --escalate-to {name}=COLUMN."
            )
    rows = RowsToJudge(args, list(second_columns.values()), questions=policy.names)
    columns = {name: rows.table.column(column) for name, column in second_columns.items()}
    second_answers = {}

    def read_cells(key: str, row: Row) -> None:
        second_answers[key] = {name: rows.cell(row, column) for name, column in columns.items()}

    pool = read_pool(rows, read_cells)
    pool.require_free_columns(policy.names, args.labels)
    return pool, second_answers


def _open_sheet(policy: Policy, pool: PoolRows, args: argparse.Namespace) -> Sheet:
    """Open the sheet, and refuse it unless every label in it was asked for by an audit of this policy.

    Labels that were used to choose a threshold are sure to agree with it, so they are no evidence for it.
    """
    sheet = Sheet(args.labels, args.key, questions_of(policy), pool.states, _purpose(policy))
    advice = "Name a new sheet with --labels, and audit rows that are newer than the policy."
    if not all(map(is_audit, sheet.purposes())):
        raise InputError(
            f"{sheet.path} is a sheet of `jev label`. Its labels may have chosen the thresholds, "
            f"and so cannot show that those hold. {advice}"
        )
    if unmarked := sheet.labelled_without_mark():
        raise InputError(
            f"{sheet.path}, row {quoted(unmarked[0])}: its cell in the column {MARK_COLUMN!r} is missing or "
            "was changed. Only labels that an audit asked for count, as others may have chosen the "
            "thresholds. Restore the cell, delete the row, or name a new sheet with --labels."
        )
    if sheet.has_other_purposes():
        raise InputError(
            f"{sheet.path} is from an audit of other thresholds or wording. Its labels may have led to "
            f"these, and so cannot show that they hold. {advice}"
        )
    return sheet


def _purpose(policy: Policy) -> str:
    """What each row's mark records about the policy: a hash of the questions, thresholds and targets.

    The hash leaves out the model and the counts, which `--save-policy` renews. So the same sheet can still be
    used after the policy has been renewed.
    """
    tested = {}
    for rule in contents_of(policy).rules:
        promises = [[promise.metric, promise.cut, promise.target] for promise in rule.promises]
        tested[rule.name] = [encoded_of(rule.question).fields, rule.positive, promises]
    return f"{AUDIT} {short_hash(json.dumps(tested, sort_keys=True), 8)}"


def _get_labels(auditor: Auditor, sheet: Sheet, args: argparse.Namespace) -> dict[Hashable, list[str]]:
    """Ask for labels on the terminal, or else add blank rows to the sheet.

    Returns the keys of the rows that wait in the sheet, each with the questions that need a label.
    """

    def read_sheet() -> None:
        for name in sheet.questions:
            auditor.replace_labels(name, sheet.outcomes(name))

    def next_question(last_key: str | None) -> tuple[str, str] | None:
        read_sheet()
        if last_key is not None:
            # The person has just read that row, so its other questions come first.
            names = auditor.questions_for(last_key)
            if names:
                return last_key, names[0]
        for key, names in auditor.wanted(1).items():
            return str(key), names[0]
        return None

    def progress() -> list[str]:
        # The number of right decisions is not shown. It would reveal what Jev said about the last row.
        lines = [f"{counted(auditor.labels, 'label')} so far."]
        promises = auditor.promises()
        for verdict, heading in (("broken", "Broken"), ("holds", "Holding"), ("open", "Still open")):
            matching = [promise for promise in promises if promise.verdict == verdict]
            names = [f"{promise.question} ({promise.metric})" for promise in matching]
            if names:
                lines.append(f"{heading}: {listed(names)}.")
        return lines

    if uses_keyboard(args):
        label_rows(sheet, next_question, progress)
        read_sheet()
        return {}
    read_sheet()
    wanted = auditor.wanted(args.rows)
    sheet.add_blank(list(map(str, wanted)))
    return wanted


def _print_result(
    auditor: Auditor, wanted: Mapping[Hashable, list[str]], sheet: Sheet, args: argparse.Namespace
) -> None:
    lines = auditor.report()
    if args.json:
        print_json(
            {
                "verdict": auditor.verdict,
                "model": auditor.policy.model,
                "mock": auditor.policy.mock,
                "promises": auditor.promises(),
                "shifts": auditor.decision_counts().shifts(),
                "labels": auditor.labels,
                "to_label": list(wanted),
                "failed": list(auditor.failed),
                "report": lines,
            }
        )
        return
    if wanted:
        wanted_questions = set(chain.from_iterable(wanted.values()))
        names = [name for name in sheet.questions if name in wanted_questions]
        noun = "column" if len(names) == 1 else "columns"
        columns = f"{noun} {listed(map(repr, names), 10)}"
        lines.append(
            f"Fill in the {columns} of {sheet.path} for {counted(len(wanted), 'row')}, and run this again. "
            f"Start at row {next(iter(wanted))}: labels after a blank cell are not counted yet."
        )
        for name in names:
            lines += question_lines(name, sheet.questions[name])
    print(*map(visible, lines), sep="\n")
