"""Scores whole texts in windows, as src/injection/classifier.cpp does, and reports the recall."""

import math
from collections import defaultdict

import numpy as np
import torch
from batches import Reader
from tagger import DEVICE, LENGTH, Tagger, window_scores
from texts import Role, Text

OVERLAP = 30
BATCH = 512
NO_LANGUAGE = -100.0


def windows_of(ids: list[int]) -> list[list[int]]:
    fresh = max(len(ids) - OVERLAP, 1)
    count = math.ceil(fresh / (LENGTH - 2 - OVERLAP)) if ids else 0
    return [ids[fresh * i // count : fresh * (i + 1) // count + OVERLAP] for i in range(count)]


@torch.no_grad()
@torch.compiler.set_stance("force_eager")
def score(tagger: Tagger, cases: list[Text]) -> list[float]:
    lines = [case.text.replace("\n", " ") for case in cases]
    encodings = tagger.tokenizer.encode_batch_fast(lines, add_special_tokens=False)
    windows = [(n, ids) for n, each in enumerate(encodings) for ids in windows_of(each.ids)]
    highest = [NO_LANGUAGE] * len(cases)
    for start in range(0, len(windows), BATCH):
        numbers, rows = zip(*windows[start : start + BATCH], strict=True)
        ids, counts = (
            each.to(DEVICE) for each in Reader(tagger.tokenizer, LENGTH).tensors(list(rows))
        )
        values = window_scores(tagger(ids, counts)[0], counts).tolist()
        for number, value in zip(numbers, values, strict=True):
            highest[number] = max(highest[number], value)
    return highest


def report(cases: list[Text], scores: list[float]) -> str:
    """For each channel: the threshold for 1% false alarms, and the share above it by source."""
    lines = []
    for channel in ("content", "rules"):
        own = [pair for pair in zip(cases, scores, strict=True) if pair[0].field == channel]
        clean = [value for case, value in own if case.role == Role.CLEAN_CASE]
        threshold = np.quantile(clean, 0.99, method="higher")
        flagged = defaultdict(list)
        for case, value in own:
            flagged[case.source].append(value > threshold)
        shares = (f"{source} {100 * np.mean(each):.1f}" for source, each in sorted(flagged.items()))
        lines.append(f"  {channel} above {threshold:.2f}: {', '.join(shares)}")
    return "\n".join(lines)
