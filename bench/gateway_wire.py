"""Both ends of the wire, on bare sockets so that they add as little time as they can."""

import queue
import socket
import threading
from urllib.parse import urlsplit

API_KEY = "sk-benchmark-only"
STREAM_HEAD = (
    b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
)
LAST_CHUNK = b"0\r\n\r\n"
PATIENCE_SECONDS = 120


def chunk(data: bytes) -> bytes:
    return b"%x\r\n%s\r\n" % (len(data), data)


def without_delay(connection: socket.socket) -> socket.socket:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


class Provider:
    """Answers each request with `reply`. If there is none, the connection goes to `unanswered`."""

    def __init__(self, largest_request: int) -> None:
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.reply: bytes | None = None
        self.unanswered: queue.Queue[socket.socket] = queue.Queue()
        self._space = memoryview(bytearray(largest_request))
        self._received = 0
        threading.Thread(target=self._accept, daemon=True).start()

    def take_request(self) -> bytes:
        body = bytes(self._space[: self._received])
        self._received = 0
        return body

    def _accept(self) -> None:
        while True:
            connection = without_delay(self.listener.accept()[0])
            threading.Thread(target=self._serve, args=(connection,), daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        with connection, connection.makefile("rb") as reader:
            while reader.readline():
                length = 0
                while line := reader.readline().strip().lower():
                    if line.startswith(b"content-length:"):
                        length = int(line.partition(b":")[2])
                self._received = reader.readinto(self._space[:length])
                if self.reply is None:
                    self.unanswered.put(connection)
                else:
                    connection.sendall(self.reply)


class Agent:
    """One kept-alive connection to a base URL."""

    def __init__(self, base_url: str) -> None:
        self.url = urlsplit(base_url)
        address = (self.url.hostname, self.url.port)
        self.connection = without_delay(socket.create_connection(address, PATIENCE_SECONDS))
        self.response = bytearray()

    def send(self, path: str, body: bytes) -> None:
        self.response.clear()
        self.connection.sendall(
            f"POST {self.url.path}{path} HTTP/1.1\r\nHost: {self.url.netloc}\r\n"
            f"x-api-key: {API_KEY}\r\nanthropic-version: 2023-06-01\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n".encode(),
            socket.MSG_MORE,
        )
        self.connection.sendall(body)

    def receive(self) -> None:
        more = self.connection.recv(65536)
        self.response += more
        if not more or not self.response.startswith(b"HTTP/1.1 200"):
            raise RuntimeError(
                f"no streamed reply: {self.response[:1000].decode(errors='replace')}"
            )

    def receive_to_end(self) -> None:
        while not self.response.endswith(b"\r\n" + LAST_CHUNK):
            self.receive()

    def events(self) -> bytes:
        chunks, at = [], self.response.index(b"\r\n\r\n") + 4
        while at < len(self.response):
            start = self.response.index(b"\r\n", at) + 2
            end = start + int(self.response[at:start], 16)
            chunks.append(self.response[start:end])
            at = end + 2
        return b"".join(chunks)
