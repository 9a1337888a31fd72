"""The stages that run only when an option asks for them. Their code is imported only then."""

from __future__ import annotations

from collections.abc import Callable

from graphwright.errors import UsageError
from graphwright.formats.importing.request import Request
from graphwright.graph import Model
from graphwright.pipeline.options import LoadOptions


def set_batch(model: Model, options: LoadOptions, read: Callable[[Request], Model]) -> Model:
    if options.batch is None:
        if options.batch_axis is not None:
            raise UsageError("a batch axis is given, but no batch")
        return model
    from graphwright.pipeline.batch import with_batch

    return with_batch(model, options, read)


def add_preprocessing(model: Model, options: LoadOptions) -> None:
    if options.has_preprocessing:
        from graphwright.pipeline.preprocessing import apply_preprocessing

        apply_preprocessing(model, options)


def keep_cache(model: Model, options: LoadOptions) -> None:
    if options.kv_cache or model.wants_kv_cache:
        from graphwright.passes import kv_cache

        if not options.request.has_variables:
            raise UsageError("--kv-cache is for IR: ONNX has no state, so a cache stays as it is")
        model.wants_kv_cache = False
        kv_cache.keep_cache(model)


def add_state(model: Model, options: LoadOptions) -> None:
    if options.state:
        from graphwright.passes.state import make_stateful, part_growing_dims, quantization_notes
        from graphwright.pipeline.port_options import state_pairs

        if model.wants_kv_cache:
            hint = "Leave out --state, or pair its ports yourself with --explicit-state."
            raise UsageError("a checkpoint's cache is state already", hint)
        pairs = state_pairs(model.graph, options.state)
        model.notes += quantization_notes(model.graph, pairs)
        part_growing_dims(model, pairs)
        make_stateful(model.graph, pairs)
        if options.request.reshapeable:
            model.notes.append(
                "reshaping cannot change a variable's static dims; "
                "give the batch a name with --batch or --input if it is to change"
            )
