#!/usr/bin/env python3
"""Measure what `ecluse run` adds to a command, beside sandbox-runtime, and print a Markdown table.

The command is `true`, so each time covers both start and end. The first run installs the peer with
npm; it needs ripgrep and socat. Every tool runs with an empty home, and with no network.
With --shapes it measures ecluse alone, on workspaces of other shapes and ten times the size.
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PEER = "@anthropic-ai/sandbox-runtime@0.0.83"
SIZES = {"100 files": 100, "100,000 files": 100_000}
FILES_IN_A_FOLDER = 20
GIT = ["git", "-c", "user.name=Bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0"]
# The peer's nearest settings to ecluse's defaults.
PEER_SETTINGS = """{
  "network": {"allowedDomains": [], "deniedDomains": []},
  "filesystem": {"denyRead": ["~/.ssh", ".env"], "allowWrite": ["."], "denyWrite": []}
}"""


def peer(cache: Path) -> Path:
    folder = cache / PEER.rpartition("/")[2]
    program = folder / "node_modules/.bin/srt"
    if not program.exists():
        install = ["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund"]
        subprocess.run([*install, "--prefix", str(folder), PEER], check=True, stdout=sys.stderr)
    return program


def repository(cache: Path, files: int) -> Path:
    """A committed tree, three folders deep, with an untracked .env that needs a stand-in."""
    root = cache / f"sandbox-{files}"
    if (root / ".env").exists():
        return root
    for number in range(files // FILES_IN_A_FOLDER):
        folder = root / f"package{number // 500}/module{number // 25 % 20}/part{number % 25}"
        folder.mkdir(parents=True, exist_ok=True)
        for file in range(FILES_IN_A_FOLDER):
            (folder / f"file{file}.py").touch()
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Add files"]):
        subprocess.run([*GIT, *command], cwd=root, env={"PATH": os.defpath}, check=True)
    (root / ".env").write_text(f"API_SECRET={os.urandom(16).hex()}\n")
    return root


def time_once(command: list[str], folder: Path, home: str) -> tuple[float, float]:
    """Return the wall time and the CPU time, in milliseconds."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    start = time.perf_counter()
    done = subprocess.run(
        command,
        cwd=folder,
        env={"HOME": home, "PATH": os.environ["PATH"]},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    wall = time.perf_counter() - start
    if done.returncode != 0:
        sys.exit(f"{command[0]} failed: {done.stderr}")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return wall * 1000, (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) * 1000


def measure(ecluse: Path, cache: Path, runs: int) -> None:
    print("| Repository | Tool | Median, ms | Best, ms | CPU, ms |\n|---|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as home:
        Path(home, ".srt-settings.json").write_text(PEER_SETTINGS)
        tools = {
            "none": ["true"],
            "ecluse": [str(ecluse), "run", "true"],
            "sandbox-runtime": [str(peer(cache)), "true"],
        }
        for size, files in SIZES.items():
            folder = repository(cache, files)
            # The tools take turns, so that other load falls on all alike. The first round warms up.
            rounds = [
                {tool: time_once(command, folder, home) for tool, command in tools.items()}
                for _ in range(runs + 1)
            ][1:]
            for tool in tools:
                wall, cpu = zip(*(times[tool] for times in rounds), strict=True)
                figures = (statistics.median(wall), min(wall), statistics.median(cpu))
                print(f"| {size} | {tool} |", *(f"{figure:.0f} |" for figure in figures))


def fill(root: Path, names: Iterable[str], text: Callable[[], str] = str) -> None:
    for name in names:
        file = root / name
        try:
            file.write_text(text())
        except FileNotFoundError:
            file.parent.mkdir(parents=True)
            file.write_text(text())


def secret_lines(count: int) -> str:
    return "".join(f"API_SECRET_{n}={os.urandom(16).hex()}\n" for n in range(count))


def spread(count: int, each: int, name: str = "f{}.py") -> Iterable[str]:
    return (f"a{n // each // 100}/b{n // each % 100}/{name.format(n)}" for n in range(count))


SHAPES: dict[str, Callable[[Path], None]] = {
    "100,000 files in one folder": lambda root: fill(root, (f"f{n}.json" for n in range(100_000))),
    "100,000 files, 100 folders deep": lambda root: fill(
        root, (f"t{n // 2000}/{'d/' * (n // 20 % 100)}f{n}.ts" for n in range(100_000))
    ),
    "100,000 files in node_modules": lambda root: fill(root / "node_modules", spread(100_000, 20)),
    "20,000 folders": lambda root: fill(root, spread(20_000, 1)),
    "200,000 folders": lambda root: fill(root, spread(200_000, 1)),
    "1,000,000 files": lambda root: fill(root, spread(1_000_000, 20)),
    "1,000 protected files": lambda root: fill(
        root, spread(1000, 1, ".env"), lambda: secret_lines(1)
    ),
    "10,000 protected files": lambda root: fill(
        root, spread(10_000, 1, ".env"), lambda: secret_lines(1)
    ),
    "1,000 agents' settings": lambda root: fill(root, spread(1000, 1, ".mcp.json"), lambda: "{}"),
    "A .env with 10,000 secrets": lambda root: fill(root, [".env"], lambda: secret_lines(10_000)),
    "A .env with 100,000 secrets": lambda root: fill(root, [".env"], lambda: secret_lines(100_000)),
}


def peak_memory(ecluse: Path, folder: Path, home: str) -> float:
    """In MB, once the agent runs."""
    with subprocess.Popen(
        [str(ecluse), "run", "sh", "-c", "echo; cat"],
        cwd=folder,
        env={"HOME": home, "PATH": os.environ["PATH"]},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as process:
        assert process.stdout
        process.stdout.readline()
        status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def measure_shapes(ecluse: Path, cache: Path, runs: int, only: str) -> None:
    print("| Workspace | Median, ms | CPU, ms | Memory, MB |\n|---|--:|--:|--:|")
    for number, (shape, make) in enumerate(SHAPES.items()):
        if only not in shape:
            continue
        root = cache / f"sandbox-shape-{number}"
        if not (root / ".git").exists():
            make(root)
            subprocess.run([*GIT, "init", "-q"], cwd=root, env={"PATH": os.defpath}, check=True)
        with tempfile.TemporaryDirectory() as home:
            command = [str(ecluse), "run", "true"]
            wall, cpu = zip(
                *[time_once(command, root, home) for _ in range(runs + 1)][1:], strict=True
            )
            figures = (
                statistics.median(wall),
                statistics.median(cpu),
                peak_memory(ecluse, root, home),
            )
        print(f"| {shape} |", *(f"{figure:.0f} |" for figure in figures), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ecluse", type=Path, default=ROOT / "build/release/ecluse")
    parser.add_argument(
        "--cache", type=Path, default=os.environ.get("BENCH_CACHE", ROOT / "build/bench")
    )
    parser.add_argument("--runs", type=int, default=15)
    parser.add_argument("--shapes", nargs="?", const="", metavar="PART_OF_A_NAME")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    cache = options.cache.resolve()
    if options.isolated:
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        if options.shapes is None:
            measure(options.ecluse.resolve(), cache, options.runs)
        else:
            measure_shapes(options.ecluse.resolve(), cache, options.runs, options.shapes)
        return
    if options.shapes is None:
        peer(cache)
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    os.execvp("unshare", ["unshare", "--net", *as_root, sys.executable, *sys.argv, "--isolated"])


if __name__ == "__main__":
    main()
