//! Verdicts: how each claim stands against what was supplied and what was observed.

mod searched;
mod unsupplied;

use std::{cell::OnceCell, collections::HashSet, path::Path};

use super::{
    Reported, Run, TaskIndex,
    coverage::{FileActivity, StreamIndex},
    lines,
    lines::{Fit, Returned},
    matched,
    matched::Shortfall,
    reports::{Claims, Target},
    supply::Supply,
};
use crate::{
    Digest, TaskId,
    inspect::byte_ranges,
    report::Claim,
    vocabulary::{Access, Delivery, Scope, Trigger, Verdict},
};

/// What a verdict rests on.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Basis<'a> {
    Inline,
    Hash,
    NoOpen,
    NeverOpened,
    Digest,
    /// Only this many bytes were requested, of a file of this size.
    ByteRanges(u64, u64),
    Lines,
    TooFewLines(Shortfall),
    /// The lines that the worker lacked may have been shown to this subagent of its own.
    Subagent(&'a TaskId),
    PriorNotFound,
    /// Whether it is known that no line reached the model.
    OpenedButUnread(bool),
    /// Nothing decides it, for this reason.
    Undecided(&'static str),
}

impl Basis<'_> {
    fn verdict(self) -> (Verdict, &'static str) {
        match self {
            Self::Inline => (Verdict::Consistent, "inline"),
            Self::Hash => (Verdict::Consistent, "requested_hash"),
            Self::NoOpen => (Verdict::Consistent, "not_opened"),
            Self::NeverOpened => (Verdict::Contradicted, "not_opened"),
            Self::Digest => (Verdict::Contradicted, "digest"),
            Self::ByteRanges(..) => (Verdict::Contradicted, "byte_ranges"),
            Self::PriorNotFound => (Verdict::Unchecked, "prior_not_found"),
            Self::Lines | Self::OpenedButUnread(true) => (Verdict::Consistent, "lines"),
            Self::TooFewLines(_) => (Verdict::Contradicted, "lines"),
            Self::Subagent(_) => (Verdict::Unchecked, "subagent"),
            Self::OpenedButUnread(false) => (Verdict::Unchecked, "opened"),
            Self::Undecided(why) => (Verdict::Unchecked, why),
        }
    }
}

/// One claim about one file, and its verdict.
pub(super) struct CheckedClaim<'a> {
    pub report: &'a Claims<'a>,
    pub target: &'a Target<'a>,
    pub path: &'a Path,
    pub basis: Basis<'a>,
}

impl CheckedClaim<'_> {
    pub fn row(&self) -> Reported {
        let (verdict, basis) = self.basis.verdict();
        let folder = self
            .target
            .members
            .as_ref()
            .map(|_| (&self.target.path).into());
        let claim = self.target.claim.clone();
        Reported {
            report: self.report.number,
            run: self.report.run,
            claim,
            folder,
            verdict,
            basis,
            subagent: match self.basis {
                Basis::Subagent(task) => Some(task.clone()),
                _ => None,
            },
        }
    }
}

/// Judges each run's report, and the late ones.
pub(super) fn judge_all<'a>(index: &'a TaskIndex<'a>) -> Vec<CheckedClaim<'a>> {
    let mut checked = Vec::new();
    for report in index.reports.iter().filter(|report| !report.superseded) {
        let checker = ClaimChecker {
            index,
            report,
            history: index.history(report.run).collect(),
            searches: index
                .run(report.run)
                .and_then(Run::tools)
                .map_or(0..0, |tools| tools.searches.span_of_report(report.number)),
            reached: OnceCell::new(),
        };
        for target in &report.targets {
            let own = [target.path.as_path()];
            let paths = target.members.as_deref().unwrap_or(&own).iter();
            let mut entry: Vec<_> = paths
                .map(|&path| CheckedClaim {
                    report,
                    target,
                    path,
                    basis: checker.judge(path, target),
                })
                .collect();
            // Parts of a folder need not take in a part of each of its files.
            let is_contradicted =
                |claim: &CheckedClaim| claim.basis.verdict().0 == Verdict::Contradicted;
            if target.claim.scope == Scope::SelectedSections && !entry.iter().all(is_contradicted) {
                for claim in entry.iter_mut().filter(|claim| is_contradicted(claim)) {
                    claim.basis = Basis::Undecided("part_of_folder");
                }
            }
            checked.append(&mut entry);
        }
    }
    checked
}

/// The evidence that bears on one report.
struct ClaimChecker<'a> {
    index: &'a TaskIndex<'a>,
    report: &'a Claims<'a>,
    /// The runs of the worker that wrote it, oldest first.
    history: Vec<&'a Run<'a>>,
    /// Which of the searches in its own run's `tools` stream bear on it.
    searches: std::ops::Range<usize>,
    /// The contents that are supplied under two names, and reached the worker under one of them.
    reached: OnceCell<HashSet<Digest>>,
}

impl<'a> ClaimChecker<'a> {
    fn judge(&self, path: &Path, target: &Target) -> Basis<'a> {
        let basis = self.judge_by_evidence(path, target);
        match basis.verdict().0 {
            Verdict::Consistent if self.goes_past_the_end(path, target.claim) => {
                Basis::Undecided("past_end")
            }
            Verdict::Contradicted if self.may_have_had_unseen_input() => {
                Basis::Undecided("standard_input")
            }
            _ => basis,
        }
    }

    /// Whether a claim names a line that no known version of the file has.
    fn goes_past_the_end(&self, path: &Path, claim: &Claim) -> bool {
        let supplied = self
            .index
            .supplies
            .of(path)
            .iter()
            .map(|supply| supply.file.lines);
        let returned = self
            .seen(path)
            .flat_map(|seen| &seen.returned)
            .filter_map(|lines| lines.total);
        let searched = self
            .found(path)
            .versions
            .into_iter()
            .map(matched::last_line);
        let last_claimed = claim
            .sections
            .iter()
            .filter_map(|section| section.lines)
            .map(|[_, last]| last)
            .max();
        match (last_claimed, supplied.chain(returned).chain(searched).max()) {
            (Some(claimed), Some(last)) => claim.scope != Scope::NotRead && claimed > last,
            _ => false,
        }
    }

    fn may_have_had_unseen_input(&self) -> bool {
        let has_whole_transcript = self
            .searched_stream()
            .is_some_and(|tools| tools.first_gap().is_none());
        !has_whole_transcript && self.history.iter().any(|run| run.may_have_had_input())
    }

    fn judge_by_evidence(&self, path: &Path, target: &Target) -> Basis<'a> {
        let claim = target.claim;
        if self
            .history
            .last()
            .is_some_and(|run| run.is_from_transcript())
        {
            return self.judge_afterwards(path, claim);
        }
        let supplies: Vec<&Supply> = self
            .index
            .supplies
            .before(path, self.report.sequence)
            .collect();
        let version = supplies
            .iter()
            .rev()
            .find(|s| claim.digest.is_none_or(|digest| digest == s.file.digest));
        if target.members.is_none() && self.digest_disagrees(path, claim, &supplies) {
            return Basis::Digest;
        }
        match claim.scope {
            Scope::NotRead => return self.judge_not_read(path, target.linked, &supplies),
            Scope::ReusedPrior => {
                return judge_prior(
                    target,
                    version.map(|supply| supply.file.digest).or(claim.digest),
                );
            }
            Scope::IntegrityCheckOnly if self.hashed_on_request(path, claim) => return Basis::Hash,
            Scope::IntegrityCheckOnly | Scope::Full | Scope::SelectedSections => {}
        }
        if version.is_none() && !supplies.is_empty() {
            return Basis::Undecided("other_version");
        }
        if version.is_some_and(|version| self.is_inline(claim, version, &supplies)) {
            return Basis::Inline;
        }
        if self.searched_stream().is_some() {
            return self.judge_by_search(path, target, version.copied(), &supplies);
        }
        match version {
            Some(version) => self.judge_reading(path, claim, version, &supplies),
            None => self.judge_unsupplied(path, target),
        }
    }

    /// The most that any of the worker's runs saw.
    fn access(&self, path: &Path, linked: Option<bool>) -> Access {
        self.history
            .iter()
            .map(|run| self.access_in(run, path, linked))
            .min_by_key(rank)
            .unwrap_or(Access::Unknown)
    }

    fn access_in(&self, run: &Run, path: &Path, linked: Option<bool>) -> Access {
        let supplies = self.index.supplies.of(path);
        let linked = supplies
            .iter()
            .map(|supply| supply.file.linked)
            .chain(linked)
            .reduce(|a, b| a || b);
        run.kernel
            .access(path, run.kernel.watch(path, supplies, linked))
    }

    fn seen(&self, path: &Path) -> impl Iterator<Item = &FileActivity<'a>> {
        self.history
            .iter()
            .flat_map(|run| run.sources())
            .filter_map(move |source| source.seen(path))
    }

    /// Whether the file may have had a version that the sidecar never hashed.
    fn may_have_changed(&self, path: &Path) -> bool {
        self.seen(path).any(|seen| {
            let differs = seen
                .hash_checks
                .iter()
                .any(|check| check.result != crate::vocabulary::HashResult::Match);
            seen.touched || differs || seen.hashed(Trigger::Return).next().is_some()
        })
    }

    fn digest_disagrees(&self, path: &Path, claim: &Claim, supplies: &[&Supply]) -> bool {
        let Some(digest) = claim.digest else {
            return false;
        };
        let checked = self
            .seen(path)
            .flat_map(|seen| &seen.hash_checks)
            .filter_map(|check| check.digest);
        let mut computed = supplies
            .iter()
            .map(|supply| supply.file.digest)
            .chain(checked);
        // Only the return looks for a change, and it looks at none that comes after it.
        let settled = !self.report.late && self.history.iter().all(|run| run.end.is_some());
        let other_route =
            claim.via.is_some() || claim.scope == Scope::ReusedPrior || self.may_have_changed(path);
        !supplies.is_empty() && settled && !other_route && computed.all(|known| known != digest)
    }

    fn hashed_on_request(&self, path: &Path, claim: &Claim) -> bool {
        let mut checks = self
            .seen(path)
            .flat_map(|seen| seen.hashed(Trigger::WorkerRequest));
        checks.any(|check| claim.digest.is_none() || check.digest == claim.digest)
    }

    fn judge_not_read(&self, path: &Path, linked: Option<bool>, supplies: &[&Supply]) -> Basis<'a> {
        let has_lines = match self.searched_stream() {
            Some(_) => self.any_lines_by_search(path),
            None => self
                .lines(path, supplies)
                .map(|returned| !returned.lines.is_empty()),
        };
        let is_known_unshown = has_lines == Some(false);
        if let Some(run) = self.history.last()
            && run.answers_for_opens()
            && self.access_in(run, path, linked) == Access::Opened
        {
            return Basis::OpenedButUnread(is_known_unshown);
        }
        let access = self.access(path, linked);
        if is_known_unshown && access != Access::NotOpened {
            return Basis::Lines;
        }
        if has_lines == Some(true) {
            return Basis::Undecided("opened");
        }
        if access != Access::NotOpened {
            return Basis::Undecided(access.as_str());
        }
        if supplies
            .iter()
            .any(|supply| supply.file.delivery != Delivery::Path)
        {
            return Basis::Undecided("inline");
        }
        Basis::NoOpen
    }

    fn is_inline(&self, claim: &Claim, version: &Supply, supplies: &[&Supply]) -> bool {
        let worker = self.history.last().map(|run| run.worker);
        let in_prompt = |supply: &&Supply| {
            supply.file.delivery == Delivery::Inline
                && supply.file.digest == version.file.digest
                && Some(supply.handoff.worker) == worker
        };
        claim.scope != Scope::IntegrityCheckOnly && supplies.iter().any(in_prompt)
    }

    fn judge_reading(
        &self,
        path: &Path,
        claim: &Claim,
        version: &Supply,
        supplies: &[&Supply],
    ) -> Basis<'a> {
        let by_lines = self.judge_lines(path, claim, supplies);
        if by_lines == Some(Basis::Lines) {
            return Basis::Lines;
        }
        let access = self.access(path, None);
        let has_returned_lines = self.seen(path).any(|seen| !seen.returned.is_empty());
        let contradiction = if access == Access::NotOpened && !has_returned_lines {
            Some(Basis::NeverOpened)
        } else if by_lines.is_none() && access == Access::Opened && claim.scope == Scope::Full {
            self.too_few_bytes(path, version)
        } else {
            by_lines
        };
        let Some(contradiction) = contradiction else {
            return Basis::Undecided(access.as_str());
        };
        match self.other_route(path, claim, version, supplies) {
            Some(route) => Basis::Undecided(route),
            None => contradiction,
        }
    }

    fn tools(&self) -> Vec<&'a StreamIndex<'a>> {
        self.history.iter().filter_map(|run| run.tools()).collect()
    }

    /// The lines returned to the worker, if each of its runs bounds them.
    fn lines(&self, path: &Path, supplies: &[&Supply]) -> Option<Returned> {
        let streams = self.tools();
        if streams.len() != self.history.len() {
            return None;
        }
        lines::returned(&streams, path, supplies.iter().copied()).ok()
    }

    fn judge_lines(&self, path: &Path, claim: &Claim, supplies: &[&Supply]) -> Option<Basis<'a>> {
        if claim.scope == Scope::IntegrityCheckOnly {
            return None;
        }
        let lines = self.lines(path, supplies)?;
        match lines.fit(claim) {
            Fit::Covered => Some(Basis::Lines),
            // A change moves the lines.
            Fit::Short { .. } if self.may_have_changed(path) => None,
            Fit::Short { claimed, returned } => Some(Basis::TooFewLines(Shortfall {
                claimed,
                shown: returned,
                undecided: 0,
                total: lines.total?,
            })),
            Fit::Untold => None,
        }
    }

    /// A way for the content to have come that the kernel's record of this file does not show.
    fn other_route(
        &self,
        path: &Path,
        claim: &Claim,
        version: &Supply,
        supplies: &[&Supply],
    ) -> Option<&'static str> {
        if claim.via.is_some() {
            Some("via")
        } else if supplies
            .iter()
            .any(|supply| supply.file.delivery != Delivery::Path)
        {
            Some("other_delivery")
        } else if supplies
            .iter()
            .any(|supply| supply.item.is_some_and(|item| item.quoted))
        {
            Some("quoted")
        } else if self.tools_leave_a_way(path) {
            Some("other_route")
        } else if version.file.size == 0 {
            Some("empty_file")
        } else if self.was_outlived() {
            Some("left_running")
        } else if self.reached().contains(&version.file.digest) {
            Some("same_content")
        } else {
            None
        }
    }

    fn tools_leave_a_way(&self, path: &Path) -> bool {
        let mut tools = self.tools();
        // Hooks that never fired leave the kernel's stream to speak alone.
        tools.retain(|tools| tools.is_available() || !tools.is_searched());
        let has_gap = |tools: &&StreamIndex| tools.is_available() && tools.first_gap().is_some();
        lines::route(&tools, path).is_some() || tools.iter().any(has_gap)
    }

    /// Whether a process of the worker's lived on after a return, and could open files unwatched before this report.
    fn was_outlived(&self) -> bool {
        self.history.iter().any(|run| {
            let unwatched_since = self.report.late || run.number != self.report.run;
            let left_running = run.end.and_then(|end| end.outcome.left_running);
            unwatched_since && left_running.is_some_and(|count| count > 0)
        })
    }

    fn reached(&self) -> &HashSet<Digest> {
        self.reached.get_or_init(|| {
            let mut groups = self.index.supplies.by_digest(self.report.sequence);
            groups.retain(|_, files| {
                let reached = |file: &&crate::record::Sealed| {
                    file.delivery != Delivery::Path
                        || self.access(&file.path, None) != Access::NotOpened
                };
                files.windows(2).any(|pair| pair[0].path != pair[1].path)
                    && files.iter().any(reached)
            });
            groups.into_keys().collect()
        })
    }

    fn too_few_bytes(&self, path: &Path, version: &Supply) -> Option<Basis<'a>> {
        let mut all = Vec::new();
        for run in self
            .history
            .iter()
            .filter(|run| self.access_in(run, path, None) != Access::NotOpened)
        {
            let watch = run.kernel.watch(
                path,
                self.index.supplies.of(path),
                Some(version.file.linked),
            );
            all.extend(run.kernel.byte_ranges(path, watch)?);
        }
        let size = version.file.size;
        let requested = byte_ranges::covered(&byte_ranges::merge(all), [0, size]);
        if requested >= size || self.may_have_changed(path) {
            return None;
        }
        Some(Basis::ByteRanges(requested, size))
    }
}

fn rank(access: &Access) -> u8 {
    match access {
        Access::Opened => 0,
        Access::OpenedUnattributed => 1,
        Access::Unknown => 2,
        Access::NotOpened => 3,
    }
}

/// A prior reading is itself a claim, so finding it supports nothing.
fn judge_prior(target: &Target, digest: Option<Digest>) -> Basis<'static> {
    match digest {
        Some(digest) if target.prior_readings.contains(&digest) => Basis::Undecided("prior"),
        _ => Basis::PriorNotFound,
    }
}
