//! One pass of the matcher over an agent's text, against one version of each file.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use sidelight_lines::{
    Catalog, Doubt, FileEvidence, FileId, Judge, LineEvidence, Matches, PieceKind, Sightings,
};

use super::{cache::Version, named::NamedFiles, source::AgentText};
use crate::{
    os::{files, paths::real_path},
    search::workspace::Workspace,
};

/// What a pass found of one file.
pub struct SearchedVersion {
    pub version: Version,
    pub stamp: Option<String>,
    pub sightings: Sightings,
    /// Whether it was named or shown before the agent's last prompt.
    pub came_in_earlier_turn: bool,
    /// Whether a call that names it returned what could be another version.
    pub has_unexplained_text: bool,
}

pub struct Pass<'a> {
    pub text: &'a AgentText,
    pub workspace: &'a Workspace<'a>,
    pub named: &'a NamedFiles,
    /// The files that the host is said to have loaded, with no word of what it sent.
    pub loaded: &'a BTreeSet<PathBuf>,
}

impl Pass<'_> {
    /// Judges the `wanted` files, and each other that left a trace. Also gives any doubt that falls on every file.
    pub fn run(
        &self,
        mut catalog: Catalog,
        wanted: &BTreeSet<PathBuf>,
    ) -> (BTreeMap<PathBuf, SearchedVersion>, Option<Doubt>) {
        let transcripts = &self.text.transcripts;
        let mut files = BTreeSet::new();
        let mut favoured = Vec::new();
        for path in wanted.iter().filter(|path| self.workspace.has(path)) {
            let file = catalog.add(path);
            files.insert(file);
            if self.named.items.contains(path) || self.named.reported.contains(path) {
                favoured.push(file);
            }
        }
        self.add_instruction_files(&mut catalog);
        let mut matches = Matches::find(transcripts.received(), &mut catalog, self.workspace);
        matches.credit_indirect_runs(&favoured, &catalog, self.workspace);
        let judge = Judge::new(&matches, transcripts.recipient(self.text.agent, usize::MAX));
        files.extend(judge.touched_files());
        files.extend(judge.files_in_doubt());
        let mut stamps = BTreeMap::from_iter(
            files
                .iter()
                .map(|file| (*file, files::stamp_at(catalog.path(*file)))),
        );

        let sightings = judge.sightings();
        let suspect_names = judge.names_fetched_from_elsewhere();
        let last_prompt = transcripts.conversation(self.text.agent).last_prompt();
        let mut judged = BTreeMap::new();
        let take = |file: FileId, evidence: FileEvidence| {
            let path = catalog.path(file);
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let mut version = Version {
                conclusive: judge.is_conclusive(),
                other_version_possible: suspect_names.contains(&*name),
                ..Version::default()
            };
            let mut has_unexplained_text = false;
            match evidence {
                FileEvidence::Text {
                    digest,
                    lines,
                    other_version,
                } => {
                    version.digest = Some(digest);
                    version.lines = LineEvidence {
                        shown_to: BTreeMap::new(),
                        was_read: false,
                        ..lines
                    };
                    version.other_version_shown = other_version.is_listed;
                    has_unexplained_text = other_version.has_much_text;
                }
                FileEvidence::Binary { doubt } => version.lines.doubts.extend(doubt),
                FileEvidence::Unreadable(_) => {
                    version.lines.doubts.insert(Doubt::Unsearched);
                }
            }
            let sightings = sightings.get(&file).copied().unwrap_or_default();
            let found = SearchedVersion {
                version,
                stamp: stamps.remove(&file).flatten(),
                sightings,
                came_in_earlier_turn: sightings
                    .first_piece
                    .is_some_and(|first| first < last_prompt),
                has_unexplained_text,
            };
            judged.insert(path.to_owned(), found);
        };
        let in_doubt = self.instructions_in_doubt(&catalog);
        self.workspace
            .judge(&catalog, &judge, &Vec::from_iter(files), &in_doubt, take);
        (judged, judge.doubt_of_every_file())
    }

    /// Instructions may be from files outside the folder, or from ignored ones.
    fn add_instruction_files(&self, catalog: &mut Catalog) {
        let pieces = self.text.transcripts.received().pieces().iter();
        let instructions = pieces.filter(|piece| piece.kind == PieceKind::Instructions);
        for name in instructions.flat_map(|piece| piece.origin.arguments.lines()) {
            if name.starts_with('/') && catalog.find(name).is_none() && Path::new(name).is_file() {
                let file = catalog.add(&real_path(name.as_ref()));
                catalog.add_alias(name, file);
            }
        }
    }

    fn instructions_in_doubt(&self, catalog: &Catalog) -> std::collections::HashSet<FileId> {
        let transcripts = &self.text.transcripts;
        let agent = self.text.agent;
        let mut in_doubt = self
            .workspace
            .unrecorded_instructions(transcripts, &[agent], catalog);
        if !transcripts.agent(agent).has_instructions {
            let paths = self.named.instructions.iter().chain(self.loaded);
            in_doubt.extend(paths.filter_map(|path| catalog.find(&path.to_string_lossy())));
        }
        in_doubt
    }
}
