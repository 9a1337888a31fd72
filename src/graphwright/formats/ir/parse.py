"""Parsing an .xml file: its elements, and the values of their attributes."""

from __future__ import annotations

import re
from collections.abc import Callable
from pyexpat import ExpatError, ParserCreate
from typing import NoReturn, TypeVar
from xml.etree.ElementTree import Element, TreeBuilder

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.importing.request import DimSpec, DynamicDim
from graphwright.formats.ir.versions import PRECISIONS
from graphwright.graph import DType

T = TypeVar("T")

DEPTH_LIMIT = 128  # of XML nesting; each subgraph adds three levels
_DTYPES = {text.lower(): dtype for dtype, name in PRECISIONS.items() for text in (name, dtype.name)}
_DTYPES["undefined"] = DType.dynamic
_FLAGS = {"true": True, "1": True, "false": False, "0": False}


def parse_net(text: bytes) -> Element:
    """Parse the root `net` element. A DOCTYPE is refused, which also rules out XML entities."""

    def refuse_doctype(*_: object) -> NoReturn:
        raise InvalidModel("the XML declares a document type, which IR never does")

    tree, parser = TreeBuilder(), ParserCreate()
    parser.StartDoctypeDeclHandler = refuse_doctype
    parser.StartElementHandler, parser.EndElementHandler = tree.start, tree.end
    parser.CharacterDataHandler, parser.buffer_text = tree.data, True
    try:
        parser.Parse(text, True)
    except (ExpatError, LookupError, ValueError) as error:  # the last two: unusual encodings
        hint = "" if b"</net>" in text.replace(b"\0", b"") else "The file may be truncated."
        raise InvalidModel(f"the XML is broken: {error}", hint) from error
    net = tree.close()
    if net.tag != "net":
        raise InvalidModel(f"it is XML, but not IR: its root is {net.tag!r}, not 'net'")
    if net.get("version") not in ("10", "11"):
        raise Unsupported(
            f"its IR version is {net.get('version')!r}; versions 10 and 11 are supported",
            "Convert it again from the model that it was made from.",
        )
    level = [net]
    for _ in range(DEPTH_LIMIT):
        level = [child for element in level for child in element]
    if level:
        raise Unsupported(f"its elements are nested more than {DEPTH_LIMIT} deep")
    return net


def required(element: Element, name: str, convert: Callable[[str], T]) -> T:
    text = element.get(name)
    if text is None:
        raise InvalidModel(f"a <{element.tag}> element lacks the attribute {name!r}")
    return converted(name, text, convert)


def converted(name: str, text: str, convert: Callable[[str], T]) -> T:
    try:
        return convert(text)
    except (LookupError, ValueError):
        raise InvalidModel(f"{text[:80]!r} is not a valid value for {name!r}") from None


def flag_of(text: str) -> bool:
    return _FLAGS[text.strip().lower()]


def dtype_of(text: str) -> DType:
    if text.lower() not in _DTYPES:
        raise Unsupported(f"the element type {text!r} is not supported")
    return _DTYPES[text.lower()]


def items_of(text: str) -> tuple[str, ...]:
    listed = text.strip().strip("[]")
    return tuple([item.strip() for item in listed.split(",")]) if listed else ()


def names_of(text: str) -> list[str]:
    return [name.replace("\\,", ",") for name in re.split(r"(?<!\\),", text) if name]


def shape_of(text: str) -> tuple[DimSpec, ...] | None:
    items = items_of(text)
    return None if items == ("...",) else tuple(map(dim_of, items))


def dim_of(text: str) -> DimSpec:
    """Parse a dim: a number, `?`, -1, or a range `low..high` in which either end is optional."""
    if text.strip() in ("?", "-1"):
        return DynamicDim()
    first, is_range, last = text.strip().partition("..")
    if not is_range:
        return _size(first)
    low, high = _size(first or "0"), None if last in ("", "-1") else _size(last)
    if high is not None and high < low:
        raise ValueError(text)
    return low if low == high else DynamicDim(None, low, high)


def _size(text: str) -> int:
    size = int(text)
    if not 0 <= size < 2**63:
        raise ValueError(text)
    return size
