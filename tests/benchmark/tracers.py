"""The ways to run a piece of work: bare, under Sidelight, and under its peers. Each gives the seconds that it took."""

import ctypes
import json
import os
import re
import signal
import subprocess
import threading
import time
from pathlib import Path

from stage import timed

# With no capabilities the kernel gives root what it gives anyone, and every file stays readable.
UNPRIVILEGED = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
OBSERVERS = {"sidelight": [], "sidelight, no root": UNPRIVILEGED}
STRACE = ["strace", "-f", "--seccomp-bpf", "-e", "trace=open,openat,openat2,execve"]
LIMITS = {"queue_overflow", "out_of_marks", "out_of_descriptors"}
# From fanotify.h: a notification group that never blocks anyone and reports handles and names, and Sidelight's events.
GROUP_FLAGS, MARK_FILESYSTEM, EVENTS, AT_FDCWD = 0x1E13, 0x101, 0x400003EA, -100


def at_once(commands):
    started = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    statuses = [process.wait() for process in [subprocess.Popen(command, **quiet) for command in commands]]
    assert not any(statuses), f"{commands[0]} gave the statuses {statuses}"
    return time.perf_counter() - started


def paused(stage, prefix, *flags, then="true"):
    """A run whose worker has started, and waits for a line."""
    command = [*prefix, stage.sidelight, "run", "--quiet", *flags, "--", "sh", "-c", f"echo; read line; {then}"]
    run = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert run.stdout.readline(), "a worker did not start"
    return run


def recorded(stage, task):
    """The files whose opens a task's stream holds, and the reasons for its gaps."""
    opened, gaps = set(), set()
    with open(stage.store / "tasks" / task / "observations/001.kernel.jsonl") as stream:
        for event in map(json.loads, stream):
            if event.get("event") == "file_open":
                opened.add(event["path"])
            elif event.get("event") in ("gap", "path_gap"):
                gaps.add(event["reason"])
    return opened, gaps if event.get("event") == "end" else gaps | {"unfinished"}


def files_opened_by(work, log):
    """The files here that `work` opens every time, by strace's account. Some names differ from run to run."""

    def once():
        timed(*STRACE, "-y", "-z", "-o", log, *work)
        return set(re.findall(r"= \d+<(.*)>$", log.read_text(), re.MULTILINE))

    return {path for path in once() & once() if path.startswith(f"{os.getcwd()}/") and os.path.isfile(path)}


class Tracers:
    """Runs `copies` of `work` at once. `expected` are the files that each copy opens."""

    def __init__(self, stage, work, expected, copies=1, flags=()):
        assert expected, "the work opens nothing"
        self.stage, self.work, self.expected, self.copies, self.flags = stage, work, expected, copies, flags
        self.notes = {}

    def all(self):
        ours = {name: lambda name=name: self.sidelight(name) for name in OBSERVERS}
        return {
            "bare": self.bare,
            "the kernel alone": self.kernel,
            **ours,
            "fatrace": self.fatrace,
            "strace": self.strace,
        }

    def bare(self):
        return at_once([self.work] * self.copies)

    def kernel(self):
        """The least that any observer of this kind costs: the same events, read as often, and thrown away."""
        libc, done = ctypes.CDLL(None), threading.Event()
        group = libc.fanotify_init(GROUP_FLAGS, 0)
        assert libc.fanotify_mark(group, MARK_FILESYSTEM, ctypes.c_uint64(EVENTS), AT_FDCWD, b".") == 0, "no fanotify"

        def discard():
            buffer = ctypes.create_string_buffer(1 << 20)
            while not done.wait(0.005):
                libc.read(group, buffer, len(buffer))

        (reader := threading.Thread(target=discard)).start()
        try:
            return self.bare()
        finally:
            done.set()
            reader.join()
            os.close(group)

    def sidelight(self, name):
        """The whole of `run` is timed: the sealing, the durable records and the summary."""
        tasks = [self.stage.new_id() for _ in range(self.copies)]
        run = [*OBSERVERS[name], self.stage.sidelight, "run", *self.flags]
        seconds = at_once([[*run, "--id", task, "--", *self.work] for task in tasks])
        for task in tasks:
            opened, gaps = recorded(self.stage, task)
            lost = len(self.expected - opened)
            # A limit of the kernel's may cost opens, if the record owns up to it. Such a run meets no target.
            limited = (name != "sidelight" or self.stage.scale > 1) and gaps & LIMITS
            assert limited or not (lost or gaps), f"{name} lost {lost} of {len(self.expected)} opens; gaps: {gaps}"
            if limited:
                self.notes[name] = f"  does not count: {', '.join(sorted(gaps))}"
        self.stage.clear_store()
        return seconds

    def strace(self):
        logs = [self.stage.folder / f"strace-{copy}" for copy in range(self.copies)]
        seconds = at_once([[*STRACE, "-o", log, *self.work] for log in logs])
        for log in logs:
            log.unlink()
        return seconds

    def fatrace(self):
        """One fatrace hears every copy. Only the work is timed, and not its start or the rest of its queue."""
        log = self.stage.folder / "fatrace"
        log.unlink(missing_ok=True)
        tracer = subprocess.Popen(["fatrace", "--current-mount", "--filter=O", "--output", log])
        try:
            self.await_entry(log, "A")
            seconds = self.bare()
            self.await_entry(log, "B")
        finally:
            tracer.send_signal(signal.SIGINT)
            tracer.wait()
        with open(log, errors="replace") as lines:
            heard = [path for line in lines if (path := line[line.find("/") : -1]) in self.expected]
        lost = 1 - min(len(set(heard)) / len(self.expected), len(heard) / len(self.expected) / self.copies)
        if lost > 0:
            self.notes["fatrace"] = f"  lost up to {lost:.1%} of the opens"
        log.unlink()
        return seconds

    @staticmethod
    def await_entry(log, name):
        """Opens a file until fatrace has logged it."""
        for _ in range(1000):
            Path(name).read_bytes()
            time.sleep(0.01)
            if log.exists():
                with open(log, "rb") as file:
                    file.seek(max(0, log.stat().st_size - 4096))
                    if f"{os.getcwd()}/{name}\n".encode() in file.read():
                        return
        raise AssertionError("fatrace logs nothing")
