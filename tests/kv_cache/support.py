"""Tiny decoders as exporters write them, and generation with their stateful IR."""

import numpy as np
import openvino as ov
from openvino._offline_transformations import paged_attention_transformation

from tests.support.models import floats, ints, onnx_model
from tests.support.runtimes import openvino_core, run_onnxruntime

VOCABULARY, HEADS, WIDTH, LONGEST = 50, 4, 16, 64
HIDDEN = HEADS * WIDTH
PROMPTS = [[5, 9, 2, 31, 7, 7, 12, 40, 3], [8, 21, 4]]

_SIZES = """
    old = Shape<start=2, end=3>(past_k0)  new = Shape<start=1>(input_ids)
    before = Squeeze(old)  count = Squeeze(new)  total = Add(before, count)
    slots = Range(before, total, one)  keys = Range(zero, total, one)
    queries = Unsqueeze(slots, axis1)  distance = Sub(queries, keys)
    is_token = Cast<to=9>(attention_mask)  is_key = Unsqueeze(is_token, axes12)
    is_past = GreaterOrEqual(distance, zero)  causal = And(is_past, is_key)
"""
_POSITIONS = {
    "input": "places = Identity(position_ids)",
    "past": "places = Unsqueeze(slots, axis0)",
    "mask": """counts = CumSum(attention_mask, one)  stop = Shape<start=1>(attention_mask)
        places = Slice(counts, old, stop, axis1)""",
}
_MASKS = {
    "causal": "bias = Where(causal, none, lowest)",
    "infinite": "bias = Where(causal, none, minus_infinity)",
    "window": "near = Less(distance, window)  seen = And(causal, near)"
    "  bias = Where(seen, none, lowest)",
    "chunks": """a = Div(queries, window)  b = Div(keys, window)  near = Equal(a, b)
        seen = And(causal, near)  bias = Where(seen, none, lowest)""",
    "alibi": """far = Cast<to=1>(distance)  penalty = Mul(far, slopes)
        bias = Where(causal, penalty, lowest)""",
}
_HEADS = """
    q3{n} = Reshape(q{n}, split)  k3{n} = Reshape(k{n}, split)  v3{n} = Reshape(v{n}, split)
    q4{n} = Transpose<perm=[0,2,1,3]>(q3{n})  k4{n} = Transpose<perm=[0,2,1,3]>(k3{n})
    v4{n} = Transpose<perm=[0,2,1,3]>(v3{n})
"""
_SPELLED_OUT = """
    next_k{n} = Concat<axis=2>(past_k{n}, k4{n})  next_v{n} = Concat<axis=2>(past_v{n}, v4{n})
    k5{n} = Unsqueeze(next_k{n}, axis2)  k6{n} = {repeat}(k5{n}, copies)
    v5{n} = Unsqueeze(next_v{n}, axis2)  v6{n} = {repeat}(v5{n}, copies)
    k7{n} = Reshape(k6{n}, grouped)  v7{n} = Reshape(v6{n}, grouped)
    k8{n} = Transpose<perm=[0,1,3,2]>(k7{n})
    scaled_q{n} = Mul(q4{n}, half)  scaled_k{n} = Mul(k8{n}, half)
    scores{n} = MatMul(scaled_q{n}, scaled_k{n})  masked{n} = Add(scores{n}, bias)
    p{n} = Softmax(masked{n})  bad{n} = IsNaN(p{n})  safe{n} = Where(bad{n}, none, p{n})
    y4{n} = MatMul(safe{n}, v7{n})
    y3{n} = Transpose<perm=[0,2,1,3]>(y4{n})  y{n} = Reshape(y3{n}, merged)
"""
_ATTENTION = {
    "spelled-out": _HEADS + _SPELLED_OUT.replace("{repeat}", "Expand"),
    "tiled": _HEADS + _SPELLED_OUT.replace("{repeat}", "Tile"),
    "op": """y{n}, next_k{n}, next_v{n} = Attention<q_num_heads={heads}, kv_num_heads={groups}>
        (q{n}, k{n}, v{n}, bias, past_k{n}, past_v{n})""",
    "group-query": """y{n}, next_k{n}, next_v{n} = com.microsoft.GroupQueryAttention
        <num_heads={heads}, kv_num_heads={groups}, do_rotary=1, local_window_size={window}>
        (q{n}, k{n}, v{n}, past_k{n}, past_v{n}, last, length, cos, sin)""",
}
_LENGTHS = """
    sums = ReduceSum(attention_mask, axis1)  ends = Sub(sums, one)  last = Cast<to=6>(ends)
    sizes = Shape(attention_mask)  size = Gather(sizes, one)  length = Cast<to=6>(size)
    x0 = Gather(table, input_ids)
"""
_EMBEDDING = "words = Gather(table, input_ids)  at = Gather(offsets, places)  x0 = Add(words, at)"
_LAYER = """
    q{n} = MatMul(x{n}, wq{n})  k{n} = MatMul(x{n}, wk{n})  v{n} = MatMul(x{n}, wv{n})
    {attention}
    out{n} = Tanh(y{n})  x{following} = Add(x{n}, out{n})
"""


def decoder(
    attention="spelled-out",
    mask="causal",
    positions="input",
    groups=2,
    window=4,
    constants=(),
    **names,
):
    """A decoder of two layers with its cache as ports. Keywords replace parts of its text."""
    is_fused = attention == "group-query"
    fed = ["int64[batch, tokens] input_ids", "int64[batch, total] attention_mask"]
    fed += ["int64[batch, tokens] position_ids"] * (positions == "input" and not is_fused)
    returned = [f"float[batch, tokens, {VOCABULARY}] logits"]
    body = [_LENGTHS] if is_fused else [_SIZES, _POSITIONS[positions], _MASKS[mask], _EMBEDDING]
    weights, local = _constants(groups, window), window if mask == "window" else -1
    for n in range(2):
        fed += [f"float[batch, {groups}, past, {WIDTH}] past_{part}{n}" for part in "kv"]
        returned += [f"float[batch, {groups}, total, {WIDTH}] next_{part}{n}" for part in "kv"]
        inner = _ATTENTION[attention].format(n=n, heads=HEADS, groups=groups, window=local)
        body.append(_LAYER.format(n=n, following=n + 1, attention=inner))
        for seed, (part, heads) in enumerate(zip("qkv", (HEADS, groups, groups), strict=True)):
            weights[f"w{part}{n}"] = floats(HIDDEN, heads * WIDTH, seed=3 * n + seed) / 6
    text = "({}) => ({}) {{ {} logits = MatMul(x2, head) }}".format(
        ", ".join(fed), ", ".join(returned), "\n".join(body)
    )
    weights.update(constants)
    for old, new in names.items():
        text = text.replace(old, new)
    return onnx_model(text, 23, **{name: x for name, x in weights.items() if name in text})


def with_sinks():
    """The keywords that give the attention of a spelled-out decoder sinks."""
    text = """rows{n} = Shape<end=3>(q4{n})  size{n} = Concat<axis=0>(rows{n}, axis1)
        column{n} = Expand(sinks, size{n})  joined{n} = Concat<axis=3>(masked{n}, column{n})
        all{n} = Softmax(joined{n})  p{n} = Slice(all{n}, axis0, back, back)"""
    names = {f"p{n} = Softmax(masked{n})": text.format(n=n) for n in range(2)}
    return names | {"constants": {"sinks": floats(1, HEADS, 1, 1), "back": ints(-1)}}


def with_window_in_each_call(window):
    """The keywords for a window that is counted from the first token of each call."""
    text = """ordered = GreaterOrEqual(distance, zero)  extent = Shape(distance)
        filled = Expand(half, extent)  distant = Trilu<upper=0>(filled, diagonal)
        close = Equal(distant, none)  is_past = And(ordered, close)"""
    names = {"is_past = GreaterOrEqual(distance, zero)": text}
    return names | {"constants": {"diagonal": np.int64(-window)}}


def in_each_layer(old, new):
    return {old.format(n=n): new.format(n=n) for n in range(2)}


def _constants(groups, window):
    angles = np.arange(LONGEST, dtype="f")[:, None] / 3 ** np.arange(WIDTH // 2, dtype="f")
    numbers = {"none": 0, "half": 0.5, "lowest": np.finfo("f").min, "minus_infinity": -np.inf}
    return {name: np.float32(x) for name, x in numbers.items()} | {
        **{f"axis{axis}": ints(axis) for axis in range(3)},
        "zero": np.int64(0),
        "one": np.int64(1),
        "window": np.int64(window),
        "axes12": ints(1, 2),
        "split": ints(0, 0, -1, WIDTH),
        "merged": ints(0, 0, -1),
        "cos": np.cos(angles),
        "copies": ints(1, 1, HEADS // groups, 1, 1),
        "grouped": ints(0, HEADS, -1, WIDTH),
        "table": floats(VOCABULARY, HIDDEN),
        "offsets": floats(LONGEST, HIDDEN),
        "head": floats(HIDDEN, VOCABULARY),
        "sin": np.sin(angles),
        "slopes": -(0.5 ** np.arange(1, HEADS + 1, dtype="f")).reshape(HEADS, 1, 1),
    }


def next_logits(model, tokens):
    """onnxruntime's logits after one sequence, which is run whole, with no padding and no past."""
    ids, feeds = np.array([tokens]), {}
    for port, value in zip(
        model.graph.input, (ids, np.ones_like(ids), np.arange(ids.size)[None]), strict=False
    ):
        feeds[port.name] = value
    for port in model.graph.input:
        if len(sizes := port.type.tensor_type.shape.dim) == 4:
            feeds[port.name] = np.zeros((1, sizes[1].dim_value, 0, WIDTH), "f")
    return run_onnxruntime(model, feeds)[model.graph.output[0].name][0, -1]


def compiled(path):
    exact = {"INFERENCE_PRECISION_HINT": "f32", "KV_CACHE_PRECISION": "f32"}
    return openvino_core().compile_model(path, "CPU", exact | {"INFERENCE_NUM_THREADS": 1})


def assert_generates(path, expected, prompts=PROMPTS, tolerance=2e-3):
    """Feed a batch as GenAI does: padded on the left, and then with its rows reordered."""
    request = compiled(path).create_infer_request()
    names = {port.any_name for port in request.model_inputs}
    longest = max(map(len, prompts))
    ids = np.array([[0] * (longest - len(row)) + row for row in prompts])
    mask = np.array([[0] * (longest - len(row)) + [1] * len(row) for row in prompts])
    last = len(prompts) - 1
    for beams, count in ((range(last + 1), 0), ([last, 0, last], 1), ([1, 0], 3), ([1, 1], 1)):
        if count:
            ids = np.arange(len(beams) * count).reshape(-1, count) + 11
            mask = np.concatenate([mask[beams], np.ones_like(ids)], 1)
            prompts = [prompts[old] + new for old, new in zip(beams, ids.tolist(), strict=True)]
        positions = np.maximum(mask.cumsum(1) - 1, 0)[:, -ids.shape[1] :]
        feeds = {"input_ids": ids, "attention_mask": mask, "position_ids": positions}
        feeds["beam_idx"] = np.array(beams, np.int32)
        logits = request.infer({name: feeds[name] for name in names})["logits"][:, -1]
        np.testing.assert_allclose(logits, [expected(row) for row in prompts], 0, tolerance)


def kernels(path):
    layers = compiled(path).get_runtime_model().get_ops()
    return [layer.rt_info["layerType"].astype(str) for layer in layers]


def paged_windows(path):
    """The window of each layer after OpenVINO's rewrite for paged attention: 0 for none."""
    return [int(x) for x in _paged_inputs(path, 10)]


def paged_slopes(path):
    return _paged_inputs(path, 11)


def _paged_inputs(path, index):
    model = openvino_core().read_model(path)
    paged_attention_transformation(model)
    model.validate_nodes_and_infer_types()
    layers = [n for n in model.get_ordered_ops() if "PagedAttention" in n.get_type_name()]
    inputs = ov.Model([layer.input_value(index) for layer in layers], [])
    return openvino_core().compile_model(inputs, "CPU")([]).to_tuple()
