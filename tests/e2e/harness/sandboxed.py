"""Shell commands in `ecluse run`, to their end or one at a time."""

import subprocess

from .gateway import TIMEOUT
from .machine import Machine, eventually


class Shell:
    """A run that stays open, so that a test can act outside between its commands."""

    def __init__(self, machine: Machine, *options: str) -> None:
        self.machine = machine
        self.process = machine.start("run", *options, "sh", stdin=subprocess.PIPE)
        self._count = 0
        self.do("true")

    def do(self, script: str) -> str:
        """What the script prints on both streams."""
        assert self.process.stdin
        start = len(self.machine.printed(self.process))
        self._count += 1
        end = f"<end {self._count}>"
        self.process.stdin.write(f"({script}\n) 2>&1 </dev/null; printf '{end}'\n".encode())
        self.process.stdin.flush()
        eventually(
            lambda: (
                self.machine.printed(self.process).endswith(end) or self.process.poll() is not None
            ),
            script,
        )
        assert self.process.poll() is None, self.machine.printed(self.process, "err")
        return self.machine.printed(self.process)[start : -len(end)]

    def end(self) -> str:
        """The closing summary."""
        self.machine.collect()
        self.process.communicate(timeout=TIMEOUT)
        return self.machine.printed(self.process, "err")


class Sandboxed:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine

    def run(self, script: str, *options: str, **more: str) -> subprocess.CompletedProcess[str]:
        """It must succeed."""
        done = self.machine.ecluse("run", *options, "sh", "-ec", script, **more)
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    def open(self, *options: str) -> Shell:
        return Shell(self.machine, *options)

    def outside(self, script: str) -> str:
        return self.machine.execute("sh", "-ec", script)

    def kept(self) -> str:
        """All that was set aside."""
        files = self.machine.state.glob("workspaces/*/kept-*/**/*")
        return "".join(file.read_text() for file in files if file.is_file())
