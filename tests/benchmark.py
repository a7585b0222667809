#!/usr/bin/env python3
"""Times Sidelight beside the bare work, in turn, in one run. Usage, as root: benchmark.py SIDELIGHT [ROUNDS]"""

import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SIDELIGHT = str(Path(sys.argv[1]).resolve())
ROUNDS = int(sys.argv[2]) if len(sys.argv) > 2 else 9


def timed(*command, **options):
    started = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True, **options)
    return time.perf_counter() - started


def show(name, seconds, beside=None):
    line = (
        f"{name:44}{statistics.median(seconds) * 1000:8.1f} ms ({min(seconds) * 1000:.1f} to {max(seconds) * 1000:.1f})"
    )
    if beside:
        ratios = [ours / theirs for ours, theirs in zip(seconds, beside[1], strict=True)]
        line += f"  {statistics.median(ratios):.2f}x {beside[0]} ({min(ratios):.2f} to {max(ratios):.2f})"
    print(line, flush=True)


def paused(*flags, then="true"):
    command = [SIDELIGHT, "run", "--quiet", *flags, "--", "sh", "-c", f"echo; read line; {then}"]
    run = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    run.stdout.readline()
    return run


def inspect(task):
    return json.loads(subprocess.check_output([SIDELIGHT, "inspect", task, "--format", "json"]))


def hooks():
    """Each kind of hook call, beside a process that only reads the same payload."""
    Path("../hooked.toml").write_text("name = 'hooked'\nhooks.dialect = 'claude-code'\n")
    run, times, text = paused("--id", "hooks", "--adapter", "../hooked.toml"), {}, Path("A").read_text()
    hook = [SIDELIGHT, "hook", "--dialect", "claude-code", "--task", "hooks"]
    for number in range(ROUNDS * 5):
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
    seen = inspect("hooks")
    assert seen["runs"][0]["telemetry"][1]["coverage"] == "complete" and len(seen["children"]) == ROUNDS * 5
    for name, pairs in times.items():
        ours, bare = zip(*pairs, strict=True)
        show(f"hook: {name}", ours, ("cat", bare))


def start():
    run = [SIDELIGHT, "run", "--quiet", "--input", "A", "--input", "B", "--input", "C", "--", "true"]
    ours, traced = zip(
        *((timed(*run), timed("strace", "-o", "/dev/null", "true")) for _ in range(ROUNDS * 5)), strict=True
    )
    show("run of true, with three inputs", ours, ("strace", traced))


def scan(count=90_000):
    for number in range(count):
        path = Path(f"tree/{number // 20}/{number}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"file {number}\n" * 300)
    os.sync()
    search, pairs = ["sh", "-c", "rg -j1 absent tree || true"], []
    for number in range(ROUNDS):
        pairs.append((timed(SIDELIGHT, "run", "--quiet", "--id", f"scan{number}", "--", *search), timed(*search)))
        # A fast run that lost an open does not count.
        assert sum(file["observed"][0]["access"] == "opened" for file in inspect(f"scan{number}")["files"]) == count
    ours, bare = zip(*pairs, strict=True)
    show(f"rg -j1 over {count:,} watched files", ours, ("bare", bare))


def stalled_observer():
    """How long a reader waits for an observer that has been stopped."""
    waits = []
    for _ in range(3):
        run = paused("--input", "A", then="head -1 A")
        pid = run.pid
        for _ in ("init", "observer"):
            pid = int(Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[0])
        os.kill(pid, signal.SIGSTOP)
        started = time.perf_counter()
        os.write(run.stdin.fileno(), b"\n")
        assert run.stdout.readline()
        waits.append(time.perf_counter() - started)
        run.communicate()
    show("an open held by a stopped observer", waits)


with tempfile.TemporaryDirectory() as scratch:
    os.environ["SIDELIGHT_STORE"] = f"{scratch}/store"
    os.mkdir(f"{scratch}/work")
    os.chdir(f"{scratch}/work")
    for name in "ABC":
        Path(name).write_text("".join(f"{name} line {line}\n" for line in range(400)))
    hooks()
    start()
    stalled_observer()
    scan()
