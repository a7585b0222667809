//! Judges many files, with one pass over the received text for each batch of them.

use std::{collections::HashSet, io};

use sidelight_profile::Digest;

use crate::{
    catalog::{Catalog, FileId},
    doubt::Doubt,
    files::{FileContent, Files},
    judge::{Draft, Judge},
    line_evidence::LineEvidence,
    sightings::OtherVersion,
};

/// How much memory may wait for one search of the received text.
const MAX_BATCH_BYTES: usize = 10 << 20;

/// What is known of one file.
#[expect(
    clippy::large_enum_variant,
    reason = "most files are text, and each is handled as it comes"
)]
pub enum FileEvidence {
    Text {
        digest: Digest,
        lines: LineEvidence,
        other_version: OtherVersion,
    },
    /// It has no lines. With no doubt, no call returned it.
    Binary {
        doubt: Option<Doubt>,
    },
    Unreadable(io::Error),
}

/// A file whose lines may have left traces, which are still to be looked for.
struct Waiting {
    file: FileId,
    digest: Digest,
    draft: Draft,
    other_version: OtherVersion,
}

enum Drafted {
    Waiting(Waiting),
    Done(FileId, FileEvidence),
}

impl Judge<'_> {
    /// Gives each of `wanted` to `take`, in any order. `instructions` are the files that the host may have sent unrecorded.
    pub fn judge_files(
        &self,
        files: &impl Files,
        catalog: &Catalog,
        wanted: &[FileId],
        instructions: &HashSet<FileId>,
        mut take: impl FnMut(FileId, FileEvidence) + Send,
    ) {
        let draft = |file: FileId, content: FileContent| match content {
            FileContent::Text(text, bytes) => {
                let doubt = instructions.contains(&file).then_some(Doubt::Instructions);
                let waiting = Waiting {
                    file,
                    digest: Digest::of(bytes),
                    draft: self.draft(file, text, doubt),
                    other_version: self.other_version(file, text),
                };
                if waiting.draft.has_needles() {
                    return Drafted::Waiting(waiting);
                }
                Drafted::Done(file, self.evidence_of(waiting))
            }
            FileContent::Binary => {
                let doubt = self.doubt_of_binary(file);
                Drafted::Done(file, FileEvidence::Binary { doubt })
            }
            FileContent::Unreadable(error) => Drafted::Done(file, FileEvidence::Unreadable(error)),
        };
        let mut batch = Vec::new();
        let mut batch_bytes = 0;
        files.each(
            catalog,
            wanted.iter().copied(),
            draft,
            |drafted| match drafted {
                Drafted::Done(file, evidence) => take(file, evidence),
                Drafted::Waiting(waiting) => {
                    batch_bytes += size_of::<Waiting>() + waiting.draft.size();
                    batch.push(waiting);
                    if batch_bytes > MAX_BATCH_BYTES {
                        self.settle(std::mem::take(&mut batch), &mut take);
                        batch_bytes = 0;
                    }
                }
            },
        );
        self.settle(batch, &mut take);
    }

    fn settle(&self, mut batch: Vec<Waiting>, take: &mut impl FnMut(FileId, FileEvidence)) {
        self.search(&mut Vec::from_iter(
            batch.iter_mut().map(|waiting| &mut waiting.draft),
        ));
        for waiting in batch {
            take(waiting.file, self.evidence_of(waiting));
        }
    }

    fn evidence_of(&self, waiting: Waiting) -> FileEvidence {
        FileEvidence::Text {
            digest: waiting.digest,
            lines: self.conclude(waiting.draft),
            other_version: waiting.other_version,
        }
    }
}
