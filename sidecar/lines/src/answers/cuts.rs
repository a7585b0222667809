//! Results that the host cut short, and whether the agent made up for that.

use std::sync::Arc;

use foldhash::HashMap;
use sidelight_profile::LineSet;
use sidelight_transcript::{AgentId, Cut, Origin};

use super::{Answers, Code, Finding, is_in, names_file, whole_words};
use crate::{
    conversations::{Moment, Turn},
    files::Files,
    paths,
    received::PieceKind,
    shell::{Asked, Command, Print},
    stats::StatRow,
};

/// Less than this is no loss worth telling.
const MIN_TELLING_LINES: u64 = 20;
const MIN_BYTES: u64 = 4096;
const BYTES_IN_A_LINE: u64 = 40;
const BYTES_IN_A_TOKEN: u64 = 4;
const MAX_COMMAND_CHARACTERS: usize = 70;

/// A diff or a file's text that the host cut.
pub struct CutShort {
    pub piece: usize,
    cut: Cut,
    /// The call that asked for it. For a saved copy, that is the call whose result was saved.
    origin: Arc<Origin>,
    /// With none, it is a diff.
    prints: Vec<Print>,
    /// Whether its own call read a saved copy.
    is_of_copy: bool,
}

impl CutShort {
    pub fn is_diff(&self) -> bool {
        self.prints.is_empty()
    }

    /// Whether it is of a diff that had this file, as far as its command tells.
    pub fn may_have_lost(&self, name: &str) -> bool {
        let has_file = |command: &Command| {
            let paths = command
                .iter()
                .position(|word| word == "--")
                .map_or(&[][..], |dashes| &command[dashes + 1..]);
            paths.is_empty()
                || paths.iter().any(|path| {
                    is_in(name, path) || path.starts_with([':', '.']) || path.contains('*')
                })
        };
        self.is_diff() && Asked::by(&self.origin).diffs.iter().any(has_file)
    }

    fn is_large(&self) -> bool {
        match self.cut.amount {
            Some((count, "line")) => count.saturating_mul(BYTES_IN_A_LINE) >= MIN_BYTES,
            Some((count, "token")) => count.saturating_mul(BYTES_IN_A_TOKEN) >= MIN_BYTES,
            Some((count, _)) => count >= MIN_BYTES,
            None => true,
        }
    }

    /// The start of a sentence on what happened.
    pub fn words(&self) -> String {
        let asked = Asked::by(&self.origin);
        let command = asked.diffs.iter().find(|command| {
            !command
                .iter()
                .any(|word| word.contains("stat") || word.starts_with("--name"))
        });
        let subject = match (&self.prints[..], command) {
            ([only], _) => crate::catalog::file_name(&only.path).to_owned(),
            ([], Some(command)) => format!(
                "`{}`",
                whole_words(&command.join(" "), MAX_COMMAND_CHARACTERS)
            ),
            ([], None) => "a diff".to_owned(),
            (all, _) => format!("a listing of {} files", all.len()),
        };
        match (self.cut.amount, &self.cut.saved_copy) {
            (Some((count, unit)), _) => format!(
                "The host cut {} {unit}s from {subject}",
                sidelight_profile::text::grouped(count)
            ),
            (None, Some(_)) => {
                format!("The host saved the output of {subject} to a file and sent only a part")
            }
            (None, None) => format!("The host cut {subject} short"),
        }
    }
}

impl<F: Files> Answers<'_, F> {
    /// In the order of their pieces. A search, a log or a test that was cut is not among them.
    pub fn cuts(&self) -> Vec<CutShort> {
        let received = self.transcripts.received();
        let mut cuts: Vec<CutShort> = Vec::new();
        let mut saved: HashMap<String, Option<Arc<Origin>>> = HashMap::default();
        for (place, piece) in received.pieces().iter().enumerate() {
            let is_result = piece.kind == PieceKind::Output
                || (piece.kind == PieceKind::Message
                    && piece.origin.read.is_some()
                    && piece.lines.len() <= 4);
            if !is_result
                || cuts.last().is_some_and(|last| {
                    Arc::ptr_eq(&received.pieces()[last.piece].origin, &piece.origin)
                })
            {
                continue;
            }
            // A mark that is a line of some file is only that file's text.
            let unexplained = piece
                .lines
                .clone()
                .filter(|id| !self.matches.is_explained[*id as usize]);
            let marks =
                Vec::from_iter(unexplained.filter_map(|id| Cut::marked_by(received.line(id))));
            let Some(mut cut) = marks.iter().max_by_key(|cut| cut.amount).cloned() else {
                continue;
            };
            cut.saved_copy = marks.into_iter().find_map(|mark| mark.saved_copy);
            let original = Asked::by(&piece.origin)
                .prints
                .iter()
                .find_map(|print| saved.get(&print.path).cloned());
            let is_of_copy = original.is_some();
            let origin = original.unwrap_or(Some(Arc::clone(&piece.origin)));
            let asked = origin.as_deref().map(Asked::by).unwrap_or_default();
            let sections = self.sections_of(place);
            let is_in_diff = sections
                .iter()
                .any(|section| section.is_cut && section.names.is_some())
                && piece.has_diff;
            let is_diff = is_in_diff
                || (!asked.has_other_output
                    && !asked.diffs.is_empty()
                    && asked.prints.is_empty()
                    && (piece.has_diff || cut.saved_copy.is_some()));
            let is_text = !asked.has_other_output
                && asked.diffs.is_empty()
                && !asked.prints.is_empty()
                && !asked.prints.iter().any(|print| is_log(&print.path));
            let origin = if is_diff || is_text { origin } else { None };
            saved.extend(cut.saved_copy.clone().map(|path| (path, origin.clone())));
            if let Some(origin) = origin {
                cuts.push(CutShort {
                    piece: place,
                    cut,
                    origin,
                    prints: if is_diff { Vec::new() } else { asked.prints },
                    is_of_copy,
                });
            }
        }
        cuts
    }

    /// Whether a later call of the turn read the copy that the host saved.
    pub fn is_copy_read(&self, cut: &CutShort, end: Moment) -> bool {
        let piece = &self.transcripts.received().pieces()[cut.piece];
        let mut copies = Vec::from_iter(cut.cut.saved_copy.clone());
        if cut.is_of_copy {
            copies.extend(
                Asked::by(&piece.origin)
                    .prints
                    .into_iter()
                    .map(|print| print.path),
            );
        }
        self.calls_in(piece.agent, cut.piece..end)
            .iter()
            .any(|call| copies.iter().any(|copy| names_file(&call.origin, copy)))
    }

    /// In a review a cut is the cause of one of the `gaps`, and no second finding.
    pub(super) fn cuts_not_followed(
        &self,
        agent: AgentId,
        cuts: &[CutShort],
        is_in_review: &dyn Fn(&CutShort) -> bool,
        gaps: &[Finding],
    ) -> Vec<Finding> {
        let mut findings = Vec::new();
        let is_own =
            |cut: &&CutShort| self.transcripts.received().pieces()[cut.piece].agent == agent;
        let turns = self.transcripts.conversation(agent).turns();
        for cut in cuts.iter().filter(is_own) {
            let Some(turn) = turns.get(turns.partition_point(|turn| turn.moments.end <= cut.piece))
            else {
                continue;
            };
            let Some(answer) = turn
                .answer
                .filter(|answer| self.has_reached(cut.piece, agent, answer.moment))
            else {
                continue;
            };
            let has_delegated = self.transcripts.family(agent).iter().any(|child| {
                self.transcripts
                    .conversation(*child)
                    .dispatched
                    .is_some_and(|moment| (cut.piece..answer.moment).contains(&moment))
            });
            if self.is_copy_read(cut, answer.moment) || has_delegated || is_in_review(cut) {
                continue;
            }
            if cut.is_diff() {
                findings.extend(self.lost_diff(agent, cut, turn, answer.moment));
            }
            for print in &cut.prints {
                let is_gap = |name: &String| gaps.iter().any(|gap| gap.path.as_ref() == Some(name));
                findings.extend(
                    self.lost_text(agent, cut, print, answer.moment)
                        .filter(|finding| !finding.path.as_ref().is_some_and(is_gap)),
                );
            }
        }
        findings
    }

    fn lost_text(
        &self,
        agent: AgentId,
        cut: &CutShort,
        print: &Print,
        answer: Moment,
    ) -> Option<Finding> {
        let name = self.name_in_call(agent, &cut.origin, &print.path);
        let is_named_in = |moments| {
            self.calls_in(agent, moments).iter().any(|call| {
                !Arc::ptr_eq(&call.origin, &cut.origin) && names_file(&call.origin, &name)
            })
        };
        if is_named_in(cut.piece..answer) || (self.outside.is_excused)(&name) {
            return None;
        }
        let Some([then, at_end]) = self
            .file_of(&name)
            .and_then(|file| self.not_shown(&[agent], answer, file))
        else {
            // Of a file that is gone or has changed, only the mark tells what is missing.
            let is_edited = self
                .transcripts
                .conversation(agent)
                .edits()
                .iter()
                .any(|edit| edit.path.ends_with(&name));
            let is_lost = cut.prints.len() == 1
                && cut.is_large()
                && !is_named_in(0..cut.piece)
                && !is_edited
                && !name.starts_with('/');
            let finding = Finding::new(
                Code::CutNotFollowed,
                (agent, cut.piece),
                Some(&name),
                LineSet::default(),
                format!("{}, and the rest never came.", cut.words()),
            );
            return is_lost.then(|| Finding {
                is_open: !is_named_in(answer..Moment::MAX),
                ..finding
            });
        };
        let asked = |lines: &LineSet| {
            print
                .lines
                .as_ref()
                .map_or(lines.clone(), |asked| asked.intersection(lines))
        };
        // Short lines between lost ones went with them.
        let lost = asked(&then.not_shown);
        let ends = lost
            .ranges()
            .first()
            .zip(lost.ranges().last())
            .map(|([first, _], [_, last])| [*first, *last]);
        let lines = asked(&LineSet::from_ranges(ends).without(&then.shown));
        let message = format!(
            "{}, and lines {} of {name} never came.",
            cut.words(),
            lines.list(60)
        );
        let is_open = asked(&at_end.telling).count() >= MIN_TELLING_LINES;
        let is_lost = asked(&then.telling).count() >= MIN_TELLING_LINES;
        is_lost.then(|| Finding {
            is_open,
            ..Finding::new(
                Code::CutNotFollowed,
                (agent, cut.piece),
                Some(&name),
                lines,
                message,
            )
        })
    }

    fn lost_diff(
        &self,
        agent: AgentId,
        cut: &CutShort,
        turn: &Turn,
        answer: Moment,
    ) -> Option<Finding> {
        let received = self.transcripts.received();
        let conversation = self.transcripts.conversation(agent);
        // An agent that looks over its own work knows what is in it.
        let is_author = conversation.edits().iter().any(|edit| {
            edit.moment < cut.piece
                && !self
                    .name_of(agent, "", &edit.path.to_string_lossy())
                    .starts_with('/')
        });
        if !cut.is_large() || (is_author && !self.transcripts.is_review(agent, turn)) {
            return None;
        }
        let named = Vec::from_iter(
            self.sections_of(cut.piece)
                .iter()
                .filter_map(|section| Some((&section.names.as_ref()?[1], section))),
        );
        let last = if cut.cut.is_in_place {
            named.iter().find(|(_, section)| section.is_cut)
        } else {
            named.last()
        };
        let is_whole = |name: &str| {
            named.iter().any(|(own, _)| {
                own.ends_with(name) && last.is_none_or(|(cut_name, _)| cut_name != own)
            })
        };
        let rows = self
            .pieces_in(agent, turn.moments.start..cut.piece + 1)
            .iter()
            .flat_map(|place| received.pieces()[*place].lines.clone());
        let listed = Vec::from_iter(
            rows.filter_map(|id| StatRow::parse(received.line(id)))
                .filter(|row| row.lines.is_some())
                .map(|row| row.name.trim_start_matches("...").to_owned()),
        );
        let mut lost = Vec::from_iter(
            listed
                .iter()
                .filter(|name| !is_whole(name))
                .chain(last.map(|(name, _)| *name)),
        );
        let has_excused = lost.iter().any(|name| (self.outside.is_excused)(name));
        lost.retain(|name| !(self.outside.is_excused)(name));
        let may_follow = |origin: &Origin| {
            let asked = Asked::by(origin);
            let is_other_diff = asked.diffs.iter().any(|command| {
                !command.iter().any(|word| {
                    word.contains("stat") || word.starts_with("--name") || word == "--check"
                })
            });
            let may_be_lost = |print: &Print| {
                listed.is_empty() && !named.iter().any(|(name, _)| print.path.ends_with(&**name))
            };
            is_other_diff
                || asked.prints.iter().any(may_be_lost)
                || lost.iter().any(|name| names_file(origin, name))
        };
        let is_followed_in = |moments| {
            self.calls_in(agent, moments)
                .iter()
                .any(|call| may_follow(&call.origin))
        };
        if (has_excused && lost.is_empty())
            || is_followed_in(cut.piece..answer)
            || paths::words(&cut.origin.arguments).any(|word| word == "log")
        {
            return None;
        }
        let message = format!("{}, and the rest never came.", cut.words());
        let finding = Finding::new(
            Code::CutNotFollowed,
            (agent, cut.piece),
            last.map(|(name, _)| name.as_str()),
            LineSet::default(),
            message,
        );
        Some(Finding {
            is_open: !is_followed_in(answer..Moment::MAX),
            ..finding
        })
    }
}

fn is_log(path: &str) -> bool {
    [".log", ".out", ".output", ".jsonl"]
        .iter()
        .any(|ending| path.ends_with(ending))
}
