//! Which tasks may go, and their removal. A task goes only together with its parent and its children.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use sidelight_profile::{
    Digest, TaskId, folder::TaskFolder, record::Handoff, vocabulary::TimingBasis,
};

use crate::{
    os,
    os::{files, log::LogFailure, message, parallel},
    recorder::leftovers,
    store::{Store, drafts, live},
    task::{arrival, dispatch},
};

/// How the name of a task's folder starts once it is out of the store and not yet deleted. No id starts with a dot.
const SET_ASIDE: &str = ".pruned.";
const LONGEST_PAUSE_IN_SEALING: SignedDuration = SignedDuration::from_hours(1);

/// Why a task stays.
#[derive(Clone, PartialEq)]
pub enum Hold {
    Recent,
    /// It is old, and this is to be said.
    Because(String),
}

pub struct Member {
    pub id: TaskId,
    parent: Option<TaskId>,
    /// Its own reason to stay, whatever its relatives do.
    pub hold: Option<Hold>,
    /// The ledger's job, by its payload.
    job: Option<String>,
    /// When it was made, and its files, to tell whether it is still as it was.
    state: Option<(Timestamp, Vec<String>)>,
    /// The kept inputs that it refers to. Unknown if it cannot be read.
    inputs: Option<HashSet<String>>,
}

/// A job that is open, and the latest tasks of its items.
pub type OpenJob = (String, Vec<String>);

/// Every task in the store, by family. The eldest of each comes first.
pub fn survey(
    store: &Store,
    cutoff: Timestamp,
    open_jobs: impl FnOnce() -> Result<Vec<OpenJob>>,
) -> Result<Vec<Vec<Member>>> {
    let kept_inputs = kept_inputs(store);
    let mut members = parallel::map(&store.ids()?, |id, (): &mut ()| {
        let mut member = Member {
            id: id.clone(),
            parent: store.parent_of(id),
            hold: None,
            job: None,
            state: None,
            inputs: None,
        };
        if let Err(error) = member.examine(store, cutoff, &kept_inputs) {
            member.hold = Some(Hold::Because(format!(
                "it cannot be read: {}",
                message::cause(&error)
            )));
        }
        member
    });
    // Asked last, so that a job which was opened meanwhile counts.
    let jobs = open_jobs().context("cannot tell which tasks an open job needs")?;
    hold_for_jobs(&mut members, &jobs);
    Ok(families(members))
}

fn hold_for_jobs(members: &mut [Member], jobs: &[OpenJob]) {
    let mut job_of_task = HashMap::new();
    for (job, tasks) in jobs {
        job_of_task.extend(tasks.iter().map(|task| (task.as_str(), job)));
    }
    for member in members.iter_mut().filter(|member| member.hold.is_none()) {
        // The ledger names only an item's latest task. An earlier attempt names its job itself.
        let own_open_job = member
            .job
            .as_ref()
            .filter(|job| jobs.iter().any(|(open, _)| open == *job));
        if let Some(job) = job_of_task
            .get(member.id.as_str())
            .copied()
            .or(own_open_job)
        {
            member.hold = Some(Hold::Because(format!("the open job {job} needs it")));
        }
    }
}

fn kept_inputs(store: &Store) -> HashSet<String> {
    let entries = fs::read_dir(store.path().join("inputs"))
        .into_iter()
        .flatten()
        .flatten();
    entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect()
}

fn state(folder: &TaskFolder) -> Result<(Timestamp, Vec<String>)> {
    Ok((folder.task()?.envelope.recorded_at, folder.files()?))
}

fn modified(path: &Path) -> Option<Timestamp> {
    path.metadata()
        .and_then(|file| file.modified())
        .ok()?
        .try_into()
        .ok()
}

impl Member {
    fn examine(
        &mut self,
        store: &Store,
        cutoff: Timestamp,
        kept_inputs: &HashSet<String>,
    ) -> Result<()> {
        let id = &self.id;
        let folder = store.folder(id);
        self.state = Some(state(&folder)?);
        // Asked first: a run that ends in between then has its return in the records.
        let is_running = live::running(store, id).is_some();
        let handoffs = folder.handoffs()?;
        let arrivals = folder.arrivals()?;
        let (_, returned) = folder.latest_run()?;

        let mut inputs = HashSet::new();
        if !kept_inputs.is_empty() {
            let names = handoffs
                .iter()
                .flat_map(Handoff::files)
                .map(|file| file.digest.hex());
            inputs.extend(names.filter(|name| kept_inputs.contains(name)));
        }
        self.inputs = Some(inputs);
        self.job = handoffs.first().and_then(job_in_payload);

        let mut times = Vec::from_iter(handoffs.iter().map(|handoff| handoff.envelope.recorded_at));
        times.extend(arrivals.iter().map(|arrival| arrival.envelope.recorded_at));
        times.extend(returned.as_ref().map(|end| end.envelope.recorded_at));
        times.extend(modified(&live::agents(store, id)));
        times.extend(
            leftovers::last_hook(store, id).and_then(|time| Timestamp::try_from(time).ok()),
        );
        if times.iter().any(|at| *at >= cutoff) {
            self.hold = Some(Hold::Recent);
        } else if is_running || leftovers::has_living_host(store, id) {
            self.hold = Some(Hold::Because("it is running".into()));
        } else if returned.is_none() && is_begun_by_hand(&handoffs, self.parent.is_some()) {
            self.hold = Some(Hold::Because(format!(
                "it has no return, so it may be running; `sidelight end {id}` records one"
            )));
        }
        Ok(())
    }
}

/// Whether only `end` can end it. A run of a wrapper's or of a host's ends with that process.
fn is_begun_by_hand(handoffs: &[Handoff], has_parent: bool) -> bool {
    let Some(dispatch) = handoffs.first() else {
        return false;
    };
    // A subagent that no hook announced has a declared dispatch too.
    let is_subagent = has_parent && dispatch.scanned;
    dispatch.timing_basis == TimingBasis::Declared
        && !is_subagent
        && !dispatch::is_wrapped(handoffs)
}

fn job_in_payload(dispatch: &Handoff) -> Option<String> {
    let payload: Value = serde_json::from_str(dispatch.payload.as_ref()?.as_str()).ok()?;
    Some(payload["job_id"].as_str()?.to_owned())
}

fn families(members: Vec<Member>) -> Vec<Vec<Member>> {
    let parents = HashMap::from_iter(
        members
            .iter()
            .map(|member| (member.id.clone(), member.parent.clone())),
    );
    let mut by_eldest: BTreeMap<TaskId, Vec<(usize, Member)>> = BTreeMap::new();
    for member in members {
        let (eldest, depth) = eldest_and_depth(&member.id, &parents);
        by_eldest.entry(eldest).or_default().push((depth, member));
    }
    let mut families = Vec::new();
    for mut family in by_eldest.into_values() {
        family.sort_by_key(|(depth, member)| (*depth, member.id.clone()));
        families.push(family.into_iter().map(|(_, member)| member).collect());
    }
    families
}

fn eldest_and_depth(id: &TaskId, parents: &HashMap<TaskId, Option<TaskId>>) -> (TaskId, usize) {
    let mut lineage = vec![id];
    let mut eldest = id;
    while let Some(Some(parent)) = parents.get(eldest)
        && parents.contains_key(parent)
    {
        // Imported tasks can name each other as parents. Each then finds the same one of them to be the eldest.
        if let Some(at) = lineage.iter().position(|id| *id == parent) {
            let least = lineage[at..].iter().min().copied().unwrap_or(parent);
            return (least.clone(), lineage.len() + 1);
        }
        lineage.push(parent);
        eldest = parent;
    }
    (eldest.clone(), lineage.len())
}

/// Takes a family out of the store, unless one of it has started or changed since the survey. Each task goes whole or
/// not at all. It needs no room on the disk.
pub fn set_aside(store: &Store, family: &[Member]) -> Result<()> {
    os::process::raise_descriptor_limit();
    let hold = |member: &Member| {
        let folder = store.folder(&member.id);
        let held = (keep_from_running(store, &member.id)?, folder.lock()?);
        ensure!(
            Some(state(&folder)?) == member.state,
            "task {} has changed meanwhile",
            member.id
        );
        Ok(held)
    };
    let _held = family.iter().map(hold).collect::<Result<Vec<_>>>()?;
    // The parent goes first: a child can be inspected without it, and not the other way round.
    for Member { id, .. } in family {
        leftovers::forget(store, id);
        let folder = store.folder(id);
        let name = format!("{SET_ASIDE}{}.{id}", Timestamp::now().as_nanosecond());
        let gone = match fs::rename(folder.path(), folder.path().with_file_name(name)) {
            Err(error) if is_out_of_room(&error) => fs::remove_dir_all(folder.path()),
            renamed => renamed,
        };
        gone.with_context(|| format!("cannot remove task {id}"))?;
    }
    Ok(())
}

/// With no room for the run's lock, the task's own lock must do: no worker starts before its handoff is stored.
fn keep_from_running(store: &Store, id: &TaskId) -> Result<Option<live::RunLock>> {
    if let Some((lock, report_file)) = live::RunLock::of_killed_run(store, id) {
        live::remove_temporary_folder(&report_file)?;
        return Ok(Some(lock));
    }
    match live::RunLock::take(store, id, Path::new("")) {
        Err(error) if error.downcast_ref().is_some_and(is_out_of_room) => {
            ensure!(live::running(store, id).is_none(), "task {id} is running");
            Ok(None)
        }
        taken => taken.map(Some),
    }
}

fn is_out_of_room(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded
    )
}

/// The folders that this `prune` or a killed one has set aside.
fn folders_set_aside(store: &Store) -> Vec<PathBuf> {
    let entries = fs::read_dir(store.path().join("tasks"))
        .into_iter()
        .flatten()
        .flatten();
    let is_set_aside =
        |entry: &fs::DirEntry| entry.file_name().to_string_lossy().starts_with(SET_ASIDE);
    entries
        .filter(is_set_aside)
        .map(|entry| entry.path())
        .collect()
}

/// Clears what killed commands have left. Gives the kept inputs of the tasks that a killed `prune` had set aside.
pub fn clear_leftovers(store: &Store) -> HashSet<String> {
    drafts::sweep(store);
    for folder in ["inputs", "live"] {
        clear_half_made(&store.path().join(folder));
    }
    for id in store.ids().unwrap_or_default() {
        store
            .folder(&id)
            .clear_drafts()
            .log_failure("cannot clear a task's drafts");
    }
    let mut inputs = HashSet::new();
    for path in folders_set_aside(store) {
        let handoffs = TaskFolder::at(path).handoffs().unwrap_or_default();
        inputs.extend(
            handoffs
                .iter()
                .flat_map(Handoff::files)
                .map(|file| file.digest.hex()),
        );
    }
    inputs
}

/// Clears what killed runs and hosts have left, once the old tasks have gone. A task that stays gets its worker's report.
pub fn clear_live(store: &Store, cutoff: Timestamp) {
    for id in live::runs(store) {
        arrival::collect_from_killed_run(store, &id)
            .log_failure("cannot clear a killed run's folder");
    }
    live::sweep(store);
    leftovers::clear(store, cutoff.try_into().unwrap_or(std::time::UNIX_EPOCH));
}

/// A sealing that was killed leaves its copy under a name that starts with a dot, and so does a hook its state.
fn clear_half_made(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        if !entry.file_name().as_encoded_bytes().starts_with(b".") || !is_abandoned(&path) {
            continue;
        }
        let removed = if path.is_dir() {
            files::remove_folder_if_present(&path)
        } else {
            files::remove_if_present(&path)
        };
        removed.log_failure("cannot remove what a killed command left");
    }
}

/// It comes last, because until their kept inputs are gone these folders say which those are.
pub fn delete_set_aside(store: &Store) -> Result<()> {
    for path in folders_set_aside(store) {
        files::remove_folder_if_present(&path)
            .with_context(|| format!("cannot delete {}", path.display()))?;
    }
    Ok(())
}

/// The kept inputs that no task needs. One that is as new as `cutoff` may be in a sealing now. So may any recent one
/// that is neither `left_over` nor of a task in `gone`, as a task is stored only when all of its inputs are sealed.
pub fn spare_inputs(
    store: &Store,
    left_over: &HashSet<String>,
    gone: &[&Member],
    staying: &[&Member],
    cutoff: Timestamp,
) -> Vec<PathBuf> {
    let of_pruned_tasks: HashSet<&String> = gone
        .iter()
        .flat_map(|member| &member.inputs)
        .flatten()
        .chain(left_over)
        .collect();
    let mut spare = kept_inputs(store);
    spare.retain(|name| is_digest(name));
    for member in staying {
        let Some(inputs) = &member.inputs else {
            return Vec::new();
        };
        for name in inputs {
            spare.remove(name);
        }
    }
    let mut paths = Vec::new();
    for name in spare {
        let path = store.path().join("inputs").join(&name);
        let is_old = modified(&path).is_some_and(|at| at < cutoff);
        if is_old && (of_pruned_tasks.contains(&name) || is_abandoned(&path)) {
            paths.push(path);
        }
    }
    paths
}

fn is_digest(name: &str) -> bool {
    format!("sha256:{name}").parse::<Digest>().is_ok()
}

/// Whether the command that made this has had the time to finish.
fn is_abandoned(path: &Path) -> bool {
    modified(path).is_some_and(|at| Timestamp::now().duration_since(at) > LONGEST_PAUSE_IN_SEALING)
}
