"""Jev always answers, even about a text that says nothing. A second Noul in the same request catches that."""

from typesafe_jev import JevClient, Noul, QuestionSet, Score


class Feedback(QuestionSet):
    answerable = Noul("Does the text give an opinion about a meal?")
    liking = Score("How much did the writer like the meal?", ["Disliked it", "Mixed feelings", "Liked it"])


def rate(answers: Feedback) -> str:
    if answers.answerable.noul <= 0.5:
        return "Cannot tell"
    return str(answers.liking.label)


def main() -> None:
    texts = ["The soup was the best I have had all year.", "yes"]
    with JevClient() as jev:
        responses = jev.ask_many(texts, Feedback)
    for text, response in zip(texts, responses, strict=True):
        confidence = response.answers.liking.confidence
        print(f"{text!r}: {rate(response.answers)} (the score's confidence was {confidence:.2f})")


if __name__ == "__main__":
    main()
