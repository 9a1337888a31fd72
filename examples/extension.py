"""An extension with two ops and a rule."""

import numpy as np

from graphwright import extension as ext
from graphwright.ops.elementwise import Negative


@ext.reads_onnx("ScaledSum", domain="com.example")
def scaled_sum(b, node, x, y):
    return b.mul(b.add(x, y), node.float("scale", 1.0))


class Cube(ext.Op):
    def infer(self, ctx, x):
        return x.without_values()

    def evaluate(self, x):
        return np.power(x, 3)


@ext.reads_onnx("Cube", domain="com.example")
def read_cube(b, node, x):
    return b(Cube(), x)


@ext.writes_ir(Cube)
@ext.writes_onnx(Cube)
def write_cube(b, op, x):
    return b.mul(b.mul(x, x), x)


@ext.rule(Negative)
def cancel_signs_around_cube(b, op, y):
    match y:
        case ext.Tensor(Cube(), [ext.Tensor(Negative(), [x])]):
            return b(Cube(), x)
    return None
