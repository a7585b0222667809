"""What `sessions` and `check` cost, and whether a reviewer that is shown a real commit's diff passes."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

import transcripts
from sessions import MOST_GROWTH, Host
from stage import spread, timed

COMMITS = 500
COMMIT = "git add -A; git -c user.name=b -c user.email=b@example.com commit -qm c --allow-empty"


def source(name, count=100):
    return "".join(f"value_{hashlib.sha256(f'{name}{n}'.encode()).hexdigest()[:30]} = {n}\n" for n in range(count))


def records(session, turns):
    """Each turn is a prompt, a command, its output and an answer."""
    for number, (prompt, command, output, answer) in enumerate(turns):
        call = {"type": "tool_use", "id": str(number), "name": "Bash", "input": {"command": command}}
        result = {"type": "tool_result", "tool_use_id": str(number), "content": output}
        for role, content in [("user", prompt), ("assistant", [call]), ("user", [result]), ("assistant", answer)]:
            message = {"role": role, "content": content}
            yield json.dumps({"type": role, "sessionId": session, "cwd": os.getcwd(), "message": message}) + "\n"


def enter_repository(stage):
    def make():
        subprocess.run(f"git init -q; {COMMIT}", shell=True, check=True)
        for number in range(200):
            Path(f"f{number}.py").write_text(source(number))

    stage.enter("checks", make)


def home_with(stage, count):
    """Gives the environment of a user who has so many sessions here, and their transcripts, newest first."""
    home = stage.folder / f"home-{count}"
    project = home / ".claude/projects" / re.sub("[^A-Za-z0-9]", "-", os.getcwd())
    shutil.rmtree(home, ignore_errors=True)
    project.mkdir(parents=True)
    paths = [project / f"{number:08}.jsonl" for number in range(count)]
    for number, path in enumerate(paths):
        turns = [("Look", f"cat f{(number + n) % 200}.py", source((number + n) % 200), "Done.") for n in range(3)]
        path.write_text("".join(records(path.stem, turns)))
        os.utime(path, (time.time() - number,) * 2)
    return {"HOME": str(home), "PATH": os.environ["PATH"]}, paths


def grew(stage, name, seconds):
    ratio = seconds[1] / seconds[0]
    figure = f"{seconds[0] * 1000:.0f} ms, then {seconds[1] * 1000:.0f} ms: {ratio:.1f}x"
    stage.row(name, figure, f"at most {MOST_GROWTH}x", ratio <= MOST_GROWTH)


def listing(stage):
    enter_repository(stage)
    environment, paths = home_with(stage, stage.size(5000))
    stage.heading("sessions", f"The newest 20 of {len(paths):,} sessions")
    contenders = {
        "find and jq": lambda: timed("sh", "-c", 'find "$0"; jq empty "$@"', environment["HOME"], *paths[:20]),
        "sidelight": lambda: timed(stage.sidelight, "sessions", env=environment),
    }
    stage.compare(stage.in_turn(contenders), most=2)


def growth(stage):
    enter_repository(stage)
    stage.heading("check-growth", "Ten times the size")
    sizes = [stage.size(500), stage.size(500) * 10]

    def best(*arguments, **options):
        return min(timed(stage.sidelight, *arguments, **options) for _ in range(min(stage.rounds, 3)))

    def saved(turns):
        (path := stage.folder / "turns.jsonl").write_text("".join(records("s", turns)))
        return path

    homes = (home_with(stage, size)[0] for size in sizes)
    grew(stage, "sessions, with --diff", [best("coverage", "--since=7d", "--diff=HEAD", env=home) for home in homes])

    def turn(n):
        name = f"f{n % 200}.py"
        return f"Review {name}", f"cat -n {name}", numbered(source(n % 200)), f"See {name}:7 and f{n % 7}.py:9."

    turns = [stage.size(100), stage.size(100) * 10]
    grew(stage, "turns, for check", [best("check", saved(map(turn, range(count)))) for count in turns])

    seconds = []
    for size in sizes:
        names = [f"g{n}.py" for n in range(size // 2 + 1)]
        stage.enter(f"many-{size}", lambda names=names: [Path(name).write_text(source(name, 20)) for name in names])
        output = "".join(source(name, 20) for name in names)
        seconds.append(best("coverage", saved([("Look", f"cat {' '.join(names)}", output, "Done.")])))
    grew(stage, "files in one call", seconds)


def numbered(text):
    return "".join(f"{number:6}\t{line}\n" for number, line in enumerate(text.splitlines(), 1))


def notice(stage):
    """A hook that comes from a run's environment gives no notice, and is otherwise the same."""
    enter_repository(stage)

    def stops(*flags):
        host, seconds = Host(stage, is_wrapped=False), 0
        host.hook += flags
        for number in range(stage.size(20)):
            host.prompt("Go on")
            for name in range(number * 10, number * 10 + 10):
                host.call(f"cat -n f{name % 200}.py", numbered(source(name % 200)))
            host.write("assistant", answer := f"See f{number * 10 % 200}.py:7.")
            seconds += host.tell("Stop", last_assistant_message=answer)
        shutil.rmtree(host.home)
        return seconds

    stage.heading("notice", "The stops of a session, with and without the notice")
    times = stage.in_turn({"without": lambda: stops("--task", "t"), "sidelight": stops}, rounds=min(stage.rounds, 5))
    stage.compare(times, most=1.25)


def real_time(stage):
    found, beside_tools, beside_coverage = transcripts.sessions(stage), [], []
    for session, transcript in found[:: max(1, len(found) // transcripts.TIMED_SESSIONS)]:
        if transcripts.coverage(stage, session, transcript) is None:
            continue
        checkout = session / "checkout"
        contenders = transcripts.contenders(stage, checkout, transcript)
        contenders.pop("agentcov", None)
        contenders["check"] = lambda path=transcript, place=checkout: timed(stage.sidelight, "check", path, cwd=place)
        best = {name: min(times) for name, times in stage.in_turn(contenders, rounds=min(stage.rounds, 3)).items()}
        beside_tools.append(best["check"] / best["jq and rg"])
        beside_coverage.append(best["check"] / best["sidelight"])
    stage.heading("check-time", f"`check` on each of {len(beside_tools)} of those transcripts")
    for name, ratios, most in [("beside jq and rg", beside_tools, 2), ("beside coverage", beside_coverage, 1.5)]:
        stage.row(name, spread(ratios, "x"), f"at most {most}x", transcripts.median(ratios) <= most)


def real_warnings(stage):
    """Lists each warning in the file of --misses, for somebody to judge."""
    counts = Counter()
    with open(stage.misses or os.devnull, "a") as log:
        for session, transcript in transcripts.sessions(stage):
            command = [stage.sidelight, "check", transcript, "--format", "json"]
            done = subprocess.run(command, cwd=session / "checkout", capture_output=True, check=False)
            findings = json.loads(done.stdout)["findings"] if done.returncode == 0 else []
            warnings = [finding for finding in findings if finding["level"] == "warning"]
            counts.update(["sessions", *(["with a warning"] if warnings else []), *(one["code"] for one in warnings)])
            log.writelines(f"{warning['code']}: {session} {warning['message']}\n" for warning in warnings)
    stage.heading("check-warnings", "The warnings of `check` on those transcripts")
    for name, count in counts.items():
        target = "1 in 10" if name == "with a warning" else None
        stage.row(name, f"{count:,}", target, count * 10 <= counts["sessions"])


def real_commits(stage):
    """Each commit's reviewer is shown `git diff`, and then all of it but one changed line."""
    repositories = stage.transcripts.glob("**/.checkouts/*/.git/commondir")
    checkouts = list({path.read_text(): path.parent.parent for path in sorted(repositories)}.values())
    assert checkouts, "no checkout under --transcripts leads to its repository"
    counts = Counter()
    for checkout in checkouts:
        os.chdir(checkout)
        ordinary = ["--exclude=*entire/*", "--branches", "--min-parents=1", "--max-parents=1"]
        commits = subprocess.check_output(["git", "rev-list", *ordinary], text=True).split()
        for commit in commits[: stage.size(COMMITS) // len(checkouts) + 10]:
            counts[judge_commit(stage, commit)] += 1
    stage.heading("commits", f"A reviewer that is shown the diff of each of {counts.total()} commits")
    for name, count in counts.items():
        stage.row(name, f"{count:,}", "none" if name.startswith("wrongly") else None, False)


def judge_commit(stage, commit):
    done = subprocess.run(["git", "diff", f"{commit}^!"], capture_output=True, check=False)
    diff = done.stdout.decode(errors="replace")
    if done.returncode != 0 or not diff:
        return "empty or incomplete"

    def check(shown):
        with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as file:
            file.writelines(records("s", [("Review", "git diff", shown, "Fine.")]))
            file.flush()
            command = [stage.sidelight, "check", file.name, f"--diff={commit}^!", "--format=json"]
            return json.loads(subprocess.run(command, capture_output=True, check=False).stdout)

    whole = check(diff)
    left = [finding["path"] for finding in whole["findings"]]
    if whole["total"]["shown"] != whole["total"]["lines"]:
        is_hidden = all(f" and b/{path} differ" in diff or f"Binary files a/{path} " in diff for path in left)
        with open(stage.misses or os.devnull, "a") as log:
            print(f"not all of {commit}: {left}", file=log)
        return "hidden by git" if is_hidden else "wrongly failed"
    lines = Counter(line[1:].strip() for line in diff.split("\n"))
    long = [line for line in diff.split("\n") if re.match(r"[-+][^-+].{40}", line) and lines[line[1:].strip()] == 1]
    long = [line for line in long if "Subproject commit" not in line]
    if long and not whole["not_required"] and check(diff.replace(f"\n{long[-1]}\n", "\n"))["verdict"] == "pass":
        with open(stage.misses or os.devnull, "a") as log:
            print(f"passed without a line of {commit}", file=log)
        return "wrongly passed"
    return "right"
