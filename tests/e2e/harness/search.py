"""Finds secrets in bytes: whole or any 16 bytes of one, plain or encoded, compressed or not."""

import base64
import contextlib
import json
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from urllib.parse import quote, quote_plus

import zstandard

FRAGMENT = 16


def _forms(value: str) -> set[tuple[bytes, int]]:
    """Each spelling of a value, with the length that a fragment has in it."""
    raw = value.encode(errors="surrogateescape")
    escaped = {json.dumps(value, ensure_ascii=only)[1:-1] for only in (True, False)}
    texts = {quote(raw), quote(raw, safe=""), quote_plus(raw), *escaped}
    texts |= {json.dumps(text)[1:-1] for text in escaped}  # A call's arguments, in a request.
    forms = {(text.encode(errors="surrogateescape"), FRAGMENT) for text in {value, *texts}}
    forms |= {(digits.encode(), 2 * FRAGMENT) for digits in (raw.hex(), raw.hex().upper())}
    for skipped in range(3):
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            # Without the last characters, which depend on what follows.
            forms.add((encode(raw[skipped:])[: (len(raw) - skipped) * 4 // 3], FRAGMENT + 2))
    return {(form, min(least, len(form))) for form, least in forms if form}


def _unpacked(data: bytes) -> bytes:
    """The data, and after it what it decompresses to."""
    with contextlib.suppress(zlib.error, zstandard.ZstdError):
        if data.startswith(b"\x28\xb5\x2f\xfd"):
            return data + _unpacked(zstandard.ZstdDecompressor().decompressobj().decompress(data))
        if data.startswith((b"\x1f\x8b", b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda")):
            return data + _unpacked(zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(data))
    return data


def searchable(data: bytes) -> bytes:
    """With no zeros, which are most of a database, and half of UTF-16."""
    return _unpacked(data).replace(b"\0", b"")


class _Index:
    """A match twice as long as a word holds a whole one, so only the data's words are looked up."""

    def __init__(self, word: int, forms: list[tuple[str, bytes, int]]) -> None:
        self._word, self._forms = word, forms
        joined = b"\0".join(form for _, form, _ in forms)
        self._known: set[int] = set()
        for start in range(word):
            self._known.update(self._words(joined[start:]))

    def _words(self, data: bytes) -> memoryview:
        whole = memoryview(data)[: len(data) - len(data) % self._word]
        return whole.cast({8: "Q", 4: "I", 1: "B"}[self._word])

    def _fragments_around(self, words: set[int]) -> dict[int, set[tuple[str, bytes]]]:
        around, size = defaultdict(set), self._word
        for value, form, least in self._forms if words else ():
            if all(words.isdisjoint(self._words(form[start:])) for start in range(size)):
                continue
            for at in range(len(form) - size + 1):
                if (word := int.from_bytes(form[at : at + size], "little")) in words:
                    starts = range(max(0, at + size - least), min(at, len(form) - least) + 1)
                    around[word].update((value, form[each : each + least]) for each in starts)
        return around

    def search(self, places: Sequence[bytes], found: list[set[str]]) -> None:
        shared = [self._known.intersection(self._words(data)) for data in places]
        around = self._fragments_around(set().union(*shared))
        for data, words, values in zip(places, shared, found, strict=True):
            for value, fragment in set().union(*(around[word] for word in words)):
                if value not in values and fragment in data:
                    values.add(value)


class Search:
    def __init__(self, values: Iterable[str]) -> None:
        by_word = defaultdict(list)
        for value in values:
            for form, least in _forms(value):
                word = next(word for word in (8, 4, 1) if least >= 2 * word - 1)
                by_word[word].append((value, form, least))
        self._indexes = [_Index(word, forms) for word, forms in by_word.items()]

    def in_each(self, places: Sequence[bytes]) -> list[set[str]]:
        """The values that each place holds."""
        found: list[set[str]] = [set() for _ in places]
        for index in self._indexes:
            index.search(places, found)
        return found

    def found_in(self, data: bytes) -> set[str]:
        return self.in_each([searchable(data)])[0]
