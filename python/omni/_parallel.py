from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from contextvars import Context, ContextVar, copy_context
from typing import Any, Generic, Optional, TypeVar, overload

from ._errors import NeedsReplan
from ._link import send

Item = TypeVar("Item")
Value = TypeVar("Value")

_FEWEST_THREADS = 32
_MOST_THREADS = 4096
_MISSING_NAMED = 10

# How many tries each run took that the current unit of a fan-out has waited for.
tries: ContextVar[list[int] | None] = ContextVar("tries", default=None)


class Results(list[Optional[Value]], Generic[Item, Value]):
    """What `parallel` gives: a value for each item in input order, and `None` where there is none."""

    def __init__(self, items: Iterable[Item]) -> None:
        self.items = list(items)
        self.errors: list[Exception | None] = [None] * len(self.items)
        self._attempts = [0] * len(self.items)
        super().__init__([None] * len(self.items))

    @property
    def pairs(self) -> list[tuple[Item, Value]]:
        """Each item that has a result, with that result."""
        return [(item, value) for item, value in zip(self.items, self) if value is not None]

    @property
    def missing(self) -> list[Item]:
        """The items that have no result."""
        return [item for item, value in zip(self.items, self) if value is None]

    @property
    def ok(self) -> bool:
        """Whether every item has a result."""
        return not self.missing

    @property
    def coverage(self) -> float:
        """The fraction of the items that have a result."""
        return len(self.pairs) / len(self) if self else 1.0

    @property
    def ledger(self) -> list[dict[str, Any]]:
        """A row for each item: `id`, `item`, `result`, `attempts`, `error` and `missing`."""
        return [
            {
                "id": index,
                "item": item,
                "result": value,
                "attempts": attempts,
                "error": None if error is None else f"{type(error).__name__}: {error}",
                "missing": value is None,
            }
            for index, (item, value, attempts, error) in enumerate(zip(self.items, self, self._attempts, self.errors))
        ]

    def complete(self, min_ratio: float = 1.0) -> Results[Item, Value]:
        """Itself if `coverage` is at least `min_ratio`. Otherwise raises `NeedsReplan`."""
        if not 0 <= min_ratio <= 1:
            raise ValueError(f"min_ratio is a fraction from 0 to 1, not {min_ratio!r}")
        if self.coverage >= min_ratio:
            return self
        missing = self.missing
        named = ", ".join(f"{item!r:.80}" for item in missing[:_MISSING_NAMED])
        more = f" and {len(missing) - _MISSING_NAMED} more" if len(missing) > _MISSING_NAMED else ""
        message = f"only {len(self) - len(missing)} of {len(self)} items have a result; missing: {named}{more}"
        raise NeedsReplan(message, self) from next((error for error in self.errors if error is not None), None)

    def _fill(self, index: int, unit: Callable[[Item], Value]) -> None:
        taken = [1]
        tries.set(taken)
        try:
            self[index] = unit(self.items[index])
        except Exception as error:
            self.errors[index] = error
        self._attempts[index] = max(taken)


@overload
def parallel(items: Iterable[Callable[[], Value]]) -> Results[Callable[[], Value], Value]: ...
@overload
def parallel(items: Iterable[Item], fn: Callable[[Item], Value]) -> Results[Item, Value]: ...
def parallel(items: Iterable[Any], fn: Callable[[Any], Any] | None = None) -> Results[Any, Any]:
    """Runs `fn(item)` for all the items at once, or without `fn` calls each of them.

    A unit that raises leaves `None` in its slot, and its exception in `errors`.
    """
    results: Results[Any, Any] = Results(items)
    if not all(map(callable, results.items if fn is None else [fn])):
        raise TypeError("parallel takes items and a function, or functions that take no arguments")
    waiting = list(reversed(range(len(results))))
    exits: list[BaseException] = []

    def work(context: Context) -> None:
        while not exits:
            try:
                index = waiting.pop()
            except IndexError:
                return
            try:
                context.copy().run(results._fill, index, fn or (lambda unit: unit()))
            except BaseException as leaving:
                exits.append(leaving)

    # omni's governor is what limits agents. Each fan-out has its own threads, so nested ones cannot starve.
    most = _FEWEST_THREADS if len(results) <= _FEWEST_THREADS else max(_FEWEST_THREADS, 2 * get_cap())
    count = min(len(results), most, _MOST_THREADS)
    threads = [threading.Thread(target=work, args=(copy_context(),), daemon=True) for _ in range(count)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if exits:
        raise exits[0]
    return results


def get_cap() -> int:
    """How many agents may work at once."""
    return int(send("GET", "/cap"))


def set_cap(n: int) -> None:
    """Moves the cap. Lowering it cancels nothing: new runs queue until enough have ended."""
    send("PUT", "/cap", _cap(n))


class Pool:
    """Moves the cap for a `with` block."""

    def __init__(self, n: int) -> None:
        self._cap = _cap(n)
        self._open: list[int] = []

    def __enter__(self) -> Pool:
        self._open.append(send("POST", "/pools", self._cap)["pool"])
        return self

    def __exit__(self, *_: object) -> None:
        send("DELETE", f"/pools/{self._open.pop()}")


def _cap(n: int) -> dict[str, int]:
    if type(n) is not int or n < 1:
        raise ValueError(f"the cap is a whole number, 1 or more, not {n!r}")
    return {"cap": n}
