//! Gives a subagent's task a kernel stream of its own, so that its folder stands alone.
//!
//! The kernel cannot tell a host's agents apart. So a subagent gets the opens that the host made while it ran, as
//! `shared`. That can prove `not_opened`, and never says that this subagent made an open. It gets them only for the files that its own
//! records name, and its watch is on those alone: otherwise each subagent would store all its siblings' opens.

use std::{
    collections::{BTreeSet, HashSet},
    ffi::OsStr,
    path::{Path, PathBuf},
};

use anyhow::Result;
use sidelight_profile::{
    TaskId,
    event::{Event, Gap, KERNEL, Line, Mark, Place, TOOLS},
    folder::TaskFolder,
    vocabulary::Attribution,
};

use super::{OpenRun, Recorder, host_stream::HostStream, runs};
use crate::{
    control::{Prepared, Reply, Request},
    task::{dispatch::now, gap::GapReason},
};

fn lost() -> Gap {
    GapReason::ObserverLost.gap("the observer does not answer")
}

/// The files and folders that a subagent's records name.
#[derive(Default)]
struct Subject {
    paths: BTreeSet<PathBuf>,
    /// The last parts of the reported paths, which the agent may have given from another folder.
    reported_names: HashSet<std::ffi::OsString>,
}

impl Subject {
    fn read(folder: &TaskFolder, run: u32) -> Result<Self> {
        let mut subject = Self::default();
        for handoff in folder.handoffs()? {
            subject.paths.extend(
                handoff
                    .withheld
                    .iter()
                    .map(|place| place.path.to_path_buf()),
            );
            subject.paths.extend(
                handoff
                    .items
                    .iter()
                    .map(|item| item.file.path.to_path_buf()),
            );
            subject.paths.extend(
                handoff
                    .folders
                    .iter()
                    .map(|folder| folder.path.to_path_buf()),
            );
        }
        for resolved in folder
            .arrivals()?
            .iter()
            .flat_map(|arrival| &arrival.paths)
            .filter(|found| !found.folder)
        {
            subject.paths.insert(resolved.path.to_path_buf());
            subject
                .reported_names
                .extend(resolved.path.file_name().map(OsStr::to_owned));
        }
        Ok(subject.with_shown_files(folder, run))
    }

    fn with_shown_files(mut self, folder: &TaskFolder, run: u32) -> Self {
        for line in folder
            .stream(run, TOOLS, 0)
            .into_iter()
            .flat_map(|stream| stream.lines)
        {
            if let Event::PathRoute(entry) = line.event
                && !self.holds(&entry.path)
            {
                self.paths.insert(entry.path.to_path_buf());
            }
        }
        self
    }

    fn holds(&self, path: &Path) -> bool {
        path.ancestors().any(|place| self.paths.contains(place))
    }

    fn takes_in(&self, path: &Path) -> bool {
        self.holds(path)
            || path
                .file_name()
                .is_some_and(|name| self.reported_names.contains(name))
    }

    /// Whether a gap or a change at this place bears on it.
    fn meets(&self, place: &Path) -> bool {
        let mut from_there = self.paths.range(place.to_owned()..);
        self.holds(place)
            || from_there
                .next()
                .is_some_and(|path| path.starts_with(place))
    }
}

impl Recorder<'_> {
    /// How many lines the host's stream has, once the observer has accounted for `paths`. After it, each open is recorded anew.
    fn checkpoint(&mut self, paths: impl Iterator<Item = PathBuf>) -> Option<usize> {
        let request = Request::Checkpoint(paths.map(Into::into).collect());
        match self.outer_runs().observer()?.ask(&request) {
            Ok(Reply::Checkpoint(lines)) => Some(lines),
            _ => None,
        }
    }

    fn host_run(&self) -> Option<(TaskFolder, u32)> {
        let main = &self.session.settings.main;
        let folder = self.store.folder(main);
        let (run, _) = folder.latest_run().ok()?;
        Some((folder, run))
    }

    /// The start of a subagent's kernel stream, which stays empty until its return, and where in the host's it begins.
    pub(super) fn start_mirror(&mut self) -> (Prepared, Option<usize>) {
        if !self.session.settings.is_wrapped {
            let gap = GapReason::NotWrapped.gap("Sidelight did not start this agent's host");
            return (Prepared::blind(gap), None);
        }
        let attribution = self
            .host_run()
            .and_then(|(folder, run)| folder.stream_attribution(run, KERNEL).ok());
        let (Some(attribution), Some(start)) = (attribution, self.checkpoint(std::iter::empty()))
        else {
            return (Prepared::blind(lost()), None);
        };
        let attribution = match attribution {
            Some(Attribution::Worker) => Some(Attribution::Shared),
            other => other,
        };
        (
            Prepared {
                attribution,
                lines: Vec::new(),
            },
            Some(start),
        )
    }

    pub(super) fn mirror(&mut self, task: &TaskId, run: &OpenRun) -> Result<()> {
        let Some(start) = run.kernel_start else {
            return Ok(());
        };
        let folder = self.store.folder(task);
        let subject = Subject::read(&folder, run.number)?;
        let files = subject.paths.iter().filter(|path| !path.is_dir());
        let lines = match (self.checkpoint(files.cloned()), self.host_run()) {
            (Some(_), Some((host, host_run))) => {
                let path = runs::stream_path(&host, host_run, KERNEL);
                let stream = HostStream::read(&path, &self.session.part("host.json"))?;
                share_of(stream.events, start, &subject, run.first_handoff)
            }
            _ => vec![now(Event::Gap(lost()))],
        };
        let mut stream = folder.continue_stream(run.number, KERNEL)?;
        for line in &lines {
            stream.push(line);
        }
        Ok(stream.flush()?)
    }
}

/// The lines of the host's stream that bear on a subject, behind a watch on as much of it as the host's covers.
fn share_of(host: Vec<(usize, Line)>, start: usize, subject: &Subject, handoff: u32) -> Vec<Line> {
    let mut watches = Vec::new();
    let mut events = vec![now(Event::Start)];
    let mut has_started = false;
    let mut is_watched = false;
    for (place, line) in host {
        let is_wanted = match &line.event {
            Event::WatchFolder(watched) if !has_started => {
                let inside = subject
                    .paths
                    .iter()
                    .filter(|path| path.starts_with(&*watched.path));
                if subject.holds(&watched.path) {
                    watches.push(line.clone())
                } else {
                    watches.extend(inside.map(|path| now(Event::WatchFolder(Place::new(path)))))
                }
                is_watched = true;
                false
            }
            Event::Start => {
                has_started = true;
                false
            }
            Event::Gap(_) => true,
            Event::PathGap(gap) => subject.meets(&gap.path),
            Event::PathChange(place) => subject.meets(&place.path),
            Event::FileOpen(open) => place >= start && subject.takes_in(&open.path),
            Event::FileWrite(write) => place >= start && subject.takes_in(&write.path),
            _ => false,
        };
        if is_wanted {
            events.push(line);
        }
    }
    // With no file to name, the watch on a handoff that supplies none shows that the kernel was watching.
    if is_watched && subject.paths.is_empty() {
        watches.push(now(Event::WatchHandoff(Mark::new(handoff))));
    }
    watches.extend(events);
    watches
}
