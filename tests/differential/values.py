"""Numbers for inputs and constants: ordinary, large, tiny, offset, tied and exact multiples."""

import numpy as np

from graphwright.graph import DType

_FLOATS = [0, 1, -1, 0.5, 2, 3, -2, 0.1, 7, 41, 255, 1e-3, 1e-8, 1e4, 101325, 1 / 3]
_INTEGERS = [0, 1, 1, -1, 2, 3, -3, 7, 41, 100, 255, 4097, 2**24 + 1]


def random_number(random, dtype):
    if dtype.is_float:
        return random.choice([x for x in _FLOATS if x <= float(np.finfo(dtype.numpy).max)])
    low, high = dtype.limits
    return random.choice([x for x in _INTEGERS if low <= x <= high])


def random_values(random, shape, dtype):
    draw = np.random.default_rng(random.getrandbits(32))
    if not dtype.is_float:
        low, high = dtype.limits
        reach = random.choice([3, 3, 10, 300, 300, 2**15, 2**26, 2**40 if dtype.bits > 32 else 9])
        values = draw.integers(max(low, -reach), min(high, reach), shape, endpoint=True)
        return np.asarray(values, dtype.numpy)
    normal, whole = draw.normal(size=shape), draw.integers(-4, 5, shape)
    far = 30 if dtype is DType.f16 else 1e4
    kinds = [
        *[normal] * 6,
        *(normal * 20, normal * far, normal / far, normal + far, abs(normal)),
        *(whole, whole / 2, whole * random.choice([3, 7, 41, 0.1]), normal * (whole > 0)),
    ]
    return np.asarray(random.choice(kinds), dtype.numpy)
