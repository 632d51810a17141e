"""A scripted model provider that records what it receives."""

import contextlib
import json
import select
import socket
import ssl
import struct
import threading
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from . import audit, messages
from .dialect import Dialect
from .dialects import ANTHROPIC, DIALECTS
from .messages import Json


@dataclass
class Received:
    method: str
    path: str
    headers: Message
    body: bytes

    @property
    def json(self) -> Json:
        parsed: Json = json.loads(self.body)
        return parsed

    @property
    def text(self) -> str:
        return "\n".join(messages.strings(self.json))

    @property
    def dialect(self) -> Dialect | None:
        """None if it is no model call."""
        return next((d for d in DIALECTS if d.serves(self.path.partition("?")[0])), None)

    @property
    def history(self) -> list[Json]:
        """Its messages, in the one form that scripts are written in."""
        return (self.dialect or ANTHROPIC).history(self.json)

    def result_of(self, call: Json) -> Json:
        (found,) = (
            b
            for b in messages.blocks_of({"messages": self.history}, "tool_result")
            if b["tool_use_id"] == call["id"]
        )
        return found

    def output_of(self, call: Json) -> str:
        content = self.result_of(call)["content"]
        return content if isinstance(content, str) else "".join(block["text"] for block in content)


@dataclass
class Raw:
    """An HTTP reply. A number among the chunks is a pause in seconds, which a hang-up ends."""

    chunks: Iterable[bytes | float]
    status: int = 200
    headers: dict[str, str] = field(default_factory=lambda: {"content-type": "application/json"})
    wait: float = 0  # Before the status line.
    broken: bool = False  # Closes the connection without ending the body.
    reset: bool = False  # Resets it instead, and with a status of 0 before the status line.


def stream(chunks: Iterable[bytes | float], **options: Any) -> Raw:
    return Raw(chunks, headers={"content-type": "text/event-stream"}, **options)


class Reply:
    """A model's reply, in the request's dialect, and streamed if the request asks for that."""

    def __init__(
        self, *blocks: Json | str, cut: int | None = None, pings: bool = False, pause: float = 0
    ) -> None:
        self.message = messages.message(messages.assistant(*blocks)["content"])
        self.cut, self.pings, self.pause = cut, pings, pause

    def frames(self, dialect: Dialect = ANTHROPIC) -> list[bytes]:
        return dialect.frames(self.message, self.cut, self.pings)

    def _paced(self, dialect: Dialect) -> Iterator[bytes | float]:
        for frame in self.frames(dialect):
            yield frame
            yield self.pause

    def whole(self, dialect: Dialect = ANTHROPIC) -> Raw:
        return Raw([messages.encode(dialect.whole(self.message))])

    def answer(self, received: Received) -> Raw:
        dialect = received.dialect or ANTHROPIC
        if not dialect.wants_stream(received.path, received.json):
            return self.whole(dialect)
        return Raw(self._paced(dialect), headers={"content-type": dialect.stream_type})


Step = Raw | Reply | Callable[[Received], Raw | Reply]


class Provider:
    """Answers each model call with the next step of its script, then with `otherwise`."""

    def __init__(self, tls: ssl.SSLContext | None = None, port: int = 0) -> None:
        self.received: list[Received] = []
        self.connections = 0
        self.hung_up = threading.Event()
        self.otherwise: Step = lambda _: Reply("Done.")
        self.on_request: Callable[[], None] = lambda: None
        self._steps: deque[Step] = deque()
        self._server = _Server(self, port)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def script(self, *steps: Step) -> None:
        self._steps.extend(steps)

    def forget_script(self) -> None:
        self._steps.clear()

    @property
    def last(self) -> Received:
        return self.received[-1]

    def serve(self, connection: socket.socket) -> None:
        """Answers on a connection that another listener has accepted."""
        self._server.finish_request(connection, ("", 0))

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def answer(self, received: Received) -> Raw:
        self.received.append(received)
        route = received.path.partition("?")[0]
        if route.endswith(":countTokens"):
            return Raw([b'{"totalTokens":42}'])
        if route.endswith("/count_tokens"):
            return Raw([b'{"input_tokens":42}'])
        if received.headers.get("upgrade"):
            return Raw([b"{}"], status=426)
        if received.dialect is None:
            return Raw(
                [messages.encode(messages.error("not_found_error", "no such route"))], status=404
            )
        step = self._steps.popleft() if self._steps else self.otherwise
        try:
            reply = step(received) if callable(step) else step
        except Exception:
            # With a status that an agent shows at once, instead of retrying for minutes.
            failure = messages.error("api_error", traceback.format_exc())
            return Raw([messages.encode(failure)], status=received.dialect.refusal_status)
        return reply.answer(received) if isinstance(reply, Reply) else reply


class _Server(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, provider: Provider, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.provider = provider


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        self.server.provider.connections += 1
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, *_: Any) -> None:
        pass

    def respond(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        audit.received("the provider", self.path, self.headers.items(), body)
        self.server.provider.on_request()
        reply = self.server.provider.answer(Received(self.command, self.path, self.headers, body))
        try:
            self._send(reply)
        except ConnectionError:
            self.server.provider.hung_up.set()
            raise

    do_GET = do_HEAD = do_POST = do_PUT = do_CONNECT = respond

    def _pause(self, seconds: float) -> None:
        readable = seconds and select.select([self.connection], [], [], seconds)[0]
        if readable and not self.connection.recv(1, socket.MSG_PEEK):
            raise ConnectionResetError

    def _reset(self) -> None:
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.rfile.close()
        self.connection.close()
        raise ConnectionResetError

    def _send(self, reply: Raw) -> None:
        self._pause(reply.wait)
        if reply.status == 0:
            self._reset()
        self.send_response(reply.status)
        for name, value in {**reply.headers, "transfer-encoding": "chunked"}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "HEAD":
            return
        for chunk in reply.chunks:
            if isinstance(chunk, bytes):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
            else:
                self._pause(chunk)
        if reply.reset:
            self._reset()
        if reply.broken:
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")
