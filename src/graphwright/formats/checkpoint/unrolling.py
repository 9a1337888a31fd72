"""Spelling out the blocks that tracing skipped, since they repeat an earlier one.

A traced block lies between two calls `mark(block, tensors)`, which list its inputs and its outputs.
A skipped one is a call `repeat(block, model, tensors)`, which takes and gives the same lists.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import cast

from graphwright.formats.checkpoint.step import NAMESPACE
from graphwright.formats.pytorch.program import Argument, Body, Call, Ref, refs_in, with_refs
from graphwright.graph import Origin

_MARK, _REPEAT = f"{NAMESPACE}::mark", f"{NAMESPACE}::repeat"


def unrolled(body: Body) -> Body:
    steps: list[Call] = []
    marks: dict[Argument, list[tuple[int, Call]]] = {}
    results: dict[str, Ref] = {}  # what stands for each output of a `repeat`

    for call in cast(Sequence[Call], body.steps):
        call = call.replace(args=_replaced(call.args, results))
        if call.op == _MARK:
            marks.setdefault(call.arg("block"), []).append((len(steps), call))
        elif call.op == _REPEAT:
            (first, entry), (last, end) = marks[call.arg("model")]
            pairs = zip(entry.inputs, refs_in(call.arg("tensors")), strict=True)
            refs = {old.name: new for old, new in pairs}
            steps += _copied(
                steps[first:last], refs, str(call.arg("model")), str(call.arg("block"))
            )
            for output, old in zip(call.outputs, end.inputs, strict=True):
                if output:
                    results[output.name] = refs.get(old.name, old)
        else:
            steps.append(call)
    return Body(body.inputs, tuple(steps), _replaced(body.outputs, results))


def _replaced(args: tuple[Argument, ...], refs: Mapping[str, Ref]) -> tuple[Argument, ...]:
    return tuple([with_refs(arg, lambda ref: refs.get(ref.name, ref)) for arg in args])


def _copied(calls: Sequence[Call], refs: dict[str, Ref], model: str, block: str) -> Iterator[Call]:
    """The calls of the block `model` as those of `block`. `refs` gains each of their outputs."""
    old_scope, scope = (f"{path.replace('.', '/')}/" for path in (model, block))
    for call in calls:
        args = _replaced(call.args, refs)
        refs |= {x.name: Ref(f"{block}.{x.name}", x.meta) for x in call.outputs if x}
        origin = Origin(scope + call.origin.name.removeprefix(old_scope), call.origin.kind)
        outputs = tuple([ref and refs[ref.name] for ref in call.outputs])
        yield call.replace(origin=origin, args=args, outputs=outputs)
