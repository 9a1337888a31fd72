"""Write docs/python.md from the signatures and docstrings of the public interface."""

import inspect
from collections.abc import Callable, Iterator
from enum import Enum
from importlib import import_module
from inspect import Parameter
from pathlib import Path
from typing import Any

from graphwright.formats import format_options
from graphwright.pipeline.api import Conversion
from graphwright.record import Record

PAGE = Path(__file__).parents[1] / "docs" / "python.md"
INTRODUCTION = """\
# Python reference

`make generated` writes this page from signatures and docstrings. The [glossary](glossary.md)
explains the terms.

| Section | Is for | Guide |
|---|---|---|
| [`graphwright`](#graphwright) | Loading, optimising, saving, running | [Converting](convert.md) |
| [`graphwright.edit`](#graphwrightedit) | Changing a model | [Editing graphs](graph-api.md) |
| [`graphwright.extension`](#graphwrightextension) | New ops, rules | [Extensions](extensions.md) |
| [`graphwright.mo`](#graphwrightmo) | Model Optimizer's scripts | [Migrating](migrating.md) |
| [Ops](#ops) | The op classes to build and match | |
"""
OPS_INTRODUCTION = """\
## Ops

An op's constructor takes its fields, which are its attributes. A builder takes its inputs, as in
`b(Transpose(perm=(1, 0)), x)`. An input in brackets is optional. A reduction works along `axes`,
which `keep_dims` keeps with size 1.
"""
MODULES = ["graphwright", "graphwright.edit", "graphwright.extension", "graphwright.mo"]
OP_FAMILIES = ["activations", "elementwise", "matmul", "reductions", "shape", "slicing"]
VALUES = {"__version__": "The installed version of graphwright, as a string."}

# These classes also have members for internal use, so the public ones are named here. Any other
# class shows all the members that it defines.
MEMBERS = {
    "GraphwrightError": "",
    "Model": "tensor",
    "DType": "",
    "Fact": "dims ints with_shape without_values",
    "Node": "output",
    "Tensor": "dtype shape rank weight",
    "Op": "infer evaluate",
    "Composite": "decompose",
    "Inference": "same ranked fresh",
}
INHERITED = {"Builder": "__call__ input constant"}
NOT_CONSTRUCTED = {"Builder", "DType", "Inference", "Model", "Node", "Tensor"}  # by users

# Elementwise ops take `*inputs`, which are `a` and `b` except in these.
INPUTS = {"PRelu": "x, slope", "Select": "condition, then, otherwise"}


def description(thing: Any, name: str) -> str:
    if not thing.__doc__:
        raise ValueError(f"{name} is public, so it needs a docstring")
    return inspect.cleandoc(thing.__doc__)


def one_line(text: str) -> str:
    return " ".join(text.split())


def parameter_text(parameter: Parameter) -> str:
    stars = {Parameter.VAR_POSITIONAL: "*", Parameter.VAR_KEYWORD: "**"}.get(parameter.kind, "")
    text, default = stars + parameter.name, parameter.default
    is_typed = isinstance(parameter.annotation, str) and parameter.annotation != "Any"
    if is_typed:
        text += f": {parameter.annotation}"
    if default is Parameter.empty:
        return text
    value = default.__name__ if inspect.isclass(default) else repr(default)
    return f"{text} = {value}" if is_typed else f"{text}={value}"


def parameters_of(function: Callable[..., Any]) -> list[str]:
    texts: list[str] = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind is Parameter.KEYWORD_ONLY and not any(t[0] == "*" for t in texts):
            texts.append("*")
        if parameter.name not in ("self", "_"):
            texts.append(parameter_text(parameter))
    return texts


def fields_of(kind: type[Record]) -> list[str]:
    hints = {}
    for base in reversed(kind.__mro__):
        hints |= inspect.get_annotations(base)
    return [
        parameter_text(
            Parameter(
                name,
                Parameter.POSITIONAL_OR_KEYWORD,
                default=getattr(kind, name, Parameter.empty),
                annotation=hints[name],
            )
        )
        for name in kind.fields
    ]


def returns(function: Callable[..., Any]) -> str:
    hint = function.__annotations__.get("return", "Any")
    return "" if hint in ("Any", "None") else f" -> {hint}"


def signature_block(name: str, parameters: list[str], result: str = "") -> str:
    line = f"{name}({', '.join(parameters)}){result}"
    if len(line) > 100:
        line = "\n".join([f"{name}(", *(f"    {text}," for text in parameters), f"){result}"])
    return f"```python\n{line}\n```"


def member_line(kind: type, name: str) -> str:
    member = getattr(kind, name)
    text = one_line(description(member, f"{kind.__name__}.{name}"))
    if isinstance(member, property):
        return f"- `{name}: {member.fget.__annotations__['return']}`. {text}"
    return f"- `{name}({', '.join(parameters_of(member))}){returns(member)}`. {text}"


def members_of(kind: type) -> list[str]:
    if kind.__name__ in MEMBERS:
        return MEMBERS[kind.__name__].split()
    own = (
        name
        for name, member in vars(kind).items()
        if not name.startswith("_") and (inspect.isfunction(member) or isinstance(member, property))
    )
    return [*INHERITED.get(kind.__name__, "").split(), *own]


def class_entry(kind: type) -> Iterator[str]:
    name = kind.__name__
    if issubclass(kind, Record):
        if kind.fields:
            yield signature_block(name, fields_of(kind))
    elif name not in NOT_CONSTRUCTED:
        yield signature_block(name, parameters_of(kind))
    yield description(kind, name)
    if issubclass(kind, Enum):
        yield f"Its members are {', '.join(f'`{member.name}`' for member in kind)}."
    if members := members_of(kind):
        yield "Methods and properties:"
        yield "\n".join(member_line(kind, member) for member in members)


def module_section(module_name: str, documented: set[str]) -> Iterator[str]:
    """`documented` collects the names on the page, since two modules may export the same one."""
    module = import_module(module_name)
    yield f"## {module_name}"
    yield description(module, module_name)
    if repeated := [name for name in module.__all__ if name in documented]:
        links = ", ".join(f"[`{name}`](#{name.lower()})" for name in repeated)
        yield f"It also exports {links}, which are described above."
    things = {name: getattr(module, name) for name in module.__all__ if name not in documented}
    for name, thing in sorted(things.items(), key=lambda item: not inspect.isfunction(item[1])):
        documented.add(name)
        if name in VALUES:
            yield from (f"### `{name}`", VALUES[name])
        elif inspect.isclass(thing):
            yield from (f"### `{name}`", *class_entry(thing))
        else:
            signature = signature_block(name, parameters_of(thing), returns(thing))
            yield from (f"### `{name}`", signature, description(thing, name))
        if name == "load":
            yield "\n".join(f"- `{own.name}`. {own.help}" for own in format_options().values())
        elif name == "convert":
            yield from ("#### `Conversion`", description(Conversion, "Conversion"))


def op_inputs(kind: type) -> str:
    for method in ("infer", "decompose"):
        if hasattr(kind, method):
            _, _, *inputs = inspect.signature(getattr(kind, method)).parameters.values()
            if inputs[0].name != "inputs":
                stars = "*" * (inputs[0].kind is Parameter.VAR_POSITIONAL)
                names = (p.name if p.default is Parameter.empty else f"[{p.name}]" for p in inputs)
                return stars + ", ".join(names)
    return INPUTS.get(kind.__name__, "a, b")


def op_row(kind: type[Record]) -> str:
    name = kind.__name__
    text = description(kind, name)
    cells = f"`{name}({', '.join(fields_of(kind))})`", f"`{op_inputs(kind)}`", one_line(text)
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def family_section(family: str) -> Iterator[str]:
    module = import_module(f"graphwright.ops.{family}")
    rows = (op_row(getattr(module, name)) for name in module.__all__)
    yield f"### {module.__name__}"
    yield description(module, module.__name__)
    yield "\n".join(["| Op | Inputs | Computes |", "|---|---|---|", *rows])


def page() -> str:
    documented: set[str] = set()
    blocks = [INTRODUCTION.strip()]
    blocks += (block for name in MODULES for block in module_section(name, documented))
    blocks.append(OPS_INTRODUCTION.strip())
    blocks += (block for family in OP_FAMILIES for block in family_section(family))
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
