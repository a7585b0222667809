#!/usr/bin/env python3
"""Prints what a caller sees of a worker. Usage: transparency.py CASE [WRAPPER...]

The test runs each case with no wrapper and with each kind, and compares the output.
"""

import fcntl
import hashlib
import os
import pty
import re
import shlex
import signal
import struct
import subprocess
import sys
import termios
import time
from pathlib import Path

WRAPPER = sys.argv[2:]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
# A tracer that is dropped has its standard error closed while it still writes there.
TRACERS = []

# Counts a signal until SIGRTMAX comes. The wrapper passes signals on in rising order, so a second copy comes first.
COUNTER = """
import signal, sys
counted = int(sys.argv[1])
signal.pthread_sigmask(signal.SIG_BLOCK, [counted, signal.SIGRTMAX])
print("ready", flush=True)
while signal.sigwait([counted, signal.SIGRTMAX]) == counted:
    print("got", flush=True)
print("end", flush=True)
"""


def start(*command, **options):
    return subprocess.Popen([*WRAPPER, *command], **options)


def shell(script, **options):
    return start("sh", "-c", script, **options)


def echo(cat):
    """Returns once `cat` is running."""
    cat.stdin.write(b"\n")
    cat.stdout.read(1)


def children(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def is_named(pid, name):
    return Path(f"/proc/{pid}/comm").read_text() == f"{name}\n"


def descendants(pid, name):
    """The processes of this name from `pid` down."""
    if is_named(pid, name):
        yield pid
    for child in children(pid):
        yield from descendants(child, name)


def stop(pid):
    """Returns once the process has stopped."""
    os.kill(pid, signal.SIGSTOP)
    while "stopped" not in Path(f"/proc/{pid}/status").read_text():
        pass


class Terminal:
    def __init__(self, *command):
        self.seen = b""
        self.pid, self.fd = pty.fork()
        if self.pid == 0:
            termios_size(0, 31, 97)
            os.execvpe(command[0], command, {**os.environ, "PS1": "outer> ", "TERM": "dumb"})

    def type(self, text):
        os.write(self.fd, text.encode())

    def expect(self, pattern):
        """Reads up to the pattern, and gives what came before it and the match."""
        while not (found := re.search(pattern.encode(), self.seen)):
            self.seen += os.read(self.fd, 4096)
        before, self.seen = self.seen[: found.start()], self.seen[found.end() :]
        return before.decode(), found.group().decode()


def termios_size(fd, rows, columns):
    fcntl.ioctl(fd, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))


def exit_status():
    scripts = ["exit 0", "exit 7", "exit 255", "kill -TERM $$", "kill -KILL $$", "ulimit -c 0; kill -SEGV $$"]
    print([shell(script).wait() for script in [*scripts, "kill -PIPE $$", "kill -40 $$"]])


def count(number, send):
    worker = start("python3", "-c", COUNTER, str(int(number)), start_new_session=True, **PIPES)
    worker.stdout.readline()
    send(worker.pid, number)
    first = worker.stdout.readline()
    worker.send_signal(signal.SIGRTMAX)
    print(first, worker.stdout.read(), worker.wait())


def signals_arrive_once():
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGRTMIN + 1):
        count(number, os.kill)
        count(number, os.killpg)


def one_sigint_for_one_ctrl_c():
    terminal = Terminal(*WRAPPER, "python3", "-c", COUNTER, "2")
    terminal.expect("ready")
    terminal.type("\x03")
    terminal.expect("got")
    os.kill(terminal.pid, signal.SIGRTMAX)
    print("again" if "got" in terminal.expect("end")[0] else "once", os.waitpid(terminal.pid, 0)[1])


def sigkill_kills_the_worker():
    worker = shell("echo ready; exec sleep 1000", **PIPES)
    worker.stdout.readline()
    worker.kill()
    print(worker.stdout.read(), worker.wait())


def ctrl_z_and_fg():
    terminal = Terminal("bash", "--norc", "-i")
    terminal.type(" ".join(WRAPPER) + " sh -c 'echo re''ady; read line; echo \"<$line>\"; exit 3'\n")
    terminal.expect("ready")
    terminal.type("\x1a")
    terminal.expect("(?s)Stopped.*outer> ")
    terminal.type("echo stopped=$?; fg; echo ended=$?\n")
    print(terminal.expect(r"stopped=\d+\s")[1].strip())
    terminal.expect("exit 3")
    terminal.type("hello\n")
    print(terminal.expect("<h.*>")[1], terminal.expect(r"ended=\d+\s")[1].strip())


def a_worker_that_is_stopped_and_continued_alone():
    worker = shell(
        "(until grep -q stopped /proc/$$/status; do :; done; sleep 0.2; kill -CONT $$) & kill -STOP $$; exit 4"
    )
    print(worker.wait())


def a_worker_that_is_continued_alone_gets_one_sigcont():
    def stop_and_continue(started, number):
        (worker,) = descendants(started, "python3")
        os.kill(worker, signal.SIGSTOP)
        os.waitpid(started, os.WUNTRACED)
        os.kill(worker, number)
        os.waitpid(started, os.WCONTINUED)

    count(signal.SIGCONT, stop_and_continue)


def a_job_that_is_stopped_whole_and_continued_by_its_leader():
    def send(started, number):
        os.killpg(started, signal.SIGSTOP)
        os.waitpid(started, os.WUNTRACED)
        os.kill(started, signal.SIGCONT)
        os.killpg(started, number)

    count(signal.SIGRTMIN + 1, send)


def delay_next_call(pid, call):
    """Holds up the process at its next such system call, as a busy machine may. The tracer ends when the process does."""
    options = ["-e", f"trace={call}", "-e", f"inject={call}:delay_enter=600ms:when=1", "-e", "signal=none"]
    # Yama lets an ordinary user trace only a descendant.
    strace = ["strace"] if os.geteuid() == 0 else ["sudo", "strace"]
    tracer = subprocess.Popen([*strace, *options, "-p", str(pid)], stderr=subprocess.PIPE)
    TRACERS.append(tracer)
    assert b"attached" in tracer.stderr.readline()
    return tracer


def a_signal_to_the_group_while_the_witness_is_slow():
    """Only wrapped."""

    def send(started, number):
        # It names itself after its fork.
        while not (witness := next(descendants(started, "signal-witness"), None)):
            pass
        delay_next_call(witness, "rt_sigtimedwait")
        os.killpg(started, number)

    count(signal.SIGRTMIN + 1, send)


def a_sigcont_while_the_wrapper_is_slow_to_wake():
    """Only wrapped. The wrapper has yet to take the witness's SIGCONT when the caller's comes."""
    started = start("cat", process_group=0, bufsize=0, **PIPES)
    echo(started)
    (worker,) = descendants(started.pid, "cat")
    os.kill(worker, signal.SIGSTOP)
    os.waitpid(started.pid, os.WUNTRACED)
    delay_next_call(started.pid, "rt_sigtimedwait")
    os.kill(worker, signal.SIGCONT)
    os.waitpid(started.pid, os.WCONTINUED)
    stop(worker)
    started.send_signal(signal.SIGCONT)
    print(started.communicate(b"end")[0], started.wait())


def continue_the_job_as_the_wrapper_stops(name):
    """Only wrapped. The wrapper's next `kill` is the one by which it stops itself."""
    started = shell(f"echo ready; read x; kill -{name} $$; read x", process_group=0, bufsize=0, **PIPES)
    started.stdout.readline()
    tracer = delay_next_call(started.pid, "kill")
    started.stdin.write(b"\n")
    assert tracer.stderr.read(5) == b"kill("
    os.killpg(started.pid, signal.SIGCONT)
    started.terminate()
    print(started.wait())


def a_sigcont_overtakes_sigtstp():
    continue_the_job_as_the_wrapper_stops("TSTP")


def a_sigcont_overtakes_sigstop():
    continue_the_job_as_the_wrapper_stops("STOP")


def a_stop_lasts_until_the_worker_is_continued_and_ends():
    # The worker's child continues it, since /proc may not show the way to the worker's pid.
    os.mkfifo("../go")
    script = 'setsid sh -c "echo ready; read x <../go; kill -CONT $$" & read x; exit 5'
    started = shell(script, process_group=0, bufsize=0, **PIPES)
    started.stdout.readline()
    os.killpg(started.pid, signal.SIGTSTP)
    os.waitpid(started.pid, os.WUNTRACED)
    # Long enough for a wrong wake-up.
    time.sleep(0.3)
    print("stopped" if os.waitpid(started.pid, os.WCONTINUED | os.WNOHANG) == (0, 0) else "continued")
    Path("../go").write_text("\n")
    started.communicate(b"\n")
    print(started.wait())


def an_interactive_shell_and_the_window_size():
    after = 'echo "ba""ck"; read line; echo "<$line>"'
    terminal = Terminal("sh", "-c", f'"$@"; {after}', "sh", *WRAPPER, "bash", "--norc", "-i")
    terminal.expect("outer> ")
    terminal.type("stty size; : >$(tty) && : </dev/tty && echo ow''n\n")
    print(terminal.expect(r"\d\d \d\d")[1], terminal.expect("own")[1])
    terminal.type("sh -c 'trap \"stty size; exit\" WINCH; echo re''ady; while :; do sleep 0.01; done'\n")
    terminal.expect("ready")
    termios_size(terminal.fd, 40, 120)
    print(terminal.expect(r"40 \d\d\d")[1])
    terminal.type("exit\n")
    terminal.expect("back")
    terminal.type("hello\n")
    print(terminal.expect("<.*>")[1])


def job_control_in_a_wrapped_shell():
    terminal = Terminal("sh", "-c", '"$@"; echo "ended=$?"', "sh", *WRAPPER, "dash", "-i")
    terminal.expect("outer> ")
    terminal.type("exit 0\n")
    print(terminal.expect(r"ended=\d+\s")[1].strip())


def a_shell_in_the_background_waits_for_the_terminal():
    terminal = Terminal("bash", "--norc", "-i")
    terminal.type("set -b; PS1='inn''er> ' " + " ".join(WRAPPER) + " dash -i &\n")
    print(terminal.expect("Stopped")[1])
    terminal.type("fg\n")
    terminal.expect("inner> ")
    terminal.type("exit\n")
    terminal.expect("outer> ")


def a_signal_to_the_parent_reaches_only_the_caller():
    # The group is this process's own, so that a signal which goes astray stays in the test.
    os.setsid()
    sibling = subprocess.Popen(["sleep", "30"])
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGTERM])

    def unblock():
        signal.pthread_sigmask(signal.SIG_SETMASK, [])

    sends = [
        (signal.SIGUSR1, "kill -USR1 $PPID"),
        (signal.SIGUSR1, "/bin/kill -USR1 $PPID"),
        (signal.SIGTERM, "kill -TERM $PPID"),
    ]
    for number, send in sends:
        worker = shell(f"test $PPID -gt 1 && {send}; read line; echo unharmed", preexec_fn=unblock, **PIPES)
        print(signal.sigtimedwait([number], 10) is not None, worker.communicate(b"\n"), worker.wait())
    print(shell("kill -USR1 $PPID", preexec_fn=unblock).wait(), signal.sigtimedwait([signal.SIGUSR1], 10) is not None)
    print(shell("kill -TERM $PPID", preexec_fn=unblock).wait(), signal.sigtimedwait([signal.SIGTERM], 10) is not None)
    print(sibling.poll(), signal.sigpending())
    sibling.kill()


def sigterm_from_the_workers_living_child_reaches_the_caller():
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    worker = shell('python3 -c "import os; os.kill($PPID, 15); input()"; :', **PIPES)
    print(signal.sigtimedwait([signal.SIGTERM], 10) is not None, worker.communicate(b"\n"), worker.wait())


def signals_from_senders_that_have_exited():
    """Only wrapped. The wrapper is stopped, so the worker's parent stays stopped until each sender has gone."""
    ending = [signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGABRT, signal.SIGTERM]
    signal.pthread_sigmask(signal.SIG_BLOCK, [*ending, signal.SIGUSR1])
    worker = shell("echo ready; read x; /bin/kill -USR1 $PPID; echo sent; read x", **PIPES)
    worker.stdout.readline()
    (parent,) = (pid for pid in children(worker.pid) if is_parent_of_shell(pid))
    stop(worker.pid)
    stop(parent)
    for number in ending:
        subprocess.run(["/bin/kill", f"-{int(number)}", str(parent)], check=True)
    os.write(worker.stdin.fileno(), b"\n")
    worker.stdout.readline()
    for pid in (parent, worker.pid):
        os.kill(pid, signal.SIGCONT)
    notified = signal.sigwait([signal.SIGUSR1])
    worker.communicate(b"\n")
    print(notified.name, sorted(signal.sigpending()))


def is_parent_of_shell(pid):
    return any(is_named(child, "sh") for child in children(pid))


def a_worker_that_stops_and_continues_its_parent():
    script = "kill -STOP $PPID; sleep 0.2; kill -CONT $PPID; exit 4"
    caller = ["sh", "-c", '"$@"; echo $?', "sh"]
    subprocess.run([*caller, *WRAPPER, "sh", "-c", script], check=True)


def a_worker_that_stops_its_whole_group():
    terminal = Terminal("bash", "--norc", "-i")
    terminal.type(shlex.join([*WRAPPER, "sh", "-c", 'kill -STOP 0; echo re""ady; read x; echo "<$x>"']) + "\n")
    terminal.expect("(?s)Stopped.*outer> ")
    terminal.type("fg\n")
    terminal.expect("ready")
    terminal.type("hello\n")
    print(terminal.expect("<hello>")[1])


def an_orphan_in_the_callers_group_keeps_the_terminal():
    os.mkfifo("../started")
    os.mkfifo("../read")
    orphan = 'read x <../started; echo re""ady; read x </dev/tty; echo "<$x>"; echo >../read'
    worker = [*WRAPPER, "sh", "-c", "echo >../started; read x <../read"]
    terminal = Terminal("bash", "--norc", "-i")
    terminal.type(shlex.join(["bash", "-c", f'( ({orphan}) & ); "$@"; :', "bash", *worker]) + "\n")
    terminal.expect("ready")
    terminal.type("hello\n")
    print(terminal.expect("<h?e?l*o?>|Stopped")[1])


def a_signal_to_the_workers_group_does_not_reach_a_caller_outside_it():
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    print(shell("trap '' USR1; for n in 1 2 3 4 5 6 7 8; do kill -USR1 0; done", start_new_session=True).wait())
    print(signal.sigpending())


LENDS_THE_TERMINAL = "bash -c 'set -m; /bin/true; /bin/true'; echo re''ady; read x; echo \"<$x>\""


def a_shell_deeper_down_gives_the_terminal_back():
    def converse(terminal):
        terminal.expect("ready")
        terminal.type("hello\n")
        print(terminal.expect("<h?e?l*o?>|Stopped")[1])

    converse(Terminal(*WRAPPER, "sh", "-c", LENDS_THE_TERMINAL))
    script = '"$@"; echo "re""ady"; read x; echo "<$x>"'
    terminal = Terminal("sh", "-c", script, "sh", *WRAPPER, "sh", "-c", LENDS_THE_TERMINAL)
    converse(terminal)
    converse(terminal)
    # Sudo gives no terminal of its own to a pipeline.
    for rest in ("", "" if "--sudo" in WRAPPER else " | cat"):
        terminal = Terminal("bash", "--norc", "-i")
        terminal.type(shlex.join([*WRAPPER, "sh", "-c", LENDS_THE_TERMINAL]) + rest + "\n")
        converse(terminal)


def start_calling_script():
    # A worker that was reading the terminal, and had yet to stop, could take the `f` of `fg`.
    os.mkfifo("../go")
    worker = [*WRAPPER, "sh", "-c", "echo re''ady; read x <../go; read x; echo \"<$x>\""]
    terminal = Terminal("bash", "--norc", "-i")
    script = shlex.join(["sh", "-c", '"$@"; echo we""nt on', "sh", *worker])
    terminal.type(script + "\n")
    terminal.expect("ready")
    return terminal


def ctrl_z_reaches_the_calling_script():
    terminal = start_calling_script()
    terminal.type("\x1a")
    terminal.expect("(?s)Stopped.*outer> ")
    terminal.type("fg\n")
    terminal.expect("read x")
    Path("../go").write_text("\n")
    terminal.type("hello\n")
    print(terminal.expect("<hello>")[1], terminal.expect("went on")[1])


def ctrl_c_reaches_the_calling_script():
    terminal = start_calling_script()
    terminal.type("\x03")
    print("went on" in terminal.expect("outer> ")[0])


def fg_at_once_after_ctrl_z():
    """The shell sees the script stop, and continues it, while the wrapper is still on its way to stopping."""
    worker = [*WRAPPER, "python3", "-c", COUNTER, str(int(signal.SIGCONT))]
    Path("../script").write_text(shlex.join(worker) + "; :\n")
    terminal = Terminal("bash", "--norc", "-i")
    terminal.type("stty noflsh; sh ../script; " + "fg >&-; " * 100 + 'echo we""nt on\n')
    # In such a race the worker may get one SIGCONT more than it would bare, so they are not counted.
    while terminal.expect("ready|got|went on")[1] != "went on":
        terminal.type("\x1a")
    print("went on")


def of_stops_and_continues_in_a_burst_the_last_one_holds():
    worker = start("cat", process_group=0, bufsize=0, **PIPES)

    def send(numbers, pause):
        for number in numbers:
            until = time.perf_counter() + pause
            while time.perf_counter() < until:
                pass
            os.killpg(worker.pid, number)

    echo(worker)
    for microseconds in range(0, 400, 2):
        send([signal.SIGTSTP, signal.SIGCONT], microseconds / 1e6)
        echo(worker)
        echo(worker)
    for microseconds in range(0, 400, 2):
        send([signal.SIGCONT, signal.SIGTSTP], microseconds / 1e6)
        os.waitpid(worker.pid, os.WUNTRACED)
    os.killpg(worker.pid, signal.SIGCONT)
    print(worker.communicate(b"end"), worker.wait())


def ctrl_z_does_nothing_where_no_shell_could_continue():
    terminal = Terminal(*WRAPPER, "sh", "-c", 'echo ready; read x; echo "<$x>"')
    terminal.expect("ready")
    terminal.type("\x1a")
    terminal.expect("Z")
    terminal.type("hello\n")
    print(terminal.expect("<.*>")[1])


def masks_and_dispositions():
    def unusual():
        for number in (signal.SIGPIPE, signal.SIGCHLD, signal.SIGHUP, signal.SIGINT, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGRTMIN + 2])

    for prepare in (None, unusual):
        worker = start("grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status", preexec_fn=prepare, **PIPES)
        print(worker.stdout.read(), worker.wait())


def open_descriptors():
    for redirections in ("", "5<A 9>>B", "<&-", "2>&-"):
        command = ["sh", "-c", f'exec "$@" {redirections}', "sh", *WRAPPER, "sh", "-c", "ls /proc/$$/fd; :"]
        print(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def binary_input_and_output():
    data = bytes(range(256)) * 4096
    print(hashlib.sha256(start("cat", **PIPES).communicate(data)[0]).hexdigest())


def a_closed_pipe_is_seen_at_once_from_both_ends():
    worker = start("yes", **PIPES)
    worker.stdout.readline()
    worker.stdout.close()
    print(worker.wait())
    worker = shell("exec >&-; read line", **PIPES)
    print(worker.stdout.read(), worker.communicate(b"\n"), worker.wait())


def parallel_workers_get_different_pids():
    workers = [shell("echo $$; sh -c 'echo $$'; read line", **PIPES) for _ in range(8)]
    print(len({worker.stdout.readline() for worker in workers for _ in range(2)}))
    for worker in workers:
        worker.communicate(b"\n")


def a_daemon_lives_on_and_holds_nothing_up():
    os.mkfifo("../go")
    os.mkfifo("../alive")
    worker = shell("setsid sh -c 'read line <../go; cat A >../alive' <&- >&- 2>&- &", stderr=subprocess.PIPE, **PIPES)
    print(worker.communicate(), worker.wait())
    with open("../go", "w") as go:
        go.write("\n")
    with open("../alive") as alive:
        print(len(alive.read()))


# Tests that are started in the background, or by nohup, inherit some of these as ignored.
for inherited in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU):
    signal.signal(inherited, signal.SIG_DFL)
signal.alarm(30)
globals()[sys.argv[1]]()
