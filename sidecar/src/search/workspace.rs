//! The files on disk that a session's text is held against, as they are now.

use crate::change::{Change, MAX_FILE_BYTES};
use std::{
    collections::{HashMap, HashSet},
    io,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

use sidelight_lines::{
    Catalog, FileContent, FileEvidence, FileId, FileText, Files, Judge, Part, Transcripts,
};
use sidelight_transcript::{AgentId, Form};

use crate::{
    hosts::{adapter::Adapter, opencode_instructions},
    os::{files, parallel, paths, progress::Progress},
    seal::{self, Walk},
};

pub struct Workspace<'a> {
    root: PathBuf,
    store: PathBuf,
    left_out: Vec<PathBuf>,
    /// For some files, the copy of an earlier version that is read in their place.
    substitutes: HashMap<PathBuf, PathBuf>,
    /// For some, the version at the end of a diff.
    changed: HashMap<&'a Path, &'a [u8]>,
}

impl<'a> Workspace<'a> {
    /// `root` stands for the folder of every session. Nothing in `store` is looked at.
    pub fn new(root: &Path, store: &Path) -> Self {
        Self {
            root: root.to_owned(),
            store: store.to_owned(),
            // Claude Code keeps its subagents' copies of the checkout here.
            left_out: vec![root.join(".claude/worktrees")],
            substitutes: HashMap::new(),
            changed: HashMap::new(),
        }
    }

    pub fn leave_out(&mut self, path: &Path) {
        self.left_out.push(path.to_owned());
    }

    pub fn substitute(&mut self, path: &Path, copy: &Path) {
        self.substitutes.insert(path.to_owned(), copy.to_owned());
    }

    /// Takes each file to which a diff adds lines as the diff's end has it.
    pub fn take_end_of(&mut self, change: &'a Change, catalog: &mut Catalog) {
        for file in change
            .files
            .iter()
            .filter(|file| !file.wanted[Part::Added].is_empty())
        {
            self.changed.insert(&file.path, &file.new);
            catalog.add(&file.path);
        }
    }

    /// Lets the same folder in each of the repository's other worktrees stand for this one.
    pub fn add_worktrees(&self, catalog: &mut Catalog) {
        let Some(top) = paths::repository_top(&self.root) else {
            return;
        };
        let inside = self.root.strip_prefix(top).unwrap_or(&self.root);
        for other in seal::worktrees(top).iter().skip(1) {
            catalog.add_copy(&other.join(inside));
        }
        catalog.add_copy(&self.root);
    }

    pub fn has(&self, path: &Path) -> bool {
        self.substitutes.contains_key(path) || path.is_file()
    }

    fn place_of<'b>(&'b self, path: &'b Path) -> &'b Path {
        self.substitutes.get(path).map_or(path, PathBuf::as_path)
    }

    /// Gives `None` for a file that is binary, or cannot be read.
    pub fn with_text<T>(&self, path: &Path, work: impl FnOnce(&FileText) -> T) -> Option<T> {
        let mut bytes = Vec::new();
        read_unless_binary(self.place_of(path), &mut bytes).ok()?;
        Some(work(&FileText::new(&path.to_string_lossy(), &bytes)?))
    }

    /// The files of the folder that its ignore files allow. One that cannot be listed explains no text.
    pub fn catalog(&self) -> Catalog {
        let mut catalog = Catalog::new(&self.root);
        for path in Walk::new(&self.root, &self.store).flatten() {
            let bytes = path.as_os_str().as_encoded_bytes();
            let holds = |other: &PathBuf| {
                bytes.starts_with(other.as_os_str().as_encoded_bytes()) && path.starts_with(other)
            };
            if !self.left_out.iter().any(holds) {
                catalog.add(&path);
            }
        }
        catalog
    }

    /// Adds a file, or a folder's files by its ignore rules.
    pub fn add_path(&self, catalog: &mut Catalog, path: &Path) -> Result<Vec<FileId>> {
        let real = self
            .root
            .join(path)
            .canonicalize()
            .with_context(|| format!("cannot find {}", path.display()))?;
        if !real.is_dir() {
            files::require_regular(&real.metadata()?)
                .with_context(|| format!("cannot use {}", path.display()))?;
            return Ok(vec![catalog.add(&real)]);
        }
        Walk::new(&real, &self.store)
            .map(|file| Ok(catalog.add(&file?)))
            .collect()
    }

    /// The instruction files that these agents may have been given, with no word of it in their transcripts.
    pub fn unrecorded_instructions(
        &self,
        transcripts: &Transcripts,
        agents: &[AgentId],
        catalog: &Catalog,
    ) -> HashSet<FileId> {
        let unsure = agents
            .iter()
            .map(|id| transcripts.agent(*id))
            .filter(|agent| !agent.has_instructions);
        let forms: HashSet<Form> = unsure
            .map(|agent| transcripts.roster.sessions[agent.session].form)
            .collect();
        let mut found = HashSet::new();
        for adapter in forms
            .into_iter()
            .filter_map(|form| Adapter::built_in(form.code))
        {
            let predicted = adapter
                .instructions
                .paths_to_seal(&self.root, &[])
                .into_iter()
                .map(|wanted| wanted.path.to_path_buf());
            for path in predicted.chain(opencode_instructions::configured(&self.root)) {
                found.extend(
                    self.locate(&path)
                        .and_then(|real| catalog.find(&real.to_string_lossy())),
                );
            }
            found.extend(
                catalog
                    .files()
                    .filter(|file| adapter.instructions.names_file(catalog.path(*file))),
            );
        }
        found
    }

    /// Judges `files`, and gives each to `take` in any order. `instructions` are those in doubt.
    pub fn judge(
        &self,
        catalog: &Catalog,
        judge: &Judge,
        files: &[FileId],
        instructions: &HashSet<FileId>,
        mut take: impl FnMut(FileId, FileEvidence) + Send,
    ) {
        judge.judge_files(self, catalog, files, instructions, |file, evidence| {
            log_if_undecided(catalog.path(file), &evidence);
            take(file, evidence);
        });
    }
}

fn log_if_undecided(path: &Path, evidence: &FileEvidence) {
    match evidence {
        FileEvidence::Text { lines, .. } if !lines.undecided.is_empty() => {
            let reasons = lines.doubts.iter().map(|doubt| doubt.code_and_words().0);
            tracing::info!(?path, lines = ?lines.undecided.ranges(), reasons = ?Vec::from_iter(reasons), "lines are undecided");
        }
        FileEvidence::Binary {
            doubt: Some(reason),
        } => tracing::info!(
            ?path,
            reason = reason.code_and_words().0,
            "a binary file is undecided"
        ),
        FileEvidence::Unreadable(error) => {
            tracing::info!(?path, %error, "a file that cannot be read is undecided")
        }
        FileEvidence::Text { .. } | FileEvidence::Binary { doubt: None } => {}
    }
}

/// Reads a file into `bytes`. Of a large binary one it reads only the start.
fn read_unless_binary(path: &Path, bytes: &mut Vec<u8>) -> io::Result<()> {
    let (mut file, metadata) = files::open_listed(path)?;
    bytes.clear();
    if metadata.len() > 1 << 16 {
        file.by_ref()
            .take(sidelight_lines::BINARY_PROBE_BYTES as u64)
            .read_to_end(bytes)?;
        if sidelight_lines::is_binary(bytes) {
            return Ok(());
        }
    }
    if metadata.len() > MAX_FILE_BYTES as u64 {
        return Err(files::too_large(MAX_FILE_BYTES));
    }
    // What is added to the file meanwhile belongs to its next version.
    let rest = metadata.len().saturating_sub(bytes.len() as u64);
    bytes.reserve(rest as usize);
    file.take(rest).read_to_end(bytes)?;
    Ok(())
}

impl Files for Workspace<'_> {
    fn locate(&self, path: &Path) -> Option<PathBuf> {
        if !path.is_file() {
            return None;
        }
        let real = path.canonicalize().ok()?;
        let inside = real.strip_prefix(&self.root).ok()?;
        let is_left_out = real.starts_with(&self.store) || inside.starts_with(".git");
        if is_left_out { None } else { Some(real) }
    }

    fn each<R: Send>(
        &self,
        catalog: &Catalog,
        files: impl Iterator<Item = FileId> + Send,
        work: impl Fn(FileId, FileContent) -> R + Sync,
        take: impl FnMut(R) + Send,
    ) {
        let progress = Progress::of_files("matching", files.size_hint().0);
        let read_and_work = |file: FileId, bytes: &mut Vec<u8>| {
            progress.advance(1);
            let path = catalog.path(file);
            let bytes = match self.changed.get(path) {
                Some(bytes) => *bytes,
                None => match read_unless_binary(self.place_of(path), bytes) {
                    Ok(()) => bytes,
                    Err(error) => return work(file, FileContent::Unreadable(error)),
                },
            };
            match FileText::new(&path.to_string_lossy(), bytes) {
                Some(text) => work(file, FileContent::Text(&text, bytes)),
                None => work(file, FileContent::Binary),
            }
        };
        parallel::each(files, read_and_work, take);
    }
}
