#!/usr/bin/env python3
"""Print each command's CPU time and peak memory on a job, and on one ten times as large.

The inputs are made here from a fixed seed, in a throw-away home in memory. Times include the
programs that ecluse starts, such as git. A command whose exit status or output is wrong stops it.
"""

import argparse
import contextlib
import json
import os
import sqlite3
import string
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random

from journal import FILL

ROOT = Path(__file__).resolve().parents[1]
WORDS = ["order", "price", "total", "user", "name", "item", "list", "load", "save", "count"]


@dataclass(frozen=True)
class Run:
    """One command to measure. `says` is in what it prints, so that it cannot skip the work."""

    name: str
    arguments: str
    says: str
    status: int = 0
    stdin: str = ""
    serves: bool = False  # It runs until stopped, which it is once it has said that.


class Bench:
    def __init__(self, ecluse: Path, home: Path) -> None:
        self.ecluse = ecluse
        self.home = home
        self.project = home / "project"
        self.env = {"HOME": str(home), "PATH": "/usr/bin:/bin", "GIT_CONFIG_NOSYSTEM": "1"}
        self.random = Random(1)
        self.project.mkdir()
        self.write("../.gitconfig", "[user]\nname = Bench\nemail = bench@example.com\n")
        self.git("init", "--quiet", "--initial-branch=main")

    def write(self, name: str, text: str) -> None:
        path = self.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def git(self, *arguments: str, stdin: str = "") -> str:
        return subprocess.check_output(
            ["git", *arguments], cwd=self.project, env=self.env, input=stdin, text=True
        ).strip()

    def noise(self, length: int) -> str:
        return "".join(self.random.choices(string.ascii_letters + string.digits, k=length))

    def leak(self) -> str:
        return f'token = "gh{"p"}_{self.noise(36)}"\n'

    def code(self, lines: int) -> str:
        line = "{}_{} = {}({}, {})\n"
        return "".join(line.format(*self.random.choices(WORDS, k=5)) for _ in range(lines))

    def commit(self, commits: list[dict[str, str]]) -> None:
        stream = []
        for files in commits:
            stream.append("commit refs/heads/main\ncommitter Bench <b@example.com> 1 +0000\n")
            stream.append("data 5\nWork\n")
            stream += (f"M 644 inline {n}\ndata {len(text)}\n{text}\n" for n, text in files.items())
        self.git("fast-import", "--quiet", stdin="".join(stream))

    def measure(self, run: Run) -> tuple[float, float]:
        """CPU milliseconds, and the megabytes of the largest process at its peak."""
        stdin, printed, peak = (self.home / name for name in ("stdin", "printed", "peak"))
        stdin.write_text(run.stdin)
        # A child of this process would start with its memory counted; one of time's does not.
        command = ["/usr/bin/time", "-qf%M", f"-o{peak}", str(self.ecluse), *run.arguments.split()]
        with stdin.open() as given, printed.open("w") as out:
            process = subprocess.Popen(
                command, cwd=self.project, env=self.env, stdin=given, stdout=out, stderr=out
            )
        while run.serves and run.says not in printed.read_text():
            time.sleep(0.02)
        if run.serves:
            child = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()
            os.kill(int(child), 15)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        text = printed.read_text()
        if run.says not in text or not (run.serves or process.returncode == run.status):
            sys.exit(f"ecluse {run.arguments}: status {process.returncode}: {text[-2000:]}")
        return (usage.ru_utime + usage.ru_stime) * 1000, int(peak.read_text()) / 1000


def tree(bench: Bench, size: int) -> Iterator[Run]:
    texts = [bench.code(20) for _ in range(100)]
    for number in range(size):
        bench.write(f"src/{number // 400}/{number // 20}/{number}.py", texts[number % 100])
    yield Run("`scan`", "scan", f"in {size} files")
    yield Run("`mask`, to start", "mask", "hello", stdin="hello\n")
    bench.write("../report.md", "# A fault\n\nIt breaks.\n")
    yield Run("`triage --dry-run`", "triage ../report.md --dry-run", "A fault")


def findings(bench: Bench, size: int) -> Iterator[Run]:
    for number in range(size // 20):
        bench.write(f"{number // 100}/{number}.py", "".join(bench.leak() for _ in range(20)))
    for form in ("text", "jsonl", "sarif"):
        yield Run(f"`scan --format {form}`", f"scan --format {form}", f"{size} secrets", 1)
    yield Run("`scan --write-baseline`", "scan --write-baseline", f"{size} secrets")
    yield Run("`scan`, all in the baseline", "scan", f"Allowed: {size}.")


def history(bench: Bench, size: int) -> Iterator[Run]:
    text = bench.code(40)
    commits = [{f"{n % 20}/{n % 400}.py": f"{text}step = {n}\n"} for n in range(size)]
    for number in range(0, size, 100):
        commits[number][f"leaks/{number % 7}/{number}"] = bench.leak()
    bench.commit(commits)
    yield Run("`scan --history`", "scan --history", f"{size // 100} secrets", 1)
    push = f"main {bench.git('rev-parse', 'main')} main {'0' * 40}\n"
    yield Run("`pre-push`, refusing 1%", "git hook pre-push origin", "is refused", 1, push)
    bench.write(".ecluse.toml", 'scan.allow_paths = ["leaks/"]\n')
    yield Run("`pre-push`, passing", "git hook pre-push origin", "", 0, push)


def large_commit(bench: Bench, size: int) -> Iterator[Run]:
    text = bench.code(40)
    files = {f"{n // 50}/{n}.py": f"{text}step = {n}\n" for n in range(size)}
    edited = {name: f"# Edited\n{old}" for name, old in files.items()}
    bench.commit([files, edited, {"leak": bench.leak()}])
    tips = bench.git("rev-list", "main").split()
    bench.git("update-ref", "HEAD", tips[2])
    bench.git("read-tree", tips[1])
    yield Run("`scan --staged`", "scan --staged", f"in {size} files")
    yield Run("`pre-commit`, passing", "git hook pre-commit", "")
    bench.git("read-tree", tips[0])
    yield Run("`pre-commit`, refusing", "git hook pre-commit", "is refused", 1)
    bench.write("../message", "".join(f"#\tmodified: {name}\n" for name in files))
    yield Run("`commit-msg`", "git hook commit-msg ../message", "")


def known_secrets(bench: Bench, size: int) -> Iterator[Run]:
    values = [bench.noise(32) for _ in range(size)]
    bench.write(".env", "".join(f"SERVICE_{n}={value}\n" for n, value in enumerate(values)))
    yield Run("`mask`, one line", "mask", "secret#", stdin=f"got {values[-1]}\n")
    yield Run("`mask`, each seen once", "mask", "secret#", stdin="\ngot ".join(values))
    yield Run("`scan`", "scan", f"{size} secrets", 1)


def stream(bench: Bench, size: int) -> Iterator[Run]:
    text = bench.code(20_000)
    text = (text * (size * 1_000_000 // len(text) + 1))[: size * 1_000_000] + "\n" + bench.leak()
    yield Run("`mask`", "mask", "secret#", stdin=text)
    yield Run("`scan -`", "scan -", "1 secret", 1, text)


def new_secrets(bench: Bench, size: int) -> Iterator[Run]:
    yield Run("`mask`", "mask", "secret#", stdin="".join(bench.leak() for _ in range(size)))


def documents(bench: Bench, size: int) -> Iterator[Run]:
    for number in range(size):
        sentences = (" ".join(bench.random.choices(WORDS, k=9)) for _ in range(30))
        bench.write(f"{number}.md", "".join(f"We keep the {words}.\n" for words in sentences))
    yield Run("`scan --only injection`", "scan --only injection --write-baseline", f"{size} files")


def events(bench: Bench, size: int) -> Iterator[Run]:
    bench.measure(Run("", "run true", ""))
    file = bench.home / ".local/state/ecluse/journal.db"
    with contextlib.closing(sqlite3.connect(file)) as journal, journal:
        journal.execute(FILL, (size, int(time.time() * 1000)))
    yield Run("`log`", "log", "aws-key")
    yield Run("`log --format jsonl`", "log --format jsonl", "aws-key")
    yield Run("`log -f -n 10`, to start", "log -f -n 10", "aws-key", serves=True)
    yield Run("`console`, to start", "console --no-open", "#token=", serves=True)
    yield Run("`approve --list`", "approve --list", "no question")
    yield Run("`doctor`", "doctor", "sandbox")


def workspaces(bench: Bench, size: int) -> Iterator[Run]:
    section = '[workspace."~/work/{0}".egress]\nallow = ["api{0}.example.com", "example.org"]\n'
    bench.write("../.config/ecluse/config.toml", "".join(map(section.format, range(size))))
    bench.write(".ecluse.toml", f"egress.allow = {[f'h{n}.example.com' for n in range(size)]}\n")
    yield Run("`trust`", "trust", "now applies")
    yield Run("`config`", "config", "h1.example.com")
    yield Run("`allow HOST`", "allow example.net", "now allowed")
    yield Run("`allow`", "allow", "example.net")


def keys(bench: Bench, size: int) -> Iterator[Run]:
    # A stand-in for the keychain, which gives one value for every name.
    bench.write("../helper", f'[ "$1" != get ] || echo password={"Zq8vN3kLw7XpR2mT"}\n')
    bench.write("../.config/ecluse/config.toml", 'keys.helper = "!sh ~/helper"\n')
    for number in range(size):
        bench.write(f"../.local/state/ecluse/keys/KEY_{number}", "")
    yield Run("`keys list`", "keys list", f"KEY_{size - 1} ")


def reports(bench: Bench, size: int) -> Iterator[Run]:
    for number in range(size):
        bench.write(f"../inbox/{number}.md", f"# Fault {number}\n\n{bench.code(20)}")
    command = "triage ../inbox --dry-run --out ../out"
    yield Run("`triage --dry-run`", command, f"out/{size - 1}")
    yield Run("The same, all done", command, "done earlier")


def texts(bench: Bench, size: int) -> Iterator[Run]:
    lines = "".join(json.dumps({"text": bench.code(5)}) + "\n" for _ in range(size))
    yield Run("`classify`", f"classify --model {ROOT / 'data/classifier'}", "logits", stdin=lines)


def fixed(bench: Bench, size: int) -> Iterator[Run]:
    yield Run("`models list`", "models list", "built-in")
    yield Run("`demo`", "demo", "secret#")


Job = Callable[[Bench, int], Iterator[Run]]
JOBS: list[tuple[Job, int, str]] = [
    (tree, 10_000, "files"),
    (findings, 10_000, "findings"),
    (history, 5_000, "commits"),
    (large_commit, 1_000, "files in a commit"),
    (known_secrets, 1_000, "known secrets"),
    (new_secrets, 10_000, "new secrets"),
    (stream, 10, "MB"),
    (documents, 20, "documents of 2 kB"),
    (events, 100_000, "events"),
    (workspaces, 200, "workspaces and hosts"),
    (keys, 10, "keys"),
    (reports, 100, "reports"),
    (texts, 50, "texts"),
    (fixed, 0, ""),
]


def measure_job(ecluse: Path, job: Job, size: int) -> dict[str, tuple[float, float]]:
    with tempfile.TemporaryDirectory(dir="/dev/shm") as home:
        bench = Bench(ecluse, Path(home))
        return {run.name: bench.measure(run) for run in job(bench, size)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    names = [job.__name__ for job, _, _ in JOBS]
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--ecluse", type=Path, default=ROOT / "build/release/ecluse")
    options = parser.parse_args()
    print("| Job at 1× | Command | CPU ms | At 10× | Peak MB | At 10× |\n" + "|---" * 6 + "|")
    for job, size, unit in JOBS:
        if job.__name__ not in options.only:
            continue
        small = measure_job(options.ecluse.resolve(), job, size)
        large = measure_job(options.ecluse.resolve(), job, 10 * size) if size else {}
        label = f"{size:,} {unit}" if size else "Of one size"
        for name, (cpu, peak) in small.items():
            more = [f"{figure:,.0f}" for figure in large.get(name, ())] or ["", ""]
            print(f"| {label} | {name} | {cpu:,.0f} | {more[0]} | {peak:,.0f} | {more[1]} |")
            sys.stdout.flush()
            label = ""


if __name__ == "__main__":
    main()
