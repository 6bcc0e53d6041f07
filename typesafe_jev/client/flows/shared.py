"""What all of a client's calls have in common."""

from ...errors import (
    ConfigurationError,
)
from ...wire.request import Questions, Sheet
from ..admission.ledger import Ledger
from ..admission.pacing import Pacer
from ..settings import Settings


class Shared:
    """One for each client, on whichever thread or event loop its calls run."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.pacer = Pacer(settings.rate_limit)
        self.ledger = Ledger(settings.budget)
        self.closed = False
        self._last_sheet: Sheet | None = None

    def sheet(self, questions: Questions) -> Sheet:
        """Callers mostly ask the same questions again, so the last encoding is kept."""
        sheet = self._last_sheet
        if sheet is None or not sheet.is_of(questions):
            sheet = self._last_sheet = Sheet(questions)
        return sheet

    def require_open(self) -> None:
        if self.closed:
            raise ConfigurationError("This client is closed. Make a new one.")
