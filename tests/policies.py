"""Policies with thresholds of a test's own choosing. Like one edited by hand, they have no checksum."""

import json

WORDING = {
    "urgent": 'type = "noul"\ninstructions = "Is it urgent?"\ncriteria = { true = "Money is at stake" }',
    "team": 'type = "choice"\ninstructions = "Whose?"\ncriteria = { billing = "Charges", post = "Mail" }',
    "mood": 'type = "score"\ninstructions = "How upset?"\ncriteria = ["calm", "cross", "furious"]',
}


def policy_text(*, mock=True, state=("text",), repeats=1, confidence=0.95, **questions):
    """Each question has a pair of threshold and target by metric. It may have `positive` and `second`."""
    lines = ['format = "typesafe-jev-policy"', "version = 1", 'model = "jev-1.14.0"']
    lines += [f"mock = {json.dumps(mock)}", f"repeats = {repeats}"]
    if state:
        lines.append(f"state = {json.dumps(state)}")
    for name, rule in questions.items():
        lines += [f"[questions.{name}]", WORDING[name]]
        if "accuracy" not in rule:
            lines.append(f"positive = {json.dumps(rule.get('positive', True))}")
        for metric in ("precision", "recall", "accuracy"):
            if metric in rule:
                threshold, target = rule[metric]
                lines += [f"[questions.{name}.{metric}]", f"cut = {threshold}", f"target = {target}"]
                lines += [f"confidence = {confidence}", "right = 1", "tried = 1"]
                lines.append(f"with_second_judge = {json.dumps(rule.get('second', False))}")
    return "\n".join(lines) + "\n"
