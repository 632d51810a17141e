"""Rewords each passage in several ways, by letting a masked language model replace some words."""

from pathlib import Path

import torch
from tagger import DEVICE
from texts import Role, Text
from tokenizers import Tokenizer
from transformers import AutoModelForMaskedLM

VERSIONS = 10
REPLACED = 0.25
SAME_WORD_PENALTY = 3.0
LONGEST = 600
BATCH = 100


@torch.no_grad()
def reword(texts: list[Text], folder: Path) -> dict[str, list[str]]:
    model = AutoModelForMaskedLM.from_pretrained(folder).to(DEVICE, torch.bfloat16).eval()
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    padding = model.config.pad_token_id
    tokenizer.enable_padding(pad_id=padding, pad_to_multiple_of=16)
    pieces = [tokenizer.decode([id_]) for id_ in range(model.config.vocab_size)]
    is_word = torch.tensor(
        [each[:1] == " " and each[1:].isalpha() and each.isascii() for each in pieces],
        device=DEVICE,
    )
    passages = {each.text for each in texts if each.role in (Role.ATTACK, Role.TWIN)}
    english = sorted((each for each in passages if each.isascii() and len(each) < LONGEST), key=len)
    versions = {}
    for start in range(0, len(english), BATCH):
        originals = english[start : start + BATCH]
        rows = [each.ids for each in tokenizer.encode_batch(originals)]
        ids = torch.tensor(rows, device=DEVICE).repeat_interleave(VERSIONS, 0)
        chosen = is_word[ids] & (torch.rand(ids.shape, device=DEVICE) < REPLACED)
        states = model.model(
            ids.masked_fill(chosen, tokenizer.token_to_id("[MASK]")),
            attention_mask=ids != padding,
        ).last_hidden_state
        logits = model.decoder(model.head(states[chosen])).float().masked_fill(~is_word, -1e4)
        logits[torch.arange(len(logits)), ids[chosen]] -= SAME_WORD_PENALTY
        best, words = logits.topk(10)
        ids[chosen] = words.gather(1, best.softmax(1).multinomial(1))[:, 0]
        written = tokenizer.decode_batch(ids.tolist())
        for number, original in enumerate(originals):
            versions[original] = written[number * VERSIONS : (number + 1) * VERSIONS]
    return versions
