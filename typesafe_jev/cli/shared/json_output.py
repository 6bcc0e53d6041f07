"""Printing a result as JSON."""

import json
from typing import Any

from pydantic import TypeAdapter


def print_json(document: object) -> None:
    print(json.dumps(TypeAdapter[Any](Any).dump_python(document, mode="json"), indent=2))
