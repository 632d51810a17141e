"""OpenAI's Chat Completions and Responses formats, streamed as the real APIs stream them."""

import json
from collections.abc import Iterator

from . import messages
from .dialect import Dialect, pieces, text_of
from .messages import Json

MODEL = "gpt-5.5"


def free_text_call(name: str, text: str) -> Json:
    """A call of a custom tool, such as Codex's `apply_patch` and `exec`."""
    return {**messages.call(name, input=text), "free_text": True}


def in_namespace(namespace: str, call: Json) -> Json:
    return {**call, "namespace": namespace}


def _written(call: Json) -> str:
    """A string as `input` stands for arguments that are not valid JSON."""
    arguments = call["input"]
    if call.get("free_text"):
        return str(arguments["input"])
    return arguments if isinstance(arguments, str) else messages.encode(arguments).decode()


def _call(call_id: str, tool: Json) -> Json:
    block = {"type": "tool_use", "id": call_id, "name": tool["name"]}
    if tool.get("namespace"):
        block["namespace"] = tool["namespace"]
    if "arguments" in tool:
        return {**block, "input": json.loads(tool["arguments"])}
    return {**block, "input": {"input": tool["input"]}, "free_text": True}


def _result(call_id: str, content: str | list[Json]) -> Json:
    return messages.user(messages.result({"id": call_id}, text_of(content)))


def _of_type(kind: str, blocks: list[Json]) -> list[Json]:
    return [block for block in blocks if block["type"] == kind]


class Chat(Dialect):
    name = "chat"
    variable = "OPENAI_BASE_URL"
    refusal_status = 400
    marks_errors = False

    def serves(self, path: str) -> bool:
        return path.endswith("/chat/completions")

    def route(self, stream: bool) -> str:
        return "/chat/completions"

    def _tool_call(self, call: Json) -> Json:
        kind, field = ("custom", "input") if call.get("free_text") else ("function", "arguments")
        return {"id": call["id"], "type": kind, kind: {"name": call["name"], field: _written(call)}}

    def _message(self, blocks: list[Json]) -> Json:
        message = {"role": "assistant", "content": text_of(_of_type("text", blocks)) or None}
        if thoughts := _of_type("thinking", blocks):
            message["reasoning_content"] = "".join(block["thinking"] for block in thoughts)
        if calls := _of_type("tool_use", blocks):
            message["tool_calls"] = [self._tool_call(call) for call in calls]
        return message

    def _envelope(self, message: Json, kind: str, choices: list[Json]) -> Json:
        head = {"id": f"chatcmpl-{message['id']}", "object": kind, "created": 1, "model": MODEL}
        return {**head, "choices": [{"index": 0, "logprobs": None, **each} for each in choices]}

    def whole(self, message: Json) -> Json:
        written = self._message(message["content"])
        reason = "tool_calls" if "tool_calls" in written else "stop"
        choice = {"message": written, "finish_reason": reason}
        usage = {"prompt_tokens": 10, "completion_tokens": 10, "total_tokens": 20}
        return {**self._envelope(message, "chat.completion", [choice]), "usage": usage}

    def _deltas(self, written: Json, cut: int | None) -> Iterator[Json]:
        yield {"role": "assistant", "content": "" if written["content"] else None, "refusal": None}
        for field in ("reasoning_content", "content"):
            yield from ({field: piece} for piece in pieces(written.get(field) or "", cut))
        for index, call in enumerate(written.get("tool_calls", [])):
            kind = call["type"]
            field = "input" if kind == "custom" else "arguments"
            yield {"tool_calls": [{"index": index, **call, kind: {**call[kind], field: ""}}]}
            for piece in pieces(call[kind][field], cut):
                yield {"tool_calls": [{"index": index, kind: {field: piece}}]}

    def frames(self, message: Json, cut: int | None = None, pings: bool = False) -> list[bytes]:
        whole = self.whole(message)
        (choice,) = whole["choices"]
        steps = [{"delta": d, "finish_reason": None} for d in self._deltas(choice["message"], cut)]
        steps.append({"delta": {}, "finish_reason": choice["finish_reason"]})
        kind = "chat.completion.chunk"
        chunks = [self._envelope(message, kind, [step]) for step in steps]
        chunks.append({**self._envelope(message, kind, []), "usage": whole["usage"]})
        ping = b": ping\n\n" if pings else b""
        frames = [b"data: " + messages.encode(chunk) + b"\n\n" + ping for chunk in chunks]
        return [*frames, b"data: [DONE]\n\n"]

    def _blocks(self, message: Json) -> list[Json]:
        text = text_of(message.get("content"))
        calls = [_call(each["id"], each[each["type"]]) for each in message.get("tool_calls") or []]
        return [messages.text(text), *calls] if text else calls

    def history(self, body: Json) -> list[Json]:
        return [
            _result(message["tool_call_id"], message["content"])
            if message["role"] == "tool"
            else {"role": message["role"], "content": self._blocks(message)}
            for message in body["messages"]
        ]

    def request(self, history: list[Json], stream: bool) -> Json:
        written: list[Json] = []
        for message in history:
            blocks = message["content"]
            if message["role"] == "assistant":
                written.append(self._message(blocks))
                continue
            written += [
                {"role": "tool", "tool_call_id": each["tool_use_id"], "content": each["content"]}
                for each in _of_type("tool_result", blocks)
            ]
            if texts := _of_type("text", blocks):
                written.append({"role": message["role"], "content": texts})
        return {"model": MODEL, "messages": written, "stream": stream}

    def blocks(self, reply: bytes) -> list[Json]:
        if reply.startswith(b"{"):
            return self._blocks(json.loads(reply)["choices"][0]["message"])
        assert reply.endswith(b"data: [DONE]\n\n"), reply[-500:]
        message: Json = {"content": "", "tool_calls": []}
        for chunk in messages.parse_events(reply.removesuffix(b"data: [DONE]\n\n")):
            for delta in (choice["delta"] for choice in chunk["choices"]):
                message["content"] += delta.get("content") or ""
                for part in delta.get("tool_calls") or []:
                    if part["index"] == len(message["tool_calls"]):
                        message["tool_calls"].append(part)
                        continue
                    call = message["tool_calls"][part["index"]]
                    for field, piece in part[call["type"]].items():
                        call[call["type"]][field] += piece
        return self._blocks(message)


class Responses(Chat):
    name = "responses"

    def serves(self, path: str) -> bool:
        return path.endswith("/responses")

    def route(self, stream: bool) -> str:
        return "/responses"

    def _item(self, block: Json, role: str = "assistant") -> Json:
        match block["type"]:
            case "text":
                kind = "output_text" if role == "assistant" else "input_text"
                part = {"type": kind, "text": block["text"]}
                return {"type": "message", "role": role, "content": [part]}
            case "thinking":
                summary = [{"type": "summary_text", "text": block["thinking"]}]
                sealed = block["signature"]
                return {"type": "reasoning", "summary": summary, "encrypted_content": sealed}
            case "tool_result":
                output = {"call_id": block["tool_use_id"], "output": block["content"]}
                return {"type": "function_call_output", **output}
            case "tool_use":
                item = {"call_id": block["id"], "name": block["name"]}
                if "namespace" in block:
                    item["namespace"] = block["namespace"]
                if block.get("free_text"):
                    return {"type": "custom_tool_call", **item, "input": _written(block)}
                return {"type": "function_call", **item, "arguments": _written(block)}
        return block

    def whole(self, message: Json) -> Json:
        output = [
            {"id": f"item_{message['id']}_{index}", "status": "completed", **self._item(block)}
            for index, block in enumerate(message["content"])
        ]
        for item in _of_type("message", output):
            item["content"][0] |= {"annotations": [], "logprobs": []}
        usage = {"input_tokens": 10, "output_tokens": 10, "total_tokens": 20}
        usage |= {
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        }
        head = {"id": f"resp_{message['id']}", "object": "response", "created_at": 1}
        settings = {"model": MODEL, "parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
        return {**head, **settings, "status": "completed", "output": output, "usage": usage}

    def _item_events(self, item: Json, cut: int | None) -> Iterator[tuple[str, Json]]:
        at = {"item_id": item["id"]}
        if item["type"] in ("message", "reasoning"):
            listed, index, part_event, text_event = {
                "message": ("content", "content_index", "content_part", "output_text"),
                "reasoning": (
                    *("summary", "summary_index"),
                    *("reasoning_summary_part", "reasoning_summary_text"),
                ),
            }[item["type"]]
            (part,) = item[listed]
            at |= {index: 0}
            scores = {"logprobs": []} if item["type"] == "message" else {}
            yield "output_item.added", {"item": {**item, "status": "in_progress", listed: []}}
            yield f"{part_event}.added", {**at, "part": {**part, "text": ""}}
            for piece in pieces(part["text"], cut):
                yield f"{text_event}.delta", {**at, "delta": piece, **scores}
            yield f"{text_event}.done", {**at, "text": part["text"], **scores}
            yield f"{part_event}.done", {**at, "part": part}
        elif item["type"] in ("function_call", "custom_tool_call"):
            field = "arguments" if "arguments" in item else "input"
            yield "output_item.added", {"item": {**item, "status": "in_progress", field: ""}}
            for piece in pieces(item[field], cut):
                yield f"{item['type']}_{field}.delta", {**at, "delta": piece}
            yield f"{item['type']}_{field}.done", {**at, "name": item["name"], field: item[field]}
        else:
            yield "output_item.added", {"item": item}
        yield "output_item.done", {"item": item}

    def frames(self, message: Json, cut: int | None = None, pings: bool = False) -> list[bytes]:
        whole = self.whole(message)
        opening = {"response": {**whole, "status": "in_progress", "output": [], "usage": None}}
        events = [("created", opening), ("in_progress", opening)]
        for index, item in enumerate(whole["output"]):
            events += [(k, {"output_index": index, **e}) for k, e in self._item_events(item, cut)]
        events.append(("completed", {"response": whole}))
        return [
            messages.frame({"type": f"response.{kind}", "sequence_number": number, **event})
            + (b": ping\n\n" if pings else b"")
            for number, (kind, event) in enumerate(events)
        ]

    def _neutral(self, item: Json) -> Json:
        kind = item.get("type", "message")
        if kind == "message":
            return {"role": item["role"], "content": [messages.text(text_of(item["content"]))]}
        if kind in ("function_call", "custom_tool_call"):
            return messages.assistant(_call(item["call_id"], item))
        if kind in ("function_call_output", "custom_tool_call_output"):
            return _result(item["call_id"], item["output"])
        if kind == "reasoning":
            sealed = item.get("encrypted_content", "")
            return messages.assistant(messages.thinking(text_of(item["summary"]), sealed))
        return messages.assistant(item)

    def history(self, body: Json) -> list[Json]:
        if isinstance(body["input"], str):
            return [messages.user(body["input"])]
        return [self._neutral(item) for item in body["input"]]

    def request(self, history: list[Json], stream: bool) -> Json:
        items = [self._item(b, message["role"]) for message in history for b in message["content"]]
        custom = {item["call_id"] for item in _of_type("custom_tool_call", items)}
        for item in _of_type("function_call_output", items):
            if item["call_id"] in custom:
                item["type"] = "custom_tool_call_output"
        return {"model": MODEL, "input": items, "store": False, "stream": stream}

    def blocks(self, reply: bytes) -> list[Json]:
        """Insists that every copy of a text or a call says the same."""
        events = [] if reply.startswith(b"{") else messages.parse_events(reply)
        assert not events or events[-1]["type"] == "response.completed", events[-1]
        output = (events[-1]["response"] if events else json.loads(reply))["output"]
        for index, item in enumerate(output if events else []):
            added, *middle, done = (e for e in events if e.get("output_index") == index)
            assert done["item"] == item and added["item"].get("name") == item.get("name")
            whole = item.get("arguments", item.get("input"))
            whole = text_of(item.get("content", item.get("summary"))) if whole is None else whole
            assert "".join(event.get("delta", "") for event in middle) == whole
            for event in (e for e in middle if e["type"].endswith(".done")):
                copy = event.get("part", event)
                assert copy.get("text", copy.get("arguments", copy.get("input"))) == whole
                assert event.get("name") in (None, item.get("name"))
        return [self._neutral(item)["content"][0] for item in output]
