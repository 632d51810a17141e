"""Compares token ids and speed with the `tokenizers` library, on published tokenizers.

Downloads each one's tokenizer.json from the hub, unless files are named as arguments.
"""

import json
import random
import subprocess
import sys
import time
from pathlib import Path

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer  # type: ignore[import-untyped, unused-ignore]

ROOT = Path(__file__).resolve().parents[1]
MODELS = [
    "FacebookAI/xlm-roberta-base",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "google-t5/t5-small",
    "answerdotai/ModernBERT-base",
    "FacebookAI/roberta-base",
    "google-bert/bert-base-uncased",
    "google-bert/bert-base-multilingual-cased",
]


def ours(file: Path, texts: list[str]) -> tuple[list[list[int]], float, float]:
    """The ids, and the milliseconds of parsing and of encoding."""
    program = ROOT / "build/release/tests/tokenize"
    output = subprocess.check_output([program, file], input=json.dumps(texts), text=True)
    *lines, times = output.splitlines()
    parsing, encoding = map(float, times.split())
    return [list(map(int, line.split())) for line in lines], parsing, encoding


def many_languages() -> list[str]:
    """Pieces of XLM-R's hundred languages, drawn at random."""
    description = json.loads(Path(hf_hub_download(MODELS[0], "tokenizer.json")).read_text())
    pieces = [piece.replace("▁", " ") for piece, _ in description["model"]["vocab"]]
    chance = random.Random(1)
    return ["".join(chance.choices(pieces, k=200)) for _ in range(200)]


def main() -> None:
    files = {name: Path(name) for name in sys.argv[1:]} or {
        name: Path(hf_hub_download(name, "tokenizer.json")) for name in MODELS
    }
    kinds = {
        "prose": [path.read_text() for path in sorted(ROOT.glob("docs/*.md"))],
        "code": [path.read_text() for path in sorted(ROOT.glob("src/guard/*"))],
        "many languages": many_languages(),
    }
    print("| Tokenizer | Text | Texts that differ | MB/s | Library's | Parse, ms | Library's |")
    print("|---|---|---|---|---|---|---|")
    for name, file in files.items():
        start = time.process_time()
        library = Tokenizer.from_file(str(file))
        their_parsing = (time.process_time() - start) * 1000
        library.no_truncation()
        library.no_padding()
        for kind, texts in kinds.items():
            start = time.process_time()
            expected = [library.encode(text) for text in texts]
            theirs = (time.process_time() - start) * 1000
            ids, parsing, encoding = ours(file, texts)
            differing = sum(a != b.ids for a, b in zip(ids, expected, strict=True))
            kilobytes = sum(len(text.encode()) for text in texts) / 1000
            print(
                f"| {name} | {kind} | {differing} of {len(texts)} | {kilobytes / encoding:.1f} "
                f"| {kilobytes / theirs:.1f} | {parsing:.0f} | {their_parsing:.0f} |"
            )


if __name__ == "__main__":
    main()
