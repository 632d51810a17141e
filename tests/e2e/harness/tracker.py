"""A tracker made with the official SDK. It prints its port, then each result that it is given."""

import json
import socket
import sys
from pathlib import Path
from typing import Any

import uvicorn
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from starlette.responses import Response

TOKEN = Path(sys.argv[1]).read_text()
server = MCPServer("tracker")


@server.tool()
def get_report(report_id: str) -> dict[str, Any]:
    if report_id != "R-7":
        raise ToolError(f"{TOKEN} may not read {report_id}")
    return {
        "title": "Notes outside the folder can be read",
        "description": "read_note joins the name to the folder unchecked.",
        "steps": "python3 notes.py ../private.txt",
        "attachments": [{"name": "log.txt", "content": "It printed the private file."}],
        "weakness": "CWE-22",
    }


@server.tool()
def submit_triage(report_id: str, triage: dict[str, Any]) -> str:
    print(json.dumps({report_id: triage}), flush=True)
    return "Thank you."


@server.tool()
def plain_report(id: int) -> str:
    return f"# Report {id}\n\nread_note leaves its folder."


@server.tool()
def flat_triage(id: int, reproduced: bool | None, reasoning: str) -> str:
    print(json.dumps({"id": id, "reproduced": reproduced, "reasoning": reasoning}), flush=True)
    raise ToolError("the report is closed")


@server.tool()
def signed_triage(report_id: str, reasoning: str, signature: str) -> str:
    return "Thank you."


tools = server.streamable_http_app()


async def app(scope, receive, send):
    allowed = (b"authorization", f"Bearer {TOKEN}".encode()) in scope.get("headers", [])
    handler = tools if allowed or scope["type"] != "http" else Response(status_code=401)

    async def record():
        message = await receive()
        with Path(sys.argv[1]).with_name("tracker-received").open("ab") as log:  # For the audit.
            log.write(scope.get("query_string", b"") + message.get("body", b""))
        return message

    await handler(scope, record, send)


listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([listener])
