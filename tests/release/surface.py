"""What a release promises, one line each. `python -m tests.release.surface` prints it."""

import inspect
from importlib import import_module

import click

from graphwright import StatefulEvaluator, edit
from graphwright.cli import main, mo
from graphwright.extension import Builder
from graphwright.graph import NodeBuilder
from graphwright.pipeline.api import Conversion
from graphwright.pipeline.options import load_keywords
from graphwright.record import Record

MODULES = ["graphwright", "graphwright.edit", "graphwright.extension", "graphwright.mo"]
OP_FAMILIES = ["activations", "elementwise", "matmul", "reductions", "shape", "slicing"]
# Keywords that came after their function's line was released. Each has a line of its own.
LATER_KEYWORDS = {
    "graphwright.convert": ["weights", "group_size"],
    "graphwright.save": ["weights", "group_size"],
}


def call(function, later=()):
    """Its parameters and defaults. Annotations may change freely."""
    signature = inspect.signature(function)
    parameters = (p for p in signature.parameters.values() if p.name not in later)
    bare = [p.replace(annotation=p.empty) for p in parameters]
    return str(signature.replace(parameters=bare, return_annotation=signature.empty))


def python_names():
    for module in map(import_module, MODULES):
        for name in module.__all__:
            thing = getattr(module, name)
            title = f"{module.__name__}.{name}"
            later = LATER_KEYWORDS.get(title, ())
            yield f"{title}{call(thing, later) if inspect.isfunction(thing) else ''}"
            yield from (f"{title}(..., {keyword}=)" for keyword in later)
    yield from (f"graphwright.load(..., {name}=)" for name in load_keywords())
    yield from (f"graphwright.convert(...).{name}" for name in Conversion.fields)
    for kind in (
        edit.Editor,
        edit.Connection,
        edit.InPort,
        edit.OutPort,
        Builder,
        StatefulEvaluator,
    ):
        hidden = {*dir(NodeBuilder if kind is Builder else Record)} - {"constant"}
        for member, value in inspect.getmembers(kind):
            if not member.startswith("_") and (member not in hidden or member in vars(kind)):
                yield f"{kind.__name__}.{member}{call(value) if inspect.isfunction(value) else ''}"


def op_classes():
    for module in (import_module(f"graphwright.ops.{family}") for family in OP_FAMILIES):
        for name in module.__all__:
            yield f"{module.__name__}.{name}({', '.join(getattr(module, name).fields)})"


def flags():
    group, context = main.graphwright, click.Context(main.graphwright)
    commands = {
        f"graphwright {n}": group.get_command(context, n) for n in group.list_commands(context)
    }
    for title, command in {"graphwright": group, **commands, "mo": mo.command}.items():
        options = (parameter for parameter in command.params if isinstance(parameter, click.Option))
        yield from (f"{title} {flag}" for option in options for flag in option.opts)


def surface():
    return sorted([*python_names(), *op_classes(), *flags()])


if __name__ == "__main__":
    print("\n".join(surface()))
