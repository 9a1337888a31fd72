"""Inferring the rank of an input that the file leaves open, from the ops that read it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from graphwright.errors import GraphwrightError, InvalidModel
from graphwright.formats.importing.inputs import ModelInput
from graphwright.formats.importing.request import DynamicDim
from graphwright.formats.importing.source_graph import SourceNode

P = TypeVar("P")

_TOP_RANK = 7  # if the consumers accept this one, they may accept higher ones too
_REACH = 48  # how many of an input's direct and indirect consumers are tried
_INPUT_LIMIT = 16


def with_inferred_ranks(
    inputs: Mapping[str, ModelInput],
    nodes: Sequence[SourceNode[P]],
    try_import: Callable[[Mapping[str, ModelInput], Sequence[SourceNode[P]]], object],
) -> dict[str, ModelInput]:
    """Give an input of unknown rank the only one with which its consumers are valid, if any is.

    `nodes` are in an order in which they can run.
    """
    inputs = dict(inputs)
    unranked = [key for key, entry in inputs.items() if _is_unranked(entry)]
    for key in unranked[:_INPUT_LIMIT]:
        first_nodes, accepted = _up_to_consumers(nodes, key), []
        for rank in range(_TOP_RANK, -1, -1):
            spec = inputs[key].spec.replace(shape=(DynamicDim(),) * rank)
            ranked = inputs[key].replace(spec=spec)
            try:
                try_import(inputs | {key: ranked}, first_nodes)
            except InvalidModel:
                continue
            except GraphwrightError:  # this proves nothing about the rank
                pass
            accepted.append(ranked)
            if len(accepted) > 1 or rank == _TOP_RANK:
                break
        else:
            inputs[key] = accepted[0] if accepted else inputs[key]
    return inputs


def _is_unranked(entry: ModelInput) -> bool:
    return entry.spec.shape is None and entry.spec.value is None


def _up_to_consumers(nodes: Sequence[SourceNode[P]], key: str) -> list[SourceNode[P]]:
    """The first nodes that depend on an input, and those that they need."""
    reached, consumers = {key}, []
    for node in nodes:
        if not reached.isdisjoint((*node.inputs, *node.implicit)):
            reached.update(filter(None, node.outputs))
            consumers.append(node)
            if len(consumers) == _REACH:
                break
    chosen, needed, kept = set(consumers), set[str](), []
    for node in reversed(nodes):
        if node in chosen or not needed.isdisjoint(filter(None, node.outputs)):
            needed.update((*node.inputs, *node.implicit))
            kept.append(node)
    return kept[::-1]
