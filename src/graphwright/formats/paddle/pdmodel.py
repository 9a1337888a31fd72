"""Parsing the protobuf program of Paddle 1 and 2."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice
from typing import Any

from graphwright.errors import InvalidModel
from graphwright.formats.io.protobuf import Message
from graphwright.formats.paddle.branches import with_branches_joined
from graphwright.formats.paddle.program import (
    DTYPES,
    Block,
    Operation,
    Program,
    Slots,
    Variable,
    check_nesting,
    variables_in,
)
from graphwright.formats.paddle.schema import SCHEMA
from graphwright.graph import DType

_TENSOR, _ARRAY = 7, 13
_NEVER_SAVED = 9, 10, 15, 17  # the lists of feeds and fetches, readers, and raw pointers
_FILLER = 1.77113e27  # `to_static` fills an undefined variable with this

# The field that holds each type of attribute.
_FIELDS = """i f s ints floats strings b bools block_idx l blocks_idx longs float64s var_name
    vars_name float64 scalar scalars""".split()  # noqa: SIM905

# Paddle 3 gave these names to other ops.
_RENAMED = {
    "sum": "add_n",
    "mean": "mean_all",
    "flatten": "flatten2",
    **{
        name: f"legacy_{name}"
        for name in ("crop", "diag", "expand", "expand_as", "generate_proposals", "one_hot")
    },
    **{
        f"{kind}_interp": f"legacy_{kind}_interp"
        for kind in ("bicubic", "bilinear", "linear", "nearest", "trilinear")
    },
}


def parse_pdmodel(data: bytes) -> Program:
    message = SCHEMA.parse("ProgramDesc", data)
    declared = [variable for block in message.blocks for variable in block.vars]
    variables = {variable.name: _variable(variable.type) for variable in reversed(declared)}
    weights = {v.name for v in declared if v.persistable and v.type.type not in _NEVER_SAVED}
    block = _Blocks(message.blocks).parse(0, 0)
    feeds = _by_column(op for op in block.operations if op.type == "feed")
    fetches = _by_column(op for op in block.operations if op.type == "fetch")
    major, minor = divmod(message.version.version // 1000, 1000)
    return Program(
        block.replace(operations=[o for o in block.operations if o.type not in ("feed", "fetch")]),
        variables,
        [name for op in feeds for name in variables_in(op.outputs)],
        [(name, name) for op in fetches for name in variables_in(op.inputs)],
        sorted(weights),
        (major, minor),
    )


class _Blocks:
    def __init__(self, messages: Iterable[Message]) -> None:
        self._unused = dict(enumerate(messages))
        # `x[i] = y` in a body writes a new variable, which `to_static` first fills with a scalar.
        self._set_in_bodies = {
            name
            for block in islice(self._unused.values(), 1, None)
            for op in block.ops
            if op.type in ("set_value", "index_put")
            for name in set(variables_in(_slots(op.outputs))) - set(variables_in(_slots(op.inputs)))
        }

    def parse(self, index: object, depth: int) -> Block:
        check_nesting(depth)
        if not isinstance(index, int) or (message := self._unused.pop(index, None)) is None:
            raise InvalidModel(f"block {index} is missing, or is the body of two ops")
        operations = [
            Operation("create_array", {}, {"Out": [variable.name]})  # an array starts empty
            for variable in message.vars
            if variable.type.type == _ARRAY
        ]
        operations += [self._operation(op, depth) for op in message.ops]
        local = {variable.name for variable in message.vars}
        return Block(with_branches_joined(operations), local)

    def _operation(self, op: Message, depth: int) -> Operation:
        inputs, outputs, attributes = _slots(op.inputs), _slots(op.outputs), {}
        for attribute in op.attrs:
            if not 0 <= attribute.type < len(_FIELDS):
                raise InvalidModel(f"the attribute {attribute.name!r} is of an unknown type")
            field = _FIELDS[attribute.type]
            if field.startswith("var"):  # the attribute is computed
                inputs[attribute.name] = list(attribute.vars_name) or [attribute.var_name]
            elif attribute.name != "op_callstack":
                attributes[attribute.name] = _value(getattr(attribute, field))
        if op.type in ("while", "conditional_block", "conditional_block_infer"):
            body = self.parse(attributes.get("sub_block"), depth + 1)
            if op.type == "while":
                condition = inputs.get("Condition", [])
                return Operation("while", {0: condition}, {}, {}, [body.replace(results=condition)])
            if attributes.get("is_scalar_condition"):
                return Operation("if", {0: inputs.get("Cond", [])}, {}, {}, [body, Block(())])
        if op.type == "write_to_array":  # it keeps the other items of its output
            inputs["Array"] = outputs.get("Out", [])
        if op.type in ("fill_constant", "assign_value") and any(
            map(_is_filler, attributes.values())
        ):
            return Operation("undefined", {}, outputs)
        is_scalar = op.type == "fill_constant" and not inputs and attributes.get("shape") == []
        if is_scalar and self._set_in_bodies.intersection(variables_in(outputs)):
            return Operation("undefined", {}, outputs)
        return Operation(_RENAMED.get(op.type, op.type), inputs, outputs, attributes)


def _is_filler(value: object) -> bool:
    match value:
        case float(number) | [float(number)]:
            return abs(number / _FILLER - 1) < 1e-6
    return False


def _slots(messages: Iterable[Message]) -> Slots:
    return {slot.parameter: list(slot.arguments) for slot in messages if slot.arguments}


def _value(value: Any) -> Any:
    if isinstance(value, int | float):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if hasattr(value, "DESCRIPTOR"):  # a Scalar
        return {1: value.b, 2: value.i, 3: value.r}.get(value.type, complex(value.c.r, value.c.i))
    items = list(value)
    return items if items and isinstance(items[0], int | float) else list(map(_value, items))


def _variable(declared: Message) -> Variable:
    if declared.type not in (_TENSOR, _ARRAY):
        return Variable(DType.opaque, ())
    is_array = declared.type == _ARRAY
    tensor = (declared.tensor_array if is_array else declared.dense_tensor).tensor
    return Variable(DTYPES.get(tensor.data_type, DType.opaque), tuple(tensor.dims), is_array)


def _by_column(operations: Iterable[Operation]) -> list[Operation]:
    def column(operation: Operation) -> int:
        if not isinstance(number := operation.attributes.get("col"), int):
            raise InvalidModel(f"a {operation.type} has no column")
        return number

    return sorted(operations, key=column)
