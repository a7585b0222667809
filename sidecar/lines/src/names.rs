//! Which received lines are said to be about which files, by their call or by the output itself.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use fixedbitset::FixedBitSet;
use foldhash::HashMap;

use crate::{
    catalog::{Catalog, FileId},
    crowded::{Crowded, MAX_UNCROWDED_FILES},
    paths,
    paths::{Locate, Place, Resolver, SpelledName},
    prefix,
    received::{LineId, Piece, PieceKind, Received},
};

/// A longer line, or one of more words, is no heading.
const MAX_HEADING_BYTES: usize = 400;
const MAX_HEADING_WORDS: usize = 12;

/// Received lines that may be those of one file.
#[derive(Debug, Clone, PartialEq)]
pub struct Scope {
    pub lines: Range<LineId>,
    pub basis: Basis,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Basis {
    /// The call names the file, and the scope is all that it returned.
    Call,
    /// The same for a call that names very many files. This is its place in [`Names::crowded`].
    CrowdedCall(usize),
    /// A line such as `==> path <==` names the file, and the scope goes on to the next such line.
    Heading,
    /// Each line starts with the file's path, as in a search.
    LineStart,
}

#[derive(Default)]
pub struct Names {
    pub scopes: BTreeMap<FileId, Vec<Scope>>,
    pub crowded: Vec<Crowded>,
    /// For each piece, the files that its call names.
    pub by_call: Vec<Box<[FileId]>>,
    /// For each piece, the names of the files that its call spells out.
    pub spelled: Vec<Box<[SpelledName]>>,
    /// For each received line, whether it starts with a file's path. Such a line is that file's or nobody's.
    starts_with_path: FixedBitSet,
}

impl Names {
    /// Adds the files that calls name to the catalog, if `locate` finds them.
    pub fn find(received: &Received, catalog: &mut Catalog, locate: Locate) -> Self {
        let mut names = Self {
            starts_with_path: FixedBitSet::with_capacity(received.line_count() as usize),
            ..Self::default()
        };
        let mut resolver = Resolver::new(catalog, locate);
        // A call and its result have one origin. For each origin, this is its first piece.
        let mut first_pieces = HashMap::default();
        for (index, piece) in received.pieces().iter().enumerate() {
            let place = resolver.place_of(&piece.origin);
            let first = *first_pieces
                .entry(Arc::as_ptr(&piece.origin))
                .or_insert(index);
            let files = match names.by_call.get(first) {
                Some(files) => files.clone(),
                None => resolver.named_by_call(&piece.origin, &place).into(),
            };
            let mut basis = Basis::Call;
            if files.len() > MAX_UNCROWDED_FILES {
                basis = Basis::CrowdedCall(names.crowded.len());
                names
                    .crowded
                    .push(Crowded::new(received, piece.lines.clone(), files.len()));
            }
            names.add(&files, piece.lines.clone(), basis);
            names.find_in_output(received, piece, &resolver, &place, &files);
            names.by_call.push(files);
            names.spelled.push(match piece.kind {
                PieceKind::Input => Box::default(),
                _ => resolver.spelled_by_call(&piece.origin, &place).into(),
            });
        }
        names
    }

    pub fn starts_with_path(&self, line: LineId) -> bool {
        self.starts_with_path[line as usize]
    }

    fn add(&mut self, files: &[FileId], lines: Range<LineId>, basis: Basis) {
        if lines.is_empty() {
            return;
        }
        for file in files {
            let scopes = self
                .scopes
                .entry(*file)
                .or_insert_with(|| Vec::with_capacity(2));
            match scopes.last_mut() {
                Some(last) if last.basis == basis && last.lines == lines => {}
                _ => scopes.push(Scope {
                    lines: lines.clone(),
                    basis,
                }),
            }
        }
    }

    fn find_in_output(
        &mut self,
        received: &Received,
        piece: &Piece,
        resolver: &Resolver,
        place: &Place,
        by_call: &[FileId],
    ) {
        // The files of the scope that is open, its first line and its basis.
        let mut open = (Vec::new(), piece.lines.start, Basis::Heading);
        let mut files = Vec::new();
        for id in piece.lines.clone() {
            let (number, line) = prefix::split_listing_number(received.line(id));
            files.clear();
            find_at_line_start(line, resolver, place, &mut files);
            let mut basis = Basis::LineStart;
            // A numbered line of a named file may well begin with a path, or mention one.
            let is_listed = number.is_some() && !by_call.is_empty();
            if is_listed {
                files.clear();
            } else if files.is_empty() && could_be_heading(line, piece.has_diff) {
                find_in_heading(line, resolver, place, &mut files);
                basis = Basis::Heading;
            }
            self.starts_with_path
                .set(id as usize, basis == Basis::LineStart && !files.is_empty());
            let goes_on = match open.2 {
                Basis::LineStart => basis == Basis::LineStart && files == open.0,
                _ => files.is_empty() || (basis == Basis::Heading && files == open.0),
            };
            if !goes_on {
                self.add(&open.0, open.1..id, open.2);
                open = match basis {
                    Basis::LineStart if !files.is_empty() => (files.clone(), id, basis),
                    _ => (files.clone(), id + 1, Basis::Heading),
                };
            }
        }
        self.add(&open.0, open.1..piece.lines.end, open.2);
    }
}

/// Finds the path in `path:12:text`, `path:text`, `path-12-text` and `commit:path:text`.
fn find_at_line_start(line: &str, resolver: &Resolver, place: &Place, files: &mut Vec<FileId>) {
    if line.starts_with([' ', '\t', '+']) {
        return;
    }
    let head = &line.as_bytes()[..line.len().min(MAX_HEADING_BYTES)];
    let mut start = 0;
    for end in memchr::memchr2_iter(b':', b'-', head) {
        let is_colon = head[end] == b':';
        // A line that is only a path and a colon heads what follows.
        if is_colon && end + 1 == line.len() {
            return;
        }
        resolver.find(&line[start..end], place, files);
        if !files.is_empty() || (is_colon && (start > 0 || head[..end].contains(&b' '))) {
            return;
        }
        if is_colon {
            start = end + 1;
        }
    }
}

fn could_be_heading(line: &str, in_diff: bool) -> bool {
    if line.is_empty() || line.len() > MAX_HEADING_BYTES {
        return false;
    }
    if in_diff && line.starts_with([' ', '+', '-', '@']) {
        return line.starts_with("+++ ") || line.starts_with("--- ");
    }
    !line.starts_with([' ', '\t'])
}

fn find_in_heading(line: &str, resolver: &Resolver, place: &Place, files: &mut Vec<FileId>) {
    // These two forms can hold a name with spaces.
    resolver.find(
        line.trim_matches([' ', '\t', '=', '<', '>', '+', '-', ':', '#']),
        place,
        files,
    );
    if let Some((_, name)) = line.split_once(": ") {
        resolver.find(name, place, files);
    }
    for (count, word) in paths::words(line).enumerate() {
        if count == MAX_HEADING_WORDS {
            files.clear();
            return;
        }
        resolver.find(word, place, files);
    }
    files.sort_unstable();
    files.dedup();
}
