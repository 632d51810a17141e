"""Providers and clients that misbehave: the agent can try again, and other conversations go on."""

import random
import socket
import struct
import threading

import anthropic
import pytest
from harness.conversation import Conversation
from harness.dialects import DIALECTS
from harness.faults import ROUNDS, edit_a_secret_file
from harness.machine import eventually
from harness.messages import MODEL, assistant, call, encode, error, request, user
from harness.provider import Raw, Reply, stream

HELLO = request(user("Hello."))


@pytest.mark.parametrize("fault", ["reset", "stall"])
def test_the_sdk_tries_again_after_a_fault_before_the_headers(machine, provider, fault):
    machine.configure("gateway.upstream_timeout_seconds = 1" if fault == "stall" else "")
    provider.script(Raw([], wait=100) if fault == "stall" else Raw([], status=0, reset=True))
    direct = anthropic.DefaultHttpxClient(trust_env=False)
    with anthropic.Anthropic(base_url=machine.gateway.url, api_key="x", http_client=direct) as sdk:
        answer = sdk.messages.create(model=MODEL, max_tokens=9, messages=[user("Hello.")])
    assert answer.content[0].text == "Done." and len(provider.received) == 2


def test_what_will_fail_again_is_not_tried_again(machine, provider):
    provider.script(Raw([b"{}"], 307, {"location": "/elsewhere"}), Raw([b"{"]))
    for _ in range(2):
        assert machine.gateway.send(HELLO).headers["x-should-retry"] == "false"


def test_a_connection_that_died_while_idle_costs_no_error(machine, provider):
    machine.gateway.assert_serving()
    provider.script(Raw([], status=0, reset=True))
    machine.gateway.assert_serving()
    assert provider.connections == 2


@pytest.mark.parametrize("dialect", DIALECTS, ids=lambda dialect: dialect.name)
def test_a_reply_that_is_reset_anywhere(machine, provider, secrets, dialect):
    """The agent gets no value in prose and no call that was not judged, and then goes on."""
    machine.write(".env", "A=1\n")
    token, chance = secrets.token(), random.Random(dialect.name)
    reply = Reply(f"The token is {token} here.", call("Bash", command="cat .env"), cut=200)
    whole = b"".join(reply.frames(dialect))
    calling = whole.index(b"cat .env")
    cuts = [whole.index(token.encode()) + 30, calling + 4]
    for cut in cuts + [chance.randrange(len(whole)) for _ in range(2 * ROUNDS)]:
        headers = {"content-type": dialect.stream_type}
        provider.script(Raw([whole[:cut] or 0, 0.01], headers=headers, reset=True))
        response = machine.gateway.call(dialect, [user("Go.")])
        assert b"ecluse: the request to" in response.body, response.body
        assert b"cat .env" not in response.body and not secrets.found_in(response.body)
    edit_a_secret_file(Conversation(machine, dialect=dialect))


def test_replies_that_stall_end_and_hold_up_nobody(machine, provider, secrets):
    machine.configure("gateway.upstream_timeout_seconds = 2")
    token = secrets.token()
    prose = Reply(f"The token is {token}", cut=20).frames()[:4]
    calling = Reply(call("Bash", command="cat .env")).frames()[:3]
    provider.script(stream([*prose, 100]), stream([*calling, 100]))
    stalled = [machine.gateway.open({**HELLO, "stream": True}) for _ in range(2)]
    eventually(lambda: len(provider.received) == 2, "both requests")
    edit_a_secret_file(Conversation(machine))
    for connection in stalled:
        body = connection.getresponse().read()
        assert b"timed out" in body and b".env" not in body and not secrets.found_in(body)
        connection.close()


def test_a_client_that_stops_reading_stops_its_own_reply_only(machine, provider):
    opening, block, delta, *_ = Reply("Some ordinary prose.\n" * 3000).frames()
    sent = []

    def endless():
        yield from (opening, block)
        while True:
            sent.append(len(delta))
            yield delta

    def has_stopped():
        before = len(sent)
        return not provider.hung_up.wait(0.3) and before == len(sent) > 0

    provider.script(stream(endless()))
    deaf = machine.gateway.open({**HELLO, "stream": True})
    eventually(has_stopped, "the reply to stop")
    assert sum(sent) < 100 << 20
    edit_a_secret_file(Conversation(machine))
    machine.gateway.stop()
    assert machine.gateway.process.returncode == 0 and provider.hung_up.wait(30)
    deaf.close()


@pytest.mark.parametrize("ending", ["close", "reset", "silence"])
def test_half_a_request_is_never_sent_on(machine, provider, secrets, ending):
    gateway, body = machine.gateway, encode(request(user(secrets.token()), assistant("Hi.")))
    head = f"POST {gateway.address.path}/v1/messages HTTP/1.1\r\n"
    sized = f"{head}Content-Length: {len(body) + 1}\r\n\r\n".encode() + body
    chunked = f"{head}Transfer-Encoding: chunked\r\n\r\n{len(body):x}\r\n".encode() + body + b"\r\n"
    clients = []
    for sent in (sized[:40], sized[:-50], sized, chunked):
        clients.append(socket.create_connection(("127.0.0.1", gateway.address.port)))
        clients[-1].sendall(sent)
        if ending == "reset":
            clients[-1].setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        if ending != "silence":
            clients[-1].close()
    gateway.assert_serving()
    gateway.stop()
    assert len(provider.received) == 1 and gateway.process.returncode == 0
    for client in clients:
        client.close()


def test_the_providers_refusal_of_a_large_request_arrives(machine, provider):
    """Anthropic's front answers a request of over 32 MB without reading it."""
    too_large = encode(error("request_too_large", "Too large."))
    with socket.create_server(("127.0.0.1", 0)) as front:

        def refuse():
            with front.accept()[0] as connection:
                connection.recv(1000)
                head = b"HTTP/1.1 413 \r\nContent-Length: %d\r\nConnection: close\r\n\r\n"
                connection.sendall(head % len(too_large) + too_large)

        threading.Thread(target=refuse, daemon=True).start()
        machine.env["ANTHROPIC_BASE_URL"] = f"http://127.0.0.1:{front.getsockname()[1]}"
        source = {"type": "base64", "media_type": "image/png", "data": "iVBO" * (9 << 20)}
        response = machine.gateway.send(request(user({"type": "image", "source": source})))
    assert response.error(413) == "Too large."


def test_more_streams_than_the_usual_limit_of_descriptors_allows(machine, provider):
    gateway, count = machine.serve(under=["prlimit", "--nofile=1024:"]), 300
    everyone = threading.Barrier(count, timeout=50)
    provider.otherwise = lambda _: (everyone.wait(), Reply("Hi."))[1]
    provider.on_request = lambda: None
    connections = [gateway.open(HELLO) for _ in range(count)]
    assert {connection.getresponse().status for connection in connections} == {200}
    for connection in connections:
        connection.close()
