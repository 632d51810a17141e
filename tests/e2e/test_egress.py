"""The proxy of `ecluse run`: what is refused and how, and that allowed traffic is left intact."""

import base64
import gzip
import hashlib
import random
import socket
import ssl
import struct
import threading

import pytest
from harness.audit import Why, expect
from harness.machine import eventually
from harness.world import Site

CURL = "curl --silent --show-error"


def blocked(machine):
    return [entry["message"] for entry in machine.journal("blocked")]


def echo(connection):
    while data := connection.recv(1 << 16):
        connection.sendall(data)


def test_a_host_is_refused_with_the_fix_and_never_looked_up(machine, world):
    site = world.site("shop.test")
    done = world.run(
        f"{CURL} -i http://shop.test/; {CURL} https://unlisted.test:8443/; "
        f"{CURL} --noproxy '*' http://{site.address}/"
    )
    status_line, *_, body = done.stdout.splitlines()
    assert status_line.startswith("HTTP/1.1 403 ")
    assert "`ecluse allow shop.test`" in status_line and "`ecluse allow shop.test`" in body
    assert "response 403" in done.stderr and "curl: (7)" in done.stderr
    assert "`ecluse allow unlisted.test:8443`" in done.stderr, "the closing summary"
    assert len(blocked(machine)) == 2
    assert site.received == [] and world.looked_up == []

    world.allow("unlisted.test")
    assert "Cannot reach unlisted.test:80" in world.run(f"{CURL} http://unlisted.test/").stdout
    assert world.looked_up


def test_allowing_and_removing_act_on_a_running_sandbox(machine, world):
    world.site("a.shop.test")
    run = world.start(
        f"while read _; do {CURL} -o /dev/null -w '%{{http_code}} ' a.shop.test; done"
    )
    seen = ""
    for change, status in [
        (["shop.test"], 403),
        (["*.shop.test"], 200),
        (["--remove", "*.shop.test"], 403),
    ]:
        world.allow(*change)
        run.stdin.write(b"\n")
        run.stdin.flush()
        seen += f"{status} "
        eventually(lambda seen=seen: len(machine.printed(run)) == len(seen), "curl")
        assert machine.printed(run) == seen


def test_the_sandbox_cannot_allow_a_host(machine, world):
    site = world.site("shop.test")
    machine.write(".ecluse.toml", 'egress.allow = ["shop.test"]\n')
    done = world.run(f'eval "${{GIT_SSH_COMMAND% git-ssh*}}" allow shop.test; {CURL} shop.test')
    assert "from inside the sandbox" in done.stderr
    assert "was refused" in done.stdout and site.received == []


def test_requests_that_could_be_read_in_two_ways_are_refused(world):
    site = world.site("shop.test", "other.test")
    world.allow("shop.test")
    requests = [
        "GET http://shop.test@other.test/ HTTP/1.1\r\n",
        "GET http://me@shop.test/ HTTP/1.1\r\n",
        "GET http://shop%2etest/ HTTP/1.1\r\n",
        "GET http://shop.test/ HTTP/1.1\r\nHost: other.test\r\n",
        "GET http://shop.test/ HTTP/1.1\r\nHost: shop.test\r\nHost: other.test\r\n",
        "GET https://shop.test/ HTTP/1.1\r\n",
        "GET / HTTP/1.1\r\nHost: shop.test\r\n",
        "POST http://shop.test/ HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n",
        "CONNECT shop.test HTTP/1.1\r\n",
        "CONNECT shop.test\0.other.test:80 HTTP/1.1\r\n",
        f"CONNECT {int.from_bytes(socket.inet_aton(site.address))}:80 HTTP/1.1\r\n",
    ]
    statuses = world.python(f"""
for request in {requests!r}:
    print(ask(proxy(), request + "\\r\\n")[0].split()[1])
print(ask(tunnel("shop.test:80"), "GET / HTTP/1.1\\r\\nHost: other.test\\r\\n\\r\\n")[0].split()[1])
print(ask(tunnel("shop.test:80"), "GET /\\r\\n")[0].split()[1])
print(ask(proxy(), "GET http://SHOP.test.:80?a HTTP/1.1\\r\\n\\r\\n")[1])
""")
    assert statuses == ["400"] * (len(requests) + 1) + ["403", "/?a"]
    assert site.lines == ["GET /?a"]


@pytest.mark.parametrize("zone", ["private", "loopback", "link-local"])
def test_an_allowed_name_leads_to_no_inner_address_unless_allowed_as_such(world, zone):
    site = world.site("inner.test", zone=zone)
    world.allow(*([] if zone == "private" else ["--private"]), "inner.test")
    fix = ["--private", "inner.test"] if zone == "private" else [site.address]
    refusal = world.run(f"{CURL} inner.test").stdout
    assert f"leads to the {zone}" in refusal and f"`ecluse allow {' '.join(fix)}`" in refusal
    assert site.received == []
    world.allow(*fix)
    assert world.run(f"{CURL} inner.test/ok").stdout == "/ok"


@pytest.mark.parametrize("way", ["proxy", "tunnel", "local port"])
def test_plain_http_with_a_known_secret_is_refused_on_any_request(machine, world, secrets, way):
    secret = secrets.shapeless()
    machine.write(".env", f"API_SECRET={secret}\n")
    site = world.site() if way == "local port" else world.site("shop.test")
    world.allow(f"localhost:{site.port}", "shop.test")
    connect, base = {
        "proxy": ("proxy()", "http://shop.test"),
        "tunnel": ("tunnel('shop.test:80')", ""),
        "local port": (f"socket.create_connection(('127.0.0.1', {site.port}))", ""),
    }[way]

    def post(path="/", header="A: b", body=b""):
        start = f"POST {base}{path} HTTP/1.1\r\nHost: shop.test\r\n{header}\r\n"
        length = "" if "chunked" in header else f"Content-Length: {len(body)}\r\n"
        return f"{start}{length}\r\n".encode() + body

    login = base64.b64encode(f"me:{secret}".encode()).decode()
    chunks = "".join(f"1\r\n{letter}\r\n" for letter in secret) + "0\r\n\r\n"
    leaks = [
        post(f"/?key={secret}"),
        post(header=f"Authorization: Basic {login}"),
        post(body=b"x " * 100_000 + secret.encode()),
        post(header="Transfer-Encoding: chunked", body=chunks.encode()),
        post(header="Content-Encoding: gzip", body=gzip.compress(secret.encode() * 9)),
    ]
    answers = world.python(f"""
for leak in {leaks!r}:
    connection = {connect}
    print(ask(connection, {post("/fine", body=b"hello")!r})[1], ask(connection, leak)[0])
""")
    assert len(answers) == len(leaks)
    for answer in answers:
        assert answer.startswith("/fine HTTP/1.1 403 ") and "known secret" in answer
    assert [(line, body) for line, _, body in site.received] == [("POST /fine", b"hello")] * 5


def test_a_secret_in_a_name_reaches_no_name_server(machine, world, secrets):
    secret = secrets.shapeless()
    machine.write(".env", f"API_SECRET={secret}\n")
    world.allow("*.shop.test")
    answers = world.python(f"""
print(ask(proxy(), "CONNECT {secret}.shop.test:443 HTTP/1.1\\r\\n\\r\\n")[0])
print(ask(proxy(), "GET http://{secret}.shop.test/ HTTP/1.1\\r\\n\\r\\n")[0])
""")
    assert all("known secret" in answer and secret.lower() not in answer for answer in answers)
    assert world.looked_up == []


def test_a_provider_is_never_tunnelled(machine, world, provider):
    port = provider.url.split(":")[2].split("/")[0]
    known = world.site("api.anthropic.com", port=443)
    world.allow("*.anthropic.com", f"localhost:{port}")
    answers = world.python(f"""
print(ask(proxy(), "CONNECT api.anthropic.com:443 HTTP/1.1\\r\\n\\r\\n")[0])
print(ask(proxy(), "GET {provider.url}/v1/models HTTP/1.1\\r\\n\\r\\n")[0])
print(socket.socket().connect_ex(("127.0.0.1", {port})) != 0)
""")
    assert all(" 403 " in answer and "model provider" in answer for answer in answers[:2])
    assert answers[2] == "True"
    assert known.received == [] and provider.received == []
    assert "model provider" in machine.ecluse("allow", "api.anthropic.com").stderr


def test_tls_passes_only_under_the_name_that_was_allowed(machine, world):
    key, certificate = machine.root / "tls-key", machine.path("certificate")
    machine.execute(
        *("sh", "-c", 'openssl req -x509 -nodes -newkey ec "$@" 2>/dev/null', "sh"),
        *("-pkeyopt", "ec_paramgen_curve:P-256", "-subj", "/CN=shop.test"),
        *("-keyout", str(key), "-out", certificate),
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    site = Site()
    address = world.address("public", "shop.test")
    world.listen(address, 443, lambda plain: site(context.wrap_socket(plain, server_side=True)))
    world.allow("shop.test")
    done = world.run(
        f"{CURL} --cacert certificate https://shop.test/ok; "
        f"{CURL} --insecure --connect-to ::shop.test: https://other.test/fronted"
    )
    assert done.stdout == "/ok" and site.lines == ["GET /ok"]
    assert "access denied" in done.stderr
    assert "names another host" in blocked(machine)[0]


def test_a_tunnel_keeps_bytes_half_closes_and_resets(world):
    download = random.Random(1).randbytes(8 << 20)

    def answer_at_the_end(connection):
        connection.sendall(b"first")
        connection.sendall(connection.makefile("rb").read()[1:] + download)

    def reset(connection):
        connection.recv(1)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        connection.close()

    address = world.address("public", "shop.test")
    world.listen(address, 7, answer_at_the_end)
    world.listen(address, 9, reset)
    world.allow("shop.test:7", "shop.test:9")
    printed = world.python("""
import hashlib, random
connection = tunnel("shop.test:7")
print(connection.recv(5).decode())
connection.sendall(b"\\0" + random.Random(2).randbytes(8 << 20))
connection.shutdown(socket.SHUT_WR)
print(hashlib.sha256(connection.makefile("rb").read()).hexdigest())
connection = tunnel("shop.test:9")
connection.sendall(b"\\0")
try:
    connection.recv(1)
except ConnectionResetError:
    print("reset")
""")
    whole = random.Random(2).randbytes(8 << 20) + download
    assert printed == ["first", hashlib.sha256(whole).hexdigest(), "reset"]


def test_one_connection_serves_several_hosts_pipelines_and_upgrades(world):
    def upgrade(connection):
        assert b"Upgrade: websocket" in connection.recv(4096)
        connection.sendall(b"HTTP/1.1 101 Switching\r\n\r\n")
        echo(connection)

    first, second = world.site("a.test"), world.site("b.test")
    world.listen(world.address("public", "c.test"), 80, upgrade)
    world.allow("a.test", "b.test", "c.test")
    printed = world.python(r"""
connection = proxy()
urls = ["a.test/1", "a.test/2", "b.test/3", "a.test/4"]
connection.sendall("".join(f"GET http://{url} HTTP/1.1\r\n\r\n" for url in urls).encode())
print(*(ask(connection, "")[1] for _ in urls))
print(ask(connection, "GET http://c.test/ HTTP/1.1\r\nUpgrade: websocket\r\n\r\n")[0])
connection.sendall(b"\x81frame")
print(connection.recv(6, socket.MSG_WAITALL)[1:].decode())
""")
    assert printed == ["/1 /2 /3 /4", "HTTP/1.1 101 Switching", "frame"]
    assert first.lines == ["GET /1", "GET /2", "GET /4"] and second.lines == ["GET /3"]


def test_a_run_ends_while_a_server_neither_reads_nor_closes(world):
    over = threading.Event()
    world.listen(world.address("public", "shop.test"), 7, lambda _: over.wait(60))
    world.allow("shop.test:7")
    assert world.python("""
connection = tunnel("shop.test:7")
connection.settimeout(0.2)
try:
    connection.sendall(bytes(64 << 20))
except TimeoutError:
    print("stalled")
""") == ["stalled"]
    over.set()


def test_the_persons_own_proxy_is_used(machine, world, secrets):
    heads = []
    beyond = Site()

    def parent(connection):
        if connection.recv(7, socket.MSG_PEEK | socket.MSG_WAITALL) == b"CONNECT":
            heads.append(connection.recv(4096).decode())
            connection.sendall(b"HTTP/1.0 200 OK\r\n\r\n")
        beyond(connection)

    password = expect(Why.KEY, secrets.shapeless())
    url = f"http://me:{password}@127.0.0.1:{world.listen('127.0.0.1', 0, parent)}"
    machine.env |= {"HTTPS_PROXY": url, "HTTP_PROXY": url, "NO_PROXY": ".corp.test"}
    direct = world.site("wiki.corp.test")
    world.allow("far.test", "far.test:8", "wiki.corp.test")
    done = world.run(
        f"{CURL} far.test/1 wiki.corp.test/2; {CURL} --proxytunnel far.test:8/3; "
        f"{CURL} unlisted.test >&2; env >&2"
    )
    assert done.stdout == "http://far.test/1/2/3" and direct.lines == ["GET /2"]
    assert beyond.lines == ["GET http://far.test/1", "GET /3"]
    login = "Basic " + base64.b64encode(f"me:{password}".encode()).decode()
    assert beyond.received[0][1]["Proxy-Authorization"] == login
    assert heads[0].startswith("CONNECT far.test:8 ") and login in heads[0]


def test_allow_lists_adds_and_removes(machine):
    def allow(*arguments):
        done = machine.ecluse("allow", *arguments)
        return done.returncode, done.stdout + done.stderr

    machine.configure("# mine\n")
    assert allow("Shop.Test.", "127.0.0.1:5432")[0] == 0
    assert allow("--always", "--private", "*.corp.test")[0] == 0
    assert "already" in allow("shop.test")[1]
    status, message = allow("fine.test", "https://shop.test/a")
    assert status == 2 and "no scheme" in message
    assert [" ".join(line.split()) for line in allow()[1].splitlines()] == [
        "shop.test this workspace",
        "localhost:5432 this workspace",
        "*.corp.test always, may be private",
    ]
    assert "shop.test" not in machine.ecluse("allow", cwd=machine.root).stdout
    assert allow("--remove", "*.corp.test")[0] == 2
    assert allow("--remove", "--always", "*.corp.test")[0] == 0
    assert allow("--remove", "SHOP.test", "localhost:5432")[0] == 0
    assert "no host is allowed" in allow()[1]
    assert machine.read(machine.root / "config/ecluse/config.toml").startswith("# mine\n")
