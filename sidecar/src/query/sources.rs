//! The tasks and transcripts that a question of coverage is about.

use std::{
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Context, Result, bail};
use sidelight_lines::Transcripts;
use sidelight_profile::folder::TaskFolder;
use sidelight_transcript::{
    discovery,
    discovery::{FoundSession, HostFolder},
};

use super::{
    coverage,
    coverage::{Coverage, CoverageRequest},
    delegated, tasks,
    tasks::{FoundTask, Tasks},
};
use crate::{
    os::{message, paths, progress::Progress},
    store::Store,
};

pub struct Sources<'a> {
    store: Option<&'a Store>,
    tasks: Tasks,
    transcripts: Transcripts,
    /// The folder that stands for the sessions' own.
    folder: PathBuf,
    progress: Progress,
}

impl<'a> Sources<'a> {
    pub fn new(store: Option<&'a Store>, here: &Path) -> Self {
        Self {
            store,
            tasks: Tasks::default(),
            transcripts: Transcripts::default(),
            folder: here.to_owned(),
            progress: Progress::of_bytes("reading transcripts"),
        }
    }

    pub fn add_task(&mut self, folder: &TaskFolder) -> Result<()> {
        self.tasks.add(self.store, folder)
    }

    pub fn add_transcript(&mut self, source: &Path) -> Result<()> {
        let read = self.transcripts.read(source, &self.folder, &self.progress);
        read.with_context(|| format!("cannot read the transcript {}", source.display()))
    }

    /// Adds the tasks and sessions of this folder, or else of the nearest one above it in its repository, and describes
    /// each. With no `since` it takes only the latest.
    pub fn add_found(&mut self, since: Option<SystemTime>) -> Result<Vec<String>> {
        let here = self.folder.clone();
        let hosts = HostFolder::all();
        let warn = |error| message::warn("some sessions are not searched", &error);
        let levels = paths::levels_to_repository(&here).unwrap_or(0);
        for folder in here.ancestors().take(levels + 1) {
            let sessions = discovery::sessions(&hosts, folder, since, warn);
            let tasks = self
                .store
                .map(|store| tasks::of_folder(store, folder, since))
                .unwrap_or_default();
            if sessions.is_empty() && tasks.is_empty() {
                continue;
            }
            folder.clone_into(&mut self.folder);
            let whose = if folder == here {
                "this folder".to_owned()
            } else {
                folder.display().to_string()
            };
            return self.add_of_folder(&tasks, &sessions, &whose, since.is_some());
        }
        if !self.transcripts.roster.sessions.is_empty() || !self.tasks.agents.is_empty() {
            return Ok(Vec::new());
        }
        let places =
            Vec::from_iter(hosts.iter().map(|host| host.path.display().to_string())).join(", ");
        let when = if since.is_some() { " in that time" } else { "" };
        bail!(
            "found no agent session of {}{when}. It looked in the store, and in {places}. Name a transcript that is elsewhere, or an imported task: `sidelight coverage FILE` or `sidelight coverage ID`",
            here.display()
        )
    }

    /// A session that a task recorded counts once, as that task.
    fn add_of_folder(
        &mut self,
        tasks: &[FoundTask],
        sessions: &[FoundSession],
        whose: &str,
        takes_all: bool,
    ) -> Result<Vec<String>> {
        let which = if takes_all { "a" } else { "the latest" };
        let mut taken = Vec::new();
        for task in tasks {
            let is_latest = sessions.first().is_none_or(|session| task.covers(session));
            if takes_all || is_latest {
                taken.push(format!(
                    "{which} task of {whose} that has a transcript: {}",
                    task.id
                ));
                self.add_task(&task.folder)?;
            }
        }
        for session in sessions {
            let is_recorded = self.tasks.has_transcript(&session.source)
                && tasks.iter().any(|task| task.covers(session));
            if is_recorded || (!takes_all && !self.tasks.agents.is_empty()) {
                continue;
            }
            let host = session.form.name;
            taken.push(format!(
                "{which} session of {whose}, from {host}: {}",
                session.source.display()
            ));
            self.add_transcript(&session.source)?;
        }
        Ok(taken)
    }

    /// The files that the transcripts were read from.
    pub fn transcript_files(&self) -> impl Iterator<Item = &Path> {
        let of_tasks = self.tasks.agents.iter().filter_map(|agent| agent.source());
        self.transcripts
            .roster
            .sessions
            .iter()
            .map(|session| session.source.as_path())
            .chain(of_tasks)
    }

    /// Where the files are. A task knows its own folder, and a transcript may come from anywhere.
    pub fn root(&self) -> &Path {
        match &self.tasks.folder {
            Some(folder) if self.transcripts.roster.sessions.is_empty() && folder.is_dir() => {
                folder
            }
            _ => &self.folder,
        }
    }

    pub fn answer(self, request: &CoverageRequest) -> Result<Coverage> {
        drop(self.progress);
        if self.transcripts.roster.sessions.is_empty()
            && let Some(store) = self.store
            && let Some(coverage) = delegated::ask_observer(store, &self.tasks, request)
        {
            return Ok(coverage);
        }
        coverage::coverage(self.transcripts, &self.tasks, request)
    }
}
