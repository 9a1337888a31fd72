"""Hard inputs: sizes and values that a graph's facts allow, chosen where rewrites tend to fail."""

from math import prod

import ml_dtypes
import numpy as np

from graphwright import dims
from graphwright.graph import DType, Ratio

ELEMENT_LIMIT = 1 << 16

TAME = ("normal", "ties", "zeros", "positive")  # these are safe as sizes and trip counts
STYLES = (
    *TAME,
    *("constants", "offset", "opposite offset", "multiples"),
    *("wide", "tiny", "huge", "vast", "mixed"),
)


class Rejected(Exception):
    """The graph does not accept these inputs, or none can be generated."""


class Sizes:
    """A number for each symbol, chosen from `choices` when it is first needed."""

    def __init__(self, random, choices):
        self._random, self._choices = random, choices
        self._numbers = {}  # by serial, which a narrowed symbol shares

    def choose(self, dim):
        for symbol in sorted(dims.symbols_of(dim), key=lambda symbol: symbol.serial):
            if symbol.serial not in self._numbers:
                high = symbol.high if symbol.at_most is None else self.choose(symbol.at_most)
                number = int(self._random.choice(self._choices))
                if number < symbol.low:
                    number += symbol.low
                elif symbol.low < 0 and self._random.random() < 0.15:
                    number = max(-number, symbol.low)
                self._numbers[symbol.serial] = int(min(number, high, symbol.high))
        return self.known(dim)

    def known(self, dim):
        """The dim's number, or None if one of its symbols has none yet."""
        symbols = dims.symbols_of(dim)
        if any(symbol.serial not in self._numbers for symbol in symbols):
            return None
        if not all(s.low <= self._numbers[s.serial] <= s.high for s in symbols):
            raise Rejected
        try:
            return dims.substitute(dim, {s: self._numbers[s.serial] for s in symbols})
        except ZeroDivisionError as error:
            raise Rejected from error

    def learn(self, dim, number):
        if isinstance(dim, dims.Expr) and dim.symbol:
            self._numbers.setdefault(dim.symbol.serial, number)

    def allows(self, requirement):
        left, right = self.known(requirement.left), self.known(requirement.right)
        return None in (left, right) or requirement.replace(left=left, right=right).holds()


class Inputs:
    """Generates values in one style. `constants` are the arrays that those values will meet."""

    def __init__(self, random, style, sizes, constants=()):
        self._random, self._style, self.sizes = random, style, sizes
        self._constants = [c for c in constants if c.size] or [np.ones(())]
        self._is_first = True  # later inputs are sometimes ordinary, to meet a hard one

    def value(self, fact):
        if fact.dtype in (DType.list, DType.optional) and fact.items and fact.shape:
            count = self.sizes.choose(fact.shape[0])
            items = fact.items if len(fact.items) == count else fact.items[:1] * count
            return [self.value(item) for item in items]
        if not fact.dtype.is_real:
            raise Rejected
        shape = self._shape(fact)
        if fact.values is not None:
            values = np.array([self._element(x, fact.dtype) for x in fact.values], object)
            values = values.astype(np.float64 if fact.dtype.is_float else np.int64)
        elif fact.dtype.is_float:
            values = self._floats(shape, fact.dtype)
        else:
            values = self._integers(shape, fact.dtype)
        with np.errstate(all="ignore"):
            return np.asarray(values).reshape(shape).astype(fact.dtype.numpy)

    def zeros(self, fact):
        """An array that takes no memory, whatever its shape."""
        if not fact.dtype.is_real:
            return self.value(fact)
        return np.broadcast_to(np.zeros((), fact.dtype.numpy), self._shape(fact, 1 << 30))

    def _shape(self, fact, limit=ELEMENT_LIMIT):
        if fact.shape is None:
            return tuple(self._random.integers(1, 4, self._random.integers(1, 5)))
        shape = tuple(map(self.sizes.choose, fact.shape))
        if min(shape, default=0) < 0 or prod(shape) > limit:
            raise Rejected
        return shape

    def _element(self, element, dtype):
        if isinstance(element, Ratio):
            return self.sizes.choose(element.top) / element.bottom
        if not isinstance(element, dims.Expr):
            return element
        symbol = element.symbol
        if self._style not in TAME and symbol and (symbol.low, symbol.high) == dtype.limits:
            self.sizes.learn(element, int(self._integers((), dtype)))
        return self.sizes.choose(element)

    def _constant(self, shape, among=None):
        """One of the constants, laid out as it would broadcast if that is possible."""
        among = among or self._constants
        constant = among[self._random.integers(len(among))]
        try:
            return np.broadcast_to(constant, shape)
        except ValueError:
            return np.full(shape, self._random.choice(constant.ravel()))

    def _floats(self, shape, dtype):
        random, largest = self._random, float(ml_dtypes.finfo(dtype.numpy).max)
        normal = random.normal(size=shape)
        style = self._style if self._is_first or random.random() < 0.7 else "normal"
        self._is_first = False
        match style:
            case "normal":
                values = 2 * normal
            case "ties":
                values = random.integers(-8, 9, shape) / 2
            case "zeros":
                values = normal * (random.random(shape) < random.choice([0, 0.5]))
            case "positive":
                values = random.uniform(0.5, 2, shape)
            case "constants":
                options = [s * self._constant(shape) for s in (1, -1, 1, -1, 1, -1)]
                values = np.choose(random.integers(len(options), size=shape), options)
            case "offset" | "opposite offset":
                large = [c for c in self._constants if abs(c).max() > 4] or [np.array(1000.0)]
                values = (1 if style == "offset" else -1) * self._constant(shape, large) + normal
            case "whole" | "multiples" | "fractions":
                unit = self._constant(shape, [c for c in self._constants if c.size == 1])
                power = {"whole": 0, "multiples": 1, "fractions": -1}[style]
                values = random.integers(-100, 101, shape) * np.where(unit == 0, 1, unit) ** power
            case "wide":
                values = normal * random.choice([8, 40])
            case "tiny":
                values = normal * largest ** -random.choice([0.1, 0.2, 0.4])
            case "huge":
                values = normal * largest**0.25
            case "vast":  # the product of two overflows
                values = normal * largest**0.65
            case "mixed":
                values = normal * largest ** random.uniform(-0.25, 0.25, shape)
        return np.where(abs(values) <= largest**0.8, values, normal)

    def _integers(self, shape, dtype):
        random, (low, high) = self._random, dtype.limits
        if dtype is DType.boolean:
            return random.random(shape) < random.choice([0, 0.5, 0.5, 1])
        if self._style in ("huge", "mixed"):  # beyond what an f32 holds, and far from overflow
            least, most = -(2**25), 2**25
        elif self._style in TAME:
            least, most = {"normal": (0, 1), "zeros": (0, 0), "ties": (-2, 2)}.get(
                self._style, (1, 3)
            )
        else:
            least, most = -300, 300
        return random.integers(max(low, least), min(high, most), shape, endpoint=True)
