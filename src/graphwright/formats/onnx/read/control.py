"""Branches and loops."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.formats.onnx.node import OnnxNode, reads
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder


@reads("If")
def if_(b: Builder, node: OnnxNode, condition: Tensor) -> Sequence[Tensor]:
    node.ignore("then_branch", "else_branch")  # one that cannot be taken is never read
    return b.branch(
        condition,
        lambda body: node.body("then_branch", body),
        lambda body: node.body("else_branch", body),
    )


@reads("Loop")
def loop(
    b: Builder,
    node: OnnxNode,
    limit: Tensor | None = None,
    condition: Tensor | None = None,
    *carried: Tensor,
) -> Sequence[Tensor]:
    def step(
        body: Builder, iteration: Tensor, *state: Tensor
    ) -> tuple[Tensor, Sequence[Tensor], Sequence[Tensor]]:
        going, *results = node.body("body", body, [iteration, body.constant(True), *state])
        return going, results[: len(carried)], results[len(carried) :]

    return b.loop(limit, condition, carried, step)
