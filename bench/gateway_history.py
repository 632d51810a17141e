"""A seeded conversation in the shape that Claude Code sends, filled with real source code."""

import json
import random
import string
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Json = dict[str, Any]

MODEL = "claude-sonnet-4-5"
CACHED = {"cache_control": {"type": "ephemeral"}}
PROSE = (
    "The parser keeps its position between calls, so I will read how the caller resets it "
    "before I change the loop and run the tests again. "
)


def encode(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()


def source_lines() -> Iterator[str]:
    """Python's standard library, over and over."""
    library = Path(sysconfig.get_path("stdlib"))
    while True:
        for file in sorted(library.glob("*.py")):
            yield from file.read_text(errors="replace").splitlines()


class Conversation:
    """`size` bytes long in the middle of the `turns` turns that are still to come."""

    def __init__(self, size: int, turns: int) -> None:
        self.random = random.Random(size)
        self.lines = source_lines()
        self.secrets: list[str] = []
        self.steps = 0
        self.result_size = min(size // 50, 4000)
        self.preamble = self._preamble(min(size // 5, 50_000))
        self.messages: list[Json] = []
        self.add("user", {"type": "text", "text": f"Fix the failing test in parser {size}."})

        step_overhead = 450
        room = size - turns // 2 * (self.result_size + step_overhead) - len(encode(self.body()))
        while True:
            result_size = self.random.randint(self.result_size // 10, self.result_size * 2)
            self.advance(self.next_reply(), result_size)
            room -= len(encode(self.messages[-2:]))
            if room < self.result_size:
                break

    def body(self) -> Json:
        *earlier, last = self.messages
        last = {**last, "content": [{**block, **CACHED} for block in last["content"]]}
        return {"model": MODEL, "messages": [*earlier, last], **self.preamble}

    def next_reply(self) -> list[Json]:
        """What the model says next: a sentence and a tool call."""
        self.steps += 1
        path = f"src/module_{self.steps}.py"
        code = self.code(self.result_size // 20)
        name, arguments = self.random.choice(
            [
                ("Read", {"file_path": path}),
                ("Read", {"file_path": path, "offset": 100, "limit": 80}),
                ("Bash", {"command": f"git diff -- {path} | head -n 200"}),
                ("Edit", {"file_path": path, "old_string": code, "new_string": code + "\n"}),
            ]
        )
        call = {
            "type": "tool_use",
            "id": f"toolu_{self.word(24)}",
            "name": name,
            "input": arguments,
        }
        return [{"type": "text", "text": f"Step {self.steps}. {PROSE}"}, call]

    def advance(self, reply: list[Json], result_size: int) -> None:
        """Appends the reply and its call's result. One result in twenty holds a new secret."""
        lines = self.code(result_size).split("\n")
        if self.steps % 20 == 1:
            self.secrets.append("ghp" + "_" + self.word(36))
            lines.append(f'client = Client("{self.secrets[-1]}")')
        listing = "\n".join(f"{number}\t{line}" for number, line in enumerate(lines, self.steps))
        self.add("assistant", *reply)
        self.add(
            "user", {"type": "tool_result", "tool_use_id": reply[-1]["id"], "content": listing}
        )

    def add(self, role: str, *blocks: Json) -> None:
        self.messages.append({"role": role, "content": list(blocks)})

    def _preamble(self, size: int) -> Json:
        schema = {"type": "object", "properties": {"file_path": {"type": "string"}}}
        text = (PROSE * (size // len(PROSE)))[: size // 4]
        return {
            "system": [{"type": "text", "text": text, **CACHED}],
            "tools": [
                {"name": name, "description": f"{name}: {text}", "input_schema": schema}
                for name in ("Read", "Bash", "Edit")
            ],
            "max_tokens": 32000,
            "stream": True,
        }

    def code(self, size: int) -> str:
        code = next(self.lines)
        while len(code) < size:
            code += "\n" + next(self.lines)
        return code

    def word(self, length: int) -> str:
        return "".join(self.random.choices(string.ascii_letters + string.digits, k=length))
