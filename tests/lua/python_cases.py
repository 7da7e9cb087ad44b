"""Prints random calls of the Lua library as JSON, each with the result that Python gives."""

import json
import random
import re
import statistics
from collections.abc import Callable, Iterator
from typing import Any

Case = tuple[str, list[Any], Any]

chance = random.Random(1)
PIECES = ["a", "b", "ab", "É", "ß", "語", "😀", "7", ",", " ", "\u00a0", "\u3000", "\n", "\r", "\0"]
PATTERNS = [
    r"\w+",
    r"(a)(b)?",
    r"(?P<first>\S)\s(?P<second>a)?",
    r"[,7]",
    r"(?i)(é|b)+",
    r"ab(\w) (\S+)",
    r",(\w*),|(7)",
    r"^(\w+)",
    r"(?m)^(a)",
    r"\b\w+\b",
    r"\b(a|ab)\b",
    r"a\B(\w)",
    r"(\w)\b.",
    "(.)" * 40,
]


def some(make: Callable[[], Any], most: int) -> list[Any]:
    return [make() for _ in range(chance.randint(0, most))]


def text(most: int = 8) -> str:
    return "".join(some(lambda: chance.choice(PIECES), most))


def number() -> float:
    whole = chance.randint(-9, 9)
    return chance.choice([whole, whole / 4, whole / 10, 2**53 + whole, float(2**60), 2**60 + whole])


def part_of(items: Any, first: int, last: int) -> Any:
    """Counts as `string.sub` does."""
    start = first if first >= 0 else len(items) + first + 1
    stop = last if last >= 0 else len(items) + last + 1
    return items[max(start - 1, 0) : max(stop, 0)]


def of_fields() -> Iterator[Case]:
    """Parts are found eight bytes at a time, and made 32 at a time."""
    count = chance.choice([1, 31, 32, 33, 64, 65, 129])
    fields = ["x" * chance.randint(0, 45) + text(1) for _ in range(count)]
    yield "str.split", [",".join(fields), ","], ",".join(fields).split(",")
    yield "str.split", [" ".join(fields)], " ".join(fields).split()
    yield "str.splitlines", ["\n".join(fields)], "\n".join(fields).splitlines()


def of_str() -> Iterator[Case]:
    whole, part, other = text(chance.choice([8, 8, 200])), text(2), text(2)
    most, first, last = chance.randint(-1, 3), chance.randint(-9, 9), chance.randint(-9, 9)
    for name in ("split", "splitlines", "strip", "lstrip", "rstrip", "upper", "lower"):
        yield f"str.{name}", [whole], getattr(whole, name)()
    for name in ("strip", "lstrip", "rstrip", "startswith", "endswith", "count"):
        yield f"str.{name}", [whole, part], getattr(whole, name)(part)
    yield "str.removeprefix", [whole, part], whole.removeprefix(part)
    yield "str.removesuffix", [whole, part], whole.removesuffix(part)
    yield "str.endswith", [whole, [part, other]], whole.endswith((part, other))
    yield "str.split", [whole, None, most], whole.split(None, most)
    yield "str.contains", [whole, part], part in whole
    yield "str.len", [whole], len(whole)
    yield "str.isdigit", [part], part.isdigit()
    yield "str.ljust", [whole, last, "·"], whole.ljust(last, "·")
    yield "str.rjust", [whole, last], whole.rjust(last)
    yield "str.slice", [whole, first, last], part_of(whole, first, last)
    yield "str.join", [[whole, most, 0.5, other], part], part.join([whole, str(most), "0.5", other])
    if part:
        yield "str.split", [whole, part, most], whole.split(part, most)
        yield "str.replace", [whole, part, other, most], whole.replace(part, other, most)


def of_regex() -> Iterator[Case]:
    for pattern in chance.sample(PATTERNS, 3):
        yield from of_pattern(text(chance.choice([8, 8, 200])), pattern)


def of_pattern(whole: str, pattern: str) -> Iterator[Case]:
    matches = [
        {"text": found[0], "groups": list(found.groups()), "named": found.groupdict()}
        for found in re.finditer(pattern, whole)
    ]
    yield "regex.find_all", [whole, pattern], matches
    yield "regex.match", [whole, pattern], matches[0] if matches else None
    yield "regex.replace", [whole, pattern, "-"], re.sub(pattern, "-", whole)
    yield "regex.replace", [whole, pattern, "<$0>"], re.sub(pattern, r"<\g<0>>", whole)
    yield (
        "regex.split",
        [whole, pattern],
        re.split(pattern, whole)[:: re.compile(pattern).groups + 1],
    )


def of_orders() -> Iterator[Case]:
    def long_text() -> str:
        return "abcdefg" * chance.randint(0, 2) + text(2)

    def several() -> list[Any]:
        return [chance.randint(0, 1), long_text(), number()][: chance.randint(1, 3)]

    make_key = chance.choice([number, long_text, several])
    rows = [{"key": key, "at": at} for at, key in enumerate(some(make_key, 40))]

    def key(row: dict[str, Any]) -> Any:
        return row["key"]

    yield "list.sorted", [rows, "key"], sorted(rows, key=key)
    yield "list.sorted", [rows, "key", True], sorted(rows, key=key, reverse=True)
    yield "list.min", [rows, "key"], min(rows, key=key, default=None)
    yield "list.max", [rows, "key"], max(rows, key=key, default=None)


def of_list() -> Iterator[Case]:
    items, others = some(lambda: chance.randint(-9, 9), 80), some(text, 5)
    first, last, step = chance.randint(-9, 9), chance.randint(-9, 9), chance.choice([-3, -1, 1, 2])
    yield "list.sum", [items], sum(items)
    yield "list.unique", [items], list(dict.fromkeys(items))
    yield "list.count", [items, first], items.count(first)
    yield "list.index", [items, first], items.index(first) + 1 if first in items else None
    yield "list.slice", [items, first, last], part_of(items, first, last)
    yield "list.reversed", [items], items[::-1]
    yield "list.concat", [items, others, items], items + others + items
    yield "list.flatten", [[items, first, [], [others]]], [*items, first, others]
    yield "list.zip", [items, others], [list(pair) for pair in zip(items, others)]
    yield "list.range", [first, last, step], list(range(first, last, step))
    yield "list.median", [items], float(statistics.median(items)) if items else None
    yield "list.mean", [items], statistics.fmean(items) if items else None
    rows = [{"key": chance.choice([None, False, True, 3, "x"]), "at": item} for item in items]
    groups: dict[str, list[Any]] = {}
    for row in rows:
        groups.setdefault(json.dumps(row["key"]).strip('"'), []).append(row)
    yield "list.group_by", [rows, "key"], groups
    yield "list.map", [rows, "key"], [row["key"] for row in rows]
    yield "list.filter", [rows, "key"], [row for row in rows if row["key"]]


def of_dict() -> Iterator[Case]:
    def entries() -> dict[str, Any]:
        return dict(some(lambda: (text(2), chance.choice([None, False, 1, "x"])), 12))

    one, other, key = entries(), entries(), text(1)
    pairs = [[name, one[name]] for name in sorted(one)]
    keys = [*chance.sample(sorted(one), len(one) // 2), key]
    yield "dict.keys", [one], sorted(one)
    yield "dict.values", [one], [value for _, value in pairs]
    yield "dict.items", [one], pairs
    yield "dict.from_items", [pairs], one
    yield "dict.len", [one], len(one)
    yield "dict.has", [one, key], key in one
    yield "dict.get", [one, key, 5], one.get(key, 5)
    yield "dict.copy", [one], one
    yield "dict.merge", [one, other], one | other
    yield "dict.pick", [one, keys], {name: one[name] for name in keys if name in one}
    yield "dict.omit", [one, keys], {name: one[name] for name in one if name not in keys}


def of_round() -> Iterator[Case]:
    whole = chance.randint(-3000, 3000) * chance.choice([1, 5, 50, 10**9])
    for value in (whole, whole / 1, whole / 8, whole / 1000, whole / 7, whole * 1e-20):
        digits = chance.choice([chance.randint(-5, 5), chance.randint(-30, 30)])
        yield "math.round", [value], round(value)
        yield "math.round", [value, digits], round(value, digits)


if __name__ == "__main__":
    kinds = [of_fields, of_str, of_regex, of_orders, of_list, of_dict, of_round]
    print(json.dumps([case for _ in range(150) for kind in kinds for case in kind()]))
