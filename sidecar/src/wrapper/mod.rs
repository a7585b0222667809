//! The wrapper: seals the task, starts watching, runs the worker as if it were not there, and records the return.

mod demands;
#[cfg(fanotify)]
pub mod elevate;
mod hosting;
mod inheritance;
mod job_control;
mod mirror;
#[cfg(fanotify)]
mod namespaces;
mod parent;
mod plan;
mod relay;
mod request;
mod returning;
pub mod sharing;
mod signal_rules;
mod standard_input;
mod watching;
mod witness;
mod worker;

use std::{
    os::unix::{net::UnixStream, process::ExitStatusExt},
    process::ExitStatus,
};

use anyhow::{Result, bail};
pub use inheritance::Inheritance;
use job_control::JobControl;
pub use mirror::exit_like;
use plan::RunPlan;
use relay::Relay;
pub use request::{RunRequest, RunStart, Watching};
use sharing::Membership;
use sidelight_profile::{event::Event, record::Outcome, vocabulary::Attribution};
use standard_input::StandardInput;
use watching::ObserverHandle;
use worker::Worker;

use crate::{
    control::{Prepared, Request, outer_runs::OuterRuns},
    os::{identity::Identity, log, log::LogFailure, message},
    store::{REPORT_VARIABLE, STORE_VARIABLE, Store, TASK_VARIABLE},
};

/// A run whose return has been recorded, as far as that could be done.
pub struct Finished {
    pub status: ExitStatus,
    /// Why the worker's program never started.
    pub start_failure: Option<String>,
    pub plan: RunPlan,
    /// While this lives, no outer run takes this process's opens for its own worker's.
    _outer_runs: OuterRuns,
}

/// Runs a worker. An error means that nothing ran: once the worker has started, faults are only told.
///
/// `on_start` is called just before the worker's program, when threads may be started again.
pub fn run(
    request: &RunRequest,
    store: &Store,
    identity: &Identity,
    inheritance: &Inheritance,
    on_start: impl FnOnce(),
) -> Result<Finished> {
    let mut outer_runs = OuterRuns::join();
    let mut membership = None;
    if request.watching != Watching::Off {
        membership = Membership::join(store, &outer_runs);
    }
    outer_runs.is_only_run = membership.as_ref().is_some_and(Membership::is_only_run);
    let mut plan = RunPlan::make(request, store, inheritance, &mut outer_runs)?;
    if let Some(membership) = &mut membership {
        membership.admit_others();
        plan.shared_watcher = Some(membership.socket.clone());
    }
    let _in_task = tracing::info_span!("task", id = %plan.id()).entered();
    // Before the observer starts, since that takes this process to another /proc.
    let input = StandardInput::look(&plan.handoff);
    if let Some(launch) = &mut plan.handoff.launch {
        launch.open_input = input.is_open();
    }
    let mut observer = ObserverHandle::start(
        &plan,
        store,
        request.watching,
        identity,
        inheritance,
        &outer_runs,
    )?;
    let mut watch = observer.prepare();
    check_requirement(request.watching, &watch)?;
    if plan.hosting.adapter.subagents && watch.attribution == Some(Attribution::Worker) {
        watch.attribution = Some(Attribution::Shared);
    }
    plan.commit(store, &watch, &outer_runs)?;
    // A failure here shows again at the return.
    observer
        .client
        .ask(&Request::Begin)
        .log_failure("the observer cannot open its stream");
    if let Err(error) = plan.hosting.open(
        store,
        &plan.handoff,
        plan.report_folder.path(),
        plan.send_back_limit,
    ) {
        message::warn("the agent's lines will not be recorded", &error);
    }

    let mut outcome = Outcome::default();
    let (mut worker, relay) = match fork_worker(&plan, store, &observer, identity, inheritance) {
        Ok(forked) => forked,
        Err(error) => {
            outcome.error = Some(message::cause(&error));
            returning::record(&mut plan, store, &mut observer, outcome);
            return Err(error);
        }
    };
    inheritance.release();
    on_start();
    worker.release(relay.is_worker_apart());
    let status = relay.wait();

    relay::allow_interruption();
    let start_failure = worker.failure();
    outcome.exit_code = status.code();
    outcome.signal = status.signal();
    outcome.input_stayed_empty = input.stayed_empty();
    outcome.error.clone_from(&start_failure);
    returning::record(&mut plan, store, &mut observer, outcome);
    Ok(Finished {
        status,
        start_failure,
        plan,
        _outer_runs: outer_runs,
    })
}

fn check_requirement(watching: Watching, watch: &Prepared) -> Result<()> {
    if matches!(watching, Watching::Off | Watching::AsAble) {
        return Ok(());
    }
    for line in &watch.lines {
        let cause = match &line.event {
            Event::Gap(gap) => gap.detail.clone(),
            Event::PathGap(at) => format!("{}: {}", at.path.display(), at.gap.detail),
            _ => continue,
        };
        bail!("--require-observer is not met: {cause}; see `sidelight doctor`");
    }
    if watching == Watching::RequiredOfWorker && watch.attribution == Some(Attribution::Anyone) {
        bail!(
            "opens cannot be tied to this worker without root; add --sudo, or see `sidelight doctor`"
        );
    }
    Ok(())
}

/// Forks the worker, which waits, and leaves the wrapper outside its namespaces and without root.
fn fork_worker(
    plan: &RunPlan,
    store: &Store,
    observer: &ObserverHandle,
    identity: &Identity,
    inheritance: &Inheritance,
) -> Result<(Worker, Relay)> {
    let report = plan.report_path();
    let mut variables = Vec::from_iter(
        plan.attachment
            .variables
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_os_str())),
    );
    variables.push((TASK_VARIABLE, plan.id().as_str().as_ref()));
    variables.push((STORE_VARIABLE, store.path().as_os_str()));
    variables.push((REPORT_VARIABLE, report.as_os_str()));
    // A hook may run in another folder, so a relative path would split the log.
    let log_path = log::path();
    variables.extend(
        log_path
            .as_ref()
            .map(|path| (log::FILE_VARIABLE, path.as_os_str())),
    );
    let command = &plan.attachment.command;
    let (to_witness, from_parent) = UnixStream::pair()?;
    let worker = Worker::fork(command, &variables, inheritance, identity, to_witness)?;
    observer.leave_namespaces(identity)?;
    identity.drop_root()?;
    let mut job = None;
    if observer.has_namespaces() {
        job = JobControl::start(command, worker.parent);
    }
    let relay = Relay::to_worker(&worker, from_parent, inheritance.caller, job)?;
    Ok((worker, relay))
}
