"""From a checkpoint to text, in OpenVINO GenAI."""

import json

import pytest
import transformers as hf
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

import graphwright
from tests.support.checkpoints import expected_tokens, write_checkpoint
from tests.support.genai import BACK_ENDS, generated, python_with_genai

TEXTS = ["the quick brown fox jumps over the lazy dog", "a lazy fox"]


def write_tokenizer(folder):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(vocab_size=48, special_tokens=["<pad>", "<s>", "</s>"])
    tokenizer.train_from_iterator(TEXTS, trainer)
    fast = hf.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, pad_token="<pad>", eos_token="</s>"
    )
    fast.save_pretrained(folder)
    return fast


def test_a_tokenizer_that_differs_only_beside_an_added_token_gets_a_note(tmp_path):
    pieces = ["<unk>", *(f"<0x{byte:02X}>" for byte in range(256)), *"▁aehist", "he"]
    vocabulary = {piece: index for index, piece in enumerate(pieces)}
    tokenizer = Tokenizer(models.BPE(vocabulary, [("h", "e")], byte_fallback=True))
    marks = [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
    tokenizer.normalizer, tokenizer.decoder = normalizers.Sequence(marks), decoders.Fuse()
    tokenizer.add_tokens(["<think>"])
    hf.PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(tmp_path)
    program = """import sys, pathlib; sys.modules["torch"] = None
from graphwright.formats.checkpoint.tokenizer import converted_tokenizer
print(converted_tokenizer(pathlib.Path(sys.argv[1]))[1])"""
    assert "splits '<think>the" in python_with_genai("-c", program, tmp_path)


def test_the_detokenizer_gives_transformers_text_or_a_note(tmp_path):
    """openvino-tokenizers leaves out the steps of a decoder that it does not know."""
    steps = [decoders.Metaspace(), decoders.ByteFallback(), decoders.Fuse()]
    for name, scheme, decoder in [
        ("alone", "never", decoders.Metaspace(prepend_scheme="never")),
        ("among", "first", decoders.Sequence(steps)),
        ("unknown", "never", decoders.CTC(word_delimiter_token="▁")),
    ]:
        pieces = ["<unk>", *(f"<0x{byte:02X}>" for byte in range(256)), *"▁afox", "▁f"]
        vocabulary = {piece: index for index, piece in enumerate(pieces)}
        tokenizer = Tokenizer(models.BPE(vocabulary, [("▁", "f")], byte_fallback=True))
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme=scheme, split=False)
        tokenizer.decoder = decoder
        tokenizer.add_special_tokens(["<unk>"])
        hf.PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(tmp_path / name)
    program = """import sys, pathlib; sys.modules["torch"] = None
from graphwright.formats.checkpoint.tokenizer import converted_tokenizer
for folder in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    files, notes = converted_tokenizer(folder)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    import openvino_genai
    tokenizer = openvino_genai.Tokenizer(folder)
    text = tokenizer.decode(tokenizer.encode("a fox").input_ids)
    print(text == ["a fox"], "detokenizer gives" in str(notes))"""
    said = python_with_genai("-c", program, tmp_path)
    assert said.splitlines() == ["True False", "True False", "False True"]


def test_the_detokenizer_keeps_tags_and_the_space_before_a_backslash(tmp_path):
    pieces = ["<unk>", *(f"<0x{byte:02X}>" for byte in range(256)), "▁"]
    vocabulary = {piece: index for index, piece in enumerate(pieces)}
    tokenizer = Tokenizer(models.BPE(vocabulary, [], byte_fallback=True))
    tokenizer.normalizer = normalizers.Replace(" ", "▁")
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    tokenizer.decoder = decoders.Sequence(steps)
    tokenizer.add_tokens(["<body>", "</div>", "<b>"])
    tokenizer.add_special_tokens(["<unk>"])
    hf.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        clean_up_tokenization_spaces=True,
        clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output=True,
    ).save_pretrained(tmp_path)
    loaded = hf.AutoTokenizer.from_pretrained(tmp_path)
    ids = loaded.encode(r"<body>é<b> a \times b , it 's 'x'</div>")
    assert loaded.decode(ids) == r"<body>é<b> a \times b, it's 'x'</div>"
    program = f"""import sys, pathlib; sys.modules["torch"] = None
from graphwright.formats.checkpoint.tokenizer import converted_tokenizer
files, notes = converted_tokenizer(folder := pathlib.Path(sys.argv[1]))
for name, content in files.items():
    (folder / name).write_bytes(content)
import openvino_genai
print(notes, ascii(openvino_genai.Tokenizer(folder).decode({ids})))"""
    assert python_with_genai("-c", program, tmp_path) == f"[] {loaded.decode(ids)!a}\n"


def test_the_chat_template_gets_the_special_tokens_that_transformers_gives_it(tmp_path):
    """config.json has a first token that the tokenizer lacks, and the map an earlier last one."""
    write_tokenizer(tmp_path)
    settings = json.loads((tmp_path / "tokenizer_config.json").read_text()) | {
        "added_tokens_decoder": {"2": {"content": "</s>", "special": True}},
        "chat_template": "{{ bos_token }}{{ messages[0].content }}{{ eos_token }}"
        "{% if tools %}{{ sep_token }}{% endif %}",
        "sep_token": "<pad>",
        "auto_map": {"AutoTokenizer": [None, "own.Tokenizer"]},
    }
    for name, content in {
        "tokenizer_config.json": settings,
        "special_tokens_map.json": {"eos_token": {"content": "<pad>"}},
        "config.json": {"model_type": "llama", "bos_token_id": 1},
    }.items():
        (tmp_path / name).write_text(json.dumps(content))
    chat = [{"role": "user", "content": "a fox"}]
    tokenizer = hf.AutoTokenizer.from_pretrained(tmp_path, trust_remote_code=False)
    assert tokenizer.apply_chat_template(chat, tokenize=False) == "a fox</s>"
    program = f"""import sys, pathlib; sys.modules["torch"] = None
from graphwright.formats.checkpoint.tokenizer import converted_tokenizer
files, notes = converted_tokenizer(folder := pathlib.Path(sys.argv[1]))
for name, content in files.items():
    (folder / name).write_bytes(content)
import openvino_genai
print(notes, openvino_genai.Tokenizer(folder).apply_chat_template({chat}, False))"""
    said = python_with_genai("-c", program, tmp_path)
    assert said.endswith("] a fox</s>\n")
    assert "and not the checkpoint's own" in said
    assert "leaves 'sep_token' out" in said


def test_the_written_folder_runs_as_it_is(tmp_path):
    tokenizer = write_tokenizer(source := tmp_path / "checkpoint")
    write_checkpoint(source, "mixtral", num_local_experts=4, sliding_window=8, vocab_size=48)
    out = tmp_path / "out"
    said = python_with_genai(
        "-m", "graphwright", "convert", source, "-o", out / "openvino_model.xml"
    )
    assert "openvino_model.bin and 8 more files" in said
    prompts = [tokenizer.encode(text) for text in TEXTS]
    texts = tokenizer.batch_decode(expected_tokens(source, prompts, 8), skip_special_tokens=True)
    assert generated(out, TEXTS, 8) == dict.fromkeys(BACK_ENDS, texts)
    beams = generated(out, prompts[:1], 8, beams=3)
    assert [beams[name][:1] for name in BACK_ENDS] == [
        expected_tokens(source, prompts[:1], 8, 3)
    ] * 2


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        ("gpt_oss", {"num_local_experts": 4, "head_dim": 16, "sliding_window": 8}),  # it has sinks
        ("bloom", {"tie_word_embeddings": False}),  # ALiBi, with the batch and the heads merged
    ],
)
def test_rarer_attention_is_paged(kind, changes, tmp_path):
    source = write_checkpoint(tmp_path / kind, kind, num_hidden_layers=2, **changes)
    graphwright.convert(source, (out := tmp_path / "out") / "openvino_model.xml")
    prompts = [list(range(5, 45)), [8, 21, 4]]
    expected = expected_tokens(source, prompts, 8)
    assert generated(out, prompts, 8) == dict.fromkeys(BACK_ENDS, expected)
