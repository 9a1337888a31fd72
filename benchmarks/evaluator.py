"""Time the evaluator against onnxruntime, each on one thread.

Usage: OPENBLAS_NUM_THREADS=1 python benchmarks/evaluator.py MODEL.onnx INPUTS.npz
"""

import sys
from timeit import repeat

import numpy as np
import onnxruntime

import graphwright


def main(path: str, inputs: str) -> None:
    feeds = dict(np.load(inputs))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session, model = onnxruntime.InferenceSession(path, options), graphwright.load(path)
    theirs = min(repeat(lambda: session.run(None, feeds), number=1))
    ours = min(repeat(lambda: graphwright.evaluate(model, feeds), number=1))
    print(f"onnxruntime {theirs:.3f} s, evaluator {ours:.3f} s: {ours / theirs:.1f} times as long")


if __name__ == "__main__":
    main(*sys.argv[1:])
