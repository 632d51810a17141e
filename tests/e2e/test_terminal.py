"""`ecluse run` on a real terminal: the agent owns the screen and the keyboard."""

import contextlib
import fcntl
import json
import os
import pty
import re
import signal
import termios
import threading
from pathlib import Path

import pytest
from harness.claude import KEY, TOOLS
from harness.machine import eventually
from harness.messages import call
from harness.planted import markers
from harness.provider import Reply
from harness.puppet import Puppet


def skip_onboarding(machine):
    machine.env["CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL"] = "1"
    accepted = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [KEY], "rejected": []},
        "projects": {str(machine.workspace): {"hasTrustDialogAccepted": True}},
    }
    machine.write("../.claude.json", json.dumps(accepted))


@pytest.mark.agent
def test_notices_do_not_garble_the_agents_screen(claude, machine, provider, secrets, open_terminal):
    skip_onboarding(machine)
    machine.write(".env", "A=1\n")
    read = call("Read", file_path=machine.write("config.py", secrets.token()))
    steps = [
        Reply(read),
        Reply(call("Read", file_path=machine.path(".env"))),
        Reply("The work is finished."),
    ]
    # Requests without tools ask for the session's title.
    provider.otherwise = lambda received: (
        steps.pop(0) if steps and received.json.get("tools") else Reply("Title")
    )

    terminal = open_terminal()
    terminal.enter(f"ecluse run claude {' '.join(TOOLS)}; echo status=$?")
    terminal.wait_for("❯")
    terminal.enter("Check the configuration")
    terminal.wait_for("The work is finished.")
    assert any(markers(sent.text) for sent in provider.received)
    assert machine.journal("masked") and machine.journal("refused")

    terminal.press("-l", "next question")
    terminal.wait_for("next question")
    lines = terminal.screen.partition("Check the configuration")[2].splitlines()
    (box,) = (number for number, line in enumerate(lines) if "next question" in line)
    assert lines[box].split() == ["❯", "next", "question"]
    assert set(lines[box - 1].strip()) == set(lines[box + 1].strip()) == {"─"}
    assert not [line for line in lines if "ecluse:" in line or "sensitive value" in line]

    terminal.press("C-u")
    terminal.enter("/exit")
    terminal.wait_for("status=0")
    assert "protected" in terminal.screen.lower()


def test_keys_size_and_job_control_reach_the_agent(machine, open_terminal):
    machine.install(
        "agent",
        """trap 'echo interrupted' INT
        echo ready
        while :; do
          read -r word || continue
          [ "$word" = quit ] && exit 3
          echo "$word: $(stty size)"
        done""",
    )
    terminal = open_terminal()
    terminal.enter("ecluse run agent")
    terminal.wait_for("ready")
    terminal.press("C-c")
    terminal.wait_for("interrupted")
    terminal.resize(90, 30)
    terminal.press("C-z")
    terminal.wait_for("Stopped")
    terminal.enter("fg; echo status=$?")
    terminal.enter("size")
    terminal.wait_for("size: 30 90")
    terminal.enter("quit")
    terminal.wait_for("status=3")
    assert terminal.screen.count("interrupted") == 1


MODES = "\033[?1049h\033[?25l\033[?1003;1006;2004;1h\033=\033[3;9r\033[4h\033[?7l\033[8m\033(0"


def modes_of(terminal):
    return {name: on for name, on in terminal.state.items() if name not in ("cursor_x", "cursor_y")}


def test_the_agent_has_a_terminal_of_its_own_like_the_persons(machine, open_terminal):
    machine.install(
        "agent", 'echo "$1 $(stty -g | cksum) $(stty size) $(stat -Lc %t:%T /dev/stdin)"'
    )
    terminal = open_terminal()
    terminal.enter("stty erase ^H -ixon; agent bare; ecluse run agent relayed; echo status=$?")
    terminal.wait_for("status=0")
    bare, relayed = (
        re.search(f"^{w} (.*)", terminal.screen, re.M)[1].split() for w in ("bare", "relayed")
    )
    assert bare[:-1] == relayed[:-1] and bare[-1] != relayed[-1]


def test_the_terminal_is_restored_when_the_agent_stops_or_crashes(machine, open_terminal):
    puppet = Puppet(machine)
    terminal = open_terminal()
    plain = modes_of(terminal)
    # Unlike bash, dash does not repair the modes after a job.
    terminal.enter("dash")
    terminal.enter("before=$(stty -g); same() { [ $before = $(stty -g) ] && echo same$1; }")
    terminal.enter("ecluse run agent; same 1")
    puppet.print(f"{MODES}screen\033(B\033[m.")
    shown = terminal.picture()

    puppet.kill(signal.SIGSTOP)
    terminal.wait_for("same1")
    assert modes_of(terminal) == plain
    terminal.enter("fg; same 2")
    terminal.wait_for("same1", gone=True)
    assert terminal.picture() == shown

    puppet.kill(signal.SIGKILL)
    terminal.wait_for("same2")
    assert modes_of(terminal) == plain


@contextlib.contextmanager
def on_a_bare_pty(machine, *command):
    machine.configure("egress.offer = false")  # This machine's package settings would raise it.
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    process = machine.start(
        "run", *command, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0), **streams
    )
    os.close(theirs)
    with open(ours, "r+b", buffering=0) as terminal:
        yield process, terminal


def read_until(terminal, ending):
    received = bytearray()
    while ending not in received[-70000:]:
        received += terminal.read(65536)
    return bytes(received)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGALRM])
def test_a_signal_leaves_the_modes_as_they_were(machine, ending):
    cooked = termios.ICANON | termios.ECHO
    with on_a_bare_pty(machine, "sh", "-c", "echo ready; exec sleep 60") as (process, terminal):
        read_until(terminal, b"ready")
        assert termios.tcgetattr(terminal)[3] & cooked == 0
        process.send_signal(ending)
        assert process.wait(30) == -ending
        assert termios.tcgetattr(terminal)[3] & cooked == cooked


def test_a_large_paste_that_is_echoed_arrives_whole_and_is_drained_at_exit(machine):
    pasted = "".join(f"{number} é漢\r" for number in range(400_000)).encode()
    script = f"stty raw -echo; printf ready; head -c {len(pasted)}; printf over"
    with on_a_bare_pty(machine, "sh", "-c", script) as (process, terminal):
        read_until(terminal, b"ready")
        threading.Thread(target=terminal.write, args=(pasted,), daemon=True).start()
        assert read_until(terminal, b"over").startswith(pasted + b"over")
        assert process.wait(30) == 0


def test_a_hang_up_ends_the_agent(machine):
    script = "trap 'touch hung-up; exit 5' HUP; echo ready; while :; do sleep 0.05; done"
    with on_a_bare_pty(machine, "sh", "-c", script) as (process, terminal):
        read_until(terminal, b"ready")
    assert process.wait(30) == 5
    assert Path(machine.path("hung-up")).exists()


def test_only_the_streams_that_are_terminals_are_replaced(machine, open_terminal):
    machine.install("agent", 'for n in 0 1 2; do [ -t $n ] && s="$s$n"; done; echo "ttys=$s."')
    terminal = open_terminal()
    for line, expected in [
        ("echo x | ecluse run agent", "ttys=12."),
        ("ecluse run agent | cat", "ttys=02."),
        ("ecluse run agent 2>/dev/null", "ttys=01."),
    ]:
        terminal.enter(f"{line}; echo status=$?")
        terminal.wait_for("status=0")
        assert expected in terminal.screen
        terminal.press("C-l")
        terminal.wait_for("status=0", gone=True)


def test_a_pager_keeps_the_keyboard(machine, open_terminal):
    machine.install("agent", "echo first; while [ ! -e read ]; do sleep 0.05; done")
    machine.install(
        "pager",
        """read -r line; stty -icanon -echo </dev/tty; echo "paging $line"
        sleep 0.5; echo "got $(head -c 4 </dev/tty)"; stty icanon echo </dev/tty; touch read""",
    )
    terminal = open_terminal()
    terminal.enter("ecluse run agent | pager; echo status=$?")
    terminal.wait_for("paging first")
    terminal.press("k", "e", "y", "s")
    terminal.wait_for("got keys")
    terminal.wait_for("status=0")


def test_in_a_pipeline_the_agent_still_gets_lines_passwords_and_signals(machine, open_terminal):
    machine.install(
        "agent",
        """trap 'echo interrupted >&2; exit' INT
        echo 'name?' >&2; read -r name </dev/tty
        stty -echo </dev/tty; echo 'password?' >&2; read -r word </dev/tty; stty echo </dev/tty
        echo "lengths ${#name} ${#word}"; while :; do sleep 0.05; done""",
    )
    terminal = open_terminal()
    terminal.enter("true | ecluse run agent | cat")
    terminal.wait_for("name?")
    terminal.enter("visible")
    terminal.wait_for("password?")
    terminal.press(*"hidden", "Enter")
    terminal.wait_for("lengths 7 6")
    assert terminal.screen.count("visible") == 1 and "hidden" not in terminal.screen
    terminal.press("C-z")
    terminal.wait_for("Stopped")
    terminal.enter("clear; fg")
    terminal.wait_for("Stopped", gone=True)
    terminal.picture()
    terminal.press("C-c")
    terminal.wait_for("interrupted")


def test_a_run_in_the_background_leaves_the_terminal_alone(machine, open_terminal):
    machine.install("agent", 'echo ready; read -r word; echo "agent got $word"')
    terminal = open_terminal()
    terminal.enter("ecluse run agent &")
    terminal.wait_for("ready")
    terminal.enter("jobs; echo $((6 * 7))")
    terminal.wait_for("\n42")
    assert "Running" in terminal.screen
    terminal.enter("clear; fg")
    terminal.wait_for("Running", gone=True)
    terminal.enter("this")
    terminal.wait_for("agent got this")


def use_claude(terminal):
    """What a person sees at each step of a short session."""
    pictures = []

    def look(words):
        terminal.wait_for(words)
        pictures.append(terminal.picture())

    terminal.enter("clear; agent")
    look("❯")
    terminal.paste("".join(f"pasted line {number}\n" for number in range(300)))
    look("Pasted text")
    terminal.press("C-c")
    terminal.wait_for("Pasted text", gone=True)
    terminal.wait_for("again to exit", gone=True)
    terminal.press("-l", "a draft, é漢")
    look("a draft")
    terminal.resize(80, 24)
    eventually(lambda: "─" * 80 in terminal.screen and "─" * 81 not in terminal.screen, "a redraw")
    look("a draft")
    terminal.press("C-z")
    terminal.wait_for("Stopped")
    pictures.append(modes_of(terminal))
    terminal.enter("clear; fg")
    terminal.wait_for("Stopped", gone=True)
    look("a draft")
    terminal.press("C-u")
    terminal.enter("/exit")
    terminal.wait_for("shell>")
    return [*pictures, modes_of(terminal)]


@pytest.mark.agent
@pytest.mark.parametrize("alternate_screen", ["0", "1"])
def test_claude_code_looks_and_behaves_as_it_does_outside(
    claude, machine, open_terminal, alternate_screen
):
    machine.env["CLAUDE_CODE_NO_FLICKER"] = alternate_screen
    machine.write("../.claude/settings.json", '{"prefersReducedMotion": true}')
    seen = []
    for command in ("claude", "ecluse run claude"):
        skip_onboarding(machine)
        # Hints about tmux's options and a model's effort come and go with time.
        machine.install("agent", f"unset TMUX; exec {command} --model claude-haiku-4-5")
        seen.append(use_claude(open_terminal()))
    assert seen[0][0][1]["alternate_on"] == int(alternate_screen)
    for outside, inside in zip(*seen, strict=True):
        assert inside == outside


@pytest.mark.agent
@pytest.mark.parametrize("alternate_screen", ["0", "1"])
def test_claude_code_survives_a_question(
    claude, machine, provider, secrets, open_terminal, alternate_screen
):
    machine.env["CLAUDE_CODE_NO_FLICKER"] = alternate_screen
    skip_onboarding(machine)
    token = secrets.token()
    steps = [
        lambda _: Reply(call("Read", file_path=machine.write("config.py", token))),
        lambda sent: Reply(call("Bash", command=f"printf {markers(sent.text)[0]} | wc -c >size")),
        lambda _: Reply("The work is finished."),
    ]
    provider.otherwise = lambda sent: (
        steps.pop(0)(sent) if steps and sent.json.get("tools") else Reply("Title")
    )
    terminal = open_terminal()
    terminal.enter(f"clear; ecluse run claude {' '.join(TOOLS)}")
    terminal.wait_for("❯")
    modes = modes_of(terminal)
    terminal.enter("Measure the token")
    terminal.wait_for("use the real secret")
    terminal.answer("y")
    terminal.wait_for("The work is finished.")
    assert int(machine.read("size")) == len(token)

    terminal.press("-l", "next")
    terminal.wait_for("next")
    terminal.picture()
    lines = terminal.screen.splitlines()
    (box,) = (number for number, line in enumerate(lines) if line.split() == ["❯", "next"])
    assert set(lines[box - 1].strip()) == set(lines[box + 1].strip()) == {"─"}
    assert "Measure the token" in terminal.screen and "ecluse asks" not in terminal.screen
    assert modes_of(terminal) == modes


@pytest.mark.agent
def test_claude_code_takes_its_prompt_from_a_pipe(claude, provider, open_terminal):
    terminal = open_terminal()
    terminal.enter("echo piped words | ecluse run claude -p; echo status=$?")
    terminal.wait_for("status=0")
    assert "\nDone.\n" in terminal.screen
    assert any("piped words" in sent.text for sent in provider.received if sent.body)
