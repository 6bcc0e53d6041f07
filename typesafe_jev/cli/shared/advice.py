"""Advice for a user of the command, who has flags and variables where a Python caller has keywords.

An error names each setting that it is about, with the sentence in which it advises a Python caller. The
command puts its own sentence for that setting in that place.
"""

from ...errors import Advice, JevError, Setting

_TRY_LATER = "Run again later, or add a --fallback."
_FOR_THE_COMMAND: dict[Setting, str] = {
    "api_key": "Check {variable}.",
    "attempt_timeout": _TRY_LATER,
    "base_url": "Or give --endpoint.",
    "budget": "Raise --budget to go on.",
    "fallback": "Choose a model that both serve, with --model.",
    "give_up_after": "Raise --give-up-after to wait longer.",
    "headers": "Set TYPESAFE_API_KEY.",
    "limits": "Name it with --provider.",
    "max_concurrency": "Add credit, or run again later.",
    "model": "Give --model.",
    "rate_limit": _TRY_LATER,
    "split": "Send less of it. For a table, give --split.",
    "timeout": _TRY_LATER,
    "verify": "Name its certificate authority's file in SSL_CERT_FILE.",
}


def with_flags(error: JevError) -> str:
    """The error's message, with the command's advice."""
    message = str(error)
    for advice in _advice_in(error):
        worded = _FOR_THE_COMMAND[advice.setting].format(variable=advice.variable or "TYPESAFE_API_KEY")
        message = message.replace(advice.sentence, worded)
    return message


def _advice_in(error: JevError) -> tuple[Advice, ...]:
    """An error such as `BatchError` quotes the message of its cause."""
    if isinstance(error.__cause__, JevError):
        return error._advice + error.__cause__._advice
    return error._advice
