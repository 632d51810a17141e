"""One stage of training: a learner fits the labels, and its teacher if it has one."""

import copy
import itertools
import os
import time
from dataclasses import dataclass
from typing import Any

import torch
from batches import UNKNOWN, Batches, Reader
from samples import BYTES_PER_TOKEN, Planter
from tagger import DEVICE, Tagger, is_within, window_scores
from torch.nn import functional

TEMPERATURE = 3
COPIED_LAYER = -4  # The teacher's last layers know the task, and have forgotten much of language.


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch: int
    length: int
    rate: float
    state_weight: float = 0


def cross_entropy(scores: Any, targets: Any, counted: Any) -> Any:
    losses = functional.binary_cross_entropy_with_logits(scores, targets.float(), reduction="none")
    return (losses * counted).sum() / counted.sum().clamp(min=1)


def label_loss(scores: Any, batch: dict[str, Any]) -> Any:
    tokens, windows = batch["token_labels"], batch["labels"]
    highest = window_scores(scores, batch["input"][1])
    return 2 * cross_entropy(scores, tokens.clamp(min=0), tokens != UNKNOWN) + cross_entropy(
        highest, windows.clamp(min=0), windows != UNKNOWN
    )


class Teacher:
    """Has a learner copy its scores and, through a projection, its states. Those matter more."""

    def __init__(self, tagger: Tagger, learner: Tagger) -> None:
        self.tagger = tagger
        tagger.model.bfloat16().requires_grad_(False)
        widths = (each.model.config.hidden_size for each in (learner, tagger))
        self.projection = torch.nn.Linear(*widths, device=DEVICE)

    def fork(self) -> "Teacher":
        other = copy.copy(self)
        other.projection = copy.deepcopy(self.projection)
        return other

    def loss(self, scores: Any, state: Any, batch: dict[str, Any], state_weight: float) -> Any:
        counts, places, is_taught = batch["input"][1], batch["teacher_places"], batch["is_taught"]
        counted = is_within(scores, counts) & is_taught[:, None]
        taught, states = self.tagger(*batch["teacher_input"])
        taught = taught.gather(1, places)

        def softly(own: Any, theirs: Any, where: Any) -> Any:
            return cross_entropy(own / TEMPERATURE, (theirs / TEMPERATURE).sigmoid(), where)

        def mean(values: Any) -> Any:
            return (values * counted[..., None]).sum((0, 1)) / counted.sum().clamp(min=1)

        # A few of the teacher's dimensions are huge, and would be all that is copied.
        target = states[COPIED_LAYER].float().take_along_dim(places[..., None], dim=1)
        target = target - mean(target)
        target = target / (mean(target.square()).sqrt() + 1e-6)
        with torch.autocast(DEVICE, torch.bfloat16):
            projected = self.projection(state)
        distances = 1 - functional.cosine_similarity(projected.float(), target, dim=2)
        return state_weight * mean(distances[..., None])[0] + TEMPERATURE * (
            2 * softly(scores, taught, counted)
            + softly(window_scores(scores, counts), window_scores(taught, counts), is_taught)
        )


def on_device(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return value.to(DEVICE, non_blocking=True)
    return [on_device(each) for each in value]


def fit(
    name: str, learner: Tagger, teacher: Teacher | None, planter: Planter, schedule: Schedule
) -> None:
    reader = Reader(learner.tokenizer, schedule.length)
    teacher_reader = Reader(teacher.tagger.tokenizer, schedule.length) if teacher else None
    planter.window_bytes = int(schedule.length * BYTES_PER_TOKEN)
    loader = torch.utils.data.DataLoader(
        Batches(planter, reader, teacher_reader, schedule.batch, name),
        batch_size=None,
        num_workers=min(10, os.cpu_count() or 1),
        pin_memory=DEVICE == "cuda",
    )
    learnt = [*learner.model.parameters(), *(teacher.projection.parameters() if teacher else ())]
    optimiser = torch.optim.AdamW(learnt, schedule.rate, betas=(0.9, 0.98), fused=True)
    pace = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / (0.06 * schedule.steps), 1 - step / schedule.steps)
    )
    learner.model.train()
    began = time.monotonic()
    for step, given in enumerate(itertools.islice(loader, schedule.steps), 1):
        batch = {key: on_device(value) for key, value in given.items()}
        scores, states = learner(*batch["input"])
        own = label_loss(scores, batch)
        copied = teacher.loss(scores, states[-1], batch, schedule.state_weight) if teacher else 0
        (own + copied).backward()
        torch.nn.utils.clip_grad_norm_(learner.model.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
        pace.step()
        if step % max(1, schedule.steps // 5) == 0:
            seconds = time.monotonic() - began
            print(f"{name}: step {step}, loss {own.item():.3f}, {seconds:.0f} s", flush=True)
    learner.model.eval()
