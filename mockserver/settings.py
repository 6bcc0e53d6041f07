"""A mock's settings. They can come from Python, a scenario file, the control API or the command line."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator
from pydantic_core import PydanticCustomError

from .errors import MockError
from .providers.table import PROVIDERS


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, extra="forbid", allow_inf_nan=False)

    seed: int = 0
    strict: bool = False
    provider: str | None = None
    drift: float = Field(default=0, ge=0, le=0.5)
    model_drift: float = Field(default=0, ge=0, le=0.5)
    token_factor: float = Field(default=1, ge=0.01, le=1000)
    requests_per_second: float | None = Field(default=None, ge=0.001)
    tokens_per_second: float | None = Field(default=None, ge=1)

    @field_validator("provider")
    @classmethod
    def _known_provider(cls, given: str | None) -> str | None:
        name = given and given.strip().lower()
        if name is not None and name not in PROVIDERS:
            raise PydanticCustomError("provider", "it is one of {names}", {"names": ", ".join(PROVIDERS)})
        return name

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """A copy with these changes. It remembers which settings were given, and which are defaults."""
        try:
            return self.model_validate({**self.model_dump(exclude_unset=True), **changes})
        except ValidationError as error:
            first = error.errors()[0]
            problem = first["msg"]
            if first["type"] == "extra_forbidden":
                problem = f"unknown; the settings are {', '.join(type(self).model_fields)}"
            raise MockError(f"key {first['loc'][0]!r}: {problem}.") from None
