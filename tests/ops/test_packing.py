"""No runtime has these ops yet. So blocks are packed here, from the formats' descriptions."""

import numpy as np
import pytest

import graphwright
from graphwright.errors import Unsupported
from tests.support.models import onnx_model
from tests.support.quantized import codes
from tests.support.routes import check_routes

SCALE, MINIMUM = np.float16(-0.0123), np.float16(3e-6)  # the second is subnormal
IQ4 = [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113]
FP4 = [0, 0.5, 1, 1.5, 2, 3, 4, 6]


def drawn(bits, count):
    return codes(np.uint8, count).astype(int) >> 8 - bits


def planes(values, bits, group):
    rows = (values % 2**bits).reshape(-1, 8 // bits, group)
    return sum(rows[:, i] << i * bits for i in range(8 // bits)).astype(np.uint8).ravel()


def small_block(bits, has_minimum):
    q = drawn(bits, 32)
    fields = [SCALE, *[MINIMUM] * has_minimum, *[planes(q >> 4, 1, 1)] * (bits == 5)]
    values = q * float(SCALE) + float(MINIMUM) if has_minimum else (q - 2**bits / 2) * float(SCALE)
    return [*fields, planes(q, 4, 16)], values


def super_block(bits):
    q, (s, m) = drawn(bits, 256), drawn(6, 16).reshape(2, 8)
    six = [s[:4] | s[4:] >> 4 << 6, m[:4] | m[4:] >> 4 << 6, s[4:] & 15 | (m[4:] & 15) << 4]
    fields = [SCALE, SCALE * 3, np.array(six, np.uint8), *[planes(q >> 4, 1, 32)] * (bits == 5)]
    values = float(SCALE) * s.repeat(32) * q - float(SCALE * 3) * m.repeat(32)
    return [*fields, planes(q, 4, 32)], values


Q4, Q6, Q8 = drawn(4, 32), drawn(6, 256), codes(np.int8, 32)
BLOCKS = {
    **{f"q{bits}_{kind}": small_block(bits, kind) for bits in (4, 5) for kind in (0, 1)},
    **{f"q{bits}_k": super_block(bits) for bits in (4, 5)},
    "q6_k": (
        [planes(Q6, 4, 64), planes(Q6 >> 4, 2, 32), Q8[:16], SCALE],
        float(SCALE) * Q8[:16].repeat(16) * (Q6 - 32),
    ),
    "q8_0": ([SCALE, Q8], float(SCALE) * Q8),
    "q8_1": ([SCALE, MINIMUM, Q8], float(SCALE) * Q8),
    "iq4_nl": ([SCALE, planes(Q4, 4, 16)], float(SCALE) * np.take(IQ4, Q4)),
    "mxfp4": ([np.uint8(129), planes(Q4, 4, 16)], 4 * np.take(FP4, Q4 % 8) * (-1) ** (Q4 // 8)),
}


def packed_model(name, width):
    return onnx_model(
        f"""(uint8[N] x) => (float[2,{width}] y) {{
            y = DequantizePacked <format = "gguf:{name}", shape = [2,{width}]> (x) }}""",
        29,
    )


@pytest.mark.parametrize("name", BLOCKS)
def test_gguf_blocks(name):
    fields, values = BLOCKS[name]
    x = np.frombuffer(b"".join(field.tobytes() for field in fields) * 2, np.uint8)
    runs = [({"x": x}, {"y": np.array([values, values], np.float32)})]
    check_routes(packed_model(name, len(values)), runs, tolerance=1e-6, skip=["onnx"])


@pytest.mark.parametrize(
    ("attributes", "unpacked", "packed"),
    [
        ("bits = 5", [[1, 2, 3], [31, 0, 16]], [[65, 12], [31, 64]]),
        ("bits = 3, axis = 0", [[n] for n in range(8)], [[136], [198], [250]]),
        ("radix = 3, group_size = 5", [[0, 1, 2, 0, 1, 1, 2]], [[102, 7]]),
    ],
)
def test_pack_and_unpack(attributes, unpacked, packed):
    x, y = np.array(unpacked, np.uint8), np.array(packed, np.uint8)
    model = onnx_model(
        f"""(uint8[A,B] x, int64 count) => (uint8[?,?] y, uint8[?,?] again) {{
            y = Pack <{attributes}> (x)  again = Unpack <{attributes}> (y, count) }}""",
        29,
    )
    count = np.array(x.shape[0 if "axis" in attributes else 1])
    check_routes(model, [({"x": x, "count": count}, {"y": y, "again": x})], skip=["onnx"])


def test_wide_words_are_refused_for_ir(tmp_path):
    text = "(uint8[4] x) => (uint32[1] y) { y = Pack <bits = 8, output_type = 12> (x) }"
    model, x = onnx_model(text, 29), np.array([1, 2, 3, 255], np.uint8)
    check_routes(model, [({"x": x}, {"y": x.view(np.uint32)})], skip=["ir", "onnx"])
    with pytest.raises(Unsupported, match="32 bits"):
        graphwright.convert(model, tmp_path / "out.xml")


def test_other_formats_are_refused(tmp_path):
    with pytest.raises(Unsupported, match="gguf:iq1_s"):
        graphwright.convert(packed_model("iq1_s", 256), tmp_path / "out.xml")
