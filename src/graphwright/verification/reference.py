"""Reference samples: given or generated inputs, and the source model's outputs for them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from graphwright.errors import UsageError, unknown_name
from graphwright.evaluation.archives import read_arrays
from graphwright.evaluation.inputgen.values import NoSamples, accepted_samples
from graphwright.formats.runtime import Refusal, Runtime, Values
from graphwright.graph import DType, Model
from graphwright.verification.measure import describe, gap_between
from graphwright.verification.pairing import Pairing
from graphwright.verification.tracing import nondeterministic_tensors

_SMALL_MODEL = 1 << 22  # bytes
_REPEATS = 3  # a random output may repeat by chance
_SPARE = 4  # samples drawn for each one kept, to find new shapes and finite outputs


class Sample(NamedTuple):
    inputs: Values
    outputs: Values

    @property
    def shapes(self) -> dict[str, str]:
        return {name: describe(value) for name, value in self.inputs.items()}


def given_samples(runtime: Runtime, files: Sequence[Path]) -> list[Sample]:
    samples = []
    for file in files:
        arrays = read_arrays(file)
        try:
            inputs = _checked_inputs(runtime.model, arrays)
            samples.append(Sample(inputs, runtime.run(inputs)))
        except Refusal as refusal:
            raise UsageError(f"the source refuses these inputs: {refusal}").within(
                file
            ) from refusal
        except UsageError as error:
            raise error.within(file) from error.__cause__
    return samples


def _checked_inputs(model: Model, arrays: Mapping[str, Any]) -> Values:
    """Check arrays against the model's inputs. A list's items are `name.0`, `name.1` and so on."""
    inputs, unread = Values(), dict(arrays)
    declared = {parameter.name: parameter.declared for parameter in model.graph.parameters}
    for name, fact in declared.items():
        if fact.dtype is DType.list:
            keys = (f"{name}.{index}" for index in range(len(arrays)))
            inputs[name] = [unread.pop(key) for key in keys if key in unread]
        elif name in unread:
            value = unread.pop(name)
            inputs[name] = value.astype(str).astype(object) if value.dtype.kind in "SU" else value
    for name in unread:
        raise unknown_name("input", name, declared)
    for name, fact in declared.items():
        if name not in inputs:
            raise UsageError(f"the input {name!r} is missing; expected {fact}")
        if fact.dtype.is_real and DType.of(inputs[name].dtype) is not fact.dtype:
            raise UsageError(f"the input {name!r} is {describe(inputs[name])}; expected {fact}")
    return inputs


def default_runs(model: Model) -> int:
    """Return the default number of runs: more for a small model, as some faults need rare sizes."""
    weights = (node.output.weight for node in model.graph.walk() if node.outputs)
    return 12 if sum(weight.nbytes for weight in weights if weight) < _SMALL_MODEL else 4


def generated_samples(
    runtime: Runtime, converted: Model, pairing: Pairing, count: int, seed: int
) -> list[Sample]:
    """Generate samples at sizes that both models accept. Prefer new shapes and finite outputs."""
    template, bounds = runtime.model, pairing.bounds()
    names = {parameter.name: parameter.name for parameter in template.graph.parameters}
    if any(x.shape is None for x in template.graph.inputs) and len(pairing.inputs) == len(names):
        template, bounds, names = converted, {}, {b: a for a, b in pairing.inputs.items()}

    def renamed(inputs: Values) -> Values:
        return {names[name]: value for name, value in inputs.items()}

    is_static = all(x.fact.static_shape is not None for x in converted.graph.inputs)
    drawn = accepted_samples(template, seed, lambda x: runtime.run(renamed(x)), bounds)
    good, spare = list[Sample](), list[Sample]()
    try:
        for inputs, outputs in islice(drawn, count * _SPARE):
            sample = Sample(renamed(inputs), outputs)
            is_new = is_static or all(sample.shapes != other.shapes for other in good)
            (good if is_new and all(map(is_comparable, outputs.values())) else spare).append(sample)
            if len(good) == count:
                break
    except NoSamples as error:
        if not good and not spare:
            error.hint = "Give inputs of your own, in an .npz file."
            raise
    except UsageError as error:
        raise UsageError(error.cause, "Give inputs of your own, in an .npz file.") from error
    return [*good, *spare][:count]


def is_comparable(value: Any) -> bool:
    """Return whether a value has an element to compare. NaN and infinity do not count."""
    if isinstance(value, list):
        return any(map(is_comparable, value))
    return bool(np.isfinite(value).any() if DType.of(value.dtype).is_float else value.size)


def random_outputs(runtime: Runtime, sample: Sample) -> set[str]:
    """Return the outputs that change when the source runs again on the same inputs.

    An output downstream of a random op may still be repeatable, so this runs the model.
    """
    graph = runtime.model.graph
    varying = nondeterministic_tensors(graph)
    names = [n for n, y in zip(graph.output_names, graph.outputs, strict=True) if y in varying]
    runs = (runtime.run(sample.inputs) for _ in range(_REPEATS if names else 0))
    return {
        n for run in runs for n in names if gap_between(run[n], sample.outputs[n]).exceeds(1e-5)
    }
