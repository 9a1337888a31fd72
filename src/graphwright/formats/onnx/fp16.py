"""Converting a lowered graph to fp16, except for tensors that must be exact or may overflow."""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum, auto

import numpy as np

from graphwright.formats.exporting.fp16 import fits_fp16
from graphwright.formats.onnx.emit import OnnxBuilder, OnnxOp
from graphwright.graph import ABSENT, DType, Graph, Node, Tensor, Weight
from graphwright.graph.recipes import Mapped
from graphwright.graph.weights import ArrayWeight


def _ops(names: str) -> set[str]:
    return set(names.split())


_LINEAR_LAYERS = {"Conv", "ConvTranspose", "Gemm", "MatMul"}
# Ops whose outputs are taken to fit fp16, however large their inputs are.
_BOUNDING = _ops(
    """Attention Cos Erf GroupNormalization HardSigmoid InstanceNormalization LayerNormalization
    LpNormalization RMSNormalization Sigmoid Sign Sin Softmax Softsign Sqrt Log Tanh"""
)
_GROWING = _ops(
    """Cosh CumProd CumSum Exp Pow Range ReduceL1 ReduceL2 ReduceProd ReduceSum ReduceSumSquare
    Sinh"""
)
# Ops that accept fp16 for all float inputs, apart from those in _EXACT_FROM.
_FP16_OPS = (_LINEAR_LAYERS | _BOUNDING) - {"Cos", "Sin"} | _ops(
    """Abs Add ArgMax ArgMin AveragePool BatchNormalization Clip Concat DepthToSpace Div Einsum Elu
    Expand Flatten GRU Gather GatherElements GatherND Gelu GlobalAveragePool GlobalMaxPool HardSwish
    LRN LSTM LeakyRelu LogSoftmax Max MaxPool Min Mish Mul Neg PRelu Pad RNN Reciprocal ReduceMax
    ReduceMean ReduceMin Relu Reshape Resize RotaryEmbedding ScatterElements ScatterND Selu Slice
    Softplus SpaceToDepth Split Squeeze Sub Sum Swish Tile TopK Transpose Trilu Unsqueeze Where"""
)
# Each op's first input that must stay f32: it and later ones are sizes, coordinates, angles,
# scales or thresholds.
_EXACT_FROM = {"Ceil": 0, "Cos": 0, "Floor": 0, "Range": 0, "Round": 0, "Sin": 0}
_EXACT_FROM |= {"GridSample": 1, "Resize": 1, "RoiAlign": 1, "Upsample": 1}
_EXACT_FROM |= {"NonMaxSuppression": 2, "QuantizeLinear": 1, "DequantizeLinear": 1}


class _Scale(Enum):
    """The estimated value range of an f32 tensor."""

    ORDINARY = auto()
    INDEX = auto()  # computed only from sizes and indices, which fp16 would round
    EXTREME = auto()  # too large or too small for f16


def compute_in_fp16(graph: Graph, opset: int) -> None:
    """Convert the graph in place. Its inputs and outputs, and its subgraphs', keep their types."""
    _Fp16Converter(graph, opset, {}, exact_outputs=False).run()


class _Fp16Converter:
    def __init__(
        self, graph: Graph, opset: int, scales: dict[Tensor, _Scale], *, exact_outputs: bool
    ) -> None:
        self._graph, self._b, self._scales = graph, OnnxBuilder(graph, opset), scales
        self._exact = _exact_tensors(graph, graph.outputs if exact_outputs else ())
        self._in_fp16: set[Tensor] = set()
        self._copies: dict[Tensor, Tensor] = {}  # each tensor's copy in the other precision

    def run(self) -> None:
        for node in self._graph.ordered():
            self._b.origin = node.origin
            floats = [t for t in node.inputs if t.dtype is DType.f32 or t in self._in_fp16]
            scale = self._scale_of(node, floats)
            for tensor in node.outputs:
                self._scales.setdefault(tensor, scale)
            if floats and self._can_convert(node, floats, scale):
                self._convert(node)
            elif node.op.kind not in ("Cast", "Shape", "Size"):
                node.rewire(
                    [self._other_precision(t) if t in self._in_fp16 else t for t in node.inputs]
                )
        self._graph.prune()

    def _scale_of(self, node: Node, floats: list[Tensor]) -> _Scale:
        kind, scales = node.op.kind, [self._scales.get(t, _Scale.ORDINARY) for t in floats]
        if node.outputs and (weight := node.output.weight) is not None:
            fits = weight.dtype is not DType.f32 or _fits(weight)
            return _Scale.ORDINARY if fits else _Scale.EXTREME
        if node.op.bodies:
            return self._convert_bodies(
                node, max(scales, key=lambda s: s.value, default=_Scale.ORDINARY)
            )
        if kind in _BOUNDING or not node.inputs or not node.outputs:
            return _Scale.ORDINARY
        if kind == "Range" or (kind == "Cast" and _is_wide_integer(node.inputs[0].dtype)):
            return _Scale.INDEX
        if kind == "ConstantOfShape" and isinstance(node.op, OnnxOp):
            value = node.op.attributes.get("value")
            fits = value is None or value.dtype is not DType.f32 or _fits(value)
            return _Scale.ORDINARY if fits else _Scale.EXTREME
        if (
            kind == "Div"
            and scales[1:]
            and scales[1] is not _Scale.ORDINARY
            and not floats[1].weight
        ):
            return _Scale.INDEX if _Scale.ORDINARY not in scales else _Scale.ORDINARY
        squares = kind == "Mul" and len(set(node.inputs)) == 1
        if kind in _GROWING or squares or _Scale.EXTREME in scales:
            is_layer = kind in _LINEAR_LAYERS and any(map(_is_matrix, floats))
            return _Scale.ORDINARY if is_layer else _Scale.EXTREME
        varying = {s for t, s in zip(floats, scales, strict=True) if not _is_small_constant(t)}
        return _Scale.INDEX if varying == {_Scale.INDEX} else _Scale.ORDINARY

    def _convert_bodies(self, node: Node, given: _Scale) -> _Scale:
        """Convert a node's subgraphs, and return the worst range of its inputs and their outputs.

        A loop feeds its outputs back, so a growing op anywhere in it makes its inputs extreme.
        """
        exact = any(tensor in self._exact for tensor in node.outputs)
        extreme = given is _Scale.EXTREME or any(
            inner.op.kind in _GROWING for body in node.op.bodies for inner in body.walk()
        )
        scales = [given]
        for body in node.op.bodies:
            entering = _Scale.EXTREME if extreme and node.op.kind != "If" else given
            self._scales.update(dict.fromkeys(body.inputs, entering))
            _Fp16Converter(body, self._b.opset, self._scales, exact_outputs=exact).run()
            scales += [self._scales.get(tensor, _Scale.ORDINARY) for tensor in body.outputs]
        return max(scales, key=lambda scale: scale.value)

    def _can_convert(self, node: Node, floats: list[Tensor], scale: _Scale) -> bool:
        op = node.op
        if not isinstance(op, OnnxOp) or op.version or op.type not in _FP16_OPS:
            return False
        data = [t for t in node.inputs[: _EXACT_FROM.get(op.type)] if t in floats]
        is_index = [self._scales.get(t) is _Scale.INDEX for t in data]
        return (
            scale is _Scale.ORDINARY
            and self._exact.isdisjoint(node.outputs)
            and all(self._scales.get(t) is not _Scale.EXTREME for t in data)
            and not (any if op.type in ("Mul", "Div") else all)(is_index)  # e.g. index * step
            # Runtimes match DequantizeLinear inputs to pick an integer kernel.
            and all(t.op.kind != "DequantizeLinear" for t in data)
        )

    def _convert(self, node: Node) -> None:
        first_exact = _EXACT_FROM.get(node.op.kind, len(node.inputs))
        node.rewire(
            [
                self._other_precision(t)
                if (t.dtype is DType.f32 if i < first_exact else t in self._in_fp16)
                else t
                for i, t in enumerate(node.inputs)
            ]
        )
        keeps_statistics = node.op.kind == "LayerNormalization"  # its other outputs stay f32
        for tensor in node.outputs[: 1 if keeps_statistics else None]:
            if tensor.dtype is DType.f32:
                tensor.fact = tensor.fact.with_dtype(DType.f16)
                self._in_fp16.add(tensor)

    def _other_precision(self, x: Tensor) -> Tensor:
        if x not in self._copies:
            dtype = DType.f32 if x in self._in_fp16 else DType.f16
            source = x.operands[0] if x.op.kind == "Cast" and dtype is DType.f16 else x
            if source.dtype is dtype:
                copy = source
            elif x.weight is not None:
                copy = self._b.constant(_as_fp16(x.weight))
                copy.names = x.names.copy()
            else:
                (copy,) = self._b.emit("Cast", [source], [x.fact.with_dtype(dtype)], to=dtype)
            self._copies[x], self._scales[copy] = copy, self._scales.get(x, _Scale.ORDINARY)
        return self._copies[x]


def _exact_tensors(graph: Graph, outputs: Iterable[Tensor]) -> set[Tensor]:
    """The tensors that must stay f32, as they feed a size, an index, an angle or a scale.

    The search stops at a Conv or MatMul with constant weights, which is inexact anyway.
    """
    stack = list(outputs)
    for node in graph.nodes:
        if (node.op.kind == "Cast" and node.output.dtype.is_integer) or (
            node.op.kind == "Mul" and any(map(_is_integer_product, node.inputs))
        ):
            stack += node.inputs
        elif node.op.kind in _EXACT_FROM:
            stack += node.inputs[_EXACT_FROM[node.op.kind] :]
        elif any(not _exact_tensors(body, ()).isdisjoint(body.inputs) for body in node.op.bodies):
            stack += node.inputs
    found: set[Tensor] = set()
    while stack:
        tensor = stack.pop()
        is_layer = tensor.op.kind in _LINEAR_LAYERS and any(map(_is_matrix, tensor.operands))
        if tensor not in found and tensor is not ABSENT and tensor.dtype.is_float and not is_layer:
            found.add(tensor)
            stack += tensor.operands
    return found


def _is_integer_product(x: Tensor) -> bool:
    return x.op.kind == "Cast" and x.operands[0].op.kind in ("ConvInteger", "MatMulInteger")


def _is_wide_integer(dtype: DType) -> bool:
    return dtype.is_integer and dtype.bits > 8


def _is_matrix(x: Tensor) -> bool:
    weight = (x.operands[0] if x.op.kind == "Cast" else x).weight
    return weight is not None and sum(size > 1 for size in weight.shape) > 1


def _is_small_constant(x: Tensor) -> bool:
    return x.weight is not None and not _is_matrix(x)


def _fits(weight: Weight) -> bool:
    return fits_fp16(weight, is_bulk=weight.size > 16)


def _as_fp16(weight: Weight) -> Weight:
    if weight.size < 1 << 14:
        return ArrayWeight(weight.array().astype(np.float16))
    return Mapped(DType.f16, lambda chunk: chunk.astype(np.float16), DType.f16, weight)
