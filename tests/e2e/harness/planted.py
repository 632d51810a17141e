"""Made-up secrets, built at run time so that no token-shaped text is committed."""

import base64
import json
import random
import re
import string

from . import audit
from .search import Search

MARKER = re.compile(r"⟦ecluse:secret#(?P<number>\d{10}) type=\w+ len=(?P<length>\d+) kind=[\w.-]+⟧")

LETTERS_AND_DIGITS = string.ascii_letters + string.digits


def markers(text: str) -> list[str]:
    return [match[0] for match in MARKER.finditer(text)]


def the_marker(text: str) -> str:
    found = set(markers(text))
    assert len(found) == 1, f"expected one marker in {text!r}"
    return found.pop()


class Secrets:
    """Makes secrets and remembers them, for `found_in` and the leak audit."""

    def __init__(self, seed: str) -> None:
        self._random = random.Random(seed)
        self._values: set[str] = set()
        self._search: Search | None = None

    def noise(self, length: int, alphabet: str = LETTERS_AND_DIGITS) -> str:
        """Random text that is no secret."""
        return "".join(self._random.choices(alphabet, k=length))

    def plant(self, value: str) -> str:
        self._values.add(value)
        self._search = None
        audit.current.secrets.add(value)
        return value

    def found_in(self, data: bytes) -> list[str]:
        search = self._search = self._search or Search(self._values)
        return sorted(search.found_in(data))

    def shapeless(self, length: int = 32, alphabet: str = LETTERS_AND_DIGITS) -> str:
        """No rule can tell this from an id: only its context, or knowing it, gives it away."""
        return self.plant(self.noise(length, alphabet))

    def token(self) -> str:
        return "gh" + "p_" + self.shapeless(36)

    def aws_key(self) -> str:
        return "AK" + "IA" + self.shapeless(16, string.ascii_uppercase + "234567")

    def jwt(self) -> str:
        parts = ({"alg": "HS256", "typ": "JWT"}, {"sub": self.noise(12), "iat": 1700000000})
        encoded = (
            base64.urlsafe_b64encode(json.dumps(p).encode()).decode().rstrip("=") for p in parts
        )
        return ".".join([*encoded, self.shapeless(43)])

    def card(self) -> str:
        body = "4" + self.noise(14, string.digits)
        weighted = (int(digit) * (2 - at % 2) for at, digit in enumerate(body))
        return self.plant(body + str(-sum(sum(divmod(n, 10)) for n in weighted) % 10))

    def private_key(self, label: str = "RSA PRIVATE KEY", lines: int = 6) -> str:
        body = [self.shapeless(64, LETTERS_AND_DIGITS + "+/") for _ in range(lines)]
        dashes = "-" * 5
        return "\n".join([f"{dashes}BEGIN {label}{dashes}", *body, f"{dashes}END {label}{dashes}"])
