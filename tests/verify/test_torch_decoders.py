"""`verify` with a checkpoint, which runs in transformers, and with a decoder in a .pt2 file."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers as hf
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

import graphwright
from graphwright.verification.runtimes.select import open_runtime
from tests.checking import unchecked

SIZES = {"vocab_size": 64, "hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2}
SIZES |= {"num_attention_heads": 2, "num_key_value_heads": 1, "initializer_range": 0.2}


@pytest.fixture(autouse=True)
def quickly():
    with unchecked():  # the readers' tests check the rewrites of such models
        yield


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkpoint")
    torch.manual_seed(0)
    network = hf.MistralForCausalLM(hf.MistralConfig(sliding_window=8, **SIZES))
    network.bfloat16().save_pretrained(folder, max_shard_size="20KB")
    return folder


def test_the_reference_is_what_transformers_computes_with_no_cache(checkpoint):
    runtime = open_runtime(graphwright.load(checkpoint, explicit_state=True), [], "native")
    ids, slots = np.arange(13)[None], [f"{n}.{part}" for n in "01" for part in ("key", "value")]
    results = {f"present.{slot}": np.zeros((1, 1, 0, 16), "f") for slot in slots}
    for new in (ids[:, :11], ids[:, 11:]):
        inputs = {f"past_key_values.{slot}": results[f"present.{slot}"] for slot in slots}
        mask = np.ones((1, new.max() + 1), int)
        results = runtime.run(dict(input_ids=new, attention_mask=mask, position_ids=new, **inputs))
    network = hf.AutoModelForCausalLM.from_pretrained(checkpoint, dtype=torch.float32)
    wanted = network(torch.tensor(ids), use_cache=False).logits[:, 11:].detach()
    np.testing.assert_allclose(results["logits"], wanted, atol=1e-5)


def test_a_checkpoint_matches_its_conversion_and_no_other(checkpoint, cli):
    status, text = cli("convert", str(checkpoint), "-o", "out/model.xml", "--verify")
    assert status == 0
    for line in ("source     transformers", "on random tokens", "tolerance  0.001\n"):
        assert line in text

    config = Path(shutil.copytree(checkpoint, "wider"), "config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"sliding_window": 9}))
    letters = Tokenizer(models.BPE(unk_token="?"))
    letters.pre_tokenizer = pre_tokenizers.Whitespace()
    letters.train_from_iterator(["the quick brown fox"], trainers.BpeTrainer(special_tokens=["?"]))
    hf.PreTrainedTokenizerFast(tokenizer_object=letters).save_pretrained("wider")
    report = json.loads(cli("verify", "wider", "out/model.xml", "--json")[1])
    assert report["runtimes"]["source"].startswith("transformers")
    assert (report["match"], report["generation"]["text"]) == (False, "an English text")
    assert report["first_wrong"]["cause"] == "graph"


class Step(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.places = torch.nn.Embedding(40, 16), torch.nn.Embedding(200, 16)

    def forward(self, input_ids, attention_mask, position_ids, keys, values):
        x = (self.words(input_ids) + self.places(position_ids))[:, None]
        slots = torch.arange(keys.shape[2] + x.shape[2])
        seen = (slots <= slots[keys.shape[2] :, None]) & attention_mask[:, None, None].bool()
        keys, values = torch.cat([keys, x], 2), torch.cat([values, x.sin()], 2)
        y = torch.nn.functional.scaled_dot_product_attention(x, keys, values, seen)
        return y[:, 0] @ self.words.weight.T, keys, values


def test_an_exported_program(cli):
    torch.manual_seed(0)
    ids, mask = torch.ones(2, 3, dtype=torch.long), torch.ones(2, 8, dtype=torch.long)
    inputs = ids, mask, ids.clone(), torch.ones(2, 1, 5, 16), torch.ones(2, 1, 5, 16)
    free = torch.export.Dim.DYNAMIC
    shapes = [{0: free, x.ndim // 2: free} for x in inputs]
    torch.export.save(torch.export.export(Step(), inputs, dynamic_shapes=shapes), "step.pt2")
    status, text = cli("convert", "step.pt2", "-o", "step.xml", "--kv-cache", "--verify")
    assert (status, "reordered beams, a left-padded batch" in text) == (0, True)
