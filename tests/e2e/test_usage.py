"""The help, and what a mistyped command line is told."""

import pytest


@pytest.mark.parametrize(
    ("line", "told"),
    [
        ("rn claude", "unknown command 'rn'. Did you mean 'run'?"),
        ("git instal", "unknown command 'instal'. Did you mean 'install'?"),
        ("help xyzzy", "unknown command 'xyzzy'. See `ecluse --help`"),
        ("scan --formt sarif", "unknown option '--formt'. Did you mean '--format'?"),
        ("run --no-sandbx claude", "unknown option '--no-sandbx'. Did you mean '--no-sandbox'?"),
        ("mask notes.txt", "too many arguments. See `ecluse mask --help`"),
        ("scan --format xml", "{text,jsonl,sarif}. See `ecluse scan --help`"),
        ("\x1b[2J", "unknown command"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(machine, line, told):
    done = machine.ecluse(*line.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("ecluse: ") and told in done.stderr
    assert done.stderr.removesuffix("\n").isprintable()


def test_a_mistyped_line_does_not_show_the_secret_in_it(machine, secrets):
    token = secrets.token()
    for words in (("keys", "sett", "NAME", token), ("serve", f"--token={token}"), ("mask", token)):
        done = machine.ecluse(*words)
        assert done.returncode == 2 and token not in done.stderr


def test_each_way_of_asking_gives_the_same_help(machine):
    text = machine.ecluse("git", "--help").stdout
    assert "Usage: ecluse git COMMAND" in text and "uninstall" in text
    assert machine.ecluse("help", "git").stdout == machine.ecluse("git", "-h").stdout == text
    assert machine.ecluse("git").stderr == text
    assert "--expose FILE" in machine.ecluse("run", "--help").stdout
    assert machine.ecluse("--version").stdout.startswith("ecluse 0.")


def test_a_choice_may_be_in_any_letter_case(machine):
    assert '"runs"' in machine.ecluse("scan", "--format", "SARIF").stdout
