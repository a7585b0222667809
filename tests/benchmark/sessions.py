"""How the cost of an agent host's session grows. The hooks are called as Claude Code calls them."""

import json
import os
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path

from stage import timed
from tracers import paused
from transcripts import write_large_session

MOST_GROWTH = 12


class Host:
    """Writes a transcript for each agent, and times the hooks."""

    def __init__(self, stage, is_wrapped):
        self.stage, self.seconds, self.calls = stage, 0, 0
        self.home = Path(tempfile.mkdtemp(dir=stage.folder))
        (self.home / "s/subagents").mkdir(parents=True)
        stage.clear_store()
        self.hook = [stage.sidelight, "hook", "--adapter", "claude-code"]
        if is_wrapped:
            self.hook[2:] = ["--dialect", "claude-code", "--task", "t"]

    def transcript(self, agent=None):
        return self.home / (f"s/subagents/agent-{agent}.jsonl" if agent else "s.jsonl")

    def write(self, role, content, agent=None):
        with self.transcript(agent).open("a") as file:
            message = {"role": role, "content": content}
            print(json.dumps({"type": role, "cwd": os.getcwd(), "message": message}), file=file)

    def payload(self, event, agent=None, **keys):
        keys.update(session_id="s", cwd=os.getcwd(), hook_event_name=event, transcript_path=str(self.transcript()))
        return json.dumps({**keys, "agent_id": agent} if agent else keys).encode()

    def tell(self, event, agent=None, **keys):
        seconds = timed(*self.hook, input=self.payload(event, agent, **keys))
        self.seconds += seconds
        return seconds

    def prompt(self, text):
        self.tell("UserPromptSubmit", prompt=text)
        self.write("user", text)

    def call(self, command, output, agent=None):
        """Gives the time of its hook, and that of `cat` on the same payload."""
        self.calls += 1
        name, given = f"call{self.calls}", {"command": command}
        self.write("assistant", [{"type": "tool_use", "id": name, "name": "Bash", "input": given}], agent)
        self.write("user", [{"type": "tool_result", "tool_use_id": name, "content": output}], agent)
        calls = [{"tool_use_id": name, "tool_name": "Bash", "tool_input": given, "tool_response": output}]
        bare = timed("cat", input=self.payload("PostToolBatch", agent, tool_calls=calls))
        return self.tell("PostToolBatch", agent, tool_calls=calls), bare

    def costs(self):
        task = min(os.listdir(self.stage.store / "tasks"))
        seen = self.stage.inspect(task)
        assert all(run["telemetry"][1]["coverage"] == "complete" for run in seen["runs"]), "a hook was lost"
        page = subprocess.check_output([self.stage.sidelight, "inspect", task, "--format", "html"])
        stored = sum(file.stat().st_size for file in self.stage.store.rglob("*") if file.is_file())
        shutil.rmtree(self.home)
        return {"store": stored / 1e6, "hook time": self.seconds, "page": len(page) / 1e6}


def wrapped(stage, **options):
    (adapter := stage.folder / "hooked.toml").write_text("name = 'h'\nsubagents = true\nhooks.dialect = 'claude-code'")
    return paused(stage, [], "--id", "t", "--adapter", adapter, **options)


def compare_growth(stage, title, session, few):
    few = stage.size(few)
    rounds = [(session(few), session(few * 10)) for _ in range(min(stage.rounds, 3))]
    stage.heading(title, f"{few * 10:,} {title}, beside {few:,}")
    for name, unit in [("store", "MB"), ("hook time", "s"), ("page", "MB")]:
        small, large = (statistics.median(costs[side][name] for costs in rounds) for side in (0, 1))
        figure = f"{large:.2f} {unit} for {small:.2f} {unit}, {large / small:.1f}x"
        stage.row(name, figure, f"at most {MOST_GROWTH}x", large / small <= MOST_GROWTH)


def subagents(stage):
    """They run at the same time, and each searches 5,000 files."""

    def session(count):
        host = Host(stage, is_wrapped=True)
        search = f"for _ in $(seq {count}); do rg -j1 -q NOTHING tree || true; done; echo; read _"
        run = wrapped(stage, then=search)
        host.prompt("Search")
        for number in range(count):
            host.tell("PreToolUse", tool_use_id=f"d{number}", tool_name="Agent", tool_input={"prompt": "Review A"})
            host.tell("PostToolUse", tool_use_id=f"d{number}", tool_response={"agentId": f"a{number}"})
            host.write("user", "Review A", f"a{number}")
        os.write(run.stdin.fileno(), b"\n")
        assert run.stdout.readline(), "the worker failed"
        for number in range(count):
            host.call("rg NOTHING tree; head -5 A", "A line 0\nA line 1", f"a{number}")
            host.tell("SubagentStop", f"a{number}")
        run.communicate(b"\n")
        return host.costs()

    if not stage.smaller:
        stage.tree(stage.size(5000))
        compare_growth(stage, "subagents", session, 2)


def prompts(stage):
    """Under lasting hooks. Each prompt names a new file, which the agent then reads."""

    def session(count):
        host = Host(stage, is_wrapped=False)
        for name in names[:count]:
            host.prompt(f"Review {name}")
            host.call(f"head -20 {name}", "".join(Path(name).read_text().splitlines(keepends=True)[:20]))
            host.tell("Stop")
        return host.costs()

    if not stage.smaller:
        names = sorted(stage.tree(100))
        compare_growth(stage, "prompts", session, 10)


def calls(stage):
    def session(count):
        host, text = Host(stage, is_wrapped=True), Path("A").read_text()
        run = wrapped(stage)
        host.prompt("Review A")
        pairs[:] = [host.call("cat A", text) for _ in range(count)]
        run.communicate(b"\n")
        return host.costs()

    if stage.smaller:
        return
    pairs = []
    stage.tree(1)
    compare_growth(stage, "calls", session, 500)
    for name, part in [("first", pairs[:50]), ("last", pairs[-50:])]:
        ours, bare = zip(*part, strict=True)
        stage.heading(f"{name} calls", f"The hook after a tool, in the {name} {len(part)} of {len(pairs):,} calls")
        stage.compare({"cat": bare, "sidelight": ours}, most=3)


def stop(stage):
    files, megabytes = stage.size(2000), stage.size(10)
    stage.enter(f"session-{files}", lambda: write_large_session(files, megabytes))
    transcript = Path(f"../large-{files}.jsonl").resolve()

    def first_stop():
        host = Host(stage, is_wrapped=False)
        host.prompt("Review")
        with host.transcript().open("a") as file:
            file.write(transcript.read_text().replace('"/project', f'"{os.getcwd()}'))
        seconds = host.tell("Stop")
        host.costs()
        return seconds

    def tools():
        return timed("sh", "-c", 'jq empty "$0"; rg -j1 -q NOTHING-HAS-THIS .; true', transcript)

    stage.heading("stop", f"A stop, with {megabytes} MB of new transcript and {files:,} files")
    stage.compare(stage.in_turn({"jq and rg": tools, "sidelight": first_stop}, rounds=min(stage.rounds, 5)), most=4)


def idle_attachment(stage) -> list[str]:
    """Claude Code's flags for the floor: `true` as the hook of each event that Sidelight hears, and an idle MCP server."""
    plugin = stage.folder / "idle-plugin"
    events = ["SessionStart", "UserPromptSubmit", "PostToolBatch", "Stop", "SessionEnd"]
    hooks = {event: [{"hooks": [{"type": "command", "command": shutil.which("true")}]}] for event in events}
    for name, content in [(".claude-plugin/plugin.json", {"name": "idle"}), ("hooks/hooks.json", {"hooks": hooks})]:
        (plugin / name).parent.mkdir(parents=True, exist_ok=True)
        (plugin / name).write_text(json.dumps(content))
    server = {"command": stage.sidelight, "args": ["mcp", "--no-ledger"], "alwaysLoad": True}
    return [f"--plugin-dir={plugin}", f"--mcp-config={json.dumps({'mcpServers': {'idle': server}})}"]


def real_host(stage):
    """Claude Code itself, from the folder in SIDELIGHT_TEST_HOSTS, offline and on the tests' scripted model."""
    if stage.smaller or "SIDELIGHT_TEST_HOSTS" not in os.environ:
        return
    stage.tree(1)
    turns = [[["Bash", {"command": f"sed -n {n},{n + 5}p A"}]] for n in range(1, stage.size(50) + 1)]
    (script := stage.folder / "script.json").write_text(json.dumps({"main": turns}))
    model = [Path(__file__).resolve().parent.parent / "hosts/model.py", script, os.devnull]
    offline = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh", "python3", *model]
    claude = ["claude", "-p", "ROLE=main Review A", "--permission-mode", "dontAsk", "--allowedTools", "Bash"]

    def session(*command):
        with tempfile.TemporaryDirectory(dir=stage.folder) as home:
            variables = {
                "PATH": f"{os.environ['SIDELIGHT_TEST_HOSTS']}/node_modules/.bin:{os.environ['PATH']}",
                "HOME": home,
                "ANTHROPIC_API_KEY": "dummy",
                "ANTHROPIC_BASE_URL": "http://127.0.0.1:8765",
                "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            }
            return timed(*offline, *command, env=variables)

    stage.heading("host", f"A Claude Code session of {len(turns)} calls")
    contenders = {
        "bare": lambda: session(*claude),
        "hooks that do nothing": lambda: session(*claude, *idle_attachment(stage)),
        "sidelight": lambda: session(stage.sidelight, "run", "--", *claude),
    }
    stage.compare(stage.in_turn(contenders), most=1.2)
