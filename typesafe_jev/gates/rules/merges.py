"""During a merge, keeping only the lines that the author of the merge wrote.

Against HEAD, the index of a merge holds all that the other branch wrote. The author of the merge wrote only
the lines that differ from both sides.
"""

from dataclasses import replace
from itertools import islice

from ...split.diff import Diff
from ...split.hunks import DiffFile, DiffLine
from ...split.protocol import Skipped
from ..sources import ChangeSet
from .changes import around_changes, with_hunks


def without_merged_work(source: ChangeSet) -> tuple[ChangeSet, list[Skipped]]:
    """The change with only the author's own lines as changes, and the files that have no such lines."""
    files = list(source.diff.files)
    from_other_branch = []
    for against_branch in source.against_merged:
        differing = {file.path: file for file in against_branch.files}
        untracked = {file.path for file in against_branch.skipped}
        kept = []
        for file in files:
            if file.path in differing:
                own_part = _own_part(file, differing[file.path])
            elif file.path in untracked:
                own_part = file
            else:  # The file is just as the other branch has it.
                own_part = None
            if own_part:
                kept.append(own_part)
            else:
                from_other_branch.append(Skipped(file.path, "from the branch that is being merged"))
        files = kept
    own_diff = replace(source.diff, files=tuple(files))
    return replace(source, diff=own_diff, against_merged=()), from_other_branch


def _own_part(file: DiffFile, against_theirs: DiffFile) -> DiffFile | None:
    """The file with only the changes that also differ from the other branch, or None if there are none."""
    if not file.hunks or file.status in ("deleted", "typechange") or against_theirs.binary:
        return file
    differences = Diff((against_theirs,)).lines
    added = {line.new_number for line in differences if line.kind == "added"}
    removed = {line.text for line in differences if line.kind == "removed"}

    hunks: list[list[DiffLine]] = []
    remaining = iter(Diff((file,)).lines)
    for hunk in file.hunks:
        lines = []
        for line in islice(remaining, hunk.old_count + hunk.added):
            # A line that the other branch added becomes unchanged, and a line that it removed is dropped.
            if line.kind == "added" and line.new_number not in added:
                lines.append(line._replace(kind="context", old_number=hunk.old_start))
            elif line.kind != "removed" or line.text in removed:
                lines.append(line)
        hunks += around_changes(lines)
    return with_hunks(file, hunks) if hunks else None
