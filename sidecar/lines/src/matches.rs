//! The runs of all files in all the received text.

use std::{collections::BTreeMap, hash::BuildHasher};

use fixedbitset::FixedBitSet;
use foldhash::{HashMap, quality::FixedState};

use crate::{
    catalog::{Catalog, FileId},
    credits::{Credits, Offer},
    file_text::FileText,
    files::Files,
    named::NamedSearch,
    names::Names,
    received::Received,
    run::Run,
    unnamed::{LONG_RUN_LINES, Leftovers},
};

pub struct Matches<'a> {
    pub(crate) received: &'a Received,
    pub(crate) names: Names,
    pub(crate) runs: BTreeMap<FileId, Vec<Run>>,
    /// For each received line, whether a run accounts for it.
    pub(crate) is_explained: FixedBitSet,
    /// For each received line, whether a run has only a part of it: its end, or a string in it.
    pub(crate) is_explained_by_part: FixedBitSet,
    /// The versions that the runs were found in. A file is read again to be judged, and may have changed by then.
    versions: HashMap<FileId, Vec<u64>>,
}

/// One file's offers, and the version that they are about.
struct FileOffers {
    file: FileId,
    version: u64,
    offers: Vec<Offer>,
}

impl FileOffers {
    fn unless_empty(file: FileId, text: &FileText, offers: Vec<Offer>) -> Option<Self> {
        if offers.is_empty() {
            return None;
        }
        Some(Self {
            file,
            version: version(text),
            offers,
        })
    }
}

fn version(text: &FileText) -> u64 {
    FixedState::default().hash_one(text.text())
}

impl<'a> Matches<'a> {
    /// The catalog gains the files that calls name and that it lacked.
    pub fn find(received: &'a Received, catalog: &mut Catalog, files: &impl Files) -> Self {
        let names = Names::find(received, catalog, &|path| files.locate(path));
        let mut credits = Credits::new(received);
        let mut versions: HashMap<FileId, Vec<u64>> = HashMap::default();
        let mut accept = |credits: &mut Credits, found: Option<FileOffers>| {
            if let Some(found) = found {
                versions.entry(found.file).or_default().push(found.version);
                for offer in found.offers {
                    credits.offer(offer);
                }
            }
        };
        files.each_text(
            catalog,
            names.scopes.keys().copied(),
            |file, text| {
                FileOffers::unless_empty(
                    file,
                    text,
                    NamedSearch::offers(received, &names, file, catalog.path(file), text),
                )
            },
            |found| accept(&mut credits, found),
        );
        let leftovers = Leftovers::new(received, &names, catalog, &credits);
        if !leftovers.is_empty() {
            files.each_text(
                catalog,
                catalog.files(),
                |file, text| FileOffers::unless_empty(file, text, leftovers.offers(file, text)),
                |found| accept(&mut credits, found),
            );
        }
        drop(leftovers);
        let credited = credits.finish(received);
        let mut runs: BTreeMap<FileId, Vec<Run>> = BTreeMap::new();
        for run in credited.runs {
            // Most files have one.
            runs.entry(run.file)
                .or_insert_with(|| Vec::with_capacity(1))
                .push(run);
        }
        Self {
            received,
            names,
            runs,
            is_explained: credited.is_explained,
            is_explained_by_part: credited.is_explained_by_part,
            versions,
        }
    }

    /// Nothing is explained, and no [`crate::Judge`] can be asked.
    pub(crate) fn of_no_files(received: &'a Received) -> Self {
        let none = || FixedBitSet::with_capacity(received.line_count() as usize);
        Self {
            received,
            names: Names::default(),
            runs: BTreeMap::new(),
            is_explained: none(),
            is_explained_by_part: none(),
            versions: HashMap::default(),
        }
    }

    /// Also credits `favoured` files with the long runs of theirs that came through a copy, a bundle or a saved diff.
    pub fn credit_indirect_runs(
        &mut self,
        favoured: &[FileId],
        catalog: &Catalog,
        files: &impl Files,
    ) {
        if favoured.is_empty() {
            return;
        }
        let leftovers = Leftovers::all(self.received, &self.names, catalog);
        let mut holders: HashMap<u64, Vec<FileId>> = HashMap::default();
        for (file, versions) in &self.versions {
            holders.entry(versions[0]).or_default().push(*file);
        }
        let find = |file: FileId, text: &FileText| {
            let mut twins = holders.get(&version(text)).into_iter().flatten();
            let has_copy = twins.any(|twin| *twin != file);
            let mut offers = leftovers.offers(file, text);
            offers.retain(|offer| {
                let run = &offer.run;
                let piece = &self.received.pieces()[self.received.piece_index(run.span.start)];
                let is_in_hunk = piece.has_diff && run.is_confirmed;
                let is_whole = run.indices.len() == text.line_count();
                is_whole || is_in_hunk || (has_copy && run.telling_lines >= LONG_RUN_LINES)
            });
            // A stretch that the file repeats came as only one of its places.
            let mut starts: HashMap<u32, usize> = HashMap::default();

            for offer in &offers {
                *starts.entry(offer.run.span.start).or_default() += 1;
            }
            offers.retain(|offer| {
                starts[&offer.run.span.start] == 1 || offer.run.indices.len() == text.line_count()
            });
            FileOffers::unless_empty(file, text, offers)
        };
        let mut all = Vec::new();
        files.each_text(catalog, favoured.iter().copied(), find, |found| {
            all.extend(found)
        });
        drop(leftovers);
        for found in all {
            self.versions
                .entry(found.file)
                .or_default()
                .push(found.version);
            let runs = self.runs.entry(found.file).or_default();
            runs.extend(found.offers.into_iter().map(|offer| offer.run));
        }
    }

    /// Whether `text` is the version that the file's runs were found in.
    pub(crate) fn is_about(&self, file: FileId, text: &FileText) -> bool {
        match self.versions.get(&file) {
            Some(versions) => versions.iter().all(|known| *known == version(text)),
            None => true,
        }
    }
}
