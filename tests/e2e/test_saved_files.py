"""However a person's editor saves a file, it gives the result of the clean one."""

import json
import stat
from pathlib import Path

import pytest
from harness import tiny_models
from harness.planted import markers

SAVED = {
    "a byte-order mark": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "PowerShell": lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode("utf-16-le"),
    "big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "blank lines": lambda text: f"\n\n{text}\n\n".encode(),
    "no last newline": lambda text: text.rstrip("\n").encode(),
}
SETTINGS = "../../config/ecluse/config.toml"


@pytest.fixture(params=SAVED)
def save(request, machine):
    def write(name, text):
        path = Path(machine.write(name, text))
        path.write_bytes(SAVED[request.param](text))
        return path

    return write


def printed(machine, *arguments, **options):
    done = machine.ecluse(*arguments, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def behind_a_link(machine, file):
    """Moves the file away, as a manager of dotfiles does."""
    real = Path(machine.write("kept/file", ""))
    file.rename(real)
    file.symlink_to(real)
    real.chmod(0o640)
    return real


def test_settings_are_read_and_edited_in_place(machine, save):
    text = "# Café 🔒\n[egress]\nallow = ['a.example'{}]\n[agent]\nauth = 'Key'\n"
    wanted = save(SETTINGS, text.format(', "b.example"')).read_bytes()
    file = save(SETTINGS, text.format(""))
    real = behind_a_link(machine, file)
    save(".ecluse.toml", "[injection]\naction = 'BLOCK'\n")
    printed(machine, "allow", "--always", "b.example")
    assert file.is_symlink() and stat.S_IMODE(real.stat().st_mode) == 0o640
    assert real.read_bytes() == wanted
    shown = printed(machine, "config")
    assert all(part in shown for part in ('auth = "key"', 'action = "block"', "b.example"))


def test_a_baseline_is_read_and_added_to_in_place(machine, secrets, save):
    machine.write("a", secrets.token())
    first = json.loads(machine.ecluse("scan", "--format", "jsonl").stdout)["fingerprint"]
    file = save(".ecluse-baseline", f"# Café\n{first.upper()}\n")
    before, real = file.read_bytes(), behind_a_link(machine, file)
    printed(machine, "scan")
    machine.write("b", secrets.token())
    printed(machine, "scan", "--write-baseline")
    assert file.is_symlink() and stat.S_IMODE(real.stat().st_mode) == 0o640
    assert real.read_bytes().startswith(before)
    printed(machine, "scan")


@pytest.mark.parametrize("name", [".env", ".ENV.Local"])
def test_the_values_of_an_env_file_are_known(machine, secrets, save, name):
    first, last = secrets.shapeless(), secrets.shapeless()
    save(name, f"FIRST={first}\nPORT=3000\nlast={last}\n")
    text = f"We saw {first} and {last} at 3000."
    masked = printed(machine, "mask", stdin=text)
    assert len(markers(masked)) == 2 and masked.endswith(" at 3000.")
    assert len(machine.ecluse("scan").stdout.splitlines()) == 2
    body = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": text}]}
    assert machine.gateway.send(body).status == 200
    assert machine.provider.last.json["messages"][0]["content"] == masked


def test_a_key_is_the_same_key(machine, save):
    machine.install("helper", 'if [ "$1" = store ]; then cat >~/kept; else cat ~/kept; fi')
    machine.write(machine.home / "kept", "")
    machine.configure("keys.helper = '!helper'")
    with save("key", "plum-Café-41\n").open("rb") as key:
        process = machine.start("keys", "set", "NAME", stdin=key)
    assert process.wait() == 0, machine.printed(process, "err")
    assert "password=plum-Café-41\n" in machine.read("../kept")


def test_classify_gives_the_same_or_names_the_encoding(machine, save):
    model = tiny_models.write(machine.workspace / "model", next(iter(tiny_models.KINDS.values())))
    text, command = '{"text": "a b"}\n{"text": "c"}\n', ("classify", "--model", str(model))
    saved = save("lines", text).read_bytes()
    done = machine.ecluse(*command, stdin=saved.decode(errors="surrogateescape"))
    if b"\0" in saved:
        assert done.returncode == 2 and "it is UTF-16" in done.stderr
    else:
        assert done.stdout == printed(machine, *command, stdin=text)


REPORTS = {
    "one.MD": "# Café\n\nIt breaks.\n",
    "two.EML": "From: a@example.com\nSubject: Café\nContent-Type: text/plain\n\nIt breaks.\n",
    "three.Json": '{"summary": "Café",\n"description": "It breaks."}\n',
    "four": '{"data":{"attributes":{"title":"Café",\n"vulnerability_information":"It breaks."}}}',
}


def test_triage_reads_its_files(machine, save):
    printed(machine, "triage", "init")
    for name in ("agent/prompts/triage.md", "agent/schema/triage.json"):
        save(name, machine.read(name))
    for name, text in REPORTS.items():
        save(f"inbox/{name}", text)
    printed(machine, "triage", "inbox", "--dry-run", "--out", "out")
    for name in REPORTS:
        result = machine.read(f"out/{Path(name).stem}/triage.json")
        report = json.loads(result)["ecluse"]["report"]
        assert (report["title"], report["excerpt"]) == ("Café", "It breaks.")
    printed(machine, "triage", "validate", str(save("result", result)))


@pytest.mark.parametrize("name", [".Ecluse.TOML", "ecluse.toml", ".ecluse.toml.txt"])
def test_a_misnamed_settings_file_is_pointed_out(machine, name):
    machine.write(name, "injection.action = 'block'")
    assert f"{name}; name it .ecluse.toml" in printed(machine, "config")


def test_a_misspelt_verb_of_triage_gets_a_suggestion(machine):
    assert "Did you mean `ecluse triage init`?" in machine.ecluse("triage", "ini").stderr
