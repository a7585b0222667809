//! Work that opens the worker's files, done so that no observer takes it for the worker's.

use anyhow::Result;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use sidelight_profile::StoredPath;

use super::{KeptVersions, SearchRequest};
use crate::control::outer_runs::OuterRuns;

#[derive(Serialize, Deserialize)]
pub enum Work {
    Keep(KeptVersions, Vec<StoredPath>),
    Search(Box<SearchRequest>),
}

impl Work {
    pub fn run_here(&self) -> Result<Value> {
        match self {
            Self::Keep(kept, paths) => {
                kept.keep(paths);
                Ok(Value::Null)
            }
            Self::Search(request) => Ok(serde_json::to_value(request.search()?)?),
        }
    }

    pub fn run<T: DeserializeOwned>(&self, outer_runs: &mut OuterRuns) -> Result<T> {
        let result = match outer_runs.delegate(self) {
            Some(result) => result,
            None => self.run_here()?,
        };
        Ok(serde_json::from_value(result)?)
    }
}
