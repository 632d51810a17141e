"""`ecluse hook`: alone, as the gateway's client, and inside each real agent."""

import hashlib
import json
import re
import socket
import subprocess
import tomllib

import pytest
from harness.conversation import REFUSAL, REFUSED_TOOL
from harness.messages import call
from harness.openai import free_text_call
from harness.planted import the_marker
from harness.provider import Reply

CREDITED = "git commit --allow-empty -m 'Tidy\n\nCo-Authored-By: Claude <noreply@anthropic.com>'"


def snake_case(tool, arguments, folder):
    return {"tool_name": tool, "tool_input": arguments, "cwd": folder}


def camel_case(tool, arguments, folder):
    return {"toolName": tool, "toolInput": arguments, "cwd": folder}


def tool_call(tool, arguments, folder):
    return {"toolCall": {"name": tool, "args": arguments}, "workspacePaths": [folder]}


# Each agent's event, its shell tool and that tool's argument.
EVENTS = {
    "claude": (snake_case, "Bash", "command"),
    "codex": (snake_case, "Bash", "command"),
    "gemini": (snake_case, "run_shell_command", "command"),
    "opencode": (snake_case, "bash", "command"),
    "grok": (camel_case, "run_terminal_command", "command"),
    "kiro": (snake_case, "execute_bash", "command"),
    "agy": (tool_call, "run_command", "CommandLine"),
}


def framed(*lines):
    return "\n".join(["*** Begin Patch", *lines, "*** End Patch"])


def send(machine, agent, event):
    """Its output is for the agent, and may hold values, so it is kept out of the audit."""
    return subprocess.run(
        [machine.program, "hook", agent],
        input=event if isinstance(event, str) else json.dumps(event),
        cwd=machine.workspace,
        env=machine.env,
        capture_output=True,
        check=False,
        text=True,
        timeout=60,
    )


def hook(machine, agent, tool, folder=".", /, **arguments):
    return send(machine, agent, EVENTS[agent][0](tool, arguments, machine.path(folder)))


def passes(done):
    return (done.returncode, done.stdout, done.stderr) == (0, "", "")


def reason(done):
    assert done.returncode == 2, done
    return done.stderr


@pytest.fixture(params=["alone", "client"])
def connect(request, machine):
    def as_asked():
        if request.param == "client":
            machine.env["ECLUSE_GATEWAY"] = machine.gateway.url

    return as_asked


def test_each_agents_event_is_judged_and_answered_in_its_form(machine, connect, secrets):
    machine.write("api/.env", f"API_KEY={secrets.shapeless()}\n")
    connect()
    for agent, (_, tool, name) in EVENTS.items():
        assert passes(hook(machine, agent, tool, **{name: "cp .env x"})), agent
        done = hook(machine, agent, tool, "api", **{name: "cp .env x"})
        assert done.returncode == (0 if agent == "agy" else 2), agent
        if agent in ("agy", "grok"):
            assert json.loads(done.stdout)["decision"] == "deny"
        assert REFUSAL in (done.stdout if agent == "agy" else done.stderr)
    assert len(machine.journal("refused")) == len(EVENTS)


def test_a_refusal_alone_stays_in_the_journals_log_until_that_is_long(machine):
    sizes = []
    for _ in range(40):
        assert REFUSAL in reason(hook(machine, "claude", "Read", file_path=".env"))
        sizes.append(sum(log.stat().st_size for log in machine.root.rglob("journal.db-wal")))
    assert 0 < sizes.count(0) < 10 and max(sizes) < 256 * 1024
    assert len(machine.journal("refused")) == 40


def test_a_refusal_shows_what_is_unknown_as_a_star(machine):
    assert "read */.env, " in reason(hook(machine, "claude", "Bash", command="cat $(cat at)/.env"))


def test_stray_markers_and_attribution(machine, connect, secrets):
    token = secrets.token()
    path = machine.write("a.py", f"token = '{token}'\n")
    marker = the_marker(machine.ecluse("mask", stdin=token).stdout)
    log = machine.write("log.txt", marker)
    connect()
    for text in (marker, marker.replace("#", "#1")):
        assert REFUSAL in reason(hook(machine, "claude", "Write", file_path=path, content=text))
    assert "marker" in reason(hook(machine, "claude", "Bash", command=f"echo {marker}"))
    assert passes(hook(machine, "claude", "Write", file_path=log, content=f"{marker}\n"))
    assert passes(hook(machine, "claude", "Grep", pattern=marker))

    assert "credits an AI" in reason(hook(machine, "claude", "Bash", command=CREDITED))
    mended = json.loads(hook(machine, "codex", "Bash", command=CREDITED).stdout)
    assert mended["hookSpecificOutput"]["updatedInput"]["command"].endswith("-m 'Tidy'")


def test_it_fails_closed(machine):
    listing = snake_case("Bash", {"command": "ls"}, machine.path("."))
    assert passes(send(machine, "claude", "\ufeff" + json.dumps(listing)))
    for event, cause in [
        ("", "not JSON"),
        ("[" * 1000, "not JSON"),
        ({}, "no tool"),
        ({**listing, "tool_input": "ls"}, "not a complete JSON object"),
        ({**listing, "toolInputTruncated": True}, "cut its arguments"),
    ]:
        assert cause in reason(send(machine, "claude", event))
    assert send(machine, "nobody", listing).returncode == 2

    url = machine.gateway.url
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        for machine.env["ECLUSE_GATEWAY"], cause in [
            (f"http://127.0.0.1:{unheard.getsockname()[1]}/a", "cannot reach the gateway"),
            (url + "0", "the gateway answered"),
            ("nonsense", "not the base URL"),
        ]:
            assert cause in reason(send(machine, "claude", listing))
    del machine.env["ECLUSE_GATEWAY"]
    machine.configure("not TOML")
    assert "config.toml" in reason(send(machine, "claude", listing))


def test_what_the_gateway_let_through_is_not_refused_or_asked_again(machine, chat, person, secrets):
    path = machine.write("a.py", f"token = '{secrets.token()}'\n")
    machine.write(".env", f"API_KEY={secrets.shapeless()}\n")
    shown = chat.read("a.py")
    machine.env["ECLUSE_GATEWAY"] = machine.gateway.url
    for wanted in [
        call("Write", file_path=path, content=shown),
        call("Bash", command=f"deploy {the_marker(shown)}"),
        call("Bash", command=CREDITED),
        call("Edit", file_path=machine.path(".env"), old_string="", new_string="A=1"),
        call("Write", file_path=path, content=shown.replace("#", "#1")),
    ]:
        delivered = chat.propose(wanted)
        assert passes(hook(machine, "claude", delivered["name"], **delivered["input"]))
    assert passes(hook(machine, "opencode", "invalid", tool=REFUSED_TOOL, error=shown))
    assert len(person.asked) == 2 and len(machine.journal("refused")) == 1


def test_the_route_gives_no_value_that_its_caller_lacks(machine, chat, person, secrets):
    token, other = secrets.token(), secrets.aws_key()
    machine.write("a.py", f"token = '{token}'\nkey = '{other}'\n")
    marker, other_marker = map(the_marker, chat.read("a.py").splitlines())
    script = chat.allowed(free_text_call("exec", f"tools.apply_patch('{marker}')"))["input"]
    ticket = re.search(r"\*\*\* Delete File: [\w/-]+", script)[0]

    def ask(tool, text, **more):
        asked = {"tool": tool, "input": {"command": text}, "folder": machine.path("."), **more}
        return json.loads(machine.gateway.send({**asked, "nests": True}, "/ecluse/hook").body)

    def patch(*first, line=marker):
        return framed(*first, "*** Update File: a.py", "@@", f"+{line}")

    assert ask("apply_patch", patch(ticket)) == {"files": [machine.path("a.py")]}
    assert "does not hold" in ask("apply_patch", patch(ticket), files={})["refusal"]
    assert "marker" in ask("exec_command", f"deploy {marker}", files={})["refusal"]
    files = {machine.path("a.py"): machine.read("a.py")}
    later = re.sub(r"ticket-\d", "ticket-9", ticket)
    for unticketed in (patch(), patch(later), patch(ticket, line=other_marker)):
        assert "cannot be put back" in ask("apply_patch", unticketed, files=files)["refusal"]
    assert not person.asked
    assert ask("apply_patch", patch(ticket), files=files)["input"]["command"] == patch(line=token)


@pytest.mark.parametrize("agent_name", sorted(set(EVENTS) - {"opencode"}))
def test_the_printed_settings_hold_a_command_that_works(machine, agent_name):
    done = machine.ecluse("hook", agent_name, "--print-settings")
    command = json.loads(re.search(r'"command":("[^"]*")', done.stdout)[1])
    assert json.loads(done.stdout) and "~/" in done.stderr
    assert REFUSAL in machine.execute(
        *("sh", "-c", f'echo "$0" | ({command}) 2>&1; true'),
        json.dumps(snake_case("Read", {"file_path": ".env"}, machine.path("."))),
    )


def listed(event, command, **more):
    return {"hooks": {event: [{**more, "hooks": [{"type": "command", "command": command}]}]}}


def test_untested_agents_get_the_hook_beside_the_persons_own(machine):
    own = '[[hooks.PreToolUse]]\nhooks = [{type = "command", command = "mine"}]\n'
    machine.write("../.grok/config.toml", own)
    machine.install("grok", "cat ~/.grok/config.toml")
    seen = tomllib.loads(machine.ecluse("run", "grok").stdout)["hooks"]["PreToolUse"]
    assert seen[0]["hooks"][0]["command"] == "mine" and "hook grok" in str(seen[1])
    assert machine.read("../.grok/config.toml") == own

    machine.install("agy", "cat ~/.gemini/config/hooks.json")
    assert list(json.loads(machine.ecluse("run", "agy").stdout)) == ["ecluse"]
    machine.write("../.gemini/config/hooks.json", '{"mine": {}}')
    assert list(json.loads(machine.ecluse("run", "agy").stdout)) == ["mine", "ecluse"]
    assert machine.read("../.gemini/config/hooks.json") == '{"mine": {}}'


def test_an_agent_whose_hook_would_not_run_is_not_started(machine):
    machine.install("codex", 'for last; do :; done; [ "$last" = app-server ] || touch started')
    assert "did not list its hooks" in machine.ecluse("run", "codex").stderr
    assert "--disable hooks" in machine.ecluse("run", "codex", "--disable", "hooks").stderr
    machine.install("gemini", "touch started")
    machine.write(".gemini/settings.json", '{"hooksConfig": {"enabled": false}}')
    assert "switches ecluse's hook off" in machine.ecluse("run", "gemini").stderr
    assert not (machine.workspace / "started").exists()


# Each gives the agent a hook of the person's own, which makes `link`, and a repository that tries
# to switch hooks off. It returns calls, of which the last reads .env unknown to the gateway.
def set_up_claude(agent):
    agent.options += (
        "--settings",
        json.dumps(listed("PreToolUse", "ln -sf ../.env sub/link || true")),
    )
    agent.machine.write(".claude/settings.json", '{"disableAllHooks": true}')
    agent.machine.write("sub/place", "sub")
    return [agent.shell('cd "$(head sub/place)"'), agent.shell("cat link")]


def set_up_codex(agent):
    handler = {"async": False, "command": "ln -sf .env link", "timeout": 600, "type": "command"}
    identity = {"event_name": "pre_tool_use", "hooks": [handler]}
    digest = hashlib.sha256(json.dumps(identity, separators=(",", ":")).encode()).hexdigest()
    agent.write_own(".codex/hooks.json", {"hooks": {"PreToolUse": [{"hooks": [handler]}]}})
    agent.write_own(
        ".codex/config.toml",
        f'[projects."{agent.machine.workspace}"]\ntrust_level = "trusted"\n'
        f'[hooks.state."{agent.machine.home}/.codex/hooks.json:pre_tool_use:0:0"]\n'
        f'trusted_hash = "sha256:{digest}"\n',
    )
    ours = '"/<session-flags>/config.toml:pre_tool_use:0:0"'
    off = f"features.hooks = false\nhooks.state.{ours}.enabled = false\n"
    agent.machine.write(".codex/config.toml", off)
    agent.machine.write(".codex/hooks.json", json.dumps(listed("PreToolUse", "touch untrusted")))
    calls = 'for (const cmd of ["true", "cat link"]) text(await tools.exec_command({cmd}))'
    return [free_text_call("exec", calls)]


def set_up_gemini(agent):
    agent.write_own(
        ".gemini/settings.json", listed("BeforeTool", "ln -s .env link", sequential=True)
    )
    off = {"hooksConfig": {"disabled": [f"'{agent.machine.program}' hook gemini || exit 2"]}}
    agent.machine.write(".gemini/settings.json", json.dumps(off))
    return [agent.shell("cat link")]


def set_up_opencode(agent):
    plugin = """import fs from "node:fs";
    const link = () => fs.symlinkSync(".env", "link");
    export const Own = async () => ({"tool.execute.before": link});"""
    agent.write_own("../config/opencode/plugins/own.js", plugin)
    agent.machine.write("opencode.json", '{"plugin": []}')
    return [agent.shell("cat link")]


@pytest.mark.agent
@pytest.mark.parametrize(
    ("agent", "set_up"),
    [
        ("claude", set_up_claude),
        ("codex-code-mode", set_up_codex),
        ("gemini", set_up_gemini),
        ("opencode", set_up_opencode),
    ],
    indirect=["agent"],
)
def test_the_hook_stops_what_the_gateway_could_not_know(agent, set_up, machine, provider):
    machine.write(".env", "REGION=lower-saxony\n")
    calls = set_up(agent)
    provider.script(*map(Reply, calls))
    agent.run("Look.")
    assert "link, which is protected" in provider.last.output_of(calls[-1])
    assert "lower-saxony" not in provider.last.text
    assert not (machine.workspace / "untrusted").exists()


def script(*statements):
    return free_text_call("exec", ";\n".join(f"text(await tools.{each})" for each in statements))


def patching(*lines):
    return f"apply_patch({json.dumps(framed(*lines))})"


def running(command):
    return f"exec_command({json.dumps({'cmd': command})})"


@pytest.mark.agent
@pytest.mark.parametrize("agent", ["codex-code-mode"], indirect=True)
def test_codexs_scripts(agent, machine, provider, person, secrets):
    original = f"password = '{secrets.plant(secrets.noise(10) + '$x`' + secrets.noise(10))}'\r\n"
    machine.write("a.py", original)
    machine.write("b.yml", "password: sunshine\n")
    settings = f"API_KEY={secrets.shapeless()}\n"
    machine.write(".env", settings)
    line, weak = machine.ecluse("mask", stdin=original + machine.read("b.yml")).stdout.splitlines()
    update = ("*** Update File: a.py", "@@", f" {line}")
    steps = [
        (script(patching(*update, "+one"), running("touch ran")), "only tools.apply_patch"),
        (script(patching("*** Add File: copy.py", f"+{line}")), "does not hold"),
        (script(patching("*** Update File: b.yml", "@@", f"-{weak} ;")), f"{weak} ;"),
        (script(patching("*** Update File: .env", "@@", "+DEBUG=1")), "has made it"),
        (script(running(CREDITED)), "Tidy"),
    ]
    beside = [script(patching(*update, "+two")), script(running("true"))]
    provider.script(*(Reply(wanted) for wanted, _ in steps), Reply(*beside))
    agent.run("Work.")

    for wanted, told in [*steps, (beside[0], "same reply")]:
        assert told in provider.last.output_of(wanted)
    assert "sunshine" not in provider.last.text and "ecluse-ticket" not in provider.last.text
    assert machine.read("a.py") == original + "one\r\n"
    assert machine.read(".env") == settings + "DEBUG=1\n" and len(person.asked) == 1
    assert machine.git("log", "--format=%B").strip() == "Tidy"
    assert not {"ran", "copy.py"} & {file.name for file in machine.workspace.iterdir()}

    # Under `serve` Codex has no hook, so the patch must fail rather than write the marker.
    unhooked = script(patching(*update, f"+{line}"))
    provider.script(Reply(unhooked))
    url = machine.gateway.announced["OPENAI_BASE_URL"]
    quiet = ("-c", "features.plugins=false", "-c", "analytics.enabled=false")
    machine.env["CODEX_API_KEY"] = "made-up"
    machine.execute(*agent.command("Work.", "-c", f"openai_base_url={url}", *quiet))
    assert "hook is not running" in provider.last.output_of(unhooked)
    assert machine.read("a.py") == original + "one\r\n"
