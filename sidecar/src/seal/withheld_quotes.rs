//! Finds the lines of withheld files in what a handoff puts before the model.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    time::SystemTime,
};

use sidelight_lines::{Certainty, FileText, OtherFile, OwnLines};
use sidelight_profile::{
    record::{Quoted, Withheld},
    vocabulary::{Delivery, Role},
};

use super::{SealRequest, Supply, Walk, withheld::exposure};
use crate::os::files;

/// A message is not searched for the lines of a larger file.
const MAX_QUOTED_BYTES: usize = 16 << 20;
/// How many files of one folder are searched for another source of the lines.
const MAX_OTHER_FILES: usize = 20_000;

impl SealRequest {
    pub(super) fn note_quotes(&self, withheld: &mut [Withheld], supply: &Supply) {
        let inline = supply
            .items
            .iter()
            .filter(|item| item.role != Role::Input || item.file.delivery == Delivery::Inline);
        let inline = Vec::from_iter(inline.map(|item| &*item.file.path));
        if self.prompts.is_empty() && inline.is_empty() {
            return;
        }
        let mut lines = OwnLines::default();
        let mut searched = Vec::new();
        for (place, entry) in withheld.iter().enumerate() {
            for file in entry.manifest.iter() {
                if with_text(&file.path, |text| lines.add_file(text)).is_some() {
                    searched.push((place, file.path));
                }
            }
        }
        if searched.is_empty() {
            return;
        }
        let mut found = lines.find_in(self.prompts.iter().flat_map(|prompt| prompt.lines()));
        for path in inline {
            found.extend(with_text(path, |text| lines.find_in(text.cores())).unwrap_or_default());
        }
        if found.is_empty() {
            return;
        }
        lines.note_received(&found, |_| Certainty::Direct);
        self.note_supplied_holders(&mut lines, supply);
        if (0..searched.len()).any(|file| lines.tally(file).has_trace) {
            self.note_other_holders(&mut lines);
        }
        for (file, (place, path)) in searched.into_iter().enumerate() {
            let tally = lines.tally(file);
            if tally.has_trace {
                withheld[place]
                    .quoted
                    .push(Quoted::new(path, exposure(&tally)));
            }
        }
    }

    fn note_supplied_holders(&self, lines: &mut OwnLines, supply: &Supply) {
        let items = supply.items.iter().map(|item| item.file.clone());
        let members = supply
            .folders
            .iter()
            .flat_map(|folder| folder.manifest.iter());
        for file in items.chain(members) {
            // A worker from whom the file is withheld may have made an excerpt, and be handing it on.
            let holder = if self.is_changed_since_withheld(&file.path) {
                OtherFile::Later
            } else {
                OtherFile::Supplied
            };
            note_other_file(lines, &file.path, holder);
        }
    }

    /// A message may quote what was supplied before, or any file of the working folder.
    fn note_other_holders(&self, lines: &mut OwnLines) {
        let mut paths = BTreeSet::<PathBuf>::new();
        for place in self.supplied_before.iter().chain([&self.base]) {
            if place.is_dir() {
                let members = Walk::new(place, &self.store).flatten();
                paths.extend(members.take(MAX_OTHER_FILES));
            } else {
                paths.insert(place.to_path_buf());
            }
        }
        for path in paths.iter().filter(|path| self.withheld_at(path).is_none()) {
            let was_supplied = self
                .supplied_before
                .iter()
                .any(|place| path.starts_with(&**place));
            let holder = if self.is_changed_since_withheld(path) {
                OtherFile::Later
            } else if was_supplied {
                OtherFile::Supplied
            } else {
                OtherFile::Earlier
            };
            note_other_file(lines, path, holder);
        }
    }

    fn is_changed_since_withheld(&self, path: &Path) -> bool {
        let first = self.withheld.iter().filter_map(|place| place.since).min();
        let Some(Ok(since)) = first.map(SystemTime::try_from) else {
            return false;
        };
        path.metadata()
            .is_ok_and(|file| files::changed_at(&file) >= since)
    }
}

fn note_other_file(lines: &mut OwnLines, path: &Path, holder: OtherFile) {
    if let Some(holding) = with_text(path, |text| lines.holding(text)).flatten() {
        lines.note_other_file(&holding, holder);
    }
}

fn with_text<T>(path: &Path, work: impl FnOnce(&FileText) -> T) -> Option<T> {
    if path.metadata().ok()?.len() > MAX_QUOTED_BYTES as u64 {
        return None;
    }
    let bytes = files::read_followed(path, MAX_QUOTED_BYTES).ok()?;
    Some(work(&FileText::new(&path.to_string_lossy(), &bytes)?))
}
