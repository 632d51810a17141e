"""`ecluse scan` on files, trees and standard input."""

import json
import os
import pty
import random
import resource
import subprocess
import time
from pathlib import Path

import pytest
from harness.machine import ECLUSE, REPOSITORY, eventually, is_sanitized

SARIF_SCHEMA = REPOSITORY.parent / "shared/standards/sarif/sarif-schema-2.1.0.json"


def scan(machine, *arguments, **options):
    done = machine.ecluse("scan", "--format", "jsonl", *arguments, **options)
    findings = [json.loads(line) for line in done.stdout.splitlines()]
    assert done.returncode == (1 if findings else 0), done.stderr
    return findings


def paths(findings):
    return [finding["path"] for finding in findings]


def write_bytes(machine, name, content):
    Path(machine.write(name, "")).write_bytes(content)
    machine.may_hold(name, content)


def test_a_finding_says_where_and_what(machine, secrets):
    token = secrets.token()
    machine.write("src/app.py", f"# é\nclient = connect('{token}')\n")
    machine.write("clean.txt", "nothing\n")
    [finding] = scan(machine)
    assert finding == {
        "path": "src/app.py",
        "line": 2,
        "column": 19,
        "start": 23,
        "end": 23 + len(token),
        "detector": "secret",
        "kind": finding["kind"],
        "severity": "high",
        "fingerprint": finding["fingerprint"],
    }
    text = machine.ecluse("scan", "--only", "secrets", "src")
    assert text.stdout == f"src/app.py:2:19: {finding['kind']} [{finding['fingerprint']}]\n"
    assert text.stderr.startswith("1 secret in 1 file")
    assert scan(machine, "clean.txt") == []
    assert paths(scan(machine, "-", stdin=token)) == ["-"]


def test_several_paths_may_overlap_and_look_like_lists(machine, secrets):
    for name in ("[id]/a", "[a,b]", "other"):
        machine.write(name, secrets.token())
    assert paths(scan(machine, "[id]", "./[id]/a", "--only", "secrets", "[a,b]")) == [
        "[a,b]",
        "[id]/a",
    ]
    done = machine.ecluse("scan", "[id]", "[id]", ".", "../shop/other", "other")
    assert done.stderr.startswith("3 secrets and no injections in 3 files")


def test_a_secret_in_a_name_is_not_shown(machine, secrets):
    name = secrets.token()
    machine.write(f"logs/{name}.txt", secrets.token())
    for form in ("text", "jsonl", "sarif"):
        done = machine.ecluse("scan", "--format", form)
        assert done.returncode == 1 and "logs/" in done.stdout and name not in done.stdout
    assert machine.ecluse("scan", "--write-baseline").returncode == 0
    assert name not in machine.read(".ecluse-baseline")
    assert machine.ecluse("scan").returncode == 0
    assert "cannot read ⟦github-token⟧" in machine.ecluse("scan", name).stderr


def test_a_repository_cannot_have_its_baseline_written_elsewhere(machine, secrets):
    machine.write("a", secrets.token())
    Path(machine.path(".ecluse-baseline")).symlink_to(machine.write("../.profile", ""))
    assert "leads out of the workspace" in machine.ecluse("scan", "--write-baseline").stderr
    assert machine.read("../.profile") == ""


def test_an_allowing_comment_may_be_in_capitals(machine, secrets):
    assert scan(machine, "-", stdin=f"{secrets.token()} REM ECLUSE:ALLOW") == []


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-le"), ("\ufeff", "utf-16-be")],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_how_a_file_is_saved_changes_only_the_offsets(machine, secrets, mark, encoding, line_end):
    values = [secrets.token(), secrets.token(), secrets.private_key()]
    text = f"{values[0]}\né😀 {values[1]}\n{values[2]}"
    machine.write("notes.txt", text)
    plain = scan(machine)
    saved = (mark + text.replace("\n", line_end)).encode(encoding)
    write_bytes(machine, "notes.txt", saved)
    found = scan(machine)
    body = line_end.join(values[2].splitlines()[1:-1])
    assert [saved[f["start"] : f["end"]].decode(encoding) for f in found] == [*values[:2], body]
    assert [(f["line"], f["column"]) for f in found] == [(1, 1), (2, 5), (4, 1)]
    assert [f["fingerprint"] for f in found] == [f["fingerprint"] for f in plain]


def test_stray_bytes_hide_nothing_and_all_that_is_skipped_is_counted(machine, secrets):
    token = secrets.token().encode()
    write_bytes(machine, ".hidden/latin1", b"caf\xe9 " + token)
    write_bytes(machine, "nul", b"a\0b\0" + token + b"\0")
    write_bytes(machine, "rotated.log", b"\0" * 20_000 + b"\n" + token)
    write_bytes(machine, "image", random.Random(1).randbytes(9000) + b" " + token + b" ")
    os.mkfifo(machine.path("pipe"))
    os.symlink(".", machine.path("loop"))
    os.symlink("/dev/zero", machine.path("zeros"))
    assert paths(scan(machine)) == [".hidden/latin1", "nul", "rotated.log"]
    skipped = "Skipped: 1 binary file; 2 symbolic links; 1 pipe, socket or device; 1 .git folder."
    assert skipped in machine.ecluse("scan").stderr
    assert paths(scan(machine, "image")) == ["image"]


def test_a_protected_file_is_held_to_more(machine):
    for name in (".env", "notes.txt"):
        machine.write(name, "PORT=3000\nSHOP=" + "q8Zr2LxV" + "7mNc4TbW9kYd\n")
    assert [(f["path"], f["line"]) for f in scan(machine)] == [(".env", 2)]


def test_a_binary_key_is_found_and_a_certificate_is_not(machine):
    for command in (
        "genpkey -algorithm ec -pkeyopt ec_paramgen_curve:P-256 -out ../k.pem",
        "req -x509 -key ../k.pem -subj /CN=x -out ../c.pem",
        "pkcs12 -export -inkey ../k.pem -in ../c.pem -passout pass: -out both.p12",
        "pkcs12 -export -nokeys -in ../c.pem -passout pass: -out trust.p12",
        "pkey -in ../k.pem -outform DER -out server.key",
        "x509 -in ../c.pem -outform DER -out certificate.pem",
    ):
        machine.execute("openssl", *command.split())
    assert paths(scan(machine)) == ["both.p12", "server.key"]


def test_odd_names_stay_text(machine, secrets):
    for name in ('a "b"\n\x1b[2J.txt', "-dash", os.fsdecode(b"caf\xe9")):
        machine.write(name, secrets.token())
    assert paths(scan(machine)) == ["-dash", 'a "b"\n\x1b[2J.txt', "caf\ufffd"]
    text = machine.ecluse("scan").stdout
    assert "\x1b" not in text and text.count("\n") == 3


def test_the_order_does_not_depend_on_threads(machine, secrets):
    token = secrets.token()
    names = sorted(f"{n % 7}/{n}" for n in range(300))
    for name in names:
        machine.write(name, token)
    assert paths(scan(machine)) == names


@pytest.mark.skipif(is_sanitized(), reason="sanitizers need far more address space")
def test_a_huge_input_takes_bounded_memory(machine, secrets):
    filler = "nothing to see here\n" * 10_000_000
    limit = 128 << 20
    [finding] = scan(
        machine,
        "-",
        stdin=filler + secrets.token(),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (limit, limit)),
    )
    assert (finding["line"], finding["start"]) == (10_000_001, len(filler))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent"], "cannot read absent: No such file"),
        ([""], "No such file"),
        (["/dev/zero"], "a device"),
        (["pipe"], "nothing was written"),
        (["--only", "injection", "--history"], "secrets only"),
        (["--baseline", "absent"], "cannot read the baseline absent"),
        (["--staged", "--history"], "choose one"),
        (["--history", "pipe"], "name its folder"),
        (["--history", "../../tmp"], "not a git repository"),
        (["--staged", "../../tmp"], "not a git repository"),
    ],
)
def test_bad_input_is_never_clean(machine, arguments, cause):
    os.mkfifo(machine.path("pipe"))
    done = machine.ecluse("scan", *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr and "No secrets" not in done.stderr


def test_an_unreadable_file_is_an_error_and_the_rest_is_still_reported(machine, secrets):
    machine.write("open.txt", secrets.token())
    closed = [Path(machine.write("closed.txt", "")), Path(machine.write("vault/a", "")).parent]
    for path in closed:
        path.chmod(0)
    as_owner = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    done = machine.ecluse("scan", under=as_owner)
    baseline = machine.ecluse("scan", "--write-baseline", under=as_owner)
    for path in closed:
        path.chmod(0o700)
    assert done.returncode == baseline.returncode == 2
    assert done.stdout.startswith("open.txt:1")
    assert "closed.txt: Permission denied" in done.stderr and "vault/: Permission" in done.stderr
    assert not Path(machine.path(".ecluse-baseline")).exists()


def test_a_rule_of_the_repository_is_used_and_a_broken_one_is_an_error(machine):
    machine.write("a.txt", "badge acme-12345\n")
    machine.write(".ecluse.toml", "[[secrets.rule]]\nid = 'acme'\npattern = 'acme-\\d{5}'\n")
    assert [f["kind"] for f in scan(machine)] == ["acme"]
    assert [f["kind"] for f in scan(machine, "shop", cwd=machine.home)] == ["acme"]
    machine.write(".ecluse.toml", "[[secrets.rule]]\nid = 'acme'\npattern = 'acme-(\\d'\n")
    done = machine.ecluse("scan")
    assert done.returncode == 2 and ".ecluse.toml:1" in done.stderr


def test_findings_are_allowed_by_comment_path_and_fingerprint(machine, secrets):
    machine.write(
        "a.py",
        f"a = '{secrets.token()}'  # ecluse:allow\n"
        f"b = '{secrets.token()}'\n"
        f"c = '{secrets.token()}'  # gitleaks:allow\n"
        f"d = '''{secrets.private_key()}'''  # ecluse:allow\n"
        f"e = '{secrets.token()}'\n",
    )
    machine.write("fixtures/deep/b.txt", secrets.token())
    found = scan(machine)
    assert [f["line"] for f in found] == [2, 12, 1]
    machine.write(".ecluse.toml", "[scan]\nallow_paths = ['fixtures/']\n")
    machine.configure(f"[scan]\nallow_fingerprints = ['{found[0]['fingerprint']}']\n")
    assert scan(machine) == [found[1]]
    assert scan(machine, cwd=machine.path("fixtures")) == []
    assert "Allowed: 5." in machine.ecluse("scan").stderr
    assert len(scan(machine, "--no-allow")) == 6


def test_a_baseline_follows_a_secret_through_its_file_and_allows_no_other(machine, secrets):
    old = secrets.token()
    machine.write("config/password.txt", old)
    machine.write(".ecluse-baseline", "# Our own remark")
    for _ in range(2):
        assert machine.ecluse("scan", "--write-baseline").returncode == 0
    baseline = machine.read(".ecluse-baseline")
    assert baseline.startswith("# Our own remark\n") and baseline.count("\n") == 2
    assert not secrets.found_in(baseline.encode())

    machine.write("config/password.txt", f"\n\nmoved: {old}\n")
    for line_end in (" \r\n\r\n", "\r"):
        machine.write(".ecluse-baseline", "\ufeff" + baseline.replace("\n", line_end))
        assert scan(machine) == []
    machine.write("config/password.txt", secrets.token())
    machine.write("copy.txt", old)
    assert paths(scan(machine)) == ["config/password.txt", "copy.txt"]

    machine.write(".ecluse-baseline", baseline + "<<<<<<< HEAD\n")
    done = machine.ecluse("scan")
    assert done.returncode == 2 and ".ecluse-baseline:3" in done.stderr


def sarif_of(machine, secrets):
    token = secrets.token()
    machine.write("src/my app#1.py", f"😀 {token}\n{token}\n{secrets.private_key()}\n")
    done = machine.ecluse("scan", "--format", "sarif", cwd=machine.path("src"))
    assert done.returncode == 1
    return json.loads(done.stdout)


def test_sarif_has_what_github_asks_for(machine, secrets):
    [run] = sarif_of(machine, secrets)["runs"]
    rules = {rule["id"]: rule for rule in run["tool"]["driver"]["rules"]}
    for result in run["results"]:
        rule = rules[result["ruleId"]]
        assert all(rule[part]["text"] for part in ("shortDescription", "fullDescription", "help"))
        assert 0 < float(rule["properties"]["security-severity"]) <= 10
    assert len({r["partialFingerprints"]["primaryLocationLineHash"] for r in run["results"]}) == 3
    assert run["results"][0]["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "src/my%20app%231.py"},
        "region": {"startLine": 1, "startColumn": 4, "endLine": 1, "endColumn": 44},
    }


@pytest.mark.skipif(not SARIF_SCHEMA.exists(), reason="the SARIF schema is not in ../shared")
def test_sarif_fits_its_schema(machine, secrets):
    jsonschema = pytest.importorskip("jsonschema")
    schema = json.loads(SARIF_SCHEMA.read_text())
    jsonschema.validate(json.loads(machine.ecluse("scan", "--format", "sarif").stdout), schema)
    jsonschema.validate(sarif_of(machine, secrets), schema)


def test_progress_shows_on_a_terminal_and_is_erased(machine):
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [ECLUSE, "scan", "-"], env=machine.env, cwd=machine.workspace, stdin=-1, stderr=theirs
    ) as process:
        process.stdin.write(b"text\n" * 100_000)  # More than a pipe holds, so it has started.
        time.sleep(0.3)
    shown = b""
    while b"No secrets" not in shown:
        shown += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert b"of 1 files" in shown and b"\r\x1b[KNo secrets" in shown


class TestIgnoring:
    NAMES = ("a", "b", "ab", "a.log", "b.c", "c d", "e ", "#f", "!g", "[h]", "é")
    PARTS = (*NAMES, "*", "**", "*.log", "a*", "?", "[a-b]", "[!a]*", "e\\ ", "\\#f", "\\!g")

    def patterns(self, dice):
        lines = (
            dice.choice(("", "", "!"))
            + dice.choice(("", "", "/"))
            + "/".join(dice.choices(self.PARTS, k=dice.choice((1, 1, 2, 3))))
            + dice.choice(("", "", "", "/", "  "))
            for _ in range(dice.randrange(5))
        )
        return dice.choice(("", "\ufeff")) + dice.choice(("\n", "\r\n")).join(lines)

    def grow(self, dice, folder, depth):
        yield folder / ".gitignore"
        for name in dice.sample(self.NAMES, 6):
            if depth and dice.random() < 0.5:
                yield from self.grow(dice, folder / name, depth - 1)
            else:
                yield folder / name

    @pytest.mark.parametrize("seed", range(4))
    def test_agrees_with_git(self, machine, secrets, seed):
        dice = random.Random(seed)
        comment = f"\n# {secrets.token()}\n"
        files = list(self.grow(dice, Path(), 3))
        for file in files:
            machine.write(file, comment)
        machine.git("--literal-pathspecs", "add", "--", *map(str, dice.sample(files, 4)))
        everywhere = machine.root / "config/git/ignore"
        if seed % 2:
            everywhere = machine.home / "excludes"
            machine.git("config", "--global", "core.excludesFile", "~/excludes")
        rule_files = [f for f in files if f.name == ".gitignore"]
        sizes = set()
        for _ in range(15):
            for file in (*rule_files, ".git/info/exclude", everywhere):
                machine.write(file, self.patterns(dice) + comment)
            listed = machine.git("ls-files", "-z", "--cached", "--others", "--exclude-standard")
            assert set(paths(scan(machine))) == set(listed.split("\0")[:-1])
            sizes.add(len(listed))
        assert len(sizes) > 5

    def test_what_is_named_is_scanned(self, machine, secrets):
        machine.write(".gitignore", "build/\n*.log\n")
        for name in ("build/a.log", "src/a.log", "src/b.txt"):
            machine.write(name, secrets.token())
        assert paths(scan(machine)) == paths(scan(machine, "src")) == ["src/b.txt"]
        assert "2 ignored paths" in machine.ecluse("scan").stderr
        assert paths(scan(machine, "build")) == ["build/a.log"]
        assert paths(scan(machine, "src/a.log")) == ["src/a.log"]
        assert len(scan(machine, "--no-ignore")) == 3

    def test_a_repository_inside_another_has_its_own_rules(self, machine, secrets):
        machine.write(".gitignore", "*.log\n")
        machine.git("init", "-q", "inner")
        machine.write("inner/.gitignore", "*.txt\n")
        for name in ("a.log", "b.txt", "tracked.txt"):
            machine.write(f"inner/{name}", secrets.token())
        machine.git("-C", "inner", "add", "-f", "tracked.txt")
        assert paths(scan(machine)) == ["inner/a.log", "inner/tracked.txt"]

    def test_without_git_nothing_is_ignored(self, machine, secrets):
        machine.write(".gitignore", "*.log\n")
        machine.write("a.log", secrets.token())
        machine.env["PATH"] = str(machine.programs)
        done = machine.ecluse("scan")
        assert done.stdout.startswith("a.log") and "cannot start git" in done.stderr


def test_a_long_scan_with_the_classifier_says_how_far_it_is(machine):
    process = machine.start("scan", "--only", "injection", "-", stdin=subprocess.PIPE)
    process.stdin.write(b"Hello.\n")
    process.stdin.flush()
    eventually(lambda: "has read 0 of 1 files" in machine.printed(process, "err"), "progress")
    process.communicate()
    assert process.returncode == 0
