"""Times a tool call straight to a server, through `ecluse mcp`, and through it in the sandbox."""

import argparse
import json
import os
import secrets
import statistics
import subprocess
import sysconfig
import tempfile
import time
from pathlib import Path

ECLUSE = os.environ.get("ECLUSE", str(Path(__file__).resolve().parents[1] / "build/release/ecluse"))
# The answers are made beforehand, and are read before the clock starts.
SERVER = """
import json, sys
for line in sys.stdin:
    asked = json.loads(line)
    if asked["method"] == "ping":
        results = open("results", "rb").read().splitlines()
    result = results.pop() if asked["method"] == "tools/call" else b"{}"
    sys.stdout.buffer.write(b'{"jsonrpc":"2.0","id":%d,"result":%s}\\n' % (asked["id"], result))
    sys.stdout.buffer.flush()
"""
# Each result's size, whether it is a table, and how many are timed.
CASES = {
    "200 B": (200, False, 200),
    "5 KB": (5000, False, 50),
    "500 KB": (500_000, False, 5),
    "5 MB": (5_000_000, False, 3),
    "500 KB of rows": (500_000, True, 5),
    "5 MB of rows": (5_000_000, True, 3),
}
LARGEST_CLASSIFIED = 5000  # Far past it, a result only measures injection.budget_ms.


def results(source: str, size: int, is_table: bool, count: int) -> bytes:
    """No two are alike, so that no verdict is reused."""
    made = []
    for number in range(count):
        text = f"{number} " + source[number * 10_007 :][:size]
        if is_table:
            lines = text[: size // 2].split("\n")
            rows = [
                {"id": at, "file": f"src/{number}/{at}.py", "line": x} for at, x in enumerate(lines)
            ]
            made.append(json.dumps({"content": [], "structuredContent": {"rows": rows}}))
        else:
            made.append(json.dumps({"content": [{"type": "text", "text": text}]}))
    return "\n".join(made).encode()


def measure(command: list[str], workspace: Path, source: str, classifies: bool) -> list[str]:
    """The median of each case."""
    settings = workspace.parent / ".config/ecluse/config.toml"
    settings.parent.mkdir(parents=True, exist_ok=True)
    settings.write_text("" if classifies else 'injection.content_model = "none"\n')
    cells = []
    with subprocess.Popen(
        command,
        cwd=workspace,
        env={"PATH": "/usr/bin:/bin", "HOME": str(workspace.parent)},
        bufsize=1 << 20,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as process:

        def ask(number: int, method: str, size: int) -> float:
            assert process.stdin and process.stdout
            request = {"jsonrpc": "2.0", "id": number, "method": method, "params": {"name": "read"}}
            start = time.perf_counter()
            process.stdin.write(json.dumps(request).encode() + b"\n")
            process.stdin.flush()
            answer = process.stdout.readline()
            took = time.perf_counter() - start
            assert len(answer) > size and b'"result"' in answer[:50], answer[:500]
            return took

        for size, is_table, rounds in CASES.values():
            if classifies and size > LARGEST_CLASSIFIED:
                cells.append("")
                continue
            (workspace / "results").write_bytes(results(source, size, is_table, rounds + 1))
            ask(0, "ping", 0)
            times = [ask(number, "tools/call", size) for number in range(1, rounds + 2)]
            cells.append(f"{statistics.median(times[1:]) * 1000:.2f} ms")
    return cells


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as home:
        workspace = Path(home, "shop")
        workspace.mkdir()
        files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
        source = "".join(file.read_text(errors="replace") for file in files) * 3
        (workspace / ".env").write_text(f"API_KEY={secrets.token_hex(20)}\n")
        server = ["python3", "-c", SERVER]
        alone = [ECLUSE, "mcp", *server]
        sandboxed = [ECLUSE, "run", *alone]
        print(f"| Result of | {' | '.join(CASES)} |\n|---|{'--:|' * len(CASES)}")
        for name, command, classifies in (
            ("The server alone", server, False),
            ("`ecluse mcp`, patterns only", alone, False),
            ("The same in the sandbox", sandboxed, False),
            ("`ecluse mcp`, with the classifier", alone, True),
            ("The same in the sandbox", sandboxed, True),
        ):
            cells = measure(command, workspace, source, classifies)
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
