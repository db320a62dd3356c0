"""HTTP over the socket of the `omni program` that runs this script."""

from __future__ import annotations

import http.client
import json
import os
import socket
import sys
from typing import Any

from ._errors import FlowError


class _Connection(http.client.HTTPConnection):
    def __init__(self) -> None:
        super().__init__("omni")

    def connect(self) -> None:
        address = os.environ.get("OMNI_SOCKET")
        if not address:
            raise FlowError(f"no program is running; start this script with `omni program {sys.argv[0]}`")
        self.sock = socket.socket(socket.AF_UNIX)
        # A call takes as long as its agent does, whatever default the script has set for sockets.
        self.sock.settimeout(None)
        self.sock.connect(address)


_idle: list[_Connection] = []
os.register_at_fork(after_in_child=_idle.clear)


def send(method: str, path: str, body: object = None) -> Any:
    payload = None if body is None else json.dumps(body, default=str, allow_nan=False).encode()
    try:
        connection = _idle.pop()
    except IndexError:
        connection = _Connection()
    try:
        connection.request(method, path, payload)
        response = connection.getresponse()
        answer = json.loads(response.read())
    except (ConnectionError, FileNotFoundError, http.client.IncompleteRead):
        # An exception could be caught, and the script would go on to take omni's death for a failed agent.
        try:
            print("omni has stopped, and so does its program", file=sys.stderr)
        finally:
            os._exit(1)
    _idle.append(connection)
    if response.status >= 400:
        raise FlowError("; ".join(filter(None, [answer["error"], answer["fix"]])))
    return answer
