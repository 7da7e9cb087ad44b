"""The work of the nodes `small` and `rows` as plain functions, with no validation."""

from typing import Any


def small(name: str = "reader", count: int = 1) -> dict[str, Any]:
    return {"greeting": f"Hello, {name}", "n": 2 * count}


def rows(count: int = 100) -> dict[str, Any]:
    items = [
        {"name": f"item{n}", "status": "down" if n % 2 else "up", "metrics": {"count": 3 * n}}
        for n in range(1, count + 1)
    ]
    return {"items": items}


def envelope(slug: str, params: dict[str, Any]) -> dict[str, Any]:
    work = small if slug == "small" else rows
    return {
        "data": work(**params),
        "metadata": {"type": "graphnode", "slug": slug, "path": "fetch", "target_fence": "python"},
    }
