"""Finding a checkpoint, refusing a bad one, and the files that are written beside its IR."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

import graphwright
from graphwright.errors import GraphwrightError, InvalidModel, Unsupported, UsageError
from graphwright.formats.checkpoint import worker
from graphwright.formats.checkpoint.companions import companions_of
from graphwright.formats.checkpoint.folder import Folder
from graphwright.formats.format import Lazy
from graphwright.formats.io.model_file import ModelFile
from graphwright.formats.io.weight_paths import FETCH
from tests.formats.samples import onnx as onnx_sample
from tests.support.checkpoints import configure, reference, write_checkpoint

INDEX, XML = "model.safetensors.index.json", "openvino_model.xml"
OWN_CODE = {"auto_map": {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (OWN_CODE | {"model_type": "own"}, "the repository's own code"),
        (OWN_CODE, "the repository's own code"),
        ({"model_type": "novel"}, "has no architecture 'novel'"),
        ({"model_type": None}, "has no 'model_type'"),
        ({"model_type": "t5"}, "an encoder and a decoder"),
        ({"model_type": "bert"}, "not a causal language model"),
        ({"model_type": "mamba"}, "more than keys and values"),
        ({"model_type": "qwen3_next"}, "more than keys and values"),
        ({"quantization_config": {"quant_method": "gptq"}}, "its weights are quantised"),
        ({"num_hidden_layers": 10**9}, "the limit is 4096"),
        ({"transformers_weights": "ema.safetensors"}, "'ema.safetensors' is missing"),
        ({"transformers_weights": "adapter_model.bin"}, "not in safetensors"),
        ({"hidden_size": "wide"}, "cannot read its config.json"),
        ({"num_hidden_layers": 4}, r"has no weight 'model.layers.3.* and 8 more"),
        ({"tie_word_embeddings": False}, "has no weight 'lm_head.weight'"),
        ({"intermediate_size": 1 << 16}, r"is \[64, 96\], and its config.json makes it"),
    ],
)
def test_a_configuration_is_refused(folder, changes, cause):
    (folder / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    configure(folder, **changes)
    with pytest.raises((Unsupported, InvalidModel), match=cause):
        graphwright.load(folder)
    assert not (folder / "ran").exists()


def test_pickled_weights_are_refused(folder):
    for path in folder.glob("model*"):
        path.unlink()
    (folder / "pytorch_model.bin").write_bytes(b"\x80\x02}q\0.")
    with pytest.raises(Unsupported, match="Pickled weights, such as pytorch_model"):
        graphwright.load(folder)


def test_a_configuration_that_is_not_json_is_named(folder):
    path = folder / "config.json"
    path.write_text("// tuned\n" + path.read_text())
    with pytest.raises(InvalidModel, match=r"config\.json is truncated or corrupt: .* line 1"):
        graphwright.load(folder)


def test_a_damaged_file_is_refused(folder):
    shard = min(folder.glob("*.safetensors"))
    for path in shard, folder / INDEX, folder / "config.json":
        whole = path.read_bytes()
        for length in np.geomspace(1, len(whole) * 0.9, 12).astype(int):
            path.write_bytes(whole[:length])
            with pytest.raises(InvalidModel):
                graphwright.load(folder)
        path.write_bytes(whole)
    shard.write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(InvalidModel, match=f"{shard.name}: it is a Git LFS pointer"):
        graphwright.load(folder)
    shard.unlink()
    with pytest.raises(InvalidModel, match=f"'{shard.name}' is missing"):
        graphwright.load(folder)
    (folder / INDEX).write_text(json.dumps({"weight_map": {"w": "../other.safetensors"}}))
    with pytest.raises(InvalidModel, match="outside the model's folder"):
        graphwright.load(folder)


def test_one_file_with_the_names_of_the_base_model(folder):
    tensors = {}
    for path in [*folder.glob("*.safetensors")]:
        tensors |= {name.removeprefix("model."): x.clone() for name, x in load_file(path).items()}
        path.unlink()
    (folder / INDEX).unlink()
    save_file(tensors | {"score.weight": tensors["norm.weight"] * 2}, folder / "model.safetensors")
    configure(folder, architectures=["LlamaModel"])
    model = graphwright.load(folder)
    stored = model.tensor("model.layers.1.mlp.up_proj.weight").weight.array().astype(np.float32)
    np.testing.assert_array_equal(stored, tensors["layers.1.mlp.up_proj.weight"].float())
    assert "LlamaForCausalLM has no use for 'score.weight'" in model.notes
    assert any("and not the checkpoint's LlamaModel" in note for note in model.notes)


def test_a_tensor_in_two_shards_is_the_one_that_transformers_takes(folder):
    name, index = "model.layers.1.mlp.up_proj.weight", json.loads((folder / INDEX).read_text())
    save_file({name: torch.ones(96, 64)}, folder / "added.safetensors")
    index["weight_map"][name] = "added.safetensors"
    (folder / INDEX).write_text(json.dumps(index))
    model = graphwright.load(folder)
    stored = model.tensor(name).weight.array().astype(np.float32)
    np.testing.assert_array_equal(stored, reference(folder).state_dict()[name])
    assert any(f"{name!r} is in 'added.safetensors'" in note for note in model.notes)


def test_scaled_8_bit_floats_are_refused_though_the_configuration_is_silent(folder):
    tensors = {n: x for path in folder.glob("*.safetensors") for n, x in load_file(path).items()}
    name = "model.layers.1.mlp.up_proj.weight"
    tensors[name] = (tensors[name] * 64).to(torch.float8_e4m3fn)
    save_file(tensors | {f"{name}_scale": torch.tensor(1 / 64)}, folder / "model.safetensors")
    with pytest.raises(Unsupported, match=f"quantised: '{name}_scale'"):
        graphwright.load(folder)


def test_the_weights_that_the_configuration_names(folder):
    tensors = {n: x for path in folder.glob("*.safetensors") for n, x in load_file(path).items()}
    save_file({name: 2 * x for name, x in tensors.items()}, folder / "ema.safetensors")
    configure(folder, transformers_weights="ema.safetensors")
    name = "model.layers.1.mlp.up_proj.weight"
    stored = graphwright.load(folder).tensor(name).weight.array().astype(np.float32)
    np.testing.assert_array_equal(stored, 2 * tensors[name].float())


def test_a_single_file_on_the_hub_goes_before_older_shards(folder, tmp_path):
    tensors = {n: x for path in folder.glob("*.safetensors") for n, x in load_file(path).items()}
    save_file({name: 2 * x for name, x in tensors.items()}, remote := tmp_path / "remote")
    token = FETCH.set(
        lambda name: name == "model.safetensors" and shutil.copy(remote, folder / name)
    )
    try:
        model = graphwright.load(folder)
    finally:
        FETCH.reset(token)
    name = "model.layers.1.mlp.up_proj.weight"
    stored = model.tensor(name).weight.array().astype(np.float32)
    np.testing.assert_array_equal(stored, 2 * tensors[name].float())


def test_an_adapter_gets_a_note_and_is_refused_on_its_own(folder):
    (folder / "adapter_config.json").write_text('{"peft_type": "LORA"}')
    assert any("adapter_config.json is left out" in note for note in graphwright.load(folder).notes)
    for path in folder.glob("model*"):
        path.unlink()
    with pytest.raises(Unsupported, match="It is an adapter"):
        graphwright.load(folder)


def test_a_folder_that_holds_one_other_model_is_that_model(folder):
    path = onnx_sample.write(folder, np.ones((4, 3), np.float32))
    model = graphwright.load(folder)
    assert model.format == "ONNX"
    assert any(str(path) in note and "config.json" in note for note in model.notes)
    assert not graphwright.load(path).notes
    path.with_stem("twin").write_bytes(path.read_bytes())
    configure(folder, model_type="novel")
    with pytest.raises(Unsupported, match="has no architecture"):
        graphwright.load(folder)


def test_a_repository_on_the_hub_is_traced_in_another_process(llama, tmp_path):
    """The cache is laid out as the hub's client does it, so there is no network."""
    repository, commit = tmp_path / "cache/models--acme--tiny", "0123456789" * 4
    for part in "blobs", "refs", f"snapshots/{commit}":
        (repository / part).mkdir(parents=True)
    (repository / "refs/main").write_text(commit)
    for number, (name, data) in enumerate(contents(llama).items()):
        (blob := repository / f"blobs/{number}").write_bytes(data)
        (repository / "snapshots" / commit / name).symlink_to(blob)
        if name.endswith(".safetensors"):  # large files are shared by all repositories
            (shared := tmp_path / f"cache/blobs/{number:02}").mkdir(parents=True)
            blob.symlink_to(blob.rename(shared / "content"))
    (tmp_path / "transformers.py").write_text("raise SystemExit('imported from the folder')")
    program = f"""import sys, graphwright
graphwright.convert("hf://acme/tiny", "out/{XML}")
assert "torch" not in sys.modules"""
    env = os.environ | {"HF_HUB_CACHE": str(repository.parent), "HF_HUB_OFFLINE": "1"}
    subprocess.run([sys.executable, "-P", "-c", program], cwd=tmp_path, env=env, check=True)
    assert (tmp_path / "out/config.json").read_bytes() == (llama / "config.json").read_bytes()


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = write_checkpoint(tmp_path_factory.mktemp("one"), num_hidden_layers=1)
    return graphwright.load(folder)


def save(model, path):
    with pytest.warns(UserWarning, match="tokenizer|GenAI") as notes:
        graphwright.save(model, path)
    return [str(note.message) for note in notes]


def earlier_output(folder):
    (folder / "config.json").write_text('{"model_type": "gpt2"}')
    for name in XML, "tokenizer.json", "openvino_tokenizer.xml", "notes.txt":
        (folder / name).write_text("old")
    return contents(folder)


def test_an_earlier_models_files_are_replaced_or_removed(model, tmp_path):
    earlier_output(tmp_path)
    notes = save(model, tmp_path / XML)
    assert (
        "no tokenizer is written, so GenAI takes token ids only: the checkpoint has none" in notes
    )
    written = {XML, "openvino_model.bin", "config.json", "generation_config.json"}
    assert contents(tmp_path).keys() == written | {"notes.txt"}
    assert (tmp_path / "config.json").read_bytes() == model.files.graph.read_bytes()


@pytest.mark.parametrize("failing", range(8))
def test_a_failure_leaves_the_earlier_model_whole(failing, model, tmp_path, monkeypatch):
    before, replace, calls = earlier_output(tmp_path), os.replace, iter(range(100))

    def unreliable(source, destination):
        if next(calls) == failing:
            raise OSError("the disk is gone")
        replace(source, destination)

    monkeypatch.setattr(os, "replace", unreliable)
    with pytest.raises(GraphwrightError, match="the disk is gone"):
        graphwright.save(model, tmp_path / XML)
    assert contents(tmp_path) == before


def test_files_that_are_not_an_earlier_output_are_kept(model, folder):
    before = contents(folder)
    with pytest.raises(UsageError, match=r"config\.json' belongs to something else"):
        graphwright.save(model, folder / XML)
    notes = save(model, folder / "other.xml")
    assert "the folder is another model's, so no tokenizer is written" in notes
    assert contents(folder).keys() - before.keys() == {"other.xml", "other.bin"}
    assert before.items() <= contents(folder).items()


@pytest.mark.parametrize(
    "files",
    [
        {XML: "", "config.json": '{"model_type": "gpt2"}', "pytorch_model.bin": ""},
        {XML: "", "config.json": '{"model_type": "gpt2"}', "model.onnx": ""},
        {XML: "", "config.json": '{"port": 80}'},
        {XML: "", "vocab.txt": "labels"},
        {"openvino_tokenizer.xml": "converted by hand"},
    ],
)
def test_files_that_serve_something_else_are_kept(files, model, tmp_path):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    before = contents(tmp_path)
    with pytest.raises(UsageError, match="belongs to something else"):
        graphwright.save(model, tmp_path / XML)
    assert contents(tmp_path) == before


def test_a_model_that_inherits_a_tokenizer_gets_a_note(tmp_path):
    source = onnx_sample.write(tmp_path, np.ones((4, 3), np.float32))
    (out := tmp_path / "out").mkdir()
    earlier_output(out)
    assert any(
        "may not be its own" in note for note in graphwright.convert(source, out / XML).notes
    )
    assert not graphwright.convert(out / XML, out / XML).notes
    assert (out / "openvino_tokenizer.xml").read_text() == "old"


def test_the_output_may_lie_in_the_checkpoint(folder):
    before = contents(folder)
    graphwright.convert(folder, folder / XML)
    assert before.items() < contents(folder).items()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"suppress_tokens": [], "min_length": 0, "typical_p": 1.0, "top_k": 5}', None),
        ('{"no_repeat_ngram_size": 2, "num_beams": 3}', None),
        ('{"no_repeat_ngram_size": 2}', "GenAI ignores 'no_repeat_ngram_size' of"),
        ('{"suppress_tokens": [7], "forced_eos_token_id": 0}', "_tokens', 'forced_eos_token_id'"),
        ('{"stop_strings": "end", "top_h": 0.4}', "ignores 'top_h', 'stop_strings' of"),
        ('{"stop_strings": ["end"], "do_sample": true, "top_k": 0}', None),
        ('{"do_sample": true, "top_p": 0.9}', "transformers then takes 50"),
        ('{"presence_penalty": 1.5, "echo": false}', "GenAI obeys 'presence_penalty' of"),
        ('{"eos_token_id": null}', "has no end token"),
        ('{"top_k": ', "truncated or corrupt"),
    ],
)
def test_a_generation_setting_that_genai_ignores_gets_a_note(folder, text, said):
    (folder / "generation_config.json").write_text(text.replace("{", '{"eos_token_id": 2, ', 1))
    *notes, _no_tokenizer = companions_of(Folder(ModelFile(folder / "config.json")))[1]
    assert [said in note for note in notes] == [True] if said else not notes


def test_its_cache_is_not_made_state_twice(folder):
    with pytest.raises(UsageError, match="state already"):
        graphwright.load(folder, state="past_key_values.*->present.*")


def test_saving_its_state_as_onnx_names_the_way_out(model, tmp_path):
    with pytest.raises(Unsupported, match=r"no state, .* and 1 more\n.*explicit_state=True"):
        graphwright.save(model, tmp_path / "model.onnx")


def test_lack_of_memory_is_no_refusal(llama, monkeypatch):
    too_much = 1 << 60
    monkeypatch.setattr("transformers.AutoConfig.from_pretrained", lambda *_, **__: bytes(too_much))
    with pytest.raises(MemoryError):
        graphwright.load(llama)
    monkeypatch.delitem(sys.modules, "transformers")  # so that the call is in a child process
    with pytest.raises(MemoryError):
        worker.call(Lazy("builtins", "bytes"), too_much, needs_torch=False)
