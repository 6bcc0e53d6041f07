"""Telling which waivers are new, for the gates whose input is not itself a diff."""

from collections import defaultdict
from pathlib import Path

from ...split.diff import Diff


def change_since(base: str | None, root: Path) -> Diff | None:
    """What the branch has committed since it left `base`, if one is named."""
    return None if base is None else Diff.from_git(root, base=base, context=0)


def added_lines(change: Diff | None) -> defaultdict[str, set[int]]:
    """Their numbers, by path."""
    added = defaultdict(set)
    for line in change.lines if change else ():
        if line.kind == "added" and line.new_number:
            added[line.path].add(line.new_number)
    return added
