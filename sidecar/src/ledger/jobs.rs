//! Jobs, their items and their evidence.

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Policy, Transaction,
    questions::went_unanswered,
    rules::{Constraint, InForce},
    transaction::new_id,
};
use crate::seal::mask;

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JobItem {
    pub item_id: String,
    pub label: Option<String>,
    pub inputs: Vec<String>,
    pub outputs: Option<Vec<String>>,
    pub checks: Option<Vec<String>>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Pending,
    Running,
    /// By the host's own results. It is final.
    Verified,
    Failed,
    Unconfirmed,
    /// By a person, who looked at an unconfirmed run.
    Accepted,
}

impl Status {
    pub fn word(self) -> String {
        super::rules::as_argument(&json!(self))
    }
}

/// An item, and where it stands.
#[derive(Deserialize)]
pub struct ItemState {
    pub item: JobItem,
    pub status: Status,
    pub task: Option<String>,
    task_digest: Option<String>,
    pub detail: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Provenance {
    App,
    Document,
    User,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Note {
    pub job_id: String,
    provenance: Provenance,
    note: String,
    item_id: Option<String>,
    question_id: Option<String>,
}

#[derive(Serialize)]
pub struct Tally {
    pub complete: bool,
    pub verified_items: Vec<String>,
    pub accepted_items: Vec<String>,
    pub unverified_items: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub job_id: String,
    pub intent: String,
    pub closed: bool,
}

const JOB: &str = "SELECT json_object('job_id', id, 'intent', intent, 'closed', json(iif(closed_at IS NULL, 'false', 'true'))) FROM jobs";
const EVIDENCE: &str = "SELECT json_object('provenance', provenance, 'note', note, 'item_id', item, 'question_id', question,
    'trusted', json(iif(trusted, 'true', 'false'))) FROM evidence";
const ITEM: &str = "SELECT json_object('item', json(body), 'status', status, 'task', task, 'task_digest', task_digest, 'detail', detail) FROM items";

impl Transaction<'_> {
    pub fn jobs(&self) -> Result<Vec<Job>> {
        self.select(&format!("{JOB} ORDER BY rowid"), ())
    }

    pub fn job(&self, id: &str) -> Result<Job> {
        self.select(&format!("{JOB} WHERE id = ?"), [id])?
            .pop()
            .with_context(|| format!("there is no job {id:?}"))
    }

    pub fn require_open(&self, job: &str) -> Result<()> {
        ensure!(!self.job(job)?.closed, "job {job} is closed");
        Ok(())
    }

    pub fn open_job(&self, intent: &str, constraints: &[Constraint]) -> Result<String> {
        let job = new_id("job");
        self.change(
            "INSERT INTO jobs (id, intent, opened_at) VALUES (?, ?, ?)",
            (&job, mask::text(intent), self.now),
        )?;
        for constraint in constraints {
            constraint.validate()?;
            let body = serde_json::to_string(&constraint.masked())?;
            let row = (&job, &constraint.id, body);
            let added = self.change(
                "INSERT OR IGNORE INTO rules (job, id, version, body) VALUES (?, ?, 1, ?)",
                row,
            )?;
            ensure!(
                added == 1,
                "two constraints have the id {:?}",
                constraint.id
            );
        }
        Ok(job)
    }

    pub fn add_items(&self, job: &str, items: Vec<JobItem>, policy: &Policy) -> Result<()> {
        self.require_open(job)?;
        for mut item in items {
            let id = item.item_id.clone();
            ensure!(!id.trim().is_empty(), "an item needs an `item_id`");
            for path in item
                .inputs
                .iter_mut()
                .chain(item.outputs.iter_mut().flatten())
            {
                *path = policy.confine(path).with_context(|| format!("item {id}"))?;
            }
            if let Some(check) = item
                .checks
                .iter()
                .flatten()
                .find(|check| !policy.checks.contains_key(*check))
            {
                bail!(
                    "item {id}: the policy has no check {check:?}; it has {:?}",
                    policy.checks.keys()
                );
            }
            item.label = item.label.map(|label| mask::text(&label).into_owned());
            let row = (job, &id, serde_json::to_string(&item)?);
            let added = self.change(
                "INSERT OR IGNORE INTO items (job, id, body, status) VALUES (?, ?, ?, 'pending')",
                row,
            )?;
            ensure!(
                added == 1,
                "the job has an item {id:?} already, so no item was added"
            );
        }
        Ok(())
    }

    pub fn rules(&self, job: &str) -> Result<Vec<InForce>> {
        // With max(), SQLite takes the other columns from the row that has it.
        self.select("SELECT json_object('version', max(version), 'constraint', json(body)) FROM rules WHERE job = ? GROUP BY id", [job])
    }

    fn items(&self, job: &str) -> Result<Vec<ItemState>> {
        self.select(&format!("{ITEM} WHERE job = ? ORDER BY rowid"), [job])
    }

    /// An item goes by its id alone. A label may be shared, and then a choice would be a guess.
    pub fn item(&self, job: &str, id: &str) -> Result<ItemState> {
        if let Some(found) = self
            .select(&format!("{ITEM} WHERE job = ? AND id = ?"), [job, id])?
            .pop()
        {
            return Ok(found);
        }
        let labelled = self
            .items(job)?
            .into_iter()
            .filter(|other| other.item.label.as_deref() == Some(id));
        match &labelled.map(|other| other.item.item_id).collect::<Vec<_>>()[..] {
            [] => bail!("job {job} has no item {id:?}"),
            [one] => bail!("{id:?} is a label; the item's id is {one:?}"),
            several => bail!(
                "{id:?} is the label of {several:?}; if you are not sure which is meant, call ask_user"
            ),
        }
    }

    /// Only the host's results and a person's answers lead here.
    pub(super) fn set_status(
        &self,
        job: &str,
        item: &str,
        status: Status,
        detail: &str,
    ) -> Result<()> {
        let sql = "UPDATE items SET status = ?, detail = ? WHERE job = ? AND id = ? AND status != 'verified'";
        self.change(sql, (status.word(), mask::text(detail), job, item))?;
        self.log(
            job,
            "status",
            &format!("item {item} is {}: {detail}", status.word()),
        )
    }

    /// Says whether it is trusted: only a person's answer is.
    pub fn record_evidence(&self, evidence: &Note) -> Result<bool> {
        let Note {
            job_id,
            provenance,
            note,
            item_id,
            question_id,
        } = evidence;
        self.require_open(job_id)?;
        if let Some(item) = item_id {
            self.item(job_id, item)?;
        }
        let cited = question_id.as_deref().and_then(|id| self.question(id).ok());
        let trusted = *provenance == Provenance::User
            && cited
                .is_some_and(|question| question.job_id == *job_id && question.answer.is_some());
        let provenance = super::rules::as_argument(&json!(provenance));
        self.change(
            "INSERT INTO evidence VALUES (?, ?, ?, ?, ?, ?)",
            (
                job_id,
                provenance,
                mask::text(note),
                item_id,
                question_id,
                trusted,
            ),
        )?;
        Ok(trusted)
    }

    pub fn tally(&self, job: &str) -> Result<Tally> {
        let items = self.items(job)?;
        let ids = |holds: fn(Status) -> bool| {
            items
                .iter()
                .filter(|one| holds(one.status))
                .map(|one| one.item.item_id.clone())
                .collect::<Vec<_>>()
        };
        let unverified_items =
            ids(|status| ![Status::Verified, Status::Accepted].contains(&status));
        Ok(Tally {
            complete: !items.is_empty() && unverified_items.is_empty(),
            verified_items: ids(|status| status == Status::Verified),
            accepted_items: ids(|status| status == Status::Accepted),
            unverified_items,
        })
    }

    pub fn close_job(&self, job: &str) -> Result<Tally> {
        self.job(job)?;
        self.change(
            "UPDATE jobs SET closed_at = ? WHERE id = ? AND closed_at IS NULL",
            (self.now, job),
        )?;
        for running in self
            .items(job)?
            .iter()
            .filter(|one| one.status == Status::Running)
        {
            self.set_status(
                job,
                &running.item.item_id,
                Status::Unconfirmed,
                "the job was closed while it ran",
            )?;
        }
        self.change(
            "UPDATE questions SET status = 'expired' WHERE job = ? AND status = 'waiting'",
            [job],
        )?;
        self.tally(job)
    }

    /// All that is needed to go on with no history.
    pub fn describe(&self, job: &str) -> Result<Value> {
        let mut whole = json!(self.job(job)?);
        whole["constraints"] = self.rules(job)?.iter().map(describe_rule).collect();
        whole["items"] = self.items(job)?.iter().map(describe_item).collect();
        let (waiting, settled): (Vec<_>, Vec<_>) = self
            .questions(Some(job))?
            .into_iter()
            .partition(|question| question.is_waiting());
        whole["waiting_questions"] = json!(waiting);
        whole["settled_questions"] = json!(settled);
        whole["evidence"] = self
            .select::<Value>(&format!("{EVIDENCE} WHERE job = ? ORDER BY rowid"), [job])?
            .into();
        whole["complete"] = self.tally(job)?.complete.into();
        whole["next_step"] = self.next_step(job)?.into();
        Ok(whole)
    }

    /// The same, with its tally and its whole log.
    pub fn describe_with_history(&self, job: &str) -> Result<Value> {
        let mut whole = self.describe(job)?;
        whole["tally"] = json!(self.tally(job)?);
        whole["log"] = self.history(job, 0)?.into();
        Ok(whole)
    }

    /// The log of a job, without its first `told` entries.
    pub fn history(&self, job: &str, told: u32) -> Result<Vec<Value>> {
        let sql =
            "SELECT json_object('at', strftime('%Y-%m-%dT%H:%M:%SZ', at, 'unixepoch'), 'kind', kind, 'text', text)
            FROM log WHERE job = ? ORDER BY number LIMIT -1 OFFSET ?";
        self.select(sql, (job, told))
    }

    fn next_step(&self, job: &str) -> Result<String> {
        if self.job(job)?.closed {
            return Ok("Nothing: the job is closed.".into());
        }
        let mut items = self.items(job)?;
        if items.is_empty() {
            return Ok("Call add_items.".into());
        }
        let questions = self.questions(Some(job))?;
        let waiting = Vec::from_iter(questions.iter().filter(|question| question.is_waiting()));
        items.retain(|state| {
            !waiting
                .iter()
                .any(|question| question.item_id.as_ref() == Some(&state.item.item_id))
        });
        let first_with = |status| items.iter().find(|state| state.status == status);
        // Running it again makes the host ask again.
        let is_stuck = |state: &&ItemState| {
            matches!(state.status, Status::Failed | Status::Unconfirmed)
                && went_unanswered(&questions, &state.item.item_id)
        };
        if let Some(next) = first_with(Status::Pending).or(items.iter().find(is_stuck)) {
            return Ok(format!(
                "Call run_item for {}, with params that keep to the constraints.",
                next.item.item_id
            ));
        }
        if let Some(question) = waiting.first() {
            return Ok(format!(
                "Call get_answer for {}, with wait_seconds.",
                question.question_id
            ));
        }
        if let Some(running) = first_with(Status::Running) {
            return Ok(format!(
                "Item {} is running. Call get_job again in a while.",
                running.item.item_id
            ));
        }
        Ok("Call close_job, and report its tally as it is.".into())
    }
}

fn describe_rule(rule: &InForce) -> Value {
    let mut shown = json!(rule.constraint);
    shown["version"] = rule.version.into();
    shown["enforced"] = rule.constraint.is_enforced().into();
    shown
}

fn describe_item(state: &ItemState) -> Value {
    let mut shown = json!(state.item);
    shown["status"] = json!(state.status);
    shown["detail"] = json!(state.detail);
    shown["task"] = json!(state.task);
    shown["task_digest"] = json!(state.task_digest);
    shown
}
