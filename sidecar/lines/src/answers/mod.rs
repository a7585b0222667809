//! Holds each answer against what its agent had been shown by then. It calls no model, and needs no report.
//!
//! A false warning is worse than none, so each rule is silent wherever the transcript leaves room for doubt.

mod citations;
mod claims;
mod cuts;
mod gaps;
mod instructions;
mod met;
mod places;
mod screening;

use std::{cell::RefCell, collections::HashSet, ops::Range, path::Path};

pub use citations::{Citation, CitationState};
pub use cuts::CutShort;
use foldhash::HashMap;
pub use gaps::{ChangeShown, Gap, ReviewedDiff};
pub use instructions::instruction_files;
pub use places::verdict_of;
pub use screening::may_warn;
use sidelight_profile::LineSet;
use sidelight_transcript::{AgentId, Origin, Presence};

use crate::{
    batch::FileEvidence,
    catalog::{Catalog, FileId},
    conversations::{Call, Moment},
    diffs::{self, Section},
    files::Files,
    judge::Judge,
    line_evidence::LineEvidence,
    matches::Matches,
    paths,
    recipients::Reach,
    transcripts::Transcripts,
};

/// To judge an agent as it was at an earlier answer takes a pass over all its text. So many are made for one session.
const MAX_EARLIER_JUDGES: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Code {
    ReviewGap,
    CutNotFollowed,
    InstructionsCut,
    CitationWrongNumber,
    CitationUnseen,
    CitationRelayed,
    ClaimExceedsShown,
}

impl Code {
    pub fn name(self) -> &'static str {
        match self {
            Self::ReviewGap => "review_gap",
            Self::CutNotFollowed => "cut_not_followed",
            Self::InstructionsCut => "instructions_cut",
            Self::CitationWrongNumber => "citation_wrong_number",
            Self::CitationUnseen => "citation_unseen",
            Self::CitationRelayed => "citation_relayed",
            Self::ClaimExceedsShown => "claim_exceeds_shown",
        }
    }
}

#[derive(Debug, Clone)]
pub struct Finding {
    pub code: Code,
    /// If not, it is a note.
    pub is_warning: bool,
    pub agent: AgentId,
    /// When in its agent's conversation it arose.
    pub moment: Moment,
    /// From the catalog's root, or absolute.
    pub path: Option<String>,
    pub lines: LineSet,
    pub removed: LineSet,
    pub message: String,
    /// Whether nothing later in the session made up for it.
    pub is_open: bool,
}

impl Finding {
    fn new(
        code: Code,
        (agent, moment): (AgentId, Moment),
        path: Option<&str>,
        lines: LineSet,
        message: String,
    ) -> Self {
        Self {
            code,
            is_warning: true,
            agent,
            moment,
            path: path.map(str::to_owned),
            lines,
            removed: LineSet::default(),
            message,
            is_open: true,
        }
    }
}

#[derive(Default)]
pub struct Checked {
    pub findings: Vec<Finding>,
    pub citations: Vec<Citation>,
    /// For the last review whose diff could be rebuilt: how many of its changed lines were shown, and how many it has.
    pub reviewed: Option<[u64; 2]>,
}

/// What only the caller can know.
pub struct Outside<'a> {
    /// The instruction files that a host may have sent unrecorded.
    pub instructions: &'a HashSet<FileId>,
    /// Whether a changed file of this name needs no review.
    pub is_excused: &'a dyn Fn(&str) -> bool,
    /// Whether a file of this name was written after the transcript.
    pub is_newer: &'a dyn Fn(&str) -> bool,
    /// Holds a review against its diff, if git still has that.
    pub rebuild: &'a dyn Fn(&ReviewedDiff) -> Option<ChangeShown>,
}

type Limits = Vec<(AgentId, Moment)>;

pub struct Answers<'a, F> {
    transcripts: &'a Transcripts,
    matches: &'a Matches<'a>,
    catalog: &'a Catalog,
    files: &'a F,
    outside: Outside<'a>,
    /// In the order of their pieces.
    sections: Vec<Section>,
    /// The places of each agent's pieces.
    pieces: HashMap<AgentId, Vec<usize>>,
    judges: RefCell<HashMap<Limits, Judge<'a>>>,
    earlier_judges: RefCell<HashSet<Limits>>,
}

impl<'a, F: Files> Answers<'a, F> {
    pub fn new(
        transcripts: &'a Transcripts,
        matches: &'a Matches<'a>,
        catalog: &'a Catalog,
        files: &'a F,
        outside: Outside<'a>,
    ) -> Self {
        let mut pieces: HashMap<AgentId, Vec<usize>> = HashMap::default();
        for (place, piece) in transcripts.received().pieces().iter().enumerate() {
            pieces.entry(piece.agent).or_default().push(place);
        }
        let sections = diffs::sections(transcripts.received());
        Self {
            transcripts,
            matches,
            catalog,
            files,
            outside,
            sections,
            pieces,
            judges: RefCell::default(),
            earlier_judges: RefCell::default(),
        }
    }

    /// Checks all the answers of these agents.
    pub fn check(&self, agents: &[AgentId]) -> Checked {
        let cuts = self.cuts();
        let reviews = self.review_gaps(agents, &cuts);
        let mut checked = Checked {
            reviewed: reviews.iter().rev().find_map(|review| review.shown),
            ..Checked::default()
        };
        checked
            .findings
            .extend(reviews.iter().flat_map(|review| review.findings.clone()));
        let gaps = checked.findings.clone();
        for agent in agents {
            let is_in_review = |cut: &CutShort| {
                cut.is_diff()
                    && reviews
                        .iter()
                        .any(|review| review.accounts_for(*agent, cut.piece))
            };
            checked
                .findings
                .extend(self.cuts_not_followed(*agent, &cuts, &is_in_review, &gaps));
            checked.findings.extend(self.instructions_cut(*agent));
            checked.findings.extend(self.claims(*agent, &reviews));
        }
        self.check_citations(agents, &mut checked);
        let mut told = HashSet::new();
        checked.findings.reverse();
        checked.findings.retain(|finding| {
            told.insert((
                finding.code,
                finding.agent,
                finding.path.clone(),
                finding.lines.ranges().to_vec(),
            ))
        });
        checked.findings.reverse();
        for finding in &mut checked.findings {
            finding.is_warning &= self.is_whole(finding.agent);
        }
        checked
    }

    fn is_whole(&self, agent: AgentId) -> bool {
        let record = self.transcripts.agent(agent);
        self.transcripts.conversation(agent).gap.is_none()
            && record.presence != Presence::Missing
            && record.encrypted_senders.is_empty()
    }

    /// A path as a call or an answer wrote it, from the catalog's root if it is in the session's folder.
    fn name_of(&self, agent: AgentId, folder: &str, written: &str) -> String {
        let session_folder = paths::join("", &self.transcripts.roster.session_of(agent).folder);
        let root = self.catalog.root();
        let folder = [folder, &session_folder, root]
            .into_iter()
            .find(|folder| !folder.is_empty())
            .unwrap_or_default();
        let path = paths::join(&paths::join("", folder), written);
        let is_above =
            Path::new(root).starts_with(&session_folder) && Path::new(&path).starts_with(root);
        let tops = [
            self.catalog.copy_holding(&path),
            (is_above || Path::new(&session_folder).starts_with(root)).then_some(root),
            Some(&session_folder),
        ];
        let inside = tops
            .into_iter()
            .flatten()
            .filter(|top| !top.is_empty())
            .find_map(|top| path.strip_prefix(top)?.strip_prefix('/'));
        inside.unwrap_or(&path).to_owned()
    }

    fn name_in_call(&self, agent: AgentId, origin: &Origin, written: &str) -> String {
        self.name_of(agent, &origin.folder, written)
    }

    fn file_of(&self, name: &str) -> Option<FileId> {
        self.catalog.find(&paths::join(self.catalog.root(), name))
    }

    fn pieces_in(&self, agent: AgentId, moments: Range<Moment>) -> &[usize] {
        let all = self.pieces.get(&agent).map_or(&[][..], Vec::as_slice);
        let place = |moment: Moment| all.partition_point(|piece| *piece < moment);
        &all[place(moments.start)..place(moments.end.max(moments.start))]
    }

    fn calls_in(&self, agent: AgentId, moments: Range<Moment>) -> &'a [Call] {
        let all = &self.transcripts.conversation(agent).calls;
        let place = |moment: Moment| all.partition_point(|call| call.moment < moment);
        &all[place(moments.start)..place(moments.end.max(moments.start))]
    }

    fn sections_of(&self, piece: usize) -> &[Section] {
        let place = |piece: usize| {
            self.sections
                .partition_point(|section| section.piece < piece)
        };
        &self.sections[place(piece)..place(piece + 1)]
    }

    /// Whether a piece had reached an agent by some moment, as its own or in the turns that it started with.
    fn has_reached(&self, piece: usize, agent: AgentId, moment: Moment) -> bool {
        let owner = self.transcripts.received().pieces()[piece].agent;
        let mut earlier = std::iter::successors(self.transcripts.agent(agent).forked_from, |id| {
            self.transcripts.agent(*id).forked_from
        });
        let moment = match self.transcripts.conversation(agent).dispatched {
            _ if owner == agent => moment,
            _ if !earlier.any(|id| id == owner) => return false,
            Some(forked) if self.transcripts.agent(agent).parent == Some(owner) => forked,
            _ => Moment::MAX,
        };
        self.transcripts.conversations.reach(piece, moment) == Reach::Yes
    }

    /// What some agents had of a file, unless they seem to have had another version than the one that is here.
    fn lines_of(&self, limits: &[(AgentId, Moment)], file: FileId) -> Option<LineEvidence> {
        let mut judges = self.judges.borrow_mut();
        let judge = judges
            .entry(limits.to_vec())
            .or_insert_with(|| Judge::new(self.matches, self.transcripts.recipients(limits)));
        let received = self.transcripts.received();
        let mut runs = self.matches.runs.get(&file).into_iter().flatten();
        let is_of_source = |piece: usize| {
            received.pieces()[piece].origin.read.is_some()
                && !received.pieces()[piece].has_diff
                && self.matches.names.by_call[piece].contains(&file)
        };
        let has_moved = runs.any(|run| {
            let piece = received.piece_index(run.span.start);
            run.is_renumbered
                && run.telling_lines > 1
                && is_of_source(piece)
                && judge.recipients.pieces[piece] != Reach::No
        });
        let mut found = None;
        judge.judge_files(
            self.files,
            self.catalog,
            &[file],
            self.outside.instructions,
            |_, evidence| {
                if let FileEvidence::Text {
                    lines,
                    other_version,
                    ..
                } = evidence
                {
                    found =
                        (!has_moved && !other_version.is_listed && !other_version.has_much_text)
                            .then_some(lines);
                }
            },
        );
        found
    }

    /// The lines of a file that some agents had not been shown by a moment of the first, and those that they never were.
    fn not_shown(
        &self,
        agents: &[AgentId],
        moment: Moment,
        file: FileId,
    ) -> Option<[LineEvidence; 2]> {
        let mut limits = Limits::from_iter(agents.iter().map(|agent| (*agent, Moment::MAX)));
        let at_end = self.lines_of(&limits, file)?;
        let first = limits.first_mut()?;
        if self.pieces_in(first.0, moment..Moment::MAX).is_empty() {
            return Some([at_end.clone(), at_end]);
        }
        first.1 = moment;
        let mut earlier = self.earlier_judges.borrow_mut();
        if earlier.len() >= MAX_EARLIER_JUDGES && !earlier.contains(&limits) {
            return Some([at_end.clone(), at_end]);
        }
        earlier.insert(limits.clone());
        Some([self.lines_of(&limits, file)?, at_end])
    }
}

/// Whether a call's arguments have a file's name, whatever folder they put before it.
fn names_file(origin: &Origin, path: &str) -> bool {
    let name = crate::catalog::file_name(path);
    origin.arguments.contains(name)
        && (name.contains(' ')
            || paths::words(&origin.arguments).any(|word| crate::catalog::file_name(word) == name))
}

/// The start of a text. It ends between words, so that a secret is whole or absent, and can be masked.
fn whole_words(text: &str, most_characters: usize) -> &str {
    match text.char_indices().nth(most_characters) {
        Some((end, _)) => text[..end]
            .trim_end_matches(|c: char| !c.is_whitespace())
            .trim_end(),
        None => text,
    }
}

/// Whether a file has this name, is under it, or has a path that ends with it.
fn is_in(name: &str, part: &str) -> bool {
    !part.is_empty() && (Path::new(name).starts_with(part) || Path::new(name).ends_with(part))
}
