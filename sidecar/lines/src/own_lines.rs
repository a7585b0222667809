//! Finds which of a withheld file's telling lines came whole, and sets aside those that a permitted file explains.
//!
//! Only letters and digits are compared, so a line is found behind any prefix, in a quotation and after a reflow.

use foldhash::{HashMap, HashSet};

use crate::{file_text::FileText, filter::Filter, letters, letters::TELLING_LETTERS};

/// So many of its own lines, or all of a smaller file's, make a file shown.
const SHOWN_LINES: usize = 3;
/// A file with this many tenths of another's telling lines may be a version of it.
const VERSION_TENTHS: usize = 9;
/// A shorter line says nothing, even under its file's name.
const SHORT_LETTERS: usize = 3;
/// A shorter line, such as an import, can stand in any text by chance. It counts beside a neighbour, or under its file's name.
const RARE_LETTERS: usize = 32;

/// How sure it is that a line came as the withheld file's. Of two ways, the later here holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    Absent,
    /// It came where some other source may have had it.
    Doubtful,
    Sure,
    /// It came in a message, or from a call that names its file.
    Direct,
}

/// What another file that has some of the same lines is to the worker.
#[derive(Clone, Copy, PartialEq)]
pub enum OtherFile {
    Supplied,
    /// It was there before the dispatch.
    Earlier,
    /// It has been made or changed since, perhaps from the withheld file.
    Later,
    /// It was supplied, and has been changed since.
    Edited,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Owner {
    Withheld,
    Unsure,
    Permitted,
}

/// One different telling line. Several withheld files may have it.
struct Line {
    letters: Vec<u8>,
    /// The withheld files that have it.
    files: Vec<usize>,
    /// The agent wrote it before anything showed it.
    is_agents: bool,
}

struct LineOfFile {
    line: usize,
    /// Its number as people know it.
    number: u64,
}

#[derive(Default)]
struct WithheldFile {
    telling: Vec<LineOfFile>,
    /// The telling lines, each once.
    different: HashSet<usize>,
    /// Short lines that follow each other, joined until they tell something. They raise a doubt, and never accuse.
    joined: Vec<usize>,
    /// The letters of each short line.
    short: HashSet<Vec<u8>>,
    /// Whether any line of it came from a call that names it.
    came_by_name: bool,
    has_illegible_lines: bool,
}

/// The withheld lines that some other file has.
pub struct Holding {
    found: HashSet<usize>,
    /// How many different telling lines that file has in all.
    telling_lines: usize,
}

#[derive(Default)]
pub struct OwnLines {
    lines: Vec<Line>,
    by_letters: HashMap<Vec<u8>, usize>,
    /// By a hash of the first letters, the lengths of the lines that start so.
    lengths: HashMap<u64, Vec<usize>>,
    files: Vec<WithheldFile>,
    /// By file and line.
    arrivals: HashMap<(usize, usize), Certainty>,
    owners: HashMap<(usize, usize), Owner>,
}

/// What came of one withheld file.
#[derive(Debug, Default, PartialEq)]
pub struct Tally {
    /// The different lines that surely came, and that no permitted file explains.
    pub own: usize,
    pub is_shown: bool,
    pub has_telling_lines: bool,
    /// Whether it has lines in an encoding that is not known, which would not be recognised if they came.
    pub has_illegible_lines: bool,
    /// Whether any line came that may be its own.
    pub has_trace: bool,
    /// The numbers of the lines that a permitted file has too.
    pub shared: Vec<u64>,
}

impl OwnLines {
    /// Files are numbered from 0, in the order in which they are added.
    pub fn add_file(&mut self, text: &FileText) {
        let mut file = WithheldFile::default();
        let mut joined = Vec::new();
        for index in 0..text.line_count() {
            file.has_illegible_lines |= text.is_illegible(index, text.line(index));
            let letters = letters_of(text.line(index));
            if letters.len() >= TELLING_LETTERS {
                joined.clear();
                file.telling.push(LineOfFile {
                    line: self.add_line(letters),
                    number: text.number(index),
                });
                continue;
            }
            joined.extend(&letters);
            if joined.len() >= TELLING_LETTERS {
                file.joined.push(self.add_line(std::mem::take(&mut joined)));
            }
            file.short.insert(letters);
        }
        file.different = file.telling.iter().map(|own| own.line).collect();
        self.files.push(file);
    }

    /// Adds a line to the file that is being added.
    fn add_line(&mut self, letters: Vec<u8>) -> usize {
        if let Some(start) = letters.first_chunk::<TELLING_LETTERS>() {
            let lengths = self.lengths.entry(Filter::hash(start)).or_default();
            if !lengths.contains(&letters.len()) {
                lengths.push(letters.len());
            }
        }
        let line = *self
            .by_letters
            .entry(letters.clone())
            .or_insert(self.lines.len());
        if line == self.lines.len() {
            self.lines.push(Line {
                letters,
                files: Vec::new(),
                is_agents: false,
            });
        }
        let file = self.files.len();
        if self.lines[line].files.last() != Some(&file) {
            self.lines[line].files.push(file);
        }
        line
    }

    /// The lines that stand whole in a text.
    pub fn find_in<'a>(&self, text: impl Iterator<Item = &'a str>) -> HashSet<usize> {
        let mut letters = Vec::new();
        let mut line_ends = HashSet::default();
        for line in text {
            letters::append(line, &mut letters);
            line_ends.insert(letters.len());
        }
        let mut found = HashSet::default();
        for (start, window) in letters.windows(TELLING_LETTERS).enumerate() {
            let lengths = window
                .first_chunk::<TELLING_LETTERS>()
                .and_then(|gram| self.lengths.get(&Filter::hash(gram)));
            for length in lengths.into_iter().flatten() {
                let end = start + length;
                // `row 1` is the start of `row 10`, and did not come with it.
                let cuts_a_number = !line_ends.contains(&end)
                    && letters
                        .get(end - 1..=end)
                        .is_some_and(|pair| pair.iter().all(u8::is_ascii_digit));
                if !cuts_a_number {
                    found.extend(
                        letters
                            .get(start..end)
                            .and_then(|whole| self.by_letters.get(whole)),
                    );
                }
            }
        }
        found
    }

    /// Notes the lines in one piece of text, in the order of the pieces. `arrival` is asked for each file that has any.
    pub fn note_received(&mut self, found: &HashSet<usize>, arrival: impl Fn(usize) -> Certainty) {
        let mut by_file = HashMap::default();
        for line in found {
            for file in &self.lines[*line].files {
                let mut arrival = *by_file.entry(*file).or_insert_with(|| arrival(*file));
                if self.lines[*line].is_agents && arrival != Certainty::Direct {
                    arrival = Certainty::Doubtful;
                }
                let known = self.arrivals.entry((*file, *line)).or_insert(arrival);
                *known = arrival.max(*known);
            }
        }
    }

    /// Notes a line of output that came under the very path of `file`. There a short or a shared line raises a doubt too.
    pub fn note_named(&mut self, file: usize, line: &str) {
        if self.files[file].came_by_name {
            return;
        }
        let letters = letters_of(line);
        // A name or a number may stand before it.
        let ends_with_short =
            (SHORT_LETTERS..TELLING_LETTERS.min(letters.len() + 1)).any(|length| {
                self.files[file]
                    .short
                    .contains(&letters[letters.len() - length..])
            });
        let found = self.find_in([line].into_iter());
        let has_telling = found
            .iter()
            .any(|line| self.lines[*line].files.contains(&file));
        self.files[file].came_by_name = ends_with_short || has_telling;
    }

    /// Notes lines that the agent wrote. To see those again is no sign that it saw the file.
    pub fn note_written(&mut self, found: &HashSet<usize>) {
        for line in found {
            self.lines[*line].is_agents = true;
        }
    }

    pub fn has_any_arrival(&self) -> bool {
        !self.arrivals.is_empty()
    }

    /// Gives `None` if this other file has none of the lines.
    pub fn holding(&self, text: &FileText) -> Option<Holding> {
        let found = self.find_in(text.cores());
        if found.is_empty() {
            return None;
        }
        let telling = text
            .cores()
            .map(letters_of)
            .filter(|letters| letters.len() >= TELLING_LETTERS);
        Some(Holding {
            found,
            telling_lines: HashSet::from_iter(telling).len(),
        })
    }

    /// Notes the lines that some other file has.
    pub fn note_other_file(&mut self, holding: &Holding, holder: OtherFile) {
        for (file, held) in self.by_file(&holding.found) {
            let all = &self.files[file].different;
            let common = held.iter().filter(|line| all.contains(line)).count();
            let is_copy = common == all.len() && common == holding.telling_lines;
            let may_be_version = common > 0 && common * 10 >= all.len() * VERSION_TENTHS;
            let owner = match holder {
                OtherFile::Supplied => Owner::Permitted,
                // Two files of a line or two can be the same by chance.
                OtherFile::Earlier if is_copy && common < SHOWN_LINES => Owner::Unsure,
                OtherFile::Earlier | OtherFile::Later if is_copy => continue,
                OtherFile::Earlier if !may_be_version => Owner::Permitted,
                OtherFile::Earlier | OtherFile::Later | OtherFile::Edited => Owner::Unsure,
            };
            for line in held {
                let known = self.owners.entry((file, line)).or_insert(owner);
                *known = owner.max(*known);
            }
        }
    }

    /// The files of which a text has only a part, among lines of its own. Any file that shares a header gives that.
    pub fn amid_other_text<'a>(
        &self,
        found: &HashSet<usize>,
        text: impl Iterator<Item = &'a str>,
    ) -> HashSet<usize> {
        let is_other = |line: &&str| {
            letters_of(line).len() >= TELLING_LETTERS
                && self.find_in([*line].into_iter()).is_empty()
        };
        if text.filter(is_other).nth(SHOWN_LINES - 1).is_none() {
            return HashSet::default();
        }
        let mut files = HashSet::default();
        for (file, held) in self.by_file(found) {
            let all = &self.files[file].different;
            let common = held.iter().filter(|line| all.contains(line)).count();
            if common * 10 < all.len() * VERSION_TENTHS {
                files.insert(file);
            }
        }
        files
    }

    fn by_file(&self, lines: &HashSet<usize>) -> HashMap<usize, Vec<usize>> {
        let mut by_file: HashMap<usize, Vec<usize>> = HashMap::default();
        for line in lines {
            for file in &self.lines[*line].files {
                by_file.entry(*file).or_default().push(*line);
            }
        }
        by_file
    }

    pub fn tally(&self, file: usize) -> Tally {
        let lines = &self.files[file].telling;
        let arrival = |own: &LineOfFile| {
            self.arrivals
                .get(&(file, own.line))
                .copied()
                .unwrap_or(Certainty::Absent)
        };
        let owner = |own: &LineOfFile| {
            self.owners
                .get(&(file, own.line))
                .copied()
                .unwrap_or(Owner::Withheld)
        };
        let mut tally = Tally {
            has_telling_lines: !lines.is_empty(),
            has_illegible_lines: self.files[file].has_illegible_lines,
            ..Tally::default()
        };
        let mut came = HashSet::default();
        for (place, own) in lines.iter().enumerate() {
            if owner(own) == Owner::Permitted {
                tally.shared.push(own.number);
                continue;
            }
            tally.has_trace |= arrival(own) != Certainty::Absent;
            let mut neighbours = [place.checked_sub(1), Some(place + 1)]
                .into_iter()
                .flatten()
                .filter_map(|place| lines.get(place));
            let is_no_chance = arrival(own) == Certainty::Direct
                || self.lines[own.line].letters.len() >= RARE_LETTERS
                || neighbours.any(|other| arrival(other) >= Certainty::Sure);
            if owner(own) == Owner::Withheld && arrival(own) >= Certainty::Sure && is_no_chance {
                came.insert(own.line);
            }
        }
        // If a permitted file has all of it, nothing tells the two apart.
        if tally.shared.len() == lines.len() {
            tally.has_trace = lines.iter().any(|own| arrival(own) != Certainty::Absent);
        }
        tally.has_trace |= self.files[file].came_by_name;
        for line in &self.files[file].joined {
            let is_permitted = self.owners.get(&(file, *line)) == Some(&Owner::Permitted);
            tally.has_trace |= self.arrivals.contains_key(&(file, *line)) && !is_permitted;
        }
        tally.own = came.len();
        tally.is_shown =
            tally.own > 0 && tally.own >= SHOWN_LINES.min(self.files[file].different.len());
        tally
    }
}

fn letters_of(line: &str) -> Vec<u8> {
    let mut letters = Vec::new();
    letters::append(line, &mut letters);
    letters
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOTES: [&str; 4] = [
        "The first night was spoilt by thin cloud in the west.",
        "I dropped two readings that did not fit the curve.",
        "The comparison star may itself be slightly variable.",
        "Nobody has checked the clock of the mount since May.",
    ];

    fn withheld(lines: &[&str]) -> OwnLines {
        let text = lines.join("\n");
        let mut own = OwnLines::default();
        own.add_file(&FileText::new("notes", text.as_bytes()).unwrap());
        own
    }

    fn receive(own: &mut OwnLines, lines: &[&str]) {
        let found = own.find_in(lines.iter().copied());
        own.note_received(&found, |_| Certainty::Sure);
    }

    #[test]
    fn it_takes_three_lines_however_they_are_wrapped() {
        let mut own = withheld(&NOTES);
        receive(&mut own, &NOTES[..2]);
        assert!(own.tally(0).has_trace && !own.tally(0).is_shown);
        receive(
            &mut own,
            &[
                "> The comparison star may",
                "> itself be slightly variable.",
            ],
        );
        assert!(own.tally(0).is_shown);
    }

    #[test]
    fn lines_that_the_agent_wrote_first_prove_nothing() {
        let mut own = withheld(&NOTES);
        let found = own.find_in(NOTES.into_iter());
        own.note_written(&found);
        receive(&mut own, &NOTES);
        assert!(!own.tally(0).is_shown);
    }

    #[test]
    fn a_copy_explains_nothing_unless_it_was_supplied() {
        for (holder, is_shown) in [
            (OtherFile::Earlier, true),
            (OtherFile::Later, true),
            (OtherFile::Supplied, false),
        ] {
            let mut own = withheld(&NOTES);
            receive(&mut own, &NOTES);
            let text = NOTES.join("\n");
            let holding = own.holding(&FileText::new("copy", text.as_bytes()).unwrap());
            own.note_other_file(&holding.unwrap(), holder);
            assert_eq!(own.tally(0).is_shown, is_shown);
        }
    }

    #[test]
    fn short_lines_that_lie_apart_may_have_come_by_chance() {
        let imports = [
            "import collections.abc",
            "import importlib.metadata",
            "import concurrent.futures",
        ];
        let mut own = withheld(&[imports[0], NOTES[0], imports[1], NOTES[1], imports[2]]);
        receive(&mut own, &imports);
        assert!(own.tally(0).has_trace && !own.tally(0).is_shown);
    }
}
