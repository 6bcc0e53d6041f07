"""Reading a server's list of models."""

from typing import Any

from ..answers import Model
from ..errors import InvalidResponseError


def read_models(document: dict[str, Any]) -> list[Model]:
    """The service lists `models` by name; OpenRouter and local servers list `data` by id."""
    entries = document.get("models", document.get("data"))
    if not isinstance(entries, list):
        raise InvalidResponseError("The reply holds no list of models. Check the base URL.")
    models = []
    for entry in entries:
        name = _text_field(entry, "id") or _text_field(entry, "name")
        if not name:
            raise InvalidResponseError("The list of models has an entry without a name.")
        description = _text_field(entry, "description")
        release_date = _text_field(entry, "release_date")
        models.append(Model(name=name, description=description, release_date=release_date))
    return models


def _text_field(entry: object, name: str) -> str | None:
    value = entry.get(name) if isinstance(entry, dict) else None
    return value if isinstance(value, str) else None
