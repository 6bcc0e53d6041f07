"""A process's first call, which imports the HTTP libraries."""

import subprocess
import sys

import pytest

SLOW_IMPORT = """
import asyncio, sys
from typesafe_jev import AsyncJevClient, JevClient, Noul
from typesafe_jev.client import clock

class TakesAnHour:
    def find_spec(self, name, *_):
        if name == "httpcore":
            now = clock.now
            clock.now = lambda: now() + 3600

sys.meta_path.insert(0, TakesAnHour())
questions = {"late": Noul("Is it late?")}
if sys.argv[1] == "async":
    asyncio.run(AsyncJevClient().ask("x", questions))
else:
    JevClient().ask("x", questions)
"""


@pytest.mark.parametrize("kind", ["sync", "async"])
def test_the_import_does_not_count_against_the_deadline(jev_url, jev_mock, kind):
    jev_mock.when().fail("overloaded", times=1)
    done = subprocess.run([sys.executable, "-c", SLOW_IMPORT, kind], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert jev_mock.request_count == 2
