"""A reply that the user wrote, which a fault rule sends in place of the mock's."""

import re
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator
from pydantic_core import to_json

from ..service.messages import MOCK_HEADER, Outgoing, shortened

_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_HEADER_VALUE = re.compile(r"[ -~]*")
# The first two headers say where the body ends. The last keeps a mock's reply from passing for a real one.
_SET_BY_THE_MOCK = ("content-length", "transfer-encoding", MOCK_HEADER)
_STATUSES_WITHOUT_A_BODY = (204, 304)


class OwnReply(BaseModel):
    """A reply of your own. It is sent as it is, before the route and the key are checked."""

    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, defer_build=True)

    status: int = Field(ge=200, le=599)
    body: Any = Field(default=None, description="Text is sent as it is, and any other value as JSON.")
    headers: dict[str, str | int] | None = None

    @field_validator("headers")
    @classmethod
    def _check_headers(cls, headers: dict[str, str | int] | None) -> dict[str, str | int] | None:
        for name, value in (headers or {}).items():
            # A line break would end the header, and what followed it would be read as another one.
            if not (_HEADER_NAME.fullmatch(name) and _HEADER_VALUE.fullmatch(str(value))):
                raise ValueError(
                    f"{shortened(name)!r} needs a plain name, and one line of ASCII as its value"
                )
            if name.lower() in _SET_BY_THE_MOCK:
                raise ValueError(f"the mock sets {name!r} itself")
        return headers

    @model_validator(mode="after")
    def _check_body(self) -> Self:
        has_body = bool(self.outgoing().body)  # This also refuses a body that cannot be sent.
        if has_body and self.status in _STATUSES_WITHOUT_A_BODY:
            raise ValueError(f"a reply with status {self.status} cannot have a body")
        return self

    def outgoing(self) -> Outgoing:
        content_type = "text/plain; charset=utf-8"
        if self.body is None:
            body = b""
        elif isinstance(self.body, bytes):
            body = self.body
        elif isinstance(self.body, str):
            body = self.body.encode()
        else:
            body = to_json(self.body)
            content_type = "application/json"
        headers = {"content-type": content_type}
        for name, value in (self.headers or {}).items():
            headers[name.lower()] = str(value).strip()
        return Outgoing(self.status, body, headers, from_service=False)
