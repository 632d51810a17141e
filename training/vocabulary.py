"""Cuts a WordPiece vocabulary down to what fits in the program."""

import json
import random
from collections import Counter, defaultdict

import torch
from tagger import LENGTH, Tagger
from texts import Role, Text
from tokenizers import Tokenizer

SIZE = 19_000
SAMPLED = 12_000


def most_useful(tagger: Tagger, texts: list[Text]) -> list[int]:
    """By their share of our texts, then by their rank. Letters stay, so that words can be spelt."""
    shares: dict[int, float] = defaultdict(float)
    usable = [each for each in texts if each.role not in (Role.CLEAN_CASE, Role.INJECTED_CASE)]
    for source in ("written", "public", "debian"):
        pool = [each.text[:3000] for each in usable if each.source == source]
        sample = random.Random(1).sample(pool, min(len(pool), SAMPLED))
        encodings = tagger.tokenizer.encode_batch_fast(sample)
        counts = Counter(id_ for encoding in encodings for id_ in encoding.ids)
        total = counts.total()
        for id_, count in counts.items():
            shares[id_] += count / total

    def worth(piece: str, id_: int) -> float:
        if piece.startswith("[unused"):
            return 0
        is_letter = len(piece.removeprefix("##")) == 1 and (shares[id_] > 0 or piece.isascii())
        return 9 if is_letter or piece[0] == "[" else shares[id_] + 0.05 / (id_ + 1)

    ranked = sorted(tagger.tokenizer.get_vocab().items(), key=lambda each: -worth(*each))
    return sorted(id_ for _, id_ in ranked[:SIZE])


def cut(tagger: Tagger, texts: list[Text]) -> None:
    kept = most_useful(tagger, texts)
    renumbered = {old: new for new, old in enumerate(kept)}
    form = json.loads(tagger.tokenizer.to_str())
    pieces = form["model"]["vocab"].items()
    form["model"]["vocab"] = {piece: renumbered[id_] for piece, id_ in pieces if id_ in renumbered}
    for added in form["added_tokens"]:
        added["id"] = renumbered[added["id"]]
    for special in form["post_processor"]["special_tokens"].values():
        special["ids"] = [renumbered[id_] for id_ in special["ids"]]
    tagger.tokenizer = Tokenizer.from_str(json.dumps(form))

    tables = tagger.model.base_model.embeddings
    words, places = tables.word_embeddings, tables.position_embeddings
    words.weight = torch.nn.Parameter(words.weight[kept])
    places.weight = torch.nn.Parameter(places.weight[:LENGTH].clone())
    tagger.model.config.update({"vocab_size": SIZE, "max_position_embeddings": LENGTH})
