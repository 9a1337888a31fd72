"""Quantisation."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import inf, prod

import numpy as np

from graphwright import dims
from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.onnx.emit import FORMAT, OnnxBuilder
from graphwright.formats.onnx.schema import OLDEST_OPSET
from graphwright.formats.onnx.workarounds.barrier import barrier
from graphwright.formats.onnx.workarounds.products import may_be_stored_levels
from graphwright.graph import DType, Node, Op, Tensor
from graphwright.graph.search import downstream, upstream
from graphwright.ops.convolution import Conv
from graphwright.ops.quantization import Dequantize, Quantize
from graphwright.ops.reductions import ReduceMean
from graphwright.ops.support.known import may_be_empty_alone
from graphwright.passes.fuse.dequantize import inherits_levels
from graphwright.passes.precision.demands import is_a
from graphwright.rewrite import Replacement

_LAYERS = "Conv", "MatMul", "Gemm"
_SEARCH_LIMIT = 16  # tensors


@workaround(
    Quantize,
    fault="Merges two pairs of QuantizeLinear and DequantizeLinear into one, with other levels",
    remedy="A warning that names the setting which prevents it",
    when="The pairs follow each other, and their scales or zero points differ",
)
def requantization(b: Patcher, op: Quantize, x: Tensor, *levels: Tensor) -> None:
    match x:
        case Tensor(Dequantize(), [Tensor(Quantize() as first, _), *earlier]) if first.to is op.to:
            before, after = ([y.fact.scalar for y in pair] for pair in (earlier, levels))
            is_merged = x.has_one_consumer and None not in (*before, *after)
            if is_merged and before != after:
                b.warn(
                    "onnxruntime merges this quantisation with the one before; "
                    "set session.disable_double_qdq_remover to 1 to keep both"
                )


@workaround(
    "Conv",
    "MatMul",
    fault="Takes the scales of quantised weights to be those of the output channels",
    remedy="Two negations of the weights, so that the layer runs in floats",
    when="Both operands are quantised, and the scales run along another axis",
)
def scales_of_other_axis(b: Patcher, op: Op, x: Tensor, y: Tensor, *bias: Tensor) -> Replacement:
    match x.op, y:
        case Dequantize(), Tensor(Dequantize(axis=axis), [_, scale, *_]) if y.shape:
            outputs = 0 if is_a(op, "Conv") else y.rank - 1 - getattr(op, "transpose_b", False)
            if scale.fact.size != 1 and axis % y.rank != outputs:
                return b.become(op, x, barrier(b, y), *bias)
    return None


@workaround(
    *_LAYERS,
    fault="Fuses an int8 layer whose input has a scale for each channel, and then cannot run it",
    remedy="Two negations of the weights, so that the layer runs in floats",
    when="The weights are quantised too",
)
def input_scaled_by_channel(b: Patcher, op: Op, x: Tensor, y: Tensor, *bias: Tensor) -> Replacement:
    is_int8 = is_a(x.op, "Dequantize") and is_a(y.op, "Dequantize")
    return (
        b.become(op, x, barrier(b, y), *bias) if is_int8 and x.operands[1].fact.size != 1 else None
    )


@workaround(
    Quantize,
    fault="Fuses an int8 layer whose result has a scale for each channel, and then cannot run it",
    remedy="Two negations of the result, so that the layer runs in floats",
    when="A convolution or product of quantised operands is quantised so",
)
def result_scaled_by_channel(b: Patcher, op: Quantize, x: Tensor, *levels: Tensor) -> Replacement:
    is_int8 = is_a(x.op, *_LAYERS) and is_a(x.operands[0].op, "Dequantize")
    return b.become(op, barrier(b, x), *levels) if is_int8 and levels[0].fact.size != 1 else None


@workaround(
    Quantize,
    fault="Runs an int8 layer in floats if an activation narrows the range of its result",
    remedy="The same quantisation before the activation too, which changes no value",
    when="The source is not ONNX",
)
def clamped_int8_layer(b: Patcher, op: Quantize, x: Tensor, *levels: Tensor) -> Replacement:
    if b.model.format == FORMAT or op.to.bits != 8 or not is_a(x.op, "Relu", "Clamp"):
        return None
    (y,) = x.operands
    if not is_a(y.op, "Conv", "Gemm") or not is_a(y.operands[0].op, "Dequantize"):
        return None
    if not _is_per_tensor(levels) or not op.to.is_integer or not y.has_one_consumer:
        return None
    rounded = b(Dequantize(x.dtype), b(op, y, *levels), *levels)
    return b.become(op, b(x.op, rounded), *levels)


@workaround(
    *_LAYERS,
    fault="Quantises a float bias to 32 bits, which it may exceed",
    remedy="Two negations between the layer and its bias",
    when="The layer reads 16-bit activations, or a bias is vast beside the scales",
)
def wide_bias(b: Patcher, op: Op, x: Tensor, y: Tensor, bias: Tensor | None = None) -> Replacement:
    is_wide = is_a(x.op, "Dequantize") and x.operands[0].dtype.bits == 16
    if not is_wide and not _exceeds_32_bits(b.root):
        return None
    if is_a(op, "MatMul"):  # the runtime makes a Gemm of it and its Add
        is_biased = any(is_a(user.op, "Add") for user in b.root.output.consumers)
        return barrier(b, b(op, x, y)) if is_biased else None
    if bias is None or getattr(op, "beta", 1) != 1:
        return None
    if is_a(bias.op, "Dequantize") and bias.operands[0].dtype is DType.i32:
        return None
    product = barrier(b, b(op, x, y))
    return op.add_bias(b, product, bias) if isinstance(op, Conv) else b.add(product, bias)


def _exceeds_32_bits(layer: Node) -> bool:
    """Does a bias, counted in the steps of the layer's product? A pruned channel has tiny ones."""
    x, w, *biases = layer.inputs
    if not is_a(w.op, "Dequantize") or not (scales := w.operands[1].weight):
        return False
    sources = (y.producer for y in upstream(x, inherits_levels) if is_a(y.op, "Dequantize"))
    steps = min(_scales(sources), default=inf) * np.abs(scales.array()).ravel().astype(np.float64)
    if is_a(layer.op, "MatMul"):
        biases = [y for n in layer.output.consumers if is_a(n.op, "Add") for y in n.inputs]
    sizes = (np.abs(y.weight.array()).ravel() for y in biases if y.weight)
    return any(
        np.any(size >= 2**31 * (steps if size.size == steps.size else steps.min(initial=inf)))
        for size in sizes
    )


@workaround(
    "Convolution",
    "MatMul",
    "Gemm",
    fault="Quantises the float weights of a layer between quantised tensors, with one scale",
    remedy="Two negations of the result, so that the layer runs in floats",
    when="The weights are not those of a DequantizeLinear, and the source is not ONNX",
)
def float_weights(b: Patcher, op: Op, x: Tensor, w: Tensor, *rest: Tensor | None) -> Replacement:
    if b.model.format == FORMAT or not has_levels(x) or has_levels(w) or not _is_constant(w):
        return None
    results = downstream(b.root.output, _may_precede_quantize, _SEARCH_LIMIT)
    is_quantized = any(is_a(user.op, "Quantize") for y in results for user in y.consumers)
    return barrier(b, b(op, x, w, *rest)) if is_quantized else None


def _is_constant(x: Tensor) -> bool:
    return not any(is_a(y.op, "Parameter") for y in upstream(x, lambda _: True, _SEARCH_LIMIT))


def _may_precede_quantize(node: Node) -> bool:
    """Does the optimiser join it to the layer before it, or move a QuantizeLinear across it?"""
    is_bias = is_a(node.op, "Add") and any(x.weight for x in node.inputs)
    return is_bias or is_a(node.op, "Relu", "Clamp") or inherits_levels(node)


@workaround(
    "MatMul",
    "Gemm",
    fault="Leaves the result of an int8 product uninitialised if it sums over an empty axis",
    remedy="Two negations of an operand, so that the product runs in floats",
    when="That axis may be empty while the result is not, and the source is not ONNX",
)
def int8_product_of_nothing(
    b: Patcher, op: Op, x: Tensor, y: Tensor, bias: Tensor | None = None
) -> Replacement:
    result = b.root.output
    if b.model.format == FORMAT or not x.shape or not y.shape or result.shape is None:
        return None
    if not all(map(has_levels, (x, y))):
        return None
    x_size = x.dims[max(x.rank - 1 - getattr(op, "transpose_a", False), 0)]
    y_size = y.dims[max(y.rank - 2 + getattr(op, "transpose_b", False), 0)]
    if all(size == 0 or may_be_empty_alone(size, result) for size in (x_size, y_size)):
        return b.become(op, x, barrier(b, y), *filter(None, [bias]))
    return None


def has_levels(x: Tensor) -> bool:
    return any(is_a(source.op, "Dequantize") for source in upstream(x, inherits_levels))


@workaround(
    ReduceMean,
    fault="Fails in an int8 global average whose result has far finer levels than its input",
    remedy="Two negations of the result, so that it runs in floats",
    when="One step of the input may move the mean by 256 steps, as where the input is centred",
)
def finely_quantized_mean(b: Patcher, op: ReduceMean, x: Tensor) -> Replacement:
    sources = (y.producer for y in upstream(x, inherits_levels) if is_a(y.op, "Dequantize"))
    users = (n for y in downstream(b.root.output, inherits_levels) for n in y.consumers)
    before, after = _scales(sources), _scales(n for n in users if is_a(n.op, "Quantize"))
    if not before or not after or x.shape is None:
        return None
    count = prod(max(dims.lowest(x.dims[axis]), 1) for axis in op.axes)
    return barrier(b, b(op, x)) if max(before) >= 256 * count * min(after) else None


def _scales(nodes: Iterable[Node]) -> list[float]:
    return [scale for node in nodes if (scale := node.inputs[1].fact.scalar)]


@workaround(
    Dequantize,
    fault="Aborts as it copies a DequantizeLinear past a reshape whose result a body captures",
    remedy="Two negations after the DequantizeLinear",
    when="Its result is reshaped, transposed or sliced, and then read by a loop or a branch",
)
def captured_levels(b: Patcher, op: Dequantize, q: Tensor, *levels: Tensor) -> Replacement:
    _, *moved = downstream(b.root.output, inherits_levels)
    if levels[0].fact.size != 1 or not any(user.op.bodies for y in moved for user in y.consumers):
        return None
    return barrier(b, b(op, q, *levels))


@workaround(
    Dequantize,
    fault="On x86, runs a layer in floats if its signed activations are read twice or are an "
    "input, and cannot load a model that moves or pools them",
    remedy="Unsigned activations, which have the same values",
    when="The source is not ONNX",
)
def signed_activations(b: Patcher, op: Dequantize, q: Tensor, *levels: Tensor) -> Replacement:
    if q.dtype is not DType.i8 or b.model.format == FORMAT or not _is_per_tensor(levels):
        return None
    users = b.root.output.consumers
    is_moved = any(map(inherits_levels, users))
    if q.weight and (is_moved or all(is_a(n.op, "Add", "Multiply", "Concat") for n in users)):
        stored = b.constant(q.weight.array().view(DType.u8.numpy) ^ 0x80)
        return b.sealed(op, stored, *_unsigned(b, *levels))
    if isinstance(q.op, Quantize) and _is_per_tensor(q.operands[1:]):
        first, (x, *forth) = q.op, q.operands
    elif not q.weight and (is_moved or any(is_a(n.op, *_LAYERS) for n in users)):
        first, x, forth = Quantize(DType.i8), b.sealed(op, q, *levels), [*levels]
    else:
        return None
    unsigned = b.sealed(first.replace(to=DType.u8), x, *_unsigned(b, *forth))
    return b.sealed(op, unsigned, *_unsigned(b, *levels))


@workaround(
    Quantize,
    fault="Runs a layer in floats if it reads unsigned activations and gives signed ones",
    remedy="An unsigned result, which is then quantised again",
    when="The source is not ONNX, and the layer gives an output of the model",
)
def signed_result(b: Patcher, op: Quantize, x: Tensor, *levels: Tensor) -> Replacement:
    if op.to is not DType.i8 or b.model.format == FORMAT or not _is_per_tensor(levels):
        return None
    ends = (user for y in downstream(b.root.output, _is_transpose) for user in y.consumers)
    if not is_a(x.op, *_LAYERS) or not any(is_a(n.op, "Result") for n in ends):
        return None
    shifted = _unsigned(b, *levels)
    unsigned = b.sealed(op.replace(to=DType.u8), x, *shifted)
    return b.sealed(op, b.sealed(Dequantize(x.dtype), unsigned, *shifted), *levels)


@workaround(
    Dequantize,
    "DequantizeLinear",
    fault="Cannot load a product in a body if its quantised weights are stored outside that body",
    remedy="Transposes that move no axis, which the runtime folds into the body's own initialisers",
    when="A loop or a branch dequantises the weights of a product",
    portable=False,
)
def weights_outside_body(b: Patcher, op: Op, q: Tensor, *levels: Tensor | None) -> Replacement:
    """The source may have them in the body, but we write large weights in the main graph."""
    if not b.graph.owner or not may_be_stored_levels(q) or len(q.shape or ()) != 2:
        return None
    weights = downstream(b.root.output, lambda node: is_a(node.op, "Convert", "Transpose"))
    users = (node for y in weights for node in y.consumers if node.inputs[0] is not y)
    if not any(is_a(node.op, "MatMul", "Gemm") for node in users):
        return None
    lowered = OnnxBuilder(b.graph, OLDEST_OPSET)  # our own Transpose would be folded

    def copied(x: Tensor) -> Tensor:
        perm = [0, 1] if len(x.shape or ()) == 2 else None
        return lowered.emit("Transpose", [x], [x.fact.without_values()], perm=perm)[0]

    return b.become(op, *(x and copied(x) for x in (q, *levels)))


def _is_per_tensor(levels: Sequence[Tensor]) -> bool:
    return len(levels) == 2 and all(x.shape == () and x.weight for x in levels)


def _is_transpose(node: Node) -> bool:
    return is_a(node.op, "Transpose")


def _unsigned(b: Patcher, scale: Tensor, zero: Tensor) -> tuple[Tensor, Tensor]:
    return scale, b.constant(int(zero.fact.scalar or 0) + 128, DType.u8)
