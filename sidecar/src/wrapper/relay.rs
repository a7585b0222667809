//! Stands in for the worker: passes signals on, stops when it stops, and waits for its end.

use std::{
    os::unix::{net::UnixStream, process::ExitStatusExt},
    process::ExitStatus,
    thread,
    time::Duration,
};

use anyhow::{Context, Result};
use nix::{
    sys::signal::SigSet,
    unistd::{Pid, getpgid, getpgrp, getpid},
};

use super::{
    inheritance::CallingProcess,
    job_control::JobControl,
    mirror::{accept, raise},
    signal_rules,
    signal_rules::{Addressee, RelayState, RelayStep, STOPS, is_for_terminal},
    witness::{ParentLink, Witness},
    worker::Worker,
};
use crate::{
    os,
    os::{log::LogFailure, procfs},
    sys::{process, signals, signals::Sender, threads},
};

/// These come of what the wrapper itself does.
const OWN: [i32; 3] = [libc::SIGCHLD, libc::SIGPIPE, libc::SIGXFSZ];
const NO_PROCESS: &str = "cannot start a process";

pub struct Relay {
    /// The process to wait for: the worker's parent, or under `--sudo` the second wrapper or sudo itself.
    child: Pid,
    /// The process to signal.
    target: Pid,
    /// Whether the child is the worker's parent, which tells of the worker's stops and does not stop with it.
    is_child_the_parent: bool,
    /// Whether the child is sudo, which has moved the target to a terminal of its own.
    is_through_sudo: bool,
    /// It is in the worker's process group.
    witness: Witness,
    /// One for the wrapper's own group, if that is another.
    own_witness: Option<Witness>,
    job: Option<JobControl>,
}

impl Relay {
    /// Every signal must be blocked. `events` come from the worker's parent.
    pub fn to_worker(
        worker: &Worker,
        events: UnixStream,
        caller: CallingProcess,
        job: Option<JobControl>,
    ) -> Result<Self> {
        let own_group = job.as_ref().and_then(JobControl::own_group);
        let link = ParentLink {
            events,
            caller,
            own_group,
        };
        let witness = Witness::start(Some(link)).context(NO_PROCESS)?;
        let mut own_witness = None;
        if let Some(group) = own_group {
            witness.move_to(group.id).context(NO_PROCESS)?;
            own_witness = Some(Witness::start(None).context(NO_PROCESS)?);
        }
        if let Some(job) = &job {
            job.give_terminal(worker.parent);
        }
        Ok(Self {
            child: worker.parent,
            target: worker.pid,
            is_child_the_parent: true,
            is_through_sudo: false,
            witness,
            own_witness,
            job,
        })
    }

    /// Under `--sudo`, for the first wrapper. Every signal must be blocked.
    #[cfg(fanotify)]
    pub fn to_wrapper(child: Pid, second_wrapper: Pid) -> Result<Self> {
        Ok(Self {
            child,
            target: second_wrapper,
            is_child_the_parent: false,
            is_through_sudo: child != second_wrapper,
            witness: Witness::beside(second_wrapper).context(NO_PROCESS)?,
            own_witness: None,
            job: None,
        })
    }

    /// Whether the worker is to have a process group other than the wrapper's.
    pub fn is_worker_apart(&self) -> bool {
        self.own_witness.is_some()
    }

    /// Relays until the child has ended.
    pub fn wait(mut self) -> ExitStatus {
        loop {
            while let Some((pid, status)) = process::reap() {
                // The others are the observer, and the worker's orphans.
                if pid != self.child {
                    continue;
                }
                match status.stopped_signal() {
                    Some(_) if self.is_child_the_parent => self.continue_parent(),
                    Some(signal) => self.stop(signal),
                    None => return self.leave(status),
                }
            }
            match signals::wait_with_sender(&SigSet::all()) {
                // The witness sends it too, when the worker has stopped.
                Some((libc::SIGCHLD, _)) => {
                    if let Some(signal) = self.witness.take_workers_stop() {
                        self.stop(signal);
                    }
                }
                Some((signal, sender)) if !OWN.contains(&signal) => {
                    self.relay(signal, sender);
                }
                _ => {}
            }
        }
    }

    fn own_groups_witness(&mut self) -> &mut Witness {
        self.own_witness.as_mut().unwrap_or(&mut self.witness)
    }

    /// Passes on a signal that the wrapper has taken. Says whether it had to send it to the worker.
    fn relay(&mut self, signal: i32, sender: Sender) -> bool {
        let addressee = self.addressee(signal, sender);
        self.pass_on(signal, addressee)
    }

    fn addressee(&mut self, signal: i32, sender: Sender) -> Addressee {
        let mut is_wake_up = signal == libc::SIGCONT && self.witness.is(sender);
        let mut is_for_group = self.own_groups_witness().got(signal);
        let cancelling = signal_rules::cancelling(signal);
        // Whatever has changed the witness's copy since we took ours is pending for us too.
        while !cancelling.is_empty() {
            await_signals_to_groups();
            let pending = signals::pending();
            if !is_for_group && cancelling.iter().any(|later| pending.contains(later)) {
                return Addressee::Cancelled;
            }
            if !pending.contains(&signal) {
                break;
            }
            // The copy that the witness gave up may have been this repeat's, so the two count as one.
            if let Some(sender) = signals::take_pending_with_sender(signal) {
                is_wake_up &= self.witness.is(sender);
            }
            is_for_group |= self.own_groups_witness().got(signal);
        }
        if is_for_group {
            Addressee::Group
        } else if is_wake_up {
            Addressee::WakeUp
        } else {
            Addressee::Wrapper
        }
    }

    fn has_worker_left_group(&self) -> bool {
        let first_group = if self.is_worker_apart() {
            self.child
        } else {
            getpgrp()
        };
        getpgid(Some(self.target)) != Ok(first_group)
    }

    /// Says whether the wrapper itself had to send the worker the signal.
    fn pass_on(&mut self, signal: i32, addressee: Addressee) -> bool {
        let state = RelayState {
            is_worker_apart: self.is_worker_apart(),
            has_worker_left_group: self.has_worker_left_group(),
            leads_group: getpgrp() == getpid(),
            is_through_sudo: self.is_through_sudo,
            is_target_the_child: self.child == self.target,
            is_terminal_lost: self.job.as_ref().is_some_and(JobControl::is_terminal_lost),
        };
        let steps = signal_rules::decide(&state, signal, addressee);
        for step in &steps {
            self.perform(*step, signal);
        }
        steps.contains(&RelayStep::SignalGroup) || steps.contains(&RelayStep::SignalWorker)
    }

    fn perform(&mut self, step: RelayStep, signal: i32) {
        let send = |pid| signals::send(pid, signal).log_failure("cannot pass on a signal");
        match (step, &mut self.job) {
            (RelayStep::GiveTerminal, Some(job)) => {
                job.give_terminal(self.target);
            }
            (RelayStep::RecoverTerminal, Some(job)) => job.recover_terminal(),
            (RelayStep::GiveTerminal | RelayStep::RecoverTerminal, None) => {}
            (RelayStep::NoteContinued, _) => self.witness.note_continued(),
            (RelayStep::NoteWrapperRunning, _) => self.witness.note_wrapper_running(),
            (RelayStep::SignalGroup, _) => self.signal_workers_group(signal),
            (RelayStep::SignalWorker, _) => send(self.target),
            (RelayStep::SignalChild, _) => send(self.child),
        }
    }

    fn signal_workers_group(&mut self, signal: i32) {
        signals::send(Pid::from_raw(-self.child.as_raw()), signal)
            .log_failure("cannot signal the worker's group");
        // The witness there has had it too, and would report it when asked about a later one.
        self.witness.discard(signal);
    }

    /// Stops as the worker has. Each step looks at the pending signals anew, since a SIGCONT can come between any two.
    fn stop(&mut self, signal: i32) {
        if let Some(job) = &mut self.job
            && is_for_terminal(signal)
        {
            if job.is_terminal_lost() {
                job.recover_terminal();
                return self.witness.note_continued();
            }
            // A shell's `fg` gives the terminal to a job that is running, and does not signal it.
            if job.give_terminal(self.target) {
                return self.continue_worker();
            }
            for caller in job.own_group().iter().flat_map(|group| &group.left_behind) {
                caller.signal(signal);
            }
        }
        if self.pass_on_waiting_continue() {
            return;
        }
        // The worker may have stopped before we took our own copy of the signal, which must not be passed on now.
        for stop in STOPS {
            if let Some(sender) = signals::take_pending_with_sender(stop) {
                self.addressee(stop, sender);
            }
        }
        if STOPS.contains(&signal) {
            // The shell may continue the job as soon as a calling script has stopped. With our stop pending before the
            // last look, the kernel cancels it for any SIGCONT that comes after that look.
            raise(signal);
        }
        if self.pass_on_waiting_continue() || self.is_stop_over() {
            signals::take_pending(signal);
            return;
        }
        self.witness.expect_stop();
        if STOPS.contains(&signal) {
            accept(signal);
        } else {
            raise(signal);
        }
        // The kernel does not stop a group that no shell could continue. With no wrapper, the worker would have been in it.
        if self.is_worker_apart() && !signals::is_pending(libc::SIGCONT) {
            self.continue_worker();
        }
    }

    /// Whether the process whose stops the wrapper mirrors is known to be running again.
    fn is_stop_over(&self) -> bool {
        if self.is_child_the_parent {
            procfs::is_runnable(self.target.as_raw())
        } else {
            os::process::was_continued(self.child)
        }
    }

    /// Says whether there was a SIGCONT that the wrapper had to send the worker. If our own stop has cancelled our copy
    /// of one to the group, the witness still has its own.
    fn pass_on_waiting_continue(&mut self) -> bool {
        if self.own_groups_witness().got(libc::SIGCONT) {
            await_signals_to_groups();
            signals::take_pending(libc::SIGCONT);
            return self.pass_on(libc::SIGCONT, Addressee::Group);
        }
        match signals::take_pending_with_sender(libc::SIGCONT) {
            Some(sender) => self.relay(libc::SIGCONT, sender),
            None => false,
        }
    }

    /// Nothing would wake a wrapper that stopped with the parent. Once running, the parent tells if the worker has
    /// stopped too.
    fn continue_parent(&mut self) {
        // A SIGSTOP to the worker's own group has stopped the witness there, and not the wrapper.
        if self.is_worker_apart() {
            self.witness.resume();
        }
        signals::send(self.child, libc::SIGCONT).log_failure("cannot continue the worker's parent");
    }

    fn continue_worker(&mut self) {
        self.witness.note_continued();
        self.signal_workers_group(libc::SIGCONT);
        if self.has_worker_left_group() {
            signals::send(self.target, libc::SIGCONT).log_failure("cannot continue the worker");
        }
    }

    fn leave(self, status: ExitStatus) -> ExitStatus {
        if let Some(job) = &self.job {
            job.take_terminal_back();
        }
        self.witness.dismiss();
        if let Some(witness) = self.own_witness {
            witness.dismiss();
        }
        status
    }
}

/// A signal to a group reaches the witness a moment before us. Linux holds a lock all the while, which `setpgid` waits
/// for even when it then finds no such process.
fn await_signals_to_groups() {
    let nobody = Pid::from_raw(i32::MAX);
    let _no_such_process = nix::unistd::setpgid(nobody, nobody);
}

/// Lets the user interrupt a return that takes long. Until then a signal is taken for a late one to the worker.
pub fn allow_interruption() {
    const ENDING: [i32; 4] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM];
    let started = threads::spawn(|| {
        thread::sleep(Duration::from_secs(1));
        for signal in ENDING {
            signals::take_pending(signal);
        }
        signals::set_of(&ENDING)
            .thread_unblock()
            .log_failure("cannot unblock signals");
        loop {
            thread::park();
        }
    });
    started.log_failure("the return cannot be interrupted");
}
