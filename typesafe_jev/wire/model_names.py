"""What a model's name says about the model.

Each host spells Jev's versions in its own way. The functions here read the name alone. Where only a host's
catalogue can tell, `providers.service_name_of` looks the name up.

| Name                       | `version_named_in` | `is_alias_of_jev` | `may_change_model` |
|----------------------------|--------------------|-------------------|--------------------|
| jev-1.14.0                 | jev-1.14.0         | no                | no                 |
| typesafe/jev-1.14-20261014 | jev-1.14.0         | no                | no                 |
| typesafe/jev-1.14          | jev-1.14.0         | no                | yes                |
| jev-latest                 | None               | yes               | yes                |
| clef                       | None               | no                | yes                |
"""

import re

SERVICE_VERSION = re.compile(r"jev-(\d+)\.(\d+)\.(\d+)")
"""A version of Jev as the service itself names it."""
RELEASE_DATE = re.compile(r"-\d{8}$")

_VERSION_IN_ID = re.compile(r"jev-(\d+)[.-](\d+)(?:[.-](\d{1,3})\b)?")
_WHOLE_VERSION = re.compile(r"\d+[.-]\d+[.-]\d+$")


def version_named_in(model: str) -> str | None:
    """The version of Jev in any host's id, as the service names it. None for an alias or another model."""
    version = _VERSION_IN_ID.search(model)
    if version is None:
        return None
    major, minor, patch = version.groups(default="0")
    return f"jev-{major}.{minor}.{patch}"


def is_alias_of_jev(model: str) -> bool:
    """True for a name that is known to stand for whichever version of Jev is current."""
    return "jev" in model and model.endswith(("latest", "preview"))


def may_change_model(model: str) -> bool:
    """True unless the name ends in a whole version or a date. Any other may mean another model tomorrow."""
    return not (_WHOLE_VERSION.search(model) or RELEASE_DATE.search(model))
