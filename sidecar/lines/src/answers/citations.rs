//! What each place that an answer cites rests on.

use std::{cell::LazyCell, path::Path};

use foldhash::HashMap;
use sidelight_profile::LineSet;
use sidelight_transcript::{AgentId, Route};

use super::{
    Answers, Checked, Code, Finding,
    met::{Meeting, Met, Way},
    places::cited_in,
};
use crate::{
    catalog::file_name,
    conversations::Moment,
    edits::Edit,
    files::Files,
    prefix::{self, Side},
    received::PieceKind,
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum CitationState {
    WrongNumber,
    Shown,
    Written,
    Pointed,
    Relayed,
    Unseen,
    Unresolved,
    Undecided,
}

impl CitationState {
    pub fn name(self) -> &'static str {
        match self {
            Self::WrongNumber => "wrong_number",
            Self::Shown => "shown",
            Self::Written => "written",
            Self::Pointed => "pointed",
            Self::Relayed => "relayed",
            Self::Unseen => "unseen",
            Self::Unresolved => "unresolved",
            Self::Undecided => "undecided",
        }
    }
}

#[derive(Debug, Clone)]
pub struct Citation {
    pub agent: AgentId,
    /// From the catalog's root, or absolute.
    pub path: String,
    pub lines: LineSet,
    pub state: CitationState,
}

/// One citation, and the meetings with files of its name that came before its answer.
struct Cited<'a> {
    agent: AgentId,
    moment: Moment,
    name: String,
    lines: LineSet,
    meetings: Vec<&'a Meeting>,
}

impl Cited<'_> {
    fn came(&self, ways: &[Way]) -> bool {
        self.meetings.iter().any(|meeting| {
            ways.contains(&meeting.way) && !meeting.lines.intersection(&self.lines).is_empty()
        })
    }

    fn words(&self) -> String {
        format!("{}:{}", self.name, self.lines.list(40))
    }
}

fn ends_with(path: &str, end: &str) -> bool {
    Path::new(path).ends_with(end)
}

impl<F: Files> Answers<'_, F> {
    pub(super) fn check_citations(&self, agents: &[AgentId], checked: &mut Checked) {
        let mut written = Vec::new();
        // A subagent comes before its parent, who may only pass on what it says.
        for agent in agents.iter().rev() {
            for answer in &self.transcripts.conversation(*agent).answers {
                written.extend(
                    cited_in(&answer.text)
                        .into_iter()
                        .map(|(path, lines)| (*agent, answer.moment, path, lines)),
                );
            }
        }
        if written.is_empty() {
            return;
        }
        let met = self.meetings(
            written
                .iter()
                .map(|(_, _, path, _)| file_name(path))
                .collect(),
        );
        let in_catalog = LazyCell::new(|| self.names_by_file_name());
        let mut seen = foldhash::HashSet::default();
        for (agent, moment, path, lines) in &written {
            let edits = self.transcripts.conversation(*agent).edits();
            let mut cited = Cited {
                agent: *agent,
                moment: *moment,
                name: String::new(),
                lines: LineSet::from_ranges([*lines]),
                meetings: Vec::new(),
            };
            let is_resolved = self.resolve(&mut cited, path, &met, edits, &in_catalog);
            if !seen.insert((*agent, *moment, cited.name.clone(), *lines)) {
                continue;
            }
            let (state, finding) = if is_resolved {
                self.state_of(&cited, edits, &checked.citations)
            } else {
                (CitationState::Unresolved, None)
            };
            checked.findings.extend(finding);
            checked.citations.push(Citation {
                agent: *agent,
                path: cited.name,
                lines: cited.lines,
                state,
            });
        }
        checked.citations.sort_by_key(|citation| citation.agent);
    }

    fn names_by_file_name(&self) -> HashMap<String, Vec<String>> {
        let mut names: HashMap<String, Vec<String>> = HashMap::default();
        for path in self.catalog.files().filter_map(|file| {
            self.catalog
                .path(file)
                .strip_prefix(self.catalog.root())
                .ok()?
                .to_str()
        }) {
            names
                .entry(file_name(path).to_owned())
                .or_default()
                .push(path.to_owned());
        }
        names
    }

    /// Gives the citation its file's name and its meetings with that file. Says whether it is known which file that is.
    fn resolve<'b>(
        &self,
        cited: &mut Cited<'b>,
        path: &str,
        met: &'b Met,
        edits: &[Edit],
        in_catalog: &LazyCell<
            HashMap<String, Vec<String>>,
            impl FnOnce() -> HashMap<String, Vec<String>>,
        >,
    ) -> bool {
        let path = path.trim_start_matches("...").trim_start_matches("file://");
        let whole = self.name_of(cited.agent, "", path);
        let end = if path.starts_with('/') {
            &*whole
        } else {
            path.trim_start_matches("./")
        };
        let before = Vec::from_iter(
            met.with(path)
                .iter()
                .filter(|meeting| self.has_reached(meeting.piece, cited.agent, cited.moment)),
        );
        let edited = edits
            .iter()
            .filter(|edit| edit.path.ends_with(file_name(path)))
            .map(|edit| self.name_of(cited.agent, "", &edit.path.to_string_lossy()));
        let mut known = Vec::from_iter(
            before
                .iter()
                .map(|meeting| meeting.name.clone())
                .chain(edited),
        );
        known.sort_unstable();
        known.dedup();
        // A log or a report often gives less of a path than a call does.
        let is_shortened = |name: &String| {
            self.file_of(name).is_none()
                && known
                    .iter()
                    .any(|other| other != name && ends_with(other, name))
        };
        let mut fitting = Vec::from_iter(
            known
                .iter()
                .filter(|name| (**name == whole || ends_with(name, end)) && !is_shortened(name))
                .cloned(),
        );
        if fitting.len() > 1 {
            let has_lines = |name: &String| {
                before.iter().any(|meeting| {
                    meeting.name == *name && !meeting.lines.intersection(&cited.lines).is_empty()
                })
            };
            let best = fitting
                .iter()
                .filter(|name| has_lines(name))
                .max_by_key(|name| **name == whole)
                .or(fitting
                    .iter()
                    .find(|name| **name == whole && end.contains('/')));
            fitting = best.map_or(fitting.clone(), |best| vec![best.clone()]);
        }
        if fitting.is_empty() && self.file_of(&whole).is_none() {
            fitting.extend(
                known
                    .iter()
                    .filter(|name| ends_with(&whole, name) && name.contains('/'))
                    .max_by_key(|name| name.len())
                    .cloned(),
            );
        }
        if fitting.is_empty()
            || fitting.iter().all(|name| {
                self.file_of(name).is_none()
                    && !end.contains('/')
                    && before
                        .iter()
                        .all(|meeting| matches!(meeting.way, Way::Pointed | Way::Relayed))
            })
        {
            let on_disk = Vec::from_iter(
                in_catalog
                    .get(file_name(path))
                    .into_iter()
                    .flatten()
                    .filter(|name| ends_with(name, end))
                    .cloned(),
            );
            if self.file_of(&whole).is_some() && (end.contains('/') || on_disk.len() <= 1) {
                fitting = vec![whole.clone()];
            } else if fitting.is_empty() || on_disk.len() == 1 {
                fitting = on_disk;
            }
        }
        let [name] = &fitting[..] else {
            cited.name = whole;
            return false;
        };
        let is_its = |meeting: &&Meeting| {
            meeting.name == *name
                || (self.file_of(&meeting.name).is_none() && ends_with(name, &meeting.name))
        };
        cited.meetings = before.into_iter().filter(is_its).collect();
        cited.name.clone_from(name);
        true
    }

    fn state_of(
        &self,
        cited: &Cited,
        edits: &[Edit],
        earlier: &[Citation],
    ) -> (CitationState, Option<Finding>) {
        let finding = |code, message| {
            Finding::new(
                code,
                (cited.agent, cited.moment),
                Some(&cited.name),
                cited.lines.clone(),
                message,
            )
        };
        if let Some(line) = self.true_line(cited) {
            let message = format!(
                "The answer cites {}, which is a place in the saved diff. In the file it is line {line}.",
                cited.words()
            );
            return (
                CitationState::WrongNumber,
                Some(finding(Code::CitationWrongNumber, message)),
            );
        }
        if cited.came(&[Way::Shown, Way::InHunk]) || self.came_as_run(cited, Route::Own) {
            return (CitationState::Shown, None);
        }
        if edits
            .iter()
            .any(|edit| edit.moment < cited.moment && edit.path.ends_with(&cited.name))
        {
            return (CitationState::Written, None);
        }
        if cited.came(&[Way::Pointed]) || self.is_given_in_words(cited, Route::Own) {
            return (CitationState::Pointed, None);
        }
        if cited.came(&[Way::Relayed])
            || self.came_as_run(cited, Route::Relayed)
            || self.is_given_in_words(cited, Route::Relayed)
        {
            let note = Finding {
                is_warning: false,
                ..finding(Code::CitationRelayed, self.words_for_relay(cited, earlier))
            };
            return (CitationState::Relayed, Some(note));
        }
        match self.unseen(cited) {
            Some(is_open) => {
                let message = format!(
                    "The answer cites {}, which had not been shown.",
                    cited.words()
                );
                (
                    CitationState::Unseen,
                    Some(Finding {
                        is_open,
                        ..finding(Code::CitationUnseen, message)
                    }),
                )
            }
            None => (CitationState::Undecided, None),
        }
    }

    /// If the first cited number is a place in a listing of the file's diff, and in none of its hunks: the line at that place.
    fn true_line(&self, cited: &Cited) -> Option<u64> {
        let received = self.transcripts.received();
        let [first, _] = *cited.lines.ranges().first()?;
        let is_listed = |meeting: &&Meeting| {
            meeting.way == Way::Shown
                && !received.pieces()[meeting.piece].has_diff
                && meeting.lines.contains(first)
        };
        if cited
            .meetings
            .iter()
            .any(|meeting| meeting.way == Way::InHunk && meeting.lines.contains(first))
            || cited.meetings.iter().any(is_listed)
        {
            return None;
        }
        let pieces = cited
            .meetings
            .iter()
            .filter(|meeting| meeting.way == Way::InHunk)
            .map(|meeting| meeting.piece);
        let sections = pieces
            .flat_map(|piece| self.sections_of(piece))
            .filter(|section| {
                section
                    .names
                    .as_ref()
                    .is_some_and(|[_, new]| ends_with(&cited.name, new))
            });
        sections
            .flat_map(|section| &section.hunks)
            .find_map(|hunk| {
                let at = hunk
                    .lines
                    .clone()
                    .find(|id| prefix::split_listing_number(received.line(*id)).0 == Some(first))?;
                // The rest of a hunk that was cut may well cover that number.
                let above = hunk
                    .side(received, Side::New)
                    .take_while(|(id, ..)| *id < at)
                    .count() as u64;
                Some(hunk.starts?[1] + above).filter(|line| hunk.is_whole() || first < *line)
            })
    }

    /// Whether the matcher found a cited line, where nothing says that the file had other numbers then.
    fn came_as_run(&self, cited: &Cited, route: Route) -> bool {
        let received = self.transcripts.received();
        // A run counts a notebook's lines by its cells.
        if cited.name.ends_with(".ipynb") {
            return false;
        }
        let runs = self
            .file_of(&cited.name)
            .and_then(|file| self.matches.runs.get(&file));
        runs.into_iter().flatten().rev().any(|run| {
            let piece = received.piece_index(run.span.start);
            let has_own_numbers = received.pieces()[piece].origin.read.is_some()
                && !received.pieces()[piece].has_diff;
            let has_other_numbers = run.is_renumbered && has_own_numbers;
            !run.is_doubtful
                && !has_other_numbers
                && !matches!(
                    received.pieces()[piece].kind,
                    PieceKind::Input | PieceKind::Possible
                )
                && self.transcripts.conversations.deliveries[piece].route == route
                && self.has_reached(piece, cited.agent, cited.moment)
                && run
                    .pairs()
                    .any(|(_, index)| cited.lines.contains(u64::from(index) + 1))
        })
    }

    fn words_for_relay(&self, cited: &Cited, earlier: &[Citation]) -> String {
        let is_source = |other: &&Citation| {
            let is_same_file =
                ends_with(&other.path, &cited.name) || ends_with(&cited.name, &other.path);
            self.transcripts.agent(other.agent).parent == Some(cited.agent)
                && is_same_file
                && !other.lines.intersection(&cited.lines).is_empty()
        };
        let Some(source) = earlier
            .iter()
            .filter(is_source)
            .max_by_key(|other| other.state == CitationState::Shown)
        else {
            return format!(
                "The answer cites {} from a report or a summary.",
                cited.words()
            );
        };
        let label = self
            .transcripts
            .agent(source.agent)
            .labels
            .first()
            .map_or("a subagent".to_owned(), |label| {
                format!("the subagent {label:?}")
            });
        let rest = match source.state {
            CitationState::Shown => "was shown it",
            CitationState::Unseen | CitationState::WrongNumber => "was not shown it",
            _ => "is not known to have been shown it",
        };
        format!(
            "The answer cites {} from the report of {label}, which {rest}.",
            cited.words()
        )
    }

    /// If the cited lines are known not to have come by then: whether they never did.
    fn unseen(&self, cited: &Cited) -> Option<bool> {
        if cited.came(&[Way::Perhaps]) || !self.is_whole(cited.agent) {
            return None;
        }
        let file = self.file_of(&cited.name)?;
        let [then, at_end] = self.not_shown(&[cited.agent], cited.moment, file)?;
        let lines = cited.lines.intersection(&then.all_lines());
        let is_unseen = !lines.is_empty()
            && lines.without(&then.not_shown).is_empty()
            && !self.has_moved(cited);
        is_unseen.then(|| lines.intersection(&at_end.shown).is_empty())
    }

    /// Whether the file on disk may have other numbers than the agent knew: somebody edited it, or its hunks no longer fit.
    fn has_moved(&self, cited: &Cited) -> bool {
        let session = self.transcripts.roster.session_of(cited.agent);
        let mut edits = self
            .transcripts
            .family(session.main)
            .into_iter()
            .flat_map(|agent| self.transcripts.conversation(agent).edits());
        let runs = || {
            self.file_of(&cited.name)
                .and_then(|file| self.matches.runs.get(&file))
                .into_iter()
                .flatten()
        };
        let fits = |meeting: &&Meeting| {
            runs().any(|run| {
                run.is_confirmed
                    && self.transcripts.received().piece_index(run.span.start) == meeting.piece
            })
        };
        let mut hunks = cited
            .meetings
            .iter()
            .filter(|meeting| meeting.way == Way::InHunk && !meeting.lines.is_empty())
            .peekable();
        edits.any(|edit| edit.path.ends_with(&cited.name))
            || (hunks.peek().is_some() && !hunks.any(fits))
    }

    /// A comment on a pull request, a linter's JSON, a prompt or a report may give the file in one place, and the line in another.
    fn is_given_in_words(&self, cited: &Cited, route: Route) -> bool {
        let received = self.transcripts.received();
        let pieces = self
            .pieces_in(cited.agent, 0..cited.moment)
            .iter()
            .rev()
            .take(MAX_PIECES_WITH_FIELDS)
            .filter(|place| self.transcripts.conversations.deliveries[**place].route == route)
            .map(|place| &received.pieces()[*place]);
        pieces
            .filter(|piece| piece.kind != PieceKind::Input && piece.origin.read.is_none())
            .any(|piece| {
                let mut lines = piece.lines.clone().map(|id| received.line(id));
                let gives_line = |line: &str| {
                    let after_word = line
                        .match_indices("line")
                        .chain(line.match_indices("Line"))
                        .map(|(at, _)| &line.as_bytes()[at..line.len().min(at + 16)]);
                    after_word
                        .flat_map(prefix::integers)
                        .any(|number| cited.lines.contains(number))
                };
                let is_listing = piece.kind == PieceKind::Output
                    && piece
                        .lines
                        .clone()
                        .any(|id| self.matches.is_explained[id as usize]);
                !is_listing
                    && lines
                        .clone()
                        .any(|line| line.contains(file_name(&cited.name)))
                    && lines.any(gives_line)
            })
    }
}

/// Only the latest pieces are searched for such fields, so that the work grows no faster than the session.
const MAX_PIECES_WITH_FIELDS: usize = 400;
