"""The subset of TensorFlow's protobuf schema that we use. A test compares it with the original."""

from __future__ import annotations

from graphwright.formats.io.protobuf import Schema
from graphwright.graph import DType

MESSAGES = {
    "SavedModel": "saved_model_schema_version = 1 int64, meta_graphs = 2 MetaGraphDef[]",
    "MetaGraphDef": """
        meta_info_def = 1 MetaInfoDef, graph_def = 2 GraphDef, saver_def = 3 SaverDef,
        signature_def = 5 SignatureDefEntry[]""",
    "MetaInfoDef": "tags = 4 string[]",
    "SaverDef": "restore_op_name = 3 string",
    "SignatureDefEntry": "key = 1 string, value = 2 SignatureDef",
    "SignatureDef": "inputs = 1 TensorInfoEntry[], outputs = 2 TensorInfoEntry[]",
    "TensorInfoEntry": "key = 1 string, value = 2 TensorInfo",
    "TensorInfo": """
        name = 1 string, dtype = 2 DataType, tensor_shape = 3 TensorShapeProto,
        coo_sparse = 4 CooSparse, composite_tensor = 5 CompositeTensor""",
    "CooSparse": """
        values_tensor_name = 1 string, indices_tensor_name = 2 string,
        dense_shape_tensor_name = 3 string""",
    "CompositeTensor": "components = 2 TensorInfo[]",
    "GraphDef": "node = 1 NodeDef[], library = 2 FunctionDefLibrary, versions = 4 VersionDef",
    "VersionDef": "producer = 1 int32",
    "FunctionDefLibrary": "function = 1 FunctionDef[]",
    "FunctionDef": "signature = 1 OpDef, node_def = 3 NodeDef[], ret = 4 RetEntry[]",
    "RetEntry": "key = 1 string, value = 2 string",
    "OpDef": "name = 1 string, input_arg = 2 ArgDef[], output_arg = 3 ArgDef[]",
    "ArgDef": "name = 1 string",
    "NodeDef": "name = 1 string, op = 2 string, input = 3 string[], attr = 5 AttrEntry[]",
    "AttrEntry": "key = 1 string, value = 2 AttrValue",
    "AttrValue": """
        list = 1 ListValue, s = 2 bytes, i = 3 int64, f = 4 float, b = 5 bool, type = 6 DataType,
        shape = 7 TensorShapeProto, tensor = 8 TensorProto, placeholder = 9 string,
        func = 10 NameAttrList""",
    "ListValue": """
        s = 2 bytes[], i = 3 int64[], f = 4 float[], b = 5 bool[], type = 6 DataType[],
        shape = 7 TensorShapeProto[], func = 9 NameAttrList[]""",
    "NameAttrList": "name = 1 string, attr = 2 AttrEntry[]",
    "TensorShapeProto": "dim = 2 Dim[], unknown_rank = 3 bool",
    "Dim": "size = 1 int64",
    "TensorProto": """
        dtype = 1 DataType, tensor_shape = 2 TensorShapeProto, tensor_content = 4 bytes?,
        float_val = 5 float[]?, double_val = 6 double[]?, int_val = 7 int32[],
        string_val = 8 bytes[], scomplex_val = 9 float[], int64_val = 10 int64[],
        bool_val = 11 bool[], dcomplex_val = 12 double[], half_val = 13 int32[],
        uint32_val = 16 uint32[], uint64_val = 17 uint64[], float8_val = 18 bytes""",
    "BundleHeaderProto": "num_shards = 1 int32, endianness = 2 int32",
    "BundleEntryProto": """
        dtype = 1 DataType, shape = 2 TensorShapeProto, shard_id = 3 int32, offset = 4 int64,
        size = 5 int64, crc32c = 6 fixed32, slices = 7 TensorSliceProto[]""",
    "TensorSliceProto": "extent = 1 Extent[]",
    "Extent": "start = 1 int64, length = 2 int64",
    "TrackableObjectGraph": "nodes = 1 TrackableObject[]",
    "TrackableObject": "attributes = 2 SerializedTensor[]",
    "SerializedTensor": "full_name = 2 string, checkpoint_key = 3 string",
}

# In DataType enum order. Quantised types map to their integer type; "-" marks an unsupported one.
_TYPES = [
    pair.split(":")
    for pair in """
        INVALID:- FLOAT:f32 DOUBLE:f64 INT32:i32 UINT8:u8 INT16:i16 INT8:i8 STRING:string
        COMPLEX64:c64 INT64:i64 BOOL:boolean QINT8:i8 QUINT8:u8 QINT32:i32 BFLOAT16:bf16 QINT16:i16
        QUINT16:u16 UINT16:u16 COMPLEX128:c128 HALF:f16 RESOURCE:opaque VARIANT:opaque UINT32:u32
        UINT64:u64 FLOAT8_E5M2:f8e5m2 FLOAT8_E4M3FN:f8e4m3 FLOAT8_E4M3FNUZ:f8e4m3fnuz
        FLOAT8_E4M3B11FNUZ:- FLOAT8_E5M2FNUZ:f8e5m2fnuz INT4:- UINT4:- INT2:- UINT2:-
        FLOAT4_E2M1FN:-""".split()  # noqa: SIM905
]
REFERENCE = 100  # the enum offset of a reference type, such as DT_FLOAT_REF
TYPE_CODES = {f"DT_{name}": code for code, (name, _) in enumerate(_TYPES)}
TYPE_CODES |= {f"{name}_REF": code + REFERENCE for name, code in TYPE_CODES.items() if code}
DTYPES = {code: DType[ours] for code, (_, ours) in enumerate(_TYPES) if ours != "-"}

SCHEMA = Schema("tensorflow", MESSAGES, {"DataType": TYPE_CODES})
