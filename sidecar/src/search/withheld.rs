//! Searches an agent's text for the files that it was not meant to see.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::Result;
use sidelight_lines::{
    Catalog, Doubt, FileEvidence, FileId, Files, Judge, Matches, OtherFile, OwnLines, PieceKind,
    Reach, Tally,
};
use sidelight_profile::{
    Digest, LineSet,
    event::{Event, PathRoute, Route},
    folder::TaskFolder,
    record::{Exposure, Sealed},
};

use super::{SearchRequest, arrivals::note_pieces, kept::KeptVersion, source::AgentText};
use crate::{
    os::files,
    seal::{Walk, hash, withheld::exposure},
    search::workspace::Workspace,
};

/// How many of a withheld folder's files are looked for that no handoff sealed.
const MAX_NEWCOMERS: usize = 20_000;

pub struct WithheldFiles {
    pub last_handoff: u32,
    /// The versions that this run's handoffs sealed.
    sealed: BTreeMap<PathBuf, HashSet<Digest>>,
    folders: BTreeSet<PathBuf>,
    /// The latest sealed version of each supplied file.
    supplied: HashMap<PathBuf, Sealed>,
    /// When a file was first withheld, from this task or one above it.
    since: SystemTime,
}

impl WithheldFiles {
    /// Gives `None` if the task withholds nothing.
    pub fn read(folder: &TaskFolder, run: u32) -> Result<Option<Self>> {
        if folder.withheld()?.is_empty() {
            return Ok(None);
        }
        let mut found = Self {
            last_handoff: 0,
            sealed: BTreeMap::new(),
            folders: BTreeSet::new(),
            supplied: HashMap::new(),
            since: SystemTime::now(),
        };
        for handoff in folder.handoffs()? {
            found.last_handoff = handoff.number;
            found.supplied.extend(
                handoff
                    .files()
                    .map(|file| (file.path.to_path_buf(), file.into_owned())),
            );
            for place in &handoff.withheld {
                found.since = found.since.min(handoff.envelope.recorded_at.try_into()?);
                if let Some(since) = place.since {
                    found.since = found.since.min(since.try_into()?);
                }
                if place.folder {
                    found.folders.insert(place.path.to_path_buf());
                }
                if handoff.run == run {
                    for file in place.manifest.iter() {
                        found
                            .sealed
                            .entry(file.path.to_path_buf())
                            .or_default()
                            .insert(file.digest);
                    }
                }
            }
        }
        Ok(Some(found))
    }

    /// An event for each file whose own text came, or may have.
    pub fn search(&self, request: &SearchRequest, text: &AgentText) -> Vec<Event> {
        let workspace = request.workspace();
        let mut catalog = workspace.catalog();
        let mut paths = BTreeSet::from_iter(self.sealed.keys().cloned());
        for folder in &self.folders {
            paths.extend(
                Walk::with_ignored(folder, &request.store)
                    .flatten()
                    .take(MAX_NEWCOMERS),
            );
        }
        let withheld = Vec::from_iter(paths.iter().map(|path| catalog.add(path)));
        for path in self.supplied.keys().filter(|path| workspace.has(path)) {
            catalog.add(path);
        }
        let matches = Matches::find(text.transcripts.received(), &mut catalog, &workspace);
        let mut recipients = text.transcripts.recipient(text.agent, usize::MAX);
        let tallies = self.tally(
            request,
            text,
            &recipients.pieces,
            &workspace,
            &catalog,
            &withheld,
        );

        // What the agent writes does not come to it.
        for (piece, reach) in text
            .transcripts
            .received()
            .pieces()
            .iter()
            .zip(&mut recipients.pieces)
        {
            if piece.kind == PieceKind::Input {
                *reach = Reach::No;
            }
        }
        let judge = Judge::new(&matches, recipients);
        let instructions =
            workspace.unrecorded_instructions(&text.transcripts, &[text.agent], &catalog);
        let mut events = Vec::new();
        workspace.judge(
            &catalog,
            &judge,
            &withheld,
            &instructions,
            |file, evidence| {
                let path = catalog.path(file);
                if let Some(exposure) = self.exposure_of(
                    path,
                    &evidence,
                    tallies.get(&file).unwrap_or(&Tally::default()),
                ) {
                    let mut entry = PathRoute::new(path, Route::new(Route::TRANSCRIPT));
                    entry.exposure = Some(Box::new(exposure));
                    events.push(Event::PathRoute(entry));
                }
            },
        );
        events
    }

    fn tally(
        &self,
        request: &SearchRequest,
        text: &AgentText,
        reaches: &[Reach],
        workspace: &Workspace,
        catalog: &Catalog,
        withheld: &[FileId],
    ) -> HashMap<FileId, Tally> {
        let mut lines = OwnLines::default();
        let mut searched = Vec::new();
        for file in withheld {
            if workspace
                .with_text(catalog.path(*file), |text| lines.add_file(text))
                .is_some()
            {
                searched.push(*file);
            }
        }
        let mut kept = request.kept.outdated();
        kept.retain(|kept| !self.sealed.contains_key(&kept.path));
        let paths = Vec::from_iter(searched.iter().map(|file| catalog.path(*file)));
        let outside = note_pieces(
            &mut lines,
            text,
            reaches,
            &paths,
            self.has_lost_input(&kept),
        );
        if lines.has_any_arrival() {
            let withheld = HashSet::<_>::from_iter(withheld);
            let mut holders = Vec::new();
            let others = catalog.files().filter(|file| !withheld.contains(file));
            workspace.each_text(
                catalog,
                others,
                |file, text| (file, lines.holding(text)),
                |(file, holding)| {
                    holders
                        .extend(holding.map(|holding| (holding, self.holder(catalog.path(file)))))
                },
            );
            let holding = |path: &Path| {
                workspace
                    .with_text(path, |text| lines.holding(text))
                    .flatten()
            };
            for path in outside
                .iter()
                .filter(|path| catalog.find(&path.to_string_lossy()).is_none())
            {
                holders.extend(holding(path).map(|holding| (holding, self.holder(path))));
            }
            for kept in &kept {
                holders.extend(
                    holding(&kept.copy).map(|holding| (holding, self.holder_of_kept(kept))),
                );
            }
            for (holding, holder) in holders {
                lines.note_other_file(&holding, holder);
            }
        }
        searched
            .into_iter()
            .enumerate()
            .map(|(place, file)| (file, lines.tally(place)))
            .collect()
    }

    /// Whether some supplied file has changed, and its sealed text is nowhere to be had.
    fn has_lost_input(&self, kept: &[KeptVersion]) -> bool {
        let kept = kept
            .iter()
            .filter(|kept| self.holder_of_kept(kept) == OtherFile::Supplied);
        let kept_paths = HashSet::<_>::from_iter(kept.map(|kept| &kept.path));
        self.supplied.iter().any(|(path, file)| {
            !self.sealed.contains_key(path) && !kept_paths.contains(path) && !is_as_sealed(file)
        })
    }

    fn holder_of_kept(&self, kept: &KeptVersion) -> OtherFile {
        match self.supplied.get(&kept.path) {
            Some(file) if hash::digest(&kept.copy) == Some(file.digest) => OtherFile::Supplied,
            Some(_) => OtherFile::Edited,
            None if kept.changed_at < self.since => OtherFile::Earlier,
            None => OtherFile::Later,
        }
    }

    fn holder(&self, path: &Path) -> OtherFile {
        let is_earlier = path
            .metadata()
            .is_ok_and(|file| files::changed_at(&file) < self.since);
        match self.supplied.get(path) {
            Some(file) if !is_as_sealed(file) => OtherFile::Edited,
            Some(_) if is_earlier => OtherFile::Supplied,
            None if is_earlier => OtherFile::Earlier,
            // Even a supplied one may be an excerpt, made by a worker from whom the file was withheld.
            _ => OtherFile::Later,
        }
    }

    /// Gives `None` if nothing suggests that any of the file's own text came.
    fn exposure_of(&self, path: &Path, evidence: &FileEvidence, tally: &Tally) -> Option<Exposure> {
        let in_doubt = |code: &str| Some(Exposure::new(tally.own as u64, Some(code.to_owned())));
        let sealed = self.sealed.get(path);
        let no_text = || sealed.and_then(|_| in_doubt(Exposure::NO_TEXT));
        let (digest, lines) = match evidence {
            FileEvidence::Text { digest, lines, .. } => (digest, lines),
            FileEvidence::Binary { doubt: None } => return no_text(),
            FileEvidence::Binary { doubt: Some(_) } => return in_doubt(Exposure::NO_LINES),
            FileEvidence::Unreadable(_) => return in_doubt("unreadable"),
        };
        // All of a file that has no telling line came, in a call that names it.
        let is_sealed = sealed.is_some_and(|versions| versions.contains(digest));
        if !tally.has_telling_lines
            && is_sealed
            && !lines.shown.is_empty()
            && lines.shown.union(&lines.blank) == lines.all_lines()
        {
            return Some(Exposure::new(lines.shown.count(), None));
        }
        if tally.has_trace {
            // Lines that were added since, or a file that was, may be the worker's own.
            return if is_sealed {
                Some(exposure(tally))
            } else {
                in_doubt("changed")
            };
        }
        if sealed.is_some_and(|versions| versions.iter().any(|version| version != digest)) {
            return in_doubt("changed");
        }
        let shared = LineSet::from_ranges(tally.shared.iter().map(|line| [*line; 2]));
        if !lines.shown.is_empty() && shared.is_empty() {
            return in_doubt("few_lines");
        }
        let is_harmless = |doubt: &&Doubt| match doubt {
            Doubt::Elsewhere | Doubt::TellsNothing => true,
            Doubt::Resembles => lines.resembling.without(&shared).is_empty(),
            _ => false,
        };
        match lines.doubts.iter().find(|doubt| !is_harmless(doubt)) {
            Some(doubt) => in_doubt(doubt.code_and_words().0),
            None if tally.has_illegible_lines => no_text(),
            None => None,
        }
    }
}

fn is_as_sealed(file: &Sealed) -> bool {
    match &file.stamp {
        Some(stamp) if files::stamp_at(&file.path).as_ref() == Some(stamp) => true,
        _ => hash::digest(&file.path) == Some(file.digest),
    }
}
