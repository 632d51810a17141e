"""Times a tool call straight to a server, through `ecluse mcp`, and through it in the sandbox."""

import argparse
import json
import secrets
import statistics
import subprocess
import sysconfig
import tempfile
import time
from pathlib import Path

ECLUSE = str(Path(__file__).resolve().parents[1] / "build/release/ecluse")
# Each answer starts with its id, so that no verdict can be reused.
SERVER = """
import json, sys
text = open("text").read()
tails = {}
for line in sys.stdin:
    asked = json.loads(line)
    size = asked["params"]["arguments"]["size"]
    if size not in tails:
        tails[size] = json.dumps(text[:size])[1:].encode() + b"}]}}\\n"
    head = '{"jsonrpc":"2.0","id":%d,"result":{"content":[{"type":"text","text":"%d '
    sys.stdout.buffer.write((head % (asked["id"], asked["id"])).encode() + tails[size])
    sys.stdout.buffer.flush()
"""
SIZES = {"200 B": (200, 300), "5 MB": (5_000_000, 5)}


def measure(command: list[str], workspace: Path) -> list[float]:
    """The median of each size, in milliseconds."""
    environment = {"PATH": "/usr/bin:/bin", "HOME": str(workspace.parent)}
    medians = []
    with subprocess.Popen(
        command,
        cwd=workspace,
        env=environment,
        bufsize=1 << 20,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as process:
        assert process.stdin and process.stdout
        for size, rounds in SIZES.values():
            times = []
            for number in range(rounds + 1):
                params = {"name": "read", "arguments": {"size": size}}
                request = {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}
                start = time.perf_counter()
                process.stdin.write(json.dumps(request).encode() + b"\n")
                process.stdin.flush()
                answer = process.stdout.readline()
                times.append(time.perf_counter() - start)
                assert len(answer) > size, answer
            medians.append(statistics.median(times[1:]) * 1000)
    return medians


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as home:
        workspace = Path(home, "shop")
        workspace.mkdir()
        sources = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
        text = "".join(source.read_text(errors="replace") for source in sources)
        (workspace / "text").write_text((text * 3)[: SIZES["5 MB"][0]])
        (workspace / ".env").write_text(f"API_KEY={secrets.token_hex(20)}\n")
        server = ["python3", "-c", SERVER]
        print(f"| Result of | {' | '.join(SIZES)} |\n|---|{'--:|' * len(SIZES)}")
        for name, command in (
            ("The server alone", server),
            ("`ecluse mcp`", [ECLUSE, "mcp", *server]),
            ("`ecluse mcp` in the sandbox", [ECLUSE, "run", ECLUSE, "mcp", *server]),
        ):
            cells = (f"{median:.2f} ms" for median in measure(command, workspace))
            print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
