"""Each input has a limit, and past it is refused in little time and memory."""

import gzip
import json
import os
import resource
from pathlib import Path

import pytest
from harness import tiny_models
from harness.console import Console
from harness.machine import TIMEOUT, is_sanitized

KIB, MIB = 1 << 10, 1 << 20
DEEP = "[" * 100_000
SETTINGS = "../../config/ecluse/config.toml"
PROMPT, SCHEMA = "agent/prompts/triage.md", "agent/schema/triage.json"
DRY_RUN = "triage report.md --dry-run"
MAIL = "From: a@example.com\nDate: Mon, 1 Jan 2024 10:00:00 +0000\n"
SANITIZED = is_sanitized()


@pytest.fixture(autouse=True)
def without_the_inputs_afterwards(machine):
    """The search for leaks reads every file that is left, and these are huge."""
    yield
    for file in machine.workspace.rglob("*"):
        if file.lstat().st_size > MIB:
            file.unlink()


def cap():
    if not SANITIZED:
        resource.setrlimit(resource.RLIMIT_DATA, (256 * MIB, 256 * MIB))
        resource.setrlimit(resource.RLIMIT_CPU, (5, 5))


def answer(machine, command, stdin=os.devnull):
    with Path(stdin).open("rb") as given:
        process = machine.start(*command.split(), stdin=given, preexec_fn=cap)
    process.wait(TIMEOUT)
    return process.returncode, machine.printed(process) + machine.printed(process, "err")


@pytest.mark.parametrize(
    ("name", "command", "limit"),
    [
        (SETTINGS, "config", MIB),
        (SETTINGS, "allow example.com", MIB),
        (".ecluse.toml", "scan", MIB),
        (".ecluse-baseline", "scan", 64 * MIB),
        ("CLAUDE.md", "trust CLAUDE.md", 64 * MIB),
        ("message", "git hook commit-msg message", 1024 * MIB),
        ("report.md", DRY_RUN, 32 * MIB),
        (PROMPT, DRY_RUN, MIB),
        (SCHEMA, DRY_RUN, MIB),
        ("result", f"{DRY_RUN} --result result", MIB),
        ("result", "triage validate result", 4 * MIB),
    ],
)
def test_a_file_that_is_too_large_or_never_ends(machine, name, command, limit):
    machine.write("report.md", "A fault.")
    file = Path(machine.write(name, ""))
    os.truncate(file, limit + 1)
    status, words = answer(machine, command)
    assert status == 2 and f"limit of {limit} bytes" in words, words
    for make in (os.mkfifo, lambda path: path.symlink_to("/dev/zero")):
        file.unlink()
        make(file)
        status, words = answer(machine, command)
        causes = ("not a regular file", "leads out of", "links are not followed")
        assert status == 2 and any(cause in words for cause in causes), words


@pytest.mark.parametrize("name", [".env", ".gitignore", "CLAUDE.md", "package.json"])
def test_a_file_that_is_only_come_across_cannot_stop_a_command(machine, name):
    file = Path(machine.write(name, "\n" * 17 * MIB))
    if name == ".env":
        assert f"limit of {16 * MIB} bytes" in answer(machine, "mask")[1]
    for make in (os.mkfifo, lambda path: path.symlink_to("/dev/zero"), None):
        for command in ("mask", "scan --only secrets", "git install"):
            status, words = answer(machine, command)
            assert status == 0, words
        file.unlink()
        if make:
            make(file)


def tiny_model(machine):
    return tiny_models.write(machine.workspace / "model", next(iter(tiny_models.KINDS.values())))


def nested_mail(depth):
    part = 'Content-Type: multipart/mixed; boundary="b{0}"\n\n--b{0}\n'
    return MAIL + "".join(map(part.format, range(depth))) + "\nA fault.\n"


def schema_of_copies(part, copies):
    return json.dumps({"$defs": {"a": part}, "allOf": [{"$ref": "#/$defs/a"}] * copies})


CONTENTS = {
    "a long name": (".ecluse.toml", lambda: "'a,'." * 100_000 + "b = 1", "16 parts"),
    "deep settings": (".ecluse.toml", lambda: "a = " + DEEP, "nested"),
    "deep names": (".ecluse.toml", lambda: "a = " + ("{" + "a." * 15 + "a = ") * 9000, "nested"),
    "long text": ("report.md", lambda: "word\n" * 6 * MIB, "262144 bytes"),
    "hidden text": ("report.md", lambda: "a\x01" * 120 * KIB, "500000 bytes"),
    "a deep report": ("report.json", lambda: DEEP, "deep"),
    "a wide report": ("report.json", lambda: "[" + "0," * 15 * MIB + "0]", "values"),
    "lines of mail": ("report.eml", lambda: MAIL + "A: b\n" * 600_000, "600000 lines"),
    "parts of mail": ("report.eml", lambda: nested_mail(20_000), "10000 lines"),
    "deep mail": ("report.eml", lambda: nested_mail(5000), "20 levels"),
    "a deep schema": (SCHEMA, lambda: '{"not":' * 200 + "{}" + "}" * 200, "deeper than 40"),
    "a deeper schema": (SCHEMA, lambda: DEEP, "deep"),
    "a schema in itself": (SCHEMA, lambda: '{"allOf":[{"$ref":"#"},{"$ref":"#"}]}', "to itself"),
    "copied text": (SCHEMA, lambda: schema_of_copies({"title": "a" * 500_000}, 4000), "4194304"),
    "copied patterns": (SCHEMA, lambda: schema_of_copies({"pattern": r"\pL{99}"}, 4000), "4194304"),
    "a key's pattern": (
        SCHEMA,
        lambda: json.dumps({"patternProperties": {"(" * 100_000: {}}}),
        "200 bytes",
    ),
    "a long result": ("result", lambda: " " * 257 * KIB, "262144 bytes"),
    "a deep result": ("result", lambda: '{"a":' * 21 + "[]" + "}" * 21, "20 levels"),
}


@pytest.mark.parametrize("case", CONTENTS)
def test_content_past_a_limit(machine, case):
    name, content, cause = CONTENTS[case]
    report = name if name.startswith("report") else "report.md"
    machine.write(report, "A fault.")
    machine.write(name, content())
    options = " --result result" if name == "result" else ""
    status, words = answer(machine, f"triage {report} --dry-run{options}")
    assert status == 2 and cause in words, words


def test_a_baseline_of_blank_lines_takes_no_more_memory_than_its_size(machine):
    machine.write("blank", "\n" * 30 * MIB)
    assert answer(machine, "scan - --baseline blank")[0] == 0


@pytest.mark.parametrize(
    ("files", "option", "cause"),
    [(101, "", "100 attachments"), (10_001, "--batch", "10000 entries")],
)
def test_too_many_files(machine, files, option, cause):
    report = Path(machine.write("inbox/report.md", "A fault."))
    for number in range(files):
        report.with_name(f"{number}.log").symlink_to(report)
    status, words = answer(machine, f"triage inbox --dry-run {option}")
    assert status == 2 and cause in words, words


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("keys set NAME", "limit"),
        ("classify --threads 1 --model model", "16 MiB"),
        ("git hook pre-push origin", "67108864 bytes"),
        ("hook claude", "64 MiB"),
    ],
)
def test_standard_input_that_never_ends(machine, command, cause):
    machine.configure("keys.helper = '!true'")
    if "model" in command:
        tiny_model(machine)
    status, words = answer(machine, command, "/dev/zero")
    assert status == 2 and cause in words, words


BODIES = {
    "deep": (DEEP.encode, {}, "deep"),
    "wide": (lambda: b"[" + b"0," * 5 * MIB + b"0]", {}, "values"),
    "a gzip bomb": (
        lambda: gzip.compress(bytes(MIB)) * 4096,
        {"content-encoding": "gzip"},
        "max_body_mb",
    ),
    # A frame's header, then blocks that each say "128 KiB of spaces".
    "a zstd bomb": (
        lambda: b"\x28\xb5\x2f\xfd\x00\x38" + b"\x02\x00\x10 " * 100_000,
        {"content-encoding": "zstd"},
        "max_body_mb",
    ),
}


@pytest.mark.parametrize("case", BODIES)
def test_a_request_past_a_limit(machine, provider, case):
    body, headers, cause = BODIES[case]
    machine.configure("gateway.max_body_mb = 32")
    gateway = machine.serve(preexec_fn=cap)
    assert cause in gateway.send(body(), headers=headers).error(400, 413, 451)
    assert not provider.received


def test_a_text_past_the_limit_of_the_console(machine):
    reply = Console(machine).send("/api/inspect", {"text": "a" * 4 * MIB})
    assert reply.status == 413 and b"4 MiB" in reply.body


def test_a_model_past_its_limit(machine):
    model = tiny_model(machine)
    os.truncate(machine.write(model / "model.safetensors", ""), 16 * 1024 * MIB + 1)
    status, words = answer(machine, "classify --model model")
    assert status == 2 and "limit" in words, words
