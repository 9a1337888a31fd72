"""Writing a reproducer: the faulty subgraph of the source, its inputs and its expected output."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from graphwright.evaluation.archives import write_arrays
from graphwright.formats.importing.inputs import spec_of
from graphwright.formats.importing.request import DynamicDim, Request
from graphwright.formats.io.atomic_write import replacing
from graphwright.graph import Model, Tensor
from graphwright.graph.source_files import SourceFiles
from graphwright.pipeline.api import read, save


def write_reproducer(
    folder: Path,
    source: Model,
    inputs: Mapping[str, Any],
    output: Mapping[str, Any],
    protected: Iterable[SourceFiles],
) -> tuple[Path, ...]:
    """Write the subgraph from `inputs` to `output` as ONNX, or as IR for an IR source.

    It refuses to overwrite the `protected` files.
    """
    tensors = source.tensors() | dict(
        zip(source.graph.output_names, source.graph.outputs, strict=True)
    )
    specs = []
    for name, value in inputs.items():
        spec = spec_of(name, tensors[name].fact)
        specs.append(
            spec.replace(shape=tuple(DynamicDim() for _ in value.shape))
            if spec.shape is None
            else spec
        )
    cut = Request(tuple(specs), tuple(output), options=source.format_options)
    part = read(source.source, cut)
    is_onnx = source.format == "ONNX"
    path = folder / ("model.xml" if source.format == "IR" else "model.onnx")
    weights = path.with_suffix(".bin" if path.suffix == ".xml" else ".onnx.data")
    archives = folder / "inputs.npz", folder / "expected.npz"
    for files in protected:
        files.check_spared([path, weights, *archives])
    if is_onnx and not any(node.op.bodies for node in part.graph.nodes):
        _extract(str(source.files.graph), part, path)
    else:
        save(part, path)
    for archive, values in zip(archives, (inputs, output), strict=True):
        with replacing(archive) as (file,):
            write_arrays(file, values)
    return (path, *archives)


def _extract(source: str, part: Model, path: Path) -> None:
    """Copy the source's ONNX nodes unchanged: re-exporting might hide another converter's bug."""
    import onnx.utils

    def declared(name: str, tensor: Tensor) -> Any:
        shape = tensor.shape and [d if isinstance(d, int) else None for d in tensor.shape]
        code = onnx.helper.np_dtype_to_tensor_dtype(tensor.dtype.numpy)
        return onnx.helper.make_tensor_value_info(name, code, shape)

    graph, whole = part.graph, onnx.load(source)
    inputs = [parameter.name for parameter in graph.parameters]
    edges = zip([*inputs, *graph.output_names], [*graph.inputs, *graph.outputs], strict=True)
    whole.graph.value_info.extend(declared(*edge) for edge in edges)
    extracted = onnx.utils.Extractor(whole).extract_model(inputs, graph.output_names)
    del extracted.graph.value_info[:]
    with replacing(path) as (file,):
        file.write(extracted.SerializeToString())
