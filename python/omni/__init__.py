"""Call omni's agents from a script that runs under `omni program`.

    from omni import parallel, program

    team = program()
    reviews = parallel(files, lambda file: team.reviewer(f"Review {file}", wait=True).output())

Agents are declared in the team file, and reached through `program()`. None can be imported from here.
"""

from ._agents import Agent, AgentRun, Program, capture, gather, program, publish_workspace, tasks
from ._errors import AgentError, FlowError, NeedsReplan, SchemaError
from ._parallel import Pool, Results, get_cap, parallel, set_cap
from ._schema import opt, schema

__all__ = [
    "Agent",
    "AgentError",
    "AgentRun",
    "FlowError",
    "NeedsReplan",
    "Pool",
    "Program",
    "Results",
    "SchemaError",
    "capture",
    "gather",
    "get_cap",
    "opt",
    "parallel",
    "program",
    "publish_workspace",
    "schema",
    "set_cap",
    "tasks",
]
