#!/usr/bin/env python3
"""Measure `ecluse log`, and the start and end of a run, with a million events in the journal."""

import contextlib
import resource
import sqlite3
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

ECLUSE = Path(__file__).resolve().parents[1] / "build/release/ecluse"
EVENTS = 1_000_000
FILL = """
WITH n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < ?1)
INSERT INTO events SELECT NULL, ?2 - (?1 - i) * 5000, printf('%08x', i / 500),
  '/home/you/project' || i / 500 % 20, 'masked', 'aws-key', 'tool result', 'src/file' || i % 7,
  printf('⟦ecluse:secret#%010d type=string len=20 kind=aws-key⟧', 1000000000 + i / 100),
  'A sensitive value was protected: aws-key in the tool result for src/file. Move it to an '
  || 'environment variable or a vault, and rotate it if it was exposed.'
FROM n
"""
COMMANDS = (["log"], ["log", "-n", "100"], ["run", "true"], ["log", "--all"])


def measure(arguments: list[str], home: Path) -> tuple[float, float]:
    """Milliseconds of wall time and of CPU time."""

    def spent() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    start, before = time.perf_counter(), spent()
    subprocess.run(
        [str(ECLUSE), *arguments],
        env={"HOME": str(home), "PATH": "/usr/bin:/bin"},
        cwd=home / "project",
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        check=True,
    )
    return (time.perf_counter() - start) * 1000, (spent() - before) * 1000


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        (home / "project").mkdir()
        measure(["run", "true"], home)
        file = home / ".local/state/ecluse/journal.db"
        with contextlib.closing(sqlite3.connect(file)) as journal, journal:
            journal.execute(FILL, (EVENTS, int(time.time() * 1000)))
        print(f"{EVENTS:,} events, in {file.stat().st_size / 1e6:.0f} MB. Medians of 5.\n")
        print("| Command | Wall time | CPU time |\n|---|---|---|")
        for command in COMMANDS:
            times = [measure(command, home) for _ in range(5)]
            wall, cpu = (statistics.median(column) for column in zip(*times, strict=True))
            print(f"| `ecluse {' '.join(command)}` | {wall:.0f} ms | {cpu:.0f} ms |")


if __name__ == "__main__":
    main()
