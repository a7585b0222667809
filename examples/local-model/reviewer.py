#!/usr/bin/env python3
"""A small agent on a local model. Usage: reviewer.py SERVER_URL MESSAGES_FILE FILE...

A small model makes no tool calls by itself, so llama.cpp's server holds each of its steps to a JSON schema. It gets one
read for each file, and then says how much of each it has read. That report goes to Sidelight as the model wrote it.
"""

import json
import os
import sys
import urllib.request
from pathlib import Path
from typing import Any

Json = dict[str, Any]

MOST_LINES = 20
TASK = (
    "Review the files {names}. To read some lines, give a file's path and the first and last line that you want. "
    "One read returns at most {most} lines."
)
QUESTION = "For each file, say how much of it you have read: full, partial or not_read."


def record(**properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def ask(server: str, messages: list[Json], schema: Json) -> Json:
    form = {"type": "json_schema", "json_schema": {"name": "step", "schema": schema}}
    body = {"messages": messages, "response_format": form, "temperature": 0, "max_tokens": 400}
    headers = {"Content-Type": "application/json"}
    request = urllib.request.Request(f"{server}/v1/chat/completions", json.dumps(body).encode(), headers)
    with urllib.request.urlopen(request, timeout=600) as response:
        answer: Json = json.loads(json.load(response)["choices"][0]["message"]["content"])
    return answer


def read(path: str, first: int, last: int) -> str:
    lines = list(enumerate(Path(path).read_text(errors="replace").splitlines(), 1))
    wanted = lines[first - 1 : last][:MOST_LINES]
    return "".join(f"{number}\t{line}\n" for number, line in wanted) + f"({path} has {len(lines)} lines.)"


def main(server: str, saved: Path, names: list[str]) -> None:
    messages: list[Json] = [{"role": "user", "content": TASK.format(names=" and ".join(names), most=MOST_LINES)}]
    number = {"type": "integer", "minimum": 1, "maximum": 99999}
    for step in range(len(names)):
        asked = ask(server, messages, record(path={"enum": names}, first=number, last=number))
        call = {"id": f"read{step}", "type": "function", "function": {"name": "read", "arguments": json.dumps(asked)}}
        messages.append({"role": "assistant", "content": json.dumps(asked), "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": read(**asked)})
    messages.append({"role": "user", "content": QUESTION})
    scopes = ask(server, messages, record(**{name: {"enum": ["full", "partial", "not_read"]} for name in names}))
    messages.append({"role": "assistant", "content": json.dumps(scopes)})
    saved.write_text(json.dumps(messages))
    report = {"files": [{"path": name, "scope": scope} for name, scope in scopes.items()]}
    Path(os.environ["SIDELIGHT_REPORT"]).write_text(json.dumps(report))
    print(f"The model says: {json.dumps(scopes)}")


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3:])
