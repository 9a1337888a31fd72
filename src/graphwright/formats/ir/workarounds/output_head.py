"""The last product of a decoder, which OpenVINO GenAI computes for the sampled tokens alone."""

from __future__ import annotations

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.ir.workarounds.barrier import unfused
from graphwright.graph import Node, Result, Tensor
from graphwright.graph.search import upstream
from graphwright.passes.precision.demands import is_a
from graphwright.rewrite import Replacement


@workaround(
    Result,
    fault="GenAI picks the sampled tokens from the first operand of the last product, and not from "
    "anything else that the logits are made of",
    remedy="A Maximum of the logits with themselves, so that they are computed for every token",
    when="A decoder with `beam_idx` adds a term for each token to that product, as a LoRA of its "
    "head does, or has the tokens in its second operand",
)
def sampled_tokens(b: Patcher, op: Result, logits: Tensor) -> Replacement:
    if b.root is not b.graph.results[0] or all(p.name != "beam_idx" for p in b.graph.parameters):
        return None
    terms = [x for x in upstream(logits, _follows_head) if not _follows_head(x.producer)]
    varying = [x for x in terms if x.fact.static_shape is None]
    products = [x for x in varying if is_a(x.op, "MatMul")]
    if not products or (len(varying) == 1 and _has_rows_of_tokens(products[0].producer)):
        return None
    b.reroute(logits, lambda x: unfused(b, x))
    return b.root.outputs


def _follows_head(node: Node) -> bool:
    """GenAI looks for the product behind a bias, a Transpose or a soft cap."""
    return is_a(node.op, "Add", "Transpose", "Multiply", "Tanh", "Divide")


def _has_rows_of_tokens(product: Node) -> bool:
    is_transposed = getattr(product.op, "transpose_a", False)
    return not is_transposed and product.inputs[1].fact.static_shape is not None
