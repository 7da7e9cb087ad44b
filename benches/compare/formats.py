"""Lua's functions for formats, dates, tokens and SQL, beside Python's libraries for the same work.

Each job runs in a Lua fence and in a Python fence, which time themselves and must give one value.
"""

import csv
import functools
import io
import json
import random
import statistics
import subprocess
import textwrap
from collections.abc import Iterator
from typing import Any

import servers
from bench import Bench, Figure, fence

SECONDS = 0.2
ROWS = 1000

LUA = """
local rows, text = config.rows, config.text
local function job() {} end
local value, count, start = job(), 0, os.clock()
repeat job() count = count + 1 until os.clock() - start > {}
result = {{ value = value, seconds = (os.clock() - start) / count }}"""

PYTHON = """
import base64, csv, hashlib, hmac, io, json, sqlite3, time, uuid
from datetime import timedelta
from urllib.parse import quote, unquote_plus, urlencode
from xml.etree import ElementTree
from zoneinfo import ZoneInfo
import jwt
from cryptography.hazmat.primitives.serialization import load_pem_public_key

rows, text = config["rows"], config["text"]
public_key = load_pem_public_key(text["public"].encode())
file = sqlite3.connect(config["file"], isolation_level=None)
file.row_factory = sqlite3.Row
file.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
def job():
{}
value, count, start = job(), 0, time.process_time()
while not count or time.process_time() - start < {}:
    job()
    count += 1
result = {{"value": value, "seconds": (time.process_time() - start) / count}}
file.close()"""

TABLES = """
CREATE TABLE IF NOT EXISTS parcels (id INTEGER PRIMARY KEY, depot, grams);
CREATE TABLE IF NOT EXISTS scans (parcel, depot);
REPLACE INTO parcels
  WITH RECURSIVE ids(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids LIMIT 1000)
  SELECT id, 'depot ' || (id % 7), id * 1.5 FROM ids"""


def for_each_row(lua: str, python: str) -> tuple[str, str]:
    """Jobs that add up an expression of `row`."""
    return (
        f"local sum = 0 for _, row in ipairs(rows) do sum = sum + {lua} end return sum",
        f"return sum({python} for row in rows)",
    )


FORMATS = {
    "`csv.decode`": (
        "return #csv.decode(text.csv)",
        "return len(list(csv.DictReader(io.StringIO(text['csv']))))",
    ),
    "`csv.encode`": (
        "return str.len(csv.encode(rows))",
        "out = io.StringIO()\nwriter = csv.DictWriter(out, sorted(rows[0]), lineterminator='\\n')\n"
        "writer.writeheader()\nwriter.writerows(rows)\nreturn len(out.getvalue())",
    ),
    "`json.decode`": ("return #json.decode(text.json)", "return len(json.loads(text['json']))"),
    "`json.encode` of each row": for_each_row(
        "str.count(json.encode(row), ',')", "json.dumps(row).count(',')"
    ),
    "`xml.decode`": (
        "return #xml.decode(text.xml).parcels.parcel",
        "parcels = ElementTree.fromstring(text['xml'])\n"
        "return len([parcel.attrib | {it.tag: it.text for it in parcel} for parcel in parcels])",
    ),
    "`url.encode` and `decode`": for_each_row(
        "#url.encode({to = row.to, id = row.id}) + str.len(url.decode(url.encode(row.to)))",
        "len(urlencode({'to': row['to'], 'id': row['id']}, quote_via=quote))"
        " + len(unquote_plus(quote(row['to'])))",
    ),
    "`base64` both ways": (
        "return #base64.decode(base64.encode(text.json))",
        "return len(base64.b64decode(base64.b64encode(text['json'].encode())))",
    ),
    "`crypto.sha256` and `hmac` of each row": for_each_row(
        "#crypto.hmac('sha256', 'key', crypto.sha256(row.to))",
        "len(hmac.digest(b'key', hashlib.sha256(row['to'].encode()).hexdigest().encode(),"
        " 'sha256').hex())",
    ),
    "`crypto.uuid`": for_each_row("#crypto.uuid()", "len(str(uuid.uuid4()))"),
    "A date's field": for_each_row(
        "time.parse(row.sent).hour", "datetime.fromisoformat(row['sent']).hour"
    ),
    "A date by a pattern": for_each_row(
        "time.parse(row.due, '%d.%m.%Y').weekday",
        "datetime.strptime(row['due'], '%d.%m.%Y').weekday()",
    ),
    "A date moved, zoned and written": for_each_row(
        "#(time.parse(row.sent) + 86400):in_zone('Asia/Tokyo'):strftime('%A %H:%M')",
        "len((datetime.fromisoformat(row['sent']) + timedelta(1))"
        ".astimezone(ZoneInfo('Asia/Tokyo')).strftime('%A %H:%M'))",
    ),
    "A date's midnight as text": for_each_row(
        "#time.parse(row.sent):replace({hour = 0, minute = 0}):isoformat()",
        "len(datetime.fromisoformat(row['sent']).replace(hour=0, minute=0).isoformat())",
    ),
}

SQL = {
    "`db.sql`, one row by its key": for_each_row(
        "db.sql('SELECT grams FROM parcels WHERE id = ?', {row.id})[1].grams",
        "file.execute('SELECT grams FROM parcels WHERE id = ?', [row['id']]).fetchone()['grams']",
    ),
    "`db.sql`, 1,000 rows": (
        "return #db.sql('SELECT * FROM parcels')",
        "return len([dict(row) for row in file.execute('SELECT * FROM parcels')])",
    ),
    "`db.sql`, 1,000 inserts that each commit": for_each_row(
        "db.sql('INSERT INTO scans VALUES (?, ?)', {row.id, row.to}).changed",
        "file.execute('INSERT INTO scans VALUES (?, ?)', [row['id'], row['to']]).rowcount",
    ),
}

# PyJWT is given a key that is loaded already, and `jwt.verify` its PEM.
TOKENS = {
    f"`jwt.verify` with {algorithm}": (
        f"return jwt.verify(text.{algorithm}, text.{key}, {{algorithm = '{algorithm}'}}).sub",
        f"return jwt.decode(text['{algorithm}'], {their_key}, ['{algorithm}'])['sub']",
    )
    for algorithm, key, their_key in [
        ("HS256", "secret", "text['secret']"),
        ("RS256", "public", "public_key"),
    ]
}

ISSUER = """
import jwt
claims = {"sub": "courier-17", "exp": 4_000_000_000, "scope": "parcels:read parcels:write"}
result = {"HS256": jwt.encode(claims, config["secret"]),
          "RS256": jwt.encode(claims, config["private"], "RS256")}"""


def parcels() -> list[dict[str, Any]]:
    pick = random.Random(1).randrange
    return [
        {
            "id": number,
            "to": f"{pick(1, 200)} {['Østre gate', 'Rue du Marché', 'Mill Lane'][pick(3)]}",
            "grams": pick(10, 90_000) / 10,
            "sent": f"2026-{pick(1, 13):02}-{pick(1, 29):02}T{pick(24):02}:{pick(60):02}:00+00:00",
            "due": f"{pick(1, 29):02}.{pick(1, 13):02}.2027",
        }
        for number in range(1, ROWS + 1)
    ]


def texts_of(rows: list[dict[str, Any]]) -> dict[str, str]:
    def openssl(*arguments: str, given: str = "") -> str:
        command = ["openssl", *arguments]
        return subprocess.check_output(command, input=given, text=True, stderr=subprocess.DEVNULL)

    sheet = io.StringIO()
    csv.writer(sheet).writerows([list(rows[0]), *(row.values() for row in rows)])
    element = '<parcel id="{id}"><to>{to}</to><sent>{sent}</sent></parcel>\n'
    private = openssl("genpkey", "-algorithm", "RSA")
    return {
        "csv": sheet.getvalue(),
        "json": json.dumps(rows),
        "xml": f"<parcels>{''.join(element.format(**row) for row in rows)}</parcels>",
        "secret": "0123456789abcdef" * 2,
        "private": private,
        "public": openssl("pkey", "-pubout", given=private),
    }


def compare(bench: Bench, name: str, jobs: dict[str, tuple[str, str]]) -> Iterator[Figure]:
    nodes = {
        "issuer": fence(ISSUER, "python"),
        "tables": fence(TABLES, "sql[execute=true]"),
        "their-tables": fence(
            "import sqlite3\nsqlite3.connect(config['file']).executescript(config['sql']).close()\n"
            "result = True",
            "python",
        ),
    }
    for number, (lua, python) in enumerate(jobs.values()):
        nodes[f"lua-{number}"] = fence(LUA.format(lua, SECONDS))
        body = textwrap.indent(python, "    ")
        nodes[f"python-{number}"] = fence(PYTHON.format(body, SECONDS), "python")
    folder, rows = bench.folder(name, nodes), parcels()
    file, text = str(folder / "theirs.db"), texts_of(rows)
    with servers.moonfence(bench, folder) as server:
        server.post("/api/call/tables", {})
        server.post("/api/call/their-tables", {"file": file, "sql": TABLES})
        text |= server.post("/api/call/issuer", text)["data"]
        values = set()

        def seconds(node: str) -> float:
            timing = server.post(f"/api/call/{node}", {"rows": rows, "text": text, "file": file})
            values.add(timing["data"]["value"])
            return float(timing["data"]["seconds"])

        for number, measure in enumerate(jobs):
            values.clear()
            pair = bench.pair(
                functools.partial(seconds, f"python-{number}"),
                functools.partial(seconds, f"lua-{number}"),
            )
            if len(values) != 1:
                raise SystemExit(f"{measure}: Lua and Python disagree: {values}")
            least = 2 if jobs is TOKENS else 0.7
            yield Figure(f"{measure}, to Python", pair.ratio, pair.times(), at_least=least)


def formats_and_dates(bench: Bench) -> Iterator[Figure]:
    figures = list(compare(bench, "formats", FORMATS))
    mean = statistics.geometric_mean(figure.result for figure in figures)
    yield Figure("Formats and dates, to Python", mean, "the geometric mean of these", at_least=2)
    yield from figures


def sql(bench: Bench) -> Iterator[Figure]:
    return compare(bench, "sql", SQL)


def tokens(bench: Bench) -> Iterator[Figure]:
    return compare(bench, "tokens", TOKENS)
