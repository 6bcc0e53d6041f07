"""What Jev is asked about a unit. Backticks name the state's fields."""

from ...questions import Choice, Noul, NoulCriteria, Score

NO_WEAK_AREA = "none"

CONTRADICTION = Noul(
    "Does `implementation` do something that `spec` rules out?",
    NoulCriteria(
        true="It has another default, error type or wire name than the spec gives, or does the opposite.",
        false="It agrees with the spec. An omission is no contradiction, nor is anything that the spec is "
        "silent on.",
    ),
)
THOROUGHNESS = Score(
    "How thoroughly does `tests` check what `spec` describes?",
    [
        "They check nothing that it describes.",
        "They check the usual case only.",
        "They check the usual case and the main failures.",
        "They check the usual case, the failures and the boundaries, and also cancellation and concurrency "
        "where the spec names them.",
    ],
)
WEAKEST = Choice(
    "Which area that `spec` describes does `tests` leave most clearly unchecked?",
    {
        "validation": "Refusing bad input.",
        "error mapping": "Which error each failure becomes.",
        "retry": "When and how often to try again.",
        "decoding": "Reading what arrives.",
        "encoding": "Writing what is sent.",
        "logging": "What is logged, and what is kept out.",
        NO_WEAK_AREA: "Each of these areas is checked, or is not in the spec.",
    },
)
_COVERED = NoulCriteria(
    true="A test brings the behaviour about, and asserts on a result that would then be different.",
    false="No test reaches the behaviour, or a test runs it and checks nothing that depends on it.",
)


def coverage(behaviour: str) -> Noul:
    question = "Would a test in `tests` fail if this behaviour broke?"
    return Noul({"question": question, "behaviour": behaviour}, _COVERED)
