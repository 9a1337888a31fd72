"""Reading a Kaldi model: parse it, edit it as the request says, plan its times, and build it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from graphwright.errors import InvalidModel, Unsupported, UsageError
from graphwright.formats.importing.cutting import build_model
from graphwright.formats.importing.request import DynamicDim, Request
from graphwright.formats.io.model_file import ModelFile
from graphwright.formats.kaldi.importer import Steps, next_state
from graphwright.formats.kaldi.network import Network
from graphwright.formats.kaldi.options import Framing
from graphwright.formats.kaldi.plan import Analysis, Plan, StreamPlan
from graphwright.formats.kaldi.tokens import Tokens, open_tokens
from graphwright.graph import Graph, Model, Parameter


def read_kaldi(file: ModelFile, request: Request) -> Model:
    framing = Framing.of(request.options)
    with open_tokens(file) as tokens:
        network = _parse(tokens)
    network.check()
    declared = [*network.inputs]
    keep = [] if request.outputs else declared  # inputs that stay even if nothing reads them
    if request.names_places:
        from graphwright.formats.kaldi.cuts import cut

        request = cut(network, request)
    if new_inputs := [name for name in network.inputs if name not in declared]:
        keep = []
    notes = _edit_scores(network, request.options, file)
    plan = _plan(Analysis(network), framing)
    steps = Steps(plan, framing, request)
    model = _build(steps, framing, request, [*keep, *(spec.name for spec in request.inputs)])
    _order_inputs(model.graph, request, {x.name for x in steps.states.values()})
    pairs = {x.name: next_state(x.name) for x in steps.states.values()}
    if pairs and request.has_variables and "explicit_state" not in request.options:
        from graphwright.passes.state import make_stateful

        make_stateful(model.graph, pairs)
    elif pairs:
        model.state_ports = pairs
        notes.append("start each state input as zeros, and then feed it the output next_NAME")
    model.notes += [*_notes(plan, framing, new_inputs), *notes]
    return model


def _order_inputs(graph: Graph, request: Request, states: set[str]) -> None:
    """Follow `--input` if it lists all the inputs but a stream's state."""
    inputs = {p.name: x for p, x in zip(graph.parameters, graph.inputs, strict=True)}
    listed = [inputs.pop(spec.name) for spec in request.inputs if spec.name in inputs]
    if inputs.keys() <= states:
        graph.inputs[:] = [*listed, *inputs.values()]


def _parse(tokens: Tokens) -> Network:
    if tokens.accept("TransitionModel"):
        tokens.until(b"</TransitionModel>")
        if tokens.peek() == "<DIMENSION>":
            raise Unsupported("it is a Kaldi GMM, and only neural networks can be converted")
        if tokens.at_end:
            raise InvalidModel(
                "it holds a transition model, but no neural network",
                "An nnet1 recipe keeps the network in final.nnet, beside final.mdl.",
            )
    if tokens.peek() == "<Nnet3>":
        from graphwright.formats.kaldi.nnet3 import parse_nnet3

        return parse_nnet3(tokens)
    is_open = tokens.accept("Nnet")
    if is_open and tokens.peek() == "<NumComponents>":
        from graphwright.formats.kaldi.nnet2 import parse_nnet2

        return parse_nnet2(tokens)
    if tokens.at_end:
        raise tokens.error("a neural network")
    from graphwright.formats.kaldi.nnet1 import parse_nnet1

    return parse_nnet1(tokens, is_open=is_open)


def _edit_scores(network: Network, options: Mapping[str, Any], file: ModelFile) -> list[str]:
    if options.keys().isdisjoint(("remove_softmax", "counts", "subtract_priors")):
        return []
    from graphwright.formats.kaldi import scores

    notes = scores.remove_softmax(network) if "remove_softmax" in options else []
    if "counts" in options:
        priors = scores.counted_log_priors(options["counts"], file)
        notes += scores.subtract_log_priors(network, priors)
    elif "subtract_priors" in options:
        notes += scores.subtract_log_priors(network, scores.model_log_priors(network))
    return notes


def _plan(analysis: Analysis, framing: Framing) -> Plan:
    # nnet1 pads at each Splice, so its layers need the utterance's last frame, skipped or not.
    stride = 1 if analysis.network.version == 1 else framing.subsampling
    if framing.is_streaming:
        return StreamPlan(analysis, stride, framing.subsampling)
    return Plan(analysis, stride)


def _build(steps: Steps, framing: Framing, request: Request, keep: Sequence[str]) -> Model:
    """Only the number of frames can be reshaped, so `--reshapeable` builds with that dynamic."""
    graph = steps.graph(keep)
    if request.resized and len(graph.inputs) > 1:
        raise UsageError(
            "a Kaldi model takes one utterance, and has no batch",
            "Set the number of frames with --chunk, or as in --input 'input[100,40]'.",
        )
    model = build_model(graph, request.replace(reshapeable=False), steps.convert)
    if not request.reshapeable or (framing.is_streaming and framing.subsampling > 1):
        return model
    declared = {p.name: p.declared for p in model.graph.parameters}
    if all(isinstance(dim, int) for fact in declared.values() for dim in fact.dims):
        loose = {
            name: (DynamicDim("frames", steps.fewest), dim) for name, dim in steps.timed.items()
        }
        model = build_model(graph, request.replace(reshapeable=False, resized=loose), steps.convert)
        for x, parameter in zip(model.graph.inputs, model.graph.parameters, strict=True):
            x.producer.op = Parameter(parameter.name, declared[parameter.name])
    return model


def _notes(plan: Plan, framing: Framing, new_inputs: Sequence[str]) -> Iterator[str]:
    analysis = plan.analysis
    if new_inputs and (analysis.left or analysis.right):
        yield "the first and last rows of a cut tensor repeat as its context, as an input's do"
    if len(analysis.contexts) > 1 and analysis.sees_edges:
        yield (
            "the outputs need different contexts, and the input is padded for the longest; "
            "convert one output alone to get exactly Kaldi's values for it"
        )
    if analysis.pools_padding:
        yield (
            "the statistics include repeats of the last frame, as in nnet3-compute; "
            "nnet3-xvector-compute has none, so its x-vector differs from row 0"
        )
    if plan.fewest_frames > 1:
        yield f"an utterance needs at least {plan.fewest_frames} frames"
    if isinstance(plan, StreamPlan) and plan.delay:
        rows = plan.delay // framing.subsampling
        yield (
            f"the results have a delay of {plan.delay} frames: drop the first {rows} rows, "
            f"and repeat an utterance's last frame {plan.delay} times"
        )
    elif plan.is_streaming:
        yield "the results have a delay of 0 frames"
    if isinstance(plan, StreamPlan) and not plan.ends_alike:
        yield "the last rows differ from Kaldi's, as a layer looks for the utterance's end"
