"""Recognising the official SDK's classes, which a program that is moving to this SDK may still import."""

from collections.abc import Collection

QUESTION_CLASSES = ("Noul", "Choice", "Score", "Box")


def official_class_problem(value: object, class_names: Collection[str]) -> str | None:
    """If `value` is an instance of one of these classes of the official SDK, say what to do about it.

    The text follows the name of the value, as in "retry is the official SDK's RetryPolicy. Import ...".
    """
    for base in type(value).__mro__:
        if base.__name__ in class_names and base.__module__.partition(".")[0] == "typesafe_sdk":
            name = base.__name__
            return f"is the official SDK's {name}. Import {name} from typesafe_jev instead of typesafe_sdk."
    return None
