"""Readings, and the wire answers that the service's formulas and rounding make of them.

A reading is a list of numbers: a Noul's probability, a Choice's or Score's distribution, or a Box's four
edges and confidence. People store tests against the default ones, so for a given seed they must never
change. They use only SHAKE-256 and arithmetic that is exact on every platform.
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
    """Numbers spread evenly between 0 and 1, both excluded."""
    return [(n + 0.5) / 2**32 for n in struct.unpack(f">{count}I", hashlib.shake_256(key).digest(4 * count))]


def normalised(weights: list[float]) -> list[float]:
    total = math.fsum(weights)
    return [weight / total for weight in weights]


def default_reading(key: bytes, question: dict[str, Any]) -> list[float]:
    if question["type"] == "noul":
        (u,) = draws(key, 1)
        return [0.01 + 0.98 * u * u * (3 - 2 * u)]  # Leans to the ends, as the model does.
    if question["type"] == "box":
        y, height, x, width, confidence = draws(key, 5)
        return [y / 2, y / 2 + 0.05 + height * 0.45, x / 2, x / 2 + 0.05 + width * 0.45, confidence]
    # A heavy tail, so that some answers are clear and some are close, however many outcomes there are.
    return normalised([1 / (u * u) - 1 for u in draws(key, len(question["criteria"]))])


def drifted(reading: list[float], question: dict[str, Any], key: bytes, drift: float) -> list[float]:
    """Add noise whose standard deviation is `drift` at 0.5 and falls to nothing at 0 and 1."""
    noise = draws(key, 12 * len(reading))  # Twelve even draws add up to nearly a standard normal one.
    moved = [
        min(1.0, max(0.0, p + drift * 4 * p * (1 - p) * (math.fsum(noise[12 * i : 12 * i + 12]) - 6)))
        for i, p in enumerate(reading)
    ]
    if question["type"] in ("noul", "box"):  # Their numbers need not sum to 1.
        return moved
    return normalised(moved) if any(moved) else reading


def _hundredths(distribution: list[float]) -> list[float]:
    """Two decimals that sum to 1.00 or 0.99, and always to 1.00 for two outcomes, as the service's do."""
    exact = [p * 100 for p in distribution]
    shown = [math.floor(p + 1e-9) for p in exact]
    total = 100 if len(exact) <= 2 or sum(map(round, exact)) >= 100 else 99
    shortfalls = list(map(operator.sub, shown, exact))
    for index in sorted(range(len(exact)), key=shortfalls.__getitem__)[: max(0, total - sum(shown))]:
        shown[index] += 1
    return [hundredths / 100 for hundredths in shown]


def wire_answer(question: dict[str, Any], reading: list[float], *, decimals: int = 2) -> dict[str, Any]:
    """The answer's JSON. The service gives two decimals. Other models give more, each rounded separately."""
    kind, criteria = question["type"], question.get("criteria", ())
    if kind == "noul":
        return {"type": kind, "noul": round(reading[0], decimals)}
    if kind == "box":
        *edges, confidence = (round(value, 2) for value in reading)
        box = dict(zip(EDGES, (*sorted(edges[:2]), *sorted(edges[2:])), strict=True))
        return {"type": kind, "box": box, "confidence": confidence}
    shown = _hundredths(reading) if decimals == 2 else [round(p, decimals) for p in reading]
    if kind == "choice":
        return {
            "type": kind,
            "choice": list(criteria)[reading.index(max(reading))],
            "confidence": round(choice_confidence(reading), decimals),
            "probabilities": dict(zip(criteria, shown, strict=True)),
        }
    return {
        "type": kind,
        "score": round(math.fsum(level * p for level, p in enumerate(reading)), decimals),
        "confidence": round(score_confidence(reading), decimals),
        "legend": {str(level): text for level, text in enumerate(criteria)},
        "probabilities": {str(level): p for level, p in enumerate(shown)},
    }
