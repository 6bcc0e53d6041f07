"""What fails a test or a run whose own assertions passed. The pytest plugin and the command both ask here.

There are two kinds of problem. A miss is a request that the mock could not answer, whose error the code may
have swallowed. A mistaken rule is one that never applied, while the question that it was meant for got a
seeded reading, so that whatever was asserted about that question held by luck.

An unused rule is no mistake in itself, since a scenario or a fixture holds rules for many tests. It is taken
to be meant for a question if it would match but for a slip in spelling. A rule in a test's own body is there
for that test, so less is needed: it names the question, or the test used none of its answer rules.
"""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from .errors import MockError
from .log import LoggedRequest
from .rules.conditions import NEARLY, TESTS, Asked, StateView, runs_a_function
from .rules.rule import Rule
from .service.messages import shortened

KEPT_PROBLEMS = 100
# The search for mistaken rules goes from the latest request back. It stops once this many bytes of requests
# have been compared with a rule. That keeps the end of a large run with a large scenario to a few seconds.
_MAX_COMPARED_BYTES = 32 * 2**20
_DESCRIBE_THE_CALL = ("type", "model", "provider")


class Found(NamedTuple):
    all: list[str]
    unread: list[str]
    """The same, less the misses that a test read, and so expected."""


class Problems:
    def __init__(self) -> None:
        self.announce: Callable[[str], None] = lambda _: None
        """Is told of each problem when it is found."""
        self.is_in_test_body = False
        self._misses: deque[str] = deque(maxlen=KEPT_PROBLEMS)
        self._unread_misses: deque[str] = deque(maxlen=KEPT_PROBLEMS)
        self._mistaken_rules: deque[str] = deque(maxlen=KEPT_PROBLEMS)
        self._watched: dict[Rule, int] = {}
        """Each rule that may yet be found mistaken, with the number of requests that came before it."""
        self._from_test_body: set[Rule] = set()

    def note_miss(self, message: str) -> None:
        self._misses.append(message)
        self._unread_misses.append(message)
        self.announce(message)

    def note_misses_were_read(self) -> None:
        self._unread_misses.clear()

    def watch(self, rule: Rule, requests_so_far: int) -> None:
        self._watched[rule] = requests_so_far

    def note_written(self, rule: Rule) -> None:
        """Note a rule that was written in Python, and not loaded with others."""
        if self.is_in_test_body:
            self._from_test_body.add(rule)

    def excuse(self, rules: Collection[Rule]) -> None:
        """The test has seen that these rules are unused."""
        for rule in rules:
            self._watched.pop(rule, None)

    def find_mistaken_rules(self, rules: Sequence[Rule], requests: deque[LoggedRequest], count: int) -> None:
        """`requests` are the latest of the `count` that have arrived."""
        suspects = [rule for rule in rules if not rule.hits and rule in self._watched]
        if not suspects or not any(request._seeded for request in requests):
            return
        asked_ids = {name for request in requests if request.status == 200 for name in request._question_ids}
        no_rule_answered = not any(rule.hits for rule in rules if rule._values)
        compared_bytes = 0
        for age, request in enumerate(reversed(requests), 1):
            if not request._seeded:
                continue
            questions = list(_seeded_questions(request))
            for rule in suspects:
                if rule not in self._watched or self._watched[rule] > count - age:
                    continue
                compared_bytes += len(request._sent)
                if compared_bytes > _MAX_COMPARED_BYTES:
                    return
                for asked in questions:
                    if self._was_meant_for(rule, asked, asked_ids, no_rule_answered):
                        problem = _describe(rule, asked)
                        self._mistaken_rules.append(problem)
                        self.announce(problem)
                        self.excuse([rule])  # So that it is reported once.
                        break

    def _was_meant_for(self, rule: Rule, asked: Asked, asked_ids: set[str], no_rule_answered: bool) -> bool:
        conditions = rule._conditions
        named = conditions.get("question")
        if isinstance(named, str) and named != asked.id and named in asked_ids:
            return False  # It is about another question, whose name it spells correctly.
        unmet = [name for name, wanted in conditions.items() if not _is_met(name, wanted, asked)]
        if not unmet:
            return False  # It is a fault whose turn never came.
        if all(_is_nearly_met(name, conditions[name], asked) for name in unmet):
            return True
        if rule not in self._from_test_body or not rule._values:
            return False
        if any(name in _DESCRIBE_THE_CALL for name in unmet):
            return False
        names_the_question = named is not None and "question" not in unmet
        return names_the_question or no_rule_answered

    def note_log_was_emptied(self, remaining_rules: Iterable[Rule]) -> None:
        self._watched = {rule: 0 for rule in remaining_rules if rule in self._watched}
        self._from_test_body &= self._watched.keys()

    def take(self) -> Found:
        """Each problem since the last call."""
        mistaken_rules = drained(self._mistaken_rules)
        return Found(drained(self._misses) + mistaken_rules, drained(self._unread_misses) + mistaken_rules)


def drained(queue: deque[str]) -> list[str]:
    """Empty a queue that other threads may be adding to, and give each of its texts once."""
    return list(dict.fromkeys(queue.popleft() for _ in range(len(queue))))


def _seeded_questions(request: LoggedRequest) -> Iterator[Asked]:
    view = StateView(request.state)
    for name in request._question_ids:
        if name in request._seeded:
            yield Asked._from_wire(name, request.questions[name], request.model, view, request.provider)


def _is_met(name: str, wanted: object, asked: Asked) -> bool:
    # A user's function may count its calls or wait for another thread, so it is not run again here.
    if not runs_a_function(wanted):
        with suppress(MockError):  # A regex that ran out of time.
            return bool(TESTS[name](wanted, asked))
    return False


def _is_nearly_met(name: str, wanted: object, asked: Asked) -> bool:
    return name in NEARLY and not runs_a_function(wanted) and NEARLY[name](wanted, asked)


def _describe(rule: Rule, asked: Asked) -> str:
    return (
        f"The rule {rule} never matched, while question {shortened(asked.id, 60)!r} got a seeded reading, "
        "which means nothing. Correct the rule, or add one that answers that question."
    )
