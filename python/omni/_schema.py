from __future__ import annotations

from typing import Any

_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", list: "array", dict: "object"}


class opt:
    """Marks a field of a `schema` that may be left out."""

    def __init__(self, shape: object) -> None:
        self.shape = shape


def schema(**fields: object) -> dict[str, Any]:
    """The JSON Schema of an object.

    A field is `str`, `int`, `float`, `bool`, `[T]`, a nested `schema(...)`, or a JSON Schema of its own. It is
    required unless it is wrapped in `opt`.
    """
    return {
        "type": "object",
        "properties": {name: _expand(name, it.shape if isinstance(it, opt) else it) for name, it in fields.items()},
        "required": [name for name, shape in fields.items() if not isinstance(shape, opt)],
    }


def _expand(name: str, shape: object) -> dict[str, Any]:
    if isinstance(shape, type) and shape in _TYPES:
        return {"type": _TYPES[shape]}
    if isinstance(shape, list) and len(shape) == 1:
        return {"type": "array", "items": _expand(name, shape[0])}
    if isinstance(shape, dict) and _is_json(shape):
        return shape
    raise TypeError(f"the field {name!r} is {shape!r}; use str, int, float, bool, [T], schema(...) or a JSON Schema")


def _is_json(value: object) -> bool:
    if isinstance(value, dict):
        return all(map(_is_json, value.values()))
    if isinstance(value, (list, tuple)):
        return all(map(_is_json, value))
    return value is None or isinstance(value, (str, int, float))
