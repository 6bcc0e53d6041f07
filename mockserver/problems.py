"""Problems that fail a test or a run even though its own assertions passed.

There are two kinds. A *miss* is a request that the mock could not answer. The client got an error, but the
code under test may have swallowed it.

A *mistaken rule* is a rule that never applied, while the question that it was meant for got a seeded reading.
Whatever the test asserted about that question then held only by luck.

An unused rule is not always mistaken, since a scenario or a fixture may hold rules for many tests. So a rule
counts as meant for a question only in these cases:

- It would match the question but for a typo, as `question="urgnet"` would match "urgent".
- It is an answer rule in the test's own body, and it names the question.
- It is an answer rule in the test's own body, and none of the test's answer rules was used.
"""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from .errors import MockError
from .log import LoggedRequest, RequestLog, body_size_of, question_ids_of, seeded_ids_of
from .rules.conditions import (
    CONDITION_TESTS,
    NEAR_MATCH_TESTS,
    Asked,
    StateView,
    asked_from_wire,
    runs_a_function,
)
from .rules.rule import ScriptedRule
from .service.messages import shortened

KEPT_PROBLEMS = 100
# The search for mistaken rules goes from the latest request back. It stops once this many bytes of requests
# have been compared with a rule. That keeps the end of a large run with a large scenario to a few seconds.
_MAX_COMPARED_BYTES = 32 * 2**20
# A rule that fails one of these conditions is plainly about another kind of question, or another call.
_DELIBERATE_CONDITIONS = ("type", "model", "provider")


class ProblemReport(NamedTuple):
    all: list[str]
    unread: list[str]
    """The same problems, without the misses that the test has read and is taken to expect."""


class Problems:
    """The problems of one mock. The pytest plugin and the command both collect them from here."""

    def __init__(self) -> None:
        self.announce: Callable[[str], None] = lambda _: None
        """This is called with each problem when it is found. `jev-mock serve` uses it to print them."""
        self.is_in_test_body = False
        """The pytest plugin sets this while a test's own function runs, but not while its fixtures do."""
        self._misses: deque[str] = deque(maxlen=KEPT_PROBLEMS)
        self._unread_misses: deque[str] = deque(maxlen=KEPT_PROBLEMS)
        self._mistaken_rules: deque[str] = deque(maxlen=KEPT_PROBLEMS)
        self._watched: dict[ScriptedRule, int] = {}
        """Each rule that may yet be found mistaken, with the number of requests that arrived before it."""
        self._from_test_body: set[ScriptedRule] = set()

    def note_miss(self, message: str) -> None:
        self._misses.append(message)
        self._unread_misses.append(message)
        self.announce(message)

    def note_misses_were_read(self) -> None:
        self._unread_misses.clear()

    def watch(self, rule: ScriptedRule, requests_so_far: int) -> None:
        self._watched[rule] = requests_so_far

    def note_written(self, rule: ScriptedRule) -> None:
        """Note a rule that was written in Python, as opposed to loaded from a scenario."""
        if self.is_in_test_body:
            self._from_test_body.add(rule)

    def excuse(self, rules: Collection[ScriptedRule]) -> None:
        """Stop watching these rules, because the user has been shown that they are unused."""
        for rule in rules:
            self._watched.pop(rule, None)

    def find_mistaken_rules(self, rules: Sequence[ScriptedRule], log: RequestLog) -> None:
        """Compare each unused rule with the questions that got seeded readings, and note the mistakes."""
        suspects = [rule for rule in rules if not rule.hits and rule in self._watched]
        if not suspects or not any(map(seeded_ids_of, log.entries)):
            return
        asked_ids: set[str] = set()
        for request in log.entries:
            if request.status == 200:
                asked_ids.update(question_ids_of(request))
        no_rule_answered = not any(rule.hits for rule in rules if rule.values)

        compared_bytes = 0
        for age, request in enumerate(reversed(log.entries), 1):
            if not seeded_ids_of(request):
                continue
            earlier_requests = log.count - age
            questions = list(_seeded_questions(request))
            request_bytes = body_size_of(request)
            for rule in suspects:
                # A rule that was added after this request could not have answered it.
                if rule not in self._watched or self._watched[rule] > earlier_requests:
                    continue
                compared_bytes += request_bytes
                if compared_bytes > _MAX_COMPARED_BYTES:
                    return
                for asked in questions:
                    if self._was_meant_for(rule, asked, asked_ids, no_rule_answered):
                        self._note_mistaken_rule(rule, asked)
                        break

    def _was_meant_for(
        self, rule: ScriptedRule, asked: Asked, asked_ids: set[str], no_rule_answered: bool
    ) -> bool:
        conditions = rule.conditions
        wanted_id = conditions.get("question")
        if isinstance(wanted_id, str) and wanted_id != asked.id and wanted_id in asked_ids:
            return False  # The rule correctly names another question that was asked.
        unmet = [name for name, wanted in conditions.items() if not _is_met(name, wanted, asked)]
        if not unmet:
            return False  # The rule matches, so it must be a fault whose turn never came.
        if all(_is_nearly_met(name, conditions[name], asked) for name in unmet):
            return True
        if rule not in self._from_test_body or not rule.values:
            return False
        if any(name in _DELIBERATE_CONDITIONS for name in unmet):
            return False
        names_the_question = wanted_id is not None and "question" not in unmet
        return names_the_question or no_rule_answered

    def _note_mistaken_rule(self, rule: ScriptedRule, asked: Asked) -> None:
        problem = (
            f"The rule {rule} never matched, while question {shortened(asked.id, 60)!r} got a seeded "
            "reading, which means nothing. Correct the rule, or add one that answers that question."
        )
        self._mistaken_rules.append(problem)
        self.announce(problem)
        self.excuse([rule])  # Each rule is reported only once.

    def note_log_was_emptied(self, remaining_rules: Iterable[ScriptedRule]) -> None:
        """The count of requests starts again from 0, so every remaining rule is older than any request."""
        self._watched = {rule: 0 for rule in remaining_rules if rule in self._watched}
        self._from_test_body &= self._watched.keys()

    def take(self) -> ProblemReport:
        """The problems that have been found since the last call."""
        mistaken_rules = drain(self._mistaken_rules)
        return ProblemReport(
            all=drain(self._misses) + mistaken_rules,
            unread=drain(self._unread_misses) + mistaken_rules,
        )


def drain(queue: deque[str]) -> list[str]:
    """Empty a queue, and return its texts without repeats."""
    # Copying the queue and then clearing it would lose a text that another thread added in between.
    texts = [queue.popleft() for _ in range(len(queue))]
    return list(dict.fromkeys(texts))


def _seeded_questions(request: LoggedRequest) -> Iterator[Asked]:
    view = StateView(request.state)
    seeded_ids = seeded_ids_of(request)
    for question_id in question_ids_of(request):
        if question_id in seeded_ids:
            fields = request.questions[question_id]
            yield asked_from_wire(question_id, fields, request.model, view, request.provider)


def _is_met(name: str, wanted: object, asked: Asked) -> bool:
    # A user's function may count its calls or wait for another thread, so it is not run again here.
    if runs_a_function(wanted):
        return False
    try:
        return bool(CONDITION_TESTS[name](wanted, asked))
    except MockError:  # A regex ran out of time.
        return False


def _is_nearly_met(name: str, wanted: object, asked: Asked) -> bool:
    if name not in NEAR_MATCH_TESTS or runs_a_function(wanted):
        return False
    return NEAR_MATCH_TESTS[name](wanted, asked)
