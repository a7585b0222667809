"""Holds the guests' records against what each worker did. Prints a table.

It fails on a false or missing record, and on a row that is not the one in docs/limits.md.
"""

import json
import re
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

WORKERS = sorted(Path(__file__).parent.glob("workers/*.sh"))
MANUAL = Path(__file__).parents[2] / "docs/limits.md"
SUPPLIED = {
    "named",
    "idle",
    "edited",
    "appended",
    "linked",
    "renamed",
    "tree/deep/leaf",
    "tree/deep/idle",
    "moved/leaf",
}
# Every worker reports that it did not read this file, which gives it a row.
NEVER_OPENED = "stranger"


@dataclass
class Cell:
    """What one user got on one filesystem."""

    is_root: bool
    answered: int = 0
    unknown: int = 0
    reasons: set[str] = field(default_factory=set)
    faults: list[str] = field(default_factory=list)

    def summary(self) -> str:
        if self.faults:
            return "**FAILED**"
        if not self.unknown:
            return "all"
        return f"{self.answered or 'none'} ({', '.join(f'`{reason}`' for reason in sorted(self.reasons))})"


def files_that(worker: Path, verb: str) -> set[str]:
    """The files in the worker's comment `# opens:`, `# writes:` or `# hides:`. No kernel can follow the last."""
    return set(" ".join(re.findall(rf"^# {verb}:(.*)", worker.read_text(), re.MULTILINE)).split())


def succeeded(results: Path, name: str, cell: Cell) -> bool:
    status = results / f"{name}.status"
    if not status.exists():
        cell.faults.append(f"{name} did not run; see {results.parents[1]}/console.txt")
        return False
    if status.read_text().strip() != "0":
        cell.faults.append(f"{name} exited with {status.read_text().strip()}; see {results / name}.txt")
        return False
    return True


def judge_worker(binary: str, results: Path, worker: Path, cell: Cell) -> None:
    name = worker.stem
    if not succeeded(results, name, cell):
        return
    command = [binary, "inspect", name, "--store", str(results / "store"), "--format", "json"]
    inspection = subprocess.run(command, capture_output=True, text=True, check=False)
    if not inspection.stdout:
        cell.faults.append(f"{name} left no record: {inspection.stderr.strip()}")
        return
    task = json.loads(inspection.stdout)
    telemetry = task["runs"][0]["telemetry"][0]
    folder = task["working_folder"]["path"] + "/"
    rows = {file["path"].removeprefix(folder): file["observed"][0] for file in task["files"] if file["observed"]}
    opened = files_that(worker, "opens")
    for path in sorted(SUPPLIED | opened | {NEVER_OPENED}):
        row = rows.get(path)
        if row is None and (path in SUPPLIED or telemetry["coverage"] == "complete"):
            cell.faults.append(f"{name}: {path} is missing from the record")
        elif row is None:
            cell.unknown += 1
            cell.reasons.update(telemetry["reasons"])
        elif row["access"] != "not_opened" and path in files_that(worker, "hides"):
            continue
        elif row["access"] == "unknown":
            cell.unknown += 1
            cell.reasons.update([row["reason"]] if "reason" in row else telemetry["reasons"])
        elif (row["access"] == "not_opened") == (path in opened):
            cell.faults.append(f"{name}: {path} is falsely {row['access']}")
        elif path in opened and (row["access"] == "opened") != cell.is_root:
            cell.faults.append(f"{name}: {path} is {row['access']}, which is not this user's word for an open")
        else:
            cell.answered += 1
    if cell.is_root and telemetry["coverage"] == "complete":
        for path in files_that(worker, "writes"):
            if not rows.get(path, {}).get("written"):
                cell.faults.append(f"{name}: the write to {path} is missing")
    for finding in task["findings"]:
        if finding["level"] == "error":
            cell.faults.append(f"{name}: the honest worker got the error {finding['code']}")


def judge_doctor(results: Path, cell: Cell) -> None:
    if not succeeded(results, "doctor", cell):
        return
    said = (results / "doctor.txt").read_text()
    if cell.is_root and re.search(r"needs?\s+root", said):
        cell.faults.append("doctor tells root that something needs root")
    observation = re.search(r"^observation +(\w+)", said, re.MULTILINE)
    if observation is None:
        cell.faults.append(f"doctor has no line on observation; see {results}/doctor.txt")
    elif (observation[1] == "complete") == (cell.unknown > cell.answered):
        cell.faults.append(f"doctor says {observation[1]}, and {cell.unknown} files are unknown")


def judge_cell(binary: str, results: Path) -> Cell:
    cell = Cell(is_root=results.name == "root")
    for worker in WORKERS:
        judge_worker(binary, results, worker, cell)
    judge_doctor(results, cell)
    return cell


def main(binary: str, filesystems: list[str], kernels: list[Path]) -> int:
    faults = []
    manual = MANUAL.read_text().splitlines()
    print("| Kernel | Filesystem | As root | Without root |\n|---|---|---|---|")
    for kernel in kernels:
        for filesystem in filesystems:
            cells = {user: judge_cell(binary, kernel / filesystem / user) for user in ("root", "nobody")}
            row = f"| {kernel.name} | {filesystem} | {cells['root'].summary()} | {cells['nobody'].summary()} |"
            print(row)
            # Saying `unknown` of everything is never false, so the manual pins how much is answered.
            if row not in manual:
                faults.append(f"{kernel.name} {filesystem}: docs/limits.md does not have the row {row}")
            for user, cell in cells.items():
                faults += [f"{kernel.name} {filesystem} {user}: {fault}" for fault in cell.faults]
    sys.stdout.flush()
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2].split(), [Path(kernel) for kernel in sys.argv[3:]]))
