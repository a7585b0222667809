//! The runs that this process is inside of, when a worker itself calls Sidelight.

use std::path::{Path, PathBuf};

use anyhow::Result;
use sidelight_profile::{
    Digest, TaskId,
    vocabulary::{Attribution, Role},
};

use super::{Client, Hello, Reply, Request, shared_watcher};
use crate::{
    seal::{PathToSeal, SealRequest, Supply, SupplyReason},
    store::{Store, live, task_of_this_worker},
};

/// Connections to the observers of those runs.
#[derive(Default)]
pub struct OuterRuns {
    /// The task of the worker that started this process.
    pub task: Option<(Store, TaskId)>,
    /// Innermost first.
    pub sockets: Vec<PathBuf>,
    observers: Vec<(Client, Hello)>,
    /// Whether it is known that no other run of the store is being watched without root.
    pub is_only_run: bool,
}

impl OuterRuns {
    /// Joins the runs that the environment leads to.
    pub fn join() -> Self {
        task_of_this_worker()
            .map(|(store, id)| Self::join_task(store, id))
            .unwrap_or_default()
    }

    /// Joins one task's run, and those that it is inside of.
    pub fn join_task(store: Store, id: TaskId) -> Self {
        let mut runs = Self::join_sockets(&[live::socket(&store, &id)]);
        if let Some((_, hello)) = runs.observers.first() {
            let sockets = Vec::from_iter(hello.outer_runs.iter().map(|path| path.to_path_buf()));
            let further_out = Self::join_sockets(&sockets);
            runs.sockets.extend(further_out.sockets);
            runs.observers.extend(further_out.observers);
        }
        runs.task = Some((store, id));
        runs
    }

    pub fn join_sockets(sockets: &[PathBuf]) -> Self {
        let observers = sockets
            .iter()
            .filter_map(|socket| Client::greet(socket))
            .collect();
        Self {
            task: None,
            sockets: sockets.to_vec(),
            observers,
            is_only_run: false,
        }
    }

    /// From now until this is dropped, no observer takes this process's opens for its worker's.
    pub fn exempt_own_opens(&mut self) {
        self.observers
            .retain_mut(|(client, _)| client.ask(&Request::Exempt).is_ok());
    }

    /// Whether one of the observers can tell whose an open was.
    pub fn has_root(&self) -> bool {
        let mut attributions = self
            .observers
            .iter()
            .filter_map(|(_, hello)| hello.attribution);
        attributions.any(|attribution| attribution != Attribution::Anyone)
    }

    /// The innermost run's observer, if it answers.
    pub fn observer(&mut self) -> Option<&mut Client> {
        // If any did not answer, the first that did may be an outer one.
        if self.observers.len() != self.sockets.len() {
            return None;
        }
        let (client, hello) = self.observers.first_mut()?;
        hello.is_of_this_version().then_some(client)
    }

    /// Has an observer that cannot tell this process's opens from its worker's do some work.
    ///
    /// Gives `None` if none does. Then the caller runs it, and is excused by the others.
    pub fn delegate(&mut self, work: &impl serde::Serialize) -> Option<serde_json::Value> {
        self.exempt_own_opens();
        let mut observers = self.observers.iter_mut();
        let (blind, _) = observers.find(|(_, hello)| hello.must_open_for_others())?;
        match blind.ask(&Request::Delegate(serde_json::to_value(work).ok()?)) {
            Ok(Reply::DelegateDone(result)) => Some(result),
            _ => None,
        }
    }

    /// Seals so that no observer takes the hashing for an open: none of these runs, of `addressee`, or of the store's other runs.
    pub fn seal(
        &mut self,
        request: &SealRequest,
        addressee: Option<&mut (Client, Hello)>,
    ) -> Result<Supply> {
        self.exempt_own_opens();
        let mut observers = addressee.into_iter().chain(&mut self.observers);
        let without_root = observers.find(|(_, hello)| hello.must_open_for_others());
        let seal = || Request::Seal(request.clone());
        let reply = match without_root {
            Some((observer, _)) => observer.ask(&seal()).ok(),
            None if self.is_only_run => None,
            None => match shared_watcher::socket(&request.store) {
                Ok(socket) if socket.exists() => shared_watcher::ask(&socket, &seal()),
                _ => None,
            },
        };
        if let Some(Reply::Sealed(sealed)) = reply
            && sealed.is_as_seen_from_here(request)
        {
            return Ok(sealed);
        }
        // A failure of the observer's is met again here, where its cause can be told.
        request.seal()
    }

    /// Hashes files in the same way, so that a worker which asks does not thereby open them. Any that cannot be read is left out.
    pub fn digests<'a>(
        &mut self,
        paths: impl Iterator<Item = &'a Path>,
        store: &Store,
    ) -> std::collections::HashMap<PathBuf, Digest> {
        let files = paths
            .filter(|path| path.is_file())
            .map(|path| PathToSeal::new(path, Role::Input, SupplyReason::InMessage));
        let request = SealRequest::of(files.collect(), Path::new("/"), store);
        self.seal(&request, None)
            .map(|sealed| sealed.digests())
            .unwrap_or_default()
    }

    /// The same for one file.
    pub fn digest(&mut self, path: &Path, store: &Store) -> Option<Digest> {
        self.digests([path].into_iter(), store).into_values().next()
    }
}
