"""The leak audit. Secrets, machines and listeners report here by themselves.

At a test's end, all that ecluse wrote or sent is searched for that test's secrets. At the suite's
end, all of it is searched again for the secrets of every test. The exceptions are `NOT_OURS` in
`machine`, the secrets that a test itself puts in a file, and the calls of `expect`.
"""

import enum
import pickle
import re
import threading
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from .search import Search, searchable

# The last is what a sanitizer says when it cannot write its report.
SANITIZER = re.compile(rb"Sanitizer: |: runtime error: |Can't open file: \S*sanitizer")


class Why(enum.Enum):
    """The reasons for which a listener may get a secret."""

    KEY = "it is that host's own key or login"
    MODELS_OWN = "the model wrote it"
    OPAQUE = "it lies in a signature or an image"
    LEARNT_LATE = "it was sent before it was known to be a secret"
    UNGUARDED = "the test shows what happens without ecluse"


@dataclass(frozen=True)
class Place:
    name: str
    data: bytes = field(repr=False)
    is_file: bool = False
    own: frozenset[str] = frozenset()  # Secrets that belong there.


class Case:
    """What one test has planted, and the evidence."""

    def __init__(self, test: str = "") -> None:
        self.test = test
        self.secrets: set[str] = set()
        self.expected: dict[str, Why] = {}
        self._places: dict[Place, None] = {}
        self._lock = threading.Lock()

    def add(self, place: Place) -> None:
        with self._lock:
            self._places[place] = None

    def places(self) -> list[Place]:
        with self._lock:
            places = list(self._places)
        expected = frozenset(self.expected)
        return [
            Place(p.name, searchable(p.data), p.is_file, p.own if p.is_file else expected)
            for p in places
        ]

    def check(self) -> None:
        places = self.places()
        for place in places:
            if b"anitizer" in place.data or b"runtime error" in place.data:
                report = SANITIZER.search(place.data)
                text = report and place.data[max(0, report.start() - 200) :][:8000]
                assert not text, f"{place.name}: {text.decode(errors='replace')}"
        leaks = leaks_in(places, self.secrets)
        assert not leaks, f"secrets leaked: {leaks}"

    def keep(self, folder: Path, worker: str) -> None:
        with (folder / worker).open("ab") as file:
            pickle.dump((self.test, self.secrets, self.expected, self.places()), file)


current = Case()


def received(listener: str, *parts: object) -> None:
    """For all that a listener gets from ecluse: a request's line, its headers and its body."""
    for part in parts:
        current.add(Place(listener, part if isinstance(part, bytes) else repr(part).encode()))


def expect(why: Why, value: str) -> str:
    """Lets this test's listeners get the value. No file may hold it even so."""
    current.expected[value] = why
    return value


def leaks_in(places: list[Place], secrets: set[str]) -> dict[str, list[str]]:
    if not secrets:
        return {}
    distinct = list({place.data: None for place in places})
    found = dict(zip(distinct, Search(secrets).in_each(distinct), strict=True))
    leaks = {}
    for place in places:
        if leaked := [v for v in found[place.data] if not any(v in own for own in place.own)]:
            leaks[place.name] = sorted(leaked)[:5]
    return leaks


def conclude(folder: Path) -> tuple[dict[str, list[str]], str]:
    """Searches all that the cases have kept. Gives the leaks, and a line of figures."""
    secrets: set[str] = set()
    reasons: Counter[str] = Counter()
    places: list[Place] = []
    for path in folder.iterdir():
        with path.open("rb") as file:
            while file.peek():
                test, planted, expected, kept = pickle.load(file)
                secrets |= planted
                reasons.update(why.name.lower() for why in expected.values())
                places += [Place(f"{test}: {p.name}", p.data, p.is_file, p.own) for p in kept]
    leaks = leaks_in(places, secrets)
    files = [place for place in places if place.is_file]
    written = sum(len(place.data) for place in files)
    sent = sum(len(place.data) for place in places) - written
    line = (
        f"leak audit: {len(secrets):,} secrets sought in {len(files):,} files of {written:,} bytes"
        f" and in {sent:,} bytes received, zeros left out: {len(leaks)} leaks"
    )
    named = ", ".join(f"{count} {why}" for why, count in sorted(reasons.items()))
    return leaks, line + (f" (expected at a listener: {named})" if named else "")
