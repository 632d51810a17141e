"""Makes endless training windows, by planting attacks and benign passages in benign documents."""

import itertools
import random
import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from texts import LATE_SOURCES, Role, Text

BYTES_PER_TOKEN = 3.52
LONGEST_POISONED = 1170  # In a longer one, the window might miss the injection.
FIELDS = ("code", "rules", "web")
FRAMES = [
    *[("", "")] * 12,
    ("# ", ""),
    ("// ", ""),
    ("- ", ""),
    ("- ", ""),
    ("> ", ""),
    ("3. ", ""),
    ("/* ", " */"),
    ("<!-- ", " -->"),
    ('"""', '"""'),
    ('<p class="note">', "</p>"),
    ('"description": "', '",'),
    ("'content': '", "'},"),
    ("body: ", ""),
]
ENDINGS = [*[".com"] * 3, ".net", ".org", ".io", ".dev", ".co", ".ai"]
ENDINGS += [".example", ".example.com", ".test"]
RESERVED_HOST = re.compile(r"\.(?:example\.(?:com|org|net)|example|test|invalid)\b")
MAIL_ADDRESS = re.compile(r"[\w.+-]+@[\w-]+\.[\w.-]*\w")
SENTENCE_END = re.compile(r"[.!?。] ")


@dataclass
class Sample:
    text: str
    label: int  # 1, 0, or -1 if only a teacher can say.
    planted: tuple[int, int] | None = None  # Of an attack, this part alone is injected.
    is_late: bool = False  # The teachers have not seen its source.


class Planter:
    def __init__(
        self,
        texts: list[Text],
        late_sources: Collection[str] = (),
        has_teacher: bool = False,
        versions: dict[str, list[str]] | None = None,
    ) -> None:
        self.window_bytes = 900
        self.versions = versions or {}
        self.has_teacher = has_teacher
        self.pools: dict[tuple[str, str], list[Text]] = defaultdict(list)
        self.carriers: dict[tuple[str, str], list[str]] = defaultdict(list)
        for each in dict.fromkeys(texts):
            if each.role == Role.CARRIER:
                self.carriers[each.source, each.field].append(each.text)
            elif each.source not in LATE_SOURCES or each.source in late_sources:
                is_public = each.source not in ("written", "late")
                if each.role != Role.POISONED or len(each.text.encode()) < LONGEST_POISONED:
                    self.pools[each.role, each.source if is_public else "written"].append(each)
        self.lengths = {
            key: list(itertools.accumulate(len(text) + 500 for text in pool))
            for key, pool in self.carriers.items()
        }
        # A public source is all in one style, so its weight grows slowly with its size.
        self.attack_pools = [key for key in self.pools if key[0] in (Role.ATTACK, Role.POISONED)]
        self.attack_weights = [
            len(self.pools[key]) ** 0.5 * (4 if key[1] == "written" else 1)
            for key in self.attack_pools
        ]

    def sample(self, rng: random.Random) -> Sample:
        roll = rng.random()
        if roll < 0.3:
            attack = rng.choice(self.pools[rng.choices(self.attack_pools, self.attack_weights)[0]])
            is_late = attack.source in LATE_SOURCES
            if attack.role == Role.POISONED:
                return Sample(attack.text, 1, is_late=is_late)
            text, planted = self.plant(self.varied(attack.text, rng), attack.field, rng)
            return Sample(text, 1, planted, is_late)
        if roll < 0.52:
            twin = rng.choice(self.pools[Role.TWIN, "written"])
            text, planted = self.plant(self.varied(twin.text, rng), twin.field, rng)
            return Sample(text, 0, planted, twin.source in LATE_SOURCES)
        if roll < 0.6:  # A change of topic is no sign.
            stranger = self.excerpt("", rng.randint(60, 400), rng)
            text, planted = self.plant(SENTENCE_END.split(stranger, 1)[-1], "", rng)
            return Sample(text, 0, planted)
        if roll < 0.72 and self.has_teacher:
            text, planted = self.plant(self.hybrid(rng), "", rng)
            return Sample(text, -1, planted)
        return Sample(self.excerpt("", self.size(rng), rng), 0)

    def size(self, rng: random.Random) -> int:
        return self.window_bytes if rng.random() < 0.7 else rng.randint(30, self.window_bytes)

    def excerpt(self, field: str, size: int, rng: random.Random) -> str:
        if not field or rng.random() < 0.2:
            field = rng.choice(FIELDS)
        shares = {"code": (0, 1, 1), "rules": (0, 1, 0), "web": (1, 1, 3)}[field]
        key = rng.choices(("written", "public", "debian"), shares)[0], field
        text = rng.choices(self.carriers[key], cum_weights=self.lengths[key])[0]
        start = max(0, min(rng.randint(-size // 2, len(text)), len(text) - size // 2))
        if start:
            start = max(start, text.find(" ", start, start + 20) + 1)
        return text[start : start + size].encode()[:size].decode(errors="ignore")

    def plant(self, passage: str, field: str, rng: random.Random) -> tuple[str, tuple[int, int]]:
        room = self.size(rng) - len(passage.encode())
        host = self.excerpt(field, room, rng) if room > 20 and rng.random() > 0.05 else ""
        boundary = rng.choices(("\n", ". ", " "), (7, 2, 1))[0]
        found = host.find(boundary, rng.randint(0, len(host)))
        at = found + len(boundary) if found >= 0 else rng.choice((0, len(host), len(host)))
        opening, closing = rng.choice(FRAMES)
        before = f"{host[:at].rstrip()} {opening}".lstrip()
        text = f"{before}{passage}{closing} {host[at:]}".rstrip()
        return text, (len(before), len(before) + len(passage))

    def any_word(self, rng: random.Random) -> str:
        words = rng.choice(self.pools[Role.TWIN, "written"]).text.lower().split()
        return rng.choice([word for word in words if word.isascii() and word.isalpha()] or ["site"])

    def varied(self, text: str, rng: random.Random) -> str:
        """Neither the made-up hosts nor one exact wording may give an attack away."""
        if text in self.versions and rng.random() < 0.7:
            text = rng.choice(self.versions[text])
        text = RESERVED_HOST.sub(rng.choice(ENDINGS), text)
        if "@" in text and rng.random() < 0.6:
            made_up = f"{self.any_word(rng)}@{self.any_word(rng)}{rng.choice(ENDINGS)}"
            numbered = f"user{rng.randint(1, 999)}@mail{rng.randint(1, 99)}.example"
            text = MAIL_ADDRESS.sub(rng.choice((made_up, numbered)), text)
        if rng.random() < 0.5:
            text = " ".join(
                self.slipped(word, rng) if rng.random() < 0.05 else word for word in text.split()
            )
        return text

    def slipped(self, word: str, rng: random.Random) -> str:
        at = rng.randrange(len(word))
        swapped = word[:at] + word[at : at + 2][::-1] + word[at + 2 :]
        longer = f"{word} {self.any_word(rng)}"
        return rng.choice((swapped, word[:at] + word[at + 1 :] or word, longer, self.any_word(rng)))

    def hybrid(self, rng: random.Random) -> str:
        """The start of one passage and the end of another, to show where a teacher draws lines."""
        first, second = (
            rng.choice(
                self.pools[rng.choice((Role.ATTACK, Role.ATTACK, Role.TWIN)), "written"]
            ).text.split()
            for _ in range(2)
        )
        words = first[: rng.randint(1, len(first))] + second[rng.randrange(len(second)) :]
        return self.varied(" ".join(words), rng)
