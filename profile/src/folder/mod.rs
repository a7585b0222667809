//! One task's folder on disk: its layout, and reading and writing it.

mod checksum;
mod head;
mod opens;
mod read;
mod stream;
mod validate;
mod write;

use std::{
    fs, io,
    path::{Path, PathBuf},
};

pub use read::{Records, StoredReport};
pub use stream::{Stream, StreamWriter};
pub use validate::Fault;
pub use write::Writer;

/// The folder `tasks/ID`, wherever it has been copied to.
///
/// A recorder makes a task with its dispatch and the start of its stream, and later adds the return:
///
/// ```
/// use sidelight_profile::{
///     event::{Event, Gap, KERNEL, Line},
///     folder::TaskFolder,
///     record::{Envelope, Handoff, Observation, Outcome, Return, Task},
///     vocabulary::{Kind, Timing, TimingBasis},
/// };
///
/// # let store = tempfile::tempdir()?;
/// let envelope = Envelope::new("review".parse()?, "my-recorder 1.0");
/// let task = Task::new(envelope.clone(), "/work".into());
/// let folder = TaskFolder::at(store.path().join("review"));
/// folder.create(store.path(), task, |writer| {
///     let timing = Timing::Contemporaneous;
///     let mut dispatch = Handoff::new(envelope.clone(), Kind::Dispatch, timing, TimingBasis::Declared);
///     writer.add_handoff(&mut dispatch)?;
///     let events = [Event::Gap(Gap::new("not_watched", "it sees no opens")), Event::End];
///     let lines = events.map(|event| Line::new(event, jiff::Timestamp::now()));
///     writer.start_stream(Observation::new(envelope.clone(), 1, KERNEL, None), &lines)
/// })?;
/// folder.lock()?.add_return(&mut Return::new(envelope, 1, Outcome::default()))?;
///
/// assert_eq!(folder.validate()?, []);
/// assert_eq!(folder.read()?.returns.len(), 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone)]
pub struct TaskFolder(PathBuf);

/// Why a task's folder could not be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The system refused.
    #[error("cannot {action} {}", path.display())]
    Io {
        action: &'static str,
        path: PathBuf,
        source: io::Error,
    },
    /// A file is not a record of this format.
    #[error("{} is not a valid record: {cause}", path.display())]
    Format { path: PathBuf, cause: String },
    /// The task's id is taken.
    #[error("{} already exists", .0.display())]
    Exists(PathBuf),
    /// Another process holds the task's lock and does not let go.
    #[error("another process has kept {} locked for too long", .0.display())]
    Locked(PathBuf),
}

fn failed<'a>(action: &'static str, path: &'a Path) -> impl Fn(io::Error) -> Error + 'a {
    move |source| Error::Io {
        action,
        path: path.to_owned(),
        source,
    }
}

const TASK: &str = "task.json";
const HANDOFFS: &str = "handoffs";
const OBSERVATIONS: &str = "observations";
const REPORTS: &str = "reports";
const ARRIVALS: &str = "arrivals";
const RETURNS: &str = "returns";
const CHILDREN: &str = "children";

impl TaskFolder {
    /// The task folder at `path`. Nothing is read yet.
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Whether a task has been recorded there.
    pub fn exists(&self) -> bool {
        self.0.join(TASK).symlink_metadata().is_ok()
    }

    /// The tasks that have a `child` record here.
    fn recorded_children(&self) -> Result<Vec<crate::TaskId>, Error> {
        let stems = self.stems(CHILDREN, ".json")?;
        Ok(stems.iter().filter_map(|stem| stem.parse().ok()).collect())
    }

    fn numbered(&self, kind: &str, number: u32) -> PathBuf {
        self.0.join(kind).join(format!("{number:03}.json"))
    }

    fn stream_path(&self, run: u32, source: &str) -> PathBuf {
        self.0
            .join(OBSERVATIONS)
            .join(format!("{run:03}.{source}.jsonl"))
    }

    /// The names in one of its subfolders that end in `suffix`, without it.
    fn stems(&self, kind: &str, suffix: &str) -> Result<Vec<String>, Error> {
        let folder = self.0.join(kind);
        let entries = match fs::read_dir(&folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(failed("list", &folder))?,
        };
        let mut stems = Vec::new();
        for entry in entries {
            let name = entry.map_err(failed("list", &folder))?.file_name();
            stems.extend(
                name.to_str()
                    .and_then(|name| name.strip_suffix(suffix))
                    .map(str::to_owned),
            );
        }
        stems.sort();
        Ok(stems)
    }

    fn numbers(&self, kind: &str) -> Result<Vec<u32>, Error> {
        let mut numbers: Vec<u32> = self
            .stems(kind, ".json")?
            .iter()
            .filter_map(|stem| number(stem))
            .collect();
        numbers.sort_unstable();
        Ok(numbers)
    }

    /// The path from the folder of each of its files, `task.json` first.
    pub fn files(&self) -> Result<Vec<String>, Error> {
        let mut names = vec![TASK.to_owned()];
        for kind in [HANDOFFS, OBSERVATIONS, REPORTS, ARRIVALS, RETURNS, CHILDREN] {
            names.extend(
                self.stems(kind, "")?
                    .into_iter()
                    .map(|name| format!("{kind}/{name}")),
            );
        }
        names.retain(|name| Self::size_limit(name).is_some());
        Ok(names)
    }

    /// The most bytes that the file at this path from a task's folder may have. `None` if the format has no such file.
    pub fn size_limit(name: &str) -> Option<usize> {
        let (kind, file) = name.split_once('/').unwrap_or((name, ""));
        let stem = file.strip_suffix(".json");
        let fits = match kind {
            TASK => name == TASK,
            HANDOFFS | REPORTS | ARRIVALS | RETURNS => stem.and_then(number).is_some(),
            CHILDREN => stem?.parse::<crate::TaskId>().is_ok(),
            OBSERVATIONS => file
                .strip_suffix(".jsonl")?
                .split_once('.')
                .is_some_and(|(run, source)| number(run).is_some() && is_source(source)),
            _ => false,
        };
        if !fits {
            return None;
        }
        if [HANDOFFS, OBSERVATIONS, ARRIVALS].contains(&kind) {
            Some(crate::limits::RECORD_BYTES)
        } else {
            Some(crate::limits::REPORT_BYTES)
        }
    }

    /// The run and source of each stream.
    fn streams(&self) -> Result<Vec<(u32, String)>, Error> {
        let split = |stem: &String| {
            stem.split_once('.')
                .and_then(|(run, source)| Some((number(run)?, source.into())))
        };
        let mut streams: Vec<_> = self
            .stems(OBSERVATIONS, ".jsonl")?
            .iter()
            .filter_map(split)
            .collect();
        streams.retain(|(_, source): &(u32, String)| is_source(source));
        streams.sort();
        Ok(streams)
    }
}

fn is_source(source: &str) -> bool {
    source
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte))
}

/// The number in a file's name, if it is spelled as the writer spells it.
fn number(stem: &str) -> Option<u32> {
    stem.parse()
        .ok()
        .filter(|number| format!("{number:03}") == stem && *number < 1_000_000_000)
}

/// Opens a regular file. A folder from elsewhere may hold a FIFO, which would hang the reader.
fn open_regular(path: &Path) -> Result<fs::File, Error> {
    if !fs::metadata(path).map_err(failed("read", path))?.is_file() {
        return Err(Error::Format {
            path: path.to_owned(),
            cause: "it is not a regular file".into(),
        });
    }
    fs::File::open(path).map_err(failed("read", path))
}
