"""IR's names for element types, and the OpenVINO release that added each opset and type."""

from __future__ import annotations

from graphwright.graph import DType

PRECISIONS = {
    DType.boolean: "BOOL",
    DType.f64: "FP64",
    DType.f32: "FP32",
    DType.f16: "FP16",
    DType.dynamic: "UNSPECIFIED",
    **{
        DType[name]: name.upper()
        for name in """bf16 f8e4m3 f8e5m2 f8e8m0 f4e2m1 nf4 string
            i64 i32 i16 i8 i4 u64 u32 u16 u8 u4 u2""".split()  # noqa: SIM905
    },
}

NEWEST_OPSET = 17
FIRST_RELEASE = "2022.1"  # the first with IR version 11; it has opsets 1 to 8
SINKS = "ScaledDotProductAttention", 6  # a layer, and its number of inputs
RELEASES: dict[object, str] = {
    "opset9": "2022.2",
    "opset10": "2022.3",
    "opset11": "2023.0",
    "opset12": "2023.1",
    "opset13": "2023.2",
    "opset14": "2024.2",  # introduced in 2024.0, but its ops arrived over several releases
    "opset15": "2024.5",
    "opset16": "2026.0",
    "opset17": "2026.5",
    SINKS: "2026.0",
    DType.nf4: "2023.2",
    DType.string: "2024.0",
    DType.f8e4m3: "2024.0",
    DType.f8e5m2: "2024.0",
    DType.u2: "2024.2",
    DType.f4e2m1: "2024.3",
    DType.f8e8m0: "2024.3",
}
