//! Records a worker's return.

use anyhow::Result;
use sidelight_profile::{
    StoredPath,
    event::KERNEL,
    record::{DemandResult, Outcome, Return},
    report::Report,
};

use super::{plan::RunPlan, watching::ObserverHandle};
use crate::{
    hosts::openprose::node,
    os::{log::LogFailure, message},
    recorder::Recorder,
    store::{Store, envelope},
    task::{
        arrival, arrival::Inbox, dispatch, opened, outputs, outputs::OutputLeads, report_paths,
    },
};

/// Each step is tried whatever became of the one before.
pub fn record(
    plan: &mut RunPlan,
    store: &Store,
    observer: &mut ObserverHandle,
    mut outcome: Outcome,
) {
    let run = plan.handoff.run;
    let mut recorder = Recorder::open(store, plan.id()).unwrap_or_else(|error| {
        message::warn("the hooks' state cannot be read", &error);
        None
    });
    if let Some(recorder) = &mut recorder
        && let Err(error) = recorder.end_subagents()
    {
        message::warn("the subagents' records are unfinished", &error);
    }
    let last_word = observer.finish(reported_paths(plan));
    outcome.left_running = last_word.left_running.filter(|count| *count > 0);
    outcome.receipt = node::receipt(std::slice::from_ref(&plan.handoff));

    let writer = match plan.folder.lock() {
        Ok(writer) => writer,
        Err(error) => {
            plan.spare_report();
            message::warn("the return is not recorded", &error.into());
            return;
        }
    };
    let ended = plan
        .handoffs(&writer)
        .and_then(|handoffs| dispatch::end_stream(&plan.folder, run, &handoffs, last_word.gap));
    if let Err(error) = ended {
        message::warn("the observations are unfinished", &error);
    }
    let collected = Inbox {
        store,
        task: &plan.task,
        writer: &writer,
        run,
    }
    .collect(&plan.report_path());
    if let Err(error) = &collected {
        message::warn("the report is not recorded", error);
    }
    if let Some(recorder) = recorder
        && let Err(error) = recorder.end_main_stream()
    {
        message::warn("the agent's lines are not recorded", &error);
    }
    if collected.is_err() {
        // A return now would say that the worker made no report.
        let stream = plan.folder.continue_stream(run, KERNEL);
        stream
            .and_then(|mut stream| stream.sync())
            .log_failure("cannot make the stream durable");
        plan.spare_report();
        return;
    }
    let mut returned = Return::new(envelope(plan.id()), run, outcome);
    let leads = OutputLeads {
        declared: plan.handoff.produces.clone(),
        inherited: plan.inherited_outputs.clone(),
        kernel: last_word.writes,
    };
    outputs::record(
        &leads,
        &plan.folder,
        &plan.hosting.folder,
        store,
        &mut returned,
    );
    let opened = plan
        .handoffs(&writer)
        .and_then(|handoffs| opened::record(&plan.folder, &handoffs, &mut returned));
    if let Err(error) = opened {
        returned.opened_limited = true;
        message::warn(
            "the versions of the files that were opened are not recorded",
            &error,
        );
    }
    match check_demands(plan, store) {
        Ok(results) => returned.must_read = results,
        Err(error) => message::warn("the demanded lines are not checked", &error),
    }
    if let Err(error) = dispatch::store_return(&writer, returned) {
        message::warn("the return is not recorded", &error);
    }
}

fn check_demands(plan: &RunPlan, store: &Store) -> Result<Vec<DemandResult>> {
    if plan.handoff.must_read.is_empty() {
        return Ok(Vec::new());
    }
    Ok(crate::search::must_read::check(
        &plan.handoff.must_read,
        &plan.folder.read_briefly()?,
        store,
    ))
}

/// The files that the run's reports name, for the observer to check under their other names.
fn reported_paths(plan: &RunPlan) -> Vec<StoredPath> {
    let mut paths = Vec::new();
    for arrival in plan.folder.arrivals().unwrap_or_default() {
        if arrival.run == plan.handoff.run {
            paths.extend(arrival.paths.into_iter().map(|resolved| resolved.path));
        }
    }
    // The report file has not arrived yet.
    if let Ok(bytes) = arrival::read(&plan.report_path())
        && let Ok(report) = Report::read(&bytes)
    {
        for entry in report.files {
            paths.push(report_paths::locate(&entry.path, &plan.hosting.folder).into());
        }
    }
    paths
}
