"""Ops whose result depends on how TensorFlow rounds."""

import numpy as np
import pytest
import tensorflow as tf

from tests.support.tensorflow import check_tf, normal

BOUNDS = [(0, 0.3, 0.1), (0.1, 0.7, 0.2), (1, -0.2, -0.3), (0, 2.1, 0.3), (0, 7, 2)]


@pytest.mark.parametrize("bounds", BOUNDS)
def test_a_constant_float_range(bounds):
    check_tf(lambda x: tf.range(*map(float, bounds)) + x, {"x": np.float32(0)})


def test_a_fed_float_range():
    feeds = [dict(zip("abc", np.float32(bounds), strict=True)) for bounds in BOUNDS]
    check_tf(lambda a, b, c: tf.range(a, b, c), *feeds)


def test_floor_division_floors_the_rounded_quotient():
    ones = np.float32([1, -1, 0.3])
    check_tf(lambda x, y: [tf.constant(ones) // 0.1 + x, x // y], {"x": ones, "y": ones * 0 + 0.1})


def test_the_tail_of_erfc():
    check_tf(lambda x: tf.math.log(tf.math.erfc(x)), {"x": np.float32([-3, 0, 1, 4, 6, 9])})


@pytest.mark.parametrize("gelu", [tf.nn.gelu, lambda x: x * (tf.math.erfc(x / -(2**0.5)) / 2)])
def test_a_gelu_written_with_erfc_is_fused(gelu):
    assert check_tf(lambda x: gelu(x), {"x": normal(3, 4)}) == {"Gelu": 1}
