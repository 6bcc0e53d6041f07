"""Refusing an answer about input that the model never saw. Some servers drop it and still reply 200."""

import re
from typing import Any

from ..errors import InvalidRequestError, InvalidResponseError, TooLargeError, advised
from ..images import image_tokens
from .failures import USE_SPLIT
from .providers import Provider
from .request import Payload

# Only Jev reads images from `assets`. Its open clones, such as "openjev", ignore that field.
_JEV = re.compile(r"(?<![a-z])jev(?![a-z])", re.I)
# A host that truncates a state may stop a few tokens early, so this share of its window counts as full.
_FULL_WINDOW = 0.99


def refuse_unseen_images(payload: Payload, provider: Provider) -> None:
    """Before sending, refuse images that this host might silently ignore."""
    if payload.images and not provider.reads_images:
        raise InvalidRequestError(
            f"This model on {provider.name} is not known to read images in the service's format, so the "
            "answer might ignore them. Leave the image out, or use another model or provider."
        )


def require_all_was_read(
    payload: Payload, document: dict[str, Any], model: str, cuts_at: int | None = None
) -> None:
    """Raise if the reply shows that the model did not read all of the state, or did not see the images.

    Args:
        model: The name of the model that answered.
        cuts_at: The window in tokens, if the host truncates a longer state without saying so. The only sign
            is then a bill for about that many tokens.
    """
    usage = document.get("usage")
    usage = usage if isinstance(usage, dict) else {}
    billed = usage.get("input_tokens")
    if cuts_at and isinstance(billed, int | float) and billed >= cuts_at * _FULL_WINDOW:
        error = TooLargeError(
            f"The request filled the model's window of {cuts_at:,} tokens, and this host cuts a longer state "
            "to fit."
        )
        raise advised(error, USE_SPLIT)
    if usage.get("truncated") or usage.get("state_tokens_dropped"):
        raise advised(TooLargeError("The server cut the state short and answered about the rest."), USE_SPLIT)
    if not payload.images:
        return
    expected_tokens = sum(image_tokens(image.width, image.height) for image in payload.images.values())
    # Half of the expected tokens is enough, in case another version of Jev counts images differently.
    is_billed_too_little = isinstance(billed, int) and 0 < billed < expected_tokens / 2
    if is_billed_too_little or not _JEV.search(model):
        raise InvalidResponseError(
            "The reply is from a model other than Jev, or counts too few tokens to hold the images, so they "
            "were probably ignored. Leave them out, or use a host that serves Jev."
        )
