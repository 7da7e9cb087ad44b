"""The requests that are timed. A peer gets the same bytes as moonfence."""

import hmac
import json
from typing import Any

from servers import Request, Server

DEPOTS = ["Aberdeen", "Bristol", "Cardiff", "Derby", "Exeter", "Falkirk", "Grimsby"]
STREETS = ["Mill Lane", "Harbour Road", "Station Approach"]
SIGNING_KEY = b"for-benchmarks-only"

GREETING = {"name": "edge", "count": 7}
SCANS = {
    "scans": [
        {
            "depot": DEPOTS[n % len(DEPOTS)],
            "grams": 120 + n * 37 % 900,
            "at": f"2026-03-02T{6 + n // 60:02}:{n % 60:02}:30Z",
            "intact": n % 13 != 0,
        }
        for n in range(100)
    ]
}
JOURNAL = "".join(
    f"2026-03-02 {8 + n // 12:02}:{n % 12 * 5:02} van=k{n % 2} "
    f"{'delivered' if n % 7 else 'refused'} at <{n + 1} {STREETS[n % 3]}> in {2 + n % 9} min\n"
    for n in range(100)
)


def call(slug: str, params: dict[str, Any]) -> Request:
    return Request(f"/api/call/{slug}", params)


def markdown(slug: str, params: dict[str, Any]) -> Request:
    return call(f"{slug}?_format=markdown", params)


SMALL = call("small", GREETING)
ROWS = call("rows", {"count": 100})
MODULE = call("module", {"grams": 1800, "zone": "europe"})


def mix(carrier: Server) -> dict[str, Request]:
    signature = hmac.digest(SIGNING_KEY, json.dumps(SCANS).encode(), "sha1").hex()
    return {
        "small": SMALL,
        "rows": ROWS,
        "ingest": call("ingest", SCANS),
        "hook": Request("/hook/hook", SCANS, {"X-Carrier-Signature": signature}),
        "module": MODULE,
        "text": call("text", {"journal": JOURNAL}),
        "proxy": call("proxy", {"carrier": f"http://127.0.0.1:{carrier.port}/tracking"}),
        "chain": call("chain", {"name": "edge"}),
        "page": markdown("page", {"count": 100}),
        "peek": Request("/api/peek/small?path=config.count"),
    }
