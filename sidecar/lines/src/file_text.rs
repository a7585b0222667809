//! One version of a file, as the lines that a model could be shown.

use std::{borrow::Cow, ops::Range};

use crate::{escapes, notebook};

/// NUL bytes this early mark a binary file, as they do for git.
pub const BINARY_PROBE_BYTES: usize = 8000;

/// Text has at least this many bytes for each NUL or other such character.
const BYTES_FOR_EACH_NUL: usize = 20;

/// Formats that can start with plain text, and that a host sends as media.
const MEDIA_SIGNATURES: [&[u8]; 5] = [b"%PDF-", b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a"];

pub struct FileText<'a> {
    text: Cow<'a, str>,
    /// Each line without its trailing white space.
    lines: Vec<Range<u32>>,
    /// Each line's number, where that is not its place: in a notebook.
    numbers: Option<Vec<u64>>,
    /// The indices of the lines that had a terminal's title or hyperlink, which can hide any text.
    with_hidden_text: Vec<usize>,
    is_utf16: bool,
    /// Present if some bytes are not UTF-8: the indices of the lines that are only white space in Latin-1.
    latin1_blanks: Option<Vec<usize>>,
}

/// Whether a file that starts with these bytes has no lines.
pub fn is_binary(start: &[u8]) -> bool {
    if encoding_rs::Encoding::for_bom(start).is_some() {
        return false;
    }
    let probe = &start[..start.len().min(BINARY_PROBE_BYTES)];
    (memchr::memchr(0, probe).is_some() && !has_only_stray_nuls(probe))
        || MEDIA_SIGNATURES
            .iter()
            .any(|signature| start.starts_with(signature))
}

/// Source code can have a NUL within a string, and git then takes it for binary.
fn has_only_stray_nuls(probe: &[u8]) -> bool {
    let count = |wanted: u8| memchr::memchr_iter(wanted, probe).count();
    let is_utf8 = str::from_utf8(probe).map_or_else(|fault| fault.error_len().is_none(), |_| true);
    let controls = probe.iter().filter(|byte| **byte < b'\t').count();
    is_utf8 && controls <= count(b'\n') && controls * BYTES_FOR_EACH_NUL <= probe.len()
}

impl<'a> FileText<'a> {
    /// Every line as it stands, whatever kind of file it is.
    pub fn plain(bytes: &'a [u8]) -> Self {
        let (text, encoding, has_invalid_bytes) = encoding_rs::UTF_8.decode(bytes);
        let is_utf16 = encoding != encoding_rs::UTF_8;
        Self {
            latin1_blanks: (has_invalid_bytes && !is_utf16).then(|| latin1_blanks(bytes)),
            ..Self::split(text, None, is_utf16)
        }
    }

    /// `bytes` must be fewer than 1 GiB. Gives `None` for a binary file.
    pub fn new(name: &str, bytes: &'a [u8]) -> Option<Self> {
        if is_binary(bytes) {
            return None;
        }
        if name.ends_with(".ipynb") {
            let (text, encoding, _) = encoding_rs::UTF_8.decode(bytes);
            if let Some(source) = notebook::cell_source(&text) {
                return Some(Self::split(
                    source.text.into(),
                    source.line_numbers,
                    encoding != encoding_rs::UTF_8,
                ));
            }
        }
        Some(Self::plain(bytes))
    }

    fn split(mut text: Cow<'a, str>, numbers: Option<Vec<u64>>, is_utf16: bool) -> Self {
        let mut with_hidden_text = Vec::new();
        if let Cow::Owned(visible) = escapes::visible(&text) {
            for (index, line) in text.lines().enumerate() {
                if escapes::may_hide_text(line) {
                    with_hidden_text.push(index);
                }
            }
            text = visible.into();
        }
        let bytes = text.as_bytes();
        let unterminated_end = bytes
            .last()
            .is_some_and(|last| *last != b'\n')
            .then_some(bytes.len());
        let mut lines = Vec::with_capacity(bytes.len() / 24);
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', bytes).chain(unterminated_end) {
            let length = bytes[start..end].trim_ascii_end().len();
            lines.push(start as u32..(start + length) as u32);
            start = end + 1;
        }
        Self {
            text,
            lines,
            numbers,
            with_hidden_text,
            is_utf16,
            latin1_blanks: None,
        }
    }

    pub fn is_utf16(&self) -> bool {
        self.is_utf16
    }

    pub fn line_count(&self) -> usize {
        self.lines.len()
    }

    /// The line at `index`, from 0, with its indentation.
    pub fn line(&self, index: usize) -> &str {
        let Range { start, end } = self.lines[index];
        &self.text[start as usize..end as usize]
    }

    /// The same without its indentation.
    pub fn core(&self, index: usize) -> &str {
        self.line(index).trim_ascii_start()
    }

    /// Whether a host that trims white space could take all of the line at `index`.
    pub fn is_blank(&self, index: usize) -> bool {
        let is_latin1_blank = self
            .latin1_blanks
            .as_ref()
            .is_some_and(|blanks| blanks.binary_search(&index).is_ok());
        is_latin1_blank
            || (self.line(index).trim().is_empty()
                && self.with_hidden_text.binary_search(&index).is_err())
    }

    /// Whether the line at `index` lost its meaning when it came as `received`: most of its letters are U+FFFD there.
    pub fn is_illegible(&self, index: usize, received: &str) -> bool {
        if self.latin1_blanks.is_none() || self.is_blank(index) {
            return false;
        }
        let lost = received.matches(char::REPLACEMENT_CHARACTER).count();
        lost > 1
            && lost
                > self
                    .line(index)
                    .chars()
                    .filter(char::is_ascii_alphabetic)
                    .count()
    }

    /// The indices from the first line that is not blank to the last, or all of them if there is none.
    pub fn trimmed(&self) -> Range<usize> {
        let mut filled = (0..self.line_count()).filter(|index| !self.is_blank(*index));
        match filled.next() {
            Some(first) => first..filled.next_back().unwrap_or(first) + 1,
            None => 0..self.line_count(),
        }
    }

    pub fn cores(&self) -> impl Iterator<Item = &str> {
        (0..self.line_count()).map(|index| self.core(index))
    }

    /// The number by which people know the line at `index`.
    pub fn number(&self, index: usize) -> u64 {
        match &self.numbers {
            Some(numbers) => numbers[index],
            None => index as u64 + 1,
        }
    }

    pub fn numbers(&self) -> Option<&[u64]> {
        self.numbers.as_deref()
    }

    pub fn text(&self) -> &str {
        &self.text
    }
}

fn latin1_blanks(bytes: &[u8]) -> Vec<usize> {
    let lines = bytes.split(|byte| *byte == b'\n').enumerate();
    let blank = lines.filter(|(_, line)| line.iter().all(|byte| char::from(*byte).is_whitespace()));
    blank.map(|(index, _)| index).collect()
}

/// Whether a line had bytes that are not UTF-8. Each host shows those in a way of its own.
pub fn is_garbled(line: &str) -> bool {
    !line.is_ascii() && line.contains(char::REPLACEMENT_CHARACTER)
}

/// Whether a received line may be UTF-16 that a host took for another encoding.
pub fn has_raw_bytes(line: &str) -> bool {
    is_garbled(line) || line.bytes().any(|byte| byte < b'\t')
}
