"""Make the API reference show a `fork_safe_property` as an attribute, where it would show a method."""

from typing import Any

import griffe


class ForkSafeProperties(griffe.Extension):
    def on_function_instance(self, *, func: griffe.Function, **_: Any) -> None:
        decorators = [decorator.callable_path for decorator in func.decorators]
        if func.parent and "typesafe_jev.support.locks.fork_safe_property" in decorators:
            attribute = griffe.Attribute(
                func.name, lineno=func.lineno, annotation=func.returns, docstring=func.docstring
            )
            attribute.labels.add("property")
            func.parent.set_member(func.name, attribute)
