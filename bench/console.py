"""Times what each page of the console asks of its API, with a million events in the journal."""

import argparse
import contextlib
import random
import sqlite3
import statistics
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path

ECLUSE = Path(__file__).resolve().parents[1] / "build/release/ecluse"
MONTH_MS = 30 * 24 * 3600 * 1000
TYPES = {
    "masked": 50,
    "restored": 10,
    "refused": 10,
    "blocked": 20,
    "flagged": 10,
    "auto-run": 0.001,
}


def events(count: int) -> Iterator[tuple[int | str, ...]]:
    """A month in 20 workspaces. One run has half of all events, and the others 100 each."""
    draw = random.Random(1)
    start = int(time.time() * 1000) - MONTH_MS
    for number, kind in enumerate(draw.choices([*TYPES], [*TYPES.values()], k=count)):
        run = number // 200 + 1 if number % 2 else 0
        secret = draw.randrange(100_000) if kind in ("masked", "restored") else 0
        marker = f"⟦ecluse:secret#{secret:010} type=string len=40 kind=key⟧" if secret else ""
        path = f"src/file{draw.randrange(50)}.py"
        when = start + number * MONTH_MS // count
        yield when, f"{run:08x}", f"/w{run % 20}", kind, path, marker, f"Something in {path}. " * 5


def pages(count: int) -> dict[str, list[str]]:
    def log(query: str) -> list[str]:
        return ["workspaces", *(f"{route}?{query}" for route in ("runs", "events", "counts"))]

    return {
        "Security log": log(""),
        "… of a workspace": log("workspace=/w7"),
        "… of the largest run": log("run=00000000"),
        "… with a rare detector and severity": log("workspace=/w0&detector=sandbox&severity=high"),
        "… its oldest page": [f"events?before={count // 1000}"],
        "Sensitive data": ["workspaces", "secrets?limit=20", "scan"],
        "… of a workspace ": ["workspaces", "secrets?limit=20&workspace=/w7", "scan"],
        "Questions": ["workspaces", "questions"],
        "Settings": ["workspaces", "settings", "model"],
        "Triage": ["workspaces", "triage"],
    }


def measure(home: Path, link: str, count: int, rounds: int) -> None:
    address, token = link.strip().split("#token=")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    opener.addheaders = [("Authorization", f"Bearer {token}")]

    def milliseconds(routes: list[str]) -> float:
        start = time.perf_counter()
        for route in routes:
            with opener.open(f"{address}api/{route}") as reply:
                reply.read()
        return (time.perf_counter() - start) * 1000

    milliseconds(["workspaces"])  # This creates the journal.
    with contextlib.closing(sqlite3.connect(home / ".local/state/ecluse/journal.db")) as journal:
        journal.execute("PRAGMA cache_size = -1000000")
        insert = "INSERT INTO events VALUES (NULL, ?, ?, ?, ?, 'key', 'tool result', ?, ?, ?)"
        journal.executemany(insert, events(count))
        journal.commit()
    print("| Page | All its requests, median ms | Slowest |\n|---|---|---|")
    for name, routes in pages(count).items():
        times = [milliseconds(routes) for _ in range(rounds)]
        print(f"| {name.strip()} | {statistics.median(times):.0f} | {max(times):.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as home,
        subprocess.Popen(
            [ECLUSE, "console"], cwd=home, env={"HOME": home}, stdout=subprocess.PIPE, text=True
        ) as console,
    ):
        try:
            assert console.stdout
            measure(Path(home), console.stdout.readline(), options.events, options.rounds)
        finally:
            console.terminate()


if __name__ == "__main__":
    main()
