//! Transcripts whose text, if there is much of it, goes to a temporary file and not into memory.

use std::{io, ops::Range, path::Path};

use anyhow::Result;
use sidelight_lines::{MAX_RECEIVED_BYTES, Overflow, Transcripts};

use crate::sys::text_file::TextFile;

/// This much of the disk is left to other programs, such as a worker that is still running.
const SPARED_BYTES: u64 = 1 << 30;

pub fn new_transcripts() -> Transcripts {
    Transcripts::with_overflow(Box::new(TemporaryFile(None)))
}

/// The one session in a file, with its subagents.
pub fn read_transcripts(source: &Path, folder: &Path) -> Result<Transcripts> {
    let mut transcripts = new_transcripts();
    transcripts.read(source, folder, &())?;
    Ok(transcripts)
}

/// It is made when it is first needed.
struct TemporaryFile(Option<TextFile>);

impl Overflow for TemporaryFile {
    fn append(&mut self, text: &str) -> io::Result<()> {
        match &mut self.0 {
            Some(file) => file.append(text),
            None => self
                .0
                .insert(TextFile::new(MAX_RECEIVED_BYTES, SPARED_BYTES)?)
                .append(text),
        }
    }

    fn get(&self, range: Range<usize>) -> &str {
        self.0.as_ref().map_or("", |file| file.get(range))
    }
}
