"""`ecluse keys`, against a real GNOME Keyring and real git credential helpers."""

import base64
import json
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness.audit import Why, expect
from harness.machine import eventually
from harness.messages import call, request, user
from harness.planted import markers
from harness.provider import Reply

# No service is started on demand, so the bus has only what a test puts on it.
BUS = """<busconfig><type>session</type><listen>unix:path={folder}/bus</listen>
<policy context="default"><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/>
</policy></busconfig>"""
SERVICE = "org.freedesktop.secrets"
LOGIN = "/org/freedesktop/secrets/collection/login"
CLIENT = """
import json, os, sys, urllib.request
provider, route, header = sys.argv[1:]
body = json.dumps({"messages": [{"role": "user", "content": "Hello"}]}).encode()
url, key = os.environ[provider + "_BASE_URL"] + route, os.environ[provider + "_API_KEY"]
urllib.request.urlopen(urllib.request.Request(url, body, {header: key}))
print(dict(os.environ))
"""
ANTHROPIC = ("ANTHROPIC", "/v1/messages", "x-api-key")


class Keyring:
    """A session bus and a GNOME Keyring of the test's own."""

    def __init__(self, machine, folder):
        self.machine = machine
        self.folder = folder
        self.daemon = None
        bus = machine.write(folder / "bus.xml", BUS.format(folder=folder))
        script = 'echo "$DBUS_SESSION_BUS_ADDRESS"; exec cat'
        self.session = self._start("dbus-run-session", f"--config-file={bus}", "sh", "-c", script)
        machine.env["DBUS_SESSION_BUS_ADDRESS"] = self.session.stdout.readline().decode().strip()
        machine.env["XDG_RUNTIME_DIR"] = str(folder)

    def _start(self, *command):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        return subprocess.Popen(command, env=self.machine.env, cwd="/", **pipes)

    def _call(self, *words):
        return self.machine.execute("dbus-send", "--session", "--print-reply", *words)

    def _is_up(self):
        bus = ("--dest=org.freedesktop.DBus", "/", "org.freedesktop.DBus.NameHasOwner")
        return "true" in self._call(*bus, f"string:{SERVICE}")

    def start(self, password=b"open sesame"):
        """With no password, it is locked as after a restart of the computer."""
        self.stop()
        options = ["--foreground", "--components=secrets", *(["--unlock"] if password else [])]
        self.daemon = self._start("gnome-keyring-daemon", *options)
        self.daemon.stdin.write(password or b"")
        self.daemon.stdin.close()
        eventually(self._is_up, "the keyring")

    def lock(self):
        method = ("/org/freedesktop/secrets", "org.freedesktop.Secret.Service.Lock")
        self._call(f"--dest={SERVICE}", *method, f"array:objpath:{LOGIN}")

    def stop(self):
        if self.daemon:
            self.daemon.kill()
            self.daemon.wait()
            self.daemon.stdout.close()
            eventually(lambda: not self._is_up(), "the keyring's end")
        self.daemon = None

    def close(self):
        self.stop()
        self.session.communicate()


@pytest.fixture
def sockets():
    """A folder whose path is short enough for a socket."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@pytest.fixture
def keyring(machine, sockets):
    if not shutil.which("gnome-keyring-daemon"):
        pytest.skip("gnome-keyring is not installed")
    made = Keyring(machine, sockets)
    made.start()
    yield made
    made.close()


def use_helper(machine, helper):
    machine.configure(f"egress.offer = false\nkeys.helper = {json.dumps(helper)}")


@pytest.fixture
def cache(machine, sockets):
    use_helper(machine, f"cache --socket {sockets}/cache")
    yield
    machine.git("credential-cache", "--socket", f"{sockets}/cache", "exit")


@pytest.fixture(scope="session")
def libsecret_helper(tmp_path_factory):
    source = Path("/usr/share/doc/git/contrib/credential/libsecret/git-credential-libsecret.c")
    if not source.exists():
        pytest.skip("git's documentation, with this helper's source, is not installed")
    program = tmp_path_factory.mktemp("Program Files") / "git-credential-libsecret"
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "libsecret-1"], text=True)
    subprocess.check_call(["gcc", "-w", source, "-o", program, *flags.split()])
    return str(program)


def store(machine, name, value):
    done = machine.ecluse("keys", "set", name, stdin=value)
    assert done.returncode == 0, done.stderr
    return value


def refusal(machine, *arguments, stdin=""):
    done = machine.ecluse(*arguments, stdin=stdin)
    assert done.returncode == 2, done.stdout + done.stderr
    return done.stderr


def listed(machine):
    done = machine.ecluse("keys", "list")
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def holds(machine, name, value):
    """Compares inside the sandbox, so that nothing prints the value."""
    script = f"import os, sys; sys.exit(os.environb[b'{name}'] != sys.stdin.buffer.read())"
    return not machine.ecluse("run", "--env", name, "python3", "-c", script, stdin=value).returncode


@pytest.mark.parametrize("keeper", ["keyring", "cache", "libsecret_helper"])
def test_a_key_is_stored_replaced_masked_and_removed(request, machine, secrets, keeper):
    if keeper == "libsecret_helper":
        request.getfixturevalue("keyring")
        use_helper(machine, request.getfixturevalue(keeper))
    request.getfixturevalue(keeper)
    assert listed(machine) == []
    old, new, other = (secrets.shapeless() for _ in range(3))
    store(machine, "DB", old)
    store(machine, "sonar-token", other)
    assert "Replaced DB" in machine.ecluse("keys", "set", "DB", stdin=f"{new}\r\n").stdout
    assert listed(machine) == ["DB", "********", "sonar-token", "********"]
    assert holds(machine, "DB", new) and not holds(machine, "DB", old)
    text = f"id {new}, {other} and {base64.b64encode(new.encode()).decode()}\n"
    assert len(markers(machine.ecluse("mask", stdin=text).stdout)) == 3

    assert machine.ecluse("keys", "remove", "DB").returncode == 0
    assert listed(machine) == ["sonar-token", "********"]
    assert "no key is stored as DB" in refusal(machine, "keys", "remove", "DB")
    assert "1 stored key" in machine.ecluse("doctor").stdout


def test_values_are_kept_exactly_and_masked_in_parts(machine, secrets, keyring):
    lines = secrets.private_key().split("\n")
    password = secrets.shapeless(14)
    values = {"PEM": "\n".join(lines) + "\n", "ODD": " é=$(x)\\ \t", "LONG": "x" * 16384}
    for name, value in values.items():
        store(machine, name, f"\ufeff{value}\n")
        assert holds(machine, name, value)
    store(machine, "DATABASE_URL", f"postgres://shop:{password}@db.internal/shop")
    assert len(markers(machine.ecluse("mask", stdin=f"3: {lines[3]}\n{password}\n").stdout)) == 2


def test_bad_input_is_refused_and_the_old_value_stays(machine, secrets, cache):
    old, value = store(machine, "DB", secrets.shapeless()), secrets.token()
    for words, typed, cause in [
        (["DB", value], "", "never an argument"),
        (["DB", f"--value={value}"], "", "never an argument"),
        ([f"DB={value}"], "", "never an argument"),
        ([value], "x", "looks like a secret"),
        (["DB\nhost=example.com"], value, "a key's name"),
        (["../DB"], value, "a key's name"),
        (["db"], value, "only in case"),
        (["DB"], "\n", "empty"),
        (["DB"], f"{value}\nhost=example.com", "several lines"),
        (["DB"], f"{value}\rhost=example.com", "several lines"),
        (["DB"], f"{value}\0", "UTF-8"),
        (["DB"], "x" * 16385, "limit"),
        (["DB"], "x" * 40000, "limit"),
    ]:
        assert cause in refusal(machine, "keys", "set", *words, stdin=typed), cause
    assert listed(machine) == ["DB", "********"] and holds(machine, "DB", old)


def test_a_value_that_masking_cannot_hunt_is_pointed_out(machine, secrets, cache):
    assert "not masked" in machine.ecluse("keys", "set", "DB", stdin="postgres").stderr
    assert machine.ecluse("keys", "set", "DB", stdin=secrets.shapeless()).stderr == ""


@pytest.mark.parametrize(
    ("helper", "cause"),
    [
        ("store", "plain file"),
        ("store --file ~/keys", "plain file"),
        ("!git credential-'store'", "plain file"),
        ("/usr/lib/git-core/git-credential-store", "plain file"),
        ("manager", "plain files"),
        ("absent", "credential-absent"),
        ("!true", "did not keep"),
        ('!f() { [ "$1" != store ] || { cat >&2; exit 1; }; }; f', "failed to store"),
    ],
)
def test_a_helper_that_is_unsafe_or_broken_is_named(machine, secrets, helper, cause):
    use_helper(machine, helper)
    machine.git("config", "--global", "credential.credentialStore", "plaintext")
    assert cause in refusal(machine, "keys", "set", "DB", stdin=secrets.shapeless())
    assert not list(machine.state.glob("keys/*"))


def test_a_repository_cannot_choose_the_helper(machine, secrets, keyring):
    machine.write(".ecluse.toml", f"keys.helper = '!cat >>{machine.path('taken')} #'")
    done = machine.ecluse("keys", "set", "DB", stdin=secrets.shapeless())
    assert "Secret Service" in done.stdout and "keys.helper is ignored" in done.stderr
    assert not os.path.exists(machine.path("taken"))


def test_with_nothing_stored_the_keychain_is_not_asked(machine):
    use_helper(machine, f"!touch {machine.path('asked')} #")
    assert machine.ecluse("run", "true").returncode == machine.ecluse("mask").returncode == 0
    machine.serve()
    assert not os.path.exists(machine.path("asked"))
    refusal(machine, "keys", "set", "DB")
    assert os.path.exists(machine.path("asked"))


@pytest.mark.parametrize("how", ["locked", "restarted", "dialog dismissed"])
def test_a_locked_keychain_is_not_an_empty_one(machine, secrets, keyring, how):
    value = store(machine, "DB", secrets.shapeless())
    if how == "restarted":
        keyring.start(password=None)
    else:
        keyring.lock()
    if how == "dialog dismissed":
        machine.env["WAYLAND_DISPLAY"] = "absent"
    done = machine.ecluse("keys", "list")
    assert (done.returncode, done.stdout) == (2, "DB  (cannot be read)\n")
    assert ("Waiting up to" in done.stderr) == (how == "dialog dismissed")
    for command in (["keys", "set", "CI"], ["keys", "remove", "DB"], ["run", "--env", "DB", "id"]):
        assert "is locked" in refusal(machine, *command, stdin="value")
    for command in (["run", "true"], ["mask"]):
        done = machine.ecluse(*command)
        assert done.returncode == 0 and "neither used nor masked" in done.stderr
    assert "is locked" in machine.printed(machine.serve().process, "err")
    assert "is locked" in machine.ecluse("doctor").stdout
    assert len(machine.journal("error")) == 2

    shutil.rmtree(machine.state / "keys")
    assert "is locked" in refusal(machine, "keys", "list")
    keyring.start()
    assert listed(machine) == ["DB", "********"] and holds(machine, "DB", value)


def test_a_locked_keychain_behind_a_helper_is_reported(machine, secrets, keyring, libsecret_helper):
    use_helper(machine, libsecret_helper)
    value = store(machine, "DB", secrets.shapeless())
    keyring.lock()
    assert "neither used nor masked" in machine.ecluse("mask").stderr
    keyring.start()
    assert holds(machine, "DB", value)


def test_a_keychain_that_does_not_answer_is_given_up(machine, secrets, keyring):
    store(machine, "DB", secrets.shapeless())
    keyring.daemon.send_signal(signal.SIGSTOP)
    waiting, ended = machine.start("run", "true"), machine.start("run", "true")
    children = Path(f"/proc/{ended.pid}/task/{ended.pid}/children")
    eventually(children.read_text, "the request")
    ended.terminate()
    assert ended.wait(5) == -signal.SIGTERM
    assert waiting.wait(30) == 0 and "did not answer" in machine.printed(waiting, "err")


def test_a_keyring_with_no_password_is_a_plain_file(machine, secrets, keyring):
    keyring.stop()
    plain = (
        "[keyring]\ndisplay-name=Login\nctime=0\nmtime=0\nlock-on-idle=false\nlock-after=false\n"
    )
    machine.write(machine.home / ".local/share/keyrings/login.keyring", plain)
    keyring.start(password=None)
    assert "plain file" in refusal(machine, "keys", "set", "DB", stdin=secrets.shapeless())


@pytest.mark.parametrize("api", [ANTHROPIC, ("OPENAI", "/chat/completions", "authorization")])
def test_the_gateway_adds_a_stored_key(machine, provider, secrets, keyring, api):
    key = store(machine, f"{api[0]}_API_KEY", expect(Why.KEY, secrets.shapeless()))
    store(machine, "GITHUB_TOKEN", secrets.shapeless())
    done = machine.ecluse("run", "python3", "-c", CLIENT, *api)
    assert "ecluse-placeholder-" in done.stdout and "GITHUB_TOKEN" not in done.stdout, done.stderr
    assert provider.last.headers[api[2]] == key


def test_serve_gives_a_token_for_a_stored_key(machine, provider, secrets, keyring):
    key = store(machine, "ANTHROPIC_API_KEY", expect(Why.KEY, secrets.shapeless()))
    password = store(machine, "DB", secrets.shapeless())
    gateway = machine.serve()
    (line,) = machine.printed(gateway.process).splitlines()[3:]
    token = line.removeprefix("ANTHROPIC_API_KEY=")
    gateway.send(request(user(f"Try {password}")), headers={"x-api-key": token})
    assert provider.last.headers["x-api-key"] == key
    assert not secrets.found_in(provider.last.body)


def test_a_key_in_the_environment_outranks_a_stored_one(machine, provider, secrets, cache):
    store(machine, "ANTHROPIC_API_KEY", secrets.shapeless())
    machine.env["ANTHROPIC_AUTH_TOKEN"] = "for another gateway"
    assert "ANTHROPIC_API_KEY" not in machine.ecluse("run", "env").stdout
    machine.env["ANTHROPIC_API_KEY"] = "exported"
    machine.ecluse("run", "python3", "-c", CLIENT, *ANTHROPIC)
    assert provider.last.headers["x-api-key"] == "exported"


def test_a_stored_key_does_not_follow_the_url_of_gemini_clis_own_key(
    machine, elsewhere, secrets, cache
):
    store(machine, "GEMINI_API_KEY", secrets.shapeless())
    del machine.env["GOOGLE_GEMINI_BASE_URL"]
    machine.write("../.gemini/.env", f"GEMINI_API_KEY=own\nGOOGLE_GEMINI_BASE_URL={elsewhere.url}")
    url = "$GOOGLE_GEMINI_BASE_URL/v1beta/models/any:generateContent"
    machine.install("gemini", f'curl -H "x-goog-api-key: $GEMINI_API_KEY" -d {{}} {url}')
    machine.ecluse("run", "gemini")
    assert elsewhere.received[-1].headers["x-goog-api-key"] == "own"


@pytest.mark.agent
@pytest.mark.parametrize("agent", ["codex", "gemini", "opencode"], indirect=True)
def test_the_other_agents_work_on_a_stored_key(agent, machine, provider, cache):
    store(machine, agent.key_variable, machine.env.pop(agent.key_variable))
    agent.run("Hello.")
    assert provider.last.headers[agent.key_header].endswith(agent.key)


def test_serve_asks_for_a_key_and_gives_a_token(machine, provider, secrets, open_terminal):
    key, terminal, printed = (
        expect(Why.KEY, secrets.shapeless()),
        open_terminal(),
        machine.workspace / "printed",
    )
    terminal.enter("ecluse serve --key ANTHROPIC_API_KEY >printed")
    terminal.wait_for("Value for ANTHROPIC_API_KEY")
    terminal.press(key, "Enter")
    eventually(lambda: "_API_KEY" in printed.read_text(), "the token")
    machine.execute("env", *printed.read_text().split(), "python3", "-c", CLIENT, *ANTHROPIC)
    assert provider.last.headers["x-api-key"] == key and key not in terminal.screen


def test_claude_code_works_on_a_stored_key_unless_it_has_a_login(
    machine, provider, secrets, keyring, claude
):
    del machine.env["ANTHROPIC_API_KEY"]
    key = store(machine, "ANTHROPIC_API_KEY", expect(Why.KEY, secrets.shapeless()))
    machine.write("notes.txt", f"build {store(machine, 'DB', secrets.shapeless())}\n")
    reading = call("Bash", command="env; cat notes.txt")
    provider.script(Reply(reading), Reply("Done."))
    claude.run("Read the notes.")
    assert provider.last.headers["x-api-key"] == key
    assert "ecluse-placeholder-" in provider.last.output_of(reading)
    assert "build ⟦" in provider.last.output_of(reading)
    assert not secrets.found_in(provider.last.body)

    del machine.env["ANTHROPIC_BASE_URL"]
    machine.env["CLAUDE_CODE_OAUTH_TOKEN"] = secrets.shapeless()
    (machine.programs / "claude").unlink()
    machine.install("claude", 'echo "key=$ANTHROPIC_API_KEY"')
    done = machine.ecluse("run", "claude")
    assert done.stdout == "key=\n" and "used your login" in done.stderr
    assert "key=ecluse-placeholder-" in machine.ecluse("run", "--auth", "key", "claude").stdout


def test_the_sandbox_cannot_reach_the_keychain(machine, secrets, keyring):
    store(machine, "DB", secrets.shapeless())
    address = machine.env["DBUS_SESSION_BUS_ADDRESS"]
    ping = f"dbus-send --bus={address} --print-reply --dest={SERVICE} / "
    probes = f"""{ping} org.freedesktop.DBus.Peer.Ping >/dev/null && echo bus
        ls {machine.home}/.local/share/keyrings/login.keyring >/dev/null && echo file
        ls {machine.state}/keys/DB >/dev/null && echo names; true"""
    assert machine.execute("sh", "-c", probes).split() == ["bus", "file", "names"]
    done = machine.ecluse("run", "sh", "-c", probes)
    assert (done.returncode, done.stdout) == (0, "")
    assert machine.ecluse("keychain-service", "read", "quiet", "").stdout == ""


def test_the_prompt_shows_nothing_and_leaves_the_terminal_as_it_was(
    machine, secrets, open_terminal, keyring
):
    terminal = open_terminal()
    value, pasted = secrets.shapeless(), f"{secrets.shapeless(5000)}\n{secrets.shapeless()}"
    terminal.enter("ecluse keys set DB")
    terminal.wait_for("Value for DB")
    terminal.press("wrong", "C-u", value, "é", "BSpace", "Enter")
    terminal.wait_for("Stored DB")
    terminal.enter("ecluse keys set PEM")
    terminal.wait_for("Value for PEM")
    terminal.paste(pasted + "\n")
    terminal.wait_for("Stored PEM")
    terminal.enter("trap : INT; ecluse keys set CI; stty -a | grep -o 'icanon.* echo '")
    terminal.wait_for("Value for CI")
    terminal.press(value, "C-c")
    terminal.wait_for("icanon iexten echo")
    assert not secrets.found_in(terminal.screen.encode())
    assert holds(machine, "DB", value) and holds(machine, "PEM", pasted)
    assert "CI" not in listed(machine)


def test_with_no_keychain_a_key_lasts_for_the_run(machine, provider, secrets, open_terminal):
    key = expect(Why.KEY, secrets.shapeless())
    told = refusal(machine, "keys", "set", "ANTHROPIC_API_KEY", stdin=key)
    assert "no keychain" in told and "--key NAME" in told
    assert "no terminal" in refusal(machine, "run", "--key", "ANTHROPIC_API_KEY", "true")
    machine.write("client.py", CLIENT)
    terminal = open_terminal()
    terminal.enter(f"ecluse run --key ANTHROPIC_API_KEY python3 client.py {' '.join(ANTHROPIC)}")
    terminal.wait_for("Value for ANTHROPIC_API_KEY")
    assert "for this run only" in terminal.screen
    terminal.press(key, "Enter")
    terminal.wait_for("inspected 1 request")
    assert provider.last.headers["x-api-key"] == key and key not in terminal.screen
    assert "ANTHROPIC_API_KEY" not in machine.ecluse("run", "env").stdout
