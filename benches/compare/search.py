"""`find` on a running server, beside grep on the same files."""

import itertools
import json
import random
import statistics
import string
import subprocess
import time
from collections.abc import Callable, Iterator

import servers
from bench import Bench, Figure
from servers import Request

NOTES = 10_000


def made_up_notes() -> tuple[dict[str, str], list[str]]:
    """Notes of 100 to 500 words, and their vocabulary from the commonest word to the rarest."""
    chance = random.Random(1)
    letters = string.ascii_lowercase
    words = ["".join(chance.choices(letters, k=chance.randint(4, 9))) for _ in range(30_000)]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))

    def line() -> str:
        return " ".join(chance.choices(words, cum_weights=weights, k=10)).capitalize() + ".\n"

    def note() -> str:
        return f"# {line()}\n" + "".join(line() for _ in range(chance.randint(10, 50)))

    return {f"note-{number}": note() for number in range(NOTES)}, words


def seconds_of(work: Callable[[], object]) -> float:
    def once() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(5))


def beside_grep(bench: Bench) -> Iterator[Figure]:
    notes, words = made_up_notes()
    folder = bench.folder("notes", notes)
    with servers.moonfence(bench, folder) as server:

        def compare(name: str, word: str) -> Figure:
            def find() -> int:
                return len(json.loads(server.send(Request(f"/api/find?q={word}")))["matches"])

            def grep() -> int:
                command = ["grep", "-rli", "--include=*.md", word, str(folder)]
                with servers.on_server_core():
                    run = subprocess.run(command, stdout=subprocess.PIPE, check=False)
                return run.stdout.count(b"\n")

            if find() != min(grep(), 50):
                raise SystemExit(f"find and grep disagree on `{word}`")
            pair = bench.pair(lambda: seconds_of(find), lambda: seconds_of(grep))
            title = f"`find` of {name} among {NOTES:,} notes, to `grep -rli`"
            return Figure(title, pair.ratio, pair.times(), at_most=1)

        yield compare("a common word", words[20])
        yield compare("a rare word", words[-1])
        yield compare("an absent word", "heliotrope")
