"""Replacing complex tensors with pairs of real tensors.

Each rule moves a `Complex` node from an op's inputs to its outputs, until it reaches a `Part` (real
or imaginary) and the two cancel.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import wraps
from typing import TypeAlias, TypeVar

from graphwright.graph import Constant, DType, Fact, Model, Op, Parameter, Result, Tensor
from graphwright.ops import elementwise as ops
from graphwright.ops.builder import Builder
from graphwright.ops.complex import PART_TYPES, Complex, Part
from graphwright.ops.cumulative import CumSum
from graphwright.ops.dynamic_axes import SliceDynamic, TransposeDynamic, UnsqueezeDynamic
from graphwright.ops.einsum import Einsum
from graphwright.ops.indexing import Compress, ReverseSequence, Roll, ScatterND
from graphwright.ops.math import Cos, Sin
from graphwright.ops.matmul import MatMul
from graphwright.ops.opaque import Opaque
from graphwright.ops.reductions import ReduceMean, ReduceSum
from graphwright.ops.shape import Rearrangement, ShapeOf, Size
from graphwright.rewrite import Replacement, Rewriter, Rule, rewrite, rule

Pair: TypeAlias = Sequence[Tensor]  # the real and the imaginary part, of one shape
F = TypeVar("F", bound=Callable[..., Replacement])

_RULES: list[Rule] = []


def split_complex(model: Model) -> None:
    """Remove complex tensors. Complex inputs and outputs get a last axis [real, imaginary]."""
    b = Builder(model.graph)
    names = [*_split_inputs(b), *_split_outputs(b)]
    if names:
        listed = ", ".join(map(repr, names))
        model.notes.append(
            f"these are complex, so they have a last axis [real, imaginary]: {listed}"
        )
    rewrite(model.graph, _RULES)


def _split_inputs(b: Builder) -> Iterator[str]:
    graph = b.graph
    for index, (z, op) in enumerate(zip(graph.inputs, graph.parameters, strict=True)):
        if z.dtype in PART_TYPES:
            shape = None if op.declared.shape is None else (*op.declared.shape, 2)
            pairs = graph.inputs[index] = b(op.replace(declared=Fact(PART_TYPES[z.dtype], shape)))
            pairs.names, z.names = z.names, []
            graph.replace(z, b(Complex(), *(b.gather(pairs, part, -1) for part in (0, 1))))
            graph.remove(z.producer)
            yield op.name


def _split_outputs(b: Builder) -> Iterator[str]:
    given = dict(zip((op.name for op in b.graph.parameters), b.graph.inputs, strict=True))
    for result, name in zip(b.graph.results, b.graph.output_names, strict=True):
        (z,) = result.inputs
        if z.dtype in PART_TYPES and name in given:
            result.rewire([given[name]])
        elif z.dtype in PART_TYPES:
            pairs = b.stack([b(Part(imaginary), z) for imaginary in (False, True)], -1)
            pairs.names.append(name)
            z.names = [other for other in z.names if other != name]
            result.rewire([pairs])
            yield name


def _on_pairs(*roots: type[Op]) -> Callable[[F], F]:
    """Register a rule that fires once all of a node's complex inputs come from `Complex` nodes.

    The function gets each input as a (real, imaginary) pair, and a real input `x` as `(x, x)`.
    """

    def register(function: F) -> F:
        @wraps(function)
        def guarded(b: Rewriter, op: Op, *inputs: Tensor | None) -> Replacement:
            whole = [x for x in inputs if x and x.dtype in PART_TYPES]
            if not whole or not all(isinstance(x.op, Complex) for x in whole):
                return None
            return function(b, op, *(x.operands if x and x in whole else (x, x) for x in inputs))

        _RULES.append(rule(*roots)(guarded))
        return function

    return register


@_RULES.append
@rule(Constant)
def split_constant(b: Rewriter, op: Constant) -> Replacement:
    if op.weight.dtype not in PART_TYPES:
        return None
    values = op.weight.array()
    return b(Complex(), b.constant(values.real.copy()), b.constant(values.imag.copy()))


@_RULES.append
@rule(ops.Convert)
def widen_real(b: Rewriter, op: ops.Convert, x: Tensor) -> Replacement:
    if op.to not in PART_TYPES or not x.dtype.is_real:
        return None
    part = PART_TYPES[op.to]
    return b(Complex(), b.cast(x, part), b.full(b.shape_of(x), 0, part))


@_on_pairs(Part)
def take_part(b: Builder, op: Part, z: Pair) -> Tensor:
    return z[op.imaginary]


@_on_pairs(ShapeOf, Size)
def measure(b: Builder, op: Op, z: Pair) -> Tensor:
    return b(op, z[0])


@_on_pairs(ops.Convert)
def convert(b: Builder, op: ops.Convert, z: Pair) -> Tensor:
    if op.to in PART_TYPES:
        return b(Complex(), *(b.cast(part, PART_TYPES[op.to]) for part in z))
    if op.to is DType.boolean:
        return b(ops.Or(), *(b.cast(part, op.to) for part in z))
    return b.cast(z[0], op.to)


@_on_pairs(
    Rearrangement, Roll, ReverseSequence, Compress, SliceDynamic, TransposeDynamic, UnsqueezeDynamic
)
@_on_pairs(ops.Add, ops.Subtract, ops.Negative, ops.Select)
@_on_pairs(ReduceSum, ReduceMean, CumSum, ScatterND)
def linear(b: Builder, op: Op, *inputs: Pair) -> Replacement:
    if isinstance(op, ScatterND) and op.reduction not in ("none", "add"):
        return None
    real, imaginary = (b.node(op, *parts).outputs for parts in zip(*inputs, strict=True))
    return [b(Complex(), *pair) for pair in zip(real, imaginary, strict=True)]


@_on_pairs(ops.Multiply, MatMul, Einsum)
def product(b: Builder, op: Op, *inputs: Pair) -> Replacement:
    if len(inputs) != 2:
        return linear(b, op, *inputs) if len(inputs) == 1 else None
    (p, q), (r, s) = inputs
    return b(Complex(), b.sub(b(op, p, r), b(op, q, s)), b.add(b(op, p, s), b(op, q, r)))


@_on_pairs(ops.Divide)
def quotient(b: Builder, op: Op, top: Pair, bottom: Pair) -> Tensor:
    """The divisor is scaled first, so that its square neither overflows nor underflows."""
    scale = b.maximum(*(b(ops.Abs(), part) for part in bottom))
    (p, q), (r, s) = top, (b.div(part, scale) for part in bottom)
    norm = b.mul(b.add(b.mul(r, r), b.mul(s, s)), scale)
    parts = b.add(b.mul(p, r), b.mul(q, s)), b.sub(b.mul(q, r), b.mul(p, s))
    return b(Complex(), *(b.div(part, norm) for part in parts))


@_on_pairs(ops.Exp)
def exponential(b: Builder, op: Op, z: Pair) -> Tensor:
    radius = b(op, z[0])
    return b(Complex(), *(b.mul(radius, b(wave, z[1])) for wave in (Cos(), Sin())))


@_on_pairs(ops.Equal, ops.NotEqual)
def compare(b: Builder, op: Op, left: Pair, right: Pair) -> Tensor:
    both = ops.And() if isinstance(op, ops.Equal) else ops.Or()
    return b(both, *(b(op, *pair) for pair in zip(left, right, strict=True)))


@_RULES.append
@rule(Op)
def refuse_the_rest(b: Rewriter, op: Op, *inputs: Tensor | None) -> Replacement:
    """Replace an unsupported complex op with an opaque node, so that the error names only it."""
    given, results = [x for x in inputs if x], b.root.outputs
    if isinstance(op, Complex | Parameter | Result):
        return None
    if not any(x.dtype in PART_TYPES for x in (*given, *results)):
        return None
    if any(x.dtype in PART_TYPES and not isinstance(x.op, Complex) for x in given):
        return None  # in the body of a node that will itself be refused
    parts = [part for x in given for part in (x.operands if x.dtype in PART_TYPES else [x])]
    if not isinstance(op, Opaque):
        op = Opaque("", op.kind, reason="it is not supported for complex numbers")
    facts = tuple(Fact(PART_TYPES.get(y.dtype, y.dtype), y.shape) for y in results)
    made = zip(results, b.node(op.replace(outputs=facts), *parts).outputs, strict=True)
    return [b(Complex(), new, new) if old.dtype in PART_TYPES else new for old, new in made]
