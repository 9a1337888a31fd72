"""The targets for Paddle's two formats, with the models of the tests as their seeds."""

import json
import shutil
import zipfile
from pathlib import Path

import graphwright
from fuzz.mutators import NUMBERS, WORDS, mutated, rearrange, structured
from graphwright.formats.io.model_file import ModelFile
from graphwright.formats.paddle.params import read_weights
from graphwright.formats.paddle.pdmodel import parse_pdmodel
from graphwright.formats.paddle.pir import parse_pir
from graphwright.formats.paddle.schema import SCHEMA
from tests.formats.paddle import cases
from tests.formats.paddle.programs import pdiparams

RECORDED = Path(cases.__file__).with_name("recorded.zip")
GAP = b"<weights>"  # an input is a program, this, and the program's weights


def seeds(folder):
    """Each output of each case is a seed, as a whole case would take too long to load."""
    from tests.formats.paddle.record import record

    with zipfile.ZipFile(RECORDED) as archive:
        archive.extractall(folder / "paddle-draft/2")
    found = {"pdmodel": {}, "pir": {}}
    for name in (*cases.CASES, *cases.SCRIPTS):
        old, new = (folder / "paddle-draft" / release / name for release in "23")
        new.mkdir(parents=True, exist_ok=True)
        record(name, new)
        for target, path, parse, cut in (
            ("pdmodel", old / "model.pdmodel", parse_pdmodel, pdmodel_parts),
            ("pir", new / "model.json", parse_pir, pir_parts),
        ):
            data = path.read_bytes()
            weights = read_weights(parse(data), ModelFile(path), None)
            for index, part in enumerate([data] if name in cases.SCRIPTS else cut(data)):
                records = pdiparams(*(weights[key].array() for key in parse(part).weights))
                found[target][f"{name}-{index}"] = part + GAP + records
    shutil.rmtree(folder / "paddle-draft")
    return found


def needed_by(last, ops, reads, writes):
    kept, wanted = [last], set(reads(last))
    for op in reversed(ops):
        if wanted & set(writes(op)):
            kept.insert(0, op)
            wanted.update(reads(op))
    return kept


def pdmodel_parts(data):
    def names(slots):
        return [name for slot in slots for name in slot.arguments]

    whole = SCHEMA["ProgramDesc"].FromString(data)
    top = whole.blocks[0]
    for fetch in (op for op in top.ops if op.type == "fetch"):
        ops = needed_by(fetch, top.ops, lambda op: names(op.inputs), lambda op: names(op.outputs))
        if all(op.type != "while" for op in ops):
            used = {name for op in ops for name in names([*op.inputs, *op.outputs])}
            block = {"idx": 0, "parent_idx": -1, "ops": ops}
            block["vars"] = [variable for variable in top.vars if variable.name in used]
            yield type(whole)(blocks=[block], version=whole.version).SerializeToString()


def pir_parts(data):
    def numbers(values):
        return [value["%"] for value in ([values] if isinstance(values, dict) else values)]

    root = json.loads(data)
    top = root["program"]["regions"][0]["blocks"][0]
    ops = top["ops"]
    for fetch in (op for op in ops if op["#"] == "1.fetch"):
        top["ops"] = needed_by(
            fetch, ops, lambda op: numbers(op.get("I", [])), lambda op: numbers(op["O"])
        )
        yield json.dumps(root, separators=(",", ":")).encode()


def load(data, scratch, folder):
    program, _, weights = data.partition(GAP)
    (scratch / "net.pdiparams").write_bytes(weights)
    graphwright.load(program, pdiparams=scratch / "net.pdiparams")


@structured
def mutate_pdmodel(data, rng):
    program, _, weights = data.partition(GAP)
    if weights and rng.random() < 0.1:
        place = rng.randrange(len(weights))
        return program + GAP + weights[:place] + rng.randbytes(1) + weights[place + 1 :]
    return mutated(SCHEMA["ProgramDesc"].FromString(program), rng) + GAP + weights


@structured
def mutate_pir(data, rng):
    program, _, weights = data.partition(GAP)
    root = json.loads(program)
    parent, key = rng.choice(list(places_in(root["program"])))
    if isinstance(parent[key], list) and parent[key]:
        rearrange(parent[key], rng, parent[key].append)
    else:
        others = [other[k] for other, k in places_in(root["program"]) if k == key]
        parent[key] = rng.choice(rng.choice([NUMBERS, others, others, (*WORDS, None, 1e40, [])]))
    return json.dumps(root, separators=(",", ":")).encode() + GAP + weights


def places_in(value):
    """Each container and key, but for the types of values, which are most of a file."""
    keys = value if isinstance(value, dict) else range(len(value)) if type(value) is list else ()
    for key in keys:
        yield value, key
        if key not in ("TT", "OA"):
            yield from places_in(value[key])


TARGETS = {"pdmodel": (load, mutate_pdmodel), "pir": (load, mutate_pir)}
