"""Compare the logits of `ecluse classify` with those of transformers, and print a Markdown table.

"Same verdict" takes the largest logit, or the sign of a single one. A seeded head gives most texts
the same verdict, so "split at the median" moves the threshold to where the texts lie closest.
"""

import argparse
import hashlib
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import torch
from encoder_models import CACHE, ECLUSE, NAMES, folder_of, load, texts
from tokenizers import Tokenizer  # type: ignore[import-untyped, unused-ignore]

F32_TOLERANCE = 1e-3


def reference(folder: Path, pieces: list[str]) -> Any:
    """A row of logits for each text, or for each token. They are slow to make, so they are kept."""
    source = (folder.resolve(), (folder / "model.safetensors").stat().st_mtime_ns, pieces)
    kept = CACHE / f"{hashlib.sha256(repr(source).encode()).hexdigest()}.pt"
    if not kept.exists():
        model = load(folder)
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        unused = model.config.pad_token_id + 1 if "roberta" in model.config.model_type else 0
        tokenizer.no_padding()
        tokenizer.enable_truncation(model.config.max_position_embeddings - unused)
        with torch.inference_mode():
            logits = [model(torch.tensor([tokenizer.encode(text).ids])).logits for text in pieces]
        CACHE.mkdir(parents=True, exist_ok=True)
        torch.save(torch.cat([rows.flatten(end_dim=-2) for rows in logits]), kept)
    return torch.load(kept)


def ours(folder: Path, precision: str, pieces: list[str]) -> Any:
    printed = subprocess.check_output(
        [ECLUSE, "classify", "--model", folder, "--precision", precision],
        input="".join(json.dumps({"text": text}) + "\n" for text in pieces),
        text=True,
    )
    logits = [torch.tensor(json.loads(line)["logits"]) for line in printed.splitlines()]
    return torch.cat([torch.atleast_2d(rows) for rows in logits])


def agreement(a: Any, b: Any) -> str:
    return f"{(a == b).double().mean():.2%}"


def compare(got: Any, wanted: Any) -> list[str]:
    if wanted.shape[1] == 1:
        got, wanted = (torch.cat([0 * logits, logits], dim=1) for logits in (got, wanted))
    score, wanted_score = (logits[:, 1] - logits[:, 0] for logits in (got, wanted))
    median = wanted_score.quantile(0.5)
    return [
        f"{len(wanted):,}",
        f"{(got - wanted).abs().max():.1e}",
        f"{(score - wanted_score).square().mean().sqrt() / wanted_score.std():.2%}",
        agreement(got.argmax(dim=1), wanted.argmax(dim=1)),
        agreement(score > median, wanted_score > median),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=NAMES, help="names, or folders")
    parser.add_argument("--texts", type=int, default=400)
    parser.add_argument("--precisions", nargs="+", default=["f32", "bf16", "int8"])
    arguments = parser.parse_args()
    pieces = texts(arguments.texts)
    print("| Model | Precision | Verdicts | Largest difference | Error over spread ", end="")
    print("| Same verdict | Split at the median |\n|---|---|--:|--:|--:|--:|--:|")
    failed = False
    for name in arguments.models:
        folder = folder_of(name)
        wanted = reference(folder, pieces)
        for precision in arguments.precisions:
            got = ours(folder, precision, pieces)
            print("|", " | ".join([name, precision, *compare(got, wanted)]), "|", flush=True)
            failed |= precision == "f32" and bool((got - wanted).abs().max() > F32_TOLERANCE)
    sys.exit(f"f32 differs by more than {F32_TOLERANCE}" if failed else None)


if __name__ == "__main__":
    main()
