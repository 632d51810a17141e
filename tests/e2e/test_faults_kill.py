"""kill -9 at any step: no file is damaged, nothing is left behind, and the next start works."""

import contextlib
import http.client
import platform
import random
import shutil
import sys
from pathlib import Path

import pytest
from harness.conversation import Conversation
from harness.faults import ROUNDS, assert_a_start_works, edit_a_secret_file
from harness.messages import call

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="knows x86-64's calls only")

KILLED = 137
EVENT = '{"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"ls"}}'


class Killer:
    def __init__(self, machine):
        self.machine = machine
        self.tally = machine.root / "tally"

    def rounds(self, count):
        """Prefixes for a command: one that only counts its steps, then some that kill it at one."""
        script = Path(__file__).parent / "harness/killer.py"
        under = [sys.executable, "-IS", str(script), str(self.tally)]
        self.tally.touch()
        yield [*under, "0"]
        steps = range(1, int(self.tally.read_text()) + 1)
        for step in random.Random(1).sample(steps, min(count * ROUNDS, len(steps))):
            print("killing at step", step, "of", len(steps))
            self.tally.touch()
            yield [*under, str(step)]


@pytest.fixture
def killer(machine):
    return Killer(machine)


def files_in(*folders):
    paths = (path for folder in folders for path in folder.rglob("*"))
    return {str(path): path.is_file() and path.read_bytes() for path in paths}


def assert_nothing_was_lost(machine):
    assert not list(machine.state.glob("damaged-*"))


def test_the_first_start(machine, killer, secrets):
    token, endings = secrets.token(), []
    for under in killer.rounds(6):
        shutil.rmtree(machine.state, ignore_errors=True)
        endings.append(machine.ecluse("hook", "claude", under=under, stdin=EVENT).returncode)
        assert machine.ecluse("hook", "claude", stdin=EVENT).returncode == 0
        assert machine.ecluse("mask", stdin=token).stdout.startswith("⟦")
        assert_nothing_was_lost(machine)
    assert KILLED in endings
    assert_a_start_works(machine)


@pytest.mark.parametrize(
    "command", ["allow --always new.example", "trust .ecluse.toml", "git install", "git uninstall"]
)
def test_a_command_that_changes_the_persons_files(machine, killer, command):
    machine.configure('# Mine.\n[egress]\nallow = ["old.example"]\n')
    machine.write(".ecluse.toml", '[egress]\nallow = ["shop.example"]\n')
    machine.write(".git/hooks/pre-commit", "#!/bin/sh\nexec make check\n")
    if command == "git uninstall":
        assert machine.ecluse("git", "install").returncode == 0
    folders = [machine.workspace, machine.root / "config"]
    saved = [shutil.copytree(each, machine.root / f"saved-{each.name}") for each in folders]
    before, after, endings = files_in(*folders), None, []
    for under in killer.rounds(3):
        endings.append(machine.ecluse(*command.split(), under=under).returncode)
        left = files_in(*folders)
        after = after or left
        for path in before.keys() & after.keys():
            assert left[path] in (before[path], after[path]), path
        assert machine.ecluse(*command.split()).returncode == 0
        assert files_in(*folders) == after
        for folder, copy in zip(folders, saved, strict=True):
            shutil.rmtree(folder)
            shutil.copytree(copy, folder)
    assert endings[0] == 0 and KILLED in endings


def test_serve_in_a_conversation(machine, provider, killer):
    endings = []
    for number, under in enumerate(killer.rounds(4)):
        killer.tally.unlink()
        gateway, chat = machine.serve(under=under), Conversation(machine, f"Task {number}.")
        chat.say()
        killer.tally.touch()
        with contextlib.suppress(OSError, http.client.HTTPException):
            edit_a_secret_file(chat)
        gateway.stop()
        endings.append(gateway.process.returncode)
        provider.forget_script()
        sent = provider.last.history
        gateway = machine.serve()
        chat.say()
        assert provider.last.history[: len(sent)] == sent
        gateway.stop()
    assert endings[0] == 0 and KILLED in endings
    assert_nothing_was_lost(machine)


def test_serve_in_an_approved_edit(machine, provider, person, killer, secrets):
    lines = ["# A comment that the edit takes out.\n", f"API_SECRET={secrets.shapeless()}\n"]
    edit = {"file_path": machine.path(".env"), "old_string": lines[0], "new_string": ""}
    for number, under in enumerate(killer.rounds(2)):
        machine.write(".env", "".join(lines))
        killer.tally.unlink()
        gateway = machine.serve(under=under)
        provider.on_request = killer.tally.touch
        with contextlib.suppress(OSError, http.client.HTTPException):
            Conversation(machine, f"Task {number}.").propose(call("Edit", **edit))
        gateway.stop()
        left = machine.read(".env").rstrip("\n") + "\n"
        assert left == lines[1] or (number > 0 and left == "".join(lines))
        assert {path.name for path in machine.workspace.iterdir()} == {".env", ".git"}


@pytest.mark.parametrize("options", [[], ["--no-sandbox"]], ids=["sandbox", "none"])
def test_run(machine, killer, secrets, options):
    machine.write(".env", f"TOKEN={secrets.token()}\n")
    machine.install("claude", "sleep 100 >/dev/null & wc -l .env" if not options else "true")
    before, endings = files_in(machine.workspace), []
    for under in killer.rounds(4):
        # The killer ends only once every process has.
        endings.append(machine.ecluse("run", *options, "claude", under=under).returncode)
        assert machine.ecluse("run", *options, "claude").returncode == 0
        assert files_in(machine.workspace) == before
        assert not files_in(machine.root / "tmp")
    assert endings[0] == 0 and KILLED in endings
    assert_nothing_was_lost(machine)
