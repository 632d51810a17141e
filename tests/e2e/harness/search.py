"""Finds secrets in bytes: whole or any 16 bytes of one, plain or encoded, compressed or not."""

import base64
import contextlib
import json
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from urllib.parse import quote, quote_plus

import zstandard

FRAGMENT = 16
# Any 15 bytes hold a whole word of the data, so only the data's words are looked up.
WORD = 8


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


def _words(data: bytes, start: int = 0) -> memoryview:
    view = memoryview(data)[start:]
    return view[: len(view) - len(view) % WORD].cast("Q")


def unpacked(data: bytes) -> bytes:
    """The data, and after it what it decompresses to."""
    with contextlib.suppress(zlib.error, zstandard.ZstdError):
        if data.startswith(b"\x28\xb5\x2f\xfd"):
            return data + unpacked(zstandard.ZstdDecompressor().decompressobj().decompress(data))
        if data.startswith((b"\x1f\x8b", b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda")):
            return data + unpacked(zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(data))
    return data


class Search:
    def __init__(self, values: Iterable[str]) -> None:
        forms = [(value, *form) for value in values for form in _forms(value)]
        self._short = [(value, form) for value, form, _ in forms if len(form) < 2 * WORD - 1]
        self._long = [each for each in forms if len(each[1]) >= 2 * WORD - 1]
        joined = b"\xff".join(form for _, form, _ in self._long)
        self._words: set[int] = set()
        for start in range(WORD):
            self._words.update(_words(joined, start))

    def _fragments_around(self, words: set[int]) -> dict[int, list[tuple[str, bytes]]]:
        around = defaultdict(list)
        for value, form, least in self._long if words else ():
            for at in range(len(form) - WORD + 1):
                if (word := int.from_bytes(form[at : at + WORD], "little")) in words:
                    starts = range(max(0, at + WORD - least), min(at, len(form) - least) + 1)
                    around[word] += [(value, form[start : start + least]) for start in starts]
        return around

    def in_each(self, places: Sequence[bytes]) -> Iterator[set[str]]:
        """The values that each place holds."""
        shared = [self._words.intersection(_words(data)) for data in places]
        around = self._fragments_around(set().union(*shared))
        for data, words in zip(places, shared, strict=True):
            found = {value for value, form in self._short if form in data}
            for value, fragment in (each for word in words for each in around[word]):
                if value not in found and fragment in data:
                    found.add(value)
            yield found

    def found_in(self, data: bytes) -> set[str]:
        return next(self.in_each([unpacked(data)]))
