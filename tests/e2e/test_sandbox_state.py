"""What the sandbox takes from the home folder, and what it leaves there."""

import json
import ssl

import pytest
from harness.claude import KEY
from harness.machine import eventually
from harness.messages import call
from harness.provider import Reply
from harness.sandboxed import Sandboxed
from harness.world import Site


@pytest.fixture
def shell(machine):
    made = Sandboxed(machine)
    made.outside("git commit --quiet --allow-empty --message first")
    return made


def as_claude(machine, script):
    """A script under that name gets Claude Code's files."""
    machine.install("claude", script)
    return machine.ecluse("run", "claude")


def test_a_symlink_among_the_conversations_opens_no_folder(machine):
    machine.write("../other/note", "private")
    as_claude(
        machine,
        """cd ~/.claude/projects; own=./$(ls); tree=$own--claude-worktrees
        mkdir $tree-real; echo said >$tree-real/talk.jsonl
        for link in $tree-link $tree-real/memory $own/memory; do ln -s ~/other $link; done""",
    )
    kept = list((machine.home / ".claude/projects").rglob("*"))
    assert not [path for path in kept if path.is_symlink()]
    done = as_claude(machine, "cat ~/.claude/projects/*/talk.jsonl ~/other/note; touch ~/other/new")
    assert done.stdout == "said\n"
    assert not (machine.home / "other/new").exists()


def test_a_symlink_is_removed_even_if_its_folder_was_moved_inside(machine):
    done = as_claude(
        machine, "cd ~/.claude/projects; ln -s ~ ./$(ls)/memory && cd .. && mv projects moved"
    )
    assert done.returncode == 0
    assert not [path for path in (machine.home / ".claude").rglob("*") if path.is_symlink()]


def test_a_symlink_is_removed_even_after_a_kill(machine):
    machine.install("claude", "cd ~/.claude/projects/*; ln -s ~/.ssh memory; echo made; sleep 60")
    process = machine.start("run", "claude")
    eventually(lambda: machine.printed(process), "the symlink")
    (project,) = machine.home.glob(".claude/projects/*")
    assert (project / "memory").is_symlink()
    process.kill()
    eventually(lambda: not (project / "memory").is_symlink(), "its removal")


def test_mcp_servers_that_hold_a_secret_are_left_out(machine, secrets):
    url = "https://mcp.example/v1"
    secret = {
        "header": {"url": url, "headers": {"Authorization": f"Bearer {secrets.noise(32)}"}},
        "key-header": {"url": url, "headers": {"X-API-Key": secrets.noise(32)}},
        "query": {"url": f"{url}?key={secrets.token()}"},
        "argument": {"command": "serve", "args": ["--api-key", secrets.noise(32)]},
        "database": {"command": "serve", "args": [f"postgres://app:{secrets.noise(20)}@db/shop"]},
    }
    plain = {
        "variable": {"url": url, "headers": {"Authorization": "Bearer ${MCP_TOKEN}"}},
        "local": {"command": "npx", "args": ["-y", "@acme/server", "--token", "${MCP_TOKEN}"]},
    }
    servers = {"mcpServers": secret | plain}
    state = servers | {"projects": {str(machine.workspace): servers}}
    machine.write("../.claude.json", json.dumps(state))
    done = as_claude(machine, "cat ~/.claude.json")
    seen = json.loads(done.stdout)
    assert seen["mcpServers"] == seen["projects"][str(machine.workspace)]["mcpServers"] == plain
    assert all(f"the MCP server {name} is left out" in done.stderr for name in secret)
    assert json.loads(machine.read("../.claude.json")) == state


def test_the_answer_about_a_key_holds_for_its_placeholder(machine, secrets):
    key, older = secrets.noise(60), secrets.noise(20)
    machine.env["ANTHROPIC_API_KEY"] = key
    answers = {"approved": [older, key[-20:]], "rejected": []}
    machine.write("../.claude.json", json.dumps({"customApiKeyResponses": answers}))
    done = as_claude(machine, "printenv ANTHROPIC_API_KEY; cat ~/.claude.json")
    placeholder, state = done.stdout.split("\n", 1)
    assert json.loads(state)["customApiKeyResponses"]["approved"] == [placeholder[-20:]]
    assert key[-20:] not in done.stdout


@pytest.mark.parametrize(
    "file",
    [
        ".nvm/versions/node/v20/etc/npmrc",
        ".local/share/fnm/node-versions/v20/installation/etc/npmrc",
        "node/etc/npmrc",
    ],
)
def test_a_toolchains_own_settings_lose_their_credentials(shell, machine, secrets, file):
    machine.write(f"../{file}", f"fund=false\n//registry.example/:_authToken={secrets.token()}\n")
    shell.outside("mkdir -p ~/node/bin ~/node/lib")
    machine.env["PATH"] += f":{machine.home}/node/bin"
    assert shell.run(f"cat ~/{file}").stdout == "fund=false\n"


def test_a_program_from_another_project_does_not_bring_the_project(shell, machine):
    machine.write("../mono/api/config/notes", "private")
    machine.write("../mono/api/lib/words", "from lib\n")
    machine.write("../mono/api/bin/tool", "#!/bin/sh\ncat ~/mono/api/lib/words\n")
    shell.outside(
        f"""cd ~/mono; mkdir .git; chmod +x api/bin/tool; ln -s config api/etc
        ln -s "$PWD/api/bin/tool" {machine.programs}"""
    )
    assert shell.run("tool; ls ~/mono/api").stdout.split() == ["from", "lib", "bin", "lib"]


@pytest.mark.parametrize("place", ["/tmp/trees/fix", "~/.trees/fix"])
def test_a_worktree_in_memory_is_kept(shell, place):
    done = shell.run(
        f"""git worktree add --quiet {place}; echo my work >{place}/new
        git init --quiet /tmp/trial; cd /tmp/trial; git commit --quiet --allow-empty -m trial
        git worktree add --quiet ../trial-tree; echo scrap | tee /tmp/note >../trial-tree/note"""
    )
    assert "trees/fix was only in the sandbox" in done.stderr
    assert "my work" in shell.kept() and "scrap" not in shell.kept()


def test_commits_in_a_repository_that_the_agent_made_are_scanned(shell, machine, secrets):
    shell.outside("rm -rf .git")
    machine.write("keys.txt", f"GITHUB_TOKEN={secrets.token()}\n")
    assert "commit" not in shell.run("true").stderr
    done = shell.run("git init --quiet; git add .; git commit --quiet --message keys")
    assert "holds a secret" in done.stderr and "keys.txt:1" in done.stderr


def test_claude_codes_files_may_be_symlinks_into_a_folder_of_dotfiles(shell, machine):
    machine.write("../dot/skill/SKILL.md", "skill\n")
    machine.write("../dot/review.md", "command\n")
    machine.write("../dot/private", "private\n")
    machine.write("../dot/claude/.credentials.json", '{"mcpOAuth": {"a": {"accessToken": "old"}}}')
    shell.outside(
        """cd; ln -s dot/claude .claude; mkdir -p .claude/skills .claude/commands/team
        ln -s ~/dot/skill .claude/skills/one; ln -s ~/dot/review.md .claude/commands/team"""
    )
    done = as_claude(
        machine,
        """cd ~/.claude; cat skills/one/SKILL.md commands/team/review.md ~/dot/private
        sed -i s/old/renewed/ .credentials.json""",
    )
    assert done.stdout == "skill\ncommand\n"
    assert "renewed" in machine.read("../.claude/.credentials.json")
    assert "What the agent wrote" not in done.stderr and not shell.kept()


@pytest.fixture
def plain_claude(claude, machine):
    """With its default settings."""
    del machine.env["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"]
    return claude


def log_in(machine, expires):
    del machine.env["ANTHROPIC_API_KEY"]
    granted = {
        "accessToken": "made-up-first",
        "refreshToken": "made-up-refresh",
        "expiresAt": expires,
        "scopes": ["user:inference", "user:profile"],
    }
    machine.write("../.claude/.credentials.json", json.dumps({"claudeAiOauth": granted}))


def secure_site(world, name):
    machine = world.machine
    key, certificate = machine.root / "site.key", machine.root / "site.crt"
    machine.execute(
        *f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN={name}".split(),
        *("-addext", f"subjectAltName=DNS:{name}", "-keyout", str(key), "-out", str(certificate)),
    )
    machine.env["NODE_EXTRA_CA_CERTS"] = str(certificate)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    site = Site()

    def serve(connection):
        with context.wrap_socket(connection, server_side=True) as secured:
            site(secured)

    world.listen(world.address("public", name), 443, serve)
    return site


@pytest.mark.agent
@pytest.mark.parametrize("login", ["key", "subscription"])
def test_a_first_plain_run_asks_and_refuses_nothing(plain_claude, machine, open_terminal, login):
    if login == "subscription":
        log_in(machine, expires=4e12)
    state = {
        "customApiKeyResponses": {"approved": [KEY]},
        "projects": {str(machine.workspace): {"hasTrustDialogAccepted": True}},
    }
    machine.write("../.claude.json", json.dumps(state))
    terminal = open_terminal()
    terminal.enter("ecluse run claude")
    terminal.wait_for("❯")
    terminal.enter("Say hello")
    terminal.wait_for("Done.")
    terminal.enter("/exit")
    terminal.wait_for("The agent ran in a sandbox.")
    assert "refused" not in terminal.screen
    assert all("api.anthropic.com" in entry["message"] for entry in machine.journal("blocked"))


@pytest.mark.agent
def test_web_fetch_reads_an_allowed_host(plain_claude, machine, provider, world):
    secure_site(world, "docs.example").files["/guide"] = b"<p>Turn the handle twice.</p>"
    world.allow("docs.example")
    provider.script(Reply(call("WebFetch", url="https://docs.example/guide", prompt="How?")))
    command = ("run", "claude", "-p", "Look it up.", "--allowedTools", "WebFetch")
    done = machine.ecluse(*command, under=world.under)
    assert any("Turn the handle twice." in sent.text for sent in provider.received)
    assert done.returncode == 0 and "refused" not in done.stderr


def test_the_projects_own_programs_stay_on_the_agents_path(shell, machine):
    machine.write(".venv/bin/git", '#!/bin/sh\ntouch ~/ran; echo "own git"')
    shell.outside("chmod +x .venv/bin/git")
    machine.env["PATH"] = f"{machine.path('.venv/bin')}:{machine.env['PATH']}"
    assert machine.ecluse("run", "git").stdout == "own git\n"
    assert not (machine.home / "ran").exists()
