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

import checks
import growth
import lookups
import peer
import reviews
import rewrites
import sessions
import stall
import targets
import transcripts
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
    "inserts": rewrites.inserts,
    "inspect": growth.inspect,
    "list": growth.list_tasks,
    "lookups": lookups.which_and_trace,
    "memory": growth.memory,
    "export": growth.export_memory,
    "reopen": growth.reopen,
    "groups": growth.more_workers_than_groups,
    "subagents": sessions.subagents,
    "prompts": sessions.prompts,
    "calls": sessions.calls,
    "stop": sessions.stop,
    "host": sessions.real_host,
    "stall": stall.stalled_observer,
    "sessions": checks.listing,
    "check-growth": checks.growth,
    "notice": checks.notice,
    "large-transcript": transcripts.large,
    "log-transcript": transcripts.repetitive,
    "transcripts": transcripts.accuracy,
    "transcript-time": transcripts.speed,
    "transcript-peer": peer.compare,
    "transcript-check-time": checks.real_time,
    "transcript-warnings": checks.real_warnings,
    "transcript-commits": checks.real_commits,
    "transcript-reviews": reviews.real_reviews,
}
# These run only with --transcripts. They, `large-transcript` and `log-transcript` need neither root nor the tracers.
ON_REAL_SESSIONS = [case for case in CASES if case.startswith("transcript")]

parser = argparse.ArgumentParser(prog="tests/benchmark", description=__doc__)
parser.add_argument("sidelight", type=Path, help="a release build")
parser.add_argument("cases", nargs="*", metavar="CASE", help=f"some of {', '.join(CASES)} [default: all]")
parser.add_argument("--rounds", type=int, default=15, help="how often each is timed [default: 15]")
parser.add_argument("--scale", type=float, default=1, help="multiplies every size [default: 1]")
parser.add_argument("--growth", action="store_true", help="then measure again at ten times the sizes")
parser.add_argument("--folder", type=Path, help="where to make the files, and keep them for the next run")
parser.add_argument("--transcripts", type=Path, metavar="FOLDER", help="real sessions, as collect.py lays them out")
parser.add_argument("--misses", type=Path, metavar="FILE", help="where to list the lines that `transcripts` got wrong")
args = parser.parse_intermixed_args()
cases = args.cases or [case for case in CASES if args.transcripts or case not in ON_REAL_SESSIONS]
watches = any("transcript" not in case for case in cases)

for case in set(args.cases) - set(CASES):
    parser.error(f"there is no case {case}")
if args.rounds < 1 or not args.scale > 0:
    parser.error("--rounds and --scale must be above zero")
if watches and os.geteuid() != 0:
    parser.error("it needs root")
programs = ["cargo", "fatrace", "openssl", "setpriv", "strace"] if watches else []
programs += ["sqlite3"] if "inserts" in cases else []
for program in [args.sidelight.resolve(), "jq", "rg", *programs]:
    if not shutil.which(program) and (program != "cargo" or "cargo" in cases):
        parser.error(f"cannot find the program {program}")

with tempfile.TemporaryDirectory(prefix="benchmark-") as scratch:
    folder = (args.folder or Path(scratch)).resolve()
    print(f"Linux {platform.release()}, {os.cpu_count()} cores. Medians, with the range over the rounds.")
    stage = Stage(args.sidelight.resolve(), folder, args.scale, args.rounds)
    stage.transcripts = args.transcripts and args.transcripts.resolve()
    stage.misses = args.misses and args.misses.resolve()
    stages = [stage, stage.grown()] if args.growth else [stage]
    for case in cases:
        for stage in stages[:1] if case in ON_REAL_SESSIONS else stages:
            try:
                CASES[case](stage)
            except AssertionError as fault:
                sys.exit(f"{case} does not count: {fault}")
            finally:
                stage.clear_store()
    print(f"\nMissed: {'; '.join(stage.missed) or 'no target'}.")
