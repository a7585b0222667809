//! Starts the best observer that this user can have, and ends it.

use std::{
    os::unix::net::UnixStream,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use nix::{
    sys::wait::{WaitPidFlag, WaitStatus, waitpid},
    unistd::Pid,
};
use sidelight_profile::{StoredPath, event::Gap};

#[cfg(fanotify)]
use super::namespaces::Namespaces;
use super::{inheritance::Inheritance, plan::RunPlan, request::Watching};
use crate::{
    control::{Client, Prepared, Reply, Request, STALL_TIMEOUT, outer_runs::OuterRuns},
    observer,
    observer::{ObserverConfig, WatchScope, kernel::FanotifyAccess},
    os::{identity::Identity, log, log::LogFailure, message, procfs},
    query::delegated,
    store::Store,
    sys::{process, signals},
    task::{gap, gap::GapReason},
};

/// The wrapper's connection to its observer, and the observer's process.
pub struct ObserverHandle {
    pub client: Client,
    process: ObserverProcess,
    /// Whether it has said that it watches nothing.
    is_blind: bool,
}

enum ObserverProcess {
    /// It shares new namespaces with the worker.
    #[cfg(fanotify)]
    InNamespaces(Namespaces),
    /// It is a plain child. `other_children` are the wrapper's children that are not the worker's.
    Child { pid: Pid, other_children: Vec<i32> },
}

/// What is known of the watch once the worker has returned.
pub struct WatchOutcome {
    /// How many of the worker's processes have outlived it.
    pub left_running: Option<u32>,
    /// Present if the observer was lost.
    pub gap: Option<Gap>,
    pub writes: crate::control::Writes,
}

impl ObserverHandle {
    pub fn start(
        plan: &RunPlan,
        store: &Store,
        watching: Watching,
        identity: &Identity,
        inheritance: &Inheritance,
        outer_runs: &OuterRuns,
    ) -> Result<Self> {
        let (ours, theirs) = UnixStream::pair().context("cannot make a socket")?;
        let mut own = plan.hosting.adapter.left_out(&plan.watch);
        own.push(store.path().into());
        own.push(plan.report_folder.path().into());
        own.extend(log::path());
        let config = ObserverConfig {
            folder: &plan.folder,
            handoff: &plan.handoff,
            scope: WatchScope {
                watch: plan.watch.clone(),
                own,
                inherited: inheritance.files(),
                shared_watcher: plan.shared_watcher.clone(),
            },
            outer_runs: &outer_runs.sockets,
            wrapper: theirs,
            listener: plan
                .lock
                .listen()
                .inspect_err(|error| tracing::warn!(%error, "the observer has no socket"))
                .ok(),
            run_delegated: delegated::serve,
        };
        let unwatched = match (watching, &plan.hosting.work_elsewhere) {
            (Watching::Off, _) => {
                Some(GapReason::NotRequested.gap("the run was started with --no-observe"))
            }
            (_, Some(reason)) => Some(GapReason::BackgroundService.gap(reason)),
            (_, None) => None,
        };
        let process = ObserverProcess::start(&config, unwatched, identity)
            .context("cannot start the observer")?;
        Ok(Self {
            client: Client::new(ours)?,
            process,
            is_blind: false,
        })
    }

    /// Has it set its watches.
    pub fn prepare(&mut self) -> Prepared {
        match self.client.ask(&Request::Prepare) {
            Ok(Reply::Prepared(watch)) => {
                self.is_blind = watch.attribution.is_none();
                // The observer can log its gaps only to a file.
                if log::path().is_none() {
                    for line in &watch.lines {
                        gap::log_if_gap(&line.event);
                    }
                }
                watch
            }
            _ => Prepared::blind(GapReason::ObserverLost.gap("the observer did not start")),
        }
    }

    pub fn has_namespaces(&self) -> bool {
        !matches!(self.process, ObserverProcess::Child { .. })
    }

    /// Once the worker is forked: takes the wrapper back to the namespaces that it came from.
    #[cfg_attr(not(fanotify), expect(unused_variables))]
    pub fn leave_namespaces(&self, identity: &Identity) -> Result<()> {
        match &self.process {
            #[cfg(fanotify)]
            ObserverProcess::InNamespaces(namespaces) => identity.as_root(|| namespaces.leave())?,
            ObserverProcess::Child { .. } => Ok(()),
        }
    }

    /// `reported` are the files that the worker's reports name.
    pub fn finish(&mut self, reported: Vec<StoredPath>) -> WatchOutcome {
        let cause = match self.client.ask(&Request::Finish(reported)) {
            Ok(Reply::Finished(count, writes)) => {
                return WatchOutcome {
                    left_running: count.or_else(|| self.process.count_orphans()),
                    gap: None,
                    writes,
                };
            }
            Ok(_) => "the observer gave no last word".to_owned(),
            Err(error) => message::cause(&error),
        };
        let left_running = self.process.count_orphans();
        self.process.kill();
        WatchOutcome {
            left_running,
            gap: Some(GapReason::ObserverLost.gap(cause)),
            writes: Default::default(),
        }
    }
}

impl Drop for ObserverHandle {
    /// Reaps an observer that has no marks, since a container's first process may not. Freeing marks takes too long to wait for.
    fn drop(&mut self) {
        if self.is_blind
            && let ObserverProcess::Child { pid, .. } = self.process
        {
            self.client
                .hang_up()
                .log_failure("cannot hang up on the observer");
            let started = Instant::now();
            while waitpid(pid, Some(WaitPidFlag::WNOHANG)) == Ok(WaitStatus::StillAlive)
                && started.elapsed() < STALL_TIMEOUT
            {
                thread::sleep(Duration::from_micros(200));
            }
        }
    }
}

impl ObserverProcess {
    /// `unwatched` says why it is to watch nothing.
    fn start(config: &ObserverConfig, unwatched: Option<Gap>, identity: &Identity) -> Result<Self> {
        // If the caller ignored SIGCHLD, the worker's status would be thrown away.
        signals::catch(libc::SIGCHLD);
        #[cfg(fanotify)]
        if unwatched.is_none()
            && let Some(namespaces) = identity.as_root(|| Namespaces::enter(config, identity))??
        {
            return Ok(Self::InNamespaces(namespaces));
        }
        let pid = process::fork(|| {
            if identity.drop_root().is_err() {
                return 1;
            }
            if let Some(gap) = unwatched {
                return observer::serve(config, Err(gap));
            }
            observer::serve(config, FanotifyAccess::unprivileged())
        });
        let pid = pid.context("cannot start a process for the observer")?;
        // Orphans then come to the wrapper, and can be counted at the return.
        #[cfg(target_os = "linux")]
        nix::sys::prctl::set_child_subreaper(true).log_failure("cannot adopt the worker's orphans");
        Ok(Self::Child {
            pid,
            other_children: procfs::children(std::process::id() as i32),
        })
    }

    /// In its own namespaces, the worker's orphans go to the init there, and only the observer can count them.
    fn count_orphans(&self) -> Option<u32> {
        match self {
            #[cfg(fanotify)]
            Self::InNamespaces(_) => None,
            Self::Child { other_children, .. } => {
                let mut orphans = procfs::children(std::process::id() as i32);
                orphans
                    .retain(|pid| !other_children.contains(pid) && procfs::is_left_running(*pid));
                Some(orphans.len() as u32)
            }
        }
    }

    /// Makes sure that an observer which stopped answering writes no more.
    fn kill(&mut self) {
        match self {
            #[cfg(fanotify)]
            Self::InNamespaces(namespaces) => namespaces.kill_observer(),
            Self::Child { pid, .. } => {
                // One that has been reaped has a pid that may be another's by now.
                if waitpid(*pid, Some(WaitPidFlag::WNOHANG)) == Ok(WaitStatus::StillAlive) {
                    signals::send(*pid, libc::SIGKILL).log_failure("cannot kill the observer");
                }
            }
        }
    }
}
