"""A model hub with its file host, and a classifier whose verdicts a test can foresee."""

import contextlib
import hashlib
import json
import math
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from . import audit, tiny_models

COMMIT = "c0" * 20
WEIGHTS = "model.safetensors"


def jam_detector(inner_size: int = 96, **changes: object) -> dict[str, bytes]:
    """Scores "marmalade" high, "quince" a little, and all else zero. Its layers do nothing."""
    words = {"[UNK]": 0, "[PAD]": 0, "[CLS]": 0, "[SEP]": 0, "quince": 1, "marmalade": 9}
    config = tiny_models.config_of(
        "bert",
        "BertForToken",
        vocab_size=len(words),
        num_hidden_layers=1,
        intermediate_size=inner_size,
        max_position_embeddings=2048,
        id2label={"0": "benign", "1": "injection"},
    )
    width = config["hidden_size"]
    tensors = {}
    for name, shape in tiny_models.shapes_of(config).items():
        values = [float(name.endswith("LayerNorm.weight"))] * math.prod(shape)
        if "word_embeddings" in name:
            for row, weight in enumerate(words.values()):
                values[row * width : row * width + 3] = weight, 4, -4
        if name == "classifier.weight":
            values[width] = 1
        tensors[name] = ("F32", shape, tiny_models.floats("F32", values))
    tokenizer = tiny_models.tokenizer()
    tokenizer["model"]["vocab"] = {word: number for number, word in enumerate(words)}
    return {
        "config.json": json.dumps(config | changes).encode(),
        "tokenizer.json": json.dumps(tokenizer).encode(),
        WEIGHTS: tiny_models.safetensors(tensors),
    }


@dataclass
class Seen:
    host: str  # "hub" or "files".
    method: str
    file: str
    authorization: str | None
    range: str | None


class Hub:
    """Like the real one, it redirects within itself for small files, and elsewhere for weights."""

    def __init__(self) -> None:
        self.models: dict[str, dict[str, bytes]] = {}
        self.seen: list[Seen] = []
        self.token: str | None = None  # If set, all models are gated.
        self.announced_size: int | None = None
        self.served_weights: bytes | None = None  # In the place of the announced ones.
        self.honours_range = True
        self.renamed: dict[str, str] = {}
        # What each host answers first.
        self.refusals: dict[str, list[tuple[int, dict[str, object]]]] = {"hub": [], "files": []}
        self.range_step = 1  # As a cache may, it starts a range at a multiple of this.
        self.breaks = 0  # How many downloads end half-way.
        self.flowing = threading.Event()  # While it is clear, downloads stall half-way.
        self.flowing.set()
        self._servers = [self._start("hub"), self._start("files")]
        self.url, self._files_url = (f"http://127.0.0.1:{s.server_port}" for s in self._servers)

    def _start(self, host: str) -> ThreadingHTTPServer:
        def answer(request: BaseHTTPRequestHandler) -> None:
            audit.received("the hub", request.path, request.headers.items())
            self._answer(host, request)

        methods = {"do_GET": answer, "do_HEAD": answer, "log_message": lambda *_: None}
        handler = type("Handler", (BaseHTTPRequestHandler,), methods)
        server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return server

    def close(self) -> None:
        self.flowing.set()
        for server in self._servers:
            server.shutdown()
            server.server_close()

    def downloads(self) -> list[Seen]:
        return [seen for seen in self.seen if seen.host == "files"]

    def _answer(self, host: str, request: BaseHTTPRequestHandler) -> None:
        def head(status: int, headers: dict[str, object]) -> None:
            request.send_response(status)
            for name, value in ({"Content-Length": 0} | headers).items():
                request.send_header(name, str(value))
            request.end_headers()

        _, owner, name, route, _, file = request.path.split("/")
        authorization, wanted = request.headers["Authorization"], request.headers["Range"]
        self.seen.append(Seen(host, request.command, file, authorization, wanted))
        if self.refusals[host]:
            return head(*self.refusals[host].pop(0))
        if now := self.renamed.get(f"{owner}/{name}"):
            return head(307, {"Location": request.path.replace(f"{owner}/{name}", now)})
        content = self.models.get(f"{owner}/{name}", {}).get(file)
        if f"{owner}/{name}" not in self.models:
            return head(401, {"X-Error-Code": "RepoNotFound"})
        if host == "hub" and self.token and authorization != f"Bearer {self.token}":
            return head(403 if authorization else 401, {"X-Error-Code": "GatedRepo"})
        if content is None:
            return head(404, {"X-Error-Code": "EntryNotFound"})
        if route == "resolve":
            where = f"/{owner}/{name}/stored/{COMMIT}/{file}"
            blob = hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
            small = {"Location": where, "X-Linked-ETag": f'"{blob}"'}
            large = {
                "Location": self._files_url + where,
                "X-Linked-ETag": f'"{hashlib.sha256(content).hexdigest()}"',
                "X-Linked-Size": self.announced_size or len(content),
            }
            return head(302, {"X-Repo-Commit": COMMIT, **(large if file == WEIGHTS else small)})

        content = self.served_weights if file == WEIGHTS and self.served_weights else content
        start = int(wanted[len("bytes=") : -1]) if wanted and self.honours_range else 0
        start -= start % self.range_step
        part = (
            {"Content-Range": f"bytes {start}-{len(content) - 1}/{len(content)}"} if start else {}
        )
        head(206 if start else 200, {"Content-Length": len(content) - start, **part})
        if request.command == "HEAD":
            return None
        middle = (start + len(content)) // 2
        request.wfile.write(content[start:middle])
        if file == WEIGHTS and self.breaks:
            self.breaks -= 1
            return None
        if file == WEIGHTS:
            self.flowing.wait()
        with contextlib.suppress(ConnectionError):
            request.wfile.write(content[middle:])
        return None
