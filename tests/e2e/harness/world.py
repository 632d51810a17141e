"""Hosts beyond the sandbox: the test's listeners, on addresses that its namespace keeps local."""

import contextlib
import itertools
import os
import socket
import socketserver
import ssl
import subprocess
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler
from typing import Any

import pytest

from . import audit, network
from .machine import Machine

# The first lies just past the shared address space, so it counts as public.
NETWORKS = {"public": "100.128", "private": "10.77", "link-local": "169.254", "loopback": "127.77"}
WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) + 1
_numbers = itertools.count()


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 256

    def handle_error(self, *_: Any) -> None:
        """Refused connections end abruptly."""


class Site:
    """Serves `files`, answers any other path with the path itself, and keeps what it received."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}
        self.received: list[tuple[str, dict[str, str], bytes]] = []
        self.address = "127.0.0.1"
        self.port = 0

    @property
    def lines(self) -> list[str]:
        return [line for line, _, _ in self.received]

    def __call__(self, connection: socket.socket) -> None:
        site = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_GET(self) -> None:
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                audit.received("a site", self.path, self.headers.items(), body)
                site.received.append((f"{self.command} {self.path}", dict(self.headers), body))
                reply = site.files.get(self.path, self.path.encode())
                self.send_response(200)
                self.send_header("Content-Length", str(len(reply)))
                self.send_header("Content-Type", "text/html")
                self.end_headers()
                self.wfile.write(reply)

            do_POST = do_GET

            def log_message(self, *_: Any) -> None:
                pass

        Handler(connection, ("", 0), None)


class World:
    def __init__(self, machine: Machine) -> None:
        if not network.is_isolated():
            pytest.skip("this system allows no network namespace")
        self.machine = machine
        self._closing = contextlib.ExitStack()
        self._hosts = machine.root / "hosts"
        self._hosts.write_text("127.0.0.1 localhost\n")
        name_server = self.address("loopback")
        self._queries = self._closing.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        self._queries.bind((name_server, 53))
        self._queries.settimeout(0.05)
        self.looked_up: list[bytes] = []
        self._open = True
        self._naming = threading.Thread(target=self._deny_every_name)
        self._naming.start()
        resolver = machine.write(machine.root / "resolv.conf", f"nameserver {name_server}\n")
        binds = f"mount --bind {self._hosts} /etc/hosts; mount --bind {resolver} /etc/resolv.conf"
        self.under = ["unshare", "--mount", "sh", "-ec", f'{binds}; exec "$@"', "sh"]

    def _deny_every_name(self) -> None:
        while self._open:
            with contextlib.suppress(TimeoutError):
                query, sender = self._queries.recvfrom(512)
                audit.received("the name server", query)
                self.looked_up.append(query)
                self._queries.sendto(query[:2] + b"\x81\x83" + query[4:], sender)

    def address(self, zone: str = "public", *names: str) -> str:
        address = f"{NETWORKS[zone]}.{WORKER}.{next(_numbers) % 250 + 1}"
        if subprocess.call(["ip", "route", "replace", "local", address, "dev", "lo"]) != 0:
            pytest.skip("routing needs root, or root in a user namespace")
        with self._hosts.open("a") as hosts:
            hosts.writelines(f"{address} {name}\n" for name in names)
        return address

    def listen(self, address: str, port: int, serve: Callable[[socket.socket], Any]) -> int:
        server = _Server((address, port), lambda connection, *_: serve(connection))
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        self._closing.callback(server.server_close)
        self._closing.callback(server.shutdown)
        return server.server_address[1]

    def site(self, *names: str, zone: str = "public", port: int = 80) -> Site:
        """With no name, it is on 127.0.0.1."""
        site = Site()
        if names:
            site.address = self.address(zone, *names)
        site.port = self.listen(site.address, port if names else 0, site)
        return site

    def provide_at(self, *names: str) -> None:
        """Gives the scripted provider these names, under a certificate that the person trusts."""
        key, certificate = self.machine.root / "provider.key", self.machine.root / "provider.crt"
        self.machine.execute(
            *("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=provider"),
            *("-addext", "subjectAltName=" + ",".join(f"DNS:{name}" for name in names)),
            *("-keyout", str(key), "-out", str(certificate)),
        )
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        self.machine.env["NODE_EXTRA_CA_CERTS"] = str(certificate)

        def serve(connection: socket.socket) -> None:
            with context.wrap_socket(connection, server_side=True) as secured:
                self.machine.provider.serve(secured)

        self.listen(self.address("public", *names), 443, serve)

    def allow(self, *arguments: str) -> None:
        done = self.machine.ecluse("allow", *arguments)
        assert done.returncode == 0, done.stderr

    def start(self, script: str, *options: str) -> subprocess.Popen[bytes]:
        """Runs a shell script in the sandbox, with a pipe as its input."""
        command = ["run", *options, "--", "sh", "-c", script]
        return self.machine.start(*command, under=self.under, stdin=subprocess.PIPE)

    def run(self, script: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
        return self.machine.ecluse("run", "--", "sh", "-c", script, under=self.under, stdin=stdin)

    def python(self, program: str) -> list[str]:
        """Runs it in the sandbox, and gives the lines that it printed."""
        done = self.run("python3 -", stdin=CLIENT + program)
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    def close(self) -> None:
        self._open = False
        self._naming.join()
        self._closing.close()


CLIENT = r"""
import os, socket

def proxy():
    return socket.create_connection(("127.0.0.1", int(os.environ["http_proxy"].split(":")[2])))

def head(connection):
    text = b""
    while not text.endswith(b"\r\n\r\n") and (byte := connection.recv(1)):
        text += byte
    return text.decode()

def ask(connection, request):
    '''The status line and the body.'''
    connection.sendall(request.encode() if isinstance(request, str) else request)
    lines = head(connection).split("\r\n")
    sizes = [int(line.split()[1]) for line in lines if line.startswith("Content-Length")]
    return lines[0], connection.recv(sizes[0], socket.MSG_WAITALL).decode() if sizes else ""

def tunnel(destination):
    connection = proxy()
    status, _ = ask(connection, f"CONNECT {destination} HTTP/1.1\r\n\r\n")
    assert " 200 " in status, status
    return connection
"""
