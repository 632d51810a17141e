"""A running `ecluse serve`, and an HTTP client for it."""

import http.client
import json
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from email.message import Message
from urllib.parse import urlsplit

from . import audit, messages
from .dialect import Dialect
from .messages import Json

TIMEOUT = 60
HEADERS = {
    "content-type": "application/json",
    "anthropic-version": "2023-06-01",
    "x-api-key": "made-up",
}


@dataclass
class Response:
    status: int
    headers: Message
    body: bytes

    @property
    def message(self) -> Json:
        """The model's reply, whether it came streamed or whole."""
        assert self.status == 200, self.body
        if self.body.startswith(b"{"):
            whole: Json = json.loads(self.body)
            return whole
        return messages.assemble(messages.parse_events(self.body))

    def error(self, *statuses: int) -> str:
        """The message of an error in Anthropic's form."""
        assert self.status in statuses, (self.status, self.body[:500])
        parsed = json.loads(self.body)
        assert parsed["type"] == "error" and parsed["error"]["type"], parsed
        return str(parsed["error"]["message"])


class Gateway:
    def __init__(
        self,
        process: subprocess.Popen[bytes],
        announced: dict[str, str],
        before_stop: Callable[[], None],
    ) -> None:
        self._before_stop = before_stop
        self.process = process
        self.announced = announced
        self.url = announced["ANTHROPIC_BASE_URL"]
        self.address = urlsplit(self.url)
        self.responses: list[Response] = []

    def open(
        self,
        body: Json | bytes | None,
        route: str = "/v1/messages",
        *,
        method: str = "POST",
        headers: dict[str, str] | None = None,
        prefix: str | None = None,
    ) -> http.client.HTTPConnection:
        """Sends a request, and leaves the reply unread."""
        connection = http.client.HTTPConnection(self.address.netloc, timeout=TIMEOUT)
        path = (self.address.path if prefix is None else prefix) + route
        encoded = messages.encode(body) if isinstance(body, dict) else body
        connection.request(method, path, encoded, HEADERS | (headers or {}))
        return connection

    def send(
        self,
        body: Json | bytes | None,
        route: str = "/v1/messages",
        *,
        method: str = "POST",
        headers: dict[str, str] | None = None,
        prefix: str | None = None,
    ) -> Response:
        connection = self.open(body, route, method=method, headers=headers, prefix=prefix)
        try:
            reply = connection.getresponse()
            response = Response(reply.status, reply.headers, reply.read())
        finally:
            connection.close()
        if response.status != 200:
            audit.current.add(audit.Place("an error reply", response.body, is_file=True))
        self.responses.append(response)
        return response

    def prefix(self, dialect: Dialect) -> str:
        return urlsplit(self.announced[dialect.variable]).path

    def call(self, dialect: Dialect, history: list[Json], stream: bool = True) -> Response:
        body = dialect.request(history, stream)
        return self.send(body, dialect.route(stream), prefix=self.prefix(dialect))

    def assert_serving(self) -> None:
        assert self.send(messages.request(messages.user("Are you still there?"))).message["content"]

    def stop(self) -> None:
        self._before_stop()
        self.process.terminate()
        self.process.wait(TIMEOUT)
