"""A table judged through a cache: what a kill loses, and what a dry run prices."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from tests.support import ROOT, eventually

BATCH = ["batch", "rows.csv", "--noul", "Urgent?", "--cache", "c.db"]


def write_rows(count):
    Path("rows.csv").write_text("text\n" + "".join(f"Order {number}\n" for number in range(count)))


def test_a_kill_in_full_flow_loses_only_the_requests_in_flight(offline, jev_mock, jev_url):
    write_rows(20_000)
    command = [sys.executable, "-m", "typesafe_jev", *BATCH]
    with open("out.csv", "w") as output:
        process = subprocess.Popen(command, env=os.environ | {"PYTHONPATH": str(ROOT)}, stdout=output)
    try:
        for count in range(20, 320, 20):  # In steps, so that a busy machine has time for each.
            eventually(lambda count=count: jev_mock.request_count >= count)
    finally:
        process.kill()
        process.wait()
    with closing(sqlite3.connect("c.db")) as database:
        (stored,) = database.execute("SELECT count(*) FROM answers").fetchone()
    assert jev_mock.request_count - stored <= 32
    assert len(Path("out.csv").read_text().splitlines()) - 1 <= stored


def test_a_dry_run_prices_only_what_the_cache_lacks(offline, jev_mock, jev_url, monkeypatch):
    dry = [*BATCH, "--dry-run", "--format", "jsonl"]
    write_rows(3)
    first = offline(*dry).json
    assert (first["requests"], Path("c.db").exists()) == (3, False)
    offline(*BATCH)
    write_rows(5)
    monkeypatch.delenv("TYPESAFE_API_KEY")
    done = offline(*dry)
    assert (done.json["requests"], done.json["tokens"]) == (2, first["tokens"] * 2 / 3)
    assert "not priced: 3" in done.err
    assert offline(*dry, "--model", "jev-1.13.0").json["requests"] == 5
    assert jev_mock.request_count == 3
