"""Builds several changes at once, each in a worktree, and has each reviewed and repaired until it passes.

omni program --team examples/agents.yaml examples/repair.py "add a --verbose flag" "log each retry"
"""

import subprocess
import sys

from omni import AgentRun, FlowError, parallel, program, schema, tasks

ROUNDS = 3
Verdict = schema(approved=bool, problems=[str])

team = program()
changes = {f"change-{number}": change for number, change in enumerate(sys.argv[1:], 1)}
board = {branch: {"branch": branch, "status": "queued", "step": ""} for branch in changes}


def show(branch: str, status: str, step: str) -> None:
    board[branch] = {"branch": branch, "status": status, "step": step}
    tasks("changes", board.values())


def diff(run: AgentRun) -> str:
    # Unlike the branch, this is the same after a resume, so the review that quotes it is not paid for again.
    return subprocess.check_output(["omni", "diff", run.run_id], encoding="utf-8")


def build(branch: str) -> int:
    """Gives the number of rounds that it took."""
    request, chat, work = changes[branch], None, ""
    try:
        for number in range(1, ROUNDS + 1):
            show(branch, "working", f"round {number}: building")
            made = team.builder(request, workspace=branch, chat_id=chat, wait=True)
            chat, work = made.chat_id, f"{work}\nAfter round {number}:\n{diff(made)}"
            show(branch, "working", f"round {number}: in review")
            verdict = team.reviewer(
                f"Does this do the task, without defects?\n{changes[branch]}\n{work}", schema=Verdict
            )
            if verdict["approved"]:
                show(branch, "done", f"passed in round {number}")
                return number
            request = "Repair what the review found:\n" + "\n".join(verdict["problems"])
        raise FlowError(f"it still had problems after {ROUNDS} rounds")
    except FlowError as error:
        show(branch, "failed", str(error))
        raise


results = parallel(changes, build)
for branch, rounds, error in zip(results.items, results, results.errors):
    print(f"{branch}: {error}" if error else f"{branch}: passed in round {rounds}; take it with `git merge {branch}`")
sys.exit(0 if results.ok else 1)
