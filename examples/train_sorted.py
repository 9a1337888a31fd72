"""Train a tiny transformer to tell whether digits are in order, and save it as sorted.onnx.

It needs PyTorch. Opset 14 has no LayerNorm, GELU or attention, so the file spells them out.
"""

from pathlib import Path

import torch
from torch import nn

WIDTH, HEADS = 16, 2


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(10, WIDTH)
        self.neighbours = nn.Conv1d(WIDTH, WIDTH, 3, padding=1)
        self.norms = nn.ModuleList(nn.LayerNorm(WIDTH) for _ in range(2))
        self.query, self.key, self.value, self.mix = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
        self.mlp = nn.Sequential(nn.Linear(WIDTH, 32), nn.GELU(), nn.Linear(32, WIDTH))
        self.head = nn.Linear(WIDTH, 1)

    def attention(self, x):
        batch, length, _ = x.shape
        q, k, v = (
            layer(x).view(batch, length, HEADS, -1).transpose(1, 2)
            for layer in (self.query, self.key, self.value)
        )
        weights = (q @ k.transpose(2, 3) / (WIDTH // HEADS) ** 0.5).softmax(-1)
        return self.mix((weights @ v).transpose(1, 2).reshape(batch, length, WIDTH))

    def forward(self, digits):
        x = self.neighbours(self.embedding(digits).transpose(1, 2)).transpose(1, 2)
        x = x + self.attention(self.norms[0](x))
        x = x + self.mlp(self.norms[1](x))
        return self.head(x.amax(1)).squeeze(1).sigmoid()


def examples(count, length):
    """Sorted rows, of which most then have one digit replaced."""
    digits = torch.randint(10, (count, length)).sort().values
    rows = torch.arange(count * 2 // 3)
    digits[rows, torch.randint(length, rows.shape)] = torch.randint(10, rows.shape)
    return digits, (digits.diff() >= 0).all(1).float()


if __name__ == "__main__":
    torch.manual_seed(0)
    model = Classifier()
    optimiser = torch.optim.Adam(model.parameters(), 3e-3)
    for step in range(2000):
        digits, labels = examples(128, 3 + step % 10)
        optimiser.zero_grad()
        nn.functional.binary_cross_entropy(model(digits), labels).backward()
        optimiser.step()
    digits, labels = examples(2000, 8)
    print(f"accuracy on new rows: {(model(digits).round() == labels).float().mean():.1%}")
    torch.onnx.export(
        model.eval(),
        digits[:2],
        Path(__file__).with_name("sorted.onnx"),
        input_names=["digits"],
        output_names=["is_sorted"],
        dynamic_axes={"digits": {0: "batch", 1: "length"}, "is_sorted": {0: "batch"}},
        opset_version=14,
        dynamo=False,
    )
