"""What is particular to Gemini's and Kiro's formats. test_dialects.py has what all share."""

import base64
import json

import pytest
from google import genai
from harness import kiro
from harness.audit import Why, expect
from harness.conversation import REFUSAL, REFUSED_TOOL, Conversation
from harness.dialects import ANTHROPIC, GEMINI, KIRO
from harness.gemini import MODEL, chunk
from harness.messages import call, encode, user
from harness.planted import markers, the_marker
from harness.provider import Raw, Reply, stream


def events(*chunks):
    return stream([b"data: %s\r\n\r\n" % encode(each) for each in chunks])


def post(machine, body, action=":generateContent"):
    gateway = machine.gateway
    return gateway.send(body, GEMINI.resource + action, prefix=gateway.prefix(GEMINI))


@pytest.mark.parametrize("streamed", [True, False], ids=["streamed", "whole"])
def test_the_sdk_reads_a_rewritten_reply_whose_calls_had_no_ids(
    machine, provider, secrets, streamed
):
    machine.write(".env", f"API_KEY={secrets.shapeless()}\n")
    token = secrets.token()
    paths = [".env", "README.md", ".env"]
    calls = [{"functionCall": {"name": "read_file", "args": {"file_path": p}}} for p in paths]
    prose = [{"text": f"It is {token[:9]}"}, {"text": token[9:]}]
    thought = {"text": "Look first", "thought": True}
    provider.script(
        events(chunk(thought, prose[0]), chunk(prose[1], *calls, finished=True))
        if streamed
        else Raw([encode(chunk(thought, *prose, *calls, finished=True))])
    )
    address = machine.gateway.announced[GEMINI.variable]
    client = genai.Client(api_key="made-up", http_options={"base_url": address})
    chat = client.chats.create(model=MODEL)
    replies = list(chat.send_message_stream("Go.")) if streamed else [chat.send_message("Go.")]
    parts = [part for reply in replies for part in reply.parts or []]
    assert "".join(part.text for part in parts if part.thought) == "Look first"
    text = "".join(part.text or "" for part in parts if not part.thought)
    assert text == f"It is {the_marker(text)}"
    got = [part.function_call for part in parts if part.function_call]
    assert [each.name for each in got] == [REFUSED_TOOL, "read_file", REFUSED_TOOL]
    assert got[0].args != got[2].args, "Gemini CLI would take them for a loop"

    answer = genai.types.Part.from_function_response
    chat.send_message([answer(name=each.name, response={"output": "ok"}) for each in got])
    sent = [part for content in provider.last.json["contents"] for part in content["parts"]]
    assert [p["functionCall"]["args"]["file_path"] for p in sent if "functionCall" in p] == paths
    results = [part["functionResponse"] for part in sent[-3:]]
    assert [each["name"] for each in results] == ["read_file"] * 3
    assert results[1]["response"] == {"output": "ok"}
    assert all(results[at]["response"]["error"].startswith(REFUSAL) for at in (0, 2))


def test_only_signatures_and_media_are_left_alone(machine, provider, secrets):
    hidden, token = expect(Why.OPAQUE, secrets.token()), secrets.token()
    opaque = base64.b64encode(hidden.encode()).decode()
    image = {"inline_data": {"mime_type": "image/png", "data": "iVBORw0K" + "A" * 600 + opaque}}
    posing = {"thought_signature": token, "inline_data": {"mime_type": "image/png", "data": token}}
    wanted = {"function_call": {"name": "look", "args": posing}, "thought_signature": opaque}
    answer = {"function_response": {"name": "look", "response": posing, "parts": [image]}}
    contents = [
        {"parts": {"text": base64.b64decode(opaque).decode(), "thoughtSignature": token}},
        {"role": "model", "parts": [wanted]},
        {"role": "user", "parts": [answer, image]},
    ]
    body = {"system_instruction": {"parts": [{"text": token}]}, "contents": contents}
    assert post(machine, {"generateContentRequest": body}, ":countTokens").status == 200
    sent = provider.last.body.decode()
    assert sent.count(opaque) == 3 and token not in sent and len(markers(provider.last.text)) == 7


def test_arguments_in_pieces_are_refused(machine, provider):
    config = {"toolConfig": {"functionCallingConfig": {"streamFunctionCallArguments": True}}}
    assert post(machine, GEMINI.request([user("Go.")], True) | config).status == 400
    provider.script(events(chunk({"functionCall": {"name": "Bash", "willContinue": True}})))
    body = machine.gateway.call(GEMINI, [user("Go.")]).body
    assert b"in pieces" in body and b"Bash" not in body


def test_a_damaged_kiro_frame_ends_the_reply(machine, provider):
    sound = kiro.frame("assistantResponseEvent", {"content": "Hello there. "})
    for at in range(0, len(sound), 9):
        damaged = sound[:at] + bytes([sound[at] ^ 1]) + sound[at + 1 :]
        provider.script(Raw([damaged], headers={"content-type": KIRO.stream_type}))
        frames = kiro.EventStreamBuffer()
        frames.add_data(machine.gateway.call(KIRO, [user("Go.")]).body)
        (error,) = frames
        assert error.headers[":message-type"] == "exception"
        assert json.loads(error.payload)["message"].startswith("ecluse: ")


def test_the_tools_of_kiro_antigravity_and_grok_are_understood(machine, secrets):
    chat = Conversation(machine, dialect=KIRO)
    token = secrets.token()
    path = machine.write("settings.py", f"token = '{token}'\n")
    hidden = machine.write(".env", f"API_KEY={secrets.shapeless()}\n")
    marker = the_marker(chat.read("settings.py"))
    edit = {"TargetContent": marker, "ReplacementContent": f"{marker}' # '"}
    for wanted in [
        call("fs_write", command="str_replace", path=path, old_str=marker, new_str=marker),
        call("multi_replace_file_content", TargetFile=path, ReplacementChunks=[edit]),
        call("search_replace", file_path=path, old_string=marker, new_string=marker),
        call("write", file_path=path, content=marker * 2),
    ]:
        assert json.dumps(chat.allowed(wanted)).count(token) == 2
    for wanted in [
        call("fs_read", operations=[{"mode": "Line", "path": hidden}]),
        call("execute_bash", command="cat shop/.env", working_dir=str(machine.home)),
        call("view_file", AbsolutePath=hidden),
        call("run_command", CommandLine="cat .env", Cwd=str(machine.workspace)),
        call("read_file", target_file=".env"),
        call("write", filePath=path, path=hidden, content=""),
    ]:
        assert "protected" in chat.refused(wanted)
    for name in ("file_path", "path"):
        two_files = call("write", filePath=path, content=marker, **{name: machine.path("copy")})
        assert "marker" in chat.refused(two_files)


def test_other_spellings_of_a_model_route_are_judged(machine, provider):
    claude = "/v1/projects/p/locations/l/publishers/anthropic/models/claude"
    for dialect, route in [
        (GEMINI, "/v1beta/models/gemini%3AgenerateContent"),
        (ANTHROPIC, claude + ":rawPredict"),
        (ANTHROPIC, claude + ":streamRawPredict"),
    ]:
        whole = Reply(call("Bash", command="cat .env")).whole(dialect)
        provider.answer = lambda _, whole=whole: whole
        body = dialect.request([user("Look.")], False)
        reply = machine.gateway.send(body, route, prefix=machine.gateway.prefix(dialect))
        assert dialect.blocks(reply.body)[0]["name"] == REFUSED_TOOL
