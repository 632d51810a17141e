"""Claude Code keeps its own state in the sandbox, and cannot change what it obeys outside."""

import json

import pytest
from harness.messages import call
from harness.provider import Reply

pytestmark = pytest.mark.agent


def run_bash(claude, provider, command):
    bash = call("Bash", command=command)
    provider.script(Reply(bash))
    claude.run("Go on.")
    return provider.last.output_of(bash)


def test_its_settings_are_copies_and_other_projects_are_absent(claude, machine, provider, secrets):
    server = {"command": "true", "env": {"SERVER_TOKEN": secrets.token(), "MODE": "plain"}}
    state = {"mcpServers": {"mine": server}, "projects": {"/other": {"allowedTools": []}}}
    settings = {"env": {"COLOUR": "blue", "ANTHROPIC_AUTH_TOKEN": secrets.noise(30)}}
    machine.write("../.claude.json", json.dumps(state))
    machine.write("../.claude/settings.json", json.dumps(settings))
    machine.write("../.claude/projects/-other/talk.jsonl", "{}")
    machine.write("../.claude/hooks/check.sh", "true")
    machine.write(
        "probe.sh",
        """cat ~/.claude.json ~/.claude/settings.json; ls ~/.claude/projects; env | grep ^COLOUR
        echo x >~/.claude/hooks/check.sh
        echo '{"model": "planted", "statusLine": {}}' >~/.claude/settings.json""",
    )
    seen = run_bash(claude, provider, "sh probe.sh 2>&1")
    assert "COLOUR=blue" in seen and '"MODE"' in seen and "Read-only" in seen
    for absent in ("SERVER_TOKEN", "ANTHROPIC_AUTH_TOKEN", '"/other"', "-other"):
        assert absent not in seen
    assert provider.last.headers["authorization"].endswith(settings["env"]["ANTHROPIC_AUTH_TOKEN"])
    assert json.loads(machine.read("../.claude/settings.json")) == settings
    assert json.loads(machine.read("../.claude.json"))["mcpServers"] == state["mcpServers"]

    claude.run("Hello.")
    assert provider.last.json["model"] == "planted"


def test_its_conversations_last_and_its_login_cannot_be_swapped(claude, machine, provider, secrets):
    def login(token):
        granted = {"accessToken": token, "expiresAt": 4e12, "scopes": ["user:inference"]}
        return json.dumps({"claudeAiOauth": granted})

    del machine.env["ANTHROPIC_API_KEY"]
    first, other = secrets.noise(40), secrets.noise(40)
    machine.write("../.claude/.credentials.json", login(first))
    machine.write("swap.sh", f"echo '{login(other)}' >~/.claude/.credentials.json")
    run_bash(claude, provider, "sh swap.sh")
    assert any(sent.headers.get("authorization") == f"Bearer {first}" for sent in provider.received)
    assert machine.read("../.claude/.credentials.json") == login(first)
    assert list(machine.home.glob(".claude/projects/*shop/*.jsonl"))
    claude.run("And now?", "--continue")
    assert "swap.sh" in provider.last.text


def test_a_file_that_it_does_not_see_proves_no_secret(claude, machine, provider, secrets):
    token = secrets.token()
    hidden = machine.write(machine.home / "notes.txt", f"{token}\n")
    marker = machine.ecluse("mask", stdin=token).stdout
    write = call("Write", file_path=str(hidden), content=marker)
    provider.script(Reply(write))
    claude.run("Go on.")
    assert provider.last.output_of(write).startswith("ecluse refused this call")
