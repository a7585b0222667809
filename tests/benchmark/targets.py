"""The cases that time Sidelight against the bare work or a yardstick."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from stage import timed
from tracers import OBSERVERS, UNPRIVILEGED, Tracers, files_opened_by, paused, recorded

FILES = 90_000
# A search that finds nothing exits 1, so one file has a match.
SCAN = ["rg", "-j1", "--files-with-matches", "/file0.txt", "tree"]
REPOSITORY = Path(__file__).resolve().parents[2]


def race(stage, tracers, rounds=None, **targets):
    contenders = {name: run for name, run in tracers.all().items() if not stage.smaller or name in ["bare", *OBSERVERS]}
    times = stage.in_turn(contenders, rounds, slow=["strace"])
    stage.compare(times, notes=tracers.notes, **targets)
    return times


def scan(stage):
    # Ten times the larger files would not stay in the page cache.
    for like_source in [False] if stage.smaller else [True, False]:
        files, sizes = stage.tree(stage.size(FILES), like_source), "source-sized" if like_source else "small"
        stage.heading(sizes, f"rg -j1 over {len(files):,} watched {sizes} files")
        tracers = Tracers(stage, SCAN, files)
        times = race(stage, tracers, most=1.20, most_without_root=1.25, ahead_of=("fatrace", "strace"))
        if like_source:
            stage.heading("floor", "The same, beside the kernel's own floor")
            stage.compare({name: times[name] for name in ["the kernel alone", "sidelight"]}, most=1.04)


def short_processes(stage):
    files = stage.tree(stage.size(1000))
    stage.heading("processes", f"{len(files):,} short processes, each of which opens one file")
    race(stage, Tracers(stage, ["find", "tree", "-type", "f", "-exec", "cat", "{}", ";"], files), most=1.05)


def cargo_check(stage):
    def copy():
        for name in ["Cargo.toml", "Cargo.lock"]:
            shutil.copy(REPOSITORY / name, name)
        for name in ["profile", "sidecar", "tests"]:
            shutil.copytree(REPOSITORY / name, name, dirs_exist_ok=True)

    if stage.smaller:
        return
    stage.enter("cargo", copy)
    stage.heading("cargo", "cargo check of the profile crate, with its dependencies checked already")
    check = "CARGO_INCREMENTAL=0 cargo check --locked --package sidelight-profile --target-dir target"
    work = ["sh", "-c", f"touch profile/src/lib.rs; {check}"]
    timed(*work)
    race(stage, Tracers(stage, work, files_opened_by(work, stage.folder / "strace")), most=1.05)


def swarm(stage):
    # Either the workers or the files grow, and not both.
    files = stage.tree((stage.smaller or stage).size(FILES), like_source=True)
    copies = max(2, stage.size(16))
    stage.heading("swarm", f"{copies} scans of {len(files):,} files at once")
    tracers = Tracers(stage, SCAN, files, copies, flags=["--input", "A"])
    others = [] if stage.smaller else ["fatrace", "strace"]
    contenders = {name: tracers.all()[name] for name in ["bare", *OBSERVERS, *others]}
    times = stage.in_turn(
        contenders, rounds=1 if stage.smaller else min(stage.rounds, 3), slow=others, warm_up=lambda: timed(*SCAN)
    )
    stage.compare(times, most=2.0, most_without_root=2.0, notes=tracers.notes)


def bystander(stage):
    files, count = stage.tree((stage.smaller or stage).size(FILES), like_source=True), stage.size(32)
    stage.heading("bystander", f"an unwrapped scan of {len(files):,} files beside {count} idle sidecars")

    def beside(prefix, neighbour=()):
        tasks = [stage.new_id() for _ in range(count)]
        runs = [paused(stage, prefix, "--id", task, "--input", "A") for task in tasks]
        with subprocess.Popen(neighbour or "true") as busy:
            seconds = timed(*SCAN)
            busy.kill()
        for run in runs:
            run.communicate(b"\n")
        for opened, gaps in (recorded(stage, task) for task in tasks):
            # Without root, an outsider's open cannot be told from the worker's.
            assert gaps or opened == (files if prefix else set()), f"{len(opened)} opens were recorded"
            assert not gaps or stage.scale > 1, f"a sidecar was not watching: {gaps}"
        stage.clear_store()
        return seconds

    slow = {"their input polled": lambda: beside([], ["sh", "-c", "while true <A; do :; done"])}
    contenders = {"bare": lambda: timed(*SCAN), "sidelight": lambda: beside([])}
    if not stage.smaller:
        contenders |= {"sidelight, no root": lambda: beside(UNPRIVILEGED), **slow}
    stage.compare(stage.in_turn(contenders, slow=slow), most=1.15, most_without_root=1.5)


def start(stage):
    files = stage.tree(stage.size(FILES))
    stage.heading("start", f"run of true with three inputs, among {len(files):,} watched files")

    def run(name):
        task, inputs = stage.new_id(), ["--input", "A", "--input", "B", "--input", "C"]
        seconds = timed(*OBSERVERS[name], stage.sidelight, "run", "--id", task, *inputs, "--", "true")
        access = [file["observed"][0]["access"] for file in stage.inspect(task)["files"]]
        assert access == ["not_opened"] * 3, f"the inputs are {access}"
        return seconds

    ours = {name: lambda name=name: run(name) for name in OBSERVERS}
    times = stage.in_turn({"strace true": lambda: timed("strace", "true"), **ours}, stage.rounds * 3)
    stage.compare(times, most=4)


def sealing(stage, path, check):
    """`begin` only seals. `run` also watches each file, and looks for changes at the return."""

    def seal(*command):
        task = stage.new_id()
        seconds = timed(*command[:-1], "--id", task, "--input", path, *command[-1])
        check(json.loads((stage.store / "tasks" / task / "handoffs/001.json").read_text()))
        stage.clear_store()
        return seconds

    return {
        "sidelight": lambda: seal(stage.sidelight, "begin", []),
        "sidelight run": lambda: seal(stage.sidelight, "run", ["--", "true"]),
        "the same, no root": lambda: seal(*UNPRIVILEGED, stage.sidelight, "run", ["--", "true"]),
    }


def seal_file(stage):
    stage.large_file(size := stage.size(1024))
    stage.heading("seal-file", f"sealing one file of {size:,} MiB")
    openssl = ["openssl", "dgst", "-sha256", "-r", "large"]
    digest = f"sha256:{subprocess.check_output(openssl, text=True)[:64]}"

    def check(handoff):
        assert handoff["items"][0]["digest"] == digest, "the digest is not OpenSSL's"

    stage.compare(
        stage.in_turn(
            {"openssl dgst": lambda: timed(*openssl), **sealing(stage, "large", check)}, min(stage.rounds, 5)
        ),
        most=1.15,
    )


def seal_folder(stage):
    files = stage.tree(stage.size(FILES))
    stage.heading("seal-folder", f"sealing a folder of {len(files):,} files")
    # OpenSSL is handed the list, where Sidelight has to walk the folder.
    listed = stage.folder / "listed"
    listed.write_text("\0".join(sorted(os.path.relpath(path) for path in files)))
    openssl = ["xargs", "-0", "-s", "1000000", "-a", listed, "openssl", "dgst", "-sha256", "-r"]
    lines = subprocess.check_output(openssl, text=True).splitlines()
    digests = {f"{os.getcwd()}/{line[66:]}": f"sha256:{line[:64]}" for line in lines}

    def check(handoff):
        sealed = {file["path"]: file["digest"] for file in handoff["folders"][0]["manifest"]}
        assert sealed == digests, "the digests are not OpenSSL's"

    stage.compare(
        stage.in_turn({"openssl dgst": lambda: timed(*openssl), **sealing(stage, "tree", check)}, min(stage.rounds, 5)),
        most=1.0,
    )


def read_input(stage):
    stage.large_file(size := stage.size(1024))
    stage.heading("read", f"reading a named input of {size:,} MiB in 4 KiB blocks, from its open to its end")
    # The shell opens it, so the wait for the hash is over before the clock starts.
    work = ["bash", "-c", "exec <large; a=$EPOCHREALTIME; dd bs=4k of=/dev/null status=none; echo $a $EPOCHREALTIME"]

    def reading(*prefix):
        printed = subprocess.check_output(
            [*prefix, *work], stderr=subprocess.DEVNULL, env={**os.environ, "LC_ALL": "C"}
        )
        started, ended = map(float, printed.split())
        return ended - started

    def wrapped(name):
        task = stage.new_id()
        seconds = reading(*OBSERVERS[name], stage.sidelight, "run", "--id", task, "--input", "large", "--")
        assert recorded(stage, task) == ({os.path.abspath("large")}, set()), "the open was lost"
        return seconds

    ours = {name: lambda name=name: wrapped(name) for name in OBSERVERS}
    stage.compare(stage.in_turn({"bare": reading, **ours}), most=1.3)
