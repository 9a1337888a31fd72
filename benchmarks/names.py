"""Check that the tensor names which IR keeps from an ONNX model still hold the source's values."""

import random

import numpy as np
import onnx

from benchmarks.model_files import computed_names, exposing, names_in_ir
from benchmarks.per_model import converted, each_model, parser_of, samples
from benchmarks.runtimes import difference, in_onnxruntime, in_openvino

MOST_NAMES, TOLERANCE = 60, 1e-2


def check(path, folder):
    """The names that were compared, and those that hold other values."""
    ir, (inputs, outputs) = converted(path, folder / "out.xml"), samples(path)[0]
    kept = sorted(names_in_ir(ir).intersection(computed_names(onnx.load(path))) - outputs.keys())
    names = random.Random(0).sample(kept, min(len(kept), MOST_NAMES))
    source = in_onnxruntime(exposing(path, names))
    expected, again, got = source(inputs), source(inputs), in_openvino(ir, names)(inputs)
    steady = [name for name in names if not difference(again[name], expected[name], 0)]
    return steady, [name for name in steady if differs(got[name], expected[name])]


def differs(got, expected):
    # The CPU plugin holds i64 in 32 bits, so a larger value says nothing about the name.
    if expected.dtype == np.int64 and got.shape == expected.shape:
        fits = expected == expected.astype(np.int32)
        got, expected = got[fits], expected[fits]
    return difference(got, expected, TOLERANCE)


def main():
    models, counts = parser_of(__doc__).parse_args().models, []
    for model, (names, wrong) in each_model(models, check):
        counts.append((len(names), len(wrong)))
        print(f"{model}: {len(wrong)} of {len(names)} wrong", *wrong, flush=True)
    total, wrong = (sum(count[side] for count in counts) for side in (0, 1))
    print(f"{wrong} of {total} names are wrong, in {len(counts)} of {len(models)}")


if __name__ == "__main__":
    main()
