//! What stands before a file's line in a received one: `12→`, `path:12:`, `+`, a column of blame, or nothing.

use crate::file_text;

/// What may stand between a line's number and its text.
const SEPARATORS: &str = ":-=→│┊|)]>.";

const COMMENT_MARKERS: [&str; 8] = ["//", "///", "//!", "#", "--", ";", "%", "*"];

/// The version of a file that a diff's line belongs to, when it is not in both.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Old,
    New,
}

#[derive(Debug, Clone, Copy)]
pub struct Prefix<'a> {
    /// Without the sign and the white space around it.
    text: &'a str,
    pub sign: Option<Side>,
    /// How many bytes of white space follow `text`. The sign counts as one.
    pub padding: usize,
}

/// A prefix, split at its last number.
struct Numbered<'a> {
    head: &'a str,
    number: u64,
    tail: &'a str,
}

impl<'a> Prefix<'a> {
    /// Gives `None` unless `received` ends with `core`, a line without its indentation.
    pub fn before(received: &'a str, core: &str, in_diff: bool) -> Option<Self> {
        let before = match received.strip_suffix(core) {
            Some(before) => before,
            None => strip_garbled_suffix(received, core)?,
        };
        let mut text = before.trim_ascii_end();
        let mut sign = None;
        if in_diff
            && let Some(side) = text.bytes().last().and_then(side_of)
            && !text[..text.len() - 1].ends_with(char::is_alphanumeric)
        {
            sign = Some(side);
            text = text[..text.len() - 1].trim_ascii_end();
        }
        Some(Self {
            padding: before.len() - text.len(),
            text: text.trim_ascii_start(),
            sign,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    pub fn is_hunk_header(&self) -> bool {
        self.text.ends_with(" @@")
    }

    /// Its text after any listing's number, if that is a comment's marker or a plain word.
    pub fn as_start_of_line(&self) -> Option<&'a str> {
        let text = split_listing_number(self.text).1.trim_ascii_start();
        let is_word = !text.is_empty() && text.bytes().all(|b| b.is_ascii_lowercase());
        (is_word || COMMENT_MARKERS.contains(&text)).then_some(text)
    }

    /// Whether its number could as well be one in a sentence or a list: `15`, `15.` or `15)`.
    pub fn could_be_prose(&self) -> bool {
        self.text
            .ends_with(|c: char| c.is_ascii_digit() || ".)]".contains(c))
    }

    fn numbered(&self) -> Option<Numbered<'a>> {
        let bytes = self.text.as_bytes();
        let end = bytes.iter().rposition(u8::is_ascii_digit)? + 1;
        let digits = bytes[..end].iter().rev().take_while(|b| b.is_ascii_digit());
        let start = end - digits.count();
        Some(Numbered {
            head: &self.text[..start],
            number: self.text[start..end].parse().ok()?,
            tail: &self.text[end..],
        })
    }

    /// The number that it ends with, if that can be a line's.
    pub fn line_number(&self) -> Option<u64> {
        let numbered = self.numbered()?;
        is_separator(numbered.tail).then_some(numbered.number)
    }

    /// Whether it gives this line number. A search may put a column after it.
    pub fn gives_number(&self, number: u64) -> bool {
        let Some(last) = self.numbered().filter(|last| is_separator(last.tail)) else {
            return false;
        };
        let before_column = Self {
            text: last.head,
            ..*self
        };
        last.number == number
            || (last.head.ends_with(':') && before_column.line_number() == Some(number))
    }

    /// Whether a program would put it before a line. If not, it may be the start of a longer line.
    pub fn is_usual(&self, starts_with_path: bool) -> bool {
        if matches!(self.text, "" | "+" | ">") || self.line_number().is_some() {
            return true;
        }
        let is_only_a_path = self
            .text
            .find(':')
            .is_none_or(|at| at + 1 == self.text.len());
        starts_with_path && is_only_a_path && self.text.ends_with([':', '-'])
    }

    /// Whether it has the shape of `neighbour`, which stands `distance` received lines above it, or below if negative.
    pub fn continues(&self, neighbour: &Self, distance: i64) -> bool {
        if same_but_for_separator(self.text, neighbour.text) {
            return true;
        }
        let (Some(this), Some(other)) = (self.numbered(), neighbour.numbered()) else {
            return false;
        };
        // `nl` gives a blank line no number.
        let advances = [distance, distance.signum()]
            .iter()
            .any(|step| other.number.checked_add_signed(*step) == Some(this.number));
        // The heads of `git blame` differ, and are padded to one width.
        let is_aligned =
            || this.head.len() > 8 && self.text.chars().count() == neighbour.text.chars().count();
        advances
            && same_but_for_separator(this.tail, other.tail)
            && (same_but_for_separator(this.head.trim_ascii_end(), other.head.trim_ascii_end())
                || is_aligned())
    }
}

fn is_separator(tail: &str) -> bool {
    let tail = tail.trim_ascii_start();
    tail.chars().count() <= 1 && tail.chars().all(|c| SEPARATORS.contains(c))
}

/// A search ends a match's prefix with `:`, and its context's with `-` or `=`.
fn same_but_for_separator(a: &str, b: &str) -> bool {
    let separators = [':', '-', '='];
    a == b
        || (a.strip_suffix(separators).is_some()
            && a.strip_suffix(separators) == b.strip_suffix(separators))
}

fn side_of(sign: u8) -> Option<Side> {
    match sign {
        b'-' => Some(Side::Old),
        b'+' => Some(Side::New),
        _ => None,
    }
}

/// Strips a line that has bytes which are not UTF-8, whatever characters the host made of those.
fn strip_garbled_suffix<'a>(received: &'a str, core: &str) -> Option<&'a str> {
    if !file_text::is_garbled(core) {
        return None;
    }
    let is_foreign = |c: char| !c.is_ascii();
    let mut rest = received;
    for ascii in core.rsplit(is_foreign).filter(|part| !part.is_empty()) {
        rest = rest.trim_end_matches(is_foreign).strip_suffix(ascii)?;
    }
    if core.starts_with(is_foreign) {
        rest = rest.trim_end_matches(|c| is_foreign(c) && !SEPARATORS.contains(c));
    }
    (rest.len() < received.len()).then_some(rest)
}

/// The number that a read tool or `cat -n` put at the start of a line, and the rest of the line.
pub fn split_listing_number(line: &str) -> (Option<u64>, &str) {
    let start = line.trim_ascii_start();
    let (digits, rest) = start.split_at(start.bytes().take_while(u8::is_ascii_digit).count());
    let text = rest.strip_prefix(['\t', '→']).or(rest.strip_prefix(": "));
    match (digits.parse(), text) {
        (Ok(number), Some(text)) => (Some(number), text),
        (Ok(number), None) if matches!(rest, "" | ":") => (Some(number), ""),
        _ => (None, line),
    }
}

/// The side of a diff that a line would belong to.
pub fn diff_side(line: &str) -> Option<Side> {
    side_of(split_listing_number(line).1.bytes().next()?)
}

/// The number of a hunk's first line on one side, if `line` is the hunk's header.
pub fn hunk_start(line: &str, side: Side) -> Option<u64> {
    let (old, new) = split_listing_number(line)
        .1
        .strip_prefix("@@ -")?
        .split_once(" +")?;
    let range = match side {
        Side::Old => old,
        Side::New => new,
    };
    range.split([',', ' ']).next()?.parse().ok()
}

/// The whole numbers in a text.
pub fn integers(text: &[u8]) -> impl Iterator<Item = u64> {
    text.split(|byte| !byte.is_ascii_digit())
        .filter(|digits| (1..10).contains(&digits.len()))
        .map(|digits| {
            digits
                .iter()
                .fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0'))
        })
}
