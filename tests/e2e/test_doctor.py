"""`ecluse doctor`, and `ecluse run` where there can be no sandbox."""

import pytest

# A user namespace of the test's own, in which no other can be made.
NO_NAMESPACES = (
    *("unshare", "--map-root-user", "sh", "-c"),
    'echo 0 >/proc/sys/user/max_user_namespaces && exec "$@"',
    "sh",
)


def verdicts(done):
    return {line.split()[1]: line.split()[0] for line in done.stdout.splitlines()}


def test_all_that_run_needs_works_here(box):
    done = box.machine.ecluse("doctor")
    assert done.returncode == 0, done.stdout + done.stderr
    found = verdicts(done)
    assert found["sandbox"] == found["state"] == found["workspace"] == "ok"
    assert found["agents"] == "note"


@pytest.mark.parametrize(
    ("under", "fix"),
    [
        (NO_NAMESPACES, "sysctl user.max_user_namespaces"),
        (("env", "PATH=/nowhere"), "Install bubblewrap"),
    ],
)
def test_with_no_sandbox_the_fix_is_named_and_nothing_starts(machine, under, fix):
    done = machine.ecluse("run", "/bin/echo", "started", under=under)
    assert (done.returncode, done.stdout) == (2, "")
    assert fix in done.stderr and "--no-sandbox" in done.stderr
    doctor = machine.ecluse("doctor", under=under)
    assert (doctor.returncode, verdicts(doctor)["sandbox"]) == (1, "FAILS") and fix in doctor.stdout
    done = machine.ecluse("run", "--no-sandbox", "/bin/echo", "started", under=under)
    assert done.stdout == "started\n" and "There was no sandbox" in done.stderr


def test_broken_settings_are_named_and_the_rest_is_still_tried(machine):
    machine.configure("sandbox.raed = []")
    done = machine.ecluse("doctor", cwd=machine.home)
    found = verdicts(done)
    assert (found["settings"], found["sandbox"], found["workspace"]) == ("FAILS", "ok", "note")
    assert done.returncode == 1 and "sandbox.read" in done.stdout
