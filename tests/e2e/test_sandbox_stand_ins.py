"""Programs in the sandbox see protected files with markers in place of the secrets."""

import pytest
from harness.machine import eventually
from harness.planted import markers, the_marker
from harness.sandboxed import Shell

SERVER = """
import http.server, threading, urllib.request
settings = dict(line.rstrip().split("=", 1) for line in open(".env"))
address = ("127.0.0.1", int(settings["PORT"]))
server = http.server.HTTPServer(address, http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(urllib.request.urlopen("http://%s:%d" % address).status, len(settings["API_KEY"]))
"""


def test_a_stand_in_differs_only_in_its_secrets_and_cannot_be_changed(box, secrets):
    machine = box.machine
    value = secrets.shapeless()
    text = f"# Shop\r\nPORT=3000\r\nAPI_KEY={value}"
    machine.write(".env", text)
    machine.write("deep er/tls.key", secrets.private_key())
    machine.write("store.p12", "\0" + secrets.shapeless())
    shell = box.open()
    seen = shell.do("cat .env")
    assert seen == text.replace(value, the_marker(seen))
    assert markers(shell.do("ln -s 'deep er/tls.key' link; cat link"))
    assert shell.do("cat store.p12") == ""
    assert "Read-only" in shell.do("echo x >>.env")
    assert "busy" in shell.do("mv .env moved") and "busy" in shell.do("rm .env")
    assert "cross-device" in shell.do("ln .env hard")
    assert "stand-ins for 3 protected files" in shell.end()
    assert machine.read(".env") == text


def test_tracked_files_and_those_with_no_secret_get_none(box, secrets):
    box.machine.write(".env", "PORT=3000\n")
    box.machine.write("test.key", secrets.private_key())
    box.outside("git add test.key; git commit -qm key")
    shell = box.open()
    assert shell.do("echo A=1 >>.env; grep -c ecluse: test.key; git status -suno") == "0\n"
    assert shell.do("rm test.key; git checkout -q test.key; sleep 0.2; git status -suno") == ""
    assert "stand-in" not in shell.end()


def test_a_dev_server_loads_the_stand_in_or_the_exposed_file(box, secrets):
    machine = box.machine
    machine.write(".env", f"PORT=3000\nAPI_KEY={secrets.shapeless(24)}\n")
    machine.write("api/.env", f"API_KEY={secrets.shapeless()}\n")
    machine.write("server.py", SERVER)
    status, length = box.run("python3 server.py").stdout.split()
    assert status == "200" and length != "24"
    box.run("grep -qv ecluse: ../.env", "--expose", "../.env", cwd=machine.path("api"))
    assert box.run("python3 server.py; grep -q ecluse: api/.env").stdout == "200 24\n"

    machine.write("../other/.env", f"API_KEY={secrets.shapeless()}\n")
    box.run("grep -q ecluse: .env", cwd=machine.path("../other"))


def test_files_that_appear_or_are_saved_are_covered_again(box, secrets):
    machine = box.machine
    machine.write(".env", f"A_TOKEN={secrets.token()}\n")
    machine.write(".env.local", "PORT=1\n")
    shell = box.open()

    def wait_for(name, variable):
        probe = f"grep -c '^{variable}=.*ecluse:secret' {name}"
        eventually(lambda: shell.do(probe) == "1\n", f"{variable} in {name}")

    machine.write(".env", f"IN_PLACE={secrets.token()}\n")
    wait_for(".env", "IN_PLACE")
    machine.write("draft", f"BY_RENAME={secrets.token()}\n")
    box.outside("mv draft .env")
    wait_for(".env", "BY_RENAME")
    for name in (".env.local", "new/folder/.env"):
        machine.write(name, f"LATER={secrets.token()}\n")
        wait_for(name, "LATER")
    machine.write(".env", "PORT=2\n")
    eventually(lambda: shell.do("cat .env") == "PORT=2\n", "the plain file")


def test_the_agent_cannot_get_a_file_uncovered_for_the_next_run(box, secrets):
    machine = box.machine
    for name in (".env", "secrets/db"):
        machine.write(name, f"TOKEN={secrets.token()}\n")
    done = box.run("git -c filter.ecluse-stand-in.clean=cat add -f .env; mv secrets plain")
    assert "git rm --cached .env" in done.stderr
    # The audit knows the file by its old name.
    machine.write("plain/db", machine.read("plain/db"))
    assert len(markers(box.run("cat .env plain/db").stdout)) == 2


DEEP = "for _ in $(seq 20); do cd -P $(printf %0250d 0); done"


@pytest.mark.parametrize(
    ("close", "reach"),
    [
        ("chmod 0 api", "chmod 700 api; cd api"),
        ("mv api vendor; chmod 0 vendor", "chmod 700 vendor; cd vendor"),
        (
            f"top=$PWD; {DEEP.replace('cd -P', 'mkdir $(printf %0250d 0); cd -P')}; mv $top/api .",
            f"{DEEP}; cd -P api",
        ),
    ],
    ids=["closed", "unfollowed", "deep"],
)
def test_nor_by_putting_it_out_of_our_reach(box, secrets, close, reach):
    value = secrets.token()
    box.machine.write("api/.env", f"TOKEN={value}\n")
    # The harness could not walk such a tree.
    script = f'for step in "$@"; do {box.machine.program} run sh -c "$step" 2>&1 || true; done'
    look = f"{reach}; cat .env; echo looked"
    cleaning = "chmod -R u+rwx .; rm -rf ./*"
    seen = box.machine.execute("sh", "-c", f"{script}; {cleaning}", "sh", close, look, look)
    assert seen.count("looked") == 2 and value not in seen


def test_a_file_that_a_dotfile_leads_to_gets_one(box, secrets):
    box.machine.write("npmrc", f"//registry.example/:_authToken={secrets.token()}\n")
    box.outside("ln -s shop/npmrc ~/.npmrc")
    assert markers(box.run("cat npmrc").stdout)


def test_a_symlink_gets_the_agent_no_copy_of_a_file_outside(box, secrets):
    outside = box.machine.write("../other/.env", f"NAME=other\nTOKEN={secrets.token()}\n")
    shell = box.open()
    shell.do(f"ln -s {outside} .env; ln -s ~/other api; sleep 0.2")
    assert shell.do("cat .env api/.env").count("No such file") == 2
    assert shell.do("grep -rls other /run/ecluse") == ""


def test_a_git_that_hangs_does_not_keep_a_file_uncovered(machine, secrets):
    shell = Shell(machine)
    shell.do("git init -q api; mkfifo api/.git/objects/info/alternates")
    machine.write("api/.env", f"TOKEN={secrets.token()}\n")
    eventually(lambda: shell.do("grep -c ecluse:secret api/.env") == "1\n", "the cover")


def test_a_thousand_files(machine, secrets):
    for number in range(1000):
        machine.write(f"services/{number}/.env", f"TOKEN={secrets.token()}\n")
    done = machine.ecluse("run", "sh", "-c", "cat services/*/.env")
    assert len(set(markers(done.stdout))) == 1000
