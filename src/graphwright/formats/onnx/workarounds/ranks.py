"""Inputs and outputs of unknown rank."""

from __future__ import annotations

from graphwright.formats.exporting.unknown_ranks import cure
from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.graph import Parameter, Result, Tensor
from graphwright.rewrite import Replacement


@workaround(
    Parameter,
    Result,
    fault="ONNX's checker refuses an input or output without a shape",
    remedy="A warning that names the flag which gives the rank",
    when="The rank of an input or output is unknown",
)
def port_without_shape(b: Patcher, op: Parameter | Result, *output: Tensor) -> Replacement:
    (x,) = output or b.root.outputs
    if x.shape is not None or b.graph is not b.model.graph:
        return None
    if not output or all(source.shape is not None for source in b.graph.inputs):
        refusal = f"the rank of {op.name!r} is unknown, so ONNX's checker will refuse the file"
        b.warn(f"{refusal}; {cure(b.model)}")
    return None
