//! Finds the diffs in received text, whole or in parts: paged, cut by a host, or saved and listed with numbers.

use std::ops::Range;

use sidelight_transcript::Cut;

use crate::{
    prefix::{self, Side},
    received::{LineId, PieceKind, Received},
};

/// What may stand between a file's first line in a diff and its first hunk.
const HEADER_LINES: [&str; 10] = [
    "index ",
    "old mode ",
    "new mode ",
    "new file mode ",
    "deleted file mode ",
    "similarity index ",
    "dissimilarity index ",
    "Binary files ",
    "--- ",
    "+++ ",
];

/// What one piece has of one file's diff.
pub struct Section {
    pub piece: usize,
    /// The file's old name and its new one. A section whose header did not come has none.
    pub names: Option<[String; 2]>,
    pub hunks: Vec<Hunk>,
    pub lines: Range<LineId>,
    /// Whether the host cut the text just before it, and just after it.
    pub follows_cut: bool,
    pub is_cut: bool,
}

pub struct Hunk {
    /// The numbers of its first old line and its first new one, if its header came.
    pub starts: Option<[u64; 2]>,
    pub lines: Range<LineId>,
    /// How many lines fewer it has than its header says.
    pub missing: u64,
}

/// A hunk's line: the side that it is on if not on both, and its text. `None` for a line that no hunk can have.
pub fn split(line: &str) -> Option<(Option<Side>, &str)> {
    let line = prefix::split_listing_number(line).1;
    match line.bytes().next() {
        None => Some((None, "")),
        Some(b' ') => Some((None, &line[1..])),
        Some(b'-') => Some((Some(Side::Old), &line[1..])),
        Some(b'+') => Some((Some(Side::New), &line[1..])),
        _ => None,
    }
}

impl Hunk {
    pub fn is_whole(&self) -> bool {
        self.starts.is_some() && self.missing == 0
    }

    /// The lines of one version: each one's id, whether it is signed, and its text.
    pub fn side<'a>(
        &self,
        received: &'a Received,
        side: Side,
    ) -> impl Iterator<Item = (LineId, bool, &'a str)> + use<'a> {
        let is_numbered = self
            .lines
            .clone()
            .all(|id| prefix::split_listing_number(received.line(id)).0.is_some());
        self.lines.clone().filter_map(move |id| {
            let (sign, text) = split_as(received.line(id), is_numbered)?;
            sign.is_none_or(|sign| sign == side).then_some((
                id,
                sign.is_some(),
                text.trim_start_matches('\u{feff}'),
            ))
        })
    }

    /// The numbers that its header gives to the lines of one version.
    pub fn numbers(&self, received: &Received, side: Side) -> Option<[u64; 2]> {
        let first = self.starts?[side as usize];
        Some([
            first,
            first
                .saturating_add(self.side(received, side).count() as u64)
                .checked_sub(1)?,
        ])
    }
}

/// An unchanged line can itself look like a listing's, as ` 22` does.
fn split_as(line: &str, is_numbered: bool) -> Option<(Option<Side>, &str)> {
    match line.strip_prefix(' ') {
        Some(text) if !is_numbered => Some((None, text)),
        _ => split(line),
    }
}

/// The sections of every piece that is not an agent's own input, in order.
pub fn sections(received: &Received) -> Vec<Section> {
    let mut sections = Vec::new();
    for (place, piece) in received.pieces().iter().enumerate() {
        if piece.kind != PieceKind::Input {
            let mut parser = Parser {
                received,
                piece: place,
                at: piece.lines.start,
                end: piece.lines.end,
                taken: piece.lines.start,
                open: None,
                cut_at: None,
                sections: &mut sections,
            };
            parser.run();
        }
    }
    sections
}

struct Parser<'a> {
    received: &'a Received,
    piece: usize,
    at: LineId,
    end: LineId,
    /// The first line after all that belongs to a section or a mark.
    taken: LineId,
    open: Option<Section>,
    cut_at: Option<LineId>,
    sections: &'a mut Vec<Section>,
}

impl<'a> Parser<'a> {
    fn text(&self, id: LineId) -> &'a str {
        prefix::split_listing_number(self.received.line(id)).1
    }

    fn is_cut(&self, id: LineId) -> bool {
        Cut::marked_by(self.received.line(id)).is_some_and(|cut| cut.is_in_place)
    }

    fn run(&mut self) {
        while self.at < self.end {
            let line = self.text(self.at);
            if self.is_cut(self.at) {
                if let Some(section) = &mut self.open {
                    section.is_cut = true;
                }
                self.close();
                self.cut_at = Some(self.at);
                self.at += 1;
                self.taken = self.at;
            } else if let Some(names) = line.strip_prefix("diff --git ") {
                self.start(Some(
                    header_names(names.as_bytes())
                        .map(|name| String::from_utf8_lossy(&name).into_owned()),
                ));
                self.at += 1;
            } else if self.take_header_line(line) {
                self.at += 1;
            } else if let Some(names) = self.plain_names() {
                self.start(Some(names));
                self.at += 2;
            } else if let Some([old, new]) = hunk_header(line) {
                self.take_hunk(old, new);
            } else if line.starts_with(['+', '-']) {
                self.take_loose_lines();
            } else {
                self.close();
                self.at += 1;
            }
        }
        self.close();
    }

    fn start(&mut self, names: Option<[String; 2]>) {
        self.close();
        let follows_cut = self.cut_at.take().is_some_and(|cut| cut + 1 == self.taken);
        self.open = Some(Section {
            piece: self.piece,
            names,
            hunks: Vec::new(),
            lines: self.at..self.at,
            follows_cut,
            is_cut: false,
        });
    }

    fn close(&mut self) {
        if let Some(mut section) = self.open.take() {
            section.lines.end = self.at;
            self.taken = self.at;
            self.sections.push(section);
        }
    }

    fn take_header_line(&mut self, line: &str) -> bool {
        let Some(Section {
            names: Some(names),
            hunks,
            ..
        }) = &mut self.open
        else {
            return false;
        };
        if !hunks.is_empty() {
            return false;
        }
        for (start, side) in [
            ("rename from ", 0),
            ("rename to ", 1),
            ("copy from ", 0),
            ("copy to ", 1),
        ] {
            if let Some(name) = line.strip_prefix(start) {
                names[side] = String::from_utf8_lossy(&unquote(name.as_bytes())).into_owned();
                return true;
            }
        }
        HEADER_LINES.iter().any(|start| line.starts_with(start))
    }

    /// The names in the two lines with which any other program's diff starts.
    fn plain_names(&self) -> Option<[String; 2]> {
        let old = self.text(self.at).strip_prefix("--- ")?;
        let new = self
            .text(Some(self.at + 1).filter(|next| *next < self.end)?)
            .strip_prefix("+++ ")?;
        let [old, new] = [(old, "a/"), (new, "b/")].map(|(name, prefix)| {
            let name = unquote(name.split('\t').next().unwrap_or(name).as_bytes());
            let name = String::from_utf8_lossy(&name);
            (name != "/dev/null").then(|| name.strip_prefix(prefix).unwrap_or(&name).to_owned())
        });
        Some([old.clone().or(new.clone())?, new.or(old)?])
    }

    fn take_hunk(&mut self, [old, mut old_left]: [u64; 2], [new, mut new_left]: [u64; 2]) {
        if self.open.is_none() {
            self.start(None);
        }
        let is_numbered = prefix::split_listing_number(self.received.line(self.at))
            .0
            .is_some();
        self.at += 1;
        let first = self.at;
        while self.at < self.end && !self.is_cut(self.at) {
            if !self.text(self.at).starts_with("\\ ") {
                match split_as(self.received.line(self.at), is_numbered) {
                    Some((Some(Side::Old), _)) if old_left > 0 => old_left -= 1,
                    Some((Some(Side::New), _)) if new_left > 0 => new_left -= 1,
                    Some((None, _)) if old_left > 0 && new_left > 0 => {
                        (old_left, new_left) = (old_left - 1, new_left - 1)
                    }
                    _ => break,
                }
            }
            self.at += 1;
        }
        self.add(Hunk {
            starts: Some([old, new]),
            lines: first..self.at,
            missing: old_left.max(new_left),
        });
    }

    /// Takes lines of a hunk whose header did not come.
    fn take_loose_lines(&mut self) {
        self.start(None);
        let is_of_hunk = |id: &LineId| {
            (split(self.received.line(*id)).is_some() || self.text(*id).starts_with("\\ "))
                && !self.is_cut(*id)
        };
        let first = (self.taken..self.at)
            .rev()
            .take_while(is_of_hunk)
            .last()
            .unwrap_or(self.at);
        let is_header = |id: &LineId| {
            self.text(*id).starts_with("--- ")
                && id + 1 < self.end
                && self.text(id + 1).starts_with("+++ ")
        };
        self.at = (self.at + 1..self.end)
            .find(|id| !is_of_hunk(id) || is_header(id))
            .unwrap_or(self.end);
        if let Some(section) = &mut self.open {
            section.lines.start = first;
        }
        self.add(Hunk {
            starts: None,
            lines: first..self.at,
            missing: 0,
        });
    }

    fn add(&mut self, hunk: Hunk) {
        if let Some(section) = &mut self.open {
            section.hunks.push(hunk);
        }
    }
}

/// The first line and the count of each side, in a line like `@@ -10,2 +12 @@`. A side with no lines starts after its place.
pub fn hunk_header(line: &str) -> Option<[[u64; 2]; 2]> {
    let (old, rest) = line.strip_prefix("@@ -")?.split_once(" +")?;
    let side = |range: &str| {
        let (first, count) = range.split_once(',').unwrap_or((range, "1"));
        let count: u32 = count.parse().ok()?;
        Some([
            u64::from(first.parse::<u32>().ok()?) + u64::from(count == 0),
            count.into(),
        ])
    };
    Some([side(old)?, side(rest.split_once(" @@")?.0)?])
}

/// The two names after `diff --git`, without their prefixes. Those of a rename may be wrong, and later lines give them.
pub fn header_names(both: &[u8]) -> [Vec<u8>; 2] {
    let middle = both.len() / 2;
    let space = if both.get(middle) == Some(&b' ') {
        Some(middle)
    } else {
        both.iter().position(|byte| *byte == b' ')
    };
    let (old, new) = both.split_at(space.unwrap_or(0));
    let (old, new) = (unquote(old), unquote(new.trim_ascii_start()));
    match (&old[..], &new[..]) {
        ([a, b'/', old @ ..], [b, b'/', new @ ..]) if a != b => [old.to_vec(), new.to_vec()],
        _ => [old, new],
    }
}

/// Git writes an odd name as C would.
pub fn unquote(name: &[u8]) -> Vec<u8> {
    let Some(mut rest) = name
        .strip_prefix(b"\"")
        .and_then(|name| name.strip_suffix(b"\""))
    else {
        return name.to_vec();
    };
    let mut bytes = Vec::new();
    loop {
        let (byte, length) = match rest {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
                ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), 4)
            }
            // These seven stand for the codes from 7 on.
            [b'\\', letter, ..] => (
                b"abtnvfr"
                    .iter()
                    .position(|known| known == letter)
                    .map_or(*letter, |at| at as u8 + 7),
                2,
            ),
            [byte, ..] => (*byte, 1),
            [] => return bytes,
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}
