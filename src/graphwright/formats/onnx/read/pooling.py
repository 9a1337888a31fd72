"""Pooling."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.errors import InvalidModel
from graphwright.formats.onnx.node import OnnxNode, reads
from graphwright.formats.onnx.read.convolution import read_window
from graphwright.graph import Tensor
from graphwright.ops import pooling as ops
from graphwright.ops.builder import Builder
from graphwright.ops.reductions import ReduceMax, ReduceMean
from graphwright.ops.support.windows import Ints, Window


def _geometry(node: OnnxNode) -> tuple[Ints, Window, ops.Rounding]:
    kernel = node.ints("kernel_shape")
    return kernel, read_window(node, len(kernel)), "ceil" if node.flag("ceil_mode") else "floor"


def _exponent(node: OnnxNode) -> int:
    if (p := node.int("p", 2)) < 1:
        raise InvalidModel(f"p is {p}, but a norm needs at least 1")
    return p


@reads("MaxPool")
def max_pool(b: Builder, node: OnnxNode, x: Tensor) -> Sequence[Tensor]:
    op = ops.MaxPool(*_geometry(node))
    order = "column_major" if node.flag("storage_order") else "row_major"
    return b.node(op.replace(indices=order) if node.wants(1) else op, x).outputs


@reads("AveragePool")
def average_pool(b: Builder, node: OnnxNode, x: Tensor) -> Tensor:
    return b(ops.AveragePool(*_geometry(node), node.flag("count_include_pad")), x)


@reads("LpPool")
def lp_pool(b: Builder, node: OnnxNode, x: Tensor) -> Tensor:
    return b(ops.LpPool(*_geometry(node), _exponent(node)), x)


@reads("GlobalAveragePool", "GlobalMaxPool")
def global_pool(b: Builder, node: OnnxNode, x: Tensor) -> Tensor:
    kind = ReduceMax if node.op_type == "GlobalMaxPool" else ReduceMean
    return b.reduce(kind, x, range(2, x.rank), keep_dims=True)


@reads("GlobalLpPool")
def global_lp_pool(b: Builder, node: OnnxNode, x: Tensor) -> Tensor:
    return b(ops.GlobalLpPool(_exponent(node)), x)
