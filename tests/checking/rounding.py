"""How far rounding may move each element of a result.

The old steps run again in f64, with each value that they round moved by one unit in its last place.
The spread of those runs is the original's own error, element by element. A value that is small
because large terms cancelled may move far, and one that is small and exact may not.
"""

from functools import cached_property

import ml_dtypes
import numpy as np

from graphwright.graph import Constant, DType
from graphwright.ops import elementwise as ew
from graphwright.ops.activations import Clamp, Relu
from graphwright.ops.math import IsNaN, Round, RoundAway, Sign
from graphwright.ops.shape import Rearrangement, ShapeOf

MARGIN = 32  # a rewrite's error may be this many times the original's
RUNS = 12

# A rewrite may act as if it had rounded an operand once more, as folding an image's mean does.
# Beyond this size that is a large term cancelling.
ORDINARY = 128
# Even so, a result that is known to three digits keeps its first one, as an epsilon must.
WELL_KNOWN, KEPT = 1e-3, 0.05

_EXACT = (
    *(Constant, Rearrangement, ShapeOf, Relu, Clamp, IsNaN, ew.Select, ew.Negative, ew.Abs),
    *(ew.Maximum, ew.Minimum, ew.Not, ew.And, ew.Or),
)
_CORRECTLY_ROUNDED = ew.Add, ew.Subtract, ew.Multiply, ew.Divide, ew.Sqrt, ew.Convert
_JUMPS = ew.Floor, ew.Ceiling, Round, RoundAway, Sign, ew.FloorDivide, ew.Mod, ew.FloorMod


def jumps(op):
    """Whether the last bit of a float operand can change the result by a whole step."""
    to_integer = isinstance(op, ew.Convert) and op.to.is_integral
    return to_integer or isinstance(op, (*_JUMPS, ew.Predicate))


def is_reproducible(step):
    """Whether every runtime computes the same bits. Sums and Exp, for example, are not."""
    if isinstance(step.op, _EXACT + _CORRECTLY_ROUNDED) or jumps(step.op):
        return True
    return not any(tensor.dtype.is_float for tensor in (*step.inputs, *step.outputs))


def has_fixed_bits(step, values):
    """Whether the step is reproducible, or had nothing to round, as in a sum of whole numbers."""
    if is_reproducible(step):
        return True
    arguments = [_wide(x) if is_float(x) else x for x in map(values.get, step.inputs)]
    try:
        results = step.run(arguments)
    except Exception:  # the op has no f64 form
        return False
    pairs = zip(results, map(values.get, step.outputs), strict=True)
    return all(is_float(x) and x.itemsize > y.itemsize and (x == y).all() for x, y in pairs)


def is_float(value):
    return isinstance(value, np.ndarray) and DType.of(value.dtype).is_float


def epsilon(value):
    return float(ml_dtypes.finfo(value.dtype).eps)


class Rounding:
    """The rounding error of `steps`. `values` holds all that they read and computed."""

    def __init__(self, steps, values):
        self._steps, self._values = steps, values
        self._random = np.random.default_rng(0)

    def unexplained(self, tensor, new):
        """A mask of the elements of `new` that differ from the tensor's by more than rounding."""
        old = self._values[tensor]
        relative = floor = 0
        if is_float(old):
            relative = MARGIN * epsilon(old)
            floor = MARGIN * float(ml_dtypes.finfo(old.dtype).smallest_normal)
        with np.errstate(all="ignore"):
            wrong = _distance(old, new) > np.nan_to_num(relative * abs(_wide(old)), posinf=0)
            if not wrong.any() or not (is_float(old) or tensor in self._inexact):
                return wrong
            precise, size = self._precise[tensor], abs(_wide(old))
            if np.shape(precise) != old.shape:
                return wrong
            error = np.minimum(_distance(old, new), _distance(precise, new))
            own = np.nan_to_num(_distance(old, precise), posinf=0)
            if is_float(old) and tensor in self._inexact:  # the run in f64 rounds too
                floor += 1e-15 * size[np.isfinite(size)].max(initial=0)
            allowed = floor + MARGIN * own
            for spread in self._spreads(tensor, 0):
                allowed = np.maximum(allowed, floor + MARGIN * spread)
                if not (wrong := wrong & (error > allowed)).any():
                    return wrong
            lost = (allowed < WELL_KNOWN * size) & (error > KEPT * size)
            for spread in self._spreads(tensor, ORDINARY):
                if not (wrong := wrong & (lost | (error > allowed + MARGIN * spread))).any():
                    break
            return wrong

    def _spreads(self, tensor, operand_limit):
        """How far each run moves each element. The first run or two mostly explain a difference."""

        def anyhow(shape):
            return self._random.choice([-1, -0.6, 0.6, 1], shape)

        precise = self._precise[tensor]
        for direction in [*[anyhow] * RUNS, lambda shape: 1, lambda shape: -1]:
            value = self._run(direction, operand_limit)[tensor]
            if np.shape(value) == precise.shape:
                yield _distance(precise, value)

    @cached_property
    def _inexact(self):
        """The tensors whose last bits depend on the runtime."""
        found = set()
        for step in self._steps:
            if not is_reproducible(step) or not found.isdisjoint(step.inputs):
                found.update(step.outputs)
        return found

    @cached_property
    def _precise(self):
        return self._run(lambda shape: 0)

    def _run(self, direction, operand_limit=0):
        def moved(value, tensor, limit=np.inf, as_a_whole=False):
            native = self._values[tensor]
            if not is_float(native) or not is_float(value):
                return value
            value = _wide(value)
            unit = epsilon(native) * np.clip(
                np.nan_to_num(value, posinf=0, neginf=0), -limit, limit
            )
            if as_a_whole:
                unit = abs(unit).max(initial=0)
            if isinstance(tensor.op, Constant):  # whole numbers are exponents and counts
                unit = np.where(value == np.round(value), 0, unit)
            return np.asarray(value + unit * direction(value.shape))

        computed = {tensor for step in self._steps for tensor in step.outputs}
        read = dict.fromkeys(x for step in self._steps for x in step.inputs if x not in computed)
        values = dict(self._values)
        values |= {tensor: moved(values[tensor], tensor, operand_limit) for tensor in read}
        for step in self._steps:
            if jumps(step.op) and step.outputs[0] not in self._inexact:
                values |= {tensor: moved(values[tensor], tensor, 0) for tensor in step.outputs}
                continue
            arguments = [values[tensor] for tensor in step.inputs]
            if not is_reproducible(step):  # it rounds inside, as if its operands had been rounded
                arguments = list(map(moved, arguments, step.inputs))
            try:
                results = step.run(arguments)
            except Exception:  # the op has no f64 form
                results = [self._values[tensor] for tensor in step.outputs]
            limit = 0 if isinstance(step.op, _EXACT) else np.inf
            for tensor, result in zip(step.outputs, results, strict=True):
                # What cancels within a body is not seen from here.
                values[tensor] = moved(result, tensor, limit, as_a_whole=bool(step.op.bodies))
        return values


def _wide(value):
    return value.astype(np.float64)


def _distance(a, b):
    """0 for equal infinities and for two NaNs, and infinite where only one value is finite."""
    same = (a == b) | ((a != a) & (b != b))
    gap = np.nan_to_num(abs(_wide(a) - _wide(b)), nan=np.inf, posinf=np.inf)
    return np.where(same, 0, gap if is_float(a) else np.maximum(gap, 1))
