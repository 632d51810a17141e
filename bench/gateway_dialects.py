"""One conversation and its streamed replies, in each wire format."""

import json
import re
import struct
import sys
import zlib

from gateway_history import MODEL, Json, encode
from gateway_wire import STREAM_HEAD


def event(kind: str, **fields: object) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (kind.encode(), encode({"type": kind, **fields}))


class Dialect:
    """Anthropic's, in which the conversation is written. The others override it."""

    path = "/v1/messages?beta=true"  # After the first base URL that `serve` prints.
    stream_type = b"text/event-stream"

    def __init__(self, piece_size: int = sys.maxsize) -> None:
        self.piece_size = piece_size

    def pieces_of(self, call: Json) -> list[str]:
        """A call's arguments, as they are streamed."""
        text = arguments_of(call)
        return [text[at : at + self.piece_size] for at in range(0, len(text), self.piece_size)]

    def request(self, body: Json) -> bytes:
        return encode(body)

    def opening(self) -> bytes:
        """A reply's events up to the start of its text."""
        usage = {"input_tokens": 1000, "output_tokens": 1}
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": MODEL}
        return event("message_start", message={**message, "content": [], "usage": usage}) + event(
            "content_block_start", index=0, content_block={"type": "text", "text": ""}
        )

    def delta(self, text: str) -> bytes:
        return event("content_block_delta", index=0, delta={"type": "text_delta", "text": text})

    def closing(self, text: str, call: Json | None) -> bytes:
        """The events after the last delta of `text`."""
        events = event("content_block_stop", index=0)
        if call:
            events += event("content_block_start", index=1, content_block={**call, "input": {}})
            kind = {"type": "input_json_delta"}
            events += b"".join(
                event("content_block_delta", index=1, delta={**kind, "partial_json": piece})
                for piece in self.pieces_of(call)
            )
            events += event("content_block_stop", index=1)
        ending = {"stop_reason": "tool_use" if call else "end_turn"}
        events += event("message_delta", delta=ending, usage={"output_tokens": 50})
        return events + event("message_stop")

    def text_in(self, payload: Json) -> str:
        return str(payload.get("delta", {}).get("text", ""))

    def head(self) -> bytes:
        return STREAM_HEAD.replace(b"text/event-stream", self.stream_type)

    def reply(self, blocks: list[Json]) -> bytes:
        prose, call = blocks
        return self.opening() + self.delta(prose["text"]) + self.closing(prose["text"], call)

    def text(self, events: bytes) -> str:
        payloads = re.findall(rb"^data: ?(\{.*)", events, re.MULTILINE)
        return "".join(self.text_in(json.loads(payload)) for payload in payloads)


def arguments_of(call: Json) -> str:
    return encode(call["input"]).decode()


def url_of(image: Json) -> str:
    return f"data:{image['source']['media_type']};base64,{image['source']['data']}"


def function_of(tool: Json) -> Json:
    schema = tool["input_schema"]
    return {"name": tool["name"], "description": tool["description"], "parameters": schema}


class Chat(Dialect):
    path = "/openai/v1/chat/completions"

    def _call(self, call: Json) -> Json:
        function = {"name": call["name"], "arguments": arguments_of(call)}
        return {"id": call["id"], "type": "function", "function": function}

    def _message(self, role: str, blocks: list[Json]) -> Json:
        first, *calls = blocks
        if first["type"] == "tool_result":
            call_id = first["tool_use_id"]
            return {"role": "tool", "tool_call_id": call_id, "content": first["content"]}
        if first["type"] == "image":
            part = {"type": "image_url", "image_url": {"url": url_of(first)}}
            return {"role": role, "content": [part]}
        message = {"role": role, "content": first["text"]}
        return {**message, "tool_calls": list(map(self._call, calls))} if calls else message

    def request(self, body: Json) -> bytes:
        messages = [self._message(each["role"], each["content"]) for each in body["messages"]]
        messages.insert(0, self._message("system", body["system"]))
        tools = [{"type": "function", "function": function_of(tool)} for tool in body["tools"]]
        return encode({"model": MODEL, "messages": messages, "tools": tools, "stream": True})

    def _chunk(self, delta: Json, reason: str | None = None) -> bytes:
        head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": MODEL}
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": reason}
        return b"data: %s\n\n" % encode({**head, "choices": [choice]})

    def opening(self) -> bytes:
        return self._chunk({"role": "assistant", "content": ""})

    def delta(self, text: str) -> bytes:
        return self._chunk({"content": text})

    def closing(self, text: str, call: Json | None) -> bytes:
        parts: list[Json] = []
        if call:
            parts = [{"function": {"arguments": piece}} for piece in self.pieces_of(call)]
            parts[0] |= {"id": call["id"], "type": "function"}
            parts[0]["function"]["name"] = call["name"]
        events = b"".join(self._chunk({"tool_calls": [{"index": 0, **part}]}) for part in parts)
        return events + self._chunk({}, "tool_calls" if call else "stop") + b"data: [DONE]\n\n"

    def text_in(self, payload: Json) -> str:
        return str(payload["choices"][0]["delta"].get("content", ""))


class Responses(Dialect):
    path = "/openai/v1/responses"

    def _item(self, role: str, block: Json) -> Json:
        if block["type"] == "tool_result":
            call_id = block["tool_use_id"]
            return {"type": "function_call_output", "call_id": call_id, "output": block["content"]}
        if block["type"] == "tool_use":
            named = {"name": block["name"], "arguments": arguments_of(block)}
            return {"type": "function_call", "id": "fc_1", "call_id": block["id"], **named}
        if block["type"] == "image":
            part = {"type": "input_image", "image_url": url_of(block)}
            return {"type": "message", "role": role, "content": [part]}
        kind = "output_text" if role == "assistant" else "input_text"
        content = [{"type": kind, "text": block["text"]}]
        return {"type": "message", "id": "msg_1", "role": role, "content": content}

    def request(self, body: Json) -> bytes:
        messages = [{"role": "developer", "content": body["system"]}, *body["messages"]]
        items = [self._item(each["role"], block) for each in messages for block in each["content"]]
        tools = [{"type": "function", **function_of(tool)} for tool in body["tools"]]
        return encode({"model": MODEL, "input": items, "tools": tools, "stream": True})

    def _event(self, kind: str, index: int, **fields: object) -> bytes:
        return event(f"response.{kind}", sequence_number=1, output_index=index, **fields)

    def opening(self) -> bytes:
        message = {"type": "message", "id": "msg_1", "role": "assistant", "content": []}
        created = event("response.created", response={"id": "resp_1", "output": []})
        return created + self._event("output_item.added", 0, item=message)

    def delta(self, text: str) -> bytes:
        return self._event("output_text.delta", 0, item_id="msg_1", content_index=0, delta=text)

    def closing(self, text: str, call: Json | None) -> bytes:
        output = [self._item("assistant", {"type": "text", "text": text})]
        events = self._event("output_text.done", 0, text=text)
        events += self._event("content_part.done", 0, part=output[0]["content"][0])
        events += self._event("output_item.done", 0, item=output[0])
        if call:
            output.append(self._item("assistant", call))
            events += self._event("output_item.added", 1, item={**output[1], "arguments": ""})
            events += b"".join(
                self._event("function_call_arguments.delta", 1, delta=piece)
                for piece in self.pieces_of(call)
            )
            events += self._event("function_call_arguments.done", 1, arguments=arguments_of(call))
            events += self._event("output_item.done", 1, item=output[1])
        return events + event("response.completed", response={"id": "resp_1", "output": output})

    def text_in(self, payload: Json) -> str:
        return str(payload["delta"]) if payload["type"] == "response.output_text.delta" else ""


class Gemini(Dialect):
    path = f"/gemini/v1beta/models/{MODEL}:streamGenerateContent?alt=sse"

    def _part(self, block: Json, names: dict[str, str]) -> Json:
        if block["type"] == "tool_use":
            names[block["id"]] = block["name"]
            call = {"id": block["id"], "name": block["name"], "args": block["input"]}
            return {"functionCall": call}
        if block["type"] == "tool_result":
            named = {"id": block["tool_use_id"], "name": names[block["tool_use_id"]]}
            return {"functionResponse": {**named, "response": {"output": block["content"]}}}
        if block["type"] == "image":
            source = block["source"]
            return {"inlineData": {"mimeType": source["media_type"], "data": source["data"]}}
        return {"text": block["text"]}

    def request(self, body: Json) -> bytes:
        names: dict[str, str] = {}
        contents = [
            {
                "role": "user" if each["role"] == "user" else "model",
                "parts": [self._part(block, names) for block in each["content"]],
            }
            for each in body["messages"]
        ]
        system = {"parts": [self._part(block, names) for block in body["system"]]}
        tools = [{"functionDeclarations": list(map(function_of, body["tools"]))}]
        return encode({"contents": contents, "systemInstruction": system, "tools": tools})

    def _chunk(self, part: Json, **more: str) -> bytes:
        candidate = {"content": {"role": "model", "parts": [part]}, "index": 0, **more}
        return b"data: %s\r\n\r\n" % encode({"candidates": [candidate], "modelVersion": MODEL})

    def opening(self) -> bytes:
        return self.delta("")

    def delta(self, text: str) -> bytes:
        return self._chunk({"text": text})

    def closing(self, text: str, call: Json | None) -> bytes:
        return self._chunk(self._part(call, {}) if call else {"text": ""}, finishReason="STOP")

    def text_in(self, payload: Json) -> str:
        parts = payload["candidates"][0]["content"]["parts"]
        return "".join(part.get("text", "") for part in parts)


class Kiro(Dialect):
    path = "/generateAssistantResponse"
    stream_type = b"application/vnd.amazon.eventstream"

    def _entry(self, message: Json) -> Json:
        first, *calls = message["content"]
        if first["type"] == "tool_result":
            result = {"toolUseId": first["tool_use_id"], "content": [{"text": first["content"]}]}
            context = {"toolResults": [result]}
            return {"userInputMessage": {"content": "", "userInputMessageContext": context}}
        if first["type"] == "image":
            image = {"format": "png", "source": {"bytes": first["source"]["data"]}}
            return {"userInputMessage": {"content": "", "images": [image]}}
        if message["role"] == "user":
            return {"userInputMessage": {"content": first["text"]}}
        uses = [{"toolUseId": c["id"], "name": c["name"], "input": c["input"]} for c in calls]
        return {"assistantResponseMessage": {"content": first["text"], "toolUses": uses}}

    def request(self, body: Json) -> bytes:
        system = {"role": "user", "content": body["system"]}
        *history, current = map(self._entry, [system, *body["messages"]])
        context = current["userInputMessage"].setdefault("userInputMessageContext", {})
        context["tools"] = [{"toolSpecification": function_of(tool)} for tool in body["tools"]]
        return encode({"conversationState": {"currentMessage": current, "history": history}})

    def _frame(self, kind: bytes, **fields: object) -> bytes:
        headers = b"\x0d:message-type\x07\x00\x05event\x0b:event-type\x07\x00%c%s" % (
            len(kind),
            kind,
        )
        payload = encode(fields)
        prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
        most = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
        return most + struct.pack(">I", zlib.crc32(most))

    def opening(self) -> bytes:
        return self._frame(b"initial-response")

    def delta(self, text: str) -> bytes:
        return self._frame(b"assistantResponseEvent", content=text)

    def closing(self, text: str, call: Json | None) -> bytes:
        usage = self._frame(b"meteringEvent", usage=1)
        if not call:
            return usage
        named = {"toolUseId": call["id"], "name": call["name"]}
        *first, last = self.pieces_of(call)
        events = b"".join(self._frame(b"toolUseEvent", **named, input=piece) for piece in first)
        return events + self._frame(b"toolUseEvent", **named, input=last, stop=True) + usage

    def text(self, events: bytes) -> str:
        text, at = "", 0
        while at < len(events):
            size, headers = struct.unpack_from(">II", events, at)
            text += json.loads(events[at + 12 + headers : at + size - 4]).get("content", "")
            at += size
        return text


ANTHROPIC = Dialect()
DIALECTS = {
    "anthropic": ANTHROPIC,
    "chat": Chat(),
    "responses": Responses(),
    "gemini": Gemini(),
    "kiro": Kiro(),
}
