//! The requests that open a worker's files. The process that reads the kernel's events does them, as it can leave out its own opens.

use std::path::PathBuf;

use anyhow::{Result, bail};
use serde_json::Value;

use crate::{
    control::{Reply, Request, shared_watcher},
    seal::hash,
};

#[derive(Clone)]
pub struct FileOpener {
    pub run_delegated: fn(Value) -> Result<Value>,
    /// The socket of the shared watcher, if that is the process.
    pub shared_watcher: Option<PathBuf>,
}

impl FileOpener {
    pub fn answer(&self, request: Request) -> Result<Reply> {
        if let Some(socket) = &self.shared_watcher
            && let Some(reply) = shared_watcher::ask(socket, &request)
        {
            return Ok(reply);
        }
        match request {
            Request::Seal(request) => Ok(Reply::Sealed(request.seal()?.with_inodes(&request))),
            Request::Delegate(work) => (self.run_delegated)(work).map(Reply::DelegateDone),
            Request::Digest(path) => Ok(Reply::Digest(hash::digest(&path))),
            _ => bail!("that request reads no file"),
        }
    }
}
