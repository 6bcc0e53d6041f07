"""Readings, and the answers that the service's formulas and rounding make of them.

A *reading* is the mock's own form of an answer, and is a list of numbers. For a Noul it is one probability.
For a Choice or a Score it is the probability of each outcome. For a Box it is four edges and a confidence.

A question that no rule answers gets a default reading, which is made up from a key. Users' tests depend on
these, so for a given seed they must never change. That is why they use SHAKE-256 and not Python's `random`,
and only arithmetic that gives the same result on every platform. Even reordering a sum here can change them.
"""

import hashlib
import math
import operator
import struct
from typing import Any

from typesafe_jev.answers import choice_confidence, score_confidence

from .messages import compact

EDGES = ("top", "bottom", "left", "right")


def fingerprint(*values: object) -> bytes:
    return hashlib.sha256(compact(values).encode()).digest()


def draws(key: bytes, count: int) -> list[float]:
    """Pseudo-random numbers that depend only on the key. They are uniform between 0 and 1, both excluded."""
    integers = struct.unpack(f">{count}I", hashlib.shake_256(key).digest(4 * count))
    return [(integer + 0.5) / 2**32 for integer in integers]


def normalised(weights: list[float]) -> list[float]:
    total = math.fsum(weights)
    return [weight / total for weight in weights]


def default_reading(key: bytes, question: dict[str, Any]) -> list[float]:
    if question["type"] == "noul":
        (draw,) = draws(key, 1)
        # This curve, called smoothstep, moves readings towards 0 and 1, where the real model's mostly lie.
        return [0.01 + 0.98 * draw * draw * (3 - 2 * draw)]
    if question["type"] == "box":
        # The box starts in the upper left quarter, and each side is from 0.05 to 0.5 long. So it always fits.
        top_draw, height_draw, left_draw, width_draw, confidence = draws(key, 5)
        top = top_draw / 2
        left = left_draw / 2
        return [top, top + 0.05 + height_draw * 0.45, left, left + 0.05 + width_draw * 0.45, confidence]
    # These weights are usually small and now and then huge. So some answers are clear and some are close,
    # however many outcomes there are.
    weights = [1 / (draw * draw) - 1 for draw in draws(key, len(question["criteria"]))]
    return normalised(weights)


def drifted(reading: list[float], question: dict[str, Any], key: bytes, drift: float) -> list[float]:
    """Add noise to a reading. Its standard deviation is `drift` at 0.5, and falls to nothing at 0 and 1."""
    uniform_draws = draws(key, 12 * len(reading))
    moved = []
    for index, value in enumerate(reading):
        # The sum of twelve uniform draws, less 6, is very nearly a draw from the standard normal.
        noise = math.fsum(uniform_draws[12 * index : 12 * index + 12]) - 6
        deviation = drift * 4 * value * (1 - value)
        moved.append(min(1.0, max(0.0, value + deviation * noise)))
    if question["type"] in ("noul", "box"):  # Their numbers need not sum to 1.
        return moved
    return normalised(moved) if any(moved) else reading


def _round_distribution(distribution: list[float]) -> list[float]:
    """Round to two decimals as the service does. The sum is 1.00 or 0.99, and for two outcomes always 1.00.

    Each number is rounded down. The hundredths that are then missing go to the numbers that lost the most.
    """
    exact = [probability * 100 for probability in distribution]
    rounded = [math.floor(hundredths + 1e-9) for hundredths in exact]  # As a float, 0.29 * 100 is under 29.
    total = 100 if len(exact) <= 2 or sum(map(round, exact)) >= 100 else 99
    missing = max(0, total - sum(rounded))
    changes = list(map(operator.sub, rounded, exact))
    greatest_loss_first = sorted(range(len(exact)), key=changes.__getitem__)
    for index in greatest_loss_first[:missing]:
        rounded[index] += 1
    return [hundredths / 100 for hundredths in rounded]


def wire_answer(question: dict[str, Any], reading: list[float], *, decimals: int = 2) -> dict[str, Any]:
    """The JSON of an answer.

    The service gives two decimals. Other models give more, and round each probability by itself.
    """
    question_type = question["type"]
    if question_type == "noul":
        return {"type": question_type, "noul": round(reading[0], decimals)}
    if question_type == "box":
        *edges, confidence = (round(value, 2) for value in reading)
        # Drift or a rule may have put two opposite edges in the wrong order.
        top, bottom = sorted(edges[:2])
        left, right = sorted(edges[2:])
        box = {"top": top, "bottom": bottom, "left": left, "right": right}
        return {"type": question_type, "box": box, "confidence": confidence}

    criteria = question.get("criteria", ())
    if decimals == 2:
        probabilities = _round_distribution(reading)
    else:
        probabilities = [round(probability, decimals) for probability in reading]
    if question_type == "choice":
        return {
            "type": question_type,
            "choice": list(criteria)[reading.index(max(reading))],
            "confidence": round(choice_confidence(reading), decimals),
            "probabilities": dict(zip(criteria, probabilities, strict=True)),
        }
    expected_level = math.fsum(level * probability for level, probability in enumerate(reading))
    return {
        "type": question_type,
        "score": round(expected_level, decimals),
        "confidence": round(score_confidence(reading), decimals),
        "legend": {str(level): text for level, text in enumerate(criteria)},
        "probabilities": {str(level): probability for level, probability in enumerate(probabilities)},
    }
