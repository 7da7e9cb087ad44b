"""The functions behind FastAPI."""

import json

from fastapi import FastAPI, Request, Response  # type: ignore[import-not-found]
from functions import envelope

app = FastAPI()


async def call(slug: str, request: Request) -> Response:
    reply = envelope(slug, await request.json())
    return Response(json.dumps(reply), media_type="application/json")


app.add_api_route("/api/call/{slug}", call, methods=["POST"])
