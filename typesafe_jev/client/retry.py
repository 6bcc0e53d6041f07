"""Where stored pickles look for `RetryPolicy`."""

from .admission.retry import RetryPolicy

__all__ = ["RetryPolicy"]
