"""Times a turn through ecluse, beside a direct call, nginx and LiteLLM. Run it by scripts/bench."""

import argparse
import itertools
import os
import re
import select
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import gateway_history as history
from gateway_dialects import ANTHROPIC, DIALECTS, Dialect
from gateway_peers import MASKING, PEERS, SYSTEM_PATH, Programs, Running
from gateway_wire import LAST_CHUNK, PATIENCE_SECONDS, Agent, Provider, chunk

MEGABYTE = 1_000_000
EVENT_GAP_SECONDS = 0.002
EVENT_PATIENCE_SECONDS = 0.02


@dataclass
class Turns:
    """In seconds. The first turn is the cold one: the proxy has seen none of its history."""

    wall: list[float] = field(default_factory=list)
    cpu: list[float] = field(default_factory=list)
    peak_bytes: int = 0


@dataclass
class Stream:
    latency: float
    cpu: float
    held_back: int


@dataclass
class Route:
    name: str
    proxy: Running
    agent: Agent
    provider: Provider
    dialect: Dialect

    def turn(
        self, conversation: history.Conversation, body: bytes, reply: list[history.Json]
    ) -> tuple[float, float]:
        """The wall and CPU time of a turn, after checking that the proxy did its job."""
        self.provider.reply = self.dialect.head() + chunk(self.dialect.reply(reply)) + LAST_CHUNK
        cpu, start = self.proxy.cpu_seconds(), time.perf_counter()
        self.agent.send(self.dialect.path, body)
        self.agent.receive_to_end()
        wall = time.perf_counter() - start
        cpu = self.proxy.settled_cpu_seconds() - cpu

        arrived = self.provider.take_request()
        tokens = set(re.findall(r"ghp_\w+", arrived.decode()))
        wanted = set() if self.name in MASKING else set(conversation.secrets)
        if tokens != wanted:
            raise RuntimeError(f"{self.name} passed on {len(tokens)} secrets, not {len(wanted)}")
        if arrived.count(b"toolu_") != body.count(b"toolu_") or len(arrived) < 0.9 * len(body):
            raise RuntimeError(f"{self.name} did not pass on the whole history")
        if (
            self.dialect.text(self.agent.events()) != reply[0]["text"]
            or f'"{reply[1]["name"]}"'.encode() not in self.agent.events()
        ):
            raise RuntimeError(f"{self.name} changed the reply: {self.agent.events()!r}")
        return wall, cpu

    def stream(self, count: int) -> Stream:
        """Sends prose a few words at a time, and times each event until the agent gets bytes."""
        words = itertools.cycle(history.PROSE.split())
        pieces = ["".join(f" {next(words)}" for _ in range(3)) for _ in range(count)]
        self.provider.reply = None
        self.agent.send(
            self.dialect.path, self.dialect.request(history.Conversation(count, 0).body())
        )
        upstream = self.provider.unanswered.get(timeout=PATIENCE_SECONDS)
        upstream.sendall(self.dialect.head() + chunk(self.dialect.opening()))
        self.agent.receive()

        cpu = self.proxy.settled_cpu_seconds()
        latencies = []
        for piece in pieces:
            while self._readable(EVENT_GAP_SECONDS):
                self.agent.receive()
            event = chunk(self.dialect.delta(piece))
            start = time.perf_counter()
            upstream.sendall(event)
            if self._readable(EVENT_PATIENCE_SECONDS):
                latencies.append(time.perf_counter() - start)
        cpu = self.proxy.settled_cpu_seconds() - cpu

        upstream.sendall(chunk(self.dialect.closing("".join(pieces), None)) + LAST_CHUNK)
        self.agent.receive_to_end()
        if self.dialect.text(self.agent.events()) != "".join(pieces):
            raise RuntimeError(f"{self.name} changed the streamed text")
        return Stream(median(latencies or [float("inf")]), cpu / count, count - len(latencies))

    def _readable(self, seconds: float) -> bool:
        return bool(select.select([self.agent.connection], [], [], seconds)[0])


@contextmanager
def fresh_routes(
    names: list[str], programs: Programs, provider: Provider, dialect: Dialect = ANTHROPIC
) -> Iterator[list[Route]]:
    """New processes, each warmed by one tiny conversation so that lazy start-up is not timed."""
    with ExitStack() as stack:
        routes = []
        for name in names:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            proxy = stack.enter_context(PEERS[name](programs, folder, provider.address))
            route = Route(name, proxy, Agent(proxy.base_url), provider, dialect)
            stack.enter_context(route.agent.connection)
            warm_up = history.Conversation(1, 0)
            route.turn(warm_up, dialect.request(warm_up.body()), warm_up.next_reply())
            routes.append(route)
        yield routes


def time_turns(routes: list[Route], size: int, count: int) -> dict[str, Turns]:
    conversation = history.Conversation(size, count)
    turns = {route.name: Turns() for route in routes}
    for number in range(count + 1):
        body, reply = routes[0].dialect.request(conversation.body()), conversation.next_reply()
        first = number % len(routes)
        for route in routes[first:] + routes[:first]:
            wall, cpu = route.turn(conversation, body, reply)
            turns[route.name].wall.append(wall)
            turns[route.name].cpu.append(cpu)
            turns[route.name].peak_bytes = route.proxy.peak_bytes()
        conversation.advance(reply, conversation.result_size)
    return turns


def added_wall(turns: dict[str, Turns], name: str) -> float:
    return median(turns[name].wall[1:]) - median(turns["direct"].wall[1:])


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:.{3 if seconds < 1e-3 else 2 if seconds < 0.01 else 1}f} ms"


def print_table(title: str, columns: list[str], rows: list[list[str]]) -> None:
    print(f"\n### {title}\n")
    for row in [columns, ["---"] * len(columns), *rows]:
        print("|", " | ".join(row), "|", flush=True)


def print_turns(size: int, turns: dict[str, Turns]) -> None:
    rows = []
    for name, own in turns.items():
        times = [
            median(own.wall[1:]),
            added_wall(turns, name),
            median(own.cpu[1:]),
            own.wall[0],
            own.cpu[0],
        ]
        rows.append([name, *map(milliseconds, times), f"{own.peak_bytes / MEGABYTE:.0f} MB"])
    columns = ["Route", "Turn", "Added", "CPU", "Cold turn", "Cold CPU", "Peak resident"]
    print_table(
        f"{size / MEGABYTE:g} MB of history"
        if size >= MEGABYTE
        else f"{size / 1000:g} KB of history",
        columns,
        rows,
    )


def print_streams(streams: dict[str, Stream]) -> None:
    rows = [
        [
            name,
            milliseconds(own.latency - streams["direct"].latency),
            milliseconds(own.cpu),
            str(own.held_back),
        ]
        for name, own in streams.items()
    ]
    print_table(
        "Each streamed event", ["Route", "Added latency", "CPU", "Events held back whole"], rows
    )


def print_targets(turns: dict[str, Turns], streams: dict[str, Stream]) -> None:
    own, stream = turns["ecluse"], streams["ecluse"]
    rows = []

    def add(target: str, measured: str, met: bool) -> None:
        rows.append([target, measured, "met" if met else "**missed**"])

    if "litellm" in turns:
        ratio = added_wall(turns, "litellm") / added_wall(turns, "ecluse")
        add("Added time at most 1/25 of LiteLLM's", f"1/{ratio:.1f}", ratio >= 25)
    if "nginx" in turns:
        ratio = median(own.cpu[1:]) / median(turns["nginx"].cpu[1:])
        add("CPU at most 4 times nginx's", f"{ratio:.1f} times", ratio <= 4)
    add(
        "Under 50 MB resident",
        f"{own.peak_bytes / MEGABYTE:.0f} MB",
        own.peak_bytes < 50 * MEGABYTE,
    )
    latency = stream.latency - streams["direct"].latency
    add("Under 0.1 ms of CPU per event", milliseconds(stream.cpu), stream.cpu < 1e-4)
    add("Under 0.1 ms added per event", milliseconds(latency), latency < 1e-4)
    print_table("Targets for ecluse, at 1 MB", ["Target", "Measured", "Result"], rows)


def compare_dialects(
    names: list[str], programs: Programs, provider: Provider, arguments: argparse.Namespace
) -> None:
    """LiteLLM is left out: its time in the tables above is the yardstick for all."""
    rows = []
    for name in arguments.dialects:
        with fresh_routes(names, programs, provider, DIALECTS[name]) as routes:
            turns = time_turns(routes, MEGABYTE, arguments.turns)
            streams = {route.name: route.stream(arguments.events) for route in routes}
        own, stream = turns["ecluse"], streams["ecluse"]
        cpu = median(own.cpu[1:])
        rows.append(
            [
                name,
                milliseconds(added_wall(turns, "ecluse")),
                milliseconds(cpu),
                f"{cpu / median(turns['nginx'].cpu[1:]):.1f} times" if "nginx" in turns else "",
                f"{own.peak_bytes / MEGABYTE:.0f} MB",
                milliseconds(stream.latency - streams["direct"].latency),
                milliseconds(stream.cpu),
            ]
        )
    columns = ["Dialect", "Added", "CPU", "Of nginx's", "Peak resident"]
    print_table("Each dialect, at 1 MB", [*columns, "Added per event", "CPU per event"], rows)


def byte_count(text: str) -> int:
    found = re.fullmatch(r"([1-9]\d*)(KB|MB)", text.upper())
    if not found:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 10KB or 1MB")
    return int(found[1]) * (1000 if found[2] == "KB" else MEGABYTE)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/bench gateway", description=__doc__, allow_abbrev=False
    )
    parser.add_argument(
        "--sizes",
        nargs="+",
        type=byte_count,
        default=[10_000, MEGABYTE, 10 * MEGABYTE],
        help="default: 10KB 1MB 10MB",
    )
    parser.add_argument(
        "--peers",
        nargs="+",
        choices=PEERS,
        default=list(PEERS)[:-1],
        help="default: all but the last",
    )
    parser.add_argument(
        "--dialects", nargs="*", choices=DIALECTS, default=list(DIALECTS), help="default: all"
    )
    parser.add_argument(
        "--turns", type=int, default=21, help="timed turns at each size (default: 21)"
    )
    parser.add_argument("--events", type=int, default=1000, help="timed events (default: 1000)")
    parser.add_argument(
        "--cache",
        type=Path,
        default=Path("build/bench"),
        help="where LiteLLM is installed (default: build/bench)",
    )
    parser.add_argument(
        "--ecluse", type=Path, default=Path("build/release/ecluse"), help="the program to time"
    )
    arguments = parser.parse_args()
    if min(arguments.turns, arguments.events) < 1:
        parser.error("--turns and --events must be at least 1")
    return arguments


def isolate(arguments: argparse.Namespace) -> None:
    """Installs the peers, then starts again in a network namespace that has only loopback."""
    if os.environ.get("ECLUSE_BENCH_ISOLATED"):
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        return
    jobs = ["bench", "litellm"] if "litellm" in arguments.peers else ["bench"]
    setup = Path(__file__).resolve().parent.parent / "scripts/setup"
    subprocess.run(
        [setup, *jobs],
        env={**os.environ, "BENCH_CACHE": str(arguments.cache.resolve())},
        check=True,
    )
    command = ["unshare", "--map-root-user", "--net", sys.executable, *sys.argv]
    os.execvpe(command[0], command, {"PATH": SYSTEM_PATH, "ECLUSE_BENCH_ISOLATED": "1"})


def main() -> None:
    arguments = parse_arguments()
    isolate(arguments)
    names = [name for name in PEERS if name == "direct" or name in arguments.peers]
    programs = Programs(
        arguments.ecluse.resolve(), arguments.cache.resolve() / "litellm/bin/litellm"
    )
    provider = Provider(2 * max(arguments.sizes) + 10_000 * arguments.turns + MEGABYTE)
    print(
        f"Medians of {arguments.turns} turns and of {arguments.events} events, "
        f"on {os.cpu_count()} cores with a load of {os.getloadavg()[0]:.1f} at the start."
    )

    turns = {}
    for size in arguments.sizes:
        with fresh_routes(names, programs, provider) as routes:
            turns[size] = time_turns(routes, size, arguments.turns)
        print_turns(size, turns[size])
    with fresh_routes(names, programs, provider) as routes:
        streams = {route.name: route.stream(arguments.events) for route in routes}
    print_streams(streams)
    if "ecluse" in names and MEGABYTE in turns:
        print_targets(turns[MEGABYTE], streams)
        if arguments.dialects:
            compare_dialects([n for n in names if n != "litellm"], programs, provider, arguments)


if __name__ == "__main__":
    main()
