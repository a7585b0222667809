//! What is said to agents under `--must-read`: the lines that are left at a stop, and what a subagent was shown.

use std::{collections::BTreeMap, path::Path};

use anyhow::Result;
use sidelight_profile::{
    LineSet, TaskId,
    event::{Event, TOOLS},
    folder::Records,
    inspect::demanded_diff,
    record::{ChangeResult, Demand, DemandResult},
    vocabulary::Role,
};

use super::{Recorder, handoffs::Message, state::LockedAgent};
use crate::{
    change::Change,
    hosts::hook::{Answer, HookCall},
    os::{
        message::{plural, printable},
        paths,
    },
    search::{demanded_diff, must_read},
    store::task_of_this_worker,
    task::dispatch::now,
};

/// A host cuts a longer message, and the next one can name the rest.
const MAX_LIST_BYTES: usize = 6000;
const MAX_RANGES_WIDTH: usize = 600;

impl Recorder<'_> {
    /// At the main agent's stop: records and gives the message that sends it back, if one is due.
    pub(super) fn send_back(
        &mut self,
        agent: &mut LockedAgent,
        folder: &Path,
    ) -> Result<Option<String>> {
        let Some(run) = agent.state.run.clone() else {
            return Ok(None);
        };
        // A host stops its main agent to wait for subagents, and again when they have answered.
        if run.times_sent_back >= self.session.settings.send_back_limit
            || self.has_subagent_at_work()
        {
            return Ok(None);
        }
        let results = self.check_demands_now(agent)?;
        let handoffs = self.store.folder(&agent.state.task).handoffs()?;
        let unmet = DemandResult::unmet(&results, demanded_diff(&handoffs));
        let left: u64 = unmet.iter().map(|result| result.counts()[1]).sum();
        if left == 0 || run.lines_left.is_some_and(|before| left >= before) {
            return Ok(None);
        }
        let message = format!(
            "Sidelight: this task demands some lines, and {left} of them have not been shown to you or to any subagent. \
             Read them now, in parts small enough not to be cut short. Then give your whole final answer again, with any changes.\n\n{}",
            self.list_not_shown(&unmet, folder),
        );
        agent.state.source.stop = None;
        agent.state.sent_back_with = Some(super::prompt_digest(&message));
        self.hand_over(agent, Message::SentBack(&message), folder)?;
        if let Some(run) = &mut agent.state.run {
            run.times_sent_back += 1;
            run.lines_left = Some(left);
        }
        Ok(Some(message))
    }

    /// The same for a host whose one hook tells of a stop. It is installed for good, so it is called outside runs too.
    pub fn hear_stop(call: &HookCall) -> Result<Answer> {
        let mut answer = Answer::default();
        let Some((store, task)) = task_of_this_worker() else {
            return Ok(answer);
        };
        let Some(mut recorder) = Recorder::open(&store, &task)? else {
            return Ok(answer);
        };
        if !recorder.session.settings.has_demands || recorder.has_had_unannounced_subagent() {
            return Ok(answer);
        }
        let folder = recorder.session.settings.folder.clone();
        answer.remind = recorder.with_agent(&task, |recorder, agent| {
            recorder.find_transcript(&mut agent.state);
            // The agent may have started another such host, which inherits the task.
            if agent.state.source.own.as_deref().map(paths::real_path)
                != call.transcript.as_deref().map(paths::real_path)
            {
                return Ok(None);
            }
            recorder.send_back(agent, &folder)
        })?;
        Ok(answer)
    }

    fn has_subagent_at_work(&self) -> bool {
        let mut states = self
            .session
            .subagents()
            .into_iter()
            .filter_map(|task| self.session.peek(&task));
        states.any(|state| state.run.is_some_and(|run| run.is_heard))
    }

    /// The search is not stored: the turn is not over, so a report that is mended in it must replace the earlier one.
    fn check_demands_now(&mut self, agent: &mut LockedAgent) -> Result<Vec<DemandResult>> {
        self.flush_gaps(agent)?;
        let found = self.search(&agent.state, false)?;
        let mut records = self.store.folder(&agent.state.task).read_briefly()?;
        if let Some(stream) = records
            .streams
            .iter_mut()
            .rfind(|stream| stream.source == TOOLS)
        {
            stream.end_with(found.events.into_iter().chain([Event::End]).map(now));
        }
        // A dispatch that the host refused has left a run that nobody will end before the return.
        let mut never_started = self.session.subagents();
        never_started.retain(|task| {
            self.session
                .peek(task)
                .and_then(|state| state.run)
                .is_some_and(|run| run.number == 1 && !run.is_heard)
        });
        Ok(must_read::check_without(
            must_read::demands(&records.handoffs),
            &records,
            self.store,
            &never_started,
        ))
    }

    fn list_not_shown(&self, results: &[&DemandResult], folder: &Path) -> String {
        let change = demanded_diff::kept(self.store, &self.session.settings.main);
        let mut files = results.iter().filter(|result| result.counts()[1] > 0);
        let mut list = String::new();
        while list.len() < MAX_LIST_BYTES
            && let Some(file) = files.next()
        {
            let name = printable(&paths::relative(&file.path, folder));
            if !file.not_shown.is_empty() {
                list += &format!(
                    "- {name}: lines {}\n",
                    file.not_shown.list(MAX_RANGES_WIDTH)
                );
            }
            if let Some((change, rest)) = change.as_ref().zip(file.change.as_ref()) {
                list += &how_to_show_rest(change, file, rest, folder)
                    .map_or(String::new(), |words| format!("- {name}: {words}\n"));
            }
        }
        match files.count() {
            0 => list,
            more => format!("{list}- and lines of {}\n", plural(more, "more file")),
        }
    }

    /// Once a subagent has returned: keeps a word on it for its parent, who gets it with the answer.
    pub(super) fn note_for_parent(&mut self, task: &TaskId) -> Result<()> {
        let records = self.store.folder(task).read_briefly()?;
        let Some(parent) = &records.task.parent else {
            return Ok(());
        };
        let all_demands = self.store.folder(&self.session.settings.main).handoffs()?;
        let results = must_read::check(
            &own_files(&records, must_read::demands(&all_demands)),
            &records,
            self.store,
        );
        let [shown, not_shown, undecided] = [0, 1, 2].map(|state| {
            results
                .iter()
                .map(|result| result.counts()[state])
                .sum::<u64>()
        });
        let name = records.task.name.as_deref().unwrap_or(task.as_str());
        let mut note = format!(
            "Sidelight: the subagent {name:?} was shown {shown} of the {} lines of its files",
            shown + not_shown + undecided
        );
        if undecided > 0 {
            note += &format!(", with {undecided} undecided");
        }
        note.push('.');
        if not_shown > 0 {
            note += &format!(
                " It was not shown:\n{}",
                self.list_not_shown(&Vec::from_iter(&results), &self.session.settings.folder)
            );
        }
        self.with_agent(parent, |_, parent| {
            parent.state.notes.push(note);
            Ok(())
        })
    }
}

/// The files that a subagent's messages named, or else all that is demanded. Of a demanded file only those lines count.
fn own_files(records: &Records, demands: &[Demand]) -> Vec<Demand> {
    let mut own = BTreeMap::new();
    let items = records.handoffs.iter().flat_map(|handoff| &handoff.items);
    for file in items
        .filter(|item| item.role == Role::Input)
        .map(|item| &item.file)
    {
        let demanded = demands
            .iter()
            .find(|demand| demand.path == file.path && demand.digest == file.digest);
        let whole = || {
            Demand::new(
                file.path.clone(),
                file.digest,
                LineSet::from_ranges([[1, file.lines]]),
            )
        };
        own.insert(&file.path, demanded.cloned().unwrap_or_else(whole));
    }
    if own.is_empty() {
        demands.to_vec()
    } else {
        own.into_values().collect()
    }
}

/// Words for what is left of a file's change, and that the file on disk cannot show.
fn how_to_show_rest(
    change: &Change,
    result: &DemandResult,
    rest: &ChangeResult,
    folder: &Path,
) -> Option<String> {
    let file = change.files.iter().find(|file| file.path == result.path)?;
    let what = if !rest.removed.not_shown.is_empty() {
        format!(
            "removed lines {}",
            rest.removed.not_shown.list(MAX_RANGES_WIDTH)
        )
    } else if !rest.item.not_shown.is_empty() {
        "a change with no lines".to_owned()
    } else if !file
        .path
        .metadata()
        .is_ok_and(|found| found.len() == file.new.len() as u64)
    {
        "the file on disk has other lines than the change".to_owned()
    } else {
        return None;
    };
    let command = change
        .how_to_show(&change.fixed_revisions, &[file], folder)
        .0
        .unwrap_or("git status --short".to_owned());
    Some(format!("{what}. Run `{}`", printable(&command)))
}
