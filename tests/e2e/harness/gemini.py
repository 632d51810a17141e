"""Gemini's generateContent: as events, as a JSON array, and in Code Assist's envelope."""

import base64
import json

from . import messages
from .dialect import Dialect, pieces, text_of
from .messages import Json

MODEL = "gemini-3.1-pro-preview"
SIGNATURE = base64.b64encode(bytes(range(90))).decode()


def _part(block: Json) -> Json:
    if block["type"] == "tool_use":
        wanted = {"id": block["id"], "name": block["name"], "args": block["input"]}
        return {"functionCall": wanted, "thoughtSignature": SIGNATURE}
    if block["type"] == "thinking":
        return {"text": block["thinking"], "thought": True}
    return {"text": block["text"]}


def _block(part: Json) -> Json:
    if wanted := part.get("functionCall"):
        return {
            "type": "tool_use",
            "id": wanted.get("id"),
            "name": wanted["name"],
            "input": wanted.get("args", {}),
        }
    if answer := part.get("functionResponse"):
        response = answer["response"]
        content = "".join(str(response.get(key, "")) for key in ("output", "content", "error"))
        return messages.result({"id": answer.get("id")}, content, is_error="error" in response)
    return messages.text(part["text"]) if "text" in part else {"type": "other", **part}


def chunk(*parts: Json, finished: bool = False) -> Json:
    candidate: Json = {"content": {"role": "model", "parts": list(parts)}, "index": 0}
    if not finished:
        return {"candidates": [candidate], "modelVersion": MODEL}
    usage = {"promptTokenCount": 10, "candidatesTokenCount": 5, "totalTokenCount": 15}
    return {"candidates": [candidate | {"finishReason": "STOP"}], "usageMetadata": usage}


class Gemini(Dialect):
    name = "gemini"
    variable = "GOOGLE_GEMINI_BASE_URL"
    refusal_status = 400
    resource = f"/v1beta/models/{MODEL}"

    def serves(self, path: str) -> bool:
        return path.lower().endswith("generatecontent") and path.split("/")[2:3] == ["models"]

    def wants_stream(self, path: str, body: Json) -> bool:
        return ":stream" in path

    def wrap(self, reply: Json) -> Json:
        return reply

    def whole(self, message: Json) -> Json:
        return self.wrap(chunk(*map(_part, message["content"]), finished=True))

    def chunks(self, message: Json, cut: int | None) -> list[Json]:
        parts: list[Json] = []
        for part in map(_part, message["content"]):
            cuts = [{"text": piece} for piece in pieces(part.get("text", ""), cut)]
            parts += [part | each for each in cuts] or [part]
        return [*map(chunk, parts), chunk({"text": ""}, finished=True)]

    def frames(self, message: Json, cut: int | None = None, pings: bool = False) -> list[bytes]:
        chunks = self.chunks(message, cut)
        return [b"data: %s\r\n\r\n" % messages.encode(self.wrap(each)) for each in chunks]

    def history(self, body: Json) -> list[Json]:
        return [
            (messages.assistant if content.get("role") == "model" else messages.user)(
                *map(_block, content["parts"])
            )
            for content in body.get("request", body)["contents"]
        ]

    def route(self, stream: bool) -> str:
        return self.resource + (":streamGenerateContent?alt=sse" if stream else ":generateContent")

    def request(self, history: list[Json], stream: bool) -> Json:
        names: dict[str, str] = {}

        def part(block: Json) -> Json:
            if block["type"] == "tool_use":
                names[block["id"]] = block["name"]
            if block["type"] != "tool_result":
                return _part(block)
            key, call_id = "error" if block.get("is_error") else "output", block["tool_use_id"]
            response = {key: text_of(block["content"])}
            return {
                "functionResponse": {"id": call_id, "name": names[call_id], "response": response}
            }

        roles = {"user": "user", "assistant": "model"}
        return {
            "contents": [
                {"role": roles[each["role"]], "parts": [part(block) for block in each["content"]]}
                for each in history
            ]
        }

    def blocks(self, reply: bytes) -> list[Json]:
        if reply.lstrip().startswith(b"data:"):
            chunks = [json.loads(line[5:]) for line in reply.splitlines() if line]
        else:
            chunks = json.loads(reply if reply.startswith(b"[") else b"[%s]" % reply)
        blocks: list[Json] = []
        for each in chunks:
            for part in each.get("response", each)["candidates"][0]["content"]["parts"]:
                if "text" in part and blocks and blocks[-1]["type"] == "text":
                    blocks[-1]["text"] += part["text"]
                elif part.get("text") != "":
                    blocks.append(_block(part))
        return blocks


class VertexArray(Gemini):
    """Without alt=sse, a stream is one JSON array."""

    name = "gemini-array"
    stream_type = "application/json"
    resource = f"/v1/projects/shop/locations/global/publishers/google/models/{MODEL}"

    def serves(self, path: str) -> bool:
        return path.lower().endswith("generatecontent") and "/v1/projects/" in path

    def frames(self, message: Json, cut: int | None = None, pings: bool = False) -> list[bytes]:
        texts = [json.dumps(each, indent=2).encode() for each in self.chunks(message, cut)]
        return [b"[" + texts[0], *(b",\r\n" + text for text in texts[1:]), b"]"]

    def route(self, stream: bool) -> str:
        return super().route(stream).removesuffix("?alt=sse")


class CodeAssist(Gemini):
    name = "code-assist"
    resource = "/v1internal"

    def serves(self, path: str) -> bool:
        return path.lower().endswith("generatecontent") and "/v1internal:" in path

    def wrap(self, reply: Json) -> Json:
        return {"response": reply, "traceId": "1"}

    def request(self, history: list[Json], stream: bool) -> Json:
        return {"model": MODEL, "project": "shop", "request": super().request(history, stream)}
