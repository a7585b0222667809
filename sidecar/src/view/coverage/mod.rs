//! Coverage in each of its forms, and the words that they share.

pub mod lcov;
pub mod markdown;
pub mod page;
pub mod table;

use std::{
    cmp::{Ordering, Reverse},
    collections::BTreeMap,
    path::Path,
};

use sidelight_lines::Doubt;

use crate::{
    os::{
        message::{plural, printable},
        paths,
    },
    query::coverage::{ApartState, BINARY, Counts, Coverage, FileCoverage},
};

const MAX_REASONS: usize = 2;

pub struct CoverageView<'a> {
    pub coverage: &'a Coverage,
    /// The folder from which paths are given.
    pub root: &'a Path,
}

impl<'a> CoverageView<'a> {
    pub fn name(&self, path: &Path) -> String {
        printable(&paths::relative(path, self.root))
    }

    pub fn headline(&self) -> String {
        headline(&self.coverage.total)
    }

    /// The form `summary`. It would hide a diff of binary files if it gave only the lines.
    pub fn summary(&self) -> String {
        let of_diff = self
            .coverage
            .diff
            .as_ref()
            .map_or(0, |diff| diff.binary_files as usize);
        match of_diff + self.coverage.counted_apart.len() {
            0 => self.headline(),
            files => format!("{}; {} left out", self.headline(), plural(files, "file")),
        }
    }

    /// Whether the answer is only that no file was touched.
    pub fn is_blank(&self) -> bool {
        self.coverage.is_of_touched_files && self.coverage.files.is_empty()
    }

    /// Goes on from the headline.
    fn scope(&self) -> String {
        let files = plural(self.coverage.files.len(), "file");
        let agents = match &self.coverage.agents[..] {
            [only] if only.parent.is_none() => "the main agent".to_owned(),
            [only] => format!("the agent {}", only.name),
            all => plural(all.len(), "agent"),
        };
        if let Some(diff) = &self.coverage.diff {
            format!(
                "to {agents}, of the lines that `git diff {}` adds or changes in {files}.",
                diff.revisions
            )
        } else if self.coverage.is_of_touched_files {
            format!(
                "to {agents}, in the {files} of which any line was shown. --path . counts every file."
            )
        } else {
            format!("to {agents}, in {files}.")
        }
    }

    /// The files that have lines, worst first.
    pub fn files(&self) -> Vec<(&'a FileCoverage, Counts)> {
        let mut files =
            Vec::from_iter(self.coverage.files.iter().map(|file| (file, file.counts())));
        files.retain(|(_, counts)| counts.lines > 0);
        files.sort_by(|a, b| worst_first(&a.1, &b.1));
        files
    }

    /// Sentences on what is undecided, and on what is not counted.
    fn notes(&self) -> Vec<String> {
        let coverage = self.coverage;
        let mut notes = self.reasons();
        if coverage.total.written > 0 {
            notes.push(format!(
                "The agents wrote {} of the undecided lines themselves.",
                coverage.total.written
            ));
        }
        let (binary, unread): (Vec<_>, Vec<_>) = coverage
            .counted_apart
            .iter()
            .partition(|file| file.reason == BINARY);
        if let Some(diff) = &coverage.diff {
            // An untracked binary file is counted apart.
            let binary_files = diff.binary_files as usize + binary.len();
            if binary_files > 0 || diff.removed_lines > 0 {
                let removed = plural(diff.removed_lines as usize, "removed line");
                notes.push(format!(
                    "Left out of the diff: {removed} and {}.",
                    plural(binary_files, "binary file")
                ));
            }
            if diff.gone_lines > 0 {
                notes.push(format!("Not counted: {}.", diff.words_for_gone_lines()));
            }
        } else if !binary.is_empty() {
            let undecided = binary
                .iter()
                .filter(|file| file.state == ApartState::Undecided)
                .count();
            let count = plural(binary.len(), "binary file");
            notes.push(format!(
                "Counted apart: {count}, {} not shown and {undecided} undecided.",
                binary.len() - undecided
            ));
        }
        if let Some(first) = unread.first() {
            let count = plural(unread.len(), "file");
            notes.push(format!(
                "Counted apart: {count} that cannot be read, such as {}: {}.",
                self.name(&first.path),
                first.reason
            ));
        }
        notes
    }

    /// The doubts that concern the most files. One about a whole transcript comes first, since the user can mend it.
    fn reasons(&self) -> Vec<String> {
        let mut files: BTreeMap<Doubt, usize> = BTreeMap::new();
        for doubt in self.coverage.files.iter().flat_map(|file| &file.reasons) {
            *files.entry(*doubt).or_default() += 1;
        }
        files.remove(&Doubt::Written);
        let mut ranked = Vec::from_iter(files);
        ranked.sort_by_key(|(doubt, count)| {
            (
                matches!(doubt, Doubt::Resembles | Doubt::TellsNothing),
                Reverse(*count),
            )
        });
        let sentence = |(doubt, count): (Doubt, usize)| {
            let advice = if doubt == Doubt::MissingSubagent {
                " --agent main leaves it out."
            } else {
                ""
            };
            format!(
                "Undecided in {}: {}.{advice}",
                plural(count, "file"),
                doubt.code_and_words().1
            )
        };
        ranked.into_iter().take(MAX_REASONS).map(sentence).collect()
    }
}

pub fn headline(total: &Counts) -> String {
    let lines = plural(total.lines as usize, "line");
    format!(
        "{} of {lines} shown ({}), {} not shown, {} undecided",
        total.shown,
        percent(total),
        total.not_shown,
        total.undecided
    )
}

/// Rounded down, so that only all is 100%.
pub fn percent(counts: &Counts) -> String {
    match (u128::from(counts.shown) * 100).checked_div(counts.lines.into()) {
        Some(0) if counts.shown > 0 => "<1%".to_owned(),
        Some(share) => format!("{share}%"),
        None => "-".to_owned(),
    }
}

/// The smaller share comes first, and of equal shares the one that leaves out more.
fn worst_first(a: &Counts, b: &Counts) -> Ordering {
    let by_share = (u128::from(a.shown) * u128::from(b.lines))
        .cmp(&(u128::from(b.shown) * u128::from(a.lines)));
    by_share
        .then(b.not_shown.cmp(&a.not_shown))
        .then(b.lines.cmp(&a.lines))
}
