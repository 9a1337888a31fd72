"""The targets for Paddle's two formats, with the models of the tests as their seeds."""

import json
import zipfile
from pathlib import Path

import graphwright
from fuzz.mutators import NUMBERS, WORDS, mutated, rearrange, structured
from graphwright.formats.paddle.schema import SCHEMA
from tests.formats.paddle import cases

RECORDED = Path(cases.__file__).with_name("recorded.zip")
GAP = b"<weights>"  # an input is a program, this, and the program's weights


def seeds(folder):
    from tests.formats.paddle.record import record

    programs, texts = {}, {}
    for name in (*cases.CASES, *cases.SCRIPTS):
        programs[name] = joined(zipfile.Path(RECORDED, f"{name}/"), "model.pdmodel")
        (saved := folder / "paddle-draft" / name).mkdir(parents=True, exist_ok=True)
        record(name, saved)
        texts[name] = joined(saved, "model.json")
    return {"pdmodel": programs, "pir": texts}


def joined(folder, name):
    weights = folder / "model.pdiparams"
    return (folder / name).read_bytes() + GAP + (weights.read_bytes() if weights.exists() else b"")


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
