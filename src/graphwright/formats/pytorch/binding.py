"""Passing a call's arguments to its reader, checked against the reader's annotations.

A number that the program computes is passed as a Python number if it is known, and else as a scalar
tensor. So a parameter that is annotated `int` refuses a size that is dynamic, and `Size` takes it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from inspect import Parameter, signature
from types import UnionType
from typing import Any, Literal, TypeAlias, Union, get_args, get_origin, get_type_hints

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.importing.operators import Reader
from graphwright.formats.pytorch.node import TorchNode, as_computed
from graphwright.formats.pytorch.program import Argument, Ref
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder

_Test: TypeAlias = Callable[[object], bool]
_NUMBERS: dict[object, Any] = {bool: int, float: int | float, complex: int | float | complex}


def call_with_arguments(reader: Reader, b: Builder, node: TorchNode) -> Sequence[Tensor | None]:
    parameters, required = _parameters(reader)
    order, given = list(parameters), {}
    for place, (name, argument) in enumerate(zip(node.call.names, node.call.args, strict=True)):
        key = order[place] if place < len(order) and not (place and name) else parameter_key(name)
        if key not in parameters:
            if argument is None:
                continue
            raise Unsupported(f"the argument {name or place!r} is not supported")
        spelling, accepts = parameters[key]
        given[spelling] = value = _value(b, node, argument)
        if not accepts(value):
            raise _refusal(name or spelling, argument)
    if missing := required - given.keys():
        raise InvalidModel(f"the argument {min(missing)!r} is missing")
    results = reader(b, node, **given)
    return [results] if isinstance(results, Tensor) else results


def parameter_key(name: str) -> str:
    return "x" if name in ("self", "input") else name.lower().rstrip("_")


def _value(b: Builder, node: TorchNode, argument: Argument) -> object:
    if isinstance(argument, tuple):
        return tuple([_value(b, node, item) for item in argument])
    if not isinstance(argument, Ref):
        return argument
    tensor = node.scope[argument.name]
    if argument.meta.is_number and (known := tensor.fact.array) is not None and known.size == 1:
        return known.item()
    tensor = as_computed(b, tensor)
    node.metas[tensor] = argument.meta
    return tensor


def _refusal(name: str, argument: Argument) -> Unsupported:
    items = argument if isinstance(argument, tuple) else (argument,)
    if any(isinstance(item, Ref) for item in items):
        hint = "If it follows from the inputs' sizes, fix those with --input."
        return Unsupported(f"its argument {name!r} must be known before the model runs", hint)
    return Unsupported(f"its argument {name!r} is {str(argument)[:80]}, which is not supported")


@cache
def _parameters(reader: Reader) -> tuple[dict[str, tuple[str, _Test]], frozenset[str]]:
    """Each parameter's name and test, by its key, and the names of those with no default."""
    hints, own = get_type_hints(reader), list(signature(reader).parameters.values())[2:]
    tests = {parameter_key(p.name): (p.name, _test(hints[p.name])) for p in own}
    return tests, frozenset(p.name for p in own if p.default is Parameter.empty)


@cache
def _test(annotation: Any) -> _Test:
    origin, members = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        tests = [_test(member) for member in members]
        return lambda value: any(test(value) for test in tests)
    if origin is Literal:
        return lambda value: value in members
    if origin is Sequence:
        test = _test(members[0])
        return lambda value: isinstance(value, tuple) and all(map(test, value))
    kind = _NUMBERS.get(annotation, annotation)
    return lambda value: isinstance(value, kind)
