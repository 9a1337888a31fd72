"""The parts of onnx.proto that we use. A test compares them with the published schema."""

from __future__ import annotations

from graphwright.formats.io.protobuf import Schema
from graphwright.graph import DType

NEWEST_OPSET = 29
OLDEST_OPSET = 7

MESSAGES = {
    "ModelProto": """
        ir_version = 1 int64, producer_name = 2 string, producer_version = 3 string,
        domain = 4 string, model_version = 5 int64, doc_string = 6 string, graph = 7 GraphProto,
        opset_import = 8 OperatorSetIdProto[], metadata_props = 14 StringStringEntryProto[],
        functions = 25 FunctionProto[]""",
    "OperatorSetIdProto": "domain = 1 string, version = 2 int64",
    "StringStringEntryProto": "key = 1 string, value = 2 string",
    "GraphProto": """
        node = 1 NodeProto[], name = 2 string, initializer = 5 TensorProto[],
        doc_string = 10 string, input = 11 ValueInfoProto[], output = 12 ValueInfoProto[],
        value_info = 13 ValueInfoProto[], sparse_initializer = 15 SparseTensorProto[],
        metadata_props = 16 StringStringEntryProto[]""",
    "FunctionProto": """
        name = 1 string, input = 4 string[], output = 5 string[], attribute = 6 string[],
        node = 7 NodeProto[], opset_import = 9 OperatorSetIdProto[], domain = 10 string,
        attribute_proto = 11 AttributeProto[], value_info = 12 ValueInfoProto[],
        overload = 13 string""",
    "NodeProto": """
        input = 1 string[], output = 2 string[], name = 3 string, op_type = 4 string,
        attribute = 5 AttributeProto[], doc_string = 6 string, domain = 7 string,
        overload = 8 string, metadata_props = 9 StringStringEntryProto[]""",
    "AttributeProto": """
        name = 1 string, f = 2 float, i = 3 int64, s = 4 bytes, t = 5 TensorProto,
        g = 6 GraphProto, floats = 7 float[], ints = 8 int64[], strings = 9 bytes[],
        tensors = 10 TensorProto[], graphs = 11 GraphProto[], tp = 14 TypeProto, type = 20 int32,
        ref_attr_name = 21 string, sparse_tensor = 22 SparseTensorProto""",
    "ValueInfoProto": """
        name = 1 string, type = 2 TypeProto, doc_string = 3 string,
        metadata_props = 4 StringStringEntryProto[]""",
    "TensorProto": """
        dims = 1 int64[], data_type = 2 int32, float_data = 4 float[packed]?,
        int32_data = 5 int32[packed], string_data = 6 bytes[], int64_data = 7 int64[packed],
        name = 8 string, raw_data = 9 bytes?, double_data = 10 double[packed]?,
        uint64_data = 11 uint64[packed], external_data = 13 StringStringEntryProto[],
        data_location = 14 int32""",
    "SparseTensorProto": "values = 1 TensorProto, indices = 2 TensorProto, dims = 3 int64[]",
    "TypeProto": """
        tensor_type = 1 Tensor, sequence_type = 4 Sequence, optional_type = 9 Optional""",
    "Tensor": "elem_type = 1 int32, shape = 2 TensorShapeProto",
    "Sequence": "elem_type = 1 TypeProto",
    "Optional": "elem_type = 1 TypeProto",
    "TensorShapeProto": "dim = 1 Dimension[]",
    "Dimension": "dim_value = 1 int64, dim_param = 2 string",
}
SCHEMA = Schema("onnx", MESSAGES)

_TYPES = """f32 u8 i8 u16 i16 i32 i64 string boolean f16 f64 u32 u64 c64 c128 bf16
    f8e4m3 f8e4m3fnuz f8e5m2 f8e5m2fnuz u4 i4 f4e2m1 f8e8m0 u2 i2 f6e2m3 f6e3m2"""
DTYPES = {code: DType[name] for code, name in enumerate(["dynamic", *_TYPES.split()])}
TYPE_CODES = {dtype: code for code, dtype in DTYPES.items()}
