//! Files in memory, so that the matcher runs with no disk. The fuzz target uses this too.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use sidelight_transcript::{AgentId, Origin};

use crate::{
    Catalog, FileContent, FileId, FileText, Files, Judge, LineEvidence, Matches, PieceKind, Reach,
    Received, Recipients,
};

pub const ROOT: &str = "/project";

/// Adds what one call returned.
pub fn receive(received: &mut Received, arguments: &[u8], output: &[u8]) {
    let call = Origin {
        read: None,
        arguments: String::from_utf8_lossy(arguments).into_owned(),
        ..Origin::default()
    };
    let output = String::from_utf8_lossy(output);
    received.push(AgentId(0), PieceKind::Output, &Arc::new(call), &output);
}

/// Each file's bytes, by its path from [`ROOT`].
#[derive(Default)]
pub struct Memory(pub BTreeMap<String, Vec<u8>>);

impl Memory {
    fn name(catalog: &Catalog, file: FileId) -> String {
        catalog.path(file).to_string_lossy()[ROOT.len() + 1..].to_owned()
    }

    fn text(&self, catalog: &Catalog, file: FileId) -> Option<FileText<'_>> {
        let name = Self::name(catalog, file);
        FileText::new(&name, &self.0[&name])
    }

    pub fn catalog(&self) -> Catalog {
        let mut catalog = Catalog::new(Path::new(ROOT));
        for name in self.0.keys() {
            catalog.add(&Path::new(ROOT).join(name));
        }
        catalog
    }

    /// Puts a question about one who heard all of `received`.
    pub fn ask<T>(&self, received: &Received, question: impl FnOnce(&Judge, &Catalog) -> T) -> T {
        let mut catalog = self.catalog();
        let matches = Matches::find(received, &mut catalog, self);
        let recipients = Recipients {
            pieces: vec![Reach::Yes; received.pieces().len()],
            gap: None,
        };
        question(&Judge::new(&matches, recipients), &catalog)
    }

    /// What they were shown of each text file.
    pub fn judge(&self, received: &Received) -> BTreeMap<String, LineEvidence> {
        self.ask(received, |judge, catalog| {
            let mut all = BTreeMap::new();
            for file in catalog.files() {
                if let Some(text) = self.text(catalog, file) {
                    let lines = judge.conclude(judge.draft(file, &text, None));
                    all.insert(Self::name(catalog, file), lines);
                }
            }
            all
        })
    }
}

impl Files for Memory {
    fn locate(&self, _path: &Path) -> Option<PathBuf> {
        None
    }

    fn each<R: Send>(
        &self,
        catalog: &Catalog,
        files: impl Iterator<Item = FileId> + Send,
        work: impl Fn(FileId, FileContent) -> R + Sync,
        mut take: impl FnMut(R) + Send,
    ) {
        for file in files {
            take(match self.text(catalog, file) {
                Some(text) => work(
                    file,
                    FileContent::Text(&text, &self.0[&Self::name(catalog, file)]),
                ),
                None => work(file, FileContent::Binary),
            });
        }
    }
}
