"""Everyday work on a parcel carrier's data, once in Lua and once as a Python user would write it.

Each function gets the same input as the Lua above it, which calls it `data`, and gives its value.
"""

import base64
import csv
import hashlib
import io
import json
import random
import re
import sqlite3
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from operator import itemgetter
from typing import Any
from zoneinfo import ZoneInfo

from work import DEPOTS, STREETS

Parcels = list[dict[str, Any]]
Work = Callable[[Any], Any]

TABLE = "create table parcels (number integer primary key, depot text, price real)"
FILL = """insert into parcels
    select value->>'number', value->>'depot', value->>'price' from json_each(?)"""


@dataclass
class Job:
    title: str
    # One of the keys of `inputs`.
    takes: str
    lua: str
    python: Work


JOBS: dict[str, Job] = {}


def job(title: str, takes: str, lua: str) -> Callable[[Work], Work]:
    def add(python: Work) -> Work:
        JOBS[python.__name__] = Job(title, takes, lua, python)
        return python

    return add


@dataclass
class Table:
    """Stands for the table of parcels. Lua gets only the count."""

    connection: sqlite3.Connection
    count: int


def inputs(count: int) -> dict[str, Any]:
    chance, start = random.Random(count), datetime(2026, 1, 1, tzinfo=timezone.utc)
    parcels: Parcels = [
        {
            "number": number,
            "depot": chance.choice(DEPOTS),
            "to": f"{chance.choice(['Zoë', 'Amir', 'Siân', 'Tom'])}, {chance.randint(1, 400)} "
            + chance.choice(STREETS),
            "price": chance.randint(200, 9000) / 100,
            "sent": (start + timedelta(minutes=chance.randrange(500_000))).isoformat(),
        }
        for number in range(1, count + 1)
    ]
    sheet = io.StringIO()
    writer = csv.DictWriter(sheet, list(parcels[0]))
    writer.writeheader()
    writer.writerows(parcels)
    journal = "".join("{sent} | no={number} | {depot} | {to}\n".format(**row) for row in parcels)
    return {"parcels": parcels, "sheet": sheet.getvalue(), "journal": journal}


@job(
    "Split lines into trimmed fields",
    "journal",
    """local found = 0
    for _, line in ipairs(str.splitlines(data)) do
      if str.startswith(str.strip(str.split(line, "|")[3]), "Br") then found = found + 1 end
    end
    return found""",
)
def fields(journal: str) -> int:
    return sum(line.split("|")[2].strip().startswith("Br") for line in journal.splitlines())


@job(
    "Count words",
    "journal",
    """local counts = {}
    for _, word in ipairs(str.split(str.lower(data))) do counts[word] = (counts[word] or 0) + 1 end
    return counts.lane""",
)
def words(journal: str) -> int:
    return Counter(journal.lower().split())["lane"]


@job(
    "Format a report",
    "parcels",
    """return #str.join(list.map(data, function(row)
      return ("%06d %-10s %7.2f"):format(row.number, row.depot, row.price)
    end), "\\n")""",
)
def report(parcels: Parcels) -> int:
    lines = [f"{row['number']:06} {row['depot']:10} {row['price']:7.2f}" for row in parcels]
    return len("\n".join(lines))


@job(
    "Sort by two keys",
    "parcels",
    "return list.sorted(data, function(row) return { row.depot, row.price } end)[9].number",
)
def ordered(parcels: Parcels) -> Any:
    return sorted(parcels, key=itemgetter("depot", "price"))[8]["number"]


@job(
    "The median of each group",
    "parcels",
    """return dict.map(list.group_by(data, "depot"), function(rows)
      return list.median(rows, "price")
    end)""",
)
def medians(parcels: Parcels) -> dict[str, float]:
    prices = defaultdict(list)
    for row in parcels:
        prices[row["depot"]].append(row["price"])
    return {depot: statistics.median(group) for depot, group in prices.items()}


@job(
    "Reshape maps",
    "parcels",
    """return list.map(data, function(row)
      return dict.merge(dict.omit(row, { "to", "sent" }), { pence = math.round(row.price * 100) })
    end)[9]""",
)
def reshaped(parcels: Parcels) -> dict[str, Any]:
    return [
        {key: value for key, value in row.items() if key not in ("to", "sent")}
        | {"pence": round(row["price"] * 100)}
        for row in parcels
    ][8]


@job(
    "Extract with a regex's groups",
    "journal",
    r"""local hits = regex.find_all(data, [[no=(\d+) \| (\w+)]])
    return hits[#hits].groups""",
)
def extracted(journal: str) -> list[str]:
    return list(re.findall(r"no=(\d+) \| (\w+)", journal)[-1])


@job(
    "Replace by a regex",
    "journal",
    r"""return #regex.replace(data, [[\d+ (?:Mill|Harbour) \w+]], "withheld")""",
)
def redacted(journal: str) -> int:
    return len(re.sub(r"\d+ (?:Mill|Harbour) \w+", "withheld", journal).encode())


@job(
    "Dates in a time zone",
    "parcels",
    """return #list.unique(data, function(row)
      return time.parse(row.sent):in_zone("Europe/London"):strftime("%d %b")
    end)""",
)
def days(parcels: Parcels) -> int:
    zone = ZoneInfo("Europe/London")
    moments = (datetime.fromisoformat(row["sent"]).astimezone(zone) for row in parcels)
    return len({moment.strftime("%d %b") for moment in moments})


@job(
    "Read, filter and write CSV",
    "sheet",
    """local rows = list.filter(csv.decode(data), function(row) return row.depot ~= "Derby" end)
    return #csv.encode(rows, { columns = { "number", "to" } })""",
)
def sheet(text: str) -> int:
    out = io.StringIO()
    writer = csv.DictWriter(out, ["number", "to"], extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    writer.writerows(row for row in csv.DictReader(io.StringIO(text)) if row["depot"] != "Derby")
    return len(out.getvalue().encode())


@job("JSON, there and back", "parcels", "return json.decode(json.encode(data))[9]")
def round_trip(parcels: Parcels) -> Any:
    return json.loads(json.dumps(parcels))[8]


@job(
    "A digest of each row",
    "parcels",
    """return list.map(data, function(row) return crypto.sha256(row.to, "base64") end)[9]""",
)
def digests(parcels: Parcels) -> str:
    hashes = (hashlib.sha256(row["to"].encode()).digest() for row in parcels)
    return [base64.b64encode(digest).decode() for digest in hashes][8]


@job(
    "Read a table with SQL",
    "table",
    """return db.sql("select * from parcels where price > ?", { 10 })[9]""",
)
def selected(table: Table) -> dict[str, Any]:
    rows = table.connection.execute("select * from parcels where price > ?", [10])
    return [dict(row) for row in rows][8]


@job(
    "Look up 50 rows with SQL",
    "table",
    """return list.map(list.range(50), function(back)
      return db.sql("select depot from parcels where number = ?", { data - back })[1].depot
    end)""",
)
def looked_up(table: Table) -> list[str]:
    query, numbers = "select depot from parcels where number = ?", range(table.count, 0, -1)
    return [table.connection.execute(query, [number]).fetchone()[0] for number in numbers[:50]]
