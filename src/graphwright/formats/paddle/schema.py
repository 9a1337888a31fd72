"""The part of Paddle's protobuf schema that inference needs."""

from graphwright.formats.io.protobuf import Schema

MESSAGES = {
    "ProgramDesc": "blocks = 1 BlockDesc[], version = 4 Version",
    "Version": "version = 1 int64",
    "BlockDesc": "idx = 1 int32, parent_idx = 2 int32, vars = 3 VarDesc[], ops = 4 OpDesc[]",
    "VarDesc": "name = 1 string, type = 2 VarType, persistable = 3 bool",
    "VarType": """
        type = 1 int32, dense_tensor = 3 DenseTensorDesc, tensor_array = 4 DenseTensorDesc""",
    "DenseTensorDesc": "tensor = 1 TensorDesc",
    "TensorDesc": "data_type = 1 int32, dims = 2 int64[]",
    "OpDesc": "inputs = 1 Var[], outputs = 2 Var[], type = 3 string, attrs = 4 Attr[]",
    "Var": "parameter = 1 string, arguments = 2 string[]",
    # An op's call stack is among its strings, and need not be UTF-8.
    "Attr": """
        name = 1 string, type = 2 int32, i = 3 int32, f = 4 float, s = 5 bytes, ints = 6 int32[],
        floats = 7 float[], strings = 8 bytes[], b = 10 bool, bools = 11 bool[],
        block_idx = 12 int32, l = 13 int64, blocks_idx = 14 int32[], longs = 15 int64[],
        float64s = 16 double[], var_name = 17 string, vars_name = 18 string[],
        float64 = 19 double, scalar = 20 Scalar, scalars = 21 Scalar[]""",
    "Scalar": "type = 1 int32, b = 2 bool, i = 3 int64, r = 4 double, c = 5 Complex",
    "Complex": "r = 1 double, i = 2 double",
}

SCHEMA = Schema("paddle", MESSAGES)
