"""Many streams at once, for long: no error, no value out of place, and nothing that keeps growing.

Each workspace has its own `ecluse serve`, with default settings, and all share one state folder.
The providers are scripted, and write at a real model's pace.
"""

import argparse
import asyncio
import itertools
import json
import os
import random
import re
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

sys.path.append(str(Path(__file__).parents[1] / "tests/e2e"))

from harness import messages, network
from harness.conversation import REFUSAL, REFUSED_TOOL, UNKNOWN_TOOL
from harness.dialects import DIALECTS
from harness.machine import Machine
from harness.planted import MARKER, Secrets, markers
from harness.provider import Provider
from harness.search import FRAGMENT

Json = dict[str, Any]

SECONDS_BETWEEN_EVENTS = 0.1
PATIENCE_SECONDS = 120
WORDS = ["the", "order", "total", "is", "rounded", "before", "tax", "so", "each", "test", "fails"]
LONG_RUN = re.compile(rb"[A-Za-z0-9]{%d,}" % FRAGMENT)
# How far the last third of the run may lie above the middle third.
SLACK = {"memory": 1.10, "threads": 1.05, "descriptors": 1.05}
SECONDS_TO_SETTLE = 120  # A shorter run is too uneven for that to be judged.
# At rest, what may remain of the connections to the provider that are kept for reuse.
KEPT_DESCRIPTORS = 32 * 4


def check(holds: object, failure: str) -> None:
    if not holds:
        raise AssertionError(failure)


def chunk(data: bytes) -> bytes:
    return b"%x\r\n%s\r\n" % (len(data), data)


async def read_head(reader: asyncio.StreamReader) -> tuple[str, dict[str, str]]:
    first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
    return first, {name.lower(): value for name, value in (x.split(": ", 1) for x in lines)}


async def read_body(reader: asyncio.StreamReader, headers: dict[str, str]) -> bytes:
    if "content-length" in headers:
        return await reader.readexactly(int(headers["content-length"]))
    parts = []
    while size := int(await reader.readline(), 16):
        parts.append((await reader.readexactly(size + 2))[:-2])
    await reader.readline()
    return b"".join(parts)


class Workspace:
    def __init__(self, soak: "Soak", number: int) -> None:
        machine = soak.machine
        self.folder: Path = machine.home / f"project-{number}"
        machine.git("init", "--quiet", str(self.folder))
        self.value = soak.plant(machine.secrets.shapeless())
        machine.write(self.folder / ".env", f"SESSION_SECRET={self.value}\n")
        # Most systems start a program with this limit.
        self.gateway = machine.serve(cwd=self.folder, under=["prlimit", "--nofile=1024:"])
        self.at_start = self.sample()
        self.samples: list[dict[str, float]] = []

    def sample(self) -> dict[str, float]:
        process = Path(f"/proc/{self.gateway.process.pid}")
        status = dict(line.split(":") for line in (process / "status").read_text().splitlines())
        ticks = (process / "stat").read_text().split()[13:15]
        return {
            "memory": int(status["RssAnon"].split()[0]) / 1024,
            "threads": int(status["Threads"]),
            "descriptors": len(os.listdir(process / "fd")),
            "seconds": sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"),
        }

    def is_at_rest(self) -> bool:
        more = {figure: now - self.at_start[figure] for figure, now in self.sample().items()}
        return more["threads"] <= 2 and more["descriptors"] <= KEPT_DESCRIPTORS + 8

    def thirds(self, figure: str) -> list[float]:
        size = len(self.samples) // 3
        parts = (self.samples[:size], self.samples[size:-size], self.samples[-size:])
        return [statistics.median(each[figure] for each in part) for part in parts]


class Conversation:
    """Plays the agent, and tells the provider what the model says next."""

    def __init__(self, soak: "Soak", number: int, workspace: Workspace) -> None:
        self.soak, self.number, self.workspace = soak, number, workspace
        self.dialect = DIALECTS[number % len(DIALECTS)]
        self.random = random.Random(number)
        self.history: list[Json] = []
        self.seen: list[Json] = []  # The history as the provider last got it.
        self.reply: list[Json] = []
        self.file = workspace.folder / f"settings_{number}.py"
        self.url = urlsplit(workspace.gateway.announced[self.dialect.variable])

    def prose(self, words: int) -> str:
        return " ".join(self.random.choices(WORDS, k=words))

    def receive(self, body: bytes) -> None:
        check(not self.soak.holds_a_value(body), "a value reached the provider")
        history = self.dialect.history(json.loads(body))
        check(history[: len(self.seen)] == self.seen, "the past was not replayed exactly")
        calls = [b for m in history for b in m["content"] if b["type"] == "tool_use"]
        check(all(b["name"] != REFUSED_TOOL for b in calls), "a refused call was not put back")
        self.seen = history

    def last_seen(self) -> str:
        return "\n".join(messages.strings(self.seen[-1]))

    async def turn(self, said: Json | str, wanted: Json | None = None, quoting: str = "") -> Json:
        """Sends `said`. The model answers with prose and `wanted`, which is returned as it came."""
        prose = messages.text(f"{self.prose(self.random.randrange(20, 140))} {quoting} done.")
        self.reply = [prose, wanted] if wanted else [prose]
        self.history.append(messages.user(said))
        body = messages.encode(self.dialect.request(self.history, True))
        self.writer.write(
            f"POST {self.url.path}{self.dialect.route(True)} HTTP/1.1\r\nHost: localhost\r\n"
            f"x-conversation: {self.number}\r\nContent-Length: {len(body)}\r\n\r\n".encode()
            + body
        )
        sent = time.monotonic()
        async with asyncio.timeout(PATIENCE_SECONDS):
            status, headers = await read_head(self.reader)
            self.soak.waits.append(time.monotonic() - sent)
            reply = await read_body(self.reader, headers)
        check(" 200" in status, f"{status}: {reply[:300]!r}")
        blocks: list[Json] = self.dialect.blocks(reply)
        check(blocks[0] == prose and len(blocks) == len(self.reply), "the prose was changed")
        self.history.append(messages.assistant(*blocks))
        self.soak.counts["turns"] += 1
        return blocks[-1]

    async def refused(self, said: Json, wanted: Json) -> Json:
        delivered = await self.turn(said, wanted)
        check(delivered["name"] == REFUSED_TOOL, f"this call was let through: {wanted}")
        check(not self.soak.holds_a_value(repr(delivered).encode()), "a refusal holds a value")
        self.soak.counts["refusals"] += 1
        answer: Json = messages.result(wanted, UNKNOWN_TOOL, is_error=True)
        return answer

    async def talk(self) -> None:
        call, result, secrets = messages.call, messages.result, self.soak.machine.secrets
        # With a digit, or it may read as words. Detection has a benchmark of its own.
        token = self.soak.plant(secrets.token())
        password = self.soak.plant(secrets.plant(f"{secrets.noise(9)}7{secrets.noise(10)}"))
        content = f'TOKEN = "{token}"\npassword = "{password}"\n# {self.prose(400)}\n'
        self.file.write_text(content)
        path = str(self.file)

        read = call("Read", file_path=path)
        await self.turn(f"Task {self.number}: {self.prose(200)}", read)
        printing = call("Bash", command="./report")
        await self.turn(result(read, content), printing)
        own = markers(self.last_seen())
        check(len(own) == 2, f"expected two markers, not {own}")
        masked = content.replace(token, own[0]).replace(password, own[1])
        foreign = self.random.choice(self.soak.recent_markers)
        self.soak.recent_markers[self.number % len(self.soak.recent_markers)] = own[0]

        # The output has values with nothing around them, and the model quotes a marker.
        write = call("Write", file_path=path, content=masked + "DEBUG = False\n")
        printed = result(printing, f"saw {self.workspace.value} and {password}")
        delivered = await self.turn(printed, write, quoting=own[1])
        check(delivered["input"]["content"] == content + "DEBUG = False\n", "a wrong restore")
        self.file.write_text(delivered["input"]["content"])
        self.soak.counts["restored writes"] += 1

        # A marker of another conversation, which is in another workspace as often as not.
        theft = call("Write", file_path=path, content=f'{masked}OTHER = "{foreign}"\n')
        answer = await self.refused(result(write, "Written."), theft)
        forbidden = [call("Read", file_path=".env"), call("Bash", command=f"echo '{own[0]}'")]
        answer = await self.refused(answer, self.random.choice(forbidden))
        await self.turn(answer)
        check(REFUSAL in self.last_seen(), "the model was not told of the refusal")

    async def run(self) -> None:
        self.reader, self.writer = await asyncio.open_connection(self.url.hostname, self.url.port)
        try:
            await self.talk()
        finally:
            self.writer.close()
            self.file.unlink(missing_ok=True)


class Soak:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.counts: Counter[str] = Counter()
        self.errors: Counter[str] = Counter()
        self.waits: list[float] = []
        self.streaming = 0
        self.streaming_samples: list[int] = []
        self.recent_markers: list[str] = []
        self._fragments: set[bytes] = set()
        self._numbers = itertools.count()
        self._conversations: dict[int, Conversation] = {}

    def plant(self, value: str) -> str:
        raw = value.encode()
        self._fragments.update(raw[at : at + FRAGMENT] for at in range(len(raw) - FRAGMENT + 1))
        return value

    def holds_a_value(self, data: bytes) -> bool:
        runs = set(LONG_RUN.findall(data))
        pieces = (run[at : at + FRAGMENT] for run in runs for at in range(len(run) - FRAGMENT + 1))
        return not self._fragments.isdisjoint(pieces)

    async def provide(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                _, headers = await read_head(reader)
                conversation = self._conversations[int(headers["x-conversation"])]
                conversation.receive(await read_body(reader, headers))
                await self.stream(conversation, writer)
        except (asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
            pass  # The agent's side tells whether that was too early.
        except Exception as error:
            self.errors[f"at the provider: {error!r}"] += 1
        finally:
            writer.close()

    async def stream(self, conversation: Conversation, writer: asyncio.StreamWriter) -> None:
        dialect = conversation.dialect
        head = f"Content-Type: {dialect.stream_type}\r\nTransfer-Encoding: chunked"
        writer.write(f"HTTP/1.1 200 OK\r\n{head}\r\n\r\n".encode())
        self.streaming += 1
        for frame in dialect.frames(messages.message(conversation.reply), cut=24):
            await asyncio.sleep(SECONDS_BETWEEN_EVENTS)
            writer.write(chunk(frame))
        writer.write(chunk(b""))
        self.streaming -= 1

    async def keep_talking(self, workspace: Workspace, until: float) -> None:
        while time.monotonic() < until and self.errors.total() < 20:
            number = next(self._numbers)
            conversation = self._conversations[number] = Conversation(self, number, workspace)
            try:
                await conversation.run()
                self.counts["conversations"] += 1
            except Exception as error:
                self.errors[f"{conversation.dialect.name}: {error!r}"] += 1
            del self._conversations[number]

    async def run(self, options: argparse.Namespace) -> list[Workspace]:
        provider = await asyncio.start_server(self.provide, "127.0.0.1", backlog=1024)
        url = f"http://127.0.0.1:{provider.sockets[0].getsockname()[1]}"
        for name in [name for name in self.machine.env if name.endswith("_BASE_URL")]:
            self.machine.env[name] = url + urlsplit(self.machine.env[name]).path
        workspaces = [Workspace(self, number) for number in range(options.workspaces)]
        first = self.machine.ecluse("mask", stdin=self.plant(self.machine.secrets.token())).stdout
        check(MARKER.fullmatch(first), first)
        self.recent_markers = [first] * options.streams

        until = time.monotonic() + options.seconds
        seats = itertools.islice(itertools.cycle(workspaces), options.streams)
        talks = asyncio.gather(*(self.keep_talking(workspace, until) for workspace in seats))
        while time.monotonic() < until and not talks.done():
            await asyncio.sleep(options.seconds / 60)
            self.streaming_samples.append(self.streaming)
            for workspace in workspaces:
                workspace.samples.append(workspace.sample())
        await talks
        deadline = time.monotonic() + 30
        while not all(workspace.is_at_rest() for workspace in workspaces):
            if time.monotonic() > deadline:
                self.errors[f"not at rest: {[each.sample() for each in workspaces]}"] += 1
                break
            await asyncio.sleep(0.1)
        provider.close()
        return workspaces


def report(soak: Soak, workspaces: list[Workspace], options: argparse.Namespace) -> None:
    waits = statistics.quantiles(soak.waits, n=100)
    seconds = sum(workspace.samples[-1]["seconds"] for workspace in workspaces)
    print(
        f"{options.streams} agents in {len(DIALECTS)} wire formats for {options.seconds} s, with a"
        f" median of {statistics.median(soak.streaming_samples):.0f} streams at once:",
        ", ".join(f"{count:,} {name}" for name, count in soak.counts.items()) + ".",
        f"The first byte took {waits[49] * 1000:.1f} ms at the median and {waits[98] * 1000:.0f} ms"
        f" at the 99th percentile. ecluse used {seconds / options.seconds:.0%} of one core.\n",
    )
    print("| Median in each third of the run | Memory (MiB) | Threads | Descriptors |")
    print("|---|---|---|---|")
    for number, workspace in enumerate(workspaces, 1):
        thirds = {figure: workspace.thirds(figure) for figure in SLACK}
        cells = (", ".join(f"{each:.0f}" for each in three) for three in thirds.values())
        print(f"| Workspace {number} | {' | '.join(cells)} |")
        for figure, (_, middle, last) in thirds.items():
            if last > middle * SLACK[figure] and options.seconds >= SECONDS_TO_SETTLE:
                soak.errors[f"{figure} grew from {middle:.0f} to {last:.0f}"] += 1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--streams", type=int, default=200)
    parser.add_argument("--workspaces", type=int, default=2)
    options = parser.parse_args()
    network.isolate()
    with tempfile.TemporaryDirectory(prefix="ecluse-soak-") as folder:
        machine = Machine(Path(folder), Provider(), Secrets("soak"))
        soak = Soak(machine)
        try:
            workspaces = asyncio.run(soak.run(options))
            soak.errors.update(entry["message"] for entry in machine.journal("error"))
        finally:
            machine.shut_down()
        if len(soak.streaming_samples) >= 3:
            report(soak, workspaces, options)
        try:
            machine.audit()
        except AssertionError as error:
            soak.errors[str(error)[:8000]] += 1
    print(f"\nErrors: {soak.errors.total()}")
    for failure, count in soak.errors.most_common():
        print(f"- {count} × {failure}")
    return 1 if soak.errors else 0


if __name__ == "__main__":
    sys.exit(main())
