//! Holds demanded lines against what the agents of a task were shown. It reads only records, and none of the files.

use std::{collections::HashMap, path::Path};

use sidelight_lines::{LineEvidence, Parts};

use jiff::Timestamp;
use sidelight_profile::{
    LineSet, TaskId,
    folder::Records,
    inspect::{Conversation, KnownLines, conversations, demanded_diff},
    record::{Demand, DemandResult, Handoff},
};

use crate::{
    search::{demanded_diff, stored},
    store::{Store, relations},
};

/// The demands on a task's latest run.
pub fn demands(handoffs: &[Handoff]) -> &[Demand] {
    let latest = handoffs
        .iter()
        .rfind(|handoff| !handoff.must_read.is_empty() || handoff.must_read_diff.is_some());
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
    let of_diff = results_by_conversation(records, store, &conversations);
    let check_one = |demand: &Demand| {
        if let Some(change) = &demand.change {
            let wanted = [&demand.lines, &change.removed, &change.item];
            let mut sum = Parts(wanted.map(|lines| LineEvidence {
                not_shown: lines.clone(),
                ..LineEvidence::default()
            }));
            for (results, searched) in &of_diff {
                let result = results.get(&*demand.path).copied();
                if result.is_some() || *searched != Searched::Earlier {
                    demanded_diff::add(&mut sum, result, *searched != Searched::InPart);
                }
            }
            return demanded_diff::result_of(&demand.path, &sum);
        }
        result_of(
            demand,
            since.get(&(&demand.path, demand.digest)).copied(),
            &conversations,
        )
    };
    demands.iter().map(check_one).collect()
}

/// How a conversation was searched for the diff.
#[derive(PartialEq)]
enum Searched {
    Whole,
    InPart,
    /// It had ended before this diff was demanded.
    Earlier,
}

/// What each conversation that can have had the demanded diff has of it.
fn results_by_conversation<'a>(
    records: &Records,
    store: &Store,
    conversations: &[&'a Conversation],
) -> Vec<(HashMap<&'a Path, &'a DemandResult>, Searched)> {
    let own = store.folder(&records.task.envelope.task);
    let above = relations::with_ancestors(&own).skip(1);
    let mut of_relatives = std::iter::once(records.handoffs.clone())
        .chain(above.filter_map(|folder| folder.handoffs().ok()));
    let handoffs = of_relatives
        .find(|handoffs| demanded_diff(handoffs).is_some())
        .unwrap_or_default();
    let Some(digest) = demanded_diff(&handoffs).map(|diff| diff.digest) else {
        return Vec::new();
    };
    let first = handoffs.iter().find(|handoff| {
        handoff
            .must_read_diff
            .as_ref()
            .is_some_and(|diff| diff.digest == digest)
    });
    let since = first.map(|handoff| handoff.envelope.recorded_at);
    let mut all = Vec::new();
    for conversation in conversations
        .iter()
        .filter(|conversation| !conversation.never_started)
    {
        match demanded_diff::stored(conversation, digest) {
            Some(results) if conversation.is_complete() => all.push((results, Searched::Whole)),
            Some(results) => all.push((results, Searched::InPart)),
            None if conversation.last_heard.is_some() && conversation.last_heard < since => all
                .push((
                    shown_of_earlier_diffs(conversation, &handoffs)
                        .into_iter()
                        .map(|result| (&*result.path, result))
                        .collect(),
                    Searched::Earlier,
                )),
            None => all.push((HashMap::new(), Searched::InPart)),
        }
    }
    all
}

/// What a conversation that has ended was shown of the files whose change is still the same. It had none of the others.
fn shown_of_earlier_diffs<'a>(
    conversation: &'a Conversation,
    handoffs: &[Handoff],
) -> Vec<&'a DemandResult> {
    let now = HashMap::<_, _>::from_iter(
        demands(handoffs)
            .iter()
            .filter(|demand| demand.change.is_some())
            .map(|demand| (&*demand.path, demand)),
    );
    let mut results = Vec::new();
    for handoff in handoffs {
        let Some(stored) = handoff
            .must_read_diff
            .as_ref()
            .and_then(|diff| demanded_diff::stored(conversation, diff.digest))
        else {
            continue;
        };
        let same = handoff
            .must_read
            .iter()
            .filter(|then| now.get(&*then.path) == Some(then));
        results.extend(same.filter_map(|demand| stored.get(&*demand.path).copied()));
    }
    results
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
