//! The observer: one process for each run, which alone watches the worker and writes the kernel stream.

mod config;
mod journal;
#[cfg(fanotify)]
pub mod kernel;
#[cfg(not(fanotify))]
#[path = "no_kernel.rs"]
pub mod kernel;
mod reading;
mod server;

use std::{collections::HashSet, os::fd::AsRawFd, sync::mpsc::Sender};

use anyhow::{Context, Result};
use config::{Amount, BATCH_INTERVAL};
pub use config::{Inherited, ObserverConfig, WatchScope};
use journal::Journal;
use kernel::{FanotifyAccess, Kernel};
use nix::sys::signal::SigSet;
use reading::FileOpener;
use server::{Mail, Mailbox, Peer, answer_on_thread, send};
use sidelight_profile::{
    StoredPath,
    event::{Event, Gap, Mark},
    record::Handoff,
    vocabulary::Attribution,
};

use crate::{
    control::{Hello, Prepared, Reply, Request, outer_runs::OuterRuns},
    os,
    os::{log::LogFailure, procfs},
    seal::recheck,
};

/// Runs as the observer's process. `access` is what it may use, or why it cannot watch.
pub fn serve(config: &ObserverConfig, mut access: Result<FanotifyAccess, Gap>) -> i32 {
    let is_in_namespaces = access.as_ref().is_ok_and(FanotifyAccess::is_in_namespaces);
    let wrapper = if is_in_namespaces {
        None
    } else {
        Some(nix::unistd::getppid().as_raw())
    };
    // Out of the terminal's reach: Ctrl-C is for the worker.
    SigSet::all()
        .thread_block()
        .log_failure("the observer cannot block signals");
    nix::unistd::setsid().log_failure("the observer cannot leave the terminal");
    nix::unistd::chdir("/").log_failure("the observer cannot leave the working folder");
    procfs::set_name(procfs::OBSERVER_NAME);
    let mut keep = Vec::from_iter(access.iter().flat_map(FanotifyAccess::descriptors));
    keep.push(config.wrapper.as_raw_fd());
    keep.extend(config.listener.as_ref().map(AsRawFd::as_raw_fd));
    os::process::keep_only_descriptors(&keep);
    os::process::raise_descriptor_limit();
    if let Ok(access) = &mut access {
        access.open_gate_group();
    }

    let mut outer_runs = OuterRuns::join_sockets(config.outer_runs);
    outer_runs.exempt_own_opens();

    let Ok(mailbox) = Mailbox::open(&config.wrapper) else {
        return 1;
    };
    let mut journal = Journal::default();
    let mut observer = Observer {
        kernel: None,
        access: Some(access),
        follow_ups: Vec::new(),
        exempt: HashSet::new(),
        journal: &mut journal,
        mailbox: &mailbox,
        wrapper,
        config,
    };
    observer.run();
    // The process's exit closes the groups, and sooner than freeing what they tracked would.
    std::mem::forget(observer);
    i32::from(journal.flush().is_err())
}

struct Observer<'a> {
    config: &'a ObserverConfig<'a>,
    mailbox: &'a Mailbox,
    journal: &'a mut Journal,
    access: Option<Result<FanotifyAccess, Gap>>,
    kernel: Option<Kernel>,
    follow_ups: Vec<Handoff>,
    exempt: HashSet<i32>,
    /// The wrapper's pid, unless the worker has a PID namespace of its own.
    wrapper: Option<i32>,
}

impl Observer<'_> {
    fn run(&mut self) {
        let mut is_busy = false;
        loop {
            let mail = match &self.kernel {
                Some(kernel) if is_busy => self
                    .mailbox
                    .wait(&[], Some(BATCH_INTERVAL * kernel.pause())),
                Some(kernel) => self.mailbox.wait(&kernel.groups(), None),
                None => self.mailbox.wait(&[], None),
            };
            // Drain first: an open already in the queue happened before whatever is asked now.
            is_busy = self.drain(if mail.is_empty() {
                Amount::Batch
            } else {
                Amount::All
            });
            for incoming in mail {
                match incoming {
                    Mail::Ask(peer, request, reply) => self.answer(peer, request, reply),
                    Mail::Gone(Peer::Wrapper) => return,
                    Mail::Gone(Peer::Process(pid)) => self.set_exempt(pid, false),
                    Mail::Record(check, reply) => {
                        self.journal.add(Event::HashVerify(check.clone()));
                        send(&reply, self.journal.flush().map(|()| Reply::Hashed(check)));
                    }
                }
            }
            // The journal keeps a failure, and tells the wrapper at the return.
            if !self.journal.is_closed() {
                self.journal
                    .flush()
                    .log_failure("cannot write the kernel's stream");
            }
        }
    }

    fn drain(&mut self, amount: Amount) -> bool {
        self.kernel
            .as_mut()
            .is_some_and(|kernel| kernel.drain(amount, self.journal))
    }

    fn opener(&self) -> FileOpener {
        let is_sharing = self.kernel.as_ref().is_some_and(Kernel::has_shared_watcher);
        FileOpener {
            run_delegated: self.config.run_delegated,
            shared_watcher: if is_sharing {
                self.config.scope.shared_watcher.clone()
            } else {
                None
            },
        }
    }

    fn attribution(&self) -> Option<Attribution> {
        self.kernel.as_ref().map(Kernel::attribution)
    }

    fn answer(&mut self, peer: Peer, request: Request, reply: Sender<Reply>) {
        // An observer that is root could read what the caller cannot. It need not, as it can tell the caller's opens apart.
        let may_open_for_others = self.wrapper.is_some();
        let answer = match (peer, request) {
            (Peer::Wrapper, Request::Prepare) => Ok(Reply::Prepared(self.prepare())),
            (Peer::Wrapper, Request::Begin) => self.begin(),
            (Peer::Wrapper, Request::Finish(reported)) => self.finish(&reported),
            (Peer::Process(pid), Request::Hello) => Ok(self.hello(pid)),
            (Peer::Process(pid), Request::Exempt) => {
                // Any other program could use this to hide its opens.
                self.set_exempt(pid, procfs::is_this_program(pid));
                Ok(Reply::Done)
            }
            (_, Request::Checkpoint(paths)) => self.checkpoint(&paths),
            (_, Request::Handoff(number)) => self.handoff(number),
            (_, Request::HashVerify(path)) => match self.hash_verify(&path, reply.clone()) {
                Ok(()) => return,
                Err(error) => Err(error),
            },
            (_, request @ (Request::Seal(_) | Request::Delegate(_))) if may_open_for_others => {
                let opener = self.opener();
                return answer_on_thread(reply, move || opener.answer(request));
            }
            _ => Err(anyhow::anyhow!("that request is not for this peer to make")),
        };
        send(&reply, answer);
    }

    fn prepare(&mut self) -> Prepared {
        let ObserverConfig { handoff, scope, .. } = self.config;
        match self.access.take().map(|access| {
            Kernel::start(access?, scope, handoff, self.mailbox.waker(), self.journal)
        }) {
            Some(Ok(kernel)) => self.kernel = Some(kernel),
            Some(Err(gap)) => return Prepared::blind(gap),
            None => {}
        }
        Prepared {
            attribution: self.attribution(),
            lines: self.journal.hand_over(),
        }
    }

    fn begin(&mut self) -> Result<Reply> {
        self.journal
            .continue_in(self.config.folder, self.config.handoff.run)?;
        if let Some(listener) = &self.config.listener {
            self.mailbox.listen(listener)?;
        }
        Ok(Reply::Done)
    }

    fn hello(&self, pid: i32) -> Reply {
        // In the worker's PID namespace every outsider is 0.
        let inside = match self.wrapper {
            None => pid != 0,
            Some(wrapper) => procfs::ancestors(pid).any(|above| above == wrapper),
        };
        let outer_runs = Vec::from_iter(self.config.outer_runs.iter().map(StoredPath::from));
        Reply::Hello(Hello {
            version: crate::control::VERSION,
            inside,
            attribution: self.attribution(),
            outer_runs,
        })
    }

    fn set_exempt(&mut self, pid: i32, is_exempt: bool) {
        let has_changed = if is_exempt {
            self.exempt.insert(pid)
        } else {
            self.exempt.remove(&pid)
        };
        if has_changed && let Some(kernel) = &mut self.kernel {
            kernel.set_exempt(&self.exempt);
        }
    }

    fn handoff(&mut self, number: u32) -> Result<Reply> {
        let latest = self.follow_ups.last().unwrap_or(self.config.handoff).number;
        anyhow::ensure!(number > latest, "handoff {number} is already in effect");
        let handoff = self.config.folder.handoff(number)?;
        if let Some(kernel) = &mut self.kernel {
            kernel.follow_up(&handoff, self.journal);
        } else {
            self.journal.add(Event::Handoff(Mark::new(number)));
        }
        self.follow_ups.push(handoff);
        self.journal.flush()?;
        Ok(Reply::Done)
    }

    fn hash_verify(&self, path: &StoredPath, reply: Sender<Reply>) -> Result<()> {
        let first = std::slice::from_ref(self.config.handoff);
        let sealed =
            recheck::find(&self.follow_ups, path).or_else(|_| recheck::find(first, path))?;
        let opener = self.opener();
        let check = move || {
            let digest = match opener.answer(Request::Digest(sealed.path.clone())) {
                Ok(Reply::Digest(digest)) => digest,
                _ => None,
            };
            Mail::Record(recheck::on_request(&sealed, digest), reply)
        };
        self.mailbox.work(check).context("cannot start hashing")
    }

    fn checkpoint(&mut self, paths: &[StoredPath]) -> Result<Reply> {
        if let Some(kernel) = &mut self.kernel {
            kernel.checkpoint(paths, self.journal);
        }
        self.journal.flush()?;
        Ok(Reply::Checkpoint(self.journal.count))
    }

    fn finish(&mut self, reported: &[StoredPath]) -> Result<Reply> {
        let left_running = self.kernel.as_ref().and_then(Kernel::left_running);
        let mut writes = Default::default();
        if let Some(kernel) = &mut self.kernel {
            kernel.finish(reported, self.journal);
            writes = kernel.take_writes();
        }
        self.journal.close()?;
        Ok(Reply::Finished(left_running, writes))
    }
}
