"""Mutations that keep a file well formed, so that it reaches what lies behind the syntax."""

import copy
import random
from contextlib import suppress
from functools import wraps
from io import BytesIO
from xml.etree import ElementTree

import atheris

from fuzz.tables import block_of
from graphwright.formats.io.model_file import ModelFile
from graphwright.formats.onnx.schema import SCHEMA as ONNX
from graphwright.formats.tensorflow.bundle import _varint
from graphwright.formats.tensorflow.recognition import kind_of
from graphwright.formats.tensorflow.schema import SCHEMA as TENSORFLOW

NUMBERS = (*range(-3, 25), 64, 65, 255, 10**5, 10**7, 2**31 - 1, -(2**31), 2**40, 2**63 - 1)
WORDS = ("", "?", "...", "1..", "nan", "inf", "string", "dynamic", "u4", "boolean", "0,0", "-1,-1")


def structured(mutate):
    """A quarter of the time, and where the input is not well formed, mutate plain bytes."""

    @wraps(mutate)
    def mutator(data, most, seed):
        rng = random.Random(seed)
        if rng.random() > 0.25:
            with suppress(Exception):
                return mutate(data, rng)[:most]
        return atheris.Mutate(data, most)

    return mutator


@structured
def protobuf(data, rng):
    kind = kind_of(ModelFile(data))
    message = (TENSORFLOW[kind.message] if kind else ONNX["ModelProto"]).FromString(data)
    return mutated(message, rng)


@structured
def checkpoint(data, rng):
    """Change one entry of a block."""
    stream, entries = BytesIO(data), []
    while stream.tell() < len(data) - 8:
        shared, own, size = _varint(stream), _varint(stream), _varint(stream)
        entries.append([shared, stream.read(own), stream.read(size)])
    entry = rng.choice(entries)
    kind = TENSORFLOW["BundleHeaderProto" if entry is entries[0] else "BundleEntryProto"]
    entry[2] = mutated(kind.FromString(entry[2]), rng)
    return block_of(entries)


@structured
def xml(data, rng):
    root = ElementTree.fromstring(data)
    elements = list(root.iter())
    element = rng.choice([e for e in elements if e.tag == "data"] * 8 + elements)
    if len(element) and rng.random() < 0.3:
        rearrange(element, rng, lambda child: element.append(copy.deepcopy(child)))
    elif element.attrib:
        name = rng.choice(element.keys())
        items = element.get(name).split(",")
        others = [other.get(name) for other in elements if name in other.attrib]
        items[rng.randrange(len(items))] = str(rng.choice(rng.choice([NUMBERS, WORDS, others])))
        element.set(name, ",".join(items))
        if rng.random() < 0.1:
            del element.attrib[name]
    else:
        element.text = str(rng.choice(NUMBERS))
    return ElementTree.tostring(root)


def mutated(root, rng):
    messages = list(messages_in(root))
    message = rng.choice(messages)
    used = [field for field, _ in message.ListFields()]
    field = rng.choice(used * 6 + list(message.DESCRIPTOR.fields))
    value = getattr(message, field.name)
    if rng.random() < 0.1:
        message.ClearField(field.name)
    elif field.message_type and field.is_repeated and value:
        rearrange(value, rng, value.append)
    elif field.message_type:
        donor = rng.choice([m for m in messages if m.DESCRIPTOR is field.message_type])
        (value.add() if field.is_repeated else value).MergeFromString(donor.SerializeToString())
    else:
        if field.cpp_type == field.CPPTYPE_STRING:
            others = (getattr(m, field.name) for m in messages if type(m) is type(message))
            choices = [x for other in others for x in (other if field.is_repeated else [other])]
        else:
            choices = NUMBERS
        if not field.is_repeated:
            setattr(message, field.name, rng.choice(choices))
        elif value and rng.random() < 0.7:
            value[rng.randrange(len(value))] = rng.choice(choices)
        else:
            value.append(rng.choice(choices))
    return root.SerializeToString()


def rearrange(children, rng, append):
    index = rng.randrange(len(children))
    if rng.random() < 0.5:
        del children[index]
    else:
        append(children[index])


def messages_in(message):
    yield message
    for field, value in message.ListFields():
        if field.message_type:
            for inner in value if field.is_repeated else [value]:
                yield from messages_in(inner)
