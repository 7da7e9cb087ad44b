"""`find` on a running server and as a command, beside grep and ripgrep on the same files."""

import itertools
import json
import random
import statistics
import string
import subprocess
import time
from collections.abc import Callable, Iterator

import prepare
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


def beside_ripgrep(bench: Bench) -> Iterator[Figure]:
    """Both are whole processes, use every core, and print the first hit of each file."""
    prepare.install_packages(["ripgrep"])
    notes, words = made_up_notes()
    folder = str(bench.folder("notes", notes))

    def compare(name: str, word: str) -> Figure:
        def seconds(*command: str) -> float:
            return seconds_of(lambda: subprocess.check_output(command))

        pair = bench.pair(
            lambda: seconds(str(bench.binary), "find", word, "--nodes", folder),
            lambda: seconds("rg", "--ignore-case", "--line-number", "--max-count=1", word, folder),
        )
        title = f"`moonfence find` of {name} among {NOTES:,} notes, to ripgrep"
        return Figure(title, pair.ratio, pair.times(), at_most=2)

    yield compare("a common word", words[20])
    yield compare("a rare word", words[3000])
