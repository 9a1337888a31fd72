"""Convert a checkpoint with graphwright and with optimum-intel, and compare the two folders.

Run it in an environment that has both tools, and OpenVINO GenAI.
"""

import argparse
import os
import sys
import tempfile
from functools import partial
from pathlib import Path
from pydoc_data.topics import topics
from statistics import median
from timeit import timeit

from benchmarks.commands import command, measure

TEXT_TOKENS, PROMPT_TOKENS, NEW_TOKENS, ROUNDS = 512, 64, 32, 8
IR_NAME = "openvino_model.xml"
EXACT = {
    "INFERENCE_PRECISION_HINT": "f32",
    "KV_CACHE_PRECISION": "f32",
    "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0,
}


def command_lines(checkpoint, folder, weights):
    groups = ["--group-size", "64"] * (weights == "int4")
    ours = command("graphwright", checkpoint, folder / "graphwright" / IR_NAME)
    theirs = [Path(sys.executable).with_name("optimum-cli"), "export", "openvino", "-m", checkpoint]
    theirs += [folder / "optimum-intel", "--task", "text-generation-with-past"]
    theirs += ["--weight-format", weights, *groups, *["--ratio", "1"] * bool(groups)]
    return {"graphwright": [*ours, "--weights", weights, *groups], "optimum-intel": theirs}


def expected(checkpoint):
    """The tokens of a chapter of Python's reference, and transformers' logits for them in f32."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    text = " ".join(topics["execmodel"].split())
    ids = AutoTokenizer.from_pretrained(checkpoint)(text, return_tensors="pt").input_ids
    model = AutoModelForCausalLM.from_pretrained(checkpoint, dtype=torch.float32)
    with torch.no_grad():
        return ids[:, :TEXT_TOKENS].numpy(), model(ids[:, :TEXT_TOKENS]).logits[0].numpy()


def divergence(folder, ids, logits):
    import numpy as np
    import openvino as ov

    from graphwright.verification.language.divergence import divergences

    feeds = {"input_ids": ids, "attention_mask": np.ones_like(ids), "beam_idx": np.zeros(1, "i4")}
    feeds["position_ids"] = np.arange(ids.size)[None]
    got = ov.Core().compile_model(folder / IR_NAME, "CPU", EXACT)(feeds)["logits"][0]
    return divergences(logits, got).mean()


def latency_ratio(folders, ids):
    import openvino as ov
    import openvino_genai as genai

    prompt = ov.Tensor(ids[:, :PROMPT_TOKENS].copy())
    ours, theirs = (
        partial(
            genai.LLMPipeline(f, "CPU").generate, prompt, max_new_tokens=NEW_TOKENS, ignore_eos=True
        )
        for f in folders
    )
    ratios = [timeit(ours, number=1) / timeit(theirs, number=1) for _ in range(ROUNDS)]
    return median(ratios[1:])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", help="a folder")
    parser.add_argument("--weights", choices=["int8", "int4"], default="int4")
    args = parser.parse_args()
    os.environ.update(CI="true", NNCF_CI="1")  # the peer's tools send no telemetry then
    with tempfile.TemporaryDirectory() as scratch:
        lines = command_lines(args.checkpoint, folder := Path(scratch), args.weights)
        # A child's peak memory starts at its parent's, so torch is imported only after this.
        costs = {tool: measure(line) for tool, line in lines.items()}
        ids, logits = expected(args.checkpoint)
        for tool, (seconds, mib) in costs.items():
            size = (folder / tool / IR_NAME).with_suffix(".bin").stat().st_size / 1e6
            loss = divergence(folder / tool, ids, logits)
            print(f"{tool}: {seconds:.0f} s, {mib:.0f} MiB, {size:.1f} MB, divergence {loss:.4f}")
        print(f"latency: {latency_ratio([folder / tool for tool in lines], ids):.2f}x")


if __name__ == "__main__":
    main()
