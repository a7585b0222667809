//! What `inspect` and `show` are asked about: a task, or a past session that stands for one.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use sidelight_profile::folder::TaskFolder;
use sidelight_transcript::split_source;

use super::{lookup::StoreFlag, scratch::Scratch};
use crate::{
    os::{message, paths},
    query::sources::Sources,
    recorder,
    store::Store,
};

pub struct Subject {
    pub folder: TaskFolder,
    /// Where its relatives are.
    pub store: Option<Store>,
    /// A past session's transcript, and the store that holds its tasks for as long as this lives.
    past: Option<(PathBuf, Scratch)>,
}

impl Subject {
    pub fn of_task(folder: TaskFolder, flag: &StoreFlag) -> Self {
        Self {
            folder,
            store: flag.locate().ok(),
            past: None,
        }
    }

    /// With `is_gate`, an id must be whole.
    pub fn find(name: &Path, flag: &StoreFlag, is_gate: bool) -> Result<Self> {
        match flag.find_task_for(name, is_gate) {
            Ok(folder) => Ok(Self::of_task(folder, flag)),
            Err(no_task) => Self::of_session(name, is_gate)?.ok_or(no_task),
        }
    }

    fn of_session(name: &Path, is_gate: bool) -> Result<Option<Self>> {
        let typed = name.to_string_lossy();
        let mut sources = Sources::new(None, &paths::working_folder()?);
        if split_source(name).0.exists() {
            let context = || format!("{typed} is neither a task's folder nor a transcript");
            sources.add_transcript(name).with_context(context)?;
        } else if let Some(session) = sources.finder.find(&typed)? {
            ensure!(
                !is_gate || session.id.eq_ignore_ascii_case(typed.trim()),
                "a check takes only a whole id, such as {}",
                session.id
            );
            sources.add_session(&session)?;
        }
        let Some(transcript) = sources.transcript_files().next() else {
            return Ok(None);
        };
        let scratch = Scratch::new()?;
        let store = Store::locate(Some(&scratch.store()))?;
        let imported = recorder::import::import(&sources.transcripts, sources.root(), &store)
            .with_context(|| format!("cannot read {typed} as a task"))?;
        message::say(
            "this is a past session, matched against the files as they are now. Nothing is stored; `sidelight import` keeps it as a task.",
        );
        Ok(Some(Self {
            folder: store.folder(&imported.id),
            store: Some(store),
            past: Some((transcript.to_owned(), scratch)),
        }))
    }

    /// What another command takes for the same subject, if that is not the task's id.
    pub fn transcript(&self) -> Option<&Path> {
        self.past.as_ref().map(|(path, _)| path.as_path())
    }
}
