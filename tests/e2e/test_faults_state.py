"""Damaged files and full disks: nothing leaks, nothing is deleted, and the work goes on."""

import os
import random
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from harness.conversation import Conversation
from harness.faults import ROUNDS, assert_a_start_works, edit_a_secret_file
from harness.machine import eventually
from harness.mcp_wire import Wire
from harness.messages import call, request, user
from harness.planted import the_marker

PAGE = 4096
DAMAGE = {
    "other bytes": lambda data, _: b"not a database" * 999,
    "cut": lambda data, chance: data[: chance.randrange(1, max(2, len(data) - PAGE))],
    "emptied": lambda data, _: b"",
    "zeroed pages": lambda data, _: data[:PAGE].ljust(len(data), b"\0"),
    "a random page": lambda data, chance: (
        data[: (at := chance.randrange(len(data) // PAGE + 1) * PAGE)]
        + chance.randbytes(PAGE)
        + data[at + PAGE :]
    ),
}


def spoil(path, kind, chance):
    with path.open("r+b") as file:
        data = DAMAGE[kind](file.read(), chance)
        file.seek(0)
        file.write(data)
        file.truncate()
    return data


def set_aside(machine, name):
    return [path.read_bytes() for path in machine.state.glob(f"damaged-*/{name}")]


@pytest.mark.parametrize("name", ["ledger.db", "markers.db", "journal.db"])
def test_a_damaged_database_is_set_aside_at_the_start(machine, chat, provider, name):
    edit_a_secret_file(chat)
    marker = the_marker(provider.last.text)
    machine.gateway.stop()
    damaged = spoil(machine.state / name, "other bytes", None)
    told = machine.printed(machine.serve().process, "err")
    assert name in told and "damaged-" in told and set_aside(machine, name) == [damaged]
    chat.say()
    assert the_marker(provider.last.text) == marker
    chat.refused(call("Bash", command=f"echo '{marker}'"))


def test_damaged_questions_and_tool_pins_are_set_aside(machine):
    machine.state.mkdir(parents=True)
    for name in ("questions.db", "tools.db"):
        (machine.state / name).write_bytes(b"not a database" * 999)
    done = machine.ecluse("approve", "--list")
    assert done.returncode == 0 and "damaged-" in done.stderr
    wire, tools = Wire(machine), {"tools": [{"name": "look", "inputSchema": {}}]}
    assert wire.ask("tools/list", tools)["result"] == tools and "damaged-" in wire.agent.log
    assert set_aside(machine, "questions.db") and set_aside(machine, "tools.db")


@pytest.mark.parametrize("key", [None, b"short", bytes(32)], ids=["lost", "cut", "another"])
def test_a_bad_marker_key_is_set_aside_with_all_that_needs_it(machine, chat, provider, key):
    edit_a_secret_file(chat)
    marker = the_marker(provider.last.text)
    machine.gateway.stop()
    (machine.state / "marker.key").unlink()
    if key:
        (machine.state / "marker.key").write_bytes(key)
    assert "marker.key" in machine.printed(machine.serve().process, "err")
    assert set_aside(machine, "marker.key") == ([key] if key else [])
    assert set_aside(machine, "ledger.db") and set_aside(machine, "markers.db")
    chat.say()
    assert marker not in provider.last.output_of(chat.history[1]["content"][0])
    edit_a_secret_file(chat, "other.py")
    assert machine.journal("refused")[1]


def go_on(chat):
    """Each damaged database may fail one turn, which says so."""
    for _ in range(3):
        try:
            return edit_a_secret_file(chat, f"file-{len(chat.history)}.py")
        except AssertionError:
            chat.provider.forget_script()
            last = chat.provider.last
            said = chat.machine.gateway.responses[-1].body + last.body[-2000:]
            if b"started afresh" not in said:
                raise
    raise AssertionError("it does not recover")


@pytest.mark.parametrize("when", ["stopped", "killed", "running"])
def test_any_damage_to_any_file(machine, when):
    chance = random.Random(when)
    for number in range(4 * ROUNDS):
        other, gateway = machine.serve(), machine.serve()
        chat = Conversation(machine, f"Task {number}.")
        edit_a_secret_file(chat)
        for each in (other, gateway) if when != "running" else ():
            each.process.kill() if when == "killed" else each.stop()
            each.process.wait()
        files = sorted([*machine.state.glob("*.db"), *machine.state.glob("*.db-wal")])
        path, kind = chance.choice(files), chance.choice(list(DAMAGE))
        print(number, path.name, kind)
        spoil(path, kind, chance)
        if when == "running":
            other.send(request(user(machine.secrets.token())))  # It has to read them anew.
        else:
            gateway = machine.serve()
        go_on(chat)
        other.stop()
        gateway.stop()
        machine.serve()
        go_on(chat)
        machine.gateway.stop()


def test_every_gateway_moves_on_to_the_new_file(machine, chat, provider, secrets):
    other, _ = machine.serve(), machine.serve()
    marker = the_marker(chat.seen(secrets.token()))
    for name in ("ledger.db", "markers.db"):
        (machine.state / name).unlink()
    assert other.send(request(user(secrets.token()))).status == 200
    Conversation(machine, "Another task.").refused(call("Bash", command=f"echo '{marker}'"))
    edit_a_secret_file(chat := Conversation(machine, "A third task."))
    sent = provider.last.history
    machine.restart()
    chat.say()
    assert provider.last.history[: len(sent)] == sent


def test_a_changed_byte_in_the_ledger_shows_no_value(machine, chat, provider, secrets):
    chat.say(f"Use {secrets.token()} now")
    sent = provider.last.history
    machine.gateway.stop()
    with closing(sqlite3.connect(machine.state / "ledger.db")) as ledger, ledger:
        for table in ("sent", "texts"):
            moved = f"UPDATE {table} SET edits = replace(edits, ',44,', ',14,') WHERE edits != '[]'"
            assert ledger.execute(moved).rowcount == 1
    machine.serve()
    chat.say()
    assert provider.last.history[:1] == sent


def test_a_follower_of_the_log_goes_on_in_the_new_file(machine, chat, secrets):
    chat.say(secrets.token(), secrets.token())
    follower = machine.start("log", "-f")
    eventually(lambda: machine.printed(follower).count("\n") == 2, "the first events")
    (machine.state / "journal.db").unlink()
    chat.say(secrets.token())
    eventually(lambda: machine.printed(follower).count("\n") == 3, "the next event")


class SmallDisk:
    """A tmpfs over a folder, which only the commands that run `under` it see."""

    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        mount = 'mount -t tmpfs -o size=4m none "$0" && echo && exec cat'
        command = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, folder]
        self.holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.holder.stdout.readline()
        self.root = Path(f"/proc/{self.holder.pid}/root")
        self.view = self.root / folder.relative_to("/")

    def under(self, folder):
        enter = ["nsenter", f"--target={self.holder.pid}", "-U", "-m", "--preserve-credentials"]
        return [*enter, "env", f"--chdir={folder}"]

    def fill(self, leaving=0):
        self.clear()
        room = os.statvfs(self.view)
        (self.view / "filler").write_bytes(bytes(max(0, room.f_bavail * room.f_bsize - leaving)))

    def clear(self):
        (self.view / "filler").unlink(missing_ok=True)


@pytest.fixture
def small_disk(machine):
    disks = []
    yield lambda folder: disks.append(SmallDisk(folder)) or disks[-1]
    for disk in disks:
        disk.clear()
        machine.collect_folder(disk.view)
        disk.holder.communicate()


def test_a_full_disk_under_the_state_folder(machine, provider, secrets, small_disk):
    disk, chance = small_disk(machine.state.parent), random.Random(1)
    under = disk.under(machine.workspace)
    for room in [0, *(chance.randrange(40) * PAGE for _ in range(2 * ROUNDS))]:
        disk.fill(leaving=room)
        done = machine.ecluse("run", "true", under=under)
        assert done.returncode == 0 or "space" in done.stderr or "full" in done.stderr, done.stderr
    for number in range(2 * ROUNDS):
        disk.clear()
        gateway, chat = machine.serve(under=under), Conversation(machine, f"Task {number}.")
        chat.say()
        disk.fill(leaving=chance.randrange(30) * PAGE)
        with pytest.raises(AssertionError):
            while True:
                edit_a_secret_file(chat)
        assert b"disk is full" in gateway.responses[-1].body + provider.last.body
        provider.forget_script()
        sent = provider.last.history
        disk.clear()
        edit_a_secret_file(chat)
        assert provider.last.history[: len(sent)] == sent
        gateway.stop()
    assert not list(disk.view.glob("ecluse/damaged-*"))


def test_a_full_disk_under_the_persons_files(machine, person, secrets, small_disk):
    folder = machine.home / "small"
    disk = small_disk(folder)
    under = disk.under(folder)
    machine.execute(*under, "git", "init", "--quiet")
    machine.env["XDG_CONFIG_HOME"] = str(folder / "config")
    files = {
        ".env": f"API_SECRET={secrets.shapeless()}\nPORT=3000\n",
        "config/ecluse/config.toml": "# Mine.\n",
        ".git/hooks/pre-commit": "#!/bin/sh\n",
    }
    for name, content in files.items():
        machine.write(disk.view / name, content)
    disk.fill()
    before = {path: path.read_bytes() for path in disk.view.rglob("*") if path.is_file()}
    for command in (["allow", "new.example"], ["git", "install"]):
        done = machine.ecluse(*command, under=under)
        assert done.returncode == 2 and "No space left" in done.stderr, done.stderr
    machine.serve(under=under)
    edit = call("Edit", file_path=f"{folder}/.env", old_string="3000", new_string="4" * 2 * PAGE)
    assert "No space left" in Conversation(machine).refused(edit)
    assert machine.ecluse("run", "true", under=under).returncode == 0
    assert {path: path.read_bytes() for path in disk.view.rglob("*") if path.is_file()} == before
    person.answer = "no"
    assert_a_start_works(machine)
