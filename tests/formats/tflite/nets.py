"""Building TFLite files with the published schema, and running them in the real interpreter."""

from typing import NamedTuple

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from tests.support.routes import check_routes

_ENUMS = {"padding": schema.Padding, "fusedActivationFunction": schema.ActivationFunctionType}


class Ref(NamedTuple):
    """A tensor of a subgraph."""

    index: int
    dtype: str


def options(table, **fields):
    """An options table. Fields have the schema's names, and an activation is `act`."""
    made = getattr(schema, f"{table}OptionsT")()
    for name, value in fields.items():
        first, *rest = name.split("_")
        key = first + "".join(map(str.title, rest))
        key = "fusedActivationFunction" if name == "act" else key
        assert hasattr(made, key), key
        setattr(
            made,
            key,
            getattr(_ENUMS[key], value) if isinstance(value, str) and key in _ENUMS else value,
        )
    return made


def record(kind, **fields):
    made = getattr(schema, f"{kind}T")()
    for name, value in fields.items():
        assert hasattr(made, name), name
        setattr(made, name, value)
    return made


def packed(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


class Net:
    """One subgraph. `Net(outer)` adds another to the same model."""

    def __init__(self, outer=None):
        lists = {"operatorCodes": [], "subgraphs": [], "signatureDefs": []}
        self.model = outer.model if outer else record("Model", version=3, **lists)
        self.model.buffers = self.model.buffers or [schema.BufferT()]
        self.graph = record("SubGraph", tensors=[], inputs=[], outputs=[], operators=[])
        self.index = len(self.model.subgraphs)
        self.model.subgraphs.append(self.graph)
        self.feeds = {}

    def tensor(self, dtype="float32", shape=(), name=None, levels=None, data=None, **fields):
        """`levels` is a scale, a zero point and optionally an axis."""
        made = record("Tensor", name=name or f"t{len(self.graph.tensors)}", **fields)
        made.type = getattr(schema.TensorType, dtype.upper())
        made.shape = [1 if size is None else size for size in shape]
        if None in shape:
            made.shapeSignature = [-1 if size is None else size for size in shape]
        if levels:
            scale, zero, axis = (*levels, 0)[:3]
            scale = np.atleast_1d(np.float32(scale))
            made.quantization = record("QuantizationParameters", scale=scale)
            made.quantization.zeroPoint = np.broadcast_to(np.int64(zero), scale.shape).copy()
            made.quantization.quantizedDimension = axis
        if data is not None:
            made.buffer = len(self.model.buffers)
            self.model.buffers.append(record("Buffer", data=np.frombuffer(data.tobytes(), "u1")))
        self.graph.tensors.append(made)
        return Ref(len(self.graph.tensors) - 1, dtype)

    def constant(self, value, levels=None):
        """Python numbers become 32 bits wide."""
        array = np.asarray(value)
        if not isinstance(value, np.ndarray | np.generic) and array.dtype.kind in "if":
            array = array.astype(f"{array.dtype.kind}4")
        return self.tensor(array.dtype.name, array.shape, levels=levels, data=array)

    def input(self, name, shape, dtype="float32", levels=None):
        made = self.tensor(dtype, shape, name, levels)
        self.graph.inputs.append(made.index)
        return made

    def fed(self, value, levels=None, name=None):
        """An input, which `check` feeds with this value."""
        name = name or f"x{len(self.feeds)}"
        self.feeds[name] = value = np.asarray(value)
        return self.input(name, value.shape, value.dtype.name, levels)

    def state(self, *shape, dtype="float32", levels=None, name=None):
        return self.tensor(dtype, shape, name, levels, isVariable=True)

    def output(self, *tensors):
        self.graph.outputs += [tensor.index for tensor in tensors]

    def op(self, kind, *inputs, opt=None, out=None, name=None, levels=None, shape=(), version=1):
        """`out` is the result's type, or a list of types or tensors. By default it is the first's.

        `opt` is an options table, or the bytes of a custom op's options.
        """
        refs = [x if x is None or isinstance(x, Ref) else self.constant(x) for x in inputs]
        number = getattr(schema.BuiltinOperator, kind, schema.BuiltinOperator.CUSTOM)
        code = record("OperatorCode", builtinCode=number, deprecatedBuiltinCode=min(number, 127))
        code.customCode = kind if number == schema.BuiltinOperator.CUSTOM else None
        code.version = version
        op = record("Operator", opcodeIndex=len(self.model.operatorCodes))
        self.model.operatorCodes.append(code)
        stem = name or f"{kind}_{len(self.graph.operators)}"
        results = [
            y
            if isinstance(y, Ref)
            else self.tensor(y or refs[0].dtype, shape, f"{stem}:{i}" if i else stem, levels)
            for i, y in enumerate(out if isinstance(out, list) else [out])
        ]
        op.inputs = [-1 if x is None else x.index for x in refs]
        op.outputs = [y.index for y in results]
        table = type(opt).__name__[:-1]
        if isinstance(opt, bytes | bytearray):
            op.customOptions = list(opt)
        elif hasattr(schema.BuiltinOptions, table):
            op.builtinOptionsType, op.builtinOptions = getattr(schema.BuiltinOptions, table), opt
        elif opt:
            op.builtinOptions2Type, op.builtinOptions2 = getattr(schema.BuiltinOptions2, table), opt
        self.graph.operators.append(op)
        return results if isinstance(out, list) else results[0]

    def show(self, *arguments, **keywords):
        """Add an op whose results are outputs."""
        results = self.op(*arguments, **keywords)
        self.output(*results if isinstance(results, list) else [results])
        return results

    def sign(self, key, inputs, outputs):
        """Add a signature. `inputs` and `outputs` map its keys to tensors."""
        made = record("SignatureDef", signatureKey=key, subgraphIndex=self.index)
        made.inputs, made.outputs = (
            [record("TensorMap", name=name, tensorIndex=x.index) for name, x in side.items()]
            for side in (inputs, outputs)
        )
        self.model.signatureDefs.append(made)

    def content(self):
        return packed(self.model)

    def save(self, path):
        path.write_bytes(self.content())
        return path


def interpreter(content, *, xnnpack=False):
    """A function that runs a model once more, from the state that the last run left."""
    kernels = OpResolverType.AUTO if xnnpack else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    lite = Interpreter(model_content=content, experimental_op_resolver_type=kernels)
    lite.allocate_tensors()

    def run(feeds):
        for port in lite.get_input_details():
            if tuple(port["shape"]) != feeds[port["name"]].shape:
                lite.resize_tensor_input(port["index"], feeds[port["name"]].shape)
                lite.allocate_tensors()
        for port in lite.get_input_details():
            lite.set_tensor(port["index"], feeds[port["name"]])
        lite.invoke()
        return {port["name"]: lite.get_tensor(port["index"]) for port in lite.get_output_details()}

    return run


def check(net, *feeds, xnnpack=False, skip=(), **keywords):
    """Every route gives the interpreter's results. Returns the IR's layer counts."""
    content = net.content()
    feeds = [net.feeds | each for each in feeds or [{}]]
    runs = [(each, interpreter(content, xnnpack=xnnpack)(each)) for each in feeds]
    # Other opsets are the writer's concern, and would double the time.
    return check_routes(content, runs, skip=("onnx-other-opset", *skip), **keywords)


_RANDOM = np.random.default_rng


def normal(*shape, seed=0, scale=1.0):
    return np.asarray(_RANDOM([seed, *shape]).normal(0, scale, shape), np.float32)


def integers(*shape, low=-9, high=10, dtype="int32", seed=0):
    return np.asarray(_RANDOM([seed, *shape]).integers(low, high, shape), dtype)
