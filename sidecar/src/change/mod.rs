//! What a git diff requires of its reviewers. `coverage --diff`, `check` and `run --must-read-diff` all take it from here.

mod collect;
mod file;
mod git;
mod patch;
mod policy;

use patch::FilePatch;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use collect::Collected;
pub use file::{ChangedFile, ItemKind, Visibility};
use git::Repository;
pub use git::ignored;
use jiff::Timestamp;
pub use patch::MAX_FILE_BYTES;
use policy::Policy;
pub use policy::is_lock_file;
use serde::{Deserialize, Serialize};
use sidelight_lines::FileChange;
use sidelight_profile::{Digest, Hasher, Percent, StoredPath, record::NotRequired};

use crate::os::paths::real_path;

/// The ending of each of Sidelight's own outputs, how it starts, and what else it has.
const OWN_OUTPUTS: [(&str, &str, &str); 6] = [
    (
        "html",
        "<!DOCTYPE html><html lang=\"en\"><head><meta charset=\"utf-8\">",
        " · Sidelight</title>",
    ),
    (
        "md",
        "### Sidelight: ",
        "which need not have understood it.\n",
    ),
    ("json", "{\"sources\":[", "],\"counted_apart\":["),
    ("json", "{\"verdict\":", "],\"counted_apart\":["),
    ("info", "TN:\nSF:", "\nend_of_record\n"),
    ("lcov", "TN:\nSF:", "\nend_of_record\n"),
];
const OWN_OUTPUT: &str = "written by Sidelight";

#[derive(Default)]
pub struct ChangeRequest<'a> {
    /// As `git diff` takes them.
    pub revisions: &'a str,
    pub exclude: &'a [String],
    /// With any, only the files at or under these count.
    pub paths: &'a [PathBuf],
    pub store: Option<&'a Path>,
    /// The transcripts that are asked about, and the file that the answer goes to.
    pub own_files: &'a [PathBuf],
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Change {
    pub top: StoredPath,
    /// As they were given, and with commits by their ids.
    pub revisions: String,
    pub fixed_revisions: String,
    /// The required ones, by name.
    pub files: Vec<ChangedFile>,
    pub not_required: Vec<NotRequired>,
    /// As the policy has it.
    pub fail_under: Option<Percent>,
    pub branch: Option<String>,
    pub first_commit_time: Option<Timestamp>,
    is_narrowed: bool,
}

impl Change {
    /// The diff is of the repository that `folder` is in.
    pub fn read(folder: &Path, request: &ChangeRequest) -> Result<Self> {
        Self::try_read(folder, request)
            .with_context(|| format!("cannot take the diff {:?}", request.revisions.trim()))
    }

    fn try_read(folder: &Path, request: &ChangeRequest) -> Result<Self> {
        let repository = Repository::find(folder)?;
        let top = &repository.top;
        let ends = repository.resolve(request.revisions.trim())?;
        let all = collect::collect(
            &repository,
            &ends,
            request.store.unwrap_or("/dev/null".as_ref()),
        )?;
        let names = all
            .iter()
            .flat_map(|file| [&*file.patch.old.name, &file.patch.new.name]);
        let policy = Policy::read(&repository, &ends.base, names, request.exclude)?;
        let mut excused = Vec::from_iter(
            all.into_iter()
                .map(|file| (excuse(&file, &policy, top, request.own_files), file)),
        );
        narrow(&mut excused, top, request.paths)?;
        excused.sort_by(|(_, a), (_, b)| {
            a.patch
                .new
                .name
                .as_os_str()
                .cmp(b.patch.new.name.as_os_str())
        });
        let mut change = Self {
            top: top.as_path().into(),
            revisions: Vec::from_iter(request.revisions.split_whitespace()).join(" "),
            fixed_revisions: ends.revisions(),
            files: Vec::new(),
            not_required: Vec::new(),
            fail_under: policy.fail_under,
            branch: repository.branch(&ends.end),
            first_commit_time: repository.first_commit_time(&ends),
            is_narrowed: !request.paths.is_empty(),
        };
        for (excuse, mut collected) in excused {
            let name = &collected.patch.new.name;
            if let Some(reason) = excuse {
                change
                    .not_required
                    .push(NotRequired::new(top.join(name).into(), reason));
                continue;
            }
            if collected.visibility == Visibility::InDiff && policy.hides_diff(name) {
                collected.visibility = Visibility::WithText;
            }
            let mut file = ChangedFile::new(top, collected.patch, collected.visibility);
            file.take_line_ends_of_checkout();
            if let Some(fault) = collected.fault {
                file.set_fault(&fault.to_string());
            }
            change.files.push(file);
        }
        Ok(change)
    }

    /// As if some files under `top` were new. It needs no git.
    pub fn of_whole_files(top: &Path, names: impl Iterator<Item = PathBuf>) -> Self {
        let new = names.map(|name| collect::untracked(top, name));
        Self {
            top: top.into(),
            revisions: String::new(),
            fixed_revisions: String::new(),
            files: new
                .map(|file| ChangedFile::new(top, file.patch, file.visibility))
                .collect(),
            not_required: Vec::new(),
            fail_under: None,
            branch: None,
            first_commit_time: None,
            is_narrowed: false,
        }
    }

    /// Whether there is nothing to review, and no file that is excused either. Sidelight's own outputs are no change.
    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
            && self
                .not_required
                .iter()
                .all(|file| file.reason == OWN_OUTPUT)
    }

    /// An error that says why a gate has nothing to go by.
    pub fn require_not_empty(&self) -> Result<()> {
        ensure!(
            !self.is_empty() || !self.is_narrowed,
            "`git diff {}` changes nothing that --path names",
            self.revisions
        );
        ensure!(
            !self.is_empty(),
            "`git diff {}` is empty, so there is nothing to review. For a branch's commits, give a range such as main...HEAD",
            self.revisions
        );
        Ok(())
    }

    /// It is the same for the same required lines, whatever commits they are in.
    pub fn digest(&self) -> Digest {
        let mut hasher = Hasher::default();
        for file in &self.files {
            let facts = (
                &file.path,
                &file.old_name,
                Digest::of(&file.old),
                file.digest(),
                &file.wanted,
            );
            hasher.update(serde_json::json!(facts).to_string().as_bytes());
        }
        hasher.finish()
    }

    pub fn file_changes(&self) -> Vec<FileChange<'_>> {
        self.files.iter().map(ChangedFile::as_change).collect()
    }

    /// The command that shows the change to some files, and those of them that it cannot show. It is run in `folder`.
    pub fn how_to_show<'a>(
        &self,
        revisions: &str,
        files: &[&'a ChangedFile],
        folder: &Path,
    ) -> (Option<String>, Vec<&'a ChangedFile>) {
        let (apart, in_diff): (Vec<&ChangedFile>, Vec<_>) = files
            .iter()
            .partition(|file| file.visibility == Visibility::OnlyAsFile);
        let mut flags = std::collections::BTreeSet::new();
        let mut names: Vec<&str> = Vec::new();
        for file in &in_diff {
            match &file.visibility {
                Visibility::InSubmodule(name) => {
                    flags.insert("--submodule=diff ");
                    names.push(name);
                }
                other => {
                    flags.extend((*other == Visibility::WithText).then_some("--text "));
                    // With one of its names alone, git would show a renamed file as new.
                    names.extend([&*file.old_name, &file.name]);
                }
            }
        }
        names.dedup();
        let start = if folder == &*self.top { "" } else { ":/" };
        let quoted = names.iter().map(|name| {
            shlex::try_quote(&format!("{start}{name}"))
                .unwrap_or_default()
                .into_owned()
        });
        let command = format!(
            "git diff {}{revisions} -- {}",
            String::from_iter(flags),
            Vec::from_iter(quoted).join(" ")
        );
        ((!names.is_empty()).then_some(command), apart)
    }
}

/// Whether a word names a commit of the repository that `folder` is in.
pub fn is_commit(folder: &Path, word: &str) -> bool {
    Repository {
        top: folder.to_owned(),
    }
    .is_commit(word)
}

fn excuse(file: &Collected, policy: &Policy, top: &Path, own_files: &[PathBuf]) -> Option<String> {
    let FilePatch { old, new } = &file.patch;
    let starts_as_output = |(ending, start, inside): &(&str, &str, &str)| {
        new.name
            .extension()
            .is_some_and(|own| own.eq_ignore_ascii_case(ending))
            && new.bytes.starts_with(start.as_bytes())
            && memchr::memmem::find(&new.bytes, inside.as_bytes()).is_some()
    };
    if file.is_untracked
        && (own_files.contains(&top.join(&new.name)) || OWN_OUTPUTS.iter().any(starts_as_output))
    {
        return Some(OWN_OUTPUT.to_owned());
    }
    // To move a file among the excused ones takes it from where it was.
    policy.excuse(&old.name).and(policy.excuse(&new.name))
}

/// Keeps the files under `paths`. One that names only excused files brings them back.
fn narrow(
    files: &mut Vec<(Option<String>, Collected)>,
    top: &Path,
    paths: &[PathBuf],
) -> Result<()> {
    let is_under = |file: &Collected, place: &Path| {
        [&file.patch.old.name, &file.patch.new.name]
            .iter()
            .any(|name| top.join(name).starts_with(place))
    };
    let places = Vec::from_iter(paths.iter().map(|path| real_path(path)));
    for place in &places {
        let mut own = Vec::from_iter(files.iter_mut().filter(|(_, file)| is_under(file, place)));
        ensure!(
            !own.is_empty() || place.exists(),
            "cannot find {}",
            place.display()
        );
        if place != top && own.iter().all(|(excuse, _)| excuse.is_some()) {
            own.iter_mut().for_each(|(excuse, _)| *excuse = None);
        }
    }
    files.retain(|(_, file)| places.is_empty() || places.iter().any(|place| is_under(file, place)));
    Ok(())
}
