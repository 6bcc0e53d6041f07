"""Saving a policy over an earlier one.

Thresholds are made one question at a time, and each may have taken hours of labelling. A policy that had lost
a threshold would still load, but it would stop sending that question's doubtful rows to a person. So a save
replaces only the questions that the new policy has, and keeps the rest. If they cannot be kept, it refuses.
"""

import os
from dataclasses import replace

from ..support.files import FileName, read_bytes
from ..support.wording import listed
from .file import FORMAT, read_policy
from .rules import PolicyContents, PolicyError

_WAY_OUT = "Save to another file, or delete this one first."


def with_kept_rules(new: PolicyContents, path: FileName) -> PolicyContents:
    """The new policy, together with the other questions of the policy at `path`."""
    earlier = _earlier_policy(path)
    if earlier is None or (earlier.mock and not new.mock):
        return new
    if new.mock and not earlier.mock:
        raise PolicyError(f"{path} is from real readings, and this policy is from the mock's. {_WAY_OUT}")
    renewed = {rule.name: rule for rule in new.rules}
    kept_names = [rule.name for rule in earlier.rules if rule.name not in renewed]
    if not kept_names:
        return new
    difference = _difference(earlier, new)
    if difference:
        raise PolicyError(
            f"{path} has thresholds for {listed(kept_names, 10)}, which would be lost, as they are for "
            f"{difference}. {_WAY_OUT}"
        )
    rules = {rule.name: rule for rule in earlier.rules} | renewed
    # A threshold that was moved by hand must not gain a checksum, and with it a promise.
    edited = earlier.edited or new.edited
    # A field may be left out only if every threshold was made with some states that lacked it.
    optional = tuple(name for name in new.optional_fields if name in earlier.optional_fields)
    return replace(new, rules=tuple(rules.values()), edited=edited, optional_fields=optional)


def _earlier_policy(path: FileName) -> PolicyContents | None:
    if not os.path.isfile(path):
        return None
    try:
        return read_policy(path, None)
    except PolicyError as problem:
        if FORMAT.encode() not in read_bytes(path, PolicyError):
            return None  # It never was a policy, so it holds no threshold.
        raise PolicyError(f"{problem} Its thresholds cannot be kept as it is. {_WAY_OUT}") from None


def _difference(earlier: PolicyContents, new: PolicyContents) -> str | None:
    """How the earlier policy's readings differ from the new one's, worded for a message. None if alike."""
    if earlier.model != new.model:
        return f"{earlier.model}, and not {new.model}"
    if earlier.state_fields != new.state_fields:
        return "a state with other fields"
    if earlier.repeats != new.repeats:
        return "another number of repeats"
    return None
