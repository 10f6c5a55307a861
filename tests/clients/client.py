"""Lists and calls tools with the official Python client, and prints what it saw as JSON.

usage: TOOLGATE_TOKEN=… python client.py URL auto|legacy CALLS, where CALLS is JSON: [{name, arguments}, …]
"""

import asyncio
import json
import os
import sys

import httpx2
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client


def as_on_the_wire(model):
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


async def answer(client, call):
    try:
        return as_on_the_wire(await client.call_tool(call["name"], call["arguments"]))
    except MCPError as error:
        return {"code": error.code, "message": error.message}


async def main(url, mode, calls):
    headers = {"authorization": f"Bearer {os.environ['TOOLGATE_TOKEN']}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        tools = [as_on_the_wire(tool) for tool in (await client.list_tools()).tools]
        answers = [await answer(client, call) for call in json.loads(calls)]
        print(json.dumps({"version": client.protocol_version, "tools": tools, "answers": answers}))


asyncio.run(main(*sys.argv[1:]))
