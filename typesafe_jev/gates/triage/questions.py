"""What Jev is asked about a finding, and the state that goes with it. Backticks name the state's fields."""

from ...questions import Noul, NoulCriteria, Score
from .inputs import Claim
from .sonar import KnownIssue

SEVERITIES = {
    "style": "It affects only how the code reads.",
    "upkeep": "It makes later changes harder, and users notice nothing.",
    "rare failure": "Something fails in rare conditions, and the failure is plain to see.",
    "visible failure": "Something fails in ordinary use, and the failure is plain to see.",
    "silent wrong result": "Results are silently wrong, data is corrupted, or a security hole is opened.",
}

_JUDGMENT: dict[str, Noul | Score] = {
    "grounding": Noul(
        "Is the code that `claim` describes present in `hunk` or `surrounding_code`?",
        NoulCriteria(
            true="The names, calls and lines that the claim speaks of can be seen there.",
            false="The claim speaks of code that is not shown, or that the hunk removes.",
        ),
    ),
    "claim": Noul(
        "Is `claim` true of the code in `hunk` and `surrounding_code`?",
        NoulCriteria(
            true="Read line by line, the code does what the claim says.",
            false="The claim misreads the code, or overlooks a line that prevents the problem.",
        ),
    ),
    "failure": Noul(
        "Would `failure_scenario` happen with the code in `hunk` and `surrounding_code`?",
        NoulCriteria(
            true="The scenario's input reaches the code, and leads to the outcome that it describes.",
            false="The input cannot occur, is stopped on the way, or leads to another outcome.",
        ),
    ),
    "novelty": Noul(
        "Do the added or removed lines of `hunk` introduce the problem in `claim`?",
        NoulCriteria(
            true="Without those changes the problem would not be there.",
            false="The problem lies in unchanged lines, or the removed lines had it too.",
        ),
    ),
    "worth": Noul(
        "Take `claim` as true. Should the merge of `hunk` wait for a change that answers it?",
        NoulCriteria(
            true="Merging it as it is would harm users or data, or break a firm rule in `conventions`.",
            false="It is a preference or a small improvement, which could follow later or never.",
        ),
    ),
    "severity": Score("Take `claim` as true. How bad is the defect?", list(SEVERITIES.values())),
}
_WITHOUT_SCENARIO = {key: question for key, question in _JUDGMENT.items() if key != "failure"}
_FAILURE_IN_THE_CLAIM = _JUDGMENT | {
    "failure": Noul(
        "Would the code in `hunk` and `surrounding_code` fail in the way that `claim` says?",
        NoulCriteria(
            true="Some input that can reach the code leads to the outcome that the claim describes.",
            false="No such input can occur, or it is stopped on the way, or it leads to another outcome.",
        ),
    )
}

COMPARISON = {
    "same": Noul(
        "Do `claim` and `known_issue` describe the same defect in `hunk`?",
        NoulCriteria(
            true="One fix would answer both.",
            false="Each needs a fix of its own, even if they are on the same line.",
        ),
    )
}


def judgment(claim: Claim) -> dict[str, Noul | Score]:
    """The questions for a finding. The one about failure depends on how much the reviewer wrote."""
    if claim.has_scenario:
        return _JUDGMENT
    return _FAILURE_IN_THE_CLAIM if claim.asserts_failure else _WITHOUT_SCENARIO


def judgment_state(claim: Claim) -> dict[str, object]:
    """The state for `judgment`. It has every field that a question names, even if that field is empty."""
    left_out = {"asserts_failure"} if claim.has_scenario else {"asserts_failure", "failure_scenario"}
    return claim.model_dump(exclude=left_out)


def comparison_state(claim: Claim, issue: KnownIssue) -> dict[str, object]:
    return {"claim": claim.claim, "known_issue": issue.message, "hunk": claim.hunk}
