"""Rewording an error's advice for a user of the command.

An error advises a Python caller, who sets things with keyword arguments. A user of the command has flags and
environment variables instead. So each error records the sentences of advice in its message, and which setting
each is about. `with_flags` replaces each of those sentences with the command's own.
"""

from ...errors import Advice, JevError, Setting, advice_of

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
    """The error's advice, and that of its cause, because an error such as `BatchError` quotes its cause."""
    if isinstance(error.__cause__, JevError):
        return advice_of(error) + advice_of(error.__cause__)
    return advice_of(error)
