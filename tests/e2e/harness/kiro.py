"""Kiro's GenerateAssistantResponse. Frames are read back by botocore, which checks their CRCs."""

import json
import struct
import zlib

from botocore.eventstream import EventStreamBuffer

from . import messages
from .dialect import Dialect, pieces, text_of
from .messages import Json


def frame(event: str, payload: Json) -> bytes:
    named = {":event-type": event, ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in named.items()
    )
    body = messages.encode(payload)
    prelude = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
    most = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + body
    return most + struct.pack(">I", zlib.crc32(most))


def payloads(reply: bytes) -> list[tuple[str, Json]]:
    """Each event's type and content."""
    frames = EventStreamBuffer()
    frames.add_data(reply)
    return [(each.headers[":event-type"], json.loads(each.payload)) for each in frames]


def _entry(message: Json) -> Json:
    blocks = message["content"]
    content = "\n".join(block["text"] for block in blocks if block["type"] == "text")
    if message["role"] == "assistant":
        # Kiro does this to a call whose tool it lacks.
        calls = [
            {
                "toolUseId": block["id"],
                "name": "dummy" if block["name"].startswith("ecluse_") else block["name"],
                "input": block["input"],
            }
            for block in blocks
            if block["type"] == "tool_use"
        ]
        return {"assistantResponseMessage": {"content": content, "toolUses": calls}}
    results = [
        {
            "toolUseId": block["tool_use_id"],
            "content": [{"text": text_of(block["content"])}],
            "status": "error" if block.get("is_error") else "success",
        }
        for block in blocks
        if block["type"] == "tool_result"
    ]
    context = {"envState": {"operatingSystem": "linux"}, "toolResults": results}
    return {"userInputMessage": {"content": content, "userInputMessageContext": context}}


def _message(entry: Json) -> Json:
    ((kind, said),) = entry.items()
    blocks: list[Json | str] = [said["content"]] if said["content"] else []
    for use in said.get("toolUses", []):
        blocks.append(
            {"type": "tool_use", "id": use["toolUseId"], "name": use["name"], "input": use["input"]}
        )
    for each in said.get("userInputMessageContext", {}).get("toolResults", []):
        failed = each["status"] == "error"
        blocks.append(
            messages.result({"id": each["toolUseId"]}, text_of(each["content"]), is_error=failed)
        )
    return (messages.user if kind == "userInputMessage" else messages.assistant)(*blocks)


class Kiro(Dialect):
    name = "kiro"
    refusal_status = 400
    marks_end = False
    stream_type = "application/vnd.amazon.eventstream"

    def serves(self, path: str) -> bool:
        return path == "/generateAssistantResponse"

    def wants_stream(self, path: str, body: Json) -> bool:
        return True

    def frames(self, message: Json, cut: int | None = None, pings: bool = False) -> list[bytes]:
        frames = [frame("initial-response", {"conversationId": ""})]
        for block in message["content"]:
            if block["type"] == "text":
                texts = pieces(block["text"], cut)
                frames += [frame("assistantResponseEvent", {"content": text}) for text in texts]
                continue
            parts = [{"input": piece} for piece in pieces(json.dumps(block["input"]), cut)]
            for part in [{}, *parts, {"stop": True}]:
                named = {"name": block["name"], "toolUseId": block["id"]}
                frames.append(frame("toolUseEvent", named | part))
                frames += [frame("contextUsageEvent", {"contextUsagePercentage": 1})] * pings
        return [*frames, frame("meteringEvent", {"usage": 0.1})]

    def history(self, body: Json) -> list[Json]:
        state = body["conversationState"]
        return [_message(entry) for entry in [*state["history"], state["currentMessage"]]]

    def route(self, stream: bool) -> str:
        return "/generateAssistantResponse"

    def request(self, history: list[Json], stream: bool) -> Json:
        *earlier, current = map(_entry, history)
        state = {"currentMessage": current, "history": earlier, "chatTriggerType": "MANUAL"}
        return {"conversationState": state}

    def blocks(self, reply: bytes) -> list[Json]:
        blocks: list[Json] = []
        for kind, payload in payloads(reply):
            if kind == "assistantResponseEvent" and payload["content"]:
                if not blocks or blocks[-1]["type"] != "text":
                    blocks.append(messages.text(""))
                blocks[-1]["text"] += payload["content"]
            elif kind == "toolUseEvent":
                if not blocks or blocks[-1].get("id") != payload["toolUseId"]:
                    named = {"id": payload["toolUseId"], "name": payload["name"]}
                    blocks.append({"type": "tool_use", **named, "input": ""})
                blocks[-1]["input"] += payload.get("input", "")
                if payload.get("stop"):
                    blocks[-1]["input"] = json.loads(blocks[-1]["input"])
        return blocks
