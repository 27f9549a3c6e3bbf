"""A policy's transform: a JMESPath expression, under a budget, since a short one can double its data at every step."""

from functools import lru_cache
from typing import Any

import jmespath
from jmespath import functions, visitor
from jmespath.exceptions import JMESPathError

from apps.core.envelope import Fault

MAX_LENGTH = 4000
MAX_STEPS = 200_000
MAX_BYTES = 256 * 1024


class Functions(functions.Functions):
    def call_function(self, function_name: str, resolved_args: list[object]) -> object:
        match function_name, resolved_args:
            case "join", [str(glue), list(parts)] if len(glue) * len(parts) > MAX_BYTES:
                raise _too_large()
        return super().call_function(function_name, resolved_args)


class Interpreter(visitor.TreeInterpreter):
    def __init__(self) -> None:
        super().__init__(visitor.Options(custom_functions=Functions()))
        self.steps = 0

    def visit(self, node: dict[str, Any], *args: object, **kwargs: object) -> object:
        self.steps += 1
        result = super().visit(node, *args, **kwargs)
        is_built = node["type"] in ("multi_select_list", "multi_select_dict", "function_expression", "comparator")
        if is_built or node["type"].endswith("projection"):
            self._count_size(result)
        if self.steps > MAX_STEPS:
            raise _too_large()
        return result

    def _count_size(self, result: object) -> None:
        size, waiting = 0, [result]
        while waiting and size <= MAX_BYTES:
            item = waiting.pop()
            size += len(item) if isinstance(item, str) else 2
            if isinstance(item, dict):
                waiting += [*item, *item.values()]
            elif isinstance(item, list):
                waiting += item
        self.steps += size // 16
        if size > MAX_BYTES:
            raise _too_large()


def _too_large() -> Fault:
    return Fault("TRANSFORM_ERROR", f"A transform has at most {MAX_STEPS} steps, and a result of 256 KiB.")


@lru_cache(maxsize=256)
def parse(expression: str) -> dict[str, Any]:
    try:
        tree = jmespath.compile(expression).parsed
    except (JMESPathError, RecursionError) as error:
        raise Fault("TRANSFORM_ERROR", f"This is not a JMESPath expression. {error}") from None
    nodes = [tree]
    for node in nodes:  # the library would notice an unknown function only when an event reaches it
        nodes += [child for child in node["children"] if isinstance(child, dict)]
        if node["type"] == "function_expression" and node["value"] not in Functions.FUNCTION_TABLE:
            raise Fault("TRANSFORM_ERROR", f"JMESPath has no function {node['value']}().")
    return tree


def apply(expression: str, event: object) -> object:
    """None means that the event is not to be sent."""
    try:
        return Interpreter().visit(parse(expression), event) if expression else event
    except (ValueError, TypeError, ArithmeticError, RecursionError) as error:
        raise Fault("TRANSFORM_ERROR", f"The transform failed on this event: {error}") from None
