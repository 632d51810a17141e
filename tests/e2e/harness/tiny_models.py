"""Tiny models of every supported kind, made from a seed, with the logits that transformers gives.

To record those again, run this file with the packages of bench/requirements-encoder.txt.
"""

import json
import math
import random
import string
import struct
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

RECORDED = Path(__file__).with_suffix(".json")
VOCABULARY = ["[UNK]", "[PAD]", "[CLS]", "[SEP]", *string.ascii_lowercase]
LONGEST = 150
# One token a letter. The lengths straddle vectors, groups and blocks, and the last is truncated.
TEXTS = ["", "a b [PAD] c d"] + [
    " ".join(random.Random(length).choices(string.ascii_lowercase, k=length))
    for length in (30, 47, 400)
]

Shape = tuple[int, ...]
Stored = tuple[str, Shape, bytes]


def config_of(model_type: str, architecture: str, **settings: Any) -> dict[str, Any]:
    return {
        "model_type": model_type,
        "architectures": [f"{architecture}Classification"],
        "vocab_size": len(VOCABULARY),
        "hidden_size": 64,
        "num_attention_heads": 2,
        "num_hidden_layers": 2,
        "intermediate_size": 96,
        "max_position_embeddings": LONGEST,
        "pad_token_id": 1,
        **settings,
    }


@dataclass
class Kind:
    config: dict[str, Any]
    storage: str = "F32"  # Of the matrices.


ODD_SIZES = {"hidden_size": 78, "num_attention_heads": 3, "intermediate_size": 37}
MODERN = {"num_hidden_layers": 3, "local_attention": 20}
DEBERTA_V3 = {
    "relative_attention": True,
    "position_buckets": 16,
    "norm_rel_ebd": "layer_norm",
    "share_att_key": True,
    "pos_att_type": "p2c|c2p",
    "position_biased_input": False,
}
KINDS = {
    "bert": Kind(config_of("bert", "BertForSequence", id2label={"1": "b", "0": "a", "2": "c"})),
    "bert-odd-sizes": Kind(
        config_of("bert", "BertForSequence", hidden_act="gelu_new", **ODD_SIZES), "F16"
    ),
    "bert-tokens-4-bit": Kind(config_of("bert", "BertForToken"), "U8"),
    "bert-8-bit": Kind(config_of("bert", "BertForSequence", hidden_act="relu"), "I8"),
    "roberta": Kind(
        config_of("xlm-roberta", "XLMRobertaForSequence", max_position_embeddings=LONGEST + 2),
        "BF16",
    ),
    "modernbert": Kind(
        config_of(
            "modernbert",
            "ModernBertForSequence",
            global_attn_every_n_layers=2,
            global_rope_theta=500.0,
            local_rope_theta=30.0,
            **MODERN,
        )
    ),
    "modernbert-mean": Kind(
        config_of(
            "modernbert",
            "ModernBertForSequence",
            classifier_pooling="mean",
            classifier_activation="silu",
            num_attention_heads=1,
            layer_types=["sliding_attention", "full_attention", "sliding_attention"],
            rope_parameters={
                "full_attention": {"rope_type": "default", "rope_theta": 40.0},
                "sliding_attention": {"rope_type": "default", "rope_theta": 900.0},
            },
            **dict.fromkeys(["attention_bias", "mlp_bias", "norm_bias", "classifier_bias"], True),
            **MODERN,
        ),
        "BF16",
    ),
    "modernbert-tokens": Kind(config_of("modernbert", "ModernBertForToken", **MODERN, **ODD_SIZES)),
    "deberta-v3": Kind(config_of("deberta-v2", "DebertaV2ForSequence", **DEBERTA_V3)),
    "deberta-v2": Kind(
        config_of("deberta-v2", "DebertaV2ForSequence", conv_kernel_size=3, **DEBERTA_V3)
    ),
    "deberta-tokens": Kind(
        config_of(
            "deberta-v2",
            "DebertaV2ForToken",
            relative_attention=True,
            max_relative_positions=20,
            pos_att_type=["c2p", "p2c"],
            type_vocab_size=2,
            **ODD_SIZES,
        ),
        "F16",
    ),
}


def shapes_of(config: dict[str, Any]) -> dict[str, Shape]:
    family, hidden, wide = config["model_type"], config["hidden_size"], config["intermediate_size"]
    pooled = "Sequence" in config["architectures"][0]
    shapes: dict[str, Shape] = {}

    def add(name: str, *shape: int, bias: Any = True) -> None:
        shapes[f"{name}.weight"] = shape
        if bias:
            shapes[f"{name}.bias"] = shape[:1]

    head = "classifier.out_proj" if family == "xlm-roberta" else "classifier"
    add(head, len(config.get("id2label", "01")), hidden)
    layers = range(config["num_hidden_layers"])
    if family == "modernbert":
        add("model.embeddings.tok_embeddings", config["vocab_size"], hidden, bias=False)
        add("head.dense", hidden, hidden, bias=config.get("classifier_bias"))
        norms = ["model.embeddings.norm", "model.final_norm", "head.norm"]
        for layer in (f"model.layers.{number}" for number in layers):
            add(f"{layer}.attn.Wqkv", 3 * hidden, hidden, bias=config.get("attention_bias"))
            add(f"{layer}.attn.Wo", hidden, hidden, bias=config.get("attention_bias"))
            add(f"{layer}.mlp.Wi", 2 * wide, hidden, bias=config.get("mlp_bias"))
            add(f"{layer}.mlp.Wo", hidden, wide, bias=config.get("mlp_bias"))
            norms += [f"{layer}.mlp_norm", f"{layer}.attn_norm"]
        norms.remove("model.layers.0.attn_norm")
        for norm in norms:
            add(norm, hidden, bias=config.get("norm_bias"))
        return shapes

    body, pooler = {
        "bert": ("bert", "bert.pooler.dense"),
        "xlm-roberta": ("roberta", "classifier.dense"),
        "deberta-v2": ("deberta", "pooler.dense"),
    }[family]
    projections = ["query", "key", "value"]
    tables = {
        "embeddings.word": config["vocab_size"],
        "embeddings.position": config["max_position_embeddings"]
        * config.get("position_biased_input", True),
        "embeddings.token_type": config.get("type_vocab_size", 0 if body == "deberta" else 2),
    }
    if body == "deberta":
        projections += [] if config.get("share_att_key") else ["pos_key", "pos_query"]
        projections = [f"{name}_proj" for name in projections]
        span = config.get("position_buckets") or config["max_relative_positions"]
        tables["encoder.rel"] = 2 * span
        if taps := config.get("conv_kernel_size"):
            add("deberta.encoder.conv.conv", hidden, hidden, taps)
            add("deberta.encoder.conv.LayerNorm", hidden)
        if "norm_rel_ebd" in config:
            add("deberta.encoder.LayerNorm", hidden)
    for name, rows in tables.items():
        if rows:
            add(f"{body}.{name}_embeddings", rows, hidden, bias=False)
    add(f"{body}.embeddings.LayerNorm", hidden)
    if pooled:
        add(pooler, hidden, hidden)
    for layer in (f"{body}.encoder.layer.{number}" for number in layers):
        for name in [*(f"self.{name}" for name in projections), "output.dense"]:
            add(f"{layer}.attention.{name}", hidden, hidden)
        add(f"{layer}.attention.output.LayerNorm", hidden)
        add(f"{layer}.intermediate.dense", wide, hidden)
        add(f"{layer}.output.dense", hidden, wide)
        add(f"{layer}.output.LayerNorm", hidden)
    return shapes


def floats(storage: str, values: list[float]) -> bytes:
    if storage == "BF16":
        return b"".join(struct.pack("<f", value)[2:] for value in values)
    return struct.pack(f"<{len(values)}{'e' if storage == 'F16' else 'f'}", *values)


def tensors_of(kind: Kind, plain: bool = False) -> dict[str, Stored]:
    """Every value is exact in every storage, so `plain` gives the same model in F32."""
    tensors: dict[str, Stored] = {}
    for name, shape in shapes_of(kind.config).items():
        draw = random.Random(name).random
        steps = [int(draw() * 15) - 7 for _ in range(math.prod(shape))]
        if len(shape) == 1:
            values = [name.endswith("weight") + step / 32 for step in steps]
            tensors[name] = ("F32", shape, floats("F32", values))
            continue
        scales = [(2 + int(draw() * 5)) / 128 for _ in range(0, len(steps), 16)]
        if plain or kind.storage not in ("I8", "U8"):
            storage = "F32" if plain else kind.storage
            values = [step * scales[i // 16] for i, step in enumerate(steps)]
            tensors[name] = (storage, shape, floats(storage, values))
            continue
        rows, columns = shape
        tensors[f"{name}_scale"] = ("F16", (rows, columns // 16), floats("F16", scales))
        if kind.storage == "I8":
            tensors[name] = ("I8", shape, struct.pack(f"{len(steps)}b", *steps))
        else:
            pairs = zip(steps[::2], steps[1::2], strict=True)
            nibbles = bytes(low + 8 + (high + 8) * 16 for low, high in pairs)
            tensors[name] = ("U8", (rows, columns // 2), nibbles)
    return tensors


def join_safetensors(header: dict[str, Any], data: bytes) -> bytes:
    text = json.dumps(header).encode()
    text += b" " * (1 - len(text) % 2)  # Nothing is aligned.
    return struct.pack("<Q", len(text)) + text + data


def safetensors(tensors: dict[str, Stored]) -> bytes:
    header: dict[str, Any] = {"__metadata__": {"format": "pt"}}
    data = b""
    for name, (storage, shape, content) in tensors.items():
        offsets = [len(data), len(data) + len(content)]
        header[name] = {"dtype": storage, "shape": shape, "data_offsets": offsets}
        data += content
    return join_safetensors(header, data)


def tokenizer() -> dict[str, Any]:
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    return {
        "added_tokens": [
            {"id": number, "content": token, "special": True, **flags}
            for number, token in enumerate(VOCABULARY[:4])
        ],
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]},
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {token: number for number, token in enumerate(VOCABULARY)},
        },
    }


def write(folder: Path, kind: Kind, plain: bool = False) -> Path:
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps(kind.config, indent=2))
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer()))
    (folder / "model.safetensors").write_bytes(safetensors(tensors_of(kind, plain)))
    return folder


def record() -> None:
    import torch
    import transformers
    from tokenizers import Tokenizer

    encoder = Tokenizer.from_str(json.dumps(tokenizer()))
    encoder.enable_truncation(LONGEST)
    lines = []
    for name, kind in KINDS.items():
        with tempfile.TemporaryDirectory() as scratch, torch.inference_mode():
            model, report = getattr(transformers, kind.config["architectures"][0]).from_pretrained(
                write(Path(scratch) / name, kind, plain=True), output_loading_info=True
            )
            assert not any(report.values()), report
            logits = [model(torch.tensor([encoder.encode(text).ids])).logits[0] for text in TEXTS]
        rounded = [row.double().round(decimals=4).tolist() for row in logits]
        lines.append(f'"{name}":{json.dumps(rounded, separators=(",", ":"))}')
    RECORDED.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    record()
