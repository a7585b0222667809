"""Whether `check --diff` passes the real reviews that were shown all of their change, and fails the others."""

import json
import os
import re
import subprocess
from collections import Counter

import transcripts
import truth

MOST_COMMITS = 30
BLOBS = re.compile(r"^index (\w{7})\w*\.\.(\w{7})", re.MULTILINE)
SUMMARY = re.compile(r"\d+ files? changed(?:, \d+ \w+\(.\))*")


def git(checkout, *arguments):
    command = ["git", "-c", "core.bare=false", *arguments]
    done = subprocess.run(command, cwd=checkout, capture_output=True, check=False)
    return done.stdout.decode(errors="replace") if done.returncode == 0 else ""


def rebuilt_base(checkout, exchanges):
    """An earlier commit whose diff up to HEAD has the summary, or the blobs, that the agent got from `git diff`."""
    got = "\n".join(text for _, call, text in exchanges if re.search(r"git .*diff", " ".join(truth.strings(call))))
    summaries, blobs = set(SUMMARY.findall(got)), set(BLOBS.findall(got))
    if summaries or blobs:
        for base in git(checkout, "rev-list", f"--max-count={MOST_COMMITS}", "HEAD~1").split():
            diff = git(checkout, "diff", "--shortstat", "--patch", base, "HEAD")
            if diff and (diff.split("\n")[0].strip() in summaries or set(BLOBS.findall(diff)) == blobs):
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
    """Judges a review of its own change, and of one that starts a commit earlier."""
    checkout = (session / "checkout").resolve()
    exchanges = [exchange for path in session.glob("**/*.json*") for exchange in truth.exchanges(path)]
    is_review = any(re.match(r"\W*(please )?review", text, re.IGNORECASE) for _, call, text in exchanges if not call)
    base = is_review and rebuilt_base(checkout, exchanges)
    if base:
        yield verdict(stage, checkout, transcript, exchanges, base)
        yield "one commit more: " + verdict(stage, checkout, transcript, exchanges, f"{base}~1")


def verdict(stage, checkout, transcript, exchanges, base):
    command = [stage.sidelight, "check", transcript, f"--diff={base}..HEAD", "--format=json"]
    done = subprocess.run(command, cwd=checkout, capture_output=True, check=False)
    if done.returncode > 1:
        return "refused"
    answer = json.loads(done.stdout)
    excused = [os.path.relpath(checkout / file["path"], checkout) for file in answer["not_required"]]
    received = "\n".join(text for _, _, text in exchanges)
    if any(lines_that_never_came(git(checkout, "diff", base, "HEAD"), received, excused)):
        return "wrongly passed" if answer["verdict"] == "pass" else "not shown all, and failed"
    return "shown all, and passed" if answer["verdict"] == "pass" else "failed, though each line's text came"


def real_reviews(stage):
    counts = Counter()
    with open(stage.misses or os.devnull, "a") as log:
        for session, transcript in transcripts.sessions(stage):
            for result in judge(stage, session, transcript):
                counts[result] += 1
                print(f"{result}: {session}", file=log)
    stage.heading("reviews", f"`check --diff` on the {counts.total() // 2} reviews whose diff can be rebuilt")
    for name, count in counts.items():
        stage.row(f"{name} ", f"{count:,}", "none" if "wrongly" in name else None, False)
