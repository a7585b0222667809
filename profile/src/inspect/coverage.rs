//! The observed record, by file: what one stream shows, and what its silence is worth.

use std::{
    cell::{LazyCell, OnceCell},
    ffi::OsStr,
    path::Path,
};

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use super::{Observed, Telemetry, lines, matched, searches::Searches, supply::Supply};
use crate::{
    event::{Event, Gap, HashCheck, KERNEL, Line, LinesReturned, Open, Route, TOOLS},
    folder::Stream,
    vocabulary::{Access, Attribution, Coverage, HashResult, Trigger},
};

/// Whether a file was watched for a whole run. Only `Unbroken` lets silence mean "no".
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Watch<'a> {
    Unbroken,
    Broken(&'a str),
}

/// What a stream holds about one file.
#[derive(Default)]
pub(super) struct FileActivity<'a> {
    /// The latest handoff at its first open, and the time.
    pub first_open: Option<(u32, Timestamp)>,
    pub opens: Vec<&'a Open>,
    pub written: bool,
    /// Written, or open for writing.
    pub touched: bool,
    pub hash_checks: Vec<&'a HashCheck>,
    /// Its first hash at open differed from the sealed one, and nothing of the worker's had touched it.
    pub changed_before_open: bool,
    pub byte_ranges: Option<&'a [[u64; 2]]>,
    pub returned: Vec<&'a LinesReturned>,
    /// The ways its content may have come with no count of lines.
    pub routes: Vec<&'a str>,
    pub loaded: bool,
    /// Whether a search of the received text found any of its lines.
    pub has_shown_lines: bool,
}

impl FileActivity<'_> {
    pub fn programs(&self) -> Vec<String> {
        let mut programs: Vec<&String> = self
            .opens
            .iter()
            .filter_map(|open| open.program.as_ref())
            .collect();
        programs.sort_unstable();
        programs.dedup();
        programs.into_iter().cloned().collect()
    }

    /// Whether the host is known to have given the model some of it.
    pub fn reached_model(&self) -> bool {
        self.loaded || !self.returned.is_empty() || self.has_shown_lines
    }

    pub fn made(&self) -> bool {
        self.opens.first().is_some_and(|open| open.made)
    }

    pub fn hashed(&self, trigger: Trigger) -> impl Iterator<Item = &HashCheck> {
        self.hash_checks
            .iter()
            .copied()
            .filter(move |check| check.trigger == trigger)
    }
}

#[derive(Default)]
pub(super) struct StreamIndex<'a> {
    pub source: &'a str,
    attribution: Option<Attribution>,
    files: HashMap<&'a Path, FileActivity<'a>>,
    opened_by_name: OnceCell<HashMap<&'a OsStr, Vec<&'a Path>>>,
    watched_anything: bool,
    /// A way in that was open to every file.
    pub route: Option<&'a str>,
    /// The first route of each kind among those.
    pub routes: Vec<&'a Route>,
    pub searches: Searches<'a>,
    pub named_in_parent: HashSet<&'a Path>,
    /// The folders and handoffs watched from before the worker started.
    folders: HashSet<&'a Path>,
    handoffs: HashSet<u32>,
    late_handoffs: HashSet<u32>,
    path_changes: HashSet<&'a Path>,
    path_gaps: HashMap<&'a Path, &'a str>,
    /// The first cause that spoils the watch on every file.
    broken: Option<&'a str>,
    reasons: Vec<&'a str>,
    details: Vec<&'a str>,
}

impl<'a> StreamIndex<'a> {
    /// Reads a stream. `handoff` is the one that started its run.
    pub fn new(stream: Option<&'a Stream>, mut handoff: u32) -> Self {
        let mut index = Self {
            source: KERNEL,
            ..Self::default()
        };
        let Some(stream) = stream else {
            index.mark_broken("no_stream");
            return index;
        };
        index.source = &stream.source;
        index.attribution = stream.attribution;
        if stream.source != KERNEL {
            index.searches = Searches::read(stream);
        }
        // A table that grows hashes every path again.
        index.files.reserve(stream.lines.len());
        let mut started = false;
        for line in &stream.lines {
            match &line.event {
                Event::Start => started = true,
                Event::WatchTools => {
                    started = true;
                    index.watched_anything = true;
                }
                Event::Handoff(mark) => handoff = mark.handoff,
                _ => index.take(line, started, handoff),
            }
        }
        if stream.damage.is_some() {
            index.mark_broken("record_altered");
        }
        if !stream.finished {
            index.mark_broken("unfinished");
        }
        if index.reasons.is_empty()
            && !(started && index.watched_anything && stream.attribution.is_some())
        {
            index.mark_broken("not_watched");
        }
        index
    }

    fn take(&mut self, line: &'a Line, started: bool, handoff: u32) {
        self.watched_anything |=
            matches!(line.event, Event::WatchFolder(_) | Event::WatchHandoff(_));
        match &line.event {
            Event::WatchFolder(place) if !started => {
                self.folders.insert(&place.path);
            }
            Event::WatchHandoff(mark) if !started => {
                self.handoffs.insert(mark.handoff);
            }
            Event::WatchHandoff(mark) => {
                self.late_handoffs.insert(mark.handoff);
            }
            // It could be any file.
            Event::FileOpen(open)
                if !open.path.has_root()
                    && !crate::path::is_absolute(&open.path.to_string_lossy()) =>
            {
                self.mark_broken("relative_path")
            }
            Event::FileOpen(open) => {
                let seen = self.files.entry(&open.path).or_default();
                seen.first_open.get_or_insert((handoff, line.at));
                seen.opens.push(open);
            }
            Event::FileWrite(write) => {
                let seen = self.files.entry(&write.path).or_default();
                seen.touched = true;
                seen.written |= write.how != "writable";
            }
            Event::HashVerify(verify) => {
                let seen = self.files.entry(&verify.path).or_default();
                let differs = verify.check.result == HashResult::Mismatch;
                seen.changed_before_open |= verify.first_open && differs && !seen.touched;
                seen.hash_checks.push(&verify.check);
            }
            Event::ByteRanges(bytes) => {
                self.files.entry(&bytes.path).or_default().byte_ranges = Some(&bytes.ranges)
            }
            Event::PathChange(place) => {
                self.path_changes.insert(&place.path);
            }
            Event::Gap(gap) => {
                self.mark_broken(&gap.reason);
                self.explain(gap);
            }
            Event::PathGap(at) => {
                self.path_gaps.entry(&at.path).or_insert(&at.gap.reason);
                self.explain(&at.gap);
            }
            Event::LinesReturned(returned) => {
                let seen = self.files.entry(&returned.path).or_default();
                seen.first_open.get_or_insert((handoff, line.at));
                seen.returned.push(returned);
            }
            Event::InstructionsLoaded(place) => {
                let seen = self.files.entry(&place.path).or_default();
                seen.first_open.get_or_insert((handoff, line.at));
                seen.loaded = true;
                seen.routes.push("instructions");
            }
            Event::NamedInParent(place) => {
                self.named_in_parent.insert(&place.path);
            }
            Event::PathRoute(at)
                if at
                    .matched
                    .as_ref()
                    .is_some_and(|matched| matched.only_for_sums) => {}
            Event::PathRoute(at) => {
                let seen = self.files.entry(&at.path).or_default();
                seen.routes.push(&at.route.route);
                if matched::shows_own_lines(at) {
                    seen.has_shown_lines = true;
                    seen.first_open.get_or_insert((handoff, line.at));
                }
            }
            Event::Route(any) => {
                self.route = self.route.or(Some(&any.route));
                if self.route_of_kind(&any.route).is_none() {
                    self.routes.push(any);
                }
            }
            Event::Unknown => self.mark_broken("unknown_event"),
            Event::WatchFolder(_)
            | Event::WatchTools
            | Event::Start
            | Event::Handoff(_)
            | Event::End => {}
        }
    }

    fn mark_broken(&mut self, reason: &'a str) {
        self.broken.get_or_insert(reason);
        if !self.reasons.contains(&reason) {
            self.reasons.push(reason);
        }
    }

    fn explain(&mut self, gap: &'a Gap) {
        if !self.reasons.contains(&gap.reason.as_str()) {
            self.reasons.push(&gap.reason);
        }
        if self.details.len() < self.reasons.len()
            && !gap.detail.is_empty()
            && !self.details.contains(&&*gap.detail)
        {
            self.details.push(&gap.detail);
        }
    }

    pub fn route_of_kind(&self, kind: &str) -> Option<&'a Route> {
        self.routes.iter().copied().find(|any| any.route == kind)
    }

    /// Whether its lines come from searches of the received text, and not from what tools were expected to return.
    pub fn is_searched(&self) -> bool {
        self.route_of_kind(Route::TRANSCRIPT).is_some()
    }

    /// Whether a hook may have failed to record a message.
    pub fn may_lack_messages(&self) -> bool {
        let causes = [
            "hook_failed",
            "hook_killed",
            "payload_changed",
            "payload_refused",
        ];
        self.is_searched() && self.reasons.iter().any(|reason| causes.contains(reason))
    }

    pub fn paths(&self) -> impl Iterator<Item = &'a Path> {
        self.files.keys().copied()
    }

    /// The files that it saw opened or shown, and whose paths end with `ending`.
    pub fn reached_with_ending(&self, ending: &Path) -> impl Iterator<Item = &'a Path> {
        let by_name = self.opened_by_name.get_or_init(|| {
            let mut by_name: HashMap<&OsStr, Vec<&Path>> = HashMap::default();
            for (path, seen) in self.all_seen() {
                if let (Some(name), Some(_)) = (path.file_name(), seen.first_open) {
                    by_name.entry(name).or_default().push(path);
                }
            }
            by_name
        });
        let namesakes = ending.file_name().and_then(|name| by_name.get(name));
        namesakes
            .into_iter()
            .flatten()
            .copied()
            .filter(move |path| path.ends_with(ending))
    }

    pub fn seen(&self, path: &Path) -> Option<&FileActivity<'a>> {
        self.files.get(path)
    }

    pub fn all_seen(&self) -> impl Iterator<Item = (&'a Path, &FileActivity<'a>)> {
        self.files.iter().map(|(path, seen)| (*path, seen))
    }

    /// Whether what this stream holds was done by the worker's processes.
    pub fn attributed(&self) -> bool {
        matches!(
            self.attribution,
            Some(Attribution::Worker | Attribution::Shared)
        )
    }

    /// Whether it holds the acts of a process that this task's worker only shares.
    pub fn is_shared(&self) -> bool {
        self.attribution == Some(Attribution::Shared)
    }

    /// The first reason why its coverage is not complete.
    pub fn first_gap(&self) -> Option<&'a str> {
        self.reasons.first().copied()
    }

    pub fn is_available(&self) -> bool {
        self.watched_anything
    }

    /// `linked` says whether the file has other hard links, if any record looked.
    pub fn watch(&self, path: &Path, supplies: &[Supply], linked: Option<bool>) -> Watch<'a> {
        self.watch_of_sealed(
            path,
            supplies.iter().map(|supply| supply.handoff.number),
            linked,
        )
    }

    /// The same, by the numbers of the handoffs that sealed the file.
    pub fn watch_of_sealed(
        &self,
        path: &Path,
        sealed_by: impl Iterator<Item = u32> + Clone,
        linked: Option<bool>,
    ) -> Watch<'a> {
        if let Some(reason) = self.broken.or_else(|| self.gap_at(path)) {
            return Watch::Broken(reason);
        }
        if self.source != KERNEL || self.attribution.is_none() {
            return Watch::Broken("not_watched");
        }
        let is_supplied_by =
            |handoffs: &HashSet<u32>| sealed_by.clone().any(|number| handoffs.contains(&number));
        // A supplied file is followed by its inode, under any name.
        if is_supplied_by(&self.handoffs) {
            return Watch::Unbroken;
        }
        if !is_under_any(path, &self.folders) {
            let reason = if is_supplied_by(&self.late_handoffs) {
                "watched_late"
            } else {
                "not_watched"
            };
            return Watch::Broken(reason);
        }
        if is_under_any(path, &self.path_changes) {
            return Watch::Broken("path_changed");
        }
        match linked {
            Some(false) => Watch::Unbroken,
            Some(true) => Watch::Broken("hard_link"),
            None => Watch::Broken("links_unknown"),
        }
    }

    fn gap_at(&self, path: &Path) -> Option<&'a str> {
        // Most streams have none, and this is asked of every file.
        if self.path_gaps.is_empty() {
            return None;
        }
        path.ancestors()
            .find_map(|place| self.path_gaps.get(place))
            .copied()
    }

    pub fn access(&self, path: &Path, watch: Watch<'a>) -> Access {
        self.access_by_opens(self.seen(path))
            .unwrap_or(match watch {
                Watch::Unbroken => Access::NotOpened,
                Watch::Broken(_) => Access::Unknown,
            })
    }

    /// Gives `None` if nothing shows an open. What that means depends on the watch.
    fn access_by_opens(&self, seen: Option<&FileActivity>) -> Option<Access> {
        let seen = seen?;
        if seen.reached_model() {
            return Some(Access::Opened);
        }
        if seen.opens.is_empty() {
            return None;
        }
        if self.attributed() || seen.opens.iter().any(|open| open.inherited) {
            return Some(Access::Opened);
        }
        Some(Access::OpenedUnattributed)
    }

    /// Ranges are an upper bound only if no request can have been missed.
    pub fn byte_ranges(&self, path: &Path, watch: Watch) -> Option<&'a [[u64; 2]]> {
        if watch != Watch::Unbroken {
            return None;
        }
        self.seen(path)?.byte_ranges
    }

    pub fn observed(
        &self,
        run: u32,
        path: &Path,
        supplies: &[Supply],
        linked: Option<bool>,
    ) -> Observed {
        let seen = self.seen(path);
        // Most files of a large task were opened, and then the watch need not be worked out.
        let watch = LazyCell::new(|| self.watch(path, supplies, linked));
        let mut observed = Observed {
            run,
            source: self.source.to_owned(),
            access: self
                .access_by_opens(seen)
                .unwrap_or_else(|| self.access(path, *watch)),
            reason: None,
            programs: Vec::new(),
            byte_ranges: None,
            lines: None,
            shown: None,
            not_shown: None,
            undecided: Vec::new(),
            undecided_because: Vec::new(),
            digest: None,
            hash_checks: Vec::new(),
            written: false,
            first_open: None,
        };
        if let Some(seen) = seen {
            observed.programs = seen.programs();
            observed.hash_checks = seen.hash_checks.iter().copied().cloned().collect();
            observed.written = seen.written;
            observed.first_open = seen.first_open.map(|(_, at)| at);
            if seen.byte_ranges.is_some() {
                observed.byte_ranges = self.byte_ranges(path, *watch).map(<[_]>::to_vec);
            }
        }
        if self.source == TOOLS {
            match lines::returned(&[self], path, supplies.iter()) {
                Ok(returned) => observed.lines = Some(returned.lines.ranges().to_vec()),
                Err(reason) => observed.reason = Some(reason.to_owned()),
            }
        } else if observed.access == Access::Unknown
            && let Watch::Broken(reason) = *watch
        {
            observed.reason = Some(reason.to_owned());
        }
        let sealed = supplies.iter().rfind(|supply| supply.handoff.run <= run);
        if let Some(version) = self
            .searches
            .latest(path)
            .version(sealed.map(|supply| supply.file.digest))
        {
            // A stream that is only still going has all the text so far.
            let is_current = self.reasons == ["unfinished"] && self.searches.is_so_far();
            let first_gap = if is_current { None } else { self.first_gap() };
            matched::describe(version, first_gap, &mut observed);
        }
        observed
    }

    pub fn telemetry(&self) -> Telemetry {
        let coverage = match (self.watched_anything, self.reasons.is_empty()) {
            (false, _) => Coverage::Unavailable,
            (true, false) => Coverage::Partial,
            (true, true) => Coverage::Complete,
        };
        let owned = |words: &[&str]| words.iter().map(|word| (*word).to_owned()).collect();
        Telemetry {
            source: self.source.to_owned(),
            coverage,
            attribution: self.attribution,
            reasons: owned(&self.reasons),
            details: owned(&self.details),
        }
    }
}

fn is_under_any(path: &Path, places: &HashSet<&Path>) -> bool {
    !places.is_empty() && path.ancestors().any(|place| places.contains(place))
}
