"""Lays out the agent transcripts that a git repository keeps, for the benchmark's `transcripts` case.

Each session becomes a folder that holds its transcript and `checkout`, a link to the source as it was then. It finds
the checkpoints of Entire's refs, and Claude Code transcripts that are committed as plain files.
"""

import argparse
import json
import re
import subprocess
from pathlib import Path

CLAUDE_CODE_SESSION = re.compile(r"(.*/)?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\.jsonl")


class Repository:
    def __init__(self, path):
        self.path = path

    def git(self, *arguments):
        """The output, or None if git fails: a partial clone lacks some objects."""
        done = subprocess.run(["git", "-C", self.path, *arguments], capture_output=True, check=False)
        return done.stdout if done.returncode == 0 else None

    def text(self, *arguments):
        return (self.git(*arguments) or b"").decode(errors="replace")

    def files(self, revision):
        """Maps each path to its object and size."""
        rows = (row.split(maxsplit=4) for row in self.text("ls-tree", "-r", "-l", revision).splitlines())
        return {path: (blob, int(size)) for _, _, blob, size, path in rows if size.isdigit()}

    def commits_by_checkpoint(self):
        log = self.text("log", "--all", "--format=%H %(trailers:key=Entire-Checkpoint,valueonly,separator=%x20)")
        return {checkpoint: row.split()[0] for row in log.splitlines() for checkpoint in row.split()[1:]}

    def checkpoints(self):
        """Maps each session's id to its checkpoints: their time, id, transcript object and size."""
        sessions = {}
        for ref in self.text("for-each-ref", "--format=%(refname)").split():
            files = self.files(ref) if "entire/checkpoints" in ref else {}
            for path, (blob, size) in files.items():
                beside = files.get(path.replace("full.jsonl", "metadata.json"))
                if path.endswith("full.jsonl") and size and beside:
                    about = json.loads(self.text("cat-file", "blob", beside[0]))
                    row = (about.get("created_at", ""), about.get("checkpoint_id"), blob, size)
                    sessions.setdefault(about.get("session_id", blob), []).append(row)
        return sessions

    def source_of(self, transcript, checkpoint_commit):
        """The commit that a session started from, as far as can be told."""
        named = re.search(rb'"commit_hash":\s*"([0-9a-f]{40})"', transcript[:100_000])
        time = re.search(rb'"(?:timestamp|startTime)":\s*"([^"]+)"', transcript)
        guesses = [named and named[1].decode(), checkpoint_commit and f"{checkpoint_commit}^"]
        guesses += [time and self.text("rev-list", "-1", f"--before={time[1].decode()}", "HEAD").strip(), "HEAD"]
        commits = (self.text("rev-parse", "--verify", f"{guess}^{{commit}}").strip() for guess in guesses if guess)
        return next(commit for commit in commits if commit)

    def check_out(self, commit, folder):
        if not folder.exists():
            folder.mkdir(parents=True)
            for_git = ["git", "--git-dir", self.text("rev-parse", "--absolute-git-dir").strip(), "--work-tree", folder]
            index = {"GIT_INDEX_FILE": f"{folder}.index", "PATH": "/usr/local/bin:/usr/bin:/bin"}
            subprocess.run([*for_git, "read-tree", commit], env=index, check=True)
            # A file that a partial clone lacks is left out.
            subprocess.run([*for_git, "checkout-index", "-a"], env=index, capture_output=True, check=False)
            Path(index["GIT_INDEX_FILE"]).unlink()
            # As a worktree's would, this leads git to the repository, from which a review's diff can be rebuilt.
            (folder / ".git").mkdir()
            (folder / ".git/HEAD").write_text(f"{commit}\n")
            (folder / ".git/commondir").write_text(self.text("rev-parse", "--absolute-git-dir"))


def lay_out(repository, session, files, checkpoint_commit):
    """`files` maps names in the session's folder to their bytes. The transcript comes first."""
    commit = repository.source_of(next(iter(files.values())), checkpoint_commit)
    repository.check_out(commit, session.parent / ".checkouts" / commit)
    for name, content in files.items():
        (session / name).parent.mkdir(parents=True, exist_ok=True)
        (session / name).write_bytes(content)
    (session / "checkout").unlink(missing_ok=True)
    (session / "checkout").symlink_to(f"../.checkouts/{commit}")


def collect(repository, folder):
    commits = repository.commits_by_checkpoint()
    for name, checkpoints in repository.checkpoints().items():
        _, _, longest, _ = max(checkpoints, key=lambda checkpoint: checkpoint[3])
        first = next((commits[id_] for _, id_, _, _ in sorted(checkpoints) if id_ in commits), None)
        transcript = repository.git("cat-file", "blob", longest)
        lay_out(repository, folder / re.sub(r"\W", "-", name), {"transcript.jsonl": transcript}, first)
    committed = repository.files("HEAD")
    for path in filter(CLAUDE_CODE_SESSION.fullmatch, committed):
        stem = path.removesuffix(".jsonl")
        own = [path, *(other for other in committed if other.startswith(f"{stem}/"))]
        files = {f"transcript{one[len(stem) :]}": repository.git("cat-file", "blob", committed[one][0]) for one in own}
        lay_out(repository, folder / Path(stem).name, files, None)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path, help="a clone with all refs, as `git clone --mirror` makes")
    parser.add_argument("folder", type=Path, help="where to put the sessions")
    args = parser.parse_args()
    collect(Repository(args.repository), args.folder.resolve())
