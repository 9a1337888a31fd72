"""Mixtures of experts, as products with the stacked matrices of all experts.

Every expert meets every token, and those that were not chosen get the weight 0. OpenVINO turns this
form into kernels that compute only the chosen ones.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import torch

_FLAGS = "has_gate", "has_bias", "is_transposed"  # transformers sets these on stacked experts


def spell_out_experts(model: Any) -> list[str]:
    """Returns notes for the user."""
    notes = set()
    for module in model.modules():
        if not all(hasattr(module, flag) for flag in _FLAGS):
            continue
        stems = "gate_up_proj" if module.has_gate else "up_proj", "down_proj"
        known = {*stems, *(f"{stem}_bias" for stem in stems if module.has_bias)}
        has_norm = getattr(module, "has_post_expert_norm", False)
        if has_norm or dict(module.named_parameters()).keys() != known:
            kind = type(module).__name__
            notes.add(f"{kind} copies an expert's weights for each token, which is slow")
            continue
        module.forward = partial(_forward, module, _restack(module, stems))
    return sorted(notes)


def _restack(module: Any, stems: tuple[str, str]) -> list[str]:
    """Store each matrix as [experts, outputs, inputs]. Returns the names of the first products."""
    weights = {stem: getattr(module, stem) for stem in stems}
    if module.is_transposed:
        weights = {stem: weight.transpose(1, 2) for stem, weight in weights.items()}
    if module.has_gate and not module.has_bias:  # OpenVINO's kernels take these halves apart
        weights["gate_proj"], weights["up_proj"] = weights.pop(stems[0]).chunk(2, 1)
        delattr(module, stems[0])
    for name, weight in weights.items():
        setattr(module, name, torch.nn.Parameter(weight, requires_grad=False))
    return [name for name in weights if name != stems[1]]


def _forward(module: Any, firsts: list[str], tokens: Any, chosen: Any, shares: Any) -> Any:
    """`tokens` is [tokens, width]. `chosen` has each one's experts, and `shares` their weights."""

    def projected(name: str, x: Any) -> Any:
        y = x @ getattr(module, name).transpose(1, 2)
        return y + getattr(module, f"{name}_bias").unsqueeze(1) if module.has_bias else y

    hidden = torch.cat([projected(name, tokens) for name in firsts], -1)
    hidden = module._apply_gate(hidden) if module.has_gate else module.act_fn(hidden)
    results = projected("down_proj", hidden)
    weights = shares.new_zeros(tokens.shape[0], results.shape[0]).scatter(1, chosen, shares)
    return (results * weights.t().unsqueeze(-1)).sum(0)
