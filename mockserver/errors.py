"""The mock's own error."""

from .service.messages import Rejection, mock_error


class MockError(Exception):
    """A mistake in a rule, a setting, a scenario or a recording, or a missing dependency."""

    def _rejection(self) -> Rejection:
        return mock_error(400, str(self))  # A 400, so that no client retries it.
