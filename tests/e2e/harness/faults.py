"""What the tests of faults share. ECLUSE_TEST_ROUNDS multiplies their seeded rounds."""

import os

from .conversation import Conversation
from .machine import Machine
from .messages import call

ROUNDS = int(os.environ.get("ECLUSE_TEST_ROUNDS", "1"))


def edit_a_secret_file(chat: Conversation, name: str = "config.py") -> None:
    """A read that is masked, a write that is restored, and a call that is refused."""
    machine = chat.machine
    content = f'TOKEN = "{machine.secrets.token()}"\n'
    path = machine.write(name, content)
    masked = chat.read(name)
    assert masked != content
    written = chat.allowed(call("Write", file_path=path, content=masked + "A = 1\n"))
    assert written["content"] == content + "A = 1\n"
    chat.refused(call("Bash", command=f"echo '{masked}'"))


def assert_a_start_works(machine: Machine) -> None:
    gateway = machine.serve()
    edit_a_secret_file(Conversation(machine, f"Task {machine.secrets.noise(6)}."), "next.py")
    gateway.stop()
