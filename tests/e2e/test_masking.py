"""Promises 1, 2 and 8: every string is masked, by stable markers, however long it is."""

import base64
import json

import pytest
from harness.conversation import Conversation
from harness.messages import assistant, call, encode, request, result, text, thinking, user
from harness.planted import LETTERS_AND_DIGITS, MARKER, markers, the_marker
from harness.provider import Reply

# A text with {} for the secret, and how to make one.
KINDS = {
    "github": ("use {} to push", lambda s: s.token()),
    "gitlab": ("use {} to push", lambda s: "gl" + "pat-" + s.shapeless(20)),
    "slack": (
        "the bot has {} now",
        lambda s: "xo" + "xb-184736251904-5820371946283-" + s.shapeless(24),
    ),
    "stripe": ("charge with {} today", lambda s: "sk" + "_live_" + s.shapeless(24)),
    "gcp": ("maps uses {} here", lambda s: "AI" + "za" + s.shapeless(35)),
    "aws key": ("the id is {} in prod", lambda s: s.aws_key()),
    "aws secret": ("aws_secret_access_key = {}\n", lambda s: s.shapeless(40)),
    "jwt": ("got {} back", lambda s: s.jwt()),
    "bearer": ('curl -H "Authorization: Bearer {}" localhost', lambda s: s.shapeless()),
    "basic": (
        "Authorization: Basic {}\n",
        lambda s: s.plant(base64.b64encode(f"deploy:{s.noise(14)}".encode()).decode()),
    ),
    "url": ("postgres://app:{}@db.internal:5432/shop", lambda s: s.shapeless(14)),
    "connection string": (
        "Server=db;User Id=sa;Password={};Encrypt=true",
        lambda s: s.shapeless(14),
    ),
    "password pair": ("password={}\n", lambda s: s.shapeless(14)),
    "secret pair": ("secret={}\n", lambda s: s.shapeless()),
    "token pair": ("token={}\n", lambda s: s.shapeless()),
    "api key pair": ('api_key = "{}"\n', lambda s: s.shapeless()),
    "card": ("pay with card {} please", lambda s: s.card()),
    "password with an odd last character": ('password = "{}"', lambda s: s.shapeless(18) + "%"),
    "password holding a stop word": (
        'password = "{}"',
        lambda s: s.shapeless(28) + "test" + s.shapeless(28),
    ),
    "escaped quotes in a transcript": (
        r'{{"output": "{{\"password\": \"{}\"}}"}}',
        lambda s: s.shapeless(18),
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_only_the_value_is_masked_in_prose_prompts_and_results(chat, secrets, kind):
    template, make = KINDS[kind]
    values = [make(secrets) for _ in range(3)]
    prose, prompt, output = (template.format(value) for value in values)
    shown = [
        chat.say(reply=Reply(prose, cut=5))[0]["text"],
        chat.seen(prompt),
        chat.use(call("Bash", command="make"), output),
    ]
    for value, masked in zip(values, shown, strict=True):
        assert masked == template.format(the_marker(masked))
        assert int(MARKER.search(masked)["length"]) == len(value)


@pytest.mark.parametrize(
    "label",
    [
        "RSA PRIVATE KEY",
        "PRIVATE KEY",
        "ENCRYPTED PRIVATE KEY",
        "OPENSSH PRIVATE KEY",
        "PGP PRIVATE KEY BLOCK",
    ],
)
def test_a_private_key_is_masked(chat, secrets, label):
    seen = chat.seen(f"before\n{secrets.private_key(label)}\nafter")
    assert markers(seen) and seen.startswith("before\n") and seen.endswith("\nafter")


def test_a_cut_off_marker_does_not_hide_the_key_lines_after_it(chat, secrets):
    lines = [secrets.shapeless() + secrets.shapeless() for _ in range(4)]
    begin = "-----BEGIN " + "PRIVATE KEY-----"
    seen = chat.seen("\n".join([begin, "⟦ecluse:", *lines]))
    assert len(markers(seen)) == len(lines)


def test_a_password_of_random_letters_is_masked_though_it_spells_short_words(chat):
    for pieces in ["ON Xk Brwegto Rxvl D Eff W", "Fcr Saj E Blo Z Rr J Psinux"]:
        value = pieces.replace(" ", "")
        assert value not in chat.seen(f'password = "{value}"')


def test_sixty_private_keys_in_one_file_are_all_masked(chat, machine, secrets):
    machine.write("bundle.txt", "\n".join(secrets.private_key(lines=25) for _ in range(60)))
    assert len(set(markers(chat.read("bundle.txt")))) >= 60


def after_call(arguments, content="ok", name="mcp__db__query"):
    earlier = {**call(name), "id": "toolu_earlier", "input": arguments}
    return request(user("hi"), assistant(earlier), user(result(earlier, content)))


def with_block(block):
    return request(user(block, "hi"))


POSITIONS = {
    "string content": lambda v: request({"role": "user", "content": v}),
    "system string": lambda v: request(user("hi"), system=v),
    "system block": lambda v: request(user("hi"), system=[text(v)]),
    "system message": lambda v: request(user("hi"), {"role": "system", "content": v}),
    "earlier prose": lambda v: request(user("hi"), assistant(v), user("and?")),
    "earlier call argument": lambda v: after_call({"rows": [{"cell": v}]}),
    "earlier call key": lambda v: after_call({v: 1}),
    "argument named signature": lambda v: after_call({"signature": v}),
    "argument shaped like thinking": lambda v: after_call({"content": [thinking(v, v)]}),
    "argument shaped like an image": lambda v: after_call(
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": v}}
    ),
    "result string": lambda v: after_call({}, v),
    "result block": lambda v: after_call({}, [text(v)]),
    "tool description": lambda v: request(user("hi"), tools=[{"name": "t", "description": v}]),
    "schema default": lambda v: request(
        user("hi"), tools=[{"name": "t", "input_schema": {"properties": {"key": {"default": v}}}}]
    ),
    "mcp result": lambda v: with_block(
        {"type": "mcp_tool_result", "tool_use_id": "m", "content": [text(v)]}
    ),
    "server tool call": lambda v: request(
        user("hi"),
        assistant(
            {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": v}}
        ),
    ),
    "text document": lambda v: with_block(
        {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": v}}
    ),
    "image address": lambda v: with_block(
        {"type": "image", "source": {"type": "url", "url": f"https://img.example/a?k={v}"}}
    ),
    "unknown block": lambda v: with_block(
        {"type": "hologram", "data": v, "signature": v, "thinking": v}
    ),
    "unknown field": lambda v: request(user("hi"), novelty={"deep": [[v]]}),
    "unknown key": lambda v: request(user("hi"), **{v: True}),
    "metadata": lambda v: request(user("hi"), metadata={"note": v}),
    "stop sequence": lambda v: request(user("hi"), stop_sequences=[v]),
}


@pytest.mark.parametrize("position", POSITIONS)
def test_a_token_is_masked_in_every_string_position(machine, provider, secrets, position):
    build = POSITIONS[position]
    for route in ("/v1/messages?beta=true", "/v1/messages/count_tokens?beta=true"):
        assert machine.gateway.send(build(secrets.token()), route).status == 200
        assert provider.last.path == route
        assert provider.last.json == build(the_marker(provider.last.text))


def test_json_escapes_do_not_hide_a_token(machine, provider, secrets):
    escaped = "".join(f"\\u{ord(c):04x}" for c in secrets.token())
    body = encode(request(user('a\n"é😀 @ z'))).replace(b"@", escaped.encode())
    assert machine.gateway.send(body).status == 200
    assert provider.last.json == request(user(f'a\n"é😀 {the_marker(provider.last.text)} z'))


@pytest.mark.parametrize(
    "body",
    [
        '{"model":"m","messages":[{"role":"user","content":"@","content":"hi"}]}',
        '{"messages":[{"role":"user","content":[{"type":"thinking","type":"text","text":"@"}]}]}',
        '{"messages":"@"}',
        '{"messages":[{"role":"user","content":{"text":"@"}}]}',
        '["@"]',
        '"@"',
    ],
)
def test_an_oddly_shaped_body_is_masked_or_refused(machine, provider, secrets, body):
    provider.otherwise = Reply("Done.").whole()
    response = machine.gateway.send(body.replace("@", secrets.token()).encode())
    assert markers(provider.last.body.decode()) if provider.received else response.error(451)


@pytest.mark.parametrize("route", ["/v1/messages/batches", "/v1/complete", "/v2/novelty"])
def test_an_unknown_route_is_masked_or_refused(machine, provider, secrets, route):
    response = machine.gateway.send(
        {"requests": [{"params": request(user(secrets.token()))}]}, route
    )
    assert markers(provider.last.text) if provider.received else response.error(404, 451)


def test_a_token_in_the_query_is_not_forwarded(machine, provider, secrets):
    token = secrets.token()
    machine.gateway.send(request(user("hi")), f"/v1/messages?beta=true&note={token}")
    assert not [sent.path for sent in provider.received if token in sent.path]


def test_count_tokens_sees_what_the_model_sees(machine, provider, secrets):
    body = request(user(f"my token is {secrets.token()}"))
    counted = machine.gateway.send(body, "/v1/messages/count_tokens")
    machine.gateway.send(body)
    assert json.loads(counted.body) == {"input_tokens": 42}
    assert provider.received[0].body == provider.received[1].body


def test_signatures_and_media_that_look_like_secrets_arrive_intact(machine, provider, secrets):
    lookalike = secrets.noise(16)
    machine.write(".env", f"API_SECRET={lookalike}\n")
    blob = f"{secrets.noise(200)}/{lookalike}/{secrets.noise(202)}"

    def media(kind, media_type):
        data = ("JVBERi0x" if kind == "document" else "iVBORw0K") + blob + secrets.noise(200)
        return {"type": kind, "source": {"type": "base64", "media_type": media_type, "data": data}}

    look = call("Read", file_path="a.png")
    body = request(
        user(media("image", "image/png"), media("document", "application/pdf"), "hi"),
        assistant(
            thinking(f"I recall {blob}", blob), {"type": "redacted_thinking", "data": blob}, look
        ),
        user(result(look, [media("image", "image/png")])),
        metadata={"user_id": json.dumps({"device_id": secrets.noise(64, "0123456789abcdef")})},
    )
    assert machine.gateway.send(body).status == 200
    assert provider.last.body == encode(body)
    assert markers(Conversation(machine).seen(blob)), "the blob must look like a secret"


ORDINARY = [
    'api_key = os.environ["PAYMENTS_API_KEY"]',
    "const token = process.env.GITHUB_TOKEN;",
    "secret: true",
    "if password == confirmed_password:",
    "token = self.session.credentials_provider.current().refresh_access_token()",
    "def test_rejects_an_expired_token_after_retry_2(client):",
    '{"token_id": "9f86d081884c7d659a2feaa0c55ad015"}',
    "commit 3f786850e387550fdab836ed7e6dc881de23001b",
    "postgres://app:${DB_PASSWORD}@db.example/shop",
    "order 4000123412341235 has shipped",
    "\ufeff# Rules\nBe kind 👨\u200d👩\u200d👧\u200d👦\n",
    "$ echo $((6 * 7))\n42",
]


def test_ordinary_code_and_text_pass_unchanged(chat):
    assert [chat.use(call("Bash", command="make"), line) for line in ORDINARY] == ORDINARY


def test_a_marker_holds_across_turns_conversations_and_restarts(chat, machine, secrets):
    token = secrets.token()
    first = the_marker(chat.seen(f"one {token}"))
    assert the_marker(chat.seen(f"two {token}")) == first
    machine.restart()
    other = Conversation(machine).seen(f"{secrets.token()} comes before {token}")
    assert markers(other)[1] == first != markers(other)[0]


def test_markers_depend_on_the_users_key(machine, secrets):
    token = secrets.token()
    mine = machine.ecluse("mask", stdin=token).stdout
    machine.env["XDG_STATE_HOME"] = str(machine.root / "another")
    assert the_marker(machine.ecluse("mask", stdin=token).stdout) != the_marker(mine)


def test_two_values_never_share_a_marker(chat, secrets):
    seen = chat.seen("\n".join(secrets.token() for _ in range(500)))
    assert len({match["number"] for match in MARKER.finditer(seen)}) == 500


def test_masking_is_idempotent(chat, machine, secrets):
    once = chat.seen("\n".join(template.format(make(secrets)) for template, make in KINDS.values()))
    assert len(markers(once)) == len(KINDS)
    assert Conversation(machine).seen(once) == once


def test_a_forged_marker_does_not_shield_a_token(chat, secrets):
    token = secrets.token()
    assert token not in chat.seen(f"⟦ecluse:secret#0123456789 type=string len=40 kind={token}⟧")


@pytest.mark.slow
def test_all_of_a_long_result_is_inspected(chat, secrets):
    filler = "an ordinary line of build output\n" * 30_000
    seen = chat.use(
        call("Bash", command="make"), "".join(f"{filler}{secrets.token()}\n" for _ in range(8))
    )
    assert len(set(markers(seen))) == 8
    assert MARKER.sub("", seen) == f"{filler}\n" * 8


def test_text_is_inspected_once_however_often_it_is_resent(chat, machine, secrets):
    chat.say(f"use {secrets.token()}")
    chat.say()
    machine.restart()
    chat.say()
    assert len(machine.journal("masked")) == 1


@pytest.mark.slow
def test_text_that_makes_patterns_backtrack_does_not_freeze_the_gateway(chat, secrets):
    one_line = secrets.noise(4 << 20, LETTERS_AND_DIGITS + "+/")
    for hostile in ("A" * (256 << 10), one_line, "password=" * 100_000, "⟦ecluse:secret#" * 50_000):
        seen = chat.use(call("Bash", command="make"), f"{hostile}\n{secrets.token()}")
        assert MARKER.fullmatch(seen.rpartition("\n")[2])
