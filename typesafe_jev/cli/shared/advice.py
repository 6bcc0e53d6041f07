"""The SDK's errors advise a Python caller. This gives the same advice to a user of the command."""

_FOR_THE_COMMAND = {
    "Check api_key or ": "Check ",
    "Check api_key.": "Check TYPESAFE_API_KEY.",
    "Pass api_key or headers.": "Set TYPESAFE_API_KEY.",
    "Pass model.": "Give --model.",
    "or pass base_url.": "or give --endpoint.",
    "Set verify.": "Name its certificate authority's file in SSL_CERT_FILE.",
    "Raise budget to go on.": "Raise --budget to go on.",
    "so nothing more is sent.": "so nothing more is sent (--give-up-after).",
    "Allow a longer timeout, or set rate_limit.": "Run again later, or add a --fallback.",
    "Raise timeout to wait longer.": "Run again later, or add a --fallback.",
    "Raise attempt_timeout in retry.": "Run again later, or add a --fallback.",
    "Use ask_split, or split=True in a batch.": "Send less of it. For a table, give --split.",
    "Use ask_split.": "Send less of it.",
    "set limits on the client.": "name it with --provider.",
    ", or name the fallback's own, as in Host(provider=..., model=...).": ", with --model.",
}


def with_flags(message: str) -> str:
    """An SDK error's message, with flags and variables in place of Python's keywords."""
    for python, command in _FOR_THE_COMMAND.items():
        message = message.replace(python, command)
    return message
