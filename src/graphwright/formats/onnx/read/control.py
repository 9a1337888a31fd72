"""Control flow: If, Loop and Scan."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from graphwright.errors import InvalidModel
from graphwright.formats.onnx.node import OnnxNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder

Step: TypeAlias = tuple[Tensor | None, Sequence[Tensor], Sequence[Tensor]]


@reads("If")
def if_(b: Builder, node: OnnxNode, condition: Tensor) -> Sequence[Tensor]:
    node.ignore("then_branch", "else_branch")  # a dead branch is never imported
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
    ports = node.message("body", "g").input[:2]  # counter and condition; may be of shape [1]
    ranks = [len(port.type.tensor_type.shape.dim) for port in ports]
    wrapped = set()  # loop-carried optionals that the body returns as plain values

    def step(body: Builder, iteration: Tensor, *state: Tensor) -> Step:
        scalars = zip((iteration, body.constant(True)), ranks, strict=False)
        leading = [body.unsqueeze(scalar, *range(rank)) for scalar, rank in scalars]
        going, *results = node.body("body", body, [*leading, *state])
        for index, (before, after) in enumerate(zip(state, results, strict=False)):
            if before.dtype is DType.optional and after.dtype is not DType.optional:
                from graphwright.ops.lists import MakeOptional

                results[index] = body(MakeOptional(), after)
                wrapped.add(index)
        return going, results[: len(carried)], results[len(carried) :]

    outputs = list(b.loop(limit, condition, carried, step))
    for index in wrapped:
        from graphwright.ops.lists import OptionalValue

        outputs[index] = b(OptionalValue(), outputs[index])
    return outputs


@reads("Scan")
def scan(b: Builder, node: OnnxNode, *inputs: Tensor | None) -> Sequence[Tensor]:
    count = node.int("num_scan_inputs")
    given = [x for x in inputs[1 if node.opset < 9 else 0 :] if x]
    if not 0 < count <= len(given):
        raise InvalidModel(f"num_scan_inputs is {count}, but it has {len(given)} inputs")
    states, sequences = given[:-count], given[-count:]
    if node.opset < 9:
        return _batched_scan(b, node, inputs[0], states, sequences)
    stacked = len(node.message("body", "g").output) - len(states)
    axes, backward = (_listed(node, f"scan_input_{key}", count) for key in ("axes", "directions"))
    outputs = _scan(b, node, states, list(zip(sequences, axes, backward, strict=True)))
    axes, backward = (
        _listed(node, f"scan_output_{key}", stacked) for key in ("axes", "directions")
    )
    for index, (axis, reverse) in enumerate(zip(axes, backward, strict=True), len(states)):
        rows = b.slice(outputs[index], 0, None, None, -1 if reverse else 1)
        outputs[index] = b.move_axis(rows, 0, axis) if axis else rows
    return outputs


def _listed(node: OnnxNode, name: str, count: int) -> tuple[int, ...]:
    values = node.ints(name, (0,) * count)
    if len(values) != count:
        raise InvalidModel(f"{name} must have {count} values, but has {len(values)}")
    return values


def _scan(
    b: Builder,
    node: OnnxNode,
    states: Sequence[Tensor],
    sequences: Sequence[tuple[Tensor, int, int]],  # each with its axis, and 1 to go backward
    steps: Tensor | None = None,
) -> list[Tensor]:
    count = steps or b.size(*sequences[0][:2])

    def step(body: Builder, iteration: Tensor, *state: Tensor) -> Step:
        places = iteration, body.sub(body.sub(count, 1), iteration)
        items = [body.gather(x, places[backward], axis) for x, axis, backward in sequences]
        results = node.body("body", body, [*state, *items])
        return None, results[: len(state)], results[len(state) :]

    return list(b.loop(count, None, states, step))


def _batched_scan(
    b: Builder, node: OnnxNode, lengths: Tensor | None, states: list[Tensor], data: list[Tensor]
) -> Sequence[Tensor]:
    """Opset 8's Scan: loop over the batch, and zero-pad the outputs of shorter sequences."""
    backward = _listed(node, "directions", len(data))

    def step(body: Builder, row: Tensor) -> Step:
        length = lengths and body.gather(lengths, row)
        sequences = [(body.gather(x, row), 0, back) for x, back in zip(data, backward, strict=True)]
        outputs = _scan(body, node, [body.gather(x, row) for x in states], sequences, length)
        for index in range(len(states), len(outputs)) if length else ():
            rows = outputs[index]
            missing = body.sub(body.size(data[0], 1), body.size(rows, 0))
            zeros = body.full([missing, body.sizes(rows, 1)], 0, rows.dtype)
            outputs[index] = body.concat([rows, zeros], 0)
        return None, [], outputs

    return b.loop(b.size(data[0], 0), None, [], step)
