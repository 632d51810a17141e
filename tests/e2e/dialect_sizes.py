"""The gateway's CPU time and peak memory in each dialect, at the usual size and at ten times it.

The classifier is off. Each figure is from a gateway of its own.
"""

import argparse
import base64
import random
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from harness.dialect import Dialect
from harness.dialects import ANTHROPIC, CHAT, GEMINI, KIRO, RESPONSES
from harness.machine import Machine
from harness.messages import Json, assistant, call, encode, result, user
from harness.planted import Secrets
from harness.provider import Provider, Raw, Reply

Turn = tuple[Json, list[bytes]]  # A request, and the events of its reply.
LINE = "    total = add(total, price_of(item))  # Before tax.\n"


def history(dialect: Dialect, scale: int) -> Turn:
    messages = [user("Go.")]
    for number in range(3000 * scale):
        wanted = call("Bash", command=f"make part{number}")
        messages += [assistant(wanted), user(result(wanted, f"Built part {number}.\n{LINE}"))]
    return dialect.request(messages, True), Reply("Done.").frames(dialect)


def image(dialect: Dialect, scale: int) -> Turn:
    data = base64.b64encode(b"\x89PNG\r\n\x1a\n" + random.randbytes(1_500_000 * scale)).decode()
    url = f"data:image/png;base64,{data}"
    source = {"type": "base64", "media_type": "image/png", "data": data}
    picture = {"images": [{"format": "png", "source": {"bytes": data}}]}
    bodies: dict[Dialect, Json] = {
        ANTHROPIC: {"messages": [user({"type": "image", "source": source})]},
        CHAT: {"messages": [user({"type": "image_url", "image_url": {"url": url}})]},
        RESPONSES: {"input": [user({"type": "input_image", "image_url": url})]},
        GEMINI: {
            "contents": [{"parts": [{"inlineData": {"mimeType": "image/png", "data": data}}]}]
        },
        KIRO: {"conversationState": {"currentMessage": {"userInputMessage": picture}}},
    }
    return bodies[dialect], Reply("Done.").frames(dialect)


def large_call(cut: int | None) -> Callable[[Dialect, int], Turn]:
    def turn(dialect: Dialect, scale: int) -> Turn:
        wanted = call("Write", file_path="a.py", content=LINE * (500_000 * scale // len(LINE)))
        return dialect.request([user("Go.")], True), Reply(wanted, cut=cut).frames(dialect)

    return turn


def many_calls(dialect: Dialect, scale: int) -> Turn:
    calls = (call("Read", file_path=f"{number}.py") for number in range(100 * scale))
    return dialect.request([user("Go.")], True), Reply(*calls).frames(dialect)


# Each with the turn that is measured: the second finds its history in the ledger.
CASES: dict[str, tuple[Callable[[Dialect, int], Turn], int]] = {
    "History of 1 and 10 MB, new": (history, 1),
    "The same, known": (history, 2),
    "Image of 2 and 20 MB": (image, 1),
    "Call of 0.5 and 5 MB, in 20-byte deltas": (large_call(20), 1),
    "The same, in one": (large_call(None), 1),
    "100 and 1,000 calls": (many_calls, 1),
}


def measure(dialect: Dialect, turn: Turn, turns: int) -> str:
    body, reply = encode(turn[0]), b"".join(turn[1])
    provider = Provider()
    provider.otherwise = Raw([reply], headers={"content-type": dialect.stream_type})
    with tempfile.TemporaryDirectory() as root:
        machine = Machine(Path(root), provider, Secrets("none"))
        machine.configure('injection.content_model = "none"\ninjection.rules_model = "none"')
        gateway = machine.gateway
        pid = gateway.process.pid
        clock = (~pid << 3) | 2  # That process's CPU time, as clock_getcpuclockid makes it.
        gateway.send(None, "/v1/models", method="GET")  # It loads libcurl.
        for _ in range(turns):
            before = time.clock_gettime(clock)
            got = gateway.send(body, dialect.route(True), prefix=gateway.prefix(dialect))
            assert got.status == 200 and b"ecluse" not in got.body, got.body[-500:]
        took = time.clock_gettime(clock) - before
        peak = Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]
        machine.shut_down()
    provider.close()
    return f"{took * 1000:.0f} ms, {int(peak) // 1000} MB"


def main() -> None:
    dialects = {each.name: each for each in (ANTHROPIC, CHAT, RESPONSES, GEMINI, KIRO)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dialect", choices=dialects, action="append")
    parser.add_argument("--case", default="", help="only those whose name has this")
    arguments = parser.parse_args()
    chosen = [dialects[name] for name in arguments.dialect or dialects]
    print(f"| | {' | '.join(each.name for each in chosen)} |\n|---|{'--:|' * len(chosen)}")
    for name, (make, turns) in CASES.items():
        if arguments.case in name:
            cells = (
                " → ".join(measure(each, make(each, scale), turns) for scale in (1, 10))
                for each in chosen
            )
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
