"""Line evidence on real transcripts: how true it is, and what it costs. `collect.py` lays them out."""

import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import truth
from stage import spread, timed

TIMED_SESSIONS = 60
# A process starts with its parent's peak as its own, so the parent must be a small one.
PEAK_OF_CHILD = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def sessions(stage):
    assert stage.transcripts, "it needs --transcripts FOLDER"
    folders = (Path(folder) for folder, names, _ in os.walk(stage.transcripts) if "checkout" in names)
    found = [(folder, path) for folder in sorted(folders) for path in sorted(folder.glob("*.json*"))[:1]]
    assert found, f"no folder under {stage.transcripts} holds a transcript and its `checkout`"
    return found


def coverage(stage, session, transcript, *flags):
    command = [stage.sidelight, "coverage", transcript, "--format", "json", *flags]
    done = subprocess.run(command, cwd=session / "checkout", capture_output=True, check=False)
    return json.loads(done.stdout) if done.returncode == 0 else None


def numbers(ranges):
    return {number for first, last in ranges for number in range(first, last + 1)}


def count_decided(report, known, counts, key):
    """A file is found to be partial if three telling lines are not shown, or all that is left of it."""
    for file in report["files"]:
        lines = known.lines(os.path.relpath(file["path"], known.checkout))
        absent = sum(truth.is_telling(lines[n - 1]) for n in numbers(file["not_shown"]) if n <= len(lines))
        counts[f"touched {key}"] += 1
        counts[f"decided {key}"] += absent >= 3 or not file["undecided"]


def judge(stage, session, transcript, counts, miss):
    whole = coverage(stage, session, transcript)
    if whole is None:
        return miss("not read", session)
    counts["read"] += 1
    known = truth.Truth(session)
    count_decided(whole, known, counts, "by session")
    recorded = [agent["name"] for agent in whole["agents"] if agent["source"]]
    for agent in recorded:
        alone = whole if len(whole["agents"]) == 1 else coverage(stage, session, transcript, f"--agent={agent}")
        count_decided(alone, known, counts, "by agent")

    # A missing subagent leaves every line undecided, which would hide a wrong `not_shown`.
    came = set().union(*known.came.values())
    names = {name for name, _ in came} | {os.path.relpath(file["path"], known.checkout) for file in whole["files"]}
    flags = [f"--agent={agent}" for agent in recorded] + [f"--path={name}" for name in names]
    report = coverage(stage, session, transcript, *flags)
    files = {os.path.relpath(file["path"], known.checkout): file for file in report["files"]}
    shown = {(name, n) for name, file in files.items() for n in numbers(file["shown"])}
    absent = {(name, n) for name, file in files.items() for n in numbers(file["not_shown"])}
    for kind, lines in [*known.came.items(), ("all", came)]:
        counts[f"came {kind}"] += len(lines)
        counts[f"found {kind}"] += len(lines & shown)
    counts["not shown"] += len(absent)
    counts["wrongly not shown"] += len(came & absent)
    unknown = "\n".join(known.unknown)
    for name, file in files.items():
        own = {n for other, n in came if other == name}
        wrong = truth.wrongly_shown(known, unknown, name, numbers(file["shown"]), own)
        counts["wrongly shown"] += len(wrong)
        wrongly_absent = own & numbers(file["not_shown"])
        misses = {
            "wrongly shown": wrong,
            "wrongly not shown": wrongly_absent,
            "not found": own - numbers(file["shown"]),
        }
        for kind, lines in misses.items():
            for stretch in truth.stretches(sorted(lines)):
                miss(kind, f"{session} {name} {stretch[0]}-{stretch[-1]}")


def accuracy(stage):
    found, counts = sessions(stage), Counter()
    with open(stage.misses or os.devnull, "w") as log:
        for session, transcript in found:
            judge(stage, session, transcript, counts, lambda kind, where: print(f"{kind}: {where}", file=log))
    stage.heading("transcripts", f"Line evidence on {len(found)} transcripts")

    def share(name, part, whole, target=None, is_met=None):
        ratio = part / whole if whole else 0
        stage.row(name, f"{part:,} of {whole:,} ({ratio:.3%})", target, target and is_met(ratio))

    share("read", counts["read"], len(found), "all", lambda ratio: ratio == 1)
    share("found", counts["found all"], counts["came all"], "99%", lambda ratio: ratio >= 0.99)
    for kind in ["reads", "searches", "diffs"]:
        share(f"  in {kind}", counts[f"found {kind}"], counts[f"came {kind}"])
    rare = ("under 1 in 10,000", lambda ratio: ratio < 0.0001)
    share("wrongly shown", counts["wrongly shown"], counts["found all"] + counts["wrongly shown"], *rare)
    share("wrongly not shown", counts["wrongly not shown"], counts["not shown"], *rare)
    share("whole or partial", counts["decided by agent"], counts["touched by agent"], "90%", lambda ratio: ratio >= 0.9)
    share("  of whole sessions", counts["decided by session"], counts["touched by session"])


def speed(stage):
    """Each session's paths are rewritten to lead to its checkout, which agentcov needs."""
    found = sessions(stage)
    beside_tools, beside_peer, floors, totals = [], [], [], Counter()
    for session, original in found[:: max(1, len(found) // TIMED_SESSIONS)]:
        with tempfile.TemporaryDirectory(dir=stage.folder) as scratch:
            checkout, transcript = Path(scratch, "checkout"), Path(scratch, original.name)
            shutil.copytree(session / "checkout", checkout, symlinks=True)
            root = truth.Truth(session).root or "\0"
            transcript.write_bytes(original.read_bytes().replace(root.encode(), bytes(checkout)))
            if coverage(stage, Path(scratch), transcript) is None:
                continue
            racing = contenders(stage, checkout, transcript) | {"rg alone": partial(only_read, checkout, transcript)}
            times = stage.in_turn(racing, rounds=min(stage.rounds, 3))
        best = {name: min(seconds) for name, seconds in times.items()}
        totals.update(best)
        beside_tools.append(best["sidelight"] / best["jq and rg"])
        if "agentcov" in best:
            beside_peer.append(best["agentcov"] / best["sidelight"])
            floors.append(best["agentcov"] / best["rg alone"])
    stage.heading("transcript-time", f"Time for each of {len(beside_tools)} of those transcripts")
    stage.row("sidelight", f"{totals['sidelight'] / len(beside_tools) * 1000:.0f} ms on average")
    stage.row("beside jq and rg", spread(beside_tools, "x"), "at most 4x", median(beside_tools) <= 4)
    if beside_peer:
        figure = f"{spread(beside_peer, 'x', 1)} as fast, on {len(beside_peer)}"
        stage.row("beside agentcov", figure, "15 times as fast", median(beside_peer) >= 15)
        stage.row("  rg alone beside it", f"{spread(floors, 'x', 1)} as fast")


def only_read(checkout: Path, transcript: Path) -> float:
    """The floor: one read of the same bytes on all cores, with nothing parsed or matched."""
    return timed("rg", "--hidden", "--count", "--include-zero", "^\\{", ".", transcript, cwd=checkout)


def median(values):
    return sorted(values)[len(values) // 2]


def stays_in(checkout: Path, transcript: Path) -> bool:
    """agentcov writes its records into every working folder that a transcript names."""
    folders = re.findall(r'"(?:cwd|workdir)\\*": ?\\*"([^"\\]*)', transcript.read_text(errors="replace"))
    return all(Path(os.path.normpath(checkout / folder)).is_relative_to(checkout) for folder in folders)


def contenders(stage, checkout, transcript):
    def tools():
        # Neither may stop early: `rg` finds nothing, and says so with status 1.
        return timed("sh", "-c", 'jq empty "$0"; rg -j1 -q NOTHING-HAS-THIS .; true', transcript, cwd=checkout)

    def peer():
        shutil.rmtree(checkout / ".agentcov", ignore_errors=True)
        return timed("agentcov", "backfill", "--path", transcript, cwd=checkout) + timed(
            "agentcov", "summary", cwd=checkout
        )

    found = {"jq and rg": tools, "sidelight": lambda: timed(stage.sidelight, "coverage", transcript, cwd=checkout)}
    # It reads neither opencode's nor Gemini CLI's, which are one document.
    with transcript.open("rb") as file:
        if shutil.which("agentcov") and len(file.readline()) > 10 and stays_in(checkout, transcript):
            found["agentcov"] = peer
    return found


def write_large_session(files, megabytes):
    """Makes source-like files, and a Claude Code transcript in which nearly all text is read from them or printed."""
    chance = random.Random(1)
    words = ["".join(chance.choices("etaoinshrdlucmfw", k=chance.randint(3, 9))) for _ in range(5000)]

    def line():
        return "    " * chance.randint(0, 3) + chance.choice(["}", "", *[" ".join(chance.choices(words, k=6))] * 6])

    names = [f"src/{n // 1000}/{n // 20 % 50}/file{n}.rs" for n in range(files)]
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("".join(f"{line()}\n" for _ in range(120)))
    with open(f"../large-{files}.jsonl", "w") as transcript:
        call = 0
        while transcript.tell() < megabytes * 1e6:
            call += 1
            name = names[call * 7 % files]
            lines = Path(name).read_text().splitlines()[:100]
            tool, arguments = "Read", {"file_path": f"/project/{name}"}
            text = "\n".join(f"{number}\t{line}" for number, line in enumerate(lines, 1))
            if call % 3 == 0:
                tool, arguments, text = "Bash", {"command": "make test"}, "\n".join(line() for _ in range(100))
            use = {"type": "tool_use", "id": f"call{call}", "name": tool, "input": arguments}
            result = {"type": "tool_result", "tool_use_id": f"call{call}", "content": text}
            for role, block in [("assistant", use), ("user", result)]:
                record = {"type": role, "cwd": "/project", "message": {"role": role, "content": [block]}}
                print(json.dumps(record), file=transcript)


def large(stage):
    files, megabytes = stage.size(90_000), stage.size(200)
    stage.enter(f"session-{files}", lambda: write_large_session(files, megabytes))
    transcript = Path(f"../large-{files}.jsonl").resolve()
    stage.heading("large-transcript", f"A transcript of {megabytes} MB, and {files:,} files")
    tools = contenders(stage, Path.cwd(), transcript)
    tools.pop("agentcov", None)
    stage.compare(stage.in_turn(tools, rounds=min(stage.rounds, 3)), most=4)
    for name, flags in [("memory", []), ("  with --path .", ["--path", "."])]:
        command = [sys.executable, "-c", PEAK_OF_CHILD, stage.sidelight, "coverage", transcript, *flags]
        headline, *_, kibibytes = subprocess.check_output(command, text=True).splitlines()
        assert not headline.startswith(("0 ", "No ")), f"it printed {headline!r}"
        peak = int(kibibytes) * 1024 / 1e6
        target = "200 MB" if stage.scale == 1 else None
        stage.row(name, f"{peak:.0f} MB{stage.growth(name, peak)}", target, peak <= 200)


def repetitive(stage):
    """No file explains a log, and its lines end alike. That is the worst case for text that has left the memory."""

    def write() -> None:
        with open(transcript, "w") as file:
            while file.tell() < megabytes * 1e6:
                requests = (chance.getrandbits(64) for _ in range(500))
                log = "".join(f"request {request} was answered by the cache in good time\n" for request in requests)
                print(json.dumps({"type": "user", "message": {"role": "user", "content": log}}), file=file)

    megabytes, chance = stage.size(100), random.Random(1)
    transcript = stage.folder / f"log-{megabytes}.jsonl"
    stage.enter(f"log-{megabytes}", write)
    stage.heading("log-transcript", f"A transcript of {megabytes} MB, all of it a log")
    command = [stage.sidelight, "coverage", transcript, "--path", "."]
    in_memory = partial(timed, *command, env={**os.environ, "TMPDIR": "/nowhere"})
    times = stage.in_turn({"all in memory": in_memory, "sidelight": partial(timed, *command)}, min(stage.rounds, 3))
    stage.compare(times, most=1.5)
