"""The `_foreach` ops, which apply an ordinary op to each item of their lists."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.formats.pytorch.operands import Scalar
from graphwright.formats.pytorch.program import Body, Call
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder

Each: TypeAlias = Scalar | Sequence[Scalar] | None  # one for all items, or one for each

_OPS = """abs acos add addcdiv addcmul asin atan ceil clamp_max clamp_min clone copy cos cosh div
    erf erfc exp expm1 floor frac lerp lgamma log log10 log1p log2 max maximum minimum mm mul neg
    norm pow reciprocal round rsqrt sigmoid sign sin sinh sqrt sub tan tanh trunc zero"""

# What the ordinary op calls each argument, where that differs.
_NAMES = {"ord": "p", "scalar": "other", "scalars": "other", "tensors1": "end", "weights": "weight"}
_SECOND_NAMES = {"addcdiv": "value", "addcmul": "value", "clamp_max": "max", "clamp_min": "min"}


@reads(*(f"_foreach_{name}" for name in _OPS.split()))
def for_each(
    b: Builder,
    node: TorchNode,
    x: Each,
    other: Each = None,
    scalar: Each = None,
    scalars: Each = None,
    alpha: Each = None,
    exponent: Each = None,
    tensor1: Each = None,
    tensor2: Each = None,
    value: Each = None,
    tensors1: Each = None,
    weight: Each = None,
    weights: Each = None,
    src: Each = None,
    mat2: Each = None,
    ord_: Each = None,
    dtype: DType | None = None,
) -> list[Tensor]:
    """The parameters only list what is accepted. Each item's call checks its own arguments."""
    call, op = node.call, node.op_type.removeprefix("_foreach_")
    if isinstance(scalars, Tensor):
        raise Unsupported("its factors are one tensor")
    if any(isinstance(arg, tuple) and len(arg) != len(call.outputs) for arg in call.args):
        raise InvalidModel("its lists differ in length")
    renamed = (_NAMES.get(name, name) for name in call.names)
    names = tuple(_SECOND_NAMES.get(op, name) if name == "other" else name for name in renamed)
    steps = []
    for index, output in enumerate(call.outputs):
        args = tuple(arg[index] if isinstance(arg, tuple) else arg for arg in call.args)
        steps.append(Call(call.origin, op, "default", names, args, (output,)))
    body = Body(tuple(call.inputs), tuple(steps), call.outputs)
    return node.inline(b, body, [node.scope[ref.name] for ref in call.inputs])
