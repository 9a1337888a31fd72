"""The base class of ONNX dialect ops, which keep their source form unless a target lacks them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from graphwright.errors import InvalidModel, Unsupported
from graphwright.graph import DType, Fact, Tensor
from graphwright.ops.composite import Composite, as_tensors

if TYPE_CHECKING:
    from graphwright.ops.builder import Builder

_FLOAT_TYPES = {1: DType.f32, 10: DType.f16, 11: DType.f64, 16: DType.bf16}


class OnnxDialectOp(Composite):
    """An op with the name and inputs of an ONNX op, and that op's attributes as its fields.

    One reader and one writer serve all subclasses. Each defines `build`, which returns all outputs.
    """

    outputs: tuple[bool, ...] = (True,)  # which optional outputs the node has
    version: int = 0  # the lowest opset in which it can be written unchanged

    domain: ClassVar[str] = ""
    versions: ClassVar[tuple[int, ...]] = (1,)  # the opsets in which its definition changed
    # Attributes with only one supported value.
    fixed_attributes: ClassVar[Mapping[str, int | str]] = {}

    def build(self, b: Builder, /, *inputs: Any, **_: Any) -> Tensor | Sequence[Tensor]:
        raise NotImplementedError

    def decompose(self, b: Builder, *inputs: Tensor | None) -> Sequence[Tensor]:
        built = as_tensors(self.build(b, *inputs))
        if len(built) < len(self.outputs):
            raise Unsupported(f"it has {len(self.outputs)} outputs; {len(built)} are supported")
        return built[: len(self.outputs)]

    def output_types(self, *inputs: Fact | None) -> Sequence[DType]:
        raise Unsupported("the rank of an input is not known")

    def valid_in(self, opset: int, *inputs: Tensor | None) -> bool:
        """Whether the node has the same semantics in this opset of the default ONNX domain."""
        return bool(self.domain) or opset >= self.version

    def wants(self, output: int) -> bool:
        return output < len(self.outputs) and self.outputs[output]


def float_type(code: int, default: DType) -> DType:
    """The float type for an ONNX TensorProto type code. The code 0 gives `default`."""
    if code and code not in _FLOAT_TYPES:
        raise InvalidModel(f"the element type {code} is not a float type")
    return _FLOAT_TYPES.get(code, default)
