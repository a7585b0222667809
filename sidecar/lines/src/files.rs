//! Where the files' bytes come from. This crate reads no disk.

use std::{
    io,
    path::{Path, PathBuf},
};

use crate::{
    catalog::{Catalog, FileId},
    file_text::FileText,
};

pub enum FileContent<'a> {
    /// Its lines, and the bytes that they were read from.
    Text(&'a FileText<'a>, &'a [u8]),
    Binary,
    Unreadable(io::Error),
}

pub trait Files {
    /// The real path of a file that the catalog lacks, such as an ignored one or a symlink's target.
    fn locate(&self, path: &Path) -> Option<PathBuf>;

    /// Gives each of `files` to `work`, and the results to `take` in the files' order.
    fn each<R: Send>(
        &self,
        catalog: &Catalog,
        files: impl Iterator<Item = FileId> + Send,
        work: impl Fn(FileId, FileContent) -> R + Sync,
        take: impl FnMut(R) + Send,
    );

    /// The same for those that have text. One that cannot be read explains no text.
    fn each_text<R: Send>(
        &self,
        catalog: &Catalog,
        files: impl Iterator<Item = FileId> + Send,
        work: impl Fn(FileId, &FileText) -> R + Sync,
        mut take: impl FnMut(R) + Send,
    ) {
        let on_text = |file: FileId, content: FileContent| match content {
            FileContent::Text(text, _) => Some(work(file, text)),
            FileContent::Binary | FileContent::Unreadable(_) => None,
        };
        self.each(catalog, files, on_text, |result| {
            if let Some(result) = result {
                take(result);
            }
        });
    }
}
