"""What each target does with an input, given a scratch folder and the folder of the seeds."""

import shutil
from contextlib import suppress

import graphwright
from fuzz import caffe, kaldi, mutators, mxnet, paddle, pytorch, tflite
from fuzz.tables import table_around
from graphwright.formats.importing import option_syntax
from graphwright.formats.tensorflow import bundle

NAMES = ("x", "in,put:0", "a[0]", "a->b", " y")
VARIABLES = ("dense", "half", "words", "parts", "scalar")


def place(scratch, folder, name, data):
    """The input as a file, beside the weights that the seeds refer to."""
    if not (scratch / name).exists():
        shutil.copytree(folder / "weights", scratch, dirs_exist_ok=True)
    (scratch / name).write_bytes(data)
    return scratch / name


def protobuf(data, scratch, folder):
    graphwright.load(place(scratch, folder, "saved_model.pb", data))


def ir(data, scratch, folder):
    graphwright.load(place(scratch, folder, "model.xml", data))


def checkpoint(data, scratch, folder):
    """An input that is no whole index is taken for one block, so that it passes the checksums."""
    index = data if data.endswith(bundle._MAGIC) else table_around(data)
    saved = bundle.Bundle(place(scratch, folder, "saved.index", index).with_suffix(""))
    for name in VARIABLES:
        for part in ((), ((0, 2), (0, -1))):
            with suppress(graphwright.GraphwrightError):
                saved.weight(name, part).array()


def options(data, scratch, folder):
    text = data.decode(errors="surrogateescape")
    for parse in (option_syntax.parse_shapes, option_syntax.parse_dim, option_syntax.parse_number):
        with suppress(graphwright.GraphwrightError):
            parse(text)
    for name in ("inputs", "names", "channels", "layouts", "pairs"):
        for names in ((), NAMES):
            with suppress(graphwright.GraphwrightError):
                getattr(option_syntax, f"parse_{name}")(text, names)
    for keyword in ("inputs", "outputs", "batch", "layout", "mean", "scale", "state"):
        with suppress(graphwright.GraphwrightError):
            graphwright.load(folder / "weights/options.onnx", **{keyword: text})


TARGETS = {
    "protobuf": (protobuf, mutators.protobuf),
    "checkpoint": (checkpoint, mutators.checkpoint),
    "ir": (ir, mutators.xml),
    "grammar": (options, None),
    **caffe.TARGETS,
    **mxnet.TARGETS,
    **kaldi.TARGETS,
    **pytorch.TARGETS,
    **paddle.TARGETS,
    **tflite.TARGETS,
}
