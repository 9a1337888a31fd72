"""Every route gives what Paddle gives: Paddle 3 live, and Paddle 2 as it was recorded."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import graphwright
from graphwright.errors import Unsupported
from tests.formats.paddle.cases import CASES, ONLY_IN_PADDLE_2, SCRIPTS, feeds_of
from tests.formats.paddle.programs import op, pdmodel, variable
from tests.support.models import floats
from tests.support.routes import check_routes
from tests.support.runtimes import assert_same

pytestmark = pytest.mark.filterwarnings("ignore:No ccache found")


def runs_in(folder, name):
    feeds = feeds_of(name)
    return [(x, dict(np.load(folder / f"results{index}.npz"))) for index, x in enumerate(feeds)]


@pytest.mark.parametrize("name", [*CASES, *SCRIPTS])
def test_a_model_of_paddle_2(name, tmp_path):
    with zipfile.ZipFile(Path(__file__).with_name("recorded.zip")) as archive:
        archive.extractall(tmp_path, [x for x in archive.namelist() if x.startswith(f"{name}/")])
    runs = runs_in(tmp_path / name, name)
    if name == "overwriting":  # after no trips, Paddle 2 has lost the tensor that the loop writes
        runs = [(feeds, wanted) for feeds, wanted in runs if feeds["count"]]
    check_routes(tmp_path / name, runs, skip=["onnx-other-opset", "ir-read-back"])


@pytest.mark.parametrize("name", [x for x in (*CASES, *SCRIPTS) if x not in ONLY_IN_PADDLE_2])
def test_a_model_of_paddle_3(name, tmp_path):
    """The readers are those of Paddle 2, so for plain ops the evaluator is enough."""
    from tests.formats.paddle.record import record

    record(name, tmp_path)
    skipped = ["onnx-other-opset"] if name in SCRIPTS else ["ir", "onnx"]
    check_routes(tmp_path, runs_in(tmp_path, name), skip=skipped)


@pytest.mark.parametrize(
    "name",
    [
        "writing_through_a_branch",
        "assigning_through_a_branch",
        "writing_to_a_first_value",
        "writing_to_the_result_of_a_loop",
        "writing_to_an_outer_tensor_on_the_second_trip",
        "writing_to_a_tensor_that_is_carried_twice",
    ],
)
def test_a_write_to_shared_data_is_refused(name, tmp_path):
    from tests.formats.paddle.record import save_script

    save_script(name, str(tmp_path / "model"))
    with pytest.raises(Unsupported, match="data that it shares"):
        graphwright.load(tmp_path)


def test_writes_to_buffers_that_are_swapped_or_copied(tmp_path):
    import paddle

    from tests.formats.paddle.record import save_script
    from tests.formats.paddle.scripts import swapping_buffers

    feeds = {"x": floats(2, 3), "count": np.array(3)}
    results = swapping_buffers(paddle.to_tensor(feeds["x"]), 3)
    wanted = {f"fetch_name_{place}": y.numpy() for place, y in enumerate(results)}
    save_script("swapping_buffers", str(tmp_path / "model"))
    check_routes(tmp_path, [(feeds, wanted)], skip=["onnx-other-opset"])


def test_a_decoder_whose_cache_grows(tmp_path):
    import paddle

    from tests.formats.paddle.scripts import Decoder

    paddle.seed(0)
    decoder, memory = Decoder(), floats(1, 3, 4)
    decoder.eval()
    wanted = {"fetch_name_0": decoder(paddle.to_tensor(memory)).numpy()}
    specs = [paddle.static.InputSpec([None, None, 4], name="memory")]
    paddle.jit.save(paddle.jit.to_static(decoder, specs, full_graph=True), str(tmp_path / "model"))
    check_routes(tmp_path, [({"memory": memory}, wanted)], skip=["onnx-other-opset"])


def test_results_are_those_of_the_release_that_saved_the_file(tmp_path):
    """The numbers are from Paddle 3.0.0, 3.1.0, 3.2.0 and 3.3.1."""
    import paddle
    from paddle.nn import functional

    def edges(x):
        row, middle = x.reshape([1, 1, 1, 4]), paddle.zeros([1, 1, 1, 2])
        return (
            x[3].round(),
            x[0] + 1e-9 == 0,
            paddle.trace(x.reshape([2, 2]), 1, 1, 0),
            functional.grid_sample(row[..., :2], middle, "nearest"),
            functional.hardshrink(x[1]),
            functional.interpolate(row.tile([100, 1]), scale_factor=[1.15, 1.0])[..., 3].sum(),
            functional.interpolate(row[0], [1], mode="linear", data_format="NCW"),
        )

    specs, path = [paddle.static.InputSpec([4], name="x")], tmp_path / "model.json"
    paddle.jit.save(paddle.jit.to_static(edges, specs, full_graph=True), str(tmp_path / "model"))
    document = json.loads(path.read_text())
    for version, wanted in {
        1: [3, True, 0.5, 0.5, 0, 115 * 2.5, 0],
        2: [2, False, 1, 0.5, 0, 115 * 2.5, 0],
        3: [2, False, 1, 0, 0.5, 115 * 2.5, 0],
        4: [2, False, 1, 0, 0.5, 114 * 2.5, 0.75],
    }.items():
        document["base_code"]["version"] = version
        path.write_text(json.dumps(document))
        got = graphwright.evaluate(graphwright.load(path), {"x": np.float32([0, 0.5, 1, 2.5])})
        assert [y.item() for y in got.values()] == wanted


def test_a_cross_product_whose_axis_depends_on_a_size_is_noted():
    ops = [op("cross", {"X": "x", "Y": "x"}, "y")]
    for shape, is_noted in ([-1, 3], True), ([3, -1], False), ([2, -1], False):
        model = graphwright.load(pdmodel([variable("x", shape)], ops, ["x"], ["y"]))
        assert ("first axis whose size is 3" in str(model.notes)) == is_noted


def test_random_ops_keep_to_their_ranges():
    ops = [
        op("uniform_random", {}, "uniform", shape=[500], min=2.0, max=3.0),
        op("gaussian_random", {}, "normal", shape=[500], mean=10.0, std=0.5),
        op("randint", {}, "whole", shape=[500], low=-1, high=2, dtype=3),
        op("bernoulli", {"X": "x"}, "coins"),
        op("multinomial", {"X": "x"}, "draws", num_samples=9, replacement=True),
    ]
    names = ["uniform", "normal", "whole", "coins", "draws"]
    model = graphwright.load(pdmodel([variable("x", [3])], ops, ["x"], names))
    got = graphwright.evaluate(model, {"x": np.float32([0, 1, 0])})
    assert 2 <= got["uniform"].min() < 2.1 < 2.9 < got["uniform"].max() <= 3
    assert (got["normal"].mean(), got["normal"].std()) == pytest.approx((10, 0.5), abs=0.15)
    assert set(got["whole"]) == {-1, 0, 1}
    assert_same(got, {"coins": np.float32([0, 1, 0]), "draws": np.ones(9, np.int64)})
