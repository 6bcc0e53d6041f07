"""The mock's own error."""

from .service.messages import Rejection, named_error


class MockError(Exception):
    """A mistake in a rule, a setting, a scenario or a recording, or a missing dependency."""

    def _rejection(self) -> Rejection:
        # A 400, so that no client retries it, under a name that the service never uses.
        return named_error(400, "mock_error", f"jev-mock: {self}")
