"""Times `ecluse hook` from its start to its end, alone and as the gateway's client."""

import argparse
import json
import os
import secrets
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

ECLUSE = Path(__file__).resolve().parents[1] / "build/release/ecluse"
FILES_PER_FOLDER = 20


def measure(home: Path, files: int, rounds: int) -> None:
    workspace = home / "shop"
    (workspace / ".git").mkdir(parents=True)
    for number in range(files):
        folder = workspace / "src" / str(number // 1000) / str(number // FILES_PER_FOLDER)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.py").touch()
    (workspace / ".env").write_text(f"API_KEY={secrets.token_hex(20)}\n")
    source = f"api_key = '{secrets.token_hex(20)}'\n" + "print('hello')\n" * 300
    (workspace / "a.py").write_text(source)
    alone = {"PATH": "/usr/bin:/bin", "HOME": str(home)}
    masked = subprocess.check_output([ECLUSE, "mask"], input=source, env=alone, cwd=home, text=True)
    calls = {
        "Read a file": ("Read", {"file_path": "a.py"}, 0),
        "Run a command": ("Bash", {"command": "cd src && make test | tail -5"}, 0),
        "Search the tree": ("Bash", {"command": "grep -rn TODO ."}, 0),
        "Write 4 KB": ("Write", {"file_path": "a.py", "content": source}, 0),
        "Refuse `.env`": ("Bash", {"command": "cat .env"}, 2),
        "Refuse a marker": ("Write", {"file_path": "a.py", "content": masked}, 2),
    }

    def time_call(name: str, environment: dict[str, str]) -> str:
        tool, arguments, status = calls[name]
        event = json.dumps({"tool_name": tool, "tool_input": arguments}).encode()
        times = []
        used = os.times()
        for _ in range(rounds):
            start = time.perf_counter()
            done = subprocess.run(
                [ECLUSE, "hook", "claude"],
                input=event,
                env=environment,
                cwd=workspace,
                capture_output=True,
                check=False,
            )
            times.append(time.perf_counter() - start)
            if done.returncode != status:
                raise SystemExit(f"{name}: status {done.returncode}: {done.stderr.decode()}")
        cpu = (sum(os.times()[2:4]) - sum(used[2:4])) / rounds
        return f"{statistics.median(times) * 1e3:.1f} ({cpu * 1e3:.1f})"

    # Before the gateway starts, since its open databases would speed these up.
    own = {name: time_call(name, alone) for name in calls}
    with subprocess.Popen(
        [ECLUSE, "serve"],
        env=alone,
        cwd=workspace,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as gateway:
        try:
            url = next(iter(gateway.stdout or ())).strip().partition("=")[2]
            for name in calls:
                client = time_call(name, {**alone, "ECLUSE_GATEWAY": url})
                print(f"| {files:,} | {name} | {client} | {own[name]} |", flush=True)
        finally:
            gateway.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, nargs="+", default=[100, 100_000])
    parser.add_argument("--rounds", type=int, default=100)
    options = parser.parse_args()
    print(f"Median ms of {options.rounds} calls (the hook's own CPU), {time.strftime('%F')}.\n")
    print("| Files | Call | With a gateway | Alone |\n|---|---|---|---|")
    for files in options.files:
        with tempfile.TemporaryDirectory() as home:
            measure(Path(home), files, options.rounds)


if __name__ == "__main__":
    main()
