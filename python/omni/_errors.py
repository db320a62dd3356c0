from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._agents import AgentRun
    from ._parallel import Results


class FlowError(Exception):
    """omni refused a call, or the work did not deliver. The other errors are kinds of this one."""


class _RunError(FlowError):
    def __init__(self, message: str, run: AgentRun | None = None) -> None:
        super().__init__(message)
        self.run = run


class AgentError(_RunError):
    """A run failed or was cancelled. `run` is its handle."""


class SchemaError(_RunError):
    """A run never met its schema. `run` is its handle."""


class NeedsReplan(FlowError):
    """A fan-out covered too little. `missing` lists the items, and `results` holds what it did deliver."""

    def __init__(self, message: str, results: Results[Any, Any] | None = None) -> None:
        super().__init__(message)
        self.results = results
        self.missing = [] if results is None else results.missing
