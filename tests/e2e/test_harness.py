"""The checks that the other tests rely on can fail."""

import base64
import gzip
import json
import os
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

import pytest
import zstandard
from harness import audit
from harness.audit import Why, expect
from harness.provider import Reply

FORMS = {
    "fragment": lambda raw: raw[9:25],
    "base64": lambda raw: base64.b64encode(b"x" + raw[3:19] + b"y"),
    "hex": lambda raw: raw[5:21].hex().upper().encode(),
    "url": lambda raw: quote(raw).encode(),
    "json in json": lambda raw: json.dumps(json.dumps(raw.decode())).encode(),
    "gzip": lambda raw: gzip.compress(raw * 9),
    "zstd": lambda raw: zstandard.compress(base64.b64encode(raw) * 9),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_secret_is_found_in_each_form_and_at_each_offset(secrets, form):
    value = secrets.plant('"é/'.join(secrets.noise(9) for _ in range(4)))
    assert secrets.found_in(FORMS[form](value.encode())) == [value]
    for offset in range(8):
        assert secrets.found_in(b"." * offset + value.encode()[offset:][:16]) == [value]
        assert not secrets.found_in(b"." * offset + value.encode()[offset:][:15])


@pytest.mark.parametrize(
    "place", ["state/ecluse/ledger.db-wal", "output/0.err", "tmp/ecluse-a/b", "home/shop/own.py"]
)
def test_the_audit_finds_a_secret_in_a_file(machine, secrets, monkeypatch, place):
    with monkeypatch.context() as patch:
        patch.setattr(audit, "current", audit.Case())
        token = secrets.token()
        machine.write("settings.py", token)
        machine.write("own.py", secrets.token())
        machine.audit()
        path = machine.root / place
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(token[9:25])
        with pytest.raises(AssertionError, match="leaked"):
            machine.audit()
        path.unlink()


def test_the_audit_sees_stand_ins(box, secrets):
    box.machine.write(".env", f"TOKEN={secrets.token()}\nCOLOUR=vermilion\n")
    box.open().end()
    assert any(b"vermilion" in p.data and "/run/" in p.name for p in audit.current.places())


SUITE = """
import subprocess
from harness.planted import Secrets

def test_plants():
    Secrets("one").token()

def test_leaks_the_other_tests_secret(machine):
    (machine.root / "tmp/cache").write_text(Secrets("one").noise(36))

def test_ignores_a_childs_report():
    subprocess.run("echo WARNING: Thread'Sanitizer': data race >&2", shell=True)
"""


def test_a_suite_fails_for_one_tests_secret_in_anothers_file(tmp_path):
    (tmp_path / "test_leaky.py").write_text(SUITE)
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "conftest", "-n1", f"--basetemp={tmp_path}/tmp"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parent)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 1 and "3 passed, 1 error" in done.stdout
    assert "ERROR test_leaky.py::test_ignores_a_childs_report" in done.stdout
    assert "LEAKED in test_leaky.py::test_leaks_the_other_tests_secret: tmp/cache" in done.stdout
    assert "leak audit: 1 secrets" in done.stdout and "1 leaks" in done.stdout


@pytest.mark.agent
def test_without_ecluse_the_agent_leaks_and_the_audit_says_so(claude, machine, provider, secrets):
    token = secrets.token()
    machine.write(".env", f"TOKEN={token}\n")
    provider.script(Reply("Seen."))
    claude.run_unguarded("Look at @.env")
    with pytest.raises(AssertionError, match=r"leaked.*the provider"):
        machine.audit()
    expect(Why.UNGUARDED, token)
