"""Where stored pickles look for `RateLimit`."""

from .admission.pacing import RateLimit

__all__ = ["RateLimit"]
