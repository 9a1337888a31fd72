"""Random numbers."""

from __future__ import annotations

from graphwright.formats.onnx.emit import OnnxBuilder, writes
from graphwright.formats.onnx.write.attributes import fit_attributes
from graphwright.formats.onnx.write.slicing import is_whole_shape
from graphwright.graph import DType, Tensor
from graphwright.ops import random as ops
from graphwright.ops.elementwise import Floor
from graphwright.rewrite import Replacement


@writes(ops.RandomUniform, ops.RandomNormal)
def random_fill(
    b: OnnxBuilder, op: ops.RandomUniform | ops.RandomNormal, shape: Tensor
) -> Replacement:
    if not op.dtype.is_float:
        return b.cast(b(Floor(), b(op.replace(dtype=DType.f64), shape)), op.dtype)
    names = ("low", "high") if isinstance(op, ops.RandomUniform) else ("mean", "scale")
    spread = {name: float(getattr(op, name)) for name in names}
    if not fit_attributes(op.dtype, *spread.values()):
        shift, last = spread.values()
        width = last - shift if isinstance(op, ops.RandomUniform) else last
        return b.add(b.mul(b(type(op)(op.dtype, op.seed), shape), width), shift)
    attributes = {"dtype": op.dtype, "seed": op.seed, **spread}
    if shape.fact.ints:
        return b.onnx(op.kind, shape=shape.fact.ints, **attributes)
    like = shape.operands[0] if is_whole_shape(shape) else b.full(shape, 0, DType.f32)
    return b.onnx(f"{op.kind}Like", like, **attributes)


@writes(ops.Bernoulli, since=15)
def bernoulli(b: OnnxBuilder, op: ops.Bernoulli, chances: Tensor) -> Replacement:
    return b.onnx("Bernoulli", chances, dtype=op.dtype, seed=op.seed)


@writes(ops.Multinomial)
def multinomial(b: OnnxBuilder, op: ops.Multinomial, logits: Tensor) -> Replacement:
    return b.onnx("Multinomial", logits, dtype=op.dtype, seed=op.seed, sample_size=op.samples)
