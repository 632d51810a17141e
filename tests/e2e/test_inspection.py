"""Provider hosts that a program in the sandbox calls by name, through the run's own authority."""

import json
import shutil
import ssl

import pytest
from harness.audit import Why, expect
from harness.dialects import GEMINI, KIRO
from harness.messages import call, request, user
from harness.planted import the_marker
from harness.provider import Provider, Reply

CURL = "curl --silent --show-error"
HOSTS = ["api.shop.test", "runtime.eu.shop.test", "login.shop.test"]


@pytest.fixture
def upstream(machine, world):
    """It serves all of HOSTS, under a certificate that the person trusts."""
    key, certificate = machine.root / "tls.key", machine.root / "tls.crt"
    names = ",".join(f"DNS:{host}" for host in HOSTS)
    machine.execute(
        *("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=provider"),
        *("-addext", f"subjectAltName={names}", "-keyout", str(key), "-out", str(certificate)),
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    secure = machine.provider = Provider(tls=context)
    with (machine.root / "hosts").open("a") as hosts:
        hosts.write(f"127.0.0.1 {' '.join(HOSTS)}\n")
    machine.env["NODE_EXTRA_CA_CERTS"] = str(certificate)
    secure.api, secure.runtime, secure.login = (f"{host}:{secure.port}" for host in HOSTS)
    routes = [
        f"POST {secure.api}/v1/messages",
        f"POST {secure.api}/v1beta/models/*:streamGenerateContent",
        f"POST runtime.*.shop.test:{secure.port}/generateAssistantResponse *.Generate*",
    ]
    machine.configure(
        f'egress.inspect = {json.dumps(routes)}\negress.logins = ["POST {secure.login}/token"]'
    )
    yield secure
    secure.close()


PYTHON = """python3 -c 'import os, ssl, urllib.request as r
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT
print(r.urlopen(os.environ["URL"], open("body", "rb").read(), context=context).read().decode())'"""
NODE = """node -e 'const url = new URL(process.env.URL), proxy = new URL(process.env.https_proxy);
const connect = {host: proxy.hostname, port: proxy.port, method: "CONNECT", path: url.host};
require("http").request(connect).on("connect", (_, socket) => {
  const createConnection = () => require("tls").connect({socket, servername: url.hostname});
  require("https").request(url, {method: "POST", createConnection}, r => r.pipe(process.stdout))
    .end(require("fs").readFileSync("body"));
}).end()'"""


@pytest.mark.parametrize(
    "client", [f"{CURL} --data-binary @body $URL", PYTHON, NODE], ids=["curl", "python", "node"]
)
def test_a_listed_route_is_guarded(machine, world, upstream, secrets, client):
    if not shutil.which(client.split()[0], path=machine.env["PATH"]):
        pytest.skip("that client is not installed")
    long_text = "plain words " * 200_000
    machine.write("body", json.dumps(request(user(f"Use {secrets.token()}.", long_text))))
    upstream.script(Reply(long_text, call("Bash", command="git commit --no-verify")))
    done = world.run(f"export URL=https://{upstream.api}/v1/messages; {client}")
    prose, refused = json.loads(done.stdout or done.stderr)["content"]
    assert prose["text"] == long_text and refused["name"] == "ecluse_refused"
    assert the_marker(upstream.last.text) and upstream.last.headers["host"] == upstream.api


def test_streams_pass_on_hosts_that_fit_a_pattern(machine, world, upstream, secrets):
    history = [user(f"Use {secrets.token()}.")]
    for dialect, host, options in [
        (KIRO, upstream.runtime, "-H 'X-Amz-Target: Service.GenerateAssistantResponse'"),
        (GEMINI, upstream.api, ""),
    ]:
        machine.write("body", json.dumps(dialect.request(history, True)))
        upstream.script(Reply(f"It is {secrets.token()} now.", cut=3))
        done = world.run(f"{CURL} {options} -d @body 'https://{host}{dialect.route(True)}'")
        (prose,) = dialect.blocks(done.stdout.encode(errors="surrogateescape"))
        assert the_marker(prose["text"]) and the_marker(upstream.last.text)


def test_nothing_else_reaches_an_inspected_host(machine, world, upstream):
    world.allow(upstream.api)
    world.allow(f"127.0.0.1:{upstream.port}")
    url = f"https://{upstream.api}/v1"
    attempts = {
        f"{url}/files": 403,
        f"-X PUT {url}/messages": 403,
        f"-H 'X-Amz-Target: Service.Upload' https://{upstream.runtime}{KIRO.route(True)}": 403,
        f"-H 'Host: {upstream.login}' {url}/messages": 400,
        f"-H 'X-HTTP-Method-Override: PUT' {url}/messages": 400,
        f"--path-as-is {url}/messages/../files": 400,
        f"--request-target https://{upstream.login}/token {url}/messages": 400,
        f"'{url}beta/models/..%2Ffiles:streamGenerateContent'": 400,
        f"-H 'Upgrade: websocket' {url}/messages": 426,
        f"http://{upstream.api}/v1/messages": 403,
    }
    script = "; ".join(f"{CURL} -d {{}} -o /dev/null -w '%{{http_code}} ' {a}" for a in attempts)
    done = world.run(script)
    assert list(map(int, done.stdout.split())) == list(attempts.values())
    assert upstream.connections == 0
    refusals = "\n".join(entry["message"] for entry in machine.journal("blocked"))
    assert f'add "POST {upstream.api}/v1/files" to the setting egress.inspect' in refusals


def test_a_login_passes_untouched_and_carries_nothing_else(machine, world, upstream, secrets):
    login, other = expect(Why.KEY, secrets.token()), secrets.token()
    machine.write(".env", f"LOGIN={login}\nOTHER={other}\n")
    machine.write("renew", f"grant_type=refresh_token&refresh_token={login}")
    machine.write("smuggle", json.dumps({"refreshToken": login, "note": other}))
    url = f"https://{upstream.login}"
    done = world.run(f"{CURL} -d @renew {url}/token; {CURL} -d @smuggle {url}/token")
    assert [each.body.decode() for each in upstream.received] == [machine.read("renew")]
    assert "no such route" in done.stdout and "known secret" in done.stdout


def test_both_ends_are_verified(machine, world, upstream):
    post = f"{CURL} -d {{}} https://{upstream.api}/v1/messages"
    done = world.run(f"unset SSL_CERT_FILE CURL_CA_BUNDLE; {post}")
    assert "curl: (60)" in done.stderr and "SSL_CERT_FILE" in done.stderr
    del machine.env["NODE_EXTRA_CA_CERTS"]
    assert "certificate" in json.loads(world.run(post).stdout)["error"]["message"].lower()
    assert not upstream.received


def test_the_authority_is_new_limited_and_keyless(machine, world, upstream):
    own = (machine.root / "tls.crt").read_text()
    machine.write(machine.root / "tls.crt", (machine.root / "tls.key").read_text() + own)
    first, second = (world.run("cat $NODE_EXTRA_CA_CERTS").stdout for _ in range(2))
    assert first != second and first.startswith(own) and "PRIVATE" not in first
    machine.write("ours.crt", first.removeprefix(own))
    shown = machine.execute("openssl", "x509", "-in", "ours.crt", "-noout", "-text")
    assert "Name Constraints: critical" in shown and "DNS:api.shop.test" in shown
    assert int(world.run("grep -c BEGIN $SSL_CERT_FILE").stdout) > 50


def test_with_no_routes_no_trust_is_changed(world):
    assert world.run('echo "$SSL_CERT_FILE$NODE_EXTRA_CA_CERTS"').stdout == "\n"


@pytest.mark.parametrize(
    "route", ["api.shop.test", "POST https://a.test/", "POST *.com/", "GET a.*/"]
)
def test_a_malformed_route_stops_the_run(machine, world, route):
    machine.configure(f'egress.inspect = ["{route}"]')
    done = world.run("echo ran")
    assert done.returncode != 0 and not done.stdout and route in done.stderr
