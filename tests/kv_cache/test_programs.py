"""`--kv-cache` on a decoder that torch exported."""

import numpy as np
import pytest
import torch

import graphwright
from tests.kv_cache.support import assert_generates, kernels, paged_windows


class Decoder(torch.nn.Module):
    def __init__(self, repeat):
        super().__init__()
        torch.manual_seed(0)
        self.words, self.places = torch.nn.Embedding(50, 64), torch.nn.Embedding(64, 64)
        self.qkv, self.head = torch.nn.Linear(64, 128), torch.nn.Linear(64, 50)
        self.repeat = repeat

    def forward(self, ids, attention_mask, position_ids, keys, values):
        x = self.words(ids) + self.places(position_ids)
        q, k, v = self.qkv(x).unflatten(2, (8, 16)).transpose(1, 2).split([4, 2, 2], 1)
        k, v = torch.cat([keys, k], 2), torch.cat([values, v], 2)
        distance = torch.arange(keys.shape[2], k.shape[2])[:, None] - torch.arange(k.shape[2])
        visible = (distance >= 0) & (distance < 5) & attention_mask.bool()[:, None, None]
        y = torch.nn.functional.scaled_dot_product_attention(
            q, self.repeat(k), self.repeat(v), visible, enable_gqa=True
        )
        return self.head(x + y.transpose(1, 2).flatten(2)), k, v

    def next_logits(self, tokens):
        ids, empty = torch.tensor([tokens]), torch.zeros(1, 2, 0, 16)
        logits, *_ = self(ids, torch.ones_like(ids), torch.arange(len(tokens))[None], empty, empty)
        return logits[0, -1].detach().numpy()


def convert(module, path):
    ids, cache = np.ones((2, 3), np.int64), np.zeros((2, 2, 4, 16), "f")
    examples = ids, np.ones((2, 7), np.int64), ids, cache, cache
    dynamic = [dict.fromkeys((0, axis), torch.export.Dim.AUTO) for axis in (1, 1, 1, 2, 2)]
    return graphwright.convert(
        module, path, example_inputs=examples, dynamic_shapes=dynamic, kv_cache=True
    )


@pytest.mark.parametrize("repeat", [lambda x: x, lambda x: x.repeat_interleave(2, 1)])
def test_attention_loses_its_guard_for_padding(tmp_path, repeat):
    module, path = Decoder(repeat), tmp_path / "model.xml"
    assert not convert(module, path).notes
    assert_generates(path, module.next_logits)
    assert "ScaledDotProductAttention" in kernels(path)
    assert paged_windows(path) == [5]


def test_heads_that_alternate_are_not_paged(tmp_path):
    module, path = Decoder(lambda x: x.repeat(1, 2, 1, 1)), tmp_path / "model.xml"
    assert "without paged attention" in convert(module, path).notes[0]
    assert_generates(path, module.next_logits)
