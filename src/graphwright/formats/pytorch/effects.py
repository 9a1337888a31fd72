"""Which calls return a view of an argument, and which write to one. The file says neither."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from graphwright.formats.pytorch.program import Call, Ref, refs_in
from graphwright.formats.pytorch.strides import same_addresses, same_strides


def _ops(names: str) -> frozenset[str]:
    return frozenset(names.split())


OVERLAPPING = _ops("as_strided broadcast_tensors broadcast_to expand expand_as meshgrid unfold")
"""Views in which several elements may be one element of the viewed tensor."""

VIEWS = OVERLAPPING | _ops(
    """_conj _fw_primal _neg_view _reshape_alias _unsafe_view adjoint alias align_as align_to
    atleast_1d atleast_2d atleast_3d chunk conj data detach diagonal dsplit hsplit imag
    linalg_diagonal matrix_H mH moveaxis movedim mT narrow numpy_T permute pin_memory positive real
    refine_names rename requires_grad resolve_conj resolve_neg select slice slice_inverse split
    split_with_sizes squeeze swapaxes swapdims t tensor_split transpose unbind unflatten
    unsafe_chunk unsafe_split unsafe_split_with_sizes unsqueeze view view_as view_as_complex
    view_as_real vsplit"""
)

# These return their argument, or a view of it, if its type, device and strides allow.
MAYBE_VIEWS = _ops(
    """_autocast_to_full_precision _autocast_to_reduced_precision contiguous flatten ravel reshape
    reshape_as to to_dense type_as"""
)
_CONJUGATING = _ops("_conj adjoint conj matrix_H mH")
_DROPOUTS = _ops("alpha_dropout dropout feature_alpha_dropout feature_dropout")

# In place, these change how a tensor views its storage, and not what that holds.
_RESTRIDING = _ops(
    """as_strided detach rename requires_grad resize resize_as squeeze swapaxes swapdims t transpose
    unsqueeze"""
)

CHECKS = _ops(
    """_assert_async _assert_scalar _assert_tensor_metadata _functional_assert_async
    _functional_assert_scalar _functional_sym_constrain_range
    _functional_sym_constrain_range_for_size _linalg_check_errors _print sym_constrain_range
    sym_constrain_range_for_size profiler::_record_function_enter_new
    profiler::_record_function_exit"""
)
"""Ops that only refuse inputs or report. A converted model may accept more inputs."""

REGIONS = frozenset(
    f"higher_order::{name}"
    for name in _ops(
        """hints_wrapper invoke_subgraph strict_mode tag_activation_checkpoint wrap
        wrap_with_autocast wrap_with_set_grad_enabled"""
    )
)
"""Ops that only run their body. Its place among the arguments varies, and its inputs follow it."""


class Write(NamedTuple):
    """A call as its functional form, and the tensors that then receive its results in turn."""

    call: Call
    targets: list[Ref]
    is_restriding: bool = False


def viewed(call: Call, index: int) -> Ref | None:
    """The argument whose storage output `index` shares, if there is one."""
    output, firsts = call.outputs[index], list(refs_in(call.args[:1]))
    if call.op == "einsum":
        firsts = call.inputs
    if output is None or not firsts:
        return None
    source = firsts[index] if 1 < len(firsts) == len(call.outputs) else firsts[0]
    return source if _shares_storage(call, source, output) else None


def _shares_storage(call: Call, source: Ref, output: Ref) -> bool:
    old, new, is_alone = source.meta, output.meta, len(call.inputs) == 1
    match call.op:
        case op if op in MAYBE_VIEWS:
            is_alike = (old.dtype, old.device) == (new.dtype, new.device)
            # `to` also copies for a memory format that differs only along axes of size 1.
            is_in_place = same_strides if op == "to" else same_addresses
            return is_alike and not call.arg("copy") and is_in_place(old, new)
        case op if op in _DROPOUTS:
            return not (call.arg("train") and call.arg("p"))
        case "einsum":  # with nothing to sum, it permutes or takes a diagonal
            labels, arrow, kept = str(call.args[0]).partition("->")
            letters = list(filter(str.isalpha, labels))
            sums = set(labels) - {*kept, " "} if arrow else len(letters) - len(set(letters))
            return is_alone and not sums
        case "cartesian_prod":
            return is_alone
        case "conj_physical":
            return old.dtype.is_real
        case "sum_to_size":
            return old.sizes == new.sizes
    return call.op in VIEWS or call.op in _RESTRIDING


def resolves(call: Call, views: Iterable[Call]) -> bool:
    """Whether it copies its input, which those views have marked as conjugated or negated."""
    if call.op not in ("resolve_conj", "resolve_neg"):
        return False
    ops = [v.op for v in views if v.op == "_neg_view" or not v.inputs[0].meta.dtype.is_real]
    is_conjugated = sum(op in _CONJUGATING for op in ops) % 2 == 1
    if call.op == "resolve_conj":
        return is_conjugated and not call.inputs[0].meta.dtype.is_real
    return (ops.count("_neg_view") + (is_conjugated and "imag" in ops)) % 2 == 1


def in_turn(call: Call) -> list[Call]:
    """A `_foreach` op that writes, as a call for each item, since each sees the earlier writes."""
    count = len(list(refs_in(call.args[:1])))
    if not (call.op.startswith("_foreach_") and call.op.endswith("_")) or count < 2:
        return []
    items = (slice(index, index + 1) for index in range(count))
    return [
        call.replace(
            args=tuple(arg[item] if isinstance(arg, tuple) else arg for arg in call.args),
            outputs=call.outputs[item],
        )
        for item in items
    ]


def as_write(call: Call) -> Write | None:
    """The functional form of an in-place or `out=` call."""
    if outs := _out_arguments(call):
        kept = [pair for pair in zip(call.names, call.args, strict=True) if pair[0] not in outs]
        names, args = tuple(name for name, _ in kept), tuple(arg for _, arg in kept)
        overload = call.overload.removesuffix("out").removesuffix("_") or "default"
        targets = list(refs_in(tuple(map(call.arg, outs))))
        return Write(call.replace(overload=overload, names=names, args=args), targets)
    if call.op.startswith("__i") and call.op.endswith("__"):
        op = f"__{call.op[3:]}"
    elif call.op.endswith("_") and not call.op.endswith("__") and call.overload:
        op = call.op[:-1]
    else:
        return None
    return Write(call.replace(op=op), list(refs_in(call.args[:1])), op in _RESTRIDING)


def _out_arguments(call: Call) -> tuple[str, ...]:
    """They come last, and there is one for each result."""
    if call.names[-1:] == ("out",):
        return ("out",)
    is_out = call.overload.split("_")[-1] == "out" or call.overload in ("dim_max", "dim_min")
    if call.outputs and (is_out or call.names[-2:] == ("values", "indices")):
        return call.names[-len(call.outputs) :]
    return ()
