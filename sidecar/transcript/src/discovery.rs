//! Finds the sessions that may be of a repository, among the hosts' own files.

use std::{
    collections::BinaryHeap,
    env,
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sidelight_profile::StoredPath;

use crate::{
    files, forms,
    places::{Places, Start},
    reader::{Candidate, Format, Home},
    records,
    roster::Form,
};

/// A copy or a clock can date a file before its last message. So this many are looked into, whatever their dates.
const ALWAYS_OPENED: usize = 32;
/// How much of a transcript's end is searched for its last message, and for a move into the repository.
const TAIL_BYTES: u64 = 128 << 10;

pub struct FoundSession {
    pub form: Form,
    pub source: PathBuf,
    /// The time of its last message, or else of its file.
    pub updated: SystemTime,
    pub start: Start,
}

/// Where one host keeps its sessions.
#[derive(Serialize, Deserialize)]
pub struct HostFolder {
    /// The code of its form.
    pub host: String,
    pub path: StoredPath,
}

impl HostFolder {
    /// One for each host, as the environment has them.
    pub fn all() -> Vec<Self> {
        let of_format = |format: &'static Format| {
            let home = format.home.as_ref()?;
            let moved = home.variables.iter().find_map(|(variable, sessions)| {
                let value = env::var_os(variable).filter(|value| !value.is_empty())?;
                Some(Path::new(&value).join(sessions))
            });
            let folder = moved.unwrap_or(home.usual_folder.into());
            let folder = match (folder.strip_prefix("~"), env::home_dir()) {
                (Ok(rest), Some(user)) => user.join(rest),
                _ => folder,
            };
            Some(Self {
                host: format.form.code.to_owned(),
                path: folder.into(),
            })
        };
        forms::ALL.into_iter().filter_map(of_format).collect()
    }

    pub fn of_form(code: &str) -> Option<Self> {
        Self::all().into_iter().find(|host| host.host == code)
    }

    fn format_and_home(&self) -> Option<(&'static Format, &'static Home)> {
        let format = forms::ALL
            .into_iter()
            .find(|format| format.form.code == self.host)?;
        Some((format, format.home.as_ref()?))
    }

    /// The transcripts of the sessions that were started in `folder`, and written to since some time.
    pub fn transcripts(&self, folder: &Path, since: SystemTime) -> Vec<PathBuf> {
        let Some((_, home)) = self.format_and_home() else {
            return Vec::new();
        };
        let places = Places::only(folder);
        let is_of_folder = |candidate: &Candidate| {
            candidate.folder.is_some()
                || (home.start_folder)(&candidate.source).is_ok_and(|start| {
                    start.is_some_and(|start| places.start_in(&start) == Start::Inside)
                })
        };
        let candidates = (home.candidates)(&self.path, &places).into_iter().flatten();
        candidates
            .filter(|candidate| candidate.updated >= since && is_of_folder(candidate))
            .map(|candidate| candidate.source)
            .collect()
    }

    /// The same for their subagents, if the host has no hook that tells of them.
    pub fn subagent_transcripts(&self, folder: &Path) -> Vec<PathBuf> {
        let homes = self.format_and_home().into_iter();
        homes
            .flat_map(|(_, home)| (home.subagent_files)(&self.path, folder))
            .collect()
    }
}

/// The sessions that may be of some places, with the latest message first. It opens a file only when its turn may have come.
pub struct Sessions<'a> {
    places: &'a Places,
    since: Option<SystemTime>,
    failures: Vec<anyhow::Error>,
    /// With the file that was written last at the end.
    unopened: Vec<(&'static Format, &'static Home, Candidate)>,
    opened: usize,
    ready: BinaryHeap<(SystemTime, PathBuf, Form, Start)>,
}

impl<'a> Sessions<'a> {
    pub fn new(hosts: &[HostFolder], places: &'a Places, since: Option<SystemTime>) -> Self {
        let mut unopened = Vec::new();
        let mut failures = Vec::new();
        for host in hosts {
            let Some((format, home)) = host.format_and_home() else {
                continue;
            };
            for candidate in (home.candidates)(&host.path, places) {
                match candidate {
                    Ok(candidate) => unopened.push((format, home, candidate)),
                    Err(error) => failures.push(error),
                }
            }
        }
        unopened.sort_unstable_by_key(|(.., candidate)| candidate.updated);
        Self {
            places,
            since,
            failures,
            unopened,
            opened: 0,
            ready: BinaryHeap::new(),
        }
    }

    /// Leaves out the transcripts that do not have this text, which is in lower case, in their names or their folders'.
    pub fn with_name(mut self, part: &str) -> Self {
        self.unopened.retain(|(.., candidate)| {
            let mut paths = candidate.source.ancestors().take(2);
            paths.any(|path| files::file_name(path).to_lowercase().contains(part))
        });
        self
    }

    fn is_next_file_due(&self) -> bool {
        let Some((.., next)) = self.unopened.last() else {
            return false;
        };
        let is_in_time = self.since.is_none_or(|since| next.updated >= since);
        let may_be_latest = self
            .ready
            .peek()
            .is_none_or(|(latest, ..)| next.updated > *latest);
        self.opened < ALWAYS_OPENED || (is_in_time && may_be_latest)
    }

    fn open(&mut self, format: &Format, home: &Home, candidate: Candidate) -> Result<()> {
        let folder = match candidate.folder {
            Some(folder) => Some(folder),
            None => (home.start_folder)(&candidate.source)?,
        };
        let Some(folder) = folder else { return Ok(()) };
        let tail = files::tail(&candidate.source, TAIL_BYTES);
        let mut start = self.places.start_in(&folder);
        if start != Start::Inside && self.places.is_working_folder_in(&tail) {
            start = Start::Inside;
        }
        if start == Start::Elsewhere {
            return Ok(());
        }
        let updated = last_message(format, &tail).unwrap_or(candidate.updated);
        if self.since.is_none_or(|since| updated >= since) {
            self.ready
                .push((updated, candidate.source, format.form, start));
        }
        Ok(())
    }
}

/// A host also adds titles and the like, long after a session has ended.
fn last_message(format: &Format, tail: &[u8]) -> Option<SystemTime> {
    let records = tail
        .rsplit(|byte| *byte == b'\n')
        .filter_map(|line| records::parse(line).ok());
    let mut messages = records.filter(format.recognises);
    let time: jiff::Timestamp =
        messages.find_map(|message| message["timestamp"].as_str()?.parse().ok())?;
    time.try_into().ok()
}

impl Iterator for Sessions<'_> {
    /// An error names a transcript or a folder that could not be read.
    type Item = Result<FoundSession>;

    fn next(&mut self) -> Option<Self::Item> {
        if let Some(failure) = self.failures.pop() {
            return Some(Err(failure));
        }
        while self.is_next_file_due() {
            let (format, home, candidate) = self.unopened.pop()?;
            let name = format!("cannot read {}", candidate.source.display());
            self.opened += 1;
            if let Err(error) = self.open(format, home, candidate) {
                return Some(Err(error.context(name)));
            }
        }
        let (updated, source, form, start) = self.ready.pop()?;
        Some(Ok(FoundSession {
            form,
            source,
            updated,
            start,
        }))
    }
}

/// The id of the session whose agent has started this program, as each host tells it.
pub fn asking_ids() -> Vec<String> {
    let homes = forms::ALL
        .into_iter()
        .filter_map(|format| format.home.as_ref());
    homes
        .filter_map(|home| env::var(home.session_variable?).ok())
        .collect()
}
