//! The job ledger: a long job's state, kept on the host, where only the host's own results and a person's answers move it.
//!
//! `transaction` is the database, and `jobs`, `questions` and `runs` are what is done in it. `policy` says what may run,
//! `rules` what a run must keep to, `work` runs and judges an item, and `people` who may answer.

pub mod jobs;
pub mod people;
mod placeholders;
mod policy;
pub mod questions;
pub mod rules;
pub mod runs;
mod transaction;
mod work;

use anyhow::Result;
pub use policy::Policy;
use transaction::LedgerAccess;
pub use transaction::Transaction;

use crate::{os::message, query::retention::OpenJob, store::Store};

#[derive(Clone)]
pub struct Ledger {
    pub store: Store,
    pub policy: Policy,
}

impl Ledger {
    /// The jobs that are open, each with the latest tasks of its items. It makes no ledger where there is none.
    pub fn open_jobs(store: &Store) -> Result<Vec<OpenJob>> {
        let tasks =
            "SELECT json_group_array(task) FROM items WHERE job = jobs.id AND task IS NOT NULL";
        let query =
            format!("SELECT json_array(id, json(({tasks}))) FROM jobs WHERE closed_at IS NULL");
        Transaction::transact(store, LedgerAccess::Read, 0, |transaction| {
            transaction.select(&query, ())
        })
    }

    /// Runs one transaction, on a ledger in which dead runs and old questions have been seen to.
    pub fn with<T>(&self, work: impl FnOnce(&Transaction) -> Result<T>) -> Result<T> {
        self.after_upkeep(LedgerAccess::Create, work)
    }

    /// The same, but it makes no ledger where there is none.
    pub fn with_existing<T>(&self, work: impl FnOnce(&Transaction) -> Result<T>) -> Result<T> {
        self.after_upkeep(LedgerAccess::Change, work)
    }

    /// The same, for a reader. On a full disk it shows the ledger as it stands.
    pub fn look<T>(&self, read: impl Fn(&Transaction) -> Result<T>) -> Result<T> {
        match self.with_existing(&read) {
            Err(error) if transaction::is_unwritable(&error) => {
                message::warn(
                    "runs that died and questions that expired are not marked so",
                    &error,
                );
                Transaction::transact(&self.store, LedgerAccess::Read, 0, read)
            }
            result => result,
        }
    }

    fn after_upkeep<T>(
        &self,
        access: LedgerAccess,
        work: impl FnOnce(&Transaction) -> Result<T>,
    ) -> Result<T> {
        let mut unannounced = Vec::new();
        let result = Transaction::transact(
            &self.store,
            access,
            self.policy.question_seconds,
            |transaction| {
                transaction.expire_questions()?;
                transaction.notice_dead_runs(&self.store)?;
                let result = work(transaction)?;
                if !self.policy.notify.is_empty() {
                    unannounced = transaction.take_unannounced()?;
                }
                Ok(result)
            },
        )?;
        for question in &unannounced {
            people::notify(&self.policy.notify, question);
        }
        Ok(result)
    }
}
