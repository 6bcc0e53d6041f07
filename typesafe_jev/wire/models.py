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
        texts = {k: v for k, v in entry.items() if isinstance(v, str)} if isinstance(entry, dict) else {}
        if not (name := texts.get("id") or texts.get("name")):
            raise InvalidResponseError("The list of models has an entry without a name.")
        models.append(
            Model(name=name, description=texts.get("description"), release_date=texts.get("release_date"))
        )
    return models
