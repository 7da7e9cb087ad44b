"""Drives /mcp with the official client: mcp_http_client.py URL MODE TOKEN CALLS."""

import asyncio
import json
import sys

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPError


async def main(url, mode, token, calls):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        tools = [tool.name for tool in (await client.list_tools()).tools]
        results = []
        for name, arguments in json.loads(calls):
            try:
                result = await client.call_tool(name, arguments)
                results.append(json.loads(result.content[0].text))
            except MCPError as refusal:
                results.append(refusal.error.message)
        report = {"revision": client.protocol_version, "tools": tools, "results": results}
    print(json.dumps(report))


asyncio.run(main(*sys.argv[1:]))
