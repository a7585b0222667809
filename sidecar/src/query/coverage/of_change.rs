//! The rows of a change's files.

use std::collections::HashMap;

use sidelight_lines::{ChangeEvidence, Doubt, LineEvidence, Part, Parts};
use sidelight_profile::{LineSet, record::DemandResult};

use super::{ApartRow, Count, Coverage, DiffSummary, FileCoverage, Rows, State};
use crate::{
    change::{Change, ChangedFile},
    query::tasks::TaskAgent,
    search::demanded_diff,
};

impl Count<'_> {
    /// Also gives what is known of each file. With `is_review`, no line counts for the agent that wrote it.
    pub fn of_change(&self, change: &Change, is_review: bool) -> (Coverage, Vec<ChangeEvidence>) {
        let mut rows = Rows::new(self);
        let mut summary = DiffSummary::of(change);
        let digest = change.digest();
        let stored = Vec::from_iter(
            self.chosen
                .task_agents
                .iter()
                .map(|agent| (*agent, demanded_diff::stored(&agent.conversation, digest))),
        );
        let mut all = self.matched.judge_change(&self.chosen.limits, is_review);
        for (file, evidence) in change.files.iter().zip(&mut all) {
            let mut by_agent: HashMap<String, Parts<LineSet>> = HashMap::new();
            let mut credit = |name: String, part: Part, lines: &LineSet| {
                let known = &mut by_agent.entry(name).or_default()[part];
                *known = known.union(&lines.intersection(&file.wanted[part]));
            };
            for part in Part::ALL {
                for (agent, lines) in &evidence.parts[part].shown_to {
                    credit(self.chosen.name_of(*agent), part, lines);
                }
            }
            for (agent, results) in stored
                .iter()
                .filter(|(agent, _)| !agent.conversation.never_started)
            {
                let is_searched = !self
                    .chosen
                    .unsearched
                    .iter()
                    .any(|other| std::ptr::eq(*other, *agent));
                let of_lines = (results.is_none() && !is_searched)
                    .then(|| of_stored_lines(agent, file, is_review))
                    .flatten();
                let result = results
                    .as_ref()
                    .and_then(|results| results.get(&*file.path).copied())
                    .or(of_lines.as_ref());
                let mut own = Parts(Part::ALL.map(|part| LineEvidence {
                    not_shown: file.wanted[part].clone(),
                    ..LineEvidence::default()
                }));
                demanded_diff::add(&mut own, result, agent.conversation.is_complete());
                for part in Part::ALL {
                    credit(agent.task.to_string(), part, &own[part].shown);
                    if is_searched {
                        evidence.parts[part].add_shown(&own[part].shown);
                    } else {
                        evidence.parts[part].add(&own[part]);
                    }
                }
            }
            summary.shown_to_author += evidence.shown_to_author;
            if let Some(reason) = file.fault.clone() {
                evidence.parts[Part::Item] =
                    LineEvidence::in_doubt(file.wanted[Part::Item].clone(), Doubt::Unsearched);
                rows.coverage.counted_apart.push(ApartRow {
                    path: file.path.clone(),
                    state: State::Undecided,
                    reason,
                });
            }
            rows.add(FileCoverage::of_change(file, &evidence.parts), by_agent);
        }
        rows.coverage.not_required.clone_from(&change.not_required);
        rows.coverage.diff = Some(summary);
        (rows.finish(), all)
    }
}

/// What a task that was not asked about this change has of the file's new version. It cannot tell of removed lines.
fn of_stored_lines(agent: &TaskAgent, file: &ChangedFile, is_review: bool) -> Option<DemandResult> {
    if is_review && agent.written.contains(&*file.path) {
        return None;
    }
    let lines = agent.conversation.version(&file.path, file.digest())?;
    let [shown, not_shown, undecided] = [&lines.shown, &lines.not_shown, &lines.undecided]
        .map(|lines| LineSet::from(lines).intersection(&file.wanted[Part::Added]));
    let mut result = DemandResult::new(file.path.clone(), shown, not_shown, undecided);
    let unknown = |part| {
        sidelight_profile::record::LineStates::new(
            LineSet::default(),
            LineSet::default(),
            LineSet::clone(&file.wanted[part]),
        )
    };
    result.change = Some(sidelight_profile::record::ChangeResult::new(
        unknown(Part::Removed),
        unknown(Part::Item),
    ));
    Some(result)
}
