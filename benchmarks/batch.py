"""Bake batch 1 into each ONNX model, free it with --batch, and run the IR on more rows.

Every input and output must have the batch as its first axis.
"""

from benchmarks.model_files import with_input_shapes_only
from benchmarks.per_model import converted, each_model, parser_of, samples, tolerance
from benchmarks.runtimes import expect, native


def bake(path, inputs, out):
    """Fix the inputs' shapes, and let onnxruntime fold them into constants as an export does."""
    import onnxruntime

    model = with_input_shapes_only(path)
    for port in model.graph.input:
        sizes = 1, *inputs[port.name].shape[1:]
        for dim, size in zip(port.type.tensor_type.shape.dim, sizes, strict=True):
            dim.dim_value = size
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(out)
    options.log_severity_level = 4
    fusions = ["GeluFusionL1", "LayerNormFusionL1", "MatMulAddFusion"]  # which no exporter makes
    onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"], disabled_optimizers=fusions
    )
    return out


def first_row(tensors):
    return {name: value[:1] for name, value in tensors.items()}


def check(path, folder):
    batches = [run for run in samples(path) if all(len(x) > 1 for x in run.inputs.values())]
    if not batches:
        raise ValueError("it needs inputs with more than one row")
    (inputs, outputs), limit = batches[0], tolerance(path)
    baked = bake(path, inputs, folder / "baked.onnx")
    run = native(converted(baked, folder / "out.xml", "--batch", "batch"))
    expect(run(inputs), outputs, limit)
    expect(run(first_row(inputs)), first_row(outputs), limit)


def main():
    models, count = parser_of(__doc__).parse_args().models, 0
    for model, _ in each_model(models, check):
        count += 1
        print(f"{model}: repaired", flush=True)
    print(f"{count} of {len(models)} repaired")


if __name__ == "__main__":
    main()
