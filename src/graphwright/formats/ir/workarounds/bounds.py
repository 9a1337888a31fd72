"""i64 values beyond 32 bits. A bound or a step can be clamped, and any other is lost."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from math import inf

from graphwright.formats.exporting.marks import marks_of
from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.graph import Constant, DType, Node, Parameter, Tensor
from graphwright.ops import elementwise as ops
from graphwright.ops.activations import Clamp
from graphwright.ops.shape import Range
from graphwright.ops.slicing import END, Slice
from graphwright.passes.precision.demands import is_a
from graphwright.rewrite import Replacement

_SEARCH_LIMIT = 24  # uses
_LONGEST_STEP = 2**30
_SENTINEL = 2**62  # a number beyond this stands for "no limit"
_SCAN_LIMIT = 1 << 20
_HASH_FACTOR = 2**17  # times a token id, this passes 32 bits
_PICK = "Reshaping", "Concat", "Split", "Gather", "Slice", "Select", "Minimum", "Maximum"
_KEEP_LARGE = "Negative", "Clamp", "ReduceMin", "ReduceMax"
_LIMIT = "Minimum", "Maximum", "Clamp", "Less", "LessEqual", "Greater", "GreaterEqual"
_ARITHMETIC = "Add", "Subtract", "Multiply", "Divide", "FloorDivide", "Mod", "FloorMod", "Result"
_LOST = "OpenVINO computes i64 in 32 bits, and {}; write ONNX to keep all 64"


@workaround(
    Parameter,
    fault="Keeps the low 32 bits of an i64 input, so that a slice up to 2⁶³ - 1 ends at -1",
    remedy="The input clamped to 32 bits, by way of a cast to f32, which sees the whole number",
    when="The input is a bound or step of a Slice or Range, or a single number used as a limit",
)
def fed_bound(b: Patcher, op: Parameter) -> Replacement:
    x = b.root.output
    if not op.name or x.dtype is not DType.i64:
        return None
    is_single = x.shape in ((), (1,))
    users = [
        user
        for user in x.consumers
        if not marks_of(user.origin) and _leads_to_bound(x, user, limits=is_single)
    ]
    if not users:
        return None
    # A test such as `end == -1` must not see the low bits either.
    users += [user for user in x.consumers if _is_test(user) and not marks_of(user.origin)]
    clamped = _clamped(b, x)
    for user in users:
        user.rewire([clamped if operand is x else operand for operand in user.inputs])
    return b.root.outputs


def _is_test(node: Node) -> bool:
    return is_a(node.op, "Equal", "NotEqual") and any(x.weight for x in node.inputs)


def _clamped(b: Patcher, x: Tensor) -> Tensor:
    """The cast of `side` keeps the floats from being fused with the Select, and computed as i32."""
    whole = b.sealed(ops.Convert(DType.f32), x)
    share = b.sealed(Clamp(-1.0, 1.0), b.sealed(ops.Multiply(), *b.alike(whole, 2.0**-31)))
    side = b.sealed(ops.Convert(DType.i64), share)  # -1, 0 or 1
    fits = b.sealed(ops.Equal(), *b.alike(side, 0))
    return b.sealed(ops.Select(), fits, x, b.sealed(ops.Multiply(), *b.alike(side, END)))


def _leads_to_bound(x: Tensor, user: Node, *, limits: bool) -> bool:
    """Does `user` take `x` as a bound, or pass it on to a node that does?"""
    uses = [(x, user)]
    for tensor, node in islice(uses, _SEARCH_LIMIT):
        if is_a(node.op, "Slice", "SliceDynamic") and tensor in node.inputs[1:]:
            return True
        if is_a(node.op, "Range") or (limits and is_a(node.op, *_LIMIT)):
            return True
        uses += [(y, later) for y in _passed_on(tensor, node) for later in y.consumers]
    return False


def _passed_on(x: Tensor, node: Node) -> Iterator[Tensor]:
    """The tensors that take elements of `x`, or negate them. A large tensor is no bound."""
    if is_a(node.op, *_PICK, *_KEEP_LARGE):
        picks_from_x = x is node.inputs[0] or not is_a(node.op, "Gather", "Reshaping", "Split")
        if picks_from_x:
            yield from (y for y in node.outputs if y.fact.static_shape is not None)
    for body in node.op.bodies:
        pairs = zip(node.inputs[:0:-1], reversed(body.inputs), strict=False)
        yield from (inner for outer, inner in pairs if outer is x)


@workaround(
    Slice,
    Range,
    fault="Overflows on a step near 2³¹ or beyond",
    remedy="A step of 2³⁰, which also takes one element",
    when="A constant step is longer than that, or a Range's step is data",
)
def huge_step(b: Patcher, op: Slice | Range, *inputs: Tensor) -> Replacement:
    if isinstance(op, Slice):
        steps = tuple(max(-_LONGEST_STEP, min(step, _LONGEST_STEP)) for step in op.steps)
        return None if steps == op.steps else b(op.replace(steps=steps), *inputs)
    start, stop, step = inputs
    if not step.dtype.is_integer or abs(step.fact.scalar or inf) <= _LONGEST_STEP:
        return None
    from graphwright.formats.ir.workarounds.magnitudes import fits_f32

    if fits_f32(step):
        return None
    return b.range(start, stop, b.maximum(b.minimum(step, _LONGEST_STEP), -_LONGEST_STEP))


@workaround(
    Constant,
    fault="Clamps an i64 constant to 32 bits, and wraps a product",
    remedy="A warning",
    when="A constant beyond 32 bits is no mere bound, or data is multiplied by 2¹⁷ or more",
)
def wide_constant(b: Patcher, op: Constant) -> Replacement:
    x, weight = b.root.output, op.weight
    if x.dtype not in (DType.i64, DType.u64) or not 0 < weight.size <= _SCAN_LIMIT:
        return None
    values = x.fact.ints or (int(weight.array().min()), int(weight.array().max()))
    peak = max(max(values), -1 - min(values))
    for user in x.consumers if peak >= _HASH_FACTOR else ():
        if peak <= END:
            is_data = user.outputs and user.output.fact.values is None and not marks_of(user.origin)
            if is_a(user.op, "Multiply") and is_data:
                b.warn(_LOST.format(f"a product with {peak} can overflow"))
        elif (
            is_a(user.op, *_ARITHMETIC)
            or _shows_constant(user, is_positive=max(values) > END)
            or (peak < _SENTINEL and not _leads_to_bound(x, user, limits=True))
        ):
            b.warn(_LOST.format("a constant does not fit, so results will differ"))
    return None


def _shows_constant(node: Node, *, is_positive: bool) -> bool:
    """May the node pick a wide constant, and hand it to an output or make a float of it?"""
    if not is_a(node.op, "Select", "Concat", "Gather", "Maximum" if is_positive else "Minimum"):
        return False
    return any(
        is_a(user.op, "Result") or (is_a(user.op, "Convert") and user.output.dtype.is_float)
        for user in node.output.consumers
    )
