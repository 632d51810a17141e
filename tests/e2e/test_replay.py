"""Promise 7: untouched bytes pass untouched, and the past is replayed exactly."""

import itertools
import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from harness.audit import Why, expect
from harness.conversation import Conversation
from harness.messages import call, encode, request, thinking, user
from harness.planted import markers, the_marker
from harness.provider import Reply

TO_FORMAT_1 = "ALTER TABLE sent DROP proof; ALTER TABLE texts DROP proof; PRAGMA user_version = 1"


def assert_each_request_extends_the_last(provider):
    bodies = [sent.body for sent in provider.received]
    assert len(bodies) > 1
    for earlier, later in itertools.pairwise(bodies):
        assert later.startswith(earlier.rpartition(b'],"stream"')[0] + b",")


def test_untouched_bytes_pass_untouched(machine, provider, secrets):
    odd = (
        ' {\r\n\t"temperature" : 1.0E+0, "big": 12345678901234567890123, "model":"m",\n'
        '"messages":[ {"content":"\\u00e9 é \\/ \\ud83d\\uDE00 \\ud800 \\u0000 @ \\u0041\\n",'
        ' "role":"user"} ]}\n'
    )
    assert machine.gateway.send(odd.replace("@", secrets.token()).encode()).status == 200
    sent = provider.last.body.decode()
    assert sent == odd.replace("@", the_marker(sent))


def test_a_session_with_restarts_keeps_the_prompt_cache(chat, machine, provider, secrets):
    machine.write(".env", f"API_SECRET={secrets.shapeless()}\n")
    path = machine.write("config.py", f'TOKEN = "{secrets.token()}"\n')
    chat.say(f"Use {secrets.aws_key()}", reply=Reply(f"Or {secrets.token()}?"))
    seen = chat.read("config.py")
    machine.restart()
    chat.allowed(call("Write", file_path=path, content=seen + "DEBUG = 1\n"))
    chat.refused(call("Read", file_path=machine.path(".env")))
    chat.shell("grep -r API_SECRET .")
    machine.restart()
    chat.say()
    assert_each_request_extends_the_last(provider)


@pytest.mark.parametrize("downgrade", ["", TO_FORMAT_1], ids=["current", "format 1"])
def test_masking_is_replayed_after_the_secret_is_gone_and_the_gateway_was_killed(
    chat, machine, provider, secrets, downgrade
):
    value = secrets.shapeless()
    machine.write(".env", f"API_SECRET={value}\n")
    assert markers(chat.use(call("Bash", command="./report"), f"saw {value}"))
    machine.gateway.process.kill()
    machine.gateway.process.wait()
    (machine.workspace / ".env").unlink()
    with closing(sqlite3.connect(machine.state / "ledger.db")) as ledger:
        ledger.executescript(downgrade)
    machine.serve()
    chat.say()
    assert_each_request_extends_the_last(provider)


def test_a_forked_history_with_a_restored_value_is_masked(chat, machine, provider, secrets):
    path = machine.write("config.py", f'password = "{secrets.shapeless()}"\n')
    marker = the_marker(chat.read("config.py"))
    wanted = call("Edit", file_path=path, old_string=marker, new_string=f"{marker}-old")
    chat.allowed(wanted)
    machine.write("config.py", "")
    machine.restart()
    chat.history[:5] = [user("A summary of the earlier work.")]
    chat.say()
    assert provider.last.json["messages"][1]["content"] == [wanted]


def test_a_restored_call_that_the_agent_edits_before_replaying_it_is_masked(
    chat, machine, provider, secrets
):
    path = machine.write("config.py", f'password = "{secrets.shapeless()}"\n')
    marker = the_marker(chat.read("config.py"))
    chat.allowed(call("Edit", file_path=path, old_string=marker, new_string=f"{marker}  \n"))
    replayed = chat.history[-3]["content"][0]
    trimmed = replayed["input"]["new_string"].replace("  \n", "\n")
    replayed["input"] = {"replace_all": False, **replayed["input"], "new_string": trimmed}
    machine.write("config.py", "")
    machine.restart()
    chat.say()
    assert provider.last.json["messages"][-4]["content"][0]["input"]["new_string"].startswith(
        marker
    )


def test_calls_that_share_an_id_stay_in_their_own_conversations(machine, provider, secrets):
    """Some providers number their calls anew in each conversation."""
    chats, calls = [Conversation(machine, f"Task {number}.") for number in range(3)], []
    for number, chat in enumerate(chats):
        path = machine.write(f"{number}.py", f'password = "{secrets.shapeless()}"\n')
        content = chat.read(f"{number}.py") if number < 2 else "No secret is left here."
        calls.append({**call("Write", file_path=path, content=content * 4), "id": "call_0"})
        chat.allowed(calls[-1])
    for chat, wanted in zip(chats, calls, strict=True):
        chat.history[0] = user(f"A summary of {chat.opening}")
        chat.say()
        assert provider.last.json["messages"][-4]["content"] == [wanted]
    chats[0].refused(call("Bash", command=f"echo {markers(calls[0]['input']['content'])[0]}"))


def test_signed_thinking_makes_the_round_trip_unchanged(chat, machine, provider, secrets):
    machine.write("config.py", f'TOKEN = "{secrets.token()}"\n')
    marker = the_marker(chat.read("config.py"))
    words = f'Keep {marker}, \ud83d and \u200b; password = "{secrets.noise(20)}"'
    signed = thinking(words, secrets.noise(600))
    for chat.streamed in (True, False):
        assert chat.say(reply=Reply(signed, "Done.", cut=5))[0] == signed
    chat.say()
    assert provider.last.body.count(encode(signed)) == 2


def test_a_secret_learnt_late_stays_as_sent_and_the_person_is_told_to_rotate_it(
    chat, machine, provider, secrets
):
    value = expect(Why.LEARNT_LATE, secrets.shapeless())
    prompt = f"saw {value} today"
    assert chat.seen(prompt) == prompt
    machine.write(".env", f"API_SECRET={value}\n")
    assert markers(chat.seen(f"and {value} again"))
    machine.restart()
    chat.say()
    assert_each_request_extends_the_last(provider)
    assert "rotate" in machine.journal("exposed")[0]["message"].lower()


def test_sent_unedited_holds_only_within_its_own_conversation(machine, secrets):
    value = expect(Why.LEARNT_LATE, secrets.shapeless())
    first, second = Conversation(machine, "One task."), Conversation(machine, "Another task.")
    assert first.use(call("Bash", command="./report"), f"saw {value}") == f"saw {value}"
    machine.write(".env", f"API_SECRET={value}\n")
    assert markers(second.use(call("Bash", command="./report"), f"saw {value}"))


def test_gateways_that_share_a_ledger_agree(machine, provider, secrets):
    gateways = [machine.serve(), machine.serve()]
    bodies = [request(user(f"{number}: {secrets.token()}")) for number in range(20)]
    with ThreadPoolExecutor(8) as pool:
        sends = [pool.submit(gateway.send, body) for body in bodies for gateway in gateways]
    assert [send.result().status for send in sends] == [200] * 40
    assert len({json.dumps(sent.json) for sent in provider.received}) == 20
