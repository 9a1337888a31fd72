"""Checkpoints against transformers' own logits, over several steps of a padded batch."""

from collections import Counter
from functools import partial

import openvino as ov
import pytest
import torch
import transformers as hf
from transformers.models.llama.modeling_llama import LlamaAttention, LlamaMLP

import graphwright
from graphwright.errors import Unsupported
from graphwright.graph import Constant, DType
from tests.support.checkpoints import (
    SMALL,
    assert_same_logits,
    configure,
    expected_logits,
    stateful_logits,
    stateless_logits,
    steps,
    write_checkpoint,
)
from tests.support.runtimes import run_onnxruntime

CALLS = list(steps())
WINDOW = {"sliding_window": 8, "head_dim": 16}
EXPERTS = {"num_local_experts": 4, "num_experts_per_tok": 2}
LONG_ROPE = {
    "rope_type": "longrope",
    "rope_theta": 1e4,
    "original_max_position_embeddings": 12,
    "short_factor": [1.5] * 8,
    "long_factor": [4.0] * 8,
}
ARCHITECTURES = {
    "gpt2": {"dtype": torch.float64},
    "falcon": {"num_key_value_heads": None},  # its masks are built with vmap
    "gemma2": WINDOW | {"attn_logit_softcapping": 2.0, "dtype": torch.float16},
    "smollm3": {"num_hidden_layers": 5},  # one block in four has no rotary embedding
    "phi3": {"rope_parameters": LONG_ROPE, "original_max_position_embeddings": 12},
    "phimoe": {  # it chooses a scale by the length, in Python
        "rope_parameters": LONG_ROPE | {"short_mscale": 1.1, "long_mscale": 1.4},
        "num_hidden_layers": 1,
        **EXPERTS,
    },
    "llama": {
        "rope_parameters": {"rope_type": "dynamic", "rope_theta": 1e4, "factor": 2.0},
        "max_position_embeddings": 12,
    },
    "hunyuan_v1_dense": {  # it computes its own frequencies from `alpha`
        "rope_parameters": {"rope_type": "dynamic", "rope_theta": 1e4, "factor": 1.0, "alpha": 1e3},
        "head_dim": 16,
        "num_hidden_layers": 1,
    },
    "granitemoehybrid": {  # its config.json spells an infinity, and it slices an unused mask
        "layer_types": ["attention"],
        "num_local_experts": 0,
        "num_hidden_layers": 1,
    },
    "jetmoe": EXPERTS | {"num_attention_heads": None, "kv_channels": 16, "num_hidden_layers": 1},
}


def assert_converts(folder, tmp_path, **options):
    path = tmp_path / "out/openvino_model.xml"
    done = graphwright.convert(folder, path, **options)
    assert_same_logits(stateful_logits(path, CALLS), expected_logits(folder, CALLS), CALLS)
    return done


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_an_architecture(kind, tmp_path):
    assert_converts(write_checkpoint(tmp_path / kind, kind, **ARCHITECTURES[kind]), tmp_path)


def test_a_mistral_whose_layers_alternate(tmp_path):
    folder = write_checkpoint(tmp_path / "mistral", "mistral", num_hidden_layers=2, **WINDOW)
    configure(folder, layer_types=["full_attention", "sliding_attention"])
    assert not any("window" in note for note in assert_converts(folder, tmp_path).notes)


def test_a_window_that_only_the_cache_has_gets_a_note(folder):
    configure(folder, sliding_window=8)
    assert any("window: past 8 tokens" in note for note in graphwright.load(folder).notes)


def test_the_decoder_of_a_multimodal_checkpoint(tmp_path):
    sizes = {"hidden_size": 16, "intermediate_size": 16, "image_size": 8, "patch_size": 4}
    vision = sizes | {"num_hidden_layers": 1, "num_attention_heads": 2}
    config = hf.Gemma3Config(
        text_config=SMALL | WINDOW, vision_config=vision, mm_tokens_per_image=4
    )
    assert_converts(write_checkpoint(tmp_path / "both", config=config), tmp_path)


def test_a_decoder_whose_configuration_has_no_class_of_its_own(tmp_path):
    config = hf.Emu3Config(text_config=SMALL | {"num_hidden_layers": 1})
    torch.manual_seed(0)
    hf.Emu3ForCausalLM(config.text_config).save_pretrained(folder := tmp_path / "both")
    config.save_pretrained(folder)
    assert_converts(folder, tmp_path)


def test_a_router_loss_that_training_left_on(tmp_path):
    folder = write_checkpoint(tmp_path / "tuned", "mixtral", num_hidden_layers=1, **EXPERTS)
    expected = list(expected_logits(folder, CALLS))
    configure(folder, output_router_logits=True)
    graphwright.convert(folder, path := tmp_path / "out/openvino_model.xml")
    assert_same_logits(stateful_logits(path, CALLS), expected, CALLS)


def test_own_code_that_transformers_has_under_another_name(tmp_path):
    folder = write_checkpoint(tmp_path / "exaone", "exaone", num_hidden_layers=1)
    configure(folder, auto_map={"AutoModelForCausalLM": "own.ExaoneForCausalLM"})
    notes = assert_converts(folder, tmp_path).notes
    assert any("not the checkpoint's ExaoneForCausalLM" in note for note in notes)


@pytest.mark.parametrize(("kind", "products"), [("mixtral", 3), ("gpt_oss", 2)])
def test_openvino_computes_only_the_chosen_experts(kind, products, tmp_path):
    folder = write_checkpoint(tmp_path / kind, kind, num_hidden_layers=2, **EXPERTS, **WINDOW)
    plain = assert_converts(folder, tmp_path)
    assert plain.rules_fired["tile-tokens-for-experts"] == 2
    small = graphwright.convert(plain.files[0], tmp_path / "small.xml", weights="int8")
    for done in plain, small:
        layers = ov.Core().compile_model(done.files[0], "CPU").get_runtime_model().get_ops()
        kernels = Counter(layer.get_rt_info()["layerType"].astype(str) for layer in layers)
        assert kernels["GatherMatmul"] == 2 * products


def test_onnx_has_the_cache_as_ports_and_the_weights_as_stored(llama, tmp_path):
    done = graphwright.convert(llama, path := tmp_path / "model.onnx")
    cache = [f"{layer}.{part}" for layer in range(3) for part in ("key", "value")]
    fed = ["input_ids", "attention_mask", "position_ids"]
    assert list(done.inputs) == [*fed, *(f"past_key_values.{name}" for name in cache)]
    assert list(done.outputs) == ["logits", *(f"present.{name}" for name in cache)]
    assert list(tmp_path.iterdir()) == [path]
    calls = list(steps((1, 6, 1), (0,)))
    got = stateless_logits(partial(run_onnxruntime, str(path)), done.inputs, calls)
    assert_same_logits(got, expected_logits(llama, calls), calls)


def test_weights_stay_in_their_files_and_a_tied_one_is_stored_once(llama):
    model = graphwright.load(llama, explicit_state=True)
    weights = [node.op.weight for node in model.graph.nodes if isinstance(node.op, Constant)]
    matrices = [weight for weight in weights if weight.size > 1000]
    assert len(matrices) == 1 + 3 * 7
    assert all(weight.dtype is DType.bf16 and weight.files() for weight in matrices)
    assert "model.layers.2.mlp.up_proj.weight" in model.tensors()


def test_a_repeated_block_is_not_traced_again(llama, monkeypatch):
    traced, forward = [], LlamaMLP.forward

    def counting(self, x):
        traced.append(torch.compiler.is_exporting())
        return forward(self, x)

    monkeypatch.setattr(LlamaMLP, "forward", counting)
    graphwright.load(llama)
    assert sum(traced) == 1


def test_blocks_that_differ_or_share_a_value_are_each_traced(tmp_path, monkeypatch):
    forward, shared = LlamaAttention.forward, {}

    def peculiar(self, *args, **kwargs):
        y, weights = forward(self, *args, **kwargs)
        if self.layer_idx < 2:
            shared["last"] = y = y + 0.5
        if self.layer_idx == 2:
            y = y + shared["last"]
        return y * (2.0 if self.layer_idx == 4 else 1.5), weights

    monkeypatch.setattr(LlamaAttention, "forward", peculiar)
    assert_converts(write_checkpoint(tmp_path / "five", num_hidden_layers=5), tmp_path)


def branching(monkeypatch, condition):
    monkeypatch.setattr(LlamaMLP, "forward", lambda _, x: x.exp() if condition(x) else x.sin())


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        (lambda x: x.shape[1] == 1, "a path of its own for one sequence and one token"),
        (lambda x: x.shape[1] > 3, r"depends on its sizes: tracing relied on .*tokens"),
        (lambda x: x.sum() > 0, "from the values of a tensor"),
    ],
)
def test_a_branch_that_tracing_would_freeze_is_refused(condition, cause, llama, monkeypatch):
    branching(monkeypatch, condition)
    with pytest.raises(Unsupported, match=cause):
        graphwright.load(llama)


def test_a_branch_for_long_inputs_bounds_the_length(llama, monkeypatch):
    branching(monkeypatch, lambda x: x.shape[1] > 40)
    model = graphwright.load(llama, explicit_state=True)
    assert "it is right for up to 40 tokens, the past included" in model.notes
    assert model.tensor("input_ids").dims[1].symbol.high == 40


def test_a_branch_in_a_later_block_bounds_the_length_too(llama, monkeypatch):
    build, limits = LlamaMLP.__init__, iter([None, None, 40])

    def limited(self, config):
        build(self, config)
        self.limit = next(limits)

    def forward(self, x):
        return x.exp() if self.limit and x.shape[1] > self.limit else x.sin()

    monkeypatch.setattr(LlamaMLP, "__init__", limited)
    monkeypatch.setattr(LlamaMLP, "forward", forward)
    assert "it is right for up to 40 tokens, the past included" in graphwright.load(llama).notes


def test_the_callers_torch_modes_do_not_reach_the_trace(tmp_path):
    folder = write_checkpoint(tmp_path / "checkpoint", num_hidden_layers=1)
    with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16):
        graphwright.convert(folder, path := tmp_path / "out/openvino_model.xml")
    assert_same_logits(stateful_logits(path, CALLS), expected_logits(folder, CALLS), CALLS)
