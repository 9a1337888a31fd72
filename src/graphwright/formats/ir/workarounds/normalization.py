"""Normalisations."""

from __future__ import annotations

from graphwright.formats.exporting.centring import centred_first
from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.ir.workarounds.barrier import barrier
from graphwright.formats.ir.workarounds.folding import is_fed, is_stored
from graphwright.graph import Parameter, Tensor
from graphwright.ops.elementwise import Elementwise
from graphwright.ops.normalization import LRN, BatchNorm, GroupNorm, RMSNorm
from graphwright.rewrite import Replacement


@workaround(
    RMSNorm,
    fault="Rejects an empty last axis in its fused RMS kernel",
    remedy="The input itself",
    when="The last dim is known to be 0",
)
def rms_norm_of_nothing(b: Patcher, op: RMSNorm, x: Tensor, *scale: Tensor) -> Replacement:
    return x if x.shape and x.shape[-1] == 0 else None


@workaround(
    GroupNorm,
    fault="Cannot run GroupNormalization of rank 2 with dynamic shapes",
    remedy="Reshape and MVN",
    when="The rank is 2",
)
def flat_group_norm(b: Patcher, op: GroupNorm, x: Tensor, *affine: Tensor) -> Replacement:
    return op.decompose(b, x, *affine) if x.rank < 3 else None


@workaround(
    GroupNorm,
    fault="Cannot compile a GroupNormalization in a body, or of what it takes for a constant",
    remedy="Reshape and MVN",
    when="The layer is in a loop or branch, or the values of no input reach it",
)
def unsupported_group_norm(b: Patcher, op: GroupNorm, x: Tensor, *affine: Tensor) -> Replacement:
    return None if b.graph is b.model.graph and is_fed(x) else op.decompose(b, x, *affine)


@workaround(
    GroupNorm,
    fault="Crashes as it joins a static GroupNormalization and other arithmetic in one kernel",
    remedy="A PReLU of slope 1 after the norm",
    when="Arithmetic combines the result with another computed tensor, as a scale and shift do",
)
def modulated_group_norm(b: Patcher, op: GroupNorm, *inputs: Tensor) -> Replacement:
    y = b.root.output
    readers = (node for node in y.consumers if isinstance(node.op, Elementwise))
    others = (x for node in readers for x in node.inputs if x is not y)
    if all(isinstance(x.op, Parameter) or is_stored(x) for x in others):
        return None
    b.reroute(y, lambda x: barrier(b, x))
    return b.root.outputs


@workaround(
    LRN,
    fault="Gets LRN right only with an odd window, rank 4, a large bias and a beta other than 1",
    remedy="The formula, in plain layers",
    when="Any other window, rank or beta, or a bias below 100 times alpha",
)
def unusual_lrn(b: Patcher, op: LRN, x: Tensor) -> Replacement:
    is_unusual = op.size % 2 == 0 or x.rank != 4 or op.beta == 1 or op.has_small_bias
    return op.decompose(b, x) if is_unusual else None


@workaround(
    BatchNorm,
    fault="Scales BatchNorm's input and its mean apart, so that a large mean cancels",
    remedy="A subtraction of the mean first",
    when="A mean is above 4,096 standard deviations",
)
def cancelling_batch_norm(b: Patcher, op: BatchNorm, *inputs: Tensor) -> Replacement:
    return centred_first(b, op, *inputs, copy=barrier)
