"""Runs clang-tidy on the files named, or on all, skipping those unchanged since they passed.

Most of its time goes on system headers, so files with the same flags are first checked joined
together. If that fails, each is checked alone, and only that can fail the run.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build/release"
PASSED = ROOT / "build/clang-tidy-passed"
TIDY = ["clang-tidy-19", "--quiet", f"--config-file={ROOT / '.clang-tidy'}"]
MOST_JOINED = 12
INCLUDE = re.compile(r"^#include .*\n", re.MULTILINE)
PRIVATE_PART = re.compile(r"^namespace \{$.*?^\}  // namespace$", re.MULTILINE | re.DOTALL)
DEFINED_NAME = re.compile(
    r"^(?=[\w\[])(?!TEST|namespace|template|using \w+::).*?(\w+)(?:\(| =| ?\{| :|;)", re.MULTILINE
)


@dataclass
class Source:
    path: Path
    flags: tuple[str, ...]

    @cached_property
    def text(self) -> str:
        return self.path.read_text()

    @cached_property
    def private_names(self) -> set[str]:
        return set(DEFINED_NAME.findall("\n".join(PRIVATE_PART.findall(self.text))))

    @cached_property
    def record(self) -> Path:
        digest = hashlib.sha256(repr([TIDY, self.flags]).encode())
        for file in [ROOT / ".clang-tidy", *sorted(with_own_headers(self.path))]:
            digest.update(file.read_bytes())
        return PASSED / digest.hexdigest()


def with_own_headers(source: Path) -> set[Path]:
    found = {source}
    unread = [source]
    while unread:
        file = unread.pop()
        for name in re.findall(r'#\s*include "([^"]+)"', file.read_text()):
            candidates = {folder / name for folder in (file.parent, ROOT / "src", ROOT / "tests")}
            headers = {header for header in candidates - found if header.is_file()}
            found |= headers
            unread += headers
    return found


def in_groups(sources: list[Source]) -> list[list[Source]]:
    groups: dict[tuple[object, ...], list[list[Source]]] = defaultdict(list)
    for source in sources:
        alike = groups[source.path.parent, source.flags]
        for group in alike:
            taken = {name for other in group for name in other.private_names}
            if len(group) < MOST_JOINED and not taken & source.private_names:
                group.append(source)
                break
        else:
            alike.append([source])
    return sorted((group for alike in groups.values() for group in alike), key=len, reverse=True)


def joined(group: list[Source]) -> str:
    included: set[str] = set()
    lines = []
    for source in group:
        lines += [line for line in source.text.splitlines(keepends=True) if line not in included]
        included.update(INCLUDE.findall(source.text))
    return "".join(lines)


def faults_of(path: Path, flags: tuple[str, ...]) -> str:
    command = [*TIDY, str(path), "--", *flags]
    run = subprocess.run(command, cwd=BUILD, capture_output=True, text=True, check=False)
    return "" if run.returncode == 0 else run.stdout or run.stderr or f"{path}: clang-tidy failed\n"


def passes(group: list[Source]) -> bool:
    if len(group) == 1:
        faults = faults_of(group[0].path, group[0].flags)
        print(faults, end="", flush=True)
    else:
        with tempfile.NamedTemporaryFile("w", suffix=".cpp") as file:
            print(joined(group), file=file, flush=True)
            # One file's names would shadow another's. The compiler checks each file for that.
            more = ("-Wno-shadow", f"-iquote{group[0].path.parent}")
            faults = faults_of(Path(file.name), group[0].flags + more)
        if faults:
            return all([passes([source]) for source in group])  # noqa: C419 (show every fault)
    if faults:
        return False
    for source in group:
        source.record.touch()
    return True


def main() -> int:
    wanted = [Path(name).resolve() for name in sys.argv[1:]] or [ROOT / "src", ROOT / "tests"]
    sources = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        path, words = Path(entry["file"]).resolve(), shlex.split(entry["command"])
        if any(path.is_relative_to(each) for each in wanted):
            sources[path] = Source(path, tuple(words[1 : words.index("-o")]))
    if not sources:
        sys.exit("no such file is in the build")
    PASSED.mkdir(exist_ok=True)
    groups = in_groups([source for source in sources.values() if not source.record.exists()])
    with ThreadPoolExecutor(int(os.environ.get("JOBS", len(os.sched_getaffinity(0))))) as pool:
        results = list(pool.map(passes, groups))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
