"""A FastMCP server in which each user has notes of their own.

usage: python notes_server.py PORT DESCRIPTION, where DESCRIPTION is that of the tool `add_note`
"""

import sys
from collections import defaultdict

from fastmcp import FastMCP
from fastmcp.exceptions import ToolError
from fastmcp.server.auth import StaticTokenVerifier
from fastmcp.server.dependencies import get_access_token

port, description = sys.argv[1:]
tokens = {f"the-key-of-{name}": {"client_id": name, "scopes": []} for name in ["editor", "writer"]}
server = FastMCP("Notes", auth=StaticTokenVerifier(tokens))
notes = defaultdict(list)


@server.tool(annotations={"readOnlyHint": True})
def list_notes() -> dict:
    """Lists the user's notes."""
    user = get_access_token().client_id
    return {"user": user, "notes": notes[user]}


@server.tool(description=description)
def add_note(text: str) -> str:
    if not text:
        raise ToolError("A note needs words.")
    notes[get_access_token().client_id].append(text)
    return "Added."


server.run(transport="http", host="127.0.0.1", port=int(port), show_banner=False, log_level="warning")
