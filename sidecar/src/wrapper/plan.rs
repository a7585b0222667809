//! Everything that is settled before a worker starts: its task, its handoff, and where it reports.

use crate::search::demanded_diff;
use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use sidelight_profile::{
    TaskId,
    folder::{TaskFolder, Writer},
    record::{Handoff, Task},
    vocabulary::{Kind, Timing, TimingBasis},
};
use tempfile::TempDir;

use super::{
    Inheritance,
    demands::AskedLines,
    hosting::Hosting,
    request::{RunRequest, RunStart},
};
use crate::{
    control::{Prepared, outer_runs::OuterRuns},
    hosts::{adapter::Attachment, openprose::node},
    os::message,
    store::{Store, envelope, live, live::RunLock},
    task::{arrival, dispatch, outputs},
};

pub struct RunPlan {
    pub task: Task,
    pub folder: TaskFolder,
    pub handoff: Handoff,
    pub watch: Vec<PathBuf>,
    pub hosting: Hosting,
    pub attachment: Attachment,
    pub lock: RunLock,
    pub report_folder: TempDir,
    pub send_back_limit: u32,
    /// The socket of the watcher that this run shares with others.
    pub shared_watcher: Option<PathBuf>,
    /// The files that the worker starts with open for writing, as after `>report.md`.
    pub inherited_outputs: Vec<sidelight_profile::StoredPath>,
}

impl RunPlan {
    /// Checks the request and seals its files. Nothing is stored yet, except a handoff that the task forbids.
    pub fn make(
        request: &RunRequest,
        store: &Store,
        inheritance: &Inheritance,
        outer_runs: &mut OuterRuns,
    ) -> Result<Self> {
        let (id, kind) = match &request.start {
            RunStart::New(new_task) => (store.new_id(new_task.id.as_deref())?, Kind::Dispatch),
            RunStart::Resume(id) => (id.clone(), Kind::FollowUp),
            RunStart::Reassign { id, .. } => (id.clone(), Kind::Reassignment),
        };
        let folder = store.folder(&id);
        let hosting = Hosting::new(request)?;
        let report_folder = report_folder(store)?;
        let attachment = hosting.attach(&request.command, store, &id, report_folder.path())?;
        if let Err(error) = arrival::collect_from_killed_run(store, &id) {
            message::warn("what a killed run left is not cleared", &error);
        }
        let lock = RunLock::take(store, &id, &report_in(&report_folder))?;

        let mut handoff = Handoff::new(
            envelope(&id),
            kind,
            Timing::Contemporaneous,
            TimingBasis::Enforced,
        );
        handoff.number = 1;
        if let RunStart::Reassign { reason, .. } = &request.start {
            handoff.reason.clone_from(reason);
        }
        let mut earlier = Vec::new();
        let mut task;
        if let RunStart::New(new_task) = &request.start {
            task = new_task.record(&id, outer_runs)?;
            task.working_folder = hosting.folder.clone().into();
        } else {
            task = folder.task()?;
            earlier = folder.handoffs()?;
            place_after(&earlier, &mut handoff, &task, &folder)?;
        }
        let watch = watched_folders(&request.watch, &earlier, &hosting.folder)?;
        if handoff.permitted {
            handoff.launch = Some(hosting.launch(&request.command, &watch, &task));
        }

        let mut to_seal = request.supply.prepare(store, &mut handoff)?;
        to_seal
            .paths
            .extend(node::supply(request.node.as_ref(), &earlier, &mut handoff)?);
        let asked_lines = AskedLines::supply(request, &earlier, &hosting.folder, &mut to_seal)?;
        hosting.supply(&mut handoff, &mut to_seal);
        to_seal.standard_input = inheritance.standard_input();
        if !earlier.is_empty() {
            to_seal.keep_withholding(&folder)?;
        } else if let Some((store, parent)) = &outer_runs.task {
            to_seal.keep_withholding(&store.folder(parent))?;
        }
        handoff.produces.clone_from(&request.produces);
        let inherited = inheritance
            .files()
            .into_iter()
            .filter(|file| file.write_only && file.metadata.is_file());
        let inherited_outputs = Vec::from_iter(inherited.map(|file| file.path.into()));
        outputs::await_later_time(handoff.produces.iter().chain(&inherited_outputs));
        if handoff.permitted {
            to_seal.carry(&earlier);
        }
        outer_runs.seal(&to_seal, None)?.into_handoff(&mut handoff);

        if !handoff.permitted {
            dispatch::store_handoff(&folder.lock()?, &mut handoff)?;
            bail!(
                "task {id} does not permit a {kind}; the attempt is recorded as handoff {}",
                handoff.number
            );
        }
        if !request.is_quiet {
            for path in &handoff.not_carried {
                message::say(&format!(
                    "{} was supplied before, and cannot be sealed again",
                    path.display()
                ));
            }
        }
        asked_lines.add_demands(&mut handoff, &earlier);
        if let Some(change) = &asked_lines.change {
            demanded_diff::keep(change, &report_in(&report_folder))
                .context("cannot keep the demanded change")?;
        }
        let is_asked = !request.must_read.is_empty() || request.must_read_diff.is_some();
        if is_asked && handoff.must_read.is_empty() && !request.is_quiet {
            message::say(
                "what --must-read or --must-read-diff names has no lines of text that are required, so nothing is demanded.",
            );
        }
        // To send the agent back is a follow-up.
        let send_back_limit = if task.permits_follow_up {
            request.send_back_limit
        } else {
            0
        };
        Ok(Self {
            send_back_limit,
            shared_watcher: None,
            inherited_outputs,
            task,
            folder,
            handoff,
            watch,
            hosting,
            attachment,
            lock,
            report_folder,
        })
    }

    pub fn id(&self) -> &TaskId {
        &self.task.envelope.task
    }

    /// Stores the handoff and the start of its stream, with the task if that is new.
    pub fn commit(
        &mut self,
        store: &Store,
        watch: &Prepared,
        outer_runs: &OuterRuns,
    ) -> Result<()> {
        if self.handoff.kind == Kind::Dispatch {
            return dispatch::create(
                store,
                &self.task,
                &mut self.handoff,
                watch,
                outer_runs.task.as_ref(),
            );
        }
        let writer = self.folder.lock()?;
        // The observer has been told the number already.
        if writer.next_handoff()? != self.handoff.number {
            bail!(
                "task {} got another handoff meanwhile; try again",
                self.task.envelope.task
            );
        }
        dispatch::open_run(&writer, &mut self.handoff, watch).with_context(|| store.unwritable())
    }

    /// The handoffs of this run.
    pub fn handoffs(&self, writer: &Writer) -> Result<Vec<Handoff>> {
        let mut handoffs = vec![self.handoff.clone()];
        for number in self.handoff.number + 1..writer.next_handoff()? {
            handoffs.push(self.folder.handoff(number)?);
        }
        Ok(handoffs)
    }

    pub fn report_path(&self) -> PathBuf {
        report_in(&self.report_folder)
    }

    /// Leaves a report that could not be stored where it is, and says where.
    pub fn spare_report(&mut self) {
        let path = self.report_path();
        let id = &self.task.envelope.task;
        if path.symlink_metadata().is_ok() {
            message::say(&format!(
                "the report is kept; hand it in with `sidelight report --task {id} {}`",
                path.display()
            ));
            self.report_folder.disable_cleanup(true);
        }
    }
}

/// Numbers a handoff that continues a task. One that the task forbids starts no run.
fn place_after(
    earlier: &[Handoff],
    handoff: &mut Handoff,
    task: &Task,
    folder: &TaskFolder,
) -> Result<()> {
    let id = &task.envelope.task;
    if let Some(last) = earlier.last() {
        let (_, returned) = folder.latest_run()?;
        if returned.is_none() && !dispatch::is_wrapped(earlier) {
            bail!("task {id} has not returned; record that first, with `sidelight end {id}`");
        }
        handoff.number = last.number.saturating_add(1);
        handoff.run = last.run;
        handoff.worker = last.worker;
        handoff.permitted = match handoff.kind {
            Kind::Reassignment => task.permits_reassignment,
            Kind::Dispatch | Kind::FollowUp => task.permits_follow_up,
        };
    }
    if handoff.permitted {
        handoff.run = handoff.run.saturating_add(1);
        if handoff.kind == Kind::Reassignment {
            handoff.worker = handoff.worker.saturating_add(1);
        }
    }
    Ok(())
}

fn report_in(folder: &TempDir) -> PathBuf {
    folder.path().join("report.json")
}

/// A private folder outside the store.
fn report_folder(store: &Store) -> Result<TempDir> {
    for parent in [std::env::temp_dir(), "/tmp".into(), "/dev/shm".into()] {
        let private = fs::Permissions::from_mode(0o700);
        if let Ok(parent) = parent.canonicalize()
            && !parent.starts_with(store.path())
            && let Ok(folder) = tempfile::Builder::new()
                .prefix(live::TEMPORARY_PREFIX)
                .permissions(private)
                .tempdir_in(parent)
        {
            return Ok(folder);
        }
    }
    bail!("cannot make a folder for the worker's report; set TMPDIR to one that can be written")
}

/// The real paths of the folders to watch, with none inside another.
fn watched_folders(asked: &[PathBuf], earlier: &[Handoff], working: &Path) -> Result<Vec<PathBuf>> {
    let mut folders = Vec::new();
    for path in asked {
        folders
            .push(real_folder(path).with_context(|| format!("cannot watch {}", path.display()))?);
    }
    if folders.is_empty() {
        if let Some(before) = earlier
            .iter()
            .rev()
            .find_map(|handoff| handoff.launch.as_ref())
        {
            folders.extend(
                before
                    .watch
                    .iter()
                    .filter_map(|path| real_folder(path).ok()),
            );
        }
        folders.push(working.to_owned());
    }
    folders.sort();
    folders.dedup_by(|inner, outer| inner.starts_with(outer));
    Ok(folders)
}

fn real_folder(path: &Path) -> Result<PathBuf> {
    let real = path.canonicalize()?;
    ensure!(real.is_dir(), "it is not a folder");
    Ok(real)
}
