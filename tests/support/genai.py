"""Running a folder in OpenVINO GenAI. That needs another OpenVINO, and so another process."""

import json
import os
import subprocess
import sys
from pathlib import Path

PACKAGES = Path(__file__).parents[2] / ".venv/genai"
BACK_ENDS = "SDPA", "PA"

_EXACT = {"INFERENCE_PRECISION_HINT": "f32", "KV_CACHE_PRECISION": "f32"}
_NO_TOKEN = 10**7


def python_with_genai(*arguments):
    """What Python prints, with GenAI, its tokenizers and their OpenVINO first on the path."""
    assert (PACKAGES / "ready").exists(), "run: make .venv/genai/ready"
    line = [sys.executable, "-P", *map(str, arguments)]
    env = os.environ | {"PYTHONPATH": str(PACKAGES)}
    done = subprocess.run(line, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def generated(folder, prompts, count, beams=1, back_ends=BACK_ENDS):
    """For each back end, how it continues the prompts as one batch. They are token ids, or texts.

    "PA" fails for a model that cannot be paged. With "default", GenAI falls back on "SDPA".
    """
    job = json.dumps([str(folder), prompts, count, beams, back_ends])
    return json.loads(python_with_genai(__file__, job).splitlines()[-1])


def _generate(folder, prompts, count, beams, back_end):
    import numpy as np
    import openvino as ov
    import openvino_genai as genai

    chosen = {} if back_end == "default" else {"ATTENTION_BACKEND": back_end}
    pipeline = genai.LLMPipeline(folder, "CPU", **chosen, **_EXACT)
    config = genai.GenerationConfig(max_new_tokens=count, ignore_eos=True, num_beams=beams)
    config.set_eos_token_id(_NO_TOKEN)  # beam search does not honour ignore_eos
    if isinstance(prompts[0], str):
        return pipeline.generate(prompts, config).texts
    longest = max(map(len, prompts))
    ids = np.array([[0] * (longest - len(prompt)) + prompt for prompt in prompts])
    mask = np.array([[0] * (longest - len(prompt)) + [1] * len(prompt) for prompt in prompts])
    return pipeline.generate(genai.TokenizedInputs(ov.Tensor(ids), ov.Tensor(mask)), config).tokens


if __name__ == "__main__":
    sys.modules["openvino.tools.ovc"] = None  # its import sends telemetry
    *job, back_ends = json.loads(sys.argv[1])
    print(json.dumps({back_end: _generate(*job, back_end) for back_end in back_ends}))
