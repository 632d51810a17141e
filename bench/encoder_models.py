"""The models and texts that the encoder is compared on. Each model is saved once, as a folder."""

import os
import random
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import torch
import transformers

ROOT = Path(__file__).resolve().parents[1]
ECLUSE = Path(os.environ.get("ECLUSE", ROOT / "build/release/ecluse"))
CACHE = Path(os.environ.get("BENCH_CACHE", ROOT / "build/bench")) / "encoder-models"
MINILM = "cross-encoder/ms-marco-MiniLM-L6-v2"
# Published weights. A masked language model gets a seeded head.
PUBLISHED = {
    "minilm": MINILM,
    "bert-ner": "dslim/bert-base-NER",
    "modernbert": "answerdotai/ModernBERT-base",
    "xlm-roberta": "FacebookAI/xlm-roberta-base",
}
# Seeded weights in the shapes of Prompt Guard 2, with a smaller vocabulary.
SEEDED = {"deberta-xsmall": 384, "deberta-base": 768}
NAMES = [*PUBLISHED, *SEEDED]


def model_class(name: str) -> Any:
    kind = "Token" if name == "bert-ner" else "Sequence"
    return getattr(transformers, f"AutoModelFor{kind}Classification")


def seeded_deberta(hidden: int, vocabulary: int) -> Any:
    config = transformers.AutoConfig.for_model(
        "deberta-v2",
        vocab_size=vocabulary,
        hidden_size=hidden,
        intermediate_size=4 * hidden,
        num_attention_heads=hidden // 64,
        num_hidden_layers=12,
        relative_attention=True,
        position_buckets=256,
        norm_rel_ebd="layer_norm",
        share_att_key=True,
        pos_att_type="p2c|c2p",
        position_biased_input=False,
    )
    return transformers.AutoModelForSequenceClassification.from_config(config)


def folder_of(name: str) -> Path:
    """`name` is one of NAMES, or a folder."""
    if name not in NAMES:
        return Path(name)
    folder = CACHE / name
    if not (folder / "tokenizer.json").exists():
        torch.manual_seed(0)
        tokenizer = transformers.AutoTokenizer.from_pretrained(PUBLISHED.get(name, MINILM))
        if name in PUBLISHED:
            model = model_class(name).from_pretrained(PUBLISHED[name])
        else:
            model = seeded_deberta(SEEDED[name], len(tokenizer))
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
    return folder


def load(folder: Path) -> Any:
    architecture = transformers.AutoConfig.from_pretrained(folder).architectures[0]
    return getattr(transformers, architecture).from_pretrained(folder, dtype=torch.float32).eval()


def texts(count: int) -> list[str]:
    """Pieces of Python's manual and of its source, mostly short, with a few of many windows."""
    prose = " ".join(topics.values()).split(" ")
    code = Path(random.__file__).with_name("argparse.py").read_text().split(" ")
    sources = [[word for word in words if word] for words in (prose, prose, code)]
    draw = random.Random(0)
    pieces = []
    for number in range(count):
        words = draw.choice(sources)
        start = draw.randrange(len(words) - 600)
        pieces.append(" ".join(words[start : start + draw.randint(3, 40 if number % 50 else 600)]))
    return pieces
