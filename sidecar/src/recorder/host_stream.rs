//! A digest of the host's kernel stream, kept in the session, so that no line of it is parsed twice.

use std::{
    collections::HashMap,
    fs::File,
    io::{BufRead, BufReader, Seek, SeekFrom},
    path::Path,
};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sidelight_profile::{
    StoredPath,
    event::{Event, Line},
};

use super::state::{read_json, write_json};

#[derive(Default, Serialize, Deserialize)]
pub struct HostStream {
    bytes: u64,
    lines: usize,
    /// The last open and the last write of each file, and every other event, each with its place among the events.
    pub events: Vec<(usize, Line)>,
}

/// What makes one open or write take the place of an earlier one.
fn key(line: &Line) -> Option<(&StoredPath, &str)> {
    match &line.event {
        Event::FileOpen(open) => Some((&open.path, "")),
        Event::FileWrite(write) => Some((&write.path, &write.how)),
        _ => None,
    }
}

impl HostStream {
    /// Brings the digest in `index` up to the end of `stream`. Two hooks that do so at once each store a true one.
    pub fn read(stream: &Path, index: &Path) -> Result<Self> {
        let mut known: Self = read_json(index).unwrap_or_default();
        let start = known.bytes;
        let mut reader = BufReader::with_capacity(1 << 16, File::open(stream)?);
        reader.seek(SeekFrom::Start(start))?;
        let mut bytes = Vec::new();
        while reader.read_until(b'\n', &mut bytes)? > 0 && bytes.ends_with(b"\n") {
            // The first line is no event.
            if known.bytes > 0 {
                known
                    .events
                    .push((known.lines, serde_json::from_slice(&bytes)?));
                known.lines += 1;
            }
            known.bytes += bytes.len() as u64;
            bytes.clear();
        }
        if known.bytes > start {
            known.drop_repeats();
            write_json(index, &known)?;
        }
        Ok(known)
    }

    fn drop_repeats(&mut self) {
        let keyed = self
            .events
            .iter()
            .filter_map(|(place, line)| Some((key(line)?, *place)));
        let last: HashMap<_, usize> = keyed.collect();
        let is_kept =
            |(place, line): &(usize, Line)| key(line).is_none_or(|key| last[&key] == *place);
        let mut kept = Vec::from_iter(self.events.iter().map(is_kept)).into_iter();
        self.events.retain(|_| kept.next() == Some(true));
    }
}
