"""Stores a tagger's matrices in 8 or 4 bits, in the form that docs/encoder.md gives."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from tagger import Tagger

WORD_GROUP = 128
SETTINGS = (
    "hidden_act",
    "hidden_size",
    "id2label",
    "intermediate_size",
    "layer_norm_eps",
    "max_position_embeddings",
    "model_type",
    "num_attention_heads",
    "num_hidden_layers",
    "type_vocab_size",
    "vocab_size",
)


def quantised(matrix: Any, largest: int, group: int) -> tuple[Any, Any]:
    """Whole numbers up to `largest`, and a scale for each group of columns."""
    groups = matrix.view(matrix.shape[0], -1, group)
    reach = groups.abs().amax(2, keepdim=True).clamp(min=1e-4) / largest
    # With few levels, clipping the odd large value leaves more of them for the rest.
    scales = torch.stack([reach * share for share in (1, 0.9, 0.8, 0.7, 0.6)]).half().float()
    levels = (groups / scales).round().clamp(-largest - (largest < 127), largest)
    best = (levels * scales - groups).square().sum(3, keepdim=True).argmin(0, keepdim=True)
    chosen = levels.gather(0, best.expand(1, *groups.shape))[0]
    return chosen.view_as(matrix).to(torch.int8), scales.gather(0, best)[0, ..., 0].half()


@torch.no_grad()
def export(tagger: Tagger, folder: Path) -> None:
    """Also gives the tagger the rounded weights, so that what is measured is what is shipped."""
    tensors = {}
    for name, weight in tagger.model.named_parameters():
        if weight.dim() != 2 or len(weight) <= 2:
            tensors[name] = weight.half()
            continue
        is_words = "word_embeddings" in name
        group = WORD_GROUP if is_words else weight.shape[1]
        levels, scales = quantised(weight, 7 if is_words else 127, group)
        weight.copy_(levels * scales.float().repeat_interleave(group, 1))
        nibbles = (levels + 8).to(torch.uint8)
        tensors[name] = nibbles[:, ::2] | nibbles[:, 1::2] << 4 if is_words else levels
        tensors[f"{name}_scale"] = scales
    folder.mkdir(parents=True, exist_ok=True)
    stored = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    save_file(stored, folder / "model.safetensors")
    tagger.tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    config = {name: getattr(tagger.model.config, name) for name in SETTINGS}
    config = {"architectures": ["BertForTokenClassification"], **config}
    (folder / "config.json").write_text(json.dumps(config, indent=2) + "\n")
