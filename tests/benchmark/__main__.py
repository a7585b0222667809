"""Times Sidelight beside the bare work and its peers, in turn, in one run. It needs root.

A missed target is printed. Only a lost open or a wrong record fails the run.
"""

import argparse
import os
import platform
import shutil
import sys
import tempfile
from pathlib import Path

import growth
import hooks
import targets
from stage import Stage

CASES = {
    "scan": targets.scan,
    "processes": targets.short_processes,
    "cargo": targets.cargo_check,
    "swarm": targets.swarm,
    "bystander": targets.bystander,
    "start": targets.start,
    "seal-file": targets.seal_file,
    "seal-folder": targets.seal_folder,
    "read": targets.read_input,
    "inspect": growth.inspect,
    "list": growth.list_tasks,
    "memory": growth.memory,
    "reopen": growth.reopen,
    "groups": growth.more_workers_than_groups,
    "hooks": hooks.hooks,
    "stall": hooks.stalled_observer,
}

parser = argparse.ArgumentParser(prog="tests/benchmark", description=__doc__)
parser.add_argument("sidelight", type=Path, help="a release build")
parser.add_argument("cases", nargs="*", metavar="CASE", help=f"some of {', '.join(CASES)} [default: all]")
parser.add_argument("--rounds", type=int, default=15, help="how often each is timed [default: 15]")
parser.add_argument("--scale", type=float, default=1, help="multiplies every size [default: 1]")
parser.add_argument("--growth", action="store_true", help="then measure again at ten times the sizes")
parser.add_argument("--folder", type=Path, help="where to make the files, and keep them for the next run")
args = parser.parse_intermixed_args()

for case in set(args.cases) - set(CASES):
    parser.error(f"there is no case {case}")
if args.rounds < 1 or not args.scale > 0:
    parser.error("--rounds and --scale must be above zero")
if os.geteuid() != 0:
    parser.error("it needs root")
for program in [args.sidelight.resolve(), "cargo", "fatrace", "openssl", "rg", "setpriv", "strace"]:
    if not shutil.which(program) and (program != "cargo" or "cargo" in (args.cases or CASES)):
        parser.error(f"cannot find the program {program}")

with tempfile.TemporaryDirectory(prefix="benchmark-") as scratch:
    folder = (args.folder or Path(scratch)).resolve()
    print(f"Linux {platform.release()}, {os.cpu_count()} cores. Medians, with the range over the rounds.")
    stage = Stage(args.sidelight.resolve(), folder, args.scale, args.rounds)
    stages = [stage, stage.grown()] if args.growth else [stage]
    for case in args.cases or CASES:
        for stage in stages:
            try:
                CASES[case](stage)
            except AssertionError as fault:
                sys.exit(f"{case} does not count: {fault}")
            finally:
                stage.clear_store()
    print(f"\nMissed: {'; '.join(stage.missed) or 'no target'}.")
