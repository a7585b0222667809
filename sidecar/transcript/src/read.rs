//! Reads a file or a stream: tells its form, and hands its records to that form's reader.

use std::{fs::File, io, io::Read, path::Path};

use anyhow::{Context, Result, bail, ensure};

use crate::{
    builder::{Extent, SessionBuilder},
    files,
    forms::{self, ACCEPTED_FORMS, look_alikes, opencode, request_folder},
    item::Sink,
    reader::{Format, Reader, feed},
    records::{self, Record},
    roster::{Presence, Roster},
};

/// How far into a file its form must show.
const MAX_UNRECOGNISED_RECORDS: usize = 200;

/// Hears how many bytes there are to read, and how many have been read.
pub trait Progress {
    fn expect(&self, _bytes: u64) {}
    fn advance(&self, _bytes: usize) {}
}

impl Progress for () {}

/// Whether a file that starts with these bytes could be a transcript, and not an archive.
pub fn could_start_with(start: &[u8]) -> bool {
    if files::is_compressed(start) {
        let mut inner = Vec::new();
        // So few bytes end within the stream, and may unpack to nothing.
        let _cut_off =
            files::unpack(start).map(|unpacked| unpacked.take(512).read_to_end(&mut inner));
        return inner.is_empty() || (!files::is_compressed(&inner) && could_start_with(&inner));
    }
    let is_tar = start.get(257..262) == Some(b"ustar");
    // A crash can leave NUL bytes between records, and UTF-16 is full of them.
    let is_text = !start.contains(&0)
        || matches!(
            start,
            [b'{' | b'[', ..] | [0xff, 0xfe, ..] | [0xfe, 0xff, ..]
        );
    start.starts_with(opencode::DATABASE_SIGNATURE) || (is_text && !is_tar && !start.is_empty())
}

/// Adds the session in a file or a folder, with its subagents, unless the roster has it. `-` is standard input.
///
/// A database holds many sessions. There `source` may end in `#ID`, and otherwise means the latest of `folder`.
pub fn read(
    roster: &mut Roster,
    sink: &mut dyn Sink,
    source: &Path,
    folder: &Path,
    progress: &dyn Progress,
) -> Result<()> {
    if source == Path::new("-") {
        return read_stream(roster, sink, io::stdin().lock(), source, progress);
    }
    if source.starts_with("/dev") && !source.is_file() || source.starts_with("/proc") {
        return read_stream(roster, sink, File::open(source)?, source, progress);
    }
    let (path, session) = files::split_source(source);
    let path = path.canonicalize()?;
    if path.is_dir() {
        return request_folder::read(roster, sink, &path, progress);
    }
    let mut file = files::open(&path)?;
    let mut start = Vec::new();
    file.by_ref().take(512).read_to_end(&mut start)?;
    if start.starts_with(opencode::DATABASE_SIGNATURE) {
        return opencode::database::read(roster, sink, &path, session, folder);
    }
    ensure!(!start.is_empty(), "it is empty. {ACCEPTED_FORMS}");
    ensure!(
        could_start_with(&start),
        "it is not text, even once gzip or zstd is undone. {ACCEPTED_FORMS}"
    );
    if roster.sources.contains(&path) {
        return Ok(());
    }
    progress.expect(file.metadata()?.len());
    read_stream(roster, sink, start.as_slice().chain(file), &path, progress)
}

/// Adds the session that `source` gives. Its subagents are looked for beside `path`.
pub fn read_stream(
    roster: &mut Roster,
    sink: &mut dyn Sink,
    source: impl Read,
    path: &Path,
    progress: &dyn Progress,
) -> Result<()> {
    read_records(roster, sink, files::unpack(source)?, path, progress, |_| ())?;
    link_separate_subagents(roster);
    Ok(())
}

/// Reads some bytes of one agent's file, which has a record on each line, and none of its subagents' files.
///
/// `earlier_folder` is the one that its session started in, if those bytes are not its first.
pub fn read_alone(
    roster: &mut Roster,
    sink: &mut dyn Sink,
    part: impl Read,
    path: &Path,
    earlier_folder: Option<&str>,
) -> Result<()> {
    read_records(roster, sink, part, path, &(), |builder| {
        builder.set_folder(earlier_folder);
        builder.extent = match earlier_folder {
            Some(_) => Extent::EndOfFile,
            None => Extent::OneFile,
        };
    })
}

fn format_of(record: &[u8]) -> Result<Option<&'static Format>> {
    let Ok(record) = records::parse(record) else {
        return Ok(None);
    };
    if let Some(reason) = look_alikes::refusal(&record) {
        bail!(reason);
    }
    let mut formats = forms::ALL.into_iter();
    Ok(formats.find(|format| (format.recognises)(&record)))
}

fn read_records(
    roster: &mut Roster,
    sink: &mut dyn Sink,
    source: impl Read,
    path: &Path,
    progress: &dyn Progress,
    prepare: impl Fn(&mut SessionBuilder),
) -> Result<()> {
    let unknown_form = || format!("it is not a transcript of a known form. {ACCEPTED_FORMS}");
    let mut unused = Some((roster, sink));
    let mut reading: Option<(SessionBuilder, Box<dyn Reader>)> = None;
    // The records before the first that shows the form. A damaged one is `None`.
    let mut early: Vec<Option<Vec<u8>>> = Vec::new();
    let mut take = |record: Record| {
        if let Record::Json(bytes) = record {
            progress.advance(bytes.len());
            if reading.is_none()
                && let Some(format) = format_of(bytes)?
                && let Some((roster, sink)) = unused.take()
            {
                let mut builder = SessionBuilder::start(roster, sink, format.form, path.to_owned());
                prepare(&mut builder);
                let reader = (format.reader)(builder.main, path);
                reading = Some((builder, reader));
                early.retain(|record| record.is_some() || !format.allows_preamble);
            }
        }
        let Some((builder, reader)) = &mut reading else {
            ensure!(early.len() < MAX_UNRECOGNISED_RECORDS, unknown_form());
            early.push(match record {
                Record::Json(bytes) => Some(bytes.to_vec()),
                Record::Damaged | Record::Unfinished => None,
            });
            return Ok(());
        };
        let main = builder.main;
        for earlier in early.drain(..) {
            let earlier = earlier.as_deref().map_or(Record::Damaged, Record::Json);
            feed(reader.as_mut(), builder, main, earlier, path)?;
        }
        feed(reader.as_mut(), builder, main, record, path)
    };
    let mut is_first = true;
    records::split(source, |record| {
        if std::mem::take(&mut is_first)
            && let Record::Json(bytes) = record
            && let Some(parts) = records::split_document(bytes)
        {
            let mut texts = parts.iter().map(serde_json::Value::to_string);
            return texts.try_for_each(|text| take(Record::Json(text.as_bytes())));
        }
        take(record)
    })?;
    let (mut builder, mut reader) = reading.with_context(unknown_form)?;
    if let Some(reason) = reader.refusal() {
        bail!(reason);
    }
    reader.finish(&mut builder, path);
    builder.check_limits()
}

/// A subagent is not missing if its transcript was given as a session of its own.
fn link_separate_subagents(roster: &mut Roster) {
    for agent in &mut roster.agents {
        let is_given = || {
            roster
                .sessions
                .iter()
                .enumerate()
                .any(|(place, session)| session.id == agent.id && place != agent.session)
        };
        if agent.presence == Presence::Missing && agent.id.is_some() && is_given() {
            agent.presence = Presence::NotAnAgent;
        }
    }
}
