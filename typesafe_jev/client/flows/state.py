"""What all of a client's calls have in common."""

from ...errors import (
    ConfigurationError,
)
from ...wire.request import EncodedQuestions, Questions
from ..admission.ledger import Ledger
from ..admission.pacing import Pacer
from ..settings import Settings


class ClientState:
    """One for each client, on whichever thread or event loop its calls run."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.pacer = Pacer(settings.rate_limit)
        self.ledger = Ledger(settings.budget)
        self.closed = False
        self._last_questions: EncodedQuestions | None = None

    def encoded_questions(self, questions: Questions) -> EncodedQuestions:
        """Callers mostly ask the same questions again, so the last encoding is kept."""
        encoded_questions = self._last_questions
        if encoded_questions is None or not encoded_questions.is_of(questions):
            encoded_questions = self._last_questions = EncodedQuestions(questions)
        return encoded_questions

    def require_open(self) -> None:
        if self.closed:
            raise ConfigurationError("This client is closed. Make a new one.")
