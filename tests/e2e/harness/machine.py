"""A throw-away home and git workspace in which ecluse runs with a clean environment."""

import contextlib
import functools
import json
import os
import re
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from . import audit
from .gateway import TIMEOUT, Gateway
from .messages import Json
from .planted import Secrets
from .provider import Provider

REPOSITORY = Path(__file__).resolve().parents[3]
ECLUSE = Path(os.environ.get("ECLUSE", REPOSITORY / "build/release/ecluse")).resolve()

# Files that the audit passes over, because other programs write them.
NOT_OURS = re.compile(
    r"\.git/(objects/|COMMIT_EDITMSG)"  # What a test commits.
    r"|/run/ecluse/likeness-"  # Mounts of the workspace's own files.
    # An agent saves restored values in its own history: a limit that the manual states.
    r"|/(\.?claude/(projects|file-history)|\.?codex/sessions|\.?gemini/tmp)/"
    r"|/\.?codex/(sqlite/)?\w+\.sqlite|/opencode/(opencode\.db|snapshot/)"
)

T = TypeVar("T")


def eventually(probe: Callable[[], T], what: str, seconds: float = TIMEOUT / 2) -> T:
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return found


@functools.cache
def is_sanitized() -> bool:
    program = ECLUSE.read_bytes()
    return b"__asan_init" in program or b"__tsan_init" in program


def _sanitizer_options(report: Path) -> dict[str, str]:
    """Sends each report to a file, so that the audit finds it whoever has the process's stderr."""
    wanted = {
        "ASAN_OPTIONS": f"log_path={report}:handle_abort=1",
        "UBSAN_OPTIONS": f"log_path={report}:abort_on_error=1",
        "TSAN_OPTIONS": f"log_path={report}",
    }
    chosen = {name: f"{ours}:{os.environ.get(name, '')}" for name, ours in wanted.items()}
    return chosen if is_sanitized() else {}


def descendants(pid: int) -> Iterator[int]:
    with contextlib.suppress(OSError):
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in map(int, listing.read_text().split()):
                yield child
                yield from descendants(child)


class Machine:
    def __init__(self, root: Path, provider: Provider, secrets: Secrets) -> None:
        self.root = root.resolve()
        self.program = ECLUSE
        self.provider = provider
        self.secrets = secrets
        self.home = self.root / "home"
        self.workspace = self.home / "shop"
        self.state = self.root / "state/ecluse"
        self.programs = self.root / "bin"
        self.env = {
            "PATH": f"{self.programs}:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "HOME": str(self.home),
            "TMPDIR": str(self.root / "tmp"),
            "XDG_STATE_HOME": str(self.state.parent),
            "XDG_CONFIG_HOME": str(self.root / "config"),
            "GIT_CONFIG_NOSYSTEM": "1",
            "ANTHROPIC_BASE_URL": provider.url,
            "GOOGLE_GEMINI_BASE_URL": provider.url,
            "OPENAI_BASE_URL": f"{provider.url}/v1",
            # The workspace can be written inside the sandbox too.
            **_sanitizer_options(self.workspace / "sanitizer"),
        }
        self._written: dict[str, list[bytes]] = {}
        provider.on_request = self._collect_passing_files
        self._processes: list[subprocess.Popen[bytes]] = []
        self._gateways: list[Gateway] = []
        for folder in (self.workspace, self.programs, self.root / "tmp", self.root / "output"):
            folder.mkdir(parents=True)
        self.write(self.home / ".gitconfig", "[user]\nname = Tester\nemail = tester@example.com\n")
        self.git("init", "--quiet", "--template=", "--initial-branch=main")

    def path(self, name: str | Path) -> str:
        return str(self.workspace / name)

    def write(self, name: str | Path, content: str) -> str:
        """Writes the exact bytes. The audit lets the file keep the secrets that are in them."""
        path = self.workspace / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode())
        self.may_hold(path, content.encode())
        return str(path)

    def may_hold(self, name: str | Path, content: str | bytes) -> None:
        """For a file that the test has someone else put these secrets in."""
        data = content.encode() if isinstance(content, str) else content
        self._written.setdefault(os.path.normpath(self.workspace / name), []).append(data)

    def read(self, name: str | Path) -> str:
        return (self.workspace / name).read_bytes().decode()

    def install(self, name: str, script: str) -> None:
        Path(self.write(self.programs / name, f"#!/bin/sh\n{script}\n")).chmod(0o755)

    def configure(self, toml: str) -> None:
        self.write(self.root / "config/ecluse/config.toml", toml)

    def execute(self, *command: str) -> str:
        return subprocess.check_output(
            command,
            cwd=self.workspace,
            env=self.env,
            stdin=subprocess.DEVNULL,
            timeout=TIMEOUT,
            text=True,
        )

    def git(self, *arguments: str) -> str:
        return self.execute("git", *arguments)

    def start(
        self, *arguments: str, under: Sequence[str] = (), **options: Any
    ) -> subprocess.Popen[bytes]:
        """Starts ecluse. What it prints goes to files, which `printed` and the audit read."""
        stem = self.root / "output" / str(len(self._processes))
        with stem.with_suffix(".out").open("wb") as out, stem.with_suffix(".err").open("wb") as err:
            defaults = {
                "cwd": self.workspace,
                "stdin": subprocess.DEVNULL,
                "stdout": out,
                "stderr": err,
            }
            command = [*under, str(self.program), *arguments]
            process = subprocess.Popen(
                command, env=self.env, start_new_session=True, **(defaults | options)
            )
        self._processes.append(process)
        return process

    def printed(self, process: subprocess.Popen[bytes], stream: str = "out") -> str:
        path = self.root / "output" / f"{self._processes.index(process)}.{stream}"
        return path.read_bytes().decode(errors="surrogateescape")

    def ecluse(
        self, *arguments: str, stdin: str = "", **options: Any
    ) -> subprocess.CompletedProcess[str]:
        process = self.start(*arguments, stdin=subprocess.PIPE, **options)
        process.communicate(stdin.encode(errors="surrogateescape"), timeout=TIMEOUT)
        printed = self.printed(process), self.printed(process, "err")
        return subprocess.CompletedProcess(arguments, process.returncode, *printed)

    def serve(self, *arguments: str, **options: Any) -> Gateway:
        process = self.start("serve", *arguments, **options)
        eventually(
            lambda: self.printed(process).count("\n") >= 3 or process.poll() is not None, "serve"
        )
        assert process.poll() is None, self.printed(process, "err")
        announced = dict(line.split("=", 1) for line in self.printed(process).splitlines()[:3])
        self._gateways.append(Gateway(process, announced, self.collect))
        return self._gateways[-1]

    @property
    def gateway(self) -> Gateway:
        """The latest one, started on first use, after the test has set up files and settings."""
        return self._gateways[-1] if self._gateways else self.serve()

    def restart(self) -> None:
        self.gateway.stop()
        self.serve()

    def journal(self, event: str | None = None) -> list[Json]:
        done = self.ecluse("log", "--format", "jsonl")
        assert done.returncode == 0, done.stderr
        entries = [json.loads(line) for line in done.stdout.splitlines()]
        return [entry for entry in entries if event in (None, entry["event"])]

    def shut_down(self) -> None:
        if any(process.poll() is None for process in self._processes):
            self.collect()
        try:
            self._stop_processes()
        finally:
            self.collect()

    def _stop_processes(self) -> None:
        for process in self._processes:
            if process.poll() is None:
                process.terminate()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(5)
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
                raise AssertionError(f"ecluse ignored SIGTERM: {process.args!r}")

    def collect_folder(self, folder: Path) -> None:
        for parent, _, names in os.walk(folder):
            for path in (os.path.join(parent, name) for name in names):
                if NOT_OURS.search(path) or os.path.islink(path) or not os.path.isfile(path):
                    continue
                with contextlib.suppress(OSError):  # A run that is under way removes files.
                    data, written = Path(path).read_bytes(), self._written.get(path, [])
                    if data and data not in written:
                        own = self.secrets.found_in(b"\n".join(written)) if written else []
                        name = path.removeprefix(f"{self.root}/")
                        audit.current.add(audit.Place(name, data, True, frozenset(own)))

    def _collect_passing_files(self) -> None:
        """Temporary folders, and each sandbox's store with its stand-ins, end with their run."""
        for folder in (self.root / "tmp").glob("ecluse*"):
            self.collect_folder(folder)
        running = [process.pid for process in self._processes if process.returncode is None]
        for pid in running:
            stores = (Path(f"/proc/{child}/root/run/ecluse") for child in descendants(pid))
            if store := next((each for each in stores if os.path.isdir(each)), None):
                self.collect_folder(store)

    def collect(self) -> None:
        """Gives the audit every file as it is now. A database's log, too, ends with its run."""
        self._collect_passing_files()
        self.collect_folder(self.root)

    def audit(self) -> None:
        """What the end of every test does."""
        self.collect()
        audit.current.check()
