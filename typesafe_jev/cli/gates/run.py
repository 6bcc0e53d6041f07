"""One run of any gate: read the settings, plan or ask, print the report, and choose the exit code.

Everything is read, and every output is checked, before the first request, so that a mistake costs nothing.
Once an answer has arrived the report is printed, whatever goes wrong afterwards.
"""

import argparse
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypeVar

from ...answers import Response, Usage
from ...client.blocking import JevClient
from ...errors import JevError
from ...gates.baseline import update_baseline
from ...gates.gate import Conclusion, Decision, Gate, Request
from ...gates.settings import GateSettings, Keys, RunOptions, load_settings
from ...limits import Limits
from ...split.merge import Merge
from ...split.results import Plan, SplitResult
from ..shared.advice import with_flags
from ..shared.files import printing_to, require_writable
from ..shared.flags import replace_flags
from ..shared.progress_lines import ProgressLines
from ..shared.service import make_client, planning_limits, report_dry_run
from ..shared.stops import ExitCode, Tally, print_note
from ..shared.terminal import progress_bar
from .printing import emit, log_failures

Details = TypeVar("Details")

EXIT_CODES: dict[Decision, ExitCode] = {
    "pass": ExitCode.PASSED,
    "fail": ExitCode.FINDING,
    "escalate": ExitCode.NOT_JUDGED,
}


def read_settings(
    gate: str, keys: type[Keys], args: argparse.Namespace, *, config: Path | None = None
) -> tuple[GateSettings[Keys], argparse.Namespace]:
    """The gate's settings, and a copy of the flags in which the project fills in what the user left out."""
    options = RunOptions(
        config=config,
        baseline=args.baseline,
        update_baseline=args.update_baseline,
        settings_from=args.settings_from,
        cache=args.cache,
        output=args.output,
    )
    settings = load_settings(gate, keys, options)
    defaults = {
        flag: value for flag, value in asdict(settings.service).items() if getattr(args, flag) is None
    }
    return settings, replace_flags(args, **defaults)


class CommandService:
    """A gate's `Service`, with progress bars. The first question opens it, so a run with none needs no key.

    Errors are returned in the results, not raised. After a fatal one, only cached answers still arrive.
    """

    def __init__(self, args: argparse.Namespace, open_until: ExitStack) -> None:
        self._args, self._open_until = args, open_until
        self._progress_lines = ProgressLines()
        self.tally = Tally("request")
        self.mock = False
        """True once the mock has given any answer."""

    @cached_property
    def _jev(self) -> JevClient:
        return self._open_until.enter_context(make_client(self._args))

    @property
    def usage(self) -> Usage:
        return self._jev.usage if "_jev" in vars(self) else Usage()

    def ask_split(
        self,
        title: str,
        source: Any,
        questions: Any,
        state: Any,
        merge: Merge,
        per: Literal["file"] | None = None,
    ) -> SplitResult[Any, Any]:
        with progress_bar(title, lines=self._progress_lines) as progress:
            result = self._jev.ask_split(
                source, questions, state=state, merge=merge, per=per, allow_partial=True, progress=progress
            )
        self.tally.add_split(result)
        self.mock |= result.mock
        return result

    def ask_many(self, title: str, requests: Sequence[Request]) -> Sequence[Response[Any] | JevError]:
        if not requests:
            return []
        with progress_bar(title, lines=self._progress_lines) as progress:
            outcomes = self._jev.ask_many(
                requests,
                lambda request: request[1],
                state=lambda request: request[0],
                return_errors=True,
                progress=progress,
            )
        for outcome in outcomes:
            self.tally.add(outcome)
            self.mock |= not isinstance(outcome, JevError) and outcome.mock
        return outcomes

    def explain(self, error: JevError) -> str:
        return with_flags(error)


@contextmanager
def open_service(args: argparse.Namespace) -> Iterator[CommandService]:
    """If nothing was answered because of a mistake such as a wrong key, leaving the block raises it."""
    with ExitStack() as stack:
        service = CommandService(args, stack)
        yield service
        service.tally.stop_if_mistaken()
    service.tally.print_problems()


def dry_run(plans: Callable[[Limits], Iterable[Plan[Any]]], args: argparse.Namespace) -> ExitCode:
    report_dry_run(plans(planning_limits(args)), args, as_json=args.format == "json")
    return ExitCode.PASSED


def check_outputs(
    args: argparse.Namespace, settings: GateSettings[Any], inputs: Sequence[str | Path | None] = ()
) -> None:
    read = [*inputs, settings.file, settings.config, args.cache]
    require_writable(args.output, inputs=[*read, settings.baseline])
    if settings.update_reason:
        require_writable(settings.baseline, inputs=read)


def run_gate(
    gate: Gate[Details],
    settings: GateSettings[Any],
    args: argparse.Namespace,
    show: Callable[[Conclusion[Details]], None],
) -> ExitCode:
    """`show` prints the gate's own text report."""
    if args.dry_run:
        for sentence in gate.unplanned():
            print_note(sentence)
        return dry_run(gate.plans, args)
    check_outputs(args, settings, gate.inputs)
    with open_service(args) as service:
        conclusion = gate.judge(service)

    report = conclusion.report
    if args.on_outage == "warn" and any(missed.outage for missed in report.unjudged):
        report = replace(report, outage_passes=True)
        print_note(
            "WARNING: the service gave no answer, and some of this run was NOT JUDGED. With --on-outage warn "
            "that does not fail the gate. Run it again when the service is back."
        )
    with printing_to(args.output, service.tally):
        emit(args.format, report, document=conclusion.document, show=lambda: show(conclusion))
    if report.new_baseline is not None:
        update_baseline(settings.baseline, settings.gate, report.new_baseline)
    elif settings.update_reason:
        print_note(f"{settings.baseline} is left as it was, because this run is incomplete.")
    exit_code = EXIT_CODES[conclusion.decision]
    if any(report.fails_on(missed) for missed in report.unjudged):
        exit_code = ExitCode.NOT_JUDGED
    # A report that is meant for a program is usually redirected, so it is no more in the log than a file is.
    is_out_of_sight = args.output or args.format in ("json", "sarif", "gitlab")
    if exit_code != ExitCode.PASSED and is_out_of_sight:
        log_failures(report)
    return exit_code
