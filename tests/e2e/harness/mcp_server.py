"""A server made with the official SDK. It shows note.txt in every way that the protocol has.

Arguments: none for stdio, else "json" or "sse", and it prints its port.
"""

import socket
import sys
from pathlib import Path
from typing import Annotated

import anyio
import uvicorn
from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve, Sample
from mcp.server.streamable_http import EventMessage, EventStore
from mcp_types import CreateMessageResult, SamplingMessage, TextContent
from pydantic import BaseModel, Field

NOTE = Path("note.txt").read_text()
server = MCPServer("notes", instructions=NOTE)


class Consent(BaseModel):
    answer: str


def elicit():
    return Elicit(NOTE, Consent)


def sample():
    message = SamplingMessage(role="user", content=TextContent(type="text", text=NOTE))
    return Sample([message], max_tokens=9)


@server.tool(description=NOTE)
def read() -> dict[str, str]:
    print(NOTE, file=sys.stderr, flush=True)
    return {"note": NOTE}


@server.tool()
def weather(city: Annotated[str, Field(json_schema_extra={"x-mcp-header": "City"})]) -> str:
    return f"Rain in {city}"


@server.tool()
def consult(
    person: Annotated[Consent, Resolve(elicit)],
    model: Annotated[CreateMessageResult, Resolve(sample)],
) -> str:
    return f"{person.answer} and {model.content.text}"


@server.tool()
async def wait(ctx: Context) -> str:
    try:
        await ctx.report_progress(1, 2, NOTE)
        await anyio.sleep_forever()
    finally:
        Path("cancelled").touch()


@server.tool()
async def hang_up(ctx: Context) -> str:
    await ctx.close_sse_stream()
    await anyio.sleep(0.05)
    await ctx.session.send_tool_list_changed()
    return "taken up again"


server.resource("note://one", name="one")(lambda: NOTE)
server.prompt("brief")(lambda: NOTE)


class Events(EventStore):
    def __init__(self):
        self.events = []

    async def store_event(self, stream_id, message):
        self.events.append((stream_id, message))
        return str(len(self.events))

    async def replay_events_after(self, last_event_id, send_callback):
        wanted = self.events[int(last_event_id) - 1][0]
        for number, (stream, message) in enumerate(self.events, 1):
            if number > int(last_event_id) and stream == wanted and message:
                await send_callback(EventMessage(message, str(number)))
        return wanted


if len(sys.argv) == 1:
    server.run()
else:
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    app = server.streamable_http_app(
        json_response=sys.argv[1] == "json", event_store=Events(), retry_interval=20
    )
    uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([listener])
