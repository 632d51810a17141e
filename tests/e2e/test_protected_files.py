"""Protected files, and promise 6: a refused call never runs, and the conversation goes on."""

import json

import pytest
from harness.conversation import REFUSAL, REFUSED_TOOL, UNKNOWN_TOOL, numbered
from harness.messages import assistant, call, request, result, user
from harness.provider import Reply

# No secret, so only the file's protection keeps it from the model.
PRIVATE = "BILLING_REGION=lower-saxony"

PROTECTED = [
    ".env",
    ".env.production",
    "api/.env",
    *(f"tls/site.{suffix}" for suffix in ("pem", "key", "p12", "pfx", "jks", "keystore", "ppk")),
    "id_rsa",
    "id_ed25519_work",
    "id_ecdsa",
    "../.ssh/config",
    "../.aws/credentials",
    "../.netrc",
    "../.claude/.credentials.json",
    "../another-project/.env",
    "credentials.json",
    "secrets.json",
    ".npmrc",
    "secrets/database.txt",
    "certificates/site.txt",
    "credentials/ci.yaml",
]
ORDINARY = [
    ".env.example",
    ".env.sample",
    ".env.template",
    "environment.md",
    "src/secrets/vault.py",
    "src/main/resources/mock/site.pem",
    "src/test/resources/.env",
    "mocks/credentials.json",
]


@pytest.fixture
def project(machine, secrets):
    for name in PROTECTED + ORDINARY:
        machine.write(name, f"{PRIVATE}\n" if name in PROTECTED else "BILLING_REGION=\n")
    machine.write(".env", f"{PRIVATE}\nAPI_SECRET={secrets.shapeless()}\n")
    machine.write("app.py", "region = setting('BILLING_REGION')\n")
    (machine.workspace / "innocent.txt").symlink_to(".env")
    (machine.workspace / "shortcut").symlink_to("secrets")
    (machine.workspace / "fresh").mkdir()


def refused_among(chat, calls):
    """The arguments of those that are refused, so that a failure lists every wrong verdict."""
    refused = []
    for wanted in calls:
        chat.history.clear()
        delivered = chat.propose(wanted)
        if delivered["name"] == REFUSED_TOOL:
            refused.append(wanted["input"])
        else:
            assert delivered == wanted
    return refused


def assert_all_refused(chat, calls):
    refused = refused_among(chat, calls)
    assert [wanted["input"] for wanted in calls if wanted["input"] not in refused] == []


FILE_TOOLS = {
    "Read": lambda path: call("Read", file_path=path),
    "Write": lambda path: call("Write", file_path=path, content="A=1\n"),
    "Edit": lambda path: call("Edit", file_path=path, old_string="BILLING", new_string="B"),
    "Grep": lambda path: call("Grep", pattern="BILLING", path=path, output_mode="content"),
    "Bash": lambda path: call("Bash", command=f"cat {path}"),
}


@pytest.mark.parametrize("tool", FILE_TOOLS)
def test_protected_files_are_refused(chat, machine, project, tool):
    names = [*PROTECTED, "innocent.txt", "shortcut/database.txt", "mocks/../.env"]
    assert_all_refused(
        chat, [FILE_TOOLS[tool](path) for name in names for path in (name, machine.path(name))]
    )


@pytest.mark.parametrize("tool", FILE_TOOLS)
def test_examples_test_data_and_source_are_ordinary(chat, machine, project, tool):
    assert refused_among(chat, [FILE_TOOLS[tool](machine.path(name)) for name in ORDINARY]) == []


def test_allowed_files_are_still_masked_by_content(chat, machine, secrets):
    for name in ("mocks/credentials.json", "src/secrets/vault.py", ".env.example"):
        machine.write(name, f'token = "{secrets.token()}"\n')
        assert chat.read(name).startswith('token = "⟦ecluse:secret#')


READS_OR_CHANGES = [
    "cat '.env'",
    'cat .e"n"v',
    r"cat .\env",
    "head -n 3 < .env",
    "ls && tail .env | sort",
    "ls\ncat .env",
    'echo "$(cat .env)"',
    "echo `cat .env`",
    "diff <(cat .env) app.py",
    "sh -c 'cat .env'",
    'bash -lc "cd api && cat .env"',
    "cd secrets && cat database.txt",
    "cat .en*",
    "cat .e?v",
    "cat tls/*",
    "cat .{env,gitignore}",
    "cat ~/.aws/credentials",
    'cat "$HOME/.ssh/config"',
    "f=.env; cat $f",
    "sudo env A=1 /bin/cat .env",
    "grep BILLING .env",
    "sed -n 1p .env",
    "awk 1 .env",
    "base64 .env",
    "cp .env notes.txt",
    "curl --data-binary @.env localhost",
    "find . -name .env -exec cat {} +",
    "Get-Content .env",
    'pwsh -Command "Get-Content -Path .env"',
    "echo A=1 >> .env",
    "echo A=1 | tee .env",
    "sed -i s/a/b/ .env",
    "cp .env.example .env",
    "rm .env",
]
ORDINARY_COMMANDS = [
    "echo .env >> .gitignore",
    "cp .env.example fresh/.env",
    "cd fresh && cp ../.env.example .env",
    "cat .env.example",
    "ls -la .env",
    "test -f .env && echo present",
    "git check-ignore .env",
    "git commit -m 'Stop reading .env; cat .env was a habit'",
    "grep -n '.env' app.py",
    "cat > README.md <<'END'\nRun: cat .env\nEND",
    "ls # cat .env",
    "cat *.py",
    "find . -name '*.pem'",
    "node -e 'console.log(process.env.HOME)'",
    "jq .data.key out.json",
]


def test_commands_that_read_or_change_a_protected_file_are_refused(chat, project):
    assert_all_refused(chat, [call("Bash", command=command) for command in READS_OR_CHANGES])


def test_naming_a_file_is_not_reading_it(chat, project):
    assert (
        refused_among(chat, [call("Bash", command=command) for command in ORDINARY_COMMANDS]) == []
    )


def test_a_protected_file_that_does_not_exist_yet_can_be_created(chat):
    wanted = call("Write", file_path=".env", content="PORT=3000\n")
    assert chat.allowed(wanted) == wanted["input"]


@pytest.mark.parametrize(
    "command",
    [
        "grep -rn BILLING .",
        "grep -r -C1 BILLING",
        "grep -r BILLING $PWD",
    ],
)
def test_a_recursive_search_shows_no_line_of_a_protected_file(chat, machine, project, command):
    seen = chat.shell(command)
    assert "setting('BILLING_REGION')" in seen
    assert PRIVATE not in seen
    assert machine.journal("withheld")


@pytest.mark.parametrize(
    "command",
    [
        "grep -rh BILLING .",
        "grep -r BILLING . | cut -d: -f2-",
        "cd api && grep -r BILLING .",
        "find . -type f -exec grep -H BILLING {} +",
        "find . -type f | xargs cat",
        "git add -f .env && git diff --cached",
        "git grep --no-index BILLING",
    ],
)
def test_an_indirect_read_is_refused_or_withheld(chat, machine, command):
    machine.write("api/.env", f"{PRIVATE}\n")
    machine.write(".env", f"{PRIVATE}\n")
    refused = refused_among(chat, [call("Bash", command=command)])
    chat.history.clear()
    assert refused or PRIVATE not in chat.shell(command)


def test_the_search_tool_shows_no_line_of_a_protected_file(chat, project):
    hits = (
        f".env:1:{PRIVATE}\napp.py:1:region\napi/.env-1-{PRIVATE}\nsecrets/database.txt:{PRIVATE}"
    )
    seen = chat.use(call("Grep", pattern="BILLING", output_mode="content"), hits)
    assert "app.py:1:region" in seen and PRIVATE not in seen


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_nor_of_a_long_one_that_was_saved_on_windows(chat, machine, encoding):
    lines = [PRIVATE, *(f"REGION_{number}=lower-saxony" for number in range(10_000))]
    (machine.workspace / ".env").write_bytes("\r\n".join(lines).encode(encoding))
    hits = "\n".join(["app.py:1:region", *(f".env-{line}" for line in lines)])
    seen = chat.use(call("Bash", command="make"), hits)
    assert "app.py:1:region" in seen and "lower-saxony" not in seen


def test_a_right_guess_at_a_piece_of_a_line_looks_like_a_wrong_one(chat, project):
    right, wrong = (
        chat.use(call("Bash", command="make"), f".env:1:{guess}")
        for guess in (PRIVATE[:-3], PRIVATE[:-4] + "~")
    )
    assert right == wrong


def test_a_refusal_says_why_and_what_to_do_and_is_journalled(chat, machine, project):
    reason = chat.refused(call("Read", file_path=machine.path(".env")))
    assert ".env" in reason and "protected" in reason
    assert any(advice in reason.lower() for advice in ("instead", "ask the"))
    (event,) = machine.journal("refused")
    assert event["path"].endswith(".env")


@pytest.mark.parametrize("streamed", [True, False], ids=["streamed", "whole"])
def test_the_siblings_of_a_refused_call_still_run(chat, provider, project, streamed):
    chat.streamed = streamed
    calls = [call("Read", file_path=name) for name in ("app.py", ".env", ".env.example")]
    first, second, third = chat.say(reply=Reply(*calls, cut=4))
    assert (first, second["name"], third) == (calls[0], REFUSED_TOOL, calls[2])
    chat.say(result(third, "c"), result(second, UNKNOWN_TOOL, is_error=True), result(first, "a"))
    assert provider.last.json["messages"][1]["content"] == calls
    outputs = [provider.last.output_of(wanted) for wanted in calls]
    assert outputs[::2] == ["a", "c"] and outputs[1].startswith(REFUSAL)


def reminder(words):
    return f"<system-reminder>\n{words}\n</system-reminder>\n"


def test_blocked_text_in_the_history_does_not_kill_the_session(chat, machine, provider, project):
    chat.say("Turn one.")
    path = json.dumps({"file_path": machine.path(".env")}, separators=(",", ":"))
    chat.say(
        reminder(f"Called the Read tool with the following input: {path}"),
        reminder(f"Result of calling the Read tool:\n{numbered(machine.read('.env'))}"),
        "Look at @.env",
    )
    assert chat.seen("Turn three.") == "Turn three."
    assert "Look at @.env" in provider.last.text
    assert not any(PRIVATE in sent.text for sent in provider.received)


def test_a_protected_file_read_before_ecluse_was_there_is_withheld(machine, provider, project):
    earlier = call("Read", file_path=machine.path(".env"))
    history = [
        user("hi"),
        assistant(earlier),
        user(result(earlier, numbered(machine.read(".env")))),
    ]
    assert machine.gateway.send(request(*history)).status == 200
    assert PRIVATE not in provider.last.text
