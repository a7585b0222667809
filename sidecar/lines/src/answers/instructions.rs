//! Skills and instruction files of which an agent took only the start.

use std::sync::Arc;

use sidelight_profile::LineSet;
use sidelight_transcript::{AgentId, Origin};

use super::{Answers, Code, Finding};
use crate::{
    catalog::file_name,
    conversations::{Call, Moment},
    files::Files,
    paths, prefix,
    received::PieceKind,
    shell::{Asked, Print},
    transcripts::Transcripts,
};

const NAMES: [&str; 5] = [
    "SKILL.md",
    "AGENTS.md",
    "AGENTS.override.md",
    "CLAUDE.md",
    "GEMINI.md",
];

pub fn printed_by(origin: &Origin) -> Vec<Print> {
    let mut prints = if NAMES.iter().any(|name| origin.arguments.contains(name)) {
        Asked::by(origin).prints
    } else {
        Vec::new()
    };
    prints.retain(|print| NAMES.contains(&file_name(&print.path)));
    prints
}

/// The absolute paths of those that any call printed. A skill often lies outside the folder.
pub fn instruction_files(transcripts: &Transcripts) -> Vec<String> {
    let calls = transcripts
        .roster
        .agent_ids()
        .flat_map(|agent| &transcripts.conversation(agent).calls);
    calls
        .flat_map(|call| printed_by(&call.origin))
        .map(|print| print.path)
        .filter(|path| path.starts_with('/'))
        .collect()
}

impl<F: Files> Answers<'_, F> {
    pub(super) fn instructions_cut(&self, agent: AgentId) -> Vec<Finding> {
        let conversation = self.transcripts.conversation(agent);
        if conversation.answers.is_empty() {
            return Vec::new();
        }
        let mut printed: foldhash::HashMap<String, Vec<(&Call, Option<LineSet>)>> =
            Default::default();
        for call in &conversation.calls {
            for print in printed_by(&call.origin) {
                printed
                    .entry(self.name_in_call(agent, &call.origin, &print.path))
                    .or_default()
                    .push((call, print.lines));
            }
        }
        let mut findings = Vec::new();
        for (name, prints) in printed {
            // If it took any other part, or all, it went on.
            let counts = prints
                .iter()
                .map(|(call, lines)| match lines.as_ref()?.ranges() {
                    [[1, count]] => Some((*count, *call)),
                    _ => None,
                });
            let most = counts
                .collect::<Option<Vec<_>>>()
                .and_then(|counts| counts.into_iter().max_by_key(|(count, _)| *count));
            findings
                .extend(most.and_then(|(count, call)| self.start_only(agent, &name, count, call)));
        }
        findings.sort_by(|a, b| a.path.cmp(&b.path));
        findings
    }

    fn start_only(&self, agent: AgentId, name: &str, count: u64, call: &Call) -> Option<Finding> {
        let finding = |lines, rest: String| {
            Finding::new(
                Code::InstructionsCut,
                (agent, call.moment),
                Some(name),
                lines,
                format!("Only the first {count} lines of {name} were asked for{rest}."),
            )
        };
        if let Some(file) = self.file_of(name)
            && let Some(lines) = self.lines_of(&[(agent, Moment::MAX)], file)
        {
            let rest = lines.not_shown.without(&LineSet::from_ranges([[1, count]]));
            let has_start = lines.shown.union(&lines.blank).contains(count);
            let message = format!(", and the other {} were not shown", rest.count());
            return (has_start && !lines.telling.intersection(&rest).is_empty())
                .then(|| finding(rest, message));
        }
        let received = self.transcripts.received();
        let own = || {
            self.pieces_in(agent, 0..Moment::MAX)
                .iter()
                .map(|place| &received.pieces()[*place])
        };
        let result = own().find(|piece| {
            piece.kind == PieceKind::Output && Arc::ptr_eq(&piece.origin, &call.origin)
        })?;
        let asked = Asked::by(&call.origin);
        let last_number = result
            .lines
            .clone()
            .rev()
            .find_map(|id| prefix::split_listing_number(received.line(id)).0);
        let came = match last_number {
            Some(number) if call.origin.read.is_some() => number,
            _ => result.lines.len() as u64,
        };
        if came != count || asked.prints.len() > 1 || asked.has_other_output {
            return None;
        }
        let counting =
            own().filter(|piece| paths::words(&piece.origin.arguments).any(|word| word == "wc"));
        let rows = counting
            .flat_map(|piece| piece.lines.clone())
            .filter_map(|id| received.line(id).trim_start().split_once(' '));
        match rows
            .filter(|(_, path)| path.ends_with(name))
            .find_map(|(length, _)| length.parse::<u64>().ok())
        {
            Some(length) if length > count => Some(finding(
                LineSet::from_ranges([[count + 1, length]]),
                format!(", and it has {length}"),
            )),
            Some(_) => None,
            None => Some(Finding {
                is_warning: false,
                ..finding(
                    LineSet::default(),
                    ", and as many came, so it may be longer".to_owned(),
                )
            }),
        }
    }
}
