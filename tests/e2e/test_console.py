"""Who can reach the console, and what its API does with bad input."""

import stat
from pathlib import Path

import pytest
from harness.console import Console
from harness.machine import eventually


@pytest.fixture
def console(machine):
    return Console(machine)


def test_only_its_own_pages_with_the_token_get_an_answer(machine, console):
    own = console.address.netloc
    change = {"name": "injection.content", "value": False}
    for headers, status in [
        ({"Authorization": ""}, 401),
        ({"Authorization": f"Bearer {console.token[:-1]}"}, 401),
        ({"Authorization": f"Bearer {Console(machine).token}"}, 401),
        ({"Host": f"rebound.example:{console.address.port}"}, 403),
        ({"Origin": "http://127.0.0.1:3000"}, 403),
        ({"Origin": "null"}, 403),
    ]:
        assert console.send("/api/events", **headers).status == status, headers
        assert console.send("/api/settings/value", change, **headers).status == status, headers
    assert console.call("settings")["content"] is True
    assert console.send("/api/events", Origin=f"http://{own}").status == 200
    assert console.send("/api/events", Host=f"localhost:{console.address.port}").status == 200
    assert console.send("/", Host="rebound.example").status == 403
    assert console.send("/../package.json").status == 404

    page = console.send("/", Authorization="")
    policy = page.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy
    assert console.token.encode() not in page.body and "Set-Cookie" not in page.headers
    listening = machine.execute("ss", "-Hltn", f"sport = {console.address.port}")
    assert [line.split()[3] for line in listening.splitlines()] == [own]


def test_the_browser_gets_the_link_in_a_private_file(machine):
    told = machine.root / "told"
    machine.install("xdg-open", f'echo "$@" > {told}')
    machine.env["DISPLAY"] = ":0"
    Console(machine, "--no-open")
    assert not list(machine.state.glob("*.html"))
    console = Console(machine)
    doorway = Path(eventually(lambda: told.exists() and told.read_text().strip(), "the browser"))
    assert console.link in doorway.read_text()
    assert stat.S_IMODE(doorway.stat().st_mode) == 0o600
    console.call("workspaces")
    assert not doorway.exists()


def test_the_sandbox_cannot_reach_it_even_if_its_port_is_allowed(machine, world, console):
    site, port = world.site(), console.address.port
    world.allow(f"localhost:{site.port}", f"localhost:{port}")
    fetch = "curl -s -m 20 -o /dev/null -w '%{http_code} '"
    done = world.run(
        f"{fetch} http://127.0.0.1:{site.port}/; {fetch} http://127.0.0.1:{port}/;"
        f"{fetch} --noproxy '' -x $http_proxy http://localhost:{port}/"
    )
    assert done.stdout.split() == ["200", "000", "403"], done.stderr
    assert all("console" in entry["message"] for entry in machine.journal("blocked"))


def test_with_no_page_open_no_run_waits_for_an_answer(machine, world, console):
    site = world.site("new.test")
    assert world.run("curl -sf -m 20 new.test").returncode == 22 and not site.received


def test_bad_input_gets_its_cause_and_changes_nothing(machine, console):
    machine.configure("# mine\n")
    for route, body, query, cause in [
        ("events", None, {"before": "soon"}, "whole number"),
        ("events", None, {"limit": 10**6}, "at most 500"),
        ("settings", None, {"workspace": machine.path("gone")}, "is not there"),
        ("inspect", b"{", {}, "not JSON"),
        ("inspect", {}, {}, "no text"),
        ("answer", {"answer": "once"}, {"id": 7}, "not waiting"),
        ("answer", {"answer": "maybe"}, {"id": 7}, "once, workspace, always or no"),
        ("settings/value", {"name": "injection.action", "value": "shout"}, {}, '"wrap"'),
        ("settings/list", {"name": "sandbox.write", "add": "/"}, {}, "does not change"),
        ("settings/list", {"name": "egress.allow", "add": "a b"}, {}, "cannot be allowed"),
        ("settings/list", {"name": "egress.allow", "add": "api.openai.com"}, {}, "provider"),
        ("settings/list", {"name": "sandbox.expose", "add": ".env"}, {}, "no such file"),
    ]:
        assert cause in console.refusal(route, body, **query), (route, body, query)
    assert machine.read(machine.root / "config/ecluse/config.toml") == "# mine\n"

    taken = machine.ecluse("console", "--port", str(console.address.port))
    assert taken.returncode == 2 and "in use" in taken.stderr and not taken.stdout


def test_it_says_when_the_repository_outweighs_a_change(machine, console):
    machine.write(".ecluse.toml", 'injection.action = "block"\n')
    refusal = console.refusal("settings/value", {"name": "injection.action", "value": "log"})
    assert ".ecluse.toml:1 keeps injection.action" in refusal


def test_a_scan_counts_its_files_and_can_be_cancelled(machine, console):
    def ended():
        return (scan := console.call("scan"))["state"] != "running" and scan

    for name in "abc":
        machine.write(name, "Plain words.\n")
    console.call("scan", {})
    scan = eventually(ended, "the scan")
    assert (scan["state"], scan["done"], scan["total"]) == ("done", 3, 3)

    token = machine.secrets.token()
    machine.write(f"dump-{token}.txt", token)
    console.call("scan", {})
    assert (
        eventually(ended, "the scan")["result"]["findings"][0]["path"] == "dump-⟦github-token⟧.txt"
    )

    go = machine.root / "go"
    machine.install("git", f'until [ -e {go} ]; do sleep 0.01; done; exec /usr/bin/git "$@"')
    console.call("scan", {"history": True})
    assert "under way" in console.refusal("scan", {})
    console.call("scan/cancel", {})
    go.touch()
    assert eventually(ended, "the cancel")["state"] == "cancelled"
