//! Holds demanded lines against what the agents of a task were shown. It reads only records, and none of the files.

use std::collections::HashMap;

use jiff::Timestamp;
use sidelight_profile::{
    LineSet, TaskId,
    folder::Records,
    inspect::{Conversation, KnownLines, conversations},
    record::{Demand, DemandResult, Handoff},
};

use crate::{search::stored, store::Store};

/// The demands on a task's latest run.
pub fn demands(handoffs: &[Handoff]) -> &[Demand] {
    let latest = handoffs
        .iter()
        .rfind(|handoff| !handoff.must_read.is_empty());
    latest.map_or(&[], |handoff| &handoff.must_read)
}

/// How each demand stands. `records` are those of the task itself, whose descendants are read from `store`.
pub fn check(demands: &[Demand], records: &Records, store: &Store) -> Vec<DemandResult> {
    check_without(demands, records, store, &[])
}

/// The same, without some subagents that are known to have been shown nothing.
pub fn check_without(
    demands: &[Demand],
    records: &Records,
    store: &Store,
    left_out: &[TaskId],
) -> Vec<DemandResult> {
    let own = conversations(records);
    let below = stored::descendants(store, &records.task.envelope.task);
    let below = below.iter().filter(|(task, _)| !left_out.contains(task));
    // Even what looks like a script counts here: it may be an agent, and must not be accused.
    let conversations = Vec::from_iter(
        own.iter()
            .chain(below.map(|(_, conversation)| conversation)),
    );

    // The first time at which each version was demanded.
    let mut since = HashMap::new();
    for handoff in &records.handoffs {
        for demand in &handoff.must_read {
            since
                .entry((&demand.path, demand.digest))
                .or_insert(handoff.envelope.recorded_at);
        }
    }
    let check_one = |demand: &Demand| {
        result_of(
            demand,
            since.get(&(&demand.path, demand.digest)).copied(),
            &conversations,
        )
    };
    demands.iter().map(check_one).collect()
}

fn result_of(
    demand: &Demand,
    since: Option<Timestamp>,
    conversations: &[&Conversation],
) -> DemandResult {
    let none = LineSet::default;
    let Some(sum) = KnownLines::sum(conversations, &demand.path, demand.digest, since) else {
        let is_binary = conversations
            .iter()
            .any(|conversation| conversation.knows_as_binary(&demand.path));
        let undecided = if is_binary {
            none()
        } else {
            demand.lines.clone()
        };
        return DemandResult::new(demand.path.clone(), none(), none(), undecided);
    };
    // Of a notebook, only the cells' source counts.
    let mut counted = demand.lines.intersection(&sum.all());
    let shown = sum.shown.intersection(&counted);
    let mut not_shown = if sum.may_be_other_version {
        none()
    } else {
        sum.not_shown.intersection(&counted)
    };
    // A host that trims its results would trim these lines however often the agent asked for them.
    if not_shown.without(&sum.blank).is_empty() {
        counted = counted.without(&sum.blank);
        not_shown = none();
    }
    let undecided = counted.without(&shown).without(&not_shown);
    DemandResult::new(demand.path.clone(), shown, not_shown, undecided)
}
