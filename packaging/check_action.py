"""Lints action.yml and its example with actionlint, and runs its steps on a scratch pull request.

Usage: check_action.py SIDELIGHT. It stands in for GitHub's runner only as far as these steps need one.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import yaml

REPOSITORY = Path(__file__).resolve().parent.parent
ACTION = yaml.safe_load((REPOSITORY / "action.yml").read_text())
ADDED = [f"This is added line number {number} of the change.\n" for number in range(1, 5)]

# The base branch moves on after the feature leaves it, and the job gets a merge of the two, as on GitHub.
PULL_REQUEST = """
git init -q -b main origin; cd origin
printf '%s\\n' 'The first line of the notes.' '' '' '' >notes.md; git add .; git commit -qm base
git switch -qc feature; printf %s "$ADDED" >>notes.md; git commit -qam change
git switch -q main; sed -i '1i A line that is no part of the pull request.' notes.md; git commit -qam other
git switch -qc merge; git merge -q --no-edit feature
cd ..; git clone -q origin whole; git clone -q --depth 1 "file://$PWD/origin" shallow
git clone -q --single-branch --branch main "file://$PWD/origin" base
printf '{"pull_request": {"head": {"sha": "%s"}}}' "$(git -C origin rev-parse feature)" >event.json
"""


@dataclass
class Outcome:
    status: int
    summary: str
    log: str


def lint(scratch: Path) -> None:
    """actionlint reads only workflows, so the action's steps are given to it as one."""
    workflows = scratch / ".github/workflows"
    workflows.mkdir(parents=True)
    subprocess.run(["git", "init", "-q", scratch], check=True)
    shutil.copy(REPOSITORY / "action.yml", scratch)
    for number, block in enumerate((REPOSITORY / "docs/check.md").read_text().split("```yaml\n")[1:]):
        example = block.split("```")[0]
        assert "OWNER/sidelight@COMMIT" in example
        (workflows / f"example{number}.yml").write_text(example.replace("OWNER/sidelight@COMMIT", "./"))
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    outputs = {name: output["value"] for name, output in ACTION["outputs"].items()}
    job = {"runs-on": "ubuntu-latest", "outputs": outputs, "steps": ACTION["runs"]["steps"]}
    (workflows / "steps.yml").write_text(
        yaml.safe_dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"j": job}})
    )
    subprocess.run(["actionlint"], cwd=scratch, check=True)


def run_action(workspace: Path, environment: dict[str, str], given: dict[str, str]) -> Outcome:
    inputs = {name: about["default"] for name, about in ACTION["inputs"].items()} | given

    def fill(text: str) -> str:
        return re.sub(r"\$\{\{ inputs\.([\w-]+) \}\}", lambda found: inputs[found[1]], text)

    temporary = Path(tempfile.mkdtemp(dir=workspace))
    summary = temporary / "summary"
    output = temporary / "output"
    runner = {
        "GITHUB_ACTION_PATH": str(REPOSITORY),
        "GITHUB_OUTPUT": str(output),
        "GITHUB_STEP_SUMMARY": str(summary),
        "RUNNER_TEMP": str(temporary),
    }
    status, log = 0, ""
    for step in ACTION["runs"]["steps"]:
        own = {name: fill(value) for name, value in step.get("env", {}).items()}
        done = subprocess.run(
            [step["shell"], "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
            cwd=workspace / fill(step.get("working-directory", ".")),
            env=environment | runner | own,
            check=False,
            stdout=subprocess.PIPE,
            text=True,
        )
        status, log = done.returncode, log + done.stdout
        if status != 0:
            break
    report = Path(output.read_text().strip().removeprefix("report="))
    assert report.read_text() == summary.read_text()
    return Outcome(status, summary.read_text(), log)


def write_transcript(path: Path, shown: list[str]) -> None:
    call = {"id": "1", "function": {"name": "sh", "arguments": "cat notes.md"}}
    messages = [
        {"role": "user", "content": "Review the change"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "".join(shown)},
    ]
    path.write_text(json.dumps(messages))


def check_steps(workspace: Path, program: Path) -> None:
    (workspace / "bin").mkdir(parents=True)
    (workspace / "bin/sidelight").symlink_to(program)
    environment = {
        "PATH": f"{workspace}/bin:{os.defpath}",
        "HOME": str(workspace),
        "GITHUB_EVENT_PATH": f"{workspace}/event.json",
    }
    (workspace / ".gitconfig").write_text("[user]\nname = test\nemail = test@example.com\n")
    subprocess.run(["sh", "-ec", PULL_REQUEST], cwd=workspace, env=environment | {"ADDED": "".join(ADDED)}, check=True)
    write_transcript(workspace / "first half.json", ADDED[:2])
    write_transcript(workspace / "second.json", ADDED[2:])
    importing = [program, "import", "../first half.json", "--store", "../tasks"]
    subprocess.run(importing, cwd=workspace / "whole", env=environment, check=True)
    [task] = (workspace / "tasks/tasks").iterdir()

    def expect(status: int, words: list[str], inputs: dict[str, str], base: str = "main") -> None:
        given = {"working-directory": "whole", "source": "../first half.json"} | inputs
        outcome = run_action(workspace, environment | {"GITHUB_BASE_REF": base}, given)
        assert outcome.status == status, (given, outcome)
        assert all(word in outcome.summary + outcome.log for word in words), (given, outcome)
        assert ("This check failed" in outcome.summary) == (status == 2), (given, outcome)

    # In the merge that is checked out, these lines are 8 and 9.
    expect(1, ["FAIL", "2 of 4", "::error file=notes.md,line=7,endLine=8,"], {})
    expect(0, ["2 of 4"], {"fail-under": "50"})
    expect(0, ["PASS", "all 4"], {"source": "../first half.json\n../second.json\n"})
    expect(1, ["2 of 4"], {"source": task.name, "store": "../tasks", "fail-under": "90"})
    expect(0, ["2 of 4", "only reports"], {"diff": "HEAD~1", "fail-under": "0"}, base="")
    expect(2, ["not for a pull request"], {}, base="")
    expect(2, ["fetch-depth: 0"], {"working-directory": "shallow"})
    expect(2, ["lacks the pull request's head"], {"working-directory": "base"})
    expect(2, ["missing.json"], {"source": "missing.json", "fail-under": "0"})
    expect(2, ["found no review"], {"source": ""})
    expect(2, ["write 90"], {"fail-under": "0.9"})


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        lint(Path(scratch, "lint"))
        check_steps(Path(scratch, "workspace"), Path(sys.argv[1]).resolve())
    print("The action passed actionlint, and its steps gave each expected status and summary.")


if __name__ == "__main__":
    main()
