"""Turn proposed questions into features, and keep only those that lower cross-validated error."""

from itertools import product

from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_score

from typesafe_jev import JevClient, Noul

# Made-up reviews with their stars. In real use another model proposes each round's questions.
FOOD = {"The food was superb.": 2, "The food was bland.": 0}
WAIT = {"We waited an hour.": 0, "We were served at once.": 1}
ASIDE = ["It rained.", "We came by bus.", "It was a Tuesday.", "My aunt came too.", "We sat outside."]
REVIEWS = {
    f"{food} {wait} {aside}": 2 + FOOD[food] + WAIT[wait] for food, wait, aside in product(FOOD, WAIT, ASIDE)
}
ROUNDS = [
    ["Does the review mention the weather?", "Does the review praise the food?"],
    ["Does the review complain about waiting?", "Does the review mention a relative?"],
]
LEAST_GAIN = 0.02


def error(columns: list[list[float]]) -> float:
    model = LinearRegression() if columns else DummyRegressor()
    rows = list(zip(*columns, strict=True)) or [(0.0,)] * len(REVIEWS)
    folds = KFold(5, shuffle=True, random_state=0)
    return -float(
        cross_val_score(
            model, rows, list(REVIEWS.values()), cv=folds, scoring="neg_mean_absolute_error"
        ).mean()
    )


def main() -> None:
    kept: list[list[float]] = []
    best = error(kept)
    print(f"With no features the error is {best:.2f} stars.")
    with JevClient() as jev:
        for proposals in ROUNDS:
            responses = jev.ask_many(list(REVIEWS), {text: Noul(text) for text in proposals})
            for text in proposals:
                column = [response.answers[text].noul for response in responses]
                trial = error([*kept, column])
                helps = trial < best - LEAST_GAIN
                print(f"{'keep' if helps else 'drop'} {trial:.2f} {text}")
                if helps:
                    kept, best = [*kept, column], trial


if __name__ == "__main__":
    main()
