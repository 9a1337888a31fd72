"""Fusing normalisations that were exported as several primitive ops."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from graphwright import dims
from graphwright.graph import Op, Tensor
from graphwright.ops import elementwise as ops
from graphwright.ops.activations import Relu
from graphwright.ops.normalization import MVN, GroupNorm, InstanceNorm, LayerNorm, RMSNorm
from graphwright.ops.reductions import ReduceMean
from graphwright.ops.shape import Reshaping
from graphwright.passes.fuse.guards import fits_attributes, is_rounded_nearby
from graphwright.passes.fuse.polynomial import Polynomial, sources
from graphwright.passes.matching import either_order, is_private, same_shape, scalar_of, uniform
from graphwright.record import Record
from graphwright.rewrite import Replacement, Rewriter, rule

_ROOTS = ops.Multiply, ops.Divide, ops.Add, ops.Subtract
_atom = Polynomial.atom


class _Statistics(Record):
    """`spread` is `(mean((x - mean)²) + epsilon) ** power`. RMS has no `mean`."""

    x: Tensor
    mean: Tensor | None
    spread: Tensor
    power: float
    axes: tuple[int, ...]
    epsilon: float

    @property
    def is_trailing(self) -> bool:
        return self.axes == tuple(range(self.x.rank - len(self.axes), self.x.rank))

    @property
    def suits_a_layer(self) -> bool:
        """Runtimes refuse a LayerNorm or an RMSNorm over no elements."""
        return self.is_trailing and all(dims.at_least(self.x.dims[a], 1) for a in self.axes)


def _statistics(root: Tensor) -> Iterator[_Statistics]:
    for spread in sources(root, ops.Sqrt, ops.Power):
        power = scalar_of(spread.operands[1]) if isinstance(spread.op, ops.Power) else 0.5
        padded = spread.operands[0]
        if power not in (0.5, -0.5) or not isinstance(padded.op, ops.Add):
            continue
        for variance, small in either_order(*padded.operands):
            epsilon = scalar_of(small)
            found = _moments(variance) if epsilon is not None and epsilon >= 0 else None
            if found and epsilon is not None and same_shape(padded, variance):
                yield _Statistics(*found[:2], spread, power, found[2], float(epsilon))


def _moments(variance: Tensor) -> tuple[Tensor, Tensor | None, tuple[int, ...]] | None:
    """`(x, mean, axes)`, if this is a variance of `x`. For a mean square, `mean` is None."""
    if isinstance(variance.op, Relu):  # it only clamps negative rounding error
        variance = variance.operands[0]
    drift = None
    if isinstance(variance.op, ops.Subtract):
        variance, drift = variance.operands
    if not isinstance(averaging := variance.op, ReduceMean) or not averaging.keep_dims:
        return None
    x, mean, axes = _base_of_square(variance.operands[0]), None, averaging.axes
    if drift and not ((base := _base_of_square(drift)) and _is_mean(base, x, averaging)):
        return None
    match x:
        case Tensor(ops.Subtract(), [raw, centre]) if _is_mean(centre, raw, averaging):
            x, mean = raw, centre
        case _ if drift:  # unless x is centred, E[x²] - E[x]² cancels, and is not the variance
            return None
    return (x, mean, axes) if axes and x and x.shape and fits_attributes(x) else None


def _is_mean(tensor: Tensor, x: Tensor | None, averaging: ReduceMean) -> bool:
    return tensor.op == averaging and tensor.operands == [x]


def _base_of_square(square: Tensor) -> Tensor | None:
    match square:
        case Tensor(ops.Power(), [x, two]) if scalar_of(two) == 2 and same_shape(x, square):
            return x
        case Tensor(ops.Multiply(), [x, same]) if same is x:
            return x
    return None


def _is_plain(parameter: Polynomial) -> bool:
    """Is it at most one tensor times a number? To combine constants could cancel or overflow."""
    powers = [power for monomial in parameter.terms for _, power in monomial]
    return len(parameter.terms) <= 1 and powers in ([], [1])


def _fused(b: Rewriter, choose: Callable[[_Statistics], Op | None]) -> Tensor | None:
    """Rewrite the root as `norm(x) * gain + rest`, however the source expanded that formula."""
    root = b.root.output
    for found in _statistics(root):
        op = choose(found)
        if op is None or not same_shape(root, found.x):
            continue
        known = [tensor for tensor in (found.x, found.mean, found.spread) if tensor]
        scaled, rest = Polynomial.of(root, known).with_and_without(found.spread)
        gain = scaled.quotient(_atom(found.x) * _atom(found.spread, -2 * found.power))
        centred = _atom(found.x) - _atom(found.mean) if found.mean else _atom(found.x)
        ideal = centred * _atom(found.spread, -2 * found.power) * gain
        others = gain.tensors | rest.tensors
        if not gain.terms or others.intersection(known) or scaled.terms != ideal.terms:
            continue
        if not (_is_plain(gain) and _is_plain(rest)):
            continue
        if is_private(root, {found.x, *others}) and all(tensor.weight for tensor in others):
            if is_rounded_nearby(root):
                return None
            normalised = b.mul(b(op, found.x), gain.build(b, root.dtype))
            return b.add(normalised, rest.build(b, root.dtype))
    return None


@rule(*_ROOTS, makes=LayerNorm)
def fuse_layer_norm(b: Rewriter, op: Op, *inputs: Tensor) -> Replacement:
    return _fused(
        b, lambda s: LayerNorm(s.axes[0], s.epsilon) if s.mean and s.suits_a_layer else None
    )


@rule(*_ROOTS, makes=MVN)
def fuse_mean_variance_norm(b: Rewriter, op: Op, *inputs: Tensor) -> Replacement:
    return _fused(b, lambda s: MVN(s.axes, s.epsilon) if s.mean else None)


@rule(ops.Multiply, ops.Divide, makes=RMSNorm)
def fuse_rms_norm(b: Rewriter, op: Op, *inputs: Tensor) -> Replacement:
    def choose(s: _Statistics) -> Op | None:
        return RMSNorm(s.axes[0], s.epsilon) if not s.mean and s.suits_a_layer else None

    return _fused(b, choose)


def _bare_norm(y: Tensor) -> tuple[Tensor, tuple[int, ...], float] | None:
    """`x`, the axes and epsilon, if `y` is `x` normalised, with no scale or bias."""
    match y:
        case Tensor(MVN(axes, epsilon, True, True), [x]):
            return x, axes, epsilon
        case Tensor(LayerNorm() as op, [x]) if x.shape:
            return x, op.axes(x), op.epsilon
        case Tensor(InstanceNorm(epsilon), [x, scale, bias]) if x.shape:
            if uniform(scale) == 1 and uniform(bias) == 0:
                return x, tuple(range(2, x.rank)), epsilon
    return None


@rule(Reshaping, makes=GroupNorm)
def fuse_group_norm(b: Rewriter, op: Op, y: Tensor, *_: Tensor) -> Replacement:
    found = _bare_norm(y) if y.has_one_consumer and fits_attributes(y) else None
    if found is None or not isinstance(found[0].op, Reshaping):
        return None
    grouped, axes, epsilon = found
    x = grouped.operands[0]
    if not same_shape(x, b.root.output) or x.rank < 3 or len(grouped.shape or ()) < 3:
        return None
    if axes != tuple(range(2, grouped.rank)):
        return None
    (batch, channels), groups = x.dims[:2], grouped.dims[1]
    if not isinstance(channels, int) or not isinstance(groups, int) or not groups:
        return None
    if grouped.dims[0] != batch or channels % groups:
        return None
    scale, bias = (b.constant([value] * channels, x.dtype) for value in (1, 0))
    return b(GroupNorm(groups, epsilon), x, scale, bias)


@rule(ops.Multiply, ops.Add)
def fold_affine_into_norm(b: Rewriter, op: Op, *inputs: Tensor) -> Replacement:
    for y, parameter in either_order(*inputs):
        if not isinstance(y.op, LayerNorm | RMSNorm) or not y.has_one_consumer or not y.shape:
            continue
        x, *present = y.operands
        normalised = y.shape[y.op.axis :]
        if not parameter.weight or not same_shape(y, b.root.output):
            continue
        shape = parameter.dims[-len(normalised) :]
        if shape != normalised or parameter.fact.size != y.fact.with_shape(normalised).size:
            continue
        if is_rounded_nearby(b.root.output):
            return None
        vector = b.reshape(parameter, list(parameter.weight.shape[-len(normalised) :]))
        if isinstance(op, ops.Multiply) and not present:
            return b(y.op, x, vector)
        if isinstance(op, ops.Add) and isinstance(y.op, LayerNorm) and len(present) < 2:
            return b(y.op, x, present[0] if present else None, vector)
    return None


RULES = [
    fuse_layer_norm,
    fuse_mean_variance_norm,
    fuse_rms_norm,
    fuse_group_norm,
    fold_affine_into_norm,
]
