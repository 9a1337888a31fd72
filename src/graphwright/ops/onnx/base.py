"""Large ONNX ops that are kept as the source wrote them, until a target lacks them."""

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
    """Has the name and the inputs of an ONNX op. A subclass's fields are that op's attributes.

    So one reader and one writer serve them all. Give it `build`, which returns every output.
    """

    outputs: tuple[bool, ...] = (True,)  # which ones the node lists
    version: int = 0  # the opset from which on it can be written as it is

    domain: ClassVar[str] = ""
    versions: ClassVar[tuple[int, ...]] = (1,)  # the opsets in which it changed
    fixed_attributes: ClassVar[
        Mapping[str, int | str]
    ] = {}  # attributes of which one value is supported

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
        """Does the node mean the same in this opset of ONNX's own domain?"""
        return bool(self.domain) or opset >= self.version

    def wants(self, output: int) -> bool:
        return output < len(self.outputs) and self.outputs[output]


def float_type(code: int, default: DType) -> DType:
    """What an attribute with ONNX's number for a type stands for. 0 is the default."""
    if code and code not in _FLOAT_TYPES:
        raise InvalidModel(f"the element type {code} is not a type of float")
    return _FLOAT_TYPES.get(code, default)
