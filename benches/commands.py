"""Times every command through every interface that has it, on a small input and a large one, and prints a table."""

import argparse
import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from harness import TEAM, Api, Bench, calling, fresh, served, terminal

RUNS = 3
INTERFACES = ("terminal", "--json", "HTTP", "Python")
Row = tuple[str, dict[str, float]]


@dataclass(frozen=True)
class Stage:
    bench: Bench
    api: Api
    screen: int

    def omni(self, *args: str, exits: int = 0) -> str:
        """At a terminal, unless it is asked for JSON."""
        streams = subprocess.PIPE if "--json" in args else self.screen
        command, where = [self.bench.binary, *args], self.bench.work
        done = subprocess.run(
            command, cwd=where, env=self.bench.env, stdin=subprocess.DEVNULL, stdout=streams, stderr=streams, text=True
        )
        if done.returncode != exits:
            raise RuntimeError(f"omni {args[0]} exited {done.returncode}: {(done.stderr or '')[-400:]}")
        return done.stdout

    def start(self, command: str, *args: str, exits: int = 0) -> str:
        return str(json.loads(self.omni(command, "--json", *TEAM, *args, exits=exits))["run_id"])

    def cli(self, *args: str, exits: int = 0, before: Callable[[], object] = lambda: None) -> dict[str, float]:
        return {
            "terminal": timed(lambda: self.omni(*args, exits=exits), before),
            "--json": timed(lambda: self.omni(*args, "--json", exits=exits), before),
        }

    def http(self, route: str, body: object = None, before: Callable[[], object] = lambda: None) -> dict[str, float]:
        return {"HTTP": timed(lambda: self.api.send(route, body), before)}

    def follow(self, route: str, body: object = None) -> None:
        """Sets a run going over HTTP, and reads its events to the end."""
        self.api.send(f"GET /runs/{json.loads(self.api.send(route, body, status=202))['run_id']}/events")

    def python(self, statement: str, before: str = "pass") -> dict[str, float]:
        """Within a program that is running already."""
        times = f"timeit.repeat({statement!r}, {before!r}, globals=globals(), number=1, repeat={RUNS})"
        script = self.script(f"print(statistics.median({times}) * 1000)")
        return {"Python": float(json.loads(self.omni("program", "--json", "-j", "100", *TEAM, script))["response"])}

    def script(self, statement: str) -> str:
        lines = ["import os, statistics, timeit, uuid", "from omni import *", "team = program()", statement]
        (script := self.bench.work.parent / "timed.py").write_text("\n".join(lines))
        return str(script)


def timed(work: Callable[[], object], before: Callable[[], object] = lambda: None) -> float:
    """The median, in milliseconds."""
    times = []
    for _ in range(RUNS):
        before()
        start = time.perf_counter()
        work()
        times.append((time.perf_counter() - start) * 1000)
    return statistics.median(times)


def running(stage: Stage, task: str) -> dict[str, float]:
    by_command = stage.cli("run", *TEAM, task) | {"HTTP": timed(lambda: stage.follow("POST /runs", {"query": task}))}
    return by_command | stage.python(f"team.solo({task!r}, wait=True).output()")


def answers(stage: Stage, size: int) -> Iterator[Row]:
    yield "run, by bytes of answer", running(stage, f"JOB:say:{size}")


def conversations(stage: Stage, size: int) -> Iterator[Row]:
    stage.bench.notes(size, lines=2)
    yield "run, by steps", running(stage, f"JOB:steps:{size}")
    run = stage.start("run", f"JOB:steps:{size}")
    read = stage.cli("messages", run) | stage.http(f"GET /runs/{run}/messages")
    yield "messages, by steps", read | stage.python(f"AgentRun({run!r}).messages()")
    yield "trace --steps, by steps", stage.cli("trace", run, "--steps") | stage.http(f"GET /runs/{run}/trace")


def families(stage: Stage, size: int) -> Iterator[Row]:
    mapping = ["JOB:answer:{}", "-j", "100", *map(str, range(size))]
    fanned = f"parallel(range({size}), lambda it: team.solo(f'JOB:answer:{{it}}', wait=True).output())"
    yield "map, by items", stage.cli("map", *TEAM, *mapping) | stage.python(fanned)
    yield "program, by calls", stage.cli("program", *TEAM, "-j", "100", stage.script(fanned))
    stage.omni("prune", "--older-than", "0")
    run = stage.start("map", *mapping)

    def serve() -> None:
        with served(stage.bench) as api:
            api.send("GET /health")

    yield "serve, up and down, by items", {"--json": timed(serve)}
    yield "runs, by items", stage.cli("runs") | stage.http("GET /runs")
    status = stage.cli("status", run) | stage.http(f"GET /runs/{run}")
    yield "status, by items", status | stage.python(f"AgentRun({run!r}).status()")
    waited = stage.cli("wait", run) | stage.http(f"GET /runs/{run}/events")
    yield "wait, by items", waited | stage.python(f"AgentRun({run!r}).wait()")
    yield "trace, by items", stage.cli("trace", run) | stage.http(f"GET /runs/{run}/trace")
    yield "trace --html, by items", stage.cli("trace", run, "--html", "../trace.html")
    yield "prune, by items", stage.cli("prune", "--older-than", "0", before=lambda: stage.start("map", *mapping))


def decisions(stage: Stage, size: int) -> Iterator[Row]:
    task = calling("write_file", {"path": "a.txt", "content": "a", "mode": "overwrite"}) + " {}"

    def pause() -> str:
        return stage.start("map", "--agent", "careful", "-j", "100", task, *map(str, range(size)), exits=3)

    def approve() -> None:
        stage.omni("approve", pause(), "--json")

    def asks() -> list[dict[str, str]]:
        return list(json.loads(stage.omni("approvals", pause(), "--json")))

    waiting = asks()
    yield "approvals, by asks", stage.cli("approvals")
    asker = waiting[0]["delegated_run_id"]
    yield "steer, by asks", stage.cli("steer", asker, "Go") | stage.http(f"POST /runs/{asker}/steer", {"text": "Go"})

    def decide_one(decision: str) -> dict[str, float]:
        routes = (f"POST /runs/last/approvals/{it['approval_id']}" for it in asks())
        return {"HTTP": timed(lambda: stage.api.send(next(routes), {"decision": decision}))}

    for decision in ("approve", "deny"):
        yield f"{decision} (HTTP: one), by asks", stage.cli(decision, "last", before=pause) | decide_one(decision)
    resumed = stage.cli("resume", "last", before=approve)
    yield "resume, by asks", resumed | {"HTTP": timed(lambda: stage.follow("POST /runs/last/resume"), approve)}
    cancelled = stage.cli("cancel", "last", before=pause) | stage.http("POST /runs/last/cancel", None, pause)
    paused = [pause() for _ in range(RUNS)]
    next_paused = f"run = next(it for it in map(AgentRun, {paused}) if it.status() != 'cancelled')"
    yield "cancel, by asks", cancelled | stage.python("run.cancel()", before=next_paused)


def files(stage: Stage, size: int) -> Iterator[Row]:
    stage.bench.notes(size, lines=32)
    stage.bench.commit()
    edit = [calling("execute", {"command": "sed -i 1s/line/row/ notes/*"}), "--agent", "shell", "--worktree"]
    names = (f"w{number}" for number in range(100))

    def build() -> None:
        stage.bench.shell("git checkout -q .")
        stage.start("run", *edit, next(names))

    def merge() -> None:
        build()
        stage.omni("merge", "last", "--json")

    def over_http() -> None:
        stage.follow("POST /runs", {"query": edit[0], "agent": "shell", "worktree": next(names)})

    built = stage.python(f"team.shell({edit[0]!r}, workspace=uuid.uuid4().hex, wait=True)")
    built["terminal"] = timed(lambda: stage.omni("run", *TEAM, *edit, next(names)))
    built["--json"] = timed(lambda: stage.start("run", *edit, next(names)))
    yield "run --worktree, by files changed", built | {"HTTP": timed(over_http)}
    yield "diff, by files changed", stage.cli("diff", "last")
    yield "merge, by files changed", stage.cli("merge", "last", before=build)
    yield "undo, by files changed", stage.cli("undo", "last", before=merge)
    remote = ["--remote", "../remote"]
    pushed = stage.cli("publish", "../work-w0", *remote, before=lambda: stage.bench.shell(EMPTY_REMOTE))
    scripted = stage.python("publish_workspace('../work-w0', '../remote')", before=f"os.system({EMPTY_REMOTE!r})")
    yield "publish, by files changed", pushed | scripted


EMPTY_REMOTE = "rm -rf ../remote && git init -q --bare ../remote"


def teams(stage: Stage, size: int) -> Iterator[Row]:
    team = stage.bench.work / "agents.yaml"
    yield "init", stage.cli("init", before=lambda: team.unlink(missing_ok=True))
    yield "completions", {"terminal": timed(lambda: stage.omni("completions", "bash"))}
    yield "man", {"terminal": timed(lambda: stage.omni("man"))}
    agent = "{tools: [files, execute], enable_subagents: true, worker_profiles: [explorer, builder]}"
    agents = "".join(f"  a{number}: {agent}\n" for number in range(size))
    team.write_text(f"model_config: {{provider: ollama, model: m}}\nagents:\n{agents}")
    yield "check, by agents", stage.cli("check")
    yield "trust, by agents", stage.cli("trust")


GROUPS: dict[Callable[[Stage, int], Iterator[Row]], tuple[int, int]] = {
    answers: (1000, 5_000_000),
    conversations: (3, 500),
    families: (3, 10_000),
    decisions: (3, 1000),
    files: (3, 5000),
    teams: (3, 1000),
}


def measure(binary: str, group: Callable[[Stage, int], Iterator[Row]], size: int) -> dict[str, dict[str, float]]:
    with fresh(binary) as bench, served(bench) as api, terminal() as screen:
        return dict(group(Stage(bench, api, screen), size))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("omni", type=os.path.abspath, help="the omni binary, built with --release")
    parser.add_argument("--only", nargs="+", choices=[group.__name__ for group in GROUPS])
    options = parser.parse_args()
    print(f"| Command | Sizes | {' | '.join(INTERFACES)} |\n{'|---' * (len(INTERFACES) + 2)}|")
    for group, sizes in GROUPS.items():
        if not options.only or group.__name__ in options.only:
            small, large = (measure(options.omni, group, size) for size in sizes)
            for name, few in small.items():
                cells = [f"{few[it]:.1f}; {large[name][it]:,.1f}" if it in few else "" for it in INTERFACES]
                print(f"| {name} | {sizes[0]:,}; {sizes[1]:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
