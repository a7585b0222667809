//! Finds the sessions that were run in a folder, among the hosts' own files.

use std::{
    cmp::Reverse,
    env,
    path::{Path, PathBuf},
    time::SystemTime,
};

use serde::{Deserialize, Serialize};
use sidelight_profile::StoredPath;

use crate::{
    forms,
    reader::{Candidate, Home},
    roster::Form,
};

pub struct FoundSession {
    pub form: Form,
    pub source: PathBuf,
    pub updated: SystemTime,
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
        let of_format = |format: &'static forms::Format| {
            let home = format.home.as_ref()?;
            let moved = env::var_os(home.variable).filter(|value| !value.is_empty());
            let folder = PathBuf::from(moved.unwrap_or(home.usual_folder.into()));
            let folder = match (folder.strip_prefix("~"), env::home_dir()) {
                (Ok(rest), Some(user)) => user.join(rest),
                _ => folder,
            };
            Some(Self {
                host: format.form.code.to_owned(),
                path: folder.join(home.sessions).into(),
            })
        };
        forms::ALL.into_iter().filter_map(of_format).collect()
    }

    pub fn of_form(code: &str) -> Option<Self> {
        Self::all().into_iter().find(|host| host.host == code)
    }

    fn form_and_home(&self) -> Option<(Form, &'static Home)> {
        let format = forms::ALL
            .into_iter()
            .find(|format| format.form.code == self.host)?;
        Some((format.form, format.home.as_ref()?))
    }

    /// The transcripts of the sessions that may have been run in `folder`.
    pub fn transcripts(&self, folder: &Path) -> Vec<PathBuf> {
        let homes = self.form_and_home().into_iter();
        let candidates = homes
            .flat_map(|(_, home)| (home.candidates)(&self.path, folder))
            .flatten();
        candidates.map(|candidate| candidate.source).collect()
    }

    /// The same for their subagents, if the host has no hook that tells of them.
    pub fn subagent_transcripts(&self, folder: &Path) -> Vec<PathBuf> {
        let homes = self.form_and_home().into_iter();
        homes
            .flat_map(|(_, home)| (home.subagent_files)(&self.path, folder))
            .collect()
    }
}

/// The sessions of `folder` that were active since `since`, latest first. With no `since`, only the latest.
///
/// `warn` hears of each place that could not be searched.
pub fn sessions(
    hosts: &[HostFolder],
    folder: &Path,
    since: Option<SystemTime>,
    warn: impl Fn(anyhow::Error),
) -> Vec<FoundSession> {
    let mut candidates: Vec<(Form, &Home, Candidate)> = Vec::new();
    for host in hosts {
        let Some((form, home)) = host.form_and_home() else {
            continue;
        };
        for candidate in (home.candidates)(&host.path, folder) {
            match candidate {
                Ok(candidate) => candidates.push((form, home, candidate)),
                Err(error) => warn(error),
            }
        }
    }
    candidates.retain(|(.., candidate)| since.is_none_or(|since| candidate.updated >= since));
    candidates.sort_by_key(|(.., candidate)| Reverse(candidate.updated));
    let own = candidates
        .into_iter()
        .filter(|(_, home, candidate)| (home.is_session_of)(&candidate.source, folder));
    let found = own.map(|(form, _, Candidate { source, updated })| FoundSession {
        form,
        source,
        updated,
    });
    found
        .take(if since.is_some() { usize::MAX } else { 1 })
        .collect()
}
