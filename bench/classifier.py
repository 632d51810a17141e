#!/usr/bin/env python3
"""Times a turn that brings one new file, with default settings, beside a direct call.

The first run downloads the corpus of bench/scan.py, which needs apt-get.
"""

import argparse
import random
import re
from collections.abc import Callable
from pathlib import Path
from statistics import median, quantiles

import gateway_history as history
from gateway_peers import Programs
from gateway_wire import Provider
from scan_inputs import ROOT, Cache, files_under

from gateway import Route, fresh_routes
from injection import comments, translations

FILE_BYTES = 10_000
FILES = 40


def source_files(cache: Cache, suffix: str) -> list[bytes]:
    paths = [path for path in files_under(cache.corpus()) if path.suffix == suffix]
    return [path.read_bytes() for path in paths if path.stat().st_size >= FILE_BYTES]


def cut_up(text: bytes) -> list[bytes]:
    return [text[at : at + FILE_BYTES] for at in range(0, len(text) - FILE_BYTES, FILE_BYTES)]


def licences(_: Cache) -> list[bytes]:
    paths = sorted(Path("/usr/share/common-licenses").iterdir())
    return cut_up(re.sub(rb" +", b" ", b"".join(path.read_bytes() for path in paths)))


CASES: dict[str, Callable[[Cache], list[bytes]]] = {
    "Go": lambda cache: source_files(cache, ".go"),
    "Python": lambda cache: source_files(cache, ".py"),
    "C++": lambda cache: source_files(cache, ".hpp"),
    "Technical English": lambda cache: cut_up(comments(cache)),
    "Legal English": licences,
    "French, German, Spanish": lambda cache: cut_up(translations(cache, "fr", "de", "es")),
    "Chinese, Japanese": lambda cache: cut_up(translations(cache, "zh_Hans", "ja")),
}


def added_seconds(direct: Route, guarded: Route, file: bytes) -> tuple[float, float]:
    """The wall time that ecluse adds, and its CPU time."""
    conversation = history.Conversation(1, 0)
    conversation.secrets.clear()
    reply = conversation.next_reply()
    result = {"type": "tool_result", "tool_use_id": reply[-1]["id"]}
    conversation.messages[1:] = [
        {"role": "assistant", "content": reply},
        {"role": "user", "content": [{**result, "content": file.decode(errors="ignore")}]},
    ]
    body = guarded.dialect.request(conversation.body())
    wall, cpu = guarded.turn(conversation, body, reply)
    return wall - direct.turn(conversation, body, reply)[0], cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ecluse", type=Path, default=ROOT / "build/release/ecluse")
    parser.add_argument("--cache", type=Path, default=ROOT / "build/bench")
    args = parser.parse_args()
    programs = Programs(args.ecluse.resolve(), Path())
    print("| 10 KB of | Median ms | 90th percentile | Median CPU ms |\n|---|--:|--:|--:|")
    with fresh_routes(["direct", "ecluse_classifying"], programs, Provider(1 << 20)) as routes:
        for name, make in CASES.items():
            files = make(Cache(args.cache))
            chosen = random.Random(name).sample(files, min(FILES, len(files)))
            times = [added_seconds(routes[0], routes[1], file[:FILE_BYTES]) for file in chosen]
            wall, cpu = ([1000 * each for each in column] for column in zip(*times, strict=True))
            slow = quantiles(wall, n=10)[-1]
            print(f"| {name} | {median(wall):.0f} | {slow:.0f} | {median(cpu):.0f} |", flush=True)


if __name__ == "__main__":
    main()
