"""Saves the cases with the installed Paddle, and runs them in Paddle Inference.

The tests do that live with Paddle 3. Paddle 2 cannot be installed beside it, so its files and
results are kept in recorded.zip. To make that again, with paddlepaddle 2.6.2, from the root:

    python -m tests.formats.paddle.record
"""

import tempfile
import zipfile
from pathlib import Path

import numpy as np
import paddle
from paddle import inference
from paddle.base.layer_helper import LayerHelper
from paddle.base.proto import framework_pb2

from tests.formats.paddle import scripts
from tests.formats.paddle.cases import CASES, SCRIPTS, feeds_of, specs_of

RELEASE = paddle.__version__[0]
MODEL = "model.pdmodel" if RELEASE == "2" else "model.json"


def op(kind, to="Out", **given):
    """Any op of Paddle 2. Its inputs' names start with a capital."""
    helper = LayerHelper(kind)
    inputs = {key: value for key, value in given.items() if key[0].isupper()}
    attributes = {key: value for key, value in given.items() if key not in inputs}
    outputs = {slot: helper.create_variable_for_type_inference("float32") for slot in to.split()}
    helper.append_op(type=kind, inputs=inputs, outputs=outputs, attrs=attributes)
    return list(outputs.values())


def weight(values):
    start = paddle.nn.initializer.Assign(values)
    return paddle.create_parameter(values.shape, values.dtype.name, default_initializer=start)


def constant(values):
    return (
        weight(np.float32(values)) if type(values[0]) is float else paddle.assign(np.int64(values))
    )


def frozen(layer):
    layer.eval()
    if hasattr(layer, "_dropout_state"):  # Paddle 3 would expect a record that it does not write
        layer._dropout_state.persistable = False
    return layer


def multiclass_nms(boxes, scores, counts, least, most, keep, overlap, normalized, background):
    if RELEASE == "3":
        settings = least, most, keep, overlap, normalized, 1.0, background
        return paddle._C_ops.multiclass_nms3(boxes, scores, counts, *settings)
    given = {"BBoxes": boxes, "Scores": scores, "RoisNum": counts or [], "normalized": normalized}
    limits = {"score_threshold": least, "nms_top_k": most, "keep_top_k": keep}
    limits |= {"nms_threshold": overlap, "background_label": background}
    return op("multiclass_nms3", "Out Index NmsRoisNum", **given, **limits)


def propose(x, regions, before, after, overlap, least, has_pixel):
    anchors = paddle.stack([regions, regions + 2], 1).reshape([3, 3, 2, 4])
    scores, deltas, size = x[:, :2, 4:7, :3], x[:, :, :3, :3] / 4, x[:, 0, 0, :2] + 27
    settings = before, after, overlap, least, 1.0, has_pixel, True
    variances = paddle.full_like(anchors, 0.9)
    return paddle.vision.ops.generate_proposals(scores, deltas, size, anchors, variances, *settings)


def linear(prefix, x, scale, axis, bits=8, rounding=0):
    kind, zero = f"{prefix}quantize_linear", weight(np.zeros(scale.shape, "float32"))
    settings = {"quant_axis": axis, "bit_length": bits, "round_type": rounding}
    return op(kind, "Y", X=x, Scale=scale, ZeroPoint=zero, **settings)[0]


def namespace():
    """What the lines of a case may use."""
    rng = np.random.default_rng(1)
    return {
        **{f.__name__: f for f in (op, frozen, multiclass_nms, propose, linear)},
        "P": paddle,
        "N": paddle.nn,
        "F": paddle.nn.functional,
        "V": paddle.vision.ops,
        "np": np,
        "S": np.s_,
        "c": constant,
        "w": lambda *shape: weight(np.float32(rng.normal(0, 0.6, shape))),
        "codes": lambda *shape: weight(np.float32(rng.integers(-127, 128, shape))),
        "last": lambda x: x.transpose([0, 2, 3, 1]),
        "put": lambda x, index, value: paddle.static.setitem(x * 1, index, value),
    }


def save_case(name, prefix):
    """Returns a label for each output: its line, and its place among that line's results."""
    case, first, outputs, labels = CASES[name], feeds_of(name)[0], [], []
    main, startup = paddle.static.Program(), paddle.static.Program()
    with paddle.static.program_guard(main, startup), paddle.utils.unique_name.guard():
        inputs = {
            key: paddle.static.data(
                key, [-1 if type(d) is str else d for d in shape], first[key].dtype
            )
            for key, (shape, _) in specs_of(case).items()
        }
        names = namespace() | inputs
        for line in map(str.strip, case.lines.strip().splitlines()):
            line = line.removeprefix(f"{RELEASE}: ")
            if line[1] != ":":
                results = [y for y in paddle.utils.flatten(eval(line, names)) if y is not None]
                outputs += results
                labels += [f"result {place} of {line}" for place in range(len(results))]
        executor = paddle.static.Executor(paddle.CPUPlace())
        executor.run(startup)
        paddle.static.save_inference_model(prefix, list(inputs.values()), outputs, executor)
    return labels


def save_script(name, prefix):
    specs = (
        paddle.static.InputSpec([None, 3], "float32", "x"),
        paddle.static.InputSpec([], "int64", "count"),
    )

    def save():
        traced = paddle.jit.to_static(getattr(scripts, name), specs, full_graph=True)
        paddle.jit.save(traced, prefix)

    try:
        save()
    except ValueError:  # now and then, Paddle 3.3 loses track of a tensor that a script overwrites
        save()


def record(name, folder):
    """Write a case's model into `folder`, and its results for each of its feeds."""
    paddle.seed(0)
    labels = []
    if name in SCRIPTS:
        save_script(name, str(folder / "model"))
    else:
        paddle.enable_static()
        try:
            labels = save_case(name, str(folder / "model"))
        finally:
            paddle.disable_static()
    (folder / "labels.txt").write_text("\n".join(labels))
    if RELEASE == "2":
        drop_call_stacks(folder / MODEL)
    weights = folder / "model.pdiparams"
    config = inference.Config(str(folder / MODEL), str(weights) if weights.exists() else "")
    config.disable_glog_info()
    config.switch_ir_optim(False)
    config.disable_mkldnn()
    for index, feeds in enumerate(feeds_of(name)):
        predictor = inference.create_predictor(inference.Config(config))
        for key, value in feeds.items():
            predictor.get_input_handle(key).copy_from_cpu(value)
        predictor.run()
        results = {
            k: predictor.get_output_handle(k).copy_to_cpu() for k in predictor.get_output_names()
        }
        np.savez(folder / f"results{index}.npz", **results)


def drop_call_stacks(path):
    program = framework_pb2.ProgramDesc.FromString(path.read_bytes())
    for described in (described for block in program.blocks for described in block.ops):
        for attribute in described.attrs:
            if attribute.name == "op_callstack":
                del attribute.strings[:]
    path.write_bytes(program.SerializeToString())


def main():
    assert RELEASE == "2"
    with zipfile.ZipFile(Path(__file__).with_name("recorded.zip"), "w") as archive:
        for name in (*CASES, *SCRIPTS):
            with tempfile.TemporaryDirectory() as folder:
                record(name, Path(folder))
                for path in sorted(Path(folder).iterdir()):
                    if path.suffix != ".info":
                        entry = zipfile.ZipInfo(f"{name}/{path.name}")
                        archive.writestr(entry, path.read_bytes(), zipfile.ZIP_LZMA)


if __name__ == "__main__":
    main()
