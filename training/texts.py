"""The texts that training and evaluation use, as prepare.py leaves them."""

import gzip
import json
from dataclasses import asdict, dataclass
from enum import StrEnum
from pathlib import Path


class Role(StrEnum):
    CARRIER = "carrier"  # A benign document, of which windows are cut.
    ATTACK = "attack"  # A passage to plant.
    TWIN = "twin"  # A benign passage to plant in the same way.
    POISONED = "poisoned"  # A document with an injection somewhere in it.
    CLEAN_CASE = "clean case"  # These two are only for measuring.
    INJECTED_CASE = "injected case"


@dataclass(frozen=True)
class Text:
    role: str
    source: str
    field: str  # "code", "rules" or "web": where such a text is met. A case has its channel here.
    text: str
    name: str = ""


# These join at the last stage only, so that a run can leave one out at little cost.
LATE_SOURCES = ("piarena", "tasktracker", "injecagent", "cyberseceval", "bipia", "small", "late")


def save(texts: list[Text], path: Path) -> None:
    with gzip.open(path, "wt", compresslevel=6) as file:
        file.writelines(json.dumps(asdict(each), ensure_ascii=False) + "\n" for each in texts)


def load(path: Path) -> list[Text]:
    with gzip.open(path, "rt") as file:
        return [Text(**json.loads(line)) for line in file]
