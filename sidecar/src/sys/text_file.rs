//! Much text in a temporary file that has no name. It is read through a mapping, of which only a little is held at a time.

use std::{
    fs::File,
    io,
    ops::Range,
    os::unix::fs::FileExt,
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
};

use memmap2::{MmapOptions, MmapRaw, UncheckedAdvice};
use nix::sys::statvfs::fstatvfs;

/// The kernel maps about this much around a byte that is read, if the file was written in parts no larger.
const PART_BYTES: usize = 64 << 10;
const MAX_HELD_PARTS: usize = 128;

pub struct TextFile {
    file: File,
    mapping: MmapRaw,
    length: usize,
    spared_bytes: u64,
    /// For each part, whether it was read since the mapping was last let go.
    is_held: Vec<AtomicBool>,
    held_parts: AtomicUsize,
}

impl TextFile {
    /// It takes no text that would leave less than `spared_bytes` free on its disk.
    pub fn new(max_bytes: usize, spared_bytes: u64) -> io::Result<Self> {
        let file = tempfile::tempfile()?;
        let parts = 0..=max_bytes / PART_BYTES;
        Ok(Self {
            mapping: MmapOptions::new().len(max_bytes).map_raw_read_only(&file)?,
            file,
            length: 0,
            spared_bytes,
            is_held: parts.map(|_| AtomicBool::new(false)).collect(),
            held_parts: AtomicUsize::new(0),
        })
    }

    /// After an error, the text is as it was before.
    pub fn append(&mut self, text: &str) -> io::Result<()> {
        if text.len() > self.mapping.len() - self.length {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let disk = fstatvfs(&self.file)?;
        let free = u128::from(disk.blocks_available()) * u128::from(disk.fragment_size());
        if free < u128::from(self.spared_bytes) + text.len() as u128 {
            return Err(io::ErrorKind::StorageFull.into());
        }
        let mut end = self.length;
        for part in text.as_bytes().chunks(PART_BYTES) {
            self.file.write_all_at(part, end as u64)?;
            end += part.len();
        }
        self.length = end;
        Ok(())
    }

    pub fn get(&self, range: Range<usize>) -> &str {
        // SAFETY: the first `length` bytes of the mapping are whole strings that `append` wrote. Nothing here writes them
        // again. The file has no name, so only a process that may debug this one can reach it, through /proc.
        let all = unsafe {
            str::from_utf8_unchecked(std::slice::from_raw_parts(
                self.mapping.as_ptr(),
                self.length,
            ))
        };
        let text = &all[range.clone()];
        for part in &self.is_held[range.start / PART_BYTES..=range.end / PART_BYTES] {
            if !part.load(Relaxed) {
                self.hold(part);
            }
        }
        text
    }

    fn hold(&self, part: &AtomicBool) {
        if self.held_parts.fetch_add(1, Relaxed) % MAX_HELD_PARTS == MAX_HELD_PARTS - 1 {
            for part in &self.is_held[..=self.length / PART_BYTES] {
                part.store(false, Relaxed);
            }
            // SAFETY: the mapping is shared and is of a file, so its pages come back with the same bytes when they are read.
            let advised = unsafe { self.mapping.unchecked_advise(UncheckedAdvice::DontNeed) };
            if let Err(error) = advised {
                tracing::debug!(%error, "the text stays in memory");
            }
        }
        part.store(true, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_the_same_after_the_mapping_is_let_go() {
        let line = |number: usize| format!("é {number:0PART_BYTES$}", PART_BYTES = 60_000);
        let mut file = TextFile::new(1 << 30, 0).unwrap();
        let count = MAX_HELD_PARTS * 2;
        for number in 0..count {
            file.append(&line(number)).unwrap();
        }
        let size = line(0).len();
        let all =
            Vec::from_iter((0..count).map(|number| file.get(number * size..(number + 1) * size)));
        assert!(file.held_parts.load(Relaxed) > MAX_HELD_PARTS);
        assert!(
            all.iter()
                .enumerate()
                .all(|(number, text)| *text == line(number))
        );
    }

    #[test]
    fn text_past_the_limit_is_refused_and_the_rest_stays() {
        let mut file = TextFile::new(8, 0).unwrap();
        file.append("12345").unwrap();
        assert!(file.append("6789").is_err());
        file.append("678").unwrap();
        assert_eq!(file.get(0..8), "12345678");
    }

    #[test]
    fn text_that_would_take_the_spared_room_is_not_written() {
        let mut file = TextFile::new(8, 1 << 60).unwrap();
        assert_eq!(
            file.append("1").unwrap_err().kind(),
            io::ErrorKind::StorageFull
        );
        assert_eq!(file.file.metadata().unwrap().len(), 0);
    }
}
