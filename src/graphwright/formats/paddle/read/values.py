"""Ops that make tensors: constants, fills, ranges and random numbers."""

from __future__ import annotations

from math import prod

import numpy as np

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.paddle.node import PaddleNode, reads
from graphwright.formats.paddle.operands import number
from graphwright.graph import DType, Tensor
from graphwright.ops import random
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import Ceiling, Floor, Log, Power
from graphwright.ops.indexing import NonZero
from graphwright.ops.linalg import diagonals
from graphwright.ops.support.known import known_int
from graphwright.ops.support.vectors import largest, leading

_SHAPE = "#ShapeTensor|ShapeTensorList|shape"
_TYPED_VALUES = "bool_values", "fp16_values", "fp32_values", "fp64_values", "int32_values"


def _type(node: PaddleNode, default: DType = DType.f32) -> DType:
    return node.element_type("dtype", node.declared_type or default)


def _filled(b: Builder, shape: Tensor, value: Tensor | float, dtype: DType) -> Tensor:
    scalar, sizes = number(b, value, dtype), shape.fact.ints
    if sizes is not None and set(sizes) <= {1} and scalar.weight:  # as every scalar in JSON is
        return b.constant(scalar.weight.reshaped(sizes))
    return b.expand(scalar, shape)


def _fill_value(node: PaddleNode) -> float:
    """`value` has the precision of an f32, so a .pdmodel may repeat it as text."""
    value, text = node.float("value", 0.0), node.string("str_value", "")
    return int(text) if text.lstrip("-").isdigit() else float(text) if text else value


@reads("full fill_constant", f"{_SHAPE} ValueTensor")
def full(b: Builder, node: PaddleNode, shape: Tensor, value: Tensor | None = None) -> Tensor:
    given = _fill_value(node)
    return _filled(b, shape, value or given, _type(node))


@reads("full_with_tensor", "value #shape")
def full_with_tensor(b: Builder, node: PaddleNode, value: Tensor, shape: Tensor) -> Tensor:
    return _filled(b, shape, value, _type(node))


@reads("empty zeros ones", _SHAPE)
def blank(b: Builder, node: PaddleNode, shape: Tensor) -> Tensor:
    return _filled(b, shape, int(node.op_type == "ones"), _type(node))


@reads("full_like fill_any_like fill_any fill", "X value")
@reads("empty_like zeros_like ones_like fill_zeros_like")
def full_like(b: Builder, node: PaddleNode, x: Tensor, value: Tensor | None = None) -> Tensor:
    dtype = node.element_type("dtype", x.dtype)
    return b.expand(number(b, value or int(node.op_type == "ones_like"), dtype), b.shape_of(x))


@reads("full_batch_size_like fill_constant_batch_size_like", "Input")
def full_with_batch(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    sizes: list[Tensor | int] = list(node.ints("shape"))
    sizes[node.int("output_dim_idx", 0)] = b.size(x, node.int("input_dim_idx", 0))
    return _filled(b, b.vector(sizes), _fill_value(node), _type(node))


@reads("full_int_array", "")
def integers(b: Builder, node: PaddleNode) -> Tensor:
    return b.constant(node.ints("value"), _type(node, DType.i64))


def listed_values(b: Builder, node: PaddleNode, dtype: DType) -> Tensor:
    """The constant that `assign_value` or `set_value` holds in its attributes."""
    lists = [node.floats(key, ()) for key in ("values", "int64_values", *_TYPED_VALUES)]
    values, shape = max(lists, key=len), node.ints("shape")
    if len(values) != prod(shape):
        raise InvalidModel(f"it has {len(values)} values for the shape {list(shape)}")
    with np.errstate(all="ignore"):
        return b.constant(np.array(values).astype(dtype.numpy).reshape(shape))


@reads("assign_value", "")
def assign_value(b: Builder, node: PaddleNode) -> Tensor:
    return listed_values(b, node, _type(node))


@reads("arange range", "Start End Step")
def arange(b: Builder, node: PaddleNode, start: Tensor, stop: Tensor, step: Tensor) -> Tensor:
    """Paddle counts the elements in their own type, so that in f32, 0.3 is three steps of 0.1."""
    dtype = node.element_type("dtype", start.dtype)
    start, stop, step = (number(b, bound, dtype) for bound in (start, stop, step))
    known = start.fact.scalar, step.fact.scalar
    if dtype.is_integer or all(n is not None and n % 1 == 0 for n in known):
        return b.range(start, stop, step)
    count = b.cast(b(Ceiling(), b.div(b.sub(stop, start), step)), DType.i64)
    return b.add(b.mul(b.cast(b.range(0, count), dtype), step), start)


def _spaced(b: Builder, start: Tensor, stop: Tensor, count: Tensor, dtype: DType) -> Tensor:
    """Paddle counts the second half back from the end, so that both ends are exact."""
    inner = DType.f32 if dtype.is_float and dtype is not DType.f64 else DType.f64
    first, last = (b.cast(number(b, end, dtype), inner) for end in (start, stop))
    count = number(b, count, DType.i64)
    places, steps = b.range(0, count), b.sub(count, 1)
    step = b.div(b.sub(last, first), b.cast(b.maximum(steps, 1), inner))
    rising = b.add(first, b.mul(b.cast(places, inner), step))
    falling = b.sub(last, b.mul(b.cast(b.sub(steps, places), inner), step))
    return b.select(b.less(places, b.maximum(b.div(count, 2), 1)), rising, falling)


@reads("linspace", "Start Stop Num")
def linspace(b: Builder, node: PaddleNode, start: Tensor, stop: Tensor, count: Tensor) -> Tensor:
    return b.cast(_spaced(b, start, stop, count, _type(node)), _type(node))


@reads("logspace", "Start Stop Num Base")
def logspace(
    b: Builder, node: PaddleNode, start: Tensor, stop: Tensor, count: Tensor, base: Tensor
) -> Tensor:
    exponents = _spaced(b, start, stop, count, _type(node))
    return b.cast(b(Power(), number(b, base, exponents.dtype), exponents), _type(node))


@reads("eye", "num_rows num_columns")
def eye(b: Builder, node: PaddleNode, rows: Tensor, columns: Tensor | None = None) -> Tensor:
    columns = columns if columns and columns.fact.scalar != -1 else rows
    offsets = diagonals(b, number(b, rows, DType.i64), number(b, columns, DType.i64))
    return b.cast(b.equal(offsets, 0), _type(node))


@reads("tril_indices triu_indices", "-> out")
def triangle_indices(b: Builder, node: PaddleNode) -> Tensor:
    offsets = diagonals(b, b.constant(node.int("rows|row")), b.constant(node.int("cols|col")))
    edge, is_lower = node.int("offset", 0), node.op_type == "tril_indices"
    inside = b.less(offsets, edge + 1) if is_lower else b.less(edge - 1, offsets)
    return b.cast(b(NonZero(), inside), _type(node, DType.i64))


@reads("sequence_mask", "X MaxLenTensor|maxlen -> Y")
def sequence_mask(b: Builder, node: PaddleNode, lengths: Tensor, width: Tensor) -> Tensor:
    """A length that is not whole covers one more place, but does not widen the mask."""
    longest = b.scalar(largest(b, b.reshape(b.cast(lengths, DType.i64), [-1]), 0))
    lengths = b.cast(b(Ceiling(), lengths) if lengths.dtype.is_float else lengths, DType.i64)
    width = number(b, width, DType.i64)
    known = width.fact.scalar
    width = b.select(b.less(width, 0), longest, width) if known is None or known < 0 else width
    return b.cast(leading(b, lengths, width), node.element_type("out_dtype", DType.i64))


def _seed(node: PaddleNode) -> float | None:
    return float(node.int("seed", 0)) or None


@reads("uniform uniform_random", f"{_SHAPE} min max")
def uniform(b: Builder, node: PaddleNode, shape: Tensor, low: Tensor, high: Tensor) -> Tensor:
    node.ignore("diag_step", "diag_val")
    if node.int("diag_num", 0):
        raise Unsupported("a random matrix with a set diagonal is not supported")
    dtype = _type(node)
    low, high = number(b, low, dtype), number(b, high, dtype)
    return b.add(b.mul(b(random.RandomUniform(dtype, _seed(node)), shape), b.sub(high, low)), low)


@reads("gaussian gaussian_random", _SHAPE)
def gaussian(b: Builder, node: PaddleNode, shape: Tensor) -> Tensor:
    mean, scale = node.float("mean", 0.0), node.float("std", 1.0)
    return b(random.RandomNormal(_type(node), _seed(node), mean, scale), shape)


@reads("randint", _SHAPE)
def randint(b: Builder, node: PaddleNode, shape: Tensor) -> Tensor:
    low, count = node.int("low"), node.int("high") - node.int("low")
    draws = b(Floor(), b.mul(b(random.RandomUniform(DType.f32, _seed(node)), shape), count))
    return b.add(b.minimum(b.cast(draws, _type(node, DType.i64)), count - 1), low)


@reads("bernoulli")
def bernoulli(b: Builder, node: PaddleNode, chances: Tensor) -> Tensor:
    return b(random.Bernoulli(chances.dtype), chances)


@reads("multinomial", "X #num_samples")
def multinomial(b: Builder, node: PaddleNode, weights: Tensor, samples: Tensor) -> Tensor:
    count = known_int(samples, "number of samples")
    if not node.flag("replacement") and count > 1:
        raise Unsupported("several draws without replacement are not supported")
    rows = b.unsqueeze(weights, 0) if weights.rank == 1 else weights
    draws = b(random.Multinomial(DType.i64, None, count), b(Log(), rows))
    return b.squeeze(draws, 0) if weights.rank == 1 else draws
