//! Finds the files that a run made, and hashes them for its return.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::Metadata,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use sidelight_profile::{
    StoredPath,
    event::{Event, TOOLS},
    folder::TaskFolder,
    record::{Output, Return, UnmadeOutput},
    vocabulary::Timing,
};

use crate::{
    control::Writes,
    os::{files, log, message, parallel, paths::real_path},
    seal::{Ignored, Walk, hash},
    store::Store,
};

/// A large build must not slow the return. Files that are declared by name are always recorded.
pub(super) const MAX_FILES: usize = 2000;
pub(super) const MAX_BYTES: u64 = 256 << 20;
/// How many files of folders are looked at, to find those that are new.
const MAX_LISTED: usize = 100_000;
const TEMPORARY_ENDINGS: [&str; 7] = ["~", ".tmp", ".temp", ".swp", ".swo", ".swx", ".pyc"];

/// How it is known that a run made a file. Where the limit is reached, the earlier ways go first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
enum KnownBy {
    Tool,
    Inherited,
    Declared,
    Kernel,
}

/// What points to a run's outputs, besides its `tools` stream.
#[derive(Default)]
pub struct OutputLeads {
    pub declared: Vec<StoredPath>,
    pub inherited: Vec<StoredPath>,
    pub kernel: Writes,
}

/// The paths of `--produces`, made absolute. They need not exist yet.
pub fn declared(paths: &[PathBuf]) -> Result<Vec<StoredPath>> {
    let absolute = |path: &PathBuf| {
        let path = std::path::absolute(path)
            .with_context(|| format!("cannot find the output {}", path.display()))?;
        Ok(real_path(&path).into())
    };
    paths.iter().map(absolute).collect()
}

/// Before a handoff is stored: waits until its time is sure to be later than these files' last change.
pub fn await_later_time<'a>(paths: impl Iterator<Item = &'a StoredPath>) {
    for file in paths.filter_map(|path| path.metadata().ok()) {
        files::settled_stamp(&file);
    }
}

/// Puts a run's outputs in its return. `working` is the folder whose ignore rules hold.
pub fn record(
    leads: &OutputLeads,
    folder: &TaskFolder,
    working: &Path,
    store: &Store,
    returned: &mut Return,
) {
    let mut written_by_tools = BTreeSet::new();
    for line in folder
        .stream(returned.run, TOOLS, 0)
        .into_iter()
        .flat_map(|stream| stream.lines)
    {
        if let Event::FileWrite(write) = line.event {
            written_by_tools.insert(write.path);
        }
    }
    let kernel = &leads.kernel;
    if leads.declared.is_empty()
        && leads.inherited.is_empty()
        && kernel.written.is_empty()
        && kernel.touched.is_empty()
        && written_by_tools.is_empty()
    {
        return;
    }
    let started = match start_of_run(folder, returned.run) {
        Ok(started) => started,
        Err(error) => return message::warn("the outputs are not recorded", &error),
    };
    let mut finder = Finder {
        started,
        working,
        store,
        ignored: Ignored::under(working),
        found: BTreeMap::new(),
        listed: 0,
        is_cut_short: kernel.is_cut_short,
    };
    for path in &leads.declared {
        if let Err(reason) = finder.add_declared(&real_path(path)) {
            returned
                .outputs_unmade
                .push(UnmadeOutput::new(path.clone(), reason));
        }
    }
    for path in &written_by_tools {
        finder.add_seen(path, KnownBy::Tool, Age::Modified);
    }
    for path in &leads.inherited {
        finder.add_seen(path, KnownBy::Inherited, Age::Modified);
    }
    for path in &kernel.written {
        finder.add_seen(path, KnownBy::Kernel, Age::Any);
    }
    for path in &kernel.touched {
        finder.add_touched(path);
    }
    finder.hash_into(returned);
}

/// Seconds and nanoseconds, by the clock that dates files, which lags the one that dates records.
fn start_of_run(folder: &TaskFolder, run: u32) -> Result<(i64, i64)> {
    #[derive(serde::Deserialize)]
    struct Start {
        run: u32,
        timing: Timing,
    }
    let mut started = (0, 0);
    for name in folder
        .files()?
        .iter()
        .rev()
        .filter(|name| name.starts_with("handoffs/"))
    {
        let path = folder.path().join(name);
        let handoff: Start = serde_json::from_slice(&std::fs::read(&path)?)?;
        if handoff.run < run {
            break;
        }
        let file = path.metadata()?;
        // A worker that was dispatched before its record may have written at any time.
        started = match handoff.timing {
            Timing::Contemporaneous => (file.mtime(), file.mtime_nsec()),
            Timing::Retrospective => (0, 0),
        };
    }
    Ok(started)
}

/// What a file's times must say, for it to count as this run's.
#[derive(Clone, Copy)]
enum Age {
    Any,
    /// Its content is new.
    Modified,
    /// It is new at this place, as after `cp -p` or `mv`.
    Changed,
}

struct Candidate {
    size: u64,
    known_by: BTreeSet<KnownBy>,
    is_named: bool,
}

struct Finder<'a> {
    started: (i64, i64),
    working: &'a Path,
    store: &'a Store,
    ignored: Ignored,
    found: BTreeMap<PathBuf, Candidate>,
    listed: usize,
    is_cut_short: bool,
}

impl Finder<'_> {
    /// Gives the reason if the run made nothing there.
    fn add_declared(&mut self, path: &Path) -> Result<(), &'static str> {
        let Ok(metadata) = path.metadata() else {
            return Err("missing");
        };
        if metadata.is_dir() {
            // A rule such as `out/*` means the folder, and the dispatcher has named that.
            let members = if self.ignored.contains(&path.join("any")) {
                self.list(Walk::with_ignored(path, self.store.path()))
            } else {
                self.list(Walk::new(path, self.store.path()))
            };
            let mut has_new = false;
            for member in members.iter().filter(|member| !is_temporary(member)) {
                has_new |= self.add(member, KnownBy::Declared, Age::Changed).is_some();
            }
            return if has_new || self.is_cut_short {
                Ok(())
            } else {
                Err("unchanged")
            };
        }
        if !metadata.is_file() {
            return Err("unreadable");
        }
        self.add(path, KnownBy::Declared, Age::Changed)
            .ok_or("unchanged")?
            .is_named = true;
        Ok(())
    }

    fn add_touched(&mut self, path: &Path) {
        if self.ignored.contains(&path.join("any")) && path.is_dir() {
            return;
        }
        if !path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            return self.add_seen(path, KnownBy::Kernel, Age::Modified);
        }
        for member in self.list(Walk::new(path, self.store.path())) {
            self.add_seen(&member, KnownBy::Kernel, Age::Modified);
        }
    }

    /// Adds a file that something saw being written, unless it is ignored or temporary.
    fn add_seen(&mut self, path: &Path, known_by: KnownBy, age: Age) {
        let is_scratch = !path.starts_with(self.working)
            && known_by != KnownBy::Kernel
            && path.starts_with(real_path(&std::env::temp_dir()));
        let is_own = path.starts_with(self.store.path()) || log::path().as_deref() == Some(path);
        let is_left_out = is_scratch || is_own || is_temporary(path) || self.ignored.contains(path);
        if !is_left_out || self.found.contains_key(path) {
            self.add(path, known_by, age);
        }
    }

    fn add(&mut self, path: &Path, known_by: KnownBy, age: Age) -> Option<&mut Candidate> {
        let metadata = path.symlink_metadata().ok()?;
        if !metadata.is_file() || !self.is_new(&metadata, age) {
            return None;
        }
        let candidate = self.found.entry(path.to_owned()).or_insert(Candidate {
            size: metadata.len(),
            known_by: BTreeSet::new(),
            is_named: false,
        });
        candidate.known_by.insert(known_by);
        Some(candidate)
    }

    fn is_new(&self, file: &Metadata, age: Age) -> bool {
        let (seconds, nanoseconds) = match age {
            Age::Any => return true,
            Age::Modified => (file.mtime(), file.mtime_nsec()),
            Age::Changed => (file.ctime(), file.ctime_nsec()),
        };
        // Some filesystems count whole seconds.
        (seconds, nanoseconds) >= self.started || (nanoseconds == 0 && seconds == self.started.0)
    }

    fn list(&mut self, walk: Walk) -> Vec<PathBuf> {
        let room = MAX_LISTED.saturating_sub(self.listed);
        let members = Vec::from_iter(walk.flatten().take(room));
        self.listed += members.len();
        self.is_cut_short |= self.listed >= MAX_LISTED;
        members
    }

    fn hash_into(self, returned: &mut Return) {
        let mut candidates = Vec::from_iter(self.found);
        candidates.sort_by_cached_key(|(path, file)| {
            (
                !file.is_named,
                file.known_by.first().copied(),
                path.components().count(),
            )
        });
        let all = candidates.len();
        let mut count = 0;
        let mut bytes = 0;
        candidates.retain(|(_, file)| {
            let fits = count < MAX_FILES && file.size <= MAX_BYTES - bytes;
            if fits && !file.is_named {
                count += 1;
                bytes += file.size;
            }
            fits || file.is_named
        });
        if self.is_cut_short || candidates.len() < all {
            returned.outputs_limit = Some(format!("{MAX_FILES} files or {} MiB", MAX_BYTES >> 20));
        }
        candidates.sort_by(|a, b| a.0.cmp(&b.0));
        let measures = parallel::map(&candidates, |(path, _), buffer| {
            hash::measure(&files::open_regular(path)?.0, buffer, |_| Ok(()))
        });
        for ((path, file), measure) in candidates.into_iter().zip(measures) {
            let known_by = file
                .known_by
                .into_iter()
                .map(|way| <&str>::from(way).to_owned());
            match measure {
                Ok(measure) => returned.outputs.push(Output::new(
                    path.into(),
                    measure.digest,
                    measure.size,
                    known_by.collect(),
                )),
                Err(_) if file.is_named => returned
                    .outputs_unmade
                    .push(UnmadeOutput::new(path.into(), "unreadable")),
                Err(error) => tracing::debug!(?path, %error, "an output cannot be hashed"),
            }
        }
    }
}

/// By the names that editors, interpreters and atomic writers give such files.
fn is_temporary(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with(".#")
        || TEMPORARY_ENDINGS
            .iter()
            .any(|ending| name.ends_with(ending))
}
