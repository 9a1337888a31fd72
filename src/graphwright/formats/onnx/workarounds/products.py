"""Matrix products that onnxruntime's optimiser fuses wrongly."""

from __future__ import annotations

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.onnx.emit import FORMAT
from graphwright.formats.onnx.workarounds.barrier import barrier, may_follow_transpose
from graphwright.graph import DType, Op, Parameter, Tensor
from graphwright.graph.search import upstream
from graphwright.ops.elementwise import Divide, Multiply
from graphwright.ops.matmul import MatMul
from graphwright.ops.shape import Rearrangement, Transpose
from graphwright.passes.fuse.dequantize import inherits_levels
from graphwright.passes.precision.demands import is_a
from graphwright.rewrite import Replacement

_SEARCH_LIMIT = 16  # tensors


@workaround(
    MatMul,
    fault="Ignores a Transpose that it fuses to a product with a vector",
    remedy="The vector as a matrix, and a Squeeze of the result",
    when="The first operand is transposed",
)
def transposed_times_vector(b: Patcher, op: MatMul, x: Tensor, y: Tensor) -> Replacement:
    if len(y.shape or ()) != 1 or len(x.shape or ()) == 1 or not x.dtype.is_float:
        return None
    if not op.transpose_a and not may_follow_transpose(x):
        return None
    return b.squeeze(b(op.replace(transpose_b=False), x, b.unsqueeze(y, 1)), -1)


@workaround(
    MatMul,
    fault="Crashes while it fuses an f16 Transpose to a product that it computes in f32",
    remedy="Two negations between the two",
    when="The Transpose moves the first axis inwards, in a tensor that is only passed on or cast",
)
def f16_transposed_batch(b: Patcher, op: MatMul, *operands: Tensor) -> Replacement:
    if not any(map(_is_transposed_in_f16, operands)):
        return None
    return b(op, *(barrier(b, x) if _is_transposed_in_f16(x) else x for x in operands))


def _is_transposed_in_f16(x: Tensor) -> bool:
    """onnxruntime widens a Transpose too, if that follows arithmetic."""
    if x.dtype is not DType.f16 or len(x.shape or ()) < 3:
        return False
    return any(
        isinstance(y.op, Transpose) and y.op.perm[:1] == (1,) and not _is_computed(y.operands[0])
        for y in upstream(x, lambda node: isinstance(node.op, Rearrangement), _SEARCH_LIMIT)
    )


def _is_computed(x: Tensor) -> bool:
    return is_a(x.op, "Elementwise", "MatMul", "Normalization") and not is_a(x.op, "Convert")


@workaround(
    Multiply,
    Divide,
    fault="Removes a scale that it fuses to one product while another product still needs it",
    remedy="Two negations between the scales",
    when="Products read both a scaled tensor and that tensor scaled again",
)
def shared_scale(b: Patcher, op: Op, *inputs: Tensor) -> Replacement:
    x = _unscaled(b.root.output)
    if x is None or _unscaled(x) is None or not all(map(_meets_product, (x, b.root.output))):
        return None
    return b.become(op, *(barrier(b, x) if operand is x else operand for operand in inputs))


def _unscaled(x: Tensor) -> Tensor | None:
    """The other operand, if `x` is a float tensor times a constant scalar, or divided by one."""
    if isinstance(x.op, Multiply | Divide) and x.dtype.is_float:
        others = [y for y in x.operands if not (y.weight and y.weight.size == 1)]
        return others[0] if len(others) == 1 else None
    return None


def _meets_product(x: Tensor) -> bool:
    return any(isinstance(user.op, MatMul) for user in x.consumers)


@workaround(
    MatMul,
    fault="Quantises what it multiplies with dequantised weights, which costs about 1%",
    remedy="A warning that names the setting which prevents it. For 16-bit activations, two "
    "negations of the weights, unless the source is ONNX",
    when="The weights have 8 bits or fewer, and the other operand is not quantised to 8 bits",
)
def quantized_activations(b: Patcher, op: MatMul, x: Tensor, y: Tensor) -> Replacement:
    if not is_a(y.op, "Dequantize"):
        return None
    levels = y.operands[0]
    if not may_be_stored_levels(levels.operands[0] if levels.op.kind == "Transpose" else levels):
        return None
    source = x
    while inherits_levels(source.producer):
        source = source.operands[0]
    if is_a(source.op, "Dequantize"):
        if source.operands[0].dtype.bits <= 8:
            return None
        if b.model.format != FORMAT:
            return b.become(op, x, barrier(b, y))
    b.warn(
        "onnxruntime quantises the activations of such products, which costs about 1%; "
        "set session.qdq_matmulnbits_accuracy_level to 1 to prevent that"
    )
    return None


def may_be_stored_levels(x: Tensor) -> bool:
    """Is it a constant of integers of up to 8 bits, or a body's input that may hold one?"""
    graph = x.producer.graph
    is_captured = isinstance(x.op, Parameter) and graph and graph.owner
    return bool(x.weight or is_captured) and x.dtype.is_integer and x.dtype.bits <= 8
