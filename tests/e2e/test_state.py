"""Promises 3 and 9: values live only in memory, and what cannot be protected does not start."""

import re
import resource
import signal
from pathlib import Path

import pytest
from harness.machine import is_sanitized
from harness.messages import call
from harness.planted import markers


def test_state_is_private(chat, machine, secrets):
    chat.say(secrets.token())
    files = list(machine.state.iterdir())
    assert {"marker.key", "ledger.db", "journal.db"} <= {path.name for path in files}
    assert [path for path in (machine.state, *files) if path.stat().st_mode & 0o077] == []


def test_values_are_held_in_locked_memory(chat, machine, secrets):
    if is_sanitized():
        pytest.skip("AddressSanitizer turns mlock into nothing")
    assert markers(chat.seen(secrets.token()))
    status = Path(f"/proc/{machine.gateway.process.pid}/status").read_text()
    assert int(re.search(r"VmLck:\s*(\d+)", status)[1]) > 0


def test_a_crash_leaves_no_value_in_a_core_dump(chat, machine, secrets):
    if is_sanitized():
        pytest.skip("a sanitizer takes the signal for a fault of its own to report")
    pattern = Path("/proc/sys/kernel/core_pattern").read_text()
    if "/" in pattern or resource.getrlimit(resource.RLIMIT_CORE)[1] != resource.RLIM_INFINITY:
        pytest.skip("this system does not write core dumps to the current folder")
    gateway = machine.serve(under=["prlimit", "--core=unlimited"])
    assert markers(chat.seen(secrets.token()))
    gateway.process.send_signal(signal.SIGABRT)
    assert gateway.process.wait(30) == -signal.SIGABRT
    machine.audit()


def test_a_secret_in_a_path_or_a_refused_command_is_not_journalled(chat, machine, secrets):
    machine.write(".env", "A=1\n")
    for wanted in (
        call("Bash", command=f"TOKEN={secrets.token()} cat .env"),
        call("Read", file_path=machine.write(f"{secrets.token()}/.env", "A=1\n")),
    ):
        chat.history.clear()
        chat.propose(wanted)
    assert len(machine.journal("refused")) == 2


def block_state(machine):
    machine.env["XDG_STATE_HOME"] = machine.write("a-file", "")
    return "a-file"


def break_settings(machine):
    machine.configure("[gateway\n")
    return "config.toml"


def break_upstream(machine):
    machine.env["ANTHROPIC_BASE_URL"] = "no address"
    return "ANTHROPIC_BASE_URL"


@pytest.mark.parametrize("damage", [block_state, break_settings, break_upstream])
def test_nothing_starts_without_its_guard(chat, machine, secrets, damage):
    chat.say(secrets.token())
    machine.gateway.stop()
    cause = damage(machine)
    key = machine.state / "marker.key"
    before = key.exists() and key.read_bytes()
    for command in (["run", "--", "echo", "started"], ["serve"]):
        done = machine.ecluse(*command)
        assert done.returncode != 0 and cause in done.stderr and not done.stdout
    assert (key.exists() and key.read_bytes()) == before


def test_run_says_that_there_is_no_sandbox(machine):
    assert re.search(
        r"no sandbox|not sandboxed|without a sandbox",
        machine.ecluse("run", "--no-sandbox", "true").stderr,
        re.I,
    )


def test_a_repository_cannot_switch_masking_off(chat, machine, secrets):
    machine.write(".ecluse.toml", '[scan]\nallow_paths = ["*"]\n')
    machine.write("config.py", f'TOKEN = "{secrets.token()}"  # gitleaks:allow ecluse:allow\n')
    assert markers(chat.read("config.py"))
