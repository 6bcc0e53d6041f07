"""Turn proposed questions into features, and keep only those that lower cross-validated error."""

from itertools import product

from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_score

from typesafe_jev import JevClient, Noul

# The reviews are made up from these sentences. The numbers are the stars that each sentence adds.
FOOD = {"The food was superb.": 2, "The food was bland.": 0}
WAIT = {"We waited an hour.": 0, "We were served at once.": 1}
ASIDE = ["It rained.", "We came by bus.", "It was a Tuesday.", "My aunt came too.", "We sat outside."]

# In real use, another model would propose the questions of each round.
ROUNDS = [
    ["Does the review mention the weather?", "Does the review praise the food?"],
    ["Does the review complain about waiting?", "Does the review mention a relative?"],
]
LEAST_GAIN = 0.02  # A feature is kept only if it lowers the error by more than this many stars.


def stars_by_review() -> dict[str, int]:
    reviews = {}
    for food, wait, aside in product(FOOD, WAIT, ASIDE):
        reviews[f"{food} {wait} {aside}"] = 2 + FOOD[food] + WAIT[wait]
    return reviews


def prediction_error(features: list[list[float]], stars: list[int]) -> float:
    """How many stars a model of these features is off by, on average. A feature has a value per review."""
    if features:
        model = LinearRegression()
        rows = list(zip(*features, strict=True))
    else:
        model = DummyRegressor()  # It always predicts the mean, but it still needs a row for each review.
        rows = [(0.0,)] * len(stars)
    folds = KFold(5, shuffle=True, random_state=0)
    scores = cross_val_score(model, rows, stars, cv=folds, scoring="neg_mean_absolute_error")
    return -float(scores.mean())


def main() -> None:
    reviews = stars_by_review()
    stars = list(reviews.values())
    kept_features: list[list[float]] = []
    best_error = prediction_error(kept_features, stars)
    print(f"With no features the error is {best_error:.2f} stars.")

    with JevClient() as jev:
        for proposals in ROUNDS:
            questions = {wording: Noul(wording) for wording in proposals}
            responses = jev.ask_many(list(reviews), questions)
            for wording in proposals:
                feature = [response.answers[wording].noul for response in responses]
                error = prediction_error([*kept_features, feature], stars)
                if error < best_error - LEAST_GAIN:
                    print(f"keep {error:.2f} {wording}")
                    kept_features.append(feature)
                    best_error = error
                else:
                    print(f"drop {error:.2f} {wording}")


if __name__ == "__main__":
    main()
