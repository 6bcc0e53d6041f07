"""`SpecReview`: the gate, which reads the units file, asks about each unit, and reports the flags."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ...errors import JevError
from ...limits import Limits
from ...split.planner import plan
from ...split.results import Plan
from ...support.failures import InputError
from ...support.loading import load
from ...support.wording import listed
from ..findings import Missed, error_to_report
from ..gate import Conclusion, Service, Split
from ..settings import GateSettings
from ..sources import change_since
from .config import Config, ReviewSettings
from .policy import CheckThresholds
from .review import Subject, UnitReview, review
from .sources import Sources
from .waivers import waive


class SpecReview:
    def __init__(
        self,
        settings: GateSettings[ReviewSettings],
        thresholds: CheckThresholds,
        *,
        file: Path | None,
        base: str | None,
    ) -> None:
        """Read the units and their files.

        Args:
            settings: The gate's settings.
            thresholds: The thresholds for this run.
            file: The units file, if it is not the one that the settings name.
            base: The commit since which a waiver counts as new.
        """
        self._settings = settings
        self._thresholds = thresholds
        self._file = file or _default_file(settings)
        self._config = load(self._file, Config)
        folder = self._file.parent
        self._subjects = [Subject.read(folder, self._config, unit) for unit in self._config.unit]
        self._change = change_since(base, settings.root)
        names = [self._config.spec]
        for unit in self._config.unit:
            names += [unit.spec, *unit.implementation, *unit.tests]
        self.inputs: Sequence[str | Path | None] = [self._file, *(folder / name for name in names if name)]

    def unplanned(self) -> list[str]:
        return [self._held_back(subject).reason for subject in self._subjects if subject.secret_files]

    def plans(self, limits: Limits) -> Iterator[Plan[Sources]]:
        for subject in self._subjects:
            if not subject.secret_files:
                yield plan(subject.sources, subject.questions, state=subject.state, limits=limits)

    def judge(self, service: Service) -> Conclusion[list[UnitReview]]:
        reviews = {}  # By the unit's position in the file.
        unjudged = []
        for position, subject in enumerate(self._subjects):
            if subject.secret_files:
                unjudged.append(self._held_back(subject))
                continue
            title = f"Reviewing unit {position + 1} of {len(self._subjects)}"
            split = Split(subject.sources, subject.questions, subject.state, subject.merge_rules())
            (result,) = service.start([split]).results(title)
            if result.unjudged:
                # A part with no answer might hold a contradiction, so the whole unit counts as not judged.
                errors = [part.error for part in result.unjudged]
                unjudged.append(self._missed(service, subject, errors))
            else:
                reviews[position] = review(result, subject.unit, self._thresholds)

        settings = self._settings.for_readings(mock=service.mock)
        units, report = waive(settings, self._file, self._config, reviews, unjudged, self._change)
        reasons = [missed.reason for missed in unjudged]
        usage = service.usage
        return Conclusion(
            report=report,
            document={"flags": len(report.active), "units": units, "unjudged": reasons, "usage": usage},
            details=units,
            usage=usage,
            decision="fail" if report.active else "pass",
        )

    def _held_back(self, subject: Subject) -> Missed:
        reason = (
            f"{subject.unit.name} was not judged: files that may hold secrets are never sent. "
            f"Take these out of the unit: {listed(subject.secret_files)}."
        )
        return Missed(self._settings.relative(self._file), reason)

    def _missed(self, service: Service, subject: Subject, errors: Sequence[JevError]) -> Missed:
        error = error_to_report(errors)
        reason = f"{subject.unit.name} was not judged: {service.explain(error)}"
        return Missed(self._settings.relative(self._file), reason, error)


def _default_file(settings: GateSettings[ReviewSettings]) -> Path:
    file = settings.folder / settings.table.config
    if not file.is_file():
        raise InputError(f"There is no {file}. Write the units there, or name another file. See --help.")
    return file
