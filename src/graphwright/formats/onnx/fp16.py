"""Converting a lowered graph to fp16, except for tensors that must be exact or may overflow."""

from __future__ import annotations

from enum import IntEnum, auto

import numpy as np

from graphwright.formats.onnx.emit import OnnxBuilder, OnnxOp
from graphwright.graph import DType, Graph, Node, Tensor, Weight
from graphwright.graph.recipes import Mapped
from graphwright.graph.weights import ArrayWeight
from graphwright.passes.precision.pins import Pins
from graphwright.passes.precision.survival import survives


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
# Ops that accept fp16 for all the inputs that `_data_inputs` lists.
_FP16_OPS = (_LINEAR_LAYERS | _BOUNDING) - {"Cos", "Sin"} | _ops(
    """Abs Add ArgMax ArgMin AveragePool BatchNormalization Clip Concat DepthToSpace Div Einsum Elu
    Expand Flatten GRU Gather GatherElements GatherND Gelu GlobalAveragePool GlobalMaxPool HardSwish
    LRN LSTM LeakyRelu LogSoftmax Max MaxPool Min Mish Mul Neg PRelu Pad RNN Reciprocal ReduceMax
    ReduceMean ReduceMin Relu Reshape Resize RotaryEmbedding ScatterElements ScatterND Selu Slice
    Softplus SpaceToDepth Split Squeeze Sub Sum Swish Tile TopK Transpose Trilu Unsqueeze Where"""
)
_LEAST_FILL = 1000  # f16 rounds a sum of this size to halves


class _Scale(IntEnum):
    """The estimated value range of an f32 tensor. A later one suits f16 less."""

    ORDINARY = auto()
    INDEX = auto()  # computed only from sizes and indices, which fp16 would round
    EXTREME = auto()  # too large or too small for f16, or so large that it drowns a term


def compute_in_fp16(graph: Graph, opset: int, pins: Pins) -> None:
    """Convert the graph in place. Its inputs and outputs, and its subgraphs', keep their types."""
    _Fp16Converter(graph, opset, pins, dict.fromkeys(pins.unfit, _Scale.EXTREME)).run()


class _Fp16Converter:
    def __init__(self, graph: Graph, opset: int, pins: Pins, scales: dict[Tensor, _Scale]) -> None:
        self._graph, self._b = graph, OnnxBuilder(graph, opset)
        self._pins, self._scales = pins, scales
        self._in_fp16: set[Tensor] = set()
        self._copies: dict[Tensor, Tensor] = {}  # each tensor's copy in the other precision

    def run(self) -> None:
        for node in self._graph.ordered():
            self._b.origin = node.origin
            floats = [t for t in node.inputs if t.dtype is DType.f32 or t in self._in_fp16]
            if node.op.bodies:
                scale = self._convert_bodies(node, self._worst(floats))
            else:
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

    def _scale(self, x: Tensor) -> _Scale:
        return self._scales.get(x, _Scale.ORDINARY)

    def _worst(self, tensors: list[Tensor]) -> _Scale:
        return max(map(self._scale, tensors), default=_Scale.ORDINARY)

    def _scale_of(self, node: Node, floats: list[Tensor]) -> _Scale:
        """The range of a node's results, given its float inputs."""
        if (own := _own_scale(node)) is not None:
            return own
        if node.op.kind in _LINEAR_LAYERS and (matrices := [*filter(_is_matrix, floats)]):
            return self._worst(matrices)  # its weights were trained to give ordinary results
        if node.op.kind == "Div" and floats and (quotient := self._quotient_scale(*floats)):
            return quotient
        if self._worst(floats) is _Scale.EXTREME:
            return _Scale.EXTREME
        varying = {self._scale(t) for t in floats if not _is_small_constant(t)}
        if node.op.kind == "Concat":  # as of class numbers beside their scores
            return max(varying, default=_Scale.ORDINARY)
        return _Scale.INDEX if varying == {_Scale.INDEX} else _Scale.ORDINARY

    def _quotient_scale(self, *operands: Tensor) -> _Scale | None:
        """Dividing by a computed sum or count brings a value back into range."""
        x, divisor = operands[0], operands[-1]
        if divisor.weight or self._scale(divisor) is _Scale.ORDINARY:
            return None
        return _Scale.ORDINARY if self._scale(x) is _Scale.ORDINARY else _Scale.INDEX

    def _convert_bodies(self, node: Node, given: _Scale) -> _Scale:
        """Convert a node's subgraphs, and return the worst range of its inputs and their outputs.

        A loop feeds its outputs back, so a growing op anywhere in it makes its inputs extreme.
        """
        extreme = given is _Scale.EXTREME or any(
            inner.op.kind in _GROWING for body in node.op.bodies for inner in body.walk()
        )
        for body in node.op.bodies:
            entering = _Scale.EXTREME if extreme and node.op.kind != "If" else given
            self._scales.update(dict.fromkeys(body.inputs, entering))
            _Fp16Converter(body, self._b.opset, self._pins, self._scales).run()
        return max(given, *(self._worst(body.outputs) for body in node.op.bodies))

    def _can_convert(self, node: Node, floats: list[Tensor], scale: _Scale) -> bool:
        op = node.op
        if not isinstance(op, OnnxOp) or op.version or op.type not in _FP16_OPS:
            return False
        if op.attributes.get("reduction", "none") != "none":  # onnxruntime scatters so only in f32
            return False
        data = [t for t in _data_inputs(node) if t in floats]
        is_index = [self._scale(t) is _Scale.INDEX for t in data]
        return (
            scale is _Scale.ORDINARY
            and not self._pins.holds(node, data)
            and self._worst(data) is not _Scale.EXTREME
            and not (any if op.type in ("Mul", "Div") else all)(is_index)  # e.g. index * step
            # Runtimes match DequantizeLinear inputs to pick an integer kernel.
            and all(t.op.kind != "DequantizeLinear" for t in data)
        )

    def _convert(self, node: Node) -> None:
        data = len(_data_inputs(node))
        node.rewire(
            [
                self._other_precision(t)
                if (t.dtype is DType.f32 if i < data else t in self._in_fp16)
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
            self._copies[x], self._scales[copy] = copy, self._scale(x)
        return self._copies[x]


def _own_scale(node: Node) -> _Scale | None:
    """The range of an op's results, where it does not depend on its inputs' ranges."""
    op = node.op
    if any(map(_is_mask, node.outputs)):
        return _Scale.EXTREME
    if op.kind in _BOUNDING or not node.inputs or not node.outputs:
        return _Scale.ORDINARY
    if op.kind == "Range" or (op.kind == "Cast" and _is_wide_integer(node.inputs[0].dtype)):
        return _Scale.INDEX
    if op.kind == "ConstantOfShape" and isinstance(op, OnnxOp):
        value = op.attributes.get("value")
        fits = value is None or (survives(value) and not _holds_fills(value))
        return _Scale.ORDINARY if fits else _Scale.EXTREME
    is_square = op.kind == "Mul" and len(set(node.inputs)) == 1
    return _Scale.EXTREME if op.kind in _GROWING or is_square else None


def _data_inputs(node: Node) -> list[Tensor]:
    """The inputs that have the type of the result, if they are floats."""
    return node.inputs[:1] if node.op.kind == "Resize" else node.inputs


def _is_wide_integer(dtype: DType) -> bool:
    return dtype.is_integer and dtype.bits > 8


def _stored(x: Tensor) -> Weight | None:
    return (x.operands[0] if x.op.kind == "Cast" else x).weight


def _is_mask(x: Tensor) -> bool:
    """In a row that is masked throughout, the scores still count, and must survive the fill."""
    weight = _stored(x) if x.dtype is DType.f32 else None
    if not weight or not weight.dtype.is_float:
        return False
    readers = {user.op.kind for user in x.consumers}
    return bool(readers - _LINEAR_LAYERS - {"DequantizeLinear"}) and _holds_fills(weight)


def _holds_fills(weight: Weight) -> bool:
    """Is each element 0 or large? An infinity is no fill: it drowns a term in f32 too."""
    found = False
    for chunk in weight.chunks():
        sizes = np.abs(chunk.astype(np.float32))
        if ((sizes > 0) & (sizes < _LEAST_FILL)).any():
            return False
        found |= bool(sizes[np.isfinite(sizes)].any())
    return found


def _is_matrix(x: Tensor) -> bool:
    weight = _stored(x)
    return weight is not None and sum(size > 1 for size in weight.shape) > 1


def _is_small_constant(x: Tensor) -> bool:
    return _stored(x) is not None and not _is_matrix(x)


def _as_fp16(weight: Weight) -> Weight:
    if weight.size < 1 << 14:
        return ArrayWeight(weight.array().astype(np.float16))
    return Mapped(DType.f16, lambda chunk: chunk.astype(np.float16), DType.f16, weight)
