"""Control flow: If and Loop."""

from __future__ import annotations

from graphwright.formats.onnx.emit import GraphAttribute, OnnxBuilder, writes
from graphwright.graph import DType, Fact, Tensor
from graphwright.ops.control import If, Loop
from graphwright.rewrite import Replacement


@writes(If)
def if_(b: OnnxBuilder, op: If, condition: Tensor, *captures: Tensor) -> Replacement:
    pairs = zip(op.then.outputs, op.otherwise.outputs, strict=True)
    if any(a.fact.static_shape != z.fact.static_shape for a, z in pairs if a.fact.static_shape):
        b.needs(11, "an If whose branches give different shapes")
    then, otherwise = (GraphAttribute(body, captures) for body in op.bodies)
    return b.onnx("If", condition, then_branch=then, else_branch=otherwise)


@writes(Loop)
def loop(
    b: OnnxBuilder, op: Loop, limit: Tensor | None, going: Tensor, *rest: Tensor
) -> Replacement:
    body, captures = op.body, rest[op.carried :]
    inner, flag = b.within(body), Fact(DType.boolean, ())
    inner.input("", flag)  # ONNX's condition input, always true inside the body
    body.inputs.insert(1, body.inputs.pop())
    if op.carried or b.opset >= 11:
        return b.onnx(
            "Loop", limit, going, *rest[: op.carried], body=GraphAttribute(body, captures)
        )
    inner.output("", inner.input("", flag))  # before opset 11, a Loop needs a carried value
    body.inputs.insert(2, body.inputs.pop())
    body.results.insert(1, body.results.pop())
    facts = [flag, *(tensor.fact for tensor in b.root.outputs)]
    return b.emit("Loop", [limit, going, going], facts, body=GraphAttribute(body, captures))[1:]
