"""Answers against labels: whether a question works, which threshold will hold, and what a change did.

It needs the `eval` extra. The names in `__all__` are public; the modules behind them are not.
"""

from .extra import needs_the_extra

with needs_the_extra():
    from .auditing.asking import audit
    from .auditing.audit import Audit
    from .auditing.promises import AuditedPromise
    from .cases import Case
    from .choosing.pool import find_threshold
    from .comparison import Comparison, Flip, RunComparison, compare
    from .errors import EvaluationError, LabelError, NoThresholdError, StoppedError
    from .metrics import CalibrationBin, Estimate, Rates
    from .pickles import register_old_modules
    from .run import Run
    from .running.asking import evaluate
    from .running.cases import check_labels
    from .scorecard import Mistake, Scorecard
    from .threshold import Threshold

register_old_modules()

__all__ = [
    "Audit",
    "AuditedPromise",
    "CalibrationBin",
    "Case",
    "Comparison",
    "Estimate",
    "EvaluationError",
    "Flip",
    "LabelError",
    "Mistake",
    "NoThresholdError",
    "Rates",
    "Run",
    "RunComparison",
    "Scorecard",
    "StoppedError",
    "Threshold",
    "audit",
    "check_labels",
    "compare",
    "evaluate",
    "find_threshold",
]
