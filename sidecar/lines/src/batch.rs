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
const MAX_BATCH_BYTES: usize = 24 << 20;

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

enum Drafted {
    Text(Digest, Draft, OtherVersion),
    Done(FileEvidence),
}

impl Judge<'_> {
    /// Gives each of `wanted` to `take`, in their order. `instructions` are the files that the host may have sent unrecorded.
    pub fn judge_files(
        &self,
        files: &impl Files,
        catalog: &Catalog,
        wanted: &[FileId],
        instructions: &HashSet<FileId>,
        mut take: impl FnMut(FileId, FileEvidence) + Send,
    ) {
        let draft = |file: FileId, content: FileContent| {
            let drafted = match content {
                FileContent::Text(text, bytes) => {
                    let doubt = instructions.contains(&file).then_some(Doubt::Instructions);
                    Drafted::Text(
                        Digest::of(bytes),
                        self.draft(file, text, doubt),
                        self.other_version(file, text),
                    )
                }
                FileContent::Binary => Drafted::Done(FileEvidence::Binary {
                    doubt: self.doubt_of_binary(file),
                }),
                FileContent::Unreadable(error) => Drafted::Done(FileEvidence::Unreadable(error)),
            };
            (file, drafted)
        };
        let mut batch = Vec::new();
        let mut batch_bytes = 0;
        files.each(catalog, wanted.iter().copied(), draft, |(file, drafted)| {
            if let Drafted::Text(_, draft, _) = &drafted {
                batch_bytes += draft.size();
            }
            batch.push((file, drafted));
            if batch_bytes > MAX_BATCH_BYTES {
                settle(self, std::mem::take(&mut batch), &mut take);
                batch_bytes = 0;
            }
        });
        settle(self, batch, &mut take);
    }
}

fn settle(
    judge: &Judge,
    mut batch: Vec<(FileId, Drafted)>,
    take: &mut impl FnMut(FileId, FileEvidence),
) {
    let drafts = batch.iter_mut().filter_map(|(_, drafted)| match drafted {
        Drafted::Text(_, draft, _) => Some(draft),
        Drafted::Done(_) => None,
    });
    judge.search(&mut Vec::from_iter(drafts));
    for (file, drafted) in batch {
        match drafted {
            Drafted::Text(digest, draft, other_version) => take(
                file,
                FileEvidence::Text {
                    digest,
                    lines: judge.conclude(draft),
                    other_version,
                },
            ),
            Drafted::Done(evidence) => take(file, evidence),
        }
    }
}
