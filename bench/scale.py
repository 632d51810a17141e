"""Times the gateway on large jobs and on a tenth of each, to show how time and memory grow.

Each job runs in a new `ecluse serve`, with the patterns but no classifier.
"""

import argparse
import base64
import re
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import gateway_peers
from gateway_dialects import DIALECTS, Dialect
from gateway_history import Conversation, Json
from gateway_peers import Programs, Running
from gateway_wire import LAST_CHUNK, Agent, Provider, chunk
from scan_inputs import ROOT

from gateway import MEGABYTE, milliseconds, print_table

# About what a provider puts in each event of a call's arguments.
PIECE_SIZE = 40


@dataclass
class Job:
    programs: Programs
    provider: Provider
    dialect: Dialect
    folder: Path
    size: int

    def __post_init__(self) -> None:
        self.conversation = Conversation(1, 0)
        self.work = self.folder / "work"
        self.work.mkdir()
        self.cpu: dict[str, float] = {}
        self.peak_bytes = 0

    @contextmanager
    def serving(self) -> Iterator[None]:
        with gateway_peers.ecluse(self.programs, self.folder, self.provider.address) as proxy:
            self.proxy: Running = proxy
            self.agent = Agent(proxy.base_url)
            with self.agent.connection:
                self.turn("start")
                self.cpu["start"] = proxy.cpu_seconds()
                yield
            self.peak_bytes = proxy.peak_bytes()

    def turn(self, name: str, reply: list[Json] | None = None) -> bytes:
        """Returns what the provider got, after checking that it got no secret."""
        reply = reply or self.conversation.next_reply()
        self.provider.reply = self.dialect.head() + chunk(self.dialect.reply(reply)) + LAST_CHUNK
        body = self.dialect.request(self.conversation.body())
        before = self.proxy.settled_cpu_seconds()
        self.agent.send(self.dialect.path, body)
        self.agent.receive_to_end()
        self.cpu[name] = self.proxy.settled_cpu_seconds() - before
        arrived = self.provider.take_request()
        if set(re.findall(r"\w{20,}", arrived.decode())) & set(self.conversation.secrets):
            raise RuntimeError(f"a secret reached the provider in the turn '{name}'")
        if len(arrived) < 0.9 * len(body):
            raise RuntimeError(f"the provider did not get the whole turn '{name}'")
        return arrived

    def next_turn(self) -> None:
        self.conversation.advance(self.conversation.next_reply(), 4000)
        self.turn("the next turn")

    def call(self, tool: str, **arguments: str) -> list[Json]:
        prose, call = self.conversation.next_reply()
        return [prose, {**call, "name": tool, "input": arguments}]

    def answer(self, reply: list[Json], result: str) -> None:
        self.conversation.add("assistant", *reply)
        block = {"type": "tool_result", "tool_use_id": reply[-1]["id"], "content": result}
        self.conversation.add("user", block)

    def write_back(self, text: str, secrets: list[str], arrived: bytes) -> None:
        """The model writes a file again, with the markers that it was shown for its secrets."""
        markers = re.findall("⟦ecluse:[^⟧]*⟧", arrived.decode())[-len(secrets) :]
        marker_of = dict(zip(secrets, markers, strict=True))
        path = str(self.work / "settings.py")
        Path(path).write_text(text)
        masked = re.sub(r"\w{20,}", lambda word: marker_of.get(word[0], word[0]), text)
        reply = self.call("Write", file_path=path, content=masked)
        self.turn("restored in a call", reply)
        if not set(secrets) <= set(re.findall(r"\w{20,}", self.agent.events().decode("latin-1"))):
            raise RuntimeError("the call did not get its values back")
        reply[-1]["input"]["content"] = text
        self.answer(reply, "Done.")
        self.turn("put back in the history")


def history(job: Job) -> None:
    with job.serving():
        job.conversation = Conversation(job.size, 0)
        job.turn("all new")
        job.next_turn()
    first_peak = job.peak_bytes
    with job.serving():
        job.cpu["after a restart"] = job.cpu["start"]
    job.peak_bytes = max(first_peak, job.peak_bytes)


def image(job: Job) -> None:
    pixels = b"\x89PNG\r\n\x1a\n" + job.conversation.random.randbytes(job.size)
    source = {"type": "base64", "media_type": "image/png"}
    with job.serving():
        data = base64.b64encode(pixels).decode()
        job.conversation.add("user", {"type": "image", "source": {**source, "data": data}})
        job.turn("new")
        job.next_turn()


def tool_call(job: Job) -> None:
    with job.serving():
        secret = job.conversation.secrets[-1]
        text = f'client = Client("{secret}")\n{job.conversation.code(job.size)}'
        job.write_back(text, [secret], job.turn("start"))


def known_secrets(job: Job) -> None:
    secrets = [job.conversation.word(24 + number % 24) for number in range(job.size)]
    lines = [f'SERVICE_{number}_TOKEN="{secret}"\n' for number, secret in enumerate(secrets)]
    (job.work / ".env").write_text("".join(lines))
    with job.serving():
        job.cpu["learnt at the start"] = job.cpu["start"]
        job.conversation.secrets += secrets
        text = "".join(f"connect({number}, '{secret}')\n" for number, secret in enumerate(secrets))
        job.answer(job.call("Bash", command="./show"), text)
        job.write_back(text, secrets, job.turn("all in one result"))
        job.next_turn()


def ledger_rows(job: Job) -> None:
    with job.serving():
        pass
    counted = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)"
    with closing(sqlite3.connect(job.folder / "home/.local/state/ecluse/ledger.db")) as ledger:
        ledger.execute("PRAGMA cache_size = -400000")
        for table, row in [
            ("sent", "randomblob(16), '[]', 0, 0, random()"),
            ("calls", "NULL, randomblob(16), randomblob(16), x''"),
        ]:
            ledger.execute(f"{counted} INSERT INTO {table} SELECT {row} FROM n", [job.size // 2])
        ledger.commit()
    with job.serving():
        job.cpu["the start"] = job.cpu["start"]
        job.conversation = Conversation(MEGABYTE, 0)
        job.turn("1 MB of new history")
        job.next_turn()


# Each with its full size, and whether the dialect matters to it.
JOBS: dict[str, tuple[Callable[[Job], None], str, int, bool]] = {
    "history": (history, "10 MB of history", 10 * MEGABYTE, True),
    "image": (image, "A 20 MB image", 20 * MEGABYTE, True),
    "call": (tool_call, "A 5 MB tool call", 5 * MEGABYTE, True),
    "secrets": (known_secrets, "10,000 known secrets", 10_000, False),
    "ledger": (ledger_rows, "A million ledger rows", 1_000_000, False),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench scale", description=__doc__)
    parser.add_argument("--ecluse", type=Path, default=ROOT / "build/release/ecluse")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--dialects", nargs="+", choices=DIALECTS, default=list(DIALECTS))
    arguments = parser.parse_args()
    programs = Programs(arguments.ecluse.resolve(), Path())
    provider = Provider(40 * MEGABYTE)

    def run(work: Callable[[Job], None], dialect: str, size: int) -> Job:
        with tempfile.TemporaryDirectory() as folder:
            job = Job(programs, provider, type(DIALECTS[dialect])(PIECE_SIZE), Path(folder), size)
            work(job)
        return job

    for name in arguments.jobs:
        work, title, size, by_dialect = JOBS[name]
        rows = []
        for dialect in arguments.dialects if by_dialect else arguments.dialects[:1]:
            tenth, whole = run(work, dialect, size // 10), run(work, dialect, size)
            steps = [step for step in whole.cpu if step != "start"]
            times = [f"{milliseconds(whole.cpu[s])} ({milliseconds(tenth.cpu[s])})" for s in steps]
            peak = f"{whole.peak_bytes / MEGABYTE:.0f} MB ({tenth.peak_bytes / MEGABYTE:.0f} MB)"
            rows.append([dialect, *times, peak])
        columns = ["Dialect", *(step[0].upper() + step[1:] for step in steps), "Peak resident"]
        print_table(f"{title}: CPU time (and that of a tenth of the job)", columns, rows)


if __name__ == "__main__":
    main()
