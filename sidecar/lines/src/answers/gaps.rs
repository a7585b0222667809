//! The changed files of which a review was shown nothing.

use std::ops::Range;

use foldhash::HashSet;
use sidelight_profile::{LineSet, text::grouped};
use sidelight_transcript::AgentId;

use super::{Answers, Code, Finding, cuts::CutShort, is_in, names_file, places::is_in_path};
use crate::{
    catalog::file_name,
    conversations::Moment,
    files::Files,
    prefix::{self, Side},
    received::PieceKind,
    reviews::Review,
    shell::{Asked, Command},
    stats::StatRow,
};

/// A smaller change to a file is often told by its row in a summary.
const MIN_CHANGED_LINES: u64 = 20;
/// To rebuild a diff takes a pass over the text, so only a session's last reviews get one.
const MAX_REBUILT: usize = 3;
const CHANGE_WORDS: [&str; 7] = [
    "chang",
    "diff",
    "branch",
    "commit",
    " pr",
    "pull request",
    "patch",
];
const MAX_HEADING_BYTES: usize = 200;
/// What stands before a commit in the prompts of a host's own review command.
const OF_BRANCH: &str = "merge base commit for this comparison is ";
const OF_COMMIT: &str = "Review the code changes introduced by commit ";

/// A diff that a review may have been of.
pub struct ReviewedDiff<'a> {
    /// As `git diff` takes them.
    pub revisions: &'a str,
    /// If there are any, it is that diff only if its files have these numbers of changed lines.
    pub rows: &'a [StatRow],
    pub limits: &'a [(AgentId, Moment)],
}

pub struct ChangeShown {
    pub shown: u64,
    pub lines: u64,
    /// The files that have lines which are known not to have come.
    pub gaps: Vec<Gap>,
}

#[derive(Clone)]
pub struct Gap {
    pub name: String,
    pub changed: u64,
    /// How many of those were shown, or may have been.
    pub perhaps_shown: u64,
    pub lines: LineSet,
    pub removed: LineSet,
}

/// One turn of a main agent in which it reviewed, or had subagents review.
pub(super) struct ReviewedTurn {
    lead: AgentId,
    prompts: Vec<String>,
    limits: Vec<(AgentId, Moment)>,
    /// The moments of the main agent that are of this turn.
    main: (AgentId, Range<Moment>),
    pub gaps: Vec<Gap>,
    pub findings: Vec<Finding>,
    pub shown: Option<[u64; 2]>,
}

impl ReviewedTurn {
    fn commit_after(&self, words: &str) -> Option<&str> {
        let (_, rest) = self
            .prompts
            .iter()
            .find_map(|prompt| prompt.split_once(words))?;
        rest.split(|c: char| !c.is_ascii_hexdigit())
            .next()
            .filter(|id| id.len() >= 7)
    }

    pub fn has_piece(&self, agent: AgentId, piece: usize) -> bool {
        let is_in_turn = agent != self.main.0 || self.main.1.contains(&piece);
        is_in_turn
            && self
                .limits
                .iter()
                .any(|(id, limit)| *id == agent && piece < *limit)
    }

    pub fn end(&self) -> Moment {
        self.limits.first().map_or(0, |(_, end)| *end)
    }

    /// Whether all that a cut in this piece may have lost has come, or is told as a gap.
    pub fn accounts_for(&self, agent: AgentId, piece: usize) -> bool {
        self.has_piece(agent, piece)
            && (self.shown.is_some_and(|[shown, all]| shown == all) || !self.findings.is_empty())
    }

    pub fn is_led_by(&self, agent: AgentId, answer: Moment) -> bool {
        self.lead == agent && self.has_piece(agent, answer.saturating_sub(1))
    }
}

impl<F: Files> Answers<'_, F> {
    fn all_reviewed_turns(&self, agents: &[AgentId]) -> Vec<ReviewedTurn> {
        let tops = agents.iter().filter(|agent| {
            self.transcripts
                .agent(**agent)
                .parent
                .is_none_or(|parent| !agents.contains(&parent))
        });
        tops.flat_map(|top| self.reviewed_turns(*top)).collect()
    }

    /// Only such a review can have gaps.
    pub(super) fn has_review_of_change(&self, agents: &[AgentId]) -> bool {
        let tells_change = |turn: &ReviewedTurn| {
            !self.stat_of(turn).0.is_empty()
                || [OF_BRANCH, OF_COMMIT]
                    .iter()
                    .any(|words| turn.commit_after(words).is_some())
        };
        self.all_reviewed_turns(agents).iter().any(tells_change)
    }

    pub(super) fn review_gaps(&self, agents: &[AgentId], cuts: &[CutShort]) -> Vec<ReviewedTurn> {
        let mut turns = self.all_reviewed_turns(agents);
        let first_rebuilt = turns.len().saturating_sub(MAX_REBUILT);
        for (place, turn) in turns.iter_mut().enumerate() {
            let (rows, command) = self.stat_of(turn);
            match self.rebuilt(turn, &rows, command.as_ref(), place >= first_rebuilt) {
                Some(change) => {
                    (turn.gaps, turn.shown) = (change.gaps, Some([change.shown, change.lines]))
                }
                None => turn.gaps = self.gaps_by_stat(turn, &rows),
            }
            let scope = scope_of(
                &turn.prompts,
                rows.iter()
                    .map(|row| &*row.name)
                    .chain(turn.gaps.iter().map(|gap| &*gap.name)),
            );
            turn.gaps
                .retain(|gap| scope.is_empty() || scope.iter().any(|part| is_in(&gap.name, part)));
            if scope.is_empty()
                && !turn.prompts.is_empty()
                && turn
                    .prompts
                    .iter()
                    .all(|prompt| self.is_about_other_files(turn.lead, prompt))
            {
                turn.gaps.clear();
            }
            let pieces = self.transcripts.received().pieces();
            let cause = |gap: &Gap| {
                cuts.iter().rfind(|cut| {
                    turn.has_piece(pieces[cut.piece].agent, cut.piece)
                        && cut.may_have_lost(&gap.name)
                })
            };
            let unseen = turn
                .gaps
                .iter()
                .filter(|gap| gap.perhaps_shown == 0 && gap.changed >= MIN_CHANGED_LINES);
            turn.findings = unseen
                .map(|gap| self.finding_of(turn, gap, cause(gap)))
                .collect();
        }
        turns
    }

    /// Whether a prompt names a file, and has no word for a change.
    fn is_about_other_files(&self, agent: AgentId, prompt: &str) -> bool {
        let lower = prompt.to_lowercase();
        let mut words = prompt
            .split(|c| !is_in_path(c))
            .map(|word| word.trim_end_matches('.'));
        !CHANGE_WORDS.iter().any(|word| lower.contains(word))
            && words.any(|word| {
                word.contains('.') && self.file_of(&self.name_of(agent, "", word)).is_some()
            })
    }

    fn finding_of(&self, turn: &ReviewedTurn, gap: &Gap, cause: Option<&CutShort>) -> Finding {
        let mut message = format!(
            "The review was shown none of the {} changed lines of {}.",
            grouped(gap.changed),
            gap.name
        );
        message.extend(cause.map(|cut| format!(" {}.", cut.words())));
        let (main, moments) = &turn.main;
        let is_named_later = |agent: AgentId| {
            let start = if agent == *main { moments.end } else { 0 };
            let is_later = agent == *main
                || self
                    .transcripts
                    .conversation(agent)
                    .dispatched
                    .is_some_and(|moment| moment >= moments.end);
            let has_header = |piece: &usize| {
                self.sections_of(*piece).iter().any(|section| {
                    section
                        .names
                        .as_ref()
                        .is_some_and(|[_, new]| is_in(&gap.name, new) || is_in(new, &gap.name))
                })
            };
            is_later
                && (self
                    .calls_in(agent, start..Moment::MAX)
                    .iter()
                    .any(|call| names_file(&call.origin, &gap.name))
                    || self
                        .pieces_in(agent, start..Moment::MAX)
                        .iter()
                        .any(has_header))
        };
        Finding {
            is_warning: turn.limits.iter().all(|(agent, _)| self.is_whole(*agent)),
            is_open: !self
                .transcripts
                .family(*main)
                .into_iter()
                .any(is_named_later),
            removed: gap.removed.clone(),
            ..Finding::new(
                Code::ReviewGap,
                (turn.lead, turn.end()),
                Some(&gap.name),
                gap.lines.clone(),
                message,
            )
        }
    }

    /// Subagents that review in one turn often share the work, so they count together.
    fn reviewed_turns(&self, main: AgentId) -> Vec<ReviewedTurn> {
        let transcripts = self.transcripts;
        let below = Vec::from_iter(
            transcripts
                .reviews(main)
                .into_iter()
                .filter(|review| transcripts.agent(review.agent).parent == Some(main)),
        );
        let mut all = Vec::new();
        let new = |lead, prompts: Vec<&str>, limits, moments| ReviewedTurn {
            lead,
            prompts: prompts.into_iter().map(str::to_owned).collect(),
            limits,
            main: (main, moments),
            gaps: Vec::new(),
            findings: Vec::new(),
            shown: None,
        };
        for turn in transcripts.conversation(main).turns() {
            let dispatched = |review: &&Review| {
                transcripts
                    .conversation(review.agent)
                    .dispatched
                    .is_some_and(|moment| turn.moments.contains(&moment))
            };
            let own = Vec::from_iter(
                below
                    .iter()
                    .filter(dispatched)
                    .filter(|review| review.end > 0),
            );
            if let Some(answer) = turn.answer
                && transcripts.is_review(main, &turn)
            {
                let limits = transcripts.limits_of(Review {
                    agent: main,
                    end: answer.moment,
                });
                all.push(new(main, turn.prompts, limits, turn.moments));
            } else if let Some(first) = own.first() {
                let prompts = own
                    .iter()
                    .filter_map(|review| transcripts.conversation(review.agent).prompts().next())
                    .collect();
                all.push(new(
                    first.agent,
                    prompts,
                    own.iter()
                        .flat_map(|review| transcripts.limits_of(**review))
                        .collect(),
                    turn.moments,
                ));
            }
        }
        // The host itself starts these, with no call.
        for review in below
            .iter()
            .filter(|review| transcripts.agent(review.agent).is_in_review_mode && review.end > 0)
        {
            all.retain(|turn| {
                turn.lead != main || !transcripts.conversation(main).calls.is_empty()
            });
            all.push(new(
                review.agent,
                transcripts.conversation(review.agent).prompts().collect(),
                transcripts.limits_of(*review),
                Moment::MAX..Moment::MAX,
            ));
        }
        all
    }

    fn pieces_of_turn(&self, turn: &ReviewedTurn, takes_earlier: bool) -> Vec<usize> {
        let start = |agent: AgentId| {
            if agent == turn.main.0 && !takes_earlier {
                turn.main.1.start
            } else {
                0
            }
        };
        let pieces = turn
            .limits
            .iter()
            .flat_map(|(agent, limit)| self.pieces_in(*agent, start(*agent)..*limit));
        pieces
            .copied()
            .filter(|place| self.transcripts.received().pieces()[*place].kind != PieceKind::Input)
            .collect()
    }

    /// The rows of the summary after which the review asked for no other, and the command that gave it.
    fn stat_of(&self, turn: &ReviewedTurn) -> (Vec<StatRow>, Option<Command>) {
        let received = self.transcripts.received();
        let mut found: (Vec<StatRow>, Option<Command>) = (Vec::new(), None);
        for place in self.pieces_of_turn(turn, false) {
            let piece = &received.pieces()[place];
            if !piece.origin.arguments.contains("stat")
                || piece.origin.arguments.contains("log --stat")
            {
                continue;
            }
            let is_summary = |command: &Command| {
                command
                    .iter()
                    .any(|word| word.starts_with("--stat") || word == "--numstat")
            };
            let commands = Vec::from_iter(
                crate::shell::pipelines(&piece.origin.arguments)
                    .into_iter()
                    .map(|mut all| all.swap_remove(0))
                    .filter(is_summary),
            );
            let Some(command) = commands
                .into_iter()
                .find(|command| command.iter().any(|word| word == "diff" || word == "show"))
            else {
                continue;
            };
            let parse = if command.iter().any(|word| word == "--numstat")
                && !command.iter().any(|word| word.starts_with("--stat"))
            {
                StatRow::parse_numstat
            } else {
                StatRow::parse
            };
            let lines = piece.lines.clone().map(|id| received.line(id));
            let first_summary =
                lines.take_while(|line| !line.contains(" changed, ") || !line.contains("file"));
            let mut names = HashSet::default();
            let rows = Vec::from_iter(
                first_summary
                    .filter_map(parse)
                    .filter(|row| row.lines.is_some() && names.insert(row.name.clone())),
            );
            // A later summary of some paths is only a closer look. One of another range corrects the first.
            let is_closer_look = found.1.as_ref().is_some_and(|first| {
                command.iter().any(|word| word == "--")
                    || revisions_of(first) == revisions_of(&command)
                    || piece.agent != turn.lead
            });
            let is_smaller = found.0.is_empty() || rows.len() <= found.0.len();
            if !rows.is_empty() && !is_closer_look && is_smaller {
                found = (rows, Some(command));
            }
        }
        found
    }

    fn rebuilt(
        &self,
        turn: &ReviewedTurn,
        rows: &[StatRow],
        command: Option<&Command>,
        may_rebuild: bool,
    ) -> Option<ChangeShown> {
        let rebuild = |revisions: &str, rows| {
            (self.outside.rebuild)(&ReviewedDiff {
                revisions,
                rows,
                limits: &turn.limits,
            })
        };
        if !may_rebuild {
            return None;
        }
        self.revisions_by_host(turn)
            .and_then(|revisions| rebuild(&revisions, &[]))
            .or_else(|| rebuild(&revisions_of(command?), rows))
    }

    /// The change that a host's own review command names in its prompt.
    fn revisions_by_host(&self, turn: &ReviewedTurn) -> Option<String> {
        let recorded = self
            .transcripts
            .roster
            .session_of(turn.lead)
            .commit
            .as_ref();
        let of_branch = turn
            .commit_after(OF_BRANCH)
            .zip(recorded)
            .map(|(base, end)| format!("{base} {end}"));
        of_branch.or(turn.commit_after(OF_COMMIT).map(|id| format!("{id}^!")))
    }

    /// A summary gives no lines, so any sign that some of a file came counts for all of it.
    fn gaps_by_stat(&self, turn: &ReviewedTurn, rows: &[StatRow]) -> Vec<Gap> {
        if rows.is_empty() {
            return Vec::new();
        }
        let received = self.transcripts.received();
        let mut came = vec![false; rows.len()];
        let place_of = |name: &str| {
            rows.iter()
                .position(|row| row.may_name(name) || is_in(name, &row.name))
        };
        let pieces = self.pieces_of_turn(turn, true);
        for place in &pieces {
            let piece = &received.pieces()[*place];
            let sections = self.sections_of(*place);
            for (at, section) in sections
                .iter()
                .enumerate()
                .filter(|(_, section)| !section.hunks.is_empty())
            {
                let next = sections[at..]
                    .iter()
                    .find_map(|section| section.names.as_ref());
                let is_diff = piece.has_diff
                    || section.hunks.iter().any(|hunk| {
                        hunk.side(received, Side::New)
                            .filter(|(_, is_signed, _)| *is_signed)
                            .count()
                            > 2
                            || section.follows_cut
                    });
                match (&section.names, next.and_then(|[_, new]| place_of(new))) {
                    (Some([_, new]), _) => {
                        place_of(new).into_iter().for_each(|row| came[row] = true)
                    }
                    (None, _) if !is_diff => {}
                    // Lines with no header are of the file before the next header's, or after a cut of the last file.
                    (None, Some(next)) => came[next.saturating_sub(1)] = true,
                    (None, None) if section.follows_cut => {
                        came[self.last_row_asked_for(*place, rows)] = true
                    }
                    (None, None) if at > 0 || self.goes_on(&pieces, *place) => {}
                    (None, None) => return Vec::new(),
                }
            }
            let asked = Asked::by(&piece.origin);
            let is_cut_diff = sections.iter().any(|section| section.is_cut)
                || (piece.lines.len() < 60 && !asked.diffs.is_empty())
                || piece.has_diff;
            for (row, has_came) in rows
                .iter()
                .zip(&mut came)
                .filter(|(_, has_came)| !**has_came)
            {
                let name = row.name.trim_start_matches("...");
                let is_printed = asked.prints.iter().any(|print| {
                    file_name(&print.path) == file_name(name)
                        && (print.path.ends_with(name) || is_in(name, &print.path))
                        || print.path.contains(['*', '$'])
                });
                *has_came = is_printed
                    || (names_file(&piece.origin, name)
                        && (asked.has_other_output || !is_cut_diff));
            }
            // A search gives lines behind their file's name, and a loop over files under a heading.
            for line in piece
                .lines
                .clone()
                .map(|id| prefix::split_listing_number(received.line(id)).1)
            {
                let start = line
                    .split(':')
                    .next()
                    .filter(|start| start.len() < line.len() && !start.contains(' '));
                let heading = line
                    .strip_prefix(['=', '#', '-'])
                    .filter(|rest| rest.len() < MAX_HEADING_BYTES && !piece.has_diff)
                    .map(|rest| rest.trim_matches(|c| !is_in_path(c) || c == '-'));
                if let Some(row) = start
                    .or(heading)
                    .filter(|name| name.contains('.'))
                    .and_then(|name| {
                        rows.iter()
                            .position(|row| name.ends_with(row.name.trim_start_matches("...")))
                    })
                {
                    came[row] = true;
                }
            }
        }
        let pieces = HashSet::from_iter(pieces);
        let has_run = |name: &str| {
            let runs = self
                .file_of(name)
                .and_then(|file| self.matches.runs.get(&file));
            runs.into_iter()
                .flatten()
                .any(|run| pieces.contains(&received.piece_index(run.span.start)))
        };
        let unseen = rows.iter().zip(came).filter(|(row, has_came)| {
            !has_came && !has_run(&row.name) && !(self.outside.is_excused)(&row.name)
        });
        let gap = |row: &StatRow| Gap {
            name: row.name.clone(),
            changed: row.lines.unwrap_or(0),
            perhaps_shown: 0,
            lines: LineSet::default(),
            removed: LineSet::default(),
        };
        unseen.map(|(row, _)| gap(row)).collect()
    }

    /// The last file that a call's diff has: of the paths that it names, or else of all.
    fn last_row_asked_for(&self, piece: usize, rows: &[StatRow]) -> usize {
        let asked = Asked::by(&self.transcripts.received().pieces()[piece].origin);
        let words = asked.diffs.last().map_or(&[][..], Vec::as_slice);
        rows.iter()
            .rposition(|row| {
                words
                    .iter()
                    .any(|word| is_in(&row.name, word) || row.may_name(word))
            })
            .unwrap_or(rows.len() - 1)
    }

    /// Whether an earlier piece ended within a hunk, so that this one may be its next page.
    fn goes_on(&self, pieces: &[usize], place: usize) -> bool {
        let earlier = pieces
            .iter()
            .take_while(|other| **other != place)
            .filter_map(|other| {
                self.sections_of(*other)
                    .iter()
                    .rfind(|section| section.names.is_some())
            });
        earlier.last().is_some_and(|section| !section.is_cut)
    }
}

/// The changed files and folders that the prompts name. With none, the review is of all.
fn scope_of<'a>(prompts: &[String], names: impl Iterator<Item = &'a str> + Clone) -> Vec<String> {
    let mut scope = Vec::new();
    for prompt in prompts {
        let words = prompt
            .split(|c| !is_in_path(c))
            .map(|word| word.trim_end_matches('.'))
            .filter(|word| word.contains(['.', '/']));
        let is_changed = |word: &str, name: &str| {
            is_in(name, word)
                || word.ends_with(&format!("/{}", name.trim_start_matches(['.', '/'])))
        };
        let named = words.filter_map(|word| {
            names
                .clone()
                .find(|name| is_changed(word, name))
                .map(|name| if is_in(name, word) { word } else { name })
        });
        scope.extend(named.map(str::to_owned));
    }
    scope
}

/// What a command of git's compares, as `git diff` takes it.
fn revisions_of(command: &Command) -> String {
    let arguments = command
        .iter()
        .skip_while(|word| *word != "diff" && *word != "show")
        .skip(1)
        .take_while(|word| *word != "--");
    let words = Vec::from_iter(
        arguments
            .map(String::as_str)
            .filter(|word| !word.starts_with('-') || matches!(*word, "--cached" | "--staged")),
    );
    match (command.iter().any(|word| word == "show"), &words[..]) {
        (true, words) => format!("{}^!", words.first().unwrap_or(&"HEAD")),
        (false, []) => "HEAD".to_owned(),
        (false, words) => words.join(" "),
    }
}
