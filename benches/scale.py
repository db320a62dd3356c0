"""Times omni alone on large inputs, and prints a line for each figure. Needs git, ripgrep, bubblewrap and GNU time."""

import argparse
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from harness import TEAM, calling, fresh, served, terminal

CAP = "-d 500000"


def maps(binary: str) -> Iterator[str]:
    with fresh(binary, latency=0.2) as bench:
        bench.notes(2, lines=32)
        yield f"10,000 items of 4 steps, -j 10000: {bench.map('JOB:work', 10_000, '-j', '10000')}"
    for count in (10_000, 100_000):
        with fresh(binary) as bench:
            yield f"{count:,} items of 1 step, -j 100: {bench.map('JOB:answer', count, '-j', '100')}"
    with fresh(binary) as bench:
        bench.notes(2, lines=32)
        yield f"1,000 items of 4 steps, 64 open files: {bench.map('JOB:work', 1000, '-j', '1000', ulimit='-n 64')}"


def journal(binary: str) -> Iterator[str]:
    for steps in (99, 990):
        with fresh(binary) as bench:
            bench.notes(steps, lines=2)
            cost = bench.omni("run", f"JOB:steps:{steps}", *TEAM)
            size = bench.sql("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")[0]
            yield f"{steps} steps: {cost}, journal {size / 1024:.0f} KB"
    with fresh(binary) as bench:
        bench.map("JOB:answer", 10_000, "-j", "100", "--budget", "model_calls=9999", exits=4)
        start = time.time() * 1000
        bench.omni("resume", "last", "--budget", "model_calls=10000")
        asked = bench.sql("SELECT max(at) FROM events WHERE kind = 'model_requested'")[0]
        yield f"resuming a family of 10,000, until its first call: {(asked - start) / 1000:.3f} s"


def stored(binary: str) -> Iterator[str]:
    commands = [["run", "JOB:answer", *TEAM], ["runs", "-n", "10"], ["status", "last"], ["trace", "last"]]
    copies = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100000) INSERT INTO"
    with fresh(binary) as bench:
        for count in ("10", "100,000"):
            times = [statistics.median(bench.omni(*it).seconds for _ in range(11)) for it in commands]
            yield f"{count} stored runs: " + ", ".join(f"{commands[i][0]} {times[i] * 1000:.1f} ms" for i in range(4))
            if count == "10":
                # Copies of the first run, under other ids.
                ran = "FROM n, events WHERE family = (SELECT id FROM families WHERE started = 1)"
                bench.sql(f"{copies} events SELECT 1000 + i * 10 + seq, i, i, at, kind, body {ran}")
                bench.sql(f"{copies} runs SELECT i, i, i, 1001 + i * 10, 1006 + i * 10, NULL FROM n")
                bench.sql(f"{copies} families SELECT 1001 + i * 10, i, workspace FROM n, families WHERE started = 1")


def large_tree(binary: str) -> Iterator[str]:
    with fresh(binary) as bench:

        def command() -> str:
            first, *later = bench.calls(9, "execute", {"command": "true STEP"}, "--agent", "shell")
            return f"first {first} ms, then {statistics.median(later):.0f} ms"

        yield f"a sandboxed `true`, empty workspace: {command()}"
        for i in range(50_000):
            (folder := bench.work / f"{i % 50}/{i % 2500}").mkdir(parents=True, exist_ok=True)
            (folder / f"f{i}.rs").write_text(f"fn item_{i}() {{ work({i}); }}\n" + "// An ordinary line.\n" * 200)
        yield f"a sandboxed `true`, 50,000 files: {command()}"
        bench.commit()
        yield f"the same in a git repository: {command()}"
        searches = [
            ("grep", "item_4STEP99\\(", "rg -n 'item_4199\\(' ."),
            ("glob", "f4STEP99.rs", "rg --files -g f4199.rs"),
        ]
        for tool, pattern, ripgrep in searches:
            ours = statistics.median(bench.calls(7, tool, {"pattern": pattern}))
            theirs = statistics.median(bench.shell(ripgrep) for _ in range(7))
            yield f"{tool}, 50,000 files: {ours:.0f} ms; ripgrep {theirs:.0f} ms"


def python(binary: str) -> Iterator[str]:
    with fresh(binary) as bench:
        script = "from omni import program\nfor i in range(2000): program().solo(f'JOB:answer:{i}', wait=True)\n"
        (bench.work / "calls.py").write_text(script)
        scripted, mapped = bench.omni("program", *TEAM, "calls.py"), bench.map("JOB:answer", 2000, "-j", "1")
        yield f"a call from Python: {scripted.seconds / 2:.2f} ms in all; an item of a map: {mapped.seconds / 2:.2f} ms"


def display(binary: str) -> Iterator[str]:
    with fresh(binary, latency=8) as bench, terminal() as screen:
        command = [binary, "map", "JOB:answer:{}", *map(str, range(1000)), "-j", "1000", *TEAM]
        omni = subprocess.Popen(command, cwd=bench.work, env=bench.env, stdout=subprocess.DEVNULL, stderr=screen)

        def cpu_seconds() -> float:
            fields = Path(f"/proc/{omni.pid}/stat").read_text().split()
            return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

        time.sleep(2)
        before = cpu_seconds()
        time.sleep(5)
        yield f"the live display of 1,000 waiting agents: {(cpu_seconds() - before) / 5:.1%} of a core"
        omni.wait()


def limits(binary: str) -> Iterator[str]:
    with fresh(binary) as bench:
        with (bench.work / "huge").open("wb") as huge:
            huge.truncate(8 << 30)
        refusals = {
            "a team file of 8 GiB": (["run", "--team", "huge", "x"], ""),
            "a schema file of 8 GiB": (["run", *TEAM, "--schema", "huge", "x"], ""),
            "a task of 100 MB": (["run", *TEAM], "x" * 100_000_000),
            "two million items": (["map", *TEAM, "{}"], "item\n" * 2_000_000),
        }
        for what, (args, stdin) in refusals.items():
            yield f"refusing {what}: {bench.omni(*args, stdin=stdin, exits=2, ulimit=CAP)}"
        yield f"refusing a reply of 100 MB: {bench.omni('run', *TEAM, 'JOB:say:100000000', exits=1, ulimit=CAP)}"
        flood = calling("execute", {"command": "yes | head -c 2000000000"})
        yield f"cutting a command's 2 GB: {bench.omni('run', *TEAM, '--agent', 'shell', flood, ulimit=CAP)}"
        with served(bench, ulimit=CAP) as api:
            body, start = {"query": "x" * 100_000_000}, time.perf_counter()
            # The server may hang up before all of it is sent.
            with suppress(ConnectionError):
                api.send("POST /runs", body, status=413)
            api.connection.close()
            api.send("GET /health")
            yield f"refusing an HTTP body of 100 MB: {time.perf_counter() - start:.3f} s"


GROUPS: list[Callable[[str], Iterator[str]]] = [maps, journal, stored, large_tree, python, display, limits]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("omni", type=os.path.abspath, help="the omni binary, built with --release")
    parser.add_argument("--only", nargs="+", choices=[group.__name__ for group in GROUPS])
    options = parser.parse_args()
    for group in GROUPS:
        if not options.only or group.__name__ in options.only:
            for line in group(options.omni):
                print(line, flush=True)


if __name__ == "__main__":
    main()
