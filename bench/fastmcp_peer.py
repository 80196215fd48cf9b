"""Serves an OpenAPI document's operations with FastMCP: fastmcp_peer.py DOCUMENT UPSTREAM PORT."""

import json
import sys

import httpx2
from fastmcp import FastMCP

document, upstream, port = sys.argv[1:]
with open(document) as file:
    server = FastMCP.from_openapi(json.load(file), client=httpx2.AsyncClient(base_url=upstream, trust_env=False))
server.run(
    transport="http",
    port=int(port),
    stateless_http=True,
    json_response=True,
    show_banner=False,
    log_level="error",
    uvicorn_config={"access_log": False},
)
