"""Formulas: arithmetic on a packet's values. They are built from a fixed set of parts, so they can run no code.

Every part works on floats and takes constant time, and a formula's length is limited, so none can run long.
"""

import ast
import math
import operator
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache

from apps.telemetry.decoding import LARGEST_VALUE

MAX_LENGTH = 500
MAX_DEPTH = 40

Values = Mapping[str, float]
Part = Callable[[Values], float]


def gettext_noop(message: str) -> str:
    """Offer a message for translation, without importing Django."""
    return message


class FormulaError(ValueError):
    """The caller can translate `message`, and then fill in its `params`."""

    def __init__(self, message: str, **params: object) -> None:
        super().__init__(message.format(**params))
        self.message = message
        self.params = params


def _mean(*numbers: float) -> float:
    return sum(numbers) / len(numbers)


def _imbalance(*phases: float) -> float:
    """The largest deviation from the mean, as a percentage of it. Of phase voltages, that is IEEE's PVUR."""
    mean = sum(phases) / len(phases)
    return 100 * max(max(phases) - mean, mean - min(phases)) / mean


def _dew_point(celsius: float, humidity: float) -> float:
    """The Magnus formula, with Sonntag's constants."""
    gamma = math.log(humidity / 100) + 17.62 * celsius / (243.12 + celsius)
    return 243.12 * gamma / (17.62 - gamma)


# Each function, with its smallest and largest number of arguments
FUNCTIONS: dict[str, tuple[Callable[..., float], int, int]] = {
    "abs": (abs, 1, 1),
    "sqrt": (math.sqrt, 1, 1),
    "exp": (math.exp, 1, 1),
    "ln": (math.log, 1, 1),
    "log10": (math.log10, 1, 1),
    "round": (lambda number: round(number, 0), 1, 1),
    "min": (min, 2, 32),
    "max": (max, 2, 32),
    "mean": (_mean, 2, 32),
    "imbalance": (_imbalance, 2, 32),
    "dew_point": (_dew_point, 2, 2),
}
OPERATORS: dict[type, Callable[..., float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Mod: operator.mod,
    ast.Pow: math.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}


@dataclass(frozen=True)
class Formula:
    inputs: frozenset[str]
    compute: Part

    def __call__(self, values: Values) -> float | None:
        """Return None where an input is missing or the arithmetic has no answer."""
        if not values.keys() >= self.inputs:
            return None
        try:
            result = self.compute(values) + 0.0
        except (ArithmeticError, ValueError):
            return None
        return result if abs(result) <= LARGEST_VALUE else None


@lru_cache(maxsize=4096)
def parse(text: str) -> Formula:
    """Compile a formula, or raise a FormulaError that says what is wrong with it."""
    tree = _syntax_tree(text)
    compute = _build(tree, depth=0)
    return Formula(frozenset(name.id for name in _variables(tree)), compute)


def respell(text: str, name_of: Callable[[str], str]) -> str:
    """Return the formula with its aliases and other spellings replaced by the variables' own names."""
    parse(text)
    tree = _syntax_tree(text)
    for name in _variables(tree):
        name.id = name_of(name.id)
    return ast.unparse(tree)


def _syntax_tree(text: str) -> ast.expr:
    if len(text) > MAX_LENGTH:
        raise FormulaError(gettext_noop("A formula has at most {count} characters."), count=MAX_LENGTH)
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(" ".join(text.split()), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise FormulaError(gettext_noop("This is not a formula. Check its brackets and operators.")) from None


def _variables(tree: ast.expr) -> list[ast.Name]:
    called = {node.func for node in ast.walk(tree) if isinstance(node, ast.Call)}
    return [node for node in ast.walk(tree) if isinstance(node, ast.Name) and node not in called]


def _build(node: ast.expr, depth: int) -> Part:
    if depth > MAX_DEPTH:
        raise FormulaError(gettext_noop("A formula is nested at most {count} levels deep."), count=MAX_DEPTH)
    match node:
        case ast.Name(name):
            return operator.itemgetter(name)
        case ast.Constant(int() | float() as number) if abs(number) <= LARGEST_VALUE:
            constant = float(number)
            return lambda _: constant
        case ast.UnaryOp(sign, operand) if type(sign) in OPERATORS:
            return _apply(OPERATORS[type(sign)], [operand], depth)
        case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]) if type(sign) in OPERATORS:
            return _apply(OPERATORS[type(sign)], [left, right], depth)
        case ast.IfExp(test, body, orelse):
            condition, chosen, otherwise = (_build(part, depth + 1) for part in (test, body, orelse))
            return lambda values: chosen(values) if condition(values) else otherwise(values)
        case ast.Call(ast.Name(name), arguments, []) if name.lower() in FUNCTIONS:
            function, least, most = FUNCTIONS[name.lower()]
            if not least <= len(arguments) <= most:
                count = least if least == most else f"{least}-{most}"
                raise FormulaError(gettext_noop("{function}() takes {count} arguments."), function=name, count=count)
            return _apply(function, arguments, depth)
    message = gettext_noop(
        "`{part}` is not allowed. A formula has variables, numbers with a decimal point, {operators}, comparisons,"
        " `a if condition else b`, and {functions}."
    )
    raise FormulaError(message, part=ast.unparse(node), operators="+ - * / % **", functions=", ".join(FUNCTIONS))


def _apply(function: Callable[..., float], operands: list[ast.expr], depth: int) -> Part:
    names = [operand.id for operand in operands if isinstance(operand, ast.Name)]
    parts = [_build(operand, depth + 1) for operand in operands]
    if len(names) == len(operands) > 1:
        inputs = operator.itemgetter(*names)
        return lambda values: function(*inputs(values))
    if len(parts) == 2:
        left, right = parts
        return lambda values: function(left(values), right(values))
    return lambda values: function(*[part(values) for part in parts])
