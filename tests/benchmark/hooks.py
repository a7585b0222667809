"""The cases in which a worker waits for Sidelight: an agent host's hooks, and an observer that has stalled."""

import json
import os
import signal
import time
from pathlib import Path

from stage import spread, timed
from tracers import paused


def hooks(stage):
    """Each kind of hook call, beside a process that only reads the same payload."""
    if stage.smaller:
        return
    stage.tree(1)
    (adapter := stage.folder / "hooked.toml").write_text("name = 'hooked'\nhooks.dialect = 'claude-code'\n")
    run, times, text = paused(stage, [], "--id", "hooks", "--adapter", adapter), {}, Path("A").read_text()
    hook, calls = [stage.sidelight, "hook", "--dialect", "claude-code", "--task", "hooks"], stage.rounds * 5
    for number in range(calls):
        numbered = "".join(f"{n}\t{line}\n" for n, line in enumerate(text.splitlines(), 1))
        read = {"tool_use_id": "r", "tool_name": "Read", "tool_input": {"file_path": "A"}, "tool_response": numbered}
        shell = {"tool_use_id": "s", "tool_name": "Bash", "tool_input": {"command": "cat A"}, "tool_response": text}
        dispatch = {"tool_use_id": f"d{number}", "tool_name": "Agent", "tool_input": {"prompt": "Review A"}}
        for name, event, keys in [
            ("before a tool", "PreToolUse", read),
            ("after a read of 400 lines", "PostToolBatch", {"tool_calls": [read]}),
            ("after a shell read of 400 lines", "PostToolBatch", {"tool_calls": [shell]}),
            ("sealing a subagent's task", "PreToolUse", dispatch),
            ("a subagent's return", "SubagentStop", {"agent_id": f"a{number}", "stop_hook_active": True}),
        ]:
            payload = json.dumps({"cwd": os.getcwd(), "hook_event_name": event, **keys}).encode()
            times.setdefault(name, []).append((timed(*hook, input=payload), timed("cat", input=payload)))
    run.communicate(b"\n")
    seen = stage.inspect("hooks")
    assert seen["runs"][0]["telemetry"][1]["coverage"] == "complete" and len(seen["children"]) == calls, (
        "a hook was lost"
    )
    for name, pairs in times.items():
        ours, bare = zip(*pairs, strict=True)
        stage.heading(name, f"a hook: {name}")
        stage.compare({"cat": bare, "sidelight": ours})


def stalled_observer(stage):
    if stage.smaller:
        return
    stage.tree(1)
    stage.heading("stall", "an open that is held by a stopped observer")
    waits = []
    for _ in range(min(stage.rounds, 3)):
        run = paused(stage, [], "--input", "A", then="head -1 A")
        pid = run.pid
        for _ in ("init", "observer"):
            pid = int(Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[0])
        os.kill(pid, signal.SIGSTOP)
        started = time.perf_counter()
        os.write(run.stdin.fileno(), b"\n")
        assert run.stdout.readline(), "the worker failed"
        waits.append(time.perf_counter() - started)
        run.communicate()
    stage.row("sidelight", spread(waits, " s"), "at most 1 s", max(waits) <= 1)
