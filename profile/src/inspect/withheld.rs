//! What became of the files that a worker was not meant to see.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use super::{Finding, FindingKind, Run, TaskIndex, WithheldRow, coverage::Watch};
use crate::{
    record::{Exposure, Handoff},
    vocabulary::{Access, WithheldResult},
};

/// One withheld file, over all the handoffs that sealed it.
#[derive(Default)]
struct WithheldFile<'a> {
    /// It has none if it came to a withheld folder later, or had gone by then.
    sealed_by: Vec<&'a Handoff>,
    linked: bool,
    quotes: Vec<(&'a Handoff, &'a Exposure)>,
}

impl WithheldFile<'_> {
    /// What a worker itself puts in a withheld folder is not withheld from it, unless it replaces a sealed file.
    fn is_own_work_of(&self, run: &Run) -> bool {
        self.sealed_by
            .iter()
            .all(|handoff| handoff.run > run.number && handoff.worker == run.worker)
    }
}

/// What one run or one message says of one file.
enum Verdict {
    /// With the words for how.
    Shown(String),
    Opened,
    Unknown(String),
    Unseen,
}

impl Verdict {
    fn result(&self) -> WithheldResult {
        match self {
            Self::Shown(_) => WithheldResult::Shown,
            Self::Opened => WithheldResult::Opened,
            Self::Unknown(_) => WithheldResult::Unknown,
            Self::Unseen => WithheldResult::Unseen,
        }
    }
}

/// A row for each file, with the worst that any run says of it, and the findings.
pub(super) fn judge_all(index: &TaskIndex) -> (Vec<WithheldRow>, Vec<Finding>) {
    let mut rows = Vec::new();
    let mut findings = Vec::new();
    for (path, file) in withheld_files(index) {
        let (run, verdict) = worst_verdict(index, &path, &file);
        let mut row = WithheldRow {
            path: path.as_path().into(),
            result: verdict.result(),
            reason: None,
            since: file
                .sealed_by
                .first()
                .map(|first| first.envelope.recorded_at),
        };
        match verdict {
            Verdict::Shown(mut message) => {
                if let Some(first) = file.sealed_by.first()
                    && first.number > 1
                {
                    message += &format!("; handoff {} was the first to withhold it", first.number);
                }
                findings.push(
                    FindingKind::WITHHELD_SHOWN
                        .in_run(run, message)
                        .about(&path),
                );
            }
            Verdict::Opened => {
                let message =
                    "the worker opened it, and nothing says whether its text reached a model";
                findings.push(
                    FindingKind::WITHHELD_OPENED
                        .in_run(run, message)
                        .about(&path),
                );
            }
            Verdict::Unknown(reason) => row.reason = Some(reason),
            Verdict::Unseen => {}
        }
        rows.push(row);
    }
    (rows, findings)
}

fn withheld_files<'a>(index: &TaskIndex<'a>) -> BTreeMap<PathBuf, WithheldFile<'a>> {
    let mut files: BTreeMap<PathBuf, WithheldFile> = BTreeMap::new();
    let mut folders: BTreeMap<&Path, u32> = BTreeMap::new();
    for handoff in &index.records.handoffs {
        for place in &handoff.withheld {
            if place.folder {
                folders.entry(&place.path).or_insert(handoff.run);
            } else {
                files.entry(place.path.to_path_buf()).or_default();
            }
            for sealed in place.manifest.iter() {
                let file = files.entry(sealed.path.to_path_buf()).or_default();
                file.sealed_by.push(handoff);
                file.linked |= sealed.linked;
            }
            for quoted in &place.quoted {
                files
                    .entry(quoted.path.to_path_buf())
                    .or_default()
                    .quotes
                    .push((handoff, &quoted.exposure));
            }
        }
    }
    for (folder, first_run) in &folders {
        for run in index.runs.iter().filter(|run| run.number >= *first_run) {
            for path in newcomers(run, folder) {
                files.entry(path.to_owned()).or_default();
            }
        }
    }
    for run in &index.runs {
        for output in run.end.iter().flat_map(|end| &end.outputs) {
            let is_in_withheld_folder = folders.iter().any(|(folder, first_run)| {
                *first_run <= run.number && output.path.starts_with(folder)
            });
            // A declared folder also has what somebody else put there.
            let was_seen_written = output.known_by.iter().any(|way| way != "declared");
            if is_in_withheld_folder
                && was_seen_written
                && let Some(file) = files.get(&*output.path)
                && file.is_own_work_of(run)
            {
                files.remove(&*output.path);
            }
        }
    }
    files
}

/// The files in a withheld folder that a run may have had. No handoff need have sealed them.
fn newcomers<'a>(run: &Run<'a>, folder: &Path) -> Vec<&'a Path> {
    let mut paths = Vec::new();
    if let Some(tools) = run.tools() {
        paths.extend(tools.searches.exposures.keys());
    }
    if !run
        .tools()
        .is_some_and(|tools| tools.searches.looked_for_withheld(1) && tools.first_gap().is_none())
    {
        let opened = run
            .kernel
            .all_seen()
            .filter(|(_, seen)| !seen.opens.is_empty() && !seen.made());
        paths.extend(opened.map(|(path, _)| path));
    }
    paths.retain(|path| path.starts_with(folder));
    paths
}

fn worst_verdict(index: &TaskIndex, path: &Path, file: &WithheldFile) -> (u32, Verdict) {
    let Some(first) = file.sealed_by.first() else {
        return (1, Verdict::Unknown("not_sealed".into()));
    };
    let mut verdicts = Vec::new();
    for (handoff, exposure) in &file.quotes {
        let verdict = match exposure.doubt {
            Some(_) => Verdict::Unknown("quoted".into()),
            None => Verdict::Shown(format!(
                "the message of handoff {} has {} of its own lines",
                handoff.number, exposure.own_lines
            )),
        };
        verdicts.push((handoff.run, verdict));
    }
    for run in index.runs.iter().filter(|run| run.number >= first.run) {
        verdicts.push((run.number, judge_run(run, path, file)));
    }
    let worst = verdicts
        .into_iter()
        .min_by_key(|(_, verdict)| verdict.result());
    worst.unwrap_or((first.run, Verdict::Unknown("no_stream".into())))
}

fn judge_run(run: &Run, path: &Path, file: &WithheldFile) -> Verdict {
    let by_opens = judge_opens(run, path, file);
    let Some(tools) = run.tools() else {
        return by_opens;
    };
    let exposures = tools
        .searches
        .exposures
        .get(path)
        .map_or(&[][..], Vec::as_slice);
    if let Some(shown) = exposures.iter().rfind(|exposure| exposure.doubt.is_none()) {
        return Verdict::Shown(format!(
            "{} of its own lines reached the model",
            shown.own_lines
        ));
    }
    let doubt = exposures.last().and_then(|exposure| exposure.doubt.clone());
    // Only the kernel can clear a file that has no text to compare.
    let is_cleared =
        doubt.as_deref() == Some(Exposure::NO_TEXT) && matches!(by_opens, Verdict::Unseen);
    if !is_cleared && let Some(doubt) = doubt {
        if doubt == Exposure::NO_LINES && matches!(by_opens, Verdict::Opened) {
            return by_opens;
        }
        return Verdict::Unknown(doubt);
    }
    let sealed_in_run = file
        .sealed_by
        .iter()
        .find(|handoff| handoff.run == run.number);
    let Some(handoff) = sealed_in_run else {
        return Verdict::Unknown("not_sealed".into());
    };
    match (tools.first_gap(), by_opens) {
        (None, _) if tools.searches.looked_for_withheld(handoff.number) => Verdict::Unseen,
        // Text that was not all recorded, or not searched for this file, may have come with no open.
        (gap, Verdict::Unseen) if !run.never_started() => {
            Verdict::Unknown(gap.unwrap_or("unsearched").into())
        }
        (_, by_opens) => by_opens,
    }
}

fn judge_opens(run: &Run, path: &Path, file: &WithheldFile) -> Verdict {
    let sealed_by = file.sealed_by.iter().map(|handoff| handoff.number);
    let watch = run
        .kernel
        .watch_of_sealed(path, sealed_by, Some(file.linked));
    match (run.kernel.access(path, watch), watch) {
        (Access::NotOpened, _) if run.may_have_had_input() => {
            Verdict::Unknown("standard_input".into())
        }
        (Access::NotOpened, _) => Verdict::Unseen,
        // A subagent's stream has its siblings' opens too.
        (Access::Opened, _) if run.kernel.is_shared() && !run.answers_for_opens() => {
            Verdict::Unknown("shared".into())
        }
        (Access::Opened, _) => Verdict::Opened,
        (Access::Unknown, Watch::Broken(reason)) => Verdict::Unknown(reason.into()),
        (access, _) => Verdict::Unknown(access.to_string()),
    }
}
