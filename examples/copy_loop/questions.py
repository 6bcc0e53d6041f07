"""What Jev is asked about a draft, and about its sentences."""

from typesafe_jev import Choice, Noul, QuestionSet, Score


class Grades(QuestionSet):
    sounds_human = Score(
        "How much does the draft read like one person's own writing?",
        [
            "It reads as assembled from templates.",
            "Stock phrasing outweighs the writer's own.",
            "Stock phrasing and the writer's own are evenly mixed.",
            "It reads as a person's, with a stock phrase or two.",
            "It reads throughout as a person who knows the subject.",
        ],
    )
    on_brief = Score(
        "How well does the draft do what the brief asks?",
        [
            "It is about something else.",
            "It touches the subject and misses the purpose.",
            "It covers about half of what is asked.",
            "It covers what is asked, with a small gap or detour.",
            "It covers everything that is asked, for this audience.",
        ],
    )
    specific = Score(
        "How concrete is the draft?",
        [
            "It has no fact that a reader could check.",
            "It has one fact among general statements.",
            "Facts and general statements are evenly mixed.",
            "Most statements give a name, number or example.",
            "Every claim comes with a name, number or example.",
        ],
    )
    cliches = Noul("Does the draft use a worn-out phrase?")
    announcing = Noul("Does the draft say that a point is coming before it makes the point?")
    reframes = Noul("Does the draft deny one description of a thing in order to offer a grander one?")
    rhythm = Noul("Do the draft's sentences repeat one length and shape?")
    filler = Noul("Does the draft have a sentence that could be deleted with no loss of meaning?")
    generic = Noul("Could the draft describe a competitor if the name were swapped?")
    overclaiming = Noul("Does the draft promise more than the brief supports?")
    call_to_action = Noul("Does the draft tell the reader what to do next?")
    next_step = Choice(
        "What would an editor do with the draft?",
        {"ship": "Publish it as it is.", "revise": "Fix some sentences.", "rewrite": "Start again."},
    )


SENTENCE_QUESTIONS = {
    "cliches": Noul("Does the sentence use a worn-out phrase?"),
    "overclaiming": Noul("Does the sentence promise more than the brief supports?"),
    "announcing": Noul("Does the sentence only say that a point is coming?"),
    "reframes": Noul("Does the sentence, with the one before, deny one description to offer a grander one?"),
    "filler": Noul("Could the sentence be deleted with no loss of meaning?"),
}
