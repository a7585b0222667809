//! What must be shown of one changed file.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sidelight_lines::{Facts, FileChange, FileText, Part, Parts, is_binary};
use sidelight_profile::{Digest, LineSet, StoredPath};
use similar::{Algorithm, DiffTag};

use super::patch::{FilePatch, MAX_FILE_BYTES, PatchSide, SUBMODULE, SYMLINK};
use crate::os::files;

const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/";

/// What a change that has no lines is of.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum ItemKind {
    Renamed,
    Mode,
    Binary,
    Pointer,
    Empty,
    /// Only what is not a cell's source.
    Notebook,
    Unreadable,
}

/// What it takes to see a file's change.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Visibility {
    InDiff,
    /// Git takes it for binary.
    WithText,
    /// It is in the submodule of this name.
    InSubmodule(String),
    /// It is untracked, or in UTF-16.
    OnlyAsFile,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ChangedFile {
    pub path: StoredPath,
    /// From the top of the repository.
    pub name: String,
    pub old_name: String,
    #[serde(with = "as_base64")]
    pub old: Vec<u8>,
    #[serde(with = "as_base64")]
    pub new: Vec<u8>,
    pub wanted: Parts<LineSet>,
    pub item: Option<ItemKind>,
    /// Why it is unreadable.
    pub fault: Option<String>,
    pub visibility: Visibility,
    facts: Facts,
}

impl ChangedFile {
    pub fn new(
        top: &Path,
        FilePatch { mut old, mut new }: FilePatch,
        visibility: Visibility,
    ) -> Self {
        let mut file = Self {
            path: top.join(&new.name).into(),
            name: new.name.to_string_lossy().into_owned(),
            old_name: old.name.to_string_lossy().into_owned(),
            old: Vec::new(),
            new: Vec::new(),
            wanted: Parts::default(),
            item: None,
            fault: None,
            visibility,
            facts: Facts {
                object_id: new.object_id.clone(),
                ..Facts::default()
            },
        };
        let (old_kind, new_kind) = (kind_without_lines(&old), kind_without_lines(&new));
        if new_kind == Some(ItemKind::Binary) {
            file.facts.bytes = (new.bytes.len() <= MAX_FILE_BYTES).then_some(new.bytes.len());
        }
        // With a binary file on one side, git hides the lines of the other too.
        let is_half_binary = old_kind != new_kind
            && [old_kind, new_kind].contains(&Some(ItemKind::Binary))
            && old.line_count * new.line_count > 0;
        for (side, kind) in [(&mut old, old_kind), (&mut new, new_kind)] {
            if kind.is_some() {
                (side.bytes, side.changed) = Default::default();
            }
        }
        if [&old, &new]
            .iter()
            .any(|side| FileText::plain(&side.bytes[..side.bytes.len().min(2)]).is_utf16())
        {
            compare_decoded(&mut old, &mut new);
            file.visibility = Visibility::OnlyAsFile;
        } else if file.visibility == Visibility::InDiff
            && (is_half_binary || [&old, &new].iter().any(|side| side.bytes.contains(&0)))
        {
            file.visibility = Visibility::WithText;
        }
        let had_lines = !old.changed.is_empty() || !new.changed.is_empty();
        file.wanted[Part::Added] = counted_lines(&file.name, &new);
        file.wanted[Part::Removed] = counted_lines(&file.old_name, &old);
        let is_unreadable = [old_kind, new_kind].contains(&Some(ItemKind::Unreadable));
        if is_unreadable {
            file.set_fault(&files::too_large(MAX_FILE_BYTES).to_string());
        } else if let Some(kind) = new_kind {
            file.set_item(kind);
        } else if file.wanted == Parts::default() {
            file.set_item(match old_kind {
                Some(kind) => kind,
                None if had_lines => ItemKind::Notebook,
                None if old.name != new.name => ItemKind::Renamed,
                None if old.mode.is_empty() || new.mode.is_empty() => ItemKind::Empty,
                None => ItemKind::Mode,
            });
        }
        if file.item == Some(ItemKind::Mode) {
            file.facts.new_mode = Some(new.mode);
        }
        (file.old, file.new) = (old.bytes, new.bytes);
        file
    }

    fn set_item(&mut self, kind: ItemKind) {
        self.item = Some(kind);
        self.wanted[Part::Item] = LineSet::from_ranges([[1, 1]]);
    }

    pub fn set_fault(&mut self, fault: &str) {
        self.set_item(ItemKind::Unreadable);
        self.fault = Some(fault.to_owned());
    }

    /// Records know a file by the digest that it has on disk, where git may have given it other line ends.
    pub fn take_line_ends_of_checkout(&mut self) {
        let may_differ = self
            .path
            .metadata()
            .is_ok_and(|file| file.len() > self.new.len() as u64);
        if may_differ
            && !self.wanted[Part::Added].is_empty()
            && let Ok(on_disk) = files::read_followed(&self.path, MAX_FILE_BYTES)
            && on_disk
                .iter()
                .filter(|byte| **byte != b'\r')
                .eq(self.new.iter().filter(|byte| **byte != b'\r'))
        {
            self.new = on_disk;
        }
    }

    /// For each range of some removed lines, the line of the new version before which it stood, or else its last.
    pub fn places_of_removed(&self, lines: &LineSet) -> Vec<u64> {
        let last_line = (self.new.split_inclusive(|byte| *byte == b'\n').count() as u64).max(1);
        let mut removed = self.wanted[Part::Removed].ranges().iter().peekable();
        let mut added = self.wanted[Part::Added].ranges().iter().peekable();
        let (mut removed_above, mut added_above) = (0, 0);
        let mut places = Vec::new();
        for [line, _] in lines.ranges() {
            while let Some([first, last]) = removed.next_if(|[_, last]| last < line) {
                removed_above += last - first + 1;
            }
            let kept_above = removed
                .peek()
                .map_or(*line, |[first, _]| *first)
                .saturating_sub(removed_above + 1);
            while let Some([first, last]) =
                added.next_if(|[first, _]| *first <= kept_above + added_above)
            {
                added_above += last - first + 1;
            }
            places.push((kept_above + added_above + 1).min(last_line));
        }
        places
    }

    pub fn digest(&self) -> Digest {
        Digest::of(&self.new)
    }

    pub fn as_change(&self) -> FileChange<'_> {
        FileChange {
            name: &self.name,
            old_name: &self.old_name,
            old: &self.old,
            new: &self.new,
            wanted: &self.wanted,
            facts: &self.facts,
        }
    }
}

fn kind_without_lines(side: &PatchSide) -> Option<ItemKind> {
    if [SYMLINK, SUBMODULE].contains(&&*side.mode)
        || (side.bytes.starts_with(LFS_POINTER) && side.line_count <= 10)
    {
        Some(ItemKind::Pointer)
    } else if is_binary(&side.bytes) {
        Some(ItemKind::Binary)
    } else {
        (side.bytes.len() > MAX_FILE_BYTES).then_some(ItemKind::Unreadable)
    }
}

/// Git splits UTF-16 in the middle of a character.
fn compare_decoded(old: &mut PatchSide, new: &mut PatchSide) {
    let [old_text, new_text] = [&old.bytes, &new.bytes].map(|bytes| FileText::plain(bytes));
    let [old_lines, new_lines] =
        [&old_text, &new_text].map(|text| Vec::from_iter(text.text().split_inclusive('\n')));
    let mut steps = similar::capture_diff_slices(Algorithm::Patience, &old_lines, &new_lines);
    steps.retain(|step| step.tag() != DiffTag::Equal);
    let numbers = |range: std::ops::Range<usize>| [range.start as u64 + 1, range.end as u64];
    old.changed = LineSet::from_ranges(steps.iter().map(|step| numbers(step.old_range())));
    new.changed = LineSet::from_ranges(steps.iter().map(|step| numbers(step.new_range())));
}

/// Of a notebook, only the cells' source counts.
fn counted_lines(name: &str, side: &PatchSide) -> LineSet {
    let Some(text) = FileText::new(name, &side.bytes) else {
        return LineSet::default();
    };
    let all = LineSet::from_ranges([[1, text.line_count() as u64]]);
    match text.numbers() {
        Some(numbers) => side.changed.intersection(&LineSet::from_ranges(
            numbers.iter().map(|number| [*number; 2]),
        )),
        // Its lines are not the file's, so it cannot be told which of them changed.
        None if name.ends_with(".ipynb")
            && text.line_count() as u64 != side.line_count
            && !side.changed.is_empty() =>
        {
            all
        }
        None => side.changed.intersection(&all),
    }
}

mod as_base64 {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(bytes: &[u8], to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<Vec<u8>, D::Error> {
        BASE64_STANDARD
            .decode(String::deserialize(from)?)
            .map_err(D::Error::custom)
    }
}
