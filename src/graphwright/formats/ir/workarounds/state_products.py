"""Products with a state variable, as in linear attention."""

from __future__ import annotations

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.graph import Node, Parameter, Tensor
from graphwright.ops.shape import Expand, ShapeOf
from graphwright.ops.state import ReadValue
from graphwright.ops.support.known import is_zero
from graphwright.passes.precision.demands import is_a
from graphwright.rewrite import Replacement


@workaround(
    ReadValue,
    fault="Takes a variable that starts as a constant for the constant weights of a MatMul",
    remedy="No initial value, which means zeros. A warning if it starts otherwise",
    when="A product's second operand is computed from variables and constants alone",
)
def variable_as_weights(b: Patcher, op: ReadValue, first: Tensor | None = None) -> Replacement:
    if first is None or op.shape is None or None in op.shape or not _is_weights(b.root):
        return None
    if not _is_zeros(first):
        b.warn(f"OpenVINO may give wrong results for the product with the variable {op.variable!r}")
        return None
    b.root.rewire([])
    return b.root.outputs


def _is_weights(variable: Node) -> bool:
    """Does it reach the second operand of a product, in a value that no input has a part in?"""
    reached, queue = {variable.output}, [variable.output]
    for x in queue:
        for node in x.consumers:
            if is_a(node.op, "Einsum") or (is_a(node.op, "MatMul") and node.inputs[1] is x):
                return True
            if reached.isdisjoint(node.outputs) and not any(map(_is_fed, node.inputs)):
                reached.update(node.outputs)
                queue += node.outputs
    return False


def _is_fed(x: Tensor) -> bool:
    seen, stack = {x}, [x]
    while stack:
        x = stack.pop()
        if isinstance(x.op, Parameter):
            return True
        if not isinstance(x.op, ShapeOf):  # OpenVINO folds a shape once it is static
            stack += (fresh := [y for y in x.operands if y not in seen])
            seen.update(fresh)
    return False


def _is_zeros(x: Tensor) -> bool:
    if isinstance(x.op, Expand):
        return _is_zeros(x.operands[0])
    return is_zero(x)
