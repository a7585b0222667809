//! The ways in which a file's text may have reached a model and left no trace.

use std::{cell::LazyCell, ops::Range, sync::OnceLock};

use foldhash::{HashMap, HashSet};

use crate::{
    catalog,
    catalog::FileId,
    doubt::Doubt,
    file_text::FileText,
    letters,
    letters::TELLING_LETTERS,
    matches::Matches,
    paths, prefix,
    rearranged::Rearranged,
    received::{LineId, Piece, PieceKind},
};

/// Programs that print text in a form in which none of its letters stand as they did.
const ENCODERS: [&str; 10] = [
    "base32",
    "base64",
    "basenc",
    "hexdump",
    "od",
    "rev",
    "rot13",
    "uuencode",
    "xxd",
    "b64encode",
];
/// Programs and functions that may do so, and are as often used for something else.
const TRANSFORMERS: [&str; 9] = [
    "tr", "iconv", "gzip", "openssl", "encode", "hexlify", "hex", "reversed", "rot_13",
];
/// Less unexplained output than this is taken for a message, unless the call has one of those programs.
const MUCH_LETTERS: usize = 200;
const SAMPLE_LINES: usize = 400;

/// A result with text that no run explains.
struct UnexplainedOutput<'a> {
    piece: &'a Piece,
    /// The stretches of those lines.
    lines: Vec<Range<LineId>>,
    letters: usize,
    is_transformed: bool,
    rearranged: OnceLock<Box<Rearranged<'a>>>,
}

/// What the pieces that some agents received could hide.
pub struct Unexplained<'a> {
    matches: &'a Matches<'a>,
    /// A doubt that falls on every file.
    pub everywhere: Option<Doubt>,
    /// Whether runs explain every line that a tool returned.
    pub is_all_explained: bool,
    outputs: Vec<UnexplainedOutput<'a>>,
    outputs_by_file: HashMap<FileId, Vec<usize>>,
    by_file: HashMap<FileId, Doubt>,
    named: HashSet<FileId>,
}

fn has_word(text: &str, words: &[&str]) -> bool {
    let mut all = text.split(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '_' | '-' | '/'));
    all.any(|word| words.contains(&word))
}

impl<'a> Unexplained<'a> {
    /// `pieces` are places in the received text.
    pub fn new(matches: &'a Matches<'a>, pieces: impl Iterator<Item = usize>) -> Self {
        let mut unexplained = Self {
            matches,
            everywhere: None,
            is_all_explained: true,
            outputs: Vec::new(),
            outputs_by_file: HashMap::default(),
            by_file: HashMap::default(),
            named: HashSet::default(),
        };
        for index in pieces {
            let piece = &matches.received.pieces()[index];
            let files = &matches.names.by_call[index];
            match piece.kind {
                PieceKind::Output => unexplained.add_output(piece, files),
                PieceKind::Media => unexplained.add_media(piece, files),
                PieceKind::Unrecorded => unexplained
                    .by_file
                    .extend(files.iter().map(|file| (*file, Doubt::Attached))),
                PieceKind::Message
                | PieceKind::Instructions
                | PieceKind::Input
                | PieceKind::Possible => {}
            }
        }
        unexplained
    }

    /// The stretches of a result's lines that are neither in a run nor a diff's own.
    fn unexplained_lines(&self, piece: &Piece) -> Vec<Range<LineId>> {
        let matches = self.matches;
        let mut stretches: Vec<Range<LineId>> = Vec::new();
        for id in piece.lines.clone() {
            if matches.is_explained[id as usize] || matches.names.starts_with_path(id) {
                continue;
            }
            let line = matches.received.line(id);
            if starts_with_digest(line) || (piece.has_diff && prefix::diff_side(line).is_some()) {
                continue;
            }
            match stretches.last_mut() {
                Some(last) if last.end == id => last.end += 1,
                _ => stretches.push(id..id + 1),
            }
        }
        stretches
    }

    fn text_of(&self, lines: &[Range<LineId>]) -> impl Iterator<Item = &'a str> + Clone {
        let received = self.matches.received;
        lines.iter().cloned().flatten().map(|id| received.line(id))
    }

    fn add_output(&mut self, piece: &'a Piece, files: &[FileId]) {
        self.named.extend(files);
        let is_accounted = |id: u32| {
            self.matches.is_explained[id as usize] || self.matches.received.line_length(id) == 0
        };
        self.is_all_explained &= piece.lines.clone().all(is_accounted);
        let lines = self.unexplained_lines(piece);
        let letters: usize = self.text_of(&lines).map(letters::count).sum();
        if letters < TELLING_LETTERS {
            return;
        }
        let arguments = &piece.origin.arguments;
        // `git rev-parse` and a path with `base64` in it are no such program.
        let is_encoded = has_word(arguments, &ENCODERS);
        if is_encoded
            && files.is_empty()
            && letters >= MUCH_LETTERS
            && looks_encoded(self.text_of(&lines), arguments)
        {
            self.everywhere.get_or_insert(Doubt::Encoded);
        }
        for file in files {
            self.outputs_by_file
                .entry(*file)
                .or_default()
                .push(self.outputs.len());
        }
        let is_transformed = is_encoded || has_word(arguments, &TRANSFORMERS);
        self.outputs.push(UnexplainedOutput {
            piece,
            lines,
            letters,
            is_transformed,
            rearranged: OnceLock::new(),
        });
    }

    /// An image that comes from a file is that file. One from anywhere else could show anything.
    fn add_media(&mut self, piece: &Piece, files: &[FileId]) {
        let is_media_file = |word: &str| {
            let extension = catalog::file_name(word)
                .rsplit_once('.')
                .map(|(_, end)| end.to_ascii_lowercase());
            extension.is_some_and(|end| {
                ["png", "jpg", "jpeg", "gif", "webp", "bmp", "pdf", "ipynb"].contains(&end.as_str())
            })
        };
        if files.is_empty() && !paths::words(&piece.origin.arguments).any(is_media_file) {
            self.everywhere.get_or_insert(Doubt::Media);
        }
        self.by_file
            .extend(files.iter().map(|file| (*file, Doubt::Media)));
    }

    /// Whether the call of some result names the file.
    pub fn is_named(&self, file: FileId) -> bool {
        self.named.contains(&file)
    }

    /// Why a binary file may have come, if it may.
    pub fn of_binary(&self, file: FileId) -> Option<Doubt> {
        let by_call = self.is_named(file).then_some(Doubt::Encoded);
        self.by_file
            .get(&file)
            .copied()
            .or(by_call)
            .or(self.everywhere)
    }

    /// Why any line of a file may have come, if it may.
    pub fn of_text(&self, file: FileId, text: &FileText) -> Option<Doubt> {
        if let Some(doubt) = self.by_file.get(&file).copied().or(self.everywhere) {
            return Some(doubt);
        }
        let file_letters = LazyCell::new(|| letters::count(text.text()));
        let vocabulary = LazyCell::new(|| vocabulary(text.text()));
        for place in self.outputs_by_file.get(&file)? {
            let output = &self.outputs[*place];
            let is_much = output.letters >= MUCH_LETTERS || output.letters * 2 >= *file_letters;
            if output.is_transformed
                || (is_much && shares_few_words(self.text_of(&output.lines), &vocabulary))
            {
                return Some(Doubt::Encoded);
            }
        }
        None
    }

    pub fn named_files(&self) -> impl Iterator<Item = FileId> {
        self.outputs_by_file
            .keys()
            .chain(self.by_file.keys())
            .copied()
    }

    /// Each result that has text which no run explains.
    pub fn outputs(&self) -> impl Iterator<Item = &'a Piece> {
        self.outputs.iter().map(|output| output.piece)
    }

    fn naming(&self, file: FileId) -> impl Iterator<Item = &UnexplainedOutput<'a>> {
        let places = self.outputs_by_file.get(&file).into_iter().flatten();
        places.map(|place| &self.outputs[*place])
    }

    /// Those of them whose calls name a file, each with that text.
    pub fn outputs_naming(
        &self,
        file: FileId,
    ) -> impl Iterator<Item = (&'a Piece, impl Iterator<Item = &'a str> + Clone)> {
        self.naming(file)
            .map(|output| (output.piece, self.text_of(&output.lines)))
    }

    /// The same text, by its words.
    pub fn rearranged(&self, file: FileId) -> impl Iterator<Item = &Rearranged<'a>> {
        self.naming(file).map(|output| {
            &**output
                .rearranged
                .get_or_init(|| Box::new(Rearranged::new(self.text_of(&output.lines))))
        })
    }
}

/// Whether a line is one that `sha256sum` or its kin print.
fn starts_with_digest(line: &str) -> bool {
    let digits = line.bytes().take_while(u8::is_ascii_hexdigit).count();
    digits >= 32 && line[digits..].starts_with("  ")
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphabetic())
        .filter(|word| word.len() >= 3)
}

fn vocabulary(text: &str) -> HashSet<&str> {
    words(text).collect()
}

/// Words that the messages of most programs have.
const COMMON_WORDS: &str = "the and not for with from file files line lines test tests passed failed error errors warning \
    total output time code exit exited process diff git index commit changed found running ran run root staff";

fn is_common(word: &str) -> bool {
    COMMON_WORDS
        .split_ascii_whitespace()
        .any(|common| common.eq_ignore_ascii_case(word))
}

/// A test run or an older version is made of ordinary words and the file's own. An encoded file has next to none.
fn shares_few_words<'t>(lines: impl Iterator<Item = &'t str>, vocabulary: &HashSet<&str>) -> bool {
    let mut all_letters = 0;
    let mut known_letters = 0;
    for line in lines.take(SAMPLE_LINES) {
        all_letters += letters::count(line);
        let known = words(line).filter(|word| vocabulary.contains(word) || is_common(word));
        known_letters += known.map(letters::count).sum::<usize>();
    }
    known_letters * 8 < all_letters
}

fn looks_encoded<'t>(lines: impl Iterator<Item = &'t str>, arguments: &str) -> bool {
    shares_few_words(lines, &vocabulary(arguments))
}
