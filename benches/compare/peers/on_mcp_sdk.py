"""The functions as tools of the official MCP SDK: over HTTP if given a port, else over stdio."""

import sys

import functions
from mcp.server import MCPServer  # type: ignore[import-not-found]

server = MCPServer("peer", log_level="ERROR")
server.add_tool(functions.small)
server.add_tool(functions.rows)

if len(sys.argv) > 1:
    server.run("streamable-http", port=int(sys.argv[1]), json_response=True, stateless_http=True)
else:
    server.run("stdio")
