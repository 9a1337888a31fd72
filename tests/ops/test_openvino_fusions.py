"""Patterns that OpenVINO's own fusions and its int8 mode get wrong."""

import numpy as np
import pytest

import graphwright
from graphwright.graph import DType, Fact, Model
from graphwright.ops.blocks import SpaceToDepth
from graphwright.ops.builder import Builder
from graphwright.ops.roi import PSRoiPool
from tests.support.models import floats, ints, onnx_model
from tests.support.runtimes import assert_same, openvino_runner, run_onnxruntime
from tests.support.workarounds import check_workaround

F32 = np.float32
CONSTANTS = {
    "step": F32(0.0317),
    "coarse": F32(0.2),
    "zero": np.uint8(128),
    "codes": (floats(4, 4, 3, 3) * 30).astype(np.int8),
    "points": (floats(4, 4, 1, 1) * 30).astype(np.int8),
    "stack": (floats(1, 4, 4) * 30).astype(np.int8),
    "scales": F32([0.01, 0.02, 0.005, 0.03]),
    "integers": (floats(4, 4) * 30).astype(np.int8),
    "doubled": (floats(4, 1, 3) * 30).astype(np.int8),
    "pairs": (floats(4, 4, 2, 2) * 30).astype(np.int8),
    "blur": (abs(floats(4, 4, 3, 3)) * 30).astype(np.uint8),
    "margin": ints(0, 0, 0, 0, 0, 1),
    "firsts": ints(0, 0),
    "grid": np.zeros((2, 3), np.int64),
    "left": floats(2, 2, 1, 1),
    "right": floats(2, 2, 1, 1, seed=1),
    "gates": floats(8, 8),
    "candidates": floats(8, 4, seed=1),
    "quarters": floats(8, 16),
    "offsets": floats(16),
    "border": ints(0, 0, 1, 1, 0, 0, 1, 1),
    "merged": ints(6, 5, 4),
    "parted": ints(3, 2, 5, 5),
    "filters": floats(4, 4, 3, 3),
    "matrix": floats(4, 4),
    "matrices": floats(2, 4, 4),
    "vector": floats(4),
    "deep": floats(1, 1, 4),
    "nested": np.ones((1, 1, 1), F32),
    "planes": F32([0.5, 2, 3, 0.7]).reshape(1, 4, 1, 1),
    "squares": floats(2, 4, 4, 4),
    "signs": F32([0.5, -2, 3, -0.7]).reshape(1, 4, 1, 1),
    "column": floats(4, 1, seed=1),
    "duo": F32([[0.53], [1.71]]),
    "middles": np.uint8([128] * 4),
    "last": ints(-1),
    "repeats": ints(1, 2, 1, 2),
    "wide": ints(1, 4, 6, 6),
    "six": F32(6),
    "sixth": F32(0.1666),
    "rows": ints(-1, 4, 4),
    "one": ints(1),
    "tall": ints(-1, 1),
    "single": F32([[-1.9]]),
    "groups": ints(1, 2, 2, 4, 4),
    "image": ints(1, 4, 4, 4),
    "halves": ints(2, 2),
    "low": F32(-0.55),
    "high": F32(0.55),
    "half": F32(0.5),
    "unit": F32(1),
    "two": F32(2),
    "three": F32(3),
    "cubic": F32(0.044715),
    "rough": F32(0.79),
}
LEVELS = "c = QuantizeLinear(x, step, zero) q = DequantizeLinear(c, step, zero)"
QUANTIZED = f"""{LEVELS}
    w = DequantizeLinear<axis=0>(codes, scales) v = Conv<pads=[1,1,1,1]>(q, w)"""
POINTWISE = "w = DequantizeLinear<axis=0>(points, scales)"
DENSE = "w = DequantizeLinear<axis=1>(integers, scales)"
IMAGE, IMAGES = "1,4,4,4", "n,4,4,4"

CASES = [
    ("tied-weight", IMAGE, "c = Conv(x, filters) r = Relu(c) y = ConvTranspose(r, filters)"),
    ("wandering-scale", IMAGES, f"{QUANTIZED} y = Mul(v, v)"),
    ("wandering-scale", IMAGES, f"{QUANTIZED} y = LayerNormalization(v, vector)"),
    ("wandering-scale", IMAGES, f"{QUANTIZED} y = Reshape(v, rows)"),
    (
        "wandering-scale",
        "n,4,8",
        f"{LEVELS} w = DequantizeLinear<axis=0>(doubled, scales) v = Conv<group=4>(q, w)"
        "y = Mul(v, v)",
    ),
    ("levels-as-values", "1,4,4", f"{LEVELS} y = Pad(q, margin, high)"),
    (
        "levels-as-values",
        "1,4,1",
        """c = QuantizeLinear(x, step) q = DequantizeLinear(c, step) p = Pad(q, margin)
        s = Sin(p) t = Transpose<perm=[0,2,1]>(s) d = QuantizeLinear(t, step, zero)
        e = DequantizeLinear(d, step, zero) m = MatMul(e, q) r = Transpose<perm=[0,2,1]>(m)
        y = Add(p, r)""",
    ),
    *(
        ("levels-as-values", IMAGE, f"{LEVELS} {passed} y = Clip(p, low, high)")
        for passed in (
            "p = Neg(q)",
            "p = Add(q, rough)",
            "r = Reshape(q, tall) p = MatMul(r, single)",
            "r = Reshape(q, groups) t = Transpose<perm=[0,2,1,3,4]>(r) p = Reshape(t, image)",
        )
    ),
    *(
        ("levels-as-values", IMAGE, f"{LEVELS} s = Add(q, rough) {reader}")
        for reader in (
            "y = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1], count_include_pad=1>(s)",
            "w = DequantizeLinear<axis=0>(codes, scales) y = Conv<pads=[1,1,1,1]>(s, w)",
        )
    ),
    ("levels-as-values", IMAGE, f"{LEVELS} y = HardSigmoid<alpha=0.3, beta=0.0>(q)"),
    (
        "levels-as-values",
        IMAGE,
        f"{LEVELS} a = AveragePool<kernel_shape=[2,2]>(q) y = Add(a, rough)",
    ),
    ("int8-vector-product", "4", f"{LEVELS} {DENSE} s = Mul(q, rough) y = MatMul(s, w)"),
    ("levels-as-values", "n,4,1", f"{LEVELS} y = Pad(q, margin)"),
    (
        "levels-as-values",
        "1,4,4",
        f"{LEVELS} s = Mul(q, coarse) y = LayerNormalization<epsilon=0.01>(s, vector)",
    ),
    (
        "chained-int8-products",
        "8,4",
        f"""{LEVELS} {DENSE} p = MatMul(q, w) r = Relu(p) d = QuantizeLinear(r, coarse, zero)
        e = DequantizeLinear(d, coarse, zero) y = MatMul(e, w)""",
    ),
    *(
        ("second-bias", shape, f"p = MatMul(x, column) s = Add(p, half) t = {move} y = Add(t, two)")
        for shape, move in (
            ("2,2,4", "Transpose<perm=[1,0,2]>(s)"),
            ("n,2,4", "Transpose<perm=[1,0,2]>(s)"),
            ("2,2,4", "ReverseSequence(s, halves)"),
            ("n,4,2,4", "DepthToSpace<blocksize=2>(s)"),
        )
    ),
    *(
        ("gather-from-new-axis", "n,3", f"u = Unsqueeze(x, one) g = {gather} y = Tanh(g)")
        for gather in ("Gather<axis=1>(u, firsts)", "Gather<axis=1>(u, grid)")
    ),
    *(
        (
            "convolutions-of-parts",
            IMAGE,
            f"a, b = Split<axis=1>(x, halves) c = Conv({first}, left) d = Conv({second}, right)"
            f"y = Concat<axis={axis}>(c, d)",
        )
        for first, second, axis in (("b", "a", 1), ("a", "a", 1), ("a", "b", 0))
    ),
    (
        "repeated-parts",
        "1,1,2,3",
        "a, b = Split<axis=2, num_outputs=2>(x) y = Concat<axis=3>(a, a, b, b)",
    ),
    (
        "gru-lookalike",
        "1,4",
        """h = Sin(x) j = Concat<axis=1>(x, h) p = MatMul(j, gates) s = Sigmoid(p)
        z, r = Split<axis=1, num_outputs=2>(s) k = Mul(r, h) l = Concat<axis=1>(x, k)
        q = MatMul(l, candidates) n = Tanh(q) o = Sub(unit, z) a = Mul(o, n) c = Mul(z, x)
        y = Add(a, c)""",
    ),
    *(
        (
            "lstm-gate-order",
            "1,4",
            f"""h = Sin(x) c = Cos(x) j = Concat<axis=1>(x, h) p = MatMul(j, quarters)
            s = Add(p, offsets) {order} = Split<axis=1, num_outputs=4>(s) f1 = Add(f, unit)
            F = Sigmoid(f1) I = Sigmoid(i) O = Sigmoid(o) G = Tanh(g) a = Mul(F, c) d = Mul(I, G)
            e = Add(a, d) t = Tanh(e) y = Mul(O, t)""",
        )
        for order in ("o, g, f, i", "i, f, g, o")
    ),
    (
        "space-to-batch-lookalike",
        "1,1,4,4",
        """t = Transpose<perm=[0,1,3,2]>(x) p = Pad(t, border) s = SpaceToDepth<blocksize=2>(p)
        y = Transpose<perm=[1,0,2,3]>(s)""",
    ),
    (
        "scale-of-merged-heads",
        "3,2,5,4",
        """h = Sin(x) q = Reshape(x, merged) k = Reshape(h, merged) s = Mul(q, high)
        t = Transpose<perm=[0,2,1]>(k) p = MatMul(s, t) y = Reshape(p, parted)""",
    ),
    ("int8-vector-product", "4", f"{LEVELS} {DENSE} y = MatMul(q, w)"),
    (
        "int8-channel-multiplier",
        "n,2,8",
        f"{LEVELS} w = DequantizeLinear<axis=0>(doubled, scales) y = Conv<group=2>(q, w)",
    ),
    *(
        (
            "int8-taps-beside-input",
            shape,
            f"""{LEVELS} w = DequantizeLinear<axis=0>(pairs, scales)
            v = Conv<dilations=[{step},{step}], {form}>(q, w) y = Add(v, planes)""",
        )
        for shape, step, form in (
            ("1,4,4,1", 2, "pads=[1,1,1,1]"),
            ("1,4,4,n", 3, "pads=[1,1,2,1], strides=[2,2]"),
        )
    ),
    ("unsigned-filter", IMAGE, f"{LEVELS} w = DequantizeLinear(blur, step) y = Conv(q, w)"),
    *(
        (
            "constants-beside-quantization",
            "n,n,3",
            f"""{LEVELS} s = {kind}(q, duo)
            d = QuantizeLinear(s, coarse, zero) y = DequantizeLinear(d, coarse, zero)""",
        )
        for kind in ("Add", "Mul")
    ),
    (
        "constants-beside-quantization",
        "n,m",
        f"""{LEVELS} s = Add(q, vector) d = QuantizeLinear(s, coarse, zero)
        e = DequantizeLinear(d, coarse, zero) p = MatMul(x, matrix) y = Add(e, p)""",
    ),
    (
        "quantized-extremum",
        "2,5,4",
        f"""m = ReduceMax<keepdims=0>(x, one) {DENSE}
        c = QuantizeLinear(m, step, zero) q = DequantizeLinear(c, step, zero) y = MatMul(q, w)""",
    ),
    ("levels-as-values", IMAGE, f"{QUANTIZED} k = Clip(q, low, high) y = Add(k, v)"),
    (
        "levels-as-values",
        IMAGE,
        f"{QUANTIZED} a = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1], count_include_pad=1>(q)"
        "y = Add(a, v)",
    ),
    *(
        (
            "compressed-pointwise-conv",
            IMAGE,
            f"{POINTWISE} c = Conv{form}(x, w) y = Transpose{order}(c)",
        )
        for form, order in (
            ("<strides=[2,2]>", "<perm=[0,2,3,1]>"),
            ("<pads=[1,1,1,1]>", "<perm=[0,2,3,1]>"),
            ("", "<perm=[0,1,3,2]>"),
        )
    ),
    ("stack-of-weights", "n,4", "y = MatMul(x, matrices)"),
    ("stack-of-weights", "1,n,4", "y = MatMul(x, matrices)"),
    (
        "weights-with-unit-axes",
        "n,4",
        "w = DequantizeLinear<axis=2>(stack, scales) y = MatMul(x, w)",
    ),
    ("constant-with-more-axes", "n,4", "p = MatMul(x, matrix) y = Add(p, deep)"),
    ("constant-with-more-axes", "n,4", "e = Exp(x) s = Add(e, nested) y = Log(s)"),
    ("widening-scale", "1,1,6,6", "s = Mul(x, planes) y = Conv(s, filters)"),
    ("widening-scale", "1,1,6,6", "e = Expand(x, wide) s = Div(e, planes) y = Conv(s, filters)"),
    (
        "widening-scale",
        "3,1",
        "r = Relu(x) n = Neg(x) s = Relu(n) t = Mul(s, vector) y = Sub(r, t)",
    ),
    (
        "scale-across-pixels",
        "1,4,2,4",
        "n = LayerNormalization(x, vector) y = Conv<pads=[1,1,1,1]>(n, squares)",
    ),
    ("scale-across-pixels", "1,4,4,4", "s = Mul(x, matrix) y = Conv(s, squares)"),
    (
        "constants-after-reduction",
        "2,4,5",
        "m = ReduceMean<keepdims=0>(x, last) y = Mul(m, vector)",
    ),
    ("constants-after-product", "n,4,4,4", "p = MatMul(x, matrix) y = Add(p, planes)"),
    (
        "ranges-across-channels",
        "1,4,4,4",
        "v = Conv<pads=[1,1,1,1]>(x, filters) c = QuantizeLinear<axis=2>(v, scales, middles) "
        "y = DequantizeLinear<axis=2>(c, scales, middles)",
    ),
    (
        "constants-beside-quantization",
        IMAGES,
        "s = Mul(x, signs) c = QuantizeLinear(s, step, zero) y = DequantizeLinear(c, step, zero)",
    ),
    (
        "constant-minus-scaled",
        "4,4",
        "c = QuantizeLinear(x, step, zero) q = DequantizeLinear(c, step, zero) s = Mul(q, vector) "
        "y = Sub(column, s)",
    ),
    ("abs-of-shared-concat", "4", "c = Concat<axis=0>(x, x) a = Abs(c) y = Add(a, c)"),
    ("tile-of-one-channel", "1,1,3,n", "y = Tile(x, repeats)"),
    (
        "rough-hard-swish",
        IMAGE,
        "s = Add(x, three) r = Relu(s) m = Min(r, six) y = Mul(m, sixth)",
    ),
    (
        "varying-swish-beta",
        IMAGE,
        "p = Mul(x, planes) n = Neg(p) e = Exp(n) s = Add(e, unit) y = Div(x, s)",
    ),
    (
        "varying-swish-beta",
        "1,4",
        "beta = ReduceSum(x) p = Mul(x, beta) s = Sigmoid(p) y = Mul(x, s)",
    ),
    (
        "slopes-on-last-axis",
        "2,4,4",
        "p = Relu(x) m = Neg(x) r = Relu(m) s = Mul(r, vector) y = Sub(p, s)",
    ),
    ("reduction-without-axes", "4,4", "e = Exp(x) s = ReduceSum<keepdims=0>(e, one) y = Div(e, s)"),
    (
        "two-centres",
        "2,4,4",
        """m = ReduceMean(x, one) d = Sub(x, m) a = ReduceMean(x) c = Sub(x, a) p = Mul(c, c)
        v = ReduceMean(p) r = Sqrt(v) s = Add(r, step) y = Div(d, s)""",
    ),
    (
        "two-exponentials",
        "2,4,4",
        "e = Exp(x) m = ReduceMax(x, one) c = Sub(x, m) f = Exp(c) s = ReduceSum(f, one) "
        "y = Div(e, s)",
    ),
    (
        "rough-gelu",
        "4,40",
        """p = Pow(x, three) c = Mul(p, cubic) a = Add(x, c) m = Mul(a, rough) t = Tanh(m)
        s = Add(t, unit) h = Mul(x, half) y = Mul(h, s)""",
    ),
    (
        "padded-pointwise-conv",
        IMAGE,
        f"{POINTWISE} r = Relu(x) y = Conv<strides=[2,2], pads=[1,1,1,1]>(r, w)",
    ),
    (
        "padded-pointwise-conv",
        IMAGE,
        f"{POINTWISE} r = Relu(x) c = Conv<pads=[1,1,1,1]>(r, w) y = Conv<strides=[2,2]>(c, w)",
    ),
    (
        "permuted-channels",
        "1,5,4,4",
        "a, b, c, d, e = Split<axis=1, num_outputs=5>(x) s = Concat<axis=1>(d, c, b, a)"
        "y = Conv(s, filters)",
    ),
    ("cast-before-non-zero", "n,8", "i = Cast<to=7>(x) y = NonZero(i)"),
    ("cast-before-non-zero", "2,8", "i = Cast<to=6>(x) c = Cast<to=9>(i) y = NonZero(c)"),
    ("unusual-lrn", IMAGE, "y = LRN<size=3, beta=1.0, bias=0.5>(x)"),
]


def model_of(shape, nodes):
    used = {name: value for name, value in CONSTANTS.items() if name in nodes}
    return onnx_model(f"(float[{shape}] x) => (y) {{ {nodes} }}", **used)


def feeds_of(shape):
    return {"x": floats(*map(int, shape.replace("n", "2").replace("m", "4").split(",")))}


@pytest.mark.parametrize(("name", "shape", "nodes"), CASES)
def test_a_pattern_keeps_its_meaning(name, shape, nodes):
    check_workaround(name, model_of(shape, nodes), feeds_of(shape))


@pytest.mark.parametrize("name", ["repeated-parts", "space-to-batch-lookalike"])
def test_a_pattern_of_booleans_keeps_its_meaning(name):
    b = Builder()
    x = b.input("x", Fact(DType.boolean, [1, 1, 4, 4]))
    if name == "repeated-parts":
        top, bottom = b.split(x, 2, 2)
        b.output("y", b.concat([top, top, bottom, bottom], 3))
    else:
        padded = b.pad(b.transpose(x, (0, 1, 3, 2)), [0, 0, 1, 1], [0, 0, 1, 1])
        b.output("y", b.transpose(b(SpaceToDepth(2), padded), (1, 0, 2, 3)))
    check_workaround(name, Model(b.graph), {"x": floats(1, 1, 4, 4) > 0})


@pytest.mark.parametrize(("rows", "angles"), [(1, 2), ("n", "m")])
def test_a_rotation_that_broadcasts_its_input(rows, angles):
    inputs = f"float[{rows},3,5,4] x, float[{angles},1,5,2] c, float[{angles},1,5,2] s"
    text = f"""({inputs}) => (y) {{
        a, b = Split<axis=-1>(x, halves)
        ac = Mul(a, c) bs = Mul(b, s) first = Sub(ac, bs)
        bc = Mul(b, c) as = Mul(a, s) second = Add(bc, as)
        y = Concat<axis=-1>(first, second)
    }}"""
    feeds = {"x": floats(1, 3, 5, 4), "c": floats(2, 1, 5, 2), "s": floats(2, 1, 5, 2, seed=1)}
    check_workaround("broadcast-rotation", onnx_model(text, halves=ints(2, 2)), feeds)


def test_a_rotation_at_the_negative_positions_of_left_padding():
    text = """(float[n,3,t,16] x, int64[n,t] p) => (y) {
        length = Shape<start=2, end=3>(x)
        ct = Slice(cosines, zero, length) cp = Gather(ct, p) c = Unsqueeze(cp, one)
        st = Slice(sines, zero, length) sp = Gather(st, p) s = Unsqueeze(sp, one)
        a, b = Split<axis=-1>(x, halves)
        ac = Mul(a, c) bs = Mul(b, s) first = Sub(ac, bs)
        bc = Mul(b, c) as = Mul(a, s) second = Add(bc, as)
        y = Concat<axis=-1>(first, second)
    }"""
    tables = {"cosines": floats(9, 8), "sines": floats(9, 8, seed=1)}
    model = onnx_model(text, zero=ints(0), one=ints(1), halves=ints(8, 8), **tables)
    feeds = {"x": floats(1, 3, 4, 16), "p": ints(-1, -1, 0, 1)[None]}
    check_workaround("negative-positions", model, feeds)


def test_a_convolution_that_is_quantised_again_needs_no_workaround(tmp_path):
    nodes = f"""{QUANTIZED} r = Relu(v)
        d = QuantizeLinear(r, coarse, zero) y = DequantizeLinear(d, coarse, zero)"""
    fired = graphwright.convert(model_of(IMAGES, nodes), tmp_path / "m.xml").rules_fired
    assert "wandering-scale" not in fired


def test_a_pointwise_convolution_before_channels_last_stays_compressed(tmp_path):
    source = model_of(IMAGE, f"{POINTWISE} c = Conv(x, w) y = Transpose<perm=[0,2,3,1]>(c)")
    fired = graphwright.convert(source, tmp_path / "m.xml").rules_fired
    assert "compressed-pointwise-conv" not in fired
    feeds = feeds_of(IMAGE)
    assert_same(openvino_runner(tmp_path / "m.xml")(feeds), run_onnxruntime(source, feeds))


@pytest.mark.parametrize(("other", "warns"), [("coarse", True), ("step", False)])
def test_a_concat_of_different_ranges_gets_a_warning(tmp_path, other, warns):
    nodes = f"""c = QuantizeLinear(x, step, zero) q = DequantizeLinear(c, step, zero) s = Sin(x)
        d = QuantizeLinear(s, {other}, zero) r = DequantizeLinear(d, {other}, zero)
        y = Concat<axis=1>(q, r)"""
    notes = graphwright.convert(model_of(IMAGE, nodes), tmp_path / "m.xml").notes
    assert any("their widest range" in note for note in notes) == warns


def test_position_sensitive_pooling_of_a_dynamic_image():
    b = Builder()
    x = b.input("x", Fact(DType.f32, [1, 8, b.graph.symbols.named("height"), 6]))
    regions = b.constant(F32([[0, 0, 0, 4, 4], [0, 1, 2, 5, 5]]))
    b.output("y", b(PSRoiPool((2, 2), 1.0, 2), x, regions))
    check_workaround("dynamic-position-sensitive-pool", Model(b.graph), {"x": floats(1, 8, 6, 6)})
