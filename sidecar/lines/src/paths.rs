//! Finds the files that a word in a call or an output stands for.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use sidelight_transcript::Origin;

use crate::{
    catalog,
    catalog::{Catalog, FileId},
};

/// A wider pattern names too much to be a sign of anything.
const MAX_GLOB_MATCHES: usize = 256;
const MAX_FOLDERS_IN_A_CALL: usize = 8;
const MAX_PATH_BYTES: usize = 1024;
const MAX_SPELLED_WORDS: usize = 200;

/// Looks on disk for a file that the catalog lacks, such as an ignored one or a symlink, and gives its real path.
pub type Locate<'a> = &'a dyn Fn(&Path) -> Option<PathBuf>;

pub struct Resolver<'a> {
    catalog: &'a mut Catalog,
    locate: Locate<'a>,
    /// Paths in which `locate` found nothing.
    absent: foldhash::HashSet<String>,
    sorted_names: Vec<(String, FileId)>,
    globs: HashMap<String, Vec<FileId>>,
}

/// Where a call's paths start.
pub struct Place {
    session_folder: String,
    is_folder_recorded: bool,
    /// The call's own folder, then those that it names, all as the host would write them.
    folders: Vec<String>,
}

/// The last part of a path in a call.
pub struct SpelledName {
    pub name: Box<str>,
    pub is_present: bool,
}

impl<'a> Resolver<'a> {
    pub fn new(catalog: &'a mut Catalog, locate: Locate<'a>) -> Self {
        Self {
            catalog,
            locate,
            absent: Default::default(),
            sorted_names: Vec::new(),
            globs: HashMap::default(),
        }
    }

    pub fn place_of(&self, call: &Origin) -> Place {
        let or_else = |folder: &str, other: &str| match folder {
            "" => other.to_owned(),
            _ => join("", folder),
        };
        let mut session_folder = or_else(&call.session_folder, self.catalog.root());
        let own = or_else(&call.folder, &session_folder);
        // An agent that starts in a subfolder has that subfolder's files, and one in a worktree has copies of all.
        if let Some(copy) = self.catalog.copy_holding(&session_folder) {
            session_folder = copy.to_owned();
        } else if catalog::is_within(&session_folder, self.catalog.root())
            && !session_folder[self.catalog.root().len()..].contains("worktree")
        {
            self.catalog.root().clone_into(&mut session_folder);
        }
        let mut folders = vec![own.clone()];
        // A command can go to another folder first, and an output's paths then start there.
        let mut previous = "";
        for word in words(&call.arguments).take(200) {
            if matches!(previous, "cd" | "pushd" | "-C" | "workdir")
                && folders.len() < MAX_FOLDERS_IN_A_CALL
            {
                folders.push(join(&own, word));
            }
            previous = word;
        }
        Place {
            session_folder,
            is_folder_recorded: !call.session_folder.is_empty(),
            folders,
        }
    }

    /// The files that a call's arguments name, outright or by a pattern.
    pub fn named_by_call(&mut self, call: &Origin, place: &Place) -> Vec<FileId> {
        let mut files = Vec::new();
        for name in names_of_several_words(&call.arguments) {
            if name.len() <= MAX_PATH_BYTES && name.contains(is_boundary) {
                // Most such stretches are commands, and only one that ends as a file's name does is looked for on disk.
                if Path::new(&name)
                    .extension()
                    .is_some_and(|end| end.as_encoded_bytes().iter().all(u8::is_ascii_alphanumeric))
                {
                    self.learn(&name, place);
                }
                self.find(&name, place, &mut files);
            }
        }
        for word in words(&call.arguments) {
            if word.contains(['*', '?']) {
                self.find_by_glob(word, place, &mut files);
            } else {
                self.learn(word, place);
                self.find(word.trim_end_matches('.'), place, &mut files);
            }
        }
        files.sort_unstable();
        files.dedup();
        files
    }

    /// The files in the session's folder that a call spells out, whether or not they are still there.
    pub fn spelled_by_call(&self, call: &Origin, place: &Place) -> Vec<SpelledName> {
        let mut names = Vec::new();
        for word in words(&call.arguments).take(MAX_SPELLED_WORDS) {
            let name = catalog::file_name(word);
            let is_computed = word.contains(['$', '%', '*', '?', '[']);
            if is_computed || word.len() > MAX_PATH_BYTES || Path::new(name).extension().is_none() {
                continue;
            }
            let paths = self.local_paths(word, place);
            if paths
                .iter()
                .any(|path| catalog::is_within(path, self.catalog.root()))
            {
                names.push(SpelledName {
                    name: name.into(),
                    is_present: paths.iter().any(|path| self.catalog.find(path).is_some()),
                });
            }
        }
        names
    }

    /// Adds the files that `word` may be to `files`.
    pub fn find(&self, word: &str, place: &Place, files: &mut Vec<FileId>) {
        if word.len() > MAX_PATH_BYTES || !self.catalog.has_file_name(catalog::file_name(word)) {
            return;
        }
        let known = files.len();
        for path in self.local_paths(word, place) {
            files.extend(self.catalog.find(&path));
        }
        if files.len() == known {
            files.extend(self.find_by_ending(word, place));
        }
    }

    /// A path that leads to no file may be one of a diff, a worktree or a container. Then its longest known ending counts.
    fn find_by_ending(&self, word: &str, place: &Place) -> Option<FileId> {
        let path = word.replace('\\', "/");
        let is_of_diff = path.as_bytes().get(1) == Some(&b'/');
        if !is_of_diff && !is_absolute(&path) {
            return None;
        }
        if join("", &path).starts_with(&format!("{}/", place.session_folder)) {
            return None;
        }
        for (slash, _) in path.match_indices('/') {
            let ending = &path[slash..];
            // Every project has a README.md, so a bare name elsewhere is no sign.
            if is_of_diff || !place.is_folder_recorded || ending[1..].contains('/') {
                let found = self
                    .catalog
                    .find(&format!("{}{ending}", self.catalog.root()));
                if found.is_some() || is_of_diff {
                    return found;
                }
            }
        }
        None
    }

    /// The absolute paths here that `word` may stand for.
    fn local_paths(&self, word: &str, place: &Place) -> Vec<String> {
        let mut paths = Vec::new();
        for folder in &place.folders {
            let written = join(folder, word);
            if let Some(rest) = written.strip_prefix(
                self.catalog
                    .copy_holding(&written)
                    .unwrap_or(&place.session_folder),
            ) && rest.starts_with('/')
            {
                paths.push(format!("{}{rest}", self.catalog.root()));
            }
            paths.push(written);
        }
        paths.dedup();
        paths
    }

    /// Adds a file that a call names to the catalog, if it is missing there.
    fn learn(&mut self, word: &str, place: &Place) {
        if word.len() > MAX_PATH_BYTES || word.starts_with('-') || !word.contains(['.', '/']) {
            return;
        }
        for path in self.local_paths(word, place) {
            if self.catalog.find(&path).is_some() {
                return;
            }
            if !path.starts_with(self.catalog.root()) || self.absent.contains(&path) {
                continue;
            }
            match (self.locate)(Path::new(&path)) {
                Some(real) => {
                    let file = self.catalog.add(&real);
                    self.catalog.add_alias(&path, file);
                }
                None => {
                    self.absent.insert(path);
                }
            }
        }
    }

    fn find_by_glob(&mut self, word: &str, place: &Place, files: &mut Vec<FileId>) {
        if word.len() > MAX_PATH_BYTES || word.contains("**") {
            return;
        }
        if self.sorted_names.is_empty() {
            self.sorted_names = self.catalog.sorted_names();
        }
        for pattern in self.local_paths(word, place) {
            let matches = self.globs.entry(pattern);
            files.extend(
                &*matches.or_insert_with_key(|pattern| glob_matches(pattern, &self.sorted_names)),
            );
        }
    }
}

fn glob_matches(pattern: &str, sorted_names: &[(String, FileId)]) -> Vec<FileId> {
    let (fixed, wild) = pattern.split_at(pattern.find(['*', '?']).unwrap_or(0));
    let Ok(glob) = glob::Pattern::new(wild) else {
        return Vec::new();
    };
    let options = glob::MatchOptions {
        require_literal_separator: true,
        ..glob::MatchOptions::new()
    };
    let first = sorted_names.partition_point(|(name, _)| name.as_str() < fixed);
    let mut files = Vec::new();
    for (name, file) in &sorted_names[first..] {
        let Some(rest) = name.strip_prefix(fixed) else {
            break;
        };
        if glob.matches_with(rest, options) {
            files.push(*file);
        }
        if files.len() > MAX_GLOB_MATCHES {
            return Vec::new();
        }
    }
    files
}

#[inline]
fn is_boundary(character: char) -> bool {
    character.is_ascii_whitespace()
        || matches!(
            character,
            '"' | '\''
                | '`'
                | ';'
                | '|'
                | '&'
                | '<'
                | '>'
                | '('
                | ')'
                | '{'
                | '}'
                | ','
                | '='
                | ':'
        )
}

/// The stretches of a text that could be paths.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(is_boundary)
        .map(|word| word.trim_start_matches('@').trim_end_matches('\\'))
        .filter(|word| !word.is_empty())
}

/// The stretches that could be a name with a space or a sign in it: a whole argument, a quotation, or a shell's word.
fn names_of_several_words(arguments: &str) -> Vec<String> {
    let mut names = Vec::new();
    for line in arguments.lines() {
        names.push(line.to_owned());
        let of_shell = line.split(|c: char| c.is_whitespace() || "\"'|;&<>".contains(c));
        names.extend(
            of_shell
                .filter(|word| word.contains(','))
                .map(str::to_owned),
        );
        names.extend(line.split('"').chain(line.split('\'')).map(str::to_owned));
        names.extend(
            shlex::Shlex::new(line).map(|word| word.trim_end_matches([';', ')']).to_owned()),
        );
    }
    // As in `git show 'HEAD:two words.md'`.
    let after_revisions = names
        .iter()
        .filter_map(|name| Some(name.split_once(':')?.1.to_owned()));
    names.extend(Vec::from_iter(after_revisions));
    names
}

fn is_absolute(path: &str) -> bool {
    path.starts_with('/') || path.get(1..3) == Some(":/")
}

/// `path` taken from `folder`, with `.` and `..` worked out. A Windows path loses its drive.
pub fn join(folder: &str, path: &str) -> String {
    let path = path.replace('\\', "/");
    let mut joined = String::with_capacity(folder.len() + path.len() + 1);
    if !is_absolute(&path) {
        joined.push_str(folder);
    }
    for part in path.split('/') {
        match part.as_bytes() {
            b"" | b"." | [_, b':'] => {}
            b".." => joined.truncate(joined.rfind('/').unwrap_or(0)),
            _ => {
                joined.push('/');
                joined.push_str(part);
            }
        }
    }
    joined
}
