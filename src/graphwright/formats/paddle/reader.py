"""Reading a Paddle model: its program, in either format, and its weights."""

from __future__ import annotations

from graphwright.errors import InvalidModel, Unsupported, UsageError
from graphwright.formats.importing.request import DynamicDim, InputSpec, Request
from graphwright.formats.importing.source_graph import SourceGraph, SourceNode
from graphwright.formats.io.model_file import ModelFile
from graphwright.formats.paddle import holds_weights, is_json
from graphwright.formats.paddle.importer import WEIGHT, PaddleImporter
from graphwright.formats.paddle.node import Call
from graphwright.formats.paddle.params import read_weights
from graphwright.formats.paddle.pdmodel import parse_pdmodel
from graphwright.formats.paddle.pir import parse_pir
from graphwright.formats.paddle.program import Program
from graphwright.formats.paddle.wiring import Wiring
from graphwright.graph import DType, Model, Origin


def read_paddle(file: ModelFile, request: Request) -> Model:
    if holds_weights(file):
        raise UsageError("it holds only Paddle's weights", "Name the .pdmodel or .json beside it.")
    program = (parse_pir if is_json(file) else parse_pdmodel)(file.read_bytes())
    if not program.fetches and not request.outputs:
        raise InvalidModel(
            "the program has no outputs",
            "Save it with paddle.jit.save or save_inference_model, or name some with --output.",
        )
    if len({*program.feeds, *program.weights}) < len(program.feeds) + len(program.weights):
        raise InvalidModel("two of its inputs and weights have one name")
    weights = read_weights(program, file, request.options.get("pdiparams"))
    wiring = Wiring(program)
    constants = [SourceNode(Origin(name, WEIGHT), (), [name], Call()) for name in weights]
    inputs = [_input(program, name) for name in program.feeds]
    graph = SourceGraph(constants + wiring.nodes, inputs, wiring.outputs)
    importer = PaddleImporter(request, weights, program.release)
    model = importer.build_model(graph)
    model.notes += [f"{origin}: {text}" for text, origin in importer.notes.items()]
    if wiring.updated_weights:
        names = ", ".join(map(repr, wiring.updated_weights))
        model.notes.append(f"the program overwrites {names}, but each run starts from the file's")
    return model


def _input(program: Program, name: str) -> InputSpec:
    if (variable := program.variables.get(name)) is None:
        raise InvalidModel(f"the input {name!r} is not declared")
    if variable.is_array or variable.dtype is DType.opaque:
        raise Unsupported(f"the input {name!r} is not a tensor of numbers")
    shape = tuple(size if size >= 0 else DynamicDim() for size in variable.shape)
    return InputSpec(name, variable.dtype, shape)
