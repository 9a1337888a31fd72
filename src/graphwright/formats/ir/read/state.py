"""State variables: ReadValue and Assign."""

from __future__ import annotations

from graphwright.errors import InvalidModel
from graphwright.formats.ir.node import IrLayer, reads
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.state import Assign, ReadValue


@reads("ReadValue")
def read_value(b: Builder, layer: IrLayer, first: Tensor | None = None) -> Tensor:
    sizes: tuple[object, ...] | None
    if layer.has("variable_shape"):
        spec = layer.spec("variable_type", "variable_shape")
        dtype, sizes = spec.dtype or DType.dynamic, spec.shape
    elif first is not None:
        dtype, sizes = layer.dtype("variable_type", first.dtype), first.shape
    else:
        raise InvalidModel("it needs an input, or else variable_type and variable_shape")
    if first is not None and dtype is DType.dynamic:
        dtype = first.dtype
    shape = None if sizes is None else tuple(d if isinstance(d, int) else None for d in sizes)
    return b(ReadValue(layer.string("variable_id"), dtype, shape), first)


@reads("Assign")
def assign(b: Builder, layer: IrLayer, value: Tensor) -> Tensor:
    return b(Assign(layer.string("variable_id")), value)
