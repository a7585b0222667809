//! Goes through an agent's text, and notes by what way the lines of withheld files came.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    ffi::OsStr,
    path::{Path, PathBuf},
};

use sidelight_lines::{Certainty, OwnLines, PieceKind, Reach};

use super::source::AgentText;

/// `withheld` are the paths of the files in `lines`. Gives the files that the calls with such lines name, which may
/// lie outside the working folder.
///
/// With `has_lost_input`, a line that came under no withheld file's name may have been that input's.
pub fn note_pieces(
    lines: &mut OwnLines,
    text: &AgentText,
    reaches: &[Reach],
    withheld: &[&Path],
    has_lost_input: bool,
) -> BTreeSet<PathBuf> {
    let received = text.transcripts.received();
    let paths = WithheldPaths::new(withheld);
    let mut named_files = BTreeSet::new();
    for (piece, reach) in received.pieces().iter().zip(reaches) {
        if *reach == Reach::No {
            continue;
        }
        let piece_lines = || piece.lines.clone().map(|line| received.line(line));
        let found = lines.find_in(piece_lines());
        if piece.kind == PieceKind::Input {
            lines.note_written(&found);
            continue;
        }
        let folder = Path::new(&piece.origin.folder);
        // A word such as `HEAD:notes.md` names a file too.
        let words =
            sidelight_lines::words(&piece.origin.arguments).chain(piece.origin.arguments.lines());
        let words = Vec::from_iter(words.flat_map(|word| word.split(':')));
        let named =
            HashSet::<_>::from_iter(words.iter().filter_map(|word| paths.find(folder, word)));
        if piece.kind == PieceKind::Output {
            for line in piece_lines() {
                // A search puts the path before each line.
                let by_prefix = line
                    .split_once(':')
                    .and_then(|(prefix, _)| paths.find(folder, prefix));
                for file in named.iter().copied().chain(by_prefix) {
                    lines.note_named(file, line);
                }
            }
        }
        if found.is_empty() {
            continue;
        }
        let real_paths = words
            .iter()
            .filter_map(|word| folder.join(word).canonicalize().ok());
        named_files.extend(real_paths.filter(|path| path.is_file()));
        let mut perhaps_anothers = lines.amid_other_text(&found, piece_lines());
        // A search or a diff names the file in its output.
        let printed_words = piece_lines().flat_map(|line| line.split([' ', '\t', ':']));
        let printed_names =
            HashSet::<_>::from_iter(printed_words.filter_map(|word| Path::new(word).file_name()));
        perhaps_anothers.retain(|file| {
            let name = withheld[*file].file_name();
            name.is_none_or(|name| !printed_names.contains(name))
        });
        lines.note_received(&found, |file| {
            if matches!(reach, Reach::Perhaps(_)) {
                return Certainty::Doubtful;
            }
            match piece.kind {
                PieceKind::Message | PieceKind::Instructions => Certainty::Direct,
                PieceKind::Output if named.contains(&file) => Certainty::Direct,
                PieceKind::Output if !has_lost_input && !perhaps_anothers.contains(&file) => {
                    Certainty::Sure
                }
                _ => Certainty::Doubtful,
            }
        });
    }
    named_files
}

struct WithheldPaths<'a> {
    names: HashSet<&'a OsStr>,
    numbers: HashMap<&'a Path, usize>,
}

impl<'a> WithheldPaths<'a> {
    fn new(paths: &[&'a Path]) -> Self {
        Self {
            names: paths.iter().filter_map(|path| path.file_name()).collect(),
            numbers: paths.iter().copied().zip(0..).collect(),
        }
    }

    /// The withheld file that a word leads to from `folder`.
    fn find(&self, folder: &Path, word: &str) -> Option<usize> {
        if !self.names.contains(Path::new(word).file_name()?) {
            return None;
        }
        self.numbers
            .get(&*folder.join(word).canonicalize().ok()?)
            .copied()
    }
}
