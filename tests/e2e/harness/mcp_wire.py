"""Plays the agent and the server, line by line, on both sides of `ecluse mcp`."""

import functools
import json
import os
import queue
import subprocess
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import jsonschema
import pytest

from .gateway import TIMEOUT
from .machine import REPOSITORY, Machine
from .messages import Json

OLD, NEW = "2025-11-25", "2026-07-28"
META = {
    "io.modelcontextprotocol/protocolVersion": NEW,
    "io.modelcontextprotocol/clientCapabilities": {},
}
SERVER = "exec 3<&0; cat <&3 >$0/in & exec cat <$0/out"


@functools.cache
def _definitions(version: str) -> Json:
    path = REPOSITORY.parent / f"shared/standards/mcp/mcp-{version}.schema.json"
    if not path.exists():
        pytest.skip("the official schemas are not in ../shared")
    return json.loads(path.read_text())["$defs"]


def check_schema(value: Json, kind: str, version: str) -> None:
    jsonschema.Draft202012Validator(
        {"$defs": _definitions(version), "$ref": f"#/$defs/{kind}"}
    ).validate(value)


def text_result(text: str) -> Json:
    return {"content": [{"type": "text", "text": text}]}


def text_of(response: Json) -> str:
    return response["result"]["content"][0]["text"]


class End:
    def __init__(self, reader: IO[bytes], writer: IO[bytes]) -> None:
        self.writer = writer
        self._lines: queue.Queue[bytes] = queue.Queue()
        threading.Thread(target=self._gather, args=(reader,), daemon=True).start()

    def _gather(self, reader: IO[bytes]) -> None:
        with reader:
            for line in reader:
                self._lines.put(line)
        self._lines.put(b"")

    def write(self, line: bytes) -> None:
        self.writer.write(line)
        self.writer.flush()

    def send(self, **members: Any) -> None:
        self.write(json.dumps({"jsonrpc": "2.0", **members}).encode() + b"\n")

    def line(self) -> bytes:
        return self._lines.get(timeout=TIMEOUT)

    def receive(self) -> Json:
        return json.loads(self.line())


class Agent(End):
    def __init__(self, machine: Machine, *arguments: str, inside: Sequence[str] = ()) -> None:
        self.machine = machine
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = machine.start(*inside, "mcp", *arguments, **pipes)
        assert self.process.stdout and self.process.stdin
        super().__init__(self.process.stdout, self.process.stdin)

    def call(self, number: int = 1, tool: str = "look", **arguments: Any) -> None:
        self.send(id=number, method="tools/call", params={"name": tool, "arguments": arguments})

    def end(self) -> int:
        self.writer.close()
        return self.process.wait(TIMEOUT)

    @property
    def log(self) -> str:
        return self.machine.printed(self.process, "err")


def in_sandbox(machine: Machine) -> list[str]:
    return ["run", str(machine.program)]


class Wire:
    def __init__(self, machine: Machine, inside: Sequence[str] = ()) -> None:
        pipes = Path(tempfile.mkdtemp(dir=machine.workspace))
        for name in ("in", "out"):
            os.mkfifo(pipes / name)
        server = ("--name", "shop", "--", "sh", "-c", SERVER, str(pipes))
        self.agent = Agent(machine, *server, inside=inside)
        # Opened for both directions, so that a wrapper which fails to start hangs no test.
        ends = (os.open(pipes / name, os.O_RDWR) for name in ("in", "out"))
        self.server = End(os.fdopen(next(ends), "rb"), os.fdopen(next(ends), "wb"))

    def ask(self, method: str, result: Json, **params: Any) -> Json:
        """What the agent gets when the server answers with `result`."""
        self.agent.send(id=7, method=method, params=params)
        assert self.server.receive()["params"] == params
        self.server.send(id=7, result=result)
        return self.agent.receive()

    def show(self, text: str) -> str:
        return text_of(self.ask("tools/call", text_result(text), name="look"))

    def refusal(self, **arguments: Any) -> str:
        self.agent.call(**arguments)
        answer = self.agent.receive()
        assert answer["result"]["isError"]
        return text_of(answer)
