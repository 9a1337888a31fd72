"""Building our ops from TFLite's operators."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.importing.cutting import Scope
from graphwright.formats.importing.importer import Importer, Tensors
from graphwright.formats.importing.request import Request
from graphwright.formats.tflite.faults import Site, faults
from graphwright.formats.tflite.node import OPERATORS, LiteNode
from graphwright.formats.tflite.quantization import dequantized, input_levels, quantized
from graphwright.formats.tflite.state import State
from graphwright.formats.tflite.tensors import Levels, TensorInfo
from graphwright.formats.tflite.wiring import Body, Call, Node, Payload, Variable, Wiring
from graphwright.graph import DType, Fact, Origin, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.opaque import UNKNOWN_OP, Opaque
from graphwright.ops.quantization import Quantize

# These work on the stored integers of a quantised tensor.
_RAW = frozenset(
    """BITCAST CAST DENSIFY FILL FLOOR_DIV FLOOR_MOD HASHTABLE_LOOKUP IF MATRIX_DIAG NEG ONE_HOT
    RANK SCATTER_ND SHAPE SPARSE_TO_DENSE STABLEHLO_CASE STABLEHLO_COMPOSITE UNIQUE WHERE WHILE
    ZEROS_LIKE""".split()  # noqa: SIM905
)
# These compute fractions, so integers need a scale.
_FRACTIONAL = frozenset(
    """AVERAGE_POOL_2D CONV_2D DEPTHWISE_CONV_2D ELU EXP FULLY_CONNECTED GELU HARD_SWISH
    L2_NORMALIZATION LEAKY_RELU LOG LOGISTIC LOG_SOFTMAX PRELU RSQRT SOFTMAX SQRT TANH
    TRANSPOSE_CONV""".split()  # noqa: SIM905
)
# These only copy elements.
_MOVES = frozenset(
    """BROADCAST_TO DEPTH_TO_SPACE DYNAMIC_UPDATE_SLICE EXPAND_DIMS GATHER GATHER_ND MIRROR_PAD PACK
    RESHAPE REVERSE_V2 SLICE SPACE_TO_DEPTH SPLIT SPLIT_V SQUEEZE STRIDED_SLICE TILE TRANSPOSE
    UNPACK""".split()  # noqa: SIM905
)
# These ignore the scales of integers that have over 16 bits.
_RAW_IF_WIDE = frozenset("ADD DIV EQUAL MUL NOT_EQUAL POW SQUARED_DIFFERENCE SUB SUM".split())  # noqa: SIM905
_REFUSALS = {
    **dict.fromkeys(
        ("HASHTABLE", "HASHTABLE_FIND", "HASHTABLE_IMPORT", "HASHTABLE_SIZE", "SKIP_GRAM"),
        "it works on strings",
    ),
    "LSH_PROJECTION": "no target has its hash function",
    "STABLEHLO_RNG_BIT_GENERATOR": "no target has its generator",
    "edgetpu-custom-op": "it is compiled for the Edge TPU. Convert the model that it came from",
}


class LiteImporter(Importer[Payload]):
    format, operators = "TFLite", OPERATORS

    def __init__(self, request: Request, wiring: Wiring, main: Body) -> None:
        super().__init__(request)
        self.state = State(request, wiring, main, self.convert_body)
        self.faults: dict[str, Origin] = {}  # each with the first node that has it

    def view(self, node: Node, scope: Scope) -> LiteNode:
        assert isinstance(node.payload, Call)
        return LiteNode(node.payload, node.outputs, self._import_body)

    def read(self, b: Builder, node: Node, inputs: Tensors, scope: Scope) -> Tensors:
        call, kind = node.payload, node.origin.kind
        if call is None:
            return inputs
        if isinstance(call, TensorInfo):
            return [b.constant(call.weight)]
        if isinstance(call, Variable):
            return [self.state.read(b, call, *inputs)]
        if self.reader(kind) is None:
            raise Unsupported(_why_unknown(kind))
        if any(x and x.dtype in (DType.string, DType.opaque) for x in inputs):
            raise Unsupported("it works on strings, lists or handles")
        if kind in _FRACTIONAL:
            _check_scaled(*call.outputs)
        operands = inputs
        if not (is_raw := _is_raw(call, inputs)):
            pairs = zip(inputs, input_levels(call), strict=False)
            operands = [_real(b, call, *pair) for pair in pairs]
        outputs = list(super().read(b, node, operands, scope))
        for index, (y, declared) in enumerate(zip(outputs, call.outputs, strict=False)):
            if y and declared and declared.dtype.is_real:
                outputs[index] = b.cast(y, declared.dtype) if is_raw else _stored(b, y, declared)
        if outputs and outputs[0] and kind not in self.extension_readers:
            for fault in faults(Site(call, inputs, outputs[0])):
                self.faults.setdefault(fault, node.origin)
        return outputs

    def opaque(
        self, b: Builder, node: Node, inputs: Tensors, scope: Scope, error: Unsupported
    ) -> Sequence[Tensor]:
        facts = [Fact(DType.dynamic, None)] * len(node.outputs)
        for index, y in enumerate(node.payload.outputs if isinstance(node.payload, Call) else ()):
            if y and y.dtype.is_real:
                sizes = [b.graph.symbols.fresh("n") if size is None else size for size in y.dims]
                facts[index] = Fact(y.dtype, sizes or None)  # a file's [] may be an unknown rank
        op = Opaque(self.format, node.origin.kind, outputs=tuple(facts), reason=error.one_line)
        return b.node(op, *inputs).outputs

    def _import_body(
        self, b: Builder, call: Call, body: Body, inputs: Sequence[Tensor]
    ) -> list[Tensor]:
        count = len(inputs) - len(call.variables)
        if count != len(body.inputs):
            raise InvalidModel(f"a subgraph has {len(body.inputs)} inputs, but gets {count}")
        values = dict(zip(call.variables, inputs[count:], strict=True))
        scope = dict(zip(body.inputs, inputs[:count], strict=True))
        scope |= {name: values[variable] for variable, name in body.first.items()}
        results = self.convert_body(b, body.nodes, [*body.outputs, *body.last.values()], scope)
        values.update(zip(body.last, results[len(body.outputs) :], strict=True))
        return [*results[: len(body.outputs)], *values.values()]


def _why_unknown(kind: str) -> str:
    if kind.startswith("Flex"):
        return "it is a Flex op, which only TensorFlow runs. Convert the SavedModel instead"
    return _REFUSALS.get(kind, UNKNOWN_OP)


def _is_raw(call: Call, inputs: Tensors) -> bool:
    kind = call.operator.kind
    if kind == "BATCH_MATMUL":  # for an i32 result, the kernel ignores scales and zero points
        return any(y and y.dtype is DType.i32 for y in call.outputs)
    if kind in ("LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"):
        return any(x and x.levels and x.dtype.bits > 8 for x in call.inputs)
    if kind in _RAW_IF_WIDE:
        return any(x and x.levels and x.dtype.bits > 16 for x in call.inputs)
    return kind in _RAW or (kind in _MOVES and _moves_integers(call, inputs))


def _moves_integers(call: Call, inputs: Tensors) -> bool:
    """A move between two quantised ops goes through floats, so that it can join their kernels."""
    if not any(x and isinstance(x.op, Quantize) for x in inputs):
        return True
    data = [x for x in (*call.inputs, *call.outputs) if x and x.dtype.bits <= 16]
    return len({x.levels for x in data}) > 1  # the kernel does not rescale


def _real(b: Builder, call: Call, x: Tensor | None, levels: Levels | None) -> Tensor | None:
    """The values that a tensor stands for."""
    if x is None or levels is None:
        return x
    is_layer = not call.operator.is_custom and call.operator.kind != "DEQUANTIZE"
    if is_layer and x.dtype is DType.u8 and any(y and y.dtype.is_float for y in call.outputs):
        # The first hybrid models declared their signed weights as u8.
        x, levels = b.cast(x, DType.i8), levels.replace(zero=None)
    return dequantized(b, x, levels)


def _stored(b: Builder, y: Tensor, declared: TensorInfo) -> Tensor:
    if y.dtype.is_float and declared.levels:
        return quantized(b, y, declared.levels, declared.dtype)
    if y.dtype.is_float:
        _check_scaled(declared)
    return b.cast(y, declared.dtype)


def _check_scaled(*results: TensorInfo | None) -> None:
    for y in results:
        if y and y.dtype.is_integer and not y.levels:
            raise Unsupported(f"its result is {y.dtype}, but has no scale")
