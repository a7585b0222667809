//! Splits a transcript into its JSON records, holding one at a time.
//!
//! A transcript is either a series of JSON objects, or one document with a long list in it. Here both become a series:
//! the list's elements come first, and then the document without them.

use std::{
    borrow::Cow,
    io,
    io::{BufRead, BufReader, Read},
};

use anyhow::{Result, bail};
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub const MAX_RECORD_BYTES: usize = 256 << 20;
pub const MAX_NESTING: usize = 100;

/// The keys under which a document may have its list. The first that it has counts.
pub const LIST_KEYS: [&str; 5] = ["messages", "steps", "input", "contents", "history"];
/// These are split as they come. The others may hold something else, beside one of these.
const STREAMED_KEYS: [&str; 2] = ["messages", "steps"];

#[derive(Debug, PartialEq)]
pub enum Record<'a> {
    Json(&'a [u8]),
    /// Text that is no record, or a record that stops short before the next one starts.
    Damaged,
    /// The input ends within a record, as it does while a host is writing.
    Unfinished,
}

/// Where the next byte stands.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    BetweenRecords,
    InRecord,
    InString,
    AfterBackslash,
    /// In text that is skipped up to the end of its line.
    InDamage,
    InPadding,
}

struct Splitter<F> {
    visit: F,
    place: Place,
    record: Vec<u8>,
    depth: usize,
    /// Whether the record so far has a line break. If not, a new line that opens an object starts another record.
    spans_lines: bool,
    /// While in a document's list: the text before the list, and the list's depth.
    list: Option<(Vec<u8>, usize)>,
}

/// The same text as UTF-8, with no byte order mark.
pub fn decoded(source: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(source)
}

/// Gives each record to `visit`, in order.
pub fn split(source: impl Read, visit: impl FnMut(Record) -> Result<()>) -> Result<()> {
    let mut reader = BufReader::with_capacity(1 << 16, decoded(source));
    let mut splitter = Splitter {
        visit,
        place: Place::BetweenRecords,
        record: Vec::new(),
        depth: 0,
        spans_lines: false,
        list: None,
    };
    loop {
        let chunk = match reader.fill_buf() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            chunk => chunk?,
        };
        if chunk.is_empty() {
            return splitter.finish();
        }
        let length = chunk.len();
        splitter.feed(chunk)?;
        reader.consume(length);
    }
}

impl<F: FnMut(Record) -> Result<()>> Splitter<F> {
    fn feed(&mut self, mut bytes: &[u8]) -> Result<()> {
        loop {
            if self.place == Place::InString {
                let (plain, rest) = bytes.split_at(plain_length(bytes));
                self.record.extend_from_slice(plain);
                bytes = rest;
            }
            let Some((&byte, rest)) = bytes.split_first() else {
                break;
            };
            self.take(byte)?;
            bytes = rest;
        }
        if self.record.len() > MAX_RECORD_BYTES {
            bail!(
                "one of its records is larger than the limit of {} MiB",
                MAX_RECORD_BYTES >> 20
            );
        }
        Ok(())
    }

    fn take(&mut self, byte: u8) -> Result<()> {
        match (self.place, byte) {
            // After a crash, a filesystem may have NUL bytes where records were. The next one follows them directly.
            (Place::InPadding, 0) => return Ok(()),
            (_, 0) => {
                self.abandon_record()?;
                self.place = Place::InPadding;
                return Ok(());
            }
            (Place::InPadding, _) => {
                self.place = Place::BetweenRecords;
                return self.take_between_records(byte);
            }
            (Place::InString | Place::AfterBackslash, b'\n') => return self.abandon_record(),
            (Place::InString, b'\\') => self.place = Place::AfterBackslash,
            (Place::InString, _) => self.place = Place::InRecord,
            (Place::AfterBackslash, _) => self.place = Place::InString,
            (Place::InRecord, _) => return self.take_in_record(byte),
            (Place::BetweenRecords, _) => return self.take_between_records(byte),
            (Place::InDamage, b'\n') => {
                self.place = Place::BetweenRecords;
                return (self.visit)(Record::Damaged);
            }
            (Place::InDamage, _) => return Ok(()),
        }
        self.record.push(byte);
        Ok(())
    }

    fn take_between_records(&mut self, byte: u8) -> Result<()> {
        match (byte, self.list.take()) {
            (b'[', None) => {
                self.depth = 1;
                self.list = Some((Vec::new(), 1));
            }
            (b']', Some((before, _))) => {
                self.depth -= 1;
                if !before.is_empty() {
                    self.record = before;
                    self.record.extend(b"[]");
                    self.place = Place::InRecord;
                    self.spans_lines = true;
                }
            }
            (b'{' | b'[', list) => {
                self.list = list;
                self.place = Place::InRecord;
                self.spans_lines = false;
                return self.take_in_record(byte);
            }
            (b' ' | b'\t' | b'\r' | b'\n' | b',', list) => self.list = list,
            (_, list) => {
                self.list = list;
                self.place = Place::InDamage;
            }
        }
        Ok(())
    }

    fn take_in_record(&mut self, byte: u8) -> Result<()> {
        if self.record.ends_with(b"\n") && !self.spans_lines {
            if byte == b'{' && self.list.is_none() {
                self.abandon_record()?;
                return self.take_between_records(byte);
            }
            self.spans_lines = true;
        }
        match byte {
            b'"' => self.place = Place::InString,
            b'[' if self.starts_list() => {
                self.depth += 1;
                self.list = Some((std::mem::take(&mut self.record), self.depth));
                self.place = Place::BetweenRecords;
                return Ok(());
            }
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' => self.depth -= 1,
            _ => {}
        }
        if self.depth > MAX_NESTING {
            bail!("it is nested deeper than the limit of {MAX_NESTING} levels");
        }
        self.record.push(byte);
        if self.depth == self.record_depth() {
            self.place = Place::BetweenRecords;
            (self.visit)(Record::Json(&self.record))?;
            self.record.clear();
        }
        Ok(())
    }

    fn record_depth(&self) -> usize {
        self.list.as_ref().map_or(0, |(_, depth)| *depth)
    }

    fn starts_list(&self) -> bool {
        if self.depth != 1 || self.list.is_some() {
            return false;
        }
        let key = self
            .record
            .trim_ascii_end()
            .strip_suffix(b":")
            .unwrap_or_default()
            .trim_ascii_end();
        // A record that has said what kind it is, is no document.
        let name = key.rsplit(|byte| *byte == b'"').nth(1);
        STREAMED_KEYS
            .iter()
            .any(|known| name == Some(known.as_bytes()))
            && !self.record.starts_with(b"{\"type\"")
    }

    fn abandon_record(&mut self) -> Result<()> {
        self.record.clear();
        self.depth = self.record_depth();
        self.place = Place::BetweenRecords;
        (self.visit)(Record::Damaged)
    }

    fn finish(mut self) -> Result<()> {
        if self.list.is_some() || self.spans_lines && self.place != Place::BetweenRecords {
            bail!("it is cut off, or is not valid JSON");
        }
        match self.place {
            Place::BetweenRecords | Place::InPadding => Ok(()),
            _ => (self.visit)(Record::Unfinished),
        }
    }
}

/// How many of these bytes of a string come before its closing quote, or before a byte that no string can have.
///
/// A backslash whose byte has not come, or is such a byte, is not among them.
fn plain_length(bytes: &[u8]) -> usize {
    let is_escaped = |at: usize| {
        bytes[..at]
            .iter()
            .rev()
            .take_while(|byte| **byte == b'\\')
            .count()
            % 2
            == 1
    };
    let mut marks = memchr::memchr3_iter(b'"', b'\n', 0, bytes);
    let end = marks
        .find(|at| bytes[*at] != b'"' || !is_escaped(*at))
        .unwrap_or(bytes.len());
    end - usize::from(is_escaped(end))
}

/// The same series for a document that was not split: its list's elements, and then the rest of it.
pub fn split_document(bytes: &[u8]) -> Option<Vec<Value>> {
    let mut document: Value = parse(bytes).ok()?;
    let is_a_message = document.get("type").or(document.get("role")).is_some();
    let key = LIST_KEYS.iter().find(|key| document[key].is_array())?;
    let mut records = std::mem::take(document.get_mut(key)?.as_array_mut()?);
    if is_a_message || records.is_empty() || !records.iter().all(Value::is_object) {
        return None;
    }
    records.push(document);
    Some(records)
}

/// Parses a record. A host that cuts text may cut a character in two, which strict JSON does not allow.
pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> serde_json::Result<T> {
    serde_json::from_slice(bytes).or_else(|_| serde_json::from_str(&mend_characters(bytes)))
}

/// Puts U+FFFD for bytes that are not UTF-8, and for each escaped half of a surrogate pair that lacks its other half.
fn mend_characters(bytes: &[u8]) -> String {
    let text: Cow<str> = String::from_utf8_lossy(bytes);
    let unit = |at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let mut mended = String::with_capacity(text.len());
    let mut copied = 0;
    let mut escape_end = 0;
    for at in memchr::memchr_iter(b'\\', text.as_bytes()) {
        if at < escape_end {
            continue;
        }
        match (unit(at), unit(at + 6)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => escape_end = at + 12,
            (Some(0xd800..0xe000), _) => {
                mended.push_str(&text[copied..at]);
                mended.push(char::REPLACEMENT_CHARACTER);
                copied = at + 6;
            }
            _ => escape_end = at + 2,
        }
    }
    mended + &text[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn records(text: &str) -> Result<Vec<String>> {
        let mut found = Vec::new();
        split(text.as_bytes(), |record| {
            found.push(match record {
                Record::Json(bytes) => String::from_utf8_lossy(bytes).split_whitespace().collect(),
                other => format!("{other:?}"),
            });
            Ok(())
        })?;
        Ok(found)
    }

    #[test]
    fn records_may_share_a_line_or_span_several() {
        let found = records("\u{feff}{\"a\":\"}\\\"\"}{\"b\":1}\r\n\n{\n \"c\": [\n{}]\n}\n");
        assert_eq!(
            found.unwrap(),
            [r#"{"a":"}\""}"#, r#"{"b":1}"#, r#"{"c":[{}]}"#]
        );
    }

    #[test]
    fn a_torn_record_costs_only_itself() {
        let found = records("{\"a\":\"x\n{\"b\":[1,\n{\"c\":1}\nnoise\n{\"d\":");
        assert_eq!(
            found.unwrap(),
            ["Damaged", "Damaged", r#"{"c":1}"#, "Damaged", "Unfinished"]
        );
    }

    #[test]
    fn a_record_after_padding_is_read() {
        let found = records("{\"a\":1}\n\0\0\0{\"b\":2}\n{\"c\":\"x\0\0{\"d\":4}\n");
        assert_eq!(
            found.unwrap(),
            [
                r#"{"a":1}"#,
                "Damaged",
                r#"{"b":2}"#,
                "Damaged",
                r#"{"d":4}"#
            ]
        );
    }

    #[test]
    fn a_documents_list_comes_before_the_rest_of_it() {
        let found = records(r#"{"id": 1, "messages" : [{"a": [1]}, {"messages": []}], "z": 2}"#);
        assert_eq!(
            found.unwrap(),
            [
                r#"{"a":[1]}"#,
                r#"{"messages":[]}"#,
                r#"{"id":1,"messages":[],"z":2}"#
            ]
        );
        assert_eq!(records("[{}, {}]").unwrap(), ["{}", "{}"]);
        assert!(
            records("[{}, {}")
                .unwrap_err()
                .to_string()
                .contains("cut off")
        );
    }

    #[test]
    fn escapes_are_the_same_wherever_a_chunk_ends() {
        let text = r#"{"a":"\\\"\\","b":"\"}"}"#;
        for padding in (1 << 16) - text.len()..1 << 16 {
            let found = records(&format!(
                "{}{text}\n{{\"c\":\"\\\n{{}}",
                " ".repeat(padding)
            ));
            assert_eq!(found.unwrap(), [text, "Damaged", "{}"]);
        }
    }

    #[test]
    fn deep_nesting_is_refused() {
        assert!(
            records(&"[".repeat(200))
                .unwrap_err()
                .to_string()
                .contains("nested deeper")
        );
    }

    #[test]
    fn half_a_character_is_no_damage() {
        let text: String = parse(b"\"\\\\ud83d \\ud83d\\ude00 \\ud83d \xff\"").unwrap();
        assert_eq!(text, "\\ud83d 😀 \u{fffd} \u{fffd}");
    }
}
