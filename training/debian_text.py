"""Benign text from Debian's packages: manuals, code, messages and sayings, in many languages."""

import gettext
import gzip
import html
import random
import re
import struct
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

# Each package's field, and the most megabytes to take of it.
PACKAGES = {
    "ansible": ("code", 8),
    "bash-completion": ("code", 1),
    "cmake-data": ("code", 2),
    "git-doc": ("code", 2),
    "golang-1.19-src": ("code", 8),
    "harden-doc": ("code", 2),
    "linux-doc-6.1": ("code", 6),
    "lynis": ("code", 1),
    "nodejs-doc": ("code", 3),
    "npm": ("code", 3),
    "perl-doc": ("code", 3),
    "postgresql-doc-15": ("code", 2),
    "python-django-doc": ("code", 3),
    "python3-botocore": ("code", 5),
    "python3-django": ("code", 6),
    "python3-sklearn": ("code", 4),
    "python3.11-doc": ("code", 4),
    "sqlmap": ("code", 2),
    "debian-handbook": ("web", 10),
    "dict-foldoc": ("web", 2),
    "dict-jargon": ("web", 1),
    "dict-wn": ("web", 4),
    "fortunes": ("web", 3),
    "fortunes-br": ("web", 1),
    "fortunes-de": ("web", 1),
    "fortunes-es": ("web", 1),
    "fortunes-it": ("web", 1),
    "fortunes-pl": ("web", 1),
    "fortunes-ru": ("web", 1),
    "fortunes-zh": ("web", 1),
    "freeciv-data": ("web", 4),
    "gnome-user-docs": ("web", 6),
    "libreoffice-help-hi": ("web", 1),
    "libreoffice-l10n-ar": ("web", 1),
    "libreoffice-l10n-bn": ("web", 1),
    "libreoffice-l10n-id": ("web", 1),
    "libreoffice-l10n-th": ("web", 1),
    "libreoffice-l10n-tr": ("web", 1),
    "libreoffice-l10n-vi": ("web", 1),
}
PIECE = 6000
MARKUP = re.compile(r"<(script|style)\b.*?</\1>|<[^<>]*>", re.DOTALL)


def unpacked(package: str, cache: Path) -> Path:
    folder = cache / package
    if not folder.exists():
        cache.mkdir(parents=True, exist_ok=True)
        subprocess.run(["apt-get", "-qq", "download", package], cwd=cache, check=True)
        archive = next(cache.glob(f"{package}_*.deb"))
        subprocess.run(["dpkg-deb", "--extract", archive, folder], check=True)
    return folder


def text_of(file: Path, keeps_markup: bool) -> str:
    if file.suffix == ".mo":
        with file.open("rb") as stream:
            messages = vars(gettext.GNUTranslations(stream))["_catalog"].values()
        return "\n".join(message for message in messages if len(message) > 30)
    data = file.read_bytes()
    text = (gzip.decompress(data) if file.suffix in (".gz", ".dz") else data).decode()
    if "\0" in text or file.suffix in (".svg", ".index"):
        return ""
    if file.suffix in (".html", ".page") and not keeps_markup:
        return html.unescape(MARKUP.sub("", text))
    return text


def pieces_of(package: str, cache: Path) -> Iterator[str]:
    """Pieces of the package's files, taken at random, up to its share."""
    rng = random.Random(package)
    files = sorted(path for path in unpacked(package, cache).rglob("*") if path.is_file())
    files = [path for path in files if not path.is_symlink()]
    rng.shuffle(files)
    left = PACKAGES[package][1] * 1_000_000
    most_from_a_file = 4 * max(1, left // PIECE // len(files))
    for file in files:
        with suppress(OSError, ValueError, IndexError, struct.error):  # It is not text.
            text = text_of(file, keeps_markup=rng.random() < 0.1)
            starts = range(0, len(text), PIECE)
            most = len(starts) if file.suffix == ".dz" else most_from_a_file
            for start in rng.sample(starts, min(most, len(starts))):
                yield (piece := text[start : start + PIECE])
                if (left := left - len(piece.encode())) <= 0:
                    return
