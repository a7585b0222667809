//! What is to be sealed. It is plain data, because the observer sometimes does the sealing.

use std::{
    collections::{BTreeSet, HashSet},
    io,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use serde::{Deserialize, Serialize};
use sidelight_profile::{
    StoredPath,
    record::{Handoff, Item},
    vocabulary::{Role, Timing},
};

use super::quoting;
use crate::{os::termination, store::Store};

#[derive(Clone, Serialize, Deserialize)]
pub struct SealRequest {
    #[serde(rename = "wanted")]
    pub paths: Vec<PathToSeal>,
    /// The message and the arguments, in which a file's text may travel.
    pub prompts: Vec<String>,
    /// Whether to look for parts of files in them too.
    pub scanned: bool,
    /// Where relative paths start.
    pub base: StoredPath,
    /// Where the worker works. An instruction file that is no part of this folder's repository is personal.
    pub project: StoredPath,
    /// The store, which is never part of a supplied folder.
    pub store: StoredPath,
    /// Where to keep the files' bytes, if anywhere.
    pub keep_in: Option<StoredPath>,
    /// The file on the worker's standard input.
    pub standard_input: Option<(u64, u64)>,
    #[serde(default)]
    pub withheld: Vec<super::withheld::PathToWithhold>,
    /// The files and folders that were supplied to this task or one above it, if anything is withheld.
    #[serde(default)]
    pub supplied_before: BTreeSet<StoredPath>,
    /// Set once the process that asked for this has gone.
    #[serde(skip)]
    pub is_cancelled: Arc<AtomicBool>,
}

/// One file or folder to supply.
#[derive(Clone, Serialize, Deserialize)]
pub struct PathToSeal {
    pub path: StoredPath,
    pub role: Role,
    #[serde(rename = "why")]
    pub reason: SupplyReason,
    pub inline: bool,
    /// How much of an instruction file its host loads, if it has a limit.
    pub loaded_bytes: Option<u64>,
}

/// Why a file is wanted. Of two reasons for one file, the earlier holds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum SupplyReason {
    Listed,
    InMessage,
    ByAdapter,
    Carried,
    /// It was supplied before, and is supplied again only if the message holds its text.
    MayBeQuoted,
}

impl SupplyReason {
    pub fn found_in(self) -> Option<&'static str> {
        match self {
            Self::InMessage => Some("message"),
            Self::ByAdapter => Some("adapter"),
            Self::Listed | Self::Carried | Self::MayBeQuoted => None,
        }
    }
}

impl PathToSeal {
    pub fn new(path: &Path, role: Role, reason: SupplyReason) -> Self {
        Self {
            path: path.into(),
            role,
            reason,
            inline: false,
            loaded_bytes: None,
        }
    }

    pub fn is_carried(&self) -> bool {
        self.reason >= SupplyReason::Carried
    }
}

fn standing(earlier: &[Handoff]) -> impl Iterator<Item = &Handoff> {
    earlier
        .iter()
        .filter(|handoff| handoff.permitted && handoff.timing == Timing::Contemporaneous)
}

fn as_given(item: &Item) -> (&StoredPath, Role) {
    (item.given.as_ref().unwrap_or(&item.file.path), item.role)
}

impl SealRequest {
    /// A request for `handoff` that has no paths yet.
    pub fn new(handoff: &Handoff, base: &Path, store: &Store) -> Self {
        let arguments = handoff.launch.iter().flat_map(|launch| &launch.command);
        let prompts = handoff.message.iter().chain(arguments).cloned().collect();
        Self {
            prompts,
            scanned: handoff.scanned,
            ..Self::of(Vec::new(), base, store)
        }
    }

    /// A request with no message.
    pub fn of(paths: Vec<PathToSeal>, base: &Path, store: &Store) -> Self {
        Self {
            paths,
            prompts: Vec::new(),
            scanned: false,
            base: base.into(),
            project: base.into(),
            store: store.path().into(),
            keep_in: None,
            standard_input: None,
            withheld: Vec::new(),
            supplied_before: BTreeSet::new(),
            is_cancelled: Arc::default(),
        }
    }

    /// Fails once the sealing is no longer wanted, so that it unwinds and removes what it has half made.
    pub(super) fn check_wanted(&self) -> io::Result<()> {
        if self.is_cancelled.load(SeqCst) {
            return Err(io::Error::other("the process that asked for it has gone"));
        }
        termination::check()
    }

    /// Adds what earlier handoffs supplied, to be sealed again.
    pub fn carry(&mut self, earlier: &[Handoff]) {
        let files = standing(earlier)
            .flat_map(|handoff| &handoff.items)
            .map(as_given);
        let folders = standing(earlier)
            .flat_map(|handoff| &handoff.folders)
            .map(|folder| (&folder.path, Role::Input));
        self.add(files.chain(folders), SupplyReason::Carried);
    }

    /// Adds the inputs of earlier handoffs that the message has room to quote.
    pub fn look_for_quotes(&mut self, earlier: &[Handoff]) {
        let largest = quoting::worth_keeping(&self.prompts, self.scanned);
        let items = standing(earlier).flat_map(|handoff| &handoff.items);
        self.add(
            items
                .filter(|item| item.role == Role::Input && item.file.size <= largest)
                .map(as_given),
            SupplyReason::MayBeQuoted,
        );
    }

    fn add<'a>(
        &mut self,
        paths: impl Iterator<Item = (&'a StoredPath, Role)>,
        reason: SupplyReason,
    ) {
        let mut seen = HashSet::new();
        for (path, role) in paths {
            if seen.insert((path, role)) {
                self.paths.push(PathToSeal::new(path, role, reason));
            }
        }
    }
}
