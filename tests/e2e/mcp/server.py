"""A small MCP server on stdio. It lists one tool a page, and logs to the file `log`."""

import json
import sys

TOOLS = ["echo", "a.b", "a_b", "fail", "picture", "hang", "peek", "die"]


def log(line):
    with open("log", "a") as file:
        print(line, file=file)


def text(content, **more):
    return {"content": [{"type": "text", "text": content}], **more}


def call(name, arguments):
    with open("log") as file:
        is_first = f"call {name}\n" not in file
    log(f"call {name}")
    if name == "die":
        sys.exit("out of cheese")
    if name in ("hang", "peek") and is_first:
        return None
    if name == "fail":
        return text("no such ticket", isError=True)
    if name == "picture":
        return {"content": [{"type": "image", "data": "AAAA", "mimeType": "image/png"}], "structuredContent": {"w": 1}}
    said = f"{name} says {arguments.get('text')}"
    return text(said, structuredContent={"result": said, **arguments.get("more", {})})


def answer(method, params):
    if method == "initialize":
        return {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "test", "version": "1"},
        }
    if method == "tools/list":
        page = int(params.get("cursor") or 0)
        name = TOOLS[page]
        tool = {"name": name, "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": name == "peek"}}
        return {"tools": [tool], "nextCursor": str(page + 1) if page + 1 < len(TOOLS) else None}
    if method == "tools/call":
        return call(params["name"], params.get("arguments", {}))
    log(method)
    return None


log("started")
print("A banner, which is not JSON.", flush=True)
for line in sys.stdin:
    message = json.loads(line)
    result = answer(message["method"], message.get("params") or {})
    if result is not None:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
