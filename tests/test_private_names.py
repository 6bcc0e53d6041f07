"""A leading underscore means that only the name's own file uses it.

Names are matched by spelling, not by type. So a use goes unnoticed if the file happens to define an attribute
of the same name on some other class.
"""

import ast

import pytest

from tests.support import ROOT

OTHER_LIBRARIES_NAMES = {
    *("_asdict", "_fields", "_replace"),  # namedtuple
    *("_ActionsContainer", "_ArgumentGroup"),  # argparse
    *("_anonymous", "_groups"),  # pytest's parser
    "_exit",  # os
    "_pool",  # httpx's transports
}


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def attributes_defined_in(tree):
    """The names that a class's body defines, and those that are assigned on `self` or `cls`."""
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.ClassDef):
            for statement in node.body:
                match statement:
                    case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
                        names.add(name)
                    case ast.AnnAssign(target=ast.Name(id=name)) | ast.Assign(targets=[ast.Name(id=name)]):
                        names.add(name)
        match node:
            case ast.Attribute(value=ast.Name(id="self" | "cls"), attr=name, ctx=ast.Store()):
                names.add(name)
    return names


def private_names_from_other_files(source):
    """Yield the line and the name of each private name that the source uses but does not define."""
    tree = ast.parse(source)
    allowed = attributes_defined_in(tree) | OTHER_LIBRARIES_NAMES
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            for alias in node.names:
                if is_private(alias.name):
                    yield node.lineno, alias.name
        elif isinstance(node, ast.Attribute) and is_private(node.attr) and node.attr not in allowed:
            yield node.lineno, node.attr


def test_no_file_uses_a_private_name_of_another():
    paths = [*(ROOT / "typesafe_jev").rglob("*.py"), *(ROOT / "mockserver").rglob("*.py")]
    assert paths
    uses = []
    for path in paths:
        for line, name in private_names_from_other_files(path.read_text("utf-8")):
            uses.append(f"{path.relative_to(ROOT)}:{line}: {name}")
    assert uses == []


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("from .other import _helper", ["_helper"]),
        ("print(client._state)", ["_state"]),
        ("client._state = 1", ["_state"]),
        ("self._state = 1; print(other._state, other.__encoded__)", []),
    ],
)
def test_the_check_finds_such_uses(source, names):
    assert [name for _, name in private_names_from_other_files(source)] == names
