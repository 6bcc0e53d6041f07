import re
import shlex
from pathlib import Path

from tests.support import ROOT

PAGE = (ROOT / "docs" / "command.md").read_text("utf-8")


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.M | re.S)


def test_the_opening_example_runs_as_written(jev):
    Path("questions.toml").write_text(*blocks("toml"))
    Path("tickets.csv").write_text(*blocks("csv"))
    commands = [shlex.split(line)[1:] for line in blocks("sh")[0].splitlines()]
    assert [jev(*command).code for command in commands] == [0] * 5
    header = Path("judged.csv").read_text("utf-8").splitlines()[0].split(",")
    described = PAGE.partition("of the input, then")[2].partition("\n\n")[0]
    assert header[3:] == re.findall("`(.+?)`", described)
