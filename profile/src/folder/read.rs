//! Reads a task's records, and checks the digests that link them.

use std::{
    cell::LazyCell,
    io::{BufReader, Read},
    path::Path,
};

use serde::{Deserialize, de::DeserializeOwned};

use super::{
    ARRIVALS, CHILDREN, Error, HANDOFFS, REPORTS, RETURNS, Stream, TASK, TaskFolder, checksum,
    failed, head, open_regular, opens::Notable,
};
use crate::{
    Digest, Invalid, PROFILE, TaskId, limits,
    record::{Arrival, Handoff, Link, Return, Task},
    report::Report,
    text::quote,
};

const LARGE_RECORD: u64 = 32 << 20;
/// How many lines of a stream a brief reading takes whole.
const BRIEF_LINES: usize = 200;

/// Everything in a task's folder.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Records {
    pub task: Task,
    pub handoffs: Vec<Handoff>,
    pub reports: Vec<StoredReport>,
    pub returns: Vec<Return>,
    pub streams: Vec<Stream>,
    pub children: Vec<TaskId>,
    /// Broken digest links, in words.
    pub(crate) altered: Vec<String>,
    /// Files that nothing refers to.
    pub(crate) orphans: Vec<String>,
}

/// A report, and its receipt.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct StoredReport {
    pub arrival: Arrival,
    /// The report, or where it is wrong.
    pub content: Result<Report, Invalid>,
    /// Whether its bytes are gone, or are not those that arrived.
    pub altered: bool,
}

impl StoredReport {
    pub(crate) fn is_assigned(&self) -> bool {
        self.arrival.channel != Arrival::UNASSIGNED
    }
}

/// A record's place in the chain.
struct Chained {
    file: String,
    link: Link,
    digest: Digest,
    fails_checksum: bool,
}

impl Chained {
    fn checksum_fault(&self) -> Option<String> {
        if self.fails_checksum {
            return Some(format!("{} does not match its own checksum", self.file));
        }
        None
    }
}

pub(super) fn bytes(path: &Path, limit: usize) -> Result<Vec<u8>, Error> {
    let file = open_regular(path)?;
    let size = file.metadata().map_err(failed("read", path))?.len();
    if size > limit as u64 {
        let cause = format!("it is larger than the limit of {} MiB", limit >> 20);
        return Err(Error::Format {
            path: path.to_owned(),
            cause,
        });
    }
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(size)
        .read_to_end(&mut bytes)
        .map_err(failed("read", path))?;
    Ok(bytes)
}

/// Parses a record. Another format version is the cause to name, whatever else is wrong.
pub(super) fn parse<T: DeserializeOwned>(
    bytes: &[u8],
    profile: impl Fn(&T) -> &str,
) -> serde_json::Result<T> {
    #[derive(Deserialize)]
    struct Version {
        profile: String,
    }
    let parsed = serde_json::from_slice(bytes);
    let version = match &parsed {
        Ok(record) => Some(profile(record).to_owned()),
        Err(_) => serde_json::from_slice(bytes)
            .ok()
            .map(|version: Version| version.profile),
    };
    version.as_deref().map_or(Ok(()), check_version).and(parsed)
}

fn check_version(profile: &str) -> serde_json::Result<()> {
    match profile {
        PROFILE => Ok(()),
        other => Err(serde::de::Error::custom(format!(
            "its profile is {}, not {PROFILE}",
            quote(other)
        ))),
    }
}

pub(super) fn malformed(path: &Path) -> impl Fn(serde_json::Error) -> Error {
    move |error| Error::Format {
        path: path.to_owned(),
        cause: error.to_string(),
    }
}

impl TaskFolder {
    /// Reads `task.json`.
    pub fn task(&self) -> Result<Task, Error> {
        Ok(self.task_and_digest()?.0)
    }

    fn task_and_digest(&self) -> Result<(Task, Digest), Error> {
        let path = self.0.join(TASK);
        let bytes = bytes(&path, limits::RECORD_BYTES)?;
        Ok((
            parse(&bytes, |task: &Task| &task.envelope.profile).map_err(malformed(&path))?,
            Digest::of(&bytes),
        ))
    }

    fn one<T: DeserializeOwned>(
        &self,
        kind: &str,
        number: u32,
        profile: fn(&T) -> &str,
    ) -> Result<T, Error> {
        let path = self.numbered(kind, number);
        let size = path.metadata().map_or(0, |file| file.len());
        // Parsing from the file is slower, and spares the memory. A fault is met again below, and named there.
        if (LARGE_RECORD..=limits::RECORD_BYTES as u64).contains(&size)
            && let Ok(record) = serde_json::from_reader(BufReader::new(open_regular(&path)?))
            && profile(&record) == PROFILE
        {
            return Ok(record);
        }
        parse(&bytes(&path, limits::RECORD_BYTES)?, profile).map_err(malformed(&path))
    }

    /// Reads one handoff.
    pub fn handoff(&self, number: u32) -> Result<Handoff, Error> {
        self.one(HANDOFFS, number, |handoff: &Handoff| {
            &handoff.envelope.profile
        })
    }

    /// Reads every handoff, in order.
    pub fn handoffs(&self) -> Result<Vec<Handoff>, Error> {
        self.numbers(HANDOFFS)?
            .into_iter()
            .map(|number| self.handoff(number))
            .collect()
    }

    /// What the latest handoff withholds, which is all that the task does.
    pub fn withheld(&self) -> Result<Vec<crate::record::Withheld>, Error> {
        #[derive(Deserialize)]
        struct Withholding {
            profile: String,
            #[serde(default)]
            withheld: Vec<crate::record::Withheld>,
        }
        let latest = self.numbers(HANDOFFS)?.pop().unwrap_or(1);
        Ok(self
            .one(HANDOFFS, latest, |handoff: &Withholding| &handoff.profile)?
            .withheld)
    }

    /// Reads every arrival, in order.
    pub fn arrivals(&self) -> Result<Vec<Arrival>, Error> {
        let read = |number| {
            self.one(ARRIVALS, number, |arrival: &Arrival| {
                &arrival.envelope.profile
            })
        };
        self.numbers(ARRIVALS)?.into_iter().map(read).collect()
    }

    /// The number of the last report that a run's worker has handed in.
    pub fn last_report(&self, run: u32) -> Result<Option<u32>, Error> {
        let is_its =
            |arrival: &&Arrival| arrival.run == run && arrival.channel != Arrival::UNASSIGNED;
        Ok(self
            .arrivals()?
            .iter()
            .rfind(is_its)
            .map(|last| last.number))
    }

    /// The number of the latest run, and its return if it has one.
    pub fn latest_run(&self) -> Result<(u32, Option<Return>), Error> {
        #[derive(Deserialize)]
        struct InRun {
            profile: String,
            run: u32,
        }
        let latest = self.numbers(HANDOFFS)?.pop().unwrap_or(1);
        let path = self.numbered(HANDOFFS, latest);
        let InRun { profile, run } = head::read(&path, &["profile", "run"])?;
        check_version(&profile).map_err(malformed(&path))?;
        if !self.numbered(RETURNS, run).exists() {
            return Ok((run, None));
        }
        let returned = self.one(RETURNS, run, |end: &Return| &end.envelope.profile)?;
        Ok((run, Some(returned)))
    }

    /// Reads the whole task. Damage that leaves it readable is kept for the inspector to name.
    pub fn read(&self) -> Result<Records, Error> {
        self.read_steadily(usize::MAX)
    }

    /// Reads the task with its time and memory bounded by what was supplied and reported, however much was opened.
    ///
    /// Far into a stream it passes over opens that could only give a note. If any are [`Stream::passed_over`], the
    /// inspection lacks their notes and rows, and still has every error and warning.
    pub fn read_briefly(&self) -> Result<Records, Error> {
        self.read_steadily(BRIEF_LINES)
    }

    fn read_steadily(&self, whole_lines: usize) -> Result<Records, Error> {
        // A running task can grow between two listings. That must not look like a missing link.
        let listing = || {
            Ok::<_, Error>([
                self.numbers(HANDOFFS)?,
                self.numbers(ARRIVALS)?,
                self.numbers(RETURNS)?,
            ])
        };
        let mut listed = listing()?;
        loop {
            let again = listing()?;
            if again == listed {
                return self.read_listed(&listed, whole_lines);
            }
            listed = again;
        }
    }

    fn read_listed(
        &self,
        [handoffs, arrivals, returns]: &[Vec<u32>; 3],
        whole_lines: usize,
    ) -> Result<Records, Error> {
        let (task, root) = self.task_and_digest()?;
        let mut chain = Chain {
            folder: self,
            links: Vec::new(),
            altered: Vec::new(),
        };
        let handoffs = chain.read(HANDOFFS, handoffs, |h: &Handoff| {
            (&h.envelope.profile, &h.link)
        })?;
        let arrivals = chain.read(ARRIVALS, arrivals, |a: &Arrival| {
            (&a.envelope.profile, &a.link)
        })?;
        let returns = chain.read(RETURNS, returns, |r: &Return| {
            (&r.envelope.profile, &r.link)
        })?;
        let mut altered = chain.check(root);
        if handoffs.is_empty() {
            altered.push("the dispatch, handoffs/001.json, is missing".into());
        }

        let unreceived = self
            .numbers(REPORTS)?
            .into_iter()
            .filter(|n| arrivals.iter().all(|a| a.number != *n));
        let mut orphans: Vec<_> = unreceived
            .map(|number| format!("{REPORTS}/{number:03}.json"))
            .collect();
        let reports: Vec<_> = arrivals
            .into_iter()
            .map(|arrival| self.report(arrival))
            .collect();
        for report in reports.iter().filter(|report| report.altered) {
            altered.push(format!(
                "{REPORTS}/{:03}.json is not the report that arrived",
                report.arrival.number
            ));
        }

        let notable = LazyCell::new(|| Notable::new(&task, &handoffs, &reports));
        let is_dull = |line, path: &str| line >= whole_lines && !notable.includes(path);
        let mut streams: Vec<Stream> = Vec::new();
        for (run, source) in self.streams()? {
            let seal = returns
                .iter()
                .filter(|r| r.run == run)
                .flat_map(|r| &r.streams)
                .find(|s| s.source == source);
            if handoffs.iter().any(|handoff| handoff.run == run) {
                let mut stream =
                    Stream::read(&self.stream_path(run, &source), run, source, seal, is_dull)?;
                if seal.is_none() && returns.iter().any(|end| end.run == run) {
                    stream.damage =
                        Some("is not among the streams that the return recorded".into());
                }
                streams.push(stream);
            } else {
                orphans.push(stream_name(run, &source));
            }
        }
        for stream in &streams {
            let name = stream_name(stream.run, &stream.source);
            altered.extend(
                stream
                    .damage
                    .as_ref()
                    .map(|damage| format!("{name} {damage}")),
            );
        }
        for (run, seal) in returns
            .iter()
            .flat_map(|end| end.streams.iter().map(|seal| (end.run, seal)))
        {
            if !self.streams()?.contains(&(run, seal.source.clone())) {
                altered.push(format!("{} is missing", stream_name(run, &seal.source)));
            }
        }
        let mut children = self.recorded_children()?;
        let mut lost = Vec::from_iter(returns.iter().flat_map(|end| &end.children).cloned());
        let recorded = std::collections::HashSet::<_>::from_iter(&children);
        lost.retain(|child| !recorded.contains(child));
        lost.sort_unstable();
        lost.dedup();
        for child in lost {
            altered.push(format!("{CHILDREN}/{child}.json is missing"));
            children.push(child);
        }
        Ok(Records {
            task,
            handoffs,
            reports,
            returns,
            streams,
            children,
            altered,
            orphans,
        })
    }

    fn report(&self, arrival: Arrival) -> StoredReport {
        let Some(digest) = arrival.digest else {
            let cause = arrival
                .refused
                .clone()
                .unwrap_or_else(|| "it was refused".into());
            return StoredReport {
                arrival,
                content: Err(Invalid(cause)),
                altered: false,
            };
        };
        match bytes(
            &self.numbered(REPORTS, arrival.number),
            limits::REPORT_BYTES,
        ) {
            Ok(bytes) if Digest::of(&bytes) == digest => StoredReport {
                arrival,
                content: Report::read(&bytes),
                altered: false,
            },
            // Words that someone put in the worker's mouth must not be held against it.
            _ => StoredReport {
                arrival,
                content: Err(Invalid("it was altered".into())),
                altered: true,
            },
        }
    }
}

pub(super) fn stream_name(run: u32, source: &str) -> String {
    format!("{}/{run:03}.{source}.jsonl", super::OBSERVATIONS)
}

/// Collects the chained records as they are read.
struct Chain<'a> {
    folder: &'a TaskFolder,
    links: Vec<Chained>,
    altered: Vec<String>,
}

impl Chain<'_> {
    fn read<T: DeserializeOwned>(
        &mut self,
        kind: &str,
        numbers: &[u32],
        parts: fn(&T) -> (&String, &Link),
    ) -> Result<Vec<T>, Error> {
        let mut records = Vec::new();
        for &number in numbers {
            let path = self.folder.numbered(kind, number);
            let name = format!("{kind}/{number:03}.json");
            let bytes = bytes(&path, limits::RECORD_BYTES)?;
            match parse(&bytes, |record| parts(record).0) {
                Ok(record) => {
                    let link = parts(&record).1.clone();
                    let (digest, holds) = checksum::measure(&bytes);
                    self.links.push(Chained {
                        file: name,
                        // Damage may have hit either of the two keys.
                        fails_checksum: !holds && (link.checksummed || link.checksum.is_some()),
                        link,
                        digest,
                    });
                    records.push(record);
                }
                // Records are written atomically, so one that is not JSON has been damaged since.
                Err(error) if !error.is_data() => self
                    .altered
                    .push(format!("{name} is no longer JSON: {error}")),
                Err(error) => return Err(malformed(&path)(error)),
            }
        }
        Ok(records)
    }

    fn check(mut self, task_digest: Digest) -> Vec<String> {
        self.links.sort_by_key(|chained| chained.link.sequence);
        let mut before = Chained {
            file: TASK.to_owned(),
            link: Link::default(),
            digest: task_digest,
            fails_checksum: false,
        };
        for next in self.links {
            if Some(next.link.sequence) != before.link.sequence.checked_add(1) {
                self.altered.push(format!(
                    "{} does not follow {}: a record is missing or repeated",
                    next.file, before.file
                ));
            } else if next.link.previous != before.digest {
                self.altered.push(format!(
                    "{} does not have the digest that {} recorded for it",
                    before.file, next.file
                ));
            } else {
                self.altered.extend(before.checksum_fault());
            }
            before = next;
        }
        self.altered.extend(before.checksum_fault());
        self.altered
    }
}
