"""Train a small network to tell three spirals apart, and save it as spirals.onnx."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx

random = np.random.default_rng(0)


def spirals(count):
    labels, radii = random.integers(3, size=count), random.uniform(0.1, 1, count)
    angles = 2 * np.pi * labels / 3 + 5 * radii + random.normal(0, 0.15, count)
    return np.stack([radii * np.cos(angles), radii * np.sin(angles)], 1), labels


def forward(layers, points):
    """The input of each layer, and then the probabilities."""
    values = [points]
    for weights, bias in layers[:-1]:
        values.append(np.tanh(values[-1] @ weights + bias))
    scores = values[-1] @ layers[-1][0] + layers[-1][1]
    powers = np.exp(scores - scores.max(1, keepdims=True))
    return [*values, powers / powers.sum(1, keepdims=True)]


def train(points, labels, steps=3000, rate=0.3):
    layers = [(random.normal(0, n**-0.5, (n, m)), np.zeros(m)) for n, m in pairwise([2, 24, 24, 3])]
    for _ in range(steps):
        *inputs, probabilities = forward(layers, points)
        gradient = (probabilities - np.eye(3)[labels]) / len(points)
        for (weights, bias), x in zip(layers[::-1], inputs[::-1], strict=True):
            earlier = gradient @ weights.T * (1 - x * x)
            weights -= rate * x.T @ gradient
            bias -= rate * gradient.sum(0)
            gradient = earlier
    return layers


def exported(layers):
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 17]>
        spirals (float[batch, 2] points) => (float[batch, 3] probabilities) {
            linear0 = Gemm(points, weights0, bias0)
            hidden0 = Tanh(linear0)
            linear1 = Gemm(hidden0, weights1, bias1)
            hidden1 = Tanh(linear1)
            scores = Gemm(hidden1, weights2, bias2)
            probabilities = Softmax(scores)
        }""")
    for index, layer in enumerate(layers):
        for name, array in zip(("weights", "bias"), layer, strict=True):
            tensor = onnx.numpy_helper.from_array(array.astype(np.float32), f"{name}{index}")
            model.graph.initializer.append(tensor)
    return model


if __name__ == "__main__":
    layers = train(*spirals(600))
    points, labels = spirals(1000)
    accuracy = np.mean(forward(layers, points)[-1].argmax(1) == labels)
    print(f"accuracy on new points: {accuracy:.1%}")
    onnx.save(exported(layers), Path(__file__).with_name("spirals.onnx"))
