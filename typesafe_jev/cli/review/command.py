"""`jev review`: do the tests cover the spec?

`config` and `sources` read, `review` asks the `questions`, `policy` decides, `waivers` lets a person overrule
it, and `report` prints. `command` puts them in that order.
"""

import argparse
from pathlib import Path

from pydantic import ValidationError

from ...errors import IncompleteError
from ...split.planner import plan
from ..gates.changes import change_since
from ..gates.formats import emit
from ..gates.settings import Settings, load_settings
from ..shared.loading import load
from ..shared.service import make_client, planning_limits, report_dry_run
from ..shared.stops import ExitCode, InputError, is_mistake
from ..shared.terminal import progress_bar
from .config import Config, Table
from .policy import Thresholds
from .report import show
from .review import Subject, review
from .waivers import waive


def run_review(args: argparse.Namespace) -> ExitCode:
    # Everything is read first, so that a mistake costs nothing.
    settings = load_settings("review", Table, args)
    thresholds = _thresholds(settings.table, args)
    file = args.config or _default_file(settings)
    config = load(file, Config)
    subjects = [Subject.read(file.parent, config, unit) for unit in config.unit]
    change = change_since(args.base, settings.root)
    if args.dry_run:
        limits = planning_limits(args)
        plans = (plan(one.sources, one.questions, state=one.state, limits=limits) for one in subjects)
        report_dry_run(plans, args, as_json=args.format == "json")
        return ExitCode.PASSED

    reviews, unjudged = {}, []
    with make_client(args) as jev, progress_bar("Reviewing") as progress:
        for position, subject in enumerate(subjects):
            try:
                reviews[position] = review(jev, subject, thresholds)
            except IncompleteError as error:
                causes = [missed.error for missed in error.result.unjudged]
                if any(cause.fatal and is_mistake(cause) for cause in causes):  # A wrong key, say.
                    raise
                unjudged.append(f"{subject.unit.name} was not judged: {causes[0]}")
            progress(position + 1, len(subjects))
    units, report = waive(settings, file, config, reviews, unjudged, change)

    emit(
        args.format,
        report,
        document={"flags": len(report.active), "units": units, "unjudged": unjudged, "usage": jev.usage},
        show=lambda: show(units, report, jev.usage),
    )
    if unjudged:
        return ExitCode.NOT_JUDGED
    return ExitCode.FINDING if report.active else ExitCode.PASSED


def _thresholds(table: Table, args: argparse.Namespace) -> Thresholds:
    """Each from its flag, or else from the settings."""
    flags = {name: getattr(args, name) for name in Thresholds.model_fields}
    try:
        return Thresholds(
            **{name: getattr(table, name) if flag is None else flag for name, flag in flags.items()}
        )
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"--{str(first['loc'][0]).replace('_', '-')}: {first['msg']}") from None


def _default_file(settings: Settings[Table]) -> Path:
    if not (file := settings.folder / settings.table.config).is_file():
        raise InputError(f"There is no {file}. Write the units there, or name another file. See --help.")
    return file
