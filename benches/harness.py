"""Runs omni against model.py in a fresh folder, and measures it. Needs GNU time."""

import json
import os
import pty
import sqlite3
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

from compare import HERE, start_model

TEAM = ["--team", str(HERE / "agents.yaml")]


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mb: float

    def __str__(self) -> str:
        return f"{self.seconds:.3f} s, {self.peak_mb:.0f} MB"


@dataclass(frozen=True)
class Bench:
    """An empty workspace and state folder, and a model server."""

    binary: str
    work: Path
    env: dict[str, str]

    def omni(self, *args: str, stdin: str = "", exits: int = 0, ulimit: str = "") -> Cost:
        usage = self.work.parent / "usage"
        command = ["/usr/bin/time", "-o", str(usage), "-f", "%M", *limited(ulimit), self.binary, *args]
        start = time.perf_counter()
        done = subprocess.run(command, cwd=self.work, env=self.env, input=stdin, capture_output=True, text=True)
        seconds = time.perf_counter() - start
        if done.returncode != exits:
            raise RuntimeError(f"omni {args[0]} exited {done.returncode}: {done.stderr[-400:]}")
        return Cost(seconds, int(usage.read_text().split()[-1]) / 1024)

    def map(self, job: str, count: int, *args: str, exits: int = 0, ulimit: str = "") -> Cost:
        items = "".join(f"{i}\n" for i in range(count))
        return self.omni("map", job + ":{}", *TEAM, *args, stdin=items, exits=exits, ulimit=ulimit)

    def sql(self, query: str) -> list[int]:
        with closing(sqlite3.connect(Path(self.env["OMNI_STATE_DIR"], "journal.db"))) as journal, journal:
            return [row[0] for row in journal.execute(query)]

    def calls(self, count: int, tool: str, arguments: dict[str, str], *args: str) -> list[int]:
        """The milliseconds from each call's start to its result."""
        self.omni("run", calling(tool, arguments, count), *TEAM, *args)
        latest = "SELECT at FROM events WHERE family = (SELECT id FROM families ORDER BY started DESC) AND kind = "
        starts, ends = self.sql(latest + "'call_started'"), self.sql(latest + "'call_finished'")
        if len(self.sql(latest + """'call_finished' AND body LIKE '%"outcome":"success"%'""")) != count:
            raise RuntimeError(f"{tool} failed")
        return [ends[i] - starts[i] for i in range(count)]

    def shell(self, line: str) -> float:
        """The milliseconds that it took."""
        start = time.perf_counter()
        subprocess.run(line, shell=True, cwd=self.work, env=self.env, stdout=subprocess.DEVNULL, check=True)
        return (time.perf_counter() - start) * 1000

    def commit(self) -> None:
        self.shell("git init -q && git add -A && git -c gc.auto=0 -c user.name=a -c user.email=a@b commit -qm a; sync")

    def notes(self, count: int, lines: int) -> None:
        (self.work / "notes").mkdir()
        for i in range(count):
            (self.work / f"notes/{i}.txt").write_text(f"Note {i}: a line of ordinary prose to be read.\n" * lines)


@contextmanager
def fresh(binary: str, latency: float = 0) -> Iterator[Bench]:
    server, port = start_model(latency)
    try:
        with tempfile.TemporaryDirectory() as home:
            (work := Path(home, "work")).mkdir()
            url = f"http://127.0.0.1:{port}/spawn/v1"
            env = {"PATH": os.environ["PATH"], "HOME": home, "OMNI_STATE_DIR": f"{home}/state", "BENCH_URL": url}
            yield Bench(binary, work, env | {"TERM": "xterm"})
    finally:
        server.terminate()
        server.wait()


@contextmanager
def terminal() -> Iterator[int]:
    """A pseudo-terminal of 50 by 120, which takes whatever is written to it."""
    ours, theirs = pty.openpty()
    subprocess.run(["stty", "rows", "50", "cols", "120"], stdin=theirs, check=True)

    def read() -> None:
        with suppress(OSError):
            while os.read(ours, 65536):
                pass
        os.close(ours)

    threading.Thread(target=read, daemon=True).start()
    try:
        yield theirs
    finally:
        os.close(theirs)


@contextmanager
def served(bench: Bench, ulimit: str = "") -> Iterator["Api"]:
    command = [*limited(ulimit), bench.binary, "serve", "--port", "0", "--json", *TEAM]
    env = bench.env | {"OMNI_TOKEN": "bench"}
    with subprocess.Popen(command, cwd=bench.work, env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as omni:
        assert omni.stdout
        try:
            yield Api(HTTPConnection(json.loads(omni.stdout.readline())["url"].removeprefix("http://"), timeout=120))
        finally:
            omni.terminate()


@dataclass(frozen=True)
class Api:
    connection: HTTPConnection

    def send(self, route: str, body: object = None, status: int = 200) -> bytes:
        (method, path), sent = route.split(), None if body is None else json.dumps(body).encode()
        self.connection.request(method, path, sent, {"Authorization": "Bearer bench"})
        response = self.connection.getresponse()
        answer = response.read()
        if response.status != status:
            raise RuntimeError(f"{route} gave {response.status}: {answer[:400]!r}")
        return answer


def limited(ulimit: str) -> list[str]:
    return ["sh", "-c", f'ulimit {ulimit} && exec "$@"', "sh"] if ulimit else []


def calling(tool: str, arguments: dict[str, str], count: int = 1) -> str:
    """The task that has the model make this call."""
    return f"JOB:call:{count}:{json.dumps([tool, arguments]).encode().hex()}"
