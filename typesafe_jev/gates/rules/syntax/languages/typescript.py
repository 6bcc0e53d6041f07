"""TypeScript's syntax, which adds types to JavaScript's."""

from collections.abc import Iterator
from dataclasses import replace

from ..constructs import Construct
from ..language import Reader, Shape
from ..nodes import Node, at
from . import javascript


def _as(node: Node) -> Iterator[Construct]:
    children = node.children()
    if children[-1].kind() != "const":
        yield from (at("cast", child) for child in children if child.kind() == "as")


LANGUAGE = replace(
    javascript.LANGUAGE,
    grammar="typescript",
    shapes=[
        *javascript.LANGUAGE.shapes,
        Shape("class", "abstract_class_declaration interface_declaration", name="name"),
        Shape("cast", "type_annotation", starts=r":\s*any\Z"),
        Reader("as_expression", _as),
        Reader("non_null_expression", lambda node: [at("cast", node.children()[-1])]),
        Shape("cast", "type_assertion"),
    ],
    containers=f"{javascript.LANGUAGE.containers} abstract_class_declaration",
)
# In TSX, `<T>value` is an element and not a cast.
TSX = replace(LANGUAGE, grammar="tsx", shapes=LANGUAGE.shapes[:-1])
