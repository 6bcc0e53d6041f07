# The public names. Type checkers read this file, and so does `__init__.py`, to load each on first use.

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
from .client.joining import with_answers as with_answers
from .client.planning import plan_many as plan_many
from .client.settings import ClientOptions as ClientOptions
from .client.streams import AsyncStream as AsyncStream, Stream as Stream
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
from .groups.each import Each as Each, EachAnswer as EachAnswer
from .groups.fields import Fields as Fields, FieldsAnswer as FieldsAnswer
from .images import Image as Image
from .limits import Limits as Limits
from .policy import Decision as Decision, Policy as Policy, PolicyError as PolicyError, Shift as Shift
from .questions import (
    Box as Box,
    Choice as Choice,
    Noul as Noul,
    NoulCriteria as NoulCriteria,
    Question as Question,
    QuestionSet as QuestionSet,
    Score as Score,
)
from .questions_file import load_questions as load_questions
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
from .version import __version__ as __version__
