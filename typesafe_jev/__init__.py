"""An unofficial typed SDK for Jev. The names in `__all__` are public; the modules behind them are not."""

import importlib
from typing import TYPE_CHECKING

from .errors import (
    AuthenticationError,
    BatchError,
    BudgetError,
    CacheError,
    ConfigurationError,
    CreditError,
    DeadlineError,
    DiffError,
    EndpointError,
    FirewallError,
    IncompleteError,
    InvalidRequestError,
    InvalidResponseError,
    JevError,
    NetworkError,
    NotJudgedError,
    OverloadedError,
    PermissionDeniedError,
    RateLimitError,
    RefusalError,
    RegionError,
    ServerError,
    TooLargeError,
)
from .version import __version__

if TYPE_CHECKING:
    from .answers import (
        Answer,
        BoxAnswer,
        BoxCoordinates,
        ChoiceAnswer,
        Model,
        NoulAnswer,
        Repeated,
        Response,
        ScoreAnswer,
        Usage,
    )
    from .client.admission.pacing import RateLimit
    from .client.admission.retry import RetryPolicy
    from .client.asynchronous import AsyncJevClient
    from .client.blocking import JevClient
    from .client.cache import Cache
    from .client.events import Event
    from .client.planning import plan_many
    from .client.settings import ClientOptions
    from .client.streams import AsyncStream, Stream
    from .images import Image
    from .limits import Limits
    from .questions import Box, Choice, Noul, NoulCriteria, Question, QuestionSet, Score
    from .split.diff import Diff
    from .split.hunks import DiffFile, DiffLine, Hunk
    from .split.planner import plan
    from .split.protocol import Skipped, Splittable
    from .split.records import Records
    from .split.results import FileResult, PartResult, Plan, PlannedRequest, SplitResult, Unjudged
    from .split.text import Text
    from .tokens.request import TokenCount, count_tokens
    from .tokens.text import count_text
else:
    # Loaded on first use, so that a plain `ask`, or `jev --help`, pays only for what it needs.
    _LAZY = {
        ".answers": [
            "Answer",
            "BoxAnswer",
            "BoxCoordinates",
            "ChoiceAnswer",
            "Model",
            "NoulAnswer",
            "Repeated",
            "Response",
            "ScoreAnswer",
            "Usage",
        ],
        ".client.admission.pacing": ["RateLimit"],
        ".client.admission.retry": ["RetryPolicy"],
        ".client.asynchronous": ["AsyncJevClient"],
        ".client.blocking": ["JevClient"],
        ".client.cache": ["Cache"],
        ".client.events": ["Event"],
        ".client.planning": ["plan_many"],
        ".client.settings": ["ClientOptions"],
        ".client.streams": ["AsyncStream", "Stream"],
        ".images": ["Image"],
        ".limits": ["Limits"],
        ".questions": ["Box", "Choice", "Noul", "NoulCriteria", "Question", "QuestionSet", "Score"],
        ".split.diff": ["Diff"],
        ".split.hunks": ["DiffFile", "DiffLine", "Hunk"],
        ".split.planner": ["plan"],
        ".split.protocol": ["Skipped", "Splittable"],
        ".split.records": ["Records"],
        ".split.results": ["FileResult", "PartResult", "Plan", "PlannedRequest", "SplitResult", "Unjudged"],
        ".split.text": ["Text"],
        ".tokens.request": ["TokenCount", "count_tokens"],
        ".tokens.text": ["count_text"],
    }

    def __getattr__(name):
        for module, names in _LAZY.items():
            if name in names:
                globals()[name] = value = getattr(importlib.import_module(module, __name__), name)
                return value
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return __all__


__all__ = [
    "Answer",
    "AsyncJevClient",
    "AsyncStream",
    "AuthenticationError",
    "BatchError",
    "Box",
    "BoxAnswer",
    "BoxCoordinates",
    "BudgetError",
    "Cache",
    "CacheError",
    "Choice",
    "ChoiceAnswer",
    "ClientOptions",
    "ConfigurationError",
    "CreditError",
    "DeadlineError",
    "Diff",
    "DiffError",
    "DiffFile",
    "DiffLine",
    "EndpointError",
    "Event",
    "FileResult",
    "FirewallError",
    "Hunk",
    "Image",
    "IncompleteError",
    "InvalidRequestError",
    "InvalidResponseError",
    "JevClient",
    "JevError",
    "Limits",
    "Model",
    "NetworkError",
    "NotJudgedError",
    "Noul",
    "NoulAnswer",
    "NoulCriteria",
    "OverloadedError",
    "PartResult",
    "PermissionDeniedError",
    "Plan",
    "PlannedRequest",
    "Question",
    "QuestionSet",
    "RateLimit",
    "RateLimitError",
    "Records",
    "RefusalError",
    "RegionError",
    "Repeated",
    "Response",
    "RetryPolicy",
    "Score",
    "ScoreAnswer",
    "ServerError",
    "Skipped",
    "SplitResult",
    "Splittable",
    "Stream",
    "Text",
    "TokenCount",
    "TooLargeError",
    "Unjudged",
    "Usage",
    "__version__",
    "count_text",
    "count_tokens",
    "plan",
    "plan_many",
]
