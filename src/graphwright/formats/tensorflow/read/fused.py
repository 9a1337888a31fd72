"""The fused ops that Grappler emits. `fused_ops` lists the ops after the Conv or MatMul."""

from __future__ import annotations

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.tensorflow.layout import layout_of
from graphwright.formats.tensorflow.node import TfNode, reads
from graphwright.formats.tensorflow.read.convolution import conv, depthwise
from graphwright.formats.tensorflow.read.matmul import matmul
from graphwright.graph import Op, Tensor
from graphwright.ops import activations
from graphwright.ops.builder import Builder
from graphwright.ops.normalization import BatchNorm

_FIRST_STEPS = {
    "_FusedConv2D": conv,
    "_FusedConv3D": conv,
    "_FusedDepthwiseConv2dNative": depthwise,
    "_FusedMatMul": matmul,
}
_ACTIVATIONS: dict[str, Op] = {
    "Relu": activations.Relu(),
    "Relu6": activations.Clamp(0.0, 6.0),
    "Elu": activations.Elu(),
    "Tanh": activations.Tanh(),
    "Sigmoid": activations.Sigmoid(),
    "GeluApproximate": activations.Gelu(approximate=True),
    "GeluExact": activations.Gelu(),
}
_ARGUMENTS = {"BiasAdd": 1, "Add": 1, "FusedBatchNorm": 4}


@reads(*_FIRST_STEPS)
def fused(b: Builder, node: TfNode, x: Tensor, weights: Tensor, *arguments: Tensor) -> Tensor:
    node.ignore("num_args", "num_host_args", "epsilon", "leakyrelu_alpha")
    node.choice("filter_format", "HWIO", {"HWIO": None})
    if not x.dtype.is_float:
        raise Unsupported(f"it is not supported for {x.dtype}")
    y = _FIRST_STEPS[node.op_type](b, node, x, weights)
    for step in node.strings("fused_ops", ()):
        count = _ARGUMENTS.get(step, 0)
        if len(arguments) < count:
            raise InvalidModel(f"it has too few inputs for its {step}")
        y, arguments = _step(b, node, step, y, *arguments[:count]), arguments[count:]
    if arguments:
        raise Unsupported("it has inputs that none of its fused ops takes")
    return y


def _step(b: Builder, node: TfNode, step: str, x: Tensor, *arguments: Tensor) -> Tensor:
    layout = layout_of(node, x.rank - 2)
    match step:
        case "BiasAdd" if not layout.channels_last:
            return b.add(x, b.unsqueeze(arguments[0], *range(1, x.rank - 1)))
        case "BiasAdd" | "Add":
            return b.add(x, *arguments)
        case "FusedBatchNorm":
            op = BatchNorm(node.float("epsilon", 1e-4))
            return layout.leave(b, b(op, layout.enter(b, x), *arguments))
        case "LeakyRelu":
            return b(activations.LeakyRelu(node.float("leakyrelu_alpha", 0.2)), x)
    if step not in _ACTIVATIONS:
        raise Unsupported(f"the fused op {step!r} is not supported")
    return b(_ACTIVATIONS[step], x)
