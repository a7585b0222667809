#!/usr/bin/env python3
"""Plays a scenario with Sidelight and a real worker. Usage: through_sidelight.py [RUN FLAGS] SCENARIO_FILE OUTPUT_DIR"""

import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

Json = dict[str, Any]
UNSUPPORTED = 77


def descendant(pid: int, name: str) -> int | None:
    thread = Path(f"/proc/{pid}/task/{pid}")
    if (thread / "comm").read_text().strip() == name:
        return pid
    found = (descendant(int(child), name) for child in (thread / "children").read_text().split())
    return next(filter(None, found), None)


class Player:
    def __init__(self, scenario: Json, store: Path, flags: list[str]) -> None:
        self.task: str = scenario["task"]
        self.flags = flags if scenario["telemetry"] else [*flags, "--no-observe"]
        self.store = store
        self.transcript = store / "transcript.json"
        if any(step["do"] == "show" for step in scenario["steps"]):
            self.flags = [*self.flags, f"--transcript={self.transcript}"]
        self.run: subprocess.Popen[str]
        os.chdir(scenario["working_folder"])
        os.environ["SIDELIGHT_STORE"] = str(store)

    def start(self, *arguments: str) -> None:
        """The worker is a shell. Its steps come on descriptor 3, since text on standard input may be any file's."""
        worker = ["bash", "-ec", 'while read -r -d "" step <&3; do eval "$step"; done']
        command = ["sidelight", "run", "--quiet", *self.flags, *arguments, "--", *worker]
        moved = ["sh", "-c", 'exec "$@" 3<&0 </dev/null', "sh", *command]
        self.run = subprocess.Popen(moved, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.have_worker("true")

    def have_worker(self, command: str) -> None:
        assert self.run.stdin and self.run.stdout
        print(f"{{ {command}; }} >/dev/null; echo done", end="\0", file=self.run.stdin, flush=True)
        if not self.run.stdout.readline():
            sys.exit(f"the worker failed at {command!r}")

    def kill_observer(self) -> None:
        summary = subprocess.check_output(["sidelight", "inspect", self.task, "--format", "summary"], text=True)
        observer = descendant(self.run.pid, "sidelight-watch")
        if observer is None or "SIDELIGHT_COVERAGE=unavailable" in summary:
            self.run.communicate()
            sys.exit(UNSUPPORTED)
        os.kill(observer, signal.SIGKILL)

    def show(self, name: str, first: int, last: int) -> None:
        """Writes the messages that a worker would have sent to its model."""
        lines = Path(name).read_text().splitlines(keepends=True)[first - 1 : last]
        call = {"type": "tool_use", "id": "1", "name": "read", "input": {"path": name}}
        result = {"type": "tool_result", "tool_use_id": "1", "content": "".join(lines)}
        turns = [("user", "Review this."), ("assistant", [call]), ("user", [result]), ("assistant", "Done.")]
        self.transcript.write_text(json.dumps([{"role": role, "content": content} for role, content in turns]))

    def play(self, step: Json) -> None:
        supply = [f"--input={name}" for name in step.get("inputs", [])] + [f"--message={step.get('message')}"]
        match step["do"]:
            case "dispatch":
                self.start("--id", self.task, *supply)
            case "reassign":
                self.start("--reassign", self.task, "--reason", step["reason"])
            case "follow_up":
                subprocess.check_call(["sidelight", "handoff", self.task, *supply])
            case "retrospective":
                subprocess.check_call(["sidelight", "handoff", self.task, "--retrospective", *supply])
            case "open":
                self.have_worker(shlex.join(["cat", step["path"]]))
            case "hash_verify":
                self.have_worker(shlex.join(["sidelight", "hash-verify", step["path"]]))
            case "show":
                self.show(step["path"], *step["lines"])
            case "withhold":
                self.flags = [*self.flags, f"--withhold={step['path']}"]
            case "declare_output":
                self.flags = [*self.flags, f"--produces={step['path']}"]
            case "write":
                self.have_worker(shlex.join(["printf", "%s", step["text"]]) + f" >{shlex.quote(step['path'])}")
            case "report":
                self.have_worker(shlex.join(["printf", "%s", step["text"]]) + ' >"$SIDELIGHT_REPORT"')
            case "return":
                self.run.communicate()
            case "lose_events":
                self.kill_observer()
            case "crash":
                self.kill_observer()
                self.run.kill()
                self.run.communicate()
                # No kill can be timed to fall within a write, so the tear itself is made by hand.
                stream = self.store / "tasks" / self.task / "observations/001.kernel.jsonl"
                os.truncate(stream, stream.stat().st_size - 9)
            case _:
                sys.exit(UNSUPPORTED)


def main() -> None:
    *flags, scenario_file, output = sys.argv[1:]
    scenario = json.loads(Path(scenario_file).read_text())
    player = Player(scenario, Path(output).resolve(), flags)
    for step in scenario["steps"]:
        player.play(step)


if __name__ == "__main__":
    main()
