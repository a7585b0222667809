//! The files that received text is held against, by path.

use std::{borrow::Cow, ffi::OsStr, path::Path, sync::Arc};

use foldhash::{HashMap, HashSet};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileId(pub u32);

#[derive(Default)]
pub struct Catalog {
    /// The folder that stands for a session's own.
    root: String,
    /// Other folders that stand for it too, such as its repository's worktrees.
    copies: Vec<String>,
    paths: Vec<Arc<OsStr>>,
    /// A name that is not UTF-8 is here as a host would write it.
    by_path: HashMap<Arc<OsStr>, FileId>,
    file_names: HashSet<Box<str>>,
}

impl Catalog {
    pub fn new(root: &Path) -> Self {
        Self {
            root: root.to_string_lossy().trim_end_matches('/').to_owned(),
            ..Self::default()
        }
    }

    /// Without a slash at its end.
    pub fn root(&self) -> &str {
        &self.root
    }

    pub fn add_copy(&mut self, folder: &Path) {
        self.copies
            .push(folder.to_string_lossy().trim_end_matches('/').to_owned());
    }

    /// The innermost copy that a path is in.
    pub(crate) fn copy_holding(&self, path: &str) -> Option<&str> {
        let holding = self.copies.iter().filter(|copy| is_within(path, copy));
        holding.max_by_key(|copy| copy.len()).map(String::as_str)
    }

    /// Adds a file by its absolute path, unless it is there.
    pub fn add(&mut self, path: &Path) -> FileId {
        let name = path.to_string_lossy();
        if let Some(known) = self.find(&name)
            && self.path(known) == path
        {
            return known;
        }
        let file = FileId(self.paths.len() as u32);
        let own = Arc::<OsStr>::from(path.as_os_str());
        self.paths.push(Arc::clone(&own));
        match name {
            Cow::Borrowed(name) => self.add_name(name, own, file),
            Cow::Owned(name) => self.add_alias(&name, file),
        }
        file
    }

    /// Gives a file one more name, such as that of a symlink to it.
    pub fn add_alias(&mut self, path: &str, file: FileId) {
        self.add_name(path, OsStr::new(path).into(), file);
    }

    fn add_name(&mut self, path: &str, key: Arc<OsStr>, file: FileId) {
        self.by_path.insert(key, file);
        if !self.has_file_name(file_name(path)) {
            self.file_names.insert(file_name(path).into());
        }
    }

    pub fn find(&self, path: &str) -> Option<FileId> {
        self.by_path.get(OsStr::new(path)).copied()
    }

    pub fn has_file_name(&self, name: &str) -> bool {
        self.file_names.contains(name)
    }

    pub fn path(&self, file: FileId) -> &Path {
        Path::new(&self.paths[file.0 as usize])
    }

    pub fn files(&self) -> impl Iterator<Item = FileId> + Send + use<> {
        (0..self.paths.len() as u32).map(FileId)
    }

    /// Every name and its file, sorted.
    pub fn sorted_names(&self) -> Vec<(String, FileId)> {
        let names = self
            .by_path
            .iter()
            .map(|(name, file)| (name.to_string_lossy().into_owned(), *file));
        let mut names = Vec::from_iter(names);
        names.sort_unstable();
        names
    }
}

pub fn file_name(path: &str) -> &str {
    match memchr::memrchr2(b'/', b'\\', path.as_bytes()) {
        Some(slash) => &path[slash + 1..],
        None => path,
    }
}

/// Whether a path is a folder's or lies in it. Neither has a slash at its end.
pub fn is_within(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
