"""Ctrl-C at any point of a call, and a fork at any point of the first one."""

import itertools
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

import typesafe_jev
from tests.support import KEY, ONE, reply
from typesafe_jev import JevClient, RateLimit

PACKAGE = os.path.dirname(typesafe_jev.__file__)


def interrupt_at(point):
    """A profiler that raises where Python looks for signals: on entering a function and after a C call."""
    points = itertools.count()

    def profile(frame, event, argument):
        if event in ("call", "c_return") and frame.f_code.co_filename.startswith(PACKAGE):
            is_lock = getattr(argument, "__name__", "") in ("__enter__", "__exit__")
            if not is_lock and next(points) == point:
                raise KeyboardInterrupt

    return profile


@pytest.mark.parametrize("options", [{}, {"rate_limit": RateLimit(requests_per_second=1e6), "budget": 1}])
def test_ctrl_c_anywhere_in_a_call_leaks_no_slot_and_no_lock(options):
    transport = httpx.MockTransport(lambda request: reply())
    client = JevClient(
        transport=transport, base_url="http://127.0.0.1", api_key=KEY, max_concurrency=1, timeout=5, **options
    )
    client.ask("x", ONE)
    with ThreadPoolExecutor(1) as other_thread:
        for point in itertools.count():
            try:
                sys.setprofile(interrupt_at(point))
                client.ask("x", ONE)
                break
            except KeyboardInterrupt:
                sys.setprofile(None)
                # The traceback is still alive here, as it is at a prompt, so nothing is left to finalisers.
                assert other_thread.submit(client.ask, "x", ONE).result(10).answers, point
            finally:
                sys.setprofile(None)
    assert point > 100


FORK_IN_EACH_IMPORT = """
import asyncio, os, signal, sys, threading, time
import typesafe_jev

def ask():
    questions = {"q": typesafe_jev.Noul("Is it late?")}
    if sys.argv[1] == "async":
        asyncio.run(typesafe_jev.AsyncJevClient().ask("x", questions))
    elif sys.argv[1] == "async_split":
        text = typesafe_jev.Text("# Café\\n\\nIt is late. " * 20_000)
        asyncio.run(typesafe_jev.AsyncJevClient().ask_split(text, questions))
    elif sys.argv[1] == "diff":
        diff = typesafe_jev.Diff.parse(b"--- a/a.py\\n+++ b/a.py\\n@@ -1 +1 @@\\n-a\\n+b\\n")
        typesafe_jev.JevClient().ask_split(diff.exclude("*.lock"), questions)
    elif sys.argv[1] == "long_items":
        class Tags(typesafe_jev.QuestionSet):
            tags = typesafe_jev.Each("Is it about this?", ["time", "money"])
            more = {"late": typesafe_jev.Noul("Is it late?")}
        typesafe_jev.JevClient(hedge=True).ask_many(["It is late. " * 20_000], Tags, split=True)
    else:
        getattr(typesafe_jev.JevClient(), sys.argv[1])("x", questions)

unguarded = []
class Watcher:
    def find_spec(self, name, *_):
        if not lock._is_owned():
            unguarded.append(name)

used = set()
def watch_first_uses(frame, event, function):
    if event == "c_call" and "pydantic_core" in str(function.__module__) and function not in used:
        used.add(function)
        if not lock._is_owned():
            unguarded.append(function.__name__)

from typesafe_jev.support.locks import IMPORT_LOCK as lock
asyncio.new_event_loop().close()  # asyncio's own first use holds a lock that does not survive a fork.
sys.meta_path.insert(0, Watcher())
threading.setprofile(watch_first_uses)
first = threading.Thread(target=ask)
first.start()
time.sleep(0.02)
if not (child := os.fork()):
    signal.alarm(30)
    ask()
    os._exit(0)
first.join()
print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), unguarded)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("method", ["ask", "ask_split", "async", "async_split", "diff", "long_items"])
def test_a_fork_waits_for_every_import_and_set_up_of_the_first_call(jev_url, method):
    done = subprocess.run(
        [sys.executable, "-c", FORK_IN_EACH_IMPORT, method], capture_output=True, text=True, timeout=60
    )
    assert done.stdout == "0 []\n", done.stderr


FORK_WHILE_A_MODEL_IS_BUILT = """
import os, signal, threading, time, pydantic
from typesafe_jev import Noul

building = threading.Event()

class Slow(pydantic.BaseModel, defer_build=True):
    @classmethod
    def __get_pydantic_core_schema__(cls, source, handler):
        building.set()
        time.sleep(0.3)
        return handler(source)

threading.Thread(target=Slow).start()
building.wait()
if not (child := os.fork()):
    signal.alarm(10)
    Noul("Is it late?")
    os._exit(0)
print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_fork_waits_for_a_model_that_is_being_built():
    command = [sys.executable, "-c", FORK_WHILE_A_MODEL_IS_BUILT]
    assert subprocess.check_output(command, text=True, timeout=60) == "0\n"


FORK_WHILE_A_PROPERTY_IS_CACHED = """
import os, signal, sys, threading, pydantic
from mockserver import MockJev
from typesafe_jev import Diff, Fields, Noul, Text
from typesafe_jev.evaluate import compare, evaluate

class Invoice(pydantic.BaseModel):
    paid: bool = pydantic.Field(description="Is it paid?")

def inputs():
    Diff.parse("--- a/a.py\\n+++ b/a.py\\n@@ -1 +1 @@\\n-a\\n+b\\n").lines
    Diff.parse("--- a/a.py\\n+++ b/a.py\\n@@ -1 +1 @@\\n-a\\n+b\\n").numbered
    Text("# Late\\n\\nIt is late.").sections

def filled_model():
    MockJev().client().ask("x", {"q": Fields(Invoice)}).answers["q"].value

def mock_log():
    mock = MockJev()
    mock.client().ask("x", {"q": Noul("Is it late?")})
    mock.requests[0].state

def evaluation():
    cases, questions = ["yes", "no"] * 3, {"q": Noul("Is it late?")}
    run = evaluate(MockJev().client(), cases, questions, labels=lambda case: {"q": case})
    compare(run["q"], run["q"]).brier_change, run["q"].accuracy

read = globals()[sys.argv[1]]

def fork():
    if not (child := os.fork()):
        signal.alarm(5)
        read()
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))

def profile(frame, event, _):
    if event == "call" and frame.f_back.f_code.co_name == "__get__":
        other = threading.Thread(target=fork)
        other.start()
        other.join()

read()
sys.setprofile(profile)
read()
sys.setprofile(None)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("what", ["inputs", "filled_model", "mock_log", "evaluation"])
def test_a_child_can_read_a_property_that_another_thread_was_caching(what):
    command = [sys.executable, "-c", FORK_WHILE_A_PROPERTY_IS_CACHED, what]
    assert set(subprocess.check_output(command, text=True, timeout=60).split()) == {"0"}
