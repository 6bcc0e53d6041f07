import re
import shlex
from pathlib import Path

from tests.support import ROOT

PAGE = (ROOT / "docs" / "command.md").read_text("utf-8")


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.M | re.S)


def test_the_opening_example_runs_as_written(jev):
    Path("questions.toml").write_text(*blocks("toml"))
    tickets, judged = blocks("csv")
    Path("tickets.csv").write_text(tickets)
    lines = [line for block in blocks("sh") for line in block.splitlines()]
    commands = [shlex.split(line)[1:] for line in lines if re.match("jev (batch|eval|compare) ", line)]
    assert [jev(*command).code for command in commands] == [0] * 5
    assert Path("judged.csv").read_text("utf-8") == judged
