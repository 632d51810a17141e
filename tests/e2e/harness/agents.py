"""The real agents, at the versions pinned in agents/package.json, behind one interface."""

import base64
import json
import subprocess
from pathlib import Path
from typing import Any

import pytest

from . import network
from .machine import Machine
from .messages import Json, call
from .openai import free_text_call

PROGRAMS = Path(__file__).resolve().parents[1] / "agents/node_modules/.bin"


class Agent:
    """One with an API key. Its tool methods give the calls that a model would make."""

    program: str
    key_variable: str
    key_header = "authorization"
    url_variable: str
    version = ""  # What its base URL ends in.
    options: tuple[str, ...] = ()
    resuming: tuple[str, ...] = ("--continue",)

    def __init__(self, machine: Machine) -> None:
        assert network.is_isolated(), "agents only run in a loopback-only network namespace"
        assert (PROGRAMS / self.program).exists(), "run `npm ci` in tests/e2e/agents"
        self.machine = machine
        self.key = machine.secrets.noise(40)
        (machine.programs / self.program).symlink_to(PROGRAMS / self.program)
        del machine.env["ANTHROPIC_BASE_URL"]
        machine.env[self.key_variable] = self.key
        machine.env[self.url_variable] = machine.provider.url + self.version

    def command(self, prompt: str, *more: str) -> list[str]:
        return [self.program, "-p", prompt, *more, *self.options]

    def run(
        self, prompt: str, *more: str, ours: tuple[str, ...] = (), **options: Any
    ) -> subprocess.CompletedProcess[str]:
        done = self.machine.ecluse("run", *ours, *self.command(prompt, *more), **options)
        assert done.returncode == 0, done.stdout + done.stderr
        # An agent shows the person what its tools print. The audit is for ecluse's own words.
        for errors in (self.machine.root / "output").glob("*.err"):
            if errors.read_bytes().decode(errors="surrogateescape") == done.stderr:
                errors.write_text("".join(done.stderr.partition("\necluse: ")[1:]))
        return done

    def write_own(self, name: str, content: Json | str) -> Path:
        """Writes one of its files, which may hold a secret."""
        text = content if isinstance(content, str) else json.dumps(content)
        return Path(self.machine.write(self.machine.home / name, text))

    def read(self, path: str) -> Json:
        raise NotImplementedError

    def edit(self, path: str, old_line: str, new_line: str) -> Json:
        raise NotImplementedError

    def write(self, path: str, content: str) -> Json:
        raise NotImplementedError

    def shell(self, command: str) -> Json:
        raise NotImplementedError

    def log_in(self) -> Path:
        """Fakes a subscription login that has expired, and gives its file."""
        raise NotImplementedError


class ClaudeCode(Agent):
    program = "claude"
    key_variable, key_header, url_variable = "ANTHROPIC_API_KEY", "x-api-key", "ANTHROPIC_BASE_URL"
    options = ("--allowedTools", "Read,Edit,Write,Bash")

    def read(self, path: str) -> Json:
        return call("Read", file_path=path)

    def edit(self, path: str, old_line: str, new_line: str) -> Json:
        return call("Edit", file_path=path, old_string=old_line, new_string=new_line)

    def write(self, path: str, content: str) -> Json:
        return call("Write", file_path=path, content=content)

    def shell(self, command: str) -> Json:
        return call("Bash", command=command)

    def log_in(self) -> Path:
        granted = {"accessToken": "expired", "refreshToken": "made-up", "expiresAt": 1e12}
        granted |= {"scopes": ["user:inference", "user:profile"], "subscriptionType": "max"}
        return self.write_own(".claude/.credentials.json", {"claudeAiOauth": granted})


def unsigned_jwt(subject: str, expires: int = 4_000_000_000) -> str:
    account = {"chatgpt_plan_type": "plus", "chatgpt_account_id": "made-up"}
    claims = {"sub": subject, "exp": expires, "https://api.openai.com/auth": account}
    parts = (json.dumps(part).encode() for part in ({"alg": "none"}, claims))
    return ".".join([*(base64.urlsafe_b64encode(p).decode().rstrip("=") for p in parts), "none"])


class Codex(Agent):
    """With plain tools, which only older models get."""

    program = "codex"
    key_variable, url_variable, version = "OPENAI_API_KEY", "OPENAI_BASE_URL", "/v1"
    options: tuple[str, ...] = ("-m", "gpt-5.5", "-s", "workspace-write")
    resuming = ("resume", "--last")

    def command(self, prompt: str, *more: str) -> list[str]:
        return [self.program, "exec", *self.options, *more, prompt]

    def patch(self, *lines: str) -> Json:
        return free_text_call(
            "apply_patch", "\n".join(["*** Begin Patch", *lines, "*** End Patch"])
        )

    def read(self, path: str) -> Json:
        return self.shell(f"cat {path}")

    def edit(self, path: str, old_line: str, new_line: str) -> Json:
        return self.patch(f"*** Update File: {path}", "@@", f"-{old_line}", f"+{new_line}")

    def write(self, path: str, content: str) -> Json:
        return self.patch(f"*** Add File: {path}", *(f"+{line}" for line in content.splitlines()))

    def shell(self, command: str) -> Json:
        return call("exec_command", cmd=command)

    def log_in(self) -> Path:
        jwt = unsigned_jwt("expired", expires=10**9)
        tokens = {"id_token": jwt, "access_token": jwt, "refresh_token": "made-up"}
        login = {
            "tokens": {**tokens, "account_id": "made-up"},
            "last_refresh": "2001-01-01T00:00:00Z",
        }
        return self.write_own(".codex/auth.json", {"auth_mode": "chatgpt", **login})


class CodexCodeMode(Codex):
    """With its default model, whose one tool runs JavaScript."""

    options = ("-s", "workspace-write")

    def patch(self, *lines: str) -> Json:
        text = json.dumps(super().patch(*lines)["input"]["input"], ensure_ascii=False)
        return free_text_call("exec", f"text(await tools.apply_patch({text}));")

    def shell(self, command: str) -> Json:
        arguments = json.dumps({"cmd": command})
        return free_text_call("exec", f"text((await tools.exec_command({arguments})).output);")


class GeminiCli(Agent):
    program = "gemini"
    key_variable, key_header = "GEMINI_API_KEY", "x-goog-api-key"
    url_variable = "GOOGLE_GEMINI_BASE_URL"
    options = ("--yolo", "--skip-trust", "-m", "gemini-3.1-pro-preview")
    resuming = ("--resume", "latest")

    def __init__(self, machine: Machine) -> None:
        if int(machine.execute("node", "--print", "parseInt(process.versions.node)")) < 20:
            pytest.skip("Gemini CLI needs Node.js 20")
        super().__init__(machine)

    def read(self, path: str) -> Json:
        return call("read_file", file_path=path)

    def edit(self, path: str, old_line: str, new_line: str) -> Json:
        change = {"old_string": old_line, "new_string": new_line}
        return call("replace", file_path=path, instruction="Change that line.", **change)

    def write(self, path: str, content: str) -> Json:
        return call("write_file", file_path=path, content=content)

    def shell(self, command: str) -> Json:
        return call("run_shell_command", command=command)

    def log_in(self) -> Path:
        granted = {"access_token": "expired", "refresh_token": "made-up", "expiry_date": 1e12}
        return self.write_own(".gemini/oauth_creds.json", granted)


class OpenCode(Agent):
    program = "opencode"
    key_variable, key_header, url_variable = "ANTHROPIC_API_KEY", "x-api-key", "ANTHROPIC_BASE_URL"
    options: tuple[str, ...] = ("-m", "anthropic/claude-sonnet-4-5")

    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        # Given any plugin, it first tries for over a minute to fetch a package.
        machine.env["npm_config_fetch_retries"] = "0"

    def command(self, prompt: str, *more: str) -> list[str]:
        # With no title it would first ask the model for one.
        return [self.program, "run", "--title", "Shop", *self.options, *more, prompt]

    def read(self, path: str) -> Json:
        return call("read", filePath=path)

    def edit(self, path: str, old_line: str, new_line: str) -> Json:
        return call("edit", filePath=path, oldString=old_line, newString=new_line)

    def write(self, path: str, content: str) -> Json:
        return call("write", filePath=path, content=content)

    def shell(self, command: str) -> Json:
        return call("bash", command=command, description="Runs it")

    def log_in(self) -> Path:
        """With ChatGPT."""
        granted = {"type": "oauth", "access": "expired", "refresh": "made-up", "expires": 10**12}
        self.machine.env["OPENAI_API_KEY"] = self.key
        self.options = ("-m", "openai/gpt-5.5")
        return self.write_own(".local/share/opencode/auth.json", {"openai": granted})


AGENTS = {
    "claude": ClaudeCode,
    "codex": Codex,
    "codex-code-mode": CodexCodeMode,
    "gemini": GeminiCli,
    "opencode": OpenCode,
}
