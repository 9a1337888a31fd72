"""Encoding weights, facts and attributes as TensorProto, TypeProto and AttributeProto."""

from __future__ import annotations

from collections.abc import Container
from numbers import Integral, Real
from typing import Any

from graphwright.dims import Expr
from graphwright.errors import Unsupported
from graphwright.formats.io.protobuf import Message
from graphwright.formats.onnx.schema import TYPE_CODES
from graphwright.graph import DType, Fact, Weight

FLOAT, INT, STRING, TENSOR, GRAPH, FLOATS, INTS, STRINGS = range(1, 9)
TYPE = 13


def type_code(dtype: DType) -> int:
    if dtype not in TYPE_CODES:
        raise Unsupported(f"ONNX has no element type {dtype}")
    return TYPE_CODES[dtype]


def describe(tensor: Message, weight: Weight) -> None:
    tensor.dims.extend(weight.shape)
    tensor.data_type = type_code(weight.dtype)


def embed(tensor: Message, weight: Weight) -> None:
    describe(tensor, weight)
    if weight.dtype is DType.string:
        tensor.string_data.extend(map(_encoded, weight.array().flat))
    else:
        tensor.raw_data = b"".join(weight.blocks())


class Types(dict[Fact, bytes]):
    """Writes facts as TypeProtos, with a cache. `labels` are the names of the inputs' dims."""

    def __init__(self, labels: Container[str]) -> None:
        self._labels = labels
        self._names: dict[Expr, str] = {}
        self.used: set[DType] = set()

    def write(self, type_: Message, fact: Fact) -> None:
        known = self.get(fact)
        if known is not None:
            type_.MergeFromString(known)
            return
        self.used.add(fact.dtype)
        if fact.dtype in (DType.list, DType.optional):
            holder = type_.sequence_type if fact.dtype is DType.list else type_.optional_type
            holder.SetInParent()
            if fact.items:
                self.write(holder.elem_type, _common(fact.items))
        else:
            type_.tensor_type.elem_type = type_code(fact.dtype)
            if fact.shape is not None:
                shape = type_.tensor_type.shape
                shape.SetInParent()
                for dim in fact.shape:
                    if isinstance(dim, Expr):
                        shape.dim.add(dim_param=self._name(dim) or None)
                    else:
                        shape.dim.add(dim_value=dim)
        self[fact] = type_.SerializeToString()

    def _name(self, dim: Expr) -> str:
        """The `dim_param`. Data-dependent dims get none: runtimes equate same-named dims."""
        if dim not in self._names:
            if any(symbol.derived for symbol in dim.symbols):
                name = ""
            elif dim.symbol and dim.symbol.label:
                name = dim.symbol.label
            else:
                name = str(dim)
                while name in self._labels:
                    name = f"({name})"
            self._names[dim] = name
        return self._names[dim]


def has_type(fact: Fact) -> bool:
    if fact.dtype in (DType.list, DType.optional):
        return bool(fact.items) and all(map(has_type, fact.items))
    return fact.dtype not in (DType.dynamic, DType.opaque)


def _common(items: tuple[Fact, ...]) -> Fact:
    """A fact that describes every item of a list."""
    first = items[0].without_values()
    same = all(item.without_values() == first for item in items[1:])
    return first if same else Fact(first.dtype, None, None, first.items)


def set_attribute(attribute: Message, value: Any, types: Types) -> None:
    match value:
        case DType():
            attribute.type, attribute.i = INT, type_code(value)
        case Integral():
            attribute.type, attribute.i = INT, int(value)
        case Real():
            attribute.type, attribute.f = FLOAT, float(value)
        case str():
            attribute.type, attribute.s = STRING, _encoded(value)
        case Weight():
            attribute.type = TENSOR
            embed(attribute.t, value)
        case Fact():
            attribute.type = TYPE
            types.write(attribute.tp, value)
        case _ if all(isinstance(item, Integral) for item in value):
            attribute.type = INTS
            attribute.ints.extend(map(int, value))
        case _ if all(isinstance(item, str) for item in value):
            attribute.type = STRINGS
            attribute.strings.extend(map(_encoded, value))
        case _:
            attribute.type = FLOATS
            attribute.floats.extend(map(float, value))


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
