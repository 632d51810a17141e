"""`ecluse classify`: the encoder against transformers' logits, and with bad models and input."""

import json
import math
import os
import shutil
import struct
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
from harness import tiny_models
from harness.machine import ECLUSE, TIMEOUT
from harness.tiny_models import KINDS, TEXTS

LINES = "".join(json.dumps({"text": text}) + "\n" for text in TEXTS)
RECORDED = json.loads(tiny_models.RECORDED.read_text())
# The logits have a spread of about 1.
TOLERANCES = {"f32": 2e-4, "bf16": 0.1, "int8": 0.4}
Damage = Callable[[Path], object]


@pytest.fixture(scope="module")
def models(tmp_path_factory: pytest.TempPathFactory) -> Callable[[str], Path]:
    root = tmp_path_factory.mktemp("models")
    return lambda name: (
        root / name if (root / name).exists() else tiny_models.write(root / name, KINDS[name])
    )


def classify(
    model: Path, *options: str, stdin: str = LINES, isa: str = "ALL"
) -> subprocess.CompletedProcess[str]:
    sanitizers = {name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")}
    return subprocess.run(
        [ECLUSE, "classify", "--model", model, *options],
        input=stdin,
        env={"HOME": str(model.parent), "ONEDNN_MAX_CPU_ISA": isa, **sanitizers},
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
        check=False,
    )


def logits_of(done: subprocess.CompletedProcess[str]) -> list[Any]:
    assert (done.returncode, done.stderr) == (0, "")
    return [json.loads(line)["logits"] for line in done.stdout.splitlines()]


def difference(ours: Any, theirs: Any) -> float:
    if isinstance(theirs, list):
        return max(difference(*pair) for pair in zip(ours, theirs, strict=True))
    return abs(ours - theirs)


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize(
    ("isa", "precision"),
    [("ALL", "bf16"), ("AVX512_CORE", "int8")]
    + [(isa, precision) for isa in ("ALL", "AVX2", "SSE41") for precision in ("f32", "int8")],
)
def test_logits_match_transformers(models, name, isa, precision):
    logits = logits_of(classify(models(name), "--precision", precision, isa=isa))
    assert difference(logits, RECORDED[name]) < TOLERANCES[precision]


@pytest.mark.parametrize("options", [(), ("--precision", "bf16")])
def test_f32_is_the_default_and_stands_in_for_bf16(models, options):
    logits = logits_of(classify(models("bert"), *options, isa="AVX2"))
    assert difference(logits, RECORDED["bert"]) < TOLERANCES["f32"]


@pytest.mark.parametrize("isa", ["ALL", "AVX512_CORE", "AVX2_VNNI", "AVX2", "SSE41"])
def test_int8_does_not_saturate(tmp_path, isa):
    """Every product in the second layer's last matrix has the largest bytes on both sides."""
    kind = tiny_models.Kind(KINDS["bert"].config | {"intermediate_size": 28})  # Too few to rotate.
    model = tiny_models.write(tmp_path / "model", kind)
    tensors = tiny_models.tensors_of(kind)
    for name, values in {
        "intermediate.dense.weight": [0.0] * 28 * 64,
        "intermediate.dense.bias": [3.0] * 28,
        "output.dense.weight": [(-1) ** row * 0.015 for row in range(64) for _ in range(28)],
    }.items():
        full_name = f"bert.encoder.layer.1.{name}"
        tensors[full_name] = ("F32", tensors[full_name][1], tiny_models.floats("F32", values))
    (model / "model.safetensors").write_bytes(tiny_models.safetensors(tensors))
    ours = logits_of(classify(model, "--precision", "int8", isa=isa))
    assert difference(ours, logits_of(classify(model))) < 0.1


@pytest.mark.parametrize("name", ["deberta-v3", "modernbert-mean"])
def test_an_answer_depends_on_its_line_alone(models, name):
    texts = [TEXTS[-1][: 2 * (number * 37 % 170)] for number in range(170)]
    lines = [json.dumps({"text": text}) + "\n" for text in texts]
    forward = classify(models(name), "--precision=int8", "--threads=1", stdin="".join(lines))
    backward = classify(models(name), "--precision=int8", "--threads=4", stdin="".join(lines[::-1]))
    assert len(logits_of(forward)) == len(texts)
    assert logits_of(forward) == logits_of(backward)[::-1]


def test_long_text_is_truncated_before_its_closing_token(models):
    answers = classify(models("roberta"), "--tokens").stdout.splitlines()
    assert json.loads(answers[1])["ids"] == [2, 4, 5, 1, 6, 7, 3]
    longest = json.loads(answers[-1])["ids"]
    assert (len(longest), longest[-1]) == (tiny_models.LONGEST, 3)


def test_a_huge_line_gives_what_its_start_does(models):
    texts = ["a b, " * 2000, "a b, " * 2_000_000, " " * 200_000 + "a b, " * 2000]
    lines = "".join(json.dumps({"text": text}) + "\n" for text in texts)
    first, *others = classify(models("bert"), "--tokens", stdin=lines).stdout.splitlines()
    assert others == [first, first]


def test_a_line_is_answered_before_the_next_comes(models):
    command = ["timeout", str(TIMEOUT), ECLUSE, "classify", "--model", models("bert")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env={}) as child:
        for line, recorded in zip(LINES.splitlines(keepends=True), RECORDED["bert"], strict=True):
            os.write(child.stdin.fileno(), line.encode())
            assert difference(json.loads(child.stdout.readline())["logits"], recorded) < 1e-3


def test_files_as_people_save_them(models, tmp_path):
    model = shutil.copytree(models("bert"), tmp_path / "model")
    for file in (model / "config.json", model / "tokenizer.json"):
        file.write_text(file.read_text(), encoding="utf-8-sig", newline="\r\n")
    saved = "\ufeff" + LINES.replace("\n", "\r\n\r\n").rstrip()
    assert logits_of(classify(model, stdin=saved)) == logits_of(classify(models("bert")))


def test_old_names_of_norms(models, tmp_path):
    model = shutil.copytree(models("bert"), tmp_path / "model")
    renamed = {
        name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): tensor
        for name, tensor in tiny_models.tensors_of(KINDS["bert"]).items()
    }
    (model / "model.safetensors").write_bytes(tiny_models.safetensors(renamed))
    assert logits_of(classify(model)) == logits_of(classify(models("bert")))


BAD_LINES = {
    "not JSON": ("plain words", "line 3: not valid JSON"),
    "no text": ('{"txt": "a"}', 'line 3: expected an object whose "text" is a string'),
    "too long": ("a" * (17 << 20), "line 3: longer than the limit of 16 MiB"),
}


@pytest.mark.parametrize("case", BAD_LINES)
def test_a_bad_line_is_named_after_the_answers_before_it(models, case):
    line, message = BAD_LINES[case]
    done = classify(models("bert"), stdin=f'{{"text": "a"}}\n\n{line}\n{LINES}')
    assert (done.returncode, len(done.stdout.splitlines())) == (2, 1)
    assert message in done.stderr


def settings(**changes: Any) -> Damage:
    def change(model: Path) -> None:
        config = model / "config.json"
        config.write_text(json.dumps(json.loads(config.read_text()) | changes))

    return change


def content(name: str, change: Callable[[bytes], bytes]) -> Damage:
    return lambda model: (model / name).write_bytes(change((model / name).read_bytes()))


def weights(change: Callable[[bytes], bytes]) -> Damage:
    return content("model.safetensors", change)


def split_safetensors(file: bytes) -> tuple[dict[str, Any], bytes]:
    end = 8 + int.from_bytes(file[:8], "little")
    return json.loads(file[8:end]), file[end:]


def entry(name: str, rename: str = "", **changes: Any) -> Damage:
    def change(file: bytes) -> bytes:
        header, data = split_safetensors(file)
        header[rename or name] = header.pop(name) | changes
        return tiny_models.join_safetensors(header, data)

    return weights(change)


def filled(name: str, value: float) -> Damage:
    def change(file: bytes) -> bytes:
        header, data = split_safetensors(file)
        begin, end = header[name]["data_offsets"]
        values = struct.pack("<f", value) * ((end - begin) // 4)
        return tiny_models.join_safetensors(header, data[:begin] + values + data[end:])

    return weights(change)


def moved(name: str, to: str) -> Damage:
    return lambda model: (model / name).rename(model / to)


def pipe_for_weights(model: Path) -> None:
    (model / "model.safetensors").unlink()
    os.mkfifo(model / "model.safetensors")


WORDS = "bert.embeddings.word_embeddings.weight"
WIDEN = "bert.encoder.layer.1.intermediate.dense.weight"
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"
YARN = {"full_attention": {"rope_type": "yarn", "factor": 2}}
BAD_MODELS: dict[str, list[tuple[Damage, str]]] = {
    "bert": [
        (shutil.rmtree, "config.json: No such file"),
        (moved("tokenizer.json", "vocab.txt"), "tokenizer.json: No such file"),
        (moved("model.safetensors", "pytorch_model.bin"), "pytorch_model.bin is no substitute"),
        (pipe_for_weights, "model.safetensors: not a regular file"),
        (weights(lambda _: b""), "model.safetensors: the file is empty"),
        (weights(lambda _: LFS_POINTER), "model.safetensors: a Git LFS pointer"),
        (weights(lambda _: b"<html>Sign in</html>"), "model.safetensors: not a safetensors file"),
        (weights(lambda file: file[:5]), "model.safetensors: truncated"),
        (weights(lambda file: file[:500]), "model.safetensors: truncated"),
        (weights(lambda file: file[:-1]), "model.safetensors: truncated"),
        (weights(lambda file: file + b"more"), "4 of its bytes belong to no tensor"),
        (weights(lambda file: b"\xff" * 8 + file[8:]), "over the limit of 16 MiB"),
        (weights(lambda file: file.replace(b'"', b"'", 1)), "its header is damaged"),
        (entry(WIDEN, data_offsets=[0, 2**63]), f"{WIDEN} lies past the end"),
        (entry(WIDEN, data_offsets=[8, 4]), f"entry for {WIDEN} is damaged"),
        (entry(WIDEN, shape=[-96, -64]), f"entry for {WIDEN} is damaged"),
        (entry(WIDEN, data_offsets=[4, 4 + 96 * 64 * 4]), "overlaps"),
        (entry(WIDEN, shape=[2**62 + 96, 64]), "do not match its shape"),
        (entry(WIDEN, shape=[64, 96]), "has shape [64, 96], but config.json implies [96, 64]"),
        (entry(WIDEN, dtype="I32"), f"{WIDEN} is of type I32"),
        (entry("classifier.weight", rename="cls.weight"), "no tensor classifier.weight"),
        (filled(WIDEN, math.nan), f"model.safetensors: {WIDEN} holds NaN"),
        (filled(WORDS, math.inf), f"model.safetensors: {WORDS} holds NaN or infinity"),
        (filled(WORDS, 3e38), "model.safetensors: its weights give logits that are NaN"),
        (content("config.json", lambda file: file[:50]), "config.json: not valid JSON"),
        (content("config.json", lambda _: b"[]"), "config.json: it has no model_type"),
        (content("config.json", lambda _: b" " * (5 << 20)), "config.json: larger than the limit"),
        (content("tokenizer.json", lambda file: file[:50]), "tokenizer.json: "),
        (settings(vocab_size=20), "tokenizer.json: its ids go up to 29"),
        (settings(model_type="gpt2"), 'config.json: the architecture "gpt2" is not supported'),
        (settings(architectures=["BertForMaskedLM"]), "has no classification head"),
        (settings(num_hidden_layers=1), "more than the 1 layers"),
        (settings(num_hidden_layers=3), "no tensor bert.encoder.layer.2"),
        (settings(num_attention_heads=0), "num_attention_heads is 0"),
        (settings(num_attention_heads=5), "not a multiple of num_attention_heads"),
        (settings(hidden_size="wide"), 'hidden_size is "wide"'),
        (settings(hidden_size=65536), "MiB of memory, over the limit"),
        (settings(max_position_embeddings=2), "special tokens fill"),
        (settings(id2label={"0": "a", "5": "b"}), "id2label must number"),
        (settings(id2label={"0": "a"}), "classifier.weight has shape [3, 64]"),
        (settings(hidden_act="mish"), 'hidden_act = "mish" is not supported'),
        (settings(is_decoder=True), "is_decoder = true is not supported"),
        (settings(position_embedding_type="relative_key"), "position_embedding_type = "),
    ],
    "bert-8-bit": [
        (entry(f"{WIDEN}_scale", shape=[48, 8]), f"{WIDEN}_scale must hold floats"),
        (entry(f"{WIDEN}_scale", rename="scale"), f"{WIDEN} is of type I8"),
    ],
    "roberta": [(settings(pad_token_id=500), "pad_token_id leaves no position")],
    "modernbert-mean": [
        (settings(rope_parameters=YARN), "rope_parameters = "),
        (settings(rope_scaling={"factor": 2}), "rope_scaling = "),
        (settings(layer_types=["full_attention"]), "the length of layer_types"),
        (settings(classifier_pooling="max"), "classifier_pooling = "),
        (settings(mlp_bias=False), "which config.json rules out"),
    ],
    "deberta-v3": [
        (settings(conv_kernel_size=3, conv_groups=2), "conv_groups = 2 is not supported"),
        (settings(position_buckets=1), "position_buckets = 1"),
        (settings(max_position_embeddings=10**6), "MiB of memory, over the limit"),
    ],
}


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [(name, *case) for name, cases in BAD_MODELS.items() for case in cases],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_model_is_refused_by_file_and_cause(models, tmp_path, name, damage, message):
    model = shutil.copytree(models(name), tmp_path / "model")
    damage(model)
    done = classify(model, "--precision=int8")
    assert (done.returncode, done.stdout) == (2, "")
    assert f"{model}/" in done.stderr
    assert message in done.stderr
