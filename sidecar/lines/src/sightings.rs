//! How and when a file's text came, and whether it may have come in another version.

use foldhash::HashMap;

use crate::{
    catalog,
    catalog::FileId,
    file_text,
    file_text::FileText,
    judge::Judge,
    letters, paths, prefix,
    received::{Piece, PieceKind},
    recipients::Reach,
};

/// So many telling lines that nothing explains could be a version of a file. Fewer are a tool's message.
const VERSION_LINES: usize = 3;
/// Words of the commands that print a file from another commit, an archive or another machine.
const FETCHERS: [&str; 13] = [
    "cat-file", "cd", "curl", "docker", "gh", "hg", "jj", "kubectl", "show", "ssh", "svn", "tar",
    "unzip",
];
/// A host may cut a longer line, which then differs from the file's.
const MAX_UNCUT_BYTES: usize = 500;

/// The pieces that have a file's lines or name it.
#[derive(Clone, Copy, Default)]
pub struct Sightings {
    /// The place of the first call that names it, or of the first piece with its lines.
    pub first_piece: Option<usize>,
    /// Whether its lines came with no tool: in a prompt, an attachment or an instruction.
    pub came_unasked: bool,
    pub came_as_instructions: bool,
    /// Whether the host sent instructions that are said to be from it.
    pub is_named_as_instructions: bool,
}

/// What results that no run explains suggest about a file's versions.
#[derive(Clone, Copy, Default)]
pub struct OtherVersion {
    /// A listing of the file has other text behind one of its numbers.
    pub is_listed: bool,
    /// A call that names the file returned several such lines.
    pub has_much_text: bool,
}

impl<'a> Judge<'a> {
    pub fn sightings(&self) -> HashMap<FileId, Sightings> {
        let mut all: HashMap<FileId, Sightings> = HashMap::default();
        let pieces = self.matches.received.pieces();
        let is_received = |place: usize| self.recipients.pieces[place] == Reach::Yes;
        for place in (0..pieces.len()).filter(|place| is_received(*place)) {
            for file in &self.matches.names.by_call[place] {
                let sightings = all.entry(*file).or_default();
                sightings.first_piece.get_or_insert(place);
                sightings.is_named_as_instructions |= pieces[place].kind == PieceKind::Instructions;
            }
        }
        for run in self.matches.runs.values().flatten() {
            let place = self.matches.received.piece_index(run.span.start);
            if !is_received(place) || run.is_doubtful {
                continue;
            }
            let kind = pieces[place].kind;
            let sightings = all.entry(run.file).or_default();
            sightings.first_piece = Some(
                sightings
                    .first_piece
                    .map_or(place, |first| first.min(place)),
            );
            sightings.came_unasked |= matches!(kind, PieceKind::Message | PieceKind::Instructions);
            sightings.came_as_instructions |= kind == PieceKind::Instructions;
        }
        all
    }

    /// The names of the files that a call asked for from elsewhere, as in `git show main:A`, and got unexplained text for.
    pub fn names_fetched_from_elsewhere(&self) -> foldhash::HashSet<&'a str> {
        let mut names = foldhash::HashSet::default();
        for piece in self.unexplained.outputs().filter(|piece| !piece.has_diff) {
            let words = || paths::words(&piece.origin.arguments);
            let has_fetcher = words().any(|word| FETCHERS.contains(&word));
            for word in words() {
                if has_fetcher
                    || word.contains(':')
                    || word.starts_with(['/', '~'])
                    || word.starts_with("..")
                {
                    names.extend(word.split(':').map(catalog::file_name));
                }
            }
        }
        names
    }

    pub fn other_version(&self, file: FileId, text: &FileText) -> OtherVersion {
        let mut found = OtherVersion::default();
        for (piece, lines) in self.unexplained.outputs_naming(file) {
            let mut telling = lines.filter(|line| letters::is_telling(line));
            found.has_much_text |= telling.clone().nth(VERSION_LINES - 1).is_some();
            if self.is_plain_listing(piece) && text.numbers().is_none() {
                found.is_listed |= telling.any(|line| differs_from_listed(line, text));
            }
        }
        found
    }

    /// Whether a result can only be a listing of the one file that its call names, and not of what a program made of it.
    fn is_plain_listing(&self, piece: &Piece) -> bool {
        let place = self.matches.received.piece_index(piece.lines.start);
        if self.matches.names.by_call[place].len() != 1 {
            return false;
        }
        let mut words = piece.origin.arguments.split_whitespace();
        let is_numbering = words.next() == Some("cat") && words.next() == Some("-n");
        let is_only_a_path = piece.origin.arguments.trim_end().lines().count() == 1
            && (piece.origin.arguments.starts_with('/') || !piece.origin.arguments.contains(' '));
        let is_one_command = !piece.origin.arguments.contains(['|', ';', '&']);
        is_one_command && (is_numbering || is_only_a_path)
    }
}

fn differs_from_listed(line: &str, text: &FileText) -> bool {
    let (Some(number @ 1..), listed) = prefix::split_listing_number(line) else {
        return false;
    };
    if text.is_utf16() && file_text::has_raw_bytes(line) {
        return false;
    }
    let index = number as usize - 1;
    if index >= text.line_count() {
        return true;
    }
    let own = text.core(index);
    own.len() <= MAX_UNCUT_BYTES && own.is_ascii() && !own.starts_with(listed.trim_ascii())
}
