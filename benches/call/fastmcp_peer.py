"""FastMCP in front of the benchmark's app, doing the least it can: no session, stream, authentication or log."""

import sys
from typing import Any

import httpx2
from fastmcp import FastMCP

# The answer has no schema, so FastMCP does not validate it. Nor does toolgate.
OPENAPI: dict[str, Any] = {
    "openapi": "3.1.0",
    "info": {"title": "Pages", "version": "1"},
    "paths": {
        "/pages/{id}": {
            "get": {
                "operationId": "get_page",
                "summary": "Read a page.",
                "parameters": [{"name": "id", "in": "path", "required": True, "schema": {"type": "integer"}}],
                "responses": {"200": {"description": "The page."}},
            }
        }
    },
}


def serve(port: str, upstream: str, credential: str) -> None:
    client = httpx2.AsyncClient(
        base_url=f"http://{upstream}",
        headers={"Authorization": f"Bearer {credential}"},
        # By default it keeps 20 open, fewer than the load has.
        limits=httpx2.Limits(max_connections=100, max_keepalive_connections=100),
        trust_env=False,
    )
    FastMCP.from_openapi(OPENAPI, client=client, forward_client_headers=False).run(
        transport="http",
        host="127.0.0.1",
        port=int(port),
        stateless_http=True,
        json_response=True,
        show_banner=False,
        log_level="warning",
        uvicorn_config={"access_log": False},
    )


if __name__ == "__main__":
    serve(*sys.argv[1:])
