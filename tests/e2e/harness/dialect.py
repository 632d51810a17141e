"""What a test needs to know of a wire format.

Scripts and histories are written once, as the blocks and messages of `messages`. A dialect
translates them both ways, for the provider's side and for the agent's.
"""

import json
from collections.abc import Iterator
from typing import Any

from . import messages
from .messages import Json


class Dialect:
    """Anthropic's, which needs no translation. The others override it."""

    name = "anthropic"
    variable = "ANTHROPIC_BASE_URL"  # As `serve` prints it.
    refusal_status = 451
    marks_errors = True  # Whether a tool result can say that it is an error.
    marks_end = True  # Whether a stream says that it is complete.
    stream_type = "text/event-stream"

    # The provider's side.

    def serves(self, path: str) -> bool:
        """Whether this path, which has no query, is one of its model calls."""
        return path.endswith("/v1/messages")

    def wants_stream(self, path: str, body: Json) -> bool:
        return bool(body.get("stream"))

    def whole(self, message: Json) -> Json:
        return message

    def frames(self, message: Json, cut: int | None = None, pings: bool = False) -> list[bytes]:
        """The stream for a message, with `cut` characters in each delta."""
        return [messages.frame(event) for event in messages.events(message, cut, pings)]

    def history(self, body: Json) -> list[Json]:
        """A request's messages."""
        return list(body["messages"])

    # The agent's side.

    def route(self, stream: bool) -> str:
        return "/v1/messages"

    def request(self, history: list[Json], stream: bool) -> Json:
        return messages.request(*history, stream=stream)

    def blocks(self, reply: bytes) -> list[Json]:
        """A reply's content, whether it came streamed or whole."""
        whole = reply.startswith(b"{")
        message = json.loads(reply) if whole else messages.assemble(messages.parse_events(reply))
        return list(message["content"])


def pieces(whole: str, cut: int | None) -> Iterator[str]:
    step = cut or len(whole) or 1
    return (whole[at : at + step] for at in range(0, len(whole), step))


def text_of(content: Any) -> str:
    """The text of a string, or of a list of parts."""
    if isinstance(content, str):
        return content
    return "".join(part.get("text", "") for part in content or [])
