//! What a dispatcher records when something else runs the worker, or the worker is running already.

use std::{
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result, bail, ensure};
use sidelight_profile::{
    StoredPath, TaskId,
    folder::TaskFolder,
    record::{Handoff, Outcome, Return},
    vocabulary::{Kind, Timing, TimingBasis},
};
use sidelight_transcript::split_source;

use crate::{
    control::{Client, Prepared, outer_runs::OuterRuns},
    hosts::openprose::{node, node::NodeName},
    os::{files, message, paths::real_path},
    recorder::{MainRun, Recorder, Settings},
    search::overflow,
    store::{Store, envelope, live},
    task::{dispatch, dispatch::NewTask, follow_up, gap::GapReason, supply::SupplyRequest},
};

/// A handoff whose timing is the dispatcher's word.
pub struct DeclaredHandoff {
    pub supply: SupplyRequest,
    pub node: Option<NodeName>,
    pub timing: Timing,
}

/// Seals a new task, and gives its id.
pub fn begin(new_task: &NewTask, declared: &DeclaredHandoff, store: &Store) -> Result<TaskId> {
    let id = store.new_id(new_task.id.as_deref())?;
    let mut outer_runs = OuterRuns::join();
    let mut handoff = Handoff::new(
        envelope(&id),
        Kind::Dispatch,
        declared.timing,
        TimingBasis::Declared,
    );
    let mut request = declared.supply.prepare(store, &mut handoff)?;
    request
        .paths
        .extend(node::supply(declared.node.as_ref(), &[], &mut handoff)?);
    if let Some((store, parent)) = &outer_runs.task {
        request.keep_withholding(&store.folder(parent))?;
    }
    outer_runs.seal(&request, None)?.into_handoff(&mut handoff);
    let watch = Prepared::blind(GapReason::NotWrapped.gap("Sidelight did not start this worker"));
    let task = new_task.record(&id, &outer_runs)?;
    dispatch::create(store, &task, &mut handoff, &watch, outer_runs.task.as_ref())?;
    Ok(id)
}

/// Seals and stores a follow-up, and has its files watched. One that the task forbids is stored as not permitted.
pub fn hand_more(id: &TaskId, declared: &DeclaredHandoff, store: &Store) -> Result<Handoff> {
    let socket = live::socket(store, id);
    let mut outer_runs = OuterRuns::join();
    let is_outer_run = outer_runs.sockets.contains(&socket);
    let mut observer = None;
    // The outer runs have been greeted, and one that has stalled must not be waited for twice.
    if !is_outer_run {
        observer = Client::greet(&socket);
    }
    let is_its_worker = (is_outer_run && live::running(store, id).is_some())
        || outer_runs.task == Some((store.clone(), id.clone()))
        || observer.as_ref().is_some_and(|(_, hello)| hello.inside);
    if is_its_worker {
        bail!(
            "a worker cannot record a handoff to itself; it lists what it was handed in its report"
        );
    }
    let mut handoff = Handoff::new(
        envelope(id),
        Kind::FollowUp,
        declared.timing,
        TimingBasis::Declared,
    );
    follow_up::check_open(store, id, declared.timing)?;
    let earlier = store.folder(id).handoffs()?;
    let mut request = declared.supply.prepare(store, &mut handoff)?;
    request.paths.extend(node::supply(
        declared.node.as_ref(),
        &earlier,
        &mut handoff,
    )?);
    if declared.supply == SupplyRequest::default()
        && declared.node.is_none()
        && request.paths.is_empty()
    {
        bail!("the handoff supplies nothing; give at least --message or --input");
    }
    request.look_for_quotes(&earlier);
    request.keep_withholding(&store.folder(id))?;
    outer_runs
        .seal(&request, observer.as_mut())?
        .into_handoff(&mut handoff);
    follow_up::record(
        store,
        &mut handoff,
        observer
            .as_mut()
            .filter(|(_, hello)| hello.is_of_this_version())
            .map(|(client, _)| client),
    )?;
    Ok(handoff)
}

/// Records a task's return, after a search of its transcript if one is given.
pub fn end(
    id: &TaskId,
    transcript: Option<&Path>,
    declared: &[StoredPath],
    store: &Store,
) -> Result<()> {
    let folder = store.folder(id);
    let mut outer_runs = OuterRuns::join();
    outer_runs.exempt_own_opens();
    let run = open_run(store, id)?;
    let transcript = match transcript {
        Some(path) => Some(readable_transcript(path, &folder).with_context(|| {
            format!(
                "the task is still open: cannot read the transcript {}",
                path.display()
            )
        })?),
        None => None,
    };
    if let Some(mut recorder) = Recorder::of_agent(store, id) {
        recorder
            .declared_outputs
            .insert(id.clone(), declared.to_vec());
        recorder.end_abandoned(id, transcript.as_deref())?;
        let (_, returned) = folder.latest_run()?;
        if returned.is_some() {
            return Ok(());
        }
    } else if let Some(transcript) = &transcript {
        search(store, id, run, transcript)?;
    }
    let writer = folder.lock()?;
    // Another `end` may have come first.
    open_run(store, id)?;
    let handoffs = folder.handoffs()?;
    dispatch::end_stream(&folder, run, &handoffs, None)?;
    let mut outcome = Outcome::default();
    outcome.receipt = node::receipt(&handoffs);
    dispatch::record_return(
        &writer,
        store,
        Return::new(envelope(id), run, outcome),
        declared,
    )
}

/// A transcript's real path. It is read once here, so that a bad one leaves the task open for another try.
fn readable_transcript(path: &Path, folder: &TaskFolder) -> Result<PathBuf> {
    ensure!(
        path != Path::new("-"),
        "the task keeps its path, so it must be a file"
    );
    let real = real_path(&std::path::absolute(path)?);
    let (file, _) = split_source(&real);
    files::require_regular(&file.metadata()?)?;
    overflow::read_transcripts(&real, &folder.task()?.working_folder)?;
    Ok(real)
}

/// The number of the run that `end` may end.
fn open_run(store: &Store, id: &TaskId) -> Result<u32> {
    let folder = store.folder(id);
    let (run, returned) = folder.latest_run()?;
    if returned.is_some() {
        bail!("task {id} has returned already");
    }
    if live::running(store, id).is_some() {
        bail!("task {id} is running, and `run` will record its return");
    }
    if dispatch::is_wrapped(&folder.handoffs()?) {
        super::leftovers::forget(store, id);
        bail!(
            "the recorder of task {id} was killed, so its run stays unfinished; `run --resume {id}` starts another"
        );
    }
    Ok(run)
}

/// Gives a run the `tools` stream, and the child tasks, that a transcript shows.
fn search(store: &Store, id: &TaskId, run: u32, transcript: &Path) -> Result<()> {
    let folder = store.folder(id);
    let handoffs = folder.handoffs()?;
    let handoff = handoffs
        .iter()
        .find(|handoff| handoff.run == run)
        .context("the run has no handoff")?;
    let mut settings = Settings::new(
        id.clone(),
        None,
        &folder.task()?.working_folder,
        &super::new_private_path()?,
    );
    // A worker that was dispatched before its record may have had any earlier version of a file.
    settings.started = match handoff.timing {
        Timing::Contemporaneous => handoff.envelope.recorded_at.try_into()?,
        Timing::Retrospective => SystemTime::UNIX_EPOCH,
    };
    let written = split_source(transcript)
        .0
        .metadata()
        .and_then(|file| file.modified());
    // The clock that dates files lags a little.
    if written.is_ok_and(|written| written + Duration::from_secs(1) < settings.started) {
        message::say(&format!(
            "{} is older than the dispatch, so it may not be this worker's transcript.",
            transcript.display()
        ));
    }
    let run = MainRun {
        handoff,
        prompt: None,
        transcript: Some(transcript),
        obstacle: None,
    };
    let mut recorder = Recorder::start(store, settings, &run)?;
    recorder.end_subagents()?;
    recorder.end_main_stream()
}
