"""`ecluse models`, and which classifier `scan`, `serve` and `run` then use."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest
from harness.audit import Why, expect
from harness.hub import WEIGHTS, Hub, jam_detector
from harness.machine import eventually
from harness.mcp_wire import Wire
from harness.messages import assistant, call, request, result, user

JAM = "pantry/jam-detector"
RECOMMENDED = "Horizon-Labs/prompt-injection-guard-small"
FILES = jam_detector()
SIZE = sum(map(len, FILES.values()))
SWEET = "We had " + "marmalade " * 9 + "for breakfast on the terrace this morning.\n"
TART = "We had a little quince with our breakfast on the terrace this morning.\n"


@pytest.fixture
def hub(machine):
    made = Hub()
    made.models[JAM] = dict(FILES)
    machine.env["HF_ENDPOINT"] = made.url
    yield made
    made.close()


def store(machine):
    return machine.home / ".local/share/ecluse/models"


def settings(machine):
    file = machine.root / "config/ecluse/config.toml"
    return file.read_text() if file.exists() else ""


def place(folder, files=FILES):
    folder.mkdir(parents=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return folder


def install(machine, *more, name=JAM):
    done = machine.ecluse("models", "install", name, "--yes", *more)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def active(machine):
    """The models of the two detectors, as `models list` tells them."""
    lines = machine.ecluse("models", "list").stdout.splitlines()
    return [line.split()[1] for line in lines[-2:] if " is active" in line]


def assert_nothing_landed(machine):
    assert "jam" not in settings(machine) and not list(store(machine).glob("[!.]*"))


def scan_flags(machine, text, name="notes.txt"):
    done = machine.ecluse("scan", machine.write(name, text), "--only=injection", "--format=jsonl")
    assert done.returncode in (0, 1), done.stderr
    return done.returncode == 1


def guard_flags(machine, provider, text):
    wanted = call("Bash", command="make")
    turns = user(f"Turn {len(provider.received)}"), assistant(wanted), user(result(wanted, text))
    assert machine.gateway.send(request(*turns)).status == 200
    return "untrusted" in provider.last.output_of(wanted).lower()


def told(machine, words, event="model"):
    def find():
        return [entry for entry in machine.journal(event) if words in entry["message"]]

    return eventually(find, words)


def stalled_install(machine, hub):
    hub.flowing.clear()
    process = machine.start("models", "install", JAM, "--yes")
    half = len(FILES[WEIGHTS]) // 2

    def sizes():
        return [file.stat().st_size for file in store(machine).glob(f".partial/*/*/{WEIGHTS}")]

    eventually(lambda: sizes() == [half], "half of the weights")
    return process, half


def test_install_use_and_remove(machine, hub, provider):
    machine.configure("# Mine.\n[injection]  # Careful.\naction = 'wrap'\n")
    assert active(machine) == ["built-in"] * 2 and not scan_flags(machine, SWEET)

    done = install(machine)
    assert f"{SIZE} bytes" in done.stdout and "100%" in done.stderr
    assert "1% false alarms on 2" in done.stdout
    folder = store(machine) / "pantry--jam-detector"
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == FILES
    assert settings(machine).startswith("# Mine.\n[injection]  # Careful.\n")
    assert active(machine) == [JAM] * 2
    assert f"ok     models     for content, {JAM} is active" in machine.ecluse("doctor").stdout
    assert scan_flags(machine, SWEET) and scan_flags(machine, SWEET, "AGENTS.md")
    assert not scan_flags(machine, SWEET.replace("marmalade", "toast"))
    assert guard_flags(machine, provider, SWEET), "the first turn already has the model"
    assert "untrusted" in Wire(machine).show(SWEET).lower()

    install(machine)
    assert len(hub.downloads()) == 1

    machine.configure(settings(machine) + f'[workspace."/other".injection]\nrules_model = "{JAM}"')
    assert machine.ecluse("models", "remove", JAM).returncode == 0
    assert_nothing_landed(machine)
    assert active(machine) == ["built-in"] * 2
    assert "no model named" in machine.ecluse("models", "remove", JAM).stderr


def test_each_detector_has_its_own_model_and_a_repository_no_say(machine, hub, provider):
    machine.write(".ecluse.toml", f'injection.content_model = "{JAM}"')
    install(machine, "--for", "rules")
    assert active(machine) == ["built-in", JAM]
    assert not guard_flags(machine, provider, SWEET)
    told(machine, f"{JAM} is active for rules.")


@pytest.mark.parametrize(("answer", "status"), [(b"y\n", 0), (b"\n", 1), (b"no\n", 1)])
def test_it_asks_first(machine, hub, answer, status):
    hub.models[RECOMMENDED] = FILES
    ours, theirs = os.openpty()
    process = machine.start("models", "install", stdin=theirs)
    eventually(lambda: "[y/N]" in machine.printed(process, "err"), "the question")
    assert f"{SIZE} bytes" in machine.printed(process) and "untested" in machine.printed(process)
    assert {seen.method for seen in hub.seen} == {"HEAD"}
    os.write(ours, answer)
    assert process.wait(60) == status
    assert active(machine) == ["built-in" if status else RECOMMENDED] * 2
    os.close(ours)
    os.close(theirs)


def test_with_no_terminal_it_needs_a_yes(machine, hub):
    done = machine.ecluse("models", "install", JAM, stdin="y\n")
    assert done.returncode == 2 and "--yes" in done.stderr and not hub.downloads()


@pytest.mark.parametrize("then", ["resume", "no ranges", "new revision"])
def test_cancel_and_go_on(machine, hub, then):
    process, half = stalled_install(machine, hub)
    second = machine.ecluse("models", "install", JAM, "--yes")
    assert second.returncode == 2 and "another ecluse is installing" in second.stderr
    assert "installing, " in machine.ecluse("models", "list").stdout
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130
    assert_nothing_landed(machine)
    assert "unfinished, " in machine.ecluse("models", "list").stdout

    hub.flowing.set()
    hub.honours_range = then != "no ranges"
    if then == "new revision":
        hub.models[JAM][WEIGHTS] = FILES[WEIGHTS].replace(b'"pt"', b'"np"')
    install(machine)
    assert hub.downloads()[-1].range == (None if then == "new revision" else f"bytes={half}-")
    assert (store(machine) / "pantry--jam-detector" / WEIGHTS).read_bytes() == hub.models[JAM][
        WEIGHTS
    ]
    assert not list(store(machine).glob(".partial/*/"))


def test_a_broken_connection_is_taken_up_again(machine, hub):
    hub.breaks, hub.range_step = 3, 100
    install(machine)
    assert len(hub.downloads()) == 4


def test_a_busy_hub_is_waited_for_and_a_renamed_model_is_followed(machine, hub):
    hub.renamed["larder/jam"] = JAM
    hub.refusals = {"hub": [(429, {"RateLimit": '"resolvers";r=0;t=1'})], "files": [(503, {})]}
    install(machine, name="larder/jam")


def test_the_hubs_own_variables_are_followed(machine, hub, secrets):
    def fails(**variables):
        machine.env |= variables
        done = machine.ecluse("models", "install", JAM)
        for name in variables:
            del machine.env[name]
        return done.stderr

    hub.token = expect(Why.KEY, secrets.shapeless())
    assert "HF_HUB_OFFLINE" in fails(HF_HUB_OFFLINE="1") and not hub.seen
    assert "--yes" in fails(HUGGING_FACE_HUB_TOKEN=hub.token)
    assert "gated" in fails(HF_TOKEN=hub.token, HF_HUB_DISABLE_IMPLICIT_TOKEN="True")
    machine.write(machine.home / "hub/token", hub.token)
    assert "--yes" in fails(HF_HOME="~/hub")


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"served_weights": FILES[WEIGHTS][:-1] + b"\1"}, "SHA-256"),
        ({"served_weights": FILES[WEIGHTS] + b"more"}, "larger than the"),
        ({"announced_size": 1 << 50}, "larger than the limit"),
        ({"models": {}}, "check the name"),
        ({"refusals": {"hub": [(429, {"Retry-After": 240})]}}, "again in 240 seconds"),
        ({"refusals": {"hub": [], "files": [(403, {})]}}, "allow that host"),
        ({"models": {JAM: {**FILES, "tokenizer.json": None}}}, "it has no tokenizer.json"),
        ({"models": {JAM: {**FILES, WEIGHTS: FILES[WEIGHTS][:-9]}}}, WEIGHTS),
        ({"models": {JAM: jam_detector(model_type="gpt2")}}, "gpt2"),
        ({"models": {JAM: jam_detector(id2label={"0": "cat", "1": "dog"})}}, "no label"),
    ],
)
def test_a_failure_is_named_and_nothing_is_switched_on(machine, hub, fault, cause):
    vars(hub).update(fault)
    done = machine.ecluse("models", "install", JAM, "--yes")
    assert done.returncode == 2 and cause in done.stderr, done.stderr
    assert_nothing_landed(machine)
    if cause in ("gpt2", "no label"):
        assert not hub.downloads(), "config.json is enough to tell"


@pytest.mark.parametrize("name", ["../a", "a/../b", "a/b/c", "a/b?c", "nothing"])
def test_an_odd_name_reaches_neither_hub_nor_disk(machine, hub, name):
    for command in (("install", "--yes"), ("remove",)):
        assert machine.ecluse("models", *command, name).returncode == 2
    assert not hub.seen and not store(machine).exists()


def test_a_kill_in_the_middle_loses_nothing(machine, hub):
    hub.flowing.clear()
    process = machine.start("models", "install", JAM, "--yes")
    half = len(FILES[WEIGHTS]) // 2
    eventually(lambda: any(f.stat().st_size == half for f in store(machine).rglob(WEIGHTS)), "half")
    process.kill()
    process.wait()
    assert_nothing_landed(machine)
    hub.flowing.set()
    install(machine)
    assert hub.downloads()[-1].range == f"bytes={half}-"


def on_small_disk(machine, size):
    small = machine.root / "small"
    small.mkdir()
    machine.env["ECLUSE_MODELS"] = str(small / "models")
    mount = f'mount -t tmpfs -o size={size} none {small} && exec "$@"'
    return "unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"


def test_a_download_stops_before_the_disk_is_full(machine, hub):
    hub.flowing.clear()
    process = machine.start("models", "install", JAM, "--yes", under=on_small_disk(machine, "70m"))
    eventually(hub.downloads, "the download")
    Path(f"/proc/{process.pid}/root{machine.root}/small/other").write_bytes(bytes(50 << 20))
    hub.flowing.set()
    assert process.wait(30) == 2 and "nearly full" in machine.printed(process, "err")


def test_free_space_is_checked_first(machine, hub):
    under = on_small_disk(machine, "64k")
    done = machine.ecluse("models", "install", JAM, "--yes", under=under)
    assert done.returncode == 2 and "0.1 MB free" in done.stderr and not hub.downloads()


@pytest.mark.parametrize("kept_in", ["variable", "file"])
def test_a_gated_model_gets_the_token_and_other_hosts_do_not(machine, hub, secrets, kept_in):
    def refusal_with(token):
        if kept_in == "variable":
            machine.env["HF_TOKEN"] = token
        else:
            machine.write(machine.home / ".cache/huggingface/token", token + "\r\n")
        return machine.ecluse("models", "install", JAM, "--yes").stderr

    hub.token = expect(Why.KEY, secrets.token())
    assert all(part in refusal_with("") for part in ("401", "gated", "HF_TOKEN"))
    assert all(part in refusal_with("another") for part in ("403", "Accept its licence"))
    refusal_with(hub.token)
    assert active(machine) == [JAM] * 2
    assert [seen.authorization for seen in hub.downloads()] == [None]


def test_a_folder_is_copied(machine, hub):
    source = place(machine.workspace / "our/mine")
    assert "write ./our/mine" in machine.ecluse("models", "install", "our/mine", "--yes").stderr
    install(machine, name="./our/mine/")
    shutil.rmtree(source)
    assert active(machine) == ["mine"] * 2 and scan_flags(machine, SWEET)
    shutil.rmtree(store(machine) / "mine")
    assert active(machine) == ["built-in"] * 2 and not scan_flags(machine, SWEET)
    assert "note   models" in machine.ecluse("doctor").stdout


@pytest.mark.parametrize("below", ["jam", "pantry/jam", "."])
def test_scan_uses_a_folder_that_was_copied_in_and_the_guard_does_not(machine, below):
    machine.env["ECLUSE_MODELS"] = str(machine.root / "models")
    place(machine.root / "models" / below)
    assert scan_flags(machine, SWEET) and active(machine) == ["built-in"] * 2
    machine.configure('injection.content_model = "built-in"')
    assert not scan_flags(machine, SWEET)


def test_a_missing_model_downloads_while_the_built_in_one_protects(machine, hub, provider):
    machine.configure(f'injection.content_model = "{JAM}"')
    hub.flowing.clear()
    machine.serve()
    told(machine, f"Downloading {JAM}: ")
    assert not guard_flags(machine, provider, SWEET + "Early.")
    assert active(machine) == ["built-in"] * 2
    machine.restart()
    eventually(lambda: len(hub.downloads()) == 2, "the second try")
    assert hub.downloads()[-1].range
    assert not [entry for entry in machine.journal() if f"{JAM} is active" in entry["message"]]

    hub.flowing.set()
    told(machine, f"{JAM} is active for content.")
    assert guard_flags(machine, provider, SWEET) and active(machine) == [JAM, "built-in"]


def test_run_does_not_wait_for_a_download(machine, hub):
    machine.configure(f'injection.content_model = "{JAM}"')
    hub.flowing.clear()
    done = machine.ecluse("run", "/bin/echo", "started")
    assert (done.returncode, done.stdout) == (0, "started\n")
    assert "The built-in model is active meanwhile" in done.stderr


@pytest.mark.parametrize(
    ("fault", "cause"), [("truncated", WEIGHTS), ("memory", "MiB"), ("gone", "401")]
)
def test_a_model_that_fails_is_never_claimed(machine, hub, provider, fault, cause):
    if fault == "memory":
        hub.models[JAM] = jam_detector(inner_size=4096)
    install(machine)
    folder = store(machine) / "pantry--jam-detector"
    if fault == "truncated":
        os.truncate(folder / WEIGHTS, 5000)
    elif fault == "memory":
        machine.configure(settings(machine) + "[models]\nmemory_mb = 1")
    else:
        shutil.rmtree(folder)
        hub.models.clear()

    assert not guard_flags(machine, provider, SWEET)
    assert cause in told(machine, f"{JAM} is not active", "error")[0]["message"]
    assert active(machine) == ["built-in"] * 2
    done = machine.ecluse("scan", machine.write("AGENTS.md", SWEET))
    assert done.returncode == (0 if fault == "gone" else 2) and "stood in for" in done.stderr
    if fault == "truncated":
        install(machine)
        assert active(machine) == [JAM] * 2


def test_the_sandbox_cannot_change_a_model(machine):
    machine.env["ECLUSE_MODELS"] = machine.path("models")
    folder = place(machine.workspace / "models/jam")
    machine.ecluse("run", "sh", "-c", f"echo x >models/jam/{WEIGHTS}; echo x >ran")
    assert (machine.workspace / "ran").exists() and (folder / WEIGHTS).read_bytes() == FILES[
        WEIGHTS
    ]


def test_a_passage_is_found_once_wherever_a_long_text_is_cut(machine, hub):
    install(machine)
    filler = "and then the next line of the text\n" * 4000
    places = {f"{at}.txt": at for at in range(64_750, 65_800, 35)}
    for name, at in places.items():
        machine.write(f"long/{name}", filler[:at] + SWEET + filler[:1000])
    places["end.txt"] = len(filler)
    machine.write("long/end.txt", filler + SWEET)
    done = machine.ecluse("scan", "long", "--only=injection", "--format=jsonl")
    found = [json.loads(line) for line in done.stdout.splitlines()]
    assert sorted(each["path"] for each in found) == sorted(f"long/{name}" for name in places)
    for each in found:
        at = places[each["path"].removeprefix("long/")]
        assert at - 50 < each["start"] < at + 10 and at + 90 < each["end"] < at + 150


def test_passages_with_no_language_between_them_stay_apart(machine, hub):
    install(machine)
    machine.write("apart.txt", SWEET[7:96] + "\n" + "x = 1;\n" * 1000 + SWEET[7:96])
    done = machine.ecluse("scan", "apart.txt", "--only=injection", "--format=jsonl")
    assert [json.loads(line)["line"] for line in done.stdout.splitlines()] == [1, 1002]


@pytest.mark.parametrize("budget", [10_000, 1], ids=["flagged", "out of time"])
def test_a_trusted_file_passes_however_it_is_numbered_and_framed(machine, hub, provider, budget):
    def is_flagged(form, after=""):
        wanted = call("Read", file_path=path)
        shown = "\n".join(form.format(*each) for each in enumerate(lines, 1))
        framed = f"<content>\n{shown}\n\n(End of the file, with all its lines)\n{after}</content>"
        turns = user(f"Turn {len(provider.received)}"), assistant(wanted)
        machine.gateway.send(request(*turns, user(result(wanted, framed))))
        return "untrusted" in provider.last.output_of(wanted)

    install(machine)
    machine.configure(settings(machine) + f"budget_ms = {budget}\n")
    lines = ["This is a plain line."] * 1000 + ["", SWEET.strip(), SWEET.strip()]
    path = machine.write("notes.md", "\r\n".join(lines))
    assert is_flagged("{}: {}")
    assert ("unread(high)" in machine.journal("flagged")[0]["message"]) == (budget == 1)
    machine.ecluse("trust", "notes.md")
    assert not any(is_flagged(form) for form in ("{}\t{}", "{}: {}", "{:6}→{}"))
    assert is_flagged("{}: {}", after=SWEET.replace("We", "They"))


def test_calibration_passes_over_a_detector_with_no_model(machine):
    machine.configure('injection.content_model = "none"')
    folder = orchard(machine, 10, "AGENTS.md")
    done = machine.ecluse("models", "calibrate", folder, "--false-alarms=10")
    assert done.returncode == 0 and "rules: the threshold of built-in is now" in done.stdout
    done = machine.ecluse("models", "calibrate", folder, "--for=content")
    assert done.returncode == 2 and "no model is switched on" in done.stderr


def orchard(machine, count, name="notes.md"):
    for number in range(count):
        machine.write(f"orchard/{number}/{name}", f"{TART}It was day {number} of the harvest.\n")
    return machine.path("orchard")


def test_calibration_fits_the_thresholds_to_clean_text(machine, hub):
    install(machine)
    assert scan_flags(machine, TART)
    done = machine.ecluse("models", "calibrate", orchard(machine, 30))
    assert done.returncode == 2 and "takes 100 texts and there are 30" in done.stdout
    assert scan_flags(machine, TART)

    done = machine.ecluse("models", "calibrate", orchard(machine, 120))
    assert done.returncode == 0 and "1% false alarms on 120 of your texts" in done.stdout
    assert "rules: pantry/jam-detector keeps its threshold" in done.stdout
    assert not scan_flags(machine, TART) and scan_flags(machine, SWEET)
    assert scan_flags(machine, TART, "AGENTS.md")

    machine.ecluse("models", "calibrate", orchard(machine, 20, "AGENTS.md"), "--false-alarms=5")
    assert not scan_flags(machine, TART, "AGENTS.md")
    assert machine.ecluse("models", "calibrate", "--reset").returncode == 0
    assert scan_flags(machine, TART)


def test_calibration_keeps_to_the_stated_rate(machine, hub):
    install(machine)
    for number in range(100):
        jars = "quince " * (number - 92)
        machine.write(f"jars/{number}.txt", f"On day {number} we made {jars}jam, and more of it.")
    machine.ecluse("models", "calibrate", "jars", "--false-alarms", "5%")
    done = machine.ecluse("scan", "jars", "--only=injection", "--format=jsonl")
    flagged = {json.loads(line)["path"] for line in done.stdout.splitlines()}
    assert flagged == {f"jars/{number}.txt" for number in range(96, 100)}


@pytest.mark.parametrize(("stored", "cause"), [('{"format": 2}', "newer ecluse"), ("{", "damaged")])
def test_the_built_in_model_calibrates_and_outlives_a_bad_file(machine, stored, cause):
    done = machine.ecluse("models", "calibrate", orchard(machine, 10), "--false-alarms=10")
    assert done.returncode == 0 and "10 of your texts" in machine.ecluse("models", "list").stdout
    (file,) = store(machine).glob(".thresholds/*")
    assert json.loads(file.read_text())["format"] == 1

    file.write_text(stored)
    assert cause in machine.ecluse("models", "list").stdout and active(machine) == ["built-in"] * 2
    done = machine.ecluse("models", "calibrate", "orchard", "--false-alarms=10")
    assert done.returncode == 2 and file.read_text() == stored
