"""`jev review`: do the tests cover the spec?

`config` and `sources` read the units and their files. `review` picks the `questions` for a unit, and `policy`
turns the readings into flags. `waivers` applies what a person has accepted, and `report` prints the result.
"""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import ValidationError

from ...cli.gates.run import Conclusion, Service
from ...cli.review.report import show
from ...cli.shared.advice import with_flags
from ...cli.shared.stops import ExitCode, InputError, is_outage, print_note
from ...errors import JevError
from ...limits import Limits
from ...split.planner import plan
from ...split.results import Plan
from ...support.loading import load
from ...support.wording import listed
from ..findings import Missed
from ..settings import GateSettings
from ..sources import change_since
from .config import Config, ReviewSettings
from .policy import CheckThresholds
from .review import Subject, review
from .sources import Sources
from .waivers import waive


class SpecReview:
    def __init__(self, settings: GateSettings[ReviewSettings], args: argparse.Namespace) -> None:
        self._settings = settings
        self._thresholds = _thresholds(settings.table, args)
        self._file: Path = args.config or _default_file(settings)
        self._config = load(self._file, Config)
        folder = self._file.parent
        self._subjects = [Subject.read(folder, self._config, unit) for unit in self._config.unit]
        self._change = change_since(args.base, settings.root)
        names = [self._config.spec]
        for unit in self._config.unit:
            names += [unit.spec, *unit.implementation, *unit.tests]
        self.inputs: Sequence[str | Path | None] = [self._file, *(folder / name for name in names if name)]

    def plans(self, limits: Limits) -> Iterator[Plan[Sources]]:
        for subject in self._subjects:
            if subject.secret_files:
                print_note(self._held_back(subject).reason)
            else:
                yield plan(subject.sources, subject.questions, state=subject.state, limits=limits)

    def judge(self, service: Service) -> Conclusion:
        reviews, unjudged = {}, []
        for position, one in enumerate(self._subjects):
            if one.secret_files:
                unjudged.append(self._held_back(one))
                continue
            title = f"Reviewing unit {position + 1} of {len(self._subjects)}"
            result = service.ask_split(title, one.sources, one.questions, one.state, one.merge_rules())
            if result.unjudged:  # The part with no answer might hold a contradiction.
                unjudged.append(self._missed(one, [part.error for part in result.unjudged]))
            else:
                reviews[position] = review(result, one.unit, self._thresholds)
        settings = self._settings.for_readings(mock=service.mock)
        units, report = waive(settings, self._file, self._config, reviews, unjudged, self._change)
        reasons, usage = [missed.reason for missed in unjudged], service.usage
        return Conclusion(
            report,
            document={"flags": len(report.active), "units": units, "unjudged": reasons, "usage": usage},
            show=lambda: show(units, report, usage),
            exit_code=ExitCode.FINDING if report.active else ExitCode.PASSED,
        )

    def _held_back(self, subject: Subject) -> Missed:
        reason = (
            f"{subject.unit.name} was not judged: files that may hold secrets are never sent. "
            f"Take these out of the unit: {listed(subject.secret_files)}."
        )
        return Missed(self._settings.relative(self._file), reason)

    def _missed(self, subject: Subject, errors: Sequence[JevError]) -> Missed:
        error = min(errors, key=is_outage)  # Any other cause wins over one that --on-outage could excuse.
        reason = f"{subject.unit.name} was not judged: {with_flags(error)}"
        return Missed(self._settings.relative(self._file), reason, error)


def _thresholds(table: ReviewSettings, args: argparse.Namespace) -> CheckThresholds:
    """Take each threshold from its flag, or else from the settings."""
    values = {}
    for name in CheckThresholds.model_fields:
        flag = getattr(args, name)
        values[name] = getattr(table, name) if flag is None else flag
    try:
        return CheckThresholds(**values)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"--{str(first['loc'][0]).replace('_', '-')}: {first['msg']}") from None


def _default_file(settings: GateSettings[ReviewSettings]) -> Path:
    if not (file := settings.folder / settings.table.config).is_file():
        raise InputError(f"There is no {file}. Write the units there, or name another file. See --help.")
    return file
