"""An unofficial typed SDK for Jev. The names here are public; the modules behind them are not."""

import importlib
from typing import TYPE_CHECKING

from .errors import (
    AuthenticationError as AuthenticationError,
    BatchError as BatchError,
    BudgetError as BudgetError,
    CacheError as CacheError,
    ConfigurationError as ConfigurationError,
    CreditError as CreditError,
    DeadlineError as DeadlineError,
    DiffError as DiffError,
    EndpointError as EndpointError,
    FieldsError as FieldsError,
    FirewallError as FirewallError,
    IncompleteError as IncompleteError,
    InvalidRequestError as InvalidRequestError,
    InvalidResponseError as InvalidResponseError,
    JevError as JevError,
    NetworkError as NetworkError,
    NotJudgedError as NotJudgedError,
    OverloadedError as OverloadedError,
    PermissionDeniedError as PermissionDeniedError,
    RateLimitError as RateLimitError,
    RefusalError as RefusalError,
    RegionError as RegionError,
    ServerError as ServerError,
    TooLargeError as TooLargeError,
)
from .version import __version__ as __version__

if TYPE_CHECKING:
    from .answers import (
        Answer as Answer,
        BoxAnswer as BoxAnswer,
        BoxCoordinates as BoxCoordinates,
        ChoiceAnswer as ChoiceAnswer,
        Model as Model,
        NoulAnswer as NoulAnswer,
        Repeated as Repeated,
        Response as Response,
        ScoreAnswer as ScoreAnswer,
        Usage as Usage,
    )
    from .client.admission.pacing import RateLimit as RateLimit
    from .client.admission.retry import RetryPolicy as RetryPolicy
    from .client.asynchronous import AsyncJevClient as AsyncJevClient
    from .client.blocking import JevClient as JevClient
    from .client.cache import Cache as Cache
    from .client.events import CallRecord as CallRecord, Event as Event
    from .client.hosts import Host as Host
    from .client.planning import plan_many as plan_many
    from .client.settings import ClientOptions as ClientOptions
    from .client.streams import AsyncStream as AsyncStream, Stream as Stream
    from .groups.each import Each as Each, EachAnswer as EachAnswer
    from .groups.fields import Fields as Fields, FieldsAnswer as FieldsAnswer
    from .images import Image as Image
    from .limits import Limits as Limits
    from .policy import Decision as Decision, Policy as Policy, PolicyError as PolicyError
    from .questions import (
        Box as Box,
        Choice as Choice,
        Noul as Noul,
        NoulCriteria as NoulCriteria,
        Question as Question,
        QuestionSet as QuestionSet,
        Score as Score,
    )
    from .split.diff import Diff as Diff
    from .split.hunks import DiffFile as DiffFile, DiffLine as DiffLine, Hunk as Hunk
    from .split.planner import plan as plan
    from .split.protocol import Skipped as Skipped, Splittable as Splittable
    from .split.records import Records as Records
    from .split.results import (
        FileResult as FileResult,
        PartResult as PartResult,
        Plan as Plan,
        PlannedRequest as PlannedRequest,
        SplitResult as SplitResult,
        Unjudged as Unjudged,
    )
    from .split.text import Text as Text
    from .tokens.request import TokenCount as TokenCount, count_tokens as count_tokens
    from .tokens.text import count_text as count_text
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
        ".client.events": ["CallRecord", "Event"],
        ".client.hosts": ["Host"],
        ".client.planning": ["plan_many"],
        ".client.settings": ["ClientOptions"],
        ".client.streams": ["AsyncStream", "Stream"],
        ".groups.each": ["Each", "EachAnswer"],
        ".groups.fields": ["Fields", "FieldsAnswer"],
        ".images": ["Image"],
        ".limits": ["Limits"],
        ".policy": ["Decision", "Policy", "PolicyError"],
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
    __all__ = [name for name in globals() if name.endswith("Error")]
    __all__ += [name for names in _LAZY.values() for name in names]
    __all__ += ["__version__"]

    def __getattr__(name):
        from .locks import IMPORT_LOCK

        for module, names in _LAZY.items():
            if name in names:
                with IMPORT_LOCK:
                    globals()[name] = value = getattr(importlib.import_module(module, __name__), name)
                return value
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return __all__
