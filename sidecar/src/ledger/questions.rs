//! Questions to a person, and what their answers change.

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::{Transaction, jobs::Status, rules::Constraint, transaction::new_id};
use crate::seal::mask;

const YES_OR_NO: [&str; 2] = ["yes", "no"];

/// What a yes does.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// Nothing: the coordinator asked.
    Inform,
    Retry,
    Accept,
    /// It puts this in force, as this version.
    ChangeRule(Constraint, u32),
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QuestionStatus {
    Waiting,
    Answered,
    Expired,
}

#[derive(Serialize, Deserialize)]
pub struct Question {
    pub question_id: String,
    pub job_id: String,
    pub item_id: Option<String>,
    pub question: String,
    /// With none, any text is an answer.
    pub choices: Vec<String>,
    pub status: QuestionStatus,
    pub answer: Option<String>,
    /// How the answer came: `terminal` or `elicitation`.
    route: Option<String>,
    #[serde(skip_serializing)]
    pub purpose: Effect,
}

const QUESTION: &str =
    "SELECT json_object('question_id', id, 'job_id', job, 'item_id', item, 'question', text, 'choices', json(choices),
    'status', status, 'answer', answer, 'route', route, 'purpose', json(purpose)) FROM questions";

impl Question {
    pub fn is_waiting(&self) -> bool {
        self.status == QuestionStatus::Waiting
    }

    /// The choice that a person means.
    fn choose(&self, typed: &str) -> Result<String> {
        let typed = typed.trim();
        let is_yes_or_no = self
            .choices
            .iter()
            .all(|choice| YES_OR_NO.contains(&&*choice.to_lowercase()));
        let loosely = |choice: &&String| {
            let choice = choice.to_lowercase();
            let typed = typed.to_lowercase();
            choice == typed || (is_yes_or_no && choice.get(..1) == Some(&typed))
        };
        ensure!(!typed.is_empty(), "the answer is empty");
        match self
            .choices
            .iter()
            .find(|choice| *choice == typed)
            .or_else(|| self.choices.iter().find(loosely))
        {
            Some(choice) => Ok(choice.clone()),
            None if self.choices.is_empty() => Ok(mask::text(typed).into_owned()),
            None => bail!("{typed:?} is not one of {:?}", self.choices),
        }
    }
}

/// Whether the host's last question about an item expired.
pub fn went_unanswered(questions: &[Question], item: &str) -> bool {
    let is_about_it = |question: &&Question| {
        question.item_id.as_deref() == Some(item) && !matches!(question.purpose, Effect::Inform)
    };
    questions
        .iter()
        .rfind(is_about_it)
        .is_some_and(|question| question.status == QuestionStatus::Expired)
}

impl Transaction<'_> {
    pub fn question(&self, id: &str) -> Result<Question> {
        self.select(&format!("{QUESTION} WHERE id = ?"), [id])?
            .pop()
            .with_context(|| format!("there is no question {id:?}"))
    }

    /// The questions of one job, or of all.
    pub fn questions(&self, job: Option<&str>) -> Result<Vec<Question>> {
        self.select(
            &format!("{QUESTION} WHERE job = coalesce(?, job) ORDER BY rowid"),
            [job],
        )
    }

    pub fn ask(
        &self,
        job: &str,
        item: Option<&str>,
        text: &str,
        choices: &[String],
        purpose: &Effect,
    ) -> Result<String> {
        self.require_open(job)?;
        if let Some(item) = item {
            self.item(job, item)?;
        }
        ensure!(
            !text.trim().is_empty() && choices.iter().all(|choice| !choice.trim().is_empty()),
            "a question and its choices need some text"
        );
        let id = new_id("q");
        let expires = self.now + i64::from(self.question_seconds);
        let choices = Vec::from_iter(choices.iter().map(|choice| mask::text(choice)));
        let row = (
            &id,
            job,
            item,
            serde_json::to_string(purpose)?,
            mask::text(text),
            serde_json::to_string(&choices)?,
            expires,
        );
        self.change("INSERT INTO questions (id, job, item, purpose, text, choices, expires_at, status) VALUES (?, ?, ?, ?, ?, ?, ?, 'waiting')", row)?;
        self.log(job, "question", &format!("{id}: {text}"))?;
        Ok(id)
    }

    /// Asks what to do about an item whose run failed, or could not be confirmed.
    pub(super) fn ask_about(&self, job: &str, id: &str) -> Result<()> {
        let state = self.item(job, id)?;
        let task = state.task.unwrap_or_default();
        let detail = state.detail.unwrap_or_default();
        let (text, purpose) = match state.status {
            Status::Failed => (
                format!("Item {id} failed: {detail}. Its task is {task}. Let it run again?"),
                Effect::Retry,
            ),
            Status::Unconfirmed => (
                format!(
                    "Item {id} could not be confirmed: {detail}. Look at task {task} and its outputs. Do you accept it?"
                ),
                Effect::Accept,
            ),
            _ => return Ok(()),
        };
        self.ask(job, Some(id), &text, &YES_OR_NO.map(String::from), &purpose)?;
        Ok(())
    }

    /// The question shows the whole change. The old rule holds until a yes.
    pub fn propose(&self, job: &str, constraint: Constraint, source: &str) -> Result<String> {
        constraint.validate()?;
        let old = self
            .rules(job)?
            .into_iter()
            .find(|rule| rule.constraint.id == constraint.id);
        let (was, version) = match old {
            Some(old) => (old.constraint.describe(), old.version + 1),
            None => ("no such rule".to_owned(), 1),
        };
        let text = format!(
            "Change rule {:?}? Now: {was}. Then: {}. The coordinator gives as its source: {source:?}.",
            constraint.id,
            constraint.describe()
        );
        self.ask(
            job,
            None,
            &text,
            &YES_OR_NO.map(String::from),
            &Effect::ChangeRule(constraint.masked(), version),
        )
    }

    /// Takes a person's answer. The caller has made sure that it is one.
    pub fn answer(&self, id: &str, typed: &str, route: &str) -> Result<()> {
        let question = self.question(id)?;
        match question.status {
            QuestionStatus::Waiting => {}
            QuestionStatus::Answered => bail!("question {id} is answered already"),
            QuestionStatus::Expired => bail!("question {id} is expired already"),
        }
        let answer = question.choose(typed)?;
        let job = &question.job_id;
        let item = question.item_id.as_deref().unwrap_or_default();
        self.change(
            "UPDATE questions SET status = 'answered', answer = ?, route = ? WHERE id = ?",
            (&answer, route, id),
        )?;
        self.log(
            job,
            "answer",
            &format!("{id} was answered {answer:?}, by {route}"),
        )?;
        match (&question.purpose, answer == "yes") {
            (Effect::Retry, true) => {
                self.set_status(job, item, Status::Pending, "a person allowed another run")
            }
            (Effect::Accept, true) => self.set_status(
                job,
                item,
                Status::Accepted,
                "a person looked, and accepted it",
            ),
            (Effect::Accept, false) => self.set_status(
                job,
                item,
                Status::Pending,
                "a person looked, and did not accept it",
            ),
            (Effect::ChangeRule(constraint, version), true) => {
                self.enact(job, constraint, *version, id)
            }
            _ => Ok(()),
        }
    }

    fn enact(
        &self,
        job: &str,
        constraint: &Constraint,
        version: u32,
        question: &str,
    ) -> Result<()> {
        self.change(
            "INSERT INTO rules VALUES (?, ?, ?, ?, ?)",
            (
                job,
                &constraint.id,
                version,
                serde_json::to_string(constraint)?,
                question,
            ),
        )?;
        // Another change to this rule showed a person a version that no longer holds.
        for other in self
            .questions(Some(job))?
            .iter()
            .filter(|other| other.is_waiting())
        {
            if matches!(&other.purpose, Effect::ChangeRule(rival, _) if rival.id == constraint.id) {
                self.expire(other)?;
            }
        }
        self.log(
            job,
            "rule",
            &format!(
                "rule {} is now at version {version}: {}",
                constraint.id,
                constraint.describe()
            ),
        )
    }

    fn expire(&self, question: &Question) -> Result<()> {
        self.change(
            "UPDATE questions SET status = 'expired' WHERE id = ?",
            [&question.question_id],
        )?;
        self.log(
            &question.job_id,
            "question",
            &format!("{} expired", question.question_id),
        )
    }

    pub(super) fn expire_questions(&self) -> Result<()> {
        let old: Vec<Question> = self.select(
            &format!("{QUESTION} WHERE status = 'waiting' AND expires_at < ?"),
            [self.now],
        )?;
        for question in old.iter() {
            self.expire(question)?;
        }
        Ok(())
    }

    /// The waiting questions that no server has told a person of.
    pub(super) fn take_unannounced(&self) -> Result<Vec<Question>> {
        let news = self.select(
            &format!("{QUESTION} WHERE status = 'waiting' AND NOT announced"),
            (),
        )?;
        self.change(
            "UPDATE questions SET announced = 1 WHERE status = 'waiting' AND NOT announced",
            (),
        )?;
        Ok(news)
    }
}
