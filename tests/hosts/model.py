#!/usr/bin/env python3
"""Runs a command against a scripted model on loopback. Usage: model.py SCRIPT LOG COMMAND...

SCRIPT maps each role to its turns. An agent's role is the last ROLE=NAME in what it was told. A turn is a text, or a
list of [tool, arguments] calls; in the arguments, `<id>` stands for the last subagent or job id that the agent has seen. Every
request goes to LOG, which is therefore the truth about what reached the model.

From the turn REFUSE on, a role's requests get an error, and at the turn KILL the command is killed. The log marks both
as not answered. A turn {"tokens": N, "then": TURN} says that the context has that size, which makes a host compact it.
"""

import itertools
import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PORT = 8765
SCRIPT = json.loads(Path(sys.argv[1]).read_text())
numbers = itertools.count()
taken = dict.fromkeys(SCRIPT, 0)
changed = threading.Condition()


def told(body):
    """The text of the user's messages, without the agent's own words or its tools' results."""
    for message in body.get("messages") or body.get("input") or body.get("contents") or []:
        if message.get("role") == "user" or message.get("type") == "agent_message":
            parts = message.get("content") or message.get("parts") or []
            for part in [{"text": parts}] if isinstance(parts, str) else parts:
                yield part.get("text") or part.get("encrypted_content") or ""


def is_due(turn):
    """A turn can wait for a "file" to exist, or until "after": [ROLE, N] has asked for N turns."""
    return Path(turn["file"]).exists() if "file" in turn else taken[turn["after"][0]] >= turn["after"][1]


def next_turn(body):
    roles = re.findall(r"ROLE=(\w+)", " ".join(told(body)))
    has_tools = body.get("tools") or "additional_tools" in json.dumps(body)
    role = roles[-1] if roles and has_tools else None
    with changed:
        turns = SCRIPT.get(role, [])
        turn = turns[taken[role]] if role and taken[role] < len(turns) else "done"
        is_answered = turn not in ("REFUSE", "KILL")
        with open(sys.argv[2], "a") as log:
            print(json.dumps({"role": role, "answered": is_answered, "body": body}), file=log)
        if not is_answered:
            return turn, 1
        tokens = 1
        if isinstance(turn, dict) and "tokens" in turn:
            tokens, turn = turn["tokens"], turn["then"]
        if isinstance(turn, dict) and "told" in turn:
            # A request that comes first, such as one for a summary, does not use this turn up.
            role, turn = (role, turn["then"]) if turn["told"] in " ".join(told(body)) else (None, "ROLE=main summary")
        if role:
            taken[role] += 1
        changed.notify_all()
        if isinstance(turn, dict):
            deadline = time.monotonic() + 30
            while not is_due(turn) and time.monotonic() < deadline:
                changed.wait(0.02)
            turn = turn["then"]
    # Cline goes on until the answer comes through this tool.
    if isinstance(turn, str) and "submit_and_exit" in json.dumps(body.get("tools")):
        turn = [["submit_and_exit", {"summary": turn.ljust(10), "verified": True}]]
    ids = re.findall(r"(?:job_id\W+(?=job-)|agentId: |task id=\\\"|task_id: )([\w-]+)", json.dumps(body))
    return json.loads(json.dumps(turn).replace("<id>", ids[-1] if ids else "")), tokens


def anthropic(turn, tokens):
    usage = {"input_tokens": tokens, "output_tokens": 1}
    message = {"id": f"msg_{next(numbers)}", "type": "message", "role": "assistant", "model": "m", "content": []}
    yield {"type": "message_start", "message": {**message, "usage": usage}}
    for index, call in enumerate([turn] if isinstance(turn, str) else turn):
        if isinstance(call, str):
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": call}
        else:
            block = {"type": "tool_use", "id": f"toolu_{next(numbers)}", "name": call[0], "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    reason = "end_turn" if isinstance(turn, str) else "tool_use"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    yield {"type": "message_stop"}


def anthropic_whole(turn, _tokens):
    if isinstance(turn, str):
        return {"role": "assistant", "content": [{"type": "text", "text": turn}]}
    calls = [{"type": "tool_use", "id": f"toolu_{next(numbers)}", "name": name, "input": given} for name, given in turn]
    return {"role": "assistant", "content": calls}


def openai(turn, tokens):
    response = {"id": f"resp_{next(numbers)}"}
    yield {"type": "response.created", "response": response}
    for call in [turn] if isinstance(turn, str) else turn:
        if isinstance(call, str):
            item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": call}]}
        elif isinstance(call[1], str):
            item = {"type": "custom_tool_call", "name": call[0], "input": call[1]}
        else:
            namespace, _, name = call[0].rpartition(".")
            item = {"type": "function_call", "name": name, "namespace": namespace or None}
            item["arguments"] = json.dumps(call[1])
        yield {"type": "response.output_item.done", "item": {**item, "call_id": f"call_{next(numbers)}"}}
    usage = {"input_tokens": tokens, "output_tokens": 1, "total_tokens": tokens + 1}
    yield {"type": "response.completed", "response": {**response, "usage": usage}}


def chat_message(turn):
    if isinstance(turn, str):
        return {"role": "assistant", "content": turn}
    functions = [{"name": name, "arguments": json.dumps(given)} for name, given in turn]
    calls = [
        {"index": index, "id": f"call_{next(numbers)}", "type": "function", "function": function}
        for index, function in enumerate(functions)
    ]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def chat_whole(turn, tokens, key="message"):
    choice = {"index": 0, key: chat_message(turn), "finish_reason": "stop" if isinstance(turn, str) else "tool_calls"}
    usage = {"prompt_tokens": tokens, "completion_tokens": 1, "total_tokens": tokens + 1}
    head = {"id": f"chat_{next(numbers)}", "object": "chat.completion", "created": 1, "model": "stub"}
    return {**head, "choices": [choice], "usage": usage}


def chat(turn, tokens):
    yield {**chat_whole(turn, tokens, "delta"), "object": "chat.completion.chunk"}


def google(turn, tokens):
    parts = [{"text": turn}] if isinstance(turn, str) else [{"functionCall": {"name": n, "args": a}} for n, a in turn]
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
    yield {"candidates": [candidate], "usageMetadata": {"promptTokenCount": tokens}}


def google_whole(turn, tokens):
    return next(google(turn, tokens))


def openai_whole(turn, tokens):
    items = [event["item"] for event in openai(turn, tokens) if "item" in event]
    output = [{"id": f"item_{next(numbers)}", **item} for item in items]
    return {"id": f"resp_{next(numbers)}", "object": "response", "output": output}


# By the end of a request's path: how to answer it as a stream, and how in one piece.
APIS = {
    "/messages": (anthropic, anthropic_whole),
    "/responses": (openai, openai_whole),
    "/chat/completions": (chat, chat_whole),
    ":streamGenerateContent": (google, None),
    ":generateContent": (None, google_whole),
}


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        api = next((api for end, api in APIS.items() if self.path.split("?")[0].endswith(end)), None)
        if not api:
            self.send_error(404)
            return
        speak, speak_whole = api
        turn, tokens = next_turn(body)
        if turn == "KILL":
            # Hosts write their transcripts a moment late, which a real model always leaves them time for.
            time.sleep(1)
            os.killpg(command.pid, signal.SIGKILL)
            return
        if turn == "REFUSE":
            self.send_error(400)
            return
        if speak_whole and not body.get("stream"):
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(speak_whole(turn, tokens)).encode())
            return
        events = list(speak(turn, tokens))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        if speak is chat:
            self.wfile.write(b"data: [DONE]\n\n")

    def log_message(self, *_):
        pass


threading.Thread(target=ThreadingHTTPServer(("127.0.0.1", PORT), Model).serve_forever, daemon=True).start()
is_killed = any("KILL" in turns for turns in SCRIPT.values())
command = subprocess.Popen(sys.argv[3:], stdin=subprocess.DEVNULL, start_new_session=is_killed)
status = command.wait()
sys.exit(0 if is_killed else status)
