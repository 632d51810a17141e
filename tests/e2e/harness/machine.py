"""A throw-away home and git workspace in which ecluse runs with a clean environment."""

import contextlib
import json
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from .gateway import TIMEOUT, Gateway
from .messages import Json
from .planted import Secrets
from .provider import Provider

REPOSITORY = Path(__file__).resolve().parents[3]
ECLUSE = Path(os.environ.get("ECLUSE", REPOSITORY / "build/release/ecluse")).resolve()

AGENTS_OWN = (".claude", "claude-", ".codex", ".gemini", "opencode", "agents")

T = TypeVar("T")


def eventually(probe: Callable[[], T], what: str, seconds: float = TIMEOUT / 2) -> T:
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return found


def is_sanitized() -> bool:
    return b"__asan_init" in ECLUSE.read_bytes()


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
            **{name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")},
        }
        # Set by a test in which a secret reaches the provider by design.
        self.provider_may_hold_secrets = False
        self._may_hold_secrets: set[Path] = set()
        self._processes: list[subprocess.Popen[bytes]] = []
        self._gateways: list[Gateway] = []
        for folder in (self.workspace, self.programs, self.root / "tmp", self.root / "output"):
            folder.mkdir(parents=True)
        self.write(self.home / ".gitconfig", "[user]\nname = Tester\nemail = tester@example.com\n")
        self.git("init", "--quiet", "--template=", "--initial-branch=main")

    def path(self, name: str | Path) -> str:
        return str(self.workspace / name)

    def write(self, name: str | Path, content: str) -> str:
        """Writes the exact bytes. Only files made here, and the agent's own, may hold secrets."""
        path = self.workspace / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode())
        self._may_hold_secrets.add(path.resolve())
        return str(path)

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
        self._gateways.append(Gateway(process, announced))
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
        for process in self._processes:
            if process.poll() is None:
                process.terminate()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(5)
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
                raise AssertionError(f"ecluse ignored SIGTERM: {process.args!r}")

    def _audited(self) -> Iterator[tuple[str, bytes]]:
        for path in self.root.rglob("*"):
            # An agent saves restored values in its own history: a limit that the manual states.
            agents_own = any(p.startswith(AGENTS_OWN) for p in path.relative_to(self.root).parts)
            if path.is_file() and not (
                path.is_symlink() or agents_own or path in self._may_hold_secrets
            ):
                yield str(path), path.read_bytes()
        for gateway in self._gateways:
            yield from (("an error reply", r.body) for r in gateway.responses if r.status != 200)
        if not self.provider_may_hold_secrets:
            for number, request in enumerate(self.provider.received):
                yield (
                    f"request {number}",
                    f"{request.path}\n{request.headers}".encode() + request.body,
                )

    def audit(self) -> None:
        """No planted secret is in a file or output of ecluse, or reached the provider."""
        leaks = {
            place: found
            for place, data in self._audited()
            if (found := self.secrets.found_in(data))
        }
        assert not leaks, f"secrets leaked: {leaks}"
        for process in self._processes:
            errors = self.printed(process, "err")
            assert "Sanitizer" not in errors and "runtime error:" not in errors, errors
