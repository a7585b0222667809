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
    query::coverage::{BINARY, Counts, Coverage, FileCoverage, Removed, State},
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
        let mut total = Counts::default();
        self.files()
            .into_iter()
            .for_each(|(_, counts)| total.add(counts));
        headline(&total)
    }

    /// Whether a file is left out of the rows and the headline, because only a search touched it and others were read.
    fn folds(&self) -> impl Fn(&FileCoverage) -> bool {
        let has_read_files = self.coverage.files.iter().any(|file| !file.only_searched);
        move |file| has_read_files && file.only_searched
    }

    /// The form `summary`, which is of all the files.
    pub fn summary(&self) -> String {
        let of_all = headline(&self.coverage.total);
        match self.coverage.counted_apart.len() + self.coverage.not_required.len() {
            0 => of_all,
            files => format!("{of_all}; {} left out", plural(files, "file")),
        }
    }

    /// Whether the answer is only that no file was touched.
    pub fn is_blank(&self) -> bool {
        self.coverage.is_of_touched_files && self.coverage.files.is_empty()
    }

    /// What a sentence calls an agent. Where there is one main agent, it has no other name.
    fn agent_name(&self, name: &str) -> String {
        let mut main_agents = self
            .coverage
            .agents
            .iter()
            .filter(|agent| agent.parent.is_none());
        match (main_agents.next(), main_agents.next()) {
            (Some(only), None) if only.name == name => "the main agent".to_owned(),
            _ => self.coverage.label_of(name),
        }
    }

    /// Goes on from the headline.
    fn scope(&self) -> String {
        let folds = self.folds();
        let files = plural(
            self.coverage
                .files
                .iter()
                .filter(|file| !folds(file))
                .count(),
            "file",
        );
        let agents = match &self.coverage.agents[..] {
            [only] if only.parent.is_none() => "the main agent".to_owned(),
            [only] => format!("the agent {}", only.name),
            all => plural(all.len(), "agent"),
        };
        if let Some(diff) = &self.coverage.diff {
            format!(
                "to {agents}, of the lines that `git diff {}` adds or removes in {files}.",
                diff.revisions
            )
        } else if self.coverage.is_of_touched_files {
            format!(
                "to {agents}, in the {files} of which any line was read. --path . counts every file."
            )
        } else {
            format!("to {agents}, in {files}.")
        }
    }

    /// The files that have lines, worst first.
    pub fn files(&self) -> Vec<(&'a FileCoverage, Counts)> {
        let mut files =
            Vec::from_iter(self.coverage.files.iter().map(|file| (file, file.counts())));
        let folds = self.folds();
        files.retain(|(file, counts)| counts.lines > 0 && !folds(file));
        files.sort_by(|a, b| worst_first(&a.1, &b.1));
        files
    }

    /// Sentences on what is undecided, and on what is not counted.
    fn notes(&self) -> Vec<String> {
        self.notes_on_counted()
            .into_iter()
            .chain(self.not_required())
            .collect()
    }

    fn notes_on_counted(&self) -> Vec<String> {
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
        if let Some(diff) = coverage
            .diff
            .as_ref()
            .filter(|diff| diff.shown_to_author > 0)
        {
            notes.push(format!(
                "The agent that was shown {} also wrote or removed them. Writing is not reviewing, and `sidelight check` does not count those.",
                plural(diff.shown_to_author as usize, "line")
            ));
        }
        let folds = self.folds();
        let searched = Vec::from_iter(coverage.files.iter().filter(|file| folds(file)));
        if !searched.is_empty() {
            let lines = plural(
                searched
                    .iter()
                    .map(|file| file.shown.count() as usize)
                    .sum(),
                "line",
            );
            notes.push(format!(
                "Only a search touched {}, of which {lines} came. --format json lists them.",
                plural(searched.len(), "more file")
            ));
        }
        if !binary.is_empty() {
            let undecided = binary
                .iter()
                .filter(|file| file.state == State::Undecided)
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

    /// A sentence that names the changed files of which nothing need be shown.
    fn not_required(&self) -> Option<String> {
        let named = self
            .coverage
            .not_required
            .iter()
            .map(|file| format!("{} ({})", self.name(&file.path), file.reason));
        let list = Vec::from_iter(named).join(", ");
        let lead = if self.coverage.files.is_empty() {
            "None of the change is required"
        } else {
            "Not required"
        };
        (!list.is_empty()).then(|| format!("{lead}: {list}."))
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

/// A file's lines in one state: those that it has or gains, those that it loses, and a change that has none.
pub fn words_for_lines(file: &FileCoverage, state: State, width: usize) -> Vec<String> {
    let none = Removed::default();
    let removed = file.removed.as_deref().unwrap_or(&none);
    let (lines, removed) = match state {
        State::Shown => (&file.shown, &removed.shown),
        State::NotShown => (&file.not_shown, &removed.not_shown),
        State::Undecided => (&file.undecided, &removed.undecided),
    };
    let width = if lines.is_empty() || removed.is_empty() {
        width
    } else {
        width / 2
    };
    let mut words = Vec::from_iter((!lines.is_empty()).then(|| lines.list(width)));
    words.extend(
        (!removed.is_empty()).then(|| format!("removed {}", removed.list(width.saturating_sub(8)))),
    );
    words.extend(
        file.item
            .filter(|item| item.state == state)
            .map(|item| format!("({})", <&str>::from(item.kind))),
    );
    words
}

/// All of a file that does not count as shown.
pub fn words_for_missing(file: &FileCoverage, width: usize) -> String {
    let undecided = words_for_lines(file, State::Undecided, width / 2);
    let mut words = words_for_lines(
        file,
        State::NotShown,
        if undecided.is_empty() {
            width
        } else {
            width / 2
        },
    );
    words.extend((!undecided.is_empty()).then(|| format!("undecided {}", undecided.join("; "))));
    words.join("; ")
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
