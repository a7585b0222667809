//! The witness: an idle process in a process group, by which a signal to the group is told from one to a single process.
//!
//! A signal does not say which it was. One that the witness got too was sent to the group, so the worker has it already.
//! The kernel signals a group's newest member first, and the witness is newer than the wrapper and the worker's parent.
//!
//! The witness also acts for that parent, which can name no process outside the worker's PID namespace.

use std::{
    collections::HashMap,
    io,
    io::{Read, Write},
    os::{
        fd::{AsFd, AsRawFd},
        unix::net::UnixStream,
    },
    time::{Duration, Instant},
};

use nix::{
    poll::{PollFd, PollFlags, PollTimeout, poll},
    sys::wait::{WaitPidFlag, WaitStatus, waitpid},
    unistd::{Pid, getpid, setpgid},
};

use super::{inheritance::CallingProcess, job_control::OwnGroup, signal_rules::is_for_terminal};
use crate::{
    os,
    os::{log::LogFailure, procfs},
    sys::{process, signals, signals::Sender},
};

/// How long the wrapper waits for a witness that is stopped, or whose state it cannot tell.
const ANSWER_TIMEOUT: Duration = Duration::from_millis(250);
/// How long it waits for one that a busy machine has yet to run. With no answer, a signal may be doubled or a stop lost.
const BUSY_ANSWER_TIMEOUT: Duration = Duration::from_secs(5);
const POLL_MILLISECONDS: u8 = 50;
/// Two signals that come together can merge for the witness and not for the parent. So for this long after one to the
/// group, another of its kind is not taken to be for the caller.
const MERGE_PERIOD: Duration = Duration::from_millis(250);

/// What the wrapper asks. Each is followed by a signal's number, or 0, and the answer repeats both and adds a byte.
#[derive(Clone, Copy, strum::FromRepr)]
#[repr(u8)]
enum WitnessRequest {
    Got,
    Discard,
    TakeWorkersStop,
    ExpectStop,
    NoteWrapperRunning,
    NoteContinued,
    Leave,
}

/// What the worker's parent tells the witness. Each is followed by a signal's number.
#[derive(Clone, Copy, strum::FromRepr)]
#[repr(u8)]
pub enum ParentEvent {
    WorkerStopped,
    WorkerContinued,
    SignalFromTerminal,
    /// It was sent to the parent or to its group, by what may be one of the worker's processes.
    SignalFromWorker,
}

/// What the witness of the worker's group needs, to act for the worker's parent.
pub struct ParentLink<'a> {
    pub events: UnixStream,
    pub caller: CallingProcess,
    pub own_group: Option<&'a OwnGroup>,
}

pub struct Witness {
    pid: Pid,
    connection: UnixStream,
}

impl Witness {
    /// Every signal must be blocked.
    pub fn start(link: Option<ParentLink>) -> io::Result<Self> {
        Self::fork(link, None)
    }

    /// For the first wrapper under `--sudo`, which stops when the second does.
    #[cfg(fanotify)]
    pub fn beside(second_wrapper: Pid) -> io::Result<Self> {
        Self::fork(None, Some(second_wrapper))
    }

    fn fork(link: Option<ParentLink>, second_wrapper: Option<Pid>) -> io::Result<Self> {
        let wrapper = getpid();
        let (connection, theirs) = UnixStream::pair()?;
        connection.set_read_timeout(Some(ANSWER_TIMEOUT))?;
        connection.set_write_timeout(Some(ANSWER_TIMEOUT))?;
        let pid = process::fork(|| {
            let mut keep = vec![theirs.as_raw_fd()];
            keep.extend(link.as_ref().map(|link| link.events.as_raw_fd()));
            os::process::keep_only_descriptors(&keep);
            // Under another name, `pkill sidelight` does not look like a signal to the group.
            procfs::set_name(c"signal-witness");
            let mut state = WitnessState {
                wrapper,
                second_wrapper,
                is_parent_there: link.is_some(),
                link: link.as_ref(),
                group_signals: HashMap::new(),
                workers_stop: None,
                is_wrapper_stopping: false,
                is_worker_stopped: false,
            };
            let ended = state.serve(&theirs);
            // The wrapper was killed. If its whole group was, that has not reached the worker's.
            if ended.is_err()
                && let Some(group) = state.link.and_then(|link| link.own_group)
            {
                signals::send(Pid::from_raw(-group.id.as_raw()), libc::SIGKILL)
                    .log_failure("cannot kill the worker's group");
            }
            0
        })?;
        Ok(Self { pid, connection })
    }

    pub fn move_to(&self, group: Pid) -> nix::Result<()> {
        setpgid(self.pid, group)
    }

    pub fn is(&self, sender: Sender) -> bool {
        matches!(sender, Sender::Process(pid) if pid == self.pid)
    }

    /// Whether the witness has had `signal` since it was last asked.
    pub fn got(&mut self, signal: i32) -> bool {
        self.ask(WitnessRequest::Got, signal) == 1
    }

    /// Has it forget a signal that the wrapper itself has just sent to its group.
    pub fn discard(&mut self, signal: i32) {
        self.ask(WitnessRequest::Discard, signal);
    }

    /// Continues the witness alone, if it is stopped.
    pub fn resume(&mut self) {
        if self.is_alive() {
            signals::send(self.pid, libc::SIGCONT).log_failure("cannot continue the witness");
            self.discard(libc::SIGCONT);
        }
    }

    /// The signal that has stopped the worker, once for each stop. The wrapper must then stop too.
    pub fn take_workers_stop(&mut self) -> Option<i32> {
        match self.ask(WitnessRequest::TakeWorkersStop, 0) {
            0 => None,
            signal => Some(signal.into()),
        }
    }

    /// Has it continue the wrapper if the worker, or the second wrapper, goes on alone.
    pub fn expect_stop(&mut self) {
        self.ask(WitnessRequest::ExpectStop, 0);
    }

    pub fn note_wrapper_running(&mut self) {
        self.ask(WitnessRequest::NoteWrapperRunning, 0);
    }

    /// Tells it that the wrapper is running, and that it continues the worker too.
    pub fn note_continued(&mut self) {
        self.ask(WitnessRequest::NoteContinued, 0);
    }

    /// Lets it pass on the worker's last signals, and ends it.
    pub fn dismiss(mut self) {
        self.ask(WitnessRequest::Leave, 0);
        if self.is_alive() && signals::send(self.pid, libc::SIGKILL).is_ok() {
            waitpid(self.pid, None).log_failure("cannot wait for the witness");
        }
    }

    /// One that has been reaped has a pid that may be another's by now.
    fn is_alive(&self) -> bool {
        waitpid(self.pid, Some(WaitPidFlag::WNOHANG)) == Ok(WaitStatus::StillAlive)
    }

    /// Gives 0 if there is no answer.
    fn ask(&mut self, request: WitnessRequest, signal: i32) -> u8 {
        self.exchange([request as u8, signal as u8])
            .unwrap_or_else(|error| {
                tracing::debug!(signal, %error, "the witness does not answer");
                0
            })
    }

    fn exchange(&mut self, request: [u8; 2]) -> io::Result<u8> {
        self.connection.write_all(&request)?;
        let answer = self.read_answer(request);
        if answer.is_err() && !self.can_answer() && self.is_alive() {
            return self.continue_and_read_answer(request);
        }
        answer
    }

    /// A SIGSTOP to its group stops the witness, and a SIGCONT to the wrapper alone leaves it so.
    fn continue_and_read_answer(&mut self, request: [u8; 2]) -> io::Result<u8> {
        let sigcont = libc::SIGCONT as u8;
        let discard = [WitnessRequest::Discard as u8, sigcont];
        signals::send(self.pid, libc::SIGCONT)?;
        self.connection.write_all(&discard)?;
        let answer = self.read_answer(request)?;
        self.read_answer(discard)?;
        // The only SIGCONT that it has got is ours.
        if request == [WitnessRequest::Got as u8, sigcont] {
            return Ok(0);
        }
        Ok(answer)
    }

    fn read_answer(&mut self, request: [u8; 2]) -> io::Result<u8> {
        let asked_at = Instant::now();
        loop {
            let mut answer = [0; 3];
            match self.connection.read_exact(&mut answer) {
                Ok(()) if answer[..2] == request => return Ok(answer[2]),
                // An answer that came too late for an earlier question is passed over.
                Ok(()) => {}
                Err(error) => {
                    let is_late = error.kind() == io::ErrorKind::WouldBlock;
                    if !is_late || !self.can_answer() || asked_at.elapsed() > BUSY_ANSWER_TIMEOUT {
                        return Err(error);
                    }
                }
            }
        }
    }

    /// Whether it is known to be alive and not stopped. A tracer's hold, which is `t`, usually passes by itself.
    fn can_answer(&self) -> bool {
        let state = procfs::state(self.pid.as_raw());
        matches!(state, Some('R' | 'S' | 'D' | 't'))
    }
}

/// The last time that one signal came to the group.
struct GroupSignal {
    at: Instant,
    is_new_to_wrapper: bool,
}

struct WitnessState<'a> {
    wrapper: Pid,
    second_wrapper: Option<Pid>,
    link: Option<&'a ParentLink<'a>>,
    is_parent_there: bool,
    group_signals: HashMap<i32, GroupSignal>,
    /// A stop that the wrapper has yet to ask about.
    workers_stop: Option<u8>,
    is_wrapper_stopping: bool,
    is_worker_stopped: bool,
}

impl WitnessState<'_> {
    /// Fails if the wrapper ends without dismissing it.
    fn serve(&mut self, mut wrapper: &UnixStream) -> io::Result<()> {
        loop {
            let must_wake_wrapper = self.is_wrapper_stopping && !self.is_worker_stopped;
            let mut fds = vec![PollFd::new(wrapper.as_fd(), PollFlags::POLLIN)];
            if let Some(link) = self.link
                && self.is_parent_there
            {
                fds.push(PollFd::new(link.events.as_fd(), PollFlags::POLLIN));
            }
            let timeout = if must_wake_wrapper {
                PollTimeout::from(POLL_MILLISECONDS)
            } else {
                PollTimeout::NONE
            };
            match poll(&mut fds, timeout) {
                Err(nix::Error::EINTR) => continue,
                // Again and again, since it may not have stopped yet.
                Ok(0) => self.wake_wrapper()?,
                Ok(_) if fds.get(1).and_then(PollFd::any) == Some(true) => self.read_parent_event(),
                // A wait that fails leaves only the wrapper's questions.
                Ok(_) | Err(_) => {
                    let mut asked = [0; 2];
                    wrapper.read_exact(&mut asked)?;
                    let request =
                        WitnessRequest::from_repr(asked[0]).unwrap_or(WitnessRequest::Leave);
                    let answer = self.answer(request, asked[1].into());
                    wrapper.write_all(&[asked[0], asked[1], answer])?;
                    if matches!(request, WitnessRequest::Leave) {
                        return Ok(());
                    }
                }
            }
        }
    }

    fn wake_wrapper(&self) -> io::Result<()> {
        if self.may_second_wrapper_be_stopped() {
            return Ok(());
        }
        // It is only waiting for a processor or a disk. A SIGCONT would cancel a stop that it has yet to pass on.
        if matches!(procfs::state(self.wrapper.as_raw()), Some('R' | 'D')) {
            return Ok(());
        }
        // The wrapper keeps this signal to itself, so a user's SIGCONT must not merge with it.
        signals::send_to_first_thread(self.wrapper, libc::SIGCONT)
    }

    fn may_second_wrapper_be_stopped(&self) -> bool {
        let Some(pid) = self.second_wrapper else {
            return false;
        };
        match procfs::state(pid.as_raw()) {
            Some(state) => matches!(state, 'T' | 't'),
            // /proc can hide root's processes. A SIGCONT that is pending here has continued the whole job.
            None => !os::process::has_ended(pid) && !signals::is_pending(libc::SIGCONT),
        }
    }

    fn answer(&mut self, request: WitnessRequest, signal: i32) -> u8 {
        match request {
            WitnessRequest::Got => {
                let seen = self.look_for(signal);
                seen.is_some_and(|seen| std::mem::take(&mut seen.is_new_to_wrapper))
                    .into()
            }
            WitnessRequest::Discard => signals::take_pending(signal).into(),
            WitnessRequest::TakeWorkersStop => self.workers_stop.take().unwrap_or(0),
            WitnessRequest::ExpectStop => {
                self.is_wrapper_stopping = true;
                0
            }
            WitnessRequest::NoteWrapperRunning => {
                self.is_wrapper_stopping = false;
                0
            }
            WitnessRequest::NoteContinued => {
                self.is_wrapper_stopping = false;
                self.workers_stop = None;
                0
            }
            WitnessRequest::Leave => 0,
        }
    }

    fn look_for(&mut self, signal: i32) -> Option<&mut GroupSignal> {
        if signals::take_pending(signal) {
            let seen = GroupSignal {
                at: Instant::now(),
                is_new_to_wrapper: true,
            };
            self.group_signals.insert(signal, seen);
        }
        self.group_signals.get_mut(&signal)
    }

    fn read_parent_event(&mut self) {
        let Some(link) = self.link else {
            return;
        };
        let mut told = [0; 2];
        if (&link.events).read_exact(&mut told).is_err() {
            // A worker that is continued and ends at once is only ever seen to have ended.
            self.is_parent_there = false;
            self.workers_stop = None;
            self.is_worker_stopped = false;
            return;
        }
        let [kind, signal] = told;
        match ParentEvent::from_repr(kind) {
            Some(ParentEvent::WorkerStopped) => {
                self.workers_stop = Some(signal);
                self.is_worker_stopped = true;
                signals::send(self.wrapper, libc::SIGCHLD).log_failure("cannot wake the wrapper");
            }
            Some(ParentEvent::WorkerContinued) => {
                self.workers_stop = None;
                self.is_worker_stopped = false;
            }
            Some(ParentEvent::SignalFromTerminal) => self.pass_to_left_behind(link, signal.into()),
            Some(ParentEvent::SignalFromWorker) if self.was_sent_to_group(signal.into()) => {
                self.pass_to_left_behind(link, signal.into())
            }
            Some(ParentEvent::SignalFromWorker) => link.caller.signal(signal.into()),
            None => {}
        }
    }

    fn was_sent_to_group(&mut self, signal: i32) -> bool {
        self.look_for(signal)
            .is_some_and(|seen| seen.at.elapsed() < MERGE_PERIOD)
    }

    fn pass_to_left_behind(&mut self, link: &ParentLink, signal: i32) {
        let Some(group) = link.own_group else {
            return;
        };
        self.look_for(signal);
        // These say that the worker's group lacks the terminal, which the callers' group may have. The wrapper decides.
        if is_for_terminal(signal) {
            return;
        }
        for caller in &group.left_behind {
            caller.signal(signal);
        }
    }
}
