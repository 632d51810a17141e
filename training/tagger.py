"""A model that gives each token the log-odds of being part of an injection."""

from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer
from transformers import AutoModelForTokenClassification

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
LENGTH = 256
SMOOTHING = 8  # As in src/injection/classifier.cpp.


class Tagger:
    def __init__(self, folder: Path) -> None:
        self.model = AutoModelForTokenClassification.from_pretrained(
            folder, id2label={0: "benign", 1: "injection"}, attn_implementation="sdpa"
        ).to(DEVICE, torch.float32)
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        if hasattr(self.model, "bert"):
            for layer in self.model.bert.encoder.layer:
                layer.attention.self.dropout.p = 0  # It rules out the fastest attention kernel.
        for module in self.model.modules():
            if DEVICE == "cuda" and type(module).__name__.endswith("Layer"):
                module.compile(dynamic=False)

    def save(self, folder: Path) -> None:
        self.model.save_pretrained(folder)
        self.tokenizer.save(str(folder / "tokenizer.json"), pretty=False)

    def __call__(self, ids: Any, counts: Any) -> tuple[Any, list[Any]]:
        """The scores and each layer's states, without the opening and closing tokens."""
        is_token = torch.arange(ids.shape[1], device=DEVICE) < counts[:, None] + 2
        with torch.autocast(DEVICE, torch.bfloat16):
            output = self.model(ids, attention_mask=is_token, output_hidden_states=True)
        logits = output.logits[:, 1:-1].float()
        return logits[..., 1] - logits[..., 0], [state[:, 1:-1] for state in output.hidden_states]


def is_within(scores: Any, counts: Any) -> Any:
    return torch.arange(scores.shape[1], device=scores.device) < counts[:, None]


def window_scores(scores: Any, counts: Any) -> Any:
    """The highest mean of a stretch of tokens, for each window."""
    sums = (scores * is_within(scores, counts)).unfold(1, SMOOTHING, 1).sum(2)
    means = sums / counts.clamp(1, SMOOTHING)[:, None]
    starts = (counts - SMOOTHING).clamp(min=0) + 1
    return means.masked_fill(~is_within(means, starts), -1e4).amax(1)
