//! Reads the searches in one `tools` stream, and what each found of each file.

use std::path::Path;

use foldhash::HashMap;

use crate::{
    Digest, TaskId,
    event::{Event, MatchedLines, PathRoute, Route, Search},
    folder::Stream,
};

#[derive(Default)]
pub(super) struct Searches<'a> {
    all: Vec<&'a Search>,
    /// For each file, its entries and the place in `all` of the search that each belongs to.
    results: HashMap<&'a Path, Vec<(usize, &'a PathRoute)>>,
    /// What any search found of each withheld file.
    pub exposures: HashMap<&'a Path, Vec<&'a crate::record::Exposure>>,
}

/// What one search found of one file.
#[derive(Default)]
pub(super) struct SearchedFile<'a> {
    /// The oldest comes first.
    pub versions: Vec<&'a MatchedLines>,
    /// The subagents that may have had it, each with its lines if those are known.
    pub subagents: Vec<(&'a TaskId, Option<&'a MatchedLines>)>,
}

impl<'a> SearchedFile<'a> {
    /// The version with this digest, or else the latest.
    pub fn version(&self, digest: Option<Digest>) -> Option<&'a MatchedLines> {
        let wanted = self.versions.iter().find(|known| known.digest == digest);
        wanted.or(self.versions.last()).copied()
    }
}

impl<'a> Searches<'a> {
    pub fn read(stream: &'a Stream) -> Self {
        let mut searches = Self::default();
        for line in &stream.lines {
            match &line.event {
                Event::Route(route) => searches.all.extend(route.search.as_deref()),
                Event::PathRoute(entry) => searches.add_result(entry),
                _ => {}
            }
        }
        searches
    }

    /// For each conversation in turn, its last search and the places of all its searches.
    pub fn conversations(&self) -> impl Iterator<Item = (&'a Search, std::ops::Range<usize>)> {
        let mut end = 0;
        self.all
            .chunk_by(|a, b| a.source == b.source)
            .map(move |own| {
                end += own.len();
                (own[own.len() - 1], end - own.len()..end)
            })
    }

    /// The files that have entries.
    pub fn paths(&self) -> impl Iterator<Item = &'a Path> {
        self.results.keys().copied()
    }

    fn add_result(&mut self, entry: &'a PathRoute) {
        if let Some(exposure) = &entry.exposure {
            self.exposures
                .entry(&entry.path)
                .or_default()
                .push(exposure);
        }
        let is_result = entry.matched.is_some() || entry.route.task.is_some();
        if let Some(search) = self.all.len().checked_sub(1)
            && is_result
        {
            let results = self.results.entry(&entry.path).or_default();
            results.push((search, entry));
        }
    }

    /// Whether the last search looked for what this handoff withholds.
    pub fn looked_for_withheld(&self, handoff: u32) -> bool {
        self.all
            .last()
            .is_some_and(|search| search.withheld_through >= Some(handoff))
    }

    pub fn is_so_far(&self) -> bool {
        self.all.last().is_some_and(|search| search.so_far)
    }

    pub fn cannot_report(&self) -> Option<&'a str> {
        let mut searches = self.all.iter();
        searches.find_map(|search| search.cannot_report.as_deref())
    }

    /// The last that any search found of a file.
    pub fn latest(&self, path: &Path) -> SearchedFile<'a> {
        self.last_within(path, 0..self.all.len())
    }

    /// The searches that bear on a report: those of its conversation, up to the end of its turn.
    pub fn span_of_report(&self, report: u32) -> std::ops::Range<usize> {
        let mut searches = self.all.iter();
        let own = searches.position(|search| search.report.is_some_and(|last| last >= report));
        let Some(last) = own.or(self.all.len().checked_sub(1)) else {
            return 0..0;
        };
        let is_of_another = |search: &&Search| search.source != self.all[last].source;
        let before = self.all[..last].iter().rposition(is_of_another);
        before.map_or(0, |place| place + 1)..last + 1
    }

    pub fn last_within(&self, path: &Path, searches: std::ops::Range<usize>) -> SearchedFile<'a> {
        let results = self.results.get(path).map_or(&[][..], Vec::as_slice);
        let mut found = SearchedFile::default();
        let mut groups = results.chunk_by(|a, b| a.0 == b.0);
        let Some(group) = groups.rfind(|group| searches.contains(&group[0].0)) else {
            return found;
        };
        for (_, entry) in group {
            let matched = entry.matched.as_deref();
            match &entry.route.task {
                Some(task) if entry.route.route == Route::SUBAGENT => {
                    found.subagents.push((task, matched));
                }
                _ => found.versions.extend(matched),
            }
        }
        found
    }
}
