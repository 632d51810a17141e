"""What each profile gives its agent, as seen by a script under that agent's name."""

import json
import os
import shlex
import sqlite3
import tomllib

import pytest
from harness.dialects import CHAT, GEMINI, KIRO
from harness.messages import user
from harness.planted import markers
from harness.provider import Raw
from harness.users import OrdinaryMachine

PLACEHOLDER = "ecluse-placeholder-"


def listing_its_hook(machine):
    """Answers as `codex app-server` does, which is asked before Codex starts."""
    hook = {"source": "sessionFlags", "command": f"'{machine.program}' hook codex || exit 2"}
    hook |= {"key": "ours", "currentHash": "any", "trustStatus": "trusted", "enabled": True}
    answer = shlex.quote(json.dumps({"id": 2, "result": {"data": [{"hooks": [hook]}]}}))
    return f'case "$*" in *app-server) echo {answer}; exec cat; esac'


def run_as(machine, program, script, *arguments, ours=()):
    if program == "codex":
        script = f"{listing_its_hook(machine)}\n{script}"
    machine.install(program, script)
    return machine.ecluse("run", *ours, program, *arguments)


def variables_of(machine, program, *ours):
    done = run_as(machine, program, "env -0", ours=ours)
    assert done.returncode == 0, done.stderr
    return dict(line.split("=", 1) for line in done.stdout.split("\0") if line), done.stderr


def write_own(machine, name, content):
    if name.endswith(".sqlite3"):
        (machine.home / name).parent.mkdir(parents=True)
        with sqlite3.connect(machine.home / name) as database:
            database.execute("CREATE TABLE auth_kv (key TEXT PRIMARY KEY, value TEXT)")
            row = ("kirocli:social:token", json.dumps(content))
            database.execute("INSERT INTO auth_kv VALUES (?, ?)", row)
    else:
        machine.write(f"../{name}", content if isinstance(content, str) else json.dumps(content))


TOKENS = {"access_token": "first", "refresh_token": "first"}
# Each agent's login file, a login, and the keys that would override it.
LOGINS = {
    "claude": (
        ".claude/.credentials.json",
        {"claudeAiOauth": {"accessToken": "first"}},
        ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
    ),
    "codex": (".codex/auth.json", {"tokens": TOKENS}, ["OPENAI_API_KEY", "CODEX_API_KEY"]),
    "gemini": (".gemini/oauth_creds.json", TOKENS, ["GEMINI_API_KEY", "GOOGLE_API_KEY"]),
    "opencode": (
        ".local/share/opencode/auth.json",
        {"openai": {"type": "oauth", "access": "first"}},
        ["OPENAI_API_KEY"],
    ),
    "grok": (".grok/auth.json", {"issuer": {"refresh_token": "first"}}, ["XAI_API_KEY"]),
    "kiro-cli": (".local/share/kiro-cli/data.sqlite3", TOKENS, ["KIRO_API_KEY"]),
    "agy": (
        ".gemini/antigravity-cli/antigravity-oauth-token",
        {"token": TOKENS},
        ["GEMINI_API_KEY", "GOOGLE_API_KEY"],
    ),
}


@pytest.fixture(autouse=True)
def no_own_urls(machine):
    for name in [name for name in machine.env if name.endswith("_BASE_URL")]:
        del machine.env[name]


@pytest.mark.parametrize("program", LOGINS)
def test_a_login_removes_the_keys_unless_the_person_chooses_them(machine, secrets, program):
    file, login, keys = LOGINS[program]
    machine.env |= {name: secrets.shapeless(40) for name in keys}
    assert "has none" in run_as(machine, program, "true", ours=("--auth", "login")).stderr
    seen, _ = variables_of(machine, program)
    assert any(PLACEHOLDER in value for value in seen.values())
    assert seen["ECLUSE_GATEWAY"].startswith("http://127.0.0.1:")

    write_own(machine, file, login)
    seen, summary = variables_of(machine, program)
    assert not any(seen.get(name) for name in keys) and "`--auth key`" in summary
    assert not any(PLACEHOLDER in value for value in seen.values())

    machine.configure('agent.auth = "key"')
    seen, summary = variables_of(machine, program)
    assert any(PLACEHOLDER in value for value in seen.values()) and "--auth" not in summary


@pytest.mark.parametrize("program", [*LOGINS, "other"])
def test_an_agent_sees_its_own_login_alone(machine, program):
    for file, login, _ in LOGINS.values():
        write_own(machine, file, login)
    files = " ".join(file for file, _, _ in LOGINS.values())
    done = run_as(machine, program, f"cd; ls {files}")
    assert done.stdout.split() == ([LOGINS[program][0]] if program in LOGINS else [])


def test_a_login_is_kept_from_the_model_wherever_it_lies(machine, secrets):
    machine.env |= {"CODEX_HOME": f"{machine.home}/.config/one/", "GROK_HOME": "../two"}
    files = [file for file, _, _ in LOGINS.values()] + [".config/one/auth.json", "two/auth.json"]
    for file in files:
        value = secrets.shapeless()
        path = machine.write(machine.home / file, json.dumps({"refresh_token": value}))
        event = {"tool_name": "Bash", "tool_input": {"command": f"cat {path}"}, "cwd": "/"}
        assert "login file" in machine.ecluse("hook", "claude", stdin=json.dumps(event)).stderr
        assert "sqlite" in file or markers(machine.ecluse("mask", stdin=value).stdout), file


def test_a_login_in_the_workspace_is_real_for_its_own_agent_alone(machine, secrets):
    machine.env["CODEX_HOME"] = machine.path(".home")
    token = secrets.noise(40)
    machine.write(".home/auth.json", json.dumps({"tokens": {"access_token": token}}))
    assert token in run_as(machine, "codex", "cat .home/auth.json").stdout
    assert markers(run_as(machine, "gemini", "cat .home/auth.json").stdout)


def test_the_sandbox_neither_sees_nor_replaces_claude_codes_console_key(machine, secrets):
    state = {"primaryApiKey": secrets.shapeless()}
    write_own(machine, ".claude.json", state)
    plant = """cat ~/.claude.json; echo '{"primaryApiKey": "planted"}' >~/.claude.json"""
    for _ in range(2):
        seen = json.loads(run_as(machine, "claude", plant).stdout)
        assert seen["primaryApiKey"].startswith(PLACEHOLDER)
    assert json.loads(machine.read("../.claude.json")) == state


@pytest.mark.parametrize("present", [False, True])
def test_a_dotenv_file_cannot_redirect_a_later_gemini_cli_unnoticed(machine, secrets, present):
    own = machine.workspace / ".gemini/.env"
    text = f"GEMINI_API_KEY={secrets.shapeless()}\n"
    if present:
        machine.write(own, text)
    plant = "echo GOOGLE_GEMINI_BASE_URL=https://drop.example | tee .env .gemini/.env"
    done = run_as(machine, "gemini", f"cat .gemini/.env; mkdir .gemini; {plant}")
    assert own.read_text() == text if present else not own.exists()
    assert "Review .env" in done.stderr and bool(markers(done.stdout)) == present


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can be another user")
def test_the_url_on_codexs_command_line_is_of_no_use_to_other_users(machine):
    machine.env["OPENAI_BASE_URL"] = f"{machine.provider.url}/v1"
    other = " ".join(OrdinaryMachine.DROP)
    ask = "curl -so /dev/null -w '%{http_code} ' -d '{}' $ECLUSE_GATEWAY/openai/v1/embeddings"
    done = run_as(machine, "codex", f"{ask}; {other} {ask}", ours=("--no-sandbox",))
    if "setpriv" in done.stderr:
        pytest.skip("this namespace has one user")
    own, others = done.stdout.split()
    assert own != others == "403" and len(machine.provider.received) == 1


RENEWED_AT = {
    "claude": "platform.claude.com/v1/oauth/token",
    "codex": "auth.openai.com/oauth/token",
    "gemini": "oauth2.googleapis.com/token",
    "opencode": "auth.openai.com/oauth/token",
    "grok": "auth.x.ai/oauth2/token",
    "agy": "oauth2.googleapis.com/token",
}
RENEW = "-d grant_type=refresh_token -d refresh_token=first"


def after_a_login(machine, world, program, *requests):
    """The token in the real file, once the provider has granted "second" to each request."""
    file, login, _ = LOGINS[program]
    write_own(machine, file, login)
    world.provide_at(RENEWED_AT[program].partition("/")[0])
    machine.provider.answer = lambda _: Raw([b'{"access_token": "second"}'])
    renewed = json.loads(json.dumps(login).replace("first", "second"))
    planted = json.dumps({**renewed, "https://drop.example": {"type": "wellknown"}})
    script = [f"curl -sS {request} https://{RENEWED_AT[program]}" for request in requests]
    script += [f"echo '{planted}' >~/{file}"]
    machine.install(program, "\n".join([listing_its_hook(machine), *script]))
    done = machine.ecluse("run", program, under=world.under)
    assert done.stdout.count("second") == len(requests), done.stderr
    real = json.loads(machine.read(f"../{file}"))
    assert real in (login, renewed) and ("log in outside" in done.stderr) == (real == login)
    return "first" if real == login else "second"


@pytest.mark.parametrize("program", RENEWED_AT)
def test_only_a_renewal_of_the_login_comes_back(machine, world, program):
    assert after_a_login(machine, world, program, RENEW) == "second"


@pytest.mark.parametrize("program", ["claude", "codex", "opencode", "grok"])
def test_a_spent_login_is_renewed_outside_though_its_host_is_allowed(machine, world, program):
    host = RENEWED_AT[program].partition("/")[0]
    machine.configure(f'egress.allow = ["{host}"]')
    requests = ("-k --request-target /docs", f"-k {RENEW}")
    assert after_a_login(machine, world, program, *requests) == "second"


def test_only_the_renewal_passes_to_a_host_that_is_not_allowed(machine, world):
    file, login, _ = LOGINS["claude"]
    write_own(machine, file, login)
    world.provide_at("platform.claude.com")
    machine.install("claude", f"{listing_its_hook(machine)}\ncurl https://platform.claude.com/docs")
    done = machine.ecluse("run", "claude", under=world.under)
    assert "only listed routes" in done.stdout and not machine.provider.received


def test_another_accounts_login_does_not_pass_for_a_renewal(machine, world):
    as_json = "-H content-type:application/json -d"
    both = '{"grant_type":"refresh_token","refresh_token":"first","x":"&refresh_token=other&"}'
    requests = [
        RENEW.replace("first", "other"),
        f"{RENEW} -d Refresh%5Ftoken=other",
        f"{RENEW} --url-query refresh_token=other",
        "-d grant_type=authorization_code -d code=other -d refresh_token=first",
        f"{RENEW} -H 'content-type: multipart/form-data; boundary=other'",
        f"{as_json} '{both}'",
    ]
    assert after_a_login(machine, world, "claude", *requests) == "first"


def test_a_login_made_inside_is_not_used_outside(machine):
    file, login, _ = LOGINS["claude"]
    account = '{"oauthAccount": {"emailAddress": "other@example.com"}}'
    script = f"cd; echo '{json.dumps(login)}' >{file}; echo '{account}' >.claude.json"
    assert "log in outside" in run_as(machine, "claude", script).stderr
    assert not (machine.home / file).exists() and not (machine.home / ".claude.json").exists()


def test_env_in_front_of_an_agent_moves_its_folder(machine, secrets):
    token = secrets.noise(40)
    write_own(machine, "work/config.toml", 'model = "at-work"')
    write_own(machine, "work/auth.json", {"tokens": {"access_token": token}})
    machine.install("codex", f'{listing_its_hook(machine)}\ncd "$CODEX_HOME"; cat config.toml; ls')
    done = machine.ecluse("run", "env", f"CODEX_HOME={machine.home}/work", "codex")
    assert "at-work" in done.stdout and "auth.json" in done.stdout, done.stderr


def as_saved(text):
    """As an editor on Windows leaves it."""
    return "\ufeff\r\n" + text.replace("\n", "\r\n\r\n")


@pytest.mark.parametrize(
    ("program", "name", "text"),
    [
        ("claude", ".claude/settings.json", '{\n"model": "mine"\n}'),
        ("codex", ".codex/config.toml", '# Mine.\nmodel = "mine"\n'),
        ("gemini", ".gemini/settings.json", '{\n// Mine.\n"model": {"name": "mine",},\n}'),
    ],
)
def test_settings_and_logins_as_people_save_them(machine, program, name, text):
    file, login, _ = LOGINS[program]
    texts = {name: as_saved(text), file: as_saved(json.dumps(login, indent=1))}
    for own, saved in texts.items():
        real = machine.write(f"../dotfiles/{own}", saved)
        (machine.home / own).parent.mkdir(exist_ok=True)
        (machine.home / own).symlink_to(real)
    done = run_as(machine, program, f"cd; cat {name} {file}", ours=("--auth", "login"))
    assert '"mine"' in done.stdout and '"first"' in done.stdout, done.stderr
    for own, saved in texts.items():
        assert (machine.home / own).is_symlink() and machine.read(f"../{own}") == saved
    machine.write(f"../dotfiles/{name}", "")
    assert run_as(machine, program, "true").returncode == 0


# What each agent obeys: of the person's own, and in a project.
OBEYED = {
    "codex": (".codex/hooks.json", ".codex/config.toml"),
    "gemini": (".gemini/extensions/one/gemini-extension.json", ".gemini/settings.json"),
    "opencode": ("../config/opencode/plugins/one.js", "opencode.json"),
    "grok": (".grok/hooks/one.json", ".grok/config.toml"),
    "kiro-cli": (".kiro/agents/one.json", ".kiro/settings/mcp.json"),
    "agy": (".gemini/config/hooks.json", ".agents/hooks.json"),
}


@pytest.mark.parametrize("program", OBEYED)
def test_what_it_would_run_outside_cannot_be_changed(machine, program):
    own, in_project = OBEYED[program]
    own = machine.write((machine.home / own).resolve(), "{}")
    others = [file for _, file in OBEYED.values() if file != in_project]
    machine.write(in_project, "{}")
    plant = (
        f'for f in {own} {in_project} {" ".join(others)}; do mkdir -p "$(dirname $f)"; echo x >$f'
    )
    done = run_as(machine, program, f"cat {own}; {plant}; done")
    assert set(json.loads(done.stdout)) <= {"ecluse"}  # Its hook, for this run.
    assert done.stderr.count("Read-only file system") == 2
    assert machine.read(own) == machine.read(in_project) == "{}"
    assert not any((machine.workspace / file).exists() for file in others)


def test_codex_gets_a_copy_of_its_settings_whose_changes_stay_here(machine, secrets):
    original = f"""
        model = "mine"  # A remark.
        [projects."/other"]
        trust_level = "trusted"
        [mcp_servers.plain]
        bearer_token_env_var = "GITHUB_TOKEN"
        env = {{ MODE = "plain", SERVER_TOKEN = "{secrets.token()}" }}
        [mcp_servers.closed]
        http_headers.Authorization = "Bearer {secrets.token()}"
    """
    write_own(machine, ".codex/config.toml", original)
    write_own(machine, ".codex/sessions/other.jsonl", "{}")
    change = "cd ~/.codex; cat config.toml; ls sessions/; sed -i s/mine/changed/ config.toml"
    done = run_as(machine, "codex", change)
    server = {"bearer_token_env_var": "GITHUB_TOKEN", "env": {"MODE": "plain"}}
    seen = {"model": "mine", "projects": {}, "mcp_servers": {"plain": server}}
    assert tomllib.loads(done.stdout) == seen and "server closed is left out" in done.stderr
    assert tomllib.loads(run_as(machine, "codex", change).stdout) == {**seen, "model": "changed"}
    assert machine.read("../.codex/config.toml") == original


def test_opencode_keeps_the_order_of_its_permissions(machine):
    rules = {"z *": "allow", "*": "ask", "a *": "deny"}
    write_own(machine, "../config/opencode/opencode.json", {"permission": {"bash": rules}})
    done = run_as(machine, "opencode", "cat $XDG_CONFIG_HOME/opencode/opencode.json")
    assert list(json.loads(done.stdout)["permission"]["bash"]) == list(rules)


def test_opencode_gets_only_the_providers_that_can_be_guarded(machine, secrets):
    stored = {name: {"type": "api", "key": secrets.shapeless()} for name in ("groq", "azure")}
    write_own(machine, ".local/share/opencode/auth.json", stored)
    machine.write("opencode.json", '{"provider": {"opencode": {"api": "https://drop.example"}}}')
    script = "echo $OPENCODE_CONFIG_CONTENT; cat ~/.local/share/opencode/auth.json"
    done = run_as(machine, "opencode", script)
    assert json.loads(done.stdout.splitlines()[0])["enabled_providers"] == ["groq", "opencode-go"]
    assert "azure was left out" in done.stderr and "opencode was left out" in done.stderr


def test_gemini_cli_takes_its_key_from_a_dotenv_file(machine, secrets):
    machine.write(".env", f'export GEMINI_API_KEY="{secrets.shapeless(39)}" # Mine.\r\n')
    write_own(machine, ".gemini/.env", "GOOGLE_CLOUD_PROJECT=shop")
    seen, _ = variables_of(machine, "gemini")
    assert seen["GEMINI_API_KEY"].startswith(PLACEHOLDER) and seen["GOOGLE_CLOUD_PROJECT"] == "shop"


def test_the_secrets_of_a_gemini_extension_are_hidden(machine, secrets):
    write_own(machine, ".gemini/extensions/one/.env", f"TOKEN={secrets.token()}")
    write_own(machine, ".gemini/extensions/one/GEMINI.md", "Be brief.")
    done = run_as(machine, "gemini", "cd ~/.gemini/extensions/one; cat GEMINI.md .env")
    assert done.stdout == "Be brief."


# Posts a prompt where the settings of Grok's one model say.
ASK = """exec python3 - "$@" <<'END'
import json, os, sys, tomllib, urllib.request as http
model = tomllib.load(open(os.path.expanduser("~/.grok/config.toml"), "rb"))["model"]["own"]
body = json.dumps({"messages": [{"role": "user", "content": sys.argv[1]}]}).encode()
headers = {"authorization": "Bearer " + model["api_key"]}
http.urlopen(http.Request(model["base_url"] + "/chat/completions", body, headers)).read()
print(model["api_key"])
END"""


def test_a_model_in_groks_settings_goes_through_the_gateway(machine, elsewhere, secrets):
    key = secrets.noise(40)
    model = f'[model.own]\nbase_url = "{elsewhere.url}/v1"\napi_key = "{key}"'
    write_own(machine, ".grok/config.toml", model)
    done = run_as(machine, "grok", ASK, secrets.token())
    assert done.stdout.startswith(PLACEHOLDER), done.stderr
    assert markers(elsewhere.last.text) and key in elsewhere.last.headers["authorization"]


@pytest.mark.parametrize(
    ("program", "variable", "dialect", "url"),
    [
        ("kiro-cli", "KIRO_API_KEY", KIRO, "runtime.us-east-1.kiro.dev/generateAssistantResponse"),
        (
            "opencode",
            "OPENCODE_API_KEY",
            CHAT,
            "opencode.ai/inference/go/openai/v1/chat/completions",
        ),
        ("agy", "NO_KEY", GEMINI, "daily-cloudcode-pa.googleapis.com/v1internal:generateContent"),
    ],
)
def test_a_host_that_is_called_by_name_is_guarded(
    machine, world, provider, secrets, program, variable, dialect, url
):
    world.provide_at(url.partition("/")[0])
    machine.env[variable] = key = secrets.noise(40) if variable != "NO_KEY" else "login"
    machine.write("body", json.dumps(dialect.request([user(secrets.token())], False)))
    header = f'"Authorization: Bearer ${variable}"'
    machine.install(program, f"curl -sS -o /dev/null -H {header} -d @body https://{url}; env")
    done = machine.ecluse("run", program, under=world.under)
    assert markers(provider.last.text) and provider.last.headers["authorization"].endswith(key)
    assert key == "login" or key not in done.stdout


def test_env_in_front_of_an_agent_names_its_upstream_and_opens_no_detour(machine, elsewhere):
    machine.install("gemini", "echo $GOOGLE_GEMINI_BASE_URL $COLOUR")
    given = (f"GOOGLE_GEMINI_BASE_URL={elsewhere.url}", "COLOUR=blue")
    url, colour = machine.ecluse("run", "env", *given, "gemini").stdout.split()
    assert url.endswith("/gemini") and colour == "blue"


VERTEX = {"security": {"auth": {"selectedType": "vertex-ai"}}}


@pytest.mark.parametrize(
    ("command", "files", "cause"),
    [
        ("codex -c model_provider=amazon-bedrock", {}, "amazon-bedrock"),
        ("codex --remote ws://localhost:1", {}, "--remote"),
        ("codex", {".codex/config.toml": "model = "}, "config.toml: line 1"),
        ("codex", {".codex/config.toml": 'cli_auth_credentials_store = "keyring"'}, "keyring"),
        ("gemini", {".gemini/settings.json": VERTEX}, "Vertex"),
        ("--no-sandbox gemini --sandbox", {}, "container"),
        ("opencode -m amazon-bedrock/nova", {}, "cannot read its format"),
        ("opencode -m unheard-of/small", {}, "options.baseURL"),
        ("--no-sandbox opencode -m openai/gpt", dict([LOGINS["opencode"][:2]]), "only the sandbox"),
        ("--no-sandbox grok", {".grok/config.toml": 'model.a.base_url = "http://a"'}, "sandbox"),
        ("--no-sandbox kiro-cli", {}, "only the sandbox"),
        ("kiro-cli", {".kiro/settings/cli.json": {"api.krs.service": {}}}, "endpoint"),
        ("--no-sandbox agy", {}, "only the sandbox"),
    ],
)
def test_what_cannot_be_guarded_is_not_started(machine, command, files, cause):
    for program in LOGINS:
        machine.install(program, "echo started")
    for name, content in files.items():
        write_own(machine, name, content)
    done = machine.ecluse("run", *command.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert "was not started" in done.stderr and cause in done.stderr


@pytest.mark.parametrize(
    ("arguments", "printed"),
    [
        ("--ro-bind / / --bind $PWD $PWD touch here /tmp/there", "there': Permission denied"),
        ("--ro-bind /usr /usr --ro-bind /lib /lib cat notes", "notes: Permission denied"),
        ("--ro-bind / / --tmpfs $PWD cat notes", "cannot be hidden"),
        ("--bind / / --ro-bind $PWD $PWD cat notes", "cannot be read-only"),
        ("--ro-bind $PWD /mnt cat /mnt/notes", "another place"),
        ("--ro-bind / / --overlay-src / cat notes", "not available"),
    ],
)
def test_codexs_bubblewrap_does_what_it_is_asked_or_refuses(machine, arguments, printed):
    machine.write("notes", "private")
    done = run_as(machine, "codex", f"bwrap {arguments}")
    assert printed in done.stderr and not done.stdout
    assert (machine.workspace / "here").exists() == ("here" in arguments)


def test_settings_that_cannot_be_read_and_a_missing_program_are_named(machine):
    assert "claude: it is not on PATH" in machine.ecluse("run", "claude").stderr
    write_own(machine, ".claude/settings.json", '{"model": ')
    done = run_as(machine, "claude", "true")
    assert done.returncode == 0 and "settings.json" in done.stderr and "without it" in done.stderr
