"""Turns samples into tensors, for a learner and for a teacher whose tokens may differ."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from samples import Planter

UNKNOWN = -1


@dataclass
class Reader:
    tokenizer: Any
    length: int  # In tokens, with the opening and closing ones.

    def tensors(self, rows: list[list[int]]) -> tuple[Any, Any]:
        opening, closing = self.tokenizer.encode("").ids
        ids = np.zeros((len(rows), self.length), dtype=np.int64)
        for into, row in zip(ids, rows, strict=True):
            into[: len(row) + 2] = [opening, *row, closing]
        return torch.from_numpy(ids), torch.tensor([len(row) for row in rows])

    def encode(self, text: str) -> tuple[list[int], Any]:
        """The ids, and where each token ends."""
        encoding = self.tokenizer.encode(text, add_special_tokens=False)
        return encoding.ids, np.array([end for _, end in encoding.offsets], dtype=np.int64)


class Batches(torch.utils.data.IterableDataset):
    def __init__(
        self, planter: Planter, learner: Reader, teacher: Reader | None, size: int, seed: str
    ) -> None:
        self.planter, self.learner, self.teacher = planter, learner, teacher
        self.size, self.seed = size, seed

    def __iter__(self) -> Iterator[dict[str, Any]]:
        worker = torch.utils.data.get_worker_info()
        rng = random.Random(f"{self.seed} {worker.id if worker else 0}")
        while True:
            yield self.batch(rng)

    def batch(self, rng: random.Random) -> dict[str, Any]:
        room = self.learner.length - 2
        rows: list[list[int]] = []
        teacher_rows: list[list[int]] = []
        labels, are_taught = [], []
        token_labels = np.full((self.size, room), UNKNOWN, dtype=np.int64)
        teacher_places = np.zeros((self.size, room), dtype=np.int64)
        while len(rows) < self.size:
            sample = self.planter.sample(rng)
            text = sample.text.replace("\n", " ")
            ids, ends = self.learner.encode(text)
            if not ids:
                continue
            begin, end = np.searchsorted(ends, sample.planted or (0, 0), side="right")
            first = min(max(0, end - room), begin)  # The window holds what was planted.
            offset = ends[first - 1] if first else 0
            ids, ends = ids[first : first + room], ends[first : first + room]
            own = token_labels[len(rows), : len(ids)]
            if sample.planted or sample.label == 0:
                own[:] = 0
                own[begin - first : end - first] = sample.label
            is_taught = not sample.is_late
            if self.teacher:
                seen = text[offset : ends[-1]]
                teacher_ids, teacher_ends = self.teacher.encode(seen)
                teacher_rows.append(teacher_ids[: self.teacher.length - 2])
                places = np.searchsorted(teacher_ends, ends - offset)
                teacher_places[len(rows), : len(ids)] = places.clip(0, len(teacher_rows[-1]) - 1)
                # This teacher knows English and code, and other scripts take it too many tokens.
                is_taught &= len(teacher_ids) <= room and len(seen.encode()) < 1.05 * len(seen)
            rows.append(ids)
            labels.append(sample.label)
            are_taught.append(is_taught)

        batch = {
            "input": self.learner.tensors(rows),
            "labels": torch.tensor(labels),
            "token_labels": torch.from_numpy(token_labels),
            "is_taught": torch.tensor(are_taught),
        }
        if self.teacher:
            batch["teacher_input"] = self.teacher.tensors(teacher_rows)
            batch["teacher_places"] = torch.from_numpy(teacher_places).clamp(min=0)
        return batch
