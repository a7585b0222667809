//! The worker's parent: a process that stands where the caller of `run` would have stood.
//!
//! The wrapper cannot be that parent. It has no number in the worker's PID namespace, so `kill $PPID` would signal the
//! whole group. And it passes its signals down to the worker, while those of this process go up to the caller.

use std::{
    io::Write,
    os::{fd::AsRawFd, unix::net::UnixStream},
};

use nix::{sys::signal::SigSet, unistd::Pid};

use super::{inheritance::Inheritance, mirror::exit_like, witness::ParentEvent};
use crate::{
    os,
    os::{log::LogFailure, procfs},
    sys::{process, signals, signals::Sender},
};

/// Whose process sent a signal.
enum Origin {
    /// The worker, or a process below it.
    Worker,
    Outsider,
    /// As when it has exited, which `/bin/kill` does at once.
    Unknown,
}

/// Whether a signal is used to tell a process something, and not to end or stop it.
fn is_notification(signal: i32) -> bool {
    let is_real_time = signal >= 32;
    is_real_time || [libc::SIGUSR1, libc::SIGUSR2, libc::SIGCONT, libc::SIGWINCH].contains(&signal)
}

pub struct Parent<'a> {
    pub worker: Pid,
    /// It is 0 from inside a PID namespace.
    pub wrapper: Pid,
    pub inheritance: &'a Inheritance,
    pub witness: &'a UnixStream,
}

impl Parent<'_> {
    /// Waits for the worker, and ends as it ended. Every signal must be blocked.
    pub fn serve(&self) -> ! {
        os::process::keep_only_descriptors(&[self.witness.as_raw_fd()]);
        // Under another name, `pkill sidelight` does not look like a signal for the caller.
        procfs::set_name(c"worker-parent");
        self.witness
            .set_nonblocking(true)
            .log_failure("a stalled witness could hold up the worker's return");
        loop {
            self.take_signal();
            while let Some(status) = process::next_change(self.worker) {
                match status {
                    process::ChildChange::Stopped(signal) => {
                        self.tell(ParentEvent::WorkerStopped, signal)
                    }
                    process::ChildChange::Continued => {
                        self.tell(ParentEvent::WorkerContinued, libc::SIGCONT)
                    }
                    process::ChildChange::Ended(status) => {
                        while signals::any_pending() {
                            self.take_signal();
                        }
                        exit_like(status);
                    }
                }
            }
        }
    }

    fn take_signal(&self) {
        let (signal, origin) = match signals::wait_with_sender(&SigSet::all()) {
            None | Some((libc::SIGCHLD, _)) => return,
            Some((signal, Sender::Kernel)) => {
                return self.tell(ParentEvent::SignalFromTerminal, signal);
            }
            Some((signal, Sender::Process(sender))) => (signal, self.origin(sender)),
            Some((signal, Sender::Unknown)) => (signal, Origin::Unknown),
        };
        match origin {
            Origin::Worker => self.tell(ParentEvent::SignalFromWorker, signal),
            Origin::Unknown if is_notification(signal) => {
                self.tell(ParentEvent::SignalFromWorker, signal)
            }
            // A caller that ends each process of the run must not get its own signal back.
            Origin::Unknown | Origin::Outsider => {}
        }
    }

    fn origin(&self, sender: Pid) -> Origin {
        if sender.as_raw() == 0 {
            return Origin::Outsider;
        }
        // In a PID namespace, only the worker's processes have numbers.
        if sender == self.worker || self.wrapper.as_raw() == 0 {
            return Origin::Worker;
        }
        if sender == self.wrapper || self.inheritance.caller.is(sender) {
            return Origin::Outsider;
        }
        let ancestors = Vec::from_iter(procfs::ancestors(sender.as_raw()));
        if ancestors.contains(&self.wrapper.as_raw()) {
            Origin::Worker
        } else if ancestors.last() == Some(&0) {
            Origin::Outsider
        } else {
            Origin::Unknown
        }
    }

    fn tell(&self, event: ParentEvent, signal: i32) {
        let mut witness = self.witness;
        let told = witness.write_all(&[event as u8, signal as u8]);
        if told.is_err() {
            // The failed write has raised it, and to tell of that would fail again.
            signals::take_pending(libc::SIGPIPE);
        }
        told.log_failure("cannot reach the witness");
    }
}
