"""A running `ecluse console`, and a client for its API."""

import http.client
import json
from typing import Any
from urllib.parse import urlencode, urlsplit

from .gateway import TIMEOUT, Response
from .machine import Machine, eventually


class Console:
    def __init__(self, machine: Machine, *options: str) -> None:
        self.machine = machine
        self.process = machine.start("console", *options)
        eventually(lambda: "\n" in machine.printed(self.process, "err"), "the console")
        assert self.process.poll() is None, machine.printed(self.process, "err")
        self.link = machine.printed(self.process).splitlines()[0]
        self.address = urlsplit(self.link)
        self.token = self.address.fragment.removeprefix("token=")

    def send(self, path: str, body: Any = None, **headers: str) -> Response:
        """With a body, it is a POST. No reply may hold a secret."""
        connection = http.client.HTTPConnection(self.address.netloc, timeout=TIMEOUT)
        encoded = body if body is None or isinstance(body, bytes) else json.dumps(body)
        headers = {"Authorization": f"Bearer {self.token}"} | headers
        try:
            connection.request("GET" if body is None else "POST", path, encoded, headers)
            reply = connection.getresponse()
            response = Response(reply.status, reply.headers, reply.read())
        finally:
            connection.close()
        assert not self.machine.secrets.found_in(response.body)
        return response

    def call(self, route: str, body: Any = None, **query: object) -> Any:
        response = self.send(f"/api/{route}?{urlencode(query)}", body)
        assert response.status == 200, response.body
        return json.loads(response.body)

    def refusal(self, route: str, body: Any = None, **query: object) -> str:
        response = self.send(f"/api/{route}?{urlencode(query)}", body)
        assert response.status == 400, response.body
        return str(json.loads(response.body)["error"])
