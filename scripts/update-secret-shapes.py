#!/usr/bin/env python3
"""Writes src/workspace/secrets/gitleaks.jsonl from gitleaks' config/gitleaks.toml, whose path is the one argument.

Only rules for tokens that identify themselves are taken. Those that go by a word nearby also match hashes and UUIDs.
"""

import json
import sys
from pathlib import Path
from typing import Any

import tomllib

TARGET = Path(__file__).parent.parent / "src/workspace/secrets/gitleaks.jsonl"
# How a rule begins that goes by a word nearby.
NEARBY = r"[\w.-]{0,50}?"
# These span several words. omni finds private keys and passwords in URLs by itself.
LEFT_OUT = {"curl-auth-header", "curl-auth-user", "private-key", "sidekiq-sensitive-url"}
# gitleaks wants a quote or a space after a token, but in a command's output anything may follow.
THEIR_END = r"""(?:[\x60'"\s;]|\\[nr]|$)"""
OUR_END = r"(?:[^\w-]|$)"
# In these the first group is the token, although they end in a way of their own.
GROUPED = {"azure-ad-client-secret", "openshift-user-token"}


def shape(rule: dict[str, Any]) -> dict[str, Any]:
    return {
        "id": rule["id"],
        "keywords": rule["keywords"],
        "pattern": rule["regex"].replace(THEIR_END, OUR_END),
        "group": int(THEIR_END in rule["regex"] or rule["id"] in GROUPED),
        "entropy": rule.get("entropy", 0),
        "examples": [regex for allowed in rule.get("allowlists", []) for regex in allowed.get("regexes", [])],
    }


def is_wanted(rule: dict[str, Any]) -> bool:
    return "path" not in rule and NEARBY not in rule["regex"] and rule["id"] not in LEFT_OUT


def main() -> None:
    rules = tomllib.loads(Path(sys.argv[1]).read_text())["rules"]
    TARGET.write_text("".join(json.dumps(shape(rule)) + "\n" for rule in rules if is_wanted(rule)))


if __name__ == "__main__":
    main()
