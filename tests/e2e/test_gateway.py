"""`serve` as an HTTP gateway: its address, its upstream, and what passes through as it is."""

import json
import socket
import ssl
from pathlib import Path

import pytest
from harness import network
from harness.gateway import HEADERS
from harness.messages import encode, error, request, user
from harness.planted import the_marker
from harness.provider import Provider, Raw, Reply

HELLO = request(user("Hello."))


def test_serve_announces_three_loopback_urls_with_a_token(machine):
    gateway = machine.gateway
    assert list(gateway.announced) == [
        "ANTHROPIC_BASE_URL",
        "OPENAI_BASE_URL",
        "GOOGLE_GEMINI_BASE_URL",
    ]
    assert all(
        url.startswith(f"http://127.0.0.1:{gateway.address.port}/")
        for url in gateway.announced.values()
    )
    assert len(gateway.address.path) > 20
    sockets = Path(f"/proc/{gateway.process.pid}/net/tcp").read_text()
    assert f"0100007F:{gateway.address.port:04X} 00000000:0000 0A" in sockets


def test_another_user_gets_another_token(machine):
    mine = machine.serve().address.path
    machine.env["XDG_STATE_HOME"] = str(machine.root / "another")
    assert machine.serve().address.path != mine


def test_serve_takes_a_port_and_says_when_it_is_in_use(machine):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        done = machine.ecluse("serve", "--port", port)
    assert done.returncode != 0 and port in done.stderr and not done.stdout
    assert machine.serve("--port", port).address.port == int(port)


def test_a_wrong_token_reaches_nothing(machine, provider):
    token = machine.gateway.address.path
    for prefix in ("", "/wrong", token[:-1], token + "x"):
        response = machine.gateway.send(HELLO, prefix=prefix)
        assert response.status == 404 and token.encode() not in response.body
    assert not provider.received


def test_the_login_and_the_agents_headers_pass_untouched(machine, provider, secrets):
    key = machine.env["ANTHROPIC_API_KEY"] = "sk-" + "ant-api03-" + secrets.noise(93) + "AA"
    machine.env["ANTHROPIC_BASE_URL"] += "/company/proxy/"
    headers = {
        "x-api-key": key,
        "authorization": f"Bearer {secrets.noise(40)}",
        "anthropic-beta": "context-1m-2025-08-07,oauth-2025-04-20",
        "user-agent": "claude-cli/2.1.358 (external, cli)",
        "x-claude-code-session-id": "a88b982b",
    }
    assert machine.gateway.send(HELLO, "/v1/messages?beta=true", headers=headers).status == 200
    assert provider.last.path == "/company/proxy/v1/messages?beta=true"
    assert {name: provider.last.headers[name] for name in headers} == headers
    assert provider.last.headers["host"] == f"127.0.0.1:{provider.port}"


@pytest.mark.parametrize("streamed", [True, False], ids=["streamed", "whole"])
def test_provider_errors_and_rate_limit_headers_pass_through(machine, provider, streamed):
    headers = {
        "content-type": "application/json",
        "retry-after": "17",
        "x-should-retry": "true",
        "request-id": "req_1",
        "anthropic-ratelimit-unified-5h-utilization": "0.42",
    }
    failures = [
        Raw([encode(error("api_error", "No."))], s, headers) for s in (400, 401, 429, 500, 529)
    ]
    page = Raw([b"<h1>Bad gateway</h1>"], 503, {"content-type": "text/html"})
    success = Raw(Reply("Hi.").whole().chunks, 200, headers)
    if streamed:
        success = Raw(Reply("Hi.").frames(), 200, headers | {"content-type": "text/event-stream"})
    for reply in (*failures, page, success):
        provider.script(reply)
        response = machine.gateway.send({**HELLO, "stream": streamed})
        assert response.status == reply.status
        assert {name: response.headers[name] for name in reply.headers} == reply.headers
        assert reply is success or [response.body] == reply.chunks
    assert len(provider.received) == 7


def test_a_request_without_a_body_is_forwarded(machine, provider):
    response = machine.gateway.send(None, "/v1/models?limit=5", method="GET")
    assert (provider.last.method, provider.last.path) == ("GET", "/v1/models?limit=5")
    assert response.error(404) == "no such route"


def test_a_chunked_request_on_a_kept_connection_is_masked(machine, provider, secrets):
    connection = machine.gateway.open(HELLO)
    connection.getresponse().read()
    body = encode(request(user(secrets.token())))
    chunks = (body[at : at + 9] for at in range(0, len(body), 9))
    connection.request("POST", machine.gateway.address.path + "/v1/messages", chunks, HEADERS)
    assert json.loads(connection.getresponse().read())["content"]
    connection.close()
    assert provider.last.json == request(user(the_marker(provider.last.text)))


def test_the_upstream_connection_is_reused(machine, provider):
    for _ in range(30):
        machine.gateway.assert_serving()
    # A request may arrive a moment before the last one's connection is back in the pool.
    assert provider.connections <= 5


def test_a_redirect_is_not_followed(machine, provider, elsewhere):
    provider.script(Raw([b"{}"], 307, {"location": f"{elsewhere.url}/v1/messages"}))
    response = machine.gateway.send(HELLO)
    assert elsewhere.connections == 0
    # An agent that followed it would send its unmasked request there.
    assert response.headers["location"] is None


@pytest.fixture
def secure(machine):
    """The upstream, behind a certificate that nothing trusts yet."""
    key, certificate = machine.root / "tls.key", machine.root / "tls.crt"
    machine.execute(
        *("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=provider"),
        *("-addext", "subjectAltName=IP:127.0.0.1", "-keyout", str(key), "-out", str(certificate)),
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    upstream = Provider(tls=context)
    machine.env["ANTHROPIC_BASE_URL"] = upstream.url
    yield upstream
    upstream.close()


def test_tls_is_verified_against_the_users_certificates(machine, secure):
    assert "certificate" in machine.gateway.send(HELLO).error(502).lower()
    assert not secure.received
    machine.env["SSL_CERT_FILE"] = str(machine.root / "tls.crt")
    machine.serve().assert_serving()
    assert len(secure.received) == 1


def test_the_users_proxy_is_used(machine, elsewhere):
    if not network.is_isolated():
        pytest.skip("without a network namespace, a fault would ask a real name server")
    # A loopback upstream is never proxied, and this name can belong to no host.
    machine.env["ANTHROPIC_BASE_URL"] = "https://provider.invalid"
    machine.env["HTTPS_PROXY"] = elsewhere.url
    assert machine.gateway.send(HELLO).error(502)
    assert (elsewhere.last.method, elsewhere.last.path) == ("CONNECT", "provider.invalid:443")
