//! The tasks and transcripts that a question of coverage is about.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Context, Result, bail};
use sidelight_lines::Transcripts;
use sidelight_profile::folder::TaskFolder;

use super::{
    coverage,
    coverage::{Coverage, CoverageRequest},
    delegated,
    sessions::{Finder, Role, Session, SessionRow},
    tasks,
    tasks::{FoundTask, Tasks},
};
use crate::{os::progress::Progress, search::overflow, store::Store};

/// A task or a session that was found, and not named.
pub enum Taken {
    Task(FoundTask, Option<SessionRow>),
    Session(SessionRow),
}

impl Taken {
    pub fn time(&self) -> Option<jiff::Timestamp> {
        match self {
            Self::Task(task, _) => task.returned?.try_into().ok(),
            Self::Session(row) => row.time,
        }
    }

    pub fn is_review(&self) -> bool {
        match self {
            Self::Task(task, row) => {
                task.demanded_diff().is_some()
                    || row.as_ref().is_some_and(|row| row.role == Role::Reviewer)
            }
            Self::Session(row) => row.role == Role::Reviewer,
        }
    }
}

pub struct Sources<'a> {
    pub store: Option<&'a Store>,
    pub tasks: Tasks,
    pub transcripts: Transcripts,
    pub finder: Finder,
    /// The folder that stands for the sessions' own.
    folder: PathBuf,
    progress: Progress,
}

impl<'a> Sources<'a> {
    pub fn new(store: Option<&'a Store>, here: &Path) -> Self {
        let finder = Finder::new(here);
        let mut transcripts = overflow::new_transcripts();
        transcripts.roster.listings = finder.listings.clone();
        Self {
            store,
            tasks: Tasks::default(),
            transcripts,
            finder,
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

    pub fn found_tasks(&self, since: Option<SystemTime>) -> Vec<FoundTask> {
        self.store
            .map(|store| tasks::of_places(store, &self.finder.places, since))
            .unwrap_or_default()
    }

    /// Adds the repository's latest task or session, or with `since` all of that time. One that a task recorded counts once, as that task.
    pub fn add_found(&mut self, since: Option<SystemTime>) -> Result<Vec<Taken>> {
        let most = if since.is_some() { usize::MAX } else { 1 };
        let mut asking = Vec::new();
        let others = self.finder.sessions(since).filter(|session| {
            asking.extend(session.is_asking.then(|| session.found.source.clone()));
            !session.is_asking
        });
        let sessions = Vec::from_iter(
            others
                .take(most)
                .map(|Session { row, found, .. }| (row, found)),
        );
        let is_asking = |task: &FoundTask| {
            !asking.is_empty() && task.sources().iter().any(|source| asking.contains(source))
        };
        let mut taken = Vec::new();
        let mut recorded = HashSet::new();
        for task in self
            .found_tasks(since)
            .into_iter()
            .filter(|task| !is_asking(task))
            .take(most)
        {
            if since.is_some()
                || sessions
                    .first()
                    .is_none_or(|(_, latest)| task.covers(latest))
            {
                let known = self.tasks.agents.len();
                self.add_task(&task.folder)?;
                let sources = Vec::from_iter(
                    self.tasks.agents[known..]
                        .iter()
                        .filter_map(|agent| agent.source()),
                );
                let own =
                    Vec::from_iter(sessions.iter().filter(|(_, found)| {
                        sources.contains(&&*found.source) && task.covers(found)
                    }));
                recorded.extend(own.iter().map(|(_, found)| found.source.clone()));
                taken.push(Taken::Task(task, own.first().map(|(row, _)| row.clone())));
            }
        }
        for (row, found) in sessions {
            if !recorded.contains(&found.source) && taken.len() < most {
                self.add_session(&row)?;
                taken.push(Taken::Session(row));
            }
        }
        if self.transcripts.roster.sessions.is_empty() && self.tasks.agents.is_empty() {
            bail!("{}", self.finder.words_for_none(since));
        }
        Ok(taken)
    }

    /// Adds one of the repository's. Unless it started in this very folder, its files are counted from the repository's top.
    pub fn add_session(&mut self, row: &SessionRow) -> Result<()> {
        if Path::new(&row.folder) != self.folder {
            self.finder.top().clone_into(&mut self.folder);
        }
        self.add_transcript(&row.transcript)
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

    /// The same for one session's answers, which are about the files of its own worktree, if that is still there.
    pub fn root_of_answers(&self) -> &Path {
        let [only] = &self.transcripts.roster.sessions[..] else {
            return self.root();
        };
        let holding = self
            .finder
            .places
            .tops
            .iter()
            .filter(|top| Path::new(&only.folder).starts_with(top) && top.is_dir());
        holding
            .max_by_key(|top| top.as_os_str().len())
            .filter(|top| *top != self.finder.top())
            .map_or(self.root(), PathBuf::as_path)
    }

    /// Ends the reading.
    pub fn into_parts(self) -> (Transcripts, Tasks, Finder) {
        (self.transcripts, self.tasks, self.finder)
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
