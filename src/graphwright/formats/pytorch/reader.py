"""Reading a `.pt2` file: parse the program, make it functional, and import it."""

from __future__ import annotations

from collections.abc import Iterator

from graphwright.formats.importing.request import Request
from graphwright.formats.io.model_file import ModelFile
from graphwright.formats.pytorch.archive import Archive
from graphwright.formats.pytorch.importer import TorchImporter
from graphwright.formats.pytorch.interface import Interface
from graphwright.formats.pytorch.node import HALF_TYPES
from graphwright.formats.pytorch.parse import parse_program
from graphwright.formats.pytorch.program import Body, Call, Program
from graphwright.formats.pytorch.static_sizes import static_size_notes
from graphwright.graph import DType, Model


def read_pytorch(file: ModelFile, request: Request) -> Model:
    archive = Archive(file)
    return import_program(parse_program(archive.program()), archive, request)


def import_program(program: Program, archive: Archive, request: Request) -> Model:
    importer = TorchImporter(request)
    interface = Interface(program, archive, importer)
    model = importer.build_model(source := interface.source_graph())
    model.notes += interface.notes + static_size_notes(source, request, model.graph)
    model.notes += [f"{origin}: {text}" for text, origin in importer.notes.items()]
    if halves := sorted(map(str, HALF_TYPES.intersection(_result_types(program.body)))):
        types = " and ".join(halves)
        model.notes.append(f"what torch rounds to {types} between ops is kept in f32")
    return model


def _result_types(body: Body) -> Iterator[DType]:
    for step in body.steps:
        yield from (ref.meta.dtype for ref in step.outputs if ref)
        for inner in step.args if isinstance(step, Call) else ():
            if isinstance(inner, Body):
                yield from _result_types(inner)
