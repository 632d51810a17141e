"""Under `run` the agent holds no provider key: the gateway adds it, on model routes only."""

import json

import pytest
from harness.audit import Why, expect
from harness.provider import Raw

CLIENT = """
import json, os, sys, urllib.error, urllib.request
route, header = sys.argv[1:]
body = json.dumps({"messages": [{"role": "user", "content": "Hello"}]}).encode()
url, key = os.environ["ANTHROPIC_BASE_URL"] + route, os.environ["ANTHROPIC_API_KEY"]
try:
    print(urllib.request.urlopen(urllib.request.Request(url, body, {header: key})).status)
except urllib.error.HTTPError as error:
    print(error.read().decode())
print(dict(os.environ))
"""


@pytest.fixture
def key(machine, secrets):
    machine.env["ANTHROPIC_API_KEY"] = expect(Why.KEY, secrets.shapeless())
    return machine.env["ANTHROPIC_API_KEY"]


def post(machine, route, header="x-api-key"):
    done = machine.ecluse("run", "python3", "-c", CLIENT, route, header)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("route", "header", "added"),
    [
        ("/v1/messages", "x-api-key", True),
        ("/v1/messages/count_tokens", "x-api-key", True),
        ("/v1/files", "x-api-key", False),
        ("/v1/files/x/messages", "x-api-key", False),
        ("/v1/messages/batches", "x-api-key", False),
        ("/v1/messages", "idempotency-key", False),
        ("/v1/messages?$httpMethod=DELETE", "x-api-key", False),
    ],
)
def test_the_key_is_added_only_where_it_belongs(machine, provider, key, route, header, added):
    assert key not in post(machine, route, header)
    assert (key in str(provider.last.headers)) == added


def test_a_path_cannot_climb_out_of_a_model_route(machine, provider, key):
    assert "could lead outside" in post(machine, "/v1/responses/x%2f..%2f..%2ffiles%3f/cancel")
    assert not provider.received


def test_an_error_that_repeats_the_key_does_not_hand_it_over(machine, provider, key):
    provider.script(Raw([json.dumps({"error": f"bad key {key}"}).encode()], status=401))
    printed = post(machine, "/v1/messages")
    assert "bad key" in printed and key not in printed
