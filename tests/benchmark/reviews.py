"""Whether `check --diff` passes the real reviews that were shown all of their change, and fails the others."""

import json
import os
import re
import subprocess
from collections import Counter

import transcripts
import truth

BLOBS = re.compile(r"^index (\w{7})\w*\.\.(\w{7})", re.MULTILINE)
SUMMARY = re.compile(r"\d+ files? changed(?:, \d+ \w+\(.\))*")


def git_diff(checkout, *arguments):
    done = subprocess.run(
        ["git", "-c", "core.bare=false", "diff", *arguments], cwd=checkout, capture_output=True, check=False
    )
    return done.stdout.decode(errors="replace") if done.returncode == 0 else ""


def rebuilt_base(checkout, exchanges):
    """A commit that the agent gave to `git diff`, if git's answer for it up to HEAD is still what the agent got."""
    outputs = {}
    for _, call, text in exchanges:
        for base in re.findall(r"git (?:\S+ )*?diff (?:-\S+ )*([0-9a-f]{7,40})\b", " ".join(truth.strings(call))):
            outputs[base] = outputs.get(base, "") + text
    for base, text in outputs.items():
        summary = git_diff(checkout, "--shortstat", base, "HEAD").strip()
        blobs, got = (set(BLOBS.findall(diff)) for diff in (git_diff(checkout, base, "HEAD"), text))
        if summary and got <= blobs and (got == blobs or summary in SUMMARY.findall(text)):
            return base
    return None


def lines_that_never_came(diff, received, excused):
    """A removed line must have come behind its sign, unless it moved."""
    for section in diff.split("\ndiff --git "):
        if not any(section.split("\n")[0].endswith(f" b/{path}") for path in excused):
            for line in section.partition("\n@@")[2].split("\n"):
                came = line.rstrip() if line.startswith("-") and f"\n+{line[1:]}\n" not in diff else line[1:].strip()
                if line[:1] in ("+", "-") and came not in received:
                    yield line


def judge(stage, session, transcript):
    checkout = (session / "checkout").resolve()
    exchanges = [exchange for path in session.glob("**/*.json*") for exchange in truth.exchanges(path)]
    is_review = any(re.match(r"\W*(please )?review", text, re.IGNORECASE) for _, call, text in exchanges if not call)
    base = is_review and rebuilt_base(checkout, exchanges)
    if not base:
        return None
    command = [stage.sidelight, "check", transcript, f"--diff={base}..HEAD", "--format=json"]
    done = subprocess.run(command, cwd=checkout, capture_output=True, check=False)
    if done.returncode > 1:
        return "refused"
    answer = json.loads(done.stdout)
    excused = [os.path.relpath(checkout / file["path"], checkout) for file in answer["not_required"]]
    received = "\n".join(text for _, _, text in exchanges)
    if any(lines_that_never_came(git_diff(checkout, base, "HEAD"), received, excused)):
        return "wrongly passed" if answer["verdict"] == "pass" else "not shown all, and failed"
    return "shown all, and passed" if answer["verdict"] == "pass" else "failed, though each line's text came"


def real_reviews(stage):
    counts = Counter()
    with open(stage.misses or os.devnull, "a") as log:
        for session, transcript in transcripts.sessions(stage):
            if result := judge(stage, session, transcript):
                counts[result] += 1
                print(f"{result}: {session}", file=log)
    stage.heading("reviews", f"`check --diff` on the {counts.total()} reviews whose diff can be rebuilt")
    for name, count in counts.items():
        stage.row(name, f"{count:,}", "none" if name.startswith("wrongly") else None, False)
