"""The sample for `jev slopcheck`, and the JSON that it gives."""

from tests.support import ROOT

SAMPLE = ROOT / "examples" / "slopcheck"


def test_the_first_releases_json_keys_and_question_ids_remain(example, jev_mock):
    jev_mock.load(SAMPLE / "scenario.toml")
    done = example("slopcheck", SAMPLE / "sample.diff", "--json", "--config", SAMPLE / "thresholds.toml")
    report = done.json
    assert {"verdict", "files", "readings", "whole", "unjudged", "skipped", "usage"} <= set(report)
    assert set(report["thresholds"]) == {"found", "evidence", "close_call", "coverage_gap", "score_level"}
    assert {"pattern", "path", "line", "removed", "code", "value", "arithmetic", "standing"} <= set(
        report["readings"][0]
    )
    assert {"pattern", "value", "arithmetic", "paths", "gap"} <= set(report["whole"][0])
    assert list(report["files"].values()) == [
        "MERGE READY",
        "POLISH THEN MERGE",
        "NEEDS REWORK",
        "NEEDS A HUMAN",
    ]
    asked = {key for request in jev_mock.requests for key in request.questions}
    assert {
        "swallowed_error:whole",
        "swallowed_error:line:billing/invoice.py:added:38:except Exception:",
    } <= asked
    assert done.code == 3
