//! Keeps what a later search will need of a call: the files that it names, and its text if no transcript has that.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::Result;
use sidelight_profile::{LineSet, StoredPath, TaskId};
use sidelight_transcript::{Gap, is_encrypted};

use super::{LockedAgent, Recorder};
use crate::{
    hosts::{
        adapter::{Dialect, prompt::attached_files},
        hook::{OutputText, ToolOutput},
    },
    os::{
        files,
        paths::{at_home, real_path},
    },
    search::{
        KeptVersions, spool,
        spool::{SpoolEntry, SpooledOrigin},
        work::Work,
    },
};

/// How many of a call's words are tried as paths.
const MAX_WORDS: usize = 40;

fn origin(arguments: &str, folder: &Path) -> SpooledOrigin {
    SpooledOrigin {
        arguments: arguments.to_owned(),
        folder: folder.to_string_lossy().into_owned(),
    }
}

fn unrecorded<'a>(paths: impl Iterator<Item = &'a PathBuf>, folder: &Path) -> SpoolEntry {
    let names = Vec::from_iter(paths.map(|path| path.to_string_lossy()));
    SpoolEntry::Unrecorded(origin(&names.join("\n"), folder))
}

fn declared(path: &Path, lines: impl IntoIterator<Item = [u64; 2]>, folder: &Path) -> SpoolEntry {
    let path = real_path(&folder.join(at_home(path)));
    let made = path.metadata().ok().map(|file| files::changed_at(&file));
    SpoolEntry::Lines(path.into(), LineSet::from_ranges(lines), made)
}

fn text_entries(command: &str, folder: &Path, output: &OutputText) -> Vec<SpoolEntry> {
    let text = match &output.tail {
        Some(tail) => format!("{}…\n…{tail}", output.head),
        None => output.head.clone(),
    };
    let mut entries = vec![
        SpoolEntry::Command(origin(command, folder)),
        SpoolEntry::Output {
            origin: origin(command, folder),
            text,
            is_uncertain: output.is_upper_bound,
        },
    ];
    if output.may_be_whole {
        entries.push(SpoolEntry::Unseen(Gap::UnknownRecord));
    }
    entries
}

/// A plugin may give a search's places with no text, as `path:7:`.
fn search_entries(output: &str, only: Option<&Path>, folder: &Path) -> Vec<SpoolEntry> {
    let mut entries = Vec::new();
    let mut text = String::new();
    for line in output.lines() {
        let place = line
            .strip_suffix(':')
            .map(|place| place.rsplit_once(':').unwrap_or(("", place)));
        match place.and_then(|(path, number)| Some((path, number.parse::<u64>().ok()?))) {
            Some((path, number)) if !path.contains(':') => {
                let path = if path.is_empty() {
                    only.unwrap_or(folder)
                } else {
                    Path::new(path)
                };
                entries.push(declared(path, [[number; 2]], folder));
            }
            _ => text.extend([line, "\n"]),
        }
    }
    let arguments = only.unwrap_or(Path::new("")).to_string_lossy();
    entries.push(SpoolEntry::Output {
        origin: origin(&arguments, folder),
        text,
        is_uncertain: false,
    });
    entries
}

fn entries_of(output: &ToolOutput, folder: &Path) -> Vec<SpoolEntry> {
    match output {
        ToolOutput::Nothing => Vec::new(),
        ToolOutput::Lines { path, lines } => {
            vec![declared(path, lines.iter().copied(), folder)]
        }
        ToolOutput::Files { paths } if paths.iter().any(|path| folder.join(path).is_dir()) => {
            vec![SpoolEntry::Unseen(Gap::UnknownRecord)]
        }
        ToolOutput::Files { paths } => vec![unrecorded(paths.iter(), folder)],
        ToolOutput::Text {
            command,
            folder: own,
            output,
        } => text_entries(
            command,
            &folder.join(own.as_deref().unwrap_or(folder)),
            output,
        ),
        ToolOutput::Search { output, path } => search_entries(output, path.as_deref(), folder),
        ToolOutput::Unknown => vec![SpoolEntry::Unseen(Gap::UnknownRecord)],
    }
}

/// The files that a call which returned something names.
fn files_named(output: &ToolOutput, folder: &Path) -> Vec<PathBuf> {
    let paths = match output {
        ToolOutput::Lines { path, .. } => vec![folder.join(at_home(path))],
        ToolOutput::Text {
            command,
            folder: own,
            output,
        } if !output.head.is_empty() => {
            let folder = folder.join(own.as_deref().unwrap_or(folder));
            let words = command
                .lines()
                .take(1)
                .chain(sidelight_lines::words(command));
            words
                .take(MAX_WORDS)
                .map(|word| folder.join(word))
                .collect()
        }
        _ => Vec::new(),
    };
    let files = paths.into_iter().filter(|path| path.is_file());
    files.filter_map(|path| path.canonicalize().ok()).collect()
}

impl Recorder<'_> {
    pub(super) fn kept(&self, task: &TaskId) -> KeptVersions {
        KeptVersions(
            self.session
                .settings
                .private
                .join(format!("{task}.kept"))
                .into(),
        )
    }

    pub(super) fn spool_path(&self, task: &TaskId) -> PathBuf {
        self.session.settings.private.join(format!("{task}.spool"))
    }

    pub(super) fn keep_versions(
        &mut self,
        task: &TaskId,
        mut paths: Vec<StoredPath>,
    ) -> Result<()> {
        let kept = self.kept(task);
        paths.retain(|path| {
            path.metadata()
                .is_ok_and(|file| kept.wants(path, file.len()))
        });
        // With nowhere to keep it, a file that changes is only undecided.
        if paths.is_empty() || self.session.make_private_folder().is_err() {
            return Ok(());
        }
        Work::Keep(kept, paths).run(self.outer_runs())
    }

    pub(super) fn drop_kept_versions(&self, task: &TaskId) -> Result<()> {
        files::remove_folder_if_present(&self.kept(task).0)?;
        // Some hosts never say that a session has ended. This fails while the folder is in use.
        if !self.session.settings.is_wrapped && self.session.subagents().is_empty() {
            let _in_use = fs::remove_dir(&*self.session.settings.private);
        }
        Ok(())
    }

    /// Keeps text for the search, unless the agent's transcript will have it.
    pub(super) fn spool(
        &mut self,
        agent: &mut LockedAgent,
        entries: Vec<SpoolEntry>,
    ) -> Result<()> {
        if agent.state.source.is_there() {
            return Ok(());
        }
        self.add_to_spool(agent, entries)
    }

    fn add_to_spool(
        &mut self,
        agent: &mut LockedAgent,
        mut entries: Vec<SpoolEntry>,
    ) -> Result<()> {
        self.session.make_private_folder()?;
        let path = self.spool_path(&agent.state.task);
        if agent.state.source.has_spool && !path.exists() {
            entries.push(SpoolEntry::Unseen(Gap::MissingHistory));
        }
        agent.state.source.has_spool = true;
        Ok(spool::append(&path, &entries)?)
    }

    pub(super) fn spool_message(
        &mut self,
        agent: &mut LockedAgent,
        message: &str,
        folder: &Path,
    ) -> Result<()> {
        // A transcript is often made only after the first message. If none is, the gap covers what is left out here.
        if agent.state.source.is_expected {
            return Ok(());
        }
        let mut entries = vec![SpoolEntry::Prompt(message.to_owned())];
        // A host puts the content of an `@path` in the prompt, and a slash command stands for any text.
        let attached = attached_files(message, folder);
        entries.push(unrecorded(
            attached.iter().map(|mention| &mention.path),
            folder,
        ));
        let first_word = message.split_whitespace().next().unwrap_or_default();
        if is_encrypted(message) || (first_word.starts_with('/') && !Path::new(first_word).exists())
        {
            entries.push(SpoolEntry::Unseen(Gap::MissingHistory));
        }
        self.spool(agent, entries)
    }

    pub(super) fn take_instructions(&mut self, agent: &mut LockedAgent, text: &str) -> Result<()> {
        let paths = text
            .lines()
            .filter_map(|line| line.strip_prefix("Instructions from: "));
        let paths = Vec::from_iter(paths.filter(|path| path.starts_with('/'))).join("\n");
        let entry = SpoolEntry::Instructions(
            origin(&paths, &self.session.settings.folder),
            text.to_owned(),
        );
        self.add_to_spool(agent, vec![entry])
    }

    /// Says whether the call looks like a read of some file.
    pub(super) fn take_result(
        &mut self,
        agent: &mut LockedAgent,
        call: &str,
        output: &ToolOutput,
        folder: &Path,
    ) -> Result<bool> {
        if agent.state.source.is_there() {
            if self
                .session
                .settings
                .dialect
                .is_some_and(Dialect::shares_call_ids)
                && !agent.state.source.is_given
            {
                agent.state.source.last_call = Some(call.to_owned());
            }
        } else {
            let mut entries = entries_of(output, folder);
            entries.push(SpoolEntry::Answered(call.to_owned()));
            // A plugin that names no transcript gives a result as the model gets it.
            if self.session.settings.dialect == Some(Dialect::Sidelight)
                && !agent.state.source.is_expected
            {
                entries.push(SpoolEntry::Reply);
            }
            self.add_to_spool(agent, entries)?;
        }
        let files = files_named(output, folder);
        let is_read = !files.is_empty() || matches!(output, ToolOutput::Search { .. });
        let inside = files
            .into_iter()
            .filter(|path| path.starts_with(&*self.session.settings.folder));
        let inside = Vec::from_iter(inside.map(StoredPath::from));
        self.keep_versions(&agent.state.task, inside)?;
        Ok(is_read)
    }
}
