"""Tiny checkpoints with random weights, and what transformers computes from them."""

import json

import numpy as np
import torch
import transformers as hf

from graphwright.formats.checkpoint.tracing.decoder import cache_keyword

SMALL = {
    "vocab_size": 96,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 64,
    "initializer_range": 0.15,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}


def write_checkpoint(folder, kind="llama", dtype=torch.bfloat16, config=None, **changes):
    """A checkpoint in several shards. A change to None leaves that setting at its default."""
    settings = {key: value for key, value in (SMALL | changes).items() if value is not None}
    torch.manual_seed(0)
    model = hf.AutoModelForCausalLM.from_config(config or hf.AutoConfig.for_model(kind, **settings))
    for name, parameter in model.named_parameters():
        if parameter.ndim == 1 or name.endswith("bias"):
            parameter.data += 0.2 * torch.randn_like(parameter)
    model.to(dtype).save_pretrained(folder, max_shard_size="100KB")
    return folder


def configure(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def reference(folder):
    return hf.AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager"
    )


def steps(counts=(11, 1, 3), padding=(0, 4)):
    """The inputs of successive calls, for a batch that is padded on the left."""
    ids = np.random.default_rng(0).integers(3, SMALL["vocab_size"], (len(padding), sum(counts)))
    mask = (np.arange(sum(counts)) >= np.array(padding)[:, None]).astype(np.int64)
    positions = np.maximum(mask.cumsum(1) - 1, 0)
    for count, end in zip(counts, np.cumsum(counts), strict=True):
        new = np.s_[:, end - count : end]
        feeds = {"input_ids": ids[new], "attention_mask": mask[:, :end]}
        yield {k: x.copy() for k, x in (feeds | {"position_ids": positions[new]}).items()}


@torch.no_grad()
def expected_logits(folder, calls):
    """From transformers, with its own cache."""
    model, cache = reference(folder), None
    keyword = cache_keyword(model.forward)
    for feeds in calls:
        tensors = {name: torch.tensor(x) for name, x in feeds.items()}
        result = model(**tensors, **{keyword: cache}, use_cache=True)
        cache = result[keyword]
        yield result.logits.numpy()


def expected_tokens(folder, prompts, count, beams=1):
    """How transformers continues each prompt, with no end token."""
    model = reference(folder)
    model.generation_config = hf.GenerationConfig(max_new_tokens=count, pad_token_id=0)
    model.config.eos_token_id = None
    ids = [torch.tensor([prompt]) for prompt in prompts]
    rows = (model.generate(x, attention_mask=torch.ones_like(x), num_beams=beams) for x in ids)
    return [row[0, -count:].tolist() for row in rows]


def stateless_logits(run, inputs, calls):
    """From a decoder whose cache is among its `inputs`, which maps each name to its fact."""
    shapes = {name: x.shape for name, x in inputs.items() if name.startswith("past")}
    batch = len(calls[0]["input_ids"])
    past = {name: np.zeros((batch, s[1], 0, s[3]), np.float32) for name, s in shapes.items()}
    for feeds in calls:
        results = run(feeds | past)
        past = {name: results[name.replace("past_key_values", "present")] for name in past}
        yield results["logits"]


def stateful_logits(path, calls):
    """From IR in GenAI's form, in OpenVINO."""
    import openvino as ov

    exact = {"INFERENCE_PRECISION_HINT": "f32", "KV_CACHE_PRECISION": "f32"}
    request = ov.Core().compile_model(path, "CPU", exact).create_infer_request()
    for feeds in calls:
        beams = np.arange(len(feeds["input_ids"]), dtype=np.int32)
        yield request.infer(feeds | {"beam_idx": beams})["logits"]


def assert_same_logits(got, wanted, calls):
    """The logits at padding mean nothing."""
    for ours, theirs, feeds in zip(got, wanted, calls, strict=True):
        is_token = feeds["attention_mask"][:, -ours.shape[1] :] == 1
        limit = 2e-4 * np.abs(theirs[is_token]).max()
        np.testing.assert_allclose(ours[is_token], theirs[is_token], rtol=0, atol=limit)
