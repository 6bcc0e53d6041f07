"""What Jev is asked about a finding."""

from typesafe_jev import Noul, QuestionSet, Score

SEVERITIES = {
    "style": "It affects only how the code reads.",
    "upkeep": "It makes later changes harder, and users notice nothing.",
    "degraded": "A feature works, but slowly or awkwardly.",
    "visible failure": "A feature fails, and the failure is plain to see.",
    "silent wrong result": "Results are wrong or data is lost, and nothing says so.",
}


class Judgment(QuestionSet):
    grounding = Noul("Is the code that the claim describes present in the hunk or the surrounding code?")
    claim = Noul("Is the claim true of the code shown?")
    failure = Noul("Would the failure scenario happen with the code shown?")
    novelty = Noul("Do the changed lines of the hunk introduce the problem in the claim?")
    worth = Noul("Would a careful author want to change the code after reading the claim?")
    severity = Score("Take the claim as true. How bad is the defect?", list(SEVERITIES.values()))


class Comparison(QuestionSet):
    same = Noul("Do the claim and the known issue describe the same defect?")
