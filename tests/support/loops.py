"""ONNX models around one Loop or If, and inputs that make them take each path."""

import re

import numpy as np

from tests.support.models import floats, ints, onnx_model

CONSTANTS = {
    **{name: np.int64(value) for value, name in enumerate(["zero", "one", "two", "three"])},
    "last": np.int64(-1),
    "endless": np.int64(2**63 - 1),
    "yes": np.array(True),
    "no": np.array(False),
    "half": np.float32(0.5),
    "front": ints(0),
    "block": floats(1, 2),
}


def model_of(outputs, nodes, rows="n", opset=21):
    """It has the inputs x and z [rows, 3], count and go. `mat` is any float matrix."""
    inputs = f"float[{rows}, 3] x, float[{rows}, 3] z, int64 count, bool go"
    text = re.sub(r"\bmat\b", "float[?, ?]", f"({inputs}) => ({outputs}) {{ {nodes} }}")
    used = {name: value for name, value in CONSTANTS.items() if re.search(rf"\b{name}\b", text)}
    return onnx_model(text, opset, **used)


def loop(inputs, carried, results, nodes, more="Identity(going)"):
    """A Loop's text. Its body sees the iteration `i`, and `more` computes its condition."""
    return f"""Loop({inputs}) <body = step (int64 i, bool going{carried and ", "}{carried})
        => (bool more, {results}) {{ {nodes} more = {more} }}>"""


def branch(condition, then, otherwise, type_="mat"):
    """An If's text. Its branches assign their outputs to `t` and `e`."""
    return f"""If({condition}) <then_branch = a () => ({type_} t) {{ {then} }},
        else_branch = b () => ({type_} e) {{ {otherwise} }}>"""


def runs(counts=(3, 0, 1, -1), go=(True,), rows="n"):
    for index, count in enumerate(counts):
        size = 2 + index % 2 if rows == "n" else rows
        for flag in go:
            data = {"x": floats(size, 3), "z": floats(size, 3, seed=1)}
            yield {**data, "count": np.array(count), "go": np.array(flag)}
