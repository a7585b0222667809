//! What `coverage`, `check` and `sessions` share: the flags that name a change, and the sources that are named.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use sidelight_profile::folder::TaskFolder;
use sidelight_transcript::split_source;

use super::lookup::StoreFlag;
use crate::{
    change::{self, Change, ChangeRequest},
    os::paths::real_path,
    query::{
        sessions::{Finder, LATEST},
        sources::Sources,
    },
    store::Store,
};

#[derive(Args)]
pub struct ChangeArgs {
    /// A change, as `git diff` takes it: main...HEAD, HEAD~3, or HEAD for what is not committed
    #[arg(long, value_name = "REVISIONS", allow_hyphen_values = true)]
    pub diff: Option<String>,
    /// Do not require the changed files that match this pattern, which is written as in .gitignore
    #[arg(long, value_name = "GLOB", requires = "diff")]
    pub exclude: Vec<String>,
}

/// The sources and the change of one command line.
pub struct Question<'a> {
    pub sources: Sources<'a>,
    revisions: Option<String>,
    exclude: &'a [String],
    here: &'a Path,
}

impl<'a> Question<'a> {
    /// Adds the sources that are named. With `is_gate`, a task's id must be whole.
    pub fn new(
        named: &[PathBuf],
        args: &'a ChangeArgs,
        here: &'a Path,
        store: Option<&'a Store>,
        flag: &StoreFlag,
        is_gate: bool,
    ) -> Result<Self> {
        let mut question = Self {
            sources: Sources::new(store, here),
            revisions: args.diff.clone(),
            exclude: &args.exclude,
            here,
        };
        for source in named {
            let name = source.to_string_lossy();
            let is_task = flag.task_with_id(&name).is_some() || TaskFolder::at(source).exists();
            let is_file = source == Path::new("-")
                || split_source(source)
                    .0
                    .metadata()
                    .is_ok_and(|found| !found.is_dir());
            // In `--diff main HEAD`, the second revision stands where a source would.
            if let Some(first) = &mut question.revisions
                && !(is_task
                    || is_file
                    || name == LATEST
                    || first.contains("..")
                    || first.trim().contains(' '))
                && change::is_commit(here, &name)
            {
                *first += &format!(" {name}");
            } else if !is_task
                && (is_file
                    || name.starts_with('.')
                    || name.contains('/')
                    || name.ends_with(".json")
                    || name.ends_with(".jsonl"))
            {
                question.sources.add_transcript(source)?;
            } else {
                question.add_by_id(source, is_task, flag, is_gate)?;
            }
        }
        Ok(question)
    }

    /// A task's whole id comes before a session's, and that before the start of a task's.
    fn add_by_id(
        &mut self,
        id: &Path,
        is_task: bool,
        flag: &StoreFlag,
        is_gate: bool,
    ) -> Result<()> {
        let name = id.to_string_lossy();
        if !is_task && let Some(session) = self.sources.finder.find(&name)? {
            return self.sources.add_session(&session);
        }
        if !is_task && id.is_dir() {
            return self.sources.add_transcript(id);
        }
        let found = flag.find_task_for(id, is_gate);
        self.sources.add_task(&found.with_context(|| format!("{name} is neither a transcript nor a task, and `sidelight sessions` lists no such session"))?)
    }

    pub fn has_sources(&self) -> bool {
        !self.sources.transcripts.roster.sessions.is_empty() || !self.sources.tasks.added.is_empty()
    }

    /// `output` is where the answer goes. It and the transcripts may lie untracked in the repository, and are nothing to review.
    pub fn change(&self, paths: &[PathBuf], output: Option<&Path>) -> Result<Option<Change>> {
        let Some(revisions) = &self.revisions else {
            return Ok(None);
        };
        let own_files = self
            .sources
            .transcript_files()
            .chain(output)
            .map(|path| real_path(&self.here.join(path)));
        ensure!(
            self.exclude
                .iter()
                .all(|pattern| !pattern.trim().is_empty()),
            "--exclude takes a pattern, such as '*.snap' or docs/"
        );
        let request = ChangeRequest {
            revisions,
            exclude: self.exclude,
            paths: &Vec::from_iter(paths.iter().map(|path| self.here.join(path))),
            store: self.sources.store.map(Store::path),
            own_files: &Vec::from_iter(own_files),
        };
        Change::read(self.sources.root(), &request).map(Some)
    }

    pub fn store_path(&self) -> &Path {
        self.sources
            .store
            .map_or(Path::new("/dev/null"), Store::path)
    }
}

/// The transcript of the session that `name` is the id of, or else `name` itself.
pub fn transcript_named(name: &Path, here: &Path) -> Result<PathBuf> {
    let typed = name.to_string_lossy();
    if split_source(name).0.exists() || typed == "-" || typed.contains(['/', '.']) {
        return Ok(name.to_owned());
    }
    Ok(Finder::new(here)
        .find(&typed)?
        .map_or(name.to_owned(), |session| session.transcript))
}
