"""The view of a TFLite operator that readers get, and the registry of readers."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from math import inf
from typing import Any, TypeAlias

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.importing.attributes import NodeView
from graphwright.formats.importing.operators import Operators
from graphwright.formats.tflite.quantization import saturates_within
from graphwright.formats.tflite.wiring import Body, Call
from graphwright.graph import DType, Tensor
from graphwright.ops.activations import Clamp, Relu
from graphwright.ops.builder import Builder

OPERATORS = Operators("graphwright.formats.tflite.read")
reads = OPERATORS.reads
"""Registers a reader. It sees quantised tensors as floats, and its results are then quantised or
cast to the types that the file declares. An op with state returns the new state last.
"""

ImportBody: TypeAlias = Callable[[Builder, Call, Body, Sequence[Tensor]], list[Tensor]]

BOUNDS = {"RELU": (0.0, inf), "RELU6": (0.0, 6.0), "RELU_N1_TO_1": (-1.0, 1.0)}

# These repeat a tensor's type, or choose how a kernel rounds its own intermediate values.
_DESCRIPTIVE = (
    *("in_data_type", "out_data_type", "out_type", "output_type", "idx_out_type"),
    *("quantized_bias_type", "asymmetric_quantize_inputs", "pot_scale_int16"),
)
_PACKED = frozenset({"Convolution2DTransposeBias", "MaxPoolingWithArgmax2D", "MaxUnpooling2D"})
_FLEXBUFFER_LIMIT = 1 << 16  # values
_DECODERS: dict[str, Callable[[Any], object]] = {
    "int": int,
    "flag": bool,
    "float": float,
    "string": str.__str__,
    "ints": lambda values: tuple(map(int, values)),
    "floats": lambda values: tuple(map(float, values)),
    "strings": lambda values: tuple(map(str.__str__, values)),
}


class LiteNode(NodeView):
    """An operator's options. One that has the schema's default is absent, as it is in the file."""

    def __init__(self, call: Call, outputs: Sequence[str], import_body: ImportBody) -> None:
        op = call.operator
        self.call, self._import_body = call, import_body
        is_flexbuffer = op.is_custom and op.kind not in _PACKED
        self._values = flexbuffer_map(op.custom_options) if is_flexbuffer else op.options
        super().__init__(op.kind, self._values, outputs)
        self.ignore(*_DESCRIPTIVE, *(name for name in self._values if name.startswith("_")))

    @property
    def result_type(self) -> DType:
        if not self.call.outputs or (result := self.call.outputs[0]) is None:
            raise InvalidModel("it has no output")
        return result.dtype

    def body(self, b: Builder, index: int, inputs: Sequence[Tensor]) -> list[Tensor]:
        """Import one of the op's subgraphs."""
        return self._import_body(b, self.call, self.call.bodies[index], inputs)

    def activated(self, b: Builder, y: Tensor) -> Tensor:
        """Apply the fused activation."""
        name = self.string("fused_activation_function", "NONE")
        if name == "NONE":
            return y
        if name not in BOUNDS:
            raise Unsupported(f"its fused activation is {name}, on which TFLite's kernels disagree")
        return self.clamped(b, y, *BOUNDS[name])

    def clamped(self, b: Builder, y: Tensor, low: float, high: float) -> Tensor:
        if (result := self.call.outputs[0]) and saturates_within(result, low, high):
            return y
        return b(Relu() if high == inf else Clamp(low, high), y)

    def _decode(self, name: str, kind: str) -> object:
        try:
            return _DECODERS[kind](self._values[name])
        except (KeyError, OverflowError, TypeError, ValueError):
            raise InvalidModel(f"the option {name!r} has the wrong type") from None


def flexbuffer_map(data: bytes) -> dict[str, Any]:
    """A custom op's options: scalars, strings and flat vectors. Any other value is None."""
    if not data:
        return {}
    from flatbuffers import flexbuffers

    allowance = min(_FLEXBUFFER_LIMIT, 2 * len(data))

    def plain(item: Any) -> object:
        return item.Value if item.IsNumeric or item.IsBool or item.IsString else None

    def value(item: Any) -> object:
        if item.IsTypedVector or item.IsFixedTypedVector:
            items = item.AsTypedVector if item.IsTypedVector else item.AsFixedTypedVector
        elif item.IsVector and not item.IsMap:
            items = item.AsVector
        else:
            return plain(item)
        return [plain(items[index]) for index in indices(items)]

    def indices(items: Any) -> range:
        nonlocal allowance
        if (allowance := allowance - len(items)) < 0:
            raise ValueError("too many values")
        return range(len(items))

    try:
        entries = flexbuffers.GetRoot(data).AsMap
        keys, items = entries.Keys, entries.Values
        return {keys[index].AsKey: value(items[index]) for index in indices(keys)}
    except (AssertionError, LookupError, OverflowError, TypeError, ValueError, struct.error):
        raise Unsupported("its custom options are not a flexbuffer map") from None
