//! Verdicts in a run whose received text was searched for the files' lines.
//!
//! Each search covers its whole conversation, so only the report's own run counts. An earlier run may have been
//! another conversation.

use std::path::{Component, Path, PathBuf};

use super::{Basis, ClaimChecker, StreamIndex, Supply, Target};
use crate::{
    event::{MatchedLines, Route},
    inspect::{matched, searches::SearchedFile},
    report::Claim,
    vocabulary::{Access, Delivery, Role, Scope},
};

impl<'a> ClaimChecker<'a> {
    pub(super) fn searched_stream(&self) -> Option<&'a StreamIndex<'a>> {
        let tools = self.history.last()?.tools()?;
        tools.is_searched().then_some(tools)
    }

    pub(super) fn found(&self, path: &Path) -> SearchedFile<'a> {
        match self.history.last().and_then(|run| run.tools()) {
            Some(tools) => tools.searches.last_within(path, self.searches.clone()),
            None => SearchedFile::default(),
        }
    }

    fn has_gap(&self) -> bool {
        self.searched_stream()
            .is_none_or(|tools| tools.first_gap().is_some())
    }

    /// In a task that was made from a transcript, the lines were matched against a later version of the file. That can
    /// support a claim, and never contradicts one.
    pub(super) fn judge_afterwards(&self, path: &Path, claim: &Claim) -> Basis<'a> {
        if is_about_lines(claim) && supports(&self.found(path), claim, claim.digest) {
            return Basis::Lines;
        }
        Basis::Undecided("later_version")
    }

    /// Whether any line of a file was shown, if that is known.
    pub(super) fn any_lines_by_search(&self, path: &Path) -> Option<bool> {
        let versions = self.found(path).versions;
        if versions.iter().any(|version| !version.shown.is_empty()) {
            return Some(true);
        }
        let is_absent = |version: &&MatchedLines| {
            matched::has_no_lines(version) && !version.other_version_shown
        };
        let is_of_right_version = versions.iter().any(|version| !version.changed);
        if is_of_right_version && versions.iter().all(is_absent) && !self.has_gap() {
            return Some(false);
        }
        None
    }

    /// `sealed` is the supplied version that the claim is about.
    pub(super) fn judge_by_search(
        &self,
        path: &Path,
        target: &Target,
        sealed: Option<&Supply>,
        supplies: &[&Supply],
    ) -> Basis<'a> {
        let claim = target.claim;
        let found = self.found(path);
        if is_about_lines(claim) && supports(&since(&found, sealed), claim, claim.digest) {
            return Basis::Lines;
        }
        let undecided = Basis::Undecided(match sealed {
            Some(_) => self.access(path, None).as_str(),
            None => "not_supplied",
        });
        let is_never_opened = match sealed {
            Some(sealed) => {
                sealed.file.size > 0
                    && self.access(path, None) == Access::NotOpened
                    && !self.was_outlived()
            }
            None => self.is_never_opened(path, target),
        };
        let Some(basis) = self.contradiction(&found, target, is_never_opened) else {
            return undecided;
        };
        if self.has_supporting_namesake(path, target) {
            return Basis::Undecided("other_folder");
        }
        self.excuse(path, &found, claim, supplies).unwrap_or(basis)
    }

    /// Whether the claim is true of a file that its relative path leads to from another folder, where the agent may be.
    fn has_supporting_namesake(&self, path: &Path, target: &Target) -> bool {
        let (Some(resolved), Some(tools)) = (target.resolved, self.searched_stream()) else {
            return false;
        };
        if resolved.written.has_root() || target.members.is_some() {
            return false;
        }
        let is_upward = |part: &Component| matches!(part, Component::CurDir | Component::ParentDir);
        let ending = PathBuf::from_iter(resolved.written.components().skip_while(is_upward));
        let is_claimed_itself = |other: &Path| {
            self.report
                .targets
                .iter()
                .any(|target| target.path == other)
        };
        tools.reached_with_ending(&ending).any(|other| {
            other != path
                && !is_claimed_itself(other)
                && supports(&self.found(other), target.claim, target.claim.digest)
        })
    }

    /// What speaks against a claim, in every version of the file that was searched for.
    fn contradiction(
        &self,
        found: &SearchedFile,
        target: &Target,
        is_never_opened: bool,
    ) -> Option<Basis<'a>> {
        let claim = target.claim;
        let versions = &found.versions;
        if versions.is_empty() {
            // It was not there to be searched for. Turns that this run did not watch may have held it.
            let tools = self.searched_stream()?;
            let is_missing = target.resolved.is_some_and(|resolved| resolved.missing);
            let has_unwatched_turns = [Route::EARLIER_TURNS, Route::PARENT]
                .iter()
                .any(|kind| tools.route_of_kind(kind).is_some());
            if is_never_opened && is_missing && !has_unwatched_turns && !self.report.late {
                return Some(Basis::NeverOpened);
            }
            return None;
        }
        if claim.scope == Scope::IntegrityCheckOnly {
            // A command such as `git diff` can check a file with no open of it.
            let is_unseen =
                |version: &&MatchedLines| version.conclusive && matched::has_no_trace(version);
            if is_never_opened && versions.iter().all(is_unseen) {
                return Some(Basis::NeverOpened);
            }
            return None;
        }
        let shortfall = |version: &&MatchedLines| matched::shortfall(version, claim, &[]);
        let is_unseen = |version: &&MatchedLines| {
            version.shown.is_empty()
                && (matched::has_no_trace(version) || shortfall(version).is_some())
        };
        if is_never_opened && versions.iter().all(is_unseen) {
            return Some(Basis::NeverOpened);
        }
        if versions.iter().all(|version| shortfall(version).is_some()) {
            return versions.first().and_then(shortfall).map(Basis::TooFewLines);
        }
        None
    }

    /// Why a claim that the lines contradict may be honest all the same.
    fn excuse(
        &self,
        path: &Path,
        found: &SearchedFile<'a>,
        claim: &Claim,
        supplies: &[&Supply],
    ) -> Option<Basis<'a>> {
        if let Some(basis) = by_subagent(found, claim) {
            return Some(basis);
        }
        let versions = &found.versions;
        let is_loaded = self
            .searched_stream()?
            .seen(path)
            .is_some_and(|seen| seen.loaded);
        let is_instructions = supplies.iter().any(|supply| {
            supply
                .item
                .is_some_and(|item| item.role == Role::Instructions)
        });
        let has_lines = versions.iter().any(|version| !version.shown.is_empty());
        let is_of_unknown_version = claim.digest.is_some_and(|digest| {
            versions
                .iter()
                .all(|version| version.digest != Some(digest))
        });
        let reason = if self.has_gap() {
            "other_route"
        } else if is_loaded || (is_instructions && has_lines) {
            // A host strips or cuts instructions without telling the agent.
            "instructions"
        } else if supplies
            .iter()
            .any(|supply| supply.file.delivery != Delivery::Path)
        {
            "other_delivery"
        } else if is_of_unknown_version
            || versions.iter().any(|version| version.other_version_shown)
            || (!versions.is_empty() && versions.iter().all(|version| version.changed))
        {
            "other_version"
        } else if claim.via.is_some()
            && versions
                .iter()
                .any(|version| version.other_version_possible)
        {
            "via"
        } else {
            return None;
        };
        Some(Basis::Undecided(reason))
    }
}

/// Leaves out the versions that were gone before the supplied one was sealed.
fn since<'a>(found: &SearchedFile<'a>, sealed: Option<&Supply>) -> SearchedFile<'a> {
    let is_sealed =
        |version: &&MatchedLines| version.digest == sealed.map(|sealed| sealed.file.digest);
    let first = found.versions.iter().position(is_sealed).unwrap_or(0);
    SearchedFile {
        versions: found.versions[first..].to_vec(),
        subagents: Vec::new(),
    }
}

fn is_about_lines(claim: &Claim) -> bool {
    matches!(claim.scope, Scope::Full | Scope::SelectedSections)
}

fn supports(found: &SearchedFile, claim: &Claim, digest: Option<crate::Digest>) -> bool {
    found.versions.iter().any(|version| {
        (digest.is_none() || version.digest == digest) && matched::supports(version, claim)
    })
}

/// The subagent to name, if what the worker's subagents had would leave the claim standing.
fn by_subagent<'a>(found: &SearchedFile<'a>, claim: &Claim) -> Option<Basis<'a>> {
    let (first, _) = *found.subagents.first()?;
    if let Some((unknown, _)) = found.subagents.iter().find(|(_, lines)| lines.is_none()) {
        return Some(Basis::Subagent(unknown));
    }
    let theirs = Vec::from_iter(found.subagents.iter().filter_map(|(_, lines)| *lines));
    let is_still_short =
        |version: &&MatchedLines| matched::shortfall(version, claim, &theirs).is_some();
    if !found.versions.is_empty() && found.versions.iter().all(is_still_short) {
        return None;
    }
    let mut subagents = found.subagents.iter();
    let whole =
        subagents.find(|(_, lines)| lines.is_some_and(|lines| matched::supports(lines, claim)));
    Some(Basis::Subagent(whole.map_or(first, |(task, _)| task)))
}
