from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, overload

from ._errors import AgentError, FlowError, SchemaError
from ._link import send
from ._parallel import tries

# The open `capture` blocks. They hold for every thread, also for those that the script starts by itself.
_captures: dict[int, list[AgentRun]] = {}


class AgentRun:
    """A handle on a run. `AgentRun(run_id)` reattaches to one, also from another script."""

    def __init__(self, run_id: str) -> None:
        if not re.fullmatch("[0-9a-fA-F]{1,16}", run_id):
            raise FlowError(f"{run_id!r} is not the id of a run")
        self._standing: dict[str, Any] = send("GET", f"/calls/{run_id}")

    @classmethod
    def _of(cls, standing: dict[str, Any]) -> AgentRun:
        run = cls.__new__(cls)
        run._standing = standing
        return run

    @property
    def run_id(self) -> str:
        """Stays good after the script has ended."""
        return str(self._standing["run_id"])

    @property
    def chat_id(self) -> str:
        """The conversation, for `chat_id=`."""
        return str(self._standing["chat_id"])

    def output(self) -> str:
        """The answer, or `""` while there is none."""
        return self._look()["response"] or ""

    def status(self) -> str:
        """`starting`, `working`, `succeeded`, `failed` or `cancelled`. A paused run is `working`."""
        return str(self._look()["status"])

    def error(self) -> str:
        """Why the run failed, or `""`."""
        return self._look()["error"] or ""

    def worktree(self) -> str:
        """The folder of the run's worktree once it has ended, or `""`."""
        return self._look()["worktree"] or ""

    def wait(self) -> AgentRun:
        """Blocks until the run has ended, however it does."""
        attempts, taken = self._look(wait=True)["attempts"], tries.get()
        if taken is not None:
            taken.append(attempts)
        return self

    def messages(self) -> list[dict[str, Any]]:
        """The conversation, oldest first. Each message has a `role` and a `content`."""
        return list(send("GET", f"/runs/{self.run_id}/messages"))

    def cancel(self) -> None:
        """Stops the run and its children. It does nothing to a run that has ended."""
        if not self._has_ended():
            send("POST", f"/runs/{self.run_id}/cancel")

    def __repr__(self) -> str:
        return f"AgentRun({self.run_id!r})"

    def _has_ended(self) -> bool:
        return self._standing["status"] not in ("starting", "working")

    def _look(self, wait: bool = False) -> dict[str, Any]:
        if not self._has_ended():
            self._standing = send("GET", f"/calls/{self.run_id}?wait={json.dumps(wait)}")
        return self._standing

    def _raise_unless_succeeded(self) -> None:
        standing = self.wait()._standing
        if standing["status"] != "succeeded":
            kind = SchemaError if standing["termination_reason"] == "schema_unmet" else AgentError
            how = "was cancelled" if standing["status"] == "cancelled" else f"failed: {standing['error']}"
            raise kind(f"{standing['agent_id']} (run {self.run_id}) {how}", self)


class Agent:
    """An agent or a profile of a team. Calling it starts a run."""

    def __init__(self, name: str, team: str | None) -> None:
        self.name = name
        self._team = team

    @overload
    def __call__(
        self,
        message: str,
        workspace: str | None = ...,
        chat_id: str | None = ...,
        wait: bool = ...,
        schema: None = ...,
        attempts: int | None = ...,
        backoff: tuple[float, float] | None = ...,
        *,
        verify: str | None = ...,
        timeout: float | None = ...,
        tags: Iterable[str] = ...,
    ) -> AgentRun: ...
    @overload
    def __call__(
        self,
        message: str,
        workspace: str | None = ...,
        chat_id: str | None = ...,
        wait: bool = ...,
        *,
        schema: Mapping[str, Any],
        attempts: int | None = ...,
        backoff: tuple[float, float] | None = ...,
        verify: str | None = ...,
        timeout: float | None = ...,
        tags: Iterable[str] = ...,
    ) -> dict[str, Any]: ...
    def __call__(
        self,
        message: str,
        workspace: str | None = None,
        chat_id: str | None = None,
        wait: bool = False,
        schema: Mapping[str, Any] | None = None,
        attempts: int | None = None,
        backoff: tuple[float, float] | None = None,
        destination_number: None = None,
        *,
        verify: str | None = None,
        timeout: float | None = None,
        tags: Iterable[str] = (),
    ) -> AgentRun | dict[str, Any]:
        """Starts a run, and gives its handle or, with `schema`, its answer as a value.

        message: all that the agent is told.
        workspace: the name of a git worktree, and of its branch, for the agent to work in.
        chat_id: go on with this conversation.
        wait: block until the run has ended, and raise `AgentError` unless it succeeded.
        schema: the shape of the answer. It implies `wait`.
        attempts: the total number of tries. Each retry is told what went wrong.
        backoff: the first pause between tries and the longest, in seconds. The default is (2, 30).
        verify: a shell command that must pass.
        timeout: seconds of work after which the run fails.
        tags: recorded in the trace.
        """
        wait = bool(wait) or schema is not None
        if destination_number is not None:
            raise ValueError("destination_number is not supported: omni has no telephone line")
        if not isinstance(message, str):
            raise TypeError(f"the message must be a string, not {type(message).__name__}")
        if schema is not None and not isinstance(schema, Mapping):
            raise TypeError("schema= takes the shape of an object, as in schema(name=str)")
        if isinstance(backoff, (int, float)):
            raise TypeError("backoff= takes the first pause and the longest, as in (2, 30)")
        if attempts not in (None, 1) and not wait:
            raise ValueError("attempts= needs wait=True or schema=: a run that is not waited for has not failed yet")
        captures = list(_captures.values())
        call = {
            "team": self._team,
            "agent": self.name,
            "query": message,
            "worktree": workspace,
            "chat_id": chat_id,
            "schema": None if schema is None else dict(schema),
            "attempts": attempts,
            "backoff": backoff,
            "verify": verify,
            "timeout": timeout,
            "tags": [tags] if isinstance(tags, str) else list(tags),
            "capture": bool(captures),
        }
        run = AgentRun._of(send("POST", f"/calls?wait={json.dumps(wait)}", call))
        for captured in captures:
            captured.append(run)
        if wait:
            run._raise_unless_succeeded()
        return run if schema is None else dict(run._standing["output"])

    def __repr__(self) -> str:
        return f"<agent {self.name}>"


class Program:
    """A team. Its agents and profiles are attributes, with `_` for `-`, and items: `team["any name"]`."""

    def __init__(self, team: str | None) -> None:
        self._agents = {name: Agent(name, team) for name in send("POST", "/team", {"team": team})}

    def __getattr__(self, name: str) -> Agent:
        # `copy` and `pickle` ask before there are any.
        agents: dict[str, Agent] = vars(self).get("_agents", {})
        found = agents.get(name) or next((it for it in agents.values() if it.name.replace("-", "_") == name), None)
        if found is None:
            raise AttributeError(f"the team has no agent {name!r}; it has {', '.join(agents)}")
        return found

    def __getitem__(self, name: str) -> Agent:
        return self._agents[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._agents)

    def __dir__(self) -> Iterable[str]:
        return list(self._agents)


_programs: dict[str | None, Program] = {}


def program(path: str | os.PathLike[str] | None = None) -> Program:
    """The team that this script runs with, or the one in another team file."""
    team = None if path is None else os.path.abspath(path)
    if team not in _programs:
        _programs[team] = Program(team)
    return _programs[team]


def gather(runs: Iterable[AgentRun]) -> list[dict[str, str]]:
    """Waits for all the runs, and gives `run_id`, `status`, `output` and `chat_id` for each."""
    return [
        {"run_id": run.run_id, "status": run.wait().status(), "output": run.output(), "chat_id": run.chat_id}
        for run in list(runs)
    ]


@contextmanager
def capture() -> Iterator[list[AgentRun]]:
    """Has a fresh `omni program` reuse the block's calls from the script's last run, if that did not finish.

    It gives a list that collects the block's runs.
    """
    runs: list[AgentRun] = []
    _captures[id(runs)] = runs
    try:
        yield runs
    finally:
        del _captures[id(runs)]


def tasks(board: str, rows: Iterable[object]) -> None:
    """Shows rows in the live display, in place of the board's earlier ones.

    A row is a string, or a dict whose values are columns. A `status` of `working`, `done` or `failed` marks it.
    """
    send("PUT", "/tasks", {"board": board, "rows": list(rows)})


def publish_workspace(path: str | os.PathLike[str] | None = None, remote: str | None = None) -> str:
    """Pushes the branch of the worktree at `path`, never by force, and gives the URL to clone it from."""
    import subprocess  # Few scripts publish, and all would pay for the import.

    command = ["omni", "publish", "--json", *([f"--remote={remote}"] if remote else [])]
    command += [] if path is None else ["--", os.fspath(path)]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8")
    if done.returncode != 0:
        raise FlowError(done.stderr.strip())
    return str(json.loads(done.stdout)["url"])
