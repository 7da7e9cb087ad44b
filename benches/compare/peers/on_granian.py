"""The functions behind Granian, with nothing between but ASGI and orjson."""

from collections.abc import Awaitable, Callable
from typing import Any

import orjson  # type: ignore[import-not-found]
from functions import envelope

Event = dict[str, Any]
HEAD = {
    "type": "http.response.start",
    "status": 200,
    "headers": [(b"content-type", b"application/json")],
}


async def app(
    scope: Event, receive: Callable[[], Awaitable[Event]], send: Callable[[Event], Awaitable[None]]
) -> None:
    events = [await receive()]
    while events[-1].get("more_body"):
        events.append(await receive())
    params = orjson.loads(b"".join([event["body"] for event in events]))
    reply = envelope(scope["path"].removeprefix("/api/call/"), params)
    await send(HEAD)
    await send({"type": "http.response.body", "body": orjson.dumps(reply)})
