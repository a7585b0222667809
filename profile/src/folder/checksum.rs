//! The checksum with which a chained record ends. The next record vouches for a record too, but the last has no next.

use std::{io, io::Write};

use serde::Serialize;

use crate::{Digest, Hasher};

/// How an object ends in indented JSON.
const CLOSING: &[u8] = b"\n}";

fn ending(checksum: Digest) -> String {
    format!(",\n  \"checksum\": \"{checksum}\"\n}}\n")
}

/// Writes a record, with its checksum as one more key.
pub(super) fn write(out: &mut impl Write, record: &impl Serialize) -> io::Result<Digest> {
    let body = Body {
        out,
        hasher: Hasher::default(),
        held: Vec::new(),
    };
    let mut buffered = io::BufWriter::with_capacity(1 << 16, body);
    serde_json::to_writer_pretty(&mut buffered, record)?;
    let body = buffered
        .into_inner()
        .map_err(io::IntoInnerError::into_error)?;
    let checksum = body.hasher.finish();
    body.out.write_all(ending(checksum).as_bytes())?;
    Ok(checksum)
}

/// The digest of a record's bytes, and whether they end with their own checksum.
pub(super) fn measure(bytes: &[u8]) -> (Digest, bool) {
    let ending_length = ending(Digest::of(b"")).len();
    let (body, end) = bytes.split_at(bytes.len().saturating_sub(ending_length));
    let mut hasher = Hasher::default();
    hasher.update(body);
    let holds = end == ending(hasher.clone().finish()).as_bytes();
    hasher.update(end);
    (hasher.finish(), holds)
}

/// Hashes and passes on all of a record but its closing.
struct Body<'a, W> {
    out: &'a mut W,
    hasher: Hasher,
    held: Vec<u8>,
}

impl<W: Write> Write for Body<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.held.extend_from_slice(bytes);
        let ready = self.held.len().saturating_sub(CLOSING.len());
        self.hasher.update(&self.held[..ready]);
        self.out.write_all(&self.held[..ready])?;
        self.held.drain(..ready);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
