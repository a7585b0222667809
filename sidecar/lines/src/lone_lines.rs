//! Short lines that came by themselves, as the hits of a search do, in text that is about one file.
//!
//! They are too short to be credited to the file. But they did come, so they must not follow neighbours that did not.

use foldhash::HashSet;

use crate::{letters, matches::Matches, received::LineId};

/// What tools put between a line's number and its text.
const AFTER_NUMBER: [char; 6] = [':', '-', '\t', '→', '|', ' '];
/// A line's number is among the first few in the text before it.
const MAX_NUMBERS: usize = 8;

/// Each text, with the line number that it came under if it had one.
#[derive(Default)]
pub struct LoneLines<'a>(HashSet<(Option<u64>, &'a str)>);

impl<'a> LoneLines<'a> {
    pub fn find(
        matches: &Matches<'a>,
        lines: impl Iterator<Item = LineId>,
        was_received: impl Fn(LineId) -> bool,
    ) -> Self {
        let mut lone_lines = Self::default();
        for id in lines {
            let is_explained = matches.is_explained[id as usize];
            let may_be_whole =
                matches.is_explained_by_part[id as usize] || matches.names.starts_with_path(id);
            if (is_explained && !may_be_whole) || !was_received(id) {
                continue;
            }
            let line = matches.received.line(id);
            if is_explained {
                // What looked like a prefix or quotes may be the file's own text, as in a saved search.
                lone_lines.add_whole(line);
            } else {
                lone_lines.add(line);
            }
        }
        lone_lines
    }

    fn add_whole(&mut self, line: &'a str) {
        // Any output has blank lines.
        if !line.trim().is_empty() {
            self.add_if_short(None, line);
        }
    }

    fn add(&mut self, line: &'a str) {
        self.add_whole(line);
        let mut rest = line;
        for _ in 0..MAX_NUMBERS {
            let from_number = rest.trim_start_matches(|c: char| !c.is_ascii_digit());
            rest = from_number.trim_start_matches(|c: char| c.is_ascii_digit());
            let Ok(number) = from_number[..from_number.len() - rest.len()].parse() else {
                return;
            };
            if rest.is_empty() || rest.starts_with(AFTER_NUMBER) {
                self.add_if_short(
                    Some(number),
                    rest.strip_prefix(AFTER_NUMBER).unwrap_or(rest),
                );
            }
        }
    }

    fn add_if_short(&mut self, number: Option<u64>, text: &'a str) {
        if !letters::is_telling(text) {
            self.0.insert((number, text.trim()));
        }
    }

    /// Whether one of them may be this line of the file.
    pub fn may_be(&self, number: u64, text: &str) -> bool {
        if self.0.is_empty() {
            return false;
        }
        self.0.contains(&(Some(number), text.trim())) || self.0.contains(&(None, text.trim()))
    }
}
